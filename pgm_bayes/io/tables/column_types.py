"""From columns of text to a typed DataFrame, by the user's options or a model's schema."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pgm_bayes.data.cells.dates import ORDERS
from pgm_bayes.data.cells.labels import factorize, label_index
from pgm_bayes.data.cells.numerals import MISSING_NUMBERS
from pgm_bayes.data.column import Column
from pgm_bayes.data.tables.frames import declared_in
from pgm_bayes.errors import PgmBayesError, check_choice, listed, not_found, shown, warn
from pgm_bayes.io.tables.cell_types import (
    ABSENT,
    MISSING_ANYWHERE,
    Cells,
    is_parsed,
    looks_measured,
    nulled,
)
from pgm_bayes.io.tables.date_order import with_ordered_dates
from pgm_bayes.io.tables.delimited import Grid
from pgm_bayes.io.tables.header import Hints
from pgm_bayes.io.tables.missing_values import without_missing
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.threads import in_threads

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|[合总總][计計])[:：]?")
_THREADED_ROWS = 20_000


class ReadAgain(PgmBayesError):
    """A later chunk shows that earlier ones were misread. The typer keeps what it learned."""


class ColumnTyper:
    """Types the chunks of one file. What one shows of its decimal mark holds for the next."""

    def __init__(
        self,
        decimal: str | None = None,
        missing_values: Collection[str | float] | None = None,
        text: Collection[Hashable] = (),
        schema: Mapping[Hashable, Column] | None = None,
        date_order: str | None = None,
    ) -> None:
        if decimal not in (None, ".", ","):
            raise PgmBayesError(f"decimal= must be '.' or ',', not {shown(decimal)}.")
        if date_order is not None:
            check_choice("date_order", date_order, ORDERS)
        self.date_order = date_order
        self.decimal = decimal
        self.missing_values = None if missing_values is None else _texts(missing_values)
        self.known = {str(name): column for name, column in (schema or {}).items()}
        self.verbatim = set(_texts(text))
        # The columns that stay text, whatever they hold.
        self.labels = set(self.verbatim)
        for name, column in self.known.items():
            if column.kind == "categorical" and any(isinstance(s, str) for s in column.states):
                self.labels.add(name)
        self._as_written = frozenset(self.labels)  # Later chunks add to `labels`.
        self._proven: dict[Hashable, str] = {}
        self._used: dict[Hashable, str] = {}

    @property
    def hints(self) -> Hints:
        """The options that bear on a file's layout."""
        return Hints(self.decimal, self.missing_values or ())

    def may_parse(self, name: Hashable) -> bool:
        """Whether a column of plain numbers may skip being text."""
        return self.decimal != "," and self.missing_values is None and str(name) not in self.labels

    def frame(self, grid: Grid, as_codes: bool = False) -> pd.DataFrame:
        """Drop what is empty, and give each column its type. Labels may come `as_codes`."""
        rows = _filled_rows(grid.columns)
        columns = grid.columns if rows is None else [column.take(rows) for column in grid.columns]
        n_jobs = None if len(columns[0]) > _THREADED_ROWS else 1
        inspect = partial(Cells.of, missing=self.missing_values, as_codes=as_codes)
        found = list(in_threads(inspect, columns, n_jobs))
        named = [isinstance(name, str) and name != "" for name in grid.names]
        kept = [at for at, c in enumerate(found) if named[at] or c.text.null_count < len(c.text)]
        names = [grid.names[at] for at in kept]
        names = [f"Unnamed: {at}" if name == "" else name for at, name in enumerate(names)]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise PgmBayesError(
                f"Duplicate column names: {listed(twice)}. If that row is no header, header= settles it."
            )
        cells = {name: found[at] for name, at in zip(names, kept)}
        if kept and len(columns[0]) > 2:
            _warn_of_total(cells[names[0]].text)
        # A sheet's numeric cells have no decimal mark to find, so only its text cells are asked.
        masks = grid.numeric or {}
        numeric_cells = {
            name: masks[at] if rows is None else masks[at][rows]
            for name, at in zip(names, kept)
            if at in masks
        }
        written = {
            name: inspect(pc.if_else(mask, "", cells[name].text).fill_null(""))
            for name, mask in numeric_cells.items()
        }
        marks = self._marks(cells | written, grid.separator)

        def typed(at: int) -> pd.Series:
            name = names[at]
            column = self.known.get(str(name))
            if str(name) not in self.labels:
                if name in numeric_cells and marks[name] == ",":
                    respelled = inspect(_with_commas(cells[name].text, numeric_cells[name]))
                    return respelled.typed(",") if "," in respelled.marks else cells[name].labels()
                return cells[name].typed(marks[name])
            if column and any(marker in column.code_of for marker in MISSING_ANYWHERE):
                text = pc.utf8_trim_whitespace(columns[kept[at]])
                return nulled(text, ["", ABSENT]).to_pandas()
            return cells[name].labels()

        series = dict(zip(names, in_threads(typed, range(len(names)), n_jobs)))
        if not self.known:
            texts = [n for n in names if series[n].dtype.kind == "O" and str(n) not in self.labels]
            numeric = [cells[n] for n in names if series[n].dtype.kind == "f"]
            _warn_of_labels({name: cells[name] for name in texts}, numeric)
        return pd.DataFrame(series, copy=False)

    def only_markers(self, series: pd.Series) -> bool:
        """Whether all of some text would be missing in a column of numbers."""
        labels = (str(label).lower() for label in series.dropna().unique())
        return self.missing_values is None and all(label in MISSING_NUMBERS for label in labels)

    def finished(
        self, frame: pd.DataFrame, declared: Collection[Hashable] | None = None
    ) -> pd.DataFrame:
        """A table of any format, in the model's own names and states if there is a model.

        Where some categoricals only save room, `declared` names the others.
        """
        if absent := self.verbatim - set(map(str, frame.columns)):
            raise not_found("column", min(absent), frame.columns)
        if self.missing_values:
            frame = without_missing(frame, self.missing_values, self.decimal or ".")
        if self.date_order:
            declared = declared_in(frame) if declared is None else declared
            kept = self._as_written.union(map(str, declared))
            frame = with_ordered_dates(frame, self.date_order, kept, self.labels)
        return _conformed(frame, self.known) if self.known else frame

    def _marks(self, cells: dict[Hashable, Cells], separator: str) -> dict[Hashable, str]:
        """Each column's decimal mark."""
        if self.decimal is not None:
            return dict.fromkeys(cells, self.decimal)
        typed = {name: each for name, each in cells.items() if str(name) not in self.labels}
        marked = {n: each for n, each in typed.items() if each.mark_matters and each.marks}
        for name, each in marked.items():
            mark = each.marks[0]
            if len(each.marks) == 1 and self._proven.setdefault(name, mark) != mark:
                self.labels.add(str(name))
                raise ReadAgain(f"Column {shown(name)} has numbers with both decimal marks.")
        others = set(self._proven.values())
        marks = dict.fromkeys(cells, ".")
        doubts: list[str] = []
        for name, each in marked.items():
            mark = self._proven.get(name) or _likely_mark(each, others, separator, name, doubts)
            earlier = self._used.get(name, mark)
            marks[name] = self._used[name] = mark
            if earlier != mark:
                raise ReadAgain(
                    f"The decimal mark of {shown(name)} shows only late. decimal= settles it."
                )
        if examples := "; ".join(doubts[:3]):
            warn(f"A mark could be decimal or part thousands: {examples}. decimal= settles it.")
        return marks


