"""A second opinion: pgmpy refits the same graph from the data."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.frames import as_frame
from pgm_bayes.data.schema import encode
from pgm_bayes.errors import PgmBayesError, check_number, listed
from pgm_bayes.io.formats.exportable import networks_of
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.model.network import Network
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
        lines += [
            f"  {name:<11}{'not compared' if gap is None else f'{gap:.2g}'}"
            for name, gap in gaps.items()
        ]
        lines += [f"Not compared: {reason}" for reason in self.not_compared]
        return "\n".join([*lines, "The two agree." if self.agrees else "The two do NOT agree."])

    def _record(self, name: str, gap: float) -> None:
        setattr(
            self, name, max(getattr(self, name) or 0.0, math.inf if math.isnan(gap) else float(gap))
        )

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

    Examples
    --------
    >>> data = pb.examples.iris()
    >>> pb.cross_check(pb.TAN().fit(data.drop(columns="species"), data["species"]), data).agrees
    True
    """
    check_number("n_rows", n_rows, whole=True)
    networks, report = networks_of(model), CrossCheck()
    frame = as_frame(data) if isinstance(model, Network) else model._aligned(data)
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
            _check_network(network, rows, report, n_rows and max(2, n_rows // len(networks)))
    return report


def _check_network(network: Network, rows: Encoded, report: CrossCheck, n_rows: int) -> None:
    # pgmpy gets numbered names, since it sorts them and cannot take all of ours.
    nodes = {at: f"v{at:06}" for at, column in enumerate(network.columns) if column.discrete}
    states = {name: list(range(network.columns[at].n_states)) for at, name in nodes.items()}
    table = pd.DataFrame(
        {
            name: pd.Categorical.from_codes(rows.arrays[at], states[name])
            for at, name in nodes.items()
        }
    )
    if network.leaves:
        names = listed(network.columns[at].name for at in network.leaves)
        report._skip(f"The Gaussian leaves {names}: pgmpy's network is discrete.")
    peer = optional("pgmpy.models", "pgmpy").DiscreteBayesianNetwork()
    peer.add_nodes_from(nodes.values())
    peer.add_edges_from([(nodes[p], nodes[at]) for at in nodes for p in network.parents[at]])
    _check_bic(network, rows, nodes, table, states, report)

    recipe = network.recipe
    cause = (
        "they were not fitted from data"
        if recipe is None
        else "pgmpy's EM drops partly missing rows"
        if network.em_trace is not None
        else "they were fitted with sample weights"
        if recipe.weighted
        else "pgmpy has no hierarchical smoothing"
        if recipe.smoothing != "laplace"
        else ""
    )
    if cause:
        report._skip(f"Tables, since {cause}. Posteriors use a copy of ours.")
    for at in nodes:
        scope = [nodes[member] for member in (at, *sorted(network.parents[at]))]
        axes = [len(network.parents[at]), *np.argsort(network.parents[at]).tolist()]
        ours = network.tables[at].transpose(axes)
        values = ours if cause else _refit(network, at, scope, table, states)
        peer.add_cpds(
            optional("pgmpy.factors.discrete", "pgmpy").TabularCPD(
                scope[0],
                len(ours),
                values.reshape(len(ours), -1),
                scope[1:] or None,
                list(ours.shape[1:]) or None,
                {name: states[name] for name in scope},
            )
        )
        if not cause:
            report._record("tables", np.abs(values - ours).max())
    if n_rows and nodes:
        _check_posteriors(network, rows, nodes, peer, report, n_rows)


def _refit(network: Network, at: int, scope: list[str], table: pd.DataFrame, states: Any) -> Any:
    """pgmpy's estimate of one table, from the rows that have its family."""
    assert network.recipe is not None
    family = optional("pgmpy.models", "pgmpy").DiscreteBayesianNetwork(
        [(p, scope[0]) for p in scope[1:]]
    )
    family.add_node(scope[0])
    alpha, needed = network.recipe.alpha, scope
    if network.recipe.joint_root and at == network.target and network.super_parent is not None:
        alpha *= network.columns[network.super_parent].n_states
        needed = [*scope, f"v{network.super_parent:06}"]
    known = table[needed].dropna()[scope]
    shape = [len(states[name]) for name in scope]
    if not len(known):  # pgmpy cannot count no rows, and the prior alone is uniform.
        return np.full(shape, 1 / shape[0])
    estimators, names = (
        optional("pgmpy.parameter_estimator", "pgmpy"),
        {name: states[name] for name in scope},
    )
    estimator = (
        estimators.DiscreteBayesianEstimator(
            state_names=names, prior_type="dirichlet", pseudo_counts=float(alpha)
        )
        if alpha
        else estimators.DiscreteMLE(state_names=names)
    )
    return family.fit(known, estimator=estimator).get_cpds(scope[0]).values.reshape(shape)


def _check_bic(
    network: Network,
    rows: Encoded,
    nodes: dict[int, str],
    table: pd.DataFrame,
    states: Any,
    report: CrossCheck,
) -> None:
    complete = np.flatnonzero(table.notna().all(axis=1))
    if not len(complete):
        report._skip("The BIC, since no row is complete.")
        return
    if len(complete) < len(table):
        report._skip(f"The BIC of the {len(table) - len(complete):,} rows that have missing cells.")
    peer = optional("pgmpy.structure_score", "pgmpy").BIC(table.iloc[complete], state_names=states)
    theirs = sum(
        peer.local_score(nodes[at], tuple(nodes[p] for p in network.parents[at])) for at in nodes
    )
    scorer = Scorer(Counter(rows.take(complete)), "bic")
    ours = sum(scorer.scores([(*network.parents[at], at) for at in nodes]))
    report._record("bic", abs(ours - theirs))
    report._bic_size = max(report._bic_size, abs(ours))


def _check_posteriors(
    network: Network,
    rows: Encoded,
    nodes: dict[int, str],
    peer: Any,
    report: CrossCheck,
    n_rows: int,
) -> None:
    rng = np.random.default_rng(0)
    inference = optional("pgmpy.inference", "pgmpy").VariableElimination(peer)
    for trial, codes in enumerate(rows.codes(rng.permutation(rows.n_rows)[:n_rows]).T):
        target = int(rng.choice(list(nodes))) if network.target is None else network.target
        shown = [at for at in nodes if at != target and codes[at] < network.columns[at].n_states]
        shown = [at for at in shown if trial % 2 == 0 or rng.random() > 1 / 3]
        if len(shown) > _MOST_EVIDENCE:
            report._skip(f"Evidence on more than {_MOST_EVIDENCE} nodes at once: pgmpy underflows.")
            shown = rng.permutation(shown)[:_MOST_EVIDENCE].tolist()
        columns = network.columns
        given = {columns[at].name: columns[at].states[codes[at]] for at in shown}
        if network.probability(given, log=True) == -np.inf:
            report._skip("Rows of probability zero, which have no posterior.")
            continue
        evidence = {nodes[at]: int(codes[at]) for at in shown}
        try:
            theirs = inference.query([nodes[target]], evidence, show_progress=False).values
        except (ValueError, MemoryError) as error:
            report._skip(f"Queries that pgmpy could not answer ({type(error).__name__}).")
            continue
        ours = network.query([columns[target].name], given).to_numpy()
        report._record("posteriors", np.abs(ours - theirs).max())
