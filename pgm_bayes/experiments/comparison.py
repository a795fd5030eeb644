"""The result of `compare`."""

from collections.abc import Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.errors import PgmBayesError, check_choice, listed, not_found, warn
from pgm_bayes.experiments import significance
from pgm_bayes.experiments.measures import METRICS, Measures, is_loss
from pgm_bayes.experiments.text_tables import format_measures, format_scores

TIMES = ("fit_seconds", "predict_seconds")


class Comparison(pd.DataFrame):
    """A tidy DataFrame with a row for each data set, model, repeat and fold.

    Its other columns are n_train, n_test, one for each measure, fit_seconds,
    predict_seconds and error. What you select from it is a plain DataFrame.

    Attributes
    ----------
    probabilities : dict
        For each (data set, model), the out-of-fold probabilities, indexed by (repeat, row).
    predictions : dict
        For each (data set, model), the "fold", "true" and "predicted" class of the same rows.
    settings : dict
        The folds, seeds, measures, models and versions, and how many folds were reused.
    positives, costs : dict
        By data set: its positive class, and its matrix of costs, where it has them.
    warnings : list of str

    Examples
    --------
    >>> data = pb.examples.iris()
    >>> result = pb.compare({"tan": pb.TAN()}, (data.drop(columns="species"), data["species"]))
    >>> len(result), result.probabilities["data", "tan"].shape, result.settings["seeds"]
    (5, (150, 3), [0])
    """

    _metadata: ClassVar[list[str]] = [
        "probabilities",
        "predictions",
        "settings",
        "pooled",
        "descriptions",
        "warnings",
        "positives",
        "costs",
    ]
    probabilities: dict[tuple[Hashable, Hashable], pd.DataFrame]
    predictions: dict[tuple[Hashable, Hashable], pd.DataFrame]
    settings: dict[str, Any]
    # These have defaults for the pickles of the first release, which lack them.
    pooled: Mapping[Any, dict[str, float]] = MappingProxyType({})  # The measures of `summary`.
    descriptions: Mapping[Any, dict[str, Any]] = MappingProxyType(
        {}
    )  # Of each model on its first fold.
    warnings: Sequence[str] = ()
    positives: Mapping[Hashable, Hashable] = MappingProxyType({})
    costs: Mapping[Hashable, pd.DataFrame] = MappingProxyType({})

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {
            name: dict(value) if isinstance(value, MappingProxyType) else value
            for name, value in state.items()
        }

    @property
    def metrics(self) -> list[str]:
        """The names of the measures. A method's default is the first."""
        return list(self.settings.get("metrics", METRICS))

    def higher_is_better(self, metric: str | None = None) -> bool:
        """Tell which way a measure improves.

        Examples
        --------
        >>> data = pb.examples.iris()
        >>> pb.compare([pb.TAN()], (data.iloc[:, :4], data["species"])).higher_is_better("brier")
        False
        """
        return not is_loss(self._known_metric(metric))

    def summary(self) -> pd.DataFrame:
        """Measure each model on each data set, pooling the folds and averaging the repeats.

        Returns
        -------
        pandas.DataFrame
            Indexed by (dataset, model). Times are for all the folds of one repeat.

        Examples
        --------
        >>> data = pb.examples.iris()
        >>> result = pb.compare([pb.NaiveBayes()], (data.drop(columns="species"), data["species"]))
        >>> result.summary()["accuracy"].round(2).tolist()
        [0.96]
        """
        rows = []
        for key, probabilities in self.probabilities.items():
            pooled = self.pooled.get(key) or pooled_measures(
                probabilities, self.predictions[key], Measures(dict.fromkeys(METRICS), [])
            )
            folds = self._folds_of(*key)
            times = folds[list(TIMES)].sum(skipna=False) / folds["repeat"].nunique()
            rows.append([*pooled.values(), *times])
        index = pd.MultiIndex.from_tuples(list(self.probabilities), names=["dataset", "model"])
        return pd.DataFrame(rows, index, [*self.metrics, *TIMES])

    def table(self, metric: str | None = None) -> pd.DataFrame:
        """Give one measure of `summary`, with a row per data set and a column per model.

        Examples
        --------
        >>> tables = {"iris": pb.examples.iris(), "wine": pb.examples.wine()}
        >>> pairs = {name: (t.iloc[:, :-1], t.iloc[:, -1]) for name, t in tables.items()}
        >>> result = pb.compare([pb.NaiveBayes(), pb.TAN()], pairs)
        >>> result.table("brier").shape
        (2, 2)
        """
        metric = self._known_metric(metric)
        datasets = label_index(self["dataset"].unique().tolist(), "dataset")
        models = label_index(self["model"].unique().tolist(), "model")
        values = self.summary()[metric].to_numpy().reshape(len(datasets), -1)
        return pd.DataFrame(values, datasets, models)

    def format_table(
        self, metric: str | None = None, form: str = "markdown", *, digits: int = 4
    ) -> str:
        """Write `table`, with its means, as "csv", "markdown" or "latex".

        Examples
        --------
        >>> tables = {"iris": pb.examples.iris(), "wine": pb.examples.wine()}
        >>> pairs = {name: (t.iloc[:, :-1], t.iloc[:, -1]) for name, t in tables.items()}
        >>> result = pb.compare([pb.NaiveBayes(), pb.TAN()], pairs)
        >>> result.format_table().splitlines()[0]
        '| dataset | NaiveBayes | TAN |'
        """
        table = self.table(metric)
        if len(table) > 1:
            means = table.mean(skipna=False).to_frame("mean").T
            table = pd.concat([table, means]).rename_axis("dataset")
        return format_scores(table, form, self.higher_is_better(metric), digits)

    def margins(self, dataset: Hashable | None = None, level: float = 0.95) -> pd.DataFrame:
        """Give half the width of each measure's confidence interval, by model.

        It allows for the overlap of folds, as `t_test` does. Folds that run forward in time get NaN.

        Examples
        --------
        >>> data = pb.examples.iris()
        >>> margins = pb.compare(["naive"], (data.iloc[:, :4], data["species"])).margins()
        >>> bool(0 < margins.loc["naive", "accuracy"] < 0.1)
        True
        """
        if not 0 < level < 1:
            raise PgmBayesError(f"level is a probability, such as 0.95, not {level}.")
        dataset, models = self.pick("dataset", dataset), self["model"].unique().tolist()
        share = np.nan if self.settings.get("ordered") else self._test_share(dataset)
        rows = [
            [
                significance.corrected_margin(folds[name].dropna().to_numpy(), share, level)
                for name in self.metrics
            ]
            for folds in (self._folds_of(dataset, model) for model in models)
        ]
        return pd.DataFrame(rows, label_index(models, "model"), self.metrics)

    def format_measures(
        self,
        form: str = "markdown",
        metrics: Sequence[str] | None = None,
        *,
        dataset: Hashable | None = None,
        level: float = 0.95,
        digits: int = 3,
    ) -> str:
        """Write a table for a paper: models by measures, with `margins`, and the best in bold.

        Examples
        --------
        >>> data = pb.examples.iris()
        >>> result = pb.compare(["naive", "majority"], (data.iloc[:, :4], data["species"]))
        >>> print(result.format_measures("markdown", ["accuracy"], digits=2))
        | model | accuracy |
        | --- | ---: |
        | naive | **0.96** ± 0.0... |
        | majority | 0.33 ± 0.00 |
        """
        metrics = list(
            map(
                self._known_metric,
                [metrics] if isinstance(metrics, str) else metrics or self.metrics,
            )
        )
        dataset = self.pick("dataset", dataset)
        scores = pd.DataFrame({name: self.table(name).loc[[dataset]].iloc[0] for name in metrics})
        margins = self.margins(dataset, level).reindex(columns=metrics)
        return format_measures(
            scores, margins, form, list(map(self.higher_is_better, metrics)), digits
        )

    def t_test(self, metric: str | None = None, dataset: Hashable | None = None) -> pd.DataFrame:
        """Test each pair of models on one data set, by the corrected resampled t-test.

        Gives each (model, other) its mean "difference", "t", "p", and "p_holm".

        Raises
        ------
        PgmBayesError
            With fewer than two models, with several data sets and no `dataset`, or on folds that
            run forward in time.

        References
        ----------
        Nadeau and Bengio (2003), Inference for the generalization error.

        Examples
        --------
        >>> tables = {"iris": pb.examples.iris(), "wine": pb.examples.wine()}
        >>> pairs = {name: (t.iloc[:, :-1], t.iloc[:, -1]) for name, t in tables.items()}
        >>> result = pb.compare([pb.NaiveBayes(), pb.TAN()], pairs)
        >>> bool(result.t_test(dataset="iris")["p"].item() > 0.01)
        True
        """
        metric = self._known_metric(metric)
        dataset = self.pick("dataset", dataset)
        if self.settings.get("ordered"):
            raise PgmBayesError(
                "The corrected t-test assumes random splits, and these run forward in time, so it "
                "would be wrong. Compare the folds one by one, or use wilcoxon over several series."
            )
        folds = {model: self._folds_of(dataset, model) for model in self["model"].unique()}
        scores = pd.DataFrame({model: rows[metric].to_numpy() for model, rows in folds.items()})
        return significance.corrected_t_tests(_complete(scores.T).T, self._test_share(dataset))

    def ranks(self, metric: str | None = None) -> pd.Series:
        """Give each model's mean rank over the data sets, best first.

        Examples
        --------
        >>> tables = {"iris": pb.examples.iris(), "wine": pb.examples.wine()}
        >>> pairs = {name: (t.iloc[:, :-1], t.iloc[:, -1]) for name, t in tables.items()}
        >>> result = pb.compare([pb.NaiveBayes(), pb.TAN()], pairs)
        >>> float(result.ranks().sum())
        3.0
        """
        ranks = significance.ranks(self._signed(metric))
        return ranks.mean().sort_values(kind="stable").rename("rank")

    def friedman(self, metric: str | None = None) -> pd.Series:
        """Test whether the models' ranks differ at all: Friedman's "statistic", and its "p".

        Raises
        ------
        PgmBayesError
            With fewer than two models or two data sets.

        References
        ----------
        Demšar (2006), Statistical comparisons of classifiers over multiple data sets.

        Examples
        --------
        >>> tables = {"iris": pb.examples.iris(), "wine": pb.examples.wine()}
        >>> pairs = {name: (t.iloc[:, :-1], t.iloc[:, -1]) for name, t in tables.items()}
        >>> result = pb.compare([pb.NaiveBayes(), pb.TAN()], pairs)
        >>> bool(result.friedman()["p"] > 0.05)
        True
        """
        return significance.friedman(self._signed(metric))

    def wilcoxon(self, metric: str | None = None) -> pd.DataFrame:
        """Test each pair of models across the data sets, by Wilcoxon's signed ranks.

        Gives each (model, other) its "wins", "draws" and "losses", "p", and "p_holm".

        Raises
        ------
        PgmBayesError
            With fewer than two models or two data sets.

        References
        ----------
        Demšar (2006), Statistical comparisons of classifiers over multiple data sets.

        Examples
        --------
        >>> tables = {"iris": pb.examples.iris(), "wine": pb.examples.wine()}
        >>> pairs = {name: (t.iloc[:, :-1], t.iloc[:, -1]) for name, t in tables.items()}
        >>> result = pb.compare([pb.NaiveBayes(), pb.TAN()], pairs)
        >>> int(result.wilcoxon()[["wins", "draws", "losses"]].sum(axis=1).item())
        2
        """
        return significance.wilcoxon_tests(self._signed(metric))

    def pick(self, column: str, name: Hashable | None) -> Hashable:
        """The "dataset" or "model" of this name; with None, the only one."""
        names = self[column].unique().tolist()
        if name is None and len(names) > 1:
            raise PgmBayesError(f"Choose a {column}=, one of {listed(names)}.")
        if name is not None and name not in names:
            raise not_found(column, name, names)
        return names[0] if name is None else name  # type: ignore[no-any-return]

    def _known_metric(self, metric: str | None) -> str:
        metric = self.metrics[0] if metric is None else metric
        check_choice("metric", metric, [*self.metrics, *(name for name in TIMES if name in self)])
        return metric

    def _test_share(self, dataset: Hashable) -> float:
        folds = self._folds_of(dataset, self["model"].iloc[0])
        return float(folds["n_test"].sum() / folds["n_train"].sum())

    def _signed(self, metric: str | None) -> pd.DataFrame:
        return _complete(self.table(metric)) * (1 if self.higher_is_better(metric) else -1)

    def _folds_of(self, dataset: Hashable, model: Hashable) -> pd.DataFrame:
        chosen = [pair == (dataset, model) for pair in zip(self["dataset"], self["model"])]
        return self.loc[chosen].sort_values(["repeat", "fold"])


def pooled_measures(
    probabilities: pd.DataFrame, predictions: pd.DataFrame, measures: Measures
) -> dict[str, float]:
    """The measures of all the rows of each repeat together, averaged over the repeats."""
    code = {label: at for at, label in enumerate(probabilities.columns.tolist())}
    truth, predicted = (
        np.array([code.get(label, -1) for label in predictions[part].tolist()])
        for part in ("true", "predicted")
    )
    values, repeats = probabilities.to_numpy(), probabilities.index.get_level_values("repeat")
    by_repeat = (
        measures(truth[at], predicted[at], values[at])
        for at in (repeats == each for each in repeats.unique())
    )
    return pd.DataFrame(by_repeat).mean(skipna=False).to_dict()  # type: ignore[no-any-return]


def _complete(scores: pd.DataFrame) -> pd.DataFrame:
    if len(lacking := scores.index[scores.isna().any(axis=1)]):
        warn(f"The test leaves out {listed(lacking)}, for lack of some results.")
    return scores.dropna()
