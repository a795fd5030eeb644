"""The explorer's state, and every change to it. A change that is refused leaves it as it was."""

import copy
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import networkx as nx
import pandas as pd

from pgm_bayes.data.frames import as_frame
from pgm_bayes.errors import ImpossibleEvidenceError, PgmBayesError, TooLargeError
from pgm_bayes.explorer.scoring import GraphScore, GraphScorer
from pgm_bayes.learning.search.history import search_history
from pgm_bayes.learning.search.structural_em import Scoring
from pgm_bayes.model.evidence import Given, is_absent
from pgm_bayes.model.mixture import networks_in
from pgm_bayes.model.network import Network
from pgm_bayes.structures.dags import CLASS, SUPER_PARENT, as_dag, mark_roles, node_with_role
from pgm_bayes.structures.equivalence import Arc

MOST_UNDONE = 200


class Refusal(PgmBayesError):
    """A change that cannot be made, with the nodes and arcs that stand in its way."""

    def __init__(
        self, message: str, nodes: Iterable[Hashable] = (), arcs: Iterable[Arc] = ()
    ) -> None:
        super().__init__(message)
        self.nodes, self.arcs = list(nodes), list(arcs)


class _Contradiction(Refusal, ImpossibleEvidenceError):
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
    verdict: GraphScore | None = None
    pinned: frozenset[Arc] = frozenset()
    forbidden: frozenset[Arc] = frozenset()
    history: tuple[Any, ...] = ()  # Rows of `search_history`, with the "start" rows first.
    step: int = 0
    remark: str = ""


