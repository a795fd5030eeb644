"""How networks and fitted classifiers show as the last line of a notebook cell.

Text takes the notebook's own colours, and pictures bring a white card, so both themes work.
"""

import html
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pgm_bayes.model.network import Network
from pgm_bayes.plotting.draw import draw
from pgm_bayes.plotting.explanations import draw_effects
from pgm_bayes.plotting.figures import data_address
from pgm_bayes.runtime.html import NO_MATH

MOST_NODES, MOST_ARCS = 80, 250


def network_html(network: Network) -> str:
    """A network's size and its picture."""
    return _card("Network", _size(network), _picture(network, [network]))


def classifier_html(model: Any) -> str:
    """A fitted classifier's size, its picture, and how it read each column."""
    networks = model.networks_
    size = _size(networks[0]) if len(networks) == 1 else f"a mixture of {len(networks):,} networks"
    facts = f"predicts {model.target_} ({len(model.classes_):,} classes); {size}"
    schema = f"<details><summary>How each column was read</summary>{model.schema_._repr_html_()}</details>"
    body = _members(model) if hasattr(model, "members_") else _picture(model, networks)
    return _card(repr(model), facts, body + schema)


def _members(model: Any) -> str:
    """Who counts in an `AutoClassifier`, in words; and the effects in its star."""
    members = model.members_.sort_values("weight", ascending=False, kind="stable")
    items = [
        f"<li><b>{weight:.0%}</b> {html.escape(name)}{f' ({n} networks)' if n > 1 else ''}. "
        f"{html.escape(assumes)}</li>"
        for name, n, weight, assumes in members.itertuples()
    ]
    words = f"<p>Who counts, as judged on rows that they did not see:</p><ul>{''.join(items)}</ul>"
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
    return _image(draw(source), "The graph")


def _image(figure: Figure, description: str) -> str:
    style = "max-width:100%;max-height:720px;background:#fff;border-radius:6px"
    return f'<img alt="{description}" style="{style}" src="{data_address(figure)}">'
