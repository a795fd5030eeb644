"""The explorer's state, and every change to it. A change that is refused leaves it as it was."""

import copy
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import networkx as nx
import pandas as pd

from pgm_bayes.data.frames import as_frame
from pgm_bayes.errors import ImpossibleEvidenceError, PgmBayesError, TooLargeError
from pgm_bayes.explorer.scoring import GraphScore, GraphScorer, Reading
from pgm_bayes.learning.scoring.options import Scoring
from pgm_bayes.learning.search.history import search_history
from pgm_bayes.model.evidence import Given, is_absent, read_evidence
from pgm_bayes.model.mixture import networks_in
from pgm_bayes.model.network import Network
from pgm_bayes.plotting.densities import densities
from pgm_bayes.plotting.scene import Density
from pgm_bayes.structures.dags import CLASS, SUPER_PARENT, as_dag, mark_roles, node_with_role
from pgm_bayes.structures.equivalence import Arc

MOST_UNDONE = 200


class RefusedChangeError(PgmBayesError):
    """A change that cannot be made, with the nodes and arcs that stand in its way."""

    def __init__(
        self, message: str, nodes: Iterable[Hashable] = (), arcs: Iterable[Arc] = ()
    ) -> None:
        super().__init__(message)
        self.nodes, self.arcs = list(nodes), list(arcs)


class _Contradiction(RefusedChangeError, ImpossibleEvidenceError):
    pass


@dataclass(frozen=True)
class State:
    """All that undo brings back. `laid_out_for` is the graph that gave the nodes their places."""

    graph: nx.DiGraph
    laid_out_for: nx.DiGraph
    network: Network | None = None
    member: int = 0
    evidence: dict[Hashable, Any] = field(default_factory=dict)
    marginals: dict[Hashable, pd.Series] = field(default_factory=dict)
    densities: dict[Hashable, Density] = field(default_factory=dict)
    scores: GraphScore | None = None
    pinned: frozenset[Arc] = frozenset()
    forbidden: frozenset[Arc] = frozenset()
    history: tuple[Any, ...] = ()  # Rows of `search_history`, with the "start" rows first.
    step: int = 0
    remark: str = ""


