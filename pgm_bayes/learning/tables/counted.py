"""The one way in to fitting: check the structures, count, estimate, and warn."""

import collections
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pgm_bayes.counting.counter import MAX_CELLS, Counter
from pgm_bayes.data.column import Column
from pgm_bayes.errors import TooLargeError, listed, shown, warn
from pgm_bayes.learning.tables.em import EmSettings, run_em
from pgm_bayes.learning.tables.structure import Fitter, Structure
from pgm_bayes.learning.thin_columns import MANY_LABELS
from pgm_bayes.model.conditionals.base import Conditional, Prior
from pgm_bayes.model.conditionals.categorical import Categorical
from pgm_bayes.model.fit_record import FitRecord
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Scope
from pgm_bayes.runtime.progress import progress

# The Python objects around one table take about as much memory as this many cells.
_CELLS_PER_TABLE = 128

MAX_PAIRS = 2**34


@dataclass(frozen=True)
class Estimator:
    """How tables are estimated. With `em`, missing cells get expected counts."""

    prior: Prior = field(default_factory=Prior)
    em: EmSettings | None = None

    def fit(
        self, counter: Counter, structures: Sequence[Structure], *, quiet: bool = False
    ) -> list[Network]:
        """Fit structures. A caller that is `quiet` warns for several such fits at once."""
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


def checked_fitters(columns: Sequence[Column], structures: Iterable[Structure]) -> list[Fitter]:
    """Refuse cycles, and tables that are too large one by one or together, before any counting."""
    fitters = []
    n_cells = 0
    for structure in structures:
        fitters.append(Fitter(columns, structure))
        n_cells += fitters[-1].n_cells
        check_model_size(len(fitters) * len(columns), n_cells)
    return fitters


def check_model_size(n_tables: int, n_cells: int) -> None:
    """Refuse a model by its cells and by the fixed cost of each table."""
    if n_cells + n_tables * _CELLS_PER_TABLE > MAX_CELLS:
        raise TooLargeError(
            f"The model's tables would pass the limit of {MAX_CELLS:,} cells: it has at least "
            f"{n_cells:,} in {n_tables:,} tables, and each table costs {_CELLS_PER_TABLE} more. "
            "Leave out columns, merge states, or choose a model with fewer arcs."
        )


def check_pairs(counter: Counter, *, stored: bool = True) -> None:
    """Refuse to score all pairs of too many columns. Scores that are not `stored` cost only time."""
    most = MAX_CELLS if stored else MAX_PAIRS
    if (n := len(counter.columns)) ** 2 > most:
        raise TooLargeError(
            f"Scoring every pair of {n:,} columns would pass the limit of {most:,} cells. "
            "Leave out columns, or use NaiveBayes, NetworkEnsemble or AutoClassifier."
        )


def family_statistics(counter: Counter, fitters: Sequence[Fitter]) -> list[list[Any]]:
    """Each structure's statistics by node, with one pass for each kind of distribution."""
    by_kind: dict[tuple[type[Conditional], Counter], dict[Scope, None]] = collections.defaultdict(
        dict
    )
    for fitter in fitters:
        for node in fitter.conditionals:
            by_kind[type(node), counter.observing(node.family[-1])][node.family] = None
    found: dict[Scope, Any] = {}
    for (kind, own), families in by_kind.items():
        found.update(zip(families, kind.statistics(own, list(families))))
    return [[found[node.family] for node in fitter.conditionals] for fitter in fitters]


def warn_of_fits(networks: Sequence[Network]) -> None:
    """One warning for each kind of trouble that the fits of some networks met."""
    problems: dict[str, dict[Hashable, None]] = collections.defaultdict(dict)
    for network in networks:
        record = network.fit_record
        assert record is not None
        for at in network.core.continuous:
            for problem in network.core.conditionals[at].problems(
                record.statistics[at], record.prior
            ):
                problems[problem][network.columns[at].name] = None
    for problem, nodes in problems.items():
        warn(f"{problem}: {listed(nodes)}.")
    traces = [network.em_trace for network in networks if network.em_trace is not None]
    if stopped := [trace for trace in traces if not trace.attrs["converged"]]:
        warn(f"EM has not converged after {len(stopped[0])} iterations. Raise max_iter or tol.")


def warn_if_thin(network: Network) -> None:
    """Point out a parent of so many states that its children's tables are mostly the prior."""
    assert network.fit_record is not None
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
            "Use smoothing='hierarchical', or name that column in ignore=."
        )
