"""A continuous node that an intervention has set. Its table has no parent, and a deviation of zero."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pgm_bayes.model.conditionals.base import Block, Cells, LogValues, Normal
from pgm_bayes.runtime.arrays import Array


class ConstantBlock(Block):
    """Nodes that each have one value for certain. Any other value is impossible."""

    scope = settings = ()

    def __init__(self, nodes: Sequence[int], values: Sequence[float]) -> None:
        self.nodes = tuple(nodes)
        self.values = np.array(values)[:, None]

    def likelihood(self, cells: Cells) -> LogValues:
        given = cells.values[list(self.nodes)]
        agrees = (np.isnan(given) | np.isclose(given, self.values, 1e-12, 0)).all(axis=0)
        return LogValues(np.where(agrees, 0.0, -np.inf), np.zeros(cells.n_rows))

    def moments(self, cells: Cells, weights: Array) -> Normal:
        means = self.values.repeat(cells.n_rows, axis=1)
        return Normal(means, np.zeros_like(means))

    def expected_statistics(self, cells: Cells, weights: Array) -> list[Any]:
        raise TypeError("EM never starts from a node that was set.")

    def draw(self, cells: Cells, rng: np.random.Generator) -> None:
        cells.values[list(self.nodes)] = self.values
