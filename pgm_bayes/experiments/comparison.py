"""The result of `compare`."""

from collections.abc import Hashable
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pgm_bayes.data.cells import label_index
from pgm_bayes.errors import PgmBayesError, check_choice, listed, not_found, warn
from pgm_bayes.experiments import significance
from pgm_bayes.experiments.folds import METRICS, measures
from pgm_bayes.experiments.text_tables import format_scores

TIMES = ("fit_seconds", "predict_seconds")
_LOSSES = ("log_loss", "brier")


class Comparison(pd.DataFrame):
    """A tidy DataFrame with a row for each data set, model, repeat and fold.

    Its other columns are n_train, n_test, accuracy, log_loss, brier, auc, fit_seconds,
    predict_seconds and error. What you select from it is a plain DataFrame.

    Attributes
    ----------
    probabilities : dict
        For each (data set, model), the out-of-fold probabilities, indexed by (repeat, row).
    predictions : dict
        For each (data set, model), the "fold", "true" and "predicted" class of the same rows.
    settings : dict
        The folds, seeds, models and versions.

    Examples
    --------
    >>> data = pb.examples.iris()
    >>> result = pb.compare({"tan": pb.TAN()}, (data.drop(columns="species"), data["species"]))
    >>> len(result), result.probabilities["data", "tan"].shape, result.settings["seeds"]
    (5, (150, 3), [0])
    """

    _metadata: ClassVar[list[str]] = ["probabilities", "predictions", "settings"]
    probabilities: dict[tuple[Hashable, Hashable], pd.DataFrame]
    predictions: dict[tuple[Hashable, Hashable], pd.DataFrame]
    settings: dict[str, Any]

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
        return self._known_metric(metric) not in (*TIMES, *self.settings.get("losses", _LOSSES))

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
            code = {label: at for at, label in enumerate(probabilities.columns.tolist())}
            truth, predicted = (
                np.array([code.get(label, -1) for label in self.predictions[key][part].tolist()])
                for part in ("true", "predicted")
            )
            repeats = np.split(np.arange(len(truth)), len(self.settings["seeds"]))
            values = probabilities.to_numpy()
            pooled = pd.DataFrame(measures(truth[at], predicted[at], values[at]) for at in repeats)
            times = self._folds_of(*key)[list(TIMES)].sum(skipna=False) / len(repeats)
            rows.append([*pooled.mean(skipna=False), *times])
        index = pd.MultiIndex.from_tuples(list(self.probabilities), names=["dataset", "model"])
        return pd.DataFrame(rows, index, [*METRICS, *TIMES])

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

    def t_test(self, metric: str | None = None, dataset: Hashable | None = None) -> pd.DataFrame:
        """Test each pair of models on one data set, by the corrected resampled t-test.

        Gives each (model, other) its mean "difference", "t", "p", and "p_holm".

        Raises
        ------
        PgmBayesError
            With fewer than two models, or with several data sets and no `dataset`.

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
        folds = {model: self._folds_of(dataset, model) for model in self["model"].unique()}
        scores = pd.DataFrame({model: rows[metric].to_numpy() for model, rows in folds.items()})
        first = next(iter(folds.values()))
        test_share = first["n_test"].sum() / first["n_train"].sum()
        return significance.corrected_t_tests(_complete(scores.T).T, test_share)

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

    def _signed(self, metric: str | None) -> pd.DataFrame:
        return _complete(self.table(metric)) * (1 if self.higher_is_better(metric) else -1)

    def _folds_of(self, dataset: Hashable, model: Hashable) -> pd.DataFrame:
        chosen = [pair == (dataset, model) for pair in zip(self["dataset"], self["model"])]
        return self.loc[chosen].sort_values(["repeat", "fold"])


def _complete(scores: pd.DataFrame) -> pd.DataFrame:
    if len(lacking := scores.index[scores.isna().any(axis=1)]):
        warn(f"The test leaves out {listed(lacking)}, for lack of some results.")
    return scores.dropna()
