"""The terms of all of a table's columns, and their covariance matrix."""

import copy
from typing import Self

import numpy as np

from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.errors import TooLargeError
from pgm_bayes.learning.additive.columns import terms_of, values_of
from pgm_bayes.learning.additive.terms import Curve
from pgm_bayes.runtime.arrays import Array, Scope
from pgm_bayes.runtime.threads import row_blocks

MOST_TERMS = 2**14
# In a wide table, curves get fewer terms, so that all columns together have about so many.
_USUAL_TERMS = 2**12
_BLOCK_CELLS = 2**21
# Added to each term's variance of 1, so that a term that repeats others can be solved for.
JITTER = 1e-9


class Design:
    """Every column's terms, one column after another. A model takes the first few of a column.

    How many it takes is the column's size there: 1 for a line, more for a curve, and all for levels.
    Numbers from `n_terms` up stand for the products of two terms, which are made when needed.
    """

    def __init__(self, rows: Encoded) -> None:
        self.rows = rows
        self.weights = rows.row_weights()
        self.is_whole = True  # Whether all rows have their weights.
        # One response keeps its last residuals here, so that all together hold one array.
        self.last_residuals: tuple[object, Array] = None, np.empty(0)
        self.bases = [
            terms_of(column, array, rows.weights)
            for column, array in zip(rows.columns, rows.arrays)
        ]
        self.is_curve = np.array([isinstance(basis, Curve) for basis in self.bases])
        self.widths = np.array([basis.n_terms for basis in self.bases])
        widest_curve = max(2, _USUAL_TERMS // len(self.bases))
        self.widths[self.is_curve] = np.minimum(self.widths[self.is_curve], widest_curve)
        self.least_sizes = np.where(self.is_curve, np.minimum(self.widths, 1), self.widths)
        self.first_term = np.append(0, np.cumsum(self.widths))
        self._firsts: list[int] = self.first_term.tolist()
        self.n_terms = int(self.first_term[-1])
        if self.n_terms > MOST_TERMS:
            raise TooLargeError(
                f"The additive score takes at most {MOST_TERMS:,} terms, and these columns and their "
                f"labels make {self.n_terms:,}. Use fewer columns, or numeric='bins'."
            )
        # Single precision halves the largest array of a search. All sums are in double precision.
        self.terms = np.empty((self.n_terms, rows.n_rows), np.float32)
        for node, basis in enumerate(self.bases):
            values = values_of(rows.columns[node], rows.arrays[node])
            self.terms[self.block(node)] = basis.of(values)[: self.widths[node]]
        self._set_moments(self._products(np.arange(rows.n_rows)))

    def block(self, node: int) -> slice:
        """Where a column's terms lie."""
        return slice(self.first_term[node], self.first_term[node + 1])

    def first_terms(self, node: int, size: int) -> range:
        """The numbers of a column's first terms."""
        first = self._firsts[node]
        return range(first, first + size)

    def product_term(self, first: int, second: int) -> int:
        """The number that stands for the product of two terms."""
        return (1 + first) * self.n_terms + second

    def columns_of(self, terms: Scope) -> Array:
        """The columns that some terms are made of."""
        numbers = np.array(terms, int)
        factors = np.append(
            numbers % self.n_terms, numbers[numbers >= self.n_terms] // self.n_terms - 1
        )
        return np.unique(np.searchsorted(self.first_term, factors, side="right") - 1)

    def values(self, terms: Scope, rows: Array | slice = slice(None)) -> Array:
        """Some terms or products, as (term, row)."""
        values = np.empty((len(terms), len(self.weights[rows])), np.float32)
        for row, term in zip(values, terms):
            first, second = divmod(term, self.n_terms)
            row[:] = self.terms[second, rows]
            if first:
                row *= self.terms[first - 1, rows]
        return values

    def without(self, is_left_out: Array) -> Self:
        """The same terms, where some rows have no weight."""
        design = copy.copy(self)
        design.is_whole = False
        design.weights = np.where(is_left_out, 0.0, self.weights)
        design._set_moments(self._moments - self._products(np.flatnonzero(is_left_out)))
        return design

    def covariance_with(self, responses: Array) -> Array:
        """The covariance of every term with (response, row) values of mean 0, as (term, response)."""
        weighted = (responses * self.weights).T / self.total
        blocks = row_blocks(len(weighted), _BLOCK_CELLS // (1 + len(self.terms)))
        return np.sum([self.terms[:, rows] @ weighted[rows] for rows in blocks], axis=0)  # type: ignore[no-any-return]

    def explained(self, active: Array, candidates: Array, covariance: Array) -> Array:
        """How much of some residuals each size of each candidate column would explain.

        `candidates` are the term numbers of columns of one width, as (column, term). `covariance`
        is theirs with the residuals, as (column, term, response), where the residuals have unit
        variance and are uncorrelated with each other and with the `active` terms. The result is
        the sum of the residuals' R², as (column, size - 1).
        """
        partial = self.covariance[candidates[:, :, None], candidates[:, None, :]]
        if len(active):
            shared = self.covariance[candidates[:, :, None], active]
            precision = np.linalg.inv(self.covariance[active[:, None], active])
            partial -= shared @ precision @ shared.transpose(0, 2, 1)
        # Rounding in that difference is far larger than `JITTER` where active terms are collinear.
        partial += 1e-5 * np.eye(candidates.shape[1])
        # Cholesky's factor makes each term uncorrelated with those before it, so the parts add up.
        parts = np.linalg.solve(np.linalg.cholesky(partial), covariance)
        return np.cumsum((parts**2).sum(axis=2), axis=1)

    def _products(self, rows: Array) -> Array:
        """Σ weight · x xᵀ over some rows, where x is 1 and then every term."""
        size = 1 + len(self.terms)
        products = np.zeros((size, size))
        for block in row_blocks(len(rows), max(256, _BLOCK_CELLS // size)):
            roots = np.sqrt(self.weights[rows[block]])
            scaled = np.vstack([roots, self.terms.take(rows[block], axis=1) * roots])
            products += scaled @ scaled.T
        return products

    def _set_moments(self, moments: Array) -> None:
        self._moments = moments
        self.total = float(self.weights.sum())
        means = moments[0, 1:] / self.total
        self.covariance = moments[1:, 1:] / self.total - np.outer(means, means)
        self.covariance[np.diag_indices(len(means))] += JITTER
