"""How an ensemble's members are pooled, learned from their posteriors for held-out rows."""

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.learning.folds import HeldOutLabels
from pgm_bayes.model.pools import Pooling, tempered
from pgm_bayes.runtime.arrays import Floats

_SHARPNESSES = 2.0 ** np.arange(-0.5, 2, 0.125)
# The held-out rows also chose the structures, so a power fitted to n of them is optimistic.
# Its logarithm is shrunk by n / (n + this).
_SHRINKAGE_ROWS = 250


def class_shares(counter: Counter, alpha: float) -> Floats:
    """The prior that a pool tempers toward. No class's share is zero."""
    counts = counter.class_counts() + (alpha or 1.0)
    return counts / counts.sum()  # type: ignore[no-any-return]


def best_power(logs: Floats, prior: Floats, powers: Floats, labels: HeldOutLabels) -> float:
    """The power of the evidence in (class, row) logarithms with least loss, rounded so equals tie."""
    losses = np.array([labels.losses(tempered(logs, prior, power)).sum() for power in powers])
    return float(powers[np.argmin(np.round(losses / labels.weights.sum(), 10))])


def mean_pool(
    powers: list[float], held_out: Floats, prior: Floats, labels: HeldOutLabels, n_rows: float
) -> Pooling:
    """Weigh (member, class, row) posteriors by a few steps of EM.

    Averaging flattens posteriors, so the mean's evidence is then raised to a fitted power.
    """
    equal = np.full(len(held_out), 1 / len(held_out))
    weights = labels.mixing_weights(held_out, equal, n_steps=5)
    log_mean = np.log(np.tensordot(weights, held_out, 1) + 1e-300)
    sharpness = best_power(log_mean, prior, _SHARPNESSES, labels)
    sharpness **= n_rows / (n_rows + _SHRINKAGE_ROWS)
    return Pooling(powers, weights.tolist(), sharpness, prior=prior.tolist())
