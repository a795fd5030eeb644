"""Sparse tables: from a scipy matrix to sparse pandas columns, and from those to encoded ones.

A table is made dense only a column, or a block of rows, at a time.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.arrays import MISSING, Array
from pgm_bayes.runtime.caching import cached_property

# A value that repeats shows that the column is no identifier, as it does in the dense form.
_N_FILLS = 2


class SparseColumn(NamedTuple):
    """Codes or numbers in some rows, and the one that all other rows have."""

    fill: Any
    rows: Array
    values: Array

    @staticmethod
    def constant(value: np.generic) -> "SparseColumn":
        """A column with one value in every row."""
        return SparseColumn(value, np.empty(0, np.int32), np.empty(0, value.dtype))

    @staticmethod
    def of_codes(codes: Array) -> "SparseColumn":
        """The codes of every row, less the commonest."""
        counts = np.bincount(codes.astype(int) + 1)  # A missing cell's code is -1.
        commonest = codes.dtype.type(counts.argmax() - 1)
        rows = np.flatnonzero(codes != commonest).astype(np.int32)
        return SparseColumn(commonest, rows, codes[rows])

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

    def __getitem__(self, column: int) -> Array:  # type: ignore[override]
        array = self.stored[column].dense(self.n_rows)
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
        stored = [absent if column.values.dtype.kind == "f" else column for column in self.stored]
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


def sparse_frame(matrix: Any) -> pd.DataFrame:
    """A scipy matrix of any format. A cell that is not stored is zero, and not missing."""
    if matrix.ndim != 2:
        raise PgmBayesError(
            f"Expected a table of rows and columns, got {matrix.ndim} dimension(s). "
            "Reshape your data: one row is X[[i]]."
        )
    matrix = matrix.tocsc(copy=True)
    matrix.sum_duplicates()
    n_rows, n_columns = matrix.shape
    rows = np.split(matrix.indices.astype(np.int32), matrix.indptr[1:-1])
    values = np.split(matrix.data, matrix.indptr[1:-1])
    columns = {
        column: _sparse_array(values[column], rows[column], n_rows) for column in range(n_columns)
    }
    return pd.DataFrame(columns, pd.RangeIndex(n_rows), copy=False)


def _sparse_array(values: Array, rows: Array, n_rows: int) -> pd.arrays.SparseArray:
    zero = values.dtype.type(0).item()
    if hasattr(pd.arrays.SparseArray, "from_indices"):
        return pd.arrays.SparseArray.from_indices(values, rows, n_rows, zero)
    from pandas._libs.sparse import IntIndex  # Older pandas has no public way.

    return pd.arrays.SparseArray(values, IntIndex(n_rows, rows), zero)


def is_sparse(columns: Iterable[pd.Series]) -> bool:
    """Whether a table has a sparse column of numbers."""
    return any(_holds_sparse_numbers(series.dtype) for series in columns)


def _holds_sparse_numbers(dtype: object) -> bool:
    return isinstance(dtype, pd.SparseDtype) and dtype.kind in "biufc"


def densified(series: pd.Series) -> pd.Series:
    """The column with all its cells."""
    if not _holds_sparse_numbers(series.dtype):
        return series
    return pd.Series(np.asarray(series.array), name=series.name, copy=False)


class ShortColumn(NamedTuple):
    """A series that is read as the whole column would be: the stored cells, then the fill value."""

    series: pd.Series
    rows: Array  # Of the stored cells.

    @staticmethod
    def of(series: pd.Series) -> "ShortColumn":
        """Shorten a sparse column. Any other stays whole."""
        array = series.array
        if not _holds_sparse_numbers(array.dtype) or len(array) - array.npoints < _N_FILLS:
            return ShortColumn(densified(series), np.arange(len(array), dtype=np.int32))
        dtype = np.result_type(array.sp_values.dtype, array.fill_value)
        values = np.append(array.sp_values, np.full(_N_FILLS, array.fill_value, dtype))
        short = pd.Series(values, name=series.name, copy=False)
        return ShortColumn(short, array.sp_index.to_int_index().indices)

    def stored(self, encoded: Array) -> SparseColumn:
        """The whole column, from the encoding of the short series."""
        fill = encoded[-1] if len(encoded) else encoded.dtype.type(0)
        return SparseColumn(fill, self.rows, encoded[: len(self.rows)])
