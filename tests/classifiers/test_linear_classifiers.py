"""Classifiers whose numeric attributes are linear-Gaussian nodes."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

import pgm_bayes as pb
from tests.linear_support import mixed_table, with_holes

CHUNKED = [pb.NaiveBayes, pb.TAN, pb.AODE]
ALL = [*CHUNKED, pb.SPODE, pb.KDB, pb.NetworkClassifier, pb.NetworkEnsemble]


def correlated(n_rows=600):
    """Two measurements that tell the classes apart only by their difference."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_rows)
    size = 10 * rng.normal(size=n_rows)
    X = pd.DataFrame({"a": size, "b": size + y + 0.2 * rng.normal(size=n_rows)})
    return X.assign(c=rng.normal(size=n_rows), colour=rng.choice(["red", "blue"], n_rows)), y


@pytest.mark.parametrize("model", [*ALL[1:], lambda **options: pb.KDB(select=True, **options)])
def test_correlated_measurements_need_no_bins(model):
    X, y = correlated()
    assert model(numeric="linear").fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95


def test_a_complete_graph_is_quadratic_discriminant_analysis():
    iris = pb.examples.iris()
    X, y = iris.drop(columns="species"), iris["species"]
    model = pb.KDB(k=3, numeric="linear", ddof=0, alpha=0).fit(X, y)
    for known in (X.columns, X.columns[[0, 3]]):
        groups = [rows for _, rows in X[known].groupby(y)]
        logs = [multivariate_normal(g.mean(), g.cov(ddof=0)).logpdf(X[known]) for g in groups]
        found = model.predict_proba(X[known].reindex(columns=X.columns))
        assert np.allclose(found, softmax(logs, axis=0).T)


def test_aode_averages_the_members_whose_super_parent_is_known():
    X, y = correlated()
    model = pb.AODE(numeric="linear").fit(X, y)
    rows = X.head(5).assign(a=np.nan)
    joints = [
        [np.exp(net.log_likelihood(rows.assign(**{"class": label}))) for label in (0, 1)]
        for net in model.networks_[1:]
    ]
    total = np.sum(joints, axis=0)
    assert np.allclose(model.predict_proba(rows), (total / total.sum(axis=0)).T)


@pytest.mark.parametrize("missing", ["available", "em", "state"])
@pytest.mark.parametrize("model", ALL)
def test_holes_saving_and_explaining(model, missing, tmp_path):
    X, y = correlated(200)
    X = with_holes(X, 0.1)
    fitted = model(
        numeric="linear", missing=missing, **({"n_members": 4} if model is ALL[-1] else {})
    )
    expected = fitted.fit(X, y).predict_proba(X)
    pb.save(fitted, tmp_path / "m.json")
    assert np.array_equal(pb.load(tmp_path / "m.json").predict_proba(X), expected)
    told = fitted.explain({"a": 1.0}).information
    assert model is pb.NaiveBayes or told.index[0] == "b"


@pytest.mark.parametrize("model", [*CHUNKED, lambda **options: pb.SPODE("x1", **options)])
def test_chunks_give_the_model_of_all_rows(model, tmp_path):
    _, data = mixed_table(7, n_discrete=3)
    data = data.sort_values("d1", kind="stable")  # A state comes late.
    X, y = data.drop(columns="d0"), data["d0"]
    X = X.assign(d1=X["d1"].map({0: "z", 1: "a"}))
    chunked = model(numeric="linear")
    for start in range(0, len(X), 100):
        chunked.partial_fit(X[start : start + 100], y[start : start + 100])
        pb.save(chunked, tmp_path / "m.json")
        chunked = pb.load(tmp_path / "m.json")
    assert np.allclose(chunked.predict_proba(X), model(numeric="linear").fit(X, y).predict_proba(X))


def test_a_users_classifier_sees_the_continuous_attributes():
    class BestPair(pb.BayesClassifier):
        def choose_graphs(self, data):
            graph = pb.naive_star(data.target, data.attributes)
            others = [name for name in data.continuous if name != "b"]
            graph.add_edge(max(others, key=lambda n: data.local_score("b", [data.target, n])), "b")
            return [graph]

    assert BestPair(numeric="linear").fit(*correlated()).graph_.has_edge("a", "b")
