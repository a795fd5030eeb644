"""The explorer's side panel, as plain items that the browser shows as text.

An action is a list: the name of one of the widget's actions, then numbers of nodes and states.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import networkx as nx
import numpy as np

from pgm_bayes.explorer.state import Exploration
from pgm_bayes.plotting.densities import figures
from pgm_bayes.plotting.fonts import printable
from pgm_bayes.plotting.signs import MEANINGS, SIGNS
from pgm_bayes.plotting.views import percentage
from pgm_bayes.structures.equivalence import Arc
from pgm_bayes.structures.independence import markov_blanket

Item = dict[str, Any]
MOST_ROWS, MOST_COLUMNS = 100, 30
_KEYS = (
    "Arrows select a node, and 1 to 8 observe its states. Shift and arrows pan; + and − zoom; "
    "0 fits; / finds; Esc lets go; Ctrl+Z undoes."
)
_EDITING = "Drag from a node's name to another node to add an arc. Click an arc to change it."
_LINEAR = (
    "Select a continuous node to type its value. A filled curve is its density, a grey one its "
    "density without evidence, and a dashed one a normal approximation. On an arc, + or − is the "
    "sign of the slope, and ± a sign that varies with the discrete parents."
)


def _heading(text: Any) -> Item:
    return {"heading": printable(text)}


def _row(text: Any, figure: str = "", /, **buttons: list[Any]) -> Item:
    return {"text": printable(text), "figure": figure, "buttons": list(buttons.items())}


def _gain(value: float) -> str:
    return f"{round(value, 2) + 0.0:+,.2f}" if math.isfinite(value) else ""


class Panel:
    """The items for an exploration's present state."""

    def __init__(self, exploration: Exploration) -> None:
        self.exploration = exploration
        self.state = exploration.state
        self.number = {name: at for at, name in enumerate(self.state.graph)}

    def items(self, selected: tuple[Hashable, ...]) -> list[Item]:
        """For no selection, a node, or an arc."""
        if len(selected) == 2:
            return list(self._arc(*selected))
        return list(self._node(*selected) if selected else self._overview())

    def _overview(self) -> Iterator[Item]:
        state = self.state
        members = self.exploration.members
        if len(members) > 1:
            labels = [f"Member {at + 1} of {len(members)}" for at in range(len(members))]
            options = [(label, ["member", at]) for at, label in enumerate(labels)]
            yield {"choice": labels[state.member], "options": options}
            yield {"note": "The bars are this member's own posteriors, not the mixture's."}
        if state.network is not None:
            yield _heading("Evidence")
            for node, value in state.evidence.items():
                yield _row(f"{node} = {value}", Clear=["clear", self.number[node]])
            if state.evidence:
                p = state.network.probability(state.evidence) if state.marginals else math.nan
                schema = state.network.schema
                is_density = any(not schema[node].discrete for node in state.evidence)
                yield _row(
                    "Density" if is_density else "Probability",
                    f"{p:.4g}",
                    **{"Clear all": ["clear"]},
                )
            else:
                yield {"note": "Click a state to observe it, and again to clear it."}
            if state.network.is_linear:
                yield {"note": _LINEAR}
        if state.scores is not None:
            yield _heading("Best moves")
            for move, parent, child, gain in state.scores.offers:
                action = ["change", move, self.number[parent], self.number[child]]
                yield _row(f"{parent} → {child}", _gain(gain), **{move.title(): action})
            yield {"note": _EDITING}
            if state.pinned or state.forbidden:
                yield _heading("Rules")
            for rule, undo in (("pinned", "Unpin"), ("forbidden", "Allow")):
                for arc in sorted(getattr(state, rule), key=self._ends):
                    action = ["rule", rule, *self._ends(arc)]
                    yield _row(f"{arc[0]} → {arc[1]}", rule, **{undo: action})
        yield _heading("Keys")
        yield {"note": _KEYS}

    def _node(self, node: Hashable) -> Iterator[Item]:
        state = self.state
        at = self.number[node]
        yield _heading(node)
        if node in state.marginals:
            yield from self._posterior(node)
        blanket = markov_blanket(state.graph, node)
        yield _heading("Markov blanket")
        links = self._links(name for name in self.number if name in blanket)
        yield {"links": links} if links else {"note": "It is empty."}
        if state.scores is not None and node in state.scores.gains:
            yield _heading("Arcs")
            for arc in (*state.graph.in_edges(node), *state.graph.out_edges(node)):
                yield _row(f"{arc[0]} → {arc[1]}", Edit=["select", *self._ends(arc)])
            gains = state.scores.gains[node]
            below = nx.descendants(state.graph, node)
            others = [name for name in gains if name != node and name not in state.graph.pred[node]]
            scorer = self.exploration.scorer
            assert scorer is not None
            others = [name for name in others if not scorer.is_continuous_to_discrete(name, node)]
            others.sort(key=lambda name: (name in below, -gains[name]))
            labels = [
                f"{printable(n)}  {'(cycle)' if n in below else _gain(gains[n])}" for n in others
            ]
            adding = [["change", "add", self.number[name], at] for name in others]
            barring = [(printable(n), ["rule", "forbidden", self.number[n], at]) for n in others]
            yield {"choice": "Add a parent…", "options": list(zip(labels, adding))}
            yield {"choice": "Forbid a parent…", "options": barring}
        if state.network is not None and node in state.network.nodes:
            yield from self._table(node)

    def _posterior(self, node: Hashable) -> Iterator[Item]:
        assert self.state.network is not None
        at = self.number[node]
        column = self.state.network.schema[node]
        if column.kind == "linear":
            is_observed = node in self.state.evidence
            buttons = {"Clear": ["clear", at]} if is_observed else {}
            for bar in figures(column, self.state.marginals[node], is_observed):
                yield _row(bar.label, bar.text, **buttons)
            yield {"entry": "Observe a value; blank clears", "action": ["enter", at]}
            return
        observed = column.code(self.state.evidence[node]) if node in self.state.evidence else None
        for code, (label, value) in enumerate(self.state.marginals[node].head(MOST_ROWS).items()):
            if column.discrete:
                verb = "Clear" if code == observed else "Observe"
                yield _row(label, percentage(value), **{verb: ["observe", at, code]})
            else:
                yield _row(label, f"{value:.4g}")
        if column.kind != "categorical" or column.n_states > MOST_ROWS:
            yield {"entry": "Observe a value; blank clears", "action": ["enter", at]}

    def _table(self, node: Hashable) -> Iterator[Item]:
        network = self.state.network
        assert network is not None
        at = network.number_of(node)
        column = network.columns[at]
        table = network.tables[at]
        conditional = network.conditionals[at]
        parents = [network.columns[parent] for parent in conditional.scope]
        labels = conditional.labels[:MOST_COLUMNS]
        rows = [[*(printable(parent.name) for parent in parents), *map(printable, labels)]]
        for _, setting in zip(range(MOST_ROWS), np.ndindex(table.shape[:-1])):
            given = [printable(parent.states[code]) for parent, code in zip(parents, setting)]
            rows.append([*given, *(f"{value:.4g}" for value in table[setting][:MOST_COLUMNS])])
        yield _heading("Regression" if column.kind == "linear" else "Table")
        yield {"table": rows, "n_parents": len(parents)}
        if (len(rows) - 1) * len(labels) < table.size:
            yield {"note": "This is a part; widget.network.cpt(node) gives all of it."}

    def _arc(self, parent: Hashable, child: Hashable) -> Iterator[Item]:
        scores = self.state.scores
        ends = self._ends((parent, child))
        yield _heading(f"{parent} → {child}")
        attributes = self.state.graph.edges[parent, child]
        if self.state.graph.graph.get("numeric") == "linear" and attributes.get("sign") in SIGNS:
            yield _row(MEANINGS[SIGNS[attributes["sign"]]].capitalize())
        if scores is not None:
            removing = scores.gains[child][parent]
            yield _row("Without it", _gain(removing), Remove=["change", "remove", *ends])
            reversing = removing + scores.gains[parent][child]
            yield _row("The other way", _gain(reversing), Reverse=["change", "reverse", *ends])
            pin = "Unpin" if (parent, child) in self.state.pinned else "Pin"
            buttons = {pin: ["rule", "pinned", *ends], "Forbid": ["rule", "forbidden", *ends]}
            yield _row("In a search", **buttons)
        elif (strength := attributes.get("strength")) is not None:
            figure = f"{strength:,.2f}" if isinstance(strength, float) else str(strength)
            yield _row("Strength", figure)
        yield {"links": self._links((parent, child))}

    def _links(self, nodes: Iterable[Hashable]) -> list[tuple[str, list[Any]]]:
        return [(printable(node), ["select", self.number[node]]) for node in nodes]

    def _ends(self, arc: Arc) -> list[int]:
        return [self.number[end] for end in arc]
