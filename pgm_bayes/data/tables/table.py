"""A raw table. What a caller passes is converted once, by `as_table`, and then asked by method."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.labels import factorize, label_index
from pgm_bayes.data.classes import as_labels, is_relabelling
from pgm_bayes.data.schema import Schema
from pgm_bayes.data.schema_learning import SchemaOptions, check_rows
from pgm_bayes.data.tables.encoded import Encoded, Rows
from pgm_bayes.data.tables.frames import as_frame, as_weights, has_names, is_dask
from pgm_bayes.data.tables.sparse_frames import is_sparse
from pgm_bayes.data.tables.sparse_reading import read_sparse
from pgm_bayes.data.weights import WeightTotal
from pgm_bayes.errors import PgmBayesError, listed, warn
from pgm_bayes.runtime.arrays import Array


class Table(ABC):
    """Raw rows, in memory or in partitions."""

    columns: pd.Index
    declared: frozenset[Hashable]  # The columns that came as pandas categoricals.
    named: bool = True  # Whether columns are known by name rather than by position.

    @abstractmethod
    def only(self, names: Iterable[Hashable]) -> Self:
        """These columns, in this order."""

    @abstractmethod
    def class_column(self, y: Any, owner: str) -> Self:
        """The classes that `owner` was given, as a table of one column with these same rows."""

    @abstractmethod
    def holds(self, name: Hashable, column: Self) -> bool:
        """Whether the named column is the one column of another table, under any labels."""

    @abstractmethod
    def with_first(self, name: Hashable, column: Self) -> Self:
        """The table with the one column of another put before its own, under this name."""

    @abstractmethod
    def distinct_values(self) -> list[Hashable]:
        """The values that occur in the first column."""

    @abstractmethod
    def _read(self, options: SchemaOptions, sample_weight: Any) -> tuple[Schema, Rows]: ...

    def read(self, options: SchemaOptions, sample_weight: Any = None) -> tuple[Schema, Rows]:
        """Decide how to read each column, and encode the rows. Those of weight zero play no part."""
        options = options.checked(self.columns)
        schema, rows = self._read(options, sample_weight)
        if guessed := [name for name in schema.ignored if name not in options.ignore]:
            warn(
                f"Left out as identifiers or free text: {listed(guessed, 20)}. "
                "Name a column in categorical= to keep it."
            )
        if not rows.columns:
            raise PgmBayesError("The table has no column to learn from.")
        return schema, rows

    def without(self, names: Collection[Hashable]) -> Self:
        """The other columns."""
        return self.only(name for name in self.columns if name not in names)


class MemoryTable(Table):
    """A pandas DataFrame with unique column names."""

    def __init__(self, frame: pd.DataFrame, named: bool = True) -> None:
        self.frame = frame
        self.columns = frame.columns
        self.named = named

    @property
    def declared(self) -> frozenset[Hashable]:  # type: ignore[override]
        return declared_in(self.frame)

    def only(self, names: Iterable[Hashable]) -> "MemoryTable":
        return MemoryTable(self.frame.iloc[:, [self.columns.get_loc(name) for name in names]])

    def class_column(self, y: Any, owner: str) -> "MemoryTable":
        labels = as_labels(y, len(self.frame), owner).set_axis(self.frame.index)
        return MemoryTable(labels.to_frame().set_axis(label_index([labels.name]), axis=1))

    def holds(self, name: Hashable, column: "MemoryTable") -> bool:
        return is_relabelling(self.frame[name], column.frame.iloc[:, 0])

    def with_first(self, name: Hashable, column: "MemoryTable") -> "MemoryTable":
        frame = self.frame.set_axis(pd.Index(self.columns, dtype=object), axis=1)
        with warnings.catch_warnings():  # pandas takes a frame of many blocks for a slow one.
            warnings.simplefilter("ignore", pd.errors.PerformanceWarning)
            frame.insert(0, name, column.frame.iloc[:, 0].array)
        return MemoryTable(frame)

    def distinct_values(self) -> list[Hashable]:
        codes, labels = factorize(self.frame.iloc[:, 0])
        return [labels[code] for code in pd.unique(codes) if code >= 0]

    def in_use(
        self, options: SchemaOptions, sample_weight: Any
    ) -> tuple[pd.DataFrame, Array | None]:
        """The rows that take part in a fit, and their weights."""
        check_rows(len(self.frame))
        weights = as_weights(sample_weight, len(self.frame))
        used, n_unlabelled = options.rows_in_use(self.frame, weights)
        check_rows(int(np.count_nonzero(used)), n_unlabelled)
        if used.all():
            return self.frame, weights
        return self.frame[used], None if weights is None else weights[used]

    def _read(self, options: SchemaOptions, sample_weight: Any) -> tuple[Schema, Encoded]:
        frame, weights = self.in_use(options, sample_weight)
        given = WeightTotal.of(weights, len(frame))
        weights = given.as_rows(weights, len(frame))
        if is_sparse(frame):
            schema, rows = read_sparse(frame, options, weights)
            return schema, replace(rows, given=given)
        detected = {name: options.detect(name, series) for name, series in frame.items()}
        settled = list(options.settle(detected, weights, len(frame)))
        schema = Schema(column for column, _ in settled)
        arrays = tuple(array for _, array in settled if array is not None)
        return schema, Encoded(schema.used, arrays, len(frame), weights, given)


def as_table(data: Any) -> Table:
    """Any table-like object. A Dask DataFrame or Series stays where it is."""
    if isinstance(data, Table):
        return data
    if is_dask(data) and hasattr(data, "map_partitions"):
        from pgm_bayes.data.tables.partitioned_table import PartitionedTable

        return PartitionedTable.from_dask(data)
    return MemoryTable(as_frame(data), has_names(data))


def declared_in(frame: pd.DataFrame) -> frozenset[Hashable]:
    """The columns that are pandas categoricals."""
    return frozenset(n for n, kind in frame.dtypes.items() if isinstance(kind, pd.CategoricalDtype))
