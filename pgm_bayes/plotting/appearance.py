"""What an author chooses for a picture: the nodes' names, their groups and their tiers."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from pgm_bayes.errors import PgmBayesError, check_known, shown
from pgm_bayes.plotting import palette
from pgm_bayes.plotting.fonts import printable
from pgm_bayes.plotting.scene import Scene
from pgm_bayes.plotting.views import set_tiers
from pgm_bayes.structures.constraints import NamedConstraints

Names: TypeAlias = Mapping[Any, object] | pd.Series | None
Groups: TypeAlias = Mapping[Any, Any] | pd.Series | None


class Appearance(NamedTuple):
    """Display names and groups by node, and the tiers to take in place of the graph's own."""

    names: Mapping[Hashable, str] = {}
    groups: Mapping[Hashable, Hashable] = {}
    tiers: list[list[Hashable]] | None = None

    @classmethod
    def read(
        cls, nodes: Iterable[Hashable], names: Names, groups: Groups, tiers: Any = None
    ) -> "Appearance":
        """Check the arguments of `draw` against the nodes."""
        known = dict.fromkeys(nodes)
        if tiers is not None:
            tiers = NamedConstraints(tiers=tiers).tiers_among(list(known))
            _check_once([node for tier in tiers for node in tier], known, "tiers")
        return cls(display_names(known, names), _groups_by_node(known, groups), tiers)

    def apply(self, scene: Scene) -> None:
        """Rename and colour a scene that is not yet measured, and add the groups to its key."""
        meanings = list(dict.fromkeys(self.groups.values()))
        for name, node in scene.nodes.items():
            node.display_name = self.names.get(name)
            node.group = meanings.index(self.groups[name]) if name in self.groups else None
        scene.groups = list(map(printable, meanings))
        # The key of a Markov blanket names its node.
        renamed = {printable(name): printable(text) for name, text in self.names.items()}
        if any(style == "blanket" for _, style, _ in scene.key):
            kind, style, name = scene.key[0]
            scene.key[0] = kind, style, renamed.get(name, name)
        if self.tiers is not None:
            set_tiers(scene, self.tiers)
            scene.steps = {}


def display_names(nodes: Mapping[Hashable, object], names: Names) -> dict[Hashable, str]:
    """The text for each node that has one. A missing value leaves a node its own name."""
    pairs = _pairs(names, "names must map nodes to the names to show.")
    check_known("node", [node for node, _ in pairs], nodes, " in names=")
    return {node: str(text) for node, text in pairs if not _is_missing(text)}


def _groups_by_node(nodes: Mapping[Hashable, object], groups: Groups) -> dict[Hashable, Hashable]:
    pairs = _pairs(groups, "groups must map each group to a list of nodes, or nodes to groups.")
    if any(pd.api.types.is_list_like(members) for _, members in pairs):
        pairs = [
            (node, group)
            for group, members in pairs
            for node in (members if pd.api.types.is_list_like(members) else [members])
        ]
    _check_once([node for node, _ in pairs], nodes, "groups")
    by_node = {node: group for node, group in pairs if not _is_missing(group)}
    if (n_groups := len(set(by_node.values()))) > len(palette.GROUPS):
        raise PgmBayesError(
            f"Colours can tell {len(palette.GROUPS)} groups apart, and groups= has {n_groups}."
        )
    return by_node


def _pairs(mapping: Any, complaint: str) -> list[tuple[Any, Any]]:
    if not isinstance(mapping, Mapping | pd.Series | None):
        raise PgmBayesError(complaint)
    return [] if mapping is None else list(mapping.items())


def _is_missing(value: object) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def _check_once(listed: list[Hashable], nodes: Mapping[Hashable, object], option: str) -> None:
    check_known("node", listed, nodes, f" in {option}=")
    if repeated := [node for node, count in Counter(listed).items() if count > 1]:
        raise PgmBayesError(f"{shown(repeated[0])} is listed twice in {option}=.")
