"""The inner loops of order search: choosing parents under an order, and moving one node in it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm_bayes.kernels.compiling.decorators import helper, int64, kernel
from pgm_bayes.kernels.score_cache import Cache, cached_scores
from pgm_bayes.runtime.arrays import Flags, Floats, Integers


class Problem(NamedTuple):
    """What is searched. Matrices are indexed by (child, parent)."""

    cache: Cache
    allowed: Flags
    required: Flags
    slots: Integers
    max_parents: int
    max_cells: int
    tolerance: float
    most_loss: float  # A node that seeks its best place turns back once it has lost this much.


class Ordering(NamedTuple):
    """An order, and each node's parents among the nodes before it.

    The last two rows of the tables by node are for trying things out.
    """

    order: Integers
    rank: Integers  # Twice a node's place, so that a moving node fits between two others.
    families: Integers  # (node, k): the number of parents, then the parents
    scores: Floats
    best_gain: Floats  # (node, other): the gain if it could add the other, or swap a parent for it
    changed: NDArray[np.uint8]  # (node,), set when its family changes
    needs_visit: NDArray[np.uint8]  # (node,), set while it may have a better place
    scope: Integers  # Working space.


@helper
def _scan(
    problem: Problem, state: Ordering, row: int, child: int, without: int
) -> tuple[int, float]:
    """The cache's line for a row's family less one parent, and the room left in its table."""
    n = int64(0)
    room = problem.max_cells / problem.slots[child]
    for place in range(1, state.families[row, 0] + 1):
        if place != without:
            state.scope[n] = state.families[row, place]
            room /= problem.slots[state.scope[n]]
            n += 1
    state.scope[n] = child
    line = cached_scores(problem.cache, state.scope[: n + 1])
    return line, room if n < problem.max_parents else 0.0


@helper
def _remove(family: Integers, place: int) -> None:
    family[place] = family[family[0]]
    family[0] -= 1


@helper
def _choose_parents(problem: Problem, state: Ordering, row: int, child: int) -> None:
    """Improve a row's family by additions, removals and swaps among the nodes before the child."""
    family = state.families[row]
    best_gain = state.best_gain[row]
    rank = state.rank
    lines = problem.cache.lines
    for place in range(family[0], 0, -1):
        if rank[family[place]] > rank[child]:
            _remove(family, place)
    while True:
        family_score = 0.0
        best = problem.tolerance
        add, drop = -1, 0
        for other in range(len(best_gain)):
            best_gain[other] = -np.inf if problem.allowed[child, other] else np.nan
        for place in range(1, family[0] + 1):
            best_gain[family[place]] = np.nan  # Fails every comparison, so it is never chosen.
        for without in range(family[0] + 1):
            if without and (add >= 0 or drop or problem.required[child, family[without]]):
                continue  # Swaps cost a scan each, so they wait until nothing else gains.
            line, room = _scan(problem, state, row, child, without)
            if without == 0:
                family_score = lines[line, child]
                for place in range(1, family[0] + 1):
                    gain = lines[line, family[place]] - family_score
                    if gain > best and not problem.required[child, family[place]]:
                        best, drop = gain, place
            for other in range(len(best_gain)):
                gain = lines[line, other] - family_score
                if gain > best_gain[other] and problem.slots[other] <= room:
                    best_gain[other] = gain
                    if gain > best + problem.tolerance and rank[other] < rank[child]:
                        best, add, drop = gain, other, without
        if add < 0 and not drop:
            state.scores[row] = family_score
            return
        if drop:
            _remove(family, int64(drop))
        if add >= 0:
            family[0] += 1
            family[family[0]] = add


@helper
def _copy(state: Ordering, source: int, target: int) -> None:
    for place in range(state.families[source, 0] + 1):
        state.families[target, place] = state.families[source, place]
    for other in range(state.best_gain.shape[1]):
        state.best_gain[target, other] = state.best_gain[source, other]
    state.scores[target] = state.scores[source]


