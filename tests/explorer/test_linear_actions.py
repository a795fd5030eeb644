"""The explorer on linear networks."""

import numpy as np
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.explorer.test_actions import act
from tests.plotting.test_linear_pictures import ARCS, rows
from tests.support import with_holes


def signs(widget):
    names = list(widget.graph)
    return {
        (names[curve["parent"]], names[curve["child"]]): curve["sign"]["name"]
        for curve in widget._curves
        if "sign" in curve
    }


@pytest.mark.filterwarnings("ignore:Some parent configurations have too few rows")
@pytest.mark.parametrize("source", ["option", "network", "graph"])
@pytest.mark.parametrize("bins", [None, {"x": 3}])
def test_edits_are_scored_and_fitted_as_linear(source, bins):
    data = rows()
    net = pb.fit_network(ARCS, data, numeric="linear", bins=bins)
    widget = {
        "option": lambda: pb.explore(ARCS, data, numeric="linear", bins=bins),
        "network": lambda: pb.explore(net, data),
        "graph": lambda: pb.explore(net.graph, data, bins=bins),
    }[source]()
    for action in (("change", "remove", "x", "down"), ("change", "add", "up", "down")):
        act(widget, *action)
    slope, intercept = np.polyfit(data["up"], data["down"], 1)
    assert widget.network.cpt("down").iloc[0, :2].tolist() == approx([intercept, slope])
    assert signs(widget)["up", "down"] == "negative" and widget.graph.graph["numeric"] == "linear"
    before = widget.score
    assert before == approx(pb.score(widget.graph, data, numeric="linear", bins=bins))
    act(widget, "search", "hill_climb")
    assert (
        before < widget.score == approx(pb.score(widget.graph, data, numeric="linear", bins=bins))
    )


def test_a_search_adds_arcs_between_numbers_even_with_holes(tmp_path):
    data = with_holes(rows()[["x", "up", "down"]], 0.1)
    widget = pb.explore([], data, numeric="linear")
    act(widget, "search", "auto")
    assert set(map(frozenset, widget.graph.edges)) == {frozenset(("x", n)) for n in ("up", "down")}
    assert widget.score == approx(pb.score(widget.graph, data, numeric="linear"))
    for form in ("svg", "graphml"):
        widget.save(tmp_path / f"view.{form}")
    assert "negative slope" in (tmp_path / "view.svg").read_text("utf-8")


@pytest.mark.parametrize(
    "action",
    [("change", "add", "up", "k"), ("change", "reverse", "k", "x"), ("rule", "pinned", "up", "k")],
)
def test_a_discrete_node_takes_no_continuous_parent(action):
    widget = pb.explore(ARCS, rows(), numeric="linear")
    assert "discrete node a continuous parent" in act(widget, *action)
    assert widget._view["isRefused"] and set(widget.graph.edges) == set(ARCS)


def test_typed_evidence_and_the_regression_table():
    data = rows()
    widget = pb.explore(pb.fit_network(ARCS, data, numeric="linear"))
    act(widget, "select", "both")
    table = widget._view["table"]
    assert [*table["parents"], *table["labels"]] == ["k", "intercept", "x", "std"]
    for state, intercept, slope, _ in (row["setting"] + row["entries"] for row in table["rows"]):
        own = data[data["k"] == state]
        assert [float(slope), float(intercept)] == approx(
            np.polyfit(own["x"], own["both"], 1), 1e-3
        )
    act(widget, "enter", "x", " -2.5 ")
    assert "takes a number" in act(widget, "enter", "x", "high")
    assert widget.evidence == {"x": -2.5}
    act(widget, "enter", "x", "")
    assert widget.evidence == {}


def test_bins_in_place_of_a_linear_network():
    data = rows()
    net = pb.fit_network(ARCS, data, numeric="linear")
    widget = pb.explore(net, data, numeric="bins", bins=3)
    assert len(widget.network.states["x"]) == 3 and not signs(widget)
    assert "numeric" not in widget.graph.graph
    assert widget.score == approx(pb.score(ARCS, data, bins=3))
    with pytest.raises(pb.PgmBayesError, match="Pass data too"):
        pb.explore(net, bins=3)
