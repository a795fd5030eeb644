"""What a picture shows: from graphs and models to scenes that are not yet laid out."""

import contextlib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.data.column import MISSING_STATE, Column
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.learning.search.consensus import EDGE_COLUMNS
from pgm_bayes.model.evidence.labelled import Given, is_absent
from pgm_bayes.model.likelihood import Likelihood
from pgm_bayes.model.network import Network
from pgm_bayes.model.questions.credible import all_credible_bounds
from pgm_bayes.plotting.densities import densities, density_key, figures, rounded
from pgm_bayes.plotting.figures import short
from pgm_bayes.plotting.fonts import printable
from pgm_bayes.plotting.layout import MOST_SPOKES
from pgm_bayes.plotting.scene import Arc, Bar, KeyEntry, Node, Scene
from pgm_bayes.plotting.signs import SIGNS, sign_key
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.structures.dags import ATTRIBUTE, CLASS, SUPER_PARENT, node_with_role
from pgm_bayes.structures.equivalence import distance, warn_if_misspelt
from pgm_bayes.structures.independence import markov_blanket
from pgm_bayes.structures.record import LearningRecord, steps_in

MOST_BARS = 8
_FEW_SPOKES = 2
# An arc gets a head if the resamples that ran it this way outnumber the others two to one.
SURE_DIRECTION = 2 / 3 - 1e-9
_UNSURE = "direction unsure: under 2 in 3 agree"
_CRITERIA = {
    "loglik": "log-likelihood",
    "bic": "BIC",
    "ebic": "extended BIC",
    "aic": "AIC",
    "bdeu": "BDeu score",
    "k2": "K2 score",
}
TRAINED_KEY = ("", "", "trained for the class: no bars for attributes")
EVIDENCE_KEY = ("node", "evidence", "evidence")


def hubs_of(graph: nx.DiGraph) -> list[Hashable]:
    """The class and the super-parent, where their arcs are so many as to hide the rest."""
    special = [node_with_role(graph, role) for role in (CLASS, SUPER_PARENT)]
    return [n for n in special if n is not None and graph.out_degree(n) >= len(graph) / 2]


def structure(graph: nx.DiGraph) -> Scene:
    """The graph itself. Two opposite arcs, as in a CPDAG, are one line with no head."""
    roles = dict(graph.nodes(data="role"))
    nodes = {
        name: Node(name, role if role in (CLASS, SUPER_PARENT) else ATTRIBUTE)
        for name, role in roles.items()
    }
    hubs = hubs_of(graph)
    order = {name: at for at, name in enumerate(graph)}
    faint = [name for name in hubs if roles[name] == CLASS]
    only_star = all(parent in faint for parent, _ in graph.edges)
    # On any other graph, "sign" is the user's own attribute.
    signs = nx.get_edge_attributes(graph, "sign") if graph.graph.get("numeric") == "linear" else {}
    arcs, weighed = [], []
    for parent, child, strength in graph.edges(data="strength"):
        arc = Arc(parent, child)
        if parent != child and graph.has_edge(child, parent):
            if order[parent] > order[child]:
                continue
            arc.style = "undirected"
            arc.directed = False
        elif graph.edges[parent, child].get("oriented") is False:
            arc.style = "undirected"
            arc.directed = False
        elif _is_unsure(graph.edges[parent, child].get("direction")):
            arc.style = "unsure"
            arc.directed = False
        elif parent in faint:
            arc.style, arc.width = ("star", 1.3) if only_star else (CLASS, 0.9)
        elif CLASS in (roles[parent], roles[child]):
            arc.style = "star"
        elif roles[parent] == SUPER_PARENT:
            arc.style = SUPER_PARENT
        if arc.style != CLASS and isinstance(strength, int | float) and np.isfinite(strength):
            weighed.append((arc, strength))
        if arc.directed and (parent, child) in signs:
            arc.sign = SIGNS.get(signs[parent, child], "")
        arcs.append(arc)
    scene = Scene(nodes, arcs, hubs=hubs, steps=steps_in(graph))
    set_tiers(scene, LearningRecord.of(graph).tiers or ())
    scene.key += [("node", role, role) for role in (CLASS, SUPER_PARENT) if role in roles.values()]
    if any(arc.style == "undirected" for arc in arcs):
        is_tested = bool(nx.get_edge_attributes(graph, "oriented"))
        words = ("direction found", "direction open") if is_tested else ("compelled", "reversible")
        scene.key += [("arc", ATTRIBUTE, words[0]), ("line", "undirected", words[1])]
    if any(arc.style == "unsure" for arc in arcs):
        scene.key.append(("line", "unsure", _UNSURE))
    if len(weighed) > 1:
        if is_consensus(graph):
            set_widths([(arc, share**2) for arc, share in weighed], 1.0)
        else:
            set_widths(weighed)
        scene.key.append(("", "", f"width: strength{_strength_in_words(graph)}"))
    scene.key += sign_key(arcs)
    return scene


