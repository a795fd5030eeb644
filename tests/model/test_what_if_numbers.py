"""The same questions about binned and continuous nodes."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, stats

import pgm_bayes as pb
from tests.linear_support import enumerated, mixed_network

RNG = np.random.default_rng(0)
KIND = RNG.integers(2, size=500)
X0 = RNG.normal(size=500) + 2 * KIND
DATA = pd.DataFrame(
    {
        "d": KIND,
        "x0": X0,
        "x1": 2 * X0 - KIND + RNG.normal(size=500),
        "x2": RNG.normal(size=500) + KIND,
    }
)
ARCS = [("d", "x0"), ("d", "x1"), ("x0", "x1"), ("d", "x2")]
NET = pb.fit_network(ARCS, DATA, numeric="linear")


def test_setting_a_continuous_node(tmp_path):
    pb.save(NET.do({"x0": 3.0}), tmp_path / "n.json")
    done, table = pb.load(tmp_path / "n.json"), NET.cpt("x1")
    assert done.query("x0").tolist() == [3, 0] and (done.sample(5)["x0"] == 3).all()
    assert done.query("d").to_numpy() == approx(NET.query("d").to_numpy())
    assert done.query("x1")["mean"] == approx(
        NET.query("d") @ (table["intercept"] + 3 * table["x0"])
    )
    assert done.query("x1", {"d": 1, "x0": 3}).tolist() == approx(
        NET.query("x1", {"d": 1, "x0": 3}).tolist()
    )
    assert done.probability({"x0": 2.0}) == 0 and done.probability({"x0": pd.Interval(2, 3)}) == 1
    assert done.information("d")["x0"] == 0
    assert done.predict(DATA.assign(x0=None), "d").shape == (500,)
    pb.draw(done, tmp_path / "n.png", given={})


def test_setting_a_leaf_or_a_bin(tmp_path):
    leaves = pb.fit_network([("d", "x0")], DATA, numeric="gaussian")
    pb.save(leaves.do({"x0": 9}), tmp_path / "n.json")
    assert pb.load(tmp_path / "n.json").marginals()["x0"].tolist() == [9, 0]
    binned = pb.fit_network([("d", "x0")], DATA, bins=5)
    assert binned.do({"x0": 9}).query("x0").tolist() == [0, 0, 0, 0, 1]


def test_replacing_a_regression():
    table = NET.cpt("x1").assign(x0=0.0)
    pd.testing.assert_frame_equal(NET.with_cpt("x1", table.iloc[::-1, ::-1]).cpt("x1"), table)
    for bad in (table.assign(std=0.0), table.drop(columns="x0")):
        with pytest.raises(pb.PgmBayesError, match="needs"):
            NET.with_cpt("x1", bad)


def test_an_interval_on_bins():
    net = pb.fit_network([("d", "x0")], DATA, bins=[0, 1, 2.5])
    states = net.states["x0"]
    for interval, members in [
        (pd.Interval(0, 2.5), states[1:3]),
        (pd.Interval(1, np.inf), states[2:]),
    ]:
        assert net.probability({"x0": interval}) == approx(net.query("x0")[members].sum())
    for interval in (pd.Interval(0, 2), pd.Interval(0, 1, "both")):
        with pytest.raises(pb.PgmBayesError, match=r"cuts through a bin.*bins="):
            net.query("d", {"x0": interval})
    assert net.probability({"d": pd.Interval(0, 5)}) == approx(net.query("d")[1])


@pytest.mark.parametrize("seed", range(3))
def test_an_interval_is_the_integral_over_its_points(seed):
    net, _ = mixed_network(seed, n_discrete=2, n_continuous=3)
    points, weights = np.polynomial.legendre.leggauss(12)
    logs, answers = zip(*(enumerated(net, {"x1": point + 0.5, "x2": 0.3}) for point in points))
    weights = weights * np.exp(logs)
    evidence = {"x1": pd.Interval(-0.5, 1.5), "x2": 0.3}
    assert net.probability(evidence) == approx(weights.sum())
    weights /= weights.sum()
    rows = net.sample(20_000, 0, given=evidence)
    assert rows["x1"].between(-0.5, 1.5).all() and (rows["x2"] == 0.3).all()
    for node, found in net.marginals(evidence).items():
        each = np.array([answer[node] for answer in answers])
        expected = weights @ each
        if node[0] == "x":
            expected[1] = np.sqrt(weights @ (each[:, 1] ** 2 + (each[:, 0] - expected[0]) ** 2))
            assert [rows[node].mean(), rows[node].std()] == approx(expected, abs=0.04)
        assert found.to_numpy() == approx(expected, abs=1e-6)
    sampled = net.query("x0", evidence, method="likelihood_weighting", random_state=0)
    assert sampled.to_numpy() == approx(net.query("x0", evidence).to_numpy(), abs=0.05)


@pytest.mark.parametrize("numeric", ["linear", "gaussian"])
def test_independent_intervals_far_in_the_tails(numeric):
    net = pb.fit_network([("d", "x0"), ("d", "x2")], DATA, numeric=numeric)
    logs = (
        np.log(net.query("d"))
        + stats.norm.logsf(60, *net.cpt("x0").to_numpy().T)
        + stats.norm.logcdf(0, *net.cpt("x2").to_numpy().T)
    )
    evidence = {"x0": pd.Interval(60, np.inf), "x2": pd.Interval(-np.inf, 0)}
    assert net.probability(evidence, log=True) == approx(np.logaddexp.reduce(logs.to_numpy()))
    assert 60 < net.query("x0", evidence)["mean"] < 60.1


def test_dependent_intervals_are_refused_with_a_way_out():
    with pytest.raises(pb.PgmBayesError, match=r"depend on each other.*sample\(given=\)"):
        NET.query("d", {"x0": pd.Interval(0, 1), "x1": pd.Interval(0, 1)})


def test_information_with_continuous_nodes():
    shares = NET.query("d").to_numpy()

    def gain(x):
        densities = stats.norm.pdf(x, *NET.cpt("x0").to_numpy().T)
        return shares * densities @ np.log(densities / (shares @ densities))

    expected = integrate.quad(gain, -9, 11)[0]
    assert NET.information("d")["x0"] == approx(expected) == NET.information("x0")["d"]
    before, after = (NET.query("x1", evidence)["std"] for evidence in ({"d": 0}, {"d": 0, "x0": 1}))
    assert NET.information("x0", {"d": 0}).to_dict() == approx(
        {"x1": np.log(before / after), "x2": 0}
    )
