"""The one loop that reads a table file: whole, or a chunk at a time in bounded memory."""

import contextlib
import gzip
import io
import itertools
import re
import shutil
import sys
import tempfile
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from pgm_bayes.data.tables.frames import declared_in
from pgm_bayes.data.tables.partitioned_table import PartitionedTable, compact
from pgm_bayes.errors import PgmBayesError, listed
from pgm_bayes.io.encodings import decode, utf8_blocks
from pgm_bayes.io.sources import Source, folder_at, read_bytes, reading
from pgm_bayes.io.tables.arff import parse_arff
from pgm_bayes.io.tables.column_types import ColumnTyper, ReadAgain
from pgm_bayes.io.tables.delimited import read_delimited
from pgm_bayes.io.tables.excel import read_workbook
from pgm_bayes.io.tables.file_kinds import Kind, binary_kind, text_kind
from pgm_bayes.io.tables.header import Header, HeaderOption
from pgm_bayes.io.tables.json_records import read_json_records
from pgm_bayes.io.tables.parquet import ParquetTable
from pgm_bayes.io.tables.quoting import whole_records
from pgm_bayes.io.tables.statistical import read_statistical
from pgm_bayes.runtime.atomic_write import PathLike
from pgm_bayes.runtime.partitions import LocalParts
from pgm_bayes.runtime.progress import progress

MAX_TABLE_BYTES = 2**32
CHUNK_BYTES = 2**24
CHUNK_CELLS = 2**23


class Layout(NamedTuple):
    """The options that say where a file's cells are."""

    encoding: str | None = None
    separator: str | None = None
    header: HeaderOption = "auto"
    sheet: str | int | None = None


