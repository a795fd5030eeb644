"""Many tests at once, as PC and max-min search ask for them."""

import contextlib
import math
import time
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from scipy.special import chdtri

from pgm_bayes.counting.counter import Counter, new_tally
from pgm_bayes.counting.cross_products import Regression
from pgm_bayes.errors import PgmBayesError, shown
from pgm_bayes.kernels.counting import Tally
from pgm_bayes.kernels.independence import Batch, g_tests
from pgm_bayes.learning.additive.columns import is_ordered
from pgm_bayes.learning.independence.residuals import AdditiveTests
from pgm_bayes.learning.independence.sparse_tables import corrected_g
from pgm_bayes.learning.independence.statistics import (
    ROWS_PER_CELL,
    fisher_z,
    p_values,
    partial_correlations,
    statistic,
)
from pgm_bayes.learning.scoring.criteria import CountScorer
from pgm_bayes.runtime.arrays import Array, Scope
from pgm_bayes.runtime.threads import row_blocks

UsersTest = Callable[[Hashable, Hashable, list[Hashable]], float]
_BATCH_CELLS = 2**20
_BATCH_SETS = 256  # The deadline is checked between batches.
# A G test that is given more than a few columns needs so many rows for each cell.
_FEW_GIVEN, _ROWS_PER_CELL_OF_MANY = 3, 100


