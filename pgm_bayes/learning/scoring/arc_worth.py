"""What an arc between two of a classifier's attributes is worth on rows that are held out.

Mutual information is what an arc gains on the rows that it was counted on. That flatters it in two
ways. A column of many labels gains much by chance. And a table is counted on the rows that have
its parent, which may be unlike the others, as where the child says whether the parent was measured.
An arc's worth is its gain less these costs, unless they are too small to be decisive.
"""

from collections.abc import Sequence

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.held_out import DECISIVE, held_out_cost, n_log_n
from pgm_bayes.learning.scoring.criteria import CountScorer
from pgm_bayes.learning.scoring.linear import LinearScorer
from pgm_bayes.runtime.arrays import Flags, Floats, Integers
from pgm_bayes.runtime.threads import row_blocks

# What a continuous child's mean and deviation cost in one more parent configuration, in nats.
_GAUSSIAN_COST = 3.0
_BLOCK_CELLS = 2**22


class ArcCosts:
    """The costs of arcs under the class, which is column 0. Each counted row is worth `unit`."""

    def __init__(self, counter: Counter, unit: float = 1.0) -> None:
        self.counter = counter
        self.unit = unit
        self.n_states = np.array([column.n_states for column in counter.columns])
        self.is_discrete = np.array([column.discrete for column in counter.columns])
        self.has_holes = np.array(counter.slots) > self.n_states
        self.is_state = np.ones(counter.first_slot[-1], bool)
        self.is_state[counter.first_slot[1:][self.has_holes] - 1] = False

        # The cost of a table depends on its child only by the number of states, or 0 if continuous.
        sizes, self._size_of = np.unique(self.n_states * self.is_discrete, return_inverse=True)
        (by_class,) = counter.count_with_each_column([(0,)])
        n_rows = by_class * self.is_state * unit
        by_slot = np.array([_table_costs(n_rows, size).sum(axis=0) for size in sizes])
        under_each = np.add.reduceat(by_slot, counter.first_slot[:-1], axis=1)
        self._cell_costs = under_each - under_each[:, :1]  # (size of the child, parent)

    def as_children(self, children: Integers) -> Floats:
        """What a child's table loses on held-out rows by each further parent, as (child, parent)."""
        return self._cell_costs[self._size_of[children]]

    def as_parents(self, parents: Integers) -> Floats:
        """The same as (parent, child)."""
        return self._cell_costs[:, parents].T[:, self._size_of]

    def of_class(self) -> Floats:
        """The same for the class as each column's first parent."""
        n_rows = self.counter.count([(0,)])[0] * self.unit
        sizes, size_of = np.unique(self.n_states, return_inverse=True)
        costs = [
            held_out_cost(n_rows, size).sum() - held_out_cost(n_rows.sum(), size) for size in sizes
        ]
        return np.array(costs)[size_of]

    def worth(self, nodes: Sequence[int], gains: Floats) -> Floats:
        """The worth of some nodes' arcs with each column, from their gains as (node, column).

        An arc between discrete columns is charged for its worse direction, so it is worth the same
        either way.
        """
        numbers = np.array(nodes, int)
        gains = gains.copy()
        as_child = self.as_children(numbers)
        as_parent = self.as_parents(numbers) * self.is_discrete
        if self.has_holes[1:].any():
            places = np.flatnonzero(self.is_discrete[numbers] & (numbers > 0)).tolist()
            tallies = self.counter.count_with_each_column([(0, nodes[place]) for place in places])
            for place, tally in zip(places, tallies):
                others = self.is_discrete & (self.has_holes | self.has_holes[nodes[place]])
                shared, child_bias, parent_bias = self._with_holes(nodes[place], others, tally)
                gains[place, others] = np.minimum(gains[place, others], shared)
                as_child[place, others] += child_bias
                as_parent[place, others] += parent_bias
        return less_costs(gains, np.maximum(as_child, as_parent))

    def _with_holes(self, node: int, others: Flags, tally: Floats) -> tuple[Floats, Floats, Floats]:
        """By other column: the gain on the rows that have both, and each direction's bias.

        The bias is what the child's rows lose if it is counted only where the parent is known.
        """
        slots = np.array(self.counter.slots)
        n_states = self.n_states[others]
        starts = np.cumsum(n_states) - n_states
        # Axes are the class, the node, and the states of the other columns, end to end.
        other_known = tally[:, :, np.repeat(others, slots) & self.is_state] * self.unit
        both_known = other_known[:, : self.n_states[node]]
        by_node = np.add.reduceat(both_known, starts, axis=2)
        by_other = both_known.sum(axis=1)
        by_class = by_node.sum(axis=1)

        by_state = n_log_n(both_known).sum(axis=(0, 1)) - n_log_n(by_other).sum(axis=0)
        gains = np.add.reduceat(by_state, starts)
        gains += n_log_n(by_class).sum(axis=0) - n_log_n(by_node).sum(axis=(0, 1))

        node_rows = tally[:, : self.n_states[node], : slots[0]].sum(axis=2, keepdims=True)
        node_rows = node_rows * self.unit
        child_bias = _bias(node_rows, by_node, 1).sum(axis=(0, 1))
        child_bias -= _bias(node_rows.sum(axis=1), by_class, self.n_states[node]).sum(axis=0)

        other_rows = other_known.sum(axis=1)
        other_totals = np.add.reduceat(other_rows, starts, axis=1)
        parent_bias = np.add.reduceat(_bias(other_rows, by_other, 1).sum(axis=0), starts)
        parent_bias -= _bias(other_totals, by_class, n_states).sum(axis=0)
        return gains, child_bias, parent_bias


