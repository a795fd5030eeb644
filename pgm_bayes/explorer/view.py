"""The explorer's state as `static/notebook.js` takes it."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from pgm_bayes.explorer import geometry
from pgm_bayes.explorer.actions import Actions
from pgm_bayes.explorer.exploration import Exploration
from pgm_bayes.explorer.items import disabled
from pgm_bayes.explorer.panel import MOST_STATES, Panel
from pgm_bayes.explorer.rules import arc_text
from pgm_bayes.explorer.state import State
from pgm_bayes.explorer.typed import box_text
from pgm_bayes.learning.search.local import START
from pgm_bayes.model.likelihood import Likelihood
from pgm_bayes.plotting.densities import rounded
from pgm_bayes.plotting.fonts import printable
from pgm_bayes.plotting.scene import Scene
from pgm_bayes.structures.independence import markov_blanket

MOST_ROWS, MOST_COLUMNS, _MOST_CELLS = 1000, 100, 3000
SEARCH_IS_RUNNING = "A search is running. Wait for it, or press Stop."


def describe(
    actions: Actions, scene: Scene, refusal: Exception | None, is_searching: bool
) -> dict[str, Any]:
    """All that can change with a click."""
    exploration, selected = actions.exploration, actions.selected
    state, scorer = exploration.state, exploration.scorer
    node = selected[0] if len(selected) == 1 else None
    has_table = len(selected) == 1 and state.network is not None and node in state.network.nodes
    order = list(state.graph)
    panel = Panel(exploration).items(selected)
    return {
        "nodes": _nodes(scene, state, selected, refusal),
        "arcs": _arcs(scene, state, selected, refusal),
        "selected": [order.index(name) for name in selected],
        "panel": [disabled(item, SEARCH_IS_RUNNING) for item in panel] if is_searching else panel,
        "table": _table(exploration, node, is_searching) if has_table else None,
        "remark": state.remark if refusal is None else str(refusal),
        "isRefused": refusal is not None,
        "isSearching": is_searching,
        "score": scorer and state.scores and f"{scorer.scoring.name} {state.scores.score:,.2f}",
        "obstacles": _obstacles(exploration, is_searching),
        "hasErrorBars": state.has_error_bars,
        "hasBars": bool(state.answers.marginals),
        "history": _history(state),
    }


def _obstacles(exploration: Exploration, is_searching: bool) -> dict[str, str]:
    """By action, why a tool cannot work now."""
    if is_searching:
        waiting = ("search", "tidy", "error_bars", "undo", "save", "step", "enter")
        return dict.fromkeys(waiting, SEARCH_IS_RUNNING)
    state = exploration.state
    return {
        "stop": "No search is running.",
        "undo": "" if exploration.undone else "There is nothing to undo.",
        "error_bars": "" if state.has_error_bars else state.why_no_error_bars,
    }


def _classes(style: str, marks: dict[str, bool]) -> str:
    return " ".join([style, *(mark for mark, holds in marks.items() if holds)])


def _nodes(
    scene: Scene, state: State, selected: tuple[Hashable, ...], refusal: Exception | None
) -> list[dict[str, Any]]:
    blanket = markov_blanket(state.acting_graph, *selected) if len(selected) == 1 else None
    schema = state.network.schema if state.network and state.answers.marginals else {}
    findings = state.findings
    found = []
    for name, node in scene.nodes.items():
        marks = {
            "selected": (name,) == selected,
            "blanket": blanket is not None and name in blanket,
            "faded": blanket is not None and name not in (*blanket, *selected),
            "fault": name in getattr(refusal, "nodes", ()),
        }
        entry = None
        if name in schema and (
            geometry.takes_typed_value(schema[name]) or schema[name].n_states > MOST_STATES
        ):
            has_value = name in findings and not isinstance(findings[name], Likelihood)
            entry = box_text(schema[name], findings[name]) if has_value else ""
        content = {"bars": list(map(vars, node.bars)), "density": geometry.density(node)}
        found.append({"classes": _classes(node.style, marks), "entry": entry, **content})
    return found


def _arcs(
    scene: Scene, state: State, selected: tuple[Hashable, ...], refusal: Exception | None
) -> list[str]:
    families = {*selected, *state.acting_graph.succ[selected[0]]} if len(selected) == 1 else None
    return [
        _classes(
            arc.style,
            {
                "selected": (arc.parent, arc.child) == selected,
                "faded": families is not None and arc.child not in families,
                "fault": (arc.parent, arc.child) in getattr(refusal, "arcs", ()),
            },
        )
        for arc in scene.arcs
    ]


def _table(exploration: Exploration, node: Hashable, is_searching: bool) -> dict[str, Any]:
    state = exploration.state
    network = state.answers.network if node in state.interventions else state.network
    assert network is not None
    at = network.core.number_of(node)
    table, conditional = network.tables[at], network.core.conditionals[at]
    parents = [network.columns[parent] for parent in conditional.scope]
    labels = conditional.labels[:MOST_COLUMNS]
    n_rows = min(MOST_ROWS, _MOST_CELLS // len(labels))
    rows = [
        {
            "setting": [printable(parent.states[code]) for parent, code in zip(parents, setting)],
            "entries": [rounded(value) for value in table[setting][:MOST_COLUMNS]],
        }
        for _, setting in zip(range(n_rows), np.ndindex(table.shape[:-1]))
    ]
    title = (
        f"{'Regression' if network.columns[at].kind == 'linear' else 'Table'} of {printable(node)}"
    )
    if node in state.interventions:
        title += ", as set by Do"
    if network.training == "discriminative":
        title += " (trained weights, not frequencies)"
    if len(rows) * len(labels) < table.size:
        title += ", in part; widget.network.cpt(node) gives all of it"
    return {
        "title": title,
        "node": list(state.graph).index(node),
        "parents": [printable(parent.name) for parent in parents],
        "labels": list(map(printable, labels)),
        "rows": rows,
        "obstacle": SEARCH_IS_RUNNING if is_searching else exploration.why_no_entries(node),
    }


def _history(state: State) -> dict[str, Any]:
    first = sum(row.move == START for row in state.history)
    text = "the start"
    if state.step > first:
        move, parent, child, gain, _ = state.history[state.step - 1]
        text = f"{move} {arc_text((parent, child))}, {gain:+,.2f}"
    return {"first": first, "last": len(state.history), "step": state.step, "text": text}
