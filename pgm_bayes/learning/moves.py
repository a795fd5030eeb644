"""A graph under local search: its arcs, the gain of every move, and the best legal one."""

from typing import NamedTuple

import numpy as np

from pgm_bayes.learning.scorer import Scorer
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.compiling import helper, kernel
from pgm_bayes.structures.constraints import Constraints
from pgm_bayes.structures.dags import Parents

ADD, REMOVE, REVERSE = range(3)
MOVE_NAMES = ("add", "remove", "reverse")


class Move(NamedTuple):
    """A change to the arc parent -> child."""

    kind: int
    parent: int
    child: int
    gain: float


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
    order: Array  # Working space, as is the next.
    waiting: Array


class Walk:
    """A graph that changes one arc at a time. Only the families that change are scored again."""

    def __init__(self, scorer: Scorer, constraints: Constraints, start: Parents) -> None:
        n, most = len(start), max(map(len, start)) + scorer.max_cells.bit_length()
        self.scorer, self.parents = (
            scorer,
            [
                # An arc to or from a constant column gains nothing, so no move would ever remove it.
                tuple(
                    p
                    for p in sorted(family)
                    if constraints.required[child, p] or scorer.slots[[child, p]].min() > 1
                )
                for child, family in enumerate(start)
            ],
        )
        self.board = Board(
            constraints.allowed,
            constraints.required,
            scorer.slots,
            constraints.max_parents,
            scorer.max_cells,
            members=np.zeros((n, most), np.int64),
            strengths=np.zeros((n, most)),
            n_parents=np.zeros(n, np.int64),
            gains=np.empty((n, n)),
            top=np.empty(n),
            own=np.empty(n),
            ancestors=np.zeros((n, (n + 63) // 64), np.uint64),
            order=np.empty(n, np.int64),
            waiting=np.empty(n, np.int64),
        )
        self.no_taboo = np.zeros((n, n), np.int64)
        families = [(*family, child) for child, family in enumerate(self.parents)]
        small = [family for family in families if scorer.cells(family) <= scorer.max_cells]
        scanned = dict(zip(small, scorer.scan(small)))
        for family in families:
            scores = scanned[family] if family in scanned else scorer.neighbours(family)
            _set_family(self.board, np.array(family), scores)

    @property
    def score(self) -> float:
        """The graph's score."""
        return float(self.board.own.sum())

    def strengths(self) -> list[list[float]]:
        """For each arc, the score that removing it would lose."""
        return [
            row[: len(family)] for row, family in zip(self.board.strengths.tolist(), self.parents)
        ]

    def best_move(
        self, taboo: Array | None = None, step: int = 0, aspiration: float = np.inf
    ) -> Move | None:
        """The legal move that gains most.

        A pair of nodes is left alone while its `taboo` is above `step`, unless the move gains more
        than `aspiration`.
        """
        taboo = self.no_taboo if taboo is None else taboo
        move = Move(*_best_move(self.board, taboo, step, aspiration, self.scorer.tolerance))
        return move if move.kind >= 0 else None

    def apply(self, move: Move) -> None:
        """Make a move."""
        self._toggle(move.parent, move.child)
        if move.kind == REVERSE:
            self._toggle(move.child, move.parent)

    def go_to(self, parents: Parents) -> None:
        """Jump to another graph."""
        for child, family in enumerate(parents):
            if family != self.parents[child]:
                self._set(child, family)

    def _toggle(self, parent: int, child: int) -> None:
        self._set(child, tuple(sorted({parent}.symmetric_difference(self.parents[child]))))

    def _set(self, child: int, family: tuple[int, ...]) -> None:
        self.parents[child] = family
        _set_family(
            self.board, np.array((*family, child)), self.scorer.neighbours((*family, child))
        )


@kernel
def _set_family(board: Board, family: Array, scores: Array) -> None:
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
def _best_move(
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
