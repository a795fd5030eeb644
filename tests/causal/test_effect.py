"""`causal_effect`, against simulations, textbook formulas and statsmodels."""

import pickle
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.proportion import confint_proportions_2indep

import pgm_bayes as pb
from benchmarks.simulated_effects import CONFOUNDED, FRONT_DOOR, STUDIES, true_means
from pgm_bayes.causal.design import Design, number_variable
from pgm_bayes.causal.sandwich import Regression, Response
from pgm_bayes.structures.record import LearningRecord
from tests.support import outside

NINE = [
    "sex",
    "race",
    "education",
    "exercise",
    "active",
    "age",
    "smokeintensity",
    "smokeyrs",
    "wt71",
]


def rows_of(name, n_rows=600, seed=0):
    return STUDIES[name].simulate(np.random.default_rng(seed), n_rows, None)


def figures(effect):
    return effect.estimate, effect.lower, effect.upper


def true_effect(name):
    return np.diff(true_means(name, 200_000))[0]


@pytest.mark.filterwarnings("ignore:The overlap is thin")
def test_intervals_cover_the_truth_where_assumptions_fail():
    errors = {}  # As shares of the margin on the truth's side, so that the interval ends at 1.
    for number, (name, study) in enumerate(STUDIES.items()):
        # Studies that shared seeds would share their noise, and miss together.
        estimate, lower, upper = np.transpose(
            [figures(study.effect([number, trial])) for trial in range(6)]
        )
        error = true_effect(name) - estimate
        errors[name] = error / (np.where(error > 0, upper, lower) - estimate)
    covered = {name: (shares <= 1).sum() for name, shares in errors.items()}
    assert min(covered.values()) >= 4 and sum(covered.values()) >= 0.92 * 6 * len(STUDIES), covered
    # So few trials cannot tell 95% from 98% by their misses, but they can by the errors' size.
    # Normal errors are covered 98% of the time if their deviation is 1 / 2.33 margins; 92% at 1 / 1.75.
    assert 1 / 2.33 < np.sqrt(np.mean(np.square(list(errors.values())))) < 1 / 1.75


@pytest.mark.parametrize("name", ["curved confounding", "confounders interact", "curved dose"])
def test_bias_fades_with_more_rows(name):
    effect = STUDIES[name].effect(0, 15_000)
    assert abs(effect.estimate - true_effect(name)) < 0.1 < abs(effect.unadjusted - effect.estimate)
    assert effect.upper - effect.lower < 0.25


def test_quitting_smoking():
    data = pb.read_table(outside("causal/nhefs.csv"))
    arcs = [(node, child) for node in NINE for child in ("qsmk", "wt82_71", "death")]
    arcs += [("qsmk", "wt82_71"), ("qsmk", "death")]
    weight = pb.causal_effect(arcs, data, "qsmk", "wt82_71")
    assert weight.estimate == pytest.approx(3.46, abs=0.25)
    assert weight.upper - weight.lower == pytest.approx(4.32 - 2.60, 0.25)
    assert weight.unadjusted == pytest.approx(2.54, abs=0.005)
    assert weight.n_rows == 1566 and weight.adjusted_for == set(NINE)
    death = pb.causal_effect(arcs, data, "qsmk", "death")
    assert death.means.tolist() == pytest.approx([0.198, 0.189], abs=0.02)


def test_with_nothing_to_adjust_for_the_intervals_are_the_textbooks():
    data = rows_of("skewed outcome")
    peer = smf.ols("y ~ a", data).fit(cov_type="HC3", use_t=True)
    effect = pb.causal_effect([("a", "y")], data, "a", "y", level=0.9)
    assert figures(effect) == pytest.approx((peer.params["a"], *peer.conf_int(0.1).loc["a"]), 2e-3)
    data["y"] = data["y"] > 5
    events, sizes = data.groupby("a")["y"].sum(), data.groupby("a").size()
    newcombe = confint_proportions_2indep(events[1], sizes[1], events[0], sizes[0], "newcomb")
    effect = pb.causal_effect([("a", "y")], data, "a", "y")
    assert (effect.lower, effect.upper) == pytest.approx(newcombe, abs=1e-3)
    assert effect.ratio == pytest.approx((events / sizes)[1] / (events / sizes)[0], 1e-4)
    score = confint_proportions_2indep(events[1], sizes[1], events[0], sizes[0], "score", "ratio")
    assert (effect.ratio_lower, effect.ratio_upper) == pytest.approx(score, 0.03)