def is_consensus(graph: nx.DiGraph) -> bool:
    """Whether the arcs' strengths are shares of resamples."""
    directions = [direction for *_, direction in graph.edges(data="direction")]
    return any(isinstance(direction, float) for direction in directions)


def _is_unsure(direction: object) -> bool:
    return isinstance(direction, float) and direction < SURE_DIRECTION


def _share_label(strength: float, direction: float | None) -> str:
    """The share with the link; and of those, the share with the arrow's direction, unless all have."""
    is_split = direction is not None and direction < 1 - 1e-9
    return _whole_percent(strength) + (f" ({_whole_percent(direction or 0)})" if is_split else "")


def _whole_percent(share: float) -> str:
    """Only all and none read as 100% and 0%."""
    return f"{share if round(share, 9) in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def _share_key(arcs: list[Arc]) -> list[KeyEntry]:
    is_used = any("% (" in arc.label for arc in arcs)
    return [("", "", "in brackets: the share of those that ran this way")] * is_used


def set_tiers(scene: Scene, tiers: Iterable[Iterable[Hashable]]) -> None:
    """Have the layout follow these tiers, as far as their nodes are in the scene."""
    present = [[name for name in dict.fromkeys(tier) if name in scene.nodes] for tier in tiers]
    present = [tier for tier in present if tier]
    scene.tiers = present if len(present) > 1 else []


def mark_exponents(scene: Scene, exponents: Mapping[Hashable, float] | None) -> None:
    """Write a weighted classifier's exponents below its attributes' names."""
    if exponents is not None:
        for name, node in scene.nodes.items():
            if name in exponents:
                node.note = f"× {exponents[name]:.2g}"
        scene.key.append(("", "", "× the weight of the attribute's evidence"))


def _strength_in_words(graph: nx.DiGraph) -> str:
    if is_consensus(graph):
        return ", the share of resamples"
    if criterion := graph.graph.get("criterion", graph.graph.get("strength")):
        return f", the {_CRITERIA.get(criterion, printable(criterion))} lost without the arc"
    return ""


def frame_attributes(scene: Scene) -> None:
    """Where the class is a parent of every node, one arrow to a frame stands for its arcs.

    A plain star keeps its arcs, unless they are too many to follow.
    """
    is_wide_star = len(scene.arcs) > MOST_SPOKES
    styles = (CLASS, "star") if is_wide_star else (CLASS,)
    spokes = [arc for arc in scene.arcs if arc.style in styles and arc.parent in scene.hubs]
    has_all = len(scene.hubs) == 1 and len(spokes) == len(scene.nodes) - 1 > _FEW_SPOKES
    if has_all and not scene.tiers and not scene.steps:
        scene.arcs = [arc for arc in scene.arcs if arc.parent not in scene.hubs]
        if not scene.arcs:  # The order then tells what the widths would have.
            by_strength = [arc.child for arc in sorted(spokes, key=lambda arc: -arc.width)]
            scene.nodes = {name: scene.nodes[name] for name in [*scene.hubs, *by_strength]}
            scene.key = [
                (kind, style, meaning.replace("width: strength", "in order of strength"))
                for kind, style, meaning in scene.key
            ]
        scene.is_framed = True
        scene.key = [
            (kind, style, "class: a parent of all in the frame" if style == CLASS else meaning)
            for kind, style, meaning in scene.key
        ]


