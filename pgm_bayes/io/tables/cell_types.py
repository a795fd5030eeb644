"""From a column of text to numbers, truth values, dates, durations or labels."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pgm_bayes.data.cells.dates import is_plain_time, plain_times
from pgm_bayes.data.cells.detection import stray_cells
from pgm_bayes.data.cells.numerals import (
    INFINITIES,
    MISSING_NUMBERS,
    NARROW,
    decimal_marks,
    looks_numeric,
    plain_digits,
)
from pgm_bayes.runtime.caching import cached_property

_SAMPLE = 200
_LONGEST_MARKER = max(map(len, MISSING_NUMBERS))
# Stands for a cell that the file itself marks as missing: a sheet's error, or R's bare NA.
ABSENT = "\x01\x01"
# The text that is missing in any column, unless missing_values= is given.
MISSING_ANYWHERE = ("?", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!")
TEXT = pa.large_string()


def likely_type(head: Collection[str]) -> pa.DataType:
    """The Arrow type in which to parse a column that starts like this, or text if there is doubt."""
    marks = decimal_marks(head) if head else []
    if "." in marks and all(cell.lstrip("-").isdigit() for cell in head):
        return pa.int64()
    if marks == ["."]:
        return pa.float64()
    return TEXT


def is_parsed(column: pa.ChunkedArray) -> bool:
    """Whether a column holds numbers already."""
    return column.type in (pa.int64(), pa.float64())


@dataclass
class Cells:
    """One column, trimmed, with nulls for the cells that are missing in any column."""

    text: pa.ChunkedArray
    markers: Collection[str]  # Those that are missing only among numbers, in lower case.
    marks: list[str] = field(default_factory=list)  # The decimal marks under which all are numbers.
    mark_matters: bool = False  # Whether those marks give different numbers.
    plain: pa.ChunkedArray | None = None  # The numbers, if Arrow could read them as they are.
    coded: pa.DictionaryArray | None = None  # The text as codes, if that was asked for.

    @classmethod
    def of(cls, column: pa.ChunkedArray, missing: Collection[str] | None, as_codes: bool) -> Self:
        """Inspect a column. With `as_codes`, labels that repeat become a categorical."""
        markers = MISSING_NUMBERS if missing is None else frozenset()
        absent = ["", ABSENT, *(MISSING_ANYWHERE if missing is None else missing)]
        if is_parsed(column):
            if (cells := cls(column, markers))._accept(column):
                return cells
            column = pc.cast(column, TEXT).fill_null("")
        cells = cls(column, markers)
        head = [cell.strip() for cell in pc.unique(column[:_SAMPLE]).to_pylist()]
        if missing is None and cells._read_plainly(cells.text, head):
            return cells  # A clean column of numbers needs no other pass.
        # A few different values may show that nothing needs trimming or is missing.
        repeats = len(head) < min(_SAMPLE, len(column)) / 4
        if repeats and as_codes:
            cells.coded = column.dictionary_encode().combine_chunks()
            cells.unique = cells.coded.dictionary
        values = cells.distinct() if repeats and len(cells.unique) < 10 * _SAMPLE else [""]
        if any(value != value.strip() or value in absent for value in values):
            cells = cls(nulled(pc.utf8_trim_whitespace(cells.text), absent), markers)
        head = [cell for cell in head if cell not in absent]
        head_markers = {cell for cell in head if cell.lower() in markers}
        head = [cell for cell in head if cell not in head_markers]
        if not all(map(looks_numeric, head)):
            return cells
        if not cells._read_plainly(nulled(cells.text, head_markers), head):
            # Infinity fits either mark, and with no other number beside it "inf" is a label.
            values = [
                value.translate(NARROW)
                for value in cells._values()
                if value.lower() not in INFINITIES
            ]
            cells.marks = decimal_marks(values) if values else []
            cells.mark_matters = any("." in value or "," in value for value in values)
        return cells

    def _read_plainly(self, text: pa.ChunkedArray, head: list[str]) -> bool:
        """Let Arrow read the numbers, unless the first of them leave any doubt."""
        kind = likely_type(head)
        if kind == TEXT:
            return False
        try:
            numbers = pc.cast(text, kind)
        except pa.ArrowInvalid:
            return False
        if kind == pa.int64():
            padded = pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1))
            if pc.any(padded).as_py():
                return False
        return self._accept(numbers)

    def _accept(self, numbers: pa.ChunkedArray) -> bool:
        """Take these numbers, unless missing cells would force long whole ones into floats."""
        whole = numbers.type == pa.int64()
        if whole and numbers.null_count and (pc.max(pc.abs(numbers)).as_py() or 0) > 2**53:
            return False
        self.plain = numbers
        self.marks = [".", ","] if whole else ["."]
        self.mark_matters = not whole
        return True

    def _values(self) -> list[str]:
        return [value for value in self.distinct() if value.lower() not in self.markers]

    @cached_property
    def unique(self) -> pa.Array:
        """Each different cell, as an Arrow array."""
        return pc.unique(self.text).drop_null()

    def distinct(self) -> list[str]:
        """Each different cell."""
        return self.unique.to_pylist()  # type: ignore[no-any-return]

    def used_markers(self) -> set[str]:
        """The markers, as they are written, that stand among this column's numbers."""
        if not self.marks or is_parsed(self.text):
            return set()
        if self.plain is None:
            return {cell for cell in self.distinct() if cell.lower() in self.markers}
        if self.plain.null_count == self.text.null_count and self.plain.type == pa.int64():
            return set()
        unread = self.text.filter(self.plain.is_null(nan_is_null=True))
        return set(pc.unique(unread).drop_null().to_pylist())

    def markers_among_labels(self) -> set[str]:
        """The cells of a column of text that would be missing among numbers."""
        short = self.unique.filter(pc.less_equal(pc.binary_length(self.unique), _LONGEST_MARKER))
        is_marker = pc.is_in(pc.utf8_lower(short), pa.array(list(self.markers), TEXT))
        return set(short.filter(is_marker).to_pylist())

    def strays(self) -> list[Hashable]:
        """The few cells, if there are such, that keep the column from being numbers."""
        if self.marks or self.text.null_count == len(self.text):
            return []
        head = pc.unique(self.text[:_SAMPLE]).drop_null().to_pylist()
        if sum(map(looks_numeric, head)) < len(head) / 2:
            return []
        counted = pc.value_counts(self.text.drop_null())
        return stray_cells(counted.field("values").to_pylist(), counted.field("counts").to_numpy)

    def without(self, markers: Collection[str]) -> "Cells":
        """A column of text in which these cells are missing too."""
        if self.coded is not None and set(markers).isdisjoint(self.markers_among_labels()):
            return self
        text = nulled(self.text, markers)
        if text is self.text:
            return self
        coded = None if self.coded is None else text.dictionary_encode().combine_chunks()
        return Cells(text, self.markers, coded=coded)

    def labels(self) -> pd.Series:
        """The column as text."""
        return (self.text if self.coded is None else self.coded).to_pandas()

    def typed(self, mark: str) -> pd.Series:
        """The column in the type that all its cells have."""
        if self.text.null_count == len(self.text):
            return pd.Series(float("nan"), range(len(self.text)))
        if mark in self.marks:
            return self._numbers(mark) if self.plain is None else self.plain.to_pandas()
        head = pc.unique(self.text[:_SAMPLE]).drop_null().to_pylist()
        head = [cell for cell in head if cell.lower() not in self.markers]
        if not all(cell.lower() in ("true", "false") or is_plain_time(cell) for cell in head):
            return self.labels()
        values = self._values()
        if values and all(value.lower() in ("true", "false") for value in values):
            true = [value for value in values if value.lower() == "true"]
            if len(values) == len(self.unique) == 2 and len(true) == 1:  # Faster than a look-up.
                return pc.equal(self.text, true[0]).to_pandas()
            return self._mapped({value: value in true for value in values}, pa.bool_())
        if values and (times := plain_times(values)) is not None:
            return self._mapped(dict(zip(values, times)), pa.from_numpy_dtype(times.dtype))
        return self.labels()

    def _numbers(self, mark: str) -> pd.Series:
        plain = {cell: plain_digits(cell, mark) for cell in self._values()}
        if not all(text.lstrip("+-").isdigit() for text in plain.values()):
            return self._mapped({cell: float(text) for cell, text in plain.items()}, pa.float64())
        if all(len(text) < 25 and abs(int(text)) <= 2**53 for text in plain.values()):
            return self._mapped({cell: int(text) for cell, text in plain.items()}, pa.int64())
        return self.labels()  # As floats, different codes of this length could become equal.

    def _mapped(self, values: dict[str, object], kind: pa.DataType) -> pd.Series:
        positions = pc.index_in(self.text, pa.array(list(values), TEXT))
        return pa.array(list(values.values()), kind).take(positions).to_pandas()


def nulled(text: pa.ChunkedArray, absent: Collection[str]) -> pa.ChunkedArray:
    """The column with a null for each of these cells."""
    mask = pc.is_in(text, pa.array(list(absent), TEXT))
    return pc.if_else(mask, pa.scalar(None, TEXT), text) if pc.any(mask).as_py() else text
