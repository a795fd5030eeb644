"""What an edit keeps of the model that was opened, and what it says when it is refused."""

import numpy as np
import pytest
from pytest import approx
from sklearn.base import clone

import pgm_bayes as pb
from tests.explorer.test_actions import act
from tests.support import assert_same_network, mixed_table, split


class Cautious(pb.TAN):
    def choose_weights(self, data):
        return dict.fromkeys(data.attributes, 0.5)


def saved_and_loaded(widget, folder):
    pb.save(widget, folder / "m.json")
    return pb.load(folder / "m.json")


@pytest.mark.parametrize("move", ["remove", "reverse"])
def test_an_edited_classifier_is_the_one_fitted_to_its_graph(move, tmp_path):
    data = mixed_table()
    X, y = split(data)
    options = {"class_prior": [0.9, 0.06, 0.04], "costs": 1 - np.eye(3), "smoothing": "laplace"}
    model = pb.NaiveBayes(numeric="bins", **options).fit(X, y)
    widget = pb.explore(model, data, given={"size": 2})
    assert type(widget.model) is pb.NaiveBayes
    remark = act(widget, "change", move, "y", "flag")
    assert ("ignore the class prior" in remark) == (move == "reverse") and "afresh" not in remark
    expected = pb.NetworkClassifier(widget.graph, **options).fit(X, y)
    loaded = saved_and_loaded(widget, tmp_path)
    for edited in (loaded, clone(loaded).fit(X, y)):
        assert edited.predict_proba(X) == approx(expected.predict_proba(X))
    shares = [item["share"] for item in widget._view["panel"][1:4]]
    assert shares == approx(expected.predict_proba({"size": 2})[0])
    act(widget, "undo")
    assert widget.model.predict_proba(X) == approx(model.predict_proba(X))


def test_a_classifiers_network_keeps_its_class_prior():
    data = mixed_table()
    widget = pb.explore(pb.TAN(class_prior="uniform").fit(*split(data)).network_, data)
    act(widget, "change", "remove", "y", "flag")
    assert widget.network.query("y").tolist() == approx([1 / 3] * 3)


def test_weights_outlast_edits_of_arcs_and_of_tables(tmp_path):
    data = mixed_table()
    widget = pb.explore(Cautious().fit(*split(data)), data)
    for action in (("entry", "y", 0, 0, "0.8"), ("change", "remove", "y", "flag")):
        act(widget, *action)
        loaded = saved_and_loaded(widget, tmp_path)
        assert set(loaded.attribute_weights_) == {0.5}
        assert_same_network(loaded.network_, widget.network)


def test_a_trained_classifier_says_that_it_is_counted_and_saves_so(tmp_path):
    data = mixed_table()
    X, y = split(data)
    model = pb.NaiveBayes(training="discriminative", class_prior="uniform").fit(X, y)
    widget = pb.explore(model, data[data.columns[::-1]])
    assert "no longer trained" in widget._view["remark"]
    assert widget.network.query("y").tolist() == approx([1 / 3] * 3)
    expected = widget.network.predict_proba(X, "y")[model.classes_].to_numpy()
    assert saved_and_loaded(widget, tmp_path).predict_proba(X) == approx(expected)


def test_tables_that_are_not_the_datas_are_replaced_with_a_word(asia, tmp_path):
    data = asia.sample(500, 0)
    for network in (asia, pb.fit_network(asia.graph, data[:100])):
        widget = pb.explore(network, data)
        widget.interventions = {"smoke": "yes"}
        assert "afresh" in act(widget, "change", "remove", "asia", "tub")
        assert "afresh" not in act(widget, "change", "add", "asia", "tub")
        assert saved_and_loaded(widget, tmp_path).query("smoke")["yes"] < 0.6
    assert set(saved_and_loaded(pb.explore(asia.graph), tmp_path).edges) == set(asia.graph.edges)


