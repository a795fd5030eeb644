"""Newton's method, for the concave log-likelihoods of this package."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgm_bayes.runtime.arrays import Array

_MOST_STEPS = 100
_MOST_HALVINGS = 40
# In nats. Once a step promises less, what it leaves is about the square of this.
_LAST_GAIN, _LAST_GAIN_PER_ROW = 1e-4, 1e-7


class Expansion(NamedTuple):
    """An objective at one point. Its derivatives are worked out only if the point is accepted."""

    value: float
    gradient_and_step: Callable[[], tuple[Array, Array]]


def maximise(
    expand: Callable[[Array], Expansion], start: Array, n_rows: float = 0.0
) -> tuple[Array, float]:
    """The best point and its value. A step that overshoots is halved until it gains.

    A log-likelihood of many rows, `n_rows`, is wanted to fewer decimals.
    """
    last_gain = max(_LAST_GAIN, _LAST_GAIN_PER_ROW * n_rows)
    point, current = start, expand(start)
    for _ in range(_MOST_STEPS):
        gradient, step = current.gradient_and_step()
        promised = float(np.vdot(gradient, step)) / 2
        if promised < last_gain:
            return point + step, current.value + promised
        for _ in range(_MOST_HALVINGS):
            trial = expand(point + step)
            if trial.value > current.value:
                break
            step = step / 2
        else:  # Rounding hides whatever is left to gain.
            break
        point, current = point + step, trial
    return point, current.value


def with_intercept(design: Array) -> Array:
    """A design under a first term of ones, in double precision."""
    return np.concatenate([np.ones((1, design.shape[1])), design])
