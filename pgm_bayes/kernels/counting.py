"""The counter's inner loops. Every index is checked by the caller.

A scope is some columns, and a cell is one combination of their states. A slot is one state of one
column, or its "missing". A tally counts, in each cell of a scope, every slot of every column.

Take five rows of a column A of two states and a column B of three. The tally of the scope (A,) has
a row for each state of A, and the slots A=0, A=1, B=0, B=1 and B=2:

>>> from pgm_bayes.counting.counter import new_tally
>>> from pgm_bayes.counting.packing import packed_rows, plain_rows
>>> codes = np.array([[0, 0, 1, 1, 1], [0, 2, 1, 1, 2]], np.uint16)
>>> rows = packed_rows(plain_rows(codes, weights=np.empty(0), first_slot=np.array([0, 2, 5])))
>>> tally = new_tally(rows, 2)
>>> tally_lanes(rows, np.array([0]), 2, tally)
>>> tally.counts
array([[2., 0., 1., 0., 1.],
       [0., 3., 0., 2., 1.]])

The rows of A=1 are the bitmap 00111, and those of B=1 are 00110; the two have 2 bits in common.
Most counts come by subtraction. A column's first slot is what its others leave of the cell, and the
cell A=0 is what A=1 leaves of the totals.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm_bayes.kernels.compiling.decorators import helper, int64, kernel, vectorised
from pgm_bayes.kernels.packing import TILE, PackedRows
from pgm_bayes.kernels.simd import LANES, SPAN, WORDS, add_bits, common_bits, pick, prefetch
from pgm_bayes.runtime.arrays import Codes, Floats, Integers

# As many rows as a byte can count.
BUCKET = 255


class Tally(NamedTuple):
    """The result of `tally_lanes` and `tally_codes`, and their working space."""

    counts: Floats  # (cell, slot); left as it was, or zero, where the cell's size is 0
    sizes: Floats  # (cell,)
    lanes: NDArray[np.uint32]  # (cell, lane), zero at rest
    buckets: NDArray[np.uint32]  # (cell, BUCKET), rows that wait to be added together
    pending: NDArray[np.uint32]  # (cell,), their number; zero at rest
    keys: NDArray[np.uint32]  # (TILE,)
    picked: NDArray[np.uint32]  # (TILE + LANES,)
    members: NDArray[np.uint64]  # (word,), a bit for each row of one cell
    n_words: int  # Of each row's bits. The counts of the columns in later words may be wrong.


@vectorised
@helper
def _find_cells(
    rows: PackedRows, scope: Integers, start: int, n: int, keys: NDArray[np.uint32]
) -> None:
    for i in range(n):
        keys[i] = 0
    for column in scope:
        slots = np.uint32(rows.first_slot[column + 1] - rows.first_slot[column])
        codes = rows.codes[column, start : start + n]
        for i in range(n):
            keys[i] = keys[i] * slots + codes[i]


@helper
def count_scope(rows: PackedRows, scope: Integers, table: Floats, keys: NDArray[np.uint32]) -> None:
    """Add the rows to one scope's flat table."""
    n_rows = rows.codes.shape[1]
    for start in range(0, n_rows, TILE):
        n = min(TILE, n_rows - start)
        _find_cells(rows, scope, start, n, keys)
        for i in range(n):
            table[keys[i]] += rows.weights[start + i] if len(rows.weights) else 1.0


@kernel
def count_cells(
    rows: PackedRows,
    bounds: Integers,
    scopes: Integers,
    offsets: Integers,
    out: Floats,
    keys: NDArray[np.uint32],
) -> None:
    """Add the rows to the table of each scope, which starts at its offset in `out`."""
    for index in range(len(offsets)):
        count_scope(rows, scopes[bounds[index] : bounds[index + 1]], out[offsets[index] :], keys)


@helper
def _empty_bucket(rows: PackedRows, out: Tally, cell: int) -> None:
    n = int64(out.pending[cell])
    stride = rows.bits.shape[1]
    for word in range(0, out.n_words, SPAN):
        lanes, words = out.lanes[cell, word * LANES :], rows.bits[0, word:]
        add_bits(lanes, words, stride, out.buckets[cell], n, min(SPAN, out.n_words - word))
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


@helper
def _commonest(keys: NDArray[np.uint32], n: int, votes: NDArray[np.uint32]) -> np.uint32:
    best = keys[0]
    for i in range(n):
        votes[keys[i]] += 1
        if votes[keys[i]] > votes[best]:
            best = keys[i]
    for i in range(n):
        votes[keys[i]] = 0
    return best


