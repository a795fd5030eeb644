"""`draw`: choosing the view, and putting scenes on a page."""

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import networkx as nx
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgm_bayes.causal.result import CausalEffect
from pgm_bayes.classifiers.explanation import Explanation, Explanations
from pgm_bayes.errors import PgmBayesError, check_choice
from pgm_bayes.learning.search.consensus import check_edges, nodes_of
from pgm_bayes.model.evidence.labelled import Given
from pgm_bayes.model.mixture import is_pooled, networks_in
from pgm_bayes.model.network import Network
from pgm_bayes.plotting import mixtures, views
from pgm_bayes.plotting.appearance import Appearance, Groups, Names
from pgm_bayes.plotting.causal import effect_scene
from pgm_bayes.plotting.explanations import draw_explanation, draw_importance
from pgm_bayes.plotting.figures import Picture, finish, format_of, house_style
from pgm_bayes.plotting.fonts import families_for, printable
from pgm_bayes.plotting.ink import page, paint
from pgm_bayes.plotting.layout import Space, check_size, lay_out, lay_out_at, lay_out_for_screen
from pgm_bayes.plotting.scene import Scene
from pgm_bayes.plotting.tornado import draw_tornado
from pgm_bayes.runtime.atomic_write import PathLike
from pgm_bayes.structures.dags import CLASS, arc_frequencies, as_graph, node_with_role
from pgm_bayes.structures.independence import markov_blanket
from pgm_bayes.structures.record import LearningRecord

MOST_PANELS, _NODES_IN_PANELS = 12, 240
_MOST_FADED = 60


def draw(
    source: Any,
    path: PathLike | Axes | None = None,
    *,
    ax: Axes | None = None,
    given: Given = None,
    against: Any = None,
    blanket: Hashable | None = None,
    members: str | Sequence[int] = "auto",
    title: str = "",
    level: float | None = None,
    pos: Mapping[Hashable, Any] | None = None,
    arc_labels: bool | str = False,
    names: Names = None,
    groups: Groups = None,
    tiers: Any = None,
) -> Figure:
    """Draw a graph, a network, a classifier, bootstrap strengths or an explanation.

    Parameters
    ----------
    source
        A networkx DiGraph (a CPDAG too), a `Network`, a fitted classifier, the table from
        `bootstrap_edges` or from `Network.sensitivity`, an `Explanation` or `Explanations`;
        or a `CausalEffect`, whose graph is drawn with the part of each node marked.
    path : str or path, optional
        A file ending in .png, .svg or .pdf.
    ax : matplotlib.axes.Axes, optional
        Draw here, scaled to fit. Otherwise the figure's size follows the graph.
    given : dict, optional
        Evidence: each node shows its posterior as bars, or a linear-Gaussian node as a density.
        ``{}`` shows the priors. A network trained for the class has bars for the class alone.
    against : graph, Network or classifier, optional
        Mark the arcs that are added to this reference, missing from it, or reversed.
    blanket : hashable, optional
        Pick out this node's Markov blanket. The other nodes fade, or past 60 nodes are left out.
    members : {"auto", "each", "frequency"} or list of int
        Draw a mixture as small multiples (of its first few members, or of those listed), or as
        one graph of arc frequencies. "auto" gives AODE the former, and an ensemble its strongest links.
    title : str
    level : float, optional
        Put credible intervals of this level, such as 0.95, on the posteriors' bars.
    pos : dict, optional
        Each node's x and y, as from `layout`. They are spread if boxes or numbers would touch.
    arc_labels : bool or str
        Write each arc's strength on it, or the attribute of this name.
    names : dict, optional
        The name to show for a node. The other arguments still take the nodes' own names.
    groups : dict, optional
        Colour the nodes by group: each group's list of nodes, or each node's group. At most 8.
    tiers : list of lists of nodes, optional
        Lay these out in order, as ranks; ``...`` stands for all other nodes. The default is the
        tiers that the graph was learned with, and ``[]`` ignores those.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    TooLargeError
        If the graph has over 5,000 nodes or 20,000 arcs.
    ImpossibleEvidenceError
        If `given` has probability zero.

    Examples
    --------
    >>> figure = pb.draw(pb.examples.asia(), "asia.svg", given={"smoke": "yes"})
    >>> "evidence" in open("asia.svg", encoding="utf-8").read()
    True
    """
    if isinstance(path, Axes):
        path, ax = None, path
    if path is not None:
        if not isinstance(path, str | os.PathLike):
            raise PgmBayesError("draw takes the path second. To compare two graphs, use against=.")
        format_of(path)
    is_chart = isinstance(source, Explanation | Explanations) or (
        isinstance(source, pd.DataFrame) and "derivative" in source
    )
    if is_chart and any(option is not None for option in (names, groups, tiers)):
        raise PgmBayesError("names=, groups= and tiers= are for pictures of graphs.")
    if pos is not None and tiers is not None:
        raise PgmBayesError("pos= and tiers= both place the nodes. Give one of them.")
    if isinstance(source, Explanation):
        return draw_explanation(source, path, ax, title)
    if isinstance(source, Explanations):
        return draw_importance(source, path, ax, title)
    if isinstance(source, pd.DataFrame) and "derivative" in source:
        return draw_tornado(source, path, ax, title)
    given = {} if given is None and level is not None else given
    with house_style():
        scenes = _scenes(source, given, against, blanket, members, arc_labels)
        if any(option is not None for option in (names, groups, tiers)):
            nodes = [*_nodes_of(source), *(name for scene in scenes for name in scene.nodes)]
            appearance = Appearance.read(nodes, names, groups, tiers)
            for scene in scenes:
                appearance.apply(scene)
        for scene in scenes if hasattr(source, "mixture_") else ():
            views.mark_exponents(scene, source.mixture_.exponents)
        if level is not None:
            network, *others = networks_in(source)
            if others:
                raise PgmBayesError("level= takes one network, and no mixture.")
            views.add_error_bars(scenes[0], network, given, level)
        return _painted(scenes, path, ax, title, pos)


