"""The additive test: whether two columns' residuals, given some others, still go together.

Each column's terms are regressed on the given columns. The statistic is the squared size of the
matrix of products of the two sets of residuals, a generalised covariance measure (Shah and Peters,
2020). It is centred if either regression is right. Its mean and variance under independence come
from the residuals themselves, so it assumes neither normal noise nor equal variances.
"""

import itertools
import math
from collections import OrderedDict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, chdtri

from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.learning.additive.columns import is_ordered, terms_of, values_of
from pgm_bayes.learning.additive.gaussian import COLLINEAR
from pgm_bayes.learning.additive.newton import with_intercept
from pgm_bayes.learning.additive.softmax import fit_softmax
from pgm_bayes.learning.additive.terms import MOST_CURVE_TERMS, Levels
from pgm_bayes.runtime.arrays import Array, Scope

# What a tested curve's line and first bends count for. Most dependence has a trend, so a test that
# favours the line loses little to a test of correlation, and still sees a U or a wave.
_CURVE_WEIGHTS = np.arange(1, 5) ** -1.5
# The rows that a stratum or a term of a given curve needs, and a product of two terms.
_ROWS_PER_TERM, _ROWS_PER_PRODUCT = 8, 20
_MOST_PRODUCTS = 96
# A test needs so many rows beyond those that its regressions use up.
_LEAST_SPARE_ROWS = 3
_CACHED_CELLS = 2**24


class _Terms(NamedTuple):
    """One column's terms, as (term, row)."""

    as_given: Array  # All of a curve's terms, or a label's contrasts.
    as_tested: Array  # A curve's first terms, or a label's indicators.
    is_curve: bool
    codes: Array | None  # State numbers, where the column has states.

    def take(self, rows: Array | slice) -> "_Terms":
        codes = None if self.codes is None else self.codes[rows]
        return _Terms(self.as_given[:, rows], self.as_tested[:, rows], self.is_curve, codes)


@dataclass(frozen=True)
class _Residuals:
    """A column's residuals r, scaled so that each counts as it should, and their moments."""

    values: Array  # (term, row)
    local_products: Array  # (basis term, term²): r rᵀ regressed on the given columns
    local_size: Array  # (basis term,): so too |r|²
    kurtosis: float  # The fourth cumulant, summed as in Mardia's measure: 0 for normal residuals.
    unevenness: float  # tr C³ · tr C / (tr C²)² of their covariance: 1 if all count alike.


