"""A criterion bound to a counter: what every search asks for scores."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from pgm_bayes.counting.counter import Counter, new_tally
from pgm_bayes.counting.kernels import BUCKET
from pgm_bayes.errors import check_choice, check_number
from pgm_bayes.learning.scoring.kernels import (
    BDEU,
    K2,
    LIKELIHOOD,
    Cache,
    Criterion,
    family_score,
    neighbour_scores,
)
from pgm_bayes.runtime.arrays import Array, Scope
from pgm_bayes.runtime.caching import cached_property
from pgm_bayes.runtime.progress import progress
from pgm_bayes.structures.dags import Parents

# Each criterion's kind of term, and its penalty a parameter for n rows.
CRITERIA = {
    "loglik": (LIKELIHOOD, lambda n: 0.0),
    "aic": (LIKELIHOOD, lambda n: 1.0),
    "bic": (LIKELIHOOD, lambda n: max(0.0, math.log(n) / 2)),
    "bdeu": (BDEU, lambda n: 0.0),
    "k2": (K2, lambda n: 0.0),
}
# A search weighs a family only while its cells, times the states of all columns, stay below this.
SEARCH_CELLS = 2**25
_CACHE_BYTES = 2**28


def check_criterion(name: str, ess: float) -> None:
    """Refuse an unknown criterion or a bad equivalent sample size."""
    check_choice("criterion", name, CRITERIA)
    check_number("ess", ess, above=True)


def make_criterion(
    name: str, ess: float, n_rows: float, whole: bool, unit: float = 1.0
) -> Criterion:
    """A criterion for `n_rows` counted rows, each worth `unit`. `whole` counts can be looked up."""
    check_criterion(name, ess)
    kind, penalty = CRITERIA[name]
    table = _n_log_n(min(18, int(n_rows).bit_length())) if whole else np.empty(0)
    return Criterion(kind, penalty(n_rows * unit), float(ess), float(unit), table)


@functools.cache
def _n_log_n(bits: int) -> Array:
    counts = np.arange(2.0**bits)
    return counts * np.log(np.maximum(counts, 1))  # type: ignore[no-any-return]


def table_score(criterion: Criterion, counts: Array) -> float:
    """The score of one family, from its counts with the child on the last axis."""
    n_states = counts.shape[-1]
    cells, settings = counts.flatten(), np.ravel(counts.sum(axis=-1)).copy()
    return float(family_score(criterion, cells, settings, float(len(settings)), n_states))


def score_and_strengths(criterion: Criterion, counts: Array) -> tuple[float, list[float]]:
    """A family's score, and what it would lose without each parent."""
    own = table_score(criterion, counts)
    return own, [
        own - table_score(criterion, counts.sum(axis=axis)) for axis in range(counts.ndim - 1)
    ]


class Scorer:
    """Scores of families, in which a column's missing slot is one more state."""

    def __init__(self, counter: Counter, name: str, ess: float = 1.0, unit: float = 1.0) -> None:
        self.counter, self.name = counter, name
        self.criterion = make_criterion(name, ess, counter.total, counter.whole, unit)
        self.slots = np.array(counter.slots, np.int64)
        self.max_cells = max(SEARCH_CELLS // int(counter.first_slot[-1] + BUCKET // 2), 1)
        # Gains smaller than this are rounding, and count as ties.
        self.tolerance = 1e-12 * counter.total * unit * max(1.0, math.log(counter.total + 1))

    def cells(self, family: Scope) -> int:
        """The size of a family's table."""
        return math.prod([self.counter.slots[column] for column in family])

    def total(self, parents: Parents) -> float:
        """The score of a graph."""
        return math.fsum(self.scores([(*family, child) for child, family in enumerate(parents)]))

    def scores(self, families: Sequence[Scope]) -> list[float]:
        """The score of each family. Very large ones are scored from their occupied cells."""
        small = [family for family in families if self.cells(family) <= 2**20 and len(family) < 30]
        found = {
            family: table_score(self.criterion, counts)
            for family, counts in zip(small, self.counter.count(small))
        }
        for family in set(families).difference(found):
            n_settings, n_states = (
                float(min(self.cells(family[:-1]), 10**300)),
                self.cells(family[-1:]),
            )
            counted = self.counter.count_occupied(family)
            found[family] = family_score(self.criterion, *counted, n_settings, n_states)
        return [found[family] for family in families]

    def neighbour_scores(self, families: Sequence[Scope]) -> Array:
        """`neighbour_scores` of many families, counted together: a row for each."""
        first_slot = self.counter.first_slot
        out, sums = np.empty((len(families), len(self.slots))), np.empty((3, first_slot[-1]))
        tallies = progress(self.counter.count_with_each_column(families), "Counting", len(families))
        for counts, family, row in zip(tallies, families, out):
            counts = counts.reshape(-1, first_slot[-1])
            sizes = np.add.reduce(counts[:, : first_slot[1]], axis=1)
            neighbour_scores(self.criterion, first_slot, np.array(family), counts, sizes, sums, row)
        return out

    def removal_scores(self, family: Scope) -> Array:
        """`neighbour_scores` of a family that is too large to grow."""
        row = np.full(len(self.slots), -np.inf)
        smaller = [family[:at] + family[at + 1 :] for at in range(len(family) - 1)]
        row[list(family)] = self.scores([*smaller, family])
        return row

    def make_room(self, family: Scope) -> bool:
        """Let `cache` take a family of this size, unless that passes the limit."""
        n_cells = self.cells(family)
        if len(self.cache.tally.sizes) < n_cells <= self.max_cells:
            self.cache = self.cache._replace(
                tally=new_tally(self.counter.rows, min(4 * n_cells, self.max_cells))
            )
        return n_cells <= self.max_cells

    @cached_property
    def cache(self) -> Cache:
        """Small, since a walk revisits few families and fresh memory is slow to touch."""
        return self._new_cache(16 * len(self.slots), min(256, self.max_cells))

    def large_cache(self) -> Cache:
        """An empty cache for one thread of compiled search. Memory is taken only as it fills."""
        n = len(self.slots)
        return self._new_cache(
            2 ** min(n + 4, 18), min(self.max_cells, self.cells(tuple(range(n))))
        )

    def _new_cache(self, n_lines: int, n_cells: int) -> Cache:
        n = len(self.slots)
        n_lines = min(n_lines, _CACHE_BYTES // (8 * n))
        return Cache(
            salts=np.random.default_rng(0).integers(1, 2**64, (2, n), np.uint64),
            line_of=np.zeros(2 << n_lines.bit_length(), np.int32),
            keys=np.zeros(n_lines, np.uint64),
            lines=np.empty((n_lines, n)),
            misses=np.zeros(1, np.int64),
            sums=np.empty((3, self.counter.first_slot[-1])),
            tally=new_tally(self.counter.rows, n_cells),
        )
