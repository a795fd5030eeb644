"""The rules that edits and searches must keep, and why a move is refused."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import networkx as nx

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.structures.constraints import NamedConstraints
from pgm_bayes.structures.equivalence import Arc
from pgm_bayes.structures.recorded import recorded_constraints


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
    """Arcs that must stay, arcs that must not come, and tiers that no arc may lead back through."""

    pinned: frozenset[Arc] = frozenset()
    forbidden: frozenset[Arc] = frozenset()
    tiers: tuple[tuple[Hashable, ...], ...] = ()

    @classmethod
    def recorded_in(cls, graph: nx.DiGraph) -> "Rules":
        """The rules that a graph was learned under, less any that it has been edited against."""
        found = recorded_constraints(graph)
        required, forbidden = (
            {(a, b) for a, b in found[name]} for name in ("required", "forbidden")
        )
        arcs = set(graph.edges)
        rules = cls(frozenset(required & arcs), frozenset(forbidden - arcs))
        with_tiers = replace(rules, tiers=tuple(map(tuple, found["tiers"])))
        return rules if any(map(with_tiers.is_against_tiers, arcs)) else with_tiers

    def constraints(self, start: nx.DiGraph | None = None) -> NamedConstraints:
        """The rules as a search takes them."""
        pinned, forbidden = (sorted(arcs, key=str) for arcs in (self.pinned, self.forbidden))
        return NamedConstraints(pinned, forbidden, self.tiers, start=start)

    def is_against_tiers(self, arc: Arc) -> bool:
        """Whether an arc leads from a later tier to an earlier one."""
        places = [at for end in arc for at, tier in enumerate(self.tiers) if end in tier]
        return len(places) == 2 and places[0] > places[1]

    def toggled(self, rule: str, arc: Arc) -> "Rules":
        """With an arc made "pinned" or "forbidden"; or with that rule lifted, if it held."""
        arcs = {"pinned": self.pinned - {arc}, "forbidden": self.forbidden - {arc}}
        if arc not in getattr(self, rule):
            arcs[rule] |= {arc}
        return Rules(arcs["pinned"], arcs["forbidden"], self.tiers)

    def imposed_on(self, arcs: Iterable[Arc]) -> list[Arc]:
        """A DAG's arcs with the pinned ones, less those that are forbidden or would close a cycle."""
        graph = nx.DiGraph(sorted(self.pinned, key=str))
        for arc in arcs:
            graph.add_nodes_from(arc)
            if arc not in self.forbidden and not (self.pinned and nx.has_path(graph, *arc[::-1])):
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
        if nx.has_path(others, *new[::-1]):
            path = nx.shortest_path(others, *new[::-1])
            message = f"That would close a cycle: {' → '.join(map(str, [new[0], *path]))}."
            raise RefusedChangeError(message, path, nx.utils.pairwise(path), "cycle")
        return [*others.edges, new]