@helper
def _count_by_buckets(rows: PackedRows, scope: Integers, n_cells: int, out: Tally) -> int:
    """File each row under its cell, and add the rows' bits a bucket at a time.

    The rows of the commonest cell are skipped. Gives that cell.
    """
    n_rows = rows.codes.shape[1]
    keys, picked = out.keys, out.picked
    buckets, pending = out.buckets, out.pending
    skipped = np.uint32(0)
    for start in range(0, n_rows, TILE):
        n = min(TILE, n_rows - start)
        _find_cells(rows, scope, start, n, keys)
        if start == 0:
            skipped = _commonest(keys, min(n, 128), pending)
        for i in range(n, TILE):
            keys[i] = skipped
        # Two loops: together, each row's store would wait on a branch that cannot be predicted.
        n_picked = np.uint64(0)
        for first in range(0, n, LANES):
            n_picked += pick(keys[first:], skipped, np.uint32(first), picked[n_picked:])
        for j in range(n_picked):
            # A bucket's rows lie far apart, so wide ones are fetched now, in the order of memory.
            for word in range(0, out.n_words if rows.bits.shape[1] > SPAN else 0, WORDS):
                prefetch(rows.bits, (start + int64(picked[j])) * rows.bits.shape[1] + word)
            key = keys[picked[j]]
            held = pending[key]
            buckets[key, held] = np.uint32(start) + picked[j]
            pending[key] = held + np.uint32(1)
            if held == BUCKET - 1:
                _empty_bucket(rows, out, int64(key))
    for cell in range(n_cells):
        if pending[cell]:
            _empty_bucket(rows, out, cell)
        if out.sizes[cell] > 0.0:
            _lanes_to_counts(rows, out, cell)
    return int64(skipped)


@vectorised
@helper
def _count_by_bitmaps(rows: PackedRows, scope: Integers, n_cells: int, out: Tally) -> None:
    """Intersect each cell's rows with each slot's. The first cell is skipped."""
    first_slot, members = rows.first_slot, out.members
    n_words = rows.bitmaps.shape[1]
    for cell in range(1, n_cells):
        place = np.uint64(cell)
        for word in range(n_words):
            members[word] = ~np.uint64(0)
        for axis in range(len(scope) - 1, -1, -1):
            n_slots = np.uint64(first_slot[scope[axis] + 1] - first_slot[scope[axis]])
            bitmap = rows.bitmaps[rows.first_bitmap[scope[axis]] + int64(place % n_slots)]
            for word in range(n_words):
                members[word] &= bitmap[word]
            place //= n_slots
        size = out.sizes[cell] = common_bits(members, members, n_words)
        for column in range(len(rows.first_lane)):
            if size and rows.first_lane[column] >= 0:
                first, rest = first_slot[column], size
                for state in range(1, first_slot[column + 1] - first):
                    bitmap = rows.bitmaps[rows.first_bitmap[column] + state]
                    seen = common_bits(members, bitmap, n_words)
                    out.counts[cell, first + state] = seen
                    rest -= seen
                out.counts[cell, first] = rest


@vectorised
@helper
def _fill_by_subtraction(
    rest: Floats, totals: Floats, counts: Floats, sizes: Floats, first: int
) -> None:
    """`rest` becomes what the occupied cells leave of the totals, for the slots from `first`."""
    for slot in range(len(rest)):
        rest[slot] = totals[np.uint64(first + slot)]
    for cell in range(len(sizes)):
        if sizes[cell] > 0.0:
            for slot in range(len(rest)):
                rest[slot] -= counts[cell, np.uint64(first + slot)]


@kernel
def tally_lanes(rows: PackedRows, scope: Integers, n_cells: int, out: Tally) -> None:
    """Count the rows within each cell of `scope`, and there every slot of the columns that have lanes.

    One cell is not counted: its counts are what the others leave of the totals.
    """
    sizes = out.sizes[:n_cells]
    for cell in range(n_cells):
        sizes[cell] = 0.0
    if not len(rows.spans):
        count_scope(rows, scope, sizes, out.keys)
        return
    has_bitmaps = True
    for column in scope:
        has_bitmaps &= rows.first_lane[column] >= 0
    skipped = int64(0)
    if has_bitmaps and n_cells <= rows.most_bitmap_cells:
        _count_by_bitmaps(rows, scope, n_cells, out)
    else:
        skipped = _count_by_buckets(rows, scope, n_cells, out)
    for span in range(len(rows.spans)):
        first, stop = rows.spans[span, 0], rows.spans[span, 1]
        _fill_by_subtraction(out.counts[skipped, first:stop], rows.totals, out.counts, sizes, first)
    n_left = np.float64(rows.codes.shape[1])
    for cell in range(n_cells):
        n_left -= sizes[cell]
    sizes[skipped] = n_left


@kernel
def tally_codes(
    rows: PackedRows, scope: Integers, n_cells: int, out: Tally, columns: Integers
) -> None:
    """Do as `tally_lanes`, one row at a time, for some of the columns that have no lanes.

    Counts are first cleared in the cells that `tally_lanes` found occupied, and only there.
    """
    if not len(columns):
        return
    for cell in range(n_cells):
        if out.sizes[cell] > 0.0:
            for column in columns:
                for slot in range(rows.first_slot[column], rows.first_slot[column + 1]):
                    out.counts[cell, slot] = 0.0
    n_rows = rows.codes.shape[1]
    counts, keys, weights = out.counts, out.keys, rows.weights
    for start in range(0, n_rows, TILE):
        n = min(TILE, n_rows - start)
        _find_cells(rows, scope, start, n, keys)
        for column in columns:
            codes = rows.codes[column, start : start + n]
            first = np.uint64(rows.first_slot[column])
            for i in range(n):
                counts[keys[i], first + codes[i]] += weights[start + i] if len(weights) else 1.0


@vectorised
@helper
def refine(
    groups: NDArray[np.uint32],
    n_groups: int,
    codes: Codes,
    n_slots: int,
    weights: Floats,
    out: NDArray[np.uint32],
    sizes: Floats,
    table: NDArray[np.uint32],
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
