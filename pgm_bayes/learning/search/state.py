"""A graph under local search."""

from typing import NamedTuple

import numpy as np

from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.learning.search.local_kernels import (
    REVERSE,
    MoveGains,
    advance,
    best_move,
    set_family,
)
from pgm_bayes.runtime.arrays import Array, Scope
from pgm_bayes.structures.constraints import Constraints
from pgm_bayes.structures.dags import Parents

MOVE_NAMES = ("add", "remove", "reverse")
# With fewer cells than this in the table, the first scans are not worth sharing among threads.
_THREADED_CELLS = 2**20
_LOOK_AHEAD = 16


class Move(NamedTuple):
    """A change to the arc parent -> child."""

    kind: int
    parent: int
    child: int
    gain: float


class ScoredDag:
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
        self.moves = MoveGains(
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
            family=np.empty(most + 2, np.int64),
        )
        self.no_taboo = np.zeros((n, n), np.int64)
        stale = list(range(n))
        self._in_memory = scorer.counter.data.in_memory
        self._scanned: dict[Scope, Array] = {}
        if self._in_memory and n * scorer.counter.data.n_rows > _THREADED_CELLS:
            families = [(*family, child) for child, family in enumerate(self.parents)]
            small = [family for family in families if scorer.cells(family) <= scorer.max_cells]
            for family, scores in zip(small, scorer.neighbour_scores(small)):
                set_family(self.moves, np.array(family), scores)
            stale = sorted(set(stale) - {family[-1] for family in small})
        self._refresh(stale)

    @property
    def score(self) -> float:
        """The graph's score."""
        return float(self.moves.own.cumsum()[-1])  # In the order in which the kernel adds.

    def strengths(self) -> list[list[float]]:
        """For each arc, the score that removing it would lose."""
        return [
            row[: len(family)] for row, family in zip(self.moves.strengths.tolist(), self.parents)
        ]

    def best_move(
        self, taboo: Array | None = None, step: int = 0, aspiration: float = np.inf
    ) -> Move | None:
        """The legal move that gains most.

        A pair of nodes is left alone while its `taboo` is above `step`, unless the move gains more
        than `aspiration`.
        """
        taboo = self.no_taboo if taboo is None else taboo
        move = Move(*best_move(self.moves, taboo, step, aspiration, self.scorer.tolerance))
        return move if move.kind >= 0 else None

    def apply(self, move: Move) -> None:
        """Make a move."""
        self._refresh(self._note(move.kind, move.parent, move.child))

    def climb(self, n_moves: int) -> list[tuple[int, int, int, float]]:
        """Make up to so many of the best moves in one go: (kind, parent, child, score) for each."""
        if not self._in_memory:  # Compiled code cannot reach partitions.
            return []
        made_moves = np.empty((n_moves, 4))
        made = [
            (int(k), int(p), int(c), score)
            for k, p, c, score in made_moves[: self._advance([], made_moves)].tolist()
        ]
        for kind, parent, child, _ in made:
            self._note(kind, parent, child)
        return made

    def go_to(self, parents: Parents) -> None:
        """Jump to another graph."""
        stale = [child for child, family in enumerate(parents) if family != self.parents[child]]
        self.parents = list(parents)
        self._refresh(stale)

    def _note(self, kind: int, parent: int, child: int) -> list[int]:
        """Change `parents` by a move. Gives the nodes whose families changed."""
        arcs = [(parent, child), (child, parent)][: 1 + (kind == REVERSE)]
        for source, node in arcs:
            self.parents[node] = tuple(sorted({source}.symmetric_difference(self.parents[node])))
        return [node for _, node in arcs]

    def _refresh(self, children: list[int]) -> None:
        """Bring the board in line with these nodes' `parents`."""
        if not self._in_memory:
            return self._refresh_by_passes(children)
        stale = []
        for child in children:
            family = (*self.parents[child], child)
            if self.scorer.make_room(family):
                self.moves.members[child, : len(family) - 1] = family[:-1]
                self.moves.n_parents[child] = len(family) - 1
                stale.append(child)
            else:  # Only a family that the user supplied can be this large. It may still shrink.
                set_family(self.moves, np.array(family), self.scorer.removal_scores(family))
        if stale:
            self._advance(stale, np.empty((0, 4)))

    def _refresh_by_passes(self, children: list[int]) -> None:
        """A pass is dear, so it also scans the families that the best moves on offer would make."""
        families = [(*self.parents[child], child) for child in children]
        if new := [family for family in families if family not in self._scanned]:
            for child in (
                np.argsort(-self.moves.top)[:_LOOK_AHEAD].tolist() if self._scanned else ()
            ):
                if child not in children and self.moves.top[child] > 0:
                    parent = int(self.moves.gains[child].argmax())
                    new.append((*sorted({parent} ^ set(self.parents[child])), child))
            new = [family for family in new if family not in self._scanned]
            small = [family for family in new if self.scorer.cells(family) <= self.scorer.max_cells]
            self._scanned.update(zip(small, self.scorer.neighbour_scores(small)))
            self._scanned.update((f, self.scorer.removal_scores(f)) for f in new if f not in small)
        for family in families:
            set_family(self.moves, np.array(family), self._scanned[family])

    def _advance(self, stale: list[int], made_moves: Array) -> int:
        scorer, nodes = self.scorer, np.array(stale, np.int64)
        return int(
            advance(
                self.moves,
                scorer.criterion,
                scorer.counter.rows,
                scorer.cache,
                nodes,
                made_moves,
                self.no_taboo,
                scorer.tolerance,
            )
        )
