"""An additive regression, with what each row contributes to the error of its predictions."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit

from pgm_bayes.causal.design import Design
from pgm_bayes.learning.additive.gaussian import fit_gaussian
from pgm_bayes.learning.additive.newton import with_intercept
from pgm_bayes.learning.additive.softmax import fit_softmax
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.caching import cached_property

# The precision of a normal prior on each slope of a logit. It keeps a few events from being fitted
# exactly. The treatment's own slopes are as good as free, so that the effect is not shrunk.
_PRECISION, _PRECISION_OF_TREATMENT = 0.5, 1e-4
# Added to the information, for each row, so that terms which repeat others can be inverted.
_JITTER = 1e-9


class Response(NamedTuple):
    """What a regression predicts, and on which rows."""

    values: Array  # Any finite number where the weight is 0.
    weights: Array
    is_risk: bool
    groups: Array | None

    @property
    def n_informative(self) -> float:
        """The rows that the weights are worth; for a risk, those of the rarer outcome."""
        n_rows = effective_rows(self.weights)
        if not self.is_risk:
            return n_rows
        risk = np.average(self.values, weights=self.weights)
        return float(n_rows * min(risk, 1 - risk))


def effective_rows(weights: Array) -> float:
    """The number of equal rows whose mean is as precise as the weighted one: (Σ w)² / Σ w²."""
    return float(weights.sum() ** 2 / (weights @ weights))


class Regression:
    """Least squares for a number, or a logit for a risk."""

    def __init__(self, design: Design, response: Response, treatment: Hashable = None) -> None:
        self.design = design
        self.response = response
        self.weights = response.weights * (
            effective_rows(response.weights) / response.weights.sum()
        )
        self.terms = with_intercept(design.matrix())
        self.precision = np.zeros(len(self.terms))
        if response.is_risk:
            self.precision[1:] = [
                _PRECISION_OF_TREATMENT
                if len(term) == 1 and term[0].variable == treatment
                else _PRECISION
                for term in design.terms
            ]
            counts = np.array([1 - response.values, response.values]) * self.weights
            # The softmax penalises both classes' slopes, each of which is half of the logit's.
            fit = fit_softmax(self.terms[1:], counts, 2 * self.precision[1:])
            self.coefficients = fit.coefficients[1] - fit.coefficients[0]
        else:
            fit_of_number = fit_gaussian(self.terms[1:], response.values, self.weights)
            self.coefficients = fit_of_number.coefficients
        self.fitted, self.slopes = self.predict(self.terms)
        self.residuals = response.values - self.fitted

    def predict(self, terms: Array) -> tuple[Array, Array]:
        """Each row's mean, and its derivative by the linear predictor. `terms` has the intercept."""
        linear = self.coefficients @ terms
        if not self.response.is_risk:
            return linear, np.ones(len(linear))
        risks = expit(linear)
        return risks, risks * expit(-linear)

    @property
    def deviance(self) -> float:
        """Minus twice the log-likelihood, but for a constant."""
        tiny = np.finfo(float).tiny
        if self.response.is_risk:
            return float(-2 * self.weights @ np.log(1 - np.abs(self.residuals) + tiny))
        return float(self.weights.sum() * np.log(self.weights @ self.residuals**2 + tiny))

    @cached_property
    def _root(self) -> Array:
        """L, where the information is L Lᵀ."""
        information = (self.terms * (self.weights * self.slopes)) @ self.terms.T
        ridge = self.precision + _JITTER * (np.diag(information) + self.weights.sum())
        return np.linalg.cholesky(information + np.diag(ridge))

    @cached_property
    def whitened(self) -> Array:
        """The terms, turned and scaled so that their information is the identity."""
        identity = np.eye(len(self._root))
        return np.asarray(solve_triangular(self._root, identity, lower=True) @ self.terms)

    def implied_weights(self, gradients: Array) -> Array:
        """How much some quantities move with each row's response, as (quantity, row).

        `gradients` are their derivatives by the coefficients, as (quantity, term).
        """
        turned = solve_triangular(self._root, gradients.T, lower=True).T
        return np.asarray(turned @ self.whitened * self.weights)

    def held_out_residuals(self) -> Array:
        """Each row's residual under the fit without its group, or without itself.

        Plain residuals are too small just where a row counts most. With these, the sandwich is the
        jackknife's (HC3, and CR3 for groups). It is exact for least squares, and one Newton step
        for a logit.
        """
        groups = self.response.groups
        if groups is None:
            leverages = self.weights * self.slopes * (self.whitened**2).sum(axis=0)
            return np.asarray(self.residuals / (1 - leverages))
        residuals = np.empty(len(groups))
        by_group = np.argsort(groups, kind="stable")
        sizes = np.bincount(groups)[groups[by_group]]
        for size in np.unique(sizes):
            rows = by_group[sizes == size].reshape(-1, size)
            residuals[rows] = self._held_out_together(rows)
        return residuals

    def _held_out_together(self, rows: Array) -> Array:
        """For groups of one size, as (group, member). It solves by members or by terms, if fewer."""
        terms = self.whitened.T[rows]  # (group, member, term)
        sloped = terms * self.slopes[rows, None]
        weighted = (terms * self.weights[rows, None]).transpose(0, 2, 1)
        residuals = self.residuals[rows, None]
        _, n_members, n_terms = terms.shape
        if n_members <= n_terms:
            return np.linalg.solve(np.eye(n_members) - sloped @ weighted, residuals)[..., 0]
        shifts = np.linalg.solve(np.eye(n_terms) - weighted @ sloped, weighted @ residuals)
        return np.asarray(residuals + sloped @ shifts)[..., 0]
