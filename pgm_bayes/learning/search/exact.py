"""The best DAG, by dynamic programming over subsets of the nodes (Silander and Myllymäki, 2006)."""

import math

import numpy as np

from pgm_bayes.counting.kernels import refine
from pgm_bayes.errors import TooLargeError, warn
from pgm_bayes.learning.scoring.kernels import K2, LIKELIHOOD, Criterion, cell_prior, term
from pgm_bayes.learning.search.local import SearchLog
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.compiling import kernel
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import in_threads
from pgm_bayes.structures.dags import Parents

MAX_NODES = 24
_NODES_A_TASK = 11


def check_exact_size(n_nodes: int) -> None:
    """Refuse more nodes than the tables over subsets can hold."""
    if n_nodes > MAX_NODES:
        raise TooLargeError(
            f"Exact search takes at most {MAX_NODES} variables, not {n_nodes}: its time and memory "
            "double with each. Use method='order', or fewer columns."
        )


def is_cheap(n_nodes: int, n_rows: int) -> bool:
    """Whether exact search takes less than about a second."""
    return n_nodes <= 15 and 2**n_nodes * min(n_rows, 4**n_nodes) <= 2**28


def exact_search(log: SearchLog) -> None:
    """Move the trail to a graph that no other beats."""
    best = _Subsets(log).best_graph()
    if best is None:
        warn("The time limit ended exact search, so the graph is only the best found so far.")
    else:
        log.travel_to(best)
        log.return_to_best()


class _Subsets:
    """Tables with an entry for each set of nodes, indexed by its bit mask."""

    def __init__(self, log: SearchLog) -> None:
        self.log, self.scorer, self.moves = log, log.dag.scorer, log.dag.moves
        self.n = len(log.best)
        self.cells = np.ones(1)
        for slots in self.scorer.slots:
            self.cells = np.concatenate([self.cells, self.cells * slots])
        self.sizes = np.bitwise_count(np.arange(2**self.n, dtype=np.uint32))
        # A family's score is a sum over its set's cells, less one over its parents' cells. Only in
        # K2 does the latter depend on the child, by its number of states.
        is_k2 = self.scorer.criterion.kind == K2
        self.prior_scales = np.unique([1.0, *(self.scorer.slots if is_k2 else ())])
        self.sums = np.full((len(self.prior_scales), 2**self.n), np.nan)

    def best_graph(self) -> Parents | None:
        """The optimum, or None if time runs out."""
        if not self._sum_over_cells():
            return None
        best_within = []
        for node in progress(range(self.n), "Best parents"):
            if self.log.out_of_time:
                return None
            best_within.append(table := self._family_scores(node))
            for bit in range(self.n - 1):
                halves = table.reshape(-1, 2, 2**bit)
                np.maximum(halves[:, 1], halves[:, 0], out=halves[:, 1])
        total, last = np.full(2**self.n, -np.inf), np.zeros(2**self.n, np.int8)
        total[0] = 0.0
        for size in progress(range(1, self.n + 1), "Best order"):
            layer = np.flatnonzero(self.sizes == size)
            for node in reversed(range(self.n)):  # Of equals, the later column goes last.
                if self.log.out_of_time:
                    return None
                sets = layer[layer >> node & 1 == 1]
                offer = total[sets ^ 1 << node] + best_within[node][_without_bit(sets, node)]
                better = offer > total[sets] + self.scorer.tolerance
                total[sets[better]], last[sets[better]] = offer[better], node
        best_within.clear()
        parents: Parents = [()] * self.n
        remaining = 2**self.n - 1
        while remaining:
            node = int(last[remaining])
            remaining ^= 1 << node
            parents[node] = self._best_parents(node, remaining)
        return parents

    def _best_parents(self, node: int, among: int) -> tuple[int, ...]:
        scores, masks = self._family_scores(node), np.arange(2 ** (self.n - 1))
        scores[masks & ~_without_bit(among, node) != 0] = -np.inf
        tied = np.flatnonzero(scores >= scores.max() - self.scorer.tolerance)
        chosen = int(tied[np.bitwise_count(tied).argmin()])
        return tuple(bit + (bit >= node) for bit in range(self.n - 1) if chosen >> bit & 1)

    def _family_scores(self, node: int) -> Array:
        """A node's score under each set of the others; minus infinity where that is not allowed."""
        criterion, slots = self.scorer.criterion, self.scorer.slots

        def part(table: Array, has_node: int) -> Array:
            return table.reshape(-1, 2, 2**node)[:, has_node].ravel()

        scale = np.searchsorted(self.prior_scales, slots[node]) if criterion.kind == K2 else 0
        scores = part(self.sums[0], 1) - part(self.sums[scale], 0)
        scores *= criterion.unit if criterion.kind == LIKELIHOOD else 1.0
        scores -= criterion.penalty * (slots[node] - 1) * part(self.cells, 0)
        scores[np.isnan(scores) | (part(self.sizes, 0) > self.moves.max_parents)] = -np.inf
        for bit, other in enumerate(other for other in range(self.n) if other != node):
            if self.moves.required[node, other]:
                scores.reshape(-1, 2, 2**bit)[:, 0] = -np.inf
            elif not self.moves.allowed[node, other] or min(slots[node], slots[other]) == 1:
                scores.reshape(-1, 2, 2**bit)[:, 1] = -np.inf
        return scores

    def _largest_useful_table(self) -> float:
        """No likelihood passes zero, so a larger table's penalty alone loses to the smallest."""
        scorer, penalty = self.scorer, self.scorer.criterion.penalty
        if not penalty:
            return math.inf
        least = [
            (*np.flatnonzero(row).tolist(), node) for node, row in enumerate(self.moves.required)
        ]
        losses = -np.array(scorer.scores(least)) + scorer.tolerance
        bounds = losses / penalty * scorer.slots / np.maximum(scorer.slots - 1, 1)
        return float(max(bounds.max(), *map(scorer.cells, least)))

    def _sum_over_cells(self) -> bool:
        codes, weights = self.scorer.counter.distinct_rows()
        n_fixed, n_rows = max(0, self.n - _NODES_A_TASK), len(weights)
        limits, slots = (
            (self._largest_useful_table(), self.moves.max_parents + 1),
            self.scorer.slots,
        )

        def task(prefix: int) -> None:
            ids, sizes = np.zeros((self.n + 1, n_rows), np.uint32), np.zeros(n_rows)
            table, stack = (
                np.zeros(n_rows * slots.max(), np.uint32),
                np.zeros((self.n + 2, 3), np.int64),
            )
            _descend(
                self.scorer.criterion,
                codes,
                weights,
                slots,
                prefix,
                n_fixed,
                *limits,
                self.cells,
                self.prior_scales,
                self.sums,
                ids,
                sizes,
                table,
                stack,
            )

        tasks = in_threads(task, range(2**n_fixed), self.scorer.counter.n_jobs)
        return not any(self.log.out_of_time for _ in progress(tasks, "Scoring subsets", 2**n_fixed))


