"""One test of two columns given some others, from the counter's statistics."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from pgm_bayes.counting.counter import Counter
from pgm_bayes.counting.cross_products import CrossProducts, Regression
from pgm_bayes.kernels.independence import add_stratum
from pgm_bayes.kernels.scoring import LIKELIHOOD, Criterion
from pgm_bayes.model.conditionals.linear import COLLINEAR, log_likelihood
from pgm_bayes.runtime.arrays import Array, Scope

# A table is sparse with fewer rows than this for each cell, or for each parameter of a regression.
ROWS_PER_CELL = 5
_EXACT = Criterion(LIKELIHOOD, 0.0, 1.0, 1.0, np.empty(0), 0.0)


class Statistic(NamedTuple):
    """A statistic that is χ² where the columns are independent. Fisher's z is squared."""

    chi_square: float
    df: float  # With empty rows, columns and strata left out.
    full_df: float
    n_rows: float  # Those that have all the columns.
    n_cells: float
    z: float | None = None
    counts: Array | None = None  # Of a G test: the table, with the two tested columns last.


def p_values(chi_square: Array | float, df: Array | float) -> Array:
    """The upper tail of χ². With no degree of freedom, nothing speaks against independence."""
    tail = chdtrc(np.maximum(df, 1e-9), np.maximum(chi_square, 0))
    return np.where(np.equal(df, 0), 1.0, tail)


def normal_scores(chi_square: Array | float, df: Array | float) -> Array:
    """Wilson and Hilferty's approximation, which still ranks tests whose p-values underflow."""
    spread = 2 / (9 * np.maximum(df, 1))
    scores = (np.cbrt(np.maximum(chi_square, 0) / np.maximum(df, 1)) - 1 + spread) / np.sqrt(spread)
    return np.where(np.equal(df, 0), -np.inf, scores)


def statistic(
    counter: Counter, first: int, second: int, given: Scope, missing_as_state: bool
) -> Statistic:
    """G for discrete columns, Fisher's z for continuous ones, and otherwise a likelihood ratio."""
    if counter.columns[second].discrete:  # A continuous one goes last, as the response.
        first, second = second, first
    scope, continuous = Regression.of((*given, first, second), counter.columns)
    shape = [
        counter.slots[node] if missing_as_state else counter.columns[node].n_states
        for node in scope
    ]
    cells = tuple(map(slice, shape))
    if not continuous:
        return _g_test(counter.count([scope])[0][cells])
    (products,) = counter.cross_products([Regression(scope, continuous)])
    if not scope:
        n_rows = float(products.weight)
        correlations = partial_correlations(products.scatter[None], len(given))
        z = float(fisher_z(correlations, n_rows, len(given))[0, 0])
        return Statistic(z * z, 1, 1, n_rows, len(continuous), z)
    products = CrossProducts(
        products.weight[cells], products.mean[cells], products.scatter[cells], products.scale
    )
    if not products.weight.any():
        return Statistic(0.0, 0, 0, 0.0, products.weight.size)
    if counter.columns[second].discrete:
        return _of_two_discrete(products)
    n = len(continuous)
    reduced = (
        products.pooled([len(scope) - 1])
        if counter.columns[first].discrete
        else products.take([*range(n - 2), n - 1])
    )
    return _ratio(products, reduced)


def partial_correlations(scatter: Array, n_given: int) -> Array:
    """For (set, column, column) scatters: the column after the given ones, with each later one."""
    spread = np.sqrt(np.diagonal(scatter, axis1=1, axis2=2))
    spread = np.where(spread > 0, spread, 1.0)
    left = scatter / spread[:, :, None] / spread[:, None, :]
    for _ in range(n_given):
        pivot = np.where(left[:, :1, :1] > COLLINEAR, left[:, :1, :1], np.inf)
        left = left[:, 1:, 1:] - left[:, 1:, :1] * left[:, :1, 1:] / pivot
    # A column that the given ones determine is independent of every other.
    variances = np.diagonal(left, axis1=1, axis2=2)
    variances = np.where(variances > COLLINEAR, variances, np.inf)
    return left[:, 0, 1:] / np.sqrt(variances[:, :1] * variances[:, 1:])  # type: ignore[no-any-return]


def fisher_z(correlations: Array, n_rows: float, n_given: int) -> Array:
    """z = √(rows - given - 3) · artanh r."""
    most = 1 - np.finfo(float).eps
    return math.sqrt(max(n_rows - n_given - 3, 0)) * np.arctanh(correlations.clip(-most, most))  # type: ignore[no-any-return]


def _g_test(counts: Array) -> Statistic:
    n_first, n_second = counts.shape[-2:]
    strata = np.ascontiguousarray(counts).reshape(-1, n_first, n_second)
    result, margins = np.zeros(2), np.empty(n_second)
    for stratum in strata[strata.any(axis=(1, 2))]:
        add_stratum(_EXACT, stratum, stratum.sum(axis=1), np.int64(0), margins, result)
    full_df = len(strata) * (n_first - 1) * (n_second - 1)
    g, df = result
    return Statistic(max(g, 0.0), df, full_df, counts.sum(), counts.size, counts=counts)


def _ratio(full: CrossProducts, reduced: CrossProducts) -> Statistic:
    """Two regressions of the last column. Each setting has slopes, an intercept and a variance."""
    gain = 2 * (log_likelihood(full) - log_likelihood(reduced))
    sizes = [len(products.scale) + 1 for products in (full, reduced)]
    df = np.count_nonzero(full.weight) * sizes[0] - np.count_nonzero(reduced.weight) * sizes[1]
    n_parameters = full.weight.size * sizes[0]
    full_df = n_parameters - reduced.weight.size * sizes[1]
    return Statistic(max(gain, 0.0), int(df), full_df, full.weight.sum(), n_parameters)


def _of_two_discrete(products: CrossProducts) -> Statistic:
    """2·(L(a, b, Z) + L(Z) - L(a, Z) - L(b, Z)), with a joint normal in each cell.

    This is the conditional Gaussian likelihood of Andrews, Ramsey and Cooper (2018).
    """
    counted = _g_test(products.weight)
    a, b = products.weight.ndim - 2, products.weight.ndim - 1
    parts = [
        (1, products),
        (1, products.pooled([a, b])),
        (-1, products.pooled([a])),
        (-1, products.pooled([b])),
    ]
    n = len(products.scale)
    gain = 2 * sum(
        sign * log_likelihood(products_of_part.take(range(size)))
        for sign, products_of_part in parts
        for size in range(1, n + 1)
    )
    per_cell = 1 + n * (n + 3) // 2
    return Statistic(
        max(counted.chi_square + gain, 0.0),
        counted.df * per_cell,
        counted.full_df * per_cell,
        counted.n_rows,
        counted.n_cells * per_cell,
    )
