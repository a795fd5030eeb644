"""The one fitter: from statistics to tables. The prior is added here and nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from pgm_bayes.counting.counter import MAX_CELLS, Counter
from pgm_bayes.data.column import Column
from pgm_bayes.data.moments import Moments
from pgm_bayes.errors import TooLargeError, check_choice, check_number, shown, warn
from pgm_bayes.model.conditionals.smoothing_kernels import smooth
from pgm_bayes.model.from_cpts import check_table_size
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.structures.dags import Parents

# No class is given a standard deviation below this share of its column's.
DEVIATION_FLOOR = 1e-3
_MANY_STATES = 20


@dataclass(frozen=True)
class Prior:
    """The pseudo-count of each cell, what a variance gives up, and how tables are smoothed."""

    alpha: float = 1.0
    ddof: float = 1
    smoothing: str = "laplace"
    shrinkage: float = 1.0  # Scales the weights that hierarchical smoothing finds.

    def __post_init__(self) -> None:
        check_number("alpha", self.alpha)
        check_number("ddof", self.ddof)
        check_choice("smoothing", self.smoothing, ("laplace", "hierarchical"))


@dataclass(frozen=True)
class Structure:
    """A structure to fit. With `joint_root`, class and super-parent are smoothed as one table."""

    parents: Parents
    target: int | None = None
    super_parent: int | None = None
    joint_root: bool = False
    notes: nx.DiGraph | None = None

    def pseudo_counts(self, columns: Sequence[Column], prior: Prior) -> list[float]:
        """What the prior adds to each cell of each node's table."""
        alphas = [prior.alpha] * len(columns)
        if self.joint_root and self.target is not None and self.super_parent is not None:
            alphas[self.target] *= columns[self.super_parent].n_states
        return alphas


def check_sizes(columns: Sequence[Column], dags: Sequence[Structure]) -> None:
    """Refuse tables that are too large, one by one or together, before counting anything."""
    cards, total = [column.n_states for column in columns], 0
    for dag in dags:
        for column, family, cells in zip(columns, dag.parents, cards):
            for parent in family:
                cells *= cards[parent]
            if cells > 2**16 or len(family) > 16:
                check_table_size(column.name, [*(cards[at] for at in family), column.n_states])
            total += cells
        if total > MAX_CELLS:
            raise TooLargeError(
                f"The model's tables would pass the limit of {MAX_CELLS:,} cells. "
                "Leave out columns, merge states, or choose a model with fewer arcs."
            )


def family_statistics(counter: Counter, dags: Sequence[Structure]) -> list[list[Any]]:
    """Each node's statistics: counts with the counter's slots, or `Moments` for a Gaussian leaf."""
    families = [[(*family, at) for at, family in enumerate(dag.parents)] for dag in dags]
    wanted = list(dict.fromkeys(family for each in families for family in each))
    discrete = [family for family in wanted if counter.columns[family[-1]].discrete]
    numeric = [family for family in wanted if not counter.columns[family[-1]].discrete]
    found = dict(zip(discrete + numeric, [*counter.count(discrete), *counter.moments(numeric)]))
    return [[found[family] for family in each] for each in families]


def known_cells(counts: Array, columns: Sequence[Column], scope: Sequence[int]) -> Array:
    """Counts without the slots for missing cells."""
    shape = tuple([columns[at].n_states for at in scope])
    return counts if counts.shape == shape else counts[tuple(map(slice, shape))]


def fit_tables(
    columns: Sequence[Column], dag: Structure, statistics: Sequence[Any], prior: Prior
) -> Network:
    """Make a network from its nodes' statistics. Each family uses the rows that have all of it."""
    tables = []
    for at, alpha in enumerate(dag.pseudo_counts(columns, prior)):
        if not columns[at].discrete:
            tables.append(_gaussian_table(statistics[at], prior.ddof))
        elif dag.joint_root and at == dag.target and dag.super_parent is not None:
            pair = known_cells(statistics[dag.super_parent], columns, (at, dag.super_parent))
            tables.append(_laplace_table(pair.sum(axis=1), alpha))
        elif prior.smoothing == "hierarchical" and dag.parents[at]:
            tables.append(
                _hierarchical_table(statistics[at], columns, (*dag.parents[at], at), prior)
            )
        else:
            counts = known_cells(statistics[at], columns, (*dag.parents[at], at))
            tables.append(_laplace_table(counts, alpha))
    return Network(
        columns,
        dag.parents,
        tables,
        statistics=statistics,
        target=dag.target,
        super_parent=dag.super_parent,
        notes=dag.notes,
    )


def warn_if_thin(network: Network) -> None:
    """Point out a parent of so many states that its children's tables are mostly the prior."""
    children: dict[int, int] = {}
    for at, (family, counts) in enumerate(zip(network.parents, network.statistics or ())):
        if network.columns[at].discrete and len(family) > 1:
            widest = max(family, key=lambda parent: network.columns[parent].n_states)
            known = known_cells(counts, network.columns, (*family, at))
            is_wide = widest != network.target and network.columns[widest].n_states > _MANY_STATES
            if is_wide and known.sum() < known[..., 0].size:
                children[widest] = children.get(widest, 0) + 1
    if children:
        column = network.columns[max(children, key=children.__getitem__)]
        warn(
            f"Some tables have under one row a setting, and blur the answers: {shown(column.name)}, "
            f"with {column.n_states:,} states, is a parent in {max(children.values())}. "
            "Use smoothing='hierarchical', or name that column in ignore=."
        )


def _laplace_table(counts: Array, alpha: float) -> Array:
    table = counts + alpha
    if alpha == 0:
        table[table.sum(axis=-1) == 0] = 1.0
    table /= np.add.reduce(table, axis=-1, keepdims=True)
    return table


def _hierarchical_table(
    counts: Array, columns: Sequence[Column], scope: Sequence[int], prior: Prior
) -> Array:
    """Parents come in one at a time, in their order; the table with none is Laplace's."""
    states, levels = np.array([columns[at].n_states for at in scope]), np.zeros((2, 2, counts.size))
    # A state seen once must stay possible when its row is held out.
    smooth(
        counts.ravel(),
        np.array(counts.shape),
        states,
        max(float(prior.alpha), 1e-9),
        prior.shrinkage,
        np.empty(counts.size),
        levels,
    )
    return known_cells(
        levels[(counts.ndim - 1) % 2, 0].reshape(counts.shape), columns, scope
    ).copy()


def _gaussian_table(moments: Moments, ddof: float) -> Array:
    """A cell with too few rows borrows the whole column's spread, and with none, its mean too."""
    whole = Moments.pooled(Moments(*(np.ravel(part) for part in moments)))
    scale = float(whole.spread / np.sqrt(whole.weight)) if whole.spread > 0 else 1.0
    spare = moments.weight - ddof
    own = moments.spread / np.sqrt(np.where(spare > 0, spare, 1.0))
    deviation = np.maximum(np.where(spare > 0, own, scale), max(DEVIATION_FLOOR * scale, 1e-300))
    return np.stack([np.where(moments.weight > 0, moments.mean, whole.mean), deviation], axis=-1)
