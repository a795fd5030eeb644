"""Pictures of a causal effect: its graph, its estimate, and the overlap behind it."""

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pgm_bayes.causal.result import CausalEffect
from pgm_bayes.causal.wording import measure_in_words, values_in_words
from pgm_bayes.errors import PgmBayesError, check_choice, shown
from pgm_bayes.plotting import palette, views
from pgm_bayes.plotting.figures import chart, finish, short
from pgm_bayes.plotting.fonts import families_for
from pgm_bayes.plotting.scene import Scene
from pgm_bayes.runtime.atomic_write import PathLike
from pgm_bayes.structures.dags import ATTRIBUTE

_MOST_NODES, _MOST_ALTERNATIVES = 60, 24


def effect_scene(effect: CausalEffect) -> Scene:
    """The graph, with each node marked by its part in the estimate. A large one keeps only those."""
    treatment, outcome = effect.treatment, effect.outcome
    after = nx.descendants(effect.graph, treatment) | {treatment}
    before = nx.ancestors(effect.graph, outcome) | {outcome}
    on_path = after & before
    parts = [
        ("treatment", "treatment", {treatment}),
        ("outcome", "outcome", {outcome}),
        ("adjusted", "adjusted for", effect.adjusted_for),
        ("mediator", "front door", effect.mediators),
        ("faded", "not measured", effect.hidden),
    ]
    marked = on_path | effect.adjusted_for | (effect.hidden & before) | {treatment, outcome}
    is_whole = len(effect.graph) <= _MOST_NODES
    # Strengths, signs and a classifier's roles would compete with the marks.
    graph = nx.DiGraph()
    graph.add_nodes_from(node for node in effect.graph if is_whole or node in marked)
    graph.add_edges_from(
        [
            (parent, child, {"oriented": oriented})
            for parent, child, oriented in effect.graph.edges(data="oriented", default=True)
            if parent in graph and child in graph
        ]
    )
    scene = views.structure(graph)
    scene.key = [("node", style, meaning) for style, meaning, nodes in parts if nodes]
    for style, _, nodes in parts:
        for node in nodes & scene.nodes.keys():
            scene.nodes[node].style = style
    for arc in scene.arcs:
        if arc.directed and {arc.parent, arc.child} <= on_path:
            arc.style = "causal"
            arc.width = 2.4
        elif arc.style == ATTRIBUTE:
            arc.style = "same"
    if any(arc.style == "causal" for arc in scene.arcs):
        scene.key.append(("arc", "causal", "causal path"))
    if not all(arc.directed for arc in scene.arcs):
        scene.key.append(("line", "undirected", "direction open"))
    if len(graph) < len(effect.graph):
        scene.key.append(("", "", f"{len(effect.graph) - len(graph):,} other nodes are not shown"))
    return scene


def draw_estimate(
    effect: CausalEffect,
    path: PathLike | None = None,
    *,
    of: str = "difference",
    ax: Axes | None = None,
) -> Figure:
    """Draw an effect's interval beside the unadjusted difference, or the overlap that it rests on.

    Parameters
    ----------
    effect : CausalEffect
    path, ax
        As in `draw`, which draws the effect's graph.
    of : {"difference", "overlap"}
        "overlap" is a histogram for each of the two treatments, of what the covariates predict.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> asia = pb.examples.asia()
    >>> effect = pb.causal_effect(asia, asia.sample(5000, random_state=0), "lung", "dysp")
    >>> pb.draw_estimate(effect, "effect.png").axes[0].get_xlabel()
    'difference in P(dysp = yes), with 95% interval'
    """
    if not isinstance(effect, CausalEffect):
        raise PgmBayesError(f"Expected what causal_effect returns, not {shown(effect)}.")
    check_choice("of", of, ("difference", "overlap"))
    return _difference(effect, path, ax) if of == "difference" else _overlap(effect, path, ax)


def _difference(effect: CausalEffect, path: PathLike | None, ax: Axes | None) -> Figure:
    rows = [
        (short(f"if {row.directions}", 48), row.estimate, row.lower, row.upper)
        for row in effect.alternatives.head(_MOST_ALTERNATIVES).itertuples()
    ]
    name = f"all {len(effect.alternatives)} together" if rows else "effect"
    rows.append((name, effect.estimate, effect.lower, effect.upper))
    labels = ["unadjusted", *(row[0] for row in rows)]
    reference, treated = (short(value, 20) for value in values_in_words(effect))
    title = f"{short(effect.treatment, 24)} = {treated}, against {reference}"
    caption = (
        f"difference in {short(measure_in_words(effect))}, with {effect.level * 100:g}% interval"
    )
    width = 3.9 + 0.075 * max(map(len, labels))
    with chart(ax, width, 1.3 + 0.36 * len(labels)) as ax:
        ax.axvline(0, color=palette.PALE, zorder=0)
        ax.plot(effect.unadjusted, 0, "o", color=palette.GREY, markerfacecolor="white")
        for height, (_, estimate, lower, upper) in enumerate(rows, 1):
            colour = palette.BLUE if height == len(rows) else palette.GREY
            if np.isfinite([estimate, lower, upper]).all():
                ax.plot([lower, upper], [height, height], color=colour, linewidth=2)
            else:
                ax.axhline(height, color=colour, linestyle="dotted")
            ax.plot(estimate, height, "o", color=colour)
        ax.set_yticks(range(len(labels)), labels)
        ax.set(ylim=(len(labels) - 0.4, -0.6), xlabel=caption)
        ax.set_title(title, fontsize=11)
        ax.tick_params(axis="y", length=0)
        ax.locator_params(axis="x", nbins=5)
        ax.spines[["left", "right", "top"]].set_visible(False)
        return finish(ax, path, families_for([*labels, title, caption]))


def _overlap(effect: CausalEffect, path: PathLike | None, ax: Axes | None) -> Figure:
    if effect.overlap is None:
        raise PgmBayesError(
            "The graph itself says that there is no effect, so no rows were compared."
        )
    histogram = effect.overlap.histogram
    edges = [*histogram.index.left, histogram.index.right[-1]]
    name = short(effect.treatment, 24)
    values = [short(value, 20) for value in values_in_words(effect)]
    labels = [f"{name} {'near' if effect.is_dose else '='} {value}" for value in values]
    predicted = f"expected {name}" if effect.is_dose else f"chance of {labels[1]}"
    caption = f"{predicted}, given the {'mediators' if effect.mediators else 'covariates'}"
    with chart(ax, 4.6, 2.4) as ax:
        for shares, label, colour, sign in zip(
            histogram.to_numpy().T, labels, (palette.ORANGE, palette.BLUE), (-1, 1)
        ):
            ax.stairs(sign * shares, edges, fill=True, color=colour, label=label)
        ax.axhline(0, color="white", linewidth=0.8)
        as_percentage = PercentFormatter(1, decimals=0)
        ax.yaxis.set_major_formatter(lambda share, _: as_percentage.format_pct(abs(share), 1))
        ax.set(xlabel=caption, ylabel="share of rows")
        handles = list(ax.patches)[::-1]
        ax.legend(handles, labels[::-1], ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
        return finish(ax, path, families_for([*labels, caption]))
