"""The inner loops of forward sampling and Gibbs sampling."""

from pgm_bayes.kernels.compiling.decorators import helper, int64, kernel
from pgm_bayes.kernels.elimination import choose
from pgm_bayes.kernels.factors import FactorLayout
from pgm_bayes.runtime.arrays import MISSING, Array


@helper
def _add_factor(
    layout: FactorLayout, pool: Array, factor: int, state: Array, free: int, sums: Array
) -> None:
    """Add a factor's value for each state of the free variable (or, with -1, its one value)."""
    entry = layout.base[factor]
    stride = 0
    for at in range(layout.bounds[factor], layout.bounds[factor + 1]):
        if layout.variables[at] == free:
            stride = layout.strides[at]
        else:
            entry += layout.strides[at] * state[layout.variables[at]]
    for value in range(layout.cards[free] if free >= 0 else 1):
        sums[value] += pool[entry + value * stride]


@helper
def _redraw(
    layout: FactorLayout,
    pool: Array,
    factors: Array,
    state: Array,
    free: int,
    uniform: float,
    sums: Array,
) -> None:
    card = layout.cards[free]
    best = int64(0)
    for value in range(card):
        sums[value] = 0.0
    for factor in factors:
        _add_factor(layout, pool, factor, state, free, sums)
    for value in range(card):
        best = value if sums[value] > sums[best] else best
    state[free] = choose(sums, card, best, uniform)


@kernel
def sample_forward(
    layout: FactorLayout,
    pool: Array,
    factors: Array,
    states: Array,
    weights: Array,
    uniforms: Array,
    sums: Array,
) -> None:
    for row in range(len(states)):
        for at, factor in enumerate(factors):
            child = layout.child[factor]
            if child >= 0 and states[row, child] == MISSING:
                own = factors[at : at + 1]
                _redraw(layout, pool, own, states[row], child, uniforms[row, at], sums)
            else:
                _add_factor(layout, pool, factor, states[row], int64(-1), weights[row:])


@kernel
def gibbs_sweeps(
    layout: FactorLayout,
    pool: Array,
    bounds: Array,
    neighbours: Array,
    free: Array,
    state: Array,
    states: Array,
    uniforms: Array,
    sums: Array,
) -> None:
    for sweep in range(len(states)):
        for at, variable in enumerate(free):
            factors = neighbours[bounds[variable] : bounds[variable + 1]]
            _redraw(layout, pool, factors, state, variable, uniforms[sweep, at], sums)
        for variable in range(len(state)):
            states[sweep, variable] = state[variable]
