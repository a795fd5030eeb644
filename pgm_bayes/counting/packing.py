"""A block of rows in the forms that the counter's kernels read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgm_bayes.kernels.compiling.decorators import kernel, vectorised
from pgm_bayes.kernels.simd import LANES, WORDS, common_bits, equal_bits
from pgm_bayes.runtime.arrays import Array

TILE = 1024
# As measured: a pass over the rows costs as much as intersecting so many bitmaps, and each word of
# a row's bits as much as so many more.
_PASS_COST, _WORD_COST = 400, 80


class PackedRows(NamedTuple):
    """A block of rows, as the kernels read it.

    A slot is a state of a column, or its "missing". Each slot but a column's first has one bit,
    its lane, in `bits`; the first is found by subtraction. `bitmaps` holds the same by slot. Wide
    columns and weighted rows have no lanes, and are counted from `codes`.
    """

    codes: Array  # (column, row)
    weights: Array  # Empty when every row counts once.
    first_slot: Array  # (column + 1,)
    first_lane: Array  # (column,), -1 for none
    unpacked: Array  # The columns that have no lanes.
    spans: Array  # (span, 2), the ranges of slots whose columns have lanes
    bits: Array  # (row, word); no words where only `bitmaps` will be used
    bitmaps: Array  # (slot with a lane or first in its column, word), a bit for each row
    first_bitmap: Array  # (column,)
    most_bitmap_cells: int  # A scope of more cells is cheaper to count from `bits`.
    totals: Array  # (slot,), for the columns that have lanes


def plain_rows(codes: Array, weights: Array, first_slot: Array) -> PackedRows:
    """Rows in which no column has lanes."""
    n_columns, n_rows = codes.shape
    return PackedRows(
        codes,
        weights,
        first_slot,
        first_lane=np.full(n_columns, -1),
        unpacked=np.arange(n_columns),
        spans=np.empty((0, 2), np.int64),
        bits=np.empty((n_rows, 0), np.uint64),
        bitmaps=np.empty((0, 0), np.uint64),
        first_bitmap=np.zeros(n_columns, np.int64),
        most_bitmap_cells=0,
        totals=np.zeros(first_slot[-1]),
    )


def packed_rows(plain: PackedRows, scopes: Sequence[tuple[int, ...]] | None = None) -> PackedRows:
    """The same rows with lanes. Given the only scopes to be counted, it makes just what they need."""
    slots = np.diff(plain.first_slot)
    has_lanes = slots <= LANES
    if len(plain.weights) or not has_lanes.any():
        return plain
    first_lane = []
    lane = 0
    for n_slots in slots.tolist():
        if n_slots <= LANES < lane % LANES + n_slots - 1:  # A column stays within one word.
            lane += -lane % LANES
        first_lane.append(lane if n_slots <= LANES else -1)
        lane += n_slots - 1 if n_slots <= LANES else 0
    n_words = -(-lane // LANES)
    most_cells = 1 + (_PASS_COST + _WORD_COST * n_words) // max(lane, 1)
    if scopes is not None and all(
        has_lanes[list(scope)].all() and slots[list(scope)].prod(dtype=float) <= most_cells
        for scope in scopes
    ):
        n_words = 0
    n_rows = plain.codes.shape[1]
    n_bitmaps = np.cumsum([0, *slots * has_lanes])
    edges = np.flatnonzero(np.diff(has_lanes, prepend=False, append=False))
    rows = plain._replace(
        first_lane=np.array(first_lane),
        unpacked=np.flatnonzero(~has_lanes),
        spans=plain.first_slot[edges].reshape(-1, 2),
        bits=np.empty((n_rows, n_words), np.uint64),
        bitmaps=np.zeros((n_bitmaps[-1], -(-n_rows // (LANES * WORDS)) * WORDS), np.uint64),
        first_bitmap=n_bitmaps[:-1],
        most_bitmap_cells=most_cells,
        totals=np.zeros(len(plain.totals)),
    )
    _pack_bits(rows, np.empty(TILE, np.uint64))
    _pack_bitmaps(rows)
    return rows


@vectorised
@kernel
def _pack_bits(rows: PackedRows, word: Array) -> None:
    """Fill `rows.bits`, a tile at a time so that the shifts are vectorised."""
    n_columns, n_rows = rows.codes.shape
    for start in range(0, n_rows, TILE):
        n = min(TILE, n_rows - start)
        for at in range(rows.bits.shape[1]):
            for i in range(n):
                word[i] = 0
            for column in range(n_columns):
                lane = rows.first_lane[column]
                if lane >= 0 and lane // LANES == at:
                    codes = rows.codes[column, start : start + n]
                    shift = np.uint64(lane % LANES)
                    for i in range(n):
                        word[i] |= ((np.uint64(1) << np.uint64(codes[i])) >> np.uint64(1)) << shift
            for i in range(n):
                rows.bits[start + i, at] = word[i]


@kernel
def _pack_bitmaps(rows: PackedRows) -> None:
    """Fill `rows.bitmaps`, which starts as zeros, and the totals of its slots."""
    n_columns, n_rows = rows.codes.shape
    n_words = rows.bitmaps.shape[1]
    for column in range(n_columns):
        if rows.first_lane[column] < 0:
            continue
        codes, first = rows.codes[column], rows.first_slot[column]
        for state in range(rows.first_slot[column + 1] - first):
            bitmap = rows.bitmaps[rows.first_bitmap[column] + state]
            for word in range(n_rows // LANES):
                bitmap[word] = equal_bits(codes[word * LANES :], np.uint16(state))
            for row in range(n_rows - n_rows % LANES, n_rows):
                bitmap[row // LANES] |= np.uint64(codes[row] == state) << np.uint64(row % LANES)
            rows.totals[first + state] = common_bits(bitmap, bitmap, n_words)
