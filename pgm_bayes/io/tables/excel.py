"""Excel workbooks, as columns of text in which the numeric cells are marked."""

import datetime
import io
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from defusedxml.ElementTree import iterparse

from pgm_bayes.errors import PgmBayesError, TooLargeError, listed, not_found, shown, warn
from pgm_bayes.io.tables.cell_types import ABSENT
from pgm_bayes.io.tables.file_kinds import refuse_binary
from pgm_bayes.io.tables.grid import Grid, Number, to_grid
from pgm_bayes.io.tables.header import HeaderOption, Hints, Row, find_header

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

MAX_UNPACKED_BYTES = 2**31
MAX_SHEET_CELLS = 2**27


class Merged(NamedTuple):
    """The rows and the columns of a merged range, from 0. Only its first cell stores its value."""

    rows: range
    columns: range


def read_workbook(
    content: bytes, sheet: str | int | None, header: HeaderOption, hints: Hints
) -> Grid:
    """Read a sheet: by default, the first visible one that is not empty."""
    import openpyxl

    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if "xl/workbook.xml" not in archive.namelist():
            refuse_binary(content)
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise TooLargeError(f"The workbook unpacks to over {MAX_UNPACKED_BYTES / 2**30:g} GB.")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles that it drops.
            workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            chosen, others = _choose_sheet(workbook, sheet)
            rows = _rows(chosen)
        # openpyxl tells neither of these while it streams a sheet.
        xml = archive.read(chosen._worksheet_path)
        awaits_calculation = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        merged, uncalculated = _merges_and_formulas(xml, awaits_calculation)
    except PgmBayesError:
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged file.
        cause = type(error).__name__
        raise PgmBayesError(f"This is not a readable xlsx workbook ({cause}).") from None
    if others:
        warn(
            f"Read the sheet {shown(chosen.title)}, and not {listed(others)}. sheet= chooses another."
        )
    _mark_missing(rows, uncalculated)
    merged = _within(rows, merged)
    if header == "auto":
        merged = _join_header_levels(rows, merged)
    layout = find_header(rows, header, hints)
    _fill(rows, [block for block in merged if block.rows.start >= layout.first_row])
    return to_grid(rows, layout, has_numbers=True)


def _choose_sheet(
    workbook: "Workbook", wanted: str | int | None
) -> tuple["ReadOnlyWorksheet", list[str]]:
    """The sheet to read, and the names of any others that could have been meant."""
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    if type(wanted) is int and 0 <= wanted < len(sheets):
        return workbook.worksheets[wanted], []
    if wanted is not None:
        if wanted not in sheets:
            raise not_found("sheet", wanted, sheets)
        return sheets[wanted], []
    filled = [name for name, sheet in sheets.items() if any(map(any, _values(sheet)))]
    visible = [name for name in filled if sheets[name].sheet_state == "visible"]
    first, *others = visible or filled or list(sheets)[:1]
    return sheets[first], others


def _values(sheet: "ReadOnlyWorksheet") -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Programs declare sizes that are too small, or absurdly large.
    return ([_text(cell) for cell in row] for row in sheet.iter_rows())


def _rows(sheet: "ReadOnlyWorksheet") -> list[Row]:
    rows = []
    width = 0
    for values in _values(sheet):
        rows.append(values)
        width = max(width, len(values))
        if len(rows) * max(width, 16) > MAX_SHEET_CELLS:
            raise TooLargeError(f"A sheet may have at most {MAX_SHEET_CELLS:,} cells.")
    return [Row(line, cells + [""] * (width - len(cells))) for line, cells in enumerate(rows, 1)]


