"""The sums behind the named criteria, for every set of columns at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgm_bayes.kernels.compiling.decorators import kernel
from pgm_bayes.kernels.counting import refine
from pgm_bayes.kernels.scoring import Criterion, cell_prior, term
from pgm_bayes.runtime.arrays import Codes, Floats, Integers


class SubsetJob(NamedTuple):
    """What `sum_subsets` reads and fills. Tables by set are indexed by its bit mask."""

    codes: Codes  # (node, distinct row)
    weights: Floats
    slots: Integers
    most_cells: float
    most_nodes: int
    cells: Floats  # (set,)
    prior_scales: Floats
    sums: Floats  # (prior scale, set); NaN where the set is not needed


@kernel
def sum_subsets(
    criterion: Criterion,
    job: SubsetJob,
    prefix: int,
    n_fixed: int,
    groups: NDArray[np.uint32],
    sizes: Floats,
    table: NDArray[np.uint32],
    stack: Integers,
) -> None:
    """Fill `job.sums` for the sets whose first nodes are `prefix`, depth first.

    A row of `stack` holds a set, its number of row groups, and the next node to add to it.
    """
    depth = 0
    stack[0, 1] = 1
    for weight in job.weights:
        sizes[0] += weight
    while depth >= 0:
        mask, n_groups, node = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        lacking = prefix & ~mask
        if not lacking and np.isnan(job.sums[0, mask]):
            for scale in range(len(job.prior_scales)):
                prior = cell_prior(criterion, job.cells[mask]) * job.prior_scales[scale]
                total = 0.0
                for group in range(n_groups):
                    total += term(criterion, sizes[group], prior)
                job.sums[scale, mask] = total
        if node == len(job.slots) or depth == job.most_nodes or lacking & (1 << node) - 1:
            depth -= 1
            continue
        stack[depth, 2] += 1
        larger = mask | 1 << node
        if (node >= n_fixed or lacking >> node & 1) and job.cells[larger] <= job.most_cells:
            codes, n_slots = job.codes[node], job.slots[node]
            n_groups = refine(
                groups[depth],
                n_groups,
                codes,
                n_slots,
                job.weights,
                groups[depth + 1],
                sizes,
                table,
            )
            depth += 1
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = larger, n_groups, node + 1
