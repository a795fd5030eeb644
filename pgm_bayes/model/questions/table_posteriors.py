"""The posterior of each counted table, under the prior that it was fitted with."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from pgm_bayes.model.conditionals.additive_prior import AdditivePrior
from pgm_bayes.model.conditionals.base import Prior
from pgm_bayes.model.conditionals.categorical import Categorical, HierarchyLevel
from pgm_bayes.runtime.arrays import Floats

# Draws so many tables, and gives their logarithms with the draws on a first axis.
TablePosterior: TypeAlias = Callable[[int, np.random.Generator], Floats]


def table_posterior(
    node: Categorical, table: Floats, counts: Floats, prior: Prior
) -> TablePosterior:
    """Each row is Dirichlet. A prior that was itself learned from the rows is drawn first."""
    if regression := prior.regression_of(node.column.name):
        return partial(_additive_draws, node.known(counts), regression)
    if prior.is_hierarchical(node.column.name) and node.parents:
        return partial(_hierarchical_draws, node.hierarchy(counts, prior), prior.alpha)
    totals = (node.known(counts) + prior.added_to(node.column.name)).sum(axis=-1, keepdims=True)
    # Each row has the table as its mean. A row with no count at all is flat.
    return partial(_plain_draws, table * np.where(totals > 0, totals, node.column.n_states))


def _plain_draws(concentration: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
    return _log_dirichlet(np.broadcast_to(concentration, (n_draws, *concentration.shape)), rng)


def _additive_draws(
    counts: Floats, regression: AdditivePrior, n_draws: int, rng: np.random.Generator
) -> Floats:
    return _log_dirichlet(counts + regression.drawn_counts(n_draws, rng), rng)


def _hierarchical_draws(
    levels: list[HierarchyLevel], alpha: float, n_draws: int, rng: np.random.Generator
) -> Floats:
    root, *finer = levels
    concentration = root.counts + alpha
    logs = _plain_draws(concentration + (not concentration.any()), n_draws, rng)
    for level in finer:
        logs = _log_dirichlet(level.counts + level.weight * np.exp(logs)[..., None, :], rng)
    return logs


def _log_dirichlet(concentration: Floats, rng: np.random.Generator) -> Floats:
    """Gamma(a) = Gamma(a + 1)·U^(1/a), which in logarithms does not underflow for a small a."""
    with np.errstate(divide="ignore", over="ignore"):
        logs = np.log(rng.standard_gamma(concentration + 1))
        logs -= rng.standard_exponential(concentration.shape) / concentration
    logs -= logs.max(axis=-1, keepdims=True)
    return logs - np.log(np.exp(logs).sum(axis=-1, keepdims=True))  # type: ignore[no-any-return]
