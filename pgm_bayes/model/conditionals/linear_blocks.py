"""Linear-Gaussian nodes, in the blocks that missing values tie together."""

import collections
import math
from collections.abc import Sequence

import networkx as nx
import numpy as np

from pgm_bayes.counting.cross_products import CrossProducts
from pgm_bayes.errors import TooLargeError
from pgm_bayes.kernels import linear_conditioning as linear_kernels
from pgm_bayes.model.conditionals.base import Block, Cells, Conditional, LogValues, Normal, Pattern
from pgm_bayes.model.conditionals.gaussian import normal_log_density
from pgm_bayes.runtime.arrays import Array, Scope, flatten

MOST_UNKNOWNS = 10_000


def linear_blocks(nodes: Sequence[tuple[Conditional, Array]], pattern: Pattern) -> list[Block]:
    """Group nodes, which are listed parents first, by the factor that they give to elimination.

    A parent that may be missing ties its children to itself. A node that is never observed, and is
    no ancestor of one that is observed or wanted, has density one and is left out.
    """
    needed: set[int] = set()
    ties = nx.utils.UnionFind()
    kept = []
    for node, table in reversed(nodes):
        *parents, at = node.family
        if at in needed or pattern.wanted[at] or not pattern.never_known[at]:
            unknown = [
                parent
                for parent in parents
                if pattern.may_lack[parent] and parent not in node.scope
            ]
            needed.update(unknown)
            ties.union(at, *unknown)
            kept.append((node, table))
    scopes: dict[int, set[int]] = collections.defaultdict(set)
    for node, _ in kept:
        scopes[ties[node.family[-1]]].update(at for at in node.scope if pattern.may_lack[at])
    # Groups with one scope share a block, which saves a call for each.
    by_scope = collections.defaultdict(list)
    for node, table in kept:
        by_scope[tuple(sorted(scopes[ties[node.family[-1]]]))].append((node, table))
    return [_LinearBlock(group, scope, len(pattern.wanted)) for scope, group in by_scope.items()]


class _LinearBlock(Block):
    """Nodes with their tables, children first."""

    def __init__(
        self, nodes: Sequence[tuple[Conditional, Array]], scope: Scope, n_variables: int
    ) -> None:
        self.conditionals, self.tables = zip(*nodes)
        cards = np.ones(n_variables, np.int64)
        for node in self.conditionals:
            cards[list(node.scope)] = node.settings
        self.nodes = tuple(node.family[-1] for node in self.conditionals)
        self.scope = scope
        self.settings = tuple(cards[list(scope)].tolist())
        self.members = [
            tuple(at for at in node.family if at not in node.scope) for node in self.conditionals
        ]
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
        found = np.empty((2, math.prod(self.settings), cells.n_rows))
        linear_kernels.distances(self.equations, *cells, self._space(cells), found)
        n_known = np.count_nonzero(~np.isnan(cells.values[list(self.nodes)]), axis=0)
        relative, offset = normal_log_density(found[0], found[1], n_known)
        return LogValues(relative.T.reshape(cells.n_rows, *self.settings), offset)

    def moments(self, cells: Cells, weights: Array) -> Normal:
        found = np.zeros((2, len(self.nodes), cells.n_rows))
        linear_kernels.mixture(
            self.equations, *cells, self._flat(weights), self._space(cells), found
        )
        return Normal(*found)

    def expected_statistics(self, cells: Cells, weights: Array) -> list[CrossProducts]:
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
        found = []
        for node, members, start, stop in zip(
            self.conditionals, self.members, first_cell, first_cell[1:]
        ):
            shape, n = node.settings, len(members)
            mean = sums.mean[start:stop, :n].reshape(*shape, n)
            scatter = sums.scatter[start:stop, :n, :n].reshape(*shape, n, n)
            found.append(
                CrossProducts(
                    weight[start:stop].reshape(shape), mean, scatter, sums.scale[list(members)]
                )
            )
        return found

    def draw(self, cells: Cells, rng: np.random.Generator) -> None:
        if not np.isnan(cells.values[list(self.nodes)]).all():
            noise = rng.standard_normal((cells.n_rows, len(self.nodes)))
            linear_kernels.draw(self.equations, *cells, noise, self._space(cells))
            return
        # With no evidence below, each node follows from its parents, and no triangle is needed.
        for node, table, (*regressors, at) in reversed(
            list(zip(self.conditionals, self.tables, self.members))
        ):
            intercept, *slopes, deviation = table[tuple(cells.codes[list(node.scope)])].T
            mean = intercept + sum(
                slope * cells.values[parent] for slope, parent in zip(slopes, regressors)
            )
            cells.values[at] = rng.normal(mean, deviation, cells.n_rows)

    def _flat(self, weights: Array) -> Array:
        return np.array(weights, order="C").reshape(len(weights), math.prod(self.settings))

    def _scales(self, cells: Cells) -> Array:
        """A size for each variable: its largest known value, or a node's last deviation if that is more."""
        scale = np.fmax.reduce(np.abs(cells.values), axis=1, initial=1e-290)
        deviations = self.equations.tables[self.equations.first_entry[1:] - 1]
        np.maximum.at(scale, self.equations.nodes, deviations)
        return scale

    def _space(self, cells: Cells) -> linear_kernels.Posterior:
        n = int(np.isnan(cells.values[list(self.nodes)]).sum(axis=0).max(initial=0))
        if n > MOST_UNKNOWNS:
            raise TooLargeError(
                f"A row lacks {n:,} continuous nodes, and the limit is {MOST_UNKNOWNS:,}."
            )
        n_variables = len(cells.codes)
        codes, place = np.empty((2, n_variables), np.int64)
        by_node = np.empty(len(self.nodes), np.int64)
        matrices = np.empty((n, n + 1)), np.empty((n, n))
        return linear_kernels.Posterior(
            codes, place, np.empty(n_variables), by_node, *matrices, np.empty(n + 1)
        )
