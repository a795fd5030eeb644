"""A sparse matrix as a DataFrame of sparse columns, which are read without being made dense."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgm_bayes.data.tables.sparse_arrays import SparseColumn
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.arrays import Array

# A value that repeats shows that the column is no identifier, as it does in the dense form.
_N_FILLS = 2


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
    columns = {at: _sparse_array(values[at], rows[at], n_rows) for at in range(n_columns)}
    return pd.DataFrame(columns, pd.RangeIndex(n_rows), copy=False)


def _sparse_array(values: Array, rows: Array, n_rows: int) -> Any:
    zero = values.dtype.type(0).item()
    if hasattr(pd.arrays.SparseArray, "from_indices"):
        return pd.arrays.SparseArray.from_indices(values, rows, n_rows, zero)
    from pandas._libs.sparse import IntIndex  # Older pandas has no public way.

    return pd.arrays.SparseArray(values, IntIndex(n_rows, rows), zero)


def is_sparse(frame: pd.DataFrame) -> bool:
    """Whether a table has a sparse column of numbers."""
    return any(map(_holds_sparse_numbers, frame.dtypes.tolist()))


def _holds_sparse_numbers(dtype: Any) -> bool:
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
