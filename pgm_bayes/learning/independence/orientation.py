"""From PC's skeleton to a DAG: the constraints, then the colliders, then what those compel."""

import itertools
from collections.abc import Hashable, Sequence

import numpy as np

from pgm_bayes.learning.independence.skeleton import Skeleton
from pgm_bayes.structures.constraints import Constraints
from pgm_bayes.structures.dags import Parents
from pgm_bayes.structures.pdag import Pdag


def oriented(
    skeleton: Skeleton, rules: Constraints, names: Sequence[Hashable]
) -> tuple[Parents, set[tuple[int, int]]]:
    """The parents, and the arcs whose direction the tests left open.

    Where colliders conflict, the one whose outer pair was most clearly independent wins, and the
    other is dropped whole. Ties break by the nodes' names, so the order of the columns does not matter.
    """
    allowed, required, weakest = rules.allowed, rules.required, skeleton.weakest.round(9)
    order = sorted(range(len(names)), key=lambda node: str(names[node]))
    rank = np.argsort(order).tolist()
    pairs = [
        (order[a], order[b])
        for a, b in np.argwhere(np.triu(skeleton.joined[np.ix_(order, order)])).tolist()
    ]
    pairs.sort(key=lambda pair: (not (required[pair] or required[pair[::-1]]), -weakest[pair]))
    pdag = Pdag(order, pairs)
    triples = [
        (a, middle, b)
        for middle in order
        for a, b in itertools.combinations(sorted(pdag.links[middle], key=rank.__getitem__), 2)
        if not pdag.adjacent(a, b) and skeleton.is_collider(a, middle, b)
    ]
    barred = []
    for a, b in pairs:
        ways = [(p, c) for p, c in ((a, b), (b, a)) if allowed[c, p] and not required[p, c]]
        if len(ways) == 1 and pdag.can_direct(*ways[0]):
            pdag.direct(*ways[0])
        elif len(ways) < 2:
            barred.append((a, b))
    for pair in barred:
        pdag.unlink(*pair)
    for a, middle, b in sorted(triples, key=lambda triple: weakest[triple[0], triple[2]]):
        if pdag.can_direct(a, middle) and pdag.can_direct(b, middle):
            pdag.direct(a, middle)
            pdag.direct(b, middle)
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
