"""Interventions, likelihoods, exact samples, derivatives and information, against the enumerated joint."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import rel_entr

import pgm_bayes as pb
from tests.support import joint, matching, random_network

ASIA = pb.examples.asia()
seeds = st.integers(0, 10_000)


def marginal(table, node):
    return table.groupby(node)["p"].sum() / table["p"].sum()


def test_seeing_and_doing_differ():
    done = ASIA.do({"lung": "yes"})
    assert done.query("smoke")["yes"] == approx(0.5) and not done.graph.pred["lung"]
    assert ASIA.graph.has_edge("smoke", "lung")
    with pytest.raises(pb.ImpossibleEvidenceError):
        done.query("smoke", {"lung": "no"})
    for value in ({"yes", "no"}, None, pb.Likelihood([1, 2])):
        with pytest.raises(pb.PgmBayesError, match="to one value"):
            ASIA.do({"lung": value})


def test_doing_is_the_adjustment_formula():
    expected = sum(
        ASIA.query("dysp", {"lung": "yes", "smoke": s})["yes"] / 2 for s in ("yes", "no")
    )
    assert ASIA.do({"lung": "yes"}).query("dysp")["yes"] == approx(expected)


def test_an_edit_drops_counts_and_strengths():
    data = ASIA.sample(500, 0)
    fitted = pb.fit_network(pb.hill_climb(data), data)
    for edited in (fitted.do({"smoke": "no"}), fitted.with_cpt("smoke", fitted.cpt("smoke"))):
        assert "score" not in edited.graph.graph
        assert not any(strength for *_, strength in edited.graph.edges(data="strength"))
        with pytest.raises(pb.PgmBayesError, match="no counts"):
            edited.credible_interval("lung")


def test_rows_and_states_match_by_label():
    table = ASIA.cpt("dysp")
    table.iloc[1] = [0.25, 0.75]
    shuffled = table.iloc[::-1, ::-1].swaplevel()
    pd.testing.assert_frame_equal(ASIA.with_cpt("dysp", shuffled).cpt("dysp"), table)
    for bad, message in [
        (table[1:], "no row"),
        (table * 0.9, "sums to"),
        (ASIA.cpt("lung"), "go by"),
    ]:
        with pytest.raises(pb.PgmBayesError, match=message):
            ASIA.with_cpt("dysp", bad)


@given(seeds)
def test_a_likelihood_multiplies_the_joint(seed):
    net = random_network(seed, 5, least_states=2)
    table, node = joint(net), net.nodes[seed % 5]
    values = dict(zip(net.states[node], [0.2, 3.0, 0.0]))
    table["p"] *= table[node].map(values)
    evidence = {node: pb.Likelihood(values)}
    assert net.probability(evidence) == approx(table["p"].sum())
    best = table.loc[table["p"].idxmax()]
    assert net.most_probable(evidence) == best.drop("p").to_dict()
    for other, found in net.marginals(evidence).items():
        assert found.to_dict() == approx(marginal(table, other).to_dict())
        assert net.query(other, evidence).to_numpy() == approx(found.to_numpy())


def test_a_likelihood_is_pyagrums_soft_evidence(tmp_path):
    import pyagrum as gum

    pb.save(ASIA, tmp_path / "a.bif")
    peer = gum.loadBN(str(tmp_path / "a.bif"))
    inference = gum.LazyPropagation(peer)
    inference.setEvidence({"xray": [0.8, 0.2], "smoke": [0.1, 0.5]})
    found = ASIA.query(
        "lung", {"xray": pb.Likelihood([0.8, 0.2]), "smoke": pb.Likelihood({"no": 5, "yes": 1})}
    )
    assert found.tolist() == approx(inference.posterior("lung").tolist(), abs=1e-6)


@pytest.mark.parametrize("method", ["likelihood_weighting", "gibbs"])
def test_both_samplers_take_a_likelihood(method):
    net = random_network(1, 5, least_states=3)
    evidence = {node: pb.Likelihood([0.1, 1, 4]) for node in net.nodes[:2]}
    for target in net.nodes[1:3]:
        found = net.query(target, evidence, method=method, n_samples=20_000, random_state=0)
        assert found.to_numpy() == approx(net.query(target, evidence).to_numpy(), abs=0.02)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"yes": 1}, "lacks 'no'"),
        ({"yes": 1, "No": 1}, "Did you mean"),
        ([1, -1], "at least 0"),
        ([1, 2, 3], "each of"),
        ([0, 0], "probability zero"),
    ],
)
def test_a_bad_likelihood_is_refused(values, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        ASIA.query("lung", {"xray": pb.Likelihood(values)})


def test_rows_follow_the_posterior_under_very_unlikely_evidence():
    net = ASIA.with_cpt("xray", {"yes": [3e-200, 1], "no": [1e-200, 1]})
    evidence = {"xray": "yes", "smoke": pb.Likelihood([1, 3])}
    rows = net.sample(40_000, 0, given=evidence)
    expected = net.query(["smoke", "lung", "bronc", "dysp"], evidence)
    found = rows.value_counts(expected.index.names, normalize=True).reindex(
        expected.index, fill_value=0
    )
    assert (rows["xray"] == "yes").all() and found.to_numpy() == approx(
        expected.to_numpy(), abs=0.007
    )
    assert net.sample(0, given=evidence).empty
    with pytest.raises(pb.ImpossibleEvidenceError):
        ASIA.sample(5, given={"lung": "yes", "either": "no"})


def assert_derivatives(net, target, state, evidence):
    found = net.sensitivity(target, state, evidence)
    assert len(found) == sum(net.cpt(node).size for node in net.nodes)
    before = net.query(target, evidence)[state]
    for node, parents, own, probability, derivative in found.itertuples(index=False):
        table = net.cpt(node)
        row = table.index.get_loc(parents if len(parents) > 1 else parents[0]) if parents else 0
        is_own, values = table.columns == own, table.to_numpy(copy=True)
        assert values[row, is_own] == probability
        rest = np.where(is_own, 0, values[row] if probability < 1 else 1.0)
        step = 1e-8 if probability < 0.5 else -1e-8
        values[row] += step * (is_own - rest / rest.sum())
        after = net.with_cpt(node, values).query(target, evidence)[state]
        assert derivative == approx((after - before) / step, abs=1e-5, rel=1e-3)


@pytest.mark.parametrize(
    "evidence",
    [{}, {"xray": "yes", "dysp": "no"}, {"either": "no"}, {"lung": pb.Likelihood([2, 1])}],
)
def test_derivatives_at_zeros_and_ones(evidence):
    assert_derivatives(ASIA, "lung", "yes", evidence)


@pytest.mark.parametrize("seed", range(4))
def test_derivatives_of_larger_rows(seed):
    net = random_network(seed, 4, 4, 2, zeros=0.3, least_states=2)
    row = net.sample(1, 0).iloc[0]
    assert_derivatives(net, net.nodes[0], row.iloc[0], row[-1:].to_dict())


def test_the_tornado_shows_each_row_once():
    found = ASIA.sensitivity("lung", "yes", {"smoke": "yes"})
    ticks = [tick.get_text() for tick in pb.draw(found).axes[0].get_yticklabels()]
    assert ticks == ["P(lung = yes | smoke = yes) = 0.1"]


@given(seeds)
def test_information_is_that_of_the_joint(seed):
    net = random_network(seed, 5, zeros=0.2)
    target, seen, *others = net.nodes
    evidence = net.sample(1, 0).iloc[0][[seen]].to_dict()
    table, found = matching(joint(net), evidence), net.information(target, evidence)
    assert set(found.index) == set(others) and (np.diff(found) < 1e-11).all()
    for other in others:
        pair = marginal(table, [target, other]).unstack().to_numpy()
        assert found[other] == approx(
            rel_entr(pair, np.outer(pair.sum(1), pair.sum(0))).sum(), abs=1e-12
        )
