"""Learning a table's schema from its rows, in memory or in partitions, and encoding them."""

import enum
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.bins import binned
from pgm_bayes.data.column import Column, code_type
from pgm_bayes.data.detection import MAX_STATES, check_states, detect
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.frames import as_weights, chosen_columns
from pgm_bayes.data.partition_survey import Survey, representative_series, summarise_column
from pgm_bayes.data.partitioned_rows import PartitionedRows
from pgm_bayes.data.partitioned_table import PartitionedTable, as_column_of, as_table
from pgm_bayes.data.schema import Schema, encode, with_missing_state
from pgm_bayes.errors import PgmBayesError, listed, not_found, warn
from pgm_bayes.runtime.arrays import Array

Read = dict[Hashable, tuple[Column, Any]]  # Each column with its array, or None if it is left out.


class _Extra(enum.Enum):
    WEIGHT = "the name of a column that no table has"


def learn_schema(
    data: Any,
    *,
    target: Hashable | None = None,
    gaussian: Collection[Hashable] = (),
    categorical: Any = None,
    ignore: Any = None,
    keep: Collection[Hashable] = (),
    missing_as_state: bool = False,
    labelled_only: bool = False,
    sample_weight: Any = None,
) -> tuple[Schema, Encoded]:
    """Decide how to read each column, and encode the rows.

    Numeric columns are binned, but for those in `gaussian`. No column in `keep` is taken for an
    identifier. Rows of weight zero play no part, nor with `labelled_only` do those with no class.
    """
    table = as_table(data)
    forced = chosen_columns(categorical, table.columns, "categorical")
    unwanted = chosen_columns(ignore, table.columns, "ignore")
    if both := forced & unwanted:
        raise PgmBayesError(f"{listed(sorted(both, key=str))} is in both categorical= and ignore=.")
    if target is not None:
        if target not in table.columns or target in unwanted:
            raise not_found("column", target, [c for c in table.columns if c not in unwanted])
        forced.add(target)
    reader = _Reader(
        target,
        gaussian,
        forced,
        unwanted,
        keep,
        missing_as_state,
        target if labelled_only else None,
    )
    read = reader.partitioned if isinstance(table, PartitionedTable) else reader.whole
    schema, rows = read(table, sample_weight)
    if guessed := [name for name in schema.ignored if name not in unwanted]:
        warn(
            f"Left out as identifiers or free text: {listed(guessed, 20)}. "
            "Name a column in categorical= to keep it."
        )
    return schema, rows