def test_held_out_residuals_are_those_of_refitting_without_each_group():
    data = rows_of("mediator", 60)
    groups = np.repeat(np.arange(9), [1, 1, 2, 2, 3, 6, 10, 15, 20])
    weights = np.random.default_rng(0).uniform(0.2, 2, 60)
    design = Design.of_main_terms({n: number_variable(data[n].to_numpy()) for n in "xzm"}, 60)
    regression = Regression(design, Response(data["y"].to_numpy(), weights, False, groups))
    for group in range(9):
        inside = groups == group
        refit = smf.wls("y ~ x + z + m", data[~inside], weights=weights[~inside]).fit()
        expected = (data["y"] - refit.predict(data))[inside]
        np.testing.assert_allclose(regression.held_out_residuals()[inside], expected, atol=1e-6)


def test_an_arm_with_no_event_still_has_an_interval():
    data = pd.DataFrame({"a": [0] * 50 + [1] * 50, "y": [0] * 96 + [1] * 4})
    effect = pb.causal_effect([("a", "y")], data, "a", "y")
    newcombe = confint_proportions_2indep(4, 50, 0, 50, "newcomb")
    assert (effect.lower, effect.upper) == pytest.approx(newcombe, abs=0.005)
    assert effect.means[0] == 0 and effect.ratio == effect.ratio_upper == np.inf
    assert pb.causal_effect([("a", "y")], data, "a", "y", (1, 0)).ratio_lower == 0


def kidney_stones():
    """A cross-table in which the better treatment looks worse."""
    counts = [81, 6, 192, 71, 234, 36, 55, 25]
    index = pd.MultiIndex.from_product([["open", "needle"], ["small", "large"], ["cured", "not"]])
    return pd.Series(counts, index.set_names(["a", "x", "y"]), name="n").reset_index()


def test_a_cross_table_gives_the_standardised_risks_and_the_interval_of_its_cases():
    table, arcs = kidney_stones(), [("x", "a"), ("x", "y"), ("a", "y")]
    effect = pb.causal_effect(arcs, table, "a", "y", positive="cured", sample_weight=table["n"])
    shares = np.array([357, 343]) / 700
    expected = [shares @ [234 / 270, 55 / 80], shares @ [81 / 87, 192 / 263]]
    assert effect.means[["needle", "open"]].tolist() == pytest.approx(expected, abs=1e-3)
    assert effect.unadjusted < 0 < effect.estimate and "700 cases" in effect.summary()["Rows"]
    cases = table.loc[table.index.repeat(table["n"])]
    assert figures(pb.causal_effect(arcs, cases, "a", "y", positive="cured")) == figures(effect)
    assert pb.causal_effect(arcs, cases, "a", "y").positive == "not"


def test_a_cross_table_may_have_columns_that_the_graph_lacks_and_a_panel_is_none():
    table = pd.concat([kidney_stones().assign(site=site) for site in "pqr"], ignore_index=True)
    table = table.assign(id=range(24), notes=[[]] * 24)
    cases = table.loc[table.index.repeat(table["n"])]
    expected = pb.causal_effect([("a", "y")], cases, "a", "y")
    for weights in ("n", table["n"].to_numpy()):
        effect = pb.causal_effect([("a", "y")], table, "a", "y", sample_weight=weights)
        assert figures(effect) == figures(expected)
    person, year = np.divmod(np.arange(600), 6)
    panel = rows_of("front door").assign(person=person, year=year, weight=1000 + person)
    effect = pb.causal_effect([("a", "y")], panel, "a", "y", sample_weight="weight")
    assert "sampling weights" in effect.summary()["Rows"]