@helper
def _has_parent(families: Integers, row: int, parent: int) -> bool:
    is_parent = False
    for place in range(1, families[row, 0] + 1):
        is_parent |= families[row, place] == parent
    return is_parent


@helper
def _adopt(state: Ordering, row: int, node: int) -> None:
    """Give a node the family that was tried out, and mark the nodes that this concerns."""
    for source in (row, node):
        for place in range(1, state.families[source, 0] + 1):
            state.needs_visit[state.families[source, place]] = 1
    state.changed[node] = state.needs_visit[node] = 1
    _copy(state, row, node)


@helper
def _may_change(problem: Problem, state: Ordering, row: int, other: int, now_before: bool) -> bool:
    """Whether a family could gain a node that now comes before it, or must lose one that does not."""
    if now_before:
        return state.best_gain[row, other] > problem.tolerance
    return _has_parent(state.families, row, other)


@helper
def _sweep(
    problem: Problem, state: Ordering, node: int, goal: int, commit: int
) -> tuple[float, int]:
    """Move a node toward a place. Gives the best gain on the way, and where it was met."""
    order, rank = state.order, state.rank
    home = rank[node]
    place = best_place = home // 2
    step = 1 if goal > place else -1
    node_row, other_row = len(order), len(order) + 1  # The rows for trying families out.
    moved = False
    total = best = 0.0
    _copy(state, node, node_row)
    while place != goal:
        other = order[place + step]
        if problem.required[node, other] or problem.required[other, node]:
            break
        place += step
        rank[node] = 2 * place + step
        if _may_change(problem, state, node_row, other, step > 0):
            total -= state.scores[node_row]
            _choose_parents(problem, state, node_row, node)
            total += state.scores[node_row]
            moved = True
        if _may_change(problem, state, other, node, step < 0):
            _copy(state, other, other_row)
            _choose_parents(problem, state, other_row, other)
            total += state.scores[other_row] - state.scores[other]
            if commit:
                _adopt(state, other_row, other)
        if total > best + problem.tolerance:
            best, best_place = total, place
        if total < best - problem.most_loss and not commit:
            break
    rank[node] = home
    if commit:
        if moved:
            _adopt(state, node_row, node)
        for passed in range(home // 2, place, step):
            order[passed] = order[passed + step]
            rank[order[passed]] = 2 * passed
        order[place] = node
        rank[node] = 2 * place
    return best, best_place


@helper
def _free_range(state: Ordering, node: int) -> tuple[int, int]:
    """The places between a node's last parent and its first child."""
    first = last = state.rank[node] // 2
    families, order = state.families, state.order
    while first > 0 and not _has_parent(families, node, order[first - 1]):
        first -= 1
    while last < len(order) - 1 and not _has_parent(families, order[last + 1], node):
        last += 1
    return first, last


REFIT, SLIDE, JUMP, SETTLE = range(4)


@kernel
def apply_to_nodes(
    problem: Problem, state: Ordering, action: int, nodes: Integers, numbers: Floats
) -> None:
    """Do one thing for each node in turn. `numbers` are fractions of the way along.

    REFIT chooses its parents again. SLIDE moves it as far as loses no arc, and JUMP to anywhere.
    SETTLE moves it to its best place, if it needs a visit.
    """
    last_place = len(state.order) - 1
    for turn in range(len(nodes)):
        node = nodes[turn]
        goal = int64(numbers[turn] * (last_place + 1))
        if action == REFIT:
            _choose_parents(problem, state, node, node)
            continue
        if action == SLIDE:
            first, last = _free_range(state, node)
            goal = first + int64(numbers[turn] * (last - first + 1))
        elif action == SETTLE:
            if not state.needs_visit[node]:
                continue
            best, goal = 0.0, state.rank[node] // 2
            for side in range(2):
                gain, place = _sweep(problem, state, node, side * last_place, int64(0))
                if gain > best:
                    best, goal = gain, place
        if goal != state.rank[node] // 2:
            _sweep(problem, state, node, goal, int64(1))
        if action == SETTLE:
            state.needs_visit[node] = 0
