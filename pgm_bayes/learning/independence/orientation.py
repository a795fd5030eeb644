"""From PC's skeleton to a DAG: the constraints, then the colliders, then what those compel.

Ties break by the nodes' names, so the order of the columns does not matter.
"""

import itertools
import math
import time
from collections.abc import Hashable, Sequence

import numpy as np

from pgm_bayes.learning.independence.skeleton import Skeleton
from pgm_bayes.structures.constraints import Constraints
from pgm_bayes.structures.dags import Parents
from pgm_bayes.structures.pdag import Pdag

Collider = tuple[int, int, int]  # The node in the middle is the child of the other two.
# Directing a dense skeleton's links takes about so many times as long as finding its colliders.
_DIRECTING_COST = 10


def find_colliders(
    skeleton: Skeleton, names: Sequence[Hashable], deadline: float = math.inf
) -> list[Collider] | None:
    """The colliders, first those whose outer pair was most clearly independent.

    The result is None if there is no time to find and direct them.
    """
    started = time.monotonic()
    order = np.array(_by_name(names))
    colliders = []
    for middle in order.tolist():
        if time.monotonic() > started + (deadline - started) / _DIRECTING_COST:
            return None
        neighbours = order[skeleton.joined[middle, order]].tolist()
        colliders += [
            (first, middle, second)
            for first, second in itertools.combinations(neighbours, 2)
            if skeleton.is_separated(first, second) and skeleton.is_collider(first, middle, second)
        ]
    weakest = skeleton.weakest.round(9)
    return sorted(colliders, key=lambda collider: weakest[collider[0], collider[2]])


def oriented(
    skeleton: Skeleton, colliders: list[Collider], rules: Constraints, names: Sequence[Hashable]
) -> tuple[Parents, set[tuple[int, int]]]:
    """The parents, and the arcs whose direction the tests left open.

    Where colliders conflict, the earlier one wins, and the other is dropped whole.
    """
    required, weakest = rules.required, skeleton.weakest.round(9)
    order = _by_name(names)
    rank = np.argsort(order).tolist()
    places = np.argwhere(np.triu(skeleton.joined[np.ix_(order, order)])).tolist()
    pairs = [(order[first], order[second]) for first, second in places]
    pairs.sort(key=lambda pair: (not (required[pair] or required[pair[::-1]]), -weakest[pair]))
    pdag = Pdag(order, pairs)
    _obey(pdag, pairs, rules)
    for first, middle, second in colliders:
        if pdag.can_direct(first, middle) and pdag.can_direct(second, middle):
            pdag.direct(first, middle)
            pdag.direct(second, middle)
    pdag.propagate()
    open_arcs = set(pdag.open_arcs())
    families = [set(pdag.parents[child]) for child in range(len(names))]
    for parent, child in open_arcs:
        families[child].add(parent)
    parents = []
    for child, family in enumerate(families):
        strongest = sorted(
            family, key=lambda node: (not required[child, node], -weakest[child, node], rank[node])
        )
        parents.append(tuple(sorted(strongest[: rules.max_parents])))
    return parents, open_arcs


def _obey(pdag: Pdag[int], pairs: list[tuple[int, int]], rules: Constraints) -> None:
    """Direct each link that may run only one way, and remove those that cannot run at all."""
    barred = []
    for pair in pairs:
        ways = [
            (parent, child)
            for parent, child in (pair, pair[::-1])
            if rules.allowed[child, parent] and not rules.required[parent, child]
        ]
        if len(ways) == 1 and pdag.can_direct(*ways[0]):
            pdag.direct(*ways[0])
        elif len(ways) < 2:
            barred.append(pair)
    for pair in barred:
        pdag.unlink(*pair)


def _by_name(names: Sequence[Hashable]) -> list[int]:
    return sorted(range(len(names)), key=lambda node: str(names[node]))
