"""The explorer's actions, sent as the browser would send them."""

import inspect
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import pgm_bayes as pb
from pgm_bayes.io.saved.document import write_json
from tests.plotting.overlaps import overlaps
from tests.support import assert_same_network, grid, mixed_table, random_network, split, with_holes


def act(widget, action, *arguments):
    """Arguments go by position, and names of nodes stand for their numbers. Gives the remark."""
    number = {name: at for at, name in enumerate(widget.graph) if isinstance(name, str)}
    values = [number.get(each, each) if isinstance(each, str) else each for each in arguments]
    if action in ("select", "search"):
        fields = {"nodes": values} if action == "select" else {"method": values[0]}
    else:
        fields = dict(zip(inspect.signature(getattr(widget._actions, action)).parameters, values))
    widget._handle_custom_msg({"action": action, **fields}, [])
    if search := widget._search:
        search.outcome.exception()
        widget._handle_custom_msg({"action": "progress"}, [])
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
    st.sampled_from([("undo",), ("tidy", 700, 500), ("clear_all",), ("search", "hill_climb")]),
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
    assert state.rules.pinned <= set(graph.edges) and not state.rules.forbidden & set(graph.edges)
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
    assert pb.explore(graph)._view["history"]["last"] == 0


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
    assert widget.evidence == {"weight": 0.25}
    bins = {"weight": model.schema_["weight"].cuts}
    assert widget.score == approx(pb.score(widget.graph, data, bins=bins))
    assert_same_network(
        widget.network,
        pb.NetworkClassifier(widget.graph, alpha=0.5, smoothing="laplace")
        .fit(*split(data, "y"))
        .network_,
    )
    assert "takes a number" in act(widget, "enter", "weight", "heavy")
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
    assert not widget._view["isRefused"] and not widget.graph.succ["weight"]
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
    assert widget._view["table"]["rows"]


def test_every_state_of_a_wide_node_can_be_observed():
    widget = pb.explore(pb.Network.from_cpts({"a": [(at + 1) / 210 for at in range(20)]}))
    act(widget, "bar", "a", 0)
    assert widget.evidence == {"a": 13}
    act(widget, "bar", "a", 7)
    act(widget, "observe", "a", 0)
    first = widget._view["nodes"][0]["bars"][0]
    assert widget.evidence == {"a": 0} and (first["label"], first["text"]) == ("0", "100%")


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


def test_arcs_added_by_hand_stay_clear_and_nodes_move_only_with_a_word():
    truth = pb.examples.random_network(n_nodes=12, n_arcs=26, random_state=1)
    widget = pb.explore([], truth.sample(100, 0))
    n_moves = 0
    for arc in truth.graph.edges:
        before = widget._boxes
        remark = act(widget, "change", "add", *arc)
        has_moved = widget._boxes != before
        assert has_moved == ("nodes have moved" in remark) and remark.startswith("Added")
        if has_moved and not n_moves:
            act(widget, "undo")
            assert widget._boxes == before and not widget.graph.has_edge(*arc)
            act(widget, "change", "add", *arc)
        n_moves += has_moved
        assert overlaps(widget._actions.placed.scene_of(widget._exploration.state)) == []
    assert 0 < n_moves < 8


def test_without_the_extra_the_error_says_what_to_install(asia, monkeypatch):
    monkeypatch.setitem(sys.modules, "anywidget", None)
    with pytest.raises(pb.PgmBayesError, match=r"\[notebook\]"):
        pb.explore(asia)


def test_arcs_into_a_column_of_one_bin_gain_nothing():
    data = mixed_table().assign(noise=np.random.default_rng(1).random(300))
    widget = pb.explore(pb.TAN().fit(*split(data, "y")), data)
    gains = widget._exploration.state.scores.gains["noise"]
    assert len(widget.network.states["noise"]) == 1
    assert all(gain == approx(0, abs=1e-9) for gain in gains.values() if np.isfinite(gain))


def test_a_gaussian_leaf_is_scored_as_one():
    data = mixed_table()
    widget = pb.explore(pb.NaiveBayes().fit(*split(data)), data)
    assert widget.score == approx(pb.score(widget.graph, data, numeric="linear"))


def test_a_graph_opens_with_its_rules_and_exports_them(asia, tmp_path):
    data, tiers = asia.sample(2000, 0), [["smoke"], ["lung", "bronc"]]
    graph = pb.hill_climb(data, required=[("asia", "tub")], tiers=tiers)
    widget = pb.explore(graph, data, given={"smoke": "yes"})
    assert "pinned" in act(widget, "change", "remove", "asia", "tub")
    assert "tiers" in act(widget, "change", "reverse", "smoke", "lung")
    for form in ("graphml", "svg"):
        widget.save(tmp_path / f"view.{form}")
    saved = pb.load(tmp_path / "view.graphml")
    assert saved.nodes["smoke"]["observed"] == "yes" and saved.edges["asia", "tub"]["pinned"]
    assert pb.explore(saved, data)._exploration.state.rules == widget._exploration.state.rules
    assert "pinned" in (tmp_path / "view.svg").read_text("utf-8")


def test_a_mixture_sums_over_a_set_of_states():
    X, y = split(mixed_table())
    model = pb.AODE().fit(X, y)
    widget = pb.explore(model, given={"size": [1, 2]})
    act(widget, "member", 2)
    asked = pd.DataFrame({"size": [1, 2]}).reindex(columns=X.columns)
    joint = np.exp(model.predict_joint_log_proba(asked)).sum(axis=0)
    assert widget.evidence == {"size": [1, 2]}
    assert [item["share"] for item in widget._view["panel"][1:4]] == approx(joint / joint.sum())


def test_error_bars_are_the_credible_intervals_after_an_intervention(asia):
    fitted = pb.fit_network(asia.graph, asia.sample(2000, 0))
    widget = pb.explore(fitted, given={"smoke": "yes"})
    widget.interventions = {"lung": "yes"}
    act(widget, "error_bars")
    for node in ("asia", "bronc", "xray", "dysp"):
        expected = fitted.credible_interval(node, {"smoke": "yes"}, do={"lung": "yes"})
        bars = widget._view["nodes"][fitted.nodes.index(node)]["bars"]
        assert bars[0]["bounds"] == approx(expected.iloc[0, 1:].tolist(), abs=1e-9)
    assert "no counts" in act(pb.explore(asia), "error_bars")


def test_a_trained_network_has_a_posterior_for_the_class_alone():
    data = mixed_table()
    model = pb.NaiveBayes(training="discriminative").fit(*split(data))
    widget = pb.explore(model)
    act(widget, "observe", "colour", 0)
    act(widget, "enter", "weight", "1.5")
    act(widget, "select", "colour")
    marginals = widget._exploration.state.answers.marginals
    assert list(marginals) == ["y"] and len(widget.evidence) == 2
    assert marginals["y"].tolist() == approx(model.explain(widget.evidence).probabilities.tolist())
    assert [bool(node["bars"]) for node in widget._view["nodes"]].count(True) == 1
    assert "trained to predict" in act(widget, "switch", "colour")
    assert pb.explore(model, data).network.training == "generative"