def _text(cell: "ReadOnlyCell") -> str:
    value = cell.value
    if cell.data_type == "e":
        return ABSENT
    if type(value) in (int, float):
        return Number(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if (
        isinstance(value, datetime.timedelta) and value.days > 0
    ):  # Hours go past 24, as in the sheet.
        hours, rest = str(value - datetime.timedelta(value.days)).split(":", 1)
        return f"{24 * value.days + int(hours)}:{rest}"
    return "" if value is None else str(value)


def _merges_and_formulas(xml: bytes, awaits_calculation: bool) -> tuple[list[Merged], list[str]]:
    """A sheet's merged ranges, and the addresses of the formulas that have no result yet.

    A program that writes formulas and cannot calculate them stores nothing, or else a zero for each
    and asks Excel to calculate on loading.
    """
    from openpyxl.utils import range_boundaries

    if not any(tag in xml for tag in (b"mergeCell", b"f>", b"<f ")):
        return [], []
    merged = []
    results: dict[str, str] = {}
    for _, element in iterparse(io.BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            left, top, right, bottom = range_boundaries(element.get("ref"))
            merged.append(Merged(range(top - 1, bottom), range(left - 1, right)))
        elif tag == "c" and element.find("{*}f") is not None and element.get("r"):
            result = element.findtext("{*}v") or ""
            if result or element.get("t") not in ("str", "inlineStr"):  # Empty text is a result.
                results[element.get("r")] = result
        elif tag == "row":
            element.clear()
    if awaits_calculation and set(results.values()) <= {"0", ""}:
        return merged, list(results)
    return merged, [address for address, result in results.items() if not result]


def _mark_missing(rows: list[Row], formulas: list[str]) -> None:
    from openpyxl.utils import coordinate_to_tuple

    for row, column in map(coordinate_to_tuple, formulas):
        if row <= len(rows) and column <= len(rows[row - 1].cells):
            rows[row - 1].cells[column - 1] = ABSENT
    if formulas:
        warn(
            f"{len(formulas):,} formula(s) have no stored value, the first in {formulas[0]}, and count "
            "as missing. Open the workbook in a spreadsheet program and save it, to calculate them."
        )


def _within(rows: list[Row], merged: list[Merged]) -> list[Merged]:
    """The parts of the ranges that lie among the sheet's cells."""
    height, width = len(rows), len(rows[0].cells) if rows else 0
    clipped = [
        Merged(range(height)[down.start : down.stop], range(width)[across.start : across.stop])
        for down, across in merged
    ]
    if sum(len(down) * len(across) for down, across in clipped) > height * width:
        raise PgmBayesError("This is not a readable xlsx workbook: its merged ranges overlap.")
    return [block for block in clipped if block.rows and block.columns]


def _fill(rows: list[Row], merged: list[Merged]) -> None:
    """Give every cell of each range its value. A range across a row of its own is a heading or note."""
    n_filled = [sum(map(bool, row.cells)) for row in rows] if merged else []
    continued = {row for down, _ in merged for row in down[1:]}
    for down, across in merged:
        if len(across) > 1 and n_filled[down.start] == 1 and down.start not in continued:
            continue
        value = rows[down.start].cells[across.start]
        for row, column in itertools.product(down, across):
            rows[row].cells[column] = value


def _join_header_levels(rows: list[Row], merged: list[Merged]) -> list[Merged]:
    """Make one row of a header in which "score" is merged above "math" and "art".

    The columns are then "score math" and "score art". Gives the ranges that are left.
    """
    # Titles have one cell to a row.
    top = next((n for n, row in enumerate(rows[:-2]) if sum(map(bool, row.cells)) > 1), None)
    if top is None:
        return merged
    upper, lower, first_case = (row.cells for row in rows[top : top + 3])
    in_header = [block for block in merged if block.rows.start == top]
    groups = [block.columns for block in in_header if len(block.rows) == 1]
    has_subheadings = any(all(lower[column] for column in group) for group in groups)
    if not has_subheadings or any(isinstance(cell, Number) for cell in upper):
        return merged
    spans_both = any(len(block.rows) == 2 for block in in_header)
    tops_numbers = any(isinstance(cell, Number) for cell in first_case) and not any(
        isinstance(cell, Number) for cell in lower
    )
    if not (spans_both or tops_numbers):
        return merged
    _fill(rows, in_header)
    lower[:] = [" ".join(dict.fromkeys(filter(None, levels))) for levels in zip(upper, lower)]
    upper[:] = [""] * len(upper)
    return [block for block in merged if block.rows.start != top]