def test_a_refusal_blames_what_was_just_changed(asia):
    widget = pb.explore(asia, given={"smoke": "yes", "lung": "no", "either": "no"})
    assert act(widget, "observe", "lung", 0).startswith(
        "lung = yes is impossible given either = no,"
    )
    act(widget, "switch", "lung")
    remark = act(widget, "observe", "lung", 0)
    assert remark.startswith("do(lung = yes) would make either = no impossible,")
    remark = act(widget, "entry", "smoke", 0, 0, "0")
    assert remark.startswith("That would make smoke = yes impossible,")


def test_a_mixture_takes_an_unset_node_as_unknown_and_a_blank_as_missing():
    X, y = split(mixed_table()[["colour", "flag", "y"]])
    X = X.assign(colour=X["colour"].mask(y == y.iloc[0]))
    model = pb.AODE(missing="state").fit(X, y)
    widget = pb.explore(model, given={"flag": X["flag"][0]})
    of_flag = model.networks_[1]  # A member takes no part unless its super-parent is known.
    expected = of_flag.query("y", widget.evidence)[model.classes_]
    assert [item["share"] for item in widget._view["panel"][1:4]] == approx(expected.tolist())
    widget.evidence = X.iloc[0]
    expected = model.predict_proba(X[:1])[0]
    assert [item["share"] for item in widget._view["panel"][1:4]] == approx(expected)


def test_a_search_that_no_browser_asks_after_is_still_taken(asia):
    data = asia.sample(500, 0)
    widget = pb.explore([], data)
    widget._handle_custom_msg({"action": "search", "method": "hill_climb"}, [])
    widget._search.outcome.result()
    assert set(widget.graph.edges) == set(pb.hill_climb(data).edges)


@pytest.mark.parametrize("expert", ["bdeu", pb.examples.asia()], ids=["bdeu", "network"])
def test_an_edit_keeps_an_experts_prior(expert, asia):
    data, options = asia.sample(100, 0), {"prior": expert, "ess": 50}
    widget = pb.explore(pb.fit_network(asia.graph, data, **options), data)
    for move in (("add", "smoke", "dysp"), ("remove", "either", "xray")):
        assert "afresh" not in act(widget, "change", *move)
        expected = pb.fit_network(widget.graph, data, **options).query(asia.nodes)
        assert widget.network.query(asia.nodes).tolist() == approx(expected.tolist())


def test_a_new_table_is_smoothed_as_the_classifier_would():
    rng = np.random.default_rng(0)
    data = mixed_table().assign(a=rng.choice(list("abcdefghijkl"), 300))
    data["b"] = np.where(rng.random(300) < 0.9, "a", rng.choice(list("abcdefghijkl"), 300))
    X, y = split(data[["a", "b", "y"]])
    widget = pb.explore(pb.NaiveBayes().fit(X, y), data)
    act(widget, "change", "add", "a", "b")

    class Edited(pb.BayesClassifier):
        def choose_graphs(self, data):
            return [widget.graph]

    expected = Edited().fit(X, y).network_
    assert "b" in expected.fit_record.prior.thin
    assert_same_network(widget.network, expected)


def test_the_whole_model_takes_a_number_between_its_states_as_the_picture_does():
    model = pb.AODE().fit(*split(mixed_table()))
    widget = pb.explore(model, given={"size": 70})
    shares = [item["share"] for item in widget._view["panel"][1:4]]
    assert shares == approx(model.predict_proba({"size": max(model.schema_["size"].states)})[0])


def test_only_gains_that_may_be_off_are_estimates(monkeypatch):
    monkeypatch.setattr("pgm_bayes.explorer.scoring._EXACT_GAINS_WORK", 0)
    data = mixed_table().assign(noise=np.random.default_rng(1).random(300))
    widget = pb.explore([("y", "weight"), ("weight", "noise"), ("y", "size")], data)
    scores, before = widget._exploration.state.scores, widget.score
    exact = [move for move in scores.offers if not scores.is_estimate(move[0], move[1:3])]
    assert 0 < len(exact) < len(scores.offers)
    for *move, gain in exact:
        act(widget, "change", *move)
        assert widget.score - before == approx(gain, abs=0.005)
        act(widget, "undo")
