"""A raw table in partitions: a Dask DataFrame, or a file that was read a chunk at a time."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.detection import MOST_WHOLE_STATES
from pgm_bayes.data.cells.labels import (
    codes_and_values,
    label_index,
    occurring_labels,
    plain_series,
)
from pgm_bayes.data.classes import LabelPairs, is_one_relabelling, label_pairs
from pgm_bayes.data.column import Column
from pgm_bayes.data.schema import Schema, encode
from pgm_bayes.data.schema_learning import SchemaOptions, check_rows
from pgm_bayes.data.tables.base import Table
from pgm_bayes.data.tables.encoded import Encoded, Rows
from pgm_bayes.data.tables.frames import as_frame, declared_in, is_dask_frame
from pgm_bayes.data.tables.partition_survey import WEIGHT, Survey, rows_in_use, weights_in
from pgm_bayes.data.tables.partitioned_rows import PartitionedRows
from pgm_bayes.data.time.subjects import varying_columns
from pgm_bayes.data.weights import WeightTotal
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.partitions import Parts
from pgm_bayes.runtime.threads import in_threads

_HEAD = 1000


@dataclass(frozen=True)
class PartitionedTable(Table):
    """Each partition is a DataFrame with at least these columns.

    Stored partitions hold all repeated labels as categoricals, to save room.
    """

    parts: Parts
    columns: pd.Index
    declared: frozenset[Hashable]
    is_stored: bool = False
    ordered: frozenset[Hashable] = (
        frozenset()
    )  # Those of `declared` whose categories have an order.

    @classmethod
    def from_dask(cls, data: Any) -> Self:
        """The partitions of a Dask DataFrame or Series."""
        from pgm_bayes.runtime.dask_partitions import DaskParts, partition_tasks

        if data.ndim == 1:
            data = data.to_frame("class" if data.name is None else data.name)
        meta = as_frame(data._meta)
        declared = declared_in(meta)
        ordered = frozenset(name for name in declared if meta[name].cat.ordered)
        parts = DaskParts(partition_tasks(data)).mapped(as_frame)
        return cls(parts, meta.columns, declared, ordered=ordered)

    def only(self, names: Iterable[Hashable]) -> Self:
        return replace(self, columns=label_index(names))

    def drop(self, *, columns: Collection[Hashable]) -> Self:
        """As a DataFrame's, so that the command line splits X from y in one way."""
        return self.without(columns)

    def __getitem__(self, name: Hashable) -> Self:
        return self.only([name])

    def class_column(self, y: Any, owner: str) -> "PartitionedTable":
        return self.aligned(y, "y")

    def aligned(self, values: Any, what: str) -> "PartitionedTable":
        """One more column, such as the class. It must be partitioned alike."""
        column = self.from_dask(values) if is_dask_frame(values) else values
        is_one_column = isinstance(column, PartitionedTable) and len(column.columns) == 1
        if is_one_column and len(column.parts) == len(self.parts):
            return column
        raise PgmBayesError(
            f"With a Dask DataFrame, {what} must be a Dask Series with the same partitions, "
            "such as one of its columns."
        )

    def holds(self, name: Hashable, column: "PartitionedTable") -> bool:
        pairs = self.parts.listed(partial(_label_pairs, name, column.columns[0]), column.parts)
        return is_one_relabelling(pairs)

    def with_first(self, name: Hashable, column: "PartitionedTable") -> Self:
        (column_name,) = column.columns
        parts = self.parts
        if column.parts is not parts:
            parts = parts.mapped(partial(_joined, name), column.parts)
        elif column_name != name:
            parts = parts.mapped(lambda part: _joined(name, part, part[[column_name]]))
        declared = self.declared | ({name} if column_name in column.declared else set())
        return replace(
            self, parts=parts, columns=label_index([name, *self.columns]), declared=declared
        )

    def distinct_values(self) -> list[Hashable]:
        by_partition = self.parts.listed(partial(_distinct_values, self.columns[0]))
        return list(dict.fromkeys(value for values in by_partition for value in values))

    def varying(self) -> list[Hashable]:
        by_partition = self.parts.listed(partial(_varying, self.columns.tolist()))
        return [name for name in self.columns if any(name in names for names in by_partition)]

    def _read(self, options: SchemaOptions, sample_weight: Any) -> tuple[Schema, Rows]:
        table = self.without(options.ignore)
        if sample_weight is not None:
            table = table.with_first(WEIGHT, table.aligned(sample_weight, "sample_weight"))
        parts = table.parts
        if not table.is_stored:  # The source is then read only once.
            parts = parts.mapped(partial(compact, names=table.columns.tolist())).kept()
        survey = parts.reduced(
            partial(Survey.of, options, table.columns, table.declared), Survey.merged
        )
        check_rows(sum(survey.sizes), survey.n_unlabelled)
        parts = parts.mapped(partial(rows_in_use, options))
        is_ordered = {name: name in table.ordered for name in table.declared}
        schema = survey.schema(parts, self.columns, is_ordered, options)
        parts = parts.mapped(partial(_encoded, schema.used, survey.given))
        # Declared categories are codes already, and a second copy on disk would only cost time.
        is_coded = parts.is_local and all(column.name in table.declared for column in schema.used)
        rows = PartitionedRows.of(schema.used, parts if is_coded else parts.kept())
        return schema, replace(rows, given=survey.given)


