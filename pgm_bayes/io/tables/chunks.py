"""Reading CSV and Parquet files a chunk at a time, in bounded memory."""

import contextlib
import gzip
import itertools
import re
import shutil
import sys
import tempfile
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from pgm_bayes.data.tables.frames import declared_in
from pgm_bayes.data.tables.partitioned_table import PartitionedTable, compact
from pgm_bayes.errors import PgmBayesError, TooLargeError, listed
from pgm_bayes.io.encodings import utf8_blocks
from pgm_bayes.io.sources import folder_at, read_bytes, reading
from pgm_bayes.io.tables.column_types import ColumnTyper, ReadAgain
from pgm_bayes.io.tables.delimited import read_delimited
from pgm_bayes.io.tables.header import Header
from pgm_bayes.io.tables.parquet import ParquetTable
from pgm_bayes.io.tables.read_table import (
    MAX_TABLE_BYTES,
    ReadOptions,
    format_of,
    parse_table,
)
from pgm_bayes.runtime.atomic_write import PathLike
from pgm_bayes.runtime.partitions import LocalParts
from pgm_bayes.runtime.progress import progress

CHUNK_BYTES = 2**24
CHUNK_CELLS = 2**23
MAX_RECORD_BYTES = 2**27
# Text up to a quote that opens a cell and is not closed. A quote within a cell is plain text.
_CLOSED = re.compile(rb'(?:[^"]++|(?<=[^,;|\t \r\n])"|"(?:[^"]++|"")*+")*+')


def read_chunks(path: PathLike, **options: Any) -> Iterator[pd.DataFrame]:
    """A table's rows, chunk by chunk. The options are those of `read_table`."""
    with reading(path), _Source(path, options) as source:
        yield from progress(source.chunks(), "Reading")


def read_any_size(
    path: PathLike, n_jobs: int | None = None, **options: Any
) -> pd.DataFrame | PartitionedTable:
    """A small table as `read_table` gives it, and a large one as partitions on disk."""
    with reading(path), _Source(path, options) as source:
        kinds: dict[Hashable, str] = {}
        while True:
            with contextlib.suppress(ReadAgain):
                chunks = _of_one_type(progress(source.chunks(), "Reading"), source, kinds)
                if (first := next(chunks, None)) is None:
                    raise PgmBayesError("The table has no rows.")
                if source.is_whole:
                    return first
                columns = first.columns
                first = compact(first, columns, n_jobs)
                rest = (compact(chunk, columns, n_jobs) for chunk in chunks)
                parts = LocalParts.stored(itertools.chain([first], rest), n_jobs)
                return PartitionedTable(parts, columns, source.declared, is_stored=True)


def _of_one_type(
    chunks: Iterator[pd.DataFrame], source: "_Source", kinds: dict[Hashable, str]
) -> Iterator[pd.DataFrame]:
    """See that each column of a text file has the type that it would if the file were read whole."""
    typer = source.typer
    undecided = set()
    for chunk in chunks:
        if not source.is_text:
            yield chunk
            continue
        misread = False
        for name, series in chunk.items():
            if str(name) in typer.labels or (series.dtype.kind == "f" and series.isna().all()):
                continue
            kind = "number" if series.dtype.kind in "iuf" else pd.api.types.infer_dtype(series)
            kind = "string" if kind == "categorical" else kind
            if kind == "string" and typer.only_markers(series):
                if name in kinds:
                    chunk[name] = np.nan
                else:
                    undecided.add(name)
                continue
            changed = kinds.setdefault(name, kind) != kind
            misread |= changed or (kind != "string" and name in undecided)
            if changed or kind == "string":
                typer.labels.add(str(name))
        if misread:
            raise ReadAgain
        yield chunk


class _Source(contextlib.ExitStack):
    """An open table that can be read from its start again. A pipe is first copied to disk."""

    def __init__(self, path: PathLike, options: dict[str, Any]) -> None:
        super().__init__()
        layout = {key: options[key] for key in ReadOptions._fields if key in options}
        self.layout = ReadOptions(**layout)
        self.typer = ColumnTyper(**{key: options[key] for key in options if key not in layout})
        self.path = path
        self.declared: frozenset[Hashable] = frozenset()
        self.stream: Any = None
        # Known from the first chunk on: whether it is the only one, and whether it was split text.
        self.is_whole = self.is_text = False

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The table from its start."""
        if folder := folder_at(self.path):
            yield from self._parquet(folder)
            return
        self.stream = self.stream or self._open()
        self.stream.seek(0)
        head = self.stream.read(CHUNK_BYTES)
        form = format_of(self.path, head)
        self.stream.seek(0)
        if form == "parquet":
            yield from self._parquet(self.stream)
        elif form != "text" or len(head) < CHUNK_BYTES:
            self.is_whole = True
            content = read_bytes(self.stream, MAX_TABLE_BYTES)
            yield parse_table(content, form, self.layout, self.typer)
        else:
            self.is_text = True
            yield from self._delimited()

    def _open(self) -> IO[bytes] | gzip.GzipFile:
        path = Path(self.path).expanduser()
        stream = sys.stdin.buffer if self.path == "-" else self.enter_context(path.open("rb"))
        if self.path == "-" or not stream.seekable():
            copy = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(stream, copy)
            stream = copy
            stream.seek(0)
        is_gzipped = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        return gzip.GzipFile(fileobj=stream, mode="rb") if is_gzipped else stream

    def _parquet(self, source: Any) -> Iterator[pd.DataFrame]:
        table, parts = ParquetTable.open(source, self.typer.verbatim)
        if sum(sum(part.sizes) for part in parts) * table.width <= CHUNK_CELLS:
            self.is_whole = True
            yield self.typer.finished(table.whole(parts))
            return
        self.declared = declared_in(table.empty())
        for part in parts:
            for chunk in table.chunks(part, max(1, int(CHUNK_CELLS / table.row_cost))):
                yield self.typer.finished(chunk, self.declared)

    def _block(self) -> bytes:
        """The next bytes, up to a line end: that most often ends a record, which saves a copy."""
        return self.stream.read(CHUNK_BYTES) + self.stream.readline(2**16)  # type: ignore[no-any-return]

    def _delimited(self) -> Iterator[pd.DataFrame]:
        raw = itertools.chain(iter(self._block, b""), [b""])
        separator = self.layout.separator
        header = self.layout.header
        hints = self.typer.hints
        columns = None
        n_lines = 0
        for content in _whole_records(utf8_blocks(raw, self.layout.encoding)):
            try:
                grid = read_delimited(content, separator, header, hints, self.typer.may_parse)
            except PgmBayesError as error:
                raise type(error)(_renumbered(str(error), n_lines)) from None
            frame = self.typer.frame(grid, as_codes=True)
            columns = frame.columns if columns is None else columns
            if late := [name for name in frame.columns if name not in columns]:
                raise PgmBayesError(
                    f"Values first come after line {n_lines:,} in {listed(late)}. Give each column a name."
                )
            separator = grid.separator
            hints = hints._replace(quotes_labels=grid.quotes_labels)
            header = Header(grid.names, first_row=0)
            n_lines += int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
            yield self.typer.finished(frame.reindex(columns=columns), declared=())


def _renumbered(message: str, n_lines: int) -> str:
    return re.sub(r"^Line (\d+)", lambda found: f"Line {int(found[1]) + n_lines}", message)


def _whole_records(blocks: Iterator[bytes]) -> Iterator[bytes]:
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
