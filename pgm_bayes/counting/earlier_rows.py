"""Counting on from where a fit stopped: the new rows' statistics, plus those that were kept."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.counting.cross_products import CrossProducts, Regression
from pgm_bayes.data.column import Column
from pgm_bayes.data.moments import Moments, merge_statistics
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.arrays import Array, Scope
from pgm_bayes.runtime.caching import cached_property


class KeptStatistics:
    """What is left of earlier rows: statistics by family, and perhaps TAN's tallies."""

    def __init__(
        self,
        columns: Sequence[Column],
        statistics: dict[Scope, Any],
        tallies: Sequence[Array],
        unweighted: bool,
    ) -> None:
        self.columns = columns
        self.statistics = statistics
        self.tallies = tallies
        self.unweighted = unweighted
        self.family_of = {family[-1]: family for family in statistics}
        self.slots = kept_slots(
            columns, [statistics[self.family_of[at]] for at in range(len(columns))]
        )
        self._first_slot = np.cumsum([0, *self.slots])

    def scaled(self, factor: float) -> "KeptStatistics":
        """The statistics of the same rows with all their weights multiplied."""
        if factor == 1:
            return self
        statistics = {
            family: each * factor if isinstance(each, np.ndarray) else each.scaled(factor)
            for family, each in self.statistics.items()
        }
        return KeptStatistics(self.columns, statistics, [t * factor for t in self.tallies], False)

    @cached_property
    def has_all_pairs(self) -> bool:
        """Whether any two discrete attributes can be counted with the class."""
        discrete = [at for at, column in enumerate(self.columns) if at and column.discrete]
        pairs = itertools.permutations(discrete, 2)
        is_linear = any(column.kind == "linear" for column in self.columns)
        return bool(self.tallies) or (
            not is_linear and all((0, *pair) in self.statistics for pair in pairs)
        )

    def cross_products(self, wanted: Regression) -> tuple[Scope, CrossProducts]:
        """The wanted columns' statistics, and the scope that they are kept by, which may be wider."""
        family = self._family_with.get(wanted) or next(
            family
            for family in self._family_with.values()
            if {*wanted.scope, *wanted.columns} <= set(family)
        )
        scope, columns = Regression.of(family, self.columns)
        return scope, self.statistics[family].take([columns.index(at) for at in wanted.columns])

    @cached_property
    def _family_with(self) -> dict[Regression, Scope]:
        linear = [family for family in self.statistics if self.columns[family[-1]].kind == "linear"]
        return {Regression.of(family, self.columns): family for family in sorted(linear, key=len)}

    def tally(self, scope: Scope) -> Array:
        """The counts of the class, one attribute, both or neither, jointly with every column."""
        attribute = max(scope, default=0)
        absent = tuple(axis for axis, present in enumerate((0 in scope, attribute)) if not present)
        at = max(attribute, 1)
        tally = self.tallies[at - 1] if self.tallies else self._tally_from_families(at)
        return tally.sum(axis=absent, dtype=float)

    def _tally_from_families(self, at: int) -> Array:
        """An attribute's tally, where a family was kept for each pair."""

        def by_class(column: int) -> Array:
            discrete = self.columns[column].discrete
            return self.count((0, column)) if discrete else self.count((0,))[:, None]

        own = by_class(at)[..., None]
        parts = [own * np.eye(self.slots[0])[:, None]]
        for other in range(1, len(self.columns)):
            if other == at or not self.columns[other].discrete:
                parts.append(own * np.eye(self.slots[other]))
            elif self.columns[at].discrete:
                parts.append(self.statistics[0, at, other])
            else:
                parts.append(by_class(other)[:, None])
        return np.concatenate(parts, axis=-1)

    def count(self, scope: Scope) -> Array:
        """A scope's counts: a part of a tally, a kept table, or a table summed down."""
        if self.tallies:
            first, last = self._first_slot[scope[-1] : scope[-1] + 2]
            return self.tally(scope[:-1])[..., first:last]
        if scope in self.statistics:
            return self.statistics[scope]  # type: ignore[no-any-return]
        family = self.family_of[scope[-1]]
        others = tuple(axis for axis, at in enumerate(family) if at not in scope)
        return self.statistics[family].sum(axis=others)  # type: ignore[no-any-return]

    def as_rows(self, scope: Scope, numeric: Column) -> tuple[Array, Array, Array]:
        """Counts whose last column's states turn out to be numbers: values, weights and cells."""
        numbers = np.array(numeric.numbers(self.columns[scope[-1]].states), float)
        counts = self.count(scope)[..., : len(numbers)].reshape(-1, len(numbers))
        cells, states = np.nonzero(counts * ~np.isnan(numbers))
        return numbers[states], counts[cells, states], cells