class Exploration:
    """A graph or network that is being explored: its state, and the states that undo restores."""

    def __init__(self, source: Any, data: Any, scoring: Scoring, reading: Reading) -> None:
        networks = copy.deepcopy(networks_in(source))
        self.members = [each for each in networks if isinstance(each, Network)]
        network = self.members[0] if self.members else None
        graph = as_dag(network or source).copy()
        self.scorer = None
        if data is not None:
            if len(self.members) > 1:
                raise PgmBayesError("A mixture's arcs cannot be edited. Pass one of its networks_.")
            if network and any(column.hidden for column in network.columns):
                raise PgmBayesError(
                    "A network with hidden nodes cannot be edited. Leave out the data."
                )
            if not len(graph):
                graph.add_nodes_from(as_frame(data).columns)
            self.scorer = GraphScorer(graph, network, data, scoring, reading)
            network = self.scorer.like
        elif reading.numeric is not None or reading.bins is not None:
            raise PgmBayesError("numeric= and bins= say how data is read. Pass data too.")
        if not len(graph):
            raise PgmBayesError("The graph has no node to explore.")
        self.undone: list[State] = []
        self.state = _with_marginals(self._scored(_with_history(State(graph, graph, network))))

    def set_evidence(self, given: Given) -> None:
        """Replace all the evidence."""
        if self.state.network is None:
            raise PgmBayesError(
                "A graph has no probabilities. Explore a network, or pass data too."
            )
        read_evidence(self.state.network, given)  # Refuses unknown names and states.
        pairs = () if given is None else given.items()
        evidence = {node: value for node, value in pairs if not is_absent(value)}
        self._commit(replace(self.state, evidence=evidence, remark=""))

    def observe(self, node: Hashable, value: Any) -> None:
        """Set one node's evidence, or with None, clear it."""
        others = {name: v for name, v in self.state.evidence.items() if name != node}
        self.set_evidence(others | {node: value})

    def change(self, move: str, parent: Hashable, child: Hashable) -> None:
        """Make a move: "add", "remove" or "reverse"."""
        self._commit(self._moved(self.state, move, (parent, child)))

    def toggle_rule(self, rule: str, parent: Hashable, child: Hashable) -> None:
        """Make an arc "pinned" or "forbidden", adding or removing it to suit; or lift that rule."""
        arc = parent, child
        state = self.state
        lifted = arc in getattr(state, rule)
        state = replace(state, pinned=state.pinned - {arc}, forbidden=state.forbidden - {arc})
        if not lifted:
            rules: dict[str, Any] = {rule: getattr(state, rule) | {arc}}
            state = replace(state, **rules)
        if lifted or state.graph.has_edge(*arc) == (rule == "pinned"):
            state = self._scored(state)
        else:
            state = self._moved(state, "add" if rule == "pinned" else "remove", arc)
        status = f"no longer {rule}" if lifted else rule
        self._commit(replace(state, remark=f"{parent} → {child} is {status}."))

    def search(self, method: str) -> None:
        """Search on from the graph on show, within the rules."""
        state = self.state
        start = self._with_arcs((set(state.graph.edges) - state.forbidden) | state.pinned)
        found = self._needed_scorer().search(method, start, state.pinned, state.forbidden)
        graph = self._with_arcs(found.edges)
        graph.graph.update(found.graph)
        changed = set(graph.edges) != set(state.graph.edges)
        state = replace(state, graph=graph, laid_out_for=graph if changed else state.laid_out_for)
        summary = "Searched" if changed else "No move gains"
        self._commit(self._refitted(_with_history(state), summary))

    def go_to_step(self, step: int) -> None:
        """Show the graph as it was after so many rows of its history."""
        arcs = _replayed(self.state.history[:step])
        state = replace(self.state, graph=self._with_arcs(arcs), step=step, remark="")
        self.state = _with_marginals(self._refitted(state, "") if self.scorer else state)

    def show_member(self, member: int) -> None:
        """Turn to another member of a mixture, with the evidence that it can take."""
        network = self.members[member]
        evidence = {
            node: value
            for node, value in self.state.evidence.items()
            if node in network.nodes
            and (not network.schema[node].discrete or network.schema[node].code(value) is not None)
        }
        graph = network.graph
        self._commit(State(graph, graph, network, member, evidence))

    def tidy(self) -> None:
        """Lay the graph out afresh."""
        self._commit(replace(self.state, laid_out_for=self.state.graph.copy(), remark=""))

    def undo(self) -> None:
        """Take back the last change."""
        if self.undone:
            self.state = replace(self.undone.pop(), remark="Undone.")

    def _commit(self, state: State) -> None:
        state = _with_marginals(state)
        self.undone = [*self.undone[1 - MOST_UNDONE :], self.state]
        self.state = state

    def _needed_scorer(self) -> GraphScorer:
        if self.scorer is None:
            raise PgmBayesError("Arcs can be edited only where explore is given data.")
        return self.scorer

    def _moved(self, state: State, move: str, arc: Arc) -> State:
        parent, child = arc
        text = f"{parent} → {child}"
        if state.graph.has_edge(*arc) == (move == "add"):
            problem = "there already" if move == "add" else "no arc"
            raise RefusedChangeError(f"{text} is {problem}.", arcs=[arc])
        if move != "add" and arc in state.pinned:
            raise RefusedChangeError(f"{text} is pinned. Unpin it first.", arcs=[arc])
        graph = self._with_arcs(each for each in state.graph.edges if each != arc)
        if move != "remove":
            parent, child = arc if move == "add" else (child, parent)
            if (parent, child) in state.forbidden:
                raise RefusedChangeError(f"{parent} → {child} is forbidden. Allow it first.", arc)
            if self._needed_scorer().is_continuous_to_discrete(parent, child):
                raise RefusedChangeError(
                    f"{parent} → {child} would give a discrete node a continuous parent. "
                    f"Use {child} → {parent}, or name {parent} in bins=.",
                    arc,
                )
            if nx.has_path(graph, child, parent):
                path = nx.shortest_path(graph, child, parent)
                cycle = " → ".join(map(str, [parent, *path]))
                raise RefusedChangeError(
                    f"That would close a cycle: {cycle}.", path, nx.utils.pairwise(path)
                )
            graph = self._with_arcs([*graph.edges, (parent, child)])
        done = {"add": "Added", "remove": "Removed", "reverse": "Reversed"}[move]
        return self._refitted(replace(state, graph=graph, history=(), step=0), f"{done} {text}")

    def _with_arcs(self, arcs: Iterable[Arc]) -> nx.DiGraph:
        old = self.state.graph
        graph = nx.DiGraph()
        graph.add_nodes_from(old.nodes(data=True))
        graph.add_edges_from(arcs)
        if (target := node_with_role(old, CLASS)) is not None:
            mark_roles(graph, target, node_with_role(old, SUPER_PARENT))
        return graph

    def _refitted(self, state: State, summary: str) -> State:
        """Fit and score the state's graph. A summary is shown with the change in score."""
        state = self._scored(replace(state, network=self._needed_scorer().fit(state.graph)))
        assert state.scores is not None and self.state.scores is not None
        gain = state.scores.score - self.state.scores.score
        return replace(state, remark=f"{summary}: {gain:+,.2f}." if summary else "")

    def _scored(self, state: State) -> State:
        if self.scorer is None:
            return state
        scores = self.scorer.score(state.graph, state.pinned, state.forbidden)
        nx.set_edge_attributes(state.graph, scores.strengths, "strength")
        state.graph.graph.update(criterion=self.scorer.scoring.name, score=scores.score)
        assert state.network is not None
        _copy_signs(state.network, state.graph)
        return replace(state, scores=scores)


