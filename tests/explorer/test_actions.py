"""The explorer's actions, sent as the browser would send them."""

import sys

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import pgm_bayes as pb
from pgm_bayes.io.saved.document import write_json
from tests.support import assert_same_network, grid, mixed_table, random_network, split, with_holes


def act(widget, action, *arguments):
    """Names of nodes stand for their numbers. Gives the remark."""
    number = {name: at for at, name in enumerate(widget.graph) if isinstance(name, str)}
    widget._handle_custom_msg([action, *(number.get(each, each) for each in arguments)], [])
    return widget._view["remark"]


NODES = st.sampled_from([f"n{at}" for at in range(5)])
ACTIONS = st.one_of(
    st.tuples(
        st.just("change"), st.sampled_from(["add", "add", "remove", "reverse"]), NODES, NODES
    ),
    st.tuples(st.just("rule"), st.sampled_from(["pinned", "forbidden"]), NODES, NODES),
    st.tuples(st.just("bar"), NODES, st.integers(0, 1)),
    st.tuples(st.just("select"), NODES, NODES),
    st.tuples(st.just("select"), NODES),
    st.sampled_from([("undo",), ("tidy",), ("clear",), ("search", "hill_climb")]),
)


@settings(max_examples=25)
@given(st.lists(ACTIONS, min_size=4, max_size=10))
def test_any_actions_leave_a_dag_that_keeps_its_rules_and_scores_true(actions):
    truth = random_network(3, 5, least_states=2)
    data = truth.sample(500, 0)
    widget = pb.explore(truth.graph, data, criterion="bdeu", ess=3)
    for action in actions:
        act(widget, *action)
    graph, state = widget.graph, widget._exploration.state
    assert state.pinned <= set(graph.edges) and not state.forbidden & set(graph.edges)
    assert widget.score == approx(pb.score(graph, data, criterion="bdeu", ess=3))
    for node in graph:
        ours, theirs = (
            n.query(node, widget.evidence) for n in (widget.network, pb.fit_network(graph, data))
        )
        assert ours.tolist() == approx(theirs.tolist())
    for _ in actions:
        act(widget, "undo")
    assert set(widget.graph.edges) == set(truth.graph.edges) and not widget.evidence


def test_offers_are_the_best_moves_and_gain_what_they_say(asia):
    data = asia.sample(3000, 0)
    widget = pb.explore(nx.DiGraph(), data)
    first = pb.search_history(pb.hill_climb(data)).iloc[0]
    offers = widget._exploration.state.scores.offers
    assert offers[0] == (first["move"], first["parent"], first["child"], approx(first["gain"]))
    for *move, gain in offers:
        before = widget.score
        act(widget, "change", *move)
        assert widget.score - before == approx(gain)
        act(widget, "undo")


def test_a_search_keeps_the_rules_and_the_slider_replays_it(asia):
    data = asia.sample(3000, 0)
    widget, rules = pb.explore(nx.DiGraph(), data), [("xray", "asia"), ("lung", "either")]
    act(widget, "rule", "pinned", *rules[0])
    act(widget, "rule", "forbidden", *rules[1])
    assert "pinned" in act(widget, "change", "remove", *rules[0])
    assert "forbidden" in act(widget, "change", "add", *rules[1])
    act(widget, "search", "hill_climb")
    expected = pb.hill_climb(data, required=rules[:1], forbidden=rules[1:])
    assert set(widget.graph.edges) == set(expected.edges)
    for step, score in pb.search_history(expected)["score"].items():
        act(widget, "step", step)
        assert widget.score == approx(score)


def test_a_history_that_leads_elsewhere_is_not_offered(asia):
    graph = pb.hill_climb(asia.sample(3000, 0))
    graph.remove_edge("smoke", "bronc")
    graph.add_edge("bronc", "smoke")
    assert pb.explore(graph)._view["history"][:2] == [0, 0]


