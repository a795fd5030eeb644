"""From columns of text to a typed DataFrame, by the user's options or a model's schema."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pgm_bayes.data.column import MISSING_NUMBERS, Column, factorize, label_index
from pgm_bayes.errors import PgmBayesError, listed, not_found, shown, warn
from pgm_bayes.io.tables.cell_types import Cells, is_parsed, looks_numeric
from pgm_bayes.io.tables.delimited import Grid
from pgm_bayes.runtime.threads import in_threads

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|[合总總][计計])[:：]?")
_THREADED_ROWS = 20_000


class ReadAgain(PgmBayesError):
    """A later chunk shows that earlier ones were misread. The typist now knows better."""


class ColumnTyper:
    """Types the chunks of one file. What one shows of its decimal mark holds for the next."""

    def __init__(
        self,
        decimal: str | None = None,
        missing_values: Collection[str] | None = None,
        text: Collection[Hashable] = (),
        schema: Mapping[Hashable, Column] | None = None,
    ) -> None:
        if decimal not in (None, ".", ","):
            raise PgmBayesError(f"decimal= must be '.' or ',', not {shown(decimal)}.")
        self.decimal = decimal
        self.missing_values = None if missing_values is None else _texts(missing_values)
        self.known = {str(name): column for name, column in (schema or {}).items()}
        self.verbatim = set(_texts(text))
        # The columns that stay text, whatever they hold.
        self.labels = self.verbatim | {
            name
            for name, column in self.known.items()
            if column.kind == "categorical" and any(isinstance(s, str) for s in column.states)
        }
        self._proven: dict[Hashable, str] = {}
        self._used: dict[Hashable, str] = {}

    def may_parse(self, name: Hashable) -> bool:
        """Whether a column of plain numbers may skip being text."""
        return self.decimal != "," and self.missing_values is None and str(name) not in self.labels

    def frame(self, grid: Grid, as_codes: bool = False) -> pd.DataFrame:
        """Drop what is empty, and give each column its type. Labels may come `as_codes`."""
        columns = _without_empty_rows(grid.columns)
        n_jobs = None if len(columns[0]) > _THREADED_ROWS else 1
        found = in_threads(lambda c: Cells.of(c, self.missing_values, as_codes), columns, n_jobs)
        kept = [
            (name, cells, column)
            for name, cells, column in zip(grid.names, found, columns)
            if (isinstance(name, str) and name) or cells.text.null_count < len(column)
        ]
        names = [f"Unnamed: {at}" if name == "" else name for at, (name, _, _) in enumerate(kept)]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise PgmBayesError(
                f"Duplicate column names: {listed(twice)}. If that row is no header, header= settles it."
            )
        cells = {name: each for name, (_, each, _) in zip(names, kept)}
        if kept and len(columns[0]) > 2:
            _warn_of_total(kept[0][1].text)
        marks = self._marks(cells, grid.separator)

        def typed(at: int) -> pd.Series:
            name, column = names[at], self.known.get(str(names[at]))
            if str(name) not in self.labels:
                return cells[name].typed(marks[name])
            if column and "?" in column.code_of:
                return pc.utf8_trim_whitespace(kept[at][2]).to_pandas().replace("", None)
            return cells[name].labels()

        series = dict(zip(names, in_threads(typed, range(len(names)), n_jobs)))
        if not self.known:
            texts = [n for n in names if series[n].dtype.kind == "O" and str(n) not in self.labels]
            numeric = [cells[n] for n in names if series[n].dtype.kind == "f"]
            _warn_of_labels({name: cells[name] for name in texts}, numeric)
        return pd.DataFrame(series, copy=False)

    def only_markers(self, series: pd.Series) -> bool:
        """Whether all of some text would be missing in a column of numbers."""
        return self.missing_values is None and all(
            str(label).lower() in MISSING_NUMBERS for label in series.dropna().unique()
        )

    def finished(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A table of any format, in the model's own names and states if there is a model."""
        for name in sorted(self.verbatim - set(map(str, frame.columns))):
            raise not_found("column", name, frame.columns)
        return _conformed(frame, self.known) if self.known else frame

    def _marks(self, cells: dict[Hashable, Cells], separator: str) -> dict[Hashable, str]:
        """Each column's decimal mark."""
        if self.decimal is not None:
            return dict.fromkeys(cells, self.decimal)
        telling = {
            n: c for n, c in cells.items() if c.matters and c.marks and str(n) not in self.labels
        }
        for name, each in telling.items():
            if (
                len(each.marks) == 1
                and self._proven.setdefault(name, each.marks[0]) != each.marks[0]
            ):
                self.labels.add(str(name))
                raise ReadAgain(f"Column {shown(name)} has numbers with both decimal marks.")
        others = set(self._proven.values())
        marks, doubts = dict.fromkeys(cells, "."), list[str]()
        for name, each in telling.items():
            marks[name] = self._proven.get(name) or _likely_mark(
                each, others, separator, name, doubts
            )
            earlier, self._used[name] = self._used.get(name, marks[name]), marks[name]
            if earlier != marks[name]:
                raise ReadAgain(
                    f"The decimal mark of {shown(name)} shows only late. decimal= settles it."
                )
        if doubts:
            warn(
                f"A mark could be decimal or part thousands: {'; '.join(doubts[:3])}. decimal= settles it."
            )
        return marks


