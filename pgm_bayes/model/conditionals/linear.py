"""Conditional linear Gaussian nodes (Lauritzen and Wermuth, 1989).

For each setting of its discrete parents, a node is a regression on its continuous ones.
"""

import collections
import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.counting.cross_products import CrossProducts, Regression
from pgm_bayes.counting.regression_likelihood import new_workspace, standardised
from pgm_bayes.data.column import Column
from pgm_bayes.data.typical import blurred
from pgm_bayes.errors import (
    CollinearParentsWarning,
    ExactFitWarning,
    ThinRegressionWarning,
    TooLargeError,
)
from pgm_bayes.kernels import linear_conditioning as linear_kernels
from pgm_bayes.kernels.linear_likelihood import (
    neighbour_likelihoods,
)
from pgm_bayes.model.conditionals.base import (
    Block,
    Cells,
    Conditional,
    Continuous,
    LogValues,
    Normal,
    Pattern,
    Prior,
    Problem,
)
from pgm_bayes.model.conditionals.categorical import FamilyScore
from pgm_bayes.model.conditionals.fronts import FEWEST_UNKNOWNS, Fronts, Triangle
from pgm_bayes.model.conditionals.gaussian import DEVIATION_FLOOR, Gaussian, normal_log_density
from pgm_bayes.runtime.arrays import MISSING, Flags, Floats, Integers, Scope, flatten

# A residual variance below this share of the node's own is rounding: the parents determine the node.
EXACT_FIT = 1e-13
# Parents are collinear where their correlation matrix has an eigenvalue below this.
COLLINEAR = 1e-12
MOST_UNKNOWNS = 10_000


class _Solution(NamedTuple):
    """Least squares in each setting, in the units of the statistics' scales."""

    slopes: Floats  # (*settings, continuous parent)
    residual: Floats  # (*settings,), the sum of squares that is left
    is_collinear: Flags  # (*settings,)


