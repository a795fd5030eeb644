"""A node as the response of a regression: one class for each likelihood."""

import math
from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy.special import xlogy

from pgm_bayes.learning.additive.columns import terms_of, values_of
from pgm_bayes.learning.additive.ordinal import OrdinalFit, fit_ordinal
from pgm_bayes.learning.additive.softmax import SoftmaxFit, fit_softmax
from pgm_bayes.learning.additive.terms import Levels, NormalScores
from pgm_bayes.learning.scoring.additive.design import JITTER, Design
from pgm_bayes.learning.scoring.additive.warps import Warps
from pgm_bayes.runtime.arrays import Array, Scope

Fit = TypeVar("Fit")
# A normal score is taken as known where ties hide less than this share of its variance.
_HIDDEN_BY_TIES = 0.02
# Terms are kept in single precision, so a smaller share of a variance is rounding.
_LEAST_VARIANCE = 1e-6
# An iterated fit may gain so many times what a score test promises.
_LEAST_SLACK = 1.5


class Response(ABC):
    """One node's regressions on sets of terms, each a rising tuple of a design's numbers.

    Attributes
    ----------
    n_equations : int
        How many coefficients each term takes.
    null_likelihood : float
        The log-likelihood with no term.
    work : int
        The cells that its fits have gone over: rows times coefficients.
    """

    def __init__(self, design: Design, n_equations: int, null_likelihood: float) -> None:
        self.design = design
        self.n_equations = n_equations
        self.null_likelihood = null_likelihood
        self.work = 0

    @abstractmethod
    def gain(self, terms: Scope) -> float:
        """What these terms add to the log-likelihood."""

    def most_gain(self, terms: Scope, promised: Array) -> Array:
        """The most that further terms are taken to gain, where a score test promises so much.

        It is never less than the promise: a climb would take, and undo, a gain that was not fitted.
        """
        return promised

    @abstractmethod
    def _whitened_residuals(self, terms: Scope) -> Array:
        """Each row's gradient, over the root of the mean information, as (equation, row)."""

    def residuals(self, terms: Scope) -> Array:
        """Whitened residuals times their rows' shares: a product with a term is its covariance."""
        design = self.design
        key = self, terms
        if design.last_residuals[0] != key:
            self.work += len(design.weights) * len(terms)
            shares = design.weights / design.total
            design.last_residuals = (
                key,
                (self._whitened_residuals(terms) * shares).astype(np.float32),
            )
        return design.last_residuals[1]

    def residual_covariance(self, terms: Scope, others: Array) -> Array:
        """The covariance of other terms with the whitened residuals, as (term, equation)."""
        every_term, residuals = self.design.terms, self.residuals(terms).T
        if len(others) > len(every_term) // 4:  # To copy them would cost more than it saves.
            return (every_term @ residuals)[others]  # type: ignore[no-any-return]
        return every_term[others] @ residuals  # type: ignore[no-any-return]


class LeastSquares(NamedTuple):
    """A fit of some combinations of the responses, whose residuals have variance 1."""

    combinations: Array  # (response, equation)
    slopes: Array  # (term, equation)
    gain: float