def _texts(values: Collection[Any]) -> list[str]:
    return [values] if isinstance(values, str) else list(map(str, values))


def _warn_of_total(column: Any) -> None:
    last = str(column[-1].as_py())
    if _TOTAL.fullmatch(last) and pc.sum(pc.equal(column, last)).as_py() == 1:
        warn(f"The last row begins with {shown(last)}. If it is a sum and not a case, remove it.")


def _without_empty_rows(columns: list[Any]) -> list[Any]:
    if any(is_parsed(column) and not column.null_count for column in columns):
        return columns
    empty = None
    for column in columns:
        cells = column if empty is None or len(empty) == len(column) else column.take(empty)
        blank = (
            cells.is_null() if is_parsed(cells) else pc.equal(pc.utf8_trim_whitespace(cells), "")
        )
        found = np.flatnonzero(blank.to_numpy())
        empty = found if empty is None else empty[found]
        if not len(empty):
            return columns
    assert empty is not None
    kept = np.delete(np.arange(len(columns[0])), empty)
    if len(kept) and (within := np.count_nonzero(empty < kept[-1])):
        warn(
            f"Skipped {within:,} row(s) of nothing but blanks. To keep such a row, put ? in a cell."
        )
    return [column.take(kept) for column in columns]


def _likely_mark(
    cells: Cells, proven: set[str], separator: str, name: Hashable, doubts: list[str]
) -> str:
    """The decimal mark for a column such as 1,234: that of the other columns, or else the usual."""
    if len(proven) == 1:
        return next(iter(proven))
    example = next(value for value in cells.distinct() if "." in value or "," in value)
    mark = "," if separator == ";" and "," in example else "."
    if separator == ";" or "," in example:
        doubts.append(f"read {example} in {shown(name)} with '{mark}' as the decimal mark")
    return mark


def _warn_of_labels(labelled: dict[Hashable, Cells], numeric: list[Cells]) -> None:
    """Point out labels that are probably slips, or missing values by another name."""
    alike, strays, markers = [], [], []
    for name, cells in labelled.items():
        values = cells.unique
        few = values.to_pylist() if len(values) < 10_000 else []
        keys = [unicodedata.normalize("NFKC", value).lower() for value in few]
        if len(folded := Counter(keys)) < len(keys):
            twins = (value for value, key in zip(few, keys) if folded[key] > 1)
            alike.append(f"{listed(twins, 4)} in {shown(name)}")
        first = values[:2000].to_pylist()
        words = [
            value
            for value in first
            if not looks_numeric(value) and value.lower() not in cells.markers
        ]
        if 0 < len(words) <= 3 and len(first) >= 5 * len(words) + 5:
            strays.append(f"{listed(words)} in {shown(name)}")
        if "NA" in first and "na" in cells.markers:
            markers.append(name)
    if alike:
        warn(
            f"Labels that differ only in case, or in the form of their letters, are kept apart: "
            f"{'; '.join(alike[:5])}."
        )
    if strays:
        warn(
            f"Numbers are read as text because of {'; '.join(strays[:5])}. If those mean "
            f"missing, name them in missing_values=."
        )
    if markers and any(
        pc.any(pc.equal(cells.text, "NA")).as_py() for cells in numeric if not is_parsed(cells.text)
    ):
        warn(
            f"NA is missing among numbers, but a label in {listed(markers)}. If it is missing "
            f"there too, name it in missing_values=."
        )


def _conformed(frame: pd.DataFrame, known: Mapping[str, Column]) -> pd.DataFrame:
    series = {}
    for name, values in frame.items():
        column = known.get(str(name))
        if column is not None and column.kind == "categorical":
            codes, labels = factorize(values)
            if any(column.code(label) is None for label in labels):
                states = [
                    label if column.code(label) is not None else _state(column, label)
                    for label in labels
                ]
                values = pd.Series(
                    label_index([*states, None]).to_numpy(object)[codes], frame.index, object
                )
        series[name if column is None else column.name] = values
    return pd.DataFrame(dict(enumerate(series.values())), copy=False).set_axis(
        label_index(series), axis=1
    )


def _state(column: Column, label: Hashable) -> Hashable:
    state = column.label_for(str(label))
    if column.code(state) is not None:
        return state
    return None if str(label).lower() in MISSING_NUMBERS - {"none"} else label
