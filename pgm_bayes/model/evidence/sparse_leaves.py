"""Evidence from sparse rows about a target, at a cost that grows with the stored cells alone."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from pgm_bayes.data.tables.sparse import SparseColumn
from pgm_bayes.model.conditionals.base import Cells, Conditional, LogValues, Pattern
from pgm_bayes.runtime.arrays import MISSING, Floats, log
from pgm_bayes.structures.dags import Parents

# Adding a larger log-likelihood to all rows and taking it off some would lose precision.
_LARGEST_SHARED = 1e3


def leaves_of(parents: Parents, target: int) -> list[int]:
    """The childless nodes whose only parent is the target. They are independent given it."""
    inner = {parent for family in parents for parent in family}
    return [
        node for node, family in enumerate(parents) if family == (target,) and node not in inner
    ]


def leaf_evidence(
    leaves: Iterable[tuple[Conditional, Floats, SparseColumn]], n_states: int, n_rows: int
) -> LogValues:
    """Σ ln P(leaf | state of the target), as (state, row).

    Every row gets the term of a column's fill value, and the stored rows get their difference.
    """
    shared = np.zeros(n_states + 1)
    total = np.zeros((n_rows, n_states + 1))
    for node, table, column in leaves:
        terms = _terms(node, table)
        logs = terms(np.append(column.values, column.fill))
        if np.abs(logs[-1]).max() <= _LARGEST_SHARED:
            shared += logs[-1]
            total[column.rows] += logs[:-1] - logs[-1]
        else:
            total += terms(column.dense(n_rows))
    total += shared
    return LogValues(total[:, :-1].T, total[:, -1])


def _terms(node: Conditional, table: Floats) -> Callable[[Floats], Floats]:
    """A function from a leaf's values to (value, state) log-likelihoods, then their offset."""
    if node.column.discrete:
        logs = np.zeros((table.shape[1] + 1, len(table) + 1))  # Code -1 takes the last row.
        logs[:-1, :-1] = log(table.T)
        return partial(logs.take, axis=0)
    alone = type(node)([node.parents[0], node.column], (0, 1))
    may_lack = np.ones(2, bool)
    (block,) = alone.blocks([(alone, table)], Pattern(may_lack, ~may_lack, ~may_lack))

    def terms(values: Floats) -> Floats:
        codes = np.full((2, len(values)), MISSING, np.uint16)
        return np.column_stack(block.likelihood(Cells(codes, np.stack([values, values]))))

    return terms
