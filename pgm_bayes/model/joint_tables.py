"""Small tables of the class and a few attributes, whose log likelihood ratios add up.

Each attribute's values are ranked once, and a table's axis is a set of cuts among those ranks. An
attribute that is left out gets the table's mean over its values. So the sum is defined for any subset
of the attributes, and it splits exactly into a term for each set that shares a table.
"""

import collections
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.kernels.boosting import add_tables
from pgm_bayes.runtime.arrays import Array, Flags, Floats, Integers, Scope
from pgm_bayes.runtime.caching import cached_property
from pgm_bayes.runtime.threads import in_threads, row_blocks

BLANK = 0
MOST_ATTRIBUTES = 4
_BLOCK_ROWS = 4096


class Ranking(NamedTuple):
    """An attribute's values in order. Ranks count from 1; then comes one that means "left out"."""

    node: int  # In the star.
    cuts: Floats | None  # Of a number.
    state_ranks: Integers | None  # Of a label, by state.
    shares: Floats  # Of the training rows, by rank. Blanks have cells only if they have a share.

    @property
    def n_ranks(self) -> int:
        """How many ranks the values have."""
        return len(self.shares) - 1

    @property
    def left_out(self) -> int:
        """The rank that reads a table's mean."""
        return len(self.shares)

    @property
    def has_blank(self) -> bool:
        """Whether training had blanks enough to learn from."""
        return bool(self.shares[BLANK] > 0)

    def ranks(self, rows: Encoded, column: Column, codes: Array) -> Array:
        """The ranks of some rows, which have these codes in the star's column."""
        if self.state_ranks is not None:
            ranks = self.state_ranks[codes]
        elif self.cuts is not None and column.name in rows.position:
            ranks = np.searchsorted(self.cuts, rows.arrays[rows.position[column.name]]) + 1
        else:
            ranks = np.empty(len(codes), int)
        blank = BLANK if self.has_blank else self.left_out
        if column.missing_state:
            ranks[codes == column.n_states - 1] = blank
        ranks[codes < 0] = self.left_out if column.missing_state else blank
        return ranks

    def n_slots(self, cuts: Integers) -> int:
        """The length of an axis with these cuts. Blanks have the last slot."""
        return len(cuts) + 1 + self.has_blank

    def slots(self, cuts: Integers) -> Integers:
        """Each rank's place on an axis that is cut after these ranks. "Left out" is past its end."""
        slots = cuts.searchsorted(np.arange(self.left_out + 1))
        slots[BLANK] = len(cuts) + 1
        slots[-1] = self.n_slots(cuts)
        return slots


class JointTable(NamedTuple):
    """Log likelihood ratios, with an axis for each of a few attributes and the last for the class."""

    attributes: Scope  # Numbers among the rankings, rising.
    cuts: tuple[Integers, ...]
    values: Floats


class _Packed(NamedTuple):
    """The arguments of `add_tables`."""

    first_axes: Integers
    columns: Integers
    first_steps: Array
    steps: Array
    values: Floats


