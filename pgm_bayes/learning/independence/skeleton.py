"""Which pairs of nodes no set separates: by PC's order-independent rule, or by the max-min rule."""

import collections
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pgm_bayes.errors import listed, warn
from pgm_bayes.learning.independence.masking import Masking, Pair, Separators, pair_of
from pgm_bayes.learning.independence.statistics import normal_scores, p_values
from pgm_bayes.learning.independence.tester import Tester
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import in_threads

# A node with more sets of one size than this is not tested given them.
MOST_SETS = 20_000
# Max-min search only narrows a search by score, so it stops at sets of this size.
_MOST_GIVEN = 3
# Where time runs out among many links, a node keeps so many.
MOST_UNTESTED_LINKS = 6


@dataclass
class Skeleton:
    """The pairs that stay joined, and what separated the others."""

    joined: Array  # (node, node)
    weakest: Array  # (node, node): the least normal score of any test of the pair; inf if none
    # The smallest sets that separate a pair. A pair that the empty set separates has no entry.
    separators: Separators
    # By node: those that say the same.
    stand_ins: dict[int, set[int]] = field(default_factory=dict)
    # (node, node): pairs that no test separated, but for which a thinned skeleton had no room.
    left_out: Array | None = None

    def is_separated(self, first: int, second: int) -> bool:
        """Whether a test found two nodes independent."""
        is_left_out = self.left_out is not None and self.left_out[first, second]
        return not self.joined[first, second] and not is_left_out

    def is_collider(self, first: int, middle: int, second: int) -> bool:
        """Whether the middle node, or its stand-in, is in fewer than half the separating sets."""
        sets = set(map(frozenset, self.separators.get(pair_of(first, second), ())))
        blockers = {middle, *self.stand_ins.get(middle, ())}
        return 2 * sum(not blockers.isdisjoint(nodes) for nodes in sets) < max(1, len(sets))

    def keep_strongest(self, kept: Array) -> None:
        """Thin a skeleton whose tests were cut short, so that it is quick to orient and to read."""
        candidates = np.triu(self.joined & np.isfinite(self.weakest) & ~kept)
        pairs = np.argwhere(candidates)[np.argsort(-self.weakest[candidates], kind="stable")]
        self.left_out, self.joined = self.joined, kept.copy()
        n_links = kept.sum(axis=1).tolist()
        for first, second in pairs.tolist():
            if max(n_links[first], n_links[second]) < MOST_UNTESTED_LINKS:
                self.joined[first, second] = self.joined[second, first] = True
                n_links[first] += 1
                n_links[second] += 1


@dataclass(frozen=True)
class Limits:
    """When a set separates a pair, and how large a set may be."""

    significance: float
    max_given: float


def pc_skeleton(tester: Tester, kept: Array, limits: Limits) -> Skeleton:
    """Test each pair given sets of one node's neighbours, the small sets first. `kept` pairs stay.

    Neighbours change only between sizes (Colombo and Maathuis, 2014), so the order of the columns
    does not matter.
    """
    n_nodes = len(kept)
    joined = ~np.eye(n_nodes, dtype=bool)
    skeleton = Skeleton(joined, np.full(kept.shape, np.inf), collections.defaultdict(list))
    _test_given(0, list(range(n_nodes)), skeleton, tester, kept, limits.significance)
    masking = Masking(joined, skeleton.separators, tester, skeleton.weakest, limits.significance)
    skeleton.stand_ins = masking.stand_ins
    crowded: set[int] = set()
    for size in itertools.count(1):
        n_neighbours = joined.sum(axis=1).tolist()
        nodes = [node for node in range(n_nodes) if n_neighbours[node] > size]
        crowded |= {node for node in nodes if math.comb(n_neighbours[node], size) > MOST_SETS}
        nodes = [node for node in nodes if node not in crowded]
        if size > limits.max_given or not nodes or tester.is_out_of_time():
            break
        was_joined, was_weakest = joined.copy(), skeleton.weakest.copy()
        was_tested = _test_given(size, nodes, skeleton, tester, kept, limits.significance)
        if not was_tested or tester.is_out_of_time():
            break
        removed = np.argwhere(np.triu(was_joined & ~joined)).tolist()
        for pair in masking.rejoin(itertools.starmap(pair_of, removed)):
            skeleton.weakest[pair] = skeleton.weakest[pair[::-1]] = was_weakest[pair]
    _warn_if_crowded(tester, [node for node in sorted(crowded) if skeleton.joined[node].sum() > 2])
    return skeleton


