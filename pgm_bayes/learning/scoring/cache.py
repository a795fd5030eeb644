"""How compiled searches get scores: one cache of `Scorer.neighbour_scores`, for any scorer.

Compiled code scores counts of rows in memory, and tables of continuous columns alone. For any other
scorer, the kernel calls back into Python.
"""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pgm_bayes.counting.counter import Counter, new_tally
from pgm_bayes.counting.packing import PackedRows
from pgm_bayes.kernels.compiling.addresses import address_of, call_at
from pgm_bayes.kernels.compiling.decorators import helper, int64
from pgm_bayes.kernels.counting import Tally, tally_codes, tally_lanes
from pgm_bayes.kernels.scoring import LIKELIHOOD, Criterion, cannot_pay, neighbour_scores
from pgm_bayes.kernels.simd import LANES
from pgm_bayes.learning.scoring.criteria import CountScorer
from pgm_bayes.learning.scoring.linear import LinearScorer, Regressions, penalised_neighbours
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.runtime.arrays import Array, Scope

_CACHE_BYTES = 2**28
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)


class Addresses(NamedTuple):
    """The kernels that count and score a family."""

    tally_lanes: int = 0
    tally_codes: int = 0
    neighbour_scores: int = 0


class Cache(NamedTuple):
    """Recent neighbour scores, found by a 64-bit hash of the family."""

    salts: Array  # (2, column): a random word for each column as child, and as parent
    line_of: Array  # (power of two,), a line for each hash
    keys: Array  # (line,)
    lines: Array  # (line, column)
    misses: Array  # (1,). Lines are reused in turn.
    callback: int  # The address of a function that fills a line for `request`; or 0, to count here.
    request: Array
    kernels: Addresses
    criterion: Criterion
    rows: PackedRows
    sums: Array  # (3, slot), working space
    tally: Tally
    skips_losses: bool  # Whether adding a wide parent that must lose may score minus infinity.
    is_counted: Array  # (column,), working space, as is the next
    chosen: Array
    regressions: Regressions | None  # With None, numba compiles no code for them.


def is_compiled(scorer: Scorer) -> bool:
    """Whether a scorer's work needs no Python."""
    if isinstance(scorer, LinearScorer):
        return not scorer.discrete
    return isinstance(scorer, CountScorer) and scorer.counter.data.in_memory


