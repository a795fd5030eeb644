"""The classifier to pick when accuracy matters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pgm_bayes.classifiers.contract.classifier import (
    state_of,
)
from pgm_bayes.classifiers.contract.training_data import (
    GraphPlan,
    TrainingData,
)
from pgm_bayes.classifiers.ensemble import PooledClassifier, member_options
from pgm_bayes.errors import check_number
from pgm_bayes.learning.selection.stacking import DEPENDENCE, LINEAR, QUADRATIC, STAR, fit_stack
from pgm_bayes.model.network import Network
from pgm_bayes.model.pools import Pool, Stacking
from pgm_bayes.runtime.arrays import generator

_MOST_PARENTS = 5
_BOOSTED = "boosted tables"
_IN_WORDS = {
    _BOOSTED: "small tables multiply the first member's odds, and share its weight.",
    STAR: "Each column adds its own evidence.",
    LINEAR: "The numbers vary together, in the same way in every class.",
    QUADRATIC: "The numbers vary together, in each class in its own way.",
    DEPENDENCE: "What a column means depends on a few others.",
}


@dataclass(kw_only=True, repr=False, eq=False)
class AutoClassifier(PooledClassifier):
    """The most accurate classifier here, with nothing to tune.

    It trains naive Bayes on the class loss, and boosts it with small tables over up to four columns.
    Linear-Gaussian and k-dependence networks join it where they help on rows that they did not see.

    Parameters
    ----------
    time_limit : float, optional
        Seconds. The fit then trains less and grows fewer members, so its result depends on the
        machine's speed. Reading the table, compiling and the step in hand are never cut short.
    random_state : int or numpy.random.Generator, default 0
    **options
        Those of `BayesClassifier`, by keyword, but for `numeric` and `training`.

    Attributes
    ----------
    networks_ : list of Network
        Trained naive Bayes comes first.
    weights_ : numpy.ndarray
        How much each network counts.
    members_ : pandas.DataFrame
        For each kind of member: its number of networks, its weight, and what it assumes. Then, for
        each set of columns that act together in the boosted tables, its `effect`: how far it
        typically moves the log-odds, beyond what its parts do.

    Examples
    --------
    >>> data = pb.examples.wine()
    >>> X, y = data.drop(columns="cultivar"), data["cultivar"]
    >>> model = pb.AutoClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.95, model.members_.index[0]
    (True, 'trained star')
    """

    time_limit: float | None = None
    random_state: int | np.random.Generator | None = 0
    smoothing: str = "hierarchical"

    @property
    def members_(self) -> pd.DataFrame:
        """The kinds of member, in the order of `networks_`; then the columns that act together."""
        mixture = state_of(self).mixture
        stacking, star = mixture.pool, mixture.networks[0]
        assert isinstance(stacking, Stacking)
        rows = [
            (name, len(group.member_weights), group.weight, math.nan, _IN_WORDS.get(name, ""))
            for group in stacking.groups
            for name in [group.name]
        ]
        if (boosted := stacking.boosted) is not None:
            n_tables = len(boosted.tables.tables)
            rows.append((_BOOSTED, 0, math.nan, math.nan, f"{n_tables:,} {_IN_WORDS[_BOOSTED]}"))
            for nodes, effect in boosted.interactions:
                name = " × ".join(str(star.columns[node].name) for node in nodes)
                rows.append((name, 0, math.nan, effect, "These act together."))
        columns = ["member", "networks", "weight", "effect", "assumes"]
        return pd.DataFrame(rows, columns=columns).set_index("member")

    def plan_graphs(self) -> GraphPlan:
        # Each kind of member has its own reading of numbers, and its own tables.
        return replace(super().plan_graphs(), unused_options=("numeric", "training"))

    def fit_members(self, data: TrainingData) -> tuple[Sequence[Network], Pool]:
        """Fit each kind of member, and stack them."""
        if self.time_limit is not None:
            check_number("time_limit", self.time_limit)
        seconds = math.inf if self.time_limit is None else self.time_limit
        options = member_options(self, _MOST_PARENTS)
        return fit_stack(data.counter, options, generator(self.random_state), seconds)