class Tester:
    """Tests on a counter's rows, or by a user's function. A row that lacks a tested column is left out.

    With `additive`, only unordered labels whose table is dense get the G test. After the `deadline`,
    which is a time by `time.monotonic`, no more tests are made.
    """

    def __init__(
        self,
        counter: Counter,
        missing_as_state: bool,
        function: UsersTest | None = None,
        *,
        additive: bool = False,
        deadline: float = math.inf,
    ) -> None:
        self.counter = counter
        self.missing_as_state = missing_as_state
        self.function = function
        self.deadline = deadline
        self._drops_rows = np.array(counter.has_holes) & (not missing_as_state)
        self.is_counted = np.array(
            [
                column.discrete and not (additive and is_ordered(column))
                for column in counter.columns
            ]
        )
        states = [column.n_states for column in counter.columns]
        self.n_states = np.array(counter.slots if missing_as_state else states, np.int64)
        scorer = CountScorer(counter, "loglik")
        self.criterion = scorer.criterion
        self.max_cells = scorer.max_cells
        self._rows_per_cell_of_many = _ROWS_PER_CELL_OF_MANY
        self._idle: list[Tally] = []
        self._additive = None
        self._scatter = None
        is_correlated = ~self.is_counted & ~np.array(counter.has_holes) & (not additive)
        self._place = np.where(is_correlated, np.cumsum(is_correlated) - 1, -1)
        if function is not None:
            return
        if additive:
            self._additive = AdditiveTests(counter.rows_in_memory(), missing_as_state)
        if is_correlated.any():
            columns = tuple(np.flatnonzero(is_correlated).tolist())
            self._scatter = counter.cross_products([Regression((), columns)])[0].scatter
        if self.is_counted.any():
            self._rows = counter.rows

    @property
    def n_jobs(self) -> int | None:
        """Threads help only where compiled code does the work."""
        is_compiled = self.function is None and self._additive is None and self.is_counted.all()
        return self.counter.n_jobs if is_compiled else 1

    def is_out_of_time(self) -> bool:
        """Whether the deadline has passed."""
        return time.monotonic() > self.deadline

    def run(self, node: int, sets: Array, others: Array) -> Array:
        """χ² and its degrees of freedom, as (2, set, other). A test that cannot be made has NaN."""
        results = np.full((2, len(sets), len(others)), np.nan)
        for block in row_blocks(len(sets), _BATCH_SETS):
            if self.is_out_of_time():
                break
            self._fill(results[:, block], node, sets[block], others)
        if self._drops_rows.any():
            # Given an amount that only smokers have, everyone smokes. That says nothing of smoking.
            results[:, self._drops_rows[sets].any(axis=1)[:, None] & (results[1] == 0)] = np.nan
        return results

    def run_calibrated(
        self, node: int, given: Scope, others: Sequence[int], significance: float
    ) -> Array:
        """As `run` for one set, as (2, other), but with p-values that are to be reported.

        A G test that would reject at this level is corrected for a sparse table, which is slow.
        """
        self._rows_per_cell_of_many = 1  # A weak test can mislead no search here.
        sets = np.array([given], np.int64)
        results = self.run(node, sets, np.array(others))[:, 0]
        is_g_test = self.is_counted[[node, *given]].all() & self.is_counted[others]
        if self._additive is not None:
            is_g_test &= self._is_dense(np.array([[node, *given]]), np.array(others))[0]
        for place in np.flatnonzero(is_g_test & (p_values(*results) <= significance)).tolist():
            plain = statistic(self.counter, node, others[place], given, self.missing_as_state)
            assert plain.counts is not None
            results[:, place] = corrected_g(plain.chi_square, plain.counts) or plain[:2]
        return results

    def _is_dense(self, scopes: Array, others: Array) -> Array:
        """As (scope, other): whether their table has rows enough for its cells."""
        n_cells = np.outer(self.n_states[scopes].prod(axis=1, dtype=float), self.n_states[others])
        return n_cells * ROWS_PER_CELL <= self.counter.total

    def _fill(self, results: Array, node: int, sets: Array, others: Array) -> None:
        scopes = np.column_stack([sets, np.full(len(sets), node)])
        is_test = (scopes[:, :, None] != others).all(axis=1)
        is_left = is_test.copy()
        kinds = ((self.is_counted, self._g_tests), (self._place >= 0, self._z_tests))
        for is_kind, tests in kinds if self.function is None else ():
            rows, columns = is_kind[scopes].all(axis=1), is_kind[others]
            if rows.all() and columns.all():
                results[:] = np.where(is_left, tests(scopes, others), np.nan)
                is_left[:] = False
            elif rows.any() and columns.any():
                cells = np.ix_(rows, columns)
                results[:, cells[0], cells[1]] = np.where(
                    is_left[cells], tests(scopes[rows], others[columns]), np.nan
                )
                is_left[cells] = False
        if self._additive is not None:
            is_left = is_test & ~(self._is_dense(scopes, others) & np.isfinite(results[0]))
        for row, column in np.argwhere(is_left).tolist():
            if self.is_out_of_time():
                break
            results[:, row, column] = self._one(node, int(others[column]), sets[row].tolist())

    def _g_tests(self, scopes: Array, others: Array) -> Array:
        n_cells = np.array(self.counter.slots, float)[scopes].prod(axis=1)
        most_cells = self._most_cells(scopes.shape[1] - 1)
        # Only a column by itself is counted whatever its size.
        room = min(most_cells // 2, self.max_cells) if scopes.shape[1] > 1 else n_cells.max()
        whole, space = self._space(int(min(n_cells.max(), room)))
        results = np.full((2, len(scopes), len(others)), np.nan)
        margins = np.empty(self.n_states.max())
        batch = Batch(
            np.ascontiguousarray(scopes), others, self.n_states, most_cells, margins, results
        )
        g_tests(self.criterion, self._rows, batch, space, np.empty((len(others), 2)))
        self._idle.append(whole)
        return results

    def _most_cells(self, n_given: int) -> int:
        """A test on a sparser table has too little power: it would mostly remove true arcs."""
        rows_per_cell = 1 if n_given <= _FEW_GIVEN else self._rows_per_cell_of_many
        return int(max(self.counter.total / rows_per_cell, 32))

    def _space(self, n_cells: int) -> tuple[Tally, Tally]:
        """Working arrays that no other thread is using, and the same with room for just so many cells."""
        whole = None
        with contextlib.suppress(IndexError):
            whole = self._idle.pop()
        if whole is None or len(whole.sizes) < n_cells:
            whole = new_tally(self._rows, n_cells)
        return whole, whole._replace(sizes=whole.sizes[:n_cells])

    def _z_tests(self, scopes: Array, others: Array) -> Array:
        assert self._scatter is not None
        n_given = scopes.shape[1] - 1
        results = np.ones((2, len(scopes), len(others)))
        if self.counter.total <= n_given + 3:
            return results * np.nan
        for some in row_blocks(len(others), 16):
            columns = np.hstack([scopes, np.tile(others[some], (len(scopes), 1))])
            for block in row_blocks(len(scopes), _BATCH_CELLS // columns.shape[1] ** 2):
                places = self._place[columns[block]]
                correlations = partial_correlations(
                    self._scatter[places[:, :, None], places[:, None]], n_given
                )
                results[0, block, some] = fisher_z(correlations, self.counter.total, n_given) ** 2
        return results

    def _one(self, first: int, second: int, given: Sequence[int]) -> tuple[float, float]:
        if self.function is not None:
            names = self.counter.names
            p_value = self.function(names[first], names[second], [names[node] for node in given])
            if (
                np.ndim(p_value)
                or np.asarray(p_value).dtype.kind not in "biuf"
                or not 0 <= p_value <= 1
            ):
                raise PgmBayesError(f"The test gave {shown(p_value)}. It must give a p-value.")
            return chdtri(1, max(float(p_value), 1e-300)), 1
        if self._additive is not None:
            chi_square, df = self._additive.test(first, second, tuple(given))
            # Two columns that are hardly ever seen together give no ground for a link.
            return (0.0, 0.0) if math.isnan(df) and not given else (chi_square, df)
        if given and self.counter.cells((first, second, *given)) > self._most_cells(len(given)):
            return np.nan, np.nan
        result = statistic(self.counter, first, second, tuple(given), self.missing_as_state)
        # The likelihood ratio of regressions on few rows is far too large.
        is_thin = (
            bool(given) and result.n_rows < ROWS_PER_CELL * result.n_cells and result.z is None
        )
        return (np.nan, np.nan) if is_thin else (result.chi_square, result.df)
