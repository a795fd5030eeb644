"""Gaussian leaves: a mean and a standard deviation for each setting of the discrete parents."""

import math
from collections.abc import Sequence

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.counting.cross_products import CrossProducts
from pgm_bayes.data.moments import Moments
from pgm_bayes.data.typical import blurred
from pgm_bayes.model.conditionals.base import (
    Block,
    Cells,
    Conditional,
    Continuous,
    LogValues,
    Normal,
    Pattern,
    Prior,
)
from pgm_bayes.runtime.arrays import Flags, Floats, Scope

# No setting is given a standard deviation below this share of its scale; see `_floor_scales`.
DEVIATION_FLOOR = 1e-3
# The column's floor would blur two settings that are nearer than this share of its deviation.
_NEAR = 10 * DEVIATION_FLOOR
# Settings that differ by less than this share of the column's magnitude differ only by rounding.
_ROUNDING = 1e-11
# Far below any density that matters, and thousands of these still add up to a finite number.
_LOWEST_LOG = -1e290


class Gaussian(Continuous):
    """A continuous node with no children. Its statistics are `Moments`."""

    labels = ("mean", "std")

    @staticmethod
    def statistics(counter: Counter, families: Sequence[Scope]) -> list[Moments]:
        return counter.moments(families)

    def estimate(self, statistics: Moments, prior: Prior) -> Floats:
        return self._table(statistics, prior, np.inf)

    def _table(self, statistics: Moments, prior: Prior, highest_floor: Floats | float) -> Floats:
        """A setting with too few rows takes the column's deviation, and with none, its mean too."""
        column = Moments.pooled(Moments(*(np.ravel(part) for part in statistics)))
        scale = float(column.spread / np.sqrt(column.weight)) if column.spread > 0 else 1.0
        freedom = statistics.weight - prior.ddof
        measured = statistics.spread / np.sqrt(np.where(freedom > 0, freedom, 1.0))
        floor = DEVIATION_FLOOR * _floor_scales(statistics.mean, measured, freedom > 0, scale)
        floor = np.maximum(np.minimum(floor, highest_floor), 1e-300)
        deviation = np.maximum(np.where(freedom > 0, measured, scale), floor)
        mean = np.where(statistics.weight > 0, statistics.mean, column.mean)
        is_one_row = (freedom <= 0) & (statistics.weight <= 1)
        return np.stack([blurred(mean, is_one_row, column.mean, scale), deviation], axis=-1)

    def reestimate(self, statistics: Moments, prior: Prior, previous: Floats) -> Floats:
        """A setting with too few rows has no best variance, so it stays as it was."""
        too_few = np.expand_dims(statistics.weight <= prior.ddof, -1)
        # A floor that rose above the last deviation could lower the objective.
        return np.where(too_few, previous, self._table(statistics, prior, previous[..., -1]))

    def log_prior(self, table: Floats, prior: Prior) -> float:
        return prior.ddof * np.log(table[..., -1]).sum()

    def random_table(self, counter: Counter, rng: np.random.Generator, hidden: bool) -> Floats:
        weight, mean, spread = counter.moments([self.family[-1:]])[0]
        deviation = np.full(self.settings, spread / np.sqrt(weight) if spread > 0 else 1.0)
        return np.stack([rng.normal(mean, deviation), deviation], axis=-1)

    def strengths(self, statistics: Moments) -> list[float]:
        column = Moments.pooled(Moments(*(np.ravel(part) for part in statistics)))
        if not column.spread > 0:
            return [0.0] * len(self.parents)
        scale = float(column.spread / np.sqrt(column.weight))

        def log_likelihood(moments: Moments) -> float:
            """Less a constant. A setting of one row takes the column's deviation."""
            deviation = np.where(
                moments.weight > 1,
                moments.spread / np.sqrt(np.maximum(moments.weight, 1)) / scale,
                1.0,
            )
            return -float((moments.weight * np.log(np.maximum(deviation, DEVIATION_FLOOR))).sum())

        without = (
            Moments.pooled(Moments(*(np.moveaxis(part, axis, 0) for part in statistics)))
            for axis in range(len(self.parents))
        )
        return [
            max(0.0, log_likelihood(statistics) - log_likelihood(moments_without))
            for moments_without in without
        ]

    def restored(self, stored: Floats) -> Moments | None:
        return Moments(*stored) if stored.shape == (3, *self.settings) else None

    @staticmethod
    def blocks(nodes: Sequence[tuple[Conditional, Floats]], pattern: Pattern) -> list[Block]:
        needed = pattern.wanted | ~pattern.never_known
        in_order = sorted(nodes, key=lambda node: node[0].family[-1])
        return [_Leaf(node, table) for node, table in in_order if needed[node.family[-1]]]


