"""The steps that decide a table's schema, whether its rows are in memory or in partitions."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgm_bayes.data.bins import binned
from pgm_bayes.data.cells import code_type
from pgm_bayes.data.column import Column
from pgm_bayes.data.detection import detect
from pgm_bayes.data.frames import chosen_columns
from pgm_bayes.data.schema import with_missing_state
from pgm_bayes.errors import PgmBayesError, listed, not_found, warn
from pgm_bayes.runtime.arrays import Array


class ReadColumn(NamedTuple):
    """A column with its encoded values. One that is left out has none."""

    column: Column
    array: Array | None


@dataclass(frozen=True)
class SchemaOptions:
    """How a table is to be read. Numeric columns are binned, but for those in `gaussian`."""

    target: Hashable | None = None
    gaussian: Collection[Hashable] = ()
    categorical: Any = None
    ignore: Any = None
    keep: Collection[Hashable] = ()  # Never taken for identifiers.
    missing_as_state: bool = False
    labelled_only: bool = False  # Rows with no class play no part.

    def checked(self, columns: pd.Index) -> "SchemaOptions":
        """The options with `categorical` and `ignore` as sets of a table's columns."""
        categorical = chosen_columns(self.categorical, columns, "categorical")
        ignore = chosen_columns(self.ignore, columns, "ignore")
        if both := sorted(categorical & ignore, key=str):
            raise PgmBayesError(f"{listed(both)} is in both categorical= and ignore=.")
        if self.target is not None:
            if self.target not in columns or self.target in ignore:
                raise not_found("column", self.target, [c for c in columns if c not in ignore])
            categorical.add(self.target)
        return replace(self, categorical=categorical, ignore=ignore)

    def detect(self, name: Hashable, series: pd.Series) -> ReadColumn:
        """Tell a column's kind. Numbers are not binned yet."""
        if name in self.ignore:
            return ReadColumn(Column(name, "ignored", reason="as asked"), None)
        return ReadColumn(
            *detect(series, categorical=name in self.categorical, keep=name in self.keep)
        )

    def settle(
        self,
        detected: Mapping[Hashable, ReadColumn],
        weights: Array | None,
        n_rows: int,
        holed: Collection[Hashable] = (),
    ) -> Iterator[ReadColumn]:
        """Cut bins by the first `n_rows` rows, and make "missing" a state if that is asked for."""
        classes = None if self.target is None else detected[self.target].array
        classes = None if classes is None else classes[:n_rows]
        for name, (column, array) in detected.items():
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
            yield ReadColumn(column, array)

    def rows_in_use(self, frame: pd.DataFrame, weights: Array | None) -> tuple[Array, int]:
        """Which rows have some weight and any class that is needed; and how many lack the class."""
        labelled = np.ones(len(frame), bool)
        if self.labelled_only:
            labelled = frame[self.target].notna().to_numpy()
        n_unlabelled = len(frame) - int(np.count_nonzero(labelled))
        return labelled if weights is None else labelled & (weights > 0), n_unlabelled


def check_rows(n_rows: int, n_unlabelled: int = 0) -> None:
    """Refuse a table with no row in use, and point out the rows that lack the class."""
    if not n_rows:
        raise PgmBayesError("No row has a class." if n_unlabelled else "The table has no rows.")
    if n_unlabelled:
        warn(f"{n_unlabelled:,} row(s) have no class and are left out. missing='em' uses them.")