class ScoreCache:
    """A `Cache` for one thread, with room for families of so many cells."""

    def __init__(self, scorer: Scorer, n_lines: int, n_cells: int, skips_losses: bool) -> None:
        self.scorer = scorer
        self._error: BaseException | None = None
        n = len(scorer.slots)
        n_lines = min(n_lines, _CACHE_BYTES // (8 * n))
        regressions = None
        if isinstance(scorer, CountScorer):
            criterion, rows, address = scorer.criterion, scorer.counter.rows, 0
        else:  # The kernel still needs these for their types.
            criterion = Criterion(LIKELIHOOD, 0.0, 1.0, 1.0, np.empty(0))
            rows = Counter(scorer.counter.data.sample(1)).plain_rows
            if isinstance(scorer, LinearScorer) and is_compiled(scorer):
                regressions = scorer.regressions()
            self._callback = _CALLBACK(self._fill)
            address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        space = new_tally(rows, 1 if address else n_cells)
        self.cache = Cache(
            salts=np.random.default_rng(0).integers(1, 2**64, (2, n), np.uint64),
            line_of=np.zeros(2 << n_lines.bit_length(), np.int32),
            keys=np.zeros(n_lines, np.uint64),
            lines=np.empty((n_lines, n)),
            misses=np.zeros(1, np.int64),
            callback=address,
            request=np.empty(n, np.int64),
            kernels=Addresses() if address else _addresses(criterion, rows, space),
            criterion=criterion,
            rows=rows,
            sums=np.empty((3, scorer.counter.first_slot[-1])),
            tally=space,
            skips_losses=skips_losses,
            is_counted=np.ones(n, bool),
            chosen=np.empty(n, np.int64),
            regressions=regressions,
        )

    def make_room(self, family: Scope) -> None:
        """Let the kernel count a family that the scorer `fits`."""
        n_cells = self.scorer.counter.cells(family)
        if len(self.cache.tally.sizes) < n_cells:
            larger = new_tally(self.cache.rows, min(4 * n_cells, self.scorer.max_cells))
            self.cache = self.cache._replace(tally=larger)

    def raise_error(self) -> None:
        """Raise what the scorer raised during a kernel's run, which could not pass it on."""
        if self._error is not None:
            raise self._error

    def _fill(self, line: int, length: int) -> None:
        try:
            self.raise_error()
            family = tuple(self.cache.request[:length].tolist())
            self.cache.lines[line] = self.scorer.neighbour_scores([family])[0]
        except BaseException as error:  # Ctrl-C too. With equal scores the kernel soon returns.
            self._error = error
            self.cache.lines[line] = 0.0


def _addresses(criterion: Criterion, rows: PackedRows, space: Tally) -> Addresses:
    numbers, flags = np.empty(0, np.int64), np.empty(0, bool)
    line, table = space.sizes, space.counts
    return Addresses(
        address_of(tally_lanes, rows, numbers, 0, space),
        address_of(tally_codes, rows, numbers, 0, space, numbers) if len(rows.unpacked) else 0,
        address_of(neighbour_scores, criterion, numbers, flags, numbers, table, line, table, line),
    )


@intrinsic
def _call(typer: Any, address: Any, line: Any, length: Any) -> Any:
    """Call a `_CALLBACK` by its address, which unlike the function itself is a plain argument."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 2)
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return types.void(types.int64, types.int64, types.int64), generate


@helper
def _regressed(regressions: Regressions | None, family: Array, out: Array) -> bool:
    if regressions is None:
        return False
    penalised_neighbours(regressions, family, out)
    return True


@helper
def cached_scores(cache: Cache, family: Array) -> int:
    """The cache's line for a family, scored now if it is not there."""
    key = cache.salts[0, family[-1]]
    for column in family:
        key ^= cache.salts[1, column]
    place = key & np.uint64(len(cache.line_of) - 1)
    line = int64(cache.line_of[place])
    if cache.keys[line] == key:
        return line
    line = cache.misses[0] % len(cache.keys)
    cache.misses[0] += 1
    cache.line_of[place] = line
    cache.keys[line] = key
    if _regressed(cache.regressions, family, cache.lines[line]):
        return line
    if cache.callback:
        for at in range(len(family)):
            cache.request[at] = family[at]
        _call(cache.callback, line, len(family))
        return line
    _count_and_score(cache, family, cache.lines[line])
    return line


@helper
def _count_and_score(cache: Cache, family: Array, out: Array) -> None:
    rows, first_slot = cache.rows, cache.rows.first_slot
    n_cells = int64(1)
    for column in family:
        n_cells *= first_slot[column + 1] - first_slot[column]
    call_at(cache.kernels.tally_lanes, (rows, family, n_cells, cache.tally))
    counts, sizes = cache.tally.counts, cache.tally.sizes[:n_cells]
    n_states = first_slot[family[-1] + 1] - first_slot[family[-1]]
    n_chosen = int64(0)
    for column in rows.unpacked:
        width = first_slot[column + 1] - first_slot[column]
        is_skipped = cache.skips_losses and width > LANES
        is_skipped = is_skipped and cannot_pay(cache.criterion, sizes, n_states, width)
        for member in family:  # Its score comes from the sizes.
            is_skipped |= member == column
        cache.is_counted[column] = not is_skipped
        cache.chosen[n_chosen] = column
        n_chosen += not is_skipped
    if n_chosen:
        chosen = cache.chosen[:n_chosen]
        call_at(cache.kernels.tally_codes, (rows, family, n_cells, cache.tally, chosen))
    counted = cache.criterion, first_slot, cache.is_counted, family, counts, sizes, cache.sums, out
    call_at(cache.kernels.neighbour_scores, counted)
