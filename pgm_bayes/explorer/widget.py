"""The widget: actions come in from the browser, and a description of the view goes out."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import anywidget
import networkx as nx
import traitlets

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.explorer.panel import Panel
from pgm_bayes.explorer.scene import PlacedScene
from pgm_bayes.explorer.state import Exploration
from pgm_bayes.io.formats.graphml import write_graphml
from pgm_bayes.learning.search.local import START
from pgm_bayes.model.evidence import Given
from pgm_bayes.model.network import Network
from pgm_bayes.plotting.draw import paint_panels
from pgm_bayes.plotting.figures import FORMATS, finish, house_style, render
from pgm_bayes.runtime.atomic_write import PathLike, write_whole
from pgm_bayes.structures.independence import markov_blanket

_HERE = Path(__file__).parent


class Explorer(anywidget.AnyWidget):
    """What `explore` returns."""

    _esm = (_HERE / "explorer.js").read_text("utf-8")
    _css = (_HERE / "explorer.css").read_text("utf-8")
    # Apart, so that a click on a state sends neither the boxes nor the curves again.
    _boxes = traitlets.Dict().tag(sync=True)
    _curves = traitlets.List().tag(sync=True)  # type: ignore[var-annotated]
    _view = traitlets.Dict().tag(sync=True)

    def __init__(self, exploration: Exploration, height: int) -> None:
        super().__init__()
        self._exploration = exploration
        self._height = height
        self._turn = 0
        self._placed = PlacedScene(exploration.state)
        self._selected: tuple[Hashable, ...] = ()
        self._show()
        self.on_msg(lambda _widget, action, _buffers: self._act(*action))

    def __repr__(self) -> str:
        graph = self._exploration.state.graph
        return f"<Explorer: {len(graph):,} nodes, {graph.number_of_edges():,} arcs>"

    @property
    def graph(self) -> nx.DiGraph:
        """A copy of the graph on show."""
        return self._exploration.state.graph.copy()

    @property
    def network(self) -> Network | None:
        """The network on show; None for a graph with no data."""
        return self._exploration.state.network

    @property
    def score(self) -> float | None:
        """The graph's score; None with no data."""
        scores = self._exploration.state.scores
        return None if scores is None else scores.score

    @property
    def evidence(self) -> dict[Hashable, Any]:
        """A copy of the evidence, as `query` takes it. Assign a dict to change it."""
        return dict(self._exploration.state.evidence)

    @evidence.setter
    def evidence(self, given: Given) -> None:
        self._exploration.set_evidence(given)
        self._show()

    def save(self, path: PathLike) -> None:
        """Write the view, with its nodes where they are, as .svg, .png, .pdf or .graphml."""
        write_whole(path, self._file(Path(path).suffix.lower()[1:]))

    def _file(self, form: str) -> bytes:
        state = self._exploration.state
        scene = self._placed.scene_of(state)
        if form == "graphml":
            current = state.network and set(state.network.graph.edges) == set(state.graph.edges)
            source = state.network if current else state.graph
            return write_graphml(source, scene).encode("utf-8", "backslashreplace")
        if form not in FORMATS:
            raise PgmBayesError("A view is saved as .svg, .png, .pdf or .graphml.")
        with house_style():
            return render(finish(paint_panels([scene], None), None), form)

    def _act(self, *action: Any) -> None:
        """Do what the user asked, or show why not."""
        try:
            self._do(*action)
        except PgmBayesError as error:
            self._show(error)
        else:
            self._show()

    def _do(self, *action: Any) -> None:
        exploration = self._exploration
        state = self._exploration.state
        names = list(state.graph)
        match action:
            case "select", *numbers:
                self._selected = tuple(names[at] for at in numbers)
            case "bar", at, row if state.marginals:
                shown = self._placed.shown[names[at]]
                if self._placed.columns[names[at]].discrete and row < len(shown):
                    self._do("observe", at, int(shown[row]))
                else:
                    self._do("select", at)
            case "observe", at, code:
                column = self._placed.columns[names[at]]
                old = state.evidence.get(names[at])
                again = old is not None and column.code(old) == code
                exploration.observe(names[at], None if again else column.states[code])
            case "enter", at, text:
                column = self._placed.columns[names[at]]
                value = column.label_for(text.strip())
                if value == "":
                    value = None
                elif column.kind != "categorical" and not column.unit:
                    number = column.number(value)
                    value = value if number is None else number
                exploration.observe(names[at], value)
            case "clear", at:
                exploration.observe(names[at], None)
            case ("clear",):
                exploration.set_evidence({})
            case "change", move, parent, child:
                exploration.change(move, names[parent], names[child])
            case "rule", rule, parent, child:
                exploration.toggle_rule(rule, names[parent], names[child])
            case "search", method:
                exploration.search(method)
            case "step", step:
                exploration.go_to_step(step)
            case "member", member:
                exploration.show_member(member)
            case ("tidy",):
                exploration.tidy()
            case ("undo",):
                exploration.undo()
            case "save", form:
                self.send({"name": f"network.{form}", "text": self._file(form).decode()})

    def _show(self, refusal: PgmBayesError | None = None) -> None:
        state = self._exploration.state
        if self._placed.laid_out_for is not state.laid_out_for:
            self._placed = PlacedScene(state)
        selected = self._selected
        arc_is_gone = len(selected) == 2 and not state.graph.has_edge(*selected)
        if arc_is_gone or not set(selected) <= set(state.graph):
            self._selected = selected = ()
        scene = self._placed.scene_of(state)
        panel = Panel(self._exploration)
        blanket = markov_blanket(state.graph, *selected) if len(selected) == 1 else None
        nodes, arcs, curves = [], [], []
        for name, node in scene.nodes.items():
            marks = {
                "selected": (name,) == selected,
                "blanket": blanket is not None and name in blanket,
                "faded": blanket is not None and name not in (*blanket, *selected),
                "fault": name in getattr(refusal, "nodes", ()),
            }
            bars = [[bar.label, bar.text, bar.share] for bar in node.bars]
            nodes.append([_classes(node.style, marks), bars])
        for arc in scene.arcs:
            ends = arc.parent, arc.child
            marks = {
                "selected": ends == selected,
                "pinned": ends in state.pinned,
                "faded": blanket is not None
                and arc.child != selected[0]
                and not state.graph.has_edge(selected[0], arc.child),
                "fault": ends in getattr(refusal, "arcs", ()),
            }
            arcs.append(_classes(arc.style, marks))
            curves.append(self._placed.curve(arc) | {"ends": [panel.number[end] for end in ends]})
        for at, sign in self._placed.signs(scene).items():
            curves[at]["sign"] = sign
        self._turn += 1
        view = {"nodes": nodes, "arcs": arcs, "panel": panel.items(selected)}
        view["densities"] = [self._placed.density(node) for node in scene.nodes.values()]
        with self.hold_sync():
            self._boxes = self._placed.boxes
            self._curves = curves
            self._view = view | self._status(refusal)

    def _status(self, refusal: PgmBayesError | None) -> dict[str, Any]:
        state, scorer = self._exploration.state, self._exploration.scorer
        first = sum(row.move == START for row in state.history)
        step = "the start"
        if state.step > first:
            move, parent, child, gain, _ = state.history[state.step - 1]
            step = f"{move} {parent} → {child}, {gain:+,.2f}"
        return {
            "turn": self._turn,
            "height": self._height,
            "remark": state.remark if refusal is None else str(refusal),
            "refused": refusal is not None,
            "score": scorer and f"{scorer.scoring.name} {self.score:,.2f}",
            "can_undo": bool(self._exploration.undone),
            "history": [first, len(state.history), state.step, step],
            # With no data, the tables are those of the last graph alone.
            "stale": scorer is None and state.step < len(state.history),
        }


def _classes(style: str, marks: dict[str, bool]) -> str:
    return " ".join([style, *(mark for mark, holds in marks.items() if holds)])
