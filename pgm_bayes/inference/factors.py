"""A network's tables as the flat arrays that the kernels read."""

import math
from collections.abc import Sequence

import numpy as np

from pgm_bayes.kernels.factors import FactorLayout, fill_layout
from pgm_bayes.runtime.arrays import Floats, Integers, Scope, flatten


def lay_out(
    cards: Integers, families: Sequence[Scope], soft_scopes: Sequence[Scope] = (), n_rows: int = 0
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
    fill_layout(layout, len(families), n_rows)
    return layout


def flat_rows(tables: Floats) -> Floats:
    """One table per row, as (row, entry) in the layout's order."""
    return tables.reshape(len(tables), math.prod(tables.shape[1:]), order="F")
