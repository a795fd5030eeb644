"""Tests of independence against scipy, statsmodels and bnlearn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats

import pgm_bayes as pb
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.table import as_table
from pgm_bayes.learning.independence import tester
from pgm_bayes.learning.independence.statistics import statistic
from tests.linear_support import mixed_table as linear_table
from tests.support import mixed_table, outside, with_holes


def test_g_is_the_sum_of_scipys_over_the_strata():
    data = mixed_table(2000)
    parts = [
        stats.chi2_contingency(
            pd.crosstab(part["colour"], part["flag"]), correction=False, lambda_=0
        )
        for _, part in data.groupby("y")
    ]
    found = pb.independence_test(data, "colour", "flag", given="y")
    g, df = sum(part.statistic for part in parts), sum(part.dof for part in parts)
    assert (found.statistic, found.df, found.p_value) == approx(
        (g, df, stats.chi2.sf(g, df)), abs=1e-9
    )


def test_bnlearns_figures():
    marks = pd.read_csv(outside("gaussian/marks.csv"))
    found = pb.independence_test(marks, "MECH", "ANL", ["ALG"], numeric="linear")
    assert (found.statistic, found.p_value) == approx((0.3231718, 0.7465651), abs=1e-7)


def test_the_mixed_test_is_a_ratio_of_regressions():
    data = mixed_table(600)
    data["height"] = data["weight"] + np.random.default_rng(1).normal(size=600)

    def fit(by):
        return sum(smf.ols("weight ~ height", part).fit().llf for _, part in data.groupby(by))

    for pair in (("weight", "colour"), ("colour", "weight")):
        found = pb.independence_test(data, *pair, given=["flag", "height"], numeric="linear")
        assert (found.statistic, found.df) == approx(
            (2 * (fit(["flag", "colour"]) - fit("flag")), 12), abs=1e-9
        )


def test_the_linear_test_of_two_labels_given_a_number_holds_its_level():
    rng = np.random.default_rng(0)
    p_values = []
    for _ in range(60):
        a, b = rng.integers(2, size=(2, 300))
        data = pd.DataFrame({"a": a, "b": b, "z": rng.normal(size=300) + a})
        p_values.append(pb.independence_test(data, "a", "b", "z", numeric="linear").p_value)
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    data["z"] += 2 * b
    assert pb.independence_test(data, "a", "b", "z", numeric="linear").p_value < 0.05


@pytest.mark.parametrize("numeric", ["additive", "linear"])
@pytest.mark.parametrize(
    "names",
    [
        ("colour", "flag", "y"),
        ("weight", "flag", "y"),
        ("weight", "height", []),
        ("colour", "flag", "weight"),
    ],
)
def test_weights_are_repeats_and_holes_are_dropped(names, numeric):
    data = mixed_table(900)
    data = with_holes(data.assign(height=data["weight"] ** 2), 0.1)
    repeats = np.random.default_rng(0).integers(0, 3, len(data))
    used = [name for name in names if name]
    expected = pb.independence_test(
        data.loc[data.index.repeat(repeats)].dropna(subset=used), *names, numeric=numeric
    )
    found = pb.independence_test(data, *names, sample_weight=repeats, numeric=numeric)
    assert (found.statistic, found.df, found.n_rows) == approx(
        (expected.statistic, expected.df, expected.n_rows)
    )


def test_a_sparse_table_gets_fewer_degrees_and_a_warning():
    data = pd.DataFrame(np.random.default_rng(0).integers(5, size=(60, 4)))
    with pytest.warns(pb.PgmBayesWarning, match="60 rows for 625 cells"):
        assert pb.independence_test(data, 0, 1, [2, 3], adjust=True).df < 60
        assert pb.independence_test(data, 0, 1, [2, 3], adjust=False).df == 400


@pytest.mark.parametrize("as_state", [False, True])
def test_batches_agree_with_single_tests(as_state):
    data = linear_table(0, 1500, 4, 4)[1].astype(float)
    data.iloc[:, 1::3] = with_holes(data.iloc[:, 1::3], 0.1)
    counter = Counter(as_table(data).read(SchemaOptions(linear=True))[1])
    batches = tester.Tester(counter, as_state)
    n_compared = 0
    for node in range(8):
        sets = np.array([[(node + 1) % 8], [(node + 6) % 8]])
        found = batches.run(node, sets, np.arange(8))
        for row, other in np.argwhere(~np.isnan(found[0])).tolist():
            single = statistic(counter, node, other, tuple(sets[row]), as_state)
            assert found[:, row, other] == approx(single[:2], abs=1e-7)
            n_compared += 1
    assert n_compared == 8 * 2 * 6


def test_the_data_contradict_a_missing_arc_and_not_the_truth():
    asia = pb.examples.asia()
    data, graph = asia.sample(20_000, 0), asia.graph
    assert pb.contradicted_independences(graph, data).empty
    assert len(pb.contradicted_independences(graph, data, 1)) == 28 - 8
    graph.remove_edges_from([("bronc", "dysp"), ("asia", "tub")])
    found = pb.contradicted_independences(graph, data)
    assert set(found.loc[0, ["first", "second"]]) == {"bronc", "dysp"}
    assert found["p_value"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("names", "message"),
    [(("y", "y"), "differ"), (("y", "flag", "y"), "differ"), (("y", "Flag"), "Did you mean")],
)
def test_refusals(names, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.independence_test(mixed_table(), *names)
