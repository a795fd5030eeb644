"""A table after encoding: the form that both engines read."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.runtime.arrays import MISSING, Array
from pgm_bayes.runtime.caching import cached_property
from pgm_bayes.runtime.partitions import Merge

# What needs rows in memory takes a sample of this many from a partitioned table.
SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class Encoded:
    """One array a column: state numbers with -1 for missing, or floats with NaN.

    The arrays may be views of the caller's DataFrame, and are never written to.
    """

    in_memory: ClassVar[bool] = True
    columns: tuple[Column, ...]
    arrays: tuple[Array, ...]
    n_rows: int
    weights: Array | None = None

    @cached_property
    def position(self) -> dict[Hashable, int]:
        """Each column's number, by name."""
        return {column.name: at for at, column in enumerate(self.columns)}

    @cached_property
    def _binned(self) -> dict[Column, Array]:
        return {}

    @property
    def names(self) -> list[Hashable]:
        """The column names, in order."""
        return [column.name for column in self.columns]

    @cached_property
    def has_holes(self) -> list[bool]:
        """Whether each column has a missing cell."""
        return [not np.minimum.reduce(array, initial=0) >= -_floor(array) for array in self.arrays]

    @property
    def whole(self) -> bool:
        """Whether every row counts once."""
        return self.weights is None

    @property
    def total(self) -> float:
        """The weight of all the rows."""
        return float(self.n_rows if self.weights is None else self.weights.sum())

    def row_weights(self) -> Array:
        """How much each row counts."""
        return np.ones(self.n_rows) if self.weights is None else self.weights

    def mapped(self, work: Callable[["Encoded", int], "Encoded"]) -> "Encoded":
        """New rows, made from each partition and its number. In memory there is just one."""
        return work(self, 0)

    def reduced(self, work: Callable[["Encoded"], Any], merge: Merge) -> Any:
        """The results of work on each partition, merged."""
        return work(self)

    def complete(self, columns: Sequence[int]) -> "Encoded":
        """The rows that have a value in all these columns."""
        holed = [at for at in columns if self.has_holes[at]]
        return self.mapped(partial(_complete, holed)) if holed else self

    def sample(self, most: int = SAMPLE_ROWS) -> "Encoded":
        """All the rows, or a fixed sample of so many, in memory."""
        if self.in_memory and self.n_rows <= most:
            return self
        return self.take(sample_positions(self.n_rows, most))

    def known(self, at: int) -> Array:
        """Which rows have a value in one column."""
        return self.arrays[at] >= -_floor(self.arrays[at])

    def codes(self, rows: slice | Array) -> Array:
        """Some rows as a (column, row) matrix for the kernels. Gaussian columns read as missing."""
        n_rows = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        codes = np.empty((len(self.arrays), n_rows), np.uint16)
        for into, array in zip(codes, self.arrays):
            into[:] = MISSING if array.dtype.kind == "f" else array[rows]
        return codes

    def take(self, rows: slice | Array) -> "Encoded":
        """Some rows, by slice or by number."""
        arrays = tuple(array[rows] for array in self.arrays)
        weights = None if self.weights is None else self.weights[rows]
        n_rows = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        return Encoded(self.columns, arrays, n_rows, weights)

    def select(self, columns: Sequence[Column]) -> "Encoded":
        """These columns by name: all missing where absent, and binned where asked for as bins."""
        if columns is self.columns:
            return self
        arrays = []
        for column in columns:
            at = self.position.get(column.name)
            if at is None:
                arrays.append(
                    np.broadcast_to(np.int8(-1) if column.discrete else np.nan, self.n_rows)
                )
            elif column.discrete and not self.columns[at].discrete:
                if column not in self._binned:  # Members of an ensemble share binnings.
                    self._binned[column] = column.bin_numbers(self.arrays[at])
                arrays.append(self._binned[column])
            else:
                arrays.append(self.arrays[at])
        return Encoded(tuple(columns), tuple(arrays), self.n_rows, self.weights)


def sample_positions(n_rows: int, most: int) -> Array:
    """Rising row numbers, the same every time."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def _complete(columns: list[int], rows: Encoded, _number: int) -> Encoded:
    return rows.take(np.flatnonzero(np.logical_and.reduce([rows.known(at) for at in columns])))


def _floor(array: Array) -> float:
    """Codes are known from 0 up. Numbers are all known but NaN, which fails any comparison."""
    return np.inf if array.dtype.kind == "f" else 0