@pytest.mark.parametrize(
    "labels", [("Placebo", "Drug"), ("untreated", "treated"), ("对照组", "干预组"), (False, True)]
)
def test_the_reference_is_the_label_that_names_no_treatment(labels):
    data = pd.DataFrame({"a": np.repeat(labels, 3), "y": [1.5, 2, 2.5, 4.5, 5, 5.5]})
    for cells in (data["a"], pd.Categorical(data["a"], labels[::-1])):
        effect = pb.causal_effect([("a", "y")], data.assign(a=cells), "a", "y")
        assert effect.values == labels and effect.estimate == pytest.approx(3)


def test_sampling_weights_have_no_scale_and_follow_their_labels():
    data = rows_of("survey weights", 1500)

    def weighted(weights, **options):
        return pb.causal_effect(CONFOUNDED, data, "a", "y", sample_weight=weights, **options)

    expected = figures(weighted("weight"))
    for weights in (data["weight"] / 1e7, data["weight"].sample(frac=1, random_state=0)):
        assert figures(weighted(weights)) == pytest.approx(expected)
    counts = np.arange(len(data)) % 3
    repeated = pb.causal_effect(
        CONFOUNDED, data.iloc[np.repeat(range(len(data)), counts)], "a", "y"
    )
    counted = weighted(counts, frequency_weights=True)
    assert figures(counted) == pytest.approx(figures(repeated))
    assert counted.used.tolist() == (counts > 0).tolist()


def test_copies_of_a_row_in_one_group_add_no_certainty():
    data = rows_of("mediator", 300)
    once = pb.causal_effect(CONFOUNDED, data, "a", "y")
    copies = pd.concat([data] * 4)
    grouped = pb.causal_effect(CONFOUNDED, copies, "a", "y", groups=copies.index)
    assert grouped.upper - grouped.lower == pytest.approx(once.upper - once.lower, 0.1)


def test_the_groups_may_also_be_a_confounder_of_many_labels():
    rng = np.random.default_rng(0)
    site = np.arange(3000) // 30
    level = rng.normal(size=100)[site]
    a = rng.random(3000) < 0.5 + 0.25 * np.tanh(level)
    data = pd.DataFrame({"x": site, "a": a, "y": a + 3 * level + rng.normal(size=3000)})
    arcs = [("x", "a"), ("x", "y"), ("a", "y")]
    effect = pb.causal_effect(arcs, data, "a", "y", groups="x", categorical="x")
    assert 0.8 < effect.lower < 1 < effect.upper < 1.2 and effect.unadjusted > 2


def test_units_labels_and_order_do_not_matter_and_nothing_is_changed():
    data, graph = rows_of("curved confounding"), nx.DiGraph(CONFOUNDED)
    expected = figures(pb.causal_effect(graph, data, "a", "y"))
    assert data.equals(rows_of("curved confounding")) and nx.utils.graphs_equal(
        graph, nx.DiGraph(CONFOUNDED)
    )
    typed = data.assign(
        a=pd.Categorical(np.where(data["a"], "yes", "no"), ["yes", "no"]),
        x=(data["x"] * 1e6 + 1e9).astype(str),
        y=data["y"] * 1000 + 5,
    )[::-1]
    effect = pb.causal_effect(CONFOUNDED[::-1], typed, "a", "y")
    assert np.array(figures(effect)) / 1000 == pytest.approx(expected, 1e-4)
    swapped = pb.causal_effect(graph, data, "a", "y", values=(1, 0))
    assert (-swapped.estimate, -swapped.upper, -swapped.lower) == pytest.approx(expected, 1e-4)
    assert figures(pickle.loads(pickle.dumps(effect))) == figures(effect)