class LinearGaussian(Continuous):
    """Its table holds the intercept, a slope per continuous parent, and the deviation."""

    @property
    def labels(self) -> Sequence[Hashable]:
        return (
            "intercept",
            *(parent.name for parent in self.parents if not parent.discrete),
            "std",
        )

    def check_parents(self) -> None:
        """Any column can be a parent."""

    @staticmethod
    def statistics(counter: Counter, families: Sequence[Scope]) -> list[CrossProducts]:
        return counter.cross_products(
            [Regression.of(family, counter.columns) for family in families]
        )

    def estimate(self, statistics: CrossProducts, prior: Prior) -> Floats:
        """A setting with too few rows takes the slopes and the deviation of all settings together.

        It keeps its own means if it has any row. Collinear parents share their slope.
        """
        known = self._known(statistics)
        pooled = known.pooled()
        scale = pooled.scale[-1]
        spread = (
            math.sqrt(pooled.scatter[-1, -1] / pooled.weight) * scale
            if pooled.scatter[-1, -1]
            else 1.0
        )
        no_slopes = np.zeros(len(self.regressors))
        shared = self._parameters(pooled, prior, np.append(no_slopes, spread), spread)
        parameters = self._parameters(known, prior, shared, spread)
        mean = np.where(known.weight[..., None] > 0, known.mean, pooled.mean)
        intercept = mean[..., -1] - (parameters[..., :-1] * mean[..., :-1]).sum(axis=-1)
        is_one_row = self._too_few(known, prior) & (known.weight <= 1)
        shared_intercept = pooled.mean[-1] - shared[:-1] @ pooled.mean[:-1]
        intercept = blurred(intercept, is_one_row, shared_intercept, shared[-1])
        return np.concatenate([intercept[..., None], parameters], axis=-1)

    def _parameters(
        self, statistics: CrossProducts, prior: Prior, otherwise: Floats, spread: float
    ) -> Floats:
        """The slopes and the deviation in each setting that has enough rows."""
        solution = _least_squares(statistics.scatter)
        enough = ~self._too_few(statistics, prior)
        freedom = np.where(enough, statistics.weight - self._lost_freedom(prior), 1.0)
        deviation = np.sqrt(solution.residual / freedom) * statistics.scale[-1]
        deviation = np.where(_is_exact(statistics, solution), DEVIATION_FLOOR * spread, deviation)
        slopes = solution.slopes * statistics.scale[-1] / statistics.scale[:-1]
        return np.where(
            enough[..., None], np.concatenate([slopes, deviation[..., None]], -1), otherwise
        )

    def reestimate(self, statistics: CrossProducts, prior: Prior, previous: Floats) -> Floats:
        """A setting with too few rows has no best variance, so it stays as it was."""
        too_few = self._too_few(statistics, prior)[..., None]
        return np.where(too_few, previous, self.estimate(statistics, prior))

    def log_prior(self, table: Floats, prior: Prior) -> float:
        return self._lost_freedom(prior) * np.log(table[..., -1]).sum()

    def random_table(self, counter: Counter, rng: np.random.Generator, hidden: bool) -> Floats:
        leaf = Gaussian(counter.columns, (*self.scope, self.family[-1])).random_table(
            counter, rng, hidden
        )
        return np.insert(leaf, [1] * len(self.regressors), 0.0, axis=-1)

    def problems(self, statistics: CrossProducts, prior: Prior) -> Iterator[Problem]:
        known = self._known(statistics)
        solution = _least_squares(known.scatter)
        too_few = self._too_few(known, prior)
        if too_few.any():
            yield Problem(
                ThinRegressionWarning,
                "Some parent configurations have too few rows for a regression, and borrow that of all rows",
            )
        if (solution.is_collinear & ~too_few).any():
            yield Problem(
                CollinearParentsWarning,
                "Some parents are collinear or constant, so their slopes cannot be told apart",
            )
        if (_is_exact(known, solution) & ~too_few).any():
            yield Problem(
                ExactFitWarning,
                "Where the parents leave no error, the deviation is set to a thousandth of the column's",
            )

    def strengths(self, statistics: CrossProducts) -> list[float]:
        return [
            max(0.0, strength)
            for strength in self.family_score(statistics, log_likelihood).strengths
        ]

    def family_score(
        self, statistics: CrossProducts, local_score: Callable[[CrossProducts], float]
    ) -> FamilyScore:
        """Score the statistics as they are, and without each parent."""
        score = local_score(statistics)
        strengths = []
        for parent in self.family[:-1]:
            if parent in self.scope:
                without = statistics.pooled([self.scope.index(parent)])
            else:
                without = statistics.take(
                    [
                        place
                        for place, member in enumerate((*self.regressors, -1))
                        if member != parent
                    ]
                )
            strengths.append(score - local_score(without))
        return FamilyScore(score, strengths)

    def signs(self, table: Floats) -> dict[Hashable, int]:
        slopes = np.sign(table.reshape(-1, table.shape[-1])[:, 1:-1])
        signs = np.sign(slopes.max(axis=0) + slopes.min(axis=0))
        return dict(zip(self.labels[1:-1], signs.astype(int).tolist()))

    def with_parents_set(
        self, columns: Sequence[Column], table: Floats, constants: Mapping[int, float]
    ) -> tuple[Conditional, Floats]:
        """Each constant parent's slope times its value becomes part of the intercept."""
        fixed = [parent for parent in self.regressors if parent in constants]
        if not fixed:
            return self, table
        slope_places = [1 + self.regressors.index(parent) for parent in fixed]
        reduced = np.delete(table, slope_places, axis=-1)
        reduced[..., 0] += table[..., slope_places] @ [constants[parent] for parent in fixed]
        family = tuple(member for member in self.family if member not in fixed)
        return LinearGaussian(columns, family), reduced

    def restored(self, stored: Floats) -> CrossProducts | None:
        if stored.ndim != len(self.shape):
            return None
        slots_for_missing = np.subtract(stored.shape[:-1], self.settings)
        if not set(slots_for_missing) <= {0, 1}:
            return None
        return CrossProducts.from_array(stored, len(self.regressors) + 1)

    @staticmethod
    def blocks(nodes: Sequence[tuple[Conditional, Floats]], pattern: Pattern) -> list[Block]:
        return _blocks(nodes, pattern)

    def _known(self, statistics: CrossProducts) -> CrossProducts:
        """The statistics without the slots for missing cells."""
        cells: Any = (*map(slice, self.settings), ...)
        return CrossProducts(
            statistics.weight[cells],
            statistics.mean[cells],
            statistics.scatter[cells],
            statistics.scale,
        )

    def _lost_freedom(self, prior: Prior) -> float:
        return prior.ddof and prior.ddof + len(self.regressors)

    def _too_few(self, statistics: CrossProducts, prior: Prior) -> Flags:
        """With no more rows than coefficients, a regression fits them exactly."""
        return np.asarray(
            statistics.weight <= max(self._lost_freedom(prior), len(self.regressors) + 1)
        )