@dataclass(eq=False)
class JointTables:
    """Tables over some of a star's attributes."""

    rankings: Sequence[Ranking]
    tables: Sequence[JointTable]

    def __getstate__(self) -> dict[str, Any]:
        return {"rankings": self.rankings, "tables": self.tables}

    @property
    def n_classes(self) -> int:
        """The length of each table's last axis."""
        return int(self.tables[0].values.shape[-1])

    def ranks(self, rows: Encoded, star_rows: Encoded) -> Array:
        """As (attribute, row), from the rows as they were read and as the star bins them."""
        ranks = np.empty((len(self.rankings), rows.n_rows), np.uint16)
        for into, ranking in zip(ranks, self.rankings):
            node = ranking.node
            into[:] = ranking.ranks(rows, star_rows.columns[node], star_rows.arrays[node])
        return ranks

    def log_ratios(self, ranks: Array, n_jobs: int | None = 1) -> Floats:
        """The sum of all tables, as (class, row)."""
        packed = self._packed
        totals = np.zeros((ranks.shape[1], self.n_classes))

        def add(block: slice) -> None:
            cells = np.empty(block.stop - block.start, np.uint32)
            add_tables(np.ascontiguousarray(ranks[:, block]), *packed, cells, totals[block])

        collections.deque(in_threads(add, row_blocks(len(totals), _BLOCK_ROWS), n_jobs), 0)
        return totals.T

    def terms(self, ranks: Array, classes: Array) -> Iterator[tuple[Scope, Floats]]:
        """For each table, what each subset of its attributes adds beyond its own subsets.

        `classes` are (n, row) or (n, 1), and terms are (subset, n, row), in the order of `subsets`.
        They are Harsanyi's dividends, and sum to `log_ratios`.
        """
        for table, values in zip(self.tables, self._with_means):
            n_axes = len(table.attributes)
            cells: Any = np.zeros((1, ranks.shape[1]), np.intp)
            for attribute, cuts, size in zip(table.attributes, table.cuts, values.shape):
                slots = self.rankings[attribute].slots(cuts)[ranks[attribute]]
                cells = np.concatenate([cells * size + (size - 1), cells * size + slots])
            terms = values.take(cells[:, None] * self.n_classes + classes)
            for axis in range(n_axes):
                halves = terms.reshape(2**axis, 2, -1)
                halves[:, 1] -= halves[:, 0]
            yield table.attributes, terms

    def shapley_values(self, ranks: Array, is_player: Flags, classes: Integers) -> Floats:
        """Each attribute's exact part in the log-odds of (2, row) classes, as (attribute, row).

        A term is shared equally by the players in its subset; or, if it has none, by the table's.
        """
        parts = np.zeros(ranks.shape)
        for attributes, terms in self.terms(ranks, classes):
            players = is_player[list(attributes)]
            takers = subsets(len(attributes))[:, :, None] & players
            takers |= ~takers.any(axis=1, keepdims=True) & players
            shares = (terms[:, 0] - terms[:, 1]) / np.maximum(takers.sum(axis=1), 1)
            parts[list(attributes)] += (takers * shares[:, None]).sum(axis=0)
        return parts

    def pair_term(self, first: int, second: int) -> Floats:
        """What two attributes add beyond each alone, as (rank, rank, class), with blanks first."""
        sizes = [self.rankings[attribute].left_out for attribute in (first, second)]
        total = np.zeros((*sizes, self.n_classes))
        for table, values in zip(self.tables, self._with_means):
            if first in table.attributes and second in table.attributes:
                cells: list[Any] = [-1] * len(table.attributes)
                for attribute, shape in ((first, (-1, 1)), (second, (1, -1))):
                    axis = table.attributes.index(attribute)
                    slots = self.rankings[attribute].slots(table.cuts[axis])
                    cells[axis] = slots[:-1].reshape(shape)
                total += _less_means(values)[tuple(cells)]
        return total

    @cached_property
    def _with_means(self) -> list[Floats]:
        """Each table with one more slot on each attribute's axis, for its mean."""
        extended = []
        for table in self.tables:
            values = np.zeros([*(size + 1 for size in table.values.shape[:-1]), self.n_classes])
            values[tuple(map(slice, table.values.shape))] = table.values
            n_before = 1
            for attribute, cuts, size in zip(table.attributes, table.cuts, values.shape):
                ranking = self.rankings[attribute]
                shares = np.bincount(ranking.slots(cuts)[:-1], ranking.shares, size)
                along = values.reshape(n_before, size, -1)
                along[:, -1] = np.einsum("s,bsa->ba", shares, along)
                n_before *= size
            extended.append(values)
        return extended

    @cached_property
    def _packed(self) -> _Packed:
        steps = []
        start = 0
        for table, values in zip(self.tables, self._with_means):
            stride = n_cells = values.size // self.n_classes
            for axis, (attribute, cuts) in enumerate(zip(table.attributes, table.cuts)):
                stride //= values.shape[axis]
                along = self.rankings[attribute].slots(cuts) * stride
                steps.append((along if axis else along + start).astype(np.uint32))
            start += n_cells
        return _Packed(
            np.cumsum([0, *(len(table.attributes) for table in self.tables)]),
            np.array([attribute for table in self.tables for attribute in table.attributes]),
            np.cumsum([0, *map(len, steps)]).astype(np.uint64),
            np.concatenate(steps),
            np.concatenate([values.reshape(-1, self.n_classes) for values in self._with_means]),
        )

    def stored(self) -> dict[str, Any]:
        """As JSON values. A table's values are flat, with the class running fastest."""
        rankings = [
            {
                name: value.tolist() if isinstance(value, np.ndarray) else value
                for name, value in ranking._asdict().items()
            }
            for ranking in self.rankings
        ]
        tables = [
            {
                "attributes": list(table.attributes),
                "cuts": [cuts.tolist() for cuts in table.cuts],
                "values": table.values.ravel().tolist(),
            }
            for table in self.tables
        ]
        return {"rankings": rankings, "tables": tables}


@functools.cache
def subsets(n: int) -> Flags:
    """Which of n things each subset holds, as (subset, thing). Thing i is bit i."""
    return (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)


def _less_means(values: Floats) -> Floats:
    """Take the mean, in the last slot, from the other slots of each attribute's axis in turn."""
    pure = values.copy()
    n_before = 1
    for size in values.shape[:-1]:
        along = pure.reshape(n_before, size, -1)
        along[:, :-1] -= along[:, -1:]
        n_before *= size
    return pure