def test_a_stray_value_of_a_confounder_does_not_swamp_the_effect():
    data = rows_of("mediator")
    clean = pb.causal_effect(CONFOUNDED, data, "a", "y")
    data.loc[3, "z"] = 99999
    stray = pb.causal_effect(CONFOUNDED, data, "a", "y")
    assert figures(stray) == pytest.approx(figures(clean), abs=0.06)


def test_a_count_has_a_mean_unless_one_of_its_values_is_asked_for():
    data = pd.DataFrame({"a": [0, 0, 0, 0, 1, 1, 1, 1], "y": [0, 1, 1, 2, 2, 2, 2, 6]})
    assert pb.causal_effect([("a", "y")], data, "a", "y").means.tolist() == pytest.approx([1, 3])
    risks = pb.causal_effect([("a", "y")], data, "a", "y", positive=2).means
    assert risks.tolist() == pytest.approx([0.25, 0.75], abs=1e-3)


def test_a_dose_defaults_to_its_quartiles_and_a_line_is_met_exactly():
    data = rows_of("curved dose").eval("y = 2 * a - x")
    effect = pb.causal_effect(CONFOUNDED, data, "a", "y")
    assert effect.values == pytest.approx(data["a"].quantile([0.25, 0.75]).tolist(), abs=0.02)
    assert figures(effect) == pytest.approx([2 * np.diff(effect.values)[0]] * 3)
    stepped = data.assign(a=data["a"].round().clip(-2, 2)).eval("y = 2 * a - x")
    assert pb.causal_effect(CONFOUNDED, stepped, "a", "y", (0, 0.5)).estimate == pytest.approx(1)


def test_it_says_which_rows_were_used():
    data = rows_of("mediator").set_axis(range(1000, 1600))
    data.iloc[:30, 0] = data.iloc[20:50, -1] = np.nan
    effect = pb.causal_effect(CONFOUNDED, data, "a", "y")
    assert effect.used.equals(data.notna().all(axis=1)) and effect.n_rows == 550
    assert effect.summary()["Rows"].startswith("550 of 600. 30 lack x. 20 lack y.")


def test_a_covariate_that_is_mostly_missing_is_spared_if_it_can_be():
    data = rows_of("mediator").assign(w=np.r_[np.arange(100.0), [np.nan] * 500], empty=np.nan)
    effect = pb.causal_effect([*CONFOUNDED, ("w", "y"), ("empty", "y")], data, "a", "y")
    assert effect.adjusted_for == {"x", "z"} and effect.n_rows == 600 and effect.hidden == {"empty"}


def test_rows_in_which_a_mediator_was_set_are_left_out():
    data = rows_of("mediator")
    flags = {"m": data.index < 200, "a": data.index >= 500}
    data.loc[flags["m"], "y"] = 0.0
    graph = nx.DiGraph(STUDIES["mediator"].arcs)
    LearningRecord(intervened=["m", "a"]).write(graph)
    with pytest.raises(pb.PgmBayesError, match="Pass intervened="):
        pb.causal_effect(graph, data, "a", "y")
    effect = pb.causal_effect(graph, data, "a", "y", intervened=flags)
    assert figures(effect) == figures(pb.causal_effect(graph, data[200:], "a", "y", intervened={}))


def test_the_front_door_is_the_textbook_formula():
    data = rows_of("front door", 4000).eval("y = y + 2 * a * m")
    effect = pb.causal_effect(FRONT_DOOR, data, "a", "y")
    carried = data.pivot_table("y", "m", "a") @ data["a"].value_counts(normalize=True)
    expected = pd.crosstab(data["a"], data["m"], normalize="index") @ carried
    assert effect.means.tolist() == pytest.approx(expected.tolist(), 1e-4)
    assert (effect.method, effect.mediators, effect.hidden) == ("front door", {"m"}, {"u"})
    with pytest.raises(pb.PgmBayesError, match="The path 'a' <- 'u' -> 'y' stays open"):
        pb.causal_effect([*FRONT_DOOR, ("a", "y")], data, "a", "y")
    with pytest.raises(pb.PgmBayesError, match="no overlap"):
        pb.causal_effect(FRONT_DOOR, data.assign(m=data["a"] + np.linspace(0, 0.5, 4000)), "a", "y")


