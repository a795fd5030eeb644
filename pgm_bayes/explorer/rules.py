"""The rules that edits and searches must keep, and why a move is refused."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import networkx as nx

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.structures.constraints import NamedConstraints
from pgm_bayes.structures.dags import Arc
from pgm_bayes.structures.record import LearningRecord, timeline_of
from pgm_bayes.structures.time import Timeline


class RefusedChangeError(PgmBayesError):
    """A change that cannot be made, with the nodes and arcs that stand in its way.

    `reason` says why in a word or two.
    """

    def __init__(
        self,
        message: str,
        nodes: Iterable[Hashable] = (),
        arcs: Iterable[Arc] = (),
        reason: str = "",
    ) -> None:
        super().__init__(message)
        self.nodes, self.arcs, self.reason = list(nodes), list(arcs), reason


def arc_text(arc: Arc) -> str:
    """An arc as the user reads it."""
    return f"{arc[0]} → {arc[1]}"


@dataclass(frozen=True)
class Rules:
    """Arcs that must stay, arcs that must not come, tiers, and the most parents of a node."""

    pinned: frozenset[Arc] = frozenset()
    forbidden: frozenset[Arc] = frozenset()
    tiers: tuple[tuple[Hashable, ...], ...] = ()
    max_parents: int | None = None
    varying: tuple[Hashable, ...] = ()  # As in `LearningRecord`.

    @classmethod
    def recorded_in(cls, graph: nx.DiGraph) -> "Rules":
        """The rules that a graph was learned under, less any that it has been edited against."""
        rules = LearningRecord.of(graph).to_search_from(graph).constraints()
        tiers = tuple(map(tuple, rules.tiers))
        pinned, forbidden = frozenset(rules.required), frozenset(rules.forbidden)
        return cls(pinned, forbidden, tiers, rules.max_parents, tuple(timeline_of(graph).steps))

    def added_to(self, record: LearningRecord) -> LearningRecord:
        """The record with these rules in place of its own."""
        rules = self.constraints()
        return replace(
            record,
            required=rules.required,
            forbidden=rules.forbidden,
            tiers=rules.tiers,
            max_parents=rules.max_parents,
        )

    def constraints(self, start: nx.DiGraph | None = None) -> NamedConstraints:
        """The rules as a search takes them."""
        pinned, forbidden = (sorted(arcs, key=str) for arcs in (self.pinned, self.forbidden))
        return NamedConstraints(
            pinned, forbidden, self.tiers, self.max_parents, start, self.varying
        )

    def is_against_tiers(self, arc: Arc) -> bool:
        """Whether an arc leads from a later tier to an earlier one."""
        places = [place for end in arc for place, tier in enumerate(self.tiers) if end in tier]
        return len(places) == 2 and places[0] > places[1]

    def is_full(self, graph: nx.DiGraph, node: Hashable) -> bool:
        """Whether a node has all the parents that it may have."""
        return self.max_parents is not None and graph.in_degree(node) >= self.max_parents

    def toggled(self, rule: str, arc: Arc) -> "Rules":
        """With an arc made "pinned" or "forbidden"; or with that rule lifted, if it held."""
        arcs = {"pinned": self.pinned - {arc}, "forbidden": self.forbidden - {arc}}
        if arc not in getattr(self, rule):
            arcs[rule] |= {arc}
        return replace(self, pinned=arcs["pinned"], forbidden=arcs["forbidden"])

    def imposed_on(self, arcs: Iterable[Arc]) -> list[Arc]:
        """A DAG's arcs with the pinned ones, less those that a rule or a cycle keeps out."""
        graph = nx.DiGraph(sorted(self.pinned, key=str))
        for arc in arcs:
            graph.add_nodes_from(arc)
            closes_cycle = self.pinned and nx.has_path(graph, *arc[::-1])
            if not (arc in self.forbidden or closes_cycle or self.is_full(graph, arc[1])):
                graph.add_edge(*arc)
        return list(graph.edges)

    def arcs_after(self, graph: nx.DiGraph, move: str, arc: Arc) -> list[Arc]:
        """The graph's arcs after a move: "add", "remove" or "reverse". A wrong one is refused."""
        if graph.has_edge(*arc) == (move == "add"):
            problem = "there already" if move == "add" else "no arc"
            raise RefusedChangeError(f"{arc_text(arc)} is {problem}.", arcs=[arc], reason=problem)
        if move != "add" and arc in self.pinned:
            message = f"{arc_text(arc)} is pinned. Unpin it first."
            raise RefusedChangeError(message, arcs=[arc], reason="pinned")
        others = nx.restricted_view(graph, [], [arc])
        if move == "remove":
            return list(others.edges)
        new = arc if move == "add" else arc[::-1]
        if new in self.forbidden:
            message = f"{arc_text(new)} is forbidden. Allow it first."
            raise RefusedChangeError(message, new, reason="forbidden")
        if self.is_against_tiers(new):
            message = f"{arc_text(new)} is against the tiers. Lift them first."
            raise RefusedChangeError(message, new, reason="against the tiers")
        if Timeline(graph, self.varying).runs_forward(*new[::-1]):
            message = f"{arc_text(new)} would run back in time."
            raise RefusedChangeError(message, new, reason="back in time")
        if self.is_full(graph, new[1]):
            message = (
                f"{new[1]} may have at most {self.max_parents} parent(s). Lift that limit first."
            )
            raise RefusedChangeError(message, [new[1]], reason="too many parents")
        if nx.has_path(others, *new[::-1]):
            path = nx.shortest_path(others, *new[::-1])
            message = f"That would close a cycle: {' → '.join(map(str, [new[0], *path]))}."
            raise RefusedChangeError(message, path, nx.utils.pairwise(path), "cycle")
        return [*others.edges, new]
