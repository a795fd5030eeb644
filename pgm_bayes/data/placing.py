"""Where numbers fall among some cuts."""

from collections.abc import Sequence

import numpy as np

from pgm_bayes.kernels.fine_counts import count_ends_below
from pgm_bayes.runtime.arrays import MISSING, Array, Floats, read_only

# A shorter column would not repay the wait for the kernel.
_FEWEST_GUIDED = 2**14
_STEPS_PER_CUT = 16


def cuts_below(cuts: Sequence[float] | Floats, values: Array) -> Array:
    """How many of the rising cuts lie below each number, as `numpy.searchsorted` but for NaN.

    >>> cuts_below((1.0, 3.0), np.array([1.0, 2.0, 9.0])).tolist()
    [0, 1, 2]
    """
    if len(values) < _FEWEST_GUIDED or values.ndim != 1 or len(cuts) >= MISSING:
        return np.searchsorted(cuts, values)
    guide = np.zeros(_STEPS_PER_CUT * len(cuts) + 2, np.uint16)
    counts = np.empty(len(values), np.uint16)
    count_ends_below(np.append(cuts, np.inf), read_only(values), guide, counts)
    return counts