@pytest.mark.parametrize(
    ("treatment", "values"),
    [("x > 0", None), ("x * z > 0", None), ("(a > 0) & (x < 0.3)", None), ("2 * x + z", (0, 1))],
)
def test_no_overlap_is_refused(treatment, values):
    data = rows_of("mediator", 1500)
    with pytest.raises(pb.PgmBayesError, match=r"no overlap: in 'x', 'z', \d+% of the rows"):
        pb.causal_effect(CONFOUNDED, data.assign(a=data.eval(treatment)), "a", "y", values)


def test_a_stratum_that_is_never_treated_is_pointed_out():
    data = rows_of("mediator", 1000).assign(z=np.arange(1000) % 8).astype({"z": "category"})
    data = data.assign(a=data["a"] * (data["z"] != 0)).eval("y = 2 * a + x")
    with pytest.warns(pb.PgmBayesWarning, match="overlap is thin: 1[23]%"):
        effect = pb.causal_effect(CONFOUNDED, data, "a", "y")
    assert (
        effect.estimate == pytest.approx(2)
        and "unlike any with a = 1" in effect.summary()["Overlap"]
    )


@pytest.fixture(scope="module")
def chain():
    cpts = {"x": [0.5, 0.5], "a": [[0.8, 0.2], [0.2, 0.8]], "y": [[0.8, 0.2], [0.3, 0.7]]}
    return pb.Network.from_cpts(cpts, parents={"a": "x", "y": "a"}).sample(2000, random_state=0)


@pytest.mark.parametrize("source", ["auto", "pc", "tree", "consensus", "cpdag", "network", "file"])
def test_the_interval_covers_every_direction_that_the_data_leave_open(chain, source, tmp_path):
    graph = pb.learn_structure(chain, "pc" if source == "pc" else "auto")
    if source == "tree":
        graph = pb.chow_liu(chain)
    elif source == "consensus":
        graph = pb.consensus(pb.bootstrap_edges(chain, n_resamples=5))
    elif source == "cpdag":
        graph = pb.cpdag([("x", "a"), ("a", "y")])
    elif source == "network":
        graph = pb.fit_network(graph, chain)
    elif source == "file":
        pb.save(graph, tmp_path / "graph.graphml")
        graph = pb.load(tmp_path / "graph.graphml")
    effect = pb.causal_effect(graph, chain, "a", "y", positive=1)
    assert sorted(effect.alternatives["estimate"]) == pytest.approx([0, 0.5], abs=0.04)
    assert effect.estimate == effect.alternatives["estimate"][0]
    assert (effect.lower, effect.ratio_lower) == (0, 1) and 0.5 < effect.upper < 0.6


def test_tiers_or_typing_settle_a_direction(chain):
    for graph in (pb.learn_structure(chain, tiers=["x", ...]), [("x", "a"), ("a", "y")]):
        effect = pb.causal_effect(graph, chain, "a", "y")
        assert effect.alternatives.empty and effect.lower > 0.4


def test_a_search_alone_does_not_make_an_effect_exactly_zero():
    rng = np.random.default_rng(0)
    a = rng.integers(0, 2, 2000)
    data = pd.DataFrame({"a": a, "y": 2 * a + rng.normal(size=2000), "w": rng.normal(size=2000)})
    graph = nx.DiGraph([("y", "a"), ("w", "a")], method="tabu")
    with pytest.warns(pb.PgmBayesWarning, match="made 'y' a cause of 'a'"):
        effect = pb.causal_effect(graph, data, "a", "y")
    assert effect.alternatives["estimate"].tolist() == pytest.approx([0, 2], abs=0.1)
    assert effect.lower == 0 and effect.upper > 2 and "If a comes first" in repr(effect)
    for knowledge in ({"tiers": [["y"], ["a"]]}, {"required": [("y", "a")]}):
        LearningRecord(**knowledge).write(graph)
        assert figures(pb.causal_effect(graph, data, "a", "y")) == (0, 0, 0)


