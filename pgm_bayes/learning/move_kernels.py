"""The inner loops of local search: the gain of every move, the best legal one, and climbing."""

from typing import NamedTuple

import numpy as np

from pgm_bayes.data.count_kernels import Rows
from pgm_bayes.learning.score_kernels import Cache, Criterion, cached_scores
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.compiling import helper, int64, kernel

ADD, REMOVE, REVERSE = range(3)


class Board(NamedTuple):
    """The search's state as arrays. Matrices are indexed by (child, parent)."""

    allowed: Array
    required: Array
    slots: Array
    max_parents: int
    max_cells: int
    members: Array  # (child, k), its parents
    strengths: Array  # (child, k)
    n_parents: Array
    gains: Array  # Of adding the arc, or of removing it if it is there; -inf where not allowed.
    top: Array  # (child,), its largest gain
    own: Array  # (child,), its family's score
    ancestors: Array  # (node, word), a bit for each
    order: Array  # Working space, as are the next two.
    waiting: Array
    family: Array


@kernel
def set_family(board: Board, family: Array, scores: Array) -> None:
    """Give a child, the last of `family`, its parents, and the gains that `scores` imply."""
    child, n_parents, cells = family[-1], len(family) - 1, 1.0
    gains, own = board.gains[child], scores[child]
    for column in family:
        cells *= board.slots[column]
    grows = n_parents < board.max_parents and board.slots[child] > 1
    for parent in range(len(gains)):
        fits = board.slots[parent] > 1 and cells * board.slots[parent] <= board.max_cells
        gains[parent] = (
            scores[parent] - own if grows and fits and board.allowed[child, parent] else -np.inf
        )
    for at in range(n_parents):
        parent = board.members[child, at] = family[at]
        board.strengths[child, at] = own - scores[parent]
        gains[parent] = -np.inf if board.required[child, parent] else scores[parent] - own
    board.n_parents[child], board.own[child], board.top[child] = n_parents, own, -np.inf
    for gain in gains:
        board.top[child] = max(board.top[child], gain)


@helper
def _find_ancestors(board: Board) -> None:
    n, found = len(board.order), 0
    for node in range(n):
        board.waiting[node] = 0
    for node in range(n):
        for at in range(board.n_parents[node]):
            board.waiting[board.members[node, at]] += 1
    for node in range(n):
        if board.waiting[node] == 0:
            board.order[found] = node
            found += 1
    for done in range(n):  # Children first.
        node = board.order[done]
        for at in range(board.n_parents[node]):
            parent = board.members[node, at]
            board.waiting[parent] -= 1
            if board.waiting[parent] == 0:
                board.order[found] = parent
                found += 1
    for done in range(n - 1, -1, -1):
        node = board.order[done]
        mine = board.ancestors[node]
        for word in range(len(mine)):
            mine[word] = 0
        for at in range(board.n_parents[node]):
            parent = board.members[node, at]
            for word in range(len(mine)):
                mine[word] |= board.ancestors[parent, word]
            mine[parent >> 6] |= np.uint64(1) << np.uint64(parent & 63)


@helper
def _precedes(board: Board, first: int, second: int) -> bool:
    return bool((board.ancestors[second, first >> 6] >> np.uint64(first & 63)) & np.uint64(1))


@kernel
def best_move(
    board: Board, taboo: Array, step: int, aspiration: float, tolerance: float
) -> tuple[int, int, int, float]:
    """Children go last first, so that of two equal arcs the one from the earlier column wins."""
    _find_ancestors(board)
    n, best = len(board.order), (-1, 0, 0, -np.inf)
    for child in range(n - 1, -1, -1):
        members = board.members[child, : board.n_parents[child]]
        for parent in range(n if board.top[child] > best[3] + tolerance else 0):
            gain = board.gains[child, parent]
            if gain > best[3] + tolerance and (taboo[child, parent] <= step or gain > aspiration):
                kind = ADD
                for member in members:
                    kind = REMOVE if member == parent else kind
                if kind == REMOVE or not _precedes(board, child, parent):
                    best = (kind, parent, child, gain)
        for parent in members:
            gain = board.gains[child, parent] + board.gains[parent, child]
            if gain > best[3] + tolerance and (taboo[child, parent] <= step or gain > aspiration):
                other_path = False
                for member in members:
                    other_path |= _precedes(board, parent, member)
                if not other_path:
                    best = (REVERSE, parent, child, gain)
    return best


@helper
def _toggled(board: Board, child: int, parent: int, family: Array) -> tuple[int, float]:
    """Write a child's family, with one parent added or dropped. Gives its length and its cells."""
    n, cells, present = int64(0), np.float64(board.slots[child]), parent < 0
    for at in range(board.n_parents[child]):
        family[n] = board.members[child, at]
        present |= family[n] == parent
        n += family[n] != parent
    if not present:
        at, n = n, n + 1
        while at > 0 and family[at - 1] > parent:
            family[at], at = family[at - 1], at - 1
        family[at] = parent
    for at in range(n):
        cells *= board.slots[family[at]]
    family[n] = child
    return n + 1, cells


@kernel
def advance(
    board: Board,
    criterion: Criterion,
    rows: Rows,
    cache: Cache,
    stale: Array,
    log: Array,
    taboo: Array,
    tolerance: float,
) -> int:
    """Score the `stale` children, then climb until `log` is full of (kind, parent, child, score).

    It stops short where no move gains, or where the best needs a larger tally. Gives its moves.
    """
    family, n_moves, n_stale = board.family, 0, len(stale)
    kind = parent = child = int64(-1)
    while True:
        for at in range(n_stale):
            node = stale[at] if kind < 0 else parent if at else child
            n, _ = _toggled(board, node, child if at and kind >= 0 else parent, family)
            set_family(
                board, family[:n], cache.lines[cached_scores(criterion, rows, cache, family[:n])]
            )
        if kind >= 0:
            log[n_moves, 0], log[n_moves, 1], log[n_moves, 2], log[n_moves, 3] = (
                kind,
                parent,
                child,
                0.0,
            )
            for own in board.own:
                log[n_moves, 3] += own
            n_moves += 1
        if n_moves == len(log):
            return n_moves
        kind, parent, child, gain = best_move(board, taboo, int64(0), np.inf, tolerance)
        n_stale, room = 1 + (kind == REVERSE), len(cache.tally.sizes)
        if gain <= tolerance or _toggled(board, child, parent, family)[1] > room:
            return n_moves
        if kind == REVERSE and _toggled(board, parent, child, family)[1] > room:
            return n_moves
