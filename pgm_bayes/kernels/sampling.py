"""The inner loops of forward sampling and Gibbs sampling."""

from pgm_bayes.kernels.compiling.decorators import helper, int64, kernel
from pgm_bayes.kernels.elimination import choose
from pgm_bayes.kernels.factors import FactorLayout
from pgm_bayes.runtime.arrays import MISSING, Codes, Floats, Integers


@helper
def _add_factor(
    layout: FactorLayout, pool: Floats, factor: int, state: Codes, free: int, sums: Floats
) -> None:
    """Add a factor's value for each state of the free variable (or, with -1, its one value)."""
    entry = layout.base[factor]
    stride = 0
    for link in range(layout.bounds[factor], layout.bounds[factor + 1]):
        if layout.variables[link] == free:
            stride = layout.strides[link]
        else:
            entry += layout.strides[link] * state[layout.variables[link]]
    for value in range(layout.cards[free] if free >= 0 else 1):
        sums[value] += pool[entry + value * stride]


@helper
def _redraw(
    layout: FactorLayout,
    pool: Floats,
    factors: Integers,
    state: Codes,
    free: int,
    uniform: float,
    sums: Floats,
) -> None:
    """Draw the free variable in proportion to the product of some factors."""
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
    pool: Floats,
    factors: Integers,
    states: Codes,
    weights: Floats,
    uniforms: Floats,
    sums: Floats,
) -> None:
    """Draw each row's missing states, parents first. The other factors add to its log weight."""
    for row in range(len(states)):
        for step, factor in enumerate(factors):
            child = layout.child[factor]
            if child >= 0 and states[row, child] == MISSING:
                table = factors[step : step + 1]
                _redraw(layout, pool, table, states[row], child, uniforms[row, step], sums)
            else:
                _add_factor(layout, pool, factor, states[row], int64(-1), weights[row:])


@kernel
def gibbs_sweeps(
    layout: FactorLayout,
    pool: Floats,
    bounds: Integers,
    neighbours: Integers,
    free: Integers,
    state: Codes,
    states: Codes,
    uniforms: Floats,
    sums: Floats,
) -> None:
    """Draw each free variable in turn, given the rest of `state`. Each sweep fills a row of `states`."""
    for sweep in range(len(states)):
        for step, variable in enumerate(free):
            factors = neighbours[bounds[variable] : bounds[variable + 1]]
            _redraw(layout, pool, factors, state, variable, uniforms[sweep, step], sums)
        for variable in range(len(state)):
            states[sweep, variable] = state[variable]
