"""TAN: a star with a tree over the attributes."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass

from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.classifiers.contract.partial_fit import kept_structures, pair_statistics
from pgm_bayes.counting.counter import Counter
from pgm_bayes.errors import warn
from pgm_bayes.learning.scoring.options import CriterionLike
from pgm_bayes.learning.search.chow_liu import tree_criterion, tree_graph
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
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

    def _choose_dags(self, counter: Counter) -> list[Structure]:
        scoring = self._scoring(tree_criterion(self.criterion))
        graph = tree_graph(counter, scoring, 0, self.root, 0, self._barred_parents(counter))
        return [Structure(parents_in(graph, list(graph)), target=0, notes=graph)]

    def _combine(self, counter: Counter, networks: list[Network]) -> Mixture:
        """Keep the counts of all pairs, if they fit, so that more rows can change the tree."""
        return Mixture(networks, **({} if self.missing == "em" else pair_statistics(counter)))

    def _barred_parents(self, counter: Counter) -> list[int]:
        barred = super()._barred_parents(counter)
        return [at for at in barred if counter.columns[at].name != self.root]

    def _later_dags(self, counter: Counter, earlier: Mixture) -> list[Structure]:
        if earlier.tallies and not counter.lacks_numbers:
            return self._choose_dags(counter)
        if len(counter.columns) > 2:
            warn(
                "This TAN is too large to keep the counts of all pairs, or lacks some of its "
                "numbers, so its tree stays as it is."
            )
        return kept_structures(earlier, counter, self._barred_parents(counter))

    def _possible_leaves(self) -> Collection[Hashable]:
        if self.mixture_.tallies:
            return [name for name in self._inputs if name != self.root]
        return super()._possible_leaves()
