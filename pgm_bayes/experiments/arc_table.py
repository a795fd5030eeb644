"""A graph's arcs as a table for a paper, with one row for each pair of nodes."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.errors import check_choice, check_number
from pgm_bayes.experiments.text_tables import SUFFIXES, Cell, TextTable, as_latex, as_markdown
from pgm_bayes.io.tables.write_csv import csv_text
from pgm_bayes.learning.search.consensus import EDGE_COLUMNS, check_edges, nodes_of
from pgm_bayes.model.mixture import networks_in
from pgm_bayes.plotting import views
from pgm_bayes.plotting.appearance import Names, display_names
from pgm_bayes.plotting.signs import SYMBOLS
from pgm_bayes.structures.dags import arc_frequencies, as_graph

_LINKS = {True: "→", False: "—"}


def arc_table(
    source: Any, form: str | None = None, *, names: Names = None, digits: int = 2
) -> pd.DataFrame | str:
    """List the arcs, strongest first, with one row for each pair of nodes.

    Parameters
    ----------
    source : networkx.DiGraph, Network, fitted classifier or the table from `bootstrap_edges`
        For a mixture, strengths and directions are shares of its members.
    form : {"markdown", "latex", "csv"}, optional
        Give text in this form, and not a DataFrame. The LaTeX needs no package.
    names : dict, optional
        The name to show for a node, as in `draw`.
    digits : int
        The decimals in text.

    Returns
    -------
    pandas.DataFrame or str
        "from", "link" and "to". The link is → where `draw` shows an arrow, and — where it shows a
        plain line. Then come "strength", "direction" and the slope's "sign", where arcs have them.
        "direction" is the share that ran from "from" to "to".

    Examples
    --------
    >>> print(pb.arc_table(pb.cpdag([("a", "b")]), "markdown", names={"a": "Age"}))
    | from | link | to |
    | --- | --- | --- |
    | Age | — | b |
    """
    if form is not None:
        check_choice("form", form, SUFFIXES)
    check_number("digits", digits, 0, whole=True)
    graph = _one_arc_a_pair(source)
    shown = display_names(graph.nodes, names)
    rows = [
        (
            shown.get(arc.parent, arc.parent),
            _LINKS[arc.directed],
            shown.get(arc.child, arc.child),
            *(graph.edges[arc.parent, arc.child].get(key) for key in ("strength", "direction")),
            SYMBOLS.get(arc.sign, ""),
        )
        for arc in views.structure(graph).arcs
    ]
    table = pd.DataFrame(rows, columns=["from", "link", "to", "strength", "direction", "sign"])
    for figure in ("strength", "direction"):
        table[figure] = pd.to_numeric(table[figure], errors="coerce").astype(float)
    table = table.sort_values("strength", ascending=False, kind="stable", ignore_index=True)
    unused = [figure for figure in ("strength", "direction") if table[figure].isna().all()]
    table = table.drop(columns=unused if table["sign"].any() else [*unused, "sign"])
    return table if form is None else _as_text(table, form, digits)


def _one_arc_a_pair(source: Any) -> nx.DiGraph:
    """The graph; or for shares of many graphs, each pair the way that most of them ran it."""
    graph = nx.DiGraph()
    if isinstance(source, pd.DataFrame):
        check_edges(source)
        graph.add_nodes_from(nodes_of(source))
        votes = list(source[EDGE_COLUMNS].itertuples(index=False))
    else:
        members = [as_graph(network) for network in networks_in(source)]
        if len(members) == 1:
            return members[0]
        frequencies = arc_frequencies(members)
        graph.add_nodes_from(frequencies)
        shares = nx.get_edge_attributes(frequencies, "frequency")
        totals = {(a, b): share + shares.get((b, a), 0) for (a, b), share in shares.items()}
        votes = [(*arc, total, shares[arc] / total) for arc, total in totals.items()]
    for parent, child, strength, direction in votes:
        if direction < 0.5:
            parent, child, direction = child, parent, 1 - direction
        if not graph.has_edge(child, parent):
            graph.add_edges_from([(parent, child, {"strength": strength, "direction": direction})])
    return graph


def _as_text(table: pd.DataFrame, form: str, digits: int) -> str:
    if form == "csv":
        return csv_text(table.round({"strength": digits, "direction": digits}))
    cells = table.astype(object)
    for figure in table.columns.intersection(["strength", "direction"]):
        texts = ["--" if np.isnan(value) else f"{value:.{digits}f}" for value in table[figure]]
        cells[figure] = pd.Series(list(map(Cell, texts)), dtype=object)
    text_table = TextTable(list(table), list(cells.itertuples(index=False)))
    return as_markdown(text_table) if form == "markdown" else as_latex(text_table)
