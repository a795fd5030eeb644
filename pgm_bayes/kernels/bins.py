"""The best cut of a sorted numeric column, by Fayyad and Irani's MDL rule."""

import math

from pgm_bayes.kernels.compiling.decorators import (
    helper,
    kernel,
)
from pgm_bayes.runtime.arrays import Floats, Integers


@helper
def _n_log_n(n: float) -> float:
    return n * math.log(n) if n > 1e-12 else 0.0


@helper
def _entropy(counts: Floats) -> tuple[float, float, int]:
    """The total, the entropy in nats, and the number of classes present."""
    total, terms, present = 0.0, 0.0, 0
    for count in counts:
        total += count
        terms += _n_log_n(count)
        present += count > 1e-12
    return total, (_n_log_n(total) - terms) / max(total, 1e-300), present


@kernel
def mdl_split(
    values: Floats, weights: Floats, classes: Integers, counts: Floats
) -> tuple[int, float, float]:
    """The position of the cut with least class entropy, or 0 for none; its gain; and its cost.

    `values` are sorted, and `counts` is (4, class) working space. Both results are in nats. Here a
    cut before position 2 parts the classes, which gains 4·ln 2:

    >>> import numpy as np
    >>> values, classes = np.array([1.0, 2.0, 3.0, 4.0]), np.array([0, 0, 1, 1])
    >>> mdl_split(values, np.ones(4), classes, np.empty((4, 2)))
    (2, 2.77..., 1.65...)
    """
    left, right, parts, stamps = counts[0], counts[1], counts[2], counts[3]
    for label in range(len(left)):
        left[label] = right[label] = 0.0
    for row in range(len(values)):
        right[classes[row]] += weights[row]
    total, entropy, present = _entropy(right)
    best, least = 0, math.inf
    terms = below = 0.0
    run = 0
    for label in range(len(left)):
        parts[label] = _n_log_n(right[label])
        stamps[label] = -1
    for row in range(len(values) - 1):
        label, weight = classes[row], weights[row]
        left[label] += weight
        right[label] -= weight
        below += weight
        if values[row] < values[row + 1]:
            for earlier in range(run, row + 1):  # Each class in this run of equal values, once.
                label = classes[earlier]
                if stamps[label] != row:
                    new = _n_log_n(left[label]) + _n_log_n(right[label])
                    terms = terms + new - parts[label]
                    parts[label] = new
                    stamps[label] = row
            run = row + 1
            cost = _n_log_n(below) + _n_log_n(total - below) - terms
            if cost < least - 1e-10 * total:
                best, least = row + 1, cost
    if best == 0 or present < 2:
        return 0, 0.0, 0.0
    for row in range(best, len(values) - 1):
        left[classes[row]] -= weights[row]
        right[classes[row]] += weights[row]
    n_left, left_entropy, in_left = _entropy(left)
    n_right, right_entropy, in_right = _entropy(right)
    gain = total * entropy - n_left * left_entropy - n_right * right_entropy
    labelling = present * math.log(3.0) + math.log1p(-2.0 * math.exp(-present * math.log(3.0)))
    saved = present * entropy - in_left * left_entropy - in_right * right_entropy
    return best, gain, math.log(max(total - 1.0, 1.0)) + labelling - saved