def less_costs(gains: Floats, costs: Floats) -> Floats:
    """Gains less their costs. A cost up to `DECISIVE` is forgiven, and from twice that paid in full."""
    return gains - np.clip(2 * (costs - DECISIVE), 0, np.maximum(costs, 0))  # type: ignore[no-any-return]


def _table_costs(n_rows: Floats, n_states: int) -> Floats:
    if n_states:
        return held_out_cost(n_rows, n_states)
    return np.where(n_rows > 0, _GAUSSIAN_COST, 0.0)


def _bias(all_rows: Floats, counted: Floats, n_states: Integers | int) -> Floats:
    """The terms of Σ n·ln(P / P′), where Laplace's rule gives P from all rows and P′ from some."""
    return all_rows * np.log((all_rows + n_states) / (counted + n_states))  # type: ignore[no-any-return]


def pair_gains(counter: Counter, children: Sequence[int]) -> Floats:
    """What some attributes gain from each column as a second parent, as (child, column)."""
    scorer = CountScorer(counter, "loglik")
    scores = scorer.neighbour_scores([(0, child) for child in children])
    return with_true_ties(scores - scores[np.arange(len(children)), children, None], scorer)


def with_true_ties(gains: Floats, scorer: CountScorer) -> Floats:
    """Gains that differ only by rounding become equal, and so go by column order."""
    grain = 100 * scorer.tolerance
    return np.round(gains / grain) * grain  # type: ignore[no-any-return]


def unfit_parents(counter: Counter) -> list[int]:
    """The discrete attributes that, as a parent, cost every other attribute more than they tell it."""
    discrete = np.array(
        [node for node in counter.discrete_attributes if counter.slots[node] > 1], int
    )
    if len(discrete) + len(counter.linear_attributes) < 2:
        return []
    costs = ArcCosts(counter)
    # A parent whose cost to the smallest other child is forgiven is fit, and needs no counting.
    smallest = discrete[np.argsort(costs.n_states[discrete], kind="stable")[:2]]
    children = np.array([*smallest, *counter.linear_attributes[:1]], int)
    is_itself = children[:, None] == discrete
    least_costs = np.where(is_itself, np.inf, costs.as_children(children)[:, discrete]).min(axis=0)
    suspects = discrete[least_costs > DECISIVE]
    if len(suspects) and counter.is_linear:
        suspects = suspects[_worth_to_numbers(costs)[suspects] < 0]
    unfit = []
    for block in row_blocks(len(suspects), _BLOCK_CELLS // len(counter.columns)):
        parents = suspects[block]
        gains = pair_gains(counter, parents.tolist())[:, discrete]
        worth = less_costs(gains, costs.as_parents(parents)[:, discrete])
        worth[parents[:, None] == discrete] = -np.inf
        unfit += parents[worth.max(axis=1) < 0].tolist()
    return unfit


def _worth_to_numbers(costs: ArcCosts) -> Floats:
    """Each column's greatest worth as the parent of a linear attribute."""
    counter = costs.counter
    linear = counter.linear_attributes
    if counter.lacks_numbers:
        counter = Counter(counter.data.complete(linear), counter.n_jobs, counter.has_holes)
    if not counter.total:
        return np.zeros(len(counter.columns))
    scorer = LinearScorer(CountScorer(counter, "loglik"))
    scores = scorer.neighbour_scores([(0, node) for node in linear])
    gains = scores - scores[np.arange(len(linear)), linear, None]
    return less_costs(gains, costs.as_children(np.array(linear))).max(axis=0)  # type: ignore[no-any-return]


def misleading_arcs(counter: Counter) -> Flags:
    """As (child, parent): the arcs at a column with holes that are worth less than nothing."""
    costs = ArcCosts(counter)
    misleads = np.zeros((len(counter.columns),) * 2, bool)
    holed = [node for node in counter.discrete_attributes if costs.has_holes[node]]
    if holed:
        misleads[holed] = (costs.worth(holed, pair_gains(counter, holed)) < 0) & costs.is_discrete
        misleads[:, 0] = False
    return misleads | misleads.T
