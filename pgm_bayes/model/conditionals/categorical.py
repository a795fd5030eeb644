"""Conditional probability tables. The prior is added to counts here and nowhere else."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from pgm_bayes.counting.counter import Counter
from pgm_bayes.kernels.smoothing import WEIGHTS, Smoothing, smooth
from pgm_bayes.model.conditionals.base import Conditional, Prior
from pgm_bayes.runtime.arrays import Floats, Scope


class HierarchyLevel(NamedTuple):
    """A node's counts by its first few parents, and how many rows the coarser table is worth there."""

    counts: Floats
    weight: float


class Categorical(Conditional):
    """A node with states. Its statistics are counts, which keep the counter's slots for missing."""

    @property
    def labels(self) -> Sequence[Hashable]:
        return self.column.states

    @property
    def n_parameters(self) -> int:
        return math.prod(self.settings) * (self.column.n_states - 1)

    @staticmethod
    def statistics(counter: Counter, families: Sequence[Scope]) -> list[Floats]:
        return counter.count(families)

    def known(self, counts: Floats) -> Floats:
        """Counts without the slots for missing cells."""
        return counts if counts.shape == self.shape else counts[tuple(map(slice, self.shape))]

    def estimate(self, statistics: Floats, prior: Prior) -> Floats:
        if prior.is_hierarchical(self.column.name) and self.parents:
            return _hierarchical(statistics, self.shape, prior)
        table = self.known(statistics) + prior.added_to(self.column.name)
        if prior.alpha == 0 or prior.counts is not None:
            table[table.sum(axis=-1) == 0] = 1.0
        table /= np.add.reduce(table, axis=-1, keepdims=True)
        return table

    def held_out(self, statistics: Floats, prior: Prior) -> Floats:
        """Each cell's probability for a row that is taken off that cell's count."""
        if prior.is_hierarchical(self.column.name) and self.parents:
            return _hierarchical(statistics, self.shape, prior, held_out=True)
        counts = self.known(statistics)
        smoothed, one_row = counts + prior.added_to(self.column.name), np.minimum(counts, 1.0)
        return (smoothed - one_row) / (smoothed.sum(axis=-1, keepdims=True) - one_row)  # type: ignore[no-any-return]

    def hierarchy(self, statistics: Floats, prior: Prior) -> list[HierarchyLevel]:
        """The levels of hierarchical smoothing, from no parent to all.

        A level's weight is the one that turns the coarser table into its own. Where any would, the
        leave-one-out likelihood rises with the weight, so it is the largest.
        """
        n_parents = len(self.parents)
        weights = WEIGHTS[::-1] * prior.shrinkage
        levels: list[HierarchyLevel] = []
        coarser = np.empty(0)
        for depth in range(n_parents + 1):
            shape = (*self.settings[:depth], self.column.n_states)
            summed = statistics.sum(axis=tuple(range(depth, n_parents)))
            table, counts = _hierarchical(summed, shape, prior), summed[tuple(map(slice, shape))]
            weight = 0.0
            if depth:  # table · (rows + weight) = counts + weight · coarser
                excess = counts - table * counts.sum(axis=-1, keepdims=True)
                change = table - coarser[..., None, :]
                errors = np.array([np.abs(excess - tried * change).max() for tried in weights])
                weight = weights[np.argmax(errors <= errors.min() + 1e-9)]
            levels.append(HierarchyLevel(counts, float(weight)))
            coarser = table
        return levels

    def log_prior(self, table: Floats, prior: Prior) -> float:
        pseudo_counts = prior.added_to(self.column.name)
        if regression := prior.regression_of(self.column.name):
            # Taken from the prior's mode, since so many pseudo-counts would dwarf the likelihood.
            table = table * regression.weight / pseudo_counts
        return float(scipy.special.xlogy(pseudo_counts, table).sum())

    def random_table(self, counter: Counter, rng: np.random.Generator, hidden: bool) -> Floats:
        concentration = 10.0 if hidden and not self.parents else 2.0
        return rng.dirichlet(np.full(self.column.n_states, concentration), self.settings)

    def strengths(self, statistics: Floats) -> list[float]:
        scored = family_strengths(
            lambda _, counts: _log_likelihood(counts), self.family, statistics
        )
        return [max(0.0, strength) for strength in scored.strengths]

    def is_valid(self, table: Floats) -> bool:
        in_range = 0 <= table.min() <= table.max() <= 1 + 1e-9
        return bool(in_range and np.abs(table.sum(axis=-1) - 1).max() < 1e-9)

    def restored(self, stored: Floats) -> Floats | None:
        if stored.ndim != len(self.family) or stored.min() < 0:
            return None
        return stored if set(np.subtract(stored.shape, self.shape)) <= {0, 1} else None


def _hierarchical(
    counts: Floats, shape: tuple[int, ...], prior: Prior, held_out: bool = False
) -> Floats:
    """Parents come in one at a time, in their order; the table with none is Laplace's."""
    smoothing = Smoothing.of(prior.alpha, True, prior.shrinkage)
    slots, states = np.array(counts.shape), np.array(shape)
    tables = np.zeros((2, 2, counts.size))
    smooth(counts.ravel(), slots, states, smoothing, np.empty(counts.size), tables)
    table: Floats = tables[(len(shape) - 1) % 2, int(held_out)].reshape(counts.shape)
    return table[tuple(map(slice, shape))].copy()


class FamilyScore(NamedTuple):
    """A family's score, and what it would lose without each parent."""

    score: float
    strengths: list[float]


def family_strengths(
    local_score: Callable[[Scope, Floats], float], family: Scope, counts: Floats
) -> FamilyScore:
    """Score a family's counts as they are, and with each parent summed out."""
    score = local_score(family, counts)
    strengths = [
        score - local_score(family[:axis] + family[axis + 1 :], counts.sum(axis=axis))
        for axis in range(len(family) - 1)
    ]
    return FamilyScore(score, strengths)


def _log_likelihood(counts: Floats) -> float:
    totals = counts.sum(axis=-1)
    return float(
        scipy.special.xlogy(counts, counts).sum() - scipy.special.xlogy(totals, totals).sum()
    )
