"""One greedy elimination order, by weighted min-fill.

`links` is the graph of the variables that share a factor: a row of bits for each.
"""

import numpy as np
from numpy.typing import NDArray

from pgm_bayes.kernels.compiling.decorators import allocating_kernel, helper, int64, kernel
from pgm_bayes.kernels.factors import FactorLayout
from pgm_bayes.kernels.simd import lowest_bit
from pgm_bayes.runtime.arrays import Floats, Integers

# A variable's part in a plan: observed in every row, in some, in none, or asked about.
ALWAYS, SOMETIMES, NEVER, TARGET = range(4)
# No message over more variables than this could be stored.
MAX_AXES = 64


@helper
def _linked(links: NDArray[np.uint64], a: int, b: int) -> bool:
    return bool((links[a, b >> 6] >> np.uint64(b & 63)) & np.uint64(1))


@helper
def _flip(links: NDArray[np.uint64], a: int, b: int) -> None:
    links[a, b >> 6] ^= np.uint64(1) << np.uint64(b & 63)
    links[b, a >> 6] ^= np.uint64(1) << np.uint64(a & 63)


@helper
def _common_neighbours(links: NDArray[np.uint64], a: int, b: int, out: Integers) -> int:
    n = 0
    for index in range(links.shape[1]):
        word = links[a, index] & links[b, index]
        while word and n < len(out):
            out[n] = index * 64 + lowest_bit(word)
            word &= word - np.uint64(1)
            n += 1
    return n


@helper
def _fill_weight(links: NDArray[np.uint64], sizes: Floats, node: int, near: Integers) -> float:
    """The weight of the links that eliminating a node would add. Smaller cliques break ties."""
    n = _common_neighbours(links, node, node, near[:MAX_AXES])
    if n == MAX_AXES:
        return 1e18
    fill, clique = 0.0, 1.0
    for i in range(n):
        clique *= sizes[near[i]]
        for j in range(i):
            if not _linked(links, near[i], near[j]):
                fill += sizes[near[i]] * sizes[near[j]]
    return fill + 0.5 - 0.5 / clique**0.125  # type: ignore[no-any-return]


@kernel
def mark_needed(
    layout: FactorLayout, roles: NDArray[np.int8], prune: bool, needed: Integers, factors: Integers
) -> int:
    """Find the factors that are not barren, last first: children come after their parents."""
    n_kept = 0
    for factor in range(len(layout.child) - 1, -1, -1):
        child = layout.child[factor]
        if not prune or child < 0 or roles[child] != NEVER or needed[child]:
            factors[n_kept] = factor
            n_kept += 1
            for link in range(layout.bounds[factor], layout.bounds[factor + 1]):
                needed[layout.variables[link]] = 1
    return n_kept


@allocating_kernel
def greedy_plan(
    layout: FactorLayout, roles: NDArray[np.int8], prune: bool, seed: int
) -> tuple[Integers, Integers, int, float, float]:
    """The fields of a `Plan`. Each seed gives another order.

    In the chain 0 → 1 → 2 → 3, to ask for 2 is to drop the barren 3, and to eliminate 0 and then 1.
    To begin with 1 would link 0 and 2.

    >>> from pgm_bayes.inference.factors import lay_out
    >>> layout = lay_out(np.full(4, 2), [(0,), (0, 1), (1, 2), (2, 3)])
    >>> roles = np.array([NEVER, NEVER, TARGET, NEVER], np.int8)
    >>> factors, order, width, entries, work = greedy_plan(layout, roles, True, 0)
    >>> factors, order, width
    (array([2, 1, 0]), array([0, 1]), 1)
    """
    needed = np.zeros(len(roles), np.int64)
    factors = np.zeros(len(layout.child), np.int64)
    factors = factors[: mark_needed(layout, roles, prune, needed, factors)]
    node_of = np.zeros(len(roles), np.int64)
    free = np.zeros(len(roles), np.int64)
    n = n_steps = 0
    for variable in range(len(roles)):
        node_of[variable] = -1
        if needed[variable] and roles[variable] != ALWAYS and layout.cards[variable] > 1:
            node_of[variable] = n
            free[n] = variable
            n += 1
            n_steps += roles[variable] != TARGET
    links = np.zeros((n, (n + 63) // 64), np.uint64)
    for factor in factors:
        for i in range(layout.bounds[factor], layout.bounds[factor + 1]):
            for j in range(layout.bounds[factor], i):
                a, b = node_of[layout.variables[i]], node_of[layout.variables[j]]
                if a >= 0 and b >= 0 and not _linked(links, a, b):
                    _flip(links, a, b)

    sizes = np.zeros(n, np.float64)
    weight = np.zeros(n, np.float64)
    noise = np.zeros(n, np.float64)
    clique = np.zeros(n, np.int64)
    near = np.zeros(n, np.int64)
    order = np.zeros(n_steps, np.int64)
    for node in range(n):
        # Odd seeds count links and not their weight; later seeds also jitter the choice.
        sizes[node] = 2.0 if seed % 2 else layout.cards[free[node]]
        noise[node] = 1.0 + (seed > 1) * ((node + 1) * (seed * 0.7548776662 + 0.569840291) % 1.0)
    for node in range(n):
        is_target = roles[free[node]] == TARGET
        weight[node] = np.inf if is_target else _fill_weight(links, sizes, node, near)
    width, entries, work = 0, 0.0, 0.0
    for step in range(n_steps):
        chosen, least = int64(0), np.inf
        for node in range(n):
            if weight[node] * noise[node] < least:
                chosen, least = node, weight[node] * noise[node]
        order[step] = free[chosen]
        weight[chosen] = np.inf
        degree = _common_neighbours(links, chosen, chosen, clique)
        size = 1.0
        for i in range(degree):
            size = min(size * layout.cards[free[clique[i]]], 1e300)
            _flip(links, chosen, clique[i])
            for j in range(i):
                if not _linked(links, clique[i], clique[j]):
                    _flip(links, clique[i], clique[j])
                    for k in range(_common_neighbours(links, clique[i], clique[j], near)):
                        weight[near[k]] -= sizes[clique[i]] * sizes[clique[j]]
        for i in range(degree):
            if weight[clique[i]] < np.inf:
                weight[clique[i]] = _fill_weight(links, sizes, clique[i], near)
        width = max(width, degree)
        entries += size
        work += size * layout.cards[free[chosen]]
    return factors, order, width, entries, work
