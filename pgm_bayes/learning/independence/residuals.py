"""The additive test: whether two columns' residuals, given some others, still go together.

Each column's terms are regressed on the given columns. The statistic is the squared size of the
matrix of products of the two sets of residuals, which is centred if either regression is right.
Its mean and variance under independence come from the residuals themselves, so it assumes neither
normal noise nor equal variances. Given strata, it is a generalised Mantel-Haenszel test.
"""

import itertools
import math
from collections import OrderedDict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, chdtri, ndtr

from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.learning.additive.columns import is_ordered, values_of
from pgm_bayes.learning.additive.gaussian import COLLINEAR
from pgm_bayes.learning.additive.newton import with_intercept
from pgm_bayes.learning.additive.ordinal import fit_ordinal
from pgm_bayes.learning.additive.softmax import fit_softmax
from pgm_bayes.learning.additive.terms import MOST_CURVE_TERMS, Curve, Levels
from pgm_bayes.runtime.arrays import Array, Scope

# What a tested curve's line and first bends count for. Most dependence has a trend, so a test that
# favours the line loses little to a test of correlation, and still sees a U or a wave.
_CURVE_WEIGHTS = np.arange(1, 5) ** -1.5
# The rows that a stratum or a term of a given curve needs, and a product of two terms.
_ROWS_PER_TERM, _ROWS_PER_PRODUCT = 8, 20
_MOST_PRODUCTS = 96
# A test needs so many rows beyond those that its regressions use up.
_LEAST_SPARE_ROWS = 3
# Where ties leave a normal score less variance than this, effects on it are far from adding up.
_TIED_VARIANCE = 0.9
_ROWS_PER_EDGE, _MOST_EDGES = 100, 8
_CACHED_CELLS = 2**25


class _Terms(NamedTuple):
    """One column's terms, as (term, row)."""

    as_given: Array  # All of a curve's terms, or a label's contrasts.
    as_tested: Array  # A curve's first terms, or a label's indicators.
    is_curve: bool
    codes: Array | None  # State numbers, where the column has states.
    slices: Array | None = None  # (2, row): the edges of each normal score, where many are tied

    def take(self, rows: Array | slice) -> "_Terms":
        codes = None if self.codes is None else self.codes[rows]
        slices = None if self.slices is None else self.slices[:, rows]
        return _Terms(self.as_given[:, rows], self.as_tested[:, rows], self.is_curve, codes, slices)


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
        # Where effects add up, they may do so on another scale than that of the terms. These are the
        # designs of the regressions that look for that scale. Strata need none.
        self.design: Array | None = None
        self.softmax_design: Array | None = None
        strata = _strata(given, len(weights))
        if strata is not None and (not given or (strata.max() + 1) * _ROWS_PER_TERM <= self.total):
            heights = np.bincount(strata, weights)[strata] ** -0.5
            self.basis = sparse.csc_array((heights, strata, np.arange(len(strata) + 1)))
            leverages = heights**2
        else:
            n_curves = max(1, sum(terms.is_curve for terms in given))
            size = int(np.clip(self.total / _ROWS_PER_TERM / n_curves, 1, MOST_CURVE_TERMS))
            room = min(self.total / _ROWS_PER_PRODUCT, _MOST_PRODUCTS)
            products = _products(given, 2, room) or _products(given, 1, room)
            self.design = np.vstack([_main_effects(given, size), *products])
            self.basis = _orthonormal(with_intercept(self.design), weights, COLLINEAR * self.total)
            leverages = np.einsum("tr,tr->r", self.basis, self.basis)
            if len(given) > 1:
                # A softmax is costly, so its curves grow only as fast as their bias asks: as n^⅕.
                smooth = _main_effects(given, min(size, max(3, int(self.total**0.2) - 1)))
                products = _products(given, 1, min(room, len(smooth)))
                self.softmax_design = np.vstack([smooth, *products])
        self.n_spare_rows = self.total - self.basis.shape[0]
        # A row's residuals are too small by its leverage. Each of the two columns makes up half.
        self.moment_weights = weights / np.sqrt(np.maximum(1 - leverages, 0.01))

    @property
    def n_cells(self) -> int:
        """The numbers that it holds."""
        return int(self.basis.size) * 2

    def residuals(self, terms: _Terms) -> _Residuals | None:
        """None where the given columns determine this one."""
        left = self._of_curve(terms) if terms.is_curve else self._of_label(terms.as_tested)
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

    def _of_curve(self, terms: _Terms) -> Array:
        """Functions of the fitted score take up a bent scale, as in Tukey's test of additivity."""
        left = self._unexplained(terms.as_tested)
        if self.design is None or not len(left):
            return left
        fitted = terms.as_tested[0] - left[0]
        if terms.slices is not None and self.total >= _ROWS_PER_EDGE:
            functions = self._probit_chances(self.design, terms.slices)
        elif self.softmax_design is not None:
            square = fitted * fitted
            functions = np.array([square, square * fitted, square * square])
        else:  # A single given curve is as flexible on any scale.
            return left
        bends = _orthonormal(self._unexplained(functions), self.weights, COLLINEAR * self.total)
        return left - (left * self.weights) @ bends.T @ bends  # type: ignore[no-any-return]

    def _probit_chances(self, design: Array, slices: Array) -> Array:
        """Each row's chance to lie below each of some edges, by an ordered probit regression."""
        lower, upper = slices
        fit = fit_ordinal(design, lower, upper, self.weights, ridge=1.0)
        inner = slices[np.isfinite(slices)]
        n_edges = int(min(self.total / _ROWS_PER_EDGE, _MOST_EDGES))
        edges = np.linspace(inner.min(), inner.max(), n_edges + 2)
        return ndtr(fit.sharpness * (edges[:, None] - fit.predict(design)))  # type: ignore[no-any-return]

    def _of_label(self, indicators: Array) -> Array:
        left = self._unexplained(indicators)
        is_determined = np.square(left).sum(axis=0) @ self.weights < COLLINEAR * self.total
        if self.softmax_design is None or is_determined:
            return left
        fit = fit_softmax(self.softmax_design, indicators * self.weights, ridge=1.0)
        return self._unexplained(indicators - fit.predict(self.softmax_design))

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


