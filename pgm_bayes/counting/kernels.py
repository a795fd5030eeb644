"""The counter's inner loops. Every index is checked by the caller."""

from typing import NamedTuple

import numpy as np

from pgm_bayes.counting.simd import LANES, add_bits, pick
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.compiling import helper, int64, kernel, vectorised

TILE = 1024
# As many rows as a byte can count.
BUCKET = 255
_NO_CELL = np.uint32(2**32 - 1)


class PackedRows(NamedTuple):
    """A block of rows, as the kernels read it.

    A slot is a state of a column, or its "missing". Each slot but a column's first has one bit,
    its lane, in `bits`; the first is found by subtraction. Wide columns and weighted rows have no
    lanes, and are counted from `codes`.
    """

    codes: Array  # (column, row)
    weights: Array  # Empty when every row counts once.
    first_slot: Array  # (column + 1,)
    first_lane: Array  # (column,), -1 for none
    unpacked: Array  # The columns that have no lanes.
    bits: Array  # (row, word)
    totals: Array  # (slot,)


class Tally(NamedTuple):
    """The result of `tally`, and its working space."""

    counts: Array  # (cell, slot); stale where the cell's size is 0
    sizes: Array  # (cell,)
    lanes: Array  # (cell, lane), zero at rest
    buckets: Array  # (cell, BUCKET), rows that wait to be added together
    pending: Array  # (cell,), their number; zero at rest
    keys: Array  # (TILE,)
    picked: Array  # (TILE + LANES,)


@vectorised
@kernel
def pack(rows: PackedRows, word: Array) -> None:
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


@vectorised
@helper
def _find_cells(rows: PackedRows, scope: Array, start: int, n: int, keys: Array) -> None:
    for i in range(n):
        keys[i] = 0
    for column in scope:
        slots = np.uint32(rows.first_slot[column + 1] - rows.first_slot[column])
        codes = rows.codes[column, start : start + n]
        for i in range(n):
            keys[i] = keys[i] * slots + codes[i]


@helper
def count_scope(rows: PackedRows, scope: Array, table: Array, keys: Array) -> None:
    """Add the rows to one scope's flat table."""
    n_rows = rows.codes.shape[1]
    for start in range(0, n_rows, TILE):
        n = min(TILE, n_rows - start)
        _find_cells(rows, scope, start, n, keys)
        for i in range(n):
            table[keys[i]] += rows.weights[start + i] if len(rows.weights) else 1.0


@kernel
def count_cells(
    rows: PackedRows, bounds: Array, scopes: Array, offsets: Array, out: Array, keys: Array
) -> None:
    """Add the rows to the table of each scope, which starts at its offset in `out`."""
    for index in range(len(offsets)):
        count_scope(rows, scopes[bounds[index] : bounds[index + 1]], out[offsets[index] :], keys)


@helper
def _empty_bucket(rows: PackedRows, out: Tally, cell: int) -> None:
    counts = out.counts[cell]
    bucket = out.buckets[cell]
    n = int64(out.pending[cell])
    weighted = len(rows.weights) > 0
    n_words = rows.bits.shape[1]
    if out.sizes[cell] == 0.0:
        for slot in range(len(counts)):
            counts[slot] = 0.0
    for word in range(n_words):
        add_bits(out.lanes[cell, word * LANES :], rows.bits[0, word:], n_words, bucket, n)
    for column in rows.unpacked:
        codes = rows.codes[column]
        slots = counts[rows.first_slot[column] :]
        for at in range(n):
            slots[codes[bucket[at]]] += rows.weights[bucket[at]] if weighted else 1.0
    if weighted:
        for at in range(n):
            out.sizes[cell] += rows.weights[bucket[at]]
    else:
        out.sizes[cell] += n
    out.pending[cell] = 0


