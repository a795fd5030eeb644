"""How an ensemble's members are pooled, learned from their posteriors for held-out rows."""

import numpy as np

from pgm_bayes.learning.folds import HeldOutLabels
from pgm_bayes.model.pools import Pooling
from pgm_bayes.runtime.arrays import Floats

_SHARPNESSES = 2.0 ** np.arange(-0.5, 2, 0.125)
# The held-out rows also chose the structures, so a power fitted to n of them is optimistic.
# Its logarithm is shrunk by n / (n + this).
_SHRINKAGE_ROWS = 250


def mean_pool(
    powers: list[float], held_out: Floats, labels: HeldOutLabels, n_rows: float
) -> Pooling:
    """Weigh (member, class, row) posteriors by a few steps of EM.

    Averaging flattens posteriors, so the mean is then raised to a fitted power.
    """
    equal = np.full(len(held_out), 1 / len(held_out))
    weights = labels.mixing_weights(held_out, equal, n_steps=5)
    log_mean = np.log(np.tensordot(weights, held_out, 1) + 1e-300)
    sharpness = labels.best_power(log_mean, _SHARPNESSES)
    return Pooling(powers, weights.tolist(), sharpness ** (n_rows / (n_rows + _SHRINKAGE_ROWS)))
