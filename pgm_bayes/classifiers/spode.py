"""SPODE: a star with one super-parent."""

from collections.abc import Hashable
from dataclasses import dataclass

from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.counting.counter import Counter
from pgm_bayes.errors import not_found
from pgm_bayes.learning.selection.linear_attributes import best_linear_super_parent
from pgm_bayes.learning.selection.super_parent import best_super_parent
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.structures.stars import star_parents


@dataclass(repr=False, eq=False)
class SPODE(BayesClassifier):
    """A super-parent one-dependence estimator: one attribute is a parent of all the others.

    Parameters
    ----------
    parent : hashable, optional
        The super-parent. The default is the attribute with the fewest leave-one-out errors; with
        linear attributes, the fewest in five folds. A linear one is a parent of linear ones only.
    **options
        Those of `BayesClassifier`, by keyword.

    Attributes
    ----------
    parent_ : hashable
        The super-parent in use; None if no attribute can be one.

    References
    ----------
    Keogh and Pazzani (1999), Learning augmented Bayesian classifiers.

    Examples
    --------
    >>> data = pb.examples.watermelon()
    >>> model = pb.SPODE("纹理").fit(data.drop(columns="好瓜"), data["好瓜"])
    >>> list(model.graph_.pred["色泽"])
    ['好瓜', '纹理']
    """

    parent: Hashable | None = None

    @property
    def parent_(self) -> Hashable | None:
        """The super-parent in use."""
        at = self.network_.super_parent
        return None if at is None else self.network_.columns[at].name

    def _choose_dags(self, counter: Counter) -> list[Structure]:
        attributes = counter.possible_parents
        by_name = {counter.columns[at].name: at for at in attributes}
        if self.parent is not None and self.parent not in list(by_name):
            raise not_found(
                "discrete or linear attribute" if counter.is_linear else "discrete attribute",
                self.parent,
                by_name,
                " to be the super-parent",
            )
        if self.parent is not None:
            return _under(by_name[self.parent], counter)
        barred = self._barred_parents(counter)
        if counter.is_linear:
            candidates = [at for at in attributes if at not in barred]
            return _under(
                best_linear_super_parent(counter, self._estimator().prior, candidates), counter
            )
        return _under(best_super_parent(counter, self.alpha, barred), counter)

    def _later_dags(self, counter: Counter, earlier: Mixture) -> list[Structure]:
        at = earlier.networks[0].super_parent
        is_barred = self.parent is None and at in self._barred_parents(counter)
        return _under(None if is_barred else at, counter)

    def _fixes_graph(self) -> bool:
        return self.parent is None


def _under(super_parent: int | None, counter: Counter) -> list[Structure]:
    below = () if super_parent is None else counter.possible_children(super_parent)
    parents = star_parents(len(counter.columns), super_parent or 0, below)
    return [Structure(parents, 0, super_parent)]
