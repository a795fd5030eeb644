"""The named criteria for every set of parents at once, as exact search needs them."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from pgm_bayes.kernels.scoring import K2, LIKELIHOOD, Criterion
from pgm_bayes.kernels.subset_scores import SubsetJob, sum_subsets
from pgm_bayes.learning.scoring.scorer import Scorer, families_of
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import in_threads
from pgm_bayes.structures.constraints import Constraints

_NODES_PER_TASK = 11


class SubsetSums:
    """A family's score is a sum over its set's cells, less one over its parents' cells."""

    def __init__(
        self,
        scorer: Scorer,
        criterion: Criterion,
        constraints: Constraints,
        stop: Callable[[], bool],
    ) -> None:
        self.criterion = criterion
        cells = np.ones(1)
        for slots in scorer.slots:
            cells = np.concatenate([cells, cells * slots])
        # Only in K2 does the sum over the parents depend on the child, by its number of states.
        scales = np.unique([1.0, *(scorer.slots if criterion.kind == K2 else ())])
        limits = self._largest_useful_table(scorer, constraints), constraints.max_parents + 1
        sums = np.full((len(scales), len(cells)), np.nan)
        self.job = SubsetJob(
            *scorer.counter.distinct_rows(), scorer.slots, *limits, cells, scales, sums
        )
        n_fixed = max(0, len(scorer.slots) - _NODES_PER_TASK)
        tasks = in_threads(partial(self._sum, n_fixed), range(2**n_fixed), scorer.counter.n_jobs)
        for _ in progress(tasks, "Scoring subsets", 2**n_fixed):
            if stop():
                break

    def scores_of(self, node: int) -> Array:
        """A node's score under each set of the others."""
        criterion, job = self.criterion, self.job
        scale = np.searchsorted(job.prior_scales, job.slots[node]) if criterion.kind == K2 else 0
        scores = halves(job.sums[0], node)[:, 1] - halves(job.sums[scale], node)[:, 0]
        scores *= criterion.unit if criterion.kind == LIKELIHOOD else 1.0
        scores -= criterion.penalty * (job.slots[node] - 1) * halves(job.cells, node)[:, 0]
        scores[np.isnan(scores)] = -np.inf
        return scores.ravel() - criterion.arc_penalty * np.bitwise_count(
            np.arange(scores.size, dtype=np.uint32)
        ).astype(float)

    def _largest_useful_table(self, scorer: Scorer, constraints: Constraints) -> float:
        """No likelihood passes zero, so a larger table's penalty alone loses to the smallest."""
        if not self.criterion.penalty:
            return math.inf
        least = families_of([tuple(np.flatnonzero(row).tolist()) for row in constraints.required])
        losses = scorer.tolerance - np.array(scorer.scores(least))
        bounds = losses / self.criterion.penalty * scorer.slots / np.maximum(scorer.slots - 1, 1)
        return float(max(bounds.max(), *map(scorer.counter.cells, least)))

    def _sum(self, n_fixed: int, prefix: int) -> None:
        n_nodes, n_rows = self.job.codes.shape
        groups = np.zeros((n_nodes + 1, n_rows), np.uint32)
        table = np.zeros(n_rows * self.job.slots.max(), np.uint32)
        stack = np.zeros((n_nodes + 2, 3), np.int64)
        sum_subsets(
            self.criterion, self.job, prefix, n_fixed, groups, np.zeros(n_rows), table, stack
        )


def halves(by_set: Array, bit: int) -> Array:
    """A view of a table by set, whose middle axis says whether the set has this bit."""
    return by_set.reshape(-1, 2, 2**bit)