class GaussianResponse(Response):
    """A normal score, or a label's contrasts, with normal noise. Only products need the rows.

    No probability exceeds 1, so no fit gains more than the entropy of the node's values. That keeps
    an exact fit from gaining without bound as its variance collapses.
    """

    def __init__(
        self,
        design: Design,
        responses: Array | range,
        shares: Array,
        warps: Warps | None = None,
        scale: float = 1.0,
    ) -> None:
        """Take the responses as (response, row), or as the numbers of the design's terms.

        Times `scale`, they are uncorrelated and have variance 1. With `warps`, they are the terms
        of a curve, and make one equation. `shares` are those of the node's values.
        """
        null_likelihood = -design.total * math.log(2 * math.pi * math.e) / 2
        super().__init__(design, 1 if warps else len(responses), null_likelihood)
        if isinstance(responses, range):
            block = slice(responses.start, responses.stop)
            self.responses, self.covariance = (
                design.terms[block],
                design.covariance[:, block] * scale,
            )
        else:
            self.responses, self.covariance = responses, design.covariance_with(responses) * scale
        self.warps = warps
        self.entropy = -float(xlogy(shares, shares).sum())
        self._fits: dict[Scope, LeastSquares] = {}

    def gain(self, terms: Scope) -> float:
        return self._fitted(terms).gain if terms and self.n_equations else 0.0

    def residual_covariance(self, terms: Scope, others: Array) -> Array:
        if self._has_products(terms):
            return super().residual_covariance(terms, others)
        fit = self._fitted(terms)
        predicted = self.design.covariance[others[:, None], np.array(terms, int)] @ fit.slopes
        return self.covariance[others] @ fit.combinations - predicted  # type: ignore[no-any-return]

    def _whitened_residuals(self, terms: Scope) -> Array:
        fit, design = self._fitted(terms), self.design
        residuals = fit.combinations.T.astype(np.float32) @ self.responses
        residuals -= fit.slopes.T.astype(np.float32) @ design.values(terms)
        return residuals - (residuals @ design.weights / design.total)[:, None]  # type: ignore[no-any-return]

    def _has_products(self, terms: Scope) -> bool:
        return bool(terms) and terms[-1] >= self.design.n_terms

    def _fitted(self, terms: Scope) -> LeastSquares:
        if terms not in self._fits:
            among_terms, with_responses = self._covariances(terms)
            slopes = np.linalg.solve(among_terms, with_responses)
            noise = np.eye(len(self.responses)) - with_responses.T @ slopes
            variances, directions = np.linalg.eigh(noise)
            variances = np.maximum(variances, max(math.exp(-2 * self.entropy), _LEAST_VARIANCE))
            if self.warps:
                warp, gain = self.warps.best(directions * variances @ directions.T)
                combinations = warp[:, None]
            else:
                gain = -self.design.total * float(np.log(variances).sum()) / 2
                combinations = directions / np.sqrt(variances)
            gain = min(gain, self.design.total * self.entropy)
            self._fits[terms] = LeastSquares(combinations, slopes @ combinations, gain)
        return self._fits[terms]

    def _covariances(self, terms: Scope) -> tuple[Array, Array]:
        design = self.design
        if not self._has_products(terms):
            active = np.array(terms, int)
            return design.covariance[active[:, None], active], self.covariance[active]
        roots = np.sqrt(design.weights / design.total)
        scaled = design.values(terms) * roots
        means = scaled @ roots
        among_terms = scaled @ scaled.T - np.outer(means, means) + JITTER * np.eye(len(terms))
        return among_terms, scaled @ (self.responses * roots).T


class Cells(NamedTuple):
    """Rows that a regression cannot tell apart, merged."""

    rows: Array | slice  # One row of each cell.
    weights: Array


class IteratedResponse(Response, Generic[Fit]):
    """A likelihood that is fitted on the rows, starting from the best fit that it contains."""

    def __init__(self, design: Design, outcomes: Array, shares: Array, n_equations: int) -> None:
        """`outcomes` number each row's value, and `shares` are those of the values."""
        super().__init__(design, n_equations, design.total * float(xlogy(shares, shares).sum()))
        self.outcomes = outcomes
        self.n_outcomes = len(shares)
        self._fits: dict[Scope, tuple[Fit, float]] = {}

    def gain(self, terms: Scope) -> float:
        if not terms or not self.n_equations:
            return 0.0
        return self._fitted(terms)[1] - self.null_likelihood

    def most_gain(self, terms: Scope, promised: Array) -> Array:
        """The test takes all rows as equally telling. Near separation few are, and it promises less."""
        unexplained = max(-self.null_likelihood - self.gain(terms), 1e-9)
        return max(_LEAST_SLACK, -self.null_likelihood / unexplained) * promised

    @abstractmethod
    def _fit(self, terms: Scope) -> tuple[Fit, float]:
        """The fit, and its log-likelihood."""

    def _fitted(self, terms: Scope) -> tuple[Fit, float]:
        if terms not in self._fits:
            self._fits[terms] = self._fit(terms)
        return self._fits[terms]

    def _nested(self, terms: Scope) -> tuple[Fit, Array] | None:
        """The best fit on some of these terms, and the places of its coefficients among theirs."""
        smaller = list(filter(set(terms).issuperset, self._fits))
        if not smaller:
            return None
        best = max(smaller, key=lambda fitted: self._fits[fitted][1])
        return self._fits[best][0], np.append(0, 1 + np.searchsorted(terms, best))

    def _cells(self, terms: Scope) -> Cells:
        """Where all regressors are labels, the rows merge into the cells of their table."""
        design = self.design
        nodes = design.columns_of(terms)
        columns = [design.rows.columns[node] for node in nodes]
        n_cells = self.n_outcomes * math.prod(column.n_states for column in columns)
        if n_cells > design.rows.n_rows or not all(column.discrete for column in columns):
            return Cells(slice(None), design.weights)
        cells = self.outcomes
        for node, column in zip(nodes, columns):
            cells = cells * column.n_states + design.rows.arrays[node]
        weights = np.bincount(cells, design.weights, n_cells)
        a_row = np.zeros(n_cells, int)
        a_row[cells] = np.arange(len(cells))
        return Cells(a_row[weights > 0], weights[weights > 0])


