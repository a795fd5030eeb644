"""The inner loops of local search: the gain of every move, the best legal one, and climbing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm_bayes.kernels.compiling.decorators import helper, int64, kernel
from pgm_bayes.kernels.score_cache import Cache, cached_scores
from pgm_bayes.runtime.arrays import Flags, Floats, Integers

ADD, REMOVE, REVERSE = range(3)
# Gains are looked through in blocks of so many parents, and a block with no large one is skipped.
BLOCK = 16


class MoveGains(NamedTuple):
    """The search's state as arrays. Matrices are indexed by (child, parent)."""

    allowed: Flags
    required: Flags
    slots: Integers
    max_parents: int
    max_cells: int
    members: Integers  # (child, k), its parents
    strengths: Floats  # (child, k)
    n_parents: Integers
    gains: Floats  # Of adding the arc, or of removing it if it is there; -inf where not allowed.
    top: Floats  # (child,), its largest gain
    block_top: Floats  # (child, block), the largest gain in each
    own: Floats  # (child,), its family's score
    ancestors: NDArray[np.uint64]  # (node, word), a bit for each
    order: Integers  # Working space, as are the next two.
    waiting: Integers
    family: Integers


@kernel
def set_family(moves: MoveGains, family: Integers, scores: Floats) -> None:
    """Give a child, the last of `family`, its parents, and the gains that `scores` imply."""
    child = family[-1]
    n_parents = len(family) - 1
    gains = moves.gains[child]
    family_score = scores[child]
    cells = 1.0
    for column in family:
        cells *= moves.slots[column]
    for parent in range(len(gains)):
        fits = n_parents < moves.max_parents and cells * moves.slots[parent] <= moves.max_cells
        gains[parent] = (
            scores[parent] - family_score if fits and moves.allowed[child, parent] else -np.inf
        )
    for place in range(n_parents):
        parent = moves.members[child, place] = family[place]
        moves.strengths[child, place] = family_score - scores[parent]
        gains[parent] = -np.inf if moves.required[child, parent] else scores[parent] - family_score
    moves.n_parents[child] = n_parents
    moves.own[child] = family_score
    moves.top[child] = -np.inf
    for block in range(moves.block_top.shape[1]):
        top = -np.inf
        for gain in gains[block * BLOCK : (block + 1) * BLOCK]:
            top = max(top, gain)
        moves.block_top[child, block] = top
        moves.top[child] = max(moves.top[child], top)


@helper
def _find_ancestors(moves: MoveGains) -> None:
    n = len(moves.order)
    n_ordered = 0
    for node in range(n):
        moves.waiting[node] = 0
    for node in range(n):
        for place in range(moves.n_parents[node]):
            moves.waiting[moves.members[node, place]] += 1
    for node in range(n):
        if moves.waiting[node] == 0:
            moves.order[n_ordered] = node
            n_ordered += 1
    for done in range(n):  # Children first.
        node = moves.order[done]
        for place in range(moves.n_parents[node]):
            parent = moves.members[node, place]
            moves.waiting[parent] -= 1
            if moves.waiting[parent] == 0:
                moves.order[n_ordered] = parent
                n_ordered += 1
    for done in range(n - 1, -1, -1):
        node = moves.order[done]
        ancestors = moves.ancestors[node]
        for word in range(len(ancestors)):
            ancestors[word] = 0
        for place in range(moves.n_parents[node]):
            parent = moves.members[node, place]
            for word in range(len(ancestors)):
                ancestors[word] |= moves.ancestors[parent, word]
            ancestors[parent >> 6] |= np.uint64(1) << np.uint64(parent & 63)


@helper
def _precedes(moves: MoveGains, first: int, second: int) -> bool:
    return bool((moves.ancestors[second, first >> 6] >> np.uint64(first & 63)) & np.uint64(1))


@kernel
def best_move(
    moves: MoveGains, taboo: Integers, step: int, aspiration: float, tolerance: float
) -> tuple[int, int, int, float]:
    """Children go last first, so that of two equal arcs the one from the earlier column wins."""
    _find_ancestors(moves)
    n = len(moves.order)
    best = (-1, 0, 0, -np.inf)
    for child in range(n - 1, -1, -1):
        members = moves.members[child, : moves.n_parents[child]]
        for block in range(moves.block_top.shape[1]):
            if moves.top[child] <= best[3] + tolerance:
                break
            if moves.block_top[child, block] <= best[3] + tolerance:
                continue
            for parent in range(block * BLOCK, min(n, (block + 1) * BLOCK)):
                gain = moves.gains[child, parent]
                if gain > best[3] + tolerance:
                    kind = ADD
                    for member in members:
                        kind = REMOVE if member == parent else kind
                    is_legal = kind == REMOVE or not _precedes(moves, child, parent)
                    if is_legal and (taboo[child, parent] <= step or gain > aspiration):
                        best = (kind, parent, child, gain)
        for parent in members:
            gain = moves.gains[child, parent] + moves.gains[parent, child]
            if gain > best[3] + tolerance and (taboo[child, parent] <= step or gain > aspiration):
                other_path = False
                for member in members:
                    other_path |= _precedes(moves, parent, member)
                if not other_path:
                    best = (REVERSE, parent, child, gain)
    return best


@helper
def _toggled(moves: MoveGains, child: int, parent: int, family: Integers) -> tuple[int, float]:
    """Write a child's family, with one parent added or dropped. Gives its length and its cells."""
    n = int64(0)
    cells = np.float64(moves.slots[child])
    present = parent < 0
    for place in range(moves.n_parents[child]):
        family[n] = moves.members[child, place]
        present |= family[n] == parent
        n += family[n] != parent
    if not present:
        place = n
        n += 1
        while place > 0 and family[place - 1] > parent:
            family[place] = family[place - 1]
            place -= 1
        family[place] = parent
    for place in range(n):
        cells *= moves.slots[family[place]]
    family[n] = child
    return n + 1, cells


@kernel
def advance(
    moves: MoveGains, cache: Cache, stale: Integers, made: Floats, taboo: Integers, tolerance: float
) -> int:
    """Score the `stale` children, then climb until `made` is full of (kind, parent, child, score).

    It stops short where no move gains, or where the best needs a larger tally. Gives its moves.
    """
    family = moves.family
    room = len(cache.tally.sizes)
    n_moves = 0
    n_stale = len(stale)
    kind = parent = child = int64(-1)
    while True:
        for turn in range(n_stale):
            node, other = (parent, child) if turn else (child, parent)
            if kind < 0:
                node = stale[turn]
            n, _ = _toggled(moves, node, other, family)
            set_family(moves, family[:n], cache.lines[cached_scores(cache, family[:n])])
        if kind >= 0:
            row = made[n_moves]
            row[0], row[1], row[2], row[3] = kind, parent, child, 0.0
            for family_score in moves.own:
                row[3] += family_score
            n_moves += 1
        if n_moves == len(made):
            return n_moves
        kind, parent, child, gain = best_move(moves, taboo, int64(0), np.inf, tolerance)
        n_stale = 1 + (kind == REVERSE)
        if gain <= tolerance or _toggled(moves, child, parent, family)[1] > room:
            return n_moves
        if kind == REVERSE and _toggled(moves, parent, child, family)[1] > room:
            return n_moves