def _distinct_values(name: Hashable, part: pd.DataFrame) -> list[Hashable]:
    return occurring_labels(part[name])


def _varying(names: list[Hashable], part: pd.DataFrame) -> list[Hashable]:
    return varying_columns(part[names])


def _encoded(columns: tuple[Column, ...], given: WeightTotal, part: pd.DataFrame) -> Encoded:
    return replace(encode(columns, part), weights=given.as_rows(weights_in(part), len(part)))


def compact(frame: pd.DataFrame, names: Iterable[Hashable], n_jobs: int | None = 1) -> pd.DataFrame:
    """These columns, as categoricals where their values repeat."""
    given = dict(frame.items())
    names = list(names)
    arrays = in_threads(_compacted, [given[name] for name in names], n_jobs)
    small = pd.DataFrame(dict(enumerate(arrays)), pd.RangeIndex(len(frame)), copy=False)
    return small.set_axis(label_index(names), axis=1)


def _compacted(series: pd.Series) -> Any:
    series = plain_series(series)
    most = MOST_WHOLE_STATES if series.dtype.kind in "iufmM" else _HEAD // 2
    try:
        if isinstance(series.dtype, pd.CategoricalDtype) or series.iloc[:_HEAD].nunique() > most:
            return series.array
        codes, labels = codes_and_values(series)
    except TypeError:  # Values such as lists, which `detect` will leave out.
        return series.array
    return pd.Categorical.from_codes(codes, labels, validate=False)


def _label_pairs(
    name: Hashable, other_name: Hashable, part: pd.DataFrame, other: pd.DataFrame
) -> LabelPairs | None:
    check_same_rows(part, other)
    return label_pairs(part[name], other[other_name])


def check_same_rows(part: pd.DataFrame, other: pd.DataFrame) -> None:
    """Refuse a partition of y or of the weights whose rows cannot be those of X's partition."""
    name = other.columns[0]
    if len(part) != len(other):
        raise PgmBayesError(
            f"A partition of X has {len(part):,} rows, but that of {name!r} has {len(other):,}."
        )
    # An unrelated index says nothing, but the same labels in another order show a second shuffle.
    if not part.index.equals(other.index) and part.index.isin(other.index).all():
        raise PgmBayesError(
            f"A partition of X and that of {name!r} hold their rows in different orders. Select "
            "both from one Dask DataFrame, after any sort, merge or persist."
        )


def _joined(name: Hashable, part: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    check_same_rows(part, other)
    column = other.set_axis(part.index).set_axis(label_index([name]), axis=1)
    return pd.concat([column, part.loc[:, np.array([c != name for c in part.columns])]], axis=1)
