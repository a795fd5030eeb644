"""Ordered probit regression: the regression of a normal score that ties leave uncertain.

A tied value says only that the score lies in its slice of the normal distribution. The likelihood
is the probability of that slice, so unlike a density it cannot gain from a collapsed variance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from pgm_bayes.learning.additive.newton import Expansion, maximise, with_intercept
from pgm_bayes.learning.additive.softmax import WEAK_RIDGE
from pgm_bayes.learning.additive.terms import normal_density
from pgm_bayes.runtime.arrays import Array

_LEAST_PROBABILITY = 1e-300
# Where a single edge is finite, the intercept and the sharpness say the same. This settles them.
_DAMPING = 1e-9


@dataclass(frozen=True)
class OrdinalFit:
    """P(score ≤ edge given terms) = Φ(sharpness · edge − intercept − slopes · terms).

    The sharpness is 1 over the residual deviation. In these units the log-likelihood is concave.
    """

    coefficients: Array  # (1 + term,); the intercept is first
    sharpness: float
    objective: float  # The log-likelihood, less ½ · ridge · Σ slope².

    def predict(self, design: Array) -> Array:
        """The mean of the score in each row."""
        return self.coefficients @ with_intercept(design) / self.sharpness  # type: ignore[no-any-return]

    def residuals(self, design: Array, lower: Array, upper: Array) -> Array:
        """The mean of each row's noise, given its slice, in deviations: the generalised residual."""
        centres = self.coefficients @ with_intercept(design)
        low, high = self.sharpness * lower - centres, self.sharpness * upper - centres
        return (normal_density(low) - normal_density(high)) / _between(low, high)  # type: ignore[no-any-return]


def fit_ordinal(
    design: Array,
    lower: Array,
    upper: Array,
    weights: Array | None = None,
    ridge: float = WEAK_RIDGE,
    start: OrdinalFit | None = None,
) -> OrdinalFit:
    """Regress scores that lie between `lower` and `upper`, as `NormalScores.slices` gives them.

    Examples
    --------
    >>> design = np.array([[-1.0, -1.0, 1.0, 1.0]])
    >>> lower, upper = np.array([-np.inf, 0.0] * 2), np.array([0.0, np.inf] * 2)
    >>> fit = fit_ordinal(design, lower, upper, np.array([840.0, 160.0, 160.0, 840.0]))
    >>> round(float(fit.coefficients[1]), 2)
    0.99
    """
    terms = with_intercept(design)
    row_weights = np.ones(len(lower)) if weights is None else weights
    ridges = np.concatenate([[0.0], np.full(len(design), ridge), [0.0]])
    # An infinite edge has no density, so it adds nothing to a derivative.
    finite_lower, finite_upper = np.nan_to_num([lower, upper], posinf=0.0, neginf=0.0)

    def expand(point: Array) -> Expansion:
        sharpness, centres = max(point[-1], _LEAST_PROBABILITY), point[:-1] @ terms
        low, high = sharpness * lower - centres, sharpness * upper - centres
        probabilities = _between(low, high)
        value = row_weights @ np.log(probabilities) - ridges @ point**2 / 2

        def gradient_and_step() -> tuple[Array, Array]:
            at_low = normal_density(low) / probabilities
            at_high = normal_density(high) / probabilities
            bend_low = at_low * (sharpness * finite_lower - centres)
            bend_high = at_high * (sharpness * finite_upper - centres)
            # Each row's first derivatives, and its negated second ones.
            by_centre = at_low - at_high
            by_sharpness = at_high * finite_upper - at_low * finite_lower
            centre_centre = by_centre**2 + bend_high - bend_low
            mixed = by_centre * by_sharpness - bend_high * finite_upper + bend_low * finite_lower
            sharp_sharp = by_sharpness**2 + bend_high * finite_upper**2 - bend_low * finite_lower**2
            gradient = np.append(terms @ (row_weights * by_centre), row_weights @ by_sharpness)
            gradient -= ridges * point
            information = np.diag(ridges + _DAMPING * row_weights.sum())
            information[:-1, :-1] += (terms * (row_weights * centre_centre)) @ terms.T
            information[-1, :-1] = information[:-1, -1] = terms @ (row_weights * mixed)
            information[-1, -1] += row_weights @ sharp_sharp
            return gradient, np.linalg.solve(information, gradient)

        return Expansion(float(value) if point[-1] > 0 else -np.inf, gradient_and_step)

    first = np.append(np.zeros(len(terms)), 1.0)
    if start is not None:
        first = np.append(start.coefficients, start.sharpness)
    best, value = maximise(expand, first, len(lower))
    return OrdinalFit(best[:-1], float(best[-1]), value)


def _between(low: Array, high: Array) -> Array:
    """Φ(high) − Φ(low), worked out in the lower tail, where it keeps its precision."""
    side = np.where(low > 0, -1.0, 1.0)
    return np.maximum(np.abs(ndtr(side * high) - ndtr(side * low)), _LEAST_PROBABILITY)  # type: ignore[no-any-return]
