import numpy as np
import pytest
from pytest import approx
from scipy import stats

import pgm_bayes as pb
from tests.support import joint, mixed_table, random_network, split

METHODS = ["likelihood_weighting", "gibbs"]


def test_forward_samples_follow_the_joint():
    net = random_network(4, 5, least_states=2, zeros=0.1)
    rows, table = net.sample(200_000, random_state=0), joint(net)
    seen = rows.groupby(net.nodes, observed=False).size().to_numpy()
    expected = table["p"].to_numpy() * len(rows)
    assert not seen[expected == 0].any()
    assert stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue > 1e-3
    assert rows.equals(net.sample(200_000, random_state=0))


@pytest.mark.parametrize("method", METHODS)
def test_the_stated_error_is_the_real_one(method):
    deviations = []
    for seed in range(40):
        net = random_network(seed, 8, least_states=2)
        evidence = {"n1": net.sample(1, seed)["n1"].item(), "n2": {"s0", "s1"}}
        estimate = net.query("n0", evidence, method=method, n_samples=20_000, random_state=seed)
        deviations.append(
            (estimate["s0"] - net.query("n0", evidence)["s0"])
            / estimate.attrs["standard_error"]["s0"]
        )
    assert np.abs(deviations).max() < 4.5 and 0.6 < np.std(deviations) < 1.4


@pytest.mark.parametrize("method", METHODS)
def test_samplers_take_joints_and_gaussian_evidence(method):
    net = pb.NaiveBayes().fit(*split(mixed_table())).network_
    estimate = net.query(
        ["flag", "y"], {"weight": 1.7}, method=method, n_samples=50_000, random_state=0
    )
    assert estimate.to_numpy() == approx(
        net.query(["flag", "y"], {"weight": 1.7}).to_numpy(), abs=0.015
    )
    assert 1000 < estimate.attrs["effective_sample_size"] < 51_000


def test_gibbs_warns_of_zeros(asia):
    with pytest.warns(pb.PgmBayesWarning) as caught:
        asia.query("lung", {"xray": "yes"}, method="gibbs", random_state=0)
    assert "'either' hold zeros" in str(caught[0].message)


@pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")
@pytest.mark.parametrize("method", METHODS)
def test_impossible_evidence_is_an_error(asia, method):
    with pytest.raises(pb.ImpossibleEvidenceError):
        asia.query("smoke", {"lung": "yes", "either": "no"}, method=method)
