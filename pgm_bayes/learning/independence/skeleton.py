"""Which pairs of nodes no set separates: by PC's order-independent rule, or by the max-min rule."""

import collections
import itertools
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pgm_bayes.errors import listed, warn
from pgm_bayes.learning.independence.statistics import normal_scores, p_values
from pgm_bayes.learning.independence.tester import Tester
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import in_threads

# A node with more sets of one size than this is not tested given them.
MOST_SETS = 20_000
# Max-min search only narrows a search by score, so it stops at sets of this size.
_MOST_GIVEN = 3


@dataclass
class Skeleton:
    """The pairs that stay joined, and what separated the others."""

    joined: Array  # (node, node)
    weakest: Array  # (node, node): the least normal score of any test of the pair
    # By pair, the smaller node first: arrays of the sets that separate it. None for the empty set.
    separators: dict[tuple[int, int], list[Array]] = field(
        default_factory=lambda: collections.defaultdict(list)
    )

    def is_collider(self, first: int, middle: int, second: int) -> bool:
        """Whether the middle node is in fewer than half the sets that separate the other two."""
        batches = self.separators.get((min(first, second), max(first, second)), ())
        sets = {frozenset(separator) for some in batches for separator in some.tolist()}
        return 2 * sum(middle in separator for separator in sets) < max(1, len(sets))


@dataclass(frozen=True)
class Limits:
    """When a search for separating sets gives up."""

    significance: float
    max_given: float
    deadline: float


def pc_skeleton(tester: Tester, kept: Array, limits: Limits) -> Skeleton:
    """Test each pair given sets of one node's neighbours, the small sets first. `kept` pairs stay.

    Neighbours change only between sizes (Colombo and Maathuis, 2014), so the order of the columns
    does not matter.
    """
    n = len(kept)
    skeleton = Skeleton(~np.eye(n, dtype=bool), np.full((n, n), np.inf))
    crowded = set()

    def tests(task: tuple[int, Array, int]) -> tuple[int, Array, Array, Array]:
        node, neighbours, size = task
        sets = _subsets(neighbours.tolist(), size)
        others = neighbours[neighbours > node] if size == 0 else neighbours
        return node, sets, others, tester.run(node, sets, others)

    for size in itertools.count():
        neighbours = [np.flatnonzero(row) for row in skeleton.joined]
        nodes = [node for node in range(n) if len(neighbours[node]) > size]
        crowded |= {node for node in nodes if math.comb(len(neighbours[node]), size) > MOST_SETS}
        tasks = [(node, neighbours[node], size) for node in nodes if node not in crowded]
        if size > limits.max_given or not tasks:
            break
        was_tested = False
        results = in_threads(tests, tasks, tester.n_jobs)
        for node, sets, others, statistics in progress(results, f"Tests given {size}", len(tasks)):
            was_tested |= not np.isnan(statistics).all()
            scores = np.fmin.reduce(normal_scores(*statistics), axis=0, initial=np.inf)
            skeleton.weakest[node, others] = np.minimum(skeleton.weakest[node, others], scores)
            separates = (p_values(*statistics) > limits.significance) & ~kept[node, others]
            apart = np.flatnonzero(separates.any(axis=0))
            skeleton.joined[node, others[apart]] = skeleton.joined[others[apart], node] = False
            for place, other in zip(apart.tolist(), others[apart].tolist()) if size else ():
                skeleton.separators[min(node, other), max(node, other)].append(
                    sets[separates[:, place]]
                )
            if time.monotonic() > limits.deadline:
                warn("The time limit ended the tests, so some arcs stay that a test would remove.")
                was_tested = False
                break
        if not was_tested:
            break
    _warn_if_crowded(tester, [node for node in sorted(crowded) if skeleton.joined[node].sum() > 2])
    skeleton.weakest = np.minimum(skeleton.weakest, skeleton.weakest.T)
    return skeleton


def max_min_skeleton(tester: Tester, limits: Limits) -> Array:
    """The pairs in which each node is among the other's parents and children (Tsamardinos and others, 2006).

    A node takes in turn the candidate whose weakest test is strongest. A candidate, or one already
    taken, drops out once a set of those taken separates it.
    """
    n = len(tester.n_states)

    def neighbours_of(node: int) -> Array:
        weakest = np.full(n, np.inf)
        alive = np.arange(n) != node
        taken: list[int] = []
        batches = [_subsets([], 0)]
        while batches and time.monotonic() < limits.deadline:
            for sets in batches:
                others = np.flatnonzero(alive)
                tests = tester.run(node, sets, others)
                weakest[others] = np.fmin(
                    weakest[others], np.fmin.reduce(normal_scores(*tests), axis=0)
                )
                alive[others] = ~(p_values(*tests) > limits.significance).any(axis=0)
                if np.isnan(tests).all():
                    break
            taken = [candidate for candidate in taken if alive[candidate]]
            candidates = np.setdiff1d(np.flatnonzero(alive), taken)
            if not len(candidates) or not limits.max_given:
                break
            best = int(candidates[weakest[candidates].argmax()])
            sizes = range(int(min(len(taken) + 1, limits.max_given, _MOST_GIVEN)))
            batches = [np.insert(_subsets(taken, size), 0, best, axis=1) for size in sizes]
            taken.append(best)
        return alive

    rows = list(progress(in_threads(neighbours_of, range(n), tester.n_jobs), "Max-min tests", n))
    tests = np.array(rows)
    return tests & tests.T  # type: ignore[no-any-return]


def _subsets(nodes: Sequence[int], size: int) -> Array:
    flat = np.fromiter(itertools.chain.from_iterable(itertools.combinations(nodes, size)), np.int64)
    return flat.reshape(math.comb(len(nodes), size), size)


def _warn_if_crowded(tester: Tester, nodes: list[int]) -> None:
    if nodes:
        names = listed(tester.counter.names[node] for node in nodes)
        warn(
            f"Some tests were left out: {names} had over {MOST_SETS:,} sets of neighbours of one "
            "size. Arcs there may be spurious; a smaller significance gives fewer neighbours."
        )
