"""A mixture of randomised k-dependence networks."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.encoded import Rows
from pgm_bayes.data.schema import Schema
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.table import Table
from pgm_bayes.errors import PgmBayesError, check_number
from pgm_bayes.learning.ensemble.members import MemberOptions, grow_ensemble
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.runtime.arrays import generator

_SMALL_CELLS = 50_000


@dataclass(repr=False, eq=False)
class NetworkEnsemble(BayesClassifier):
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

    _takes_chunks = False

    def _read(
        self, table: Table, options: SchemaOptions, sample_weight: Any
    ) -> tuple[Schema, Rows]:
        """Numbers stay numbers here, for each member to bin in its own way."""
        schema, rows = table.read(replace(options, gaussian=set(table.columns)), sample_weight)
        if self.numeric == "bins":
            schema = Schema(
                c if c.discrete else replace(c, reason=f"{c.reason}; each member cuts its own bins")
                for c in schema.values()
            )
        return schema, replace(rows.require_memory("NetworkEnsemble"), columns=schema.used)

    def _fit_mixture(self, counter: Counter, earlier: Mixture | None) -> Mixture:
        if self._has_own_graphs():
            raise PgmBayesError(
                "An ensemble grows its own graphs. Subclass BayesClassifier instead."
            )
        usual = np.clip(48 * (_SMALL_CELLS / (counter.total * len(counter.columns))) ** 0.5, 28, 48)
        n_members = round(usual) if self.n_members is None else self.n_members
        check_number("n_members", n_members, 1, whole=True)
        check_number("k", self.k, whole=True)
        options = MemberOptions(
            self.k,
            self.numeric == "bins",
            self.missing == "state",
            self._estimator(),
            self._barred_parents(counter),
        )
        return grow_ensemble(counter, n_members, options, generator(self.random_state))