def _copy_signs(network: Network, graph: nx.DiGraph) -> None:
    """Mark a graph as linear, with its slopes' signs, just where its network is."""
    if graph.graph.pop("numeric", None) == "linear":
        for _, _, attributes in graph.edges(data=True):
            attributes.pop("sign", None)
    if network.is_linear:
        graph.graph["numeric"] = "linear"
        nx.set_edge_attributes(graph, nx.get_edge_attributes(network.graph, "sign"), "sign")


def _with_marginals(state: State) -> State:
    if state.network is None:
        return state
    try:
        marginals = state.network.marginals(state.evidence)
        return replace(
            state, marginals=marginals, densities=densities(state.network, state.evidence)
        )
    except TooLargeError:
        return replace(state, marginals={}, remark="The network is too wide for exact posteriors.")
    except ImpossibleEvidenceError:
        raise _contradiction(state.network, state.evidence) from None


def _replayed(history: Iterable[Any]) -> list[Arc]:
    arcs: dict[Arc, None] = {}
    for move, parent, child, _, _ in history:
        arcs.pop((parent, child), None)
        if move != "remove":
            arcs[(child, parent) if move == "reverse" else (parent, child)] = None
    return list(arcs)


def _with_history(state: State) -> State:
    """Take on the graph's history, if it has one that still leads to it."""
    if "history" not in state.graph.graph:
        return replace(state, history=(), step=0)
    history = tuple(search_history(state.graph).itertuples(index=False))
    known = all(row.parent in state.graph and row.child in state.graph for row in history)
    history = history if known and set(_replayed(history)) == set(state.graph.edges) else ()
    return replace(state, history=history, step=len(history))


def _contradiction(network: Network, evidence: dict[Hashable, Any]) -> RefusedChangeError:
    """Name findings that are impossible together, none of which could be spared."""
    for node in list(evidence):
        rest = {name: value for name, value in evidence.items() if name != node}
        if network.probability(rest, log=True) == float("-inf"):
            evidence = rest
    *others, last = (f"{node} = {value}" for node, value in evidence.items())
    given = f" given {', '.join(others)}" if others else ""
    return _Contradiction(f"{last} is impossible{given}, so nothing was changed.", evidence)
