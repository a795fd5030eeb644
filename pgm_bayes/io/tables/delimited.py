"""From delimited text or a sheet to named columns of text: the separator, the header, the rows."""

import contextlib
import csv
import io
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pgm_bayes.errors import PgmBayesError, TooLargeError, listed, shown, warn
from pgm_bayes.io.tables.cell_types import TEXT, likely_type, looks_numeric
from pgm_bayes.runtime.threads import in_threads, row_blocks

MAX_COLUMNS = 100_000
MAX_FILE_CELLS = 2**31
SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)  # The rarer in ordinary text, the earlier.
_SPELLED = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}
_HEAD_BYTES = 2**20
_HEAD_ROWS = 300
_END = "\ue000end"


class Row(NamedTuple):
    """A row's cells, and the line on which it ends."""

    line: int
    cells: list[str]


class Grid(NamedTuple):
    """Columns of text. A name is empty where the header has none."""

    names: list[Hashable]
    columns: list[pa.ChunkedArray]
    separator: str = ""


class Header(NamedTuple):
    """The column names, and the position of the first row of data."""

    names: list[Hashable]
    first_row: int


# The header= option, or the Header that an earlier chunk of the file had.
HeaderOption = int | str | Header | None
MayParse = Callable[[Hashable], bool]


def read_delimited(
    text: bytes, separator: str | None, header: HeaderOption, may_parse: MayParse
) -> Grid:
    """Split UTF-8 text into columns. Those whose name passes `may_parse` may come as numbers."""
    if b"\0" in text[:_HEAD_BYTES]:
        raise PgmBayesError("This is not a text table. Tables are CSV, TSV, ARFF, xlsx or Parquet.")
    if hint := re.match(rb'"?sep=(.)"?(?=[\r\n])', text):  # Excel's way to name the separator.
        separator = separator or hint[1].decode("latin-1")
        text = text[hint.end() :]
    text = text.rstrip(b"\x1a")  # DOS programs end a file with this character.
    head = text[:_HEAD_BYTES].decode("utf-8", "ignore")
    is_large = len(text) > _HEAD_BYTES
    if is_large:  # Drop the cut last line, which would look like a short row.
        head = head[: max(head.rfind("\n"), head.rfind("\r")) + 1] or head
    separator = _SPELLED.get(separator, separator) if separator else _find_separator(head)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise PgmBayesError(
            f"separator= must be one character, or 'tab' or 'space', not {shown(separator)}."
        )
    if is_large and (grid := _read_with_arrow(text, head, separator, header, may_parse)):
        return grid
    return to_grid(list(_rows(text.decode(), separator)), header)._replace(separator=separator)


def _rows(text: str, separator: str, is_head: bool = False) -> Iterator[Row]:
    """Split text into rows. A file's head may end within quotes; a whole file may not."""
    # Arrow cannot pad a short row, skip spaces before a quote or report an unclosed quote, and
    # pandas pads short rows without a warning, so this uses the csv module.
    lines: Iterable[str] = io.StringIO(text, newline="")
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), 2**27))
    # After an unclosed quote, the end mark comes back as part of a cell and not as its own row.
    reader = csv.reader(itertools.chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    line = 0
    try:
        for cells in reader:
            if cells and cells[-1].endswith(_END):
                if cells != [_END] and not is_head:
                    raise PgmBayesError(f"Line {line + 1} opens a quote and does not close it.")
                return
            line = reader.line_num
            yield Row(line, cells)
    except csv.Error as error:
        raise PgmBayesError(f"Line {line + 1} cannot be split into cells: {error}.") from None


def _find_separator(head: str) -> str:
    """The separator under which most rows have one same width, above one."""
    shares: dict[str, float] = {}
    for separator in _SEPARATORS:
        rows = itertools.islice(_rows(head, separator, is_head=True), _HEAD_ROWS)
        widths = [len(row.cells) for row in rows if "".join(row.cells).strip()]
        split = [width for width in widths if width > 1]
        if not split or len(split) < len(widths) / 2:
            continue
        width = _commonest(split)
        count = widths.count(width)
        # Spaces also separate words, so they count only if all rows below any title agree.
        is_even = count == len(widths) - widths.index(width)
        may_have_title = width > 2 and not shares
        if separator != SPACES or count == len(widths) or (is_even and may_have_title):
            shares[separator] = count / len(widths)
    best = max(shares, key=shares.__getitem__, default=",")
    if rivals := [s for s in shares if s not in (best, SPACES) and shares[s] == shares[best]]:
        warn(
            f"Both {best!r} and {rivals[0]!r} split the lines evenly, and the first was used. "
            f"separator= settles it."
        )
    return best


def _commonest(widths: list[int]) -> int:
    return max(statistics.multimode(widths))


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)


