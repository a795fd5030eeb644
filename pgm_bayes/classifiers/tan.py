"""TAN: a star with a tree over the attributes."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from pgm_bayes.classifiers.contract.partial_fit import IncrementalClassifier
from pgm_bayes.counting.counter import Counter
from pgm_bayes.counting.earlier_rows import ContinuedCounter
from pgm_bayes.errors import check_choice, warn
from pgm_bayes.learning.parameters.tables import Structure
from pgm_bayes.learning.search.chow_liu import TREE_CRITERIA, tree_graph
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
from pgm_bayes.structures.dags import parents_in

MOST_KEPT_CELLS = 2**24


@dataclass(repr=False, eq=False)
class TAN(IncrementalClassifier):
    """Tree-augmented naive Bayes: each attribute may have one other as a parent.

    Parameters
    ----------
    root : hashable, optional
        The attribute at the top of the tree. The default is the first.
    criterion : {"loglik", "aic", "bic"}
        With a penalty, weak arcs are left out, which gives a forest.
    **options
        Those of `BayesClassifier`, by keyword.

    Examples
    --------
    >>> data = pb.examples.iris()
    >>> pb.TAN().fit(data.drop(columns="species"), data["species"]).graph_.number_of_edges()
    7
    """

    root: Hashable | None = None
    criterion: str = "loglik"

    def _choose_dags(self, counter: Counter) -> list[Structure]:
        check_choice("criterion", self.criterion, TREE_CRITERIA)
        graph = tree_graph(counter, self._scoring(self.criterion), 0, self.root, random_state=0)
        return [Structure(parents_in(graph, list(graph)), target=0, notes=graph)]

    def _combine(self, counter: Counter, networks: list[Network]) -> Mixture:
        """Keep the counts of all pairs, if they fit, so that more rows can change the tree."""
        kept = (
            self.missing != "em"
            and counter.slots[0] * counter.first_slot[-1] ** 2 <= MOST_KEPT_CELLS
        )
        if not kept or (isinstance(counter, ContinuedCounter) and not counter.past.tallies):
            return Mixture(networks)
        pairs = [(0, at) for at in range(1, len(counter.columns))]
        return Mixture(networks, tallies=list(counter.count_with_each_column(pairs)))

    def _later_dags(self, counter: Counter) -> list[Structure]:
        if self.mixture_.tallies:
            return self._choose_dags(counter)
        if len(counter.columns) <= 2:
            return super()._later_dags(counter)
        warn("This TAN was too large to keep the counts of all pairs, so its tree stays as it is.")
        return super()._later_dags(counter)

    def _possible_leaves(self) -> list[Any]:
        if self.mixture_.tallies:
            return [name for name in self._inputs if name != self.root]
        return super()._possible_leaves()