def label_arcs(scene: Scene, graph: nx.DiGraph, attribute: str) -> None:
    """Write an attribute of each arc on it."""
    values = nx.get_edge_attributes(graph, attribute)
    if graph.edges and not values:
        raise PgmBayesError(f"No arc has a {attribute!r} to show.")
    are_shares = attribute in ("strength", "direction") and is_consensus(graph)
    for arc in scene.arcs:
        if arc.style == CLASS or (value := values.get((arc.parent, arc.child))) is None:
            continue
        if not isinstance(value, float):
            arc.label = printable(value)
        elif are_shares:
            has_direction = arc.directed and attribute == "strength"
            direction = graph.edges[arc.parent, arc.child].get("direction")
            arc.label = _share_label(value, direction if has_direction else None)
        else:
            arc.label = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        arc.label += {"positive": " (+)", "negative": " (−)", "mixed": " (±)"}.get(arc.sign, "")
    scene.key = [entry for entry in scene.key if entry[0] != "sign"]
    scene.key += _share_key(scene.arcs) if are_shares else []


def mark_unused(scene: Scene, network: Network) -> None:
    """Fade the numeric columns that have one bin, and so bear on nothing."""
    unused = [each.name for each in network.columns if each.kind == "bins" and each.n_states == 1]
    for node in (scene.nodes[name] for name in unused if name in scene.nodes):
        node.style = "faded"
    if unused:
        scene.key.append(("node", "faded", "unused: one bin"))


def set_widths(weighed: list[tuple[Arc, float]], largest: float | None = None) -> None:
    """Widths grow with the root of strength, so that weak arcs can still be told apart."""
    largest = largest or max(strength for _, strength in weighed)
    for arc, strength in weighed:
        arc.width = 0.7 + 2.9 * (strength / largest) ** 0.5 if strength > 0 else 0.7


def posteriors_to_show(network: Network, given: Given) -> dict[Hashable, pd.Series]:
    """Every node's posterior; or the class's alone, if the tables were trained for it."""
    if network.training == "generative":
        return network.marginals(given)
    assert network.target is not None
    target = network.nodes[network.target]
    return {target: network.query([target], given)}


def add_posteriors(scene: Scene, network: Network, given: Given) -> None:
    """Put each node's posterior inside it, and mark the evidence."""
    marginals = posteriors_to_show(network, given)
    plots = densities(network, given)
    evidence = {} if given is None else dict(given.items())
    for column in network.schema.values():
        if column.name not in scene.nodes:
            continue
        node = scene.nodes[column.name]
        observed = not is_absent(evidence.get(column.name))
        if column.name in marginals:
            marginal = marginals[column.name]
            fill(node, marginal, column, observed, likeliest(marginal))
            node.density = plots.get(column.name)
        elif observed:
            node.style = "evidence"
            node.bars = [Bar(short(finding_text(evidence[column.name]), 40), "")]
    if any(node.style == "evidence" for node in scene.nodes.values()):
        scene.key.append(EVIDENCE_KEY)
    scene.key += density_key(scene)
    if network.training == "discriminative":
        scene.key.append(TRAINED_KEY)


def finding_text(value: object) -> str:
    """A finding as the user would type it."""
    if isinstance(value, Likelihood):
        return "likelihood " + " : ".join(f"{number:g}" for number in value.values)
    if is_absent(value):
        return MISSING_STATE
    return f"{value:.15g}" if isinstance(value, float) else printable(value)


def add_error_bars(scene: Scene, network: Network, given: Given, level: float) -> None:
    """Put a credible interval on each bar of a discrete node that is not observed."""
    marginals = posteriors_to_show(network, given)
    for name, bounds in all_credible_bounds(network, given, level).items():
        if name in scene.nodes:
            set_bounds(scene.nodes[name], bounds, likeliest(marginals[name]))
    scene.key.append(error_bar_key(level))


