"""Bending a response's normal score, so that its noise and not the column is what is normal.

A number with a strong label for a parent has several humps. Its normal score squeezes the gaps
between them, so effects on it no longer add up, and with many rows a wrong graph would fit better.
A monotone warp h of the score undoes that. As in Box and Cox's model, the likelihood of
h(score) = effects + standard normal noise has the Jacobian h′.
"""

import numpy as np
from scipy.special import ndtr

from pgm_bayes.learning.additive.newton import Expansion, maximise
from pgm_bayes.learning.additive.terms import Curve
from pgm_bayes.runtime.arrays import Array

# A normal score is standard normal, so a mean over the rows is an integral over this grid.
_GRID = np.linspace(-3.2, 3.2, 65)
_MASSES = np.diff(ndtr(np.concatenate([[-np.inf], _GRID[1:-1], [np.inf]])))


class Warps:
    """The monotone sums of a curve's first terms, of which each but the line pays a penalty."""

    def __init__(self, curve: Curve, n_terms: int, n_rows: float, per_parameter: float) -> None:
        rises = np.diff(curve.of_scores(_GRID)[:n_terms], axis=1)
        # A term that is uncorrelated with the line has a mean slope of 0, by Stein's lemma.
        rises[1:] -= (rises[1:] @ _MASSES)[:, None]
        self.slopes = rises / rises[0]
        self.slope_products = (self.slopes * _MASSES) @ self.slopes.T
        self.n_rows = n_rows
        self.penalties = per_parameter * np.arange(n_terms)

    def best(self, noise: Array) -> tuple[Array, float]:
        """The warp's coefficients, and the regression's gain in log-likelihood less the penalty.

        `noise` is the residual covariance of the terms, each regressed as a response.
        """
        variance = noise[0, 0]
        straight = np.zeros(len(noise))
        straight[0] = variance**-0.5
        straight_gain = -self.n_rows * float(np.log(variance)) / 2
        # One Newton step from the straight warp tells how many terms are worth fitting.
        gradient = np.append(0.0, noise[1:, 0] * straight[0])
        factor = np.linalg.cholesky(noise + variance * self.slope_products)
        promised = self.n_rows / 2 * np.cumsum(np.linalg.solve(factor, gradient) ** 2)
        size = 1 + int(np.argmax(promised - self.penalties))
        if size == 1:
            return straight, straight_gain
        coefficients, gain = self._fitted(noise[:size, :size], straight[:size])
        gain -= self.penalties[size - 1]
        if gain <= straight_gain:
            return straight, straight_gain
        return np.append(coefficients, straight[size:]), gain

    def _fitted(self, noise: Array, start: Array) -> tuple[Array, float]:
        slopes = self.slopes[: len(start)]

        def expand(coefficients: Array) -> Expansion:
            jacobian = coefficients @ slopes
            value = -np.inf
            if jacobian.min() > 0:
                value = _MASSES @ np.log(jacobian) + (1 - coefficients @ noise @ coefficients) / 2

            def gradient_and_step() -> tuple[Array, Array]:
                relative = slopes / jacobian
                gradient = relative @ _MASSES - noise @ coefficients
                information = (relative * _MASSES) @ relative.T + noise
                return self.n_rows * gradient, np.linalg.solve(information, gradient)

            return Expansion(self.n_rows * float(value), gradient_and_step)

        return maximise(expand, start)