def log_likelihood(statistics: CrossProducts, unit: float = 1.0) -> float:
    """The greatest log-likelihood of the last column given the others. Each row is worth `unit`."""
    n_columns = len(statistics.scale)
    settings = standardised(statistics, unit)
    likelihoods = np.empty(n_columns)
    neighbour_likelihoods(
        settings, np.arange(n_columns), new_workspace(settings, n_columns), likelihoods
    )
    return float(likelihoods[-1])


def log_likelihood_under(table: Floats, statistics: CrossProducts) -> float:
    """The log-likelihood of the last column under a node's table, which need not be the best one."""
    intercept, deviation = table[..., 0], table[..., -1]
    # A row's error, in deviations, is this combination of its cells, less the intercept's part.
    contrast = np.concatenate([-table[..., 1:-1], np.ones_like(table[..., :1])], axis=-1)
    contrast /= deviation[..., None]
    mean_error = (contrast * statistics.mean).sum(axis=-1) - intercept / deviation
    scaled = contrast * statistics.scale
    squares = np.einsum("...i,...ij,...j->...", scaled, statistics.scatter, scaled)
    per_row = mean_error**2 + math.log(2 * math.pi) + 2 * np.log(deviation)
    return -float((squares + statistics.weight * per_row).sum()) / 2


def _least_squares(scatter: Floats) -> _Solution:
    spread = np.sqrt(np.diagonal(scatter, axis1=-2, axis2=-1))
    spread = np.where(spread > 0, spread, 1.0)
    correlation = scatter / spread[..., None] / spread[..., None, :]
    eigenvalues, vectors = np.linalg.eigh(correlation[..., :-1, :-1])
    projections = np.einsum("...ij,...i->...j", vectors, correlation[..., :-1, -1])
    # Leaving out the directions in which the parents do not vary gives the shortest solution.
    weights = np.where(
        eigenvalues > COLLINEAR, projections / np.maximum(eigenvalues, COLLINEAR), 0.0
    )
    slopes = np.einsum("...ij,...j->...i", vectors, weights) * spread[..., -1:] / spread[..., :-1]
    unexplained = np.maximum(correlation[..., -1, -1] - (weights * projections).sum(axis=-1), 0.0)
    return _Solution(
        slopes,
        unexplained * scatter[..., -1, -1],
        np.asarray((eigenvalues <= COLLINEAR).any(axis=-1)),
    )


def _is_exact(statistics: CrossProducts, solution: _Solution) -> Flags:
    return np.asarray(solution.residual <= EXACT_FIT * statistics.scatter[..., -1, -1])


def _blocks(nodes: Sequence[tuple[Conditional, Floats]], pattern: Pattern) -> list[Block]:
    """Group nodes, which are listed parents first, by the factor that they give to elimination.

    A parent that may be missing ties its children to itself. A node that is never observed, and is
    no ancestor of one that is observed or wanted, has density one and is left out.
    """
    needed: set[int] = set()
    ties = nx.utils.UnionFind()
    kept = []
    for node, table in reversed(nodes):
        child = node.family[-1]
        if child in needed or pattern.wanted[child] or not pattern.never_known[child]:
            unknown = [parent for parent in node.regressors if pattern.may_lack[parent]]
            needed.update(unknown)
            ties.union(child, *unknown)
            kept.append((node, table))
    scopes: dict[int, set[int]] = collections.defaultdict(set)
    for node, _ in kept:
        scopes[ties[node.family[-1]]].update(
            parent for parent in node.scope if pattern.may_lack[parent]
        )
    # Groups with one scope share a block, which saves a call for each.
    by_scope = collections.defaultdict(list)
    for node, table in kept:
        by_scope[tuple(sorted(scopes[ties[node.family[-1]]]))].append((node, table))
    cards = np.ones(len(pattern.wanted), np.int64)
    for node, _ in kept:
        cards[list(node.scope)] = node.settings
    return [
        (_LongBlock if len(group) >= FEWEST_UNKNOWNS else _LinearBlock)(group, scope, cards)
        for scope, group in by_scope.items()
    ]


