"""Measures of folds that are too small to be measured one by one, as in leave-one-out.

A fold of one class has no AUC and no precision. The rows of a repeat's folds are then measured
together, and the jackknife over the folds gives that figure its margin and its tests.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from pgm_bayes.experiments.measures import Answers, Measure
from pgm_bayes.runtime.arrays import Floats, Integers


def needs_pooling(measure: Measure, share_of_one_class: float) -> bool:
    """Whether a measure is taken over all folds at once, given the share that hold only one class."""
    if measure.is_mean_of_rows or measure.of_answers is None:
        return False
    # Scores of different fits are on different scales, so ranking them together is a last resort.
    # Predicted labels pool safely, and skipping a fold would hide its false alarms.
    return share_of_one_class > (0.5 if measure.ranks_rows else 0)


def comparable_probabilities(probabilities: Floats, truth: Integers, fold: Integers) -> Floats:
    """Probabilities of many folds, with ties for those that only the choice of fold tells apart.

    Holding a row out makes its class rarer in training, so every model gives that class a little
    less. Ranked together as they are, the majority baseline's probabilities would have an AUC of 0.
    So log-odds are tied where they differ by no more than the class's own do between training sets.
    """
    fold = np.unique(fold, return_inverse=True)[1]
    if not fold.any() or np.isnan(probabilities).any():
        return probabilities
    held_out = np.zeros((fold.max() + 1, probabilities.shape[1]))
    np.add.at(held_out, (fold, truth), 1)
    training = held_out.sum(axis=0) - held_out
    widths = np.ptp(_log_odds(training / training.sum(axis=1, keepdims=True)), axis=0)
    columns = [_tied(column, width) for column, width in zip(_log_odds(probabilities).T, widths)]
    tied = expit(np.column_stack(columns))
    return tied / tied.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def _log_odds(probabilities: Floats) -> Floats:
    return logit(np.clip(probabilities, 1e-300, 1 - 1e-16))  # type: ignore[no-any-return]


def _tied(values: Floats, width: float) -> Floats:
    """Cut the sorted values into runs no wider than this, and give each run its mean."""
    order = np.argsort(values)
    ascending = values[order]
    tied = np.empty_like(values)
    start = 0
    while start < len(values):
        stop = int(np.searchsorted(ascending, ascending[start] + width + 1e-9, "right"))
        tied[order[start:stop]] = ascending[start:stop].mean()
        start = stop
    return tied


def jackknife(
    score: Callable[[Answers], float], answers: Answers, fold: Integers
) -> tuple[float, Floats]:
    """The score of all the rows, and each fold's pseudo-value, in the order of the folds' numbers.

    The pseudo-values average to the score, and vary as the scores of separate folds would.
    """
    whole = score(answers)
    folds = np.unique(fold)
    if len(folds) < 2 or np.isnan(whole):
        return whole, np.full(len(folds), whole)
    without = np.array([score(answers.take(fold != number)) for number in folds])
    return whole, whole + (len(folds) - 1) * (without.mean() - without)
