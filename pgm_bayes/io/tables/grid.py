"""A table's cells as named columns of text, between a format's parser and the choice of types."""

import itertools
from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgm_bayes.errors import PgmBayesError, TooLargeError, warn
from pgm_bayes.io.tables.cell_types import TEXT, is_parsed
from pgm_bayes.io.tables.header import Header, Row, extent
from pgm_bayes.runtime.arrays import Array

MAX_FILE_CELLS = 2**31


class Number(str):
    """A cell that its file stores as a number, as text with a decimal point."""


class Grid(NamedTuple):
    """Columns of text. A name is empty where the header has none."""

    names: list[Hashable]
    columns: list[pa.ChunkedArray]
    separator: str = ""
    quotes_labels: bool | None = None
    # By a column's position: which of its cells are a `Number`.
    numeric: Mapping[int, Array] = MappingProxyType({})

    @property
    def n_rows(self) -> int:
        """The length of each column."""
        return len(self.columns[0])

    def without_blank_rows(self) -> Self:
        """The rows that have something in a cell."""
        rows = _filled_rows(self.columns)
        return self if rows is None else self.take(rows)

    def take(self, rows: Array) -> Self:
        """The rows at these positions."""
        return self._replace(
            columns=[column.take(rows) for column in self.columns],
            numeric={position: mask[rows] for position, mask in self.numeric.items()},
        )


def to_grid(rows: list[Row], header: Header, has_numbers: bool = False) -> Grid:
    """Turn the rows below the header into columns. A short row is padded, with a warning."""
    names, first = header
    body = [row for row in rows[first:] if len(row.cells) > 1 or "".join(row.cells).strip()]
    width = len(names)
    needed = max((number for number, name in enumerate(names, 1) if name != ""), default=0)
    short = [line for line, cells in body if len(cells) < needed and extent(cells)]
    for line, cells in body:
        if len(cells) > width and extent(cells) > width:
            raise PgmBayesError(
                f"Line {line} has {extent(cells)} cells, but the header has {width}. Put quotes round a "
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
    grid = Grid(names, [pa.chunked_array([pa.array(cells, TEXT)]) for cells in columns])
    if not has_numbers:
        return grid
    masks = (np.array([isinstance(cell, Number) for cell in cells], bool) for cells in columns)
    return grid._replace(
        numeric={position: mask for position, mask in enumerate(masks) if mask.any()}
    )


def check_cell_count(n_cells: int) -> None:
    """Refuse a table that is too large to read whole."""
    if n_cells > MAX_FILE_CELLS:
        raise TooLargeError(
            f"A table that is read whole may have at most {MAX_FILE_CELLS:,} cells."
        )


def _blank(cells: pa.ChunkedArray) -> Array:
    blank = cells.is_null() if is_parsed(cells) else pc.equal(pc.utf8_trim_whitespace(cells), "")
    return blank.to_numpy()


def _filled_rows(columns: list[pa.ChunkedArray]) -> Array | None:
    """The positions of the rows that are not all blank, or None if that is every row."""
    if any(is_parsed(column) and not column.null_count for column in columns):
        return None
    empty = np.flatnonzero(_blank(columns[0]))
    for column in columns[1:]:
        if len(empty):
            empty = empty[_blank(column if len(empty) == len(column) else column.take(empty))]
    if not len(empty):
        return None
    kept = np.delete(np.arange(len(columns[0])), empty)
    if len(kept) and (within := np.count_nonzero(empty < kept[-1])):
        warn(
            f"Skipped {within:,} row(s) of nothing but blanks. To keep such a row, put ? in a cell."
        )
    return kept