def test_an_alternative_that_cannot_be_estimated_leaves_the_effect_unbounded(chain):
    graph = nx.DiGraph([("a", "u", {"oriented": False}), ("a", "y"), ("u", "y")])
    effect = pb.causal_effect(graph, chain, "a", "y")
    assert (effect.lower, effect.upper) == (-1, 1) and "If u → a: unknown" in repr(effect)
    assert "unknown" in effect._repr_html_()


def test_without_a_path_the_rows_are_asked_unless_the_outcome_comes_first(chain):
    assert pb.causal_effect([("x", "a"), ("x", "y")], chain, "a", "y").lower > 0.4
    effect = pb.causal_effect([("y", "a")], chain, "a", "y")
    assert figures(effect) == (0, 0, 0) and effect.method == "no path"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"a": 1}, {}, "treatment, 'a', has fewer than two values"),
        ({"y": np.nan}, {}, "outcome, 'y', has fewer than two values"),
        ({"a": ["p", "q", "r"] * 200}, {}, r"as in values=\('p', 'q'\)"),
        ({"y": ["p", "q", "r"] * 200}, {}, "Name in positive="),
        ({"a": [1] + [0] * 599, "x": 0, "z": 0}, {}, "Fewer than two rows have 'a' = 1"),
        ({"a": np.linspace(0, 1, 600)}, {"values": (0, 2)}, "No row has a dose near 2"),
        ({"a": np.linspace(0, 1, 600)}, {"values": (0, "much")}, "takes a number"),
        ({"x": [1, np.nan] * 300, "y": [np.nan, 1.5, np.nan, 2] * 150}, {}, "No row has all of"),
        ({"x": np.inf}, {}, "infinity"),
        ({}, {"values": (0, 2)}, "no value 2 of 'a'"),
        ({}, {"values": (1, 1)}, "two different values"),
        ({}, {"values": 1}, "two values of the treatment"),
        ({}, {"positive": 1}, "holds numbers"),
        ({}, {"level": 95}, "below 1"),
        ({}, {"groups": "a"}, "Fewer than two groups"),
        ({}, {"hidden": "x"}, "'a' <- 'x' -> 'y'"),
        ({}, {"sample_weight": [0.5] * 600, "frequency_weights": True}, "whole numbers"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.causal_effect(CONFOUNDED, rows_of("mediator").assign(**change), "a", "y", **options)


def test_any_small_table_gives_an_ordered_interval_or_a_clear_error():
    rng = np.random.default_rng(0)
    n_answered = 0
    for _ in range(60):
        n = int(rng.integers(4, 40))
        kinds = [rng.integers(0, 2, n), rng.integers(0, 6, n), rng.lognormal(0, 3, n), np.ones(n)]
        columns = {
            node: rng.permutation(kinds[rng.integers(4 - (node in "ay"))]) for node in "xzmay"
        }
        data = pd.DataFrame(columns).mask(rng.random((n, 5)) < rng.choice([0, 0.15]))
        values = None if data["a"].nunique() < 3 else data["a"].dropna().unique()[:2]
        arcs = [CONFOUNDED, FRONT_DOOR][rng.integers(2)]
        groups = [None, np.arange(n) % 4][rng.integers(2)]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pb.PgmBayesWarning)
            try:
                effect = pb.causal_effect(arcs, data, "a", "y", values, groups=groups)
            except pb.PgmBayesError:
                continue
        n_answered += 1
        assert effect.lower <= effect.estimate <= effect.upper and "nan" not in repr(effect)
    assert n_answered > 20
