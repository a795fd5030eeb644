"""`read_table`: any table file to a DataFrame, with no cleaning."""

import io
import os
import re
from collections.abc import Collection, Hashable, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.io.encodings import as_utf8
from pgm_bayes.io.sources import Source, folder_at, read_bytes, reading, suffix_of
from pgm_bayes.io.tables.arff import parse_arff
from pgm_bayes.io.tables.column_types import ColumnTyper
from pgm_bayes.io.tables.delimited import read_delimited
from pgm_bayes.io.tables.excel import read_workbook
from pgm_bayes.io.tables.header import HeaderOption
from pgm_bayes.io.tables.parquet import ParquetTable

MAX_TABLE_BYTES = 2**32
_ARFF = re.compile(rb"(?:\s++|%[^\n]*+)*+@relation\s", re.IGNORECASE)


def read_table(
    path: Source,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    header: int | str | None = "auto",
    decimal: str | None = None,
    date_order: str | None = None,
    missing_values: Collection[str | float] | None = None,
    sheet: str | int | None = None,
    text: Collection[Hashable] = (),
    schema: Mapping[Hashable, Column] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, ARFF, xlsx or Parquet file, gzipped or not, as people save them.

    The options are found from the file. Where it leaves doubt, an error or a warning names the one
    that settles it.

    Parameters
    ----------
    path : str, path or open file
        "-" is standard input. A folder is read as one table of Parquet files.
    encoding : str, optional
        UTF-8, UTF-16, GBK, Big5 and Windows-1252 are recognised.
    separator : str, optional
        One character, or "tab" or "space".
    header : int or None, optional
        The row that names the columns, from 0; None if there is none.
    decimal : {".", ","}, optional
    date_order : {"dmy", "mdy", "ymd"}, optional
        How dates such as 03/11/23 are written; they then become datetimes. By default they stay
        text, and `fit` finds each column's order.
    missing_values : list of str or numbers, optional
        The cells that are missing, beside blank ones, in any format. Numbers match by value. The
        default for text and workbooks is "?" in any column, and "NA" and the like among numbers.
    sheet : str or int, optional
    text : list, optional
        Columns to keep exactly as written.
    schema : Schema, optional
        A fitted model's ``schema_``. Cells are matched to its states, as "1.0" is to 1.

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    PgmBayesError
        If the file is absent or damaged, or a row has more cells than the header.
    TooLargeError
        If it has over 4 GB, 2**31 cells or 100,000 columns of text.

    Examples
    --------
    >>> _ = open("melons.csv", "wb").write("色泽;密度\\n青绿;0,697\\n乌黑;?\\n".encode("gbk"))
    >>> pb.read_table("melons.csv").to_dict("list")
    {'色泽': ['青绿', '乌黑'], '密度': [0.697, nan]}
    """
    typer = ColumnTyper(decimal, missing_values, text, schema, date_order)
    with reading(path):
        if folder := folder_at(path):
            return typer.finished(_read_parquet(folder, typer))
        content = read_bytes(path, MAX_TABLE_BYTES)
        layout = ReadOptions(encoding, separator, header, sheet)
        return parse_table(content, format_of(path, content), layout, typer)


class ReadOptions(NamedTuple):
    """The options that say where a file's cells are."""

    encoding: str | None = None
    separator: str | None = None
    header: HeaderOption = "auto"
    sheet: str | int | None = None


def format_of(path: Source, head: bytes) -> str:
    """Tell "parquet", "xlsx", "arff" or "text" by a file's name and its first bytes."""
    suffix = suffix_of(path) if isinstance(path, str | os.PathLike) else ""
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise PgmBayesError("This is an old or a locked Excel file. Save it as xlsx or CSV.")
    if suffix in ("parquet", "xlsx", "arff"):
        return suffix
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if head.startswith(b"PK\x03\x04"):
        return "xlsx"
    return "arff" if _ARFF.match(head) else "text"


def parse_table(content: bytes, form: str, layout: ReadOptions, typer: ColumnTyper) -> pd.DataFrame:
    """The table in a whole file's content."""
    if form == "parquet":
        frame = _read_parquet(io.BytesIO(content), typer)
    elif form == "xlsx":
        frame = typer.frame(read_workbook(content, layout.sheet, layout.header, typer.hints))
    elif _ARFF.match(content := as_utf8(content, layout.encoding)) or form == "arff":
        frame = parse_arff(content.decode(), typer.verbatim)
    else:
        grid = read_delimited(
            content, layout.separator, layout.header, typer.hints, typer.may_parse
        )
        frame = typer.frame(grid)
    return typer.finished(frame)


def _read_parquet(source: Path | io.BytesIO, typer: ColumnTyper) -> pd.DataFrame:
    table, parts = ParquetTable.open(source, typer.verbatim)
    return table.whole(parts)
