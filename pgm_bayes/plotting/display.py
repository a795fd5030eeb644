"""How networks, fitted classifiers and effects show as the last line of a notebook cell.

Text takes the notebook's own colours, and pictures bring a white card, so both themes work.
"""

import html
from collections.abc import Iterable
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pgm_bayes.causal.result import CausalEffect
from pgm_bayes.causal.wording import alternatives_in_words
from pgm_bayes.model.network import Network
from pgm_bayes.plotting.causal import draw_estimate, effect_scene
from pgm_bayes.plotting.draw import draw_for_screen
from pgm_bayes.plotting.explanations import draw_effects
from pgm_bayes.plotting.figures import data_address
from pgm_bayes.plotting.layout import Space
from pgm_bayes.runtime.html import NO_MATH

MOST_NODES, MOST_ARCS = 80, 250
_MOST_JOINED = 6
_CELL = Space(640.0, 520.0)
_LEAST_PIXELS_PER_INCH = 60  # Names of 12 points are then 10 pixels high.


def network_html(network: Network) -> str:
    """A network's size and its picture."""
    return _card("Network", _size(network), _picture(network, [network]))


def classifier_html(model: Any) -> str:
    """A fitted classifier's size, its picture, and how it read each column."""
    networks = model.networks_
    size = _size(networks[0]) if len(networks) == 1 else f"a mixture of {len(networks):,} networks"
    if (boosted := model.mixture_.pool.boosting) is not None:
        size = "naive Bayes" if len(networks) == 1 else size
        size += f" and {len(boosted.tables.tables):,} boosted tables"
    facts = f"predicts {model.target_} ({len(model.classes_):,} classes); {size}"
    if (exponent := model.mixture_.common_exponent) is not None:
        facts += f"; the attributes' tables are raised to the power {exponent:.2g}"
    schema = f"<details><summary>How each column was read</summary>{model.schema_._repr_html_()}</details>"
    body = _members(model) if hasattr(model, "members_") else _picture(model, networks)
    return _card(repr(model), facts, body + schema)


def effect_html(effect: CausalEffect) -> str:
    """An effect, what it rests on, and its pictures."""
    summary = effect.summary()
    cell = 'style="text-align:left;vertical-align:top;padding:3px 12px 3px 0"'

    def table(rows: Iterable[Iterable[str]]) -> str:
        lines = (
            f"<tr><th {cell}>{html.escape(heading)}</th>"
            + "".join(f"<td {cell}>{html.escape(text)}</td>" for text in texts)
            + "</tr>"
            for heading, *texts in rows
        )
        return f'<table style="margin-left:0;table-layout:auto">{"".join(lines)}</table>'

    body = table(summary.items())
    if len(effect.alternatives):
        alternatives = alternatives_in_words(effect).itertuples(index=False)
        body += table((f"If {directions}", *texts) for directions, *texts in alternatives)
    pictures = [_image(draw_estimate(effect), "The estimate")]
    if effect.adjusted_for or effect.mediators:
        pictures.append(_image(draw_estimate(effect, of="overlap"), "The overlap"))
    if len(effect_scene(effect).arcs) <= MOST_ARCS:
        pictures.append(_image(draw_for_screen(effect, _CELL), "The graph"))
    body += f'<div style="display:flex;flex-wrap:wrap;gap:8px">{"".join(pictures)}</div>'
    return f'<div class="{NO_MATH}"><p><b>{html.escape(str(summary.name))}</b></p>{body}</div>'


def _members(model: Any) -> str:
    """Who counts in an `AutoClassifier`, in words; and the effects in its star."""
    members = model.members_
    kinds = members[members["networks"] > 0].sort_values("weight", ascending=False, kind="stable")
    items = [
        f"<li><b>{weight:.0%}</b> {html.escape(name)}{f' ({n} networks)' if n > 1 else ''}. "
        f"{html.escape(assumes)}</li>"
        for name, n, weight, assumes in kinds[["networks", "weight", "assumes"]].itertuples()
    ]
    words = f"<p>Who counts, as judged on rows that they did not see:</p><ul>{''.join(items)}</ul>"
    joined = [
        f"<li><b>{effect:.2f}</b> {html.escape(name)}</li>"
        for name, effect in members["effect"].dropna().head(_MOST_JOINED).items()
    ]
    if joined:
        words += (
            "<p>Boosted tables add to trained naive Bayes. These columns act together, and "
            f"typically move the log-odds by so much:</p><ul>{''.join(joined)}</ul>"
        )
    has_effects = len(model.networks_[0].columns) > 1
    return words + (
        _image(draw_effects(model), "The effects of the attributes") if has_effects else ""
    )


def _size(network: Network) -> str:
    return repr(network).removeprefix("<Network: ").removesuffix(">")


def _card(heading: str, facts: str, body: str) -> str:
    return (
        f'<div class="{NO_MATH}"><p><b>{html.escape(heading)}</b>: '
        f"{html.escape(facts)}</p>{body}</div>"
    )


def _picture(source: Any, networks: list[Network]) -> str:
    first = networks[0]
    if len(first.columns) > MOST_NODES or sum(map(len, first.parents)) > MOST_ARCS:
        graph = first.graph
        busiest = sorted(graph, key=graph.degree, reverse=True)[:8]
        rows = [(node, graph.in_degree(node), graph.out_degree(node)) for node in busiest]
        frame = pd.DataFrame(rows, columns=["node", "parents", "children"])
        table = frame.to_html(index=False, border=0)
        return f"<p>Too large to show here; <code>pb.draw</code> draws it. The busiest nodes:</p>{table}"
    if len(networks) > 1 and first.super_parent is not None:
        note = "<p>The members differ in their super-parent. <code>pb.draw</code> shows more of them.</p>"
        return note + _picture(first, [first])
    return _image(draw_for_screen(source, _CELL), "The graph")


def _image(figure: Figure, description: str) -> str:
    """A picture shrinks to the cell's width while its text can be read, and then it scrolls."""
    least = figure.get_figwidth() * _LEAST_PIXELS_PER_INCH
    style = f"max-width:max(100%,{least:.0f}px);background:#fff;border-radius:6px"
    image = f'<img alt="{description}" style="{style}" src="{data_address(figure)}">'
    return f'<div style="max-height:900px;overflow:auto">{image}</div>'
