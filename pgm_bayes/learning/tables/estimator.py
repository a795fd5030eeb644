"""The second choice: how the tables of some structures are estimated."""

import collections
from collections.abc import Collection, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from pgm_bayes.counting.counter import MAX_CELLS, Counter
from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, TooLargeError, shown
from pgm_bayes.learning.tables.structure import Fitter, Structure
from pgm_bayes.model.abilities import (
    ANY_QUESTION,
    CONTINUING,
    LINEAR_NODES,
    MIXTURES,
    STREAMING,
    Choice,
)
from pgm_bayes.model.conditionals.base import Conditional, Prior
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Floats, Scope

# The Python objects around one table take about as much memory as this many cells.
_CELLS_PER_TABLE = 128

# The options of a classifier that only its tables can honour.
TABLE_OPTIONS = ("alpha", "smoothing", "ddof", "training")


class TableEstimator:
    """How a classifier's tables are estimated. For your own, write `estimate_table`.

    Attributes
    ----------
    abilities : set of str
        The default is "streaming", "continuing", "mixtures", "linear nodes" and "any question".
        Without the last, the networks answer only questions about the class.
    options : tuple of str
        Which of the classifier's `alpha`, `smoothing`, `ddof` and `training` it is made from.
        The others are refused if they are set.

    Examples
    --------
    >>> class Jeffreys(pb.TableEstimator):
    ...     def estimate_table(self, counts):
    ...         return (counts + 0.5) / (counts + 0.5).sum(axis=-1, keepdims=True)
    >>> class Model(pb.NaiveBayes):
    ...     def choose_tables(self):
    ...         return Jeffreys()
    >>> Model().fit([["a"], ["b"]], [0, 1]).predict_proba([["a"]]).round(2).tolist()
    [[0.75, 0.25]]
    """

    abilities: ClassVar[Collection[str]] = frozenset(
        {STREAMING, CONTINUING, MIXTURES, LINEAR_NODES, ANY_QUESTION}
    )
    options: ClassVar[Collection[str]] = ()
    # Whether `fit` takes numbers as they are, though the graphs were chosen on bins.
    cuts_bins: ClassVar[bool] = False

    @property
    def choice(self) -> Choice:
        """What the estimator declares."""
        unused = [option for option in TABLE_OPTIONS if option not in self.options]
        return Choice("tables", type(self).__name__, self.abilities, unused)

    def estimate_table(self, counts: Floats) -> Floats:
        """Give a discrete node's probabilities, from the counts of the rows that have its family.

        Both have an axis for each parent, then the node's.
        """
        raise PgmBayesError(f"{type(self).__name__} estimates no table. Write estimate_table.")

    def fit(
        self, counter: Counter, structures: Sequence[Structure], *, quiet: bool = False
    ) -> list[Network]:
        """Fit a network for each structure. A caller that is `quiet` warns for several fits at once.

        This one estimates each table from its own counts, and continuous nodes by least squares.
        """
        fitters = checked_fitters(counter.columns, structures)
        networks = []
        for fitter, statistics in zip(fitters, family_statistics(counter, fitters)):
            network = fitter.network(list(map(self._table, fitter.conditionals, statistics)))
            if ANY_QUESTION not in self.abilities:
                network.training = "discriminative"
            networks.append(network)
        return networks

    def _table(self, node: Conditional, statistics: Any) -> Floats:
        if not node.column.discrete:
            return node.estimate(statistics, Prior())
        counts = statistics[tuple(map(slice, node.shape))].astype(float)
        table = np.array(self.estimate_table(counts), float, order="C")
        if table.shape != node.shape:
            problem = f"has the shape {table.shape}, and its counts have {node.shape}"
        elif not (table >= 0).all():
            problem = "holds NaN or a negative number. Some rows of counts may be all zero"
        elif not np.allclose(table.sum(axis=-1), 1):
            problem = "does not sum to 1 along its last axis"
        else:
            return table
        raise PgmBayesError(
            f"The table that {type(self).__name__} gave for {shown(node.column.name)} {problem}."
        )


def checked_fitters(columns: Sequence[Column], structures: Iterable[Structure]) -> list[Fitter]:
    """Refuse cycles, and tables that are too large one by one or together, before any counting."""
    fitters = []
    n_cells = 0
    for structure in structures:
        fitters.append(Fitter(columns, structure))
        n_cells += fitters[-1].n_cells
        check_model_size(len(fitters) * len(columns), n_cells)
    return fitters


def check_model_size(n_tables: int, n_cells: int) -> None:
    """Refuse a model by its cells and by the fixed cost of each table."""
    if n_cells + n_tables * _CELLS_PER_TABLE > MAX_CELLS:
        raise TooLargeError(
            f"The model's tables would pass the limit of {MAX_CELLS:,} cells: it has at least "
            f"{n_cells:,} in {n_tables:,} tables, and each table costs {_CELLS_PER_TABLE} more. "
            "Leave out columns, merge states, or choose a model with fewer arcs."
        )


def family_statistics(counter: Counter, fitters: Sequence[Fitter]) -> list[list[Any]]:
    """Each structure's statistics by node, with one pass for each kind of distribution."""
    by_kind: dict[tuple[type[Conditional], Counter], dict[Scope, None]] = collections.defaultdict(
        dict
    )
    for fitter in fitters:
        for node in fitter.conditionals:
            by_kind[type(node), counter.observing(node.family[-1])][node.family] = None
    by_family: dict[Scope, Any] = {}
    for (kind, observing), families in by_kind.items():
        by_family.update(zip(families, kind.statistics(observing, list(families))))
    return [[by_family[node.family] for node in fitter.conditionals] for fitter in fitters]
