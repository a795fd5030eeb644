"""Putting a file's table on the workers of a Dask cluster."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pgm_bayes.data.tables.frames import declared_in
from pgm_bayes.data.tables.partitioned_table import PartitionedTable
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.io.sources import reading
from pgm_bayes.io.tables import chunks
from pgm_bayes.io.tables.column_types import ColumnTyper
from pgm_bayes.io.tables.parquet import ParquetTable, Part, is_parquet
from pgm_bayes.runtime.extras import optional
from pgm_bayes.runtime.partitions import LocalParts

CONNECT_SECONDS = 10


@contextlib.contextmanager
def connected(address: str) -> Iterator[Callable[..., pd.DataFrame | PartitionedTable]]:
    """Connect to a scheduler, and give a reader like `read_any_size` whose tables lie there.

    Workers read Parquet themselves, so they must see its path. Other files are read here and sent.
    """
    distributed = optional("distributed", "dask")
    from dask import delayed

    from pgm_bayes.runtime.dask_partitions import DaskParts

    def read(path: str, **options: Any) -> pd.DataFrame | PartitionedTable:
        source = Path(path).expanduser().resolve()
        with reading(path):
            if path != "-" and (source.is_dir() or is_parquet(source)):
                typer = ColumnTyper(
                    options.get("decimal"),
                    options.get("missing_values"),
                    date_order=options.get("date_order"),
                )
                parquet, files = ParquetTable.open(source, ())
                pieces = [
                    _Piece(file, groups) for file in files for groups in _runs(file, parquet.width)
                ]
                if not pieces:
                    raise PgmBayesError("The table has no rows.")
                tasks = DaskParts([delayed(piece, traverse=False) for piece in pieces])
                empty = parquet.empty()
                frames = tasks.mapped(partial(_read_piece, parquet, typer))
                return PartitionedTable(frames, empty.columns, declared_in(empty))
        table: Any = chunks.read_any_size(path, **options)
        if not isinstance(table, PartitionedTable):
            parts = LocalParts.stored([table], 1)
            table = PartitionedTable(parts, table.columns, declared_in(table))
        sent = table.parts.listed(lambda part: delayed(client.scatter(part, hash=False)))
        return replace(table, parts=DaskParts(sent))

    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise PgmBayesError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    try:
        with client:
            yield read
    except (distributed.KilledWorker, CancelledError) as error:
        raise PgmBayesError(f"The cluster lost part of the work: {error}") from None


@dataclass(frozen=True)
class _Piece:
    """The row groups of one file that make one partition."""

    file: Part
    groups: range


def _runs(file: Part, width: int) -> Iterator[range]:
    """Successive row groups, joined until they make a chunk."""
    start = n_rows = 0
    for stop, size in enumerate(file.sizes, 1):
        n_rows += size
        if n_rows * width >= chunks.CHUNK_CELLS or (n_rows and stop == len(file.sizes)):
            yield range(start, stop)
            start = stop
            n_rows = 0


def _read_piece(table: ParquetTable, typer: ColumnTyper, piece: _Piece) -> pd.DataFrame:
    with reading(piece.file.file):
        return typer.finished(
            table.row_groups(piece.file, piece.groups), declared_in(table.empty())
        )
