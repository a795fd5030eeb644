"""`do` by lot and on learned networks; and lists that could be likelihoods."""

import warnings

import numpy as np
import pandas as pd
import pytest

import pgm_bayes as pb
from pgm_bayes.cli import main
from pgm_bayes.explorer.state import State, answered
from pgm_bayes.plotting.layout import Space


@pytest.fixture(scope="module")
def weather():
    rng = np.random.default_rng(0)
    rain = rng.normal(size=1500)
    flood = rain + rng.normal(size=1500)
    return pd.DataFrame({"flood": flood, "rain": rain, "damage": flood + rng.normal(size=1500)})


def assert_silent(network, values):
    with warnings.catch_warnings():
        warnings.simplefilter("error", pb.PgmBayesWarning)
        network.do(values)


@pytest.mark.parametrize("method", ["auto", "pc"])
@pytest.mark.parametrize("numeric", [None, "linear"])
def test_do_names_an_arc_whose_direction_is_open(weather, method, numeric, tmp_path):
    graph = pb.learn_structure(weather, method, numeric=numeric)
    network = pb.fit_network(graph, weather)
    arc = "'rain' -> 'flood'" if graph.has_edge("rain", "flood") else "'flood' -> 'rain'"
    pb.save(network, tmp_path / "network.json")
    with pytest.warns(pb.PgmBayesWarning, match="damage"):
        changed = network.do({"damage": 0})
    edited = network.with_cpt("rain", network.cpt("rain"))
    for each in (network, pb.load(tmp_path / "network.json"), changed, edited):
        with pytest.warns(pb.PgmBayesWarning, match=f"leave open the direction of {arc}"):
            each.do({"rain": 1})
    assert_silent(network, dict.fromkeys(weather, 0))
    assert_silent(pb.fit_network(list(graph.edges), weather, numeric=numeric), {"rain": 1})
    settled = pb.learn_structure(weather, method, numeric=numeric, tiers=["rain", ...])
    assert_silent(pb.fit_network(settled, weather), {"flood": 1})


def test_the_explorer_shows_the_warning(weather):
    network = pb.fit_network(pb.learn_structure(weather), weather)
    state = answered(
        State(network.graph, network.graph, Space(640, 520), network, interventions={"rain": 1})
    )
    assert "leave open the direction" in state.remark


def test_an_intervention_by_lot_is_the_mixture_of_the_plain_ones(capsys):
    asia = pb.examples.asia()
    plain = [asia.do({"lung": state}).query("dysp")["yes"] for state in ("yes", "no")]
    expected = 0.4 * plain[0] + 0.6 * plain[1]
    for lot in ({"no": 0.6, "yes": 0.4}, pd.Series({"yes": 0.4, "no": 0.6})):
        assert asia.do({"lung": lot}).query("dysp")["yes"] == pytest.approx(expected)
    assert asia.do({"lung": {"yes": 1}}).query("dysp")["yes"] == pytest.approx(plain[0])
    by_lot = asia.do({"lung": {"no": 0.6, "yes": 0.4}})
    assert by_lot.query("smoke", {"lung": "yes"})["yes"] == pytest.approx(0.5)
    assert main(["query", "example:asia", "dysp", "--do", "lung=yes:0.4,no:0.6"]) == 0
    assert f"{expected:.4f}"[:-1] in capsys.readouterr().out


def test_numbers_are_set_by_lot_too(weather):
    arcs = [("rain", "flood"), ("flood", "damage")]
    binned = pb.fit_network(arcs, weather, bins=[0.0])
    lot = binned.do({"flood": {-2: 0.1, -1: 0.2, 3: 0.7}})
    assert lot.query("flood").tolist() == pytest.approx([0.3, 0.7])
    linear = pb.fit_network(arcs, weather, numeric="linear")
    intercept, slope, noise = linear.cpt("damage").iloc[0]
    damage = linear.do({"flood": {"mean": 2, "std": 3}}).query("damage")
    assert damage.tolist() == pytest.approx([intercept + 2 * slope, np.hypot(3 * slope, noise)])
    with pytest.raises(pb.PgmBayesError, match="a 'mean' and a 'std'"):
        linear.do({"flood": {1: 0.5, 2: 0.5}})


@pytest.mark.parametrize(
    ("lot", "message"),
    [
        ({"yes": 0.4, "no": 0.4}, "0.8"),
        ({"yes": 1.5, "no": -0.5}, "must hold probabilities"),
        ({"yes": "half"}, "must hold numbers"),
        ({"maybe": 1}, "no state 'maybe'"),
        ([0.4, 0.6], "pass a dict"),
    ],
)
def test_a_bad_distribution_is_named(lot, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.examples.asia().do({"lung": lot})


def test_a_list_that_could_be_a_likelihood_is_refused(weather):
    network = pb.fit_network([("rain", "flood")], weather, bins=[-1.0, 1.0])
    for values in ([0.1, 0.2, 0.7], (1, 2, 7), np.array([0.3, 0.7])):
        with pytest.raises(pb.PgmBayesError, match=r"Likelihood.*or a set"):
            network.query("rain", {"flood": values})
    with pytest.raises(pb.PgmBayesError, match="Likelihood"):
        pb.examples.asia().query("lung", {"xray": [0.8, 0.2]})
    coin = pb.Network.from_cpts({"coin": [0.5, 0.5]})
    with pytest.raises(pb.PgmBayesError, match="Likelihood"):
        coin.probability({"coin": [0.8, 0.2]})
    assert coin.probability({"coin": [0, 1]}) == pytest.approx(1)
    middle = network.query("rain", {"flood": 0.0}).tolist()
    for values in ({0.1, 0.2, 0.7}, [0.1, 0.2], [-0.1, 0.2, 0.9]):
        assert network.query("rain", {"flood": values}).tolist() == pytest.approx(middle)
