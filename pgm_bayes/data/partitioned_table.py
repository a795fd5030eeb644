"""A raw table in partitions: a Dask DataFrame, or a file that was read a chunk at a time."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pgm_bayes.data.column import label_index
from pgm_bayes.data.detection import MOST_WHOLE_STATES
from pgm_bayes.data.frames import as_frame, is_dask
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.partitions import Parts
from pgm_bayes.runtime.threads import in_threads

_HEAD = 1000


@dataclass(frozen=True)
class PartitionedTable:
    """Each part is a DataFrame with at least these columns.

    Parts hold labels as categoricals to save room; `declared` are those that came that way.
    """

    parts: Parts
    columns: pd.Index
    declared: frozenset[Hashable]
    is_stored: bool = False

    def drop(self, *, columns: list[Hashable]) -> "PartitionedTable":
        """The table without some columns."""
        return replace(self, columns=label_index(c for c in self.columns if c not in columns))

    def __getitem__(self, name: Hashable) -> "PartitionedTable":
        return replace(self, columns=label_index([name]))

    def equals(self, other: "PartitionedTable") -> bool:
        """Whether two tables of one column hold the same values. This takes a pass."""
        return all(
            self.parts.listed(partial(_same, self.columns[0], other.columns[0]), other.parts)
        )

    def with_first(self, name: Hashable, column: "PartitionedTable") -> "PartitionedTable":
        """The table with the one column of another put before its own, under this name."""
        (own_name,), parts = column.columns, self.parts
        if column.parts is not parts:
            parts = parts.mapped(partial(_joined, name), column.parts)
        elif own_name != name:
            parts = parts.mapped(lambda part: _joined(name, part, part[[own_name]]))
        declared = self.declared | ({name} if own_name in column.declared else set())
        columns = label_index([name, *self.columns])
        return replace(self, parts=parts, columns=columns, declared=declared)

    def stored(self) -> Parts:
        """The parts, made small and kept, so that the source is read once."""
        if self.is_stored:
            return self.parts
        return self.parts.mapped(partial(compact, names=self.columns.tolist())).kept()


Table: TypeAlias = pd.DataFrame | PartitionedTable


def as_table(data: Any) -> Table:
    """`as_frame`, but a Dask DataFrame or Series stays where it is."""
    if isinstance(data, PartitionedTable):
        return data
    if not is_dask(data) or not hasattr(data, "npartitions") or hasattr(data, "chunks"):
        return as_frame(data)
    from pgm_bayes.runtime.dask_partitions import DaskParts

    if data.ndim == 1:
        data = data.to_frame("class" if data.name is None else data.name)
    # Full optimising merges the partitions of a narrow read, so that y's would no longer match X's.
    meta, tasks = as_frame(data._meta), data.simplify().to_delayed(optimize_graph=False)
    return PartitionedTable(DaskParts(tasks).mapped(as_frame), meta.columns, declared_in(meta))


def declared_in(frame: pd.DataFrame) -> frozenset[Hashable]:
    """The columns that are pandas categoricals."""
    return frozenset(n for n, kind in frame.dtypes.items() if isinstance(kind, pd.CategoricalDtype))


def as_column_of(table: PartitionedTable, values: Any, what: str) -> PartitionedTable:
    """One more column for a table, such as the class. It must be partitioned alike."""
    if is_dask(values) or isinstance(values, PartitionedTable):
        column = as_table(values)
        if len(column.columns) == 1 and len(column.parts) == len(table.parts):
            return column
    raise PgmBayesError(
        f"With a Dask DataFrame, {what} must be a Dask Series with the same partitions, "
        "such as one of its columns."
    )


def only(table: Table, names: Iterable[Hashable]) -> Table:
    """These columns of a table, in this order."""
    if isinstance(table, PartitionedTable):
        return replace(table, columns=label_index(names))
    return table.iloc[:, [table.columns.get_loc(name) for name in names]]


def compact(frame: pd.DataFrame, names: Iterable[Hashable], n_jobs: int | None = 1) -> pd.DataFrame:
    """These columns, as categoricals where their values repeat."""
    given, names = dict(frame.items()), list(names)
    columns = dict(zip(names, in_threads(_compacted, [given[name] for name in names], n_jobs)))
    small = pd.DataFrame(dict(enumerate(columns.values())), pd.RangeIndex(len(frame)), copy=False)
    return small.set_axis(label_index(columns), axis=1)


def _compacted(series: pd.Series) -> Any:
    most = MOST_WHOLE_STATES if series.dtype.kind in "iufmM" else _HEAD // 2
    try:
        if isinstance(series.dtype, pd.CategoricalDtype) or series.iloc[:_HEAD].nunique() > most:
            return series.array
        codes, labels = pd.factorize(series)
    except TypeError:  # Values such as lists, which `detect` will leave out.
        return series.array
    return pd.Categorical.from_codes(codes, labels, validate=False)


def _same(name: Hashable, other_name: Hashable, part: pd.DataFrame, other: pd.DataFrame) -> bool:
    return bool(part[name].reset_index(drop=True).equals(other[other_name].reset_index(drop=True)))


def _joined(name: Hashable, part: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    if len(part) != len(other):
        raise PgmBayesError(
            f"A partition of X has {len(part):,} rows, but that of {other.columns[0]!r} has "
            f"{len(other):,}."
        )
    column = other.set_axis(part.index).set_axis(label_index([name]), axis=1)
    return pd.concat([column, part.loc[:, np.array([c != name for c in part.columns])]], axis=1)
