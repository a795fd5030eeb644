"""The measures of a classifier's predictions: ours by name, and the user's own."""

import inspect
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn import metrics as sk

from pgm_bayes.classifiers.contract.decisions import class_array, cost_matrix
from pgm_bayes.errors import PgmBayesError, check_choice, check_known, shown
from pgm_bayes.runtime.arrays import Array

# A matrix of (true, predicted) classes, or a dict of such pairs.
Costs: TypeAlias = ArrayLike | pd.DataFrame | Mapping[tuple[Hashable, Hashable], float]
METRICS = ("accuracy", "log_loss", "brier", "auc")
SMALLEST_PROBABILITY = 1e-6
CALIBRATION_BINS = 10
_TAKES_PROBABILITIES = ("y_score", "y_proba", "y_prob", "probabilities")
_RESERVED = (
    "dataset",
    "model",
    "repeat",
    "fold",
    "n_train",
    "n_test",
    "error",
    "fit_seconds",
    "predict_seconds",
)


class Answers(NamedTuple):
    """Some rows' true and predicted classes by number, and what the measures need beside them."""

    truth: Array
    predicted: Array
    probabilities: Array  # (row, class); NaN for a model that gives none
    positive: int | None = None
    costs: Array | None = None

    @property
    def is_true(self) -> Array:
        """As (row, class)."""
        return self.truth[:, None] == np.arange(self.probabilities.shape[1])  # type: ignore[no-any-return]

    @property
    def judged(self) -> list[int]:
        """The positive class, or else every class that occurs."""
        return np.unique(self.truth).tolist() if self.positive is None else [self.positive]


def _auc(answers: Answers) -> float:
    """The mean of each class against the rest."""
    is_true = answers.is_true
    n_true = is_true.sum(axis=0)
    pairs = n_true * (len(is_true) - n_true)
    wins = (rankdata(answers.probabilities, axis=0) * is_true).sum(axis=0) - n_true * (
        n_true + 1
    ) / 2
    return float(np.mean(wins[pairs > 0] / pairs[pairs > 0])) if pairs.any() else np.nan


def _by_class(score: Callable[..., float]) -> Callable[[Answers], float]:
    def measure(answers: Answers) -> float:
        if not np.isin(answers.judged, answers.truth).all():
            return np.nan
        return score(
            answers.truth,
            answers.predicted,
            labels=answers.judged,
            average="macro",
            zero_division=0,
        )

    return measure


def _average_precision(answers: Answers) -> float:
    is_true = answers.is_true
    if np.isnan(answers.probabilities).any() or not is_true[:, answers.judged].any():
        return np.nan
    return float(
        np.mean(
            [
                sk.average_precision_score(is_true[:, at], answers.probabilities[:, at])
                for at in answers.judged
            ]
        )
    )


def calibration_bins(forecasts: Array, outcomes: Array, n_bins: int) -> pd.DataFrame:
    """The mean "forecast", the "share" that came true and the "count", in each bin that has rows."""
    bins = np.searchsorted(np.linspace(0, 1, n_bins + 1)[1:-1], forecasts)
    groups = pd.DataFrame({"forecast": forecasts, "share": outcomes.astype(float)}).groupby(bins)
    return groups.mean().assign(count=groups.size())


def _calibration_error(answers: Answers) -> float:
    """The mean gap between forecast and outcome, over bins of the forecast."""
    if np.isnan(answers.probabilities).any():
        return np.nan
    tables = (
        calibration_bins(answers.probabilities[:, at], answers.truth == at, CALIBRATION_BINS)
        for at in answers.judged
    )
    return float(
        np.mean(
            [
                np.average(abs(each["forecast"] - each["share"]), weights=each["count"])
                for each in tables
            ]
        )
    )