def _find_header(rows: list[Row], header: HeaderOption) -> Header:
    if isinstance(header, Header):
        return header
    positions = [at for at, row in enumerate(rows) if _extent(row.cells)]
    filled = [rows[at].cells for at in positions]
    if not filled:
        raise PgmBayesError("The file is empty.")
    if max(map(len, filled)) > MAX_COLUMNS:
        raise TooLargeError(f"A table may have at most {MAX_COLUMNS:,} columns.")
    width = _commonest([len(cells) for cells in filled])
    if header is None:
        return Header(list(range(width)), 0)
    if header != "auto":
        if type(header) is not int or not 0 <= header < len(rows):
            raise PgmBayesError(
                f"header= must be a row's number from 0, or None, not {shown(header)}."
            )
        return Header([cell.strip() for cell in rows[header].cells], header + 1)
    # The later rows show which columns are in use, since the first ones may be titles.
    later = filled[len(filled) // 2 :]
    used = {at for cells in later for at, cell in enumerate(cells[:width]) if cell.strip()} or {0}
    candidates = range(min(30, len(filled)))
    n_titles = next((k for k in candidates if _could_be_header(filled[k : k + 2], used)), 0)
    if n_titles:
        titles = listed((" ".join(cells).strip() for cells in filled[:n_titles]), 2)
        warn(f"Took {titles} for a title above the header. If that is wrong, header= settles it.")
    names = [cell.strip() for cell in filled[n_titles]]
    body = filled[n_titles + 1 :]
    at = positions[n_titles]
    if len(names) == max(used) and body and body[0][0] == "1":  # R's row numbers have no name.
        return Header(["", *names], at + 1)
    if _is_data(names, body):
        warn(
            "The first row looks like data, so the columns are numbered from 0. If it names "
            "them, pass header=0."
        )
        return Header(list(range(width)), at)
    return Header(list(names), at + 1)


def _could_be_header(pair: list[list[str]], used: set[int]) -> bool:
    """Whether the first of two successive rows names enough of the columns in use."""
    cells, after = pair[0], pair[-1]
    if len(cells) <= max(used):  # Only R's header is shorter than its rows.
        return len(cells) == max(used) == len(after) - 1 and after[0] == "1"
    n_named = sum(bool(cells[at].strip()) for at in used)
    only_index_unnamed = n_named == len(used) - 1 > 0 and not cells[min(used)].strip()
    return only_index_unnamed or (n_named > len(used) / 2 and not cells[0].startswith("# "))


def _is_data(names: list[str], body: list[list[str]]) -> bool:
    """Whether a first row is like the rest: numbers above numbers, and labels that come again."""
    if all(re.fullmatch("[0-9]{1,9}", name) for name in names) and len(names) > 1:
        steps = np.diff([int(name) for name in names])
        if (steps == 1).all() and names not in body:  # Column numbers, or years.
            return False
    numbers = again = 0
    for name, column in zip(names, itertools.zip_longest(*body, fillvalue="")):
        cells = [cell.strip() for cell in column if cell.strip() not in ("", "?")]
        n_numbers = sum(n for cell, n in Counter(cells).items() if looks_numeric(cell))
        numeric = n_numbers > 0.9 * len(cells)
        if numeric and name not in ("", "?") and not looks_numeric(name):
            return False
        numbers += numeric and looks_numeric(name)
        again += not numeric and name in cells
    return numbers + again >= max(2, 0.75 * len(names)) or numbers == len(names)


def to_grid(rows: list[Row], header: HeaderOption) -> Grid:
    """Find the header and turn rows into columns. A short row is padded, with a warning."""
    n_head_rows = _HEAD_ROWS + (header if type(header) is int else 0)
    names, first = _find_header(rows[:n_head_rows], header)
    body = [row for row in rows[first:] if len(row.cells) > 1 or "".join(row.cells).strip()]
    width = len(names)
    needed = max((at + 1 for at, name in enumerate(names) if name != ""), default=0)
    short = [line for line, cells in body if len(cells) < needed and _extent(cells)]
    for line, cells in body:
        if len(cells) > width and _extent(cells) > width:
            raise PgmBayesError(
                f"Line {line} has {_extent(cells)} cells, but the header has {width}. Put quotes round a "
                "cell that holds the separator, or settle the layout with separator= or header=."
            )
    check_cell_count(len(body) * width)
    if short:
        warn(
            f"{len(short):,} row(s) have too few cells, the first on line {short[0]}. The rest "
            f"count as missing."
        )
    columns = list(itertools.zip_longest(*(row.cells for row in body), fillvalue=""))[:width]
    columns += [("",) * len(body)] * (width - len(columns))
    return Grid(names, [pa.chunked_array([pa.array(cells, TEXT)]) for cells in columns])


def check_cell_count(n_cells: int) -> None:
    """Refuse a table that is too large to read whole."""
    if n_cells > MAX_FILE_CELLS:
        raise TooLargeError(
            f"A table that is read whole may have at most {MAX_FILE_CELLS:,} cells."
        )


def _read_with_arrow(
    content: bytes, head: str, separator: str, header: HeaderOption, may_parse: MayParse
) -> Grid | None:
    """The same columns, many times faster, if all the rows are of one width and plainly quoted."""
    quoted = b'"' in content
    if separator == SPACES or (quoted and (content.count(b'"') % 2 or f'{separator} "' in head)):
        return None
    rows = list(itertools.islice(_rows(head, separator, is_head=True), _HEAD_ROWS + 1))[:-1]
    if len(rows) < 3 or (type(header) is int and header >= len(rows)):
        return None
    names, first = _find_header(rows, header)
    n_header_lines = rows[first - 1].line if first else 0
    skipped = itertools.islice(io.StringIO(head, newline=""), n_header_lines)
    keys = list(map(str, range(len(names))))
    body = pa.py_buffer(content)[len("".join(skipped).encode()) :]
    sample = list(zip(*(cells for _, cells in rows[first:] if len(cells) == len(keys))))
    likely = [
        likely_type(set(sample[at]) - {""}) if sample and may_parse(name) else TEXT
        for at, name in enumerate(names)
    ]
    if pa.int64() in likely and _has_padded_code(content, separator):
        likely = [TEXT if kind == pa.int64() else kind for kind in likely]
    read = pyarrow.csv.ReadOptions(column_names=keys, block_size=2**21)
    parse = pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted)
    for kinds in (likely, [TEXT] * len(keys)):
        with contextlib.suppress(pa.ArrowInvalid):
            convert = pyarrow.csv.ConvertOptions(check_utf8=False, null_values=[""])
            convert.column_types = dict(zip(keys, kinds))
            return Grid(names, pyarrow.csv.read_csv(body, read, parse, convert).columns, separator)
    return None


def _has_padded_code(content: bytes, separator: str) -> bool:
    """Whether a cell starts like 01 or 0x1, which Arrow would take for a number."""
    characters = np.frombuffer(content, np.uint8)

    def within(block: slice) -> bool:
        for start in range(block.start, block.stop, 2**18):
            part = characters[start : start + 2**18 + 2]
            before, first, second = part[:-2], part[1:-1], part[2:]
            # The codes up to that of the quote include line ends and white space.
            zero = ((before == ord(separator)) | (before <= ord('"'))) & (first == ord("0"))
            digit_or_x = (second - np.uint8(ord("0")) < 10) | (second | 32 == ord("x"))
            if (zero & digit_or_x).any():
                return True
        return False

    return any(in_threads(within, row_blocks(len(content), 2**23), None))
