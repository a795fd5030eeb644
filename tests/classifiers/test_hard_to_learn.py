"""Tables on which a textbook model learns little: rare labels, tiny weights, small classes."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.ensemble import AdaBoostClassifier

import pgm_bayes as pb
from pgm_bayes.classifiers.contract import partial_fit
from tests.support import EVERY_CLASSIFIER, mixed_table, split

pytestmark = pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")
# BIC would refuse the arcs by itself.
SEARCHED = pb.NetworkClassifier(criterion="loglik", max_parents=2)
CHOOSERS = [pb.TAN(), pb.TAN(criterion="loglik"), pb.SPODE(), pb.AODE(), pb.KDB(), SEARCHED]


def like(model, **options):
    return type(model)(**model.get_params() | options)


def towns(n_rows=400, n_towns=40):
    """The class is the parity of the town and a flag, so every learner wants the town as a parent."""
    rng = np.random.default_rng(0)
    town = rng.integers(0, n_towns, n_rows)
    y = rng.integers(0, 2, n_rows)
    X = pd.DataFrame({"town": [f"t{n:02}" for n in town]})
    for name in "abc":
        X[name] = (town + y + (rng.random(n_rows) < 0.1)) % 2
    X["size"] = rng.normal(size=n_rows) + y
    return X.assign(town=X["town"].where((y == 0) | (town > 3), "t39")), pd.Series(y, name="y")


def town_is_a_parent(model):
    return any(graph.succ["town"] for graph in model.graphs_ if "town" in graph)


def random_towns(n_rows=400):
    X, y = towns(n_rows)
    return X.assign(town=np.random.default_rng(1).permutation(X["town"])), y


@pytest.mark.parametrize("model", CHOOSERS, ids=repr)
def test_many_labels_are_a_parent_only_if_they_tell_something_or_are_asked_for(model):
    assert not town_is_a_parent(like(model).fit(*random_towns()))
    assert town_is_a_parent(like(model).fit(*towns(4000)))
    assert town_is_a_parent(like(model, any_parent=True).fit(*towns()))


@pytest.mark.parametrize("kind", [pb.TAN, pb.KDB, pb.AODE])
def test_the_textbook_lets_many_labels_win_arcs_by_chance(kind):
    X, y = random_towns()
    graphs = kind(any_parent=True).fit(X, y).graphs_
    assert any(graph.degree["town"] > 2 for graph in graphs)


@pytest.mark.parametrize("kind", [pb.TAN, pb.AODE])
def test_chunks_give_one_fit_as_a_column_is_barred_and_then_allowed(kind, tmp_path):
    X, y = (pd.concat(parts, ignore_index=True) for parts in zip(random_towns(), towns(3600)))
    model = kind(numeric="gaussian")
    for start, stop in [(0, 15), (15, 300), (300, 400), (400, 4000)]:
        pb.save(model.partial_fit(X[start:stop], y[start:stop]), tmp_path / "m.json")
        model = pb.load(tmp_path / "m.json")
        whole = kind(numeric="gaussian", categorical="town").fit(X[:stop], y[:stop])
        assert model.predict_proba(X) == approx(whole.predict_proba(X))
        assert stop < 400 or town_is_a_parent(model) == (stop == 4000)


def test_aode_without_the_counts_of_pairs_leaves_a_barred_column_barred(monkeypatch):
    monkeypatch.setattr(partial_fit, "MOST_KEPT_CELLS", 10)
    assert not town_is_a_parent(pb.AODE().fit(*random_towns()).partial_fit(*towns(4000)))


@pytest.mark.parametrize(
    "model",
    [
        pb.SPODE("town"),
        pb.TAN(root="town"),
        pb.NetworkClassifier(required=[("town", "a")]),
        pb.NetworkClassifier([("y", "a"), ("town", "a")]),
    ],
    ids=repr,
)
def test_a_named_parent_stays(model):
    X, y = towns()
    assert town_is_a_parent(model.fit(X, y))
    assert town_is_a_parent(model.partial_fit(X[:20], y[:20]))


@pytest.mark.parametrize("any_parent", [False, True])
def test_any_parent_is_saved(any_parent, tmp_path):
    pb.save(pb.TAN(any_parent=any_parent).fit(*towns()), tmp_path / "m.json")
    document = json.loads((tmp_path / "m.json").read_text())
    assert document["settings"]["any_parent"] == any_parent
    assert pb.load(tmp_path / "m.json").any_parent == any_parent


def test_dask_bars_the_same_parents_and_scales_weights_alike():
    dd = pytest.importorskip("dask.dataframe")
    X, y = random_towns()
    weights = np.linspace(1, 9, len(X)) * 1e-6
    lazy = dd.from_pandas(X.assign(y=y, w=weights), npartitions=3)
    model = pb.TAN().fit(lazy[list(X)], lazy["y"], lazy["w"])
    assert not town_is_a_parent(model)
    assert model.predict_proba(X) == approx(pb.TAN().fit(X, y, weights).predict_proba(X))


@pytest.mark.parametrize("kind", EVERY_CLASSIFIER)
@pytest.mark.parametrize("weight", [1 / 178, 1e-300])
def test_equal_small_weights_give_the_unweighted_model(kind, weight):
    X, y = split(pb.examples.wine())
    found = kind().fit(X, y, np.full(len(X), weight)).predict_proba(X)
    assert np.array_equal(found, kind().fit(X, y).predict_proba(X))


def test_small_weights_in_networks_and_searches():
    data = pb.examples.asia().sample(2000, random_state=0)
    weights = np.tile([0.5, 1.5], 1000)
    graph = pb.learn_structure(data, sample_weight=weights / 2000)
    assert set(graph.edges) == set(pb.learn_structure(data, sample_weight=weights).edges)
    small, usual = (pb.fit_network(graph, data, sample_weight=w) for w in (weights / 2000, weights))
    assert small.cpt("dysp").to_numpy() == approx(usual.cpt("dysp").to_numpy())


@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.TAN, pb.AODE])
@pytest.mark.parametrize("scales", [(1e-4, 1e-3, 1e-5), (1, 0.01, 5), (1.5, 0.8, 0.01)])
def test_chunks_keep_their_relative_weights(kind, scales, tmp_path):
    X, y = split(mixed_table(300))
    weights = np.repeat(scales, 100)
    model = kind(numeric="gaussian")
    for rows in np.split(np.arange(300), 3):
        model.partial_fit(X.iloc[rows], y.iloc[rows], sample_weight=weights[rows])
        pb.save(model, tmp_path / "m.json")
        model = pb.load(tmp_path / "m.json")
    whole = kind(numeric="gaussian").fit(X, y, weights)
    assert model.predict_proba(X) == approx(whole.predict_proba(X))


def test_adaboost_learns():
    X, y = split(pb.examples.wine())
    boosted = AdaBoostClassifier(pb.TAN(), n_estimators=10).fit(X[::2], y[::2])
    assert boosted.score(X[1::2], y[1::2]) > 0.85


def test_many_small_classes_get_bins_where_a_column_tells_them_apart():
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(300), 3)
    centres = rng.normal(size=(300, 6)) * [1, 1, 1, 1, 1, 0]
    X, new = centres[y] + 0.35 * rng.normal(size=(2, 900, 6))
    model = pb.TAN().fit(X, y)
    assert [bool(model.schema_[column].cuts) for column in range(6)] == [True] * 5 + [False]
    assert model.score(new, y) > 0.15


def test_a_graph_fixed_on_one_row_is_pointed_out():
    with pytest.warns(pb.PgmBayesWarning, match="fixed the graph on 1 row"):
        pb.NetworkClassifier().partial_fit([["a", "b"]], [0])


@pytest.mark.parametrize(
    ("means", "deviations"),
    [
        ([0.1, 0.5, 3600], [0.01, 0.05, 600]),
        ([0.1, 0.5, 3600], [0, 0, 600]),
        ([0, 0, -1e6], [1e-3, 1, 1e5]),
    ],
)
def test_a_distant_class_does_not_merge_the_others(means, deviations):
    y = np.repeat([0, 1, 2], 100)
    X = np.random.default_rng(0).normal(np.take(means, y), np.take(deviations, y))[:, None]
    assert pb.NaiveBayes().fit(X, y).score(X, y) > 0.99
    model = pb.NaiveBayes(numeric="gaussian").fit(X, y)
    assert model.score(X, y) > 0.99
    own = X.reshape(3, -1).std(axis=1, ddof=1)
    assert model.network_.cpt(0)["std"].to_numpy() == approx(own, rel=0.01, abs=5e-4)


def test_classes_that_differ_only_by_rounding_share_a_floor():
    X = np.r_[[0.3] * 7, [0.1 + 0.2] * 9, np.linspace(5, 9, 10)][:, None]
    table = (
        pb.NaiveBayes(numeric="gaussian").fit(X, np.repeat([0, 1, 2], [7, 9, 10])).network_.cpt(0)
    )
    assert table["std"].to_numpy()[:2] == approx(1e-3 * X.std())


def test_a_wide_aode_is_refused_before_its_memory_is_taken():
    X = np.random.default_rng(0).integers(0, 2, (20, 3000))
    tracemalloc.start()
    with pytest.raises(pb.TooLargeError, match="9,003,000 tables"):
        pb.AODE().fit(X, [0, 1] * 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e8
