"""The widget: messages come in from the browser, and a description of the view goes out."""

import base64
import threading
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import anywidget
import networkx as nx
import traitlets

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.explorer.actions import Actions
from pgm_bayes.explorer.background import Background
from pgm_bayes.explorer.exploration import Exploration
from pgm_bayes.explorer.exports import view_file
from pgm_bayes.explorer.items import Message
from pgm_bayes.explorer.scripts import bundle, static_text
from pgm_bayes.explorer.view import describe
from pgm_bayes.model.evidence.labelled import Given
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.atomic_write import PathLike, write_whole

# A larger graph is slow to paint, and cannot be read in a cell.
_MOST_STILL_NODES = 80


class Explorer(anywidget.AnyWidget):
    """What `explore` returns."""

    _esm = bundle("notebook.js")
    _css = static_text("explorer.css")
    # Apart, so that a click on a state sends neither the boxes nor the curves again.
    _boxes = traitlets.Dict().tag(sync=True)
    _curves = traitlets.List().tag(sync=True)  # type: ignore[var-annotated]
    _view = traitlets.Dict().tag(sync=True)

    def __init__(self, exploration: Exploration, height: int) -> None:
        super().__init__()
        self._exploration = exploration
        self._actions = Actions(exploration)
        self._height = height
        self._turn = 0
        self._search: Background | None = None
        self._lock = threading.RLock()  # A search ends on a thread of its own.
        self._show()
        self.on_msg(lambda _widget, message, _buffers: self._attempt(partial(self._do, message)))

    def __repr__(self) -> str:
        graph = self._exploration.state.graph
        return f"<Explorer: {len(graph):,} nodes, {graph.number_of_edges():,} arcs>"

    def _ipython_display_(self) -> None:
        """Show the widget, and a still picture for readers with no kernel. A live view hides that."""
        from IPython.display import display

        data, metadata = self._repr_mimebundle_() or ({}, {})
        display(data, metadata=metadata, raw=True)
        if len(self._exploration.state.graph) <= _MOST_STILL_NODES:
            picture = base64.b64encode(self._file("png", 90)).decode()
            html = static_text("still.html").replace("NAME", self._still_class)
            display({"text/html": html.replace("PICTURE", picture), "text/plain": ""}, raw=True)

    @property
    def graph(self) -> nx.DiGraph:
        """A copy of the graph on show."""
        return self._exploration.state.graph.copy()

    @property
    def network(self) -> Network | None:
        """The network on show, after its interventions; None for a graph with no data."""
        return self._exploration.state.answers.network

    @property
    def score(self) -> float | None:
        """The graph's score; None with no data."""
        scores = self._exploration.state.scores
        return None if scores is None else scores.score

    @property
    def evidence(self) -> dict[Hashable, Any]:
        """A copy of what is seen, as `query` takes it. Assign a dict or a row to change it."""
        return dict(self._exploration.state.evidence)

    @evidence.setter
    def evidence(self, given: Given) -> None:
        with self._lock:
            self._exploration.set_findings(given, self.interventions)
            self._show()

    @property
    def interventions(self) -> dict[Hashable, Any]:
        """A copy of what is done, as `do` takes it. Assign a dict to change it."""
        return dict(self._exploration.state.interventions)

    @interventions.setter
    def interventions(self, values: Mapping[Hashable, Any]) -> None:
        with self._lock:
            seen = {node: value for node, value in self.evidence.items() if node not in values}
            self._exploration.set_findings(seen, values)
            self._show()

    def save(self, path: PathLike) -> None:
        """Write the view, with its nodes where they are, as .svg, .png, .pdf or .graphml."""
        write_whole(path, self._file(Path(path).suffix.lower()[1:]))

    @property
    def _still_class(self) -> str:
        return f"pgm-bayes-{self.model_id}"

    def _file(self, form: str, dpi: float = 200) -> bytes:
        state = self._exploration.state
        return view_file(state, self._actions.placed.scene_of(state), form, dpi)

    def _attempt(self, change: Callable[[], None]) -> None:
        """Make a change, or show why not. The browser always gets an answer."""
        with self._lock:
            try:
                change()
                self._show()
            except PgmBayesError as error:
                self._show(error)
            except KeyboardInterrupt:
                self._show(PgmBayesError("Interrupted."))
            except Exception as error:
                self._show(PgmBayesError(f"That failed with {type(error).__name__}: {error}"))
                raise

    def _do(self, message: Message) -> None:
        arguments = dict(message)
        action = arguments.pop("action")
        if action == "stop":
            if self._search:
                self._search.stop()
        elif self._search and action != "select":
            raise PgmBayesError("A search is running. Wait for it, or press Stop.")
        elif action == "search":
            work = partial(self._exploration.search, **arguments)
            self._search = Background(work, self._report, self._end_search)
        elif action == "save":
            name = f"network.{arguments['form']}"
            self.send({"kind": "file", "name": name}, [self._file(**arguments)])
        else:
            getattr(self._actions, action)(**arguments)

    def _report(self, text: str) -> None:
        self.send({"kind": "progress", "text": text})

    def _end_search(self, found: nx.DiGraph, error: Exception | None) -> None:
        def adopt() -> None:
            self._search = None
            if error is not None:
                raise error
            self._exploration.adopt(found)

        self._attempt(adopt)

    def _show(self, refusal: PgmBayesError | None = None) -> None:
        placed = self._actions.placed
        scene = placed.scene_of(self._exploration.state)
        view = describe(self._actions, scene, refusal)
        self._turn += 1
        view |= {"turn": self._turn, "height": self._height, "stillClass": self._still_class}
        view["isSearching"] = self._search is not None
        with self.hold_sync():
            self._boxes = placed.boxes
            self._curves = placed.curves(scene)
            self._view = view
