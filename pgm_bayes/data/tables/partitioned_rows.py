"""Encoded rows that lie in partitions. Work goes to them, and only its results come back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.data.tables.encoded import Encoded, Rows
from pgm_bayes.data.tables.frames import needs_memory
from pgm_bayes.data.weights import WeightTotal
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.partitions import Merge, Parts

# A file that is no larger than this once encoded is worked on in memory.
GATHERED_BYTES = 2**27


class _Summary(NamedTuple):
    n_rows: int
    has_holes: list[bool]
    total: float
    unweighted: bool
    n_bytes: int


@dataclass(frozen=True)
class PartitionedRows(Rows):
    """Each partition is an `Encoded` with these columns. `weight` is None for unweighted rows."""

    in_memory: ClassVar[bool] = False
    columns: tuple[Column, ...]
    n_rows: int
    parts: Parts
    sizes: Sequence[int]
    holes: list[bool]
    weight: float | None
    given: WeightTotal | None = None

    @staticmethod
    def of(columns: tuple[Column, ...], parts: Parts) -> "Encoded | PartitionedRows":
        """Find each partition's size and missing columns; load them all if they fit in 128 MB."""
        sizes, holes, totals, unweighted, n_bytes = zip(*parts.listed(_summarise))
        if parts.is_local and sum(n_bytes) <= GATHERED_BYTES:
            return _stacked(columns, parts.listed(lambda part: part))
        weight = None if all(unweighted) else sum(totals)
        return PartitionedRows(columns, sum(sizes), parts, sizes, np.any(holes, 0).tolist(), weight)

    @property
    def has_holes(self) -> list[bool]:
        return self.holes

    @property
    def unweighted(self) -> bool:
        return self.weight is None

    @property
    def total(self) -> float:
        return float(self.n_rows if self.weight is None else self.weight)

    def take(self, rows: Array) -> Encoded:
        return _stacked(self.columns, self.parts.listed(Encoded.take, by_part(rows, self.sizes)))

    def select(self, columns: Sequence[Column]) -> "PartitionedRows":
        holes_by_name = dict(zip(self.names, self.holes))
        holes = [holes_by_name.get(column.name, True) for column in columns]
        parts = self.parts.mapped(partial(Encoded.select, columns=tuple(columns)))
        return replace(self, columns=tuple(columns), parts=parts, holes=holes)

    def mapped(self, work: Callable[[Encoded, int], Encoded]) -> Rows:
        return self.of(self.columns, self.parts.mapped(work, range(len(self.parts))).kept())

    def reduced(
        self, work: Callable[[Encoded, int | None], Any], merge: Merge, n_jobs: int | None
    ) -> Any:
        # Partitions run side by side already, so each gets one thread.
        return self.parts.reduced(work, merge, [1] * len(self.parts))

    def require_memory(self, work: str) -> Encoded:
        raise needs_memory(work)


def by_part(rows: Array, sizes: Sequence[int]) -> list[Array]:
    """Rising row numbers, as each partition numbers its own."""
    starts = np.cumsum([0, *sizes[:-1]])
    groups = np.split(rows, np.searchsorted(rows, starts[1:]))
    return [group - start for group, start in zip(groups, starts)]


def _summarise(part: Encoded) -> _Summary:
    n_bytes = sum(array.nbytes for array in part.arrays)
    return _Summary(part.n_rows, part.has_holes, part.total, part.unweighted, n_bytes)


def _stacked(columns: tuple[Column, ...], parts: list[Encoded]) -> Encoded:
    """The parts' rows under the schema's own columns. A stored part has only copies of those."""
    arrays = tuple(map(np.concatenate, zip(*(part.arrays for part in parts))))
    weights = None
    if not all(part.unweighted for part in parts):
        weights = np.concatenate([part.row_weights() for part in parts])
    return Encoded(columns, arrays, sum(part.n_rows for part in parts), weights)
