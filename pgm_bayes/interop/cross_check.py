"""Checking a model against pgmpy, which refits the same graph from the data."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.classifiers.contract.predicting import state_of
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.frames import as_frame
from pgm_bayes.data.schema import encode
from pgm_bayes.errors import PgmBayesError, check_number, listed
from pgm_bayes.io.formats.exportable import networks_of
from pgm_bayes.learning.scoring.criteria import CountScorer
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.extras import optional
from pgm_bayes.runtime.progress import progress

TOLERANCE = 1e-9
# pgmpy multiplies through one einsum and does not rescale, so it fails on more evidence than this.
_MOST_EVIDENCE = 150


@dataclass
class CrossCheck:
    """The largest differences between a model and pgmpy's refit of it.

    Attributes
    ----------
    tables, bic, posteriors : float or None
        The largest absolute difference, or None where nothing could be compared.
    not_compared : list of str
        What was left out, and why.
    agrees : bool
        Whether something was compared, and all of it is within 1e-9 (the BIC, relatively).

    Examples
    --------
    >>> melons = pb.examples.watermelon()
    >>> model = pb.NaiveBayes().fit(melons.drop(columns="好瓜"), melons["好瓜"])
    >>> pb.cross_check(model, melons).not_compared
    ["The Gaussian leaves '密度', '含糖率': pgmpy's network is discrete."]
    """

    tables: float | None = None
    bic: float | None = None
    posteriors: float | None = None
    not_compared: list[str] = field(default_factory=list)
    _bic_size: float = 1.0

    @property
    def agrees(self) -> bool:
        """Whether something was compared, and all of it agrees."""
        gaps = [self.tables, self.posteriors, self.bic and self.bic / self._bic_size]
        return any(gap is not None for gap in gaps) and all((gap or 0) <= TOLERANCE for gap in gaps)

    def __repr__(self) -> str:
        gaps = {"tables": self.tables, "BIC": self.bic, "posteriors": self.posteriors}
        lines = ["Largest difference from pgmpy:"]
        for name, gap in gaps.items():
            lines.append(f"  {name:<11}{'not compared' if gap is None else f'{gap:.2g}'}")
        lines += [f"Not compared: {reason}" for reason in self.not_compared]
        return "\n".join([*lines, "The two agree." if self.agrees else "The two do NOT agree."])

    def _record(self, name: str, gap: float) -> None:
        gap = math.inf if math.isnan(gap) else float(gap)
        setattr(self, name, max(getattr(self, name) or 0.0, gap))

    def _skip(self, reason: str) -> None:
        if reason not in self.not_compared:
            self.not_compared.append(reason)


def cross_check(model: Any, data: Any, y: Any = None, *, n_rows: int = 20) -> CrossCheck:
    """Have pgmpy refit a model's graph from the data, and compare tables, BIC and posteriors.

    A mixture is compared member by member. Numbers reach pgmpy in the model's own bins.

    Parameters
    ----------
    model : Network or fitted classifier
    data : pandas.DataFrame
        The rows that it was fitted on, with the class.
    y : array-like, optional
        The class, if `data` lacks it.
    n_rows : int
        Posteriors are compared on this many rows, every other one with a third of its cells hidden.

    Returns
    -------
    CrossCheck

    Raises
    ------
    PgmBayesError
        If `model` is no network or fitted classifier, or `data` has no rows.

    Examples
    --------
    >>> data = pb.examples.iris()
    >>> pb.cross_check(pb.TAN().fit(data.drop(columns="species"), data["species"]), data).agrees
    True
    """
    check_number("n_rows", n_rows, whole=True)
    networks = networks_of(model)
    report = CrossCheck()
    frame = (
        as_frame(data)
        if isinstance(model, Network)
        else state_of(model).align(data, type(model).__name__)
    )
    if y is not None and not isinstance(model, Network):
        frame = frame.copy()
        frame[model.target_] = pd.Series(y).array
    if not len(frame):
        raise PgmBayesError("The table has no rows.")
    for network in progress(networks, "Checking"):
        rows = encode(network.columns, frame).select(network.columns)
        if not isinstance(model, Network) and model.missing != "em":
            rows = rows.take(np.flatnonzero(rows.known(0)))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pgmpy's own, about its future and its zero rows.
            check = _NetworkCheck(network, rows, report)
            check.bic()
            check.tables()
            if n_rows and check.nodes:
                check.posteriors(max(2, n_rows // len(networks)))
    return report


def _pgmpy(module: str) -> Any:
    return optional(f"pgmpy.{module}", "pgmpy")


def _why_no_refit(network: Network) -> str | None:
    """The reason that pgmpy cannot reproduce a network's tables, if there is one."""
    if network.fit_record is None:
        return "they were not fitted from data"
    if network.em_trace is not None:
        return "pgmpy's EM drops partly missing rows"
    if network.fit_record.weighted:
        return "they were fitted with sample weights"
    return (
        None
        if network.fit_record.prior.smoothing == "laplace"
        else "pgmpy has no hierarchical smoothing"
    )


