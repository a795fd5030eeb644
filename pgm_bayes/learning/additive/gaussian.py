"""Weighted least squares: the regression of a number."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import pinvh

from pgm_bayes.learning.additive.newton import with_intercept
from pgm_bayes.runtime.arrays import Array

# A combination of standardised terms with less variance than this repeats the other terms.
COLLINEAR = 1e-10


@dataclass(frozen=True)
class GaussianFit:
    """A response as an intercept, a slope for each term, and normal noise."""

    coefficients: Array  # (1 + term,), or (response, 1 + term); the intercept is first
    variance: Array  # Of the residuals, by maximum likelihood: a scalar, or (response,).
    rank: int  # How many coefficients the rows determine, with the intercept.

    def predict(self, design: Array) -> Array:
        """The mean of the response in each row."""
        return self.coefficients @ with_intercept(design)  # type: ignore[no-any-return]


def fit_gaussian(design: Array, response: Array, weights: Array | None = None) -> GaussianFit:
    """Regress a (row,) response, or several as (response, row). Collinear terms share their slope.

    Examples
    --------
    >>> fit = fit_gaussian(np.array([[0.0, 1.0, 2.0]]), np.array([1.0, 3.0, 5.0]))
    >>> fit.coefficients.round(6).tolist()
    [1.0, 2.0]
    """
    shares = np.ones(design.shape[1]) if weights is None else weights
    shares = shares / shares.sum()
    term_means, response_mean = design @ shares, response @ shares
    terms = design - term_means[:, None]
    centred = response - response_mean[..., None]
    deviations = np.sqrt(terms**2 @ shares)
    # What rounding leaves of a constant term must not be scaled up into one that varies.
    deviations[deviations <= COLLINEAR * np.abs(term_means)] = np.inf
    terms /= deviations[:, None]
    weighted = terms * shares
    inverse, rank = pinvh(weighted @ terms.T, atol=COLLINEAR, return_rank=True)
    slopes = centred @ weighted.T @ inverse
    variance = (centred - slopes @ terms) ** 2 @ shares
    slopes /= deviations
    intercept = response_mean - slopes @ term_means
    return GaussianFit(np.concatenate([intercept[..., None], slopes], axis=-1), variance, rank + 1)
