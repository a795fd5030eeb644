"""Putting a file's table on the workers of a Dask cluster."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pgm_bayes.data.partitioned_table import PartitionedTable
from pgm_bayes.data.table import declared_in
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.io.sources import reading, suffix_of
from pgm_bayes.io.tables.chunks import read_any_size
from pgm_bayes.io.tables.read_table import reading_parquet
from pgm_bayes.runtime.extras import optional
from pgm_bayes.runtime.partitions import LocalParts

CONNECT_SECONDS = 10


@contextlib.contextmanager
def connected(address: str) -> Iterator[Callable[..., pd.DataFrame | PartitionedTable]]:
    """Connect to a scheduler, and give a reader like `read_any_size` whose tables lie there.

    Workers read Parquet themselves, so they must see its path. Other files are read here and sent.
    """
    distributed = optional("distributed", "dask")
    frames = optional("dask.dataframe", "dask")
    from dask import delayed

    from pgm_bayes.runtime.dask_partitions import DaskParts

    def read(path: str, **options: Any) -> pd.DataFrame | PartitionedTable:
        if suffix_of(path) == "parquet" or Path(path).is_dir():
            with reading(path), reading_parquet():
                return PartitionedTable.from_dask(
                    frames.read_parquet(Path(path).expanduser().resolve(), index=False)
                )
        table: Any = read_any_size(path, **options)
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