class _NetworkCheck:
    """Compares one network's discrete nodes with pgmpy's, and records the results in `report`."""

    def __init__(self, network: Network, rows: Encoded, report: CrossCheck) -> None:
        self.network = network
        self.rows = rows
        self.report = report
        # pgmpy gets numbered names, since it sorts them and cannot take all of ours.
        self.nodes = {at: f"v{at:06}" for at, c in enumerate(network.columns) if c.discrete}
        self.states = {}
        series = {}
        for at, name in self.nodes.items():
            self.states[name] = list(range(network.columns[at].n_states))
            series[name] = pd.Categorical.from_codes(rows.arrays[at], self.states[name])
        self.data = pd.DataFrame(series)
        if network.continuous:
            names = listed(network.columns[at].name for at in network.continuous)
            report._skip(f"The Gaussian leaves {names}: pgmpy's network is discrete.")
        self.peer = _pgmpy("models").DiscreteBayesianNetwork()
        self.peer.add_nodes_from(self.nodes.values())
        for at, name in self.nodes.items():
            self.peer.add_edges_from([(parent, name) for parent in self._parents(at)])

    def _parents(self, at: int) -> tuple[str, ...]:
        return tuple(self.nodes[parent] for parent in self.network.parents[at])

    def bic(self) -> None:
        """Compare the BIC of the complete rows."""
        complete = np.flatnonzero(self.data.notna().all(axis=1))
        if not len(complete):
            self.report._skip("The BIC, since no row is complete.")
            return
        if n_incomplete := len(self.data) - len(complete):
            self.report._skip(f"The BIC of the {n_incomplete:,} rows that have missing cells.")
        peer = _pgmpy("structure_score").BIC(self.data.iloc[complete], state_names=self.states)
        theirs = sum(peer.local_score(name, self._parents(at)) for at, name in self.nodes.items())
        scorer = CountScorer(Counter(self.rows.take(complete)), "bic")
        ours = sum(scorer.scores([(*self.network.parents[at], at) for at in self.nodes]))
        self.report._record("bic", abs(ours - theirs))
        self.report._bic_size = max(self.report._bic_size, abs(ours))

    def tables(self) -> None:
        """Compare the tables, and give them to pgmpy's network, which `posteriors` queries."""
        if cause := _why_no_refit(self.network):
            self.report._skip(f"Tables, since {cause}. Posteriors use a copy of ours.")
        tabular = _pgmpy("factors.discrete").TabularCPD
        for at, name in self.nodes.items():
            family = self.network.parents[at]
            parents = [self.nodes[parent] for parent in sorted(family)]
            states = {member: self.states[member] for member in (name, *parents)}
            ours = self.network.tables[at].transpose([len(family), *np.argsort(family).tolist()])
            values = ours if cause else self._refit(at, states)
            flat = values.reshape(len(ours), -1)
            sizes = list(ours.shape[1:]) or None
            self.peer.add_cpds(tabular(name, len(ours), flat, parents or None, sizes, states))
            if not cause:
                self.report._record("tables", np.abs(values - ours).max())

    def _refit(self, at: int, states: dict[str, list[int]]) -> Array:
        """pgmpy's estimate of one table, from the rows that have its family: the keys of `states`."""
        network = self.network
        assert network.fit_record is not None
        child, *parents = states
        family = _pgmpy("models").DiscreteBayesianNetwork([(p, child) for p in parents])
        family.add_node(child)
        alpha = network.fit_record.prior.alpha
        needed = list(states)
        if (
            network.fit_record.joint_root
            and at == network.target
            and network.super_parent is not None
        ):
            alpha *= network.columns[network.super_parent].n_states
            needed.append(self.nodes[network.super_parent])
        known = self.data[needed].dropna()[list(states)]
        shape = [len(each) for each in states.values()]
        if not len(known):  # pgmpy cannot count no rows, and the prior alone is uniform.
            return np.full(shape, 1 / shape[0])
        estimators = _pgmpy("parameter_estimator")
        if alpha:
            prior = {"prior_type": "dirichlet", "pseudo_counts": float(alpha)}
            estimator = estimators.DiscreteBayesianEstimator(state_names=states, **prior)
        else:
            estimator = estimators.DiscreteMLE(state_names=states)
        return family.fit(known, estimator=estimator).get_cpds(child).values.reshape(shape)

    def posteriors(self, n_rows: int) -> None:
        """Compare posteriors on random rows, every other one with a third of its cells hidden."""
        network = self.network
        columns = network.columns
        skip = self.report._skip
        rng = np.random.default_rng(0)
        inference = _pgmpy("inference").VariableElimination(self.peer)
        sample = self.rows.codes(rng.permutation(self.rows.n_rows)[:n_rows])
        for trial, codes in enumerate(sample.T):
            target = int(rng.choice(list(self.nodes))) if network.target is None else network.target
            known = [at for at in self.nodes if at != target and codes[at] < columns[at].n_states]
            known = [at for at in known if trial % 2 == 0 or rng.random() > 1 / 3]
            if len(known) > _MOST_EVIDENCE:
                skip(f"Evidence on more than {_MOST_EVIDENCE} nodes at once: pgmpy underflows.")
                known = rng.permutation(known)[:_MOST_EVIDENCE].tolist()
            given = {columns[at].name: columns[at].states[codes[at]] for at in known}
            if network.probability(given, log=True) == -np.inf:
                skip("Rows of probability zero, which have no posterior.")
                continue
            evidence = {self.nodes[at]: int(codes[at]) for at in known}
            try:
                theirs = inference.query([self.nodes[target]], evidence, show_progress=False).values
            except (ValueError, MemoryError) as error:
                skip(f"Queries that pgmpy could not answer ({type(error).__name__}).")
                continue
            ours = network.query([columns[target].name], given).to_numpy()
            self.report._record("posteriors", np.abs(ours - theirs).max())
