"""`draw`."""

from typing import Any

from pgm_bayes.plotting import views
from pgm_bayes.plotting.figures import Picture, finish, house_style
from pgm_bayes.plotting.ink import page, paint
from pgm_bayes.plotting.layout import lay_out
from pgm_bayes.structures.dags import as_graph


def draw(source: Any, path: Any = None, *, title: str = "") -> Any:
    """Draw a graph."""
    graph = source.graphs_[0] if hasattr(type(source), "graphs_") else as_graph(source)
    with house_style():
        scene = views.structure(graph)
        scene.title = title
        scene.measure()
        lay_out(scene, views.hubs_of(graph))
        _, _, width, height = page(scene)
        ax = Picture((width / 72, height / 72)).add_axes((0, 0, 1, 1))
        paint(scene, ax)
        return finish(ax, path)