def set_bounds(node: Node, bounds: Array, shown: Array) -> None:
    """Give the bars of the states that are `shown` their (2, state) bounds."""
    for bar, state in zip(node.bars, shown):
        bar.bounds = float(bounds[0, state]), float(bounds[1, state])


def error_bar_key(level: float) -> KeyEntry:
    """The key's words for error bars."""
    return "", "", f"error bars: {level * 100:g}% credible"


def likeliest(marginal: pd.Series) -> Array:
    """The numbers of the states that get a bar of their own."""
    n_bars = len(marginal) if len(marginal) <= MOST_BARS else MOST_BARS - 1
    return np.sort(np.argsort(-marginal.to_numpy(), kind="stable")[:n_bars])


def fill(node: Node, marginal: pd.Series, column: Column, observed: bool, shown: Array) -> None:
    """Put a posterior inside a node. The states that are not `shown` share one bar."""
    node.style = "evidence" if observed else node.style
    observed = observed and (column.discrete or not marginal["std"])  # An interval leaves a spread.
    if column.kind == "linear":
        node.bars = figures(column, marginal, observed)
        return
    if not column.discrete:
        numbers = {"value": marginal["mean"]} if observed else marginal
        node.bars = [Bar(label, rounded(number)) for label, number in numbers.items()]
        return
    if column.kind == "bins" and column.n_states == 1:
        node.bars = [Bar("unused", "")]
        return
    shares = marginal.to_numpy()
    states = marginal.index.tolist()
    rows = [(printable(states[at]), shares[at]) for at in shown]
    if len(shown) < len(shares):
        rows.append((f"({len(shares) - len(shown)} others)", np.delete(shares, shown).sum()))
    node.bars = [Bar(label, percentage(share), float(share)) for label, share in rows]


def percentage(share: float) -> str:
    """Only what is certain reads as 0% or 100%."""
    if share in (0, 1):
        return f"{share:.0%}"
    if share < 0.0005:
        return "<0.1%"
    return ">99.9%" if share >= 0.9995 else f"{share:.1%}"


def mark_blanket(scene: Scene, graph: nx.DiGraph, node: Hashable) -> None:
    """Pick out a node's Markov blanket, and fade the rest."""
    blanket = markov_blanket(graph, node)
    for name, box in scene.nodes.items():
        if box.style != "evidence":
            box.style = "blanket" if name in blanket else "faded"
            if name == node:
                box.style = CLASS
    for arc in scene.arcs:
        arc.style = ATTRIBUTE if arc.child == node or graph.has_edge(node, arc.child) else "faded"
        arc.sign = "" if arc.style == "faded" else arc.sign
    evidence = [entry for entry in scene.key if entry == EVIDENCE_KEY]
    scene.key = [("node", CLASS, printable(node)), ("node", "blanket", "its Markov blanket")]
    scene.key += [*sign_key(scene.arcs), *evidence, *density_key(scene)]


def difference(graph: nx.DiGraph, reference: nx.DiGraph) -> Scene:
    """A graph's arcs against a reference's. Either may be a CPDAG."""
    warn_if_misspelt(graph, reference)
    ours, theirs = structure(graph), structure(reference)
    scene = Scene({**theirs.nodes, **ours.nodes}, [], hubs=ours.hubs, steps=ours.steps)
    set_tiers(scene, ours.tiers or theirs.tiers)
    before = {frozenset((arc.parent, arc.child)): arc for arc in theirs.arcs}
    for arc in ours.arcs:
        old = before.pop(frozenset((arc.parent, arc.child)), None)
        if old is None:
            style = "added"
        elif _ends(old) == _ends(arc):
            style = "same"
        else:
            style = "reversed"
        scene.arcs.append(replace(arc, style=style))
    scene.arcs += [replace(arc, style="missing") for arc in before.values()]
    for arc in scene.arcs:
        arc.width = 1.1 if arc.style == "same" else 2.0
        arc.sign = ""  # The two graphs may disagree on it.
    counts = Counter(arc.style for arc in scene.arcs)
    styles = ("same", "added", "missing", "reversed")
    scene.key = [("arc", style, f"{style} ({counts[style]})") for style in styles]
    if any(arc.style == "unsure" for arc in ours.arcs):
        scene.key.append(("line", "same", _UNSURE))
    n_drawn = len(scene.arcs) - counts["same"]
    with contextlib.suppress(PgmBayesError):  # A graph with a cycle has no equivalence class.
        if (n_apart := distance(graph, reference, True)) != n_drawn:
            scene.key.append(
                ("", "", f"{n_drawn} differ as drawn; shd compares equivalence classes: {n_apart}")
            )
    return scene


