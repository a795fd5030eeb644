"""AODE: the mean of all SPODEs."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass

import numpy as np

from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.classifiers.contract.partial_fit import pair_statistics
from pgm_bayes.counting.counter import Counter
from pgm_bayes.errors import check_number
from pgm_bayes.learning.tables.counted import check_model_size
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
from pgm_bayes.structures.stars import star_parents


@dataclass(repr=False, eq=False)
class AODE(BayesClassifier):
    """Averaged one-dependence estimators: each attribute is the super-parent of one member.

    Parameters
    ----------
    min_support : float, default 1
        A member skips a row whose super-parent is missing, or has a value seen fewer times than
        this. Naive Bayes answers a row that all members skip. A linear super-parent is a parent
        of the linear attributes only, and any known value of it will do.
    **options
        Those of `BayesClassifier`, by keyword.

    References
    ----------
    Webb, Boughton and Wang (2005), Not so naive Bayes: aggregating one-dependence estimators.

    Examples
    --------
    >>> data = pb.examples.watermelon().drop(columns=["密度", "含糖率"])
    >>> model = pb.AODE().fit(data.drop(columns="好瓜"), data["好瓜"])
    >>> len(model.networks_), model.predict_proba(data.head(1)).round(4).tolist()
    (6, [[0.0367, 0.9633]])
    """

    _is_mixture = True

    min_support: float = 1

    def _choose_dags(self, counter: Counter) -> list[Structure]:
        check_number("min_support", self.min_support)
        return self._members(counter, counter.possible_parents)

    def _members(self, counter: Counter, candidates: list[int]) -> list[Structure]:
        n = len(counter.columns)
        attributes = counter.possible_parents
        barred = set(self._barred_parents(counter))
        heads = [at for at in candidates if at not in barred]
        states = [column.n_states for column in counter.columns]
        n_settings = states[0] * sum(states[at] for at in heads)
        n_pairs = n_settings * sum(states[at] for at in attributes)
        n_own = states[0] * sum(states[at] ** 2 for at in heads)  # No column is its own parent.
        check_model_size(len(heads) * n, n_pairs - n_own)
        members = [
            Structure(
                star_parents(n, at, counter.possible_children(at)),
                0,
                at,
                counter.columns[at].discrete,
            )
            for at in heads
        ]
        return members or [Structure(star_parents(n), 0)]

    def _later_dags(self, counter: Counter, earlier: Mixture) -> list[Structure]:
        if earlier.tallies:
            return self._choose_dags(counter)
        counted = {network.super_parent for network in earlier.networks}
        return self._members(counter, [at for at in counter.possible_parents if at in counted])

    def _possible_leaves(self) -> Collection[Hashable]:
        return super()._possible_leaves() if self._has_own_graphs() else self._inputs

    def _combine(self, counter: Counter, networks: list[Network]) -> Mixture:
        heads = [each.super_parent for each in networks if each.super_parent is not None]
        # More rows may earn a barred column its member, which needs the counts of these rows too.
        may_grow = len(heads) < len(counter.possible_parents) and self.missing != "em"
        pairs = pair_statistics(counter) if may_grow else {}
        if not heads:
            return Mixture(networks, **pairs)
        discrete = [at for at in heads if counter.columns[at].discrete]
        support = dict(zip(discrete, counter.count([(at,) for at in discrete])))
        gates = [
            support[at][: counter.columns[at].n_states] >= self.min_support
            if at in support
            else np.ones(1, bool)
            for at in heads
        ]
        star = Structure(star_parents(len(counter.columns)), 0)
        (fallback,) = self._estimator().fit(counter, [star], quiet=True)
        return Mixture(networks, gates, fallback, **pairs)
