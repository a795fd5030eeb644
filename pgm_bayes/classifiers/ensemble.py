"""A mixture of randomised k-dependence networks."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pgm_bayes.classifiers.contract.pooled import PooledClassifier
from pgm_bayes.counting.counter import Counter
from pgm_bayes.errors import check_number
from pgm_bayes.learning.selection.ensemble_members import grow_ensemble
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.runtime.arrays import generator

_SMALL_CELLS = 50_000


@dataclass(repr=False, eq=False)
class NetworkEnsemble(PooledClassifier):
    """A mixture of randomised k-dependence networks, meant to be good with no tuning.

    Each member draws its own bins and order of attributes, and chooses its parents, its size and
    its weight by leave-one-out. Members are ordinary networks, in `networks_`.

    Parameters
    ----------
    n_members : int, optional
        The default is 48, falling to 28 for large tables, whose members differ less by chance.
    k : int, default 5
        The most attributes that any one may have as parents.
    random_state : int or numpy.random.Generator, default 0
    smoothing : {"hierarchical", "laplace"}, default "hierarchical"
    **options
        Those of `BayesClassifier`, by keyword.

    Examples
    --------
    >>> data = pb.examples.wine()
    >>> X, y = data.drop(columns="cultivar"), data["cultivar"]
    >>> pb.NetworkEnsemble().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    n_members: int | None = None
    k: int = 5
    _: KW_ONLY
    random_state: Any = 0
    smoothing: str = "hierarchical"

    def _fit_mixture(self, counter: Counter, earlier: Mixture | None) -> Mixture:
        usual = np.clip(48 * (_SMALL_CELLS / (counter.total * len(counter.columns))) ** 0.5, 28, 48)
        n_members = round(usual) if self.n_members is None else self.n_members
        check_number("n_members", n_members, 1, whole=True)
        check_number("k", self.k, whole=True)
        options = self._member_options(counter, self.k)
        return grow_ensemble(counter, n_members, options, generator(self.random_state))
