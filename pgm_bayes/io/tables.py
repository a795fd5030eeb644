"""`read_table`: any table file to a DataFrame, with no cleaning."""

import io
import os
import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pgm_bayes.data.column import MISSING_NUMBERS, Column, factorize, label_index
from pgm_bayes.errors import PgmBayesError, TooLargeError, listed, not_found, shown, warn
from pgm_bayes.io.arff import parse_arff
from pgm_bayes.io.cells import TEXT, Cells, is_parsed, looks_numeric
from pgm_bayes.io.delimited import Grid, read_delimited
from pgm_bayes.io.encodings import as_utf8
from pgm_bayes.io.text import read_bytes, reading, suffix_of
from pgm_bayes.io.workbooks import read_workbook
from pgm_bayes.runtime.threads import in_threads

MAX_TABLE_BYTES, MAX_TABLE_CELLS = 2**32, 2**31
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|[合总總][计計])[:：]?")
_ARFF = re.compile(rb"(?:\s++|%[^\n]*+)*+@relation\s", re.IGNORECASE)


def read_table(
    path: Any,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    header: int | str | None = "auto",
    decimal: str | None = None,
    missing_values: Collection[str] | None = None,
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
        "-" is standard input.
    encoding : str, optional
        UTF-8, UTF-16, GBK, Big5 and Windows-1252 are recognised.
    separator : str, optional
        One character, or "tab" or "space".
    header : int or None, optional
        The row that names the columns, from 0; None if there is none.
    decimal : {".", ","}, optional
    missing_values : list of str, optional
        The cells that are missing, beside blank ones. The default is "?" in any column, and "NA"
        and the like among numbers.
    sheet : str or int, optional
    text : list, optional
        Columns to keep exactly as written.
    schema : Schema, optional
        A fitted model's ``schema_``. Cells are matched to its states, as "1.0" is to 1.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> _ = open("melons.csv", "wb").write("色泽;密度\\n青绿;0,697\\n乌黑;?\\n".encode("gbk"))
    >>> pb.read_table("melons.csv").to_dict("list")
    {'色泽': ['青绿', '乌黑'], '密度': [0.697, nan]}
    """
    if decimal not in (None, ".", ","):
        raise PgmBayesError(f"decimal= must be '.' or ',', not {shown(decimal)}.")
    if missing_values is not None:
        missing_values = (
            [missing_values] if isinstance(missing_values, str) else list(map(str, missing_values))
        )
    known = {str(name): column for name, column in (schema or {}).items()}
    verbatim = {str(name) for name in ([text] if isinstance(text, str) else text)}
    with reading(path):
        content = read_bytes(path, MAX_TABLE_BYTES)
        suffix = suffix_of(path) if isinstance(path, str | os.PathLike) else ""
        if content.startswith(b"\xd0\xcf\x11\xe0"):
            raise PgmBayesError("This is an old or a locked Excel file. Save it as xlsx or CSV.")
        if suffix == "parquet" or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
            frame = _read_parquet(content)
        elif suffix == "xlsx" or content.startswith(b"PK\x03\x04"):
            frame = _typed(
                read_workbook(content, sheet, header), decimal, missing_values, verbatim, known
            )
        else:
            content = as_utf8(content, encoding)
            if suffix == "arff" or _ARFF.match(content):
                frame = parse_arff(content.decode())
            else:
                parse = not (verbatim or known or decimal == "," or missing_values is not None)
                grid = read_delimited(content, separator, header, parse)
                frame = _typed(
                    grid,
                    decimal,
                    missing_values,
                    verbatim,
                    known,
                )
        for name in sorted(verbatim - set(map(str, frame.columns))):
            raise not_found("column", name, frame.columns)
    return conformed(frame, known) if known else frame


def _read_parquet(content: bytes) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        if file.metadata.num_rows * file.metadata.num_columns > MAX_TABLE_CELLS:
            raise TooLargeError(
                f"A table that is read whole may have at most {MAX_TABLE_CELLS:,} cells."
            )
        frame = file.read().to_pandas(date_as_object=False)
    except PgmBayesError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise PgmBayesError(f"This is not a readable Parquet file: {error}") from None
    return frame.reset_index() if any(frame.index.names) else frame


def _typed(
    grid: Grid,
    decimal: str | None,
    missing_values: Any,
    verbatim: set[str],
    known: dict[str, Column],
) -> pd.DataFrame:
    """Drop what is empty, and give each column its type."""
    columns, n_jobs = (
        _without_empty_rows(grid.columns),
        None if len(grid.columns[0]) > 20_000 else 1,
    )
    cells = list(in_threads(lambda column: Cells.of(column, missing_values), columns, n_jobs))
    kept = [
        at
        for at, name in enumerate(grid.names)
        if (isinstance(name, str) and name) or cells[at].text.null_count < len(columns[at])
    ]
    names = [
        f"Unnamed: {place}" if grid.names[at] == "" else grid.names[at]
        for place, at in enumerate(kept)
    ]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise PgmBayesError(
            f"Duplicate column names: {listed(twice)}. If that row is no header, header= settles it."
        )
    last = str(columns[kept[0]][-1].as_py()).strip() if kept and len(columns[0]) > 2 else ""
    if _TOTAL.fullmatch(last) and pc.sum(pc.equal(cells[kept[0]].text, last)).as_py() == 1:
        warn(f"The last row begins with {shown(last)}. If it is a sum and not a case, remove it.")
    proven = {each.marks[0] for each in cells if len(each.marks) == 1 and each.matters}
    doubts: list[str] = []
    series = {}
    for name, at in zip(names, kept):
        each, column = cells[at], known.get(str(name))
        if str(name) in verbatim or (
            column
            and column.kind == "categorical"
            and any(isinstance(s, str) for s in column.states)
        ):
            series[name] = (
                pc.utf8_trim_whitespace(columns[at]).to_pandas().replace("", None)
                if column and "?" in column.code_of
                else each.labels()
            )
            continue
        mark = decimal or (each.marks[0] if len(each.marks) == 1 else ".")
        if decimal is None and len(each.marks) == 2 and each.matters:
            mark = _likely_mark(each, proven, grid.separator, name, doubts)
        series[name] = each.typed(mark)
    if doubts:
        warn(
            f"A mark could be decimal or part thousands: {'; '.join(doubts[:3])}. decimal= settles it."
        )
    if not known:
        labelled = {
            n: cells[at]
            for n, at in zip(names, kept)
            if series[n].dtype.kind == "O" and str(n) not in verbatim
        }
        _warn_of_labels(
            labelled, [cells[at] for n, at in zip(names, kept) if series[n].dtype.kind == "f"]
        )
    return pd.DataFrame(series, copy=False)


def _without_empty_rows(columns: list[Any]) -> list[Any]:
    empty = np.arange(len(columns[0]))
    for column in columns:
        cells = column if len(empty) == len(column) else column.take(empty)
        blank = (
            cells.is_null()
            if is_parsed(cells)
            else pc.equal(pc.utf8_trim_whitespace(cells.cast(TEXT)), "")
        )
        empty = empty[blank.to_numpy()]
        if not len(empty):
            return columns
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
        if len(values) < 10_000 and len(pc.unique(pc.utf8_lower(values))) < len(values):
            folded = Counter(value.lower() for value in values.to_pylist())
            alike.append(
                f"{listed((v for v in values.to_pylist() if folded[v.lower()] > 1), 4)} in {shown(name)}"
            )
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
        warn(f"Labels that differ only in case are kept apart: {'; '.join(alike[:5])}.")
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


def conformed(frame: pd.DataFrame, known: Mapping[str, Column]) -> pd.DataFrame:
    """The table in a model's own names and states, where only their spelling differs."""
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
