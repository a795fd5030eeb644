import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import pgm_bayes as pb
from tests.support import CLASSIFIERS, mixed_table, random_network, split, with_holes


def never_falls(trace):
    return (np.diff(trace) >= -1e-9 * np.abs(trace).max()).all()


@pytest.mark.filterwarnings("ignore:EM has not converged")
@given(st.integers(0, 10**6), st.sampled_from([0, 0.3, 1]))
def test_the_objective_is_likelihood_plus_prior_and_never_falls(seed, alpha):
    truth = random_network(seed, least_states=2)
    data = with_holes(truth.sample(80, seed), 0.4, seed)
    assert never_falls(pb.fit_network(truth.graph, data, alpha, missing="em", max_iter=30).em_trace)
    net = pb.fit_network(truth.graph, data, alpha, smoothing="laplace", missing="em", max_iter=30)
    prior = sum(alpha * np.log(table).sum() for table in net.tables) if alpha else 0
    assert never_falls(net.em_trace)
    assert net.em_trace.iloc[-1] == approx(net.log_likelihood(data).sum() + prior)


def test_em_recovers_a_rate_that_dropping_rows_gets_wrong():
    truth = pb.Network.from_cpts(
        {"a": [0.7, 0.3], "b": [[0.9, 0.1], [0.2, 0.8]]}, parents={"b": "a"}
    )
    data = truth.sample(40_000, 0)
    data["a"] = data["a"].mask(
        (data["b"] == 1) & (np.random.default_rng(1).random(len(data)) < 0.8)
    )
    assert pb.fit_network(truth.graph, data, missing="em").query("a")[1] == approx(0.3, abs=0.01)
    assert pb.fit_network(truth.graph, data.dropna()).query("a")[1] < 0.2


def test_a_hidden_node_leaves_the_symmetric_point_repeatably():
    cpts = {"z": [0.3, 0.7]} | {name: [[0.9, 0.1], [0.15, 0.85]] for name in "abcd"}
    truth = pb.Network.from_cpts(cpts, parents=dict.fromkeys("abcd", "z"))
    data = truth.sample(10_000, 0).drop(columns="z")
    net, again = (
        pb.fit_network(truth.graph, data, hidden={"z": 2}, random_state=3) for _ in range(2)
    )
    assert sorted(net.query("z")) == approx([0.3, 0.7], abs=0.02)
    assert sorted(net.cpt("a")[0]) == approx([0.15, 0.9], abs=0.02)
    assert net.cpt("a").equals(again.cpt("a"))
    assert net.predict_proba(data, "a").shape == (10_000, 2)


@pytest.mark.parametrize("ddof", [0, 1])
def test_a_gaussian_mixture(ddof):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"x": np.r_[rng.normal(-3, 1, 1000), rng.normal(4, 2, 3000), [np.nan] * 50]}
    )
    net = pb.fit_network(
        [("z", "x")], data, hidden={"z": ["p", "q"]}, numeric="gaussian", ddof=ddof
    )
    assert net.cpt("x").sort_values("mean").to_numpy() == approx(
        np.array([[-3, 1], [4, 2]]), abs=0.15
    )
    assert never_falls(net.em_trace)


def test_rows_with_no_class_help():
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    X, few = rng.normal(size=(2000, 10)) + y[:, None], np.where(np.arange(2000) < 6, y, np.nan)
    with pytest.warns(pb.PgmBayesWarning, match="1,994 row"):
        alone = pb.NaiveBayes().fit(X, few).score(X, y)
    assert pb.NaiveBayes(missing="em").fit(X, few).score(X, y) > max(0.92, alone + 0.05)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("numeric", ["bins", "gaussian"])
def test_every_classifier_learns_by_em(kind, numeric):
    data = mixed_table(600)
    model = kind(missing="em", numeric=numeric).fit(*split(with_holes(data, 0.25)))
    assert all(
        never_falls(net.em_trace) and net.em_trace.attrs["converged"] for net in model.networks_
    )
    assert model.score(*split(data)) > 0.8


def test_a_classifier_with_a_hidden_node():
    X, y = split(mixed_table())
    graph = nx.DiGraph([("y", "z"), *(("z", name) for name in X)])
    assert (
        pb.NetworkClassifier(graph, hidden={"z": 4}, missing="em", tol=1e-5).fit(X, y).score(X, y)
        > 0.8
    )


def test_running_out_of_iterations_is_a_warning(asia):
    with pytest.warns(pb.PgmBayesWarning, match="not converged after 2"):
        net = pb.fit_network(
            asia.graph, with_holes(asia.sample(500, 0), 0.5), missing="em", max_iter=2
        )
    assert len(net.em_trace) == 2


def test_em_reaches_pyagrums_likelihood():
    import pyagrum as gum

    truth = random_network(2, 5, least_states=2)
    data = with_holes(truth.sample(200, 0), 0.25)
    template = gum.BayesNet()
    for node, states in truth.states.items():
        template.add(gum.LabelizedVariable(node, "", states))
    template.addArcs(list(truth.graph.edges))
    learner = gum.BNLearner(data.astype(object).fillna("?"), template, ["?"])
    learner.useEM(1e-6)
    learner.useSmoothingPrior(1e-6)
    peer = learner.learnParameters(template.dag())
    tables = {node: peer.cpt(node).toarray() for node in truth.nodes}
    parents = {node: list(peer.cpt(node).names[:0:-1]) for node in truth.nodes}
    theirs = (
        pb.Network.from_cpts(tables, parents=parents, states=truth.states)
        .log_likelihood(data)
        .sum()
    )
    ours = pb.fit_network(truth.graph, data, 0, missing="em").log_likelihood(data).sum()
    assert theirs - 0.01 <= ours < theirs + 2