class Exploration:
    """A graph or network under the user's hands."""

    def __init__(self, source: Any, data: Any, scoring: Scoring, categorical: Any) -> None:
        self.members = [
            each for each in copy.deepcopy(networks_in(source)) if isinstance(each, Network)
        ]
        network = self.members[0] if self.members else None
        graph, self.judge = as_dag(network or source).copy(), None
        if data is not None:
            if len(self.members) > 1:
                raise PgmBayesError("A mixture's arcs cannot be edited. Pass one of its networks_.")
            if network and any(column.hidden for column in network.columns):
                raise PgmBayesError(
                    "A network with hidden nodes cannot be edited. Leave out the data."
                )
            graph.add_nodes_from([] if len(graph) else as_frame(data).columns)
            self.judge = GraphScorer(
                graph, network, data, scoring, categorical, getattr(source, "ddof", 1)
            )
            network = self.judge.like
        if not len(graph):
            raise PgmBayesError("The graph has no node to explore.")
        self.undone: list[State] = []
        self.state = self._answered(self._judged(_with_history(State(graph, graph, network))))

    def set_evidence(self, given: Given) -> None:
        """Replace all the evidence."""
        if self.state.network is None:
            raise PgmBayesError(
                "A graph has no probabilities. Explore a network, or pass data too."
            )
        self.state.network.probability(given)  # Refuses unknown names and states.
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
        state, arc = self.state, (parent, child)
        lifted = arc in getattr(state, rule)
        state = replace(state, pinned=state.pinned - {arc}, forbidden=state.forbidden - {arc})
        if not lifted:
            if state.graph.has_edge(*arc) != (rule == "pinned"):
                state = self._moved(state, "add" if rule == "pinned" else "remove", arc)
            rules: Any = {rule: getattr(state, rule) | {arc}}
            state = replace(state, **rules)
        remark = f"{parent} → {child} is {'no longer ' * lifted}{rule}."
        self._commit(self._judged(replace(state, remark=remark)))

    def search(self, method: str) -> None:
        """Search on from the graph on show, within the rules."""
        state, judge = self.state, self._judge()
        start = self._with_arcs((set(state.graph.edges) - state.forbidden) | state.pinned)
        found = judge.search(method, start, state.pinned, state.forbidden)
        graph = self._with_arcs(found.edges)
        graph.graph.update(found.graph)
        changed = set(graph.edges) != set(state.graph.edges)
        state = replace(state, graph=graph, laid_out_for=graph if changed else state.laid_out_for)
        self._commit(
            self._refitted(_with_history(state), "Searched" if changed else "No move gains")
        )

    def go_to_step(self, step: int) -> None:
        """Show the graph as it was after so many rows of its history."""
        arcs = _replayed(self.state.history[:step])
        state = replace(self.state, graph=self._with_arcs(arcs), step=step, remark="")
        self.state = self._answered(self._refitted(state, "") if self.judge else state)

    def show_member(self, member: int) -> None:
        """Turn to another member of a mixture, with the evidence that it can take."""
        network = self.members[member]
        evidence = {
            node: value
            for node, value in self.state.evidence.items()
            if node in network.nodes
            and (not network.schema[node].discrete or network.schema[node].code(value) is not None)
        }
        self._commit(State(network.graph, network.graph, network, member, evidence))

    def tidy(self) -> None:
        """Lay the graph out afresh."""
        self._commit(replace(self.state, laid_out_for=self.state.graph.copy(), remark=""))

    def undo(self) -> None:
        """Take back the last change."""
        if self.undone:
            self.state = replace(self.undone.pop(), remark="Undone.")

    def _commit(self, state: State) -> None:
        state = self._answered(state)
        self.undone, self.state = [*self.undone[1 - MOST_UNDONE :], self.state], state

    def _judge(self) -> GraphScorer:
        if self.judge is None:
            raise PgmBayesError("Arcs can be edited only where explore is given data.")
        return self.judge

    def _moved(self, state: State, move: str, arc: Arc) -> State:
        (parent, child), text = arc, f"{arc[0]} → {arc[1]}"
        if state.graph.has_edge(*arc) == (move == "add"):
            raise Refusal(
                f"{text} is {'there already' if move == 'add' else 'no arc'}.", arcs=[arc]
            )
        if move != "add" and arc in state.pinned:
            raise Refusal(f"{text} is pinned. Unpin it first.", arcs=[arc])
        graph = self._with_arcs(each for each in state.graph.edges if each != arc)
        if move != "remove":
            parent, child = arc if move == "add" else (child, parent)
            if (parent, child) in state.forbidden:
                raise Refusal(f"{parent} → {child} is forbidden. Allow it first.", arc)
            if nx.has_path(graph, child, parent):
                path = nx.shortest_path(graph, child, parent)
                cycle = " → ".join(map(str, [parent, *path]))
                raise Refusal(f"That would close a cycle: {cycle}.", path, nx.utils.pairwise(path))
            graph = self._with_arcs([*graph.edges, (parent, child)])
        done = {"add": "Added", "remove": "Removed", "reverse": "Reversed"}[move]
        return self._refitted(replace(state, graph=graph, history=(), step=0), f"{done} {text}")

    def _with_arcs(self, arcs: Iterable[Arc]) -> nx.DiGraph:
        old, graph = self.state.graph, nx.DiGraph()
        graph.add_nodes_from(old.nodes(data=True))
        graph.add_edges_from(arcs)
        if (target := node_with_role(old, CLASS)) is not None:
            mark_roles(graph, target, node_with_role(old, SUPER_PARENT))
        return graph

    def _refitted(self, state: State, deed: str) -> State:
        network = self._judge().fit(state.graph)
        state, before = self._judged(replace(state, network=network)), self.state.verdict
        assert state.verdict is not None and before is not None
        return replace(
            state, remark=deed and f"{deed}: {state.verdict.score - before.score:+,.2f}."
        )

    def _judged(self, state: State) -> State:
        if self.judge is None:
            return state
        verdict = self.judge.judge(state.graph, state.pinned, state.forbidden)
        nx.set_edge_attributes(state.graph, verdict.strengths, "strength")
        state.graph.graph.update(criterion=self.judge.scoring.criterion, score=verdict.score)
        return replace(state, verdict=verdict)

    def _answered(self, state: State) -> State:
        if state.network is None:
            return state
        try:
            return replace(state, marginals=state.network.marginals(state.evidence))
        except TooLargeError:
            return replace(
                state, marginals={}, remark="The network is too wide for exact posteriors."
            )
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


def _contradiction(network: Network, evidence: dict[Hashable, Any]) -> Refusal:
    """Name findings that are impossible together, none of which could be spared."""
    for node in list(evidence):
        rest = {name: value for name, value in evidence.items() if name != node}
        evidence = rest if network.probability(rest, log=True) == float("-inf") else evidence
    *others, last = (f"{node} = {value}" for node, value in evidence.items())
    given = f" given {', '.join(others)}" if others else ""
    return _Contradiction(f"{last} is impossible{given}, so nothing was changed.", evidence)