def _test_given(
    size: int,
    nodes: list[int],
    skeleton: Skeleton,
    tester: Tester,
    kept: Array,
    significance: float,
) -> bool:
    """Make PC's tests with sets of one size. The result is whether any could be made."""
    neighbours = [np.flatnonzero(row) for row in skeleton.joined]

    def tests_of(node: int) -> tuple[int, Array, Array, Array]:
        others = neighbours[node]
        sets = _subsets(others.tolist(), size)
        if size == 0:
            others = others[others > node]
        return node, sets, others, tester.run(node, sets, others)

    was_tested = False
    results = in_threads(tests_of, nodes, tester.n_jobs)
    for node, sets, others, statistics in progress(results, f"Tests given {size}", len(nodes)):
        was_tested |= not np.isnan(statistics).all()
        scores = np.fmin.reduce(normal_scores(*statistics), axis=0, initial=np.inf)
        skeleton.weakest[node, others] = np.minimum(skeleton.weakest[node, others], scores)
        separates = (p_values(*statistics) > significance) & ~kept[node, others]
        apart = np.flatnonzero(separates.any(axis=0))
        skeleton.joined[node, others[apart]] = skeleton.joined[others[apart], node] = False
        if size:
            for place, other in zip(apart.tolist(), others[apart].tolist()):
                skeleton.separators[pair_of(node, other)] += sets[separates[:, place]].tolist()
        if tester.is_out_of_time():
            break
    skeleton.weakest = np.minimum(skeleton.weakest, skeleton.weakest.T)
    return was_tested


class _Neighbourhood(NamedTuple):
    """What max-min search found of one node."""

    is_neighbour: Array
    marginal_scores: Array  # By node: the normal score of the test with nothing given.
    separators: dict[int, list[list[int]]]  # By node, unless the empty set separates it.


def max_min_skeleton(tester: Tester, limits: Limits) -> Array:
    """The pairs in which each node is among the other's parents and children.

    This is the rule of Tsamardinos, Brown and Aliferis (2006).
    """
    n_nodes = len(tester.n_states)
    results = in_threads(
        lambda node: _neighbourhood(node, tester, limits), range(n_nodes), tester.n_jobs
    )
    neighbourhoods = list(progress(results, "Max-min tests", n_nodes))
    is_neighbour = np.array([neighbourhood.is_neighbour for neighbourhood in neighbourhoods])
    joined: Array = is_neighbour & is_neighbour.T
    separators: Separators = collections.defaultdict(list)
    for node, neighbourhood in enumerate(neighbourhoods):
        for other, sets in neighbourhood.separators.items():
            separators[pair_of(node, other)] += sets
    if tester.is_out_of_time():
        return joined
    marginal_scores = np.array([neighbourhood.marginal_scores for neighbourhood in neighbourhoods])
    masking = Masking(joined, separators, tester, marginal_scores, limits.significance)
    # A mask ends a pair's tests early, so those given its other neighbours are still to be made.
    for pair in masking.rejoin(list(separators)):
        if not masking.are_masks(pair, _separating_sets(pair, joined, tester, limits)):
            joined[pair] = joined[pair[::-1]] = False
    return joined


def _separating_sets(pair: Pair, joined: Array, tester: Tester, limits: Limits) -> list[list[int]]:
    """The small sets of either node's neighbours that separate a pair."""
    separating = []
    for node, other in (pair, pair[::-1]):
        neighbours = np.setdiff1d(np.flatnonzero(joined[node]), other).tolist()
        for size in range(1, int(min(len(neighbours), limits.max_given, _MOST_GIVEN)) + 1):
            if tester.is_out_of_time() or math.comb(len(neighbours), size) > MOST_SETS:
                break
            sets = _subsets(neighbours, size)
            p_value = p_values(*tester.run(node, sets, np.array([other])))[:, 0]
            separating += sets[p_value > limits.significance].tolist()
    return separating


def _neighbourhood(node: int, tester: Tester, limits: Limits) -> _Neighbourhood:
    """Take in turn the candidate whose weakest test is strongest.

    A candidate, or one already taken, drops out once a set of those taken separates it.
    """
    weakest = np.full(len(tester.n_states), np.inf)
    marginal_scores = np.zeros(len(weakest))
    alive = np.arange(len(weakest)) != node
    separators: dict[int, list[list[int]]] = {}
    taken: list[int] = []
    batches = [_subsets([], 0)]
    while batches and not tester.is_out_of_time():
        for sets in batches:
            others = np.flatnonzero(alive)
            statistics = tester.run(node, sets, others)
            separates = p_values(*statistics) > limits.significance
            stays = ~separates.any(axis=0)
            alive[others] = stays
            scores = np.fmin.reduce(normal_scores(*statistics), axis=0)
            weakest[others] = np.fmin(weakest[others], scores)
            if not sets.shape[1]:
                marginal_scores[others] = scores
            else:
                for place in np.flatnonzero(~stays).tolist():
                    separators[int(others[place])] = sets[separates[:, place]].tolist()
            if np.isnan(statistics).all():
                break
        taken = [candidate for candidate in taken if alive[candidate]]
        candidates = np.setdiff1d(np.flatnonzero(alive), taken)
        if not len(candidates) or not limits.max_given:
            break
        best = int(candidates[weakest[candidates].argmax()])
        sizes = range(int(min(len(taken) + 1, limits.max_given, _MOST_GIVEN)))
        batches = [np.insert(_subsets(taken, size), 0, best, axis=1) for size in sizes]
        taken.append(best)
    return _Neighbourhood(alive, marginal_scores, separators)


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
