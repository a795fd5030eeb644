"""Excel workbooks, as columns of text in which the numeric cells are marked."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from pgm_bayes.errors import PgmBayesError, TooLargeError, listed, not_found, shown, warn
from pgm_bayes.io.tables.cell_types import ABSENT
from pgm_bayes.io.tables.delimited import Grid, Number, to_grid
from pgm_bayes.io.tables.header import HeaderOption, Hints, Row

MAX_UNPACKED_BYTES = 2**31
MAX_SHEET_CELLS = 2**27


def read_workbook(
    content: bytes, sheet: str | int | None, header: HeaderOption, hints: Hints
) -> Grid:
    """Read a sheet: by default, the first that is not empty. Formulas give their stored values."""
    import openpyxl

    try:
        file = io.BytesIO(content)
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
            raise TooLargeError(f"The workbook unpacks to over {MAX_UNPACKED_BYTES / 2**30:g} GB.")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles that it drops.
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {each.title: each for each in workbook.worksheets}
            filled = [name for name, each in sheets.items() if any(map(any, _values(each)))]
            name = list(sheets)[sheet] if type(sheet) is int and 0 <= sheet < len(sheets) else sheet
            if name is not None and name not in sheets:
                raise not_found("sheet", sheet, sheets)
            rows = _rows(sheets[name or (filled or list(sheets))[0]])
    except PgmBayesError:
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged file.
        cause = type(error).__name__
        raise PgmBayesError(f"This is not a readable xlsx workbook ({cause}).") from None
    if sheet is None and len(filled) > 1:
        others = listed(filled[1:])
        warn(f"Read the sheet {shown(filled[0])}, and not {others}. sheet= chooses another.")
    return to_grid(rows, header, hints, is_sheet=True)


def _values(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Programs declare sizes that are too small, or absurdly large.
    return ([_text(cell) for cell in row] for row in sheet.iter_rows())


def _rows(sheet: Any) -> list[Row]:
    rows = []
    width = 0
    for values in _values(sheet):
        rows.append(values)
        width = max(width, len(values))
        if len(rows) * max(width, 16) > MAX_SHEET_CELLS:
            raise TooLargeError(f"A sheet may have at most {MAX_SHEET_CELLS:,} cells.")
    return [Row(line, cells + [""] * (width - len(cells))) for line, cells in enumerate(rows, 1)]


def _text(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e":
        return ABSENT
    if type(value) in (int, float):
        return Number(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)