@helper
def _lanes_to_counts(rows: PackedRows, out: Tally, cell: int) -> None:
    counts, lanes = out.counts[cell], out.lanes[cell]
    for column in range(len(rows.first_lane)):
        lane = rows.first_lane[column]
        first = rows.first_slot[column]
        rest = out.sizes[cell]
        if lane >= 0:
            for state in range(1, rows.first_slot[column + 1] - first):
                seen = np.float64(lanes[np.uint64(lane + state - 1)])
                counts[np.uint64(first + state)] = seen
                rest -= seen
            counts[np.uint64(first)] = rest
    for lane in range(len(lanes)):
        lanes[lane] = 0


@vectorised
@helper
def _subtract(rest: Array, counts: Array) -> None:
    for slot in range(len(rest)):
        rest[slot] -= counts[slot]


@helper
def _commonest(keys: Array, n: int, votes: Array) -> np.uint32:
    best = keys[0]
    for i in range(n):
        votes[keys[i]] += 1
        if votes[keys[i]] > votes[best]:
            best = keys[i]
    for i in range(n):
        votes[keys[i]] = 0
    return best


@kernel
def tally(rows: PackedRows, scope: Array, n_cells: int, out: Tally) -> None:
    """Count every slot of every column within each cell of `scope`, in one pass.

    The rows of the commonest cell are skipped: its counts are what the others leave of the totals.
    """
    n_rows, n_slots = rows.codes.shape[1], len(rows.totals)
    keys, picked = out.keys, out.picked
    buckets, pending = out.buckets, out.pending
    sizes = out.sizes
    for cell in range(n_cells):
        sizes[cell] = 0.0
    skipped = _NO_CELL
    for start in range(0, n_rows, TILE):
        n = min(TILE, n_rows - start)
        _find_cells(rows, scope, start, n, keys)
        if start == 0 and len(rows.weights) == 0 and rows.totals[0] >= 0:
            skipped = _commonest(keys, min(n, 128), pending)
        for i in range(n, TILE):
            keys[i] = skipped
        # Two loops: together, each row's store would wait on a branch that cannot be predicted.
        n_picked = np.uint64(0)
        for first in range(0, n, LANES):
            n_picked += pick(keys[first:], skipped, np.uint32(first), picked[n_picked:])
        for j in range(n_picked):
            key = keys[picked[j]]
            held = pending[key]
            buckets[key, held] = np.uint32(start) + picked[j]
            pending[key] = held + np.uint32(1)
            if held == BUCKET - 1:
                _empty_bucket(rows, out, int64(key))
    if skipped != _NO_CELL:
        for slot in range(n_slots):
            out.counts[skipped, slot] = rows.totals[slot]
    left = np.float64(n_rows)
    for cell in range(n_cells):
        if pending[cell]:
            _empty_bucket(rows, out, cell)
        if sizes[cell] > 0.0:
            _lanes_to_counts(rows, out, cell)
            if skipped != _NO_CELL:
                left -= sizes[cell]
                _subtract(out.counts[skipped], out.counts[cell])
    if skipped != _NO_CELL:
        sizes[skipped] = left


@vectorised
@helper
def refine(
    groups: Array,
    n_groups: int,
    codes: Array,
    n_slots: int,
    weights: Array,
    out: Array,
    sizes: Array,
    table: Array,
) -> int:
    """Split groups of rows by one more column. Gives the number of groups, never above the rows.

    `table` is working space, and all zero between calls.
    """
    n_rows = len(groups)
    width = np.uint32(n_slots)
    if n_groups * n_slots <= n_rows:
        n_groups *= n_slots
        for row in range(n_rows):
            out[row] = groups[row] * width + codes[row]
    else:  # Number the occupied groups alone.
        n_groups = 0
        for row in range(n_rows):
            key = groups[row] * width + codes[row]
            known = table[key]
            n_groups += known == 0
            table[key] = known if known else np.uint32(n_groups)
            out[row] = table[key] - 1
        for row in range(n_rows):
            table[groups[row] * width + codes[row]] = 0
    for group in range(n_groups):
        sizes[group] = 0.0
    for row in range(n_rows):
        sizes[out[row]] += weights[row]
    return n_groups
