"""Counted tables: frequencies with a prior, and EM where values are missing."""

import collections
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pgm_bayes.counting.counter import MAX_CELLS, Counter
from pgm_bayes.errors import ThinTablesWarning, TooLargeError, listed, shown, warn
from pgm_bayes.learning.tables.em import EmSettings, run_em
from pgm_bayes.learning.tables.estimator import TableEstimator, checked_fitters, family_statistics
from pgm_bayes.learning.tables.structure import Fitter, Structure
from pgm_bayes.learning.thin_columns import MANY_LABELS
from pgm_bayes.model.abilities import (
    ANY_QUESTION,
    CONTINUING,
    EM,
    HIDDEN_NODES,
    LINEAR_NODES,
    MIXTURES,
    STREAMING,
    Choice,
)
from pgm_bayes.model.conditionals.base import Prior, Problem
from pgm_bayes.model.conditionals.categorical import Categorical
from pgm_bayes.model.fit_record import FitRecord
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.progress import progress

MAX_PAIRS = 2**34


@dataclass(frozen=True)
class Estimator(TableEstimator):
    """Tables from counts and a prior. With `em`, missing cells get expected counts."""

    abilities = frozenset(
        {STREAMING, CONTINUING, MIXTURES, LINEAR_NODES, HIDDEN_NODES, EM, ANY_QUESTION}
    )

    prior: Prior = field(default_factory=Prior)
    em: EmSettings | None = None

    @property
    def choice(self) -> Choice:
        if self.em is None:
            return Choice("tables", "training='generative'", self.abilities)
        # EM goes over all the rows many times.
        return Choice("tables", "missing='em'", self.abilities - {CONTINUING})

    def fit(
        self, counter: Counter, structures: Sequence[Structure], *, quiet: bool = False
    ) -> list[Network]:
        fitters = checked_fitters(counter.columns, structures)
        fits = progress(zip(fitters, family_statistics(counter, fitters)), "Fitting", len(fitters))
        networks = [self._fit(counter, fitter, statistics) for fitter, statistics in fits]
        if not quiet:
            warn_of_fits(networks)
        return networks

    def _fit(self, counter: Counter, fitter: Fitter, statistics: Sequence[Any]) -> Network:
        trace = tables = None
        if self.em is not None and counter.is_incomplete:
            # EM's objective is that of Laplace's prior. Other smoothing comes after it.
            laplace = replace(self.prior, smoothing="laplace")
            tables, statistics, trace = run_em(counter, fitter, statistics, laplace, self.em)
        if tables is None or self.prior.smoothing != "laplace":
            tables = fitter.tables(statistics, self.prior)
        weighted = not counter.unweighted
        record = FitRecord(statistics, self.prior, fitter.structure.joint_root, weighted, trace)
        return fitter.network(tables, record)


def check_pairs(counter: Counter, *, stored: bool = True) -> None:
    """Refuse to score all pairs of too many columns. Scores that are not `stored` cost only time."""
    most = MAX_CELLS if stored else MAX_PAIRS
    if (n := len(counter.columns)) ** 2 > most:
        raise TooLargeError(
            f"Scoring every pair of {n:,} columns would pass the limit of {most:,} cells. "
            "Leave out columns, or use NaiveBayes, NetworkEnsemble or AutoClassifier."
        )


def warn_of_fits(networks: Sequence[Network]) -> None:
    """One warning for each kind of trouble that the fits of some networks met."""
    problems: dict[Problem, dict[Hashable, None]] = collections.defaultdict(dict)
    for network in networks:
        record = network.fit_record
        assert record is not None
        for node in network.core.continuous:
            for problem in network.core.conditionals[node].problems(
                record.statistics[node], record.prior
            ):
                problems[problem][network.columns[node].name] = None
    for problem, nodes in problems.items():
        warn(f"{problem.sentence}: {listed(nodes)}.", problem.category)
    traces = [network.em_trace for network in networks if network.em_trace is not None]
    if stopped := [trace for trace in traces if not trace.attrs["converged"]]:
        warn(f"EM has not converged after {len(stopped[0])} iterations. Raise max_iter or tol.")


def warn_if_thin(network: Network) -> None:
    """Point out a parent of so many states that its children's tables are mostly the prior."""
    if network.fit_record is None or network.fit_record.prior.smoothing != "laplace":
        return
    n_children: dict[int, int] = {}
    for node, counts in zip(network.core.conditionals, network.fit_record.statistics):
        if isinstance(node, Categorical) and len(node.scope) > 1:
            widest = node.scope[node.settings.index(max(node.settings))]
            is_wide = widest != network.target and max(node.settings) > MANY_LABELS
            if is_wide and node.known(counts).sum() < math.prod(node.settings):
                n_children[widest] = n_children.get(widest, 0) + 1
    if n_children:
        column = network.columns[max(n_children, key=n_children.__getitem__)]
        warn(
            f"Some tables have under one row a setting, and blur the answers: {shown(column.name)}, "
            f"with {column.n_states:,} states, is a parent in {max(n_children.values())}. "
            "Use smoothing='hierarchical', or name that column in ignore=.",
            ThinTablesWarning,
        )
