"""Conditional linear Gaussian networks answer as enumeration and the joint normal do."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgm_bayes as pb
from tests.linear_support import enumerated, mixed_network, with_holes

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(0, 3))
def test_queries_with_any_cells_missing(seed, n_discrete):
    net, data = mixed_network(seed, n_discrete=n_discrete)
    evidence = with_holes(data.head(1), 0.5, seed).iloc[0].dropna().to_dict()
    _, expected = enumerated(net, evidence)
    marginals = net.marginals(evidence)
    for node in set(net.nodes) - set(evidence):
        assert net.query(node, evidence).tolist() == pytest.approx(expected[node], abs=1e-9)
        assert marginals[node].tolist() == pytest.approx(expected[node], abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_rows_with_any_cells_missing(seed):
    net, data = mixed_network(seed)
    rows = with_holes(data.head(12), 0.4, seed)
    densities = np.asarray(net.log_likelihood(rows))
    means, posteriors = net.predict(rows, "x1"), net.predict_proba(rows, "d0")
    filled = net.impute(rows)
    for at, row in rows.iterrows():
        evidence = row.dropna().to_dict()
        assert densities[at] == pytest.approx(enumerated(net, evidence)[0], abs=1e-9)
        others = {node: value for node, value in evidence.items() if node != "x1"}
        assert means[at] == pytest.approx(enumerated(net, others)[1]["x1"][0])
        others = {node: value for node, value in evidence.items() if node != "d0"}
        assert np.asarray(posteriors)[at] == pytest.approx(enumerated(net, others)[1]["d0"])
        labels = {node: filled.loc[at, node] for node in ("d0", "d1")}
        expected = enumerated(net, evidence | labels)[1]
        assert filled.loc[at, "x2"] == pytest.approx(expected["x2"][0])


def test_samples_have_the_networks_moments():
    net, _ = mixed_network(3)
    sample = net.sample(100_000, random_state=0)
    for node in ("x0", "x3"):
        mean, deviation = enumerated(net, {"d0": 1})[1][node]
        drawn = sample.loc[sample["d0"] == 1, node]
        assert [drawn.mean(), drawn.std()] == pytest.approx([mean, deviation], abs=0.03 * deviation)


@pytest.mark.parametrize("target", ["d0", "x1"])
def test_likelihood_weighting_agrees(target):
    net, _ = mixed_network(4)
    evidence = {"x3": 1.0, "x0": -0.5}
    found = net.query(target, evidence, method="likelihood_weighting", random_state=0)
    errors = np.array(list(found.attrs["standard_error"].values()))
    assert (np.abs(found - net.query(target, evidence)) <= 4 * errors + 1e-9).all()


def test_too_many_settings_offer_sampling():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({f"d{at}": rng.integers(2, size=200) for at in range(30)})
    arcs = []
    for at in range(30):
        data[f"x{at}"] = data[f"d{at}"] + data.get(f"x{at - 1}", 0) / 2 + rng.normal(size=200)
        arcs += [(f"d{at}", f"x{at}"), (f"x{at - 1}", f"x{at}")][: 1 + bool(at)]
    net = pb.fit_network(arcs, data, numeric="linear")
    with pytest.raises(pb.TooLargeError, match="likelihood_weighting"):
        net.query("d29", {"x29": 3.0})
    assert net.query("d29", {"x29": 3.0}, method="likelihood_weighting", random_state=0)[1] > 0.6
    assert np.isfinite(net.log_likelihood(with_holes(data, 0.1))).all()


def test_a_node_that_its_parent_almost_determines():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(size=1000)})
    data["b"] = data["a"] + 1e-6 * rng.normal(size=1000)
    net = pb.fit_network([("a", "b")], data, numeric="linear")
    assert net.query("a", {"b": 0.5}).tolist() == pytest.approx([0.5, 1e-6], rel=0.1)


def test_a_saved_network_is_whole(tmp_path):
    net, data = mixed_network(5)
    pb.save(net, tmp_path / "net.json")
    assert '"version":3' in (tmp_path / "net.json").read_text()
    rows = with_holes(data, 0.3)
    for loaded in (pb.load(tmp_path / "net.json"), pickle.loads(pickle.dumps(net))):
        assert np.array_equal(loaded.log_likelihood(rows), net.log_likelihood(rows))
        assert nx.utils.graphs_equal(loaded.graph, net.graph)
    with pytest.raises(pb.PgmBayesError, match=r"JSON|json"):
        pb.save(net, tmp_path / "net.bif")