class _LinearBlock(Block):
    """Nodes with their tables, children first."""

    def __init__(
        self, nodes: Sequence[tuple[Conditional, Floats]], scope: Scope, cards: Integers
    ) -> None:
        self.conditionals, self.tables = zip(*nodes)
        self.nodes = tuple(node.family[-1] for node in self.conditionals)
        self.scope = scope
        self.settings = tuple(cards[list(scope)].tolist())
        self.members = [(*node.regressors, node.family[-1]) for node in self.conditionals]
        self.equations = linear_kernels.Equations(
            np.array(self.nodes, np.int64),
            np.concatenate([table.ravel() for table in self.tables]),
            np.cumsum([0, *(math.prod(node.settings) for node in self.conditionals)]),
            np.cumsum([0, *(table.size for table in self.tables)]),
            *flatten(self.members),
            *flatten([node.scope for node in self.conditionals]),
            np.array(scope, np.int64),
            cards,
        )

    def likelihood(self, cells: Cells) -> LogValues:
        distances = self._distances(cells)
        n_known = np.count_nonzero(~np.isnan(cells.values[list(self.nodes)]), axis=0)
        relative, offset = normal_log_density(distances[0], distances[1], n_known)
        return LogValues(relative.T.reshape(cells.n_rows, *self.settings), offset)

    def _distances(self, cells: Cells) -> Floats:
        """The known values' distance from their mean, and ln of their σ, by (setting, row)."""
        distances = np.empty((2, math.prod(self.settings), cells.n_rows))
        linear_kernels.distances(self.equations, *cells, self._space(cells), distances)
        return distances

    def moments(self, cells: Cells, weights: Floats) -> Normal:
        moments = np.zeros((2, len(self.nodes), cells.n_rows))
        linear_kernels.mixture(
            self.equations, *cells, self._flat(weights), self._space(cells), moments
        )
        return Normal(*moments)

    def expected_statistics(self, cells: Cells, weights: Floats) -> list[CrossProducts]:
        first_cell = self.equations.first_cell.tolist()
        widest = max(map(len, self.members))
        weight = np.zeros(first_cell[-1])
        sums = linear_kernels.Sums(
            weight,
            np.zeros((len(weight), widest)),
            np.zeros((len(weight), widest, widest)),
            self._scales(cells),
        )
        linear_kernels.expect(self.equations, *cells, self._flat(weights), self._space(cells), sums)
        statistics = []
        for node, members, start, stop in zip(
            self.conditionals, self.members, first_cell, first_cell[1:]
        ):
            shape, n_members = node.settings, len(members)
            mean = sums.mean[start:stop, :n_members].reshape(*shape, n_members)
            scatter = sums.scatter[start:stop, :n_members, :n_members].reshape(
                *shape, n_members, n_members
            )
            statistics.append(
                CrossProducts(
                    weight[start:stop].reshape(shape), mean, scatter, sums.scale[list(members)]
                )
            )
        return statistics

    def draw(self, cells: Cells, rng: np.random.Generator) -> None:
        if not np.isnan(cells.values[list(self.nodes)]).all():
            self._draw_given(cells, rng.standard_normal((cells.n_rows, len(self.nodes))))
            return
        # With no evidence below, each node follows from its parents, and no triangle is needed.
        for node, table, (*regressors, child) in reversed(
            list(zip(self.conditionals, self.tables, self.members))
        ):
            intercept, *slopes, deviation = table[tuple(cells.codes[list(node.scope)])].T
            mean = intercept + sum(
                slope * cells.values[parent] for slope, parent in zip(slopes, regressors)
            )
            cells.values[child] = rng.normal(mean, deviation, cells.n_rows)

    def _draw_given(self, cells: Cells, noise: Floats) -> None:
        linear_kernels.draw(self.equations, *cells, noise, self._space(cells))

    def _flat(self, weights: Floats) -> Floats:
        return np.array(weights, order="C").reshape(len(weights), math.prod(self.settings))

    def _scales(self, cells: Cells) -> Floats:
        """A size for each variable: its largest known value, or a node's last deviation if that is more."""
        scale = np.fmax.reduce(np.abs(cells.values), axis=1, initial=1e-290)
        deviations = self.equations.tables[self.equations.first_entry[1:] - 1]
        np.maximum.at(scale, self.equations.nodes, deviations)
        return scale

    def _space(self, cells: Cells) -> linear_kernels.Posterior:
        n_unknowns = int(np.isnan(cells.values[list(self.nodes)]).sum(axis=0).max(initial=0))
        if n_unknowns > MOST_UNKNOWNS:
            raise TooLargeError(
                f"A row lacks {n_unknowns:,} continuous nodes, and the limit is {MOST_UNKNOWNS:,}."
            )
        n_variables = len(cells.codes)
        codes, place = np.empty((2, n_variables), np.int64)
        by_node = np.empty(len(self.nodes), np.int64)
        matrices = np.empty((n_unknowns, n_unknowns + 1)), np.empty((n_unknowns, n_unknowns))
        return linear_kernels.Posterior(
            codes, place, np.empty(n_variables), by_node, *matrices, np.empty(n_unknowns + 1)
        )


