"""Hill climbing and tabu search over single-arc moves."""

import itertools
import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pgm_bayes.learning.moves import MOVE_NAMES, Move, Walk
from pgm_bayes.runtime.progress import progress
from pgm_bayes.structures.dags import Parents


class Step(NamedTuple):
    """One change to the graph, and the score after it."""

    move: str
    parent: int
    child: int
    score: float


@dataclass
class Trail:
    """A search's memory: every step taken, the best graph met, and when to stop."""

    deadline: float = math.inf
    steps: list[Step] = field(default_factory=list)
    best: Parents = field(default_factory=list)
    best_score: float = -math.inf
    steps_to_best: int = 0

    @property
    def out_of_time(self) -> bool:
        """Whether the time limit has passed."""
        return time.monotonic() > self.deadline

    def make(self, walk: Walk, move: Move) -> None:
        """Make a move and record it."""
        walk.apply(move)
        self.steps.append(Step(MOVE_NAMES[move.kind], move.parent, move.child, walk.score))

    def keep_if_best(self, walk: Walk) -> bool:
        """Remember the walk's graph if it beats all before it."""
        better = walk.score > self.best_score + walk.scorer.tolerance
        if better:
            self.best, self.best_score = list(walk.parents), walk.score
            self.steps_to_best = len(self.steps)
        return better

    def return_to_best(self, walk: Walk) -> None:
        """Go back to the best graph, and forget the steps that led away from it."""
        walk.go_to(self.best)
        del self.steps[self.steps_to_best :]


def climb(walk: Walk, trail: Trail) -> None:
    """Take the best move until none gains."""
    for _ in progress(itertools.count(), "Hill climbing"):
        move = walk.best_move()
        if move is None or move.gain <= walk.scorer.tolerance or trail.out_of_time:
            break
        trail.make(walk, move)
    trail.keep_if_best(walk)
