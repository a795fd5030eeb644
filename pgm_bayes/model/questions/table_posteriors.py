"""The posterior of each counted table, under the prior that it was fitted with.

Draws are made with a table's axes in reverse, the node's states first. That is the order in which
the engine reads a table, and numpy sums slowly along a short last axis.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from pgm_bayes.model.conditionals.additive_prior import AdditivePrior
from pgm_bayes.model.conditionals.categorical import Categorical, HierarchyLevel
from pgm_bayes.model.fit_record import FitRecord
from pgm_bayes.runtime.arrays import Floats, Integers, Scope

# Takes some states of each parent, and a number of draws. Gives the logarithms of those rows of the
# table, with the draws on a first axis.
TablePosterior: TypeAlias = Callable[[Sequence[Integers], int, np.random.Generator], Floats]


class LeafPosterior(NamedTuple):
    """A Gaussian leaf's mean and deviation in each parent configuration, under the prior 1/σ."""

    parents: Scope
    table: Floats
    n_rows: Floats

    def log_ratios(self, value: float, n_draws: int, rng: np.random.Generator) -> Floats:
        """ln N(value; drawn mean and deviation) - ln N(value; the table's), with the draws first.

        The variance is the table's times (n - 1) / χ²(n - 1), and the mean is normal about the
        table's, with a variance n times smaller. Under two rows, n counts as two.
        """
        n_rows = np.maximum(self.n_rows, 2.0)
        shape = n_draws, *n_rows.shape
        sharpness = np.sqrt(rng.chisquare(n_rows - 1, shape) / (n_rows - 1))
        # The bound keeps the squares finite.
        fitted = np.clip((value - self.table[..., 0]) / self.table[..., 1], -1e100, 1e100)
        drawn = fitted * sharpness - rng.normal(size=shape) / np.sqrt(n_rows)
        return np.log(sharpness) - (drawn**2 - fitted**2) / 2


def table_posterior(node: Categorical, table: Floats, record: FitRecord) -> TablePosterior:
    """Each row is Dirichlet. A prior that was itself learned from the rows is drawn first.

    EM's expected counts are worth only as many rows as had the whole family, which errs to the wide.
    """
    share = record.observed_share(node.family[-1]) or 1.0
    counts, prior = share * record.statistics[node.family[-1]], record.prior
    if regression := prior.regression_of(node.column.name):
        regression = replace(regression, covariance_root=regression.covariance_root / share**0.5)
        known = node.known(counts)
        centred = cache(lambda: regression.centred(known.sum(axis=-1)))  # Few tables are drawn.
        return partial(_additive_draws, known, centred)
    if prior.is_hierarchical(node.column.name) and node.parents:
        return partial(_hierarchical_draws, node.hierarchy(counts, prior), prior.alpha)
    totals = (node.known(counts) + prior.added_to(node.column.name)).sum(axis=-1, keepdims=True)
    # Each row has the table as its mean. A row with no count at all is flat.
    return partial(_plain_draws, table * np.where(totals > 0, totals, node.column.n_states))


def _plain_draws(
    concentration: Floats, parent_states: Sequence[Integers], n_draws: int, rng: np.random.Generator
) -> Floats:
    rows = _reversed_rows(concentration, parent_states)
    return _in_table_order(_log_dirichlet(np.broadcast_to(rows, (n_draws, *rows.shape)), rng))


def _additive_draws(
    counts: Floats,
    regression: Callable[[], AdditivePrior],
    parent_states: Sequence[Integers],
    n_draws: int,
    rng: np.random.Generator,
) -> Floats:
    concentration = regression().drawn_counts(parent_states, n_draws, rng)
    concentration += _reversed_rows(counts, parent_states)
    return _in_table_order(_log_dirichlet(concentration, rng))


def _hierarchical_draws(
    levels: list[HierarchyLevel],
    alpha: float,
    parent_states: Sequence[Integers],
    n_draws: int,
    rng: np.random.Generator,
) -> Floats:
    root, *finer = levels
    concentration = root.counts + alpha
    logs = _plain_draws(concentration + (not concentration.any()), (), n_draws, rng)
    for depth, level in enumerate(finer, 1):
        counts = _reversed_rows(level.counts, parent_states[:depth])
        logs = _log_dirichlet(counts + level.weight * np.exp(logs)[:, :, None], rng)
    return _in_table_order(logs)


def _reversed_rows(table: Floats, parent_states: Sequence[Integers]) -> Floats:
    return np.ascontiguousarray(table[np.ix_(*parent_states)].T)


def _in_table_order(draws: Floats) -> Floats:
    return np.moveaxis(draws.T, -1, 0)


def _log_dirichlet(concentration: Floats, rng: np.random.Generator) -> Floats:
    """Gamma(a) = Gamma(a + 1)·U^(1/a), which in logarithms does not underflow for a small a."""
    logs = rng.standard_gamma(concentration + 1)
    work = rng.standard_exponential(concentration.shape)
    with np.errstate(divide="ignore", over="ignore"):
        np.log(logs, out=logs)
        logs -= np.divide(work, concentration, out=work)
    logs -= logs.max(axis=1, keepdims=True)
    logs -= np.log(np.exp(logs, out=work).sum(axis=1, keepdims=True))
    return logs
