"""Encoded columns that are stored sparsely, and made dense a column or a block of rows at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from pgm_bayes.runtime.arrays import MISSING, Array
from pgm_bayes.runtime.caching import cached_property


class SparseColumn(NamedTuple):
    """Codes or numbers in some rows, and the one that all other rows have."""

    fill: Any
    rows: Array
    values: Array

    @staticmethod
    def constant(value: np.generic) -> "SparseColumn":
        """A column with one value in every row."""
        return SparseColumn(value, np.empty(0, np.int32), np.empty(0, value.dtype))

    def dense(self, n_rows: int) -> Array:
        """The value of every row."""
        array = np.full(n_rows, self.fill, self.values.dtype)
        array[self.rows] = self.values
        return array


class SparseArrays(Sequence[Array]):
    """The `arrays` of an `Encoded`. Each is built when it is asked for."""

    def __init__(self, stored: Sequence[SparseColumn], n_rows: int) -> None:
        self.stored = stored
        self.n_rows = n_rows

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, at: Any) -> Any:
        array = self.stored[at].dense(self.n_rows)
        array.flags.writeable = False  # A write would be lost.
        return array

    def distinct_parts(self) -> list[Array]:
        """For each column, a short array that has all its values and no other."""
        return [
            values if len(rows) == self.n_rows else np.append(values, fill)
            for fill, rows, values in self.stored
        ]

    def codes(self, rows: slice | Array) -> Array:
        """Some rows as a (column, row) matrix. Continuous columns read as missing."""
        fills, matrix = self._codes_by_row
        block = matrix[rows].tocoo()
        codes = np.repeat(fills[:, None], block.shape[0], axis=1)
        codes[block.col, block.row] = block.data
        return codes

    @cached_property
    def _codes_by_row(self) -> tuple[Array, Any]:
        absent = SparseColumn.constant(np.int32(MISSING))
        stored = [absent if each.values.dtype.kind == "f" else each for each in self.stored]
        fills, rows, values = zip(*stored)
        bounds = np.cumsum([0, *map(len, rows)])
        parts = np.concatenate(values).astype(np.uint16), np.concatenate(rows), bounds
        matrix = scipy.sparse.csc_array(parts, (self.n_rows, len(stored)))
        return np.array(fills, np.int32).astype(np.uint16), matrix.tocsr()

    def take(self, rows: Array) -> "SparseArrays":
        """Some rows, by distinct numbers in any order."""
        place = np.full(self.n_rows, -1, np.int32)
        place[rows] = np.arange(len(rows))
        stored = []
        for fill, old, values in self.stored:
            new = place[old]
            stored.append(SparseColumn(fill, new[new >= 0], values[new >= 0]))
        return SparseArrays(stored, len(rows))
