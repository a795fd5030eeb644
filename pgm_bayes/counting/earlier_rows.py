"""Counting on from where a fit stopped: the new rows' statistics, plus those that were kept."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.counting.cross_products import CrossProducts, Regression
from pgm_bayes.data.column import Column
from pgm_bayes.data.moments import Moments, merge_statistics
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.arrays import Array, Floats, Integers, Scope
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
        # Counts for a discrete node, and cross-products for a continuous one.
        self.statistics: dict[Scope, Any] = {
            family: CrossProducts.from_moments(kept) if isinstance(kept, Moments) else kept
            for family, kept in statistics.items()
        }
        self.tallies = tallies
        self.unweighted = unweighted
        self.family_of = {family[-1]: family for family in statistics}
        by_node = [statistics[self.family_of[node]] for node in range(len(columns))]
        self.slots = kept_slots(columns, by_node)
        self._first_slot = np.cumsum([0, *self.slots])

    def scaled(self, factor: float) -> "KeptStatistics":
        """The statistics of the same rows with all their weights multiplied."""
        if factor == 1:
            return self
        statistics = {
            family: kept * factor if isinstance(kept, np.ndarray) else kept.scaled(factor)
            for family, kept in self.statistics.items()
        }
        tallies = [tally * factor for tally in self.tallies]
        return KeptStatistics(self.columns, statistics, tallies, unweighted=False)

    @cached_property
    def is_star(self) -> bool:
        """Whether each attribute was counted with the class, and with nothing else."""
        return not self.tallies and all(
            family == (0, family[-1]) for family in self.statistics if family != (0,)
        )

    @property
    def parents_of_numbers(self) -> set[int]:
        """The columns by whose states some continuous column's statistics were kept."""
        if any(column.kind == "linear" for column in self.columns):
            return set(range(len(self.columns)))
        return {parent for family in self._family_with.values() for parent in family[:-1]}

    def with_leaves(self, leaves: Mapping[int, tuple[Column, Any]]) -> "KeptStatistics":
        """A star's statistics, with another column and other statistics for some nodes."""
        if not leaves:
            return self
        columns, statistics = list(self.columns), dict(self.statistics)
        for node, (column, kept) in leaves.items():
            columns[node], statistics[0, node] = column, kept
        return KeptStatistics(columns, statistics, (), self.unweighted)

    def in_new_bins(self, moves: Mapping[int, tuple[Column, Floats]]) -> "KeptStatistics":
        """The statistics after some columns were cut again.

        For each comes the new column, and the shares by which an old bin's rows go to the new bins,
        as (class, old, new). Counts by class are thus exact. Beside another attribute, the rows of
        one class in one old bin are taken to be alike.
        """
        if not moves:
            return self
        columns = list(self.columns)
        shares = {}
        for node, (column, by_bin) in moves.items():
            columns[node] = column
            shares[node] = _with_slot_for_missing(by_bin, self.slots[node])
        class_counts = self.count((0,))
        statistics = {}
        for family, kept in self.statistics.items():
            for node in shares.keys() & set(family):
                kept = _spread(kept, family, node, shares[node], class_counts)
            statistics[family] = kept
        tallies = self._spread_tallies(shares) if self.tallies else ()
        return KeptStatistics(columns, statistics, tallies, unweighted=False)

    def _spread_tallies(self, shares: Mapping[int, Floats]) -> list[Floats]:
        def spread_last_axis(counts: Floats, first_node: int) -> list[Floats]:
            parts = np.split(counts, np.cumsum(self.slots[first_node:-1]), axis=-1)
            return [
                part @ shares[node] if node in shares else part
                for node, part in enumerate(parts, first_node)
            ]

        stacked = np.concatenate(self.tallies, axis=1, dtype=float)
        by_column = spread_last_axis(stacked, 0)
        first_slot = np.cumsum([0, *(part.shape[-1] for part in by_column)])
        by_attribute = spread_last_axis(np.concatenate(by_column, axis=-1).swapaxes(1, 2), 1)
        tallies = [part.swapaxes(1, 2).copy() for part in by_attribute]
        for node in shares:  # A row is in the same bin on both axes of its own column.
            with_itself = tallies[node - 1][..., first_slot[node] : first_slot[node + 1]]
            with_itself[:] = with_itself.sum(axis=-1, keepdims=True) * np.eye(with_itself.shape[-1])
        return tallies

    @cached_property
    def has_all_pairs(self) -> bool:
        """Whether any two discrete attributes can be counted with the class."""
        discrete = [
            number for number, column in enumerate(self.columns) if number > 0 and column.discrete
        ]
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
        return scope, self.statistics[family].take(
            [columns.index(column) for column in wanted.columns]
        )

    @cached_property
    def _family_with(self) -> dict[Regression, Scope]:
        families = [
            family for family, kept in self.statistics.items() if isinstance(kept, CrossProducts)
        ]
        return {Regression.of(family, self.columns): family for family in sorted(families, key=len)}

    def tally(self, scope: Scope) -> Floats:
        """The counts of the class, one attribute, both or neither, jointly with every column."""
        attribute = max(scope, default=0)
        is_wanted = 0 in scope, attribute > 0  # The first two axes of a kept tally.
        absent = tuple(axis for axis in (0, 1) if not is_wanted[axis])
        attribute = max(attribute, 1)  # Where none is wanted, any attribute's tally serves.
        tally = (
            self.tallies[attribute - 1] if self.tallies else self._tally_from_families(attribute)
        )
        return tally.sum(axis=absent, dtype=float)

    def _tally_from_families(self, attribute: int) -> Floats:
        """An attribute's tally, where a family was kept for each pair."""

        def by_class(column: int) -> Floats:
            discrete = self.columns[column].discrete
            return self.count((0, column)) if discrete else self.count((0,))[:, None]

        counts = by_class(attribute)[..., None]
        parts = [counts * np.eye(self.slots[0])[:, None]]
        for other in range(1, len(self.columns)):
            if other == attribute or not self.columns[other].discrete:
                parts.append(counts * np.eye(self.slots[other]))
            elif self.columns[attribute].discrete:
                parts.append(self.statistics[0, attribute, other])
            else:
                parts.append(by_class(other)[:, None])
        return np.concatenate(parts, axis=-1)

    def count(self, scope: Scope) -> Floats:
        """A scope's counts: a part of a tally, a kept table, or a table summed down."""
        if self.tallies:
            first, last = self._first_slot[scope[-1] : scope[-1] + 2]
            return self.tally(scope[:-1])[..., first:last]
        if scope in self.statistics:
            return self.statistics[scope]  # type: ignore[no-any-return]
        family = self.family_of[scope[-1]]
        others = tuple(axis for axis, column in enumerate(family) if column not in scope)
        kept = [column for column in family if column in scope]
        counts: Floats = self.statistics[family].sum(axis=others)
        return counts.transpose([kept.index(column) for column in scope])

    def as_rows(self, scope: Scope, numeric: Column) -> tuple[Floats, Floats, Integers]:
        """Counts whose last column's states turn out to be numbers: values, weights and cells."""
        numbers = np.array(numeric.numbers(self.columns[scope[-1]].states), float)
        counts = self.count(scope)[..., : len(numbers)].reshape(-1, len(numbers))
        cells, states = np.nonzero(counts * ~np.isnan(numbers))
        return numbers[states], counts[cells, states], cells