class SoftmaxResponse(IteratedResponse[SoftmaxFit]):
    """An unordered label."""

    def __init__(self, design: Design, levels: Levels, codes: Array) -> None:
        # A label that only weightless rows have may pass for any other.
        outcomes = np.maximum(levels.level_of[codes], 0)
        super().__init__(design, outcomes, levels.shares, levels.n_terms)

    def _fit(self, terms: Scope) -> tuple[SoftmaxFit, float]:
        start = None
        if nested := self._nested(terms):
            start = np.zeros((self.n_outcomes, 1 + len(terms)))
            start[:, nested[1]] = nested[0].coefficients
        cells = self._cells(terms)
        self.work += len(cells.weights) * (1 + len(terms)) * (1 + self.n_equations)
        counts = self._indicators(cells.rows) * cells.weights
        fit = fit_softmax(self.design.values(terms, cells.rows), counts, start=start)
        return fit, fit.objective

    def _whitened_residuals(self, terms: Scope) -> Array:
        design = self.design
        probabilities = self._fitted(terms)[0].predict(design.values(terms))[1:]
        expected = probabilities * (design.weights / design.total)
        information = np.diag(expected.sum(axis=1)) - expected @ probabilities.T
        information += np.eye(self.n_equations) / design.total**2
        whitening = np.linalg.inv(np.linalg.cholesky(information))
        return whitening @ (self._indicators(slice(None))[1:] - probabilities)  # type: ignore[no-any-return]

    def _indicators(self, rows: Array | slice) -> Array:
        return self.outcomes[rows] == np.arange(self.n_outcomes)[:, None]  # type: ignore[no-any-return]


class OrdinalResponse(IteratedResponse[OrdinalFit]):
    """An ordered label, or a number with many ties."""

    def __init__(self, design: Design, ranked: NormalScores, values: Array) -> None:
        # A value that only weightless rows have may pass for any other.
        ranks = np.minimum(np.searchsorted(ranked.values, values), len(ranked.values) - 1)
        super().__init__(design, ranks, ranked.shares, min(1, len(ranked.values) - 1))
        self.lower, self.upper = ranked.edges[ranks], ranked.edges[ranks + 1]

    def _fit(self, terms: Scope) -> tuple[OrdinalFit, float]:
        start = None
        if nested := self._nested(terms):
            start = OrdinalFit(np.zeros(1 + len(terms)), nested[0].sharpness, -math.inf)
            start.coefficients[nested[1]] = nested[0].coefficients
        cells = self._cells(terms)
        self.work += len(cells.weights) * (1 + len(terms)) * (1 + self.n_equations)
        slices = self.lower[cells.rows], self.upper[cells.rows]
        fit = fit_ordinal(
            self.design.values(terms, cells.rows), *slices, cells.weights, start=start
        )
        return fit, fit.objective

    def _whitened_residuals(self, terms: Scope) -> Array:
        design = self.design
        residuals = self._fitted(terms)[0].residuals(design.values(terms), self.lower, self.upper)
        information = np.average(residuals**2, weights=design.weights)
        return residuals[None] / math.sqrt(information + design.total**-2)


def has_many_ties(ranked: NormalScores) -> bool:
    """Whether a normal score is too uncertain to be regressed as if it were known."""
    return ranked.variance < 1 - _HIDDEN_BY_TIES


def response_of(design: Design, node: int, per_parameter: float, *, as_gaussian: bool) -> Response:
    """A node under its true likelihood, or under the normal one that screens for it.

    Its own values are ranked among the rows that have weight, so what an experiment set plays no part.
    """
    column, array = design.rows.columns[node], design.rows.arrays[node]
    values = values_of(column, array)
    basis = design.bases[node] if design.is_whole else terms_of(column, array, design.weights)

    def first_terms(size: int) -> Array | range:
        return design.first_terms(node, size) if design.is_whole else basis.of(values)[:size]

    if isinstance(basis, Levels):
        if as_gaussian:
            return GaussianResponse(design, first_terms(basis.n_terms), basis.shares)
        return SoftmaxResponse(design, basis, values)
    if column.discrete or has_many_ties(basis.normal_scores):
        if as_gaussian and basis.n_terms:
            return GaussianResponse(design, first_terms(1), basis.shares)
        return OrdinalResponse(design, basis.normal_scores, values)
    size = min(basis.n_terms, int(design.widths[node]))
    warps = Warps(basis, size, design.total, per_parameter)
    return GaussianResponse(design, first_terms(size), basis.shares, warps)