NAMED: dict[str, Callable[[Any], Any]] = {
    "accuracy": lambda a: np.mean(a.predicted == a.truth),
    "log_loss": lambda a: (
        -np.log(np.maximum(a.probabilities[a.is_true], SMALLEST_PROBABILITY)).mean()
    ),
    "brier": lambda a: ((a.probabilities - a.is_true) ** 2).sum(axis=1).mean(),
    "auc": _auc,
    "recall": _by_class(sk.recall_score),
    "precision": _by_class(sk.precision_score),
    "f1": _by_class(sk.f1_score),
    "balanced_accuracy": lambda a: sk.balanced_accuracy_score(a.truth, a.predicted),
    "average_precision": _average_precision,
    "mcc": lambda a: sk.matthews_corrcoef(a.truth, a.predicted),
    "calibration_error": _calibration_error,
    "cost": lambda a: a.costs[a.truth, a.predicted].mean(),
}


def is_loss(name: str) -> bool:
    """Whether lower is better. A user's measure says so by its name, as scikit-learn's do."""
    return name == "brier" or name.endswith(("loss", "error", "cost", "_seconds"))


def chosen_metrics(metrics: Any) -> dict[str, Any]:
    """The measures by name: those asked for, and then the usual ones. Ours have None."""
    if isinstance(metrics, str) or callable(metrics):
        metrics = [metrics]
    if not isinstance(metrics, Mapping):
        names = [
            getattr(each, "__name__", "measure") if callable(each) else each
            for each in metrics or ()
        ]
        if len(set(names)) < len(names):
            raise PgmBayesError("Two of the metrics have one name. Pass a dict to name them.")
        metrics = dict(zip(names, metrics or ()))
    found: dict[str, Any] = {}
    for name, metric in metrics.items():
        if not callable(metric):
            check_choice("metrics, if they are no functions,", metric, NAMED)
        elif not isinstance(name, str) or name in _RESERVED:
            raise PgmBayesError(f"{shown(name)} cannot name a metric.")
        found[name if callable(metric) else metric] = metric if callable(metric) else None
    return found | {name: None for name in METRICS if name not in found}


def default_positive(classes: Sequence[Hashable], truth: Array) -> int | None:
    """Of two classes, 1 or True if they are such; and otherwise the rarer."""
    if len(classes) != 2:
        return None
    return 1 if list(classes) == [0, 1] or (truth == 1).mean() <= 0.5 else 0


@dataclass(frozen=True)
class Measures:
    """The measures of one data set."""

    metrics: Mapping[str, Any]
    classes: Sequence[Hashable]
    positive: int | None = None
    costs: Array | None = None

    @classmethod
    def of(
        cls,
        metrics: Mapping[str, Any],
        classes: Sequence[Hashable],
        truth: Array,
        positive: Any,
        costs: Any,
    ) -> "Measures":
        """Check the options against a data set's classes."""
        check_known(
            "class", [] if positive is None else [positive], classes, ", named in positive="
        )
        if costs is None and metrics.get("cost", "") is None:
            raise PgmBayesError(
                "The measure 'cost' needs costs=: the loss of each (true, predicted) pair."
            )
        number = (
            default_positive(classes, truth) if positive is None else list(classes).index(positive)
        )
        return cls(metrics, classes, number, None if costs is None else cost_matrix(costs, classes))

    def __call__(self, truth: Array, predicted: Array, probabilities: Array) -> dict[str, float]:
        """Every measure. All are NaN where the model failed."""
        if (predicted < 0).any():
            return dict.fromkeys(self.metrics, np.nan)
        answers = Answers(truth, predicted, probabilities, self.positive, self.costs)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "y_pred contains classes|A single label was found")
            return {
                name: float(
                    NAMED[name](answers) if function is None else self._own(function, answers)
                )
                for name, function in self.metrics.items()
            }

    def _own(self, function: Callable[..., float], answers: Answers) -> float:
        labels, parameters = class_array(self.classes), inspect.signature(function).parameters
        options = {}
        if "pos_label" in parameters and self.positive is not None:
            options["pos_label"] = labels[self.positive]
        if next(iter(list(parameters)[1:]), "") not in _TAKES_PROBABILITIES:
            return function(labels[answers.truth], labels[answers.predicted], **options)
        if np.isnan(answers.probabilities).any():
            return np.nan
        if self.positive is None:
            return function(labels[answers.truth], answers.probabilities)
        return function(answers.truth == self.positive, answers.probabilities[:, self.positive])