class _LongBlock(_LinearBlock):
    """A block of many nodes, as a network over time has. Where it can, it works along narrow fronts."""

    def _fronts(self, cells: Cells) -> Fronts | None:
        """None unless all the rows lack the same nodes, which are many and have narrow fronts."""
        is_unknown = np.isnan(cells.values[list(self.nodes)])
        if not cells.n_rows or (is_unknown != is_unknown[:, :1]).any():
            return None
        if np.count_nonzero(is_unknown[:, 0]) < FEWEST_UNKNOWNS:
            return None
        fronts = Fronts(self.equations, is_unknown[:, 0])
        return fronts if fronts.is_narrow else None

    def _triangles(self, fronts: Fronts, cells: Cells, row: int) -> Iterator[tuple[int, Triangle]]:
        """A row's posterior under each setting of the scope that agrees with it."""
        codes, scope = cells.codes[:, row].copy(), list(self.scope)
        observed = codes[scope]
        for setting, states in enumerate(itertools.product(*map(range, self.settings))):
            if ((observed == MISSING) | (observed == states)).all():
                codes[scope] = states
                yield setting, Triangle(fronts, codes, cells.values[:, row])

    def _distances(self, cells: Cells) -> Floats:
        if (fronts := self._fronts(cells)) is None:
            return super()._distances(cells)
        distances = np.zeros((2, math.prod(self.settings), cells.n_rows))
        distances[0] = np.inf
        for row in range(cells.n_rows):
            for setting, triangle in self._triangles(fronts, cells, row):
                distances[:, setting, row] = triangle.distance, triangle.log_deviation
        distances[0, np.isnan(distances[0])] = np.inf
        return distances

    def moments(self, cells: Cells, weights: Floats) -> Normal:
        if (fronts := self._fronts(cells)) is None:
            return super().moments(cells, weights)
        mean, deviation = np.zeros((2, cells.n_rows, len(self.nodes)))
        no_noise = np.zeros((len(self.nodes), 1))
        for row, by_setting in enumerate(self._flat(weights)):
            total = 0.0
            for setting, triangle in self._triangles(fronts, cells, row):
                if by_setting[setting] > 0:  # Welford's update, on deviations.
                    total += by_setting[setting]
                    share = by_setting[setting] / total
                    gap = triangle.solved(no_noise)[:, 0] - mean[row]
                    earlier = (1 - share) ** 0.5 * np.hypot(deviation[row], share**0.5 * gap)
                    mean[row] += share * gap
                    deviation[row] = np.hypot(earlier, share**0.5 * triangle.deviations())
        return Normal(mean.T, deviation.T)

    def _draw_given(self, cells: Cells, noise: Floats) -> None:
        if (fronts := self._fronts(cells)) is None:
            return super()._draw_given(cells, noise)
        parents, members = np.unique(self.equations.parents), np.unique(self.equations.members)
        alike = collections.defaultdict(list)
        for row in range(cells.n_rows):
            evidence = cells.codes[parents, row].tobytes(), cells.values[members, row].tobytes()
            alike[evidence].append(row)
        for rows in alike.values():
            triangle = Triangle(fronts, cells.codes[:, rows[0]], cells.values[:, rows[0]])
            cells.values[np.ix_(self.nodes, rows)] = triangle.solved(noise[rows].T)
        return None
