"""A network's tables as the flat arrays that the kernels read."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgm_bayes.kernels.compiling.decorators import kernel
from pgm_bayes.runtime.arrays import Array, Scope, flatten


class FactorLayout(NamedTuple):
    """Where each factor's entries lie. Its first variable, often the class, runs fastest."""

    cards: Array  # (variable,)
    bounds: Array  # (factor + 1,), into `variables` and `strides`
    variables: Array
    strides: Array
    base: Array  # (factor + 1,), into the pool of values
    row_stride: Array  # (factor,), 0 for a table that all rows share
    child: Array  # (factor,), the variable over which it sums to one, or -1


def lay_out(
    cards: Array, families: Sequence[Scope], soft_scopes: Sequence[Scope] = (), n_rows: int = 0
) -> FactorLayout:
    """Lay out the families' tables, then one table per row for each soft scope."""
    bounds, variables = flatten([*families, *soft_scopes])
    n_factors = len(bounds) - 1
    layout = FactorLayout(
        cards,
        bounds,
        variables,
        strides=np.empty_like(variables),
        base=np.zeros_like(bounds),
        row_stride=np.zeros(n_factors, np.int64),
        child=np.full(n_factors, -1),
    )
    _fill(layout, len(families), n_rows)
    return layout


@kernel
def _fill(layout: FactorLayout, n_families: int, n_rows: int) -> None:
    for factor in range(len(layout.child)):
        size = 1
        for at in range(layout.bounds[factor], layout.bounds[factor + 1]):
            layout.strides[at] = size
            size *= layout.cards[layout.variables[at]]
        if factor < n_families:
            layout.child[factor] = layout.variables[layout.bounds[factor + 1] - 1]
        else:
            layout.row_stride[factor] = size
            size *= n_rows
        layout.base[factor + 1] = layout.base[factor] + size


def flat_rows(tables: Array) -> Array:
    """One table per row, as (row, entry) in the layout's order."""
    return tables.reshape(len(tables), math.prod(tables.shape[1:]), order="F")
