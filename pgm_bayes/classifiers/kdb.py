"""KDB: each attribute may have k others as parents."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from pgm_bayes.classifiers.contract.partial_fit import IncrementalClassifier
from pgm_bayes.counting.counter import Counter
from pgm_bayes.errors import check_number
from pgm_bayes.learning.leave_one_out.k_dependence import (
    best_earlier,
    grow_dependence,
    held_out_rows,
    information_gains,
)
from pgm_bayes.learning.leave_one_out.super_parent import discrete_attributes
from pgm_bayes.learning.parameters.tables import Structure
from pgm_bayes.structures.dags import Parents

KDB_TABLE_CELLS = 2**22


@dataclass(repr=False, eq=False)
class KDB(IncrementalClassifier):
    """Sahami's k-dependence Bayesian classifier.

    Attributes are ordered by their mutual information with the class. Each takes as parents the k
    earlier ones with which it shares most given the class, passing over any that would take its
    table past 2²² cells.

    Parameters
    ----------
    k : int, default 2
    select : bool, default False
        Choose the k, up to the one given, and how many of the ordered attributes to keep, by
        leave-one-out log loss. Attributes that are not kept stay in the graph, with no arc.
    **options
        Those of `BayesClassifier`, by keyword.

    Attributes
    ----------
    k_ : int
        The most attributes that any one has as parents.
    attributes_ : list
        The attributes that are kept.

    Examples
    --------
    >>> data = pb.examples.wine()
    >>> X, y = data.drop(columns="cultivar"), data["cultivar"]
    >>> pb.KDB(k=3).fit(X, y).k_, pb.KDB(k=3, select=True).fit(X, y).k_ < 3
    (3, True)
    """

    k: int = 2
    _: KW_ONLY
    select: bool = False

    @property
    def k_(self) -> int:
        """The k in use."""
        return max(0, max(map(len, self.network_.parents)) - 1)

    @property
    def attributes_(self) -> list[object]:
        """The attributes that are kept."""
        return list(self.graph_.succ[self.target_])

    def _choose_dags(self, counter: Counter) -> list[Structure]:
        check_number("k", self.k, whole=True)
        parents: Parents = [() if column.discrete else (0,) for column in counter.columns]
        if attributes := discrete_attributes(counter):
            alone, pairs = information_gains(counter)
            constant = np.array(counter.slots) == 1
            pairs[constant], pairs[:, constant] = -np.inf, -np.inf
            order = np.array(sorted(attributes, key=lambda at: -alone[at]))
            if not counter.data.in_memory:
                counter = Counter(counter.data.sample(), counter.n_jobs, counter.has_holes)
            grown = grow_dependence(
                counter,
                order,
                best_earlier(order, pairs[np.ix_(order, order)], self.k + 4),
                held_out_rows(counter, 2e7 if self.select else 0),
                self._prior(),
                k=self.k,
                max_cells=min(
                    KDB_TABLE_CELLS, counter.slots[0] * max(counter.slots) ** min(self.k + 1, 22)
                ),
                sizes=range(1, len(order) + 1) if self.select else (),
            )
            parents = [grown.families.get(at, family) for at, family in enumerate(parents)]
        return [Structure(parents, target=0)]
