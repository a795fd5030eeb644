"""Experts' priors, a start for EM, and credible intervals."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import pgm_bayes as pb
from tests.linear_support import mixed_network
from tests.support import with_holes

ASIA = pb.examples.asia()
DATA = ASIA.sample(200, 0)


def test_an_experts_prior_adds_its_joint_to_the_counts(tmp_path):
    data = DATA[DATA["xray"] == "no"].astype(str)  # No row has the other state.
    network = pb.fit_network([("smoke", "xray")], data, prior=ASIA, ess=30)
    counts = pd.crosstab(data["smoke"], data["xray"]).reindex(
        ["yes", "no"], columns=["yes", "no"], fill_value=0
    )
    expected = counts.to_numpy() + 30 * ASIA.query(["smoke", "xray"]).to_numpy().reshape(2, 2)
    assert network.cpt("xray").to_numpy() == approx(expected / expected.sum(axis=1, keepdims=True))
    pb.save(network, tmp_path / "n.json")
    found = pb.load(tmp_path / "n.json").credible_interval(
        "xray", {"smoke": "yes"}, n_samples=40_000
    )
    assert found.loc["yes", ["lower", "upper"]].tolist() == approx(
        stats.beta(*expected[0]).interval(0.95), abs=2e-3
    )


def test_bdeu_spreads_its_rows_over_a_table():
    found = pb.fit_network(ASIA.graph, DATA, prior="bdeu", ess=10)
    for node, alpha in {"smoke": 10 / 2, "dysp": 10 / 8}.items():
        assert found.cpt(node).to_numpy() == approx(
            pb.fit_network(ASIA.graph, DATA, alpha).cpt(node).to_numpy()
        )


def test_one_step_from_a_start_is_its_expected_counts():
    data = DATA.drop(columns="smoke")
    with pytest.warns(pb.PgmBayesWarning, match="not converged"):
        found = pb.fit_network(ASIA.graph, data, 0, start=ASIA, max_iter=1)
    expected = ASIA.predict_proba(data, "smoke").mean()
    assert (
        found.query("smoke").to_numpy() == approx(expected.to_numpy())
        and found.schema["smoke"].hidden
    )


def test_em_with_a_prior_never_falls():
    trace = pb.fit_network(
        ASIA.graph, with_holes(DATA, 0.3), missing="em", prior=ASIA, ess=20
    ).em_trace
    assert len(trace) > 2 and (np.diff(trace) > -1e-9).all()


def test_a_converged_linear_network_is_a_fixed_point():
    net, data = mixed_network(1)
    data = with_holes(data, 0.2)
    first = pb.fit_network(net.graph, data, missing="em", tol=1e-10)
    again = pb.fit_network(list(net.graph.edges)[::-1], data, start=first)
    assert len(again.em_trace) == 2 and again.em_trace.iloc[0] == approx(first.em_trace.iloc[-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ess": 5}, "go together"),
        ({"prior": "k2"}, "bdeu"),
        ({"prior": ASIA, "alpha": 2}, "place of"),
        ({"start": ASIA, "missing": "state"}, "needs missing"),
    ],
)
def test_options_that_conflict_are_refused(options, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.fit_network(ASIA.graph, DATA, **options)


def test_a_state_that_the_expert_lacks_is_refused():
    with pytest.raises(pb.PgmBayesError, match="'maybe', which the given network"):
        pb.fit_network(ASIA.graph, DATA.assign(xray="maybe"), prior=ASIA)


def test_intervals_cover_at_their_level():
    rng, graph = np.random.default_rng(0), [("a", "b"), ("b", "c")]
    covered = []
    for _ in range(300):  # The truth comes from the prior, so the coverage is exact.
        tables = {
            "a": rng.dirichlet([1, 1]),
            "b": rng.dirichlet([1, 1], 2),
            "c": rng.dirichlet([1, 1], 2),
        }
        truth = pb.Network.from_cpts(tables, parents={"b": "a", "c": "b"})
        fitted = pb.fit_network(graph, truth.sample(30, rng))
        _, lower, upper = fitted.credible_interval(
            "a", {"c": 1}, level=0.8, n_samples=300, random_state=rng
        ).iloc[0]
        covered.append(lower < truth.query("a", {"c": 1})[0] < upper)
    assert np.mean(covered) == approx(0.8, abs=0.06)


def test_error_bars_after_an_intervention_and_in_a_picture(tmp_path):
    fitted = pb.fit_network(ASIA.graph, DATA)
    done = fitted.credible_interval("xray", do={"either": "yes"}, n_samples=20_000)
    seen = fitted.credible_interval("xray", {"either": "yes"}, n_samples=20_000)
    assert done.to_numpy() == approx(seen.to_numpy(), abs=0.01)
    pb.draw(fitted, tmp_path / "a.svg", given={"xray": "yes"}, level=0.9)
    assert "error bars: 90% credible" in (tmp_path / "a.svg").read_text()


def test_error_bars_allow_for_the_means_and_deviations_of_gaussian_leaves():
    rng = np.random.default_rng(0)
    y = np.repeat(["a", "b"], [8, 12])
    data = pd.DataFrame({"y": y, "x": rng.normal(y == "b"), "unrelated": rng.normal(size=20)})
    graph = pb.naive_star("y", ["x"])
    graph.add_node("unrelated")
    network = pb.fit_network(graph, data, numeric="gaussian")

    def density_draws(values, n=100_000):
        variance = stats.invgamma.rvs((len(values) - 1) / 2, size=n, random_state=rng)
        variance *= ((values - values.mean()) ** 2).sum() / 2
        mean = rng.normal(values.mean(), np.sqrt(variance / len(values)))
        return stats.norm.pdf(1.2, mean, np.sqrt(variance))

    prior = rng.beta(8 + 1, 12 + 1, 100_000)
    a, b = (density_draws(data["x"][y == label].to_numpy()) for label in "ab")
    expected = np.quantile(prior * a / (prior * a + (1 - prior) * b), [0.025, 0.975])
    bars = network.credible_interval("y", {"x": 1.2, "unrelated": 0.0}, n_samples=20_000)
    assert bars.loc["a", ["lower", "upper"]].tolist() == approx(expected, abs=0.01)
    far = network.credible_interval("y", {"x": 1e200})
    assert np.isfinite(far.to_numpy()).all()