class _Regression:
    """Regressions on one set of given columns, in the rows that one test can use.

    Labels whose combinations have rows enough are strata. Otherwise each column adds its curve or
    levels, and each pair of columns their products as far as the rows allow.
    """

    def __init__(self, given: list[_Terms], weights: Array) -> None:
        self.weights = weights
        self.total = float(weights.sum())
        # Where effects add up, they may do so on another scale than that of the terms.
        self.additive_design: Array | None = None
        strata = _strata(given, len(weights))
        if strata is not None and (not given or (strata.max() + 1) * _ROWS_PER_TERM <= self.total):
            heights = np.bincount(strata, weights)[strata] ** -0.5
            self.basis = sparse.csc_array((heights, strata, np.arange(len(strata) + 1)))
            leverages = heights**2
        else:
            design = _main_effects(given, self.total)
            terms = np.vstack([with_intercept(design), *_products(given, self.total)])
            self.basis = _orthonormal(terms, weights, COLLINEAR * self.total)
            leverages = np.einsum("tr,tr->r", self.basis, self.basis)
            self.additive_design = design if len(given) > 1 else None
        self.n_spare_rows = self.total - self.basis.shape[0]
        # A row's residuals are too small by its leverage. Each of the two columns makes up half.
        self.moment_weights = weights / np.sqrt(np.maximum(1 - leverages, 0.01))

    @property
    def n_cells(self) -> int:
        """The numbers that it holds."""
        return int(self.basis.size) * 2

    def residuals(self, terms: _Terms) -> _Residuals | None:
        """None where the given columns determine this one."""
        left = (
            self._of_curve(terms.as_tested) if terms.is_curve else self._of_label(terms.as_tested)
        )
        covariance = (left * self.weights) @ left.T / self.total
        if np.trace(covariance) < COLLINEAR:
            return None
        # Products of two rare events are far from normal. A term that rests on a share p of the rows
        # counts p / (p + rare), which bounds the fourth cumulant of any product by a constant.
        rare = 0.5 / math.sqrt(self.total)
        identity = np.eye(len(left))
        if terms.is_curve:
            left = np.linalg.inv(np.linalg.cholesky(covariance + 1e-6 * identity)) @ left
            inverse_shares = np.square(left * left) @ self.weights / self.total
            left *= np.sqrt(_CURVE_WEIGHTS[: len(left)] / (1 + rare * inverse_shares))[:, None]
        else:
            left = np.linalg.inv(np.linalg.cholesky(covariance + rare * identity)) @ left
        return self._with_moments(left)

    def _unexplained(self, responses: Array) -> Array:
        coefficients = self.basis @ (responses * self.weights).T
        return responses - (self.basis.T @ coefficients).T  # type: ignore[no-any-return]

    def _of_curve(self, terms: Array) -> Array:
        """Powers of the fitted score take up a bent scale, as in Tukey's test of additivity."""
        left = self._unexplained(terms)
        if self.additive_design is None or not len(terms):
            return left
        fitted = terms[0] - left[0]
        square = fitted * fitted
        powers = self._unexplained(np.array([square, square * fitted, square * square]))
        bends = _orthonormal(powers, self.weights, COLLINEAR * self.total)
        return left - (left * self.weights) @ bends.T @ bends  # type: ignore[no-any-return]

    def _of_label(self, indicators: Array) -> Array:
        if self.additive_design is not None:
            fit = fit_softmax(self.additive_design, indicators * self.weights, ridge=1.0)
            left = self._unexplained(indicators)
            if np.square(left).sum(axis=0) @ self.weights < COLLINEAR * self.total:
                return left
            indicators = indicators - fit.predict(self.additive_design)
        return self._unexplained(indicators)

    def _with_moments(self, left: Array) -> _Residuals:
        covariance = (left * self.weights) @ left.T / self.total
        first, second = np.trace(covariance), np.vdot(covariance, covariance)
        third = np.vdot(covariance @ covariance, covariance)
        sizes = np.einsum("tr,tr->r", left, left)
        kurtosis = sizes**2 @ self.weights / self.total - first**2 - 2 * second
        by_row = np.ascontiguousarray(left.T)
        local = [self.basis @ (by_row * (term * self.moment_weights)[:, None]) for term in left]
        local_size = self.basis @ (sizes * self.moment_weights)
        return _Residuals(left, np.hstack(local), local_size, kurtosis, third * first / second**2)

    def test(self, first: _Residuals, second: _Residuals) -> tuple[float, float]:
        """The statistic as χ², and its degrees of freedom."""
        products = (first.values * self.weights) @ second.values.T
        # Under independence, the products have the covariance Σ E(a aᵀ | given) ⊗ E(b bᵀ | given).
        mean = float(first.local_size @ second.local_size)
        normal_variance = 2 * _squared_norm(first.local_products, second.local_products)
        if mean <= COLLINEAR * self.total:  # Wherever one column varies, the other is determined.
            return 0.0, 0.0
        variance = normal_variance + self.total * first.kurtosis * second.kurtosis
        return _as_chi_square(
            float(np.vdot(products, products)),
            mean,
            max(variance, normal_variance / 4),
            first.unevenness * second.unevenness,
        )


def _strata(given: list[_Terms], n_rows: int) -> Array | None:
    """Each row's combination of the given states, numbered from 0. None if a number is given."""
    strata = np.zeros(n_rows, np.int64)
    for terms in given:
        if terms.codes is None:
            return None
        cells = strata * (int(terms.codes.max()) + 1) + terms.codes
        strata = np.unique(cells, return_inverse=True)[1]
    return strata


def _main_effects(given: list[_Terms], total: float) -> Array:
    n_curves = max(1, sum(terms.is_curve for terms in given))
    size = int(np.clip(total / _ROWS_PER_TERM / n_curves, 1, MOST_CURVE_TERMS))
    return np.vstack([_first(terms, size) for terms in given])


def _products(given: list[_Terms], total: float) -> list[Array]:
    """Products of the terms of each pair of columns: with a bend, with lines alone, or none."""
    room = min(total / _ROWS_PER_PRODUCT, _MOST_PRODUCTS)
    for size in (2, 1):
        pairs = list(itertools.combinations([_first(terms, size) for terms in given], 2))
        if sum(len(first) * len(second) for first, second in pairs) <= room:
            return [term * second for first, second in pairs for term in first]
    return []


def _first(terms: _Terms, size: int) -> Array:
    return terms.as_given[:size] if terms.is_curve else terms.as_given


def _orthonormal(terms: Array, weights: Array, least: float) -> Array:
    """Terms with the same span, whose weighted products are the identity."""
    sizes, directions = np.linalg.eigh((terms * weights) @ terms.T)
    kept = sizes > max(least, COLLINEAR * sizes[-1])
    return (directions[:, kept] / np.sqrt(sizes[kept])).T @ terms  # type: ignore[no-any-return]


