"""TAN: a star with a tree over the attributes."""

from collections.abc import Hashable
from dataclasses import dataclass

from pgm_bayes.classifiers.base import BayesClassifier
from pgm_bayes.data.counter import Counter
from pgm_bayes.errors import check_choice
from pgm_bayes.learning.fitter import Dag
from pgm_bayes.learning.trees import TREE_CRITERIA, tree_graph
from pgm_bayes.structures.dags import parents_in


@dataclass(repr=False, eq=False)
class TAN(BayesClassifier):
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

    def _choose_dags(self, counter: Counter) -> list[Dag]:
        check_choice("criterion", self.criterion, TREE_CRITERIA)
        graph = tree_graph(counter, self._scoring(self.criterion), 0, self.root, random_state=0)
        return [Dag(parents_in(graph, list(graph)), target=0, notes=graph)]
