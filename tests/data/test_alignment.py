"""One rule matches y, groups, weights and intervened with a table's rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import pgm_bayes as pb
from pgm_bayes.data.alignment import aligned

pytestmark = pytest.mark.filterwarnings("ignore:.*matched by label")

RNG = np.random.default_rng(0)
DATA = pb.examples.asia().sample(300, random_state=0)[["smoke", "bronc", "dysp"]]
SHUFFLED = DATA.sample(frac=1, random_state=0)
WEIGHTS = pd.Series(RNG.integers(0, 4, len(DATA)))
GROUPS = pd.Series(np.arange(len(DATA)) // 10)
SET_ROWS = pd.DataFrame({"dysp": RNG.random(300) < 0.5, "smoke": False, "bronc": False})
ARCS = [("smoke", "bronc"), ("bronc", "dysp")]
X, Y = SHUFFLED.drop(columns="dysp"), SHUFFLED["dysp"].to_numpy()

CALLS = {
    "fit y": (DATA["dysp"], lambda v: pb.TAN().fit(X, v).predict_proba(X)),
    "fit weights": (WEIGHTS, lambda v: pb.TAN().fit(X, Y, v).predict_proba(X)),
    "chunks y": (
        DATA["dysp"],
        lambda v: pb.TAN().partial_fit(X, v).partial_fit(X, v).predict_proba(X),
    ),
    "chunks weights": (
        WEIGHTS,
        lambda v: pb.TAN().fit(X, Y).partial_fit(X, Y, sample_weight=v).predict_proba(X),
    ),
    "accuracy y": (DATA["dysp"], lambda v: pb.TAN().fit(X, Y).score(X, v)),
    "accuracy weights": (WEIGHTS, lambda v: pb.TAN().fit(X, Y).score(X, Y, v)),
    "fit_network": (WEIGHTS, lambda v: pb.fit_network(ARCS, SHUFFLED, sample_weight=v).cpt("dysp")),
    "score": (SET_ROWS, lambda v: pb.score(ARCS, SHUFFLED, intervened=v)),
    "search": (WEIGHTS, lambda v: pb.hill_climb(SHUFFLED, sample_weight=v).graph["score"]),
    "chow_liu": (WEIGHTS, lambda v: pb.chow_liu(SHUFFLED, sample_weight=v).graph["score"]),
    "test": (
        WEIGHTS,
        lambda v: pb.independence_test(SHUFFLED, "smoke", "dysp", sample_weight=v).statistic,
    ),
    "bootstrap": (
        GROUPS,
        lambda v: pb.bootstrap_edges(SHUFFLED, 12, groups=v, criterion="aic")["strength"],
    ),
    "structures": (
        GROUPS,
        lambda v: pb.compare_structures({"g": ARCS}, SHUFFLED, 2, groups=v)["log_likelihood"],
    ),
    "compare groups": (
        GROUPS,
        lambda v: pb.compare([pb.NaiveBayes()], {"d": (X, Y)}, folds=2, groups=v)["log_loss"],
    ),
    "compare y": (
        DATA["dysp"],
        lambda v: pb.compare([pb.NaiveBayes()], {"d": (X, v)}, folds=2)["log_loss"],
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_same_labels_in_another_order_are_matched_by_label(name):
    values, call = CALLS[name]
    in_order = values.loc[SHUFFLED.index]
    positional = in_order if values.ndim == 2 else in_order.to_numpy()
    assert np.asarray(call(values)) == approx(np.asarray(call(positional)))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.permutations(range(6)), st.permutations(range(6)))
def test_each_value_stays_with_its_label(rows, others):
    table = pd.DataFrame({"row": rows}, [f"r{row}" for row in rows])
    values = pd.Series(others, [f"r{row}" for row in others])
    assert aligned(values, table, "y").tolist() == rows
    assert aligned({"a": values}, table, "intervened")["a"].tolist() == rows
    assert aligned(values.reset_index(drop=True), table, "y").tolist() == others
    assert aligned(values, table.to_numpy(), "y").tolist() == others


def test_labels_that_leave_doubt_are_pointed_out():
    with pytest.warns(pb.PgmBayesWarning, match="groups has the table's row labels"):
        aligned(GROUPS, SHUFFLED, "groups")
    with pytest.raises(pb.PgmBayesError, match="repeated"):
        aligned(pd.Series([1, 2, 3], list("aab")), pd.DataFrame(index=list("aba")), "y")
    joined = pd.DataFrame(index=[0, 1, 0, 1])
    assert aligned(pd.Series([5, 6, 7, 8]), joined, "y").tolist() == [5, 6, 7, 8]


def test_polars_matches_columns_by_name_and_rows_by_position():
    pl = pytest.importorskip("polars")
    set_rows = SET_ROWS.loc[SHUFFLED.index]
    expected = approx(pb.score(ARCS, SHUFFLED, intervened=set_rows))
    for flags in (
        pl.from_pandas(set_rows),
        pl.from_pandas(set_rows[["dysp"]]),
        {"dysp": pl.from_pandas(set_rows["dysp"])},
    ):
        assert pb.score(ARCS, SHUFFLED, intervened=flags) == expected
    assert pb.score(ARCS, pl.from_pandas(SHUFFLED), intervened=set_rows) == expected