def _ends(arc: Arc) -> object:
    """What two arcs share if they are the same. An unsure arc has a direction, though no head."""
    return {arc.parent, arc.child} if arc.style == "undirected" else (arc.parent, arc.child)


def shares(
    nodes: dict[Hashable, Node],
    votes: dict[tuple[Hashable, Hashable], float],
    of_what: str,
    labelled: bool = False,
) -> Scene:
    """Links weighed by the share of some graphs that have them, either way round."""
    links: dict[frozenset[Hashable], tuple[Arc, float]] = {}
    for (parent, child), share in votes.items():
        total = share + votes.get((child, parent), 0.0)
        if share >= total / 2 and frozenset((parent, child)) not in links:
            style = ATTRIBUTE if total >= 0.5 else "weak"
            arc = Arc(parent, child, style, directed=share >= SURE_DIRECTION * total)
            if labelled:
                arc.label = _share_label(total, share / total if arc.directed else None)
            links[frozenset((parent, child))] = arc, total
    spokes = [arc for arc, _ in links.values() if nodes[arc.parent].style == CLASS]
    for arc in spokes:
        arc.style = CLASS
        arc.width = 0.9
        arc.label = ""
    rest = [link for link in links.values() if link[0].style != CLASS]
    # Beyond a few links per node, a picture is unreadable.
    kept = sorted(rest, key=lambda link: -link[1])[: max(30, 2 * len(nodes))]
    set_widths([(arc, total**2) for arc, total in kept], 1.0)
    key = [
        ("arc", ATTRIBUTE, f"in half the {of_what} or more"),
        ("arc", "weak", "in fewer"),
        ("line", ATTRIBUTE, _UNSURE),
    ]
    note = f"; the top {len(kept)} of {len(rest):,}" if len(kept) < len(rest) else ""
    key.append(("", "", f"width: share{note}"))
    arcs = [*spokes, *(arc for arc, _ in kept)]
    key += _share_key(arcs)
    return Scene(nodes, arcs, key=key, hubs=[arc.parent for arc in spokes[:1]])


def frequencies(graph: nx.DiGraph, labelled: bool = False) -> Scene:
    """The graph of a mixture's arc frequencies."""
    roles = graph.nodes(data="role")
    nodes = {name: Node(name, CLASS if role == CLASS else ATTRIBUTE) for name, role in roles}
    votes = {(parent, child): share for parent, child, share in graph.edges(data="frequency")}
    return shares(nodes, votes, "members", labelled)


def bootstrap(edges: pd.DataFrame, labelled: bool = False, least: float = 0.1) -> Scene:
    """The links that come up in at least this share of the resamples."""
    names = [*edges.attrs.get("nodes", ()), *edges["parent"], *edges["child"]]
    rows = edges.loc[edges["strength"] >= least, EDGE_COLUMNS].itertuples(index=False)
    votes = {(parent, child): strength * direction for parent, child, strength, direction in rows}
    scene = shares({name: Node(name) for name in names}, votes, "resamples", labelled)
    set_tiers(scene, LearningRecord.from_attributes(edges.attrs, scene.nodes).tiers or ())
    return scene