def _with_slot_for_missing(shares: Floats, n_slots: int) -> Floats:
    """Rows that lacked the column stay in a last slot of their own."""
    if n_slots == shares.shape[1]:
        return shares
    padded = np.pad(shares, [(0, 0), (0, 1), (0, 1)])
    padded[:, -1, -1] = 1.0
    return padded


def _spread(
    counts: Floats, family: Scope, node: int, shares: Floats, class_counts: Floats
) -> Floats:
    """A family's counts, with one member's spread over its new bins."""
    if 0 not in family:
        shares = np.average(shares, axis=0, weights=class_counts)
        return np.ascontiguousarray(
            np.moveaxis(
                np.moveaxis(counts, family.index(node), -1) @ shares, -1, family.index(node)
            )
        )
    axes = family.index(0), family.index(node)
    spread = np.einsum("c...i,cij->c...j", np.moveaxis(counts, axes, (0, -1)), shares)
    return np.ascontiguousarray(np.moveaxis(spread, (0, -1), axes))


def kept_slots(columns: Sequence[Column], statistics: Sequence[Any]) -> list[int]:
    """The slots that each column had in the counter from which its family's statistics came."""
    return [kept.shape[-1] if column.discrete else 1 for column, kept in zip(columns, statistics)]


class ContinuedCounter(Counter):
    """Answers for the earlier rows and the new together, though the columns may have grown."""

    def __init__(self, past: KeptStatistics, data: Encoded, n_jobs: int | None) -> None:
        self.past = past
        codes = list(map(_new_codes, past.columns, past.slots, data.columns))
        had_holes = [bool(new_codes.min() < 0) for new_codes in codes]
        holes = [has or had for has, had in zip(data.has_holes, had_holes)]
        super().__init__(data, n_jobs, holes)
        self._new = Counter(data, n_jobs, holes)
        self._moves = [new_codes % n_slots for new_codes, n_slots in zip(codes, self.slots)]
        self.total += float(past.count((0,)).sum())
        self.unweighted = self.unweighted and past.unweighted

    def rows_in_memory(self, work: str = "This") -> Encoded:
        raise PgmBayesError(f"{work} needs the earlier rows, of which only counts are kept.")

    def count(self, scopes: Sequence[Scope]) -> list[Floats]:
        earlier = [self._moved(self.past.count(scope), scope) for scope in scopes]
        return merge_statistics(self._new.count(scopes), earlier)

    def count_with_each_column(self, scopes: Sequence[Scope]) -> Iterator[Floats]:
        every_move = np.concatenate(
            [moves + first for moves, first in zip(self._moves, self.first_slot)]
        )
        for scope, counts in zip(scopes, self._new.count_with_each_column(scopes)):
            old = self._moved(self.past.tally(scope), scope)
            yield counts + _along(old, -1, every_move, int(self.first_slot[-1]))

    def cross_products(self, regressions: Sequence[Regression]) -> list[CrossProducts]:
        earlier = list(map(self._old_cross_products, regressions))
        return merge_statistics(self._new.cross_products(regressions), earlier)

    def _old_cross_products(self, wanted: Regression) -> CrossProducts:
        child = wanted.columns[-1]
        if self.past.columns[child].discrete:  # Its states have turned out to be numbers.
            scope = wanted.scope
            values, weights, old_cells = self.past.as_rows((*scope, child), self.columns[child])
            shape = tuple(self.past.slots[parent] for parent in scope)
            old = CrossProducts.of(values[None], weights, old_cells, shape)
        else:
            scope, old = self.past.cross_products(wanted)
        old_codes = dict(zip(scope, np.indices(old.weight.shape)))
        cells = np.zeros(old.weight.shape, int)
        for column in wanted.scope:
            cells = cells * self.slots[column] + self._moves[column][old_codes[column]]
        return old.regrouped(cells, tuple(self.slots[column] for column in wanted.scope))

    def _moved(self, counts: Floats, scope: Scope) -> Floats:
        for axis, column in enumerate(scope):
            counts = _along(counts, axis, self._moves[column], self.slots[column])
        return counts


def _new_codes(old: Column, n_slots: int, new: Column) -> Integers:
    """The new code of each old slot. What is no state any more is missing, or was never counted."""
    if not new.discrete:
        return np.zeros(n_slots, int)
    absent = new.n_states - 1 if new.missing_state else -1
    codes = [
        new.code(state, nearest=False) for state in old.states[: old.n_states - old.missing_state]
    ]
    codes += [None] * (n_slots - len(codes))
    return np.array([absent if code is None else code for code in codes])


def _along(counts: Floats, axis: int, moves: Integers, n_slots: int) -> Floats:
    if np.array_equal(moves, np.arange(n_slots)):
        return counts
    counts = np.moveaxis(counts, axis, 0)
    moved = np.zeros((n_slots, *counts.shape[1:]))
    np.add.at(moved, moves, counts)
    return np.ascontiguousarray(np.moveaxis(moved, 0, axis))