def _nodes_of(source: Any) -> list[Hashable]:
    """All that the user may name, those that a picture leaves out too."""
    if isinstance(source, pd.DataFrame):
        return nodes_of(source)
    graphs = [source.graph] if isinstance(source, CausalEffect) else networks_in(source)
    nodes = [node for graph in graphs for node in as_graph(graph)]
    return [*nodes, *getattr(source, "schema_", ())]


def draw_mixture_summary(frequencies: nx.DiGraph, has_super_parents: bool) -> Figure:
    """The picture that the saved page gives an ensemble or an AODE, from its arcs' frequencies."""
    if has_super_parents:
        target = node_with_role(frequencies, CLASS)
        scene = mixtures.super_parent_summary(
            target, (node for node in frequencies if node != target)
        )
        views.frame_attributes(scene)
    else:
        scene = mixtures.summary(frequencies)
    with house_style():
        return _painted([scene], None, None, "", None)


def draw_for_screen(source: Any, space: Space) -> Figure:
    """The picture that `draw` gives, laid out for a space. Of several panels, it is the first."""
    with house_style():
        scene = _scenes(source, None, None, None, "auto", False)[0]
        scene.measure(families_for(scene.texts()))
        lay_out_for_screen(scene, space)
        return finish(paint_panels([scene], None), None)


def layout(*sources: Any) -> dict[Hashable, tuple[float, float]]:
    """Place the nodes of one or more graphs, so that several pictures can share one layout.

    Parameters
    ----------
    *sources : networkx.DiGraph, Network or fitted classifier
        All their nodes and arcs are laid out together.

    Returns
    -------
    dict
        Each node's x and y, for ``draw(..., pos=)``.

    Examples
    --------
    >>> asia = pb.examples.asia()
    >>> learned = pb.hill_climb(asia.sample(500, random_state=0))
    >>> pos = pb.layout(asia, learned)
    >>> figures = [pb.draw(each, pos=pos) for each in (asia, learned)]
    """
    union = nx.DiGraph()
    tiers = None
    for graph in (as_graph(network) for source in sources for network in networks_in(source)):
        tiers = tiers or LearningRecord.of(graph).tiers
        union.add_nodes_from(graph.nodes(data=True))
        union.add_edges_from([(a, b) for a, b in graph.edges if not union.has_edge(b, a)])
    scene = views.structure(union)
    views.set_tiers(scene, tiers or ())
    views.frame_attributes(scene)
    check_size(scene)
    with house_style():
        scene.measure(families_for(scene.texts()))
    lay_out(scene)
    return {name: (node.x, node.y) for name, node in scene.nodes.items()}


def _painted(
    scenes: list[Scene],
    path: PathLike | None,
    ax: Axes | None,
    title: str,
    pos: Mapping[Hashable, Any] | None,
) -> Figure:
    scenes[0].title = ": ".join(filter(None, [printable(title), scenes[0].title]))
    families = families_for(text for scene in scenes for text in scene.texts())
    for scene in scenes:
        check_size(scene)
        scene.measure(families)
        if pos is None:
            lay_out(scene)
        else:
            lay_out_at(scene, pos)
    return finish(paint_panels(scenes, ax), path)


