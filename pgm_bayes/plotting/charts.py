"""Charts: mutual information, the traces of searches and of EM, and bootstrap strengths."""

from collections.abc import Hashable
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pgm_bayes.errors import PgmBayesError, check_choice
from pgm_bayes.learning.scoring.information import mutual_information
from pgm_bayes.learning.search.consensus import nodes_of, strong_edges
from pgm_bayes.learning.search.history import search_history
from pgm_bayes.model.mixture import networks_in
from pgm_bayes.plotting import palette
from pgm_bayes.plotting.figures import chart, finish, label_cell, short
from pgm_bayes.plotting.fonts import families_for
from pgm_bayes.runtime.atomic_write import PathLike

_MOST_TICKS, _MOST_NAMED_PAIRS = 250, 50
_MOVE_MARKERS = {"add": "o", "remove": "x", "reverse": "^"}
_MOVE_COLOURS = {"add": palette.BLUE, "remove": palette.RED, "reverse": palette.GREEN}


def draw_information(
    data: pd.DataFrame,
    path: PathLike | None = None,
    *,
    given: Hashable | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Draw a heat map of the mutual information between columns.

    Parameters
    ----------
    data : pandas.DataFrame
    path, ax
        As in `draw`.
    given : hashable, optional
        A class to condition on. These are then the weights from which TAN picks its tree.
    **options
        Those of `mutual_information`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> len(pb.draw_information(pb.examples.iris(), "iris.png", given="species").axes)
    2
    """
    table = mutual_information(data, given, **options)
    n = len(table)
    is_small = n <= 10
    values = np.ma.masked_array(table.to_numpy(), np.eye(n, dtype=bool))
    ticks = range(0, n, -(-n // _MOST_TICKS))
    names = [short(table.index[at]) for at in ticks]
    caption = "mutual information" + ("" if given is None else f" given {short(given)}") + " (nats)"
    side = max(3.2, len(ticks) * (0.45 if is_small else 0.17)) + 0.085 * max(map(len, names))
    with chart(ax, side + 1.3, side + 0.2) as ax:
        top = values.filled(0).max() or 1
        image = ax.imshow(values, cmap="Blues", vmin=0, vmax=top, interpolation="nearest")
        rotation, anchor = (40, "top") if is_small else (90, "center")
        ax.set_xticks(
            ticks, names, rotation=rotation, ha="right", va=anchor, rotation_mode="anchor"
        )
        ax.set_yticks(ticks, names)
        ax.tick_params(length=0, labelsize=10 if is_small else 9)
        ax.spines[:].set_visible(False)
        if is_small:
            for row, column in np.argwhere(~np.eye(n, dtype=bool)):
                value = values[row, column]
                label_cell(ax, row, column, f"{value:.2f}", value / top)
        bar = ax.figure.colorbar(image, ax=ax, shrink=0.75, label=caption)
        families = families_for([*names, caption])
        finish(bar.ax, None, families)
        return finish(ax, path, families)


def draw_trace(
    source: Any, path: PathLike | None = None, *, of: str = "auto", ax: Axes | None = None
) -> Figure:
    """Draw how a search's score, or EM's objective, rose.

    Parameters
    ----------
    source : networkx.DiGraph, Network or fitted classifier
    path, ax
        As in `draw`.
    of : {"auto", "search", "em"}
        "auto" draws EM's trace where there is one.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    PgmBayesError
        If the source has no such trace.

    Examples
    --------
    >>> graph = pb.hill_climb(pb.examples.asia().sample(2000, random_state=0))
    >>> pb.draw_trace(graph, "trace.png").axes[0].get_ylabel()
    'score (bic)'
    """
    check_choice("of", of, ("auto", "search", "em"))
    networks = networks_in(source)
    traces = [n.em_trace for n in networks if getattr(n, "em_trace", None) is not None]
    if of == "em" and not traces:
        raise PgmBayesError(
            "There is no trace of EM: it runs only with missing='em' and missing cells."
        )
    with chart(ax, 6.0, 3.6) as ax:
        if traces and of != "search":
            for trace in traces:
                marker = "o" if len(trace) < 40 else ""
                ax.plot(trace, color=palette.BLUE, marker=marker, markersize=3.5)
            ax.set(xlabel="iteration of EM", ylabel="log-likelihood plus log prior")
        else:
            _search_trace(networks[0] if isinstance(source, nx.Graph) else networks[0].graph, ax)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.grid(axis="y", color=palette.PALE, linewidth=0.6)
        return finish(ax, path)


def _search_trace(graph: nx.DiGraph, ax: Axes) -> None:
    history = search_history(graph)
    moves = history[history["move"] != "start"]
    first = moves["score"].iloc[0] - moves["gain"].iloc[0] if len(moves) else graph.graph["score"]
    scores = np.append(first, moves["score"])
    ax.plot(scores, color=palette.GREY, linewidth=0.9)
    ax.plot(np.maximum.accumulate(scores), color=palette.INK, linewidth=1.6, label="best so far")
    size = 4 if len(moves) < 150 else 2
    for move, marker in _MOVE_MARKERS.items():
        steps = np.flatnonzero(moves["move"] == move) + 1
        if len(steps):
            colour = _MOVE_COLOURS[move]
            ax.plot(steps, scores[steps], marker, color=colour, markersize=size, label=move)
    ax.set(xlabel="move", ylabel=f"score ({graph.graph.get('criterion', '')})")
    ax.legend(loc="lower right")


def draw_strengths(
    edges: pd.DataFrame,
    path: PathLike | None = None,
    *,
    threshold: float | str = "auto",
    ax: Axes | None = None,
) -> Figure:
    """Draw the bootstrap's strengths in order, and the cut that `consensus` makes.

    Parameters
    ----------
    edges : pandas.DataFrame
        From `bootstrap_edges`.
    path, ax
        As in `draw`.
    threshold : float or "auto"
        As in `consensus`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> edges = pb.bootstrap_edges(pb.examples.asia().sample(500, random_state=0), 20)
    >>> pb.draw_strengths(edges, "strengths.png").axes[0].get_xlabel()
    'share of resamples that join the pair'
    """
    cut, strong = strong_edges(edges, threshold)
    ordered = edges.sort_values(["strength", "direction"], ascending=False, kind="stable")
    pairs = (
        ordered[~ordered[["parent", "child"]].apply(frozenset, axis=1).duplicated()]
        if len(edges)
        else edges
    )
    is_kept = pairs.index.isin(strong.index)
    is_named = len(pairs) <= _MOST_NAMED_PAIRS
    labels = [
        f"{short(a, 20)} {'→' if direction >= 0.6 else '–'} {short(b, 20)}"
        for a, b, direction in pairs[["parent", "child", "direction"]].itertuples(index=False)
    ]
    n_nodes = len(nodes_of(edges))
    with chart(ax, 7.0, 1.4 + 0.2 * len(pairs) if is_named else 4.4) as ax:
        colours = np.where(is_kept, palette.BLUE, "#aab1b9")
        ax.barh(
            np.arange(len(pairs)) + 1, pairs["strength"], 0.7 if is_named else 1.0, color=colours
        )
        ax.axvline(cut, color=palette.RED, linestyle="dashed", label=f"the cut, {cut:.3g}")
        ax.set(
            xlim=(0, 1),
            ylim=(len(pairs) + 0.7, 0.3),
            xlabel="share of resamples that join the pair",
        )
        ax.set_title(
            f"{is_kept.sum():,} of {n_nodes * (n_nodes - 1) // 2:,} pairs are kept", fontsize=11
        )
        if is_named:
            ax.set_yticks(np.arange(len(pairs)) + 1, labels, fontsize=9)
        else:
            ax.set_ylabel("pairs that were ever joined, strongest first")
        ax.legend(loc="lower right")
        return finish(ax, path, families_for(labels if is_named else []))
