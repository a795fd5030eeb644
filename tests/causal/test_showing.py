"""An effect's words, pictures and commands."""

import networkx as nx
import numpy as np
import pytest

import pgm_bayes as pb
from benchmarks.simulated_effects import CONFOUNDED, STUDIES
from pgm_bayes.cli import main
from pgm_bayes.plotting.causal import effect_scene

ARCS = "x->a->y, z->a, x->y, z->y"


@pytest.fixture(scope="module")
def data():
    return STUDIES["mediator"].simulate(np.random.default_rng(0), 400, None)


def test_the_graph_marks_each_nodes_part_and_a_large_one_keeps_only_those(data):
    graph = nx.DiGraph([*CONFOUNDED, ("u", "a"), ("y", "m")])
    scene = effect_scene(pb.causal_effect(graph, data, "a", "y"))
    styles = {name: node.style for name, node in scene.nodes.items()}
    marked = {"a": "treatment", "y": "outcome", "x": "adjusted", "z": "adjusted", "u": "faded"}
    assert styles == marked | {"m": "attribute"}
    assert [(arc.parent, arc.child) for arc in scene.arcs if arc.style == "causal"] == [("a", "y")]
    graph.add_edges_from(("y", number) for number in range(100))
    assert effect_scene(pb.causal_effect(graph, data, "a", "y")).nodes.keys() == marked.keys()


def test_the_display_says_what_the_answer_rests_on_and_keeps_text_as_text(data):
    names = {"x": "<script>$x$", "a": "<b>a"}
    graph = nx.relabel_nodes(nx.DiGraph(CONFOUNDED), names)
    effect = pb.causal_effect(graph, data.rename(columns=names), "<b>a", "y")
    page = effect._repr_html_()
    assert "<script" not in page and "<b>a" not in page and "&lt;script&gt;$x$, z" in page
    assert page.count("<img") == 3 and "Overlap" in page
    assert float(effect.summary()["Unadjusted"]) == pytest.approx(
        data.groupby("a")["y"].mean().diff()[1], abs=0.01
    )
    lines = pb.draw_estimate(effect).axes[0].lines
    assert [effect.lower, effect.upper] in [list(line.get_xdata()) for line in lines]


def test_the_command_gives_pythons_answer(data, tmp_path, capsys):
    data.to_csv(tmp_path / "study.csv", index=False)
    pictures = ["-o", str(tmp_path / "graph.svg"), "--chart", str(tmp_path / "chart.svg")]
    arguments = ["effect", ARCS, str(tmp_path / "study.csv"), "a", "y"]
    assert main([*arguments, "--values", "1", "0", "--level", "0.9", *pictures]) == 0
    expected = pb.causal_effect(CONFOUNDED, data, "a", "y", (1, 0), level=0.9)
    assert capsys.readouterr().out.strip() == repr(expected)
    assert "adjusted for" in (tmp_path / "graph.svg").read_text()
    assert "unadjusted" in (tmp_path / "chart.svg").read_text()
    assert main([*arguments, "--hidden", "x"]) == 1
    assert "'a' <- 'x' -> 'y'" in capsys.readouterr().err


def test_the_command_lists_the_sets(capsys):
    assert main(["adjustment-sets", "example:asia", "lung", "dysp"]) == 0
    assert capsys.readouterr().out.splitlines() == ["tub, bronc", "smoke", "bronc"]
    assert main(["adjustment-sets", ARCS, "a", "y", "--hidden", "z"]) == 1
    assert "'a' <- 'z' -> 'y'" in capsys.readouterr().err
