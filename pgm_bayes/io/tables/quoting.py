"""What quotes mean in delimited text, where the parsers would take every one for syntax."""

import re
from collections.abc import Iterator

import numpy as np

from pgm_bayes.errors import TooLargeError, warn
from pgm_bayes.io.tables.cell_types import ABSENT

# Files with these separators seldom quote their cells.
UNQUOTED = ("\t", "|")
MAX_RECORD_BYTES = 2**27
# Text up to a quote that opens a cell and is not closed. A quote within a cell is plain text.
_CLOSED = re.compile(rb'(?:[^"]++|(?<=[^,;|\t \r\n])"|"(?:[^"]++|"")*+")*+')
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
_BARE_VALUES = {"na", "nan", "inf", "true", "false"}


def quotes_labels(head: str, separator: str) -> bool:
    """Whether some text is quoted that need not be, and no word below the first quote is bare."""
    if '"' not in head:
        return False
    special = re.compile(rf'[{re.escape(separator)}"\r\n]')
    if all(special.search(match[0][1:-1]) for match in _QUOTED.finditer(head)):
        return False
    rest = _QUOTED.sub("", head[head.index('"') :])
    cells = map(str.strip, set(special.split(rest)))
    return not any(cell[:1].isalpha() and cell.lower() not in _BARE_VALUES for cell in cells)


def with_bare_na_absent(text: bytes, separator: str) -> bytes:
    """The text with `ABSENT` for each cell that is an unquoted NA, as R writes a missing one."""
    if b"NA" not in text:
        return text
    characters = np.frombuffer(bytearray(b"\n" + text + b"\n"), np.uint8)
    starts = np.flatnonzero(characters == ord("N"))
    starts = starts[characters[starts + 1] == ord("A")]
    ends = list(f"{separator}\r\n ".encode())
    starts = starts[np.isin(characters[starts - 1], ends) & np.isin(characters[starts + 2], ends)]
    n_quotes_before = np.searchsorted(np.flatnonzero(characters == ord('"')), starts)
    starts = starts[n_quotes_before % 2 == 0]
    characters[starts], characters[starts + 1] = ABSENT.encode()
    return characters[1:-1].tobytes()


def with_stray_quotes_as_text(text: bytes, separator: str, width: int) -> bytes:
    """The text with each cell quoted properly whose first quote is only part of its words.

    Such a quote would swallow the rows up to the next one. It is told by its line, which is a whole
    row of `width` cells as it stands, while the quote is not closed at the end of a cell, or
    encloses other whole rows.
    """
    mark = separator.encode()
    ends = re.escape(mark) + rb"\r\n"
    closing = rb'"(?= *+(?:[%s]|\Z))' % ends
    # Up to the next cell that opens with a quote and does not close it at its end, on its line.
    plain = re.compile(rb'(?:[^"]++|(?<=[^%s])"|"(?:[^"\r\n]++|"")*+%s)*+' % (ends, closing))
    quoted_cell = re.compile(rb'"(?:[^"]++|"")*+%s' % closing)
    bare_cell = re.compile(rb"[^%s]*+" % ends)
    line_end = b"\n" if b"\n" in text else b"\r"
    pieces = []
    copied = start = 0
    has_warned = False
    while (start := _end_of(plain, text, start)) < len(text):
        quoted = quoted_cell.match(text, start)
        lines = _lines_around(text, start, quoted.end() if quoted else start, line_end)
        is_stray = all(line.count(mark) == width - 1 for line in lines if line.strip())
        if separator not in UNQUOTED and is_stray:  # There, RFC 4180 has the last word.
            if quoted and width > 1 and not has_warned:
                has_warned = True
                line_number = text.count(b"\n", 0, start) + 1
                warn(
                    f"The quote on line {line_number} joins {len(lines)} lines into one row, though each "
                    "looks like a row. If they are rows, remove that quote."
                )
            is_stray = not quoted and text.find(b'"', start + 1) > 0
        elif quoted and width == 1:
            is_stray = False
        if is_stray:
            stop = _end_of(bare_cell, text, start)
            pieces += [text[copied:start], b'"', text[start:stop].replace(b'"', b'""'), b'"']
            copied = start = stop
        else:
            start = quoted.end() if quoted else start + 1
    return b"".join([*pieces, text[copied:]]) if pieces else text


def _end_of(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _lines_around(text: bytes, start: int, stop: int, line_end: bytes) -> list[bytes]:
    """The whole lines that hold a stretch of the text."""
    last = text.find(line_end, stop)
    return text[text.rfind(line_end, 0, start) + 1 : last if last >= 0 else None].splitlines()


def whole_records(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The same text, cut only at line ends that are not within quotes."""
    # Arrow's streaming reader ends for good at a short row, and pandas' pads it without a warning,
    # so the text is cut here and each chunk is split as a whole file would be.
    rest = b""
    for block in blocks:
        content = rest + block
        end = _last_record_end(content)
        rest = content[end:]
        if len(rest) > MAX_RECORD_BYTES:
            raise TooLargeError(
                f"A row passes {MAX_RECORD_BYTES:,} bytes. A quote may be left open."
            )
        if end and not content.isspace():
            yield content[:end]
    if rest.strip(b"\x1a \t\r\n"):
        yield rest


def _last_record_end(content: bytes) -> int:
    end = len(content)
    while True:
        end = content.rfind(b"\n", 0, end) + 1 or content.rfind(b"\r", 0, end) + 1
        if b'"' not in content or content.count(b'"', 0, end) % 2 == 0:
            return end
        closed = _CLOSED.match(content, 0, end)
        if closed is None or closed.end() == end:
            return end
        end = closed.end()
