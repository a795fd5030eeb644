"""Deciding the schema of a table of sparse columns, by the ordinary steps, a column at a time."""

import numpy as np
import pandas as pd

from pgm_bayes.data.schema import Schema
from pgm_bayes.data.schema_learning import ReadColumn, SchemaOptions
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.data.tables.sparse_arrays import SparseArrays, SparseColumn
from pgm_bayes.data.tables.sparse_frames import ShortColumn, densified
from pgm_bayes.runtime.arrays import Array


def read_sparse(
    frame: pd.DataFrame, options: SchemaOptions, weights: Array | None
) -> tuple[Schema, Encoded]:
    """The schema and the rows that the dense form would give."""
    n_rows = len(frame)
    target = options.target
    guide = {} if target is None else {target: options.detect(target, densified(frame[target]))}
    columns = []
    stored = []
    for name, series in frame.items():
        short = ShortColumn.of(series)
        column, array = options.detect(name, short.series)
        is_binned = array is not None and not column.discrete and options.is_binned(name)
        if array is not None and is_binned:  # Cuts depend on the class and weight of every row.
            array = short.stored(array).dense(n_rows)
        *_, (column, array) = options.settle(
            guide | {name: ReadColumn(column, array)}, weights, n_rows
        )
        columns.append(column)
        if array is not None:
            stored.append(_compressed(array) if is_binned else short.stored(array))
    schema = Schema(columns)
    return schema, Encoded(schema.used, SparseArrays(stored, n_rows), n_rows, weights)


def _compressed(codes: Array) -> SparseColumn:
    commonest = codes.dtype.type(np.bincount(codes.astype(int) + 1).argmax() - 1)
    rows = np.flatnonzero(codes != commonest).astype(np.int32)
    return SparseColumn(commonest, rows, codes[rows])