def _texts(values: Collection[Hashable]) -> list[str]:
    is_single = isinstance(values, str) or not isinstance(values, Iterable)
    return [str(values)] if is_single else list(map(str, values))


def _with_commas(text: pa.ChunkedArray, is_numeric: Array) -> pa.ChunkedArray:
    """A sheet's column, with its numeric cells spelled as its text cells are."""
    return pc.if_else(is_numeric, pc.replace_substring(text, ".", ","), text).fill_null("")


def _warn_of_total(column: pa.ChunkedArray) -> None:
    last = str(column[-1].as_py())
    if _TOTAL.fullmatch(last) and pc.sum(pc.equal(column, last)).as_py() == 1:
        warn(f"The last row begins with {shown(last)}. If it is a sum and not a case, remove it.")


def _blank(cells: pa.ChunkedArray) -> Array:
    blank = cells.is_null() if is_parsed(cells) else pc.equal(pc.utf8_trim_whitespace(cells), "")
    return blank.to_numpy()


def _filled_rows(columns: list[pa.ChunkedArray]) -> Array | None:
    """The positions of the rows that are not all blank, or None if that is every row."""
    if any(is_parsed(column) and not column.null_count for column in columns):
        return None
    empty = np.flatnonzero(_blank(columns[0]))
    for column in columns[1:]:
        if len(empty):
            empty = empty[_blank(column if len(empty) == len(column) else column.take(empty))]
    if not len(empty):
        return None
    kept = np.delete(np.arange(len(columns[0])), empty)
    if len(kept) and (within := np.count_nonzero(empty < kept[-1])):
        warn(
            f"Skipped {within:,} row(s) of nothing but blanks. To keep such a row, put ? in a cell."
        )
    return kept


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
    """Point out labels that are probably typing errors, or missing values by another name."""
    alike = []
    strays = []
    with_na = []
    for name, cells in labelled.items():
        values = cells.unique
        few = values.to_pylist() if len(values) < 10_000 else []
        keys = [unicodedata.normalize("NFKC", value).lower() for value in few]
        if len(folded := Counter(keys)) < len(keys):
            twins = (value for value, key in zip(few, keys) if folded[key] > 1)
            alike.append(f"{listed(twins, 4)} in {shown(name)}")
        first = values[:2000].to_pylist()
        words = [v for v in first if not looks_measured(v) and v.lower() not in cells.markers]
        if 0 < len(words) <= 3 and len(first) >= 5 * len(words) + 5:
            strays.append(f"{listed(words)} in {shown(name)}")
        if "NA" in first and "na" in cells.markers:
            with_na.append(name)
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
    texts = (cells.text for cells in numeric if not is_parsed(cells.text))
    if with_na and any(pc.any(pc.equal(text, "NA")).as_py() for text in texts):
        warn(
            f"NA is missing among numbers, but a label in {listed(with_na)}. If it is missing "
            f"there too, name it in missing_values=."
        )


def _conformed(frame: pd.DataFrame, known: Mapping[str, Column]) -> pd.DataFrame:
    series = {}
    for name, values in frame.items():
        column = known.get(str(name))
        if column is not None and column.kind == "categorical":
            codes, labels = factorize(values)
            if any(column.code(label) is None for label in labels):
                states = label_index([*(_state(column, label) for label in labels), None])
                values = pd.Series(states.to_numpy(object)[codes], frame.index, object)
        series[name if column is None else column.name] = values
    conformed = pd.DataFrame(dict(enumerate(series.values())), copy=False)
    return conformed.set_axis(label_index(series), axis=1)


def _state(column: Column, label: Hashable) -> Hashable:
    """The state that a cell stands for; else None if it means missing; else the cell itself."""
    if column.code(label) is not None:
        return label
    state = column.label_for(str(label))
    if column.code(state) is not None:
        return state
    return None if str(label).lower() in MISSING_NUMBERS - {"none"} else label
