"""An elimination order for a network over time: one step after another, at a cost linear in them.

Min-fill looks at every variable for each choice, and on a long network it opens many fronts that
are costly to join. A sweep keeps one front, as the forward recursion of a hidden Markov model does.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from pgm_bayes.kernels.factors import FactorLayout
from pgm_bayes.kernels.planning import ALWAYS, MAX_AXES, TARGET
from pgm_bayes.runtime.arrays import Array, Integers


def sweep_order(
    layout: FactorLayout, factors: Integers, roles: Array, stages: Sequence[float]
) -> tuple[Integers, int, float, float] | None:
    """A `Plan`'s order, width, entries and work; or None if some message could never be stored.

    Variables go by their `stages`. Within one, the next is that whose message is smallest.
    """
    cards = layout.cards.tolist()
    links = _links(layout, factors, roles)
    is_target = (roles == TARGET).tolist()
    eliminated = sorted(
        (variable for variable in sorted(links) if not is_target[variable]), key=stages.__getitem__
    )

    def message_size(variable: int) -> int:
        return math.prod([cards[other] for other in links[variable]])

    order = []
    width, entries, work = 0, 0.0, 0.0
    for _, stage in itertools.groupby(eliminated, stages.__getitem__):
        sizes = {variable: message_size(variable) for variable in stage}
        while sizes:
            chosen = min(sizes, key=sizes.__getitem__)
            size = sizes.pop(chosen)
            neighbours = links.pop(chosen)
            if len(neighbours) >= MAX_AXES:
                return None
            for other in neighbours:
                links[other] |= neighbours
                links[other] -= {other, chosen}
                if other in sizes:
                    sizes[other] = message_size(other)
            order.append(chosen)
            width = max(width, len(neighbours))
            entries += size
            work += size * cards[chosen]
    return np.array(order, np.int64), width, entries, work


def _links(layout: FactorLayout, factors: Integers, roles: Array) -> dict[int, set[int]]:
    """For each variable that may be unobserved, those with which it shares a factor."""
    is_free = ((roles != ALWAYS) & (layout.cards > 1)).tolist()
    bounds, variables = layout.bounds.tolist(), layout.variables.tolist()
    links: dict[int, set[int]] = {}
    for factor in factors.tolist():
        scope = [free for free in variables[bounds[factor] : bounds[factor + 1]] if is_free[free]]
        for variable in scope:
            links.setdefault(variable, set()).update(scope)
    for variable, neighbours in links.items():
        neighbours.remove(variable)
    return links