def _squared_norm(first: Array, second: Array) -> float:
    """‖firstᵀ second‖², by way of the smaller matrices."""
    if len(first) ** 2 < first.shape[1] * second.shape[1]:
        return float(np.vdot(first @ first.T, second @ second.T))
    return float(np.square(first.T @ second).sum())


def _as_chi_square(
    value: float, mean: float, variance: float, unevenness: float
) -> tuple[float, float]:
    """Shift and scale a sum of squares to the χ² that shares three of its moments."""
    df = 2 * mean**2 / variance / unevenness**2
    deviations = (value - mean) / math.sqrt(variance)
    if df >= 1:
        return max(df + deviations * math.sqrt(2 * df), 0.0), df
    # A χ² of under one degree has the right tail, but takes a value near its mean for extreme.
    near_mean = max(1 + deviations * math.sqrt(2), 0.0)
    in_tail = max(df + deviations * math.sqrt(2 * df), 0.0)
    p_value = chdtrc(df, in_tail)
    return min(near_mean, float(chdtri(1, p_value)) if p_value > 1e-300 else in_tail), 1.0


_Fitted = tuple[_Regression, Array | slice, dict[int, _Residuals | None]]


class AdditiveTests:
    """Additive tests on some rows. Each uses the rows that have all its columns."""

    def __init__(self, rows: Encoded, missing_as_state: bool) -> None:
        self.rows = rows
        self._weights = rows.row_weights()
        self._is_state = [
            missing_as_state and holes and column.discrete
            for column, holes in zip(rows.columns, rows.has_holes)
        ]
        self._terms: dict[int, _Terms] = {}
        # By the given columns and those whose holes drop rows, the last used last.
        self._fitted: OrderedDict[tuple[Scope, Scope], _Fitted] = OrderedDict()
        self._n_cells = 0

    def test(self, first: int, second: int, given: Scope) -> tuple[float, float]:
        """χ² and its degrees of freedom; NaN where too few rows are left."""
        holed = self.dropping_rows((first, second, *given))
        fitted = self._regression(tuple(sorted(given)), holed)
        if fitted is None or fitted[0].n_spare_rows < _LEAST_SPARE_ROWS:
            return math.nan, math.nan
        regression, used, by_column = fitted
        for column in (first, second):
            if column not in by_column:
                residuals = regression.residuals(self._terms_of(column).take(used))
                by_column[column] = residuals
                self._n_cells += 0 if residuals is None else residuals.values.size
        of_first, of_second = by_column[first], by_column[second]
        if of_first is None or of_second is None:
            return 0.0, 0.0
        return regression.test(of_first, of_second)

    def dropping_rows(self, columns: Scope) -> Scope:
        """Those of some columns whose missing cells leave rows out."""
        has_holes = self.rows.has_holes
        return tuple(sorted(c for c in columns if has_holes[c] and not self._is_state[c]))

    def _regression(self, given: Scope, holed: Scope) -> _Fitted | None:
        key = given, holed
        if key in self._fitted:
            self._fitted.move_to_end(key)
            return self._fitted[key]
        while self._n_cells > _CACHED_CELLS and self._fitted:
            regression, _, by_column = self._fitted.popitem(last=False)[1]
            self._n_cells -= regression.n_cells
            self._n_cells -= sum(left.values.size for left in by_column.values() if left)
        used: Array | slice = slice(None)
        if holed:
            used = np.flatnonzero(np.logical_and.reduce([self.rows.known(c) for c in holed]))
        weights = self._weights[used]
        if not weights.any():
            return None
        regression = _Regression([self._terms_of(column).take(used) for column in given], weights)
        self._n_cells += regression.n_cells
        self._fitted[key] = regression, used, {}
        return self._fitted[key]

    def _terms_of(self, number: int) -> _Terms:
        if number not in self._terms:
            self._terms[number] = self._new_terms(number)
        return self._terms[number]

    def _new_terms(self, number: int) -> _Terms:
        column, array = self.rows.columns[number], self.rows.arrays[number]
        codes = np.where(array < 0, column.n_states, array.astype(int)) if column.discrete else None
        if is_ordered(column) and not self._is_state[number]:
            curve = terms_of(column, array, self.rows.weights).of(values_of(column, array))
            return _Terms(curve, curve[: len(_CURVE_WEIGHTS)], True, codes)
        assert codes is not None
        known = codes if self._is_state[number] else array
        levels = Levels.fit(known, column.n_states + 1, self.rows.weights)
        return _Terms(levels.of(known), levels.indicators(known), False, codes)
