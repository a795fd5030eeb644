"""A laid-out scene as `static/drawing.js` takes it: in pixels, with y downward."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.plotting import palette, signs
from pgm_bayes.plotting import scene as sizes
from pgm_bayes.plotting.fonts import largest_fit, text_width
from pgm_bayes.plotting.scene import Arc, Box, Node, Scene
from pgm_bayes.runtime.arrays import Array

_LARGEST_NAME = 34.0
_LETTERS_ACROSS = 60  # The key's size is at least this share of the picture, to be read from afar.


def boxes(scene: Scene, columns: Mapping[Hashable, Column]) -> dict[str, Any]:
    """What does not change with evidence or with edits."""
    found = {
        "width": scene.width,
        "height": scene.height,
        "families": scene.families,
        "nameSize": sizes.NAME_SIZE,
        "smallSize": sizes.SMALL_SIZE,
        "nodes": [_box(scene, node, columns.get(name)) for name, node in scene.nodes.items()],
    }
    if scene.frame:
        found["frame"] = _rectangle(scene, scene.frame)
    found["bands"] = [_rectangle(scene, band) for band in scene.bands]
    found["key"] = key = _group_key(scene)
    if key:
        found["height"] = key[-1]["y"] + 1.5 * key[-1]["size"]
    return found


def _rectangle(scene: Scene, box: Box) -> dict[str, float]:
    top = scene.height - box.bottom - box.height
    return {"x": box.left, "y": top, "width": box.width, "height": box.height}


def _group_key(scene: Scene) -> list[dict[str, Any]]:
    """The groups' colours and names, in rows below the picture."""
    entries: list[dict[str, Any]] = []
    size = max(sizes.NAME_SIZE, max(scene.width, 1.5 * scene.height) / _LETTERS_ACROSS)
    x, y = size, scene.height + size
    for (_, colour), text in zip(palette.GROUPS, scene.groups):
        width = 4 * size + text_width(text, scene.families, size)
        if entries and x + width > scene.width:
            x, y = size, y + 1.7 * size
        entries.append({"x": x, "y": y, "size": size, "text": text, "colour": colour})
        x += width
    return entries


def takes_typed_value(column: Column) -> bool:
    """Whether a digit starts a value of the column. If not, a digit picks a state by its place."""
    return column.kind != "categorical" or any(str(state)[:1].isdigit() for state in column.states)


def _box(scene: Scene, node: Node, column: Column | None) -> dict[str, Any]:
    box: dict[str, Any] = {
        "name": str(node.name),
        "displayName": node.display_name,
        "colour": None if node.group is None else palette.GROUPS[node.group][1],
        "x": node.left,
        "y": scene.height - node.top,
        "width": node.width,
        "height": node.height,
        "header": node.header_height,
        "lines": [
            {"text": text, "y": node.top - y} for text, y in zip(node.lines, node.line_heights())
        ],
        "rows": [node.top - y for y in node.bar_heights()],
        "isTyped": column is not None and takes_typed_value(column),
    }
    if node.bars:
        lines, size = largest_fit(node.title, scene.families, node.width, node.height)
        box["large"] = {"lines": lines, "size": round(min(size, _LARGEST_NAME), 1)}
        start, length = scene.track(node)
        box["track"] = {
            "start": start - node.left,
            "length": length,
            "pitch": sizes.BAR_PITCH,
            "padding": sizes.PADDING,
        }
    if node.density:
        plot = node.plot()
        place = {"x": plot.left - node.left, "y": node.top - plot.bottom}
        box["plot"] = place | {"width": plot.width, "size": sizes.AXIS_SIZE}
    return box


def density(node: Node) -> dict[str, Any] | None:
    """A node's curves as SVG path data, from the left end of their axis."""
    if node.density is None:
        return None
    plot = node.plot()
    paths = {}
    for style, points in node.density.curves.items():
        closed = np.vstack([(0, 0), points, (1, 0)]) if style == "exact" else points
        paths[style] = _path(closed * (plot.width, -plot.height))
    return {"paths": paths, "ends": node.density.ends}


def curves(scene: Scene) -> list[dict[str, Any]]:
    """Each arc as SVG path data, with its sign or its label."""
    number = {name: at for at, name in enumerate(scene.nodes)}
    found = [
        _curve(scene, arc) | {"parent": number[arc.parent], "child": number[arc.child]}
        for arc in scene.arcs
    ]
    for at, (x, y) in signs.sign_places(scene).items():
        arc = scene.arcs[at]
        place = {"x": round(float(x), 1), "y": round(float(scene.height - y), 1)}
        if arc.label:
            found[at]["label"] = place | {"text": arc.label}
            continue
        strokes = "".join(_path(stroke * (1, -1)) for stroke in signs.STROKES[arc.sign])
        mark = {"name": arc.sign, "meaning": signs.MEANINGS[arc.sign], "strokes": strokes}
        found[at]["sign"] = place | mark | {"radius": signs.RADIUS}
    return found


def _curve(scene: Scene, arc: Arc) -> dict[str, Any]:
    def text(points: Array) -> list[str]:
        return [f"{x:.1f},{scene.height - y:.1f}" for x, y in points.tolist()]

    first, *rest = text(arc.points)
    head = f"M{' '.join(text(arc.head()))}Z" if arc.directed else ""
    return {"line": f"M{first}C{' '.join(rest)}", "head": head, "width": round(arc.width, 2)}


def _path(points: Array) -> str:
    return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())