class TableReader(contextlib.ExitStack):
    """An open table that can be read from its start again.

    Only delimited text and Parquet come in several chunks, and only if they are large and
    `is_streamed`.
    """

    def __init__(self, path: Source, layout: Layout, typer: ColumnTyper, is_streamed: bool) -> None:
        super().__init__()
        self.path = path
        self.layout = layout
        self.typer = typer
        self.is_streamed = is_streamed
        self._stream: IO[bytes] | None = None
        # Known from the first chunk on: whether it is the only one, whether the file leaves the
        # types to be found from each chunk's text, and which columns it declares as categories.
        self.is_whole = True
        self.is_delimited = False
        self.declared: frozenset[Hashable] = frozenset()

    @classmethod
    def streamed(cls, path: PathLike, options: dict[str, Any]) -> Self:
        """A reader of chunks, from the options of `read_table`."""
        layout = {key: options[key] for key in Layout._fields if key in options}
        typer = ColumnTyper(**{key: options[key] for key in options if key not in layout})
        return cls(path, Layout(**layout), typer, is_streamed=True)

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The table from its start."""
        if folder := folder_at(self.path):
            yield from self._parquet(folder)
            return
        stream = self._rewound()
        head = stream.read(CHUNK_BYTES) if self.is_streamed else stream.read()
        kind = binary_kind(self.path, head, self.layout.encoding)
        if kind == "parquet":
            yield from self._parquet(self._rewound())
            return
        is_large = self.is_streamed and len(head) == CHUNK_BYTES
        if kind is None:
            raw = self._blocks() if is_large else [head]
            blocks = utf8_blocks(raw, self.layout.encoding)
            first = next(blocks) if is_large else b"".join(blocks)
            kind = text_kind(self.path, first)
            if kind == "delimited":
                self.is_whole = not is_large
                self.is_delimited = True
                pieces = whole_records(itertools.chain([first], blocks)) if is_large else [first]
                yield from self._delimited(pieces)
                return
        content = read_bytes(self._rewound(), MAX_TABLE_BYTES) if is_large else head
        yield self.typer.finished(self._whole(kind, content))

    def _whole(self, kind: Kind, content: bytes) -> pd.DataFrame:
        """A table of a kind that cannot be read in chunks."""
        encoding, _, header, sheet = self.layout
        typer = self.typer
        if kind == "xlsx":
            return typer.frame(read_workbook(content, sheet, header, typer.hints))
        if kind == "arff":
            return parse_arff(decode(content, encoding), typer.verbatim)
        if kind == "json":
            return typer.frame(read_json_records(decode(content, encoding)))
        return read_statistical(content, kind, encoding, typer.missing_values)

    def _rewound(self) -> IO[bytes]:
        """The file's bytes, unpacked, from the first."""
        if self._stream is None:
            self._stream = self._open()
        self._stream.seek(0)
        return self._stream

    def _open(self) -> IO[bytes]:
        if not self.is_streamed:
            return io.BytesIO(read_bytes(self.path, MAX_TABLE_BYTES))
        path = Path(cast(PathLike, self.path)).expanduser()
        stream = sys.stdin.buffer if self.path == "-" else self.enter_context(path.open("rb"))
        if self.path == "-" or not stream.seekable():  # A pipe can be read only once.
            copy = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(stream, copy)
            stream = copy
            stream.seek(0)
        is_gzipped = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        return cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb")) if is_gzipped else stream

    def _blocks(self) -> Iterator[bytes]:
        stream = self._rewound()
        # A line end most often ends a record too, which saves a copy.
        while block := stream.read(CHUNK_BYTES) + stream.readline(2**16):
            yield block

    def _parquet(self, source: Path | IO[bytes]) -> Iterator[pd.DataFrame]:
        table, parts = ParquetTable.open(source, self.typer.verbatim)
        n_cells = sum(sum(part.sizes) for part in parts) * table.width
        self.is_whole = not self.is_streamed or n_cells <= CHUNK_CELLS
        if self.is_whole:
            yield self.typer.finished(table.whole(parts))
            return
        self.declared = declared_in(table.empty())
        for part in parts:
            for chunk in table.chunks(part, max(1, int(CHUNK_CELLS / table.row_cost))):
                yield self.typer.finished(chunk, self.declared)

    def _delimited(self, pieces: Iterable[bytes]) -> Iterator[pd.DataFrame]:
        """Each piece of text as a table. The first one settles the layout for the rest."""
        separator = self.layout.separator
        header = self.layout.header
        hints = self.typer.hints
        columns = None
        n_lines = 0
        for text in pieces:
            try:
                grid = read_delimited(text, separator, header, hints, self.typer.may_parse)
            except PgmBayesError as error:
                raise type(error)(_renumbered(str(error), n_lines)) from None
            frame = self.typer.frame(grid, as_codes=not self.is_whole)
            if columns is None:
                columns = frame.columns
            elif late := [name for name in frame.columns if name not in columns]:
                raise PgmBayesError(
                    f"Values first come after line {n_lines:,} in {listed(late)}. Give each column a name."
                )
            else:
                frame = frame.reindex(columns=columns)
            yield self.typer.finished(frame, declared=())
            if not self.is_whole:
                separator = grid.separator
                hints = hints._replace(quotes_labels=grid.quotes_labels)
                header = Header(grid.names, first_row=0)
                n_lines += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _renumbered(message: str, n_lines: int) -> str:
    return re.sub(r"^Line (\d+)", lambda match: f"Line {int(match[1]) + n_lines}", message)


def read_chunks(path: PathLike, **options: Any) -> Iterator[pd.DataFrame]:
    """A table's rows, chunk by chunk. The options are those of `read_table`."""
    with reading(path), TableReader.streamed(path, options) as reader:
        yield from progress(reader.chunks(), "Reading")


def read_any_size(
    path: PathLike, n_jobs: int | None = None, **options: Any
) -> pd.DataFrame | PartitionedTable:
    """A small table as `read_table` gives it, and a large one as partitions on disk."""
    with reading(path), TableReader.streamed(path, options) as reader:
        kinds: dict[Hashable, str] = {}
        while True:
            with contextlib.suppress(ReadAgain):
                chunks = _of_one_type(progress(reader.chunks(), "Reading"), reader, kinds)
                if (first := next(chunks, None)) is None:
                    raise PgmBayesError("The table has no rows.")
                if reader.is_whole:
                    return first
                columns = first.columns
                first = compact(first, columns, n_jobs)
                rest = (compact(chunk, columns, n_jobs) for chunk in chunks)
                parts = LocalParts.stored(itertools.chain([first], rest), n_jobs)
                return PartitionedTable(parts, columns, reader.declared, is_stored=True)


def _of_one_type(
    chunks: Iterator[pd.DataFrame], reader: TableReader, kinds: dict[Hashable, str]
) -> Iterator[pd.DataFrame]:
    """See that each column of a text file has the type that it would if the file were read whole."""
    typer = reader.typer
    undecided = set()
    for chunk in chunks:
        if not reader.is_delimited:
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
