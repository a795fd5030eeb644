"""The result of `compare`."""

from collections.abc import Hashable
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pgm_bayes.experiments.folds import METRICS, measures

TIMES = ("fit_seconds", "predict_seconds")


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
            pooled = pd.DataFrame(
                [measures(truth[at], predicted[at], values[at]) for at in repeats]
            )
            times = self._folds_of(*key)[list(TIMES)].sum(skipna=False) / len(repeats)
            rows.append([*pooled.mean(skipna=False), *times])
        index = pd.MultiIndex.from_tuples(list(self.probabilities), names=["dataset", "model"])
        return pd.DataFrame(rows, index, [*METRICS, *TIMES])

    def _folds_of(self, dataset: Hashable, model: Hashable) -> pd.DataFrame:
        chosen = [pair == (dataset, model) for pair in zip(self["dataset"], self["model"])]
        return self.loc[chosen].sort_values(["repeat", "fold"])
