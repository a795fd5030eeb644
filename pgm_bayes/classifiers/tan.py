"""TAN: a star with a tree over the attributes."""

from collections.abc import Hashable
from dataclasses import dataclass

from pgm_bayes.classifiers.contract.classifier import (
    BayesClassifier,
    graph_scoring,
)
from pgm_bayes.classifiers.contract.partial_fit import kept_structures
from pgm_bayes.classifiers.contract.training_data import (
    GraphPlan,
    Graphs,
    NumberedGraphs,
    TrainingData,
)
from pgm_bayes.errors import warn
from pgm_bayes.learning.scoring.options import CriterionLike
from pgm_bayes.learning.search.chow_liu import tree_criterion, tree_graph
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.structures.dags import parents_in


@dataclass(repr=False, eq=False)
class TAN(BayesClassifier):
    """Tree-augmented naive Bayes: each attribute may have one other as a parent.

    Parameters
    ----------
    root : hashable, optional
        The attribute at the top of the tree. The default is the first.
    criterion : {"loglik", "aic", "bic", "ebic"} or function
        With a penalty, weak arcs are left out, which gives a forest. See `chow_liu`.
    **options
        Those of `BayesClassifier`, by keyword.

    References
    ----------
    Friedman, Geiger and Goldszmidt (1997), Bayesian network classifiers.

    Examples
    --------
    >>> data = pb.examples.iris()
    >>> pb.TAN().fit(data.drop(columns="species"), data["species"]).graph_.number_of_edges()
    7
    """

    root: Hashable | None = None
    criterion: CriterionLike = "loglik"

    def plan_graphs(self) -> GraphPlan:
        has_pairs = hasattr(self, "mixture_") and self.mixture_.tallies
        return GraphPlan(lasting_parents=[self.root] if has_pairs else None)

    def choose_graphs(self, data: TrainingData) -> Graphs:
        """The star, and the best tree given the class."""
        data.keeps_pairs = True  # So that more rows can change the tree.
        scoring = graph_scoring(self, tree_criterion(self.criterion))
        graph = tree_graph(data.counter, scoring, 0, self.root, 0, _barred(data, self.root))
        tree = Structure(parents_in(graph, list(graph)), target=0, notes=graph)
        return NumberedGraphs.of(data, [tree])

    def revise_graphs(self, data: TrainingData) -> Graphs:
        """The tree of all the rows so far, if the counts of all pairs were kept."""
        assert data.earlier is not None
        if data.earlier.tallies and not data.counter.lacks_numbers:
            return self.choose_graphs(data)
        if len(data.attributes) > 1:
            warn(
                "This TAN is too large to keep the counts of all pairs, or lacks some of its "
                "numbers, so its tree stays as it is."
            )
        data.keeps_pairs = True
        structures = kept_structures(data.earlier, data.counter, _barred(data, self.root))
        return NumberedGraphs.of(data, structures)


def _barred(data: TrainingData, root: Hashable | None) -> list[int]:
    """The attributes that may not be parents. The root that the user has named may."""
    return [node for node in data.barred_parents if data.counter.columns[node].name != root]
