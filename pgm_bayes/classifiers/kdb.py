"""KDB: each attribute may have k others as parents."""

from dataclasses import KW_ONLY, dataclass

from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.classifiers.contract.partial_fit import kept_structures
from pgm_bayes.counting.counter import Counter
from pgm_bayes.errors import check_number
from pgm_bayes.learning.selection.k_dependence import (
    kdb_parents,
)
from pgm_bayes.learning.selection.linear_attributes import with_linear_parents
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.model.mixture import Mixture


@dataclass(repr=False, eq=False)
class KDB(BayesClassifier):
    """Sahami's k-dependence Bayesian classifier.

    Attributes are ordered by their mutual information with the class. Each takes as parents the k
    earlier ones with which it shares most given the class, passing over any that would take its
    table past 2²² cells. A linear attribute takes earlier linear ones, or discrete ones that pay
    BIC's penalty.

    Parameters
    ----------
    k : int, default 2
    select : bool, default False
        Choose the k, up to the one given, and how many of the ordered attributes to keep, by
        leave-one-out log loss. Attributes that are not kept stay in the graph, with no arc.
        Linear attributes are all kept, and five folds choose their k.
    **options
        Those of `BayesClassifier`, by keyword.

    Attributes
    ----------
    k_ : int
        The most attributes that any one has as parents.
    attributes_ : list
        The attributes that are kept.

    References
    ----------
    Sahami (1996), Learning limited dependence Bayesian classifiers.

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
        prior = self._estimator().prior
        barred = self._barred_parents(counter)
        parents = kdb_parents(counter, self.k, self.select, prior, barred)
        return [
            Structure(with_linear_parents(counter, parents, self.k, self.select, prior, barred), 0)
        ]

    def _later_dags(self, counter: Counter, earlier: Mixture) -> list[Structure]:
        return kept_structures(earlier, counter, self._barred_parents(counter))

    def _fixes_graph(self) -> bool:
        return True