def _without_bit(mask: Array | int, bit: int) -> Array | int:
    """A mask over all nodes as a mask over all but one."""
    return mask >> (bit + 1) << bit | mask & (1 << bit) - 1


@kernel
def _descend(
    criterion: Criterion,
    codes: Array,
    weights: Array,
    slots: Array,
    prefix: int,
    n_fixed: int,
    most_cells: float,
    most_nodes: int,
    cells: Array,
    prior_scales: Array,
    sums: Array,
    ids: Array,
    sizes: Array,
    table: Array,
    stack: Array,
) -> None:
    """Fill `sums` for the sets whose first nodes are `prefix`, depth first.

    A row of `stack` holds a set, its number of row groups, and the next node to add to it.
    """
    depth, stack[0, 1] = 0, 1
    for row in range(len(weights)):
        sizes[0] += weights[row]
    while depth >= 0:
        mask, n_groups, node = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        lacking = prefix & ~mask
        if not lacking and np.isnan(sums[0, mask]):
            for at in range(len(prior_scales)):
                prior, total = cell_prior(criterion, cells[mask]) * prior_scales[at], 0.0
                for group in range(n_groups):
                    total += term(criterion, sizes[group], prior)
                sums[at, mask] = total
        if node == len(slots) or depth == most_nodes or lacking & (1 << node) - 1:
            depth -= 1
            continue
        stack[depth, 2] += 1
        if (node >= n_fixed or lacking >> node & 1) and cells[mask | 1 << node] <= most_cells:
            n_groups = refine(
                ids[depth],
                n_groups,
                codes[node],
                slots[node],
                weights,
                ids[depth + 1],
                sizes,
                table,
            )
            depth += 1
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = mask | 1 << node, n_groups, node + 1
