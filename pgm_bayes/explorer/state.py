"""All that the explorer shows at one moment, and the posteriors that follow from it."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import networkx as nx
import pandas as pd

from pgm_bayes.errors import ImpossibleEvidenceError, PgmBayesWarning, TooLargeError
from pgm_bayes.explorer.members import own_findings
from pgm_bayes.explorer.rules import RefusedChangeError, Rules
from pgm_bayes.explorer.scoring import GraphScore
from pgm_bayes.learning.search.history import search_history
from pgm_bayes.model.network import Network
from pgm_bayes.model.questions.credible import all_credible_bounds
from pgm_bayes.model.questions.exact import log_probability
from pgm_bayes.plotting.densities import densities
from pgm_bayes.plotting.layout import Space
from pgm_bayes.plotting.scene import Density
from pgm_bayes.plotting.views import posteriors_to_show
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.structures.dags import Arc

LEVEL = 0.95


@dataclass(frozen=True)
class Answers:
    """The network after the interventions, and its posteriors.

    A network that is too wide has none, and one that was trained for the class has the class's.
    """

    network: Network | None = None
    marginals: dict[Hashable, pd.Series] = field(default_factory=dict)
    densities: dict[Hashable, Density] = field(default_factory=dict)
    bounds: dict[Hashable, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class State:
    """All that undo brings back. `laid_out_for` is the graph that gave the nodes their places."""

    graph: nx.DiGraph
    laid_out_for: nx.DiGraph
    space: Space
    network: Network | None = None
    member: int = 0
    evidence: dict[Hashable, Any] = field(default_factory=dict)
    interventions: dict[Hashable, Any] = field(default_factory=dict)
    has_error_bars: bool = False
    has_edited_tables: bool = False
    answers: Answers = field(default_factory=Answers)
    scores: GraphScore | None = None
    rules: Rules = field(default_factory=Rules)
    history: tuple[Any, ...] = ()  # Rows of `search_history`, with the "start" rows first.
    step: int = 0
    remark: str = ""

    @property
    def is_trained(self) -> bool:
        """Whether the network on show answers only for the class."""
        return self.network is not None and self.network.training == "discriminative"

    @property
    def findings(self) -> dict[Hashable, Any]:
        """What is seen and what is done."""
        return self.evidence | self.interventions


class _ContradictionError(RefusedChangeError, ImpossibleEvidenceError):
    pass


def answered(state: State) -> State:
    """The state with its posteriors. Impossible evidence is refused."""
    if state.network is None:
        return state
    given = own_findings(state.network, state.evidence)
    done = own_findings(state.network, state.interventions)
    with warnings.catch_warnings(record=True) as open_directions:
        warnings.simplefilter("always", PgmBayesWarning)
        network = state.network.do(done) if done else state.network
    state = replace(state, remark=_with_warnings(state.remark, open_directions))
    try:
        answers = Answers(network, posteriors_to_show(network, given), densities(network, given))
    except TooLargeError:
        remark = "The network is too wide for exact posteriors."
        return replace(state, answers=Answers(network), remark=remark)
    except ImpossibleEvidenceError:
        raise _contradiction(network, given) from None
    if not state.has_error_bars:
        return replace(state, answers=answers)
    with warnings.catch_warnings(record=True) as caveats:
        warnings.simplefilter("always", PgmBayesWarning)
        bounds = all_credible_bounds(state.network, given, LEVEL, done)
    remark = _with_warnings(state.remark, caveats)
    return replace(state, answers=replace(answers, bounds=bounds), remark=remark)


def _with_warnings(remark: str, caught: list[warnings.WarningMessage]) -> str:
    """The remark, and each warning that it does not hold yet."""
    messages = (str(warning.message) for warning in caught)
    return " ".join([remark, *(text for text in messages if text not in remark)]).strip()


def _contradiction(network: Network, evidence: dict[Hashable, Any]) -> RefusedChangeError:
    """Name findings that are impossible together, none of which could be spared."""
    for node in list(evidence):
        rest = {name: value for name, value in evidence.items() if name != node}
        if log_probability(network.core, rest) == float("-inf"):
            evidence = rest
    *others, last = (f"{node} = {value}" for node, value in evidence.items())
    given = f" given {', '.join(others)}" if others else ""
    return _ContradictionError(f"{last} is impossible{given}, so nothing was changed.", evidence)


def replayed(history: Iterable[Any]) -> list[Arc]:
    """The arcs after some rows of a history."""
    arcs: dict[Arc, None] = {}
    for move, parent, child, _, _ in history:
        arcs.pop((parent, child), None)
        if move != "remove":
            arcs[(child, parent) if move == "reverse" else (parent, child)] = None
    return list(arcs)


def with_history(state: State) -> State:
    """Take on the graph's history, if it has one that still leads to it."""
    if "history" not in state.graph.graph:
        return replace(state, history=(), step=0)
    history = tuple(search_history(state.graph).itertuples(index=False))
    known = all(row.parent in state.graph and row.child in state.graph for row in history)
    history = history if known and set(replayed(history)) == set(state.graph.edges) else ()
    return replace(state, history=history, step=len(history))