def _main_effects(given: list[_Terms], size: int) -> Array:
    return np.vstack([_first(terms, size) for terms in given])


def _products(given: list[_Terms], size: int, room: float) -> list[Array]:
    """Products of the first terms of each pair of columns; or none, if they outnumber the room."""
    pairs = list(itertools.combinations([_first(terms, size) for terms in given], 2))
    if sum(len(first) * len(second) for first, second in pairs) > room:
        return []
    return [term * second for first, second in pairs for term in first]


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
    if df >= 1 and value < mean:  # A power has the shift's slope at the mean, and stays above 0.
        return df * (value / mean) ** unevenness, df
    if df >= 1:
        return df + deviations * math.sqrt(2 * df), df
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
        holed = self._dropping_rows((first, second, *given))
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

    def _dropping_rows(self, columns: Scope) -> Scope:
        """Those of some columns whose missing cells leave rows out."""
        has_holes = self.rows.has_holes
        holed = [column for column in columns if has_holes[column] and not self._is_state[column]]
        return tuple(sorted(holed))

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
            used = np.flatnonzero(np.logical_and.reduce(list(map(self.rows.known, holed))))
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
            values = values_of(column, array)
            curve = Curve.fit(values, self.rows.weights)
            terms, scores, slices = curve.of(values), curve.normal_scores, None
            if curve.n_terms and scores.variance < _TIED_VARIANCE:
                # A row that lacks the value is in no test of this column, so any slice will do.
                seen = np.where(np.isnan(values), scores.values[0], values)
                slices = np.array(scores.slices(seen.clip(max=scores.values[-1])))
            return _Terms(terms, terms[: len(_CURVE_WEIGHTS)], True, codes, slices)
        assert codes is not None
        known = codes if self._is_state[number] else array
        levels = Levels.fit(known, column.n_states + 1, self.rows.weights)
        return _Terms(levels.of(known), levels.indicators(known), False, codes)
