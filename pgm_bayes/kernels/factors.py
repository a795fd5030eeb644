"""Where each factor's entries lie in one flat array."""

from typing import NamedTuple

from pgm_bayes.kernels.compiling.decorators import kernel
from pgm_bayes.runtime.arrays import Integers


class FactorLayout(NamedTuple):
    """Where each factor's entries lie. Its first variable, often the class, runs fastest."""

    cards: Integers  # (variable,)
    bounds: Integers  # (factor + 1,), into `variables` and `strides`
    variables: Integers
    strides: Integers
    base: Integers  # (factor + 1,), into the pool of values
    row_stride: Integers  # (factor,), 0 for a table that all rows share
    child: Integers  # (factor,), the variable over which it sums to one, or -1


@kernel
def fill_layout(layout: FactorLayout, n_families: int, n_rows: int) -> None:
    """Work out the strides, bases and children. Factors past the families have a table for each row."""
    for factor in range(len(layout.child)):
        size = 1
        for link in range(layout.bounds[factor], layout.bounds[factor + 1]):
            layout.strides[link] = size
            size *= layout.cards[layout.variables[link]]
        if factor < n_families:
            layout.child[factor] = layout.variables[layout.bounds[factor + 1] - 1]
        else:
            layout.row_stride[factor] = size
            size *= n_rows
        layout.base[factor + 1] = layout.base[factor] + size
