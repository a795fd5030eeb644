"""Encoded rows that lie in partitions. Work goes to them, and only its results come back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.frames import needs_memory
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.partitions import Merge, Parts

# A file that is no larger than this once encoded is worked on in memory.
GATHERED_BYTES = 2**27


@dataclass(frozen=True, kw_only=True)
class PartitionedRows(Encoded):
    """Each part is an `Encoded` with these columns. The whole has no `arrays` or `weights`."""

    in_memory: ClassVar[bool] = False
    parts: Parts
    sizes: list[int]
    holes: list[bool]
    weight: float | None

    @staticmethod
    def of(columns: tuple[Column, ...], parts: Parts) -> Encoded:
        """Take the measure of encoded parts."""
        sizes, holes, totals, whole, n_bytes = zip(*parts.listed(_measure))
        if parts.is_local and sum(n_bytes) <= GATHERED_BYTES:
            return _stacked(parts.listed(lambda part: part))
        return PartitionedRows(
            columns,
            (),
            sum(sizes),
            parts=parts,
            sizes=list(sizes),
            holes=np.any(holes, axis=0).tolist(),
            weight=None if all(whole) else sum(totals),
        )

    @property
    def has_holes(self) -> list[bool]:  # type: ignore[override]
        return self.holes

    @property
    def whole(self) -> bool:
        return self.weight is None

    @property
    def total(self) -> float:
        return float(self.n_rows if self.weight is None else self.weight)

    def codes(self, rows: slice | Array) -> Array:
        raise needs_memory("This")

    def take(self, rows: slice | Array) -> Encoded:
        """Bring some rows into memory. Their numbers must rise."""
        assert not isinstance(rows, slice)
        return _stacked(self.parts.listed(Encoded.take, by_part(rows, self.sizes)))

    def select(self, columns: Sequence[Column]) -> "PartitionedRows":
        holes = dict(zip(self.names, self.holes))
        return replace(
            self,
            columns=tuple(columns),
            parts=self.parts.mapped(partial(Encoded.select, columns=tuple(columns))),
            holes=[holes.get(column.name, True) for column in columns],
        )

    def mapped(self, work: Callable[[Encoded, int], Encoded]) -> Encoded:
        return PartitionedRows.of(
            self.columns, self.parts.mapped(work, range(len(self.parts))).kept()
        )

    def reduced(self, work: Callable[[Encoded], Any], merge: Merge) -> Any:
        return self.parts.reduced(work, merge)


def by_part(rows: Array, sizes: Sequence[int]) -> list[Array]:
    """Rising row numbers, as each partition numbers its own."""
    starts = np.cumsum([0, *sizes[:-1]])
    groups = np.split(rows, np.searchsorted(rows, starts[1:]))
    return [group - start for group, start in zip(groups, starts)]


def _measure(part: Encoded) -> tuple[int, list[bool], float, bool, int]:
    n_bytes = sum(array.nbytes for array in part.arrays)
    return part.n_rows, part.has_holes, part.total, part.whole, n_bytes


def _stacked(parts: list[Encoded]) -> Encoded:
    arrays = tuple(map(np.concatenate, zip(*(part.arrays for part in parts))))
    weights = None
    if not all(part.whole for part in parts):
        weights = np.concatenate([part.row_weights() for part in parts])
    return Encoded(parts[0].columns, arrays, sum(part.n_rows for part in parts), weights)
