"""The counter's inner loops. Every index is checked by the caller."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.compiling import helper, kernel

LANES = 64
TILE = 1024


class Rows(NamedTuple):
    """A block of rows, as the kernels read it.

    A slot is a state of a column, or its "missing". Each slot but a column's first has one bit,
    its lane, in `bits`; the first is found by subtraction. Wide columns and weighted rows have no
    lanes, and are counted from `codes`.
    """

    codes: Array  # (column, row)
    weights: Array  # Empty when every row counts once.
    first_slot: Array  # (column + 1,)
    first_lane: Array  # (column,), -1 for none
    bits: Array  # (row, word)
    totals: Array  # (slot,)


class Tally(NamedTuple):
    """The result of `tally`, and its working space."""

    counts: Array  # (cell, slot); stale where the cell's size is 0
    sizes: Array  # (cell,)
    lanes: Array  # (cell, lane), bytes that are emptied before they overflow
    pending: Array  # (cell,), rows that the lanes hold
    keys: Array  # (TILE,)
    picked: Array  # (TILE,)


@intrinsic
def _add_bits(context: Any, lanes: Any, at: Any, word: Any) -> Any:
    """Add each of a word's 64 bits to its own byte, in one vector operation."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        vector = ir.VectorType(ir.IntType(8), LANES)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        bits = builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), LANES))
        total = builder.add(builder.load(address, align=1), builder.zext(bits, vector))
        builder.store(total, address, align=1)

    return types.void(lanes, types.int64, types.uint64), generate


@kernel
def pack(rows: Rows, word: Array) -> None:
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
                    codes, shift = rows.codes[column, start : start + n], np.uint64(lane % LANES)
                    for i in range(n):
                        word[i] |= ((np.uint64(1) << np.uint64(codes[i])) >> np.uint64(1)) << shift
            for i in range(n):
                rows.bits[start + i, at] = word[i]


@helper
def _find_cells(rows: Rows, scope: Array, start: int, n: int, keys: Array) -> None:
    for i in range(n):
        keys[i] = 0
    for column in scope:
        slots = np.uint32(rows.first_slot[column + 1] - rows.first_slot[column])
        codes = rows.codes[column, start : start + n]
        for i in range(n):
            keys[i] = keys[i] * slots + codes[i]


@kernel
def count_cells(
    rows: Rows, bounds: Array, scopes: Array, offsets: Array, out: Array, keys: Array
) -> None:
    """Add the rows to the table of each scope, which starts at its offset in `out`."""
    n_rows = rows.codes.shape[1]
    for index in range(len(offsets)):
        table = out[offsets[index] :]
        for start in range(0, n_rows, TILE):
            n = min(TILE, n_rows - start)
            _find_cells(rows, scopes[bounds[index] : bounds[index + 1]], start, n, keys)
            if len(rows.weights):
                for i in range(n):
                    table[keys[i]] += rows.weights[start + i]
            else:
                for i in range(n):
                    table[keys[i]] += 1.0


@helper
def _empty_lanes(rows: Rows, out: Tally, cell: int) -> None:
    counts, lanes, n = out.counts[cell], out.lanes[cell], out.pending[cell]
    for column in range(len(rows.first_lane)):
        lane = rows.first_lane[column]
        if lane >= 0:
            first, rest = rows.first_slot[column], np.int64(n)
            for state in range(1, rows.first_slot[column + 1] - first):
                seen = lanes[np.uint64(lane + state - 1)]
                counts[np.uint64(first + state)] += seen
                rest -= seen
            counts[np.uint64(first)] += rest
    for lane in range(len(lanes)):
        lanes[lane] = 0
    out.pending[cell] = 0


@helper
def _commonest(keys: Array, n: int, votes: Array) -> int:
    best = np.int64(keys[0])
    for i in range(min(n, 128)):
        votes[keys[i]] += 1
        if votes[keys[i]] > votes[best]:
            best = np.int64(keys[i])
    for i in range(min(n, 128)):
        votes[keys[i]] = 0
    return best  # type: ignore[return-value]


@kernel
def tally(rows: Rows, scope: Array, n_cells: int, out: Tally) -> None:
    """Count every slot of every column within each cell of `scope`, in one pass.

    The rows of the commonest cell are skipped: its counts are what the others leave of the totals.
    """
    n_columns, n_rows = rows.codes.shape
    n_words, n_slots = rows.bits.shape[1], len(rows.totals)
    keys, picked, sizes, pending = out.keys, out.picked, out.sizes, out.pending
    weighted = len(rows.weights) > 0
    for cell in range(n_cells):
        sizes[cell] = 0.0
    skipped = -1
    for start in range(0, n_rows, TILE):
        n = min(TILE, n_rows - start)
        _find_cells(rows, scope, start, n, keys)
        if start == 0 and not weighted and rows.totals[0] >= 0:
            skipped = _commonest(keys, n, pending)
        n_picked = np.uint64(0)
        for i in range(n):
            picked[n_picked] = i
            n_picked += np.uint64(keys[i] != skipped)
        bits = rows.bits[start : start + n]
        for j in range(n_picked):
            row = picked[j]
            key = keys[row]
            if sizes[key] == 0.0:
                for slot in range(n_slots):
                    out.counts[key, slot] = 0.0
            sizes[key] += rows.weights[start + row] if weighted else 1.0
            for word in range(n_words):
                _add_bits(out.lanes, (np.int64(key) * n_words + word) * LANES, bits[row, word])
            held = pending[key] + 1
            pending[key] = held
            if held == 255:
                _empty_lanes(rows, out, np.int64(key))
        for column in range(n_columns):
            if rows.first_lane[column] < 0:
                codes, first = rows.codes[column, start : start + n], rows.first_slot[column]
                for j in range(n_picked):
                    row = picked[j]
                    weight = rows.weights[start + row] if weighted else 1.0
                    out.counts[keys[row], first + codes[row]] += weight
    if skipped >= 0:
        for slot in range(n_slots):
            out.counts[skipped, slot] = rows.totals[slot]
    left = np.float64(n_rows)
    for cell in range(n_cells):
        if sizes[cell] > 0.0:
            _empty_lanes(rows, out, cell)
            if skipped >= 0:
                left -= sizes[cell]
                for slot in range(n_slots):
                    out.counts[skipped, slot] -= out.counts[cell, slot]
    if skipped >= 0:
        sizes[skipped] = left
