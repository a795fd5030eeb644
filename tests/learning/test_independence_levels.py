"""The default tests hold their level where the textbook's assumptions fail, and keep their power."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import pgm_bayes as pb
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.table import as_table
from pgm_bayes.learning.independence.residuals import AdditiveTests
from pgm_bayes.learning.independence.sparse_tables import corrected_g
from pgm_bayes.learning.independence.statistics import p_values
from tests.independence_support import CAUSES, KINDS, p_value


def additive_tests(data):
    return AdditiveTests(as_table(data).read(SchemaOptions(linear=True))[1], False)


@pytest.mark.parametrize("kind", KINDS)
def test_the_level_holds_on_every_kind_of_column(kind):
    """Twelve columns with the same causes make 66 true independences for each kind of cause."""
    rng = np.random.default_rng(0)
    rejected = []
    for cause in CAUSES.values():
        causes, score = cause(rng, 500)
        tests = additive_tests(
            pd.DataFrame({f"x{i}": KINDS[kind](score, rng) for i in range(12)} | causes)
        )
        conditions = tuple(range(12, 12 + len(causes)))
        for pair in itertools.combinations(range(12), 2):
            rejected.append(p_values(*tests.test(*pair, conditions)) < 0.05)
    assert 0.02 <= np.mean(rejected) <= 0.09


@pytest.mark.parametrize("kind", KINDS)
def test_a_hidden_cause_is_found(kind):
    rng = np.random.default_rng(0)
    for cause in ("nothing", "a number", "a mix"):
        assert p_value(kind, "skewed", cause, 1500, rng, shared=1.0) < 0.001


def test_a_coin_says_nothing_of_a_log_normal_column():
    rng = np.random.default_rng(0)
    found = [p_value("coin", "skewed", "nothing", 200, rng) for _ in range(60)]
    assert stats.kstest(found, "uniform").pvalue > 0.01


def test_two_people_who_share_a_rare_label_and_an_age_prove_nothing():
    age = np.random.default_rng(0).normal(50, 15, 500).round()
    age[:2] = 61
    data = pd.DataFrame({"age": age, "job": ["judge"] * 2 + ["clerk", "cook"] * 249})
    assert pb.independence_test(data, "age", "job").p_value > 0.05


def test_one_row_with_two_rare_values_is_no_proof():
    is_first = np.arange(1000) == 0
    data = pd.DataFrame({"a": is_first, "b": is_first, "amount": is_first * 2.5})
    for other in ("b", "amount"):  # The exact p-value is 0.001.
        assert 1e-4 < pb.independence_test(data, "a", other).p_value < 0.01


@pytest.mark.parametrize("bend", [np.square, np.cos, lambda x: np.sin(3 * x)])
def test_a_curve_is_dependence(bend):
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    data = pd.DataFrame({"x": x, "y": bend(x) + 0.3 * noise})
    assert pb.independence_test(data, "x", "y").p_value < 1e-4


def test_a_weak_trend_is_found_nearly_as_often_as_by_correlation():
    columns = np.random.default_rng(0).normal(size=(400, 21))
    columns[:, 1:] += 0.35 * columns[:, :1]
    tests, pairs = (
        additive_tests(pd.DataFrame(columns)),
        list(itertools.combinations(range(1, 21), 2)),
    )
    ours = sum(p_values(*tests.test(*pair, ())) < 0.05 for pair in pairs)
    best = sum(stats.pearsonr(*columns.T[list(pair)]).pvalue < 0.05 for pair in pairs)
    assert ours > 0.8 * best > 40


def test_a_coin_against_a_two_valued_number_is_mantel_and_haenszels_test():
    from statsmodels.stats.contingency_tables import StratifiedTable

    rng = np.random.default_rng(0)
    z = rng.integers(4, size=4000)
    x = rng.random(4000) < 0.2 + 0.15 * z
    y = rng.random(4000) < 0.2 + 0.1 * z + 0.04 * x
    data = pd.DataFrame({"x": x, "y": y * 0.5, "z": pd.Categorical(z)})
    tables = [pd.crosstab(part["x"], part["y"]).to_numpy() for _, part in data.groupby(z)]
    expected = StratifiedTable(tables).test_null_odds().statistic
    assert pb.independence_test(data, "x", "y", "z").statistic == approx(expected, rel=0.01)


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.sampled_from(list(KINDS)))
def test_neither_units_nor_order_matter(seed, kind):
    rng = np.random.default_rng(seed)
    causes, score = CAUSES["a mix"](rng, 200)
    data = pd.DataFrame({"x": KINDS[kind](score, rng), "y": KINDS["normal"](score, rng), **causes})
    changed = data.assign(y=np.exp(data["y"]), z=-(data["z"] ** 3)).iloc[::-1, ::-1]
    expected = pb.independence_test(data, "x", "y", list(causes))
    found = pb.independence_test(changed, "y", "x", list(causes))
    assert found.p_value == approx(expected.p_value, abs=1e-4)


def test_what_the_given_columns_determine_is_independent():
    celsius, sales = np.random.default_rng(0).normal(size=(2, 300))
    data = pd.DataFrame({"c": celsius, "f": 1.8 * celsius + 32, "sales": sales + celsius})
    assert pb.independence_test(data, "c", "sales", "f").p_value == 1
    with pytest.raises(pb.PgmBayesError, match="too few"):
        pb.independence_test(data[:4], "c", "sales", "f")


def test_a_missing_label_can_be_a_state():
    age = np.random.default_rng(0).normal(size=400)
    answer = pd.Series(np.arange(400) % 7, dtype=float).mask(age > 1)
    data = pd.DataFrame({"age": age, "answer": answer})
    assert pb.independence_test(data, "age", "answer").p_value > 0.05
    assert pb.independence_test(data, "age", "answer", missing="state").p_value < 1e-9


def test_the_corrected_g_has_the_exact_mean():
    stratum = np.array([[2.0, 1.0], [1.0, 4.0]])
    tables = [[[n, 3 - n], [3 - n, 2 + n]] for n in range(4)]
    values = [stats.chi2_contingency(table, False, 0).statistic for table in tables]
    chances = stats.hypergeom(8, 3, 3).pmf(range(4))
    mean, variance = chances @ values, chances @ np.square(values) - (chances @ values) ** 2
    chi_square, df = corrected_g(100 * mean, np.tile(stratum, (100, 1, 1)))
    assert df == approx(100 * variance / 2, rel=0.05) and chi_square == approx(df, abs=3)


@pytest.mark.parametrize("as_labels", [False, True])
def test_sparse_tables_do_not_contradict_the_true_graph(as_labels):
    data = pd.DataFrame(np.random.default_rng(0).integers(5, size=(4000, 5)), columns=[*"abcde"])
    graph = nx.DiGraph({"e": [], "a": ["d"], "b": ["d"], "c": ["d"]})
    options = {"categorical": list(data)} if as_labels else {}
    assert pb.contradicted_independences(graph, data, **options).empty
    assert pb.independence_test(data, "d", "e", [*"abc"], **options).p_value > 0.01
    data.loc[:800, "d"] = data["e"]
    worst = pb.contradicted_independences(graph, data, **options).loc[0]
    assert {worst["first"], worst["second"]} == {"d", "e"}


@pytest.mark.parametrize(("kind", "cause"), [("mostly zero", "a bend"), ("coin", "a product")])
def test_many_rows_do_not_turn_a_shared_curve_into_dependence(kind, cause):
    rng = np.random.default_rng(0)
    causes, score = CAUSES[cause](rng, 20_000)
    columns = {f"x{i}": KINDS[kind](score, rng) for i in range(6)}
    tests, conditions = additive_tests(pd.DataFrame(columns | causes)), (6, 7)[: len(causes)]
    found = [
        p_values(*tests.test(*pair, conditions)) for pair in itertools.combinations(range(6), 2)
    ]
    assert np.median(found) > 0.25
