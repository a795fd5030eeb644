"""Counting on from where a fit stopped: the new rows' statistics, plus those that were kept."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.data.counter import Counter
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.moments import Moments, added
from pgm_bayes.runtime.arrays import Array, Scope


class Past(NamedTuple):
    """What is left of earlier rows: statistics by family, and perhaps tallies by scope."""

    columns: Sequence[Column]
    statistics: dict[Scope, Any]
    tallies: dict[Scope, Array]
    whole: bool


class ContinuedCounter(Counter):
    """Answers for the earlier rows and the new together, though the columns may have grown."""

    def __init__(self, past: Past, data: Encoded, n_jobs: int | None) -> None:
        self.past, self._family_of = past, {family[-1]: family for family in past.statistics}
        old_slots = [
            past.statistics[self._family_of[at]].shape[-1] if column.discrete else 1
            for at, column in enumerate(past.columns)
        ]
        holes = [
            now or n > column.n_states
            for now, n, column in zip(data.has_holes, old_slots, past.columns)
        ]
        super().__init__(data, n_jobs, holes)
        self._new = Counter(data, n_jobs, holes)
        self._moves = list(map(_moves, past.columns, old_slots, self.columns, self.slots))
        self._old_first = np.cumsum([0, *old_slots])
        self.total += float(self._old((0,)).sum())
        self.whole = self.whole and past.whole

    def count(self, scopes: Sequence[Scope]) -> list[Array]:
        return added(self._new.count(scopes), [self._moved(self._old(s), s) for s in scopes])

    def count_beside(self, scopes: Sequence[Scope]) -> Iterator[Array]:
        every_move = np.concatenate([m + first for m, first in zip(self._moves, self.first_slot)])
        for scope, counts in zip(scopes, self._new.count_beside(scopes)):
            old = self._moved(self._old_tally(scope), scope)
            yield counts + _along(old, -1, every_move, int(self.first_slot[-1]))

    def moments(self, families: Sequence[Scope]) -> list[Moments]:
        return added(self._new.moments(families), list(map(self._old_moments, families)))

    def _old_tally(self, scope: Scope) -> Array:
        pairs = self.past.tallies
        return pairs[scope] if scope in pairs else pairs[0, 1].sum(axis=(0, 1)[len(scope) :])

    def _old(self, scope: Scope) -> Array:
        """A scope's earlier counts: a part of a tally, a kept table, or a table summed down."""
        if self.past.tallies:
            first, last = self._old_first[scope[-1] : scope[-1] + 2]
            return self._old_tally(scope[:-1])[..., first:last]
        if scope in self.past.statistics:
            return self.past.statistics[scope]  # type: ignore[no-any-return]
        family = self._family_of[scope[-1]]
        others = tuple(axis for axis, at in enumerate(family) if at not in scope)
        return self.past.statistics[family].sum(axis=others)  # type: ignore[no-any-return]

    def _moved(self, counts: Array, scope: Scope) -> Array:
        for axis, at in enumerate(scope):
            counts = _along(counts, axis, self._moves[at], self.slots[at])
        return counts

    def _old_moments(self, family: Scope) -> Moments:
        *parents, leaf = family
        column = self.past.columns[leaf]
        if column.discrete:  # A few whole numbers so far, which are its states.
            numbers = np.array([column.number(state) for state in column.states], float)
            counts = self._old(family)[..., : len(numbers)] * ~np.isnan(numbers)
            values = np.broadcast_to(np.nan_to_num(numbers), counts.shape).ravel()
            cells = np.arange(counts.size) // len(numbers)
            old = Moments.of(values, counts.ravel(), cells, counts.shape[:-1])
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


def _moves(old: Column, n_old: int, new: Column, n_new: int) -> Array:
    """The new slot of each old one. What is no state any more is missing, or was never counted."""
    if not new.discrete:
        return np.zeros(n_old, int)
    states = old.states[: old.n_states - old.missing_state]
    codes = [n_new - 1 if (code := new.code(state)) is None else code for state in states]
    return np.array(codes + [n_new - 1] * (n_old - len(codes)))


def _along(counts: Array, axis: int, moves: Array, n_slots: int) -> Array:
    if np.array_equal(moves, np.arange(n_slots)):
        return counts
    counts = np.moveaxis(counts, axis, 0)
    moved = np.zeros((n_slots, *counts.shape[1:]))
    np.add.at(moved, moves, counts)
    return np.ascontiguousarray(np.moveaxis(moved, 0, axis))
