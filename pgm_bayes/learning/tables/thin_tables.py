"""The tables that have too few rows for Laplace's rule, by the verdict of held-out rows."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pgm_bayes.data.held_out import DECISIVE, held_out_cost, held_out_log_likelihood
from pgm_bayes.kernels.smoothing import Smoothing, smooth
from pgm_bayes.learning.tables.counted import Estimator
from pgm_bayes.learning.tables.structure import Fitter
from pgm_bayes.model.conditionals.base import Conditional, Prior
from pgm_bayes.model.conditionals.categorical import Categorical
from pgm_bayes.runtime.arrays import Floats

# A classifier multiplies many tables whose errors go together, so it does best with more shrinkage
# than suits each table alone.
_SHRINKAGE = 8.0


class LaplaceUnlessThin(Estimator):
    """A classifier's default tables: Laplace's rule, and hierarchical smoothing where that fails."""

    def prior_for(self, fitter: Fitter, statistics: Sequence[Any]) -> Prior:
        thin = thin_tables(fitter.conditionals, statistics)
        return replace(self.prior, thin=thin, shrinkage=_SHRINKAGE) if thin else self.prior


def thin_tables(nodes: Sequence[Conditional], statistics: Sequence[Any]) -> frozenset[Hashable]:
    """The nodes whose held-out rows are decisively more probable under hierarchical smoothing.

    That shrinks a table toward the one with a parent fewer. So a column of noise, however many its
    labels, comes out nearly the same in every class.
    """
    return frozenset(
        node.column.name
        for node, counts in zip(nodes, statistics)
        if isinstance(node, Categorical) and node.parents and _gains_decisively(node, counts)
    )


def _gains_decisively(node: Categorical, counts: Floats) -> bool:
    # No smoothing gains more than Laplace's rule loses, and that is at most r - 1 a configuration.
    if math.prod(node.settings) * (node.column.n_states - 1) <= DECISIVE:
        return False
    known = node.known(counts)
    if held_out_cost(known.sum(axis=-1), node.column.n_states).sum() <= DECISIVE:
        return False
    tables = np.zeros((2, 2, counts.size))
    slots, states = np.array(counts.shape), np.array(node.shape)
    smooth(counts.ravel(), slots, states, Smoothing.of(1.0, True), np.empty(counts.size), tables)
    held_out = node.known(tables[len(node.parents) % 2, 1].reshape(counts.shape))
    hierarchical = np.vdot(known, np.log(np.maximum(held_out, 1e-300)))
    return bool(hierarchical > held_out_log_likelihood(known).sum() + DECISIVE)
