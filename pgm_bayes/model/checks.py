"""Checks on a network's states, tables and structure, wherever they come from."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence

import networkx as nx
import numpy as np

from pgm_bayes.data.cells.detection import MAX_STATES
from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, TooLargeError, listed, shown
from pgm_bayes.runtime.arrays import Floats
from pgm_bayes.structures.dags import Parents, check_acyclic, topological_order

MAX_CPT_CELLS = 2**27
# A row is rescaled when it is this near to summing to one, as 0.33, 0.33, 0.33 is.
ROUNDING = 0.0101


def check_table_size(node: Hashable, shape: Sequence[int]) -> int:
    """Refuse a table that is too large to store, from its shape. Gives its number of cells."""
    cells = math.prod(shape)
    if cells > MAX_CPT_CELLS or len(shape) > 60:
        raise TooLargeError(
            f"The table of {shown(node)}, with {len(shape) - 1} parents, would have "
            f"{float(min(cells, 10**300)):.2g} cells; the limits are {MAX_CPT_CELLS:,} cells and "
            "59 parents. Give it fewer parents, or merge states."
        )
    return cells


def declared_column(node: Hashable, states: Iterable[Hashable]) -> Column:
    """A node with these states, which must be distinct."""
    states = tuple(states)
    if len(states) > MAX_STATES:
        raise TooLargeError(f"{shown(node)} has more than the limit of {MAX_STATES:,} states.")
    if not states or len(set(states)) < len(states):
        raise PgmBayesError(f"{shown(node)} needs one or more distinct states: [{listed(states)}].")
    return Column(node, states=states, reason="declared states")


def checked_table(node: Hashable, table: Floats, place: Callable[[int], str]) -> Floats:
    """Refuse what is no table of probabilities, and mend rounding. `place` words a row's number."""
    rows = table.reshape(-1, table.shape[-1])
    valid = ((rows >= 0) & (rows <= 2)).all(axis=1)
    if not valid.all():
        row = int(valid.argmin())
        raise PgmBayesError(
            f"The table of {shown(node)}{place(row)} holds {listed(rows[row])}, "
            "but a probability is neither negative nor above 1."
        )
    sums = rows.sum(axis=1)
    gaps = np.abs(sums - 1)
    if gaps.max() > ROUNDING:
        row = int(gaps.argmax())
        raise PgmBayesError(
            f"The table of {shown(node)}{place(row)} sums to {sums[row]:.6g}, not 1."
        )
    # Rows that are right to the last few bits stay exactly as written.
    return (rows / np.where(gaps > 1e-13, sums, 1.0)[:, None]).reshape(table.shape)


def check_structure(names: Sequence[Hashable], parents: Parents) -> None:
    """Refuse an empty network, a repeated parent and a cycle."""
    if not names:
        raise PgmBayesError("The network has no nodes.")
    for name, family in zip(names, parents):
        if len(set(family)) < len(family):
            raise PgmBayesError(f"{shown(name)} has the same parent twice.")
    if len(topological_order(parents)) < len(names):
        arcs = [(names[parent], name) for name, family in zip(names, parents) for parent in family]
        check_acyclic(nx.DiGraph(arcs), "The network has")