def _scenes(
    source: Any,
    given: Given,
    against: Any,
    blanket: Hashable | None,
    members: str | Sequence[int],
    arc_labels: bool | str,
) -> list[Scene]:
    detailed = given is not None or against is not None or blanket is not None
    if isinstance(source, CausalEffect):
        if detailed or arc_labels:
            raise PgmBayesError(
                "An effect is drawn with its own marks. For others, draw its .graph."
            )
        return [effect_scene(source)]
    if isinstance(source, pd.DataFrame):
        check_edges(source)
        if detailed:
            raise PgmBayesError(
                "given=, against= and blanket= need one graph: draw consensus(edges)."
            )
        return [views.bootstrap(source, bool(arc_labels))]
    networks = networks_in(source)
    if not is_pooled(source):
        return [_scene(networks[0], given, against, blanket, arc_labels)]
    if isinstance(members, str):
        check_choice("members", members, ("auto", "each", "frequency"))
        if members == "frequency" and detailed:
            raise PgmBayesError("given=, against= and blanket= need members='each'.")
        is_ensemble = networks[0].super_parent is None
        if members == "frequency":
            return [
                views.frequencies(
                    arc_frequencies([network.graph for network in networks]), bool(arc_labels)
                )
            ]
        if members == "auto" and is_ensemble and not detailed:
            return [mixtures.summary(mixtures.member_frequencies(source))]
        most = max(2, min(MOST_PANELS, _NODES_IN_PANELS // len(networks[0].columns)))
        members = range(min(most, len(networks)))
    if not len(members) or not set(members) <= set(range(len(networks))):
        raise PgmBayesError(f"members must list numbers from 0 to {len(networks) - 1}.")
    scenes = []
    for member in members:
        network = networks[member]
        own = given
        if given is not None:  # A member may have left an attribute out.
            left_out = set(source.schema_) - set(network.nodes)
            own = {node: value for node, value in given.items() if node not in left_out}
        scenes.append(_scene(network, own, against, blanket, arc_labels))
        kind = network.notes is not None and network.notes.graph.get("member")
        scenes[-1].title = f"member {member + 1} of {len(networks)}" + (f": {kind}" if kind else "")
    if against is None:  # The panels then share one key.
        for scene in scenes[:-1]:
            marks = [
                entry
                for entry in scene.key
                if entry[0] in ("sign", "density") or entry == views.TRAINED_KEY
            ]
            scenes[-1].key += [entry for entry in marks if entry not in scenes[-1].key]
            scene.key = []
    return scenes


def _scene(
    source: Any, given: Given, against: Any, blanket: Hashable | None, arc_labels: bool | str
) -> Scene:
    graph = as_graph(source)
    if blanket is not None and len(graph) > _MOST_FADED:
        near = markov_blanket(graph, blanket) | {blanket}
        graph = nx.restricted_view(graph, [node for node in graph if node not in near], [])
    if against is not None and (given is not None or blanket is not None):
        raise PgmBayesError("against= cannot be combined with given= or blanket=.")
    scene = (
        views.structure(graph) if against is None else views.difference(graph, as_graph(against))
    )
    if given is not None:
        if not isinstance(source, Network):
            raise PgmBayesError("A graph has no probabilities to show. Use fit_network first.")
        views.add_posteriors(scene, source, given)
    if blanket is not None:
        views.mark_blanket(scene, graph, blanket)
    elif against is None:
        if isinstance(source, Network):
            views.mark_unused(scene, source)
        views.frame_attributes(scene)
    if arc_labels:
        views.label_arcs(scene, graph, "strength" if arc_labels is True else arc_labels)
    return scene


def paint_panels(scenes: list[Scene], ax: Axes | None) -> Axes:
    """Paint scenes in a grid, all to one scale. Gives the axes that hold them."""
    pages = [page(scene) for scene in scenes]
    width, height = max(each.width for each in pages), max(each.height for each in pages)
    n_columns = max(1, min(len(scenes), round((1.5 * len(scenes) * height / width) ** 0.5)))
    n_rows = -(-len(scenes) // n_columns)
    if ax is None:
        ax = Picture((n_columns * width / 72, n_rows * height / 72)).add_axes((0, 0, 1, 1))
    if len(scenes) == 1:
        paint(scenes[0], ax)
        return ax
    ax.set_axis_off()
    for at, (scene, own) in enumerate(zip(scenes, pages)):
        row, column = divmod(at, n_columns)
        w, h = own.width / width, own.height / height
        left, bottom = (column + (1 - w) / 2) / n_columns, 1 - (row + h) / n_rows
        paint(scene, ax.inset_axes((left, bottom, w / n_columns, h / n_rows)))
    return ax