@dataclass(frozen=True)
class _Reader:
    """The options of `learn_schema`, checked."""

    target: Hashable | None
    gaussian: Collection[Hashable]
    forced: Collection[Hashable]
    unwanted: Collection[Hashable]
    keep: Collection[Hashable]
    missing_as_state: bool
    needed: Hashable | None  # A row that lacks this column takes no part.

    def whole(self, frame: pd.DataFrame, sample_weight: Any) -> tuple[Schema, Encoded]:
        """Read a table in memory. Each column is encoded as it is detected."""
        frame, weights = rows_in_use(frame, sample_weight, self.needed)
        read = self._settle(self._detect(dict(frame.items())), weights, len(frame))
        schema = Schema(column for column, _ in read.values())
        arrays = tuple(array for _, array in read.values() if array is not None)
        return schema, Encoded(schema.used, arrays, len(frame), weights)

    def partitioned(self, table: PartitionedTable, sample_weight: Any) -> tuple[Schema, Encoded]:
        """Agree the schema from a survey and a sample, and encode each partition where it lies."""
        names = table.columns.tolist()
        table = table.drop(columns=list(self.unwanted))
        helpers = [] if self.target is None else [self.target]
        if sample_weight is not None:
            table = table.with_first(
                _Extra.WEIGHT, as_column_of(table, sample_weight, "sample_weight")
            )
            helpers.append(_Extra.WEIGHT)
        stored = table.stored()
        found, unlabelled = stored.reduced(
            partial(self._survey, table.columns, table.declared), _merged
        )
        _check_rows(sum(found.sizes), unlabelled)
        parts = stored.mapped(self._rows_in_use)
        series, n_sampled = representative_series(parts, found, table.declared, helpers)
        weights = (
            series.pop(_Extra.WEIGHT).to_numpy(float)[:n_sampled]
            if _Extra.WEIGHT in series
            else None
        )
        read = self._detect({name: series.get(name) for name in names})
        for name, (column, _) in read.items():
            if column.kind == "categorical" and found.columns[name].values is None:
                if name in self.forced or name in self.keep:
                    check_states(name, MAX_STATES + 1)
                read[name] = Column(name, "ignored", reason=f"over {MAX_STATES:,} values"), None
        holed = [name for name, (_, has_holes) in found.columns.items() if has_holes]
        schema = Schema(c for c, _ in self._settle(read, weights, n_sampled, holed).values())
        parts = parts.mapped(partial(_encoded, schema.used))
        # Declared categories are codes already, and a second copy on disk would only cost time.
        is_coded = parts.is_local and all(column.name in table.declared for column in schema.used)
        return schema, PartitionedRows.of(schema.used, parts if is_coded else parts.kept())

    def _detect(self, columns: Mapping[Hashable, Any]) -> Read:
        """Tell each column's kind. Numbers are not binned yet."""
        return {
            name: (Column(name, "ignored", reason="as asked"), None)
            if name in self.unwanted
            else detect(series, categorical=name in self.forced, keep=name in self.keep)
            for name, series in columns.items()
        }

    def _settle(
        self, read: Read, weights: Array | None, n_rows: int, holed: Collection[Hashable] = ()
    ) -> Read:
        """Cut bins by the first `n_rows` rows, and make "missing" a state if that is asked for."""
        classes, settled = None if self.target is None else read[self.target][1][:n_rows], {}
        for name, (column, array) in read.items():
            if self.target is not None and name == self.target:
                column = replace(column, reason="the class")
            elif array is not None:
                if not column.discrete and name not in self.gaussian:
                    column = binned(column, array[:n_rows], weights, classes)
                    array = column.bin_numbers(array)
                if self.missing_as_state and column.discrete and (name in holed or array.min() < 0):
                    column = with_missing_state(column)
                    array = array.astype(code_type(column.n_states))
                    array[array < 0] = column.n_states - 1
            settled[name] = column, array
        return settled

    def _rows_in_use(self, part: pd.DataFrame) -> pd.DataFrame:
        used = _used(part, _weights(part), self.needed)[0]
        return part if used.all() else part[used]

    def _survey(
        self, names: pd.Index, declared: frozenset[Hashable], part: pd.DataFrame
    ) -> tuple[Survey, int]:
        used, unlabelled = _used(part, _weights(part), self.needed)
        given = dict((part if used.all() else part[used]).items())
        for name in [] if used.all() else set(names) - declared:
            # A label may have lost all its rows.
            if isinstance(given[name].dtype, pd.CategoricalDtype):
                given[name] = given[name].cat.remove_unused_categories()
        columns = {name: summarise_column(given[name], name in self.forced) for name in names}
        return Survey([int(used.sum())], columns), unlabelled


def rows_in_use(
    frame: pd.DataFrame, sample_weight: Any, needed: Hashable | None
) -> tuple[pd.DataFrame, Array | None]:
    """The rows that have some weight and a value in the `needed` column, and their weights."""
    _check_rows(len(frame))
    weights = as_weights(sample_weight, len(frame))
    used, unlabelled = _used(frame, weights, needed)
    _check_rows(int(np.count_nonzero(used)), unlabelled)
    if used.all():
        return frame, weights
    return frame[used], None if weights is None else weights[used]


def _used(frame: pd.DataFrame, weights: Array | None, needed: Hashable | None) -> tuple[Array, int]:
    used = np.ones(len(frame), bool) if needed is None else frame[needed].notna().to_numpy()
    unlabelled = len(frame) - int(np.count_nonzero(used))
    return used if weights is None else used & (weights > 0), unlabelled


def _check_rows(n_rows: int, unlabelled: int = 0) -> None:
    if not n_rows:
        raise PgmBayesError("No row has a class." if unlabelled else "The table has no rows.")
    if unlabelled:
        warn(f"{unlabelled:,} row(s) have no class and are left out. missing='em' uses them.")


def _merged(first: tuple[Survey, int], second: tuple[Survey, int]) -> tuple[Survey, int]:
    return first[0].merged(second[0]), first[1] + second[1]


def _weights(part: pd.DataFrame) -> Array | None:
    if _Extra.WEIGHT not in part.columns:
        return None
    weights = np.asarray(part[_Extra.WEIGHT])
    return as_weights(weights, len(part)) if weights.any() else weights.astype(float)


def _encoded(columns: tuple[Column, ...], part: pd.DataFrame) -> Encoded:
    return replace(encode(columns, part), weights=_weights(part))