def test_a_history_needs_no_data(asia):
    widget = pb.explore(pb.hill_climb(asia.sample(3000, 0)))
    act(widget, "step", 2)
    assert widget.graph.number_of_edges() == 2 and widget.network is widget.score is None
    assert "given data" in act(widget, "change", "add", "asia", "xray")


@pytest.mark.filterwarnings("ignore:Left out")
def test_a_classifier_is_never_changed_and_keeps_its_bins():
    data = with_holes(mixed_table(), 0.05).dropna(subset="y").assign(id=lambda d: range(len(d)))
    model = pb.TAN(alpha=0.5).fit(*split(data, "y"))
    saved, widget = write_json(model), pb.explore(model, data)
    assert_same_network(widget.network, model.network_)
    act(widget, "enter", "weight", " 0.25")
    act(widget, "change", "remove", "y", "flag")
    assert widget.evidence == {"weight": 0.25} and widget.score == approx(
        pb.score(widget.graph, data)
    )
    assert_same_network(
        widget.network,
        pb.NetworkClassifier(widget.graph, alpha=0.5).fit(*split(data, "y")).network_,
    )
    assert "no state" in act(widget, "enter", "weight", "heavy")
    assert write_json(model) == saved
    assert "identifier" in act(pb.explore(nx.DiGraph(), data), "change", "add", "id", "y")


def test_gaussian_leaves_mixtures_and_wide_networks():
    data = mixed_table()
    widget = pb.explore(pb.NaiveBayes().fit(*split(data)), data)
    act(widget, "enter", "weight", "1.5")
    act(widget, "select", "weight")
    assert widget.evidence == {"weight": 1.5}
    assert "Gaussian leaf" in act(widget, "change", "add", "weight", "size")
    act(widget, "search", "hill_climb")
    assert not widget._view["refused"] and not widget.graph.succ["weight"]
    model = pb.AODE().fit(*split(data))
    widget = pb.explore(model, given={"size": 2})
    act(widget, "member", 2)
    assert_same_network(widget.network, model.networks_[2])
    assert widget.evidence == {"size": 2}
    with pytest.raises(pb.PgmBayesError, match="mixture"):
        pb.explore(model, data)


def test_a_network_too_wide_for_posteriors_still_opens():
    widget = pb.explore(grid(28))
    assert "too wide" in widget._view["remark"]
    act(widget, "select", 5)
    assert any("table" in item for item in widget._view["panel"])


def test_every_state_of_a_wide_node_can_be_observed():
    widget = pb.explore(pb.Network.from_cpts({"a": [(at + 1) / 210 for at in range(20)]}))
    act(widget, "bar", "a", 0)
    assert widget.evidence == {"a": 13}
    act(widget, "bar", "a", 7)
    act(widget, "observe", "a", 0)
    assert widget.evidence == {"a": 0} and widget._view["nodes"][0][1][-1][:2] == [
        "(13 others)",
        "100%",
    ]


def test_the_saved_view_has_its_nodes_where_they_were(asia, tmp_path):
    widget = pb.explore(asia, asia.sample(1000, 0), given={"smoke": "yes"})
    for name in ("before", "after"):
        widget.save(tmp_path / f"{name}.graphml")
        act(widget, "change", "add", "asia", "dysp")
    before, after = (nx.read_graphml(tmp_path / f"{name}.graphml") for name in ("before", "after"))
    assert set(after.edges) - set(before.edges) == {("asia", "dysp")}
    assert dict(after.nodes(data="y")) == dict(before.nodes(data="y"))
    act(widget, "undo")
    with pytest.raises(pb.ImpossibleEvidenceError):
        widget.evidence = {"lung": "yes", "either": "no", "smoke": "no"}
    assert widget.evidence == {"smoke": "yes"}


def test_without_the_extra_the_error_says_what_to_install(asia, monkeypatch):
    monkeypatch.setitem(sys.modules, "anywidget", None)
    with pytest.raises(pb.PgmBayesError, match=r"\[notebook\]"):
        pb.explore(asia)
