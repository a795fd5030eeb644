"""The explorer's picture: the scenes of `draw`, with nodes that keep their places between edits."""

import copy
from collections.abc import Hashable
from typing import Any

import numpy as np

from pgm_bayes.explorer.state import State
from pgm_bayes.plotting import scene as sizes
from pgm_bayes.plotting import signs, views
from pgm_bayes.plotting.densities import density_key
from pgm_bayes.plotting.figures import house_style
from pgm_bayes.plotting.fonts import families_for
from pgm_bayes.plotting.layout import Space, check_size, lay_out
from pgm_bayes.plotting.routing import route
from pgm_bayes.plotting.scene import Arc, Node, Scene
from pgm_bayes.runtime.arrays import Array

_WINDOW_ASPECT = Space(800.0, 400.0)


class PlacedScene:
    """A laid-out scene, on which other graphs over the same nodes can be shown."""

    def __init__(self, state: State) -> None:
        self.laid_out_for = state.laid_out_for
        self.scene = views.structure(state.laid_out_for)
        self.columns = {} if state.network is None or not state.marginals else state.network.schema
        self.shown = {name: views.likeliest(state.marginals[name]) for name in self.columns}
        self._fill(self.scene, state, {})
        check_size(self.scene)
        with house_style():
            self.scene.measure(families_for(self.scene.texts(), quiet=True))
        lay_out(self.scene, _WINDOW_ASPECT)
        self.boxes = self._boxes()
        self._curves = {(arc.parent, arc.child): arc for arc in self.scene.arcs}
        self._signed: list[tuple[Hashable, Hashable, str]] = []
        self._marks: dict[int, dict[str, Any]] = {}

    def scene_of(self, state: State) -> Scene:
        """The state's arcs, evidence and posteriors, on these places."""
        scene = copy.copy(self.scene)
        current = views.structure(state.graph)
        scene.nodes = {name: copy.copy(node) for name, node in scene.nodes.items()}
        scene.arcs, scene.key = current.arcs, current.key
        if new := [arc for arc in scene.arcs if (arc.parent, arc.child) not in self._curves]:
            route(scene, new)
            self._curves |= {(arc.parent, arc.child): arc for arc in new}
        for arc in scene.arcs:
            curve = self._curves[arc.parent, arc.child]
            arc.points, arc.tip = curve.points, curve.tip
        self._fill(scene, state, state.evidence)
        for name, node in scene.nodes.items():
            for bar, measured in zip(node.bars, self.scene.nodes[name].bars):
                if bar.share is not None:
                    bar.label = measured.label
        if state.evidence:
            scene.key.append(views.EVIDENCE_KEY)
        scene.key += density_key(scene)
        return scene

    def _fill(self, scene: Scene, state: State, evidence: dict[Hashable, Any]) -> None:
        if state.marginals:
            for name, shown in self.shown.items():
                node = scene.nodes[name]
                views.fill(node, state.marginals[name], self.columns[name], name in evidence, shown)
                node.density = state.densities.get(name)

    def _boxes(self) -> dict[str, Any]:
        """What never moves, for the browser, whose y runs downward."""
        scene = self.scene
        return {
            "width": scene.width,
            "height": scene.height,
            "font": [scene.families, sizes.NAME_SIZE, sizes.SMALL_SIZE],
            "nodes": [self._box(node) for node in scene.nodes.values()],
        }

    def _box(self, node: Node) -> dict[str, Any]:
        left, top = node.left, node.top
        box = {
            "name": str(node.name),
            "at": [left, self.scene.height - top, node.width, node.height],
            "header": node.header_height,
            "lines": [[line, top - y] for line, y in zip(node.lines, node.line_heights())],
            "rows": [top - y for y in node.bar_heights()],
        }
        if node.bars:
            start, length = self.scene.track(node)
            box["track"] = [start - left, length, sizes.BAR_PITCH, sizes.PADDING]
        if node.density:
            plot = node.plot()
            box["plot"] = [plot.left - left, top - plot.bottom, plot.width, sizes.AXIS_SIZE]
        return box

    def density(self, node: Node) -> dict[str, Any] | None:
        """A node's curves as SVG path data, from the left end of their axis."""
        if node.density is None:
            return None
        plot = node.plot()
        paths = {}
        for style, points in node.density.curves.items():
            closed = np.vstack([(0, 0), points, (1, 0)]) if style == "exact" else points
            paths[style] = _path(closed * (plot.width, -plot.height))
        return {"paths": paths, "ends": node.density.ends}

    def signs(self, scene: Scene) -> dict[int, dict[str, Any]]:
        """By arc number, the mark of its sign."""
        signed = [(arc.parent, arc.child, arc.sign) for arc in scene.arcs]
        if signed == self._signed:  # Placing marks takes longer than answering a question.
            return self._marks
        marks = {}
        for at, (x, y) in signs.sign_places(scene).items():
            sign = scene.arcs[at].sign
            marks[at] = {
                "name": sign,
                "meaning": signs.MEANINGS[sign],
                "at": [round(float(x), 1), round(float(scene.height - y), 1), signs.RADIUS],
                "strokes": "".join(_path(stroke * (1, -1)) for stroke in signs.STROKES[sign]),
            }
        self._signed, self._marks = signed, marks
        return marks

    def curve(self, arc: Arc) -> dict[str, Any]:
        """An arc as SVG path data."""

        def text(points: Array) -> list[str]:
            return [f"{x:.1f},{self.scene.height - y:.1f}" for x, y in points.tolist()]

        first, *rest = text(arc.points)
        return {
            "line": f"M{first}C{' '.join(rest)}",
            "head": f"M{' '.join(text(arc.head()))}Z",
            "width": round(arc.width, 2),
        }


def _path(points: Array) -> str:
    return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())