def kept_slots(columns: Sequence[Column], statistics: Sequence[Any]) -> list[int]:
    """The slots that each column had in the counter from which its family's statistics came."""
    return [each.shape[-1] if column.discrete else 1 for column, each in zip(columns, statistics)]


class ContinuedCounter(Counter):
    """Answers for the earlier rows and the new together, though the columns may have grown."""

    def __init__(self, past: KeptStatistics, data: Encoded, n_jobs: int | None) -> None:
        self.past = past
        codes = list(map(_new_codes, past.columns, past.slots, data.columns))
        holes = [now or bool(each.min() < 0) for now, each in zip(data.has_holes, codes)]
        super().__init__(data, n_jobs, holes)
        self._new = Counter(data, n_jobs, holes)
        self._moves = [each % n_slots for each, n_slots in zip(codes, self.slots)]
        self.total += float(past.count((0,)).sum())
        self.unweighted = self.unweighted and past.unweighted

    def rows_in_memory(self, work: str = "This") -> Encoded:
        raise PgmBayesError(f"{work} needs the earlier rows, of which only counts are kept.")

    def count(self, scopes: Sequence[Scope]) -> list[Array]:
        earlier = [self._moved(self.past.count(scope), scope) for scope in scopes]
        return merge_statistics(self._new.count(scopes), earlier)

    def count_with_each_column(self, scopes: Sequence[Scope]) -> Iterator[Array]:
        every_move = np.concatenate([m + first for m, first in zip(self._moves, self.first_slot)])
        for scope, counts in zip(scopes, self._new.count_with_each_column(scopes)):
            old = self._moved(self.past.tally(scope), scope)
            yield counts + _along(old, -1, every_move, int(self.first_slot[-1]))

    def moments(self, families: Sequence[Scope]) -> list[Moments]:
        return merge_statistics(self._new.moments(families), list(map(self._old_moments, families)))

    def cross_products(self, regressions: Sequence[Regression]) -> list[CrossProducts]:
        earlier = list(map(self._old_cross_products, regressions))
        return merge_statistics(self._new.cross_products(regressions), earlier)

    def _old_cross_products(self, wanted: Regression) -> CrossProducts:
        scope, old = self.past.cross_products(wanted)
        old_codes = dict(zip(scope, np.indices(old.weight.shape)))
        cells = np.zeros(old.weight.shape, int)
        for at in wanted.scope:
            cells = cells * self.slots[at] + self._moves[at][old_codes[at]]
        return old.regrouped(cells, tuple(self.slots[at] for at in wanted.scope))

    def _moved(self, counts: Array, scope: Scope) -> Array:
        for axis, at in enumerate(scope):
            counts = _along(counts, axis, self._moves[at], self.slots[at])
        return counts

    def _old_moments(self, family: Scope) -> Moments:
        *parents, leaf = family
        if self.past.columns[leaf].discrete:
            rows = self.past.as_rows(family, self.columns[leaf])
            old = Moments.of(*rows, tuple(self.past.slots[at] for at in parents))
        else:
            old = self.past.statistics[family]
        shape = tuple(self.columns[at].n_states for at in parents)
        moved = Moments(*(np.zeros(shape) for _ in range(3)))
        # Several old cells may fall into one new bin, so they are merged one by one.
        for cell in np.ndindex(old.weight.shape):
            to = tuple(self._moves[at][code] for at, code in zip(parents, cell))
            if old.weight[cell] > 0 and all(np.less(to, shape)):
                both = Moments(*(np.array([now[to], then[cell]]) for now, then in zip(moved, old)))
                for part, value in zip(moved, Moments.pooled(both)):
                    part[to] = value
        return moved


def _new_codes(old: Column, n_slots: int, new: Column) -> Array:
    """The new code of each old slot. What is no state any more is missing, or was never counted."""
    if not new.discrete:
        return np.zeros(n_slots, int)
    absent = new.n_states - 1 if new.missing_state else -1
    codes = [new.code(state) for state in old.states[: old.n_states - old.missing_state]]
    return np.array([absent if c is None else c for c in codes] + [absent] * (n_slots - len(codes)))


def _along(counts: Array, axis: int, moves: Array, n_slots: int) -> Array:
    if np.array_equal(moves, np.arange(n_slots)):
        return counts
    counts = np.moveaxis(counts, axis, 0)
    moved = np.zeros((n_slots, *counts.shape[1:]))
    np.add.at(moved, moves, counts)
    return np.ascontiguousarray(np.moveaxis(moved, 0, axis))
