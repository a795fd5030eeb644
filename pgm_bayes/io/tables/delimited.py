"""From delimited text or a sheet to named columns of text: the separator, the header, the rows."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pgm_bayes.errors import PgmBayesError, TooLargeError, listed, shown, warn
from pgm_bayes.io.tables.cell_types import TEXT, likely_type, looks_numeric
from pgm_bayes.runtime.threads import in_threads, row_blocks

MAX_COLUMNS = 100_000
SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)  # The rarer in ordinary text, the earlier.
_SPELLED = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}
_HEAD_BYTES, _HEAD_ROWS = 2**20, 300
_END = "\ue000end"

Row = tuple[int, list[str]]  # The line on which it ends, and its cells.


class Grid(NamedTuple):
    """Columns of text. A name is empty where the header has none."""

    names: list[Any]
    columns: list[Any]
    separator: str = ""


class Names(list[Any]):
    """As a header: the names are known already, and the text is all rows."""


def read_delimited(
    content: bytes, separator: str | None, header: Any, parse: Callable[[Any], bool]
) -> Grid:
    """Split UTF-8 text into columns. Those whose name passes `parse` may come as numbers."""
    if b"\0" in content[:_HEAD_BYTES]:
        raise PgmBayesError("This is not a text table. Tables are CSV, TSV, ARFF, xlsx or Parquet.")
    if hint := re.match(rb'"?sep=(.)"?(?=[\r\n])', content):  # Excel's own way to say.
        separator, content = separator or hint[1].decode("latin-1"), content[hint.end() :]
    content = content.rstrip(b"\x1a") if content.endswith(b"\x1a") else content
    head = content[:_HEAD_BYTES].decode("utf-8", "ignore")
    if len(content) > _HEAD_BYTES:  # Half a line would pass for a short row.
        head = head[: max(head.rfind("\n"), head.rfind("\r")) + 1] or head
    separator = _SPELLED.get(separator, separator) if separator else _find_separator(head)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise PgmBayesError(
            f"separator= must be one character, or 'tab' or 'space', not {shown(separator)}."
        )
    if len(content) > _HEAD_BYTES and (
        grid := _read_regular(content, head, separator, header, parse)
    ):
        return grid
    return to_grid(_rows(content.decode(), separator), header)._replace(separator=separator)


def _rows(text: str, separator: str, whole: bool = True) -> Iterator[Row]:
    lines: Iterable[str] = io.StringIO(text, newline="")
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), 2**27))
    # A quote that never closes swallows the end mark.
    reader, line = (
        csv.reader(itertools.chain(lines, [_END]), delimiter=separator, skipinitialspace=True),
        0,
    )
    try:
        for cells in reader:
            if cells and cells[-1].endswith(_END):
                if cells != [_END] and whole:
                    raise PgmBayesError(f"Line {line + 1} opens a quote and does not close it.")
                return
            line = reader.line_num
            yield line, cells
    except csv.Error as error:
        raise PgmBayesError(f"Line {line + 1} cannot be split into cells: {error}.") from None


def _find_separator(head: str) -> str:
    """The separator under which most rows have one same width, above one."""
    shares: dict[str, float] = {}
    for separator in _SEPARATORS:
        rows = [
            cells
            for _, cells in itertools.islice(_rows(head, separator, False), _HEAD_ROWS)
            if "".join(cells).strip()
        ]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        if widths and widths.total() >= len(rows) / 2:
            width, count = max(widths.items(), key=lambda pair: pair[::-1])
            # Spaces also part words: they count only if no line of the table proper disagrees.
            body = rows[[len(cells) for cells in rows].index(width) :]
            if separator != SPACES or (
                len(body) == count and (count == len(rows) or (width > 2 and not shares))
            ):
                shares[separator] = count / len(rows)
    best = max(shares, key=shares.__getitem__, default=",")
    if rivals := [s for s in shares if s not in (best, SPACES) and shares[s] == shares[best]]:
        warn(
            f"Both {best!r} and {rivals[0]!r} split the lines evenly, and the first was used. "
            f"separator= settles it."
        )
    return best


def _extent(cells: list[str]) -> int:
    return max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)


def _find_header(rows: list[Row], header: Any) -> tuple[list[Any], int]:
    """The names, and the position of the first row of data."""
    if isinstance(header, Names):
        return header, 0
    filled = [(at, cells) for at, (_, cells) in enumerate(rows) if _extent(cells)]
    if not filled:
        raise PgmBayesError("The file is empty.")
    width = max(Counter(len(cells) for _, cells in filled).items(), key=lambda pair: pair[::-1])[0]
    if max(len(cells) for _, cells in filled) > MAX_COLUMNS:
        raise TooLargeError(f"A table may have at most {MAX_COLUMNS:,} columns.")
    if header is None:
        return list(range(width)), 0
    if header != "auto":
        if type(header) is not int or not 0 <= header < len(rows):
            raise PgmBayesError(
                f"header= must be a row's number from 0, or None, not {shown(header)}."
            )
        return [cell.strip() for cell in rows[header][1]], header + 1
    used = sorted(
        {
            at
            for _, cells in filled[len(filled) // 2 :]
            for at, cell in enumerate(cells)
            if cell.strip() and at < width
        }
        or {0}
    )
    extent = used[-1] + 1
    place = next(
        (k for k in range(min(30, len(filled))) if _could_be_header(filled[k : k + 2], used)), 0
    )
    if place:
        titles = listed((" ".join(cells).strip() for _, cells in filled[:place]), 2)
        warn(f"Took {titles} for a title above the header. If that is wrong, header= settles it.")
    (at, cells), body = filled[place], [cells for _, cells in filled[place + 1 :]]
    names: list[Any] = [cell.strip() for cell in cells]
    if (
        len(names) == extent - 1 and body and body[0][0] == "1"
    ):  # R writes row numbers with no name.
        return ["", *names], at + 1
    if _is_data(names, body):
        warn(
            "The first row looks like data, so the columns are numbered from 0. If it names "
            "them, pass header=0."
        )
        return list(range(width)), at
    return names, at + 1


def _could_be_header(pair: list[tuple[int, list[str]]], used: list[int]) -> bool:
    cells, after = pair[0][1], pair[-1][1]
    named = sum(bool(cells[at].strip()) for at in used if at < len(cells))
    if len(cells) == used[-1] == len(after) - 1 and after[0] == "1":
        return True
    only_index_unnamed = (
        named == len(used) - 1 > 0 and not cells[used[0]].strip()
        if len(cells) > used[-1]
        else False
    )
    return only_index_unnamed or (
        len(cells) > used[-1] and named > len(used) / 2 and not cells[0].startswith("# ")
    )


def _is_data(names: list[str], body: list[list[str]]) -> bool:
    """Whether a first row is like the rest: numbers above numbers, and labels that come again."""
    if all(re.fullmatch("[0-9]{1,9}", name) for name in names) and len(names) > 1:
        steps = np.diff([int(name) for name in names])
        if (steps == 1).all() and names not in body:  # Column numbers, or years.
            return False
    numbers = again = 0
    for name, column in zip(names, itertools.zip_longest(*body, fillvalue="")):
        cells = [cell.strip() for cell in column if cell.strip() not in ("", "?")]
        numeric = bool(cells) and sum(
            n for cell, n in Counter(cells).items() if looks_numeric(cell)
        ) > 0.9 * len(cells)
        if numeric and name not in ("", "?") and not looks_numeric(name):
            return False
        numbers += numeric and looks_numeric(name)
        again += not numeric and name in cells
    return numbers + again >= max(2, 0.75 * len(names)) or numbers == len(names)


def to_grid(rows: Iterable[Row], header: Any) -> Grid:
    """Find the header and square the rows off. A short row is padded, with a warning."""
    rows = list(rows)
    names, first = _find_header(rows[: _HEAD_ROWS + (header if type(header) is int else 0)], header)
    body = [
        (line, cells) for line, cells in rows[first:] if len(cells) > 1 or "".join(cells).strip()
    ]
    width = len(names)
    needed = max((at + 1 for at, name in enumerate(names) if name != ""), default=0)
    short = [line for line, cells in body if len(cells) < needed and _extent(cells)]
    for line, cells in body:
        if len(cells) > width and _extent(cells) > width:
            raise PgmBayesError(
                f"Line {line} has {_extent(cells)} cells, but the header has {width}. Put quotes round a "
                "cell that holds the separator, or settle the layout with separator= or header=."
            )
    if len(body) * width > 2**31:
        raise TooLargeError(f"A table that is read whole may have at most {2**31:,} cells.")
    if short:
        warn(
            f"{len(short):,} row(s) have too few cells, the first on line {short[0]}. The rest "
            f"count as missing."
        )
    columns = itertools.chain(
        itertools.zip_longest(*(cells for _, cells in body), fillvalue=""),
        itertools.repeat([""] * len(body)),
    )
    return Grid(
        names,
        [pa.chunked_array([pa.array(cells, TEXT)]) for cells in itertools.islice(columns, width)],
    )


def _read_regular(
    content: bytes, head: str, separator: str, header: Any, parse: Callable[[Any], bool]
) -> Grid | None:
    """The same columns, many times faster, if all the rows are of one width and plainly quoted."""
    quoted = b'"' in content
    if separator == SPACES or (quoted and (content.count(b'"') % 2 or f'{separator} "' in head)):
        return None
    rows = list(itertools.islice(_rows(head, separator, False), _HEAD_ROWS + 1))[:-1]
    if len(rows) < 3 or (type(header) is int and header >= len(rows)):
        return None
    names, first = _find_header(rows, header)
    skipped = itertools.islice(io.StringIO(head, newline=""), rows[first - 1][0] if first else 0)
    keys = list(map(str, range(len(names))))
    body = pa.py_buffer(content)[len("".join(skipped).encode()) :]
    sample = list(zip(*(cells for _, cells in rows[first:] if len(cells) == len(keys))))
    likely = [
        likely_type(set(sample[at]) - {""}) if sample and parse(name) else TEXT
        for at, name in enumerate(names)
    ]
    if pa.int64() in likely and _has_padded_code(content, separator):
        likely = [TEXT if kind == pa.int64() else kind for kind in likely]
    for kinds in (likely, [TEXT] * len(keys)):
        with contextlib.suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                body,
                pyarrow.csv.ReadOptions(column_names=keys, block_size=2**21),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict(zip(keys, kinds)), null_values=[""]
                ),
            )
            return Grid(names, table.columns, separator)
    return None


def _has_padded_code(content: bytes, separator: str) -> bool:
    """Whether a cell starts like 01 or 0x1, which Arrow would take for a number."""
    characters = np.frombuffer(content, np.uint8)

    def within(block: slice) -> bool:
        for start in range(block.start, block.stop, 2**18):
            part = characters[start : start + 2**18 + 2]
            before, after = part[:-2], part[2:]
            first = ((before == ord(separator)) | (before <= ord('"'))) & (part[1:-1] == ord("0"))
            if (first & ((after - np.uint8(ord("0")) < 10) | (after | 32 == ord("x")))).any():
                return True
        return False

    return any(in_threads(within, row_blocks(len(content), 2**23), None))