def _floor_scales(mean: Floats, deviation: Floats, measured: Flags, scale: float) -> Floats | float:
    """The column's deviation; or, for a setting with a near neighbour, the distance to that.

    The distance between two settings is √(Δmean² + Δdeviation²). A column's deviation can come
    from one distant setting, and then says nothing about the spread of the others.
    """
    if np.count_nonzero(measured) < 2 or deviation[measured].min() >= DEVIATION_FLOOR * scale:
        return scale
    from scipy.spatial import KDTree  # Slow to import, and seldom needed.

    grain = max(_ROUNDING * max(np.abs(mean[measured]).max(), scale), 1e-300)
    points = np.round(np.column_stack([mean[measured], deviation[measured]]) / grain)
    # Rounding can spread equal settings over four points of the grid, so a fifth is sought.
    distances = KDTree(np.unique(points, axis=0)).query(points, k=5)[0]
    nearest = np.where(distances > 2, distances, np.inf).min(axis=1)
    scales = np.full(mean.shape, scale)
    scales[measured] = np.minimum(nearest, scale / grain) * grain
    return np.where(scales < _NEAR * scale, scales, scale)


class _Leaf(Block):
    """A block of one node."""

    def __init__(self, conditional: Conditional, table: Floats) -> None:
        self.nodes = conditional.family[-1:]
        self.scope = conditional.scope
        self.settings = conditional.settings
        self.table = table

    def likelihood(self, cells: Cells) -> LogValues:
        values = cells.values[self.nodes[0]]
        mean, deviation = self.table.reshape(-1, 2).T[:, :, None]
        with np.errstate(over="ignore"):
            distance = np.abs(values - mean) / deviation
        relative, offset = normal_log_density(distance, np.log(deviation), 1)
        absent = np.isnan(values)
        relative[:, absent] = 0.0
        return LogValues(
            relative.T.reshape(len(values), *self.settings), np.where(absent, 0.0, offset)
        )

    def moments(self, cells: Cells, weights: Floats) -> Normal:
        means, deviations = self.table.reshape(-1, 2).T
        weights = weights.reshape(cells.n_rows, len(means))
        mean = (weights * means).sum(axis=1)
        spreads = np.sqrt(weights) * np.hypot(deviations, means - mean[:, None])
        values = cells.values[list(self.nodes)]
        absent = np.isnan(values)
        return Normal(
            np.where(absent, mean, values), np.where(absent, np.hypot.reduce(spreads, axis=1), 0.0)
        )

    def expected_statistics(self, cells: Cells, weights: Floats) -> list[Moments]:
        values = cells.values[self.nodes[0]]
        known = ~np.isnan(values)
        size = math.prod(self.settings)
        settings = np.tile(np.arange(size), np.count_nonzero(known))
        repeated = np.repeat(values[known], size)[None]
        (statistics,) = CrossProducts.of_each(
            repeated, weights[known].ravel(), settings, self.settings
        )
        return [statistics.moments(self.settings)]

    def draw(self, cells: Cells, rng: np.random.Generator) -> None:
        mean, deviation = self.table[tuple(cells.codes[list(self.scope)])].T
        values = cells.values[self.nodes[0]]
        np.copyto(values, rng.normal(mean, deviation, len(values)), where=np.isnan(values))


def normal_log_density(
    distance: Floats, log_deviation: Floats, n_values: Floats | int
) -> LogValues:
    """ln N = -d²/2 - ln σ - n·ln(2π)/2, as (setting, row), from distances d in deviations."""
    with np.errstate(over="ignore"):
        np.minimum(distance, 1e300, out=distance)
        nearest = distance.min(axis=0)
        relative = np.maximum(-0.5 * (distance - nearest) * (distance + nearest), _LOWEST_LOG)
        offset = np.maximum(-0.5 * nearest**2, _LOWEST_LOG) - 0.5 * n_values * math.log(2 * math.pi)
    relative -= log_deviation
    return LogValues(relative, offset)
