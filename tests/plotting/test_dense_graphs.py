"""Every arc can be followed, and nothing hides anything, up to 30 nodes and 60 arcs."""

import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgm_bayes as pb
from pgm_bayes.plotting import views
from pgm_bayes.plotting.fonts import families_for
from pgm_bayes.plotting.layout import (
    Space,
    _count_crossings,
    lay_out,
    lay_out_at,
    lay_out_for_screen,
)
from pgm_bayes.plotting.scene import Bar
from tests.plotting.overlaps import overlaps


def dense_graph(seed, n_nodes, n_arcs):
    """A DAG with names of all lengths, and a strength and a sign on every arc."""
    rng = np.random.default_rng(seed)
    names = [f"{'x' * rng.integers(1, 12)}{number}" for number in range(n_nodes)]
    graph = nx.DiGraph(numeric="linear")
    graph.add_nodes_from(names)
    for ends in nx.gnm_random_graph(n_nodes, n_arcs, seed=seed).edges:
        strength, sign = 50 * rng.exponential() ** 2, int(rng.integers(-1, 2))
        graph.add_edge(names[min(ends)], names[max(ends)], strength=strength, sign=sign)
    return graph


def measured(graph, has_labels=False, n_bars=0):
    scene = views.structure(graph)
    if has_labels:
        views.label_arcs(scene, graph, "strength")
    for node in scene.nodes.values():
        node.bars = [Bar("state", "50%", 0.5) for _ in range(n_bars)]
    for arc in scene.arcs:
        arc.is_clickable = n_bars > 0
    scene.measure(families_for(scene.texts()))
    return scene


@pytest.mark.parametrize(("n_nodes", "n_arcs", "has_labels"), [(14, 39, False), (30, 60, True)])
def test_a_dense_picture_has_no_overlaps(n_nodes, n_arcs, has_labels):
    scene = measured(dense_graph(1, n_nodes, n_arcs), has_labels)
    lay_out(scene)
    assert overlaps(scene) == []


def test_the_measure_sees_each_kind_of_overlap():
    """In a row of three boxes, two straight arcs from its left end lie one on the other."""
    scene = measured(nx.DiGraph([("a", "b", {"strength": 1.0}), ("a", "c")]), True, n_bars=1)
    for place, node in enumerate(scene.nodes.values()):
        node.x = 300.0 * place
    for arc in scene.arcs:
        arc.curve = np.linspace(
            (scene.nodes["a"].width / 2, 0), (scene.nodes[arc.child].left, 0), 4
        )
    assert set(overlaps(scene)) >= {
        "a->b merges with a->c",
        "the middle of a->b is under a->c",
        "the head of a->b is under a->c",
        "the mark of a->b covers a->c",
        "a->c runs into b",
    }


@pytest.mark.parametrize(("n_nodes", "n_arcs"), [(8, 8), (14, 39), (30, 60)])
def test_nor_has_one_with_bars_on_a_screen(n_nodes, n_arcs):
    scene = measured(dense_graph(2, n_nodes, n_arcs), n_bars=4)
    lay_out_for_screen(scene, Space(720, 560))
    assert overlaps(scene) == []


def test_a_small_graph_is_folded_for_a_low_screen_with_no_crossing(asia):
    graph = asia.graph.copy()
    graph.remove_edge("asia", "tub")
    scene = pb.explore(graph, asia.sample(100, 0), height=500)._actions.placed.scene
    ends = [(scene.nodes[arc.parent], scene.nodes[arc.child]) for arc in scene.arcs]
    # Unlike a rank, a column has arcs within it, which run both up and down.
    assert {child.y > parent.y for parent, child in ends if child.x == parent.x} == {True, False}
    assert _count_crossings(scene.arcs) == 0 and overlaps(scene) == []


def test_arcs_between_given_places_are_kept_apart():
    scene = measured(nx.DiGraph(itertools.combinations("abcd", 2)))
    lay_out_at(scene, {name: (100 * place, 0) for place, name in enumerate("abcd")})
    assert overlaps(scene) == []


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.lists(st.sampled_from([0, 1, 2, None]), min_size=8, max_size=8))
def test_each_tier_lies_before_the_next_whatever_the_arcs(seed, tier_numbers):
    scene = measured(dense_graph(seed, 8, 9))
    tiers = [[n for n, own in zip(scene.nodes, tier_numbers) if own == tier] for tier in range(3)]
    views.set_tiers(scene, tiers)
    lay_out(scene, Space(1e4, 1e4))
    heights = [[scene.nodes[name].y for name in tier] for tier in tiers if tier]
    assert all(min(upper) > max(lower) for upper, lower in itertools.pairwise(heights))
    assert overlaps(scene) == []


def test_each_step_in_time_is_a_column_and_each_variable_a_row():
    arcs = [("x[t-1]", "x"), ("y[t-1]", "y"), ("x", "y"), ("x[t-2]", "x"), ("y[t-1]", "x")]
    scene = measured(nx.DiGraph([*arcs, ("sex", "y")]))
    lay_out(scene)
    x, y = ({name: getattr(node, axis) for name, node in scene.nodes.items()} for axis in "xy")
    assert x["x[t-2]"] < x["x[t-1]"] == x["y[t-1]"] < x["x"] == x["y"]
    assert y["x[t-2]"] == y["x[t-1]"] == y["x"] != y["y[t-1]"] == y["y"] < y["sex"]
    assert overlaps(scene) == []


def test_a_stars_arcs_are_clear():
    scene = measured(pb.naive_star("class", [f"attribute {number}" for number in range(29)]))
    lay_out(scene)
    assert overlaps(scene) == []
