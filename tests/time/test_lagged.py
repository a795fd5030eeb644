"""Tables with lags: how they are made, read, searched and split."""

import datetime
import warnings

import dask.dataframe as dd
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgm_bayes as pb
from pgm_bayes.data.time.subjects import subjects_of
from pgm_bayes.explorer.rules import RefusedChangeError, Rules

pytestmark = pytest.mark.filterwarnings("error::pgm_bayes.PgmBayesWarning")


@pytest.fixture(scope="module")
def visits():
    """Sex and its own past drive x; y follows x in the same step."""
    rng = np.random.default_rng(0)
    sex = rng.random(150) < 0.5
    x, days = rng.random(150) < 0.5, []
    for day in range(8):
        x = rng.random(150) < 0.05 + 0.6 * x + 0.3 * sex
        y = x ^ (rng.random(150) < 0.15)
        days.append(pd.DataFrame({"id": range(150), "day": day, "x": x, "y": y, "sex": sex}))
    return pd.concat(days, ignore_index=True)


@pytest.fixture(scope="module")
def table(visits):
    return pb.lagged(visits, "day", "id")


def moment(name):
    return -9 if name == "sex" else -1 if name.endswith("[t-1]") else 0


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9)), unique=True),
    st.sampled_from([[1], [1, 2], [2]]),
)
def test_a_lag_is_the_same_subjects_value_so_many_steps_before(keys, lags):
    keys = [*keys, ("d", 0), ("d", 1), ("d", 2)]
    data = pd.DataFrame(keys, columns=["who", "day"]).assign(x=range(len(keys)))
    before = data.copy()
    table = pb.lagged(data, "day", "who", lags, step=1)
    unbroken = [
        (who, day)
        for who, day in sorted(keys)
        if all((who, day - lag) in keys for lag in range(max(lags) + 1))
    ]
    assert table.index.tolist() == unbroken
    assert table.columns.tolist() == [*(f"x[t-{lag}]" for lag in lags[::-1]), "x"]
    for lag in lags:
        assert table[f"x[t-{lag}]"].tolist() == [keys.index((w, d - lag)) for w, d in unbroken]
    pd.testing.assert_frame_equal(data, before)


MONTHS = pd.date_range("2023-10-01", periods=8, freq="MS")
QUARTERS = pd.period_range("2019Q3", periods=8, freq="Q")
TIMES = {
    "tenths": np.arange(8) * 0.1,
    "leap years": pd.date_range("1998", periods=8, freq="YE"),
    "month starts": MONTHS,
    "month ends": MONTHS + pd.offsets.MonthEnd(),
    "periods": pd.period_range("2023Q3", periods=8, freq="Q"),
    "text": MONTHS.strftime("%Y-%m"),
    "month names": MONTHS.strftime("%b %Y"),
    "Chinese": [f"{month.year}年{month.month}月" for month in MONTHS],
    "packed": MONTHS.year * 100 + MONTHS.month,
    "day first": MONTHS.strftime("%d/%m/%Y"),
    "month first": MONTHS.strftime("%m/%d/%Y"),
    "R's months": MONTHS.strftime("%Y %b"),
    "Stata's months": [f"{month.year}m{month.month}" for month in MONTHS],
    "months after a point": MONTHS.year + MONTHS.month / 100,
    "R's quarters": QUARTERS.strftime("%Y Q%q"),
    "packed quarters": QUARTERS.year * 10 + QUARTERS.quarter,
    "quarters after a point": QUARTERS.year + QUARTERS.quarter / 10,
    "decimal years": 2019.5 + np.arange(8) / 4,
    "ISO weeks": pd.date_range("2020-12-14", periods=8, freq="7D").strftime("%G-W%V"),
    "packed weeks": [201950, 201951, 201952, *range(202001, 202006)],
    "a 53rd week": [202051, 202052, 202053, *range(202101, 202106)],
    "school years": [f"{year}-{(year + 1) % 100:02}" for year in range(2008, 2016)],
    "numbered labels": [f"Wave {number}" for number in range(7, 15)],
    "date objects": [datetime.date(2024, 2, 26) + datetime.timedelta(day) for day in range(8)],
    "days as the clocks change": pd.date_range("2024-03-29", periods=8, tz="Europe/Paris"),
    "an hour twice": pd.date_range("2024-10-27", periods=8, freq="h", tz="Europe/Paris"),
    "late readings": pd.to_timedelta([0, 61, 120, 178, 240, 303, 360, 420], unit="min"),
    "waves": pd.Categorical(list("zyxwvuts"), list("zyxwvuts"), ordered=True),
}


@pytest.mark.parametrize("kind", TIMES)
def test_any_kind_of_time_is_sorted_and_its_gap_is_not_bridged(kind):
    data = pd.DataFrame({"when": TIMES[kind], "x": range(8)}).iloc[[7, 2, 0, 6, 1, 3, 4]]
    assert pb.lagged(data, "when").to_numpy().tolist() == [[0, 1], [1, 2], [2, 3], [3, 4], [6, 7]]


def test_uneven_times_are_pointed_out_unless_the_step_is_given():
    days = pd.Timestamp("2024") + pd.to_timedelta([0, 7, 14, 17, 24], unit="D")
    data = pd.DataFrame({"day": days, "x": range(5)})
    with pytest.warns(pb.PgmBayesWarning, match="7 day.*1 of 4 intervals"):
        assert pb.lagged(data, "day")["x"].tolist() == [1, 2, 4]
    assert pb.lagged(data.set_index("day"), step="3D")["x"].tolist() == [3]
    assert pb.lagged(data[["x"]])["x"].tolist() == [1, 2, 3, 4]


def test_pauses_of_the_calendar_are_pointed_out_unless_the_step_is_given():
    data = pd.DataFrame({"day": pd.bdate_range("2024-01-01", periods=20), "x": range(20)})
    with pytest.warns(pb.PgmBayesWarning, match="3 steps of 1 day.*3 rows have no past"):
        assert len(pb.lagged(data, "day")) == 16
    assert len(pb.lagged(data, "day", step=1)) == 16


def test_dates_that_are_as_even_in_either_order_get_a_warning():
    data = pd.DataFrame({"day": ["01/02/2024", "01/03/2024", "01/04/2024"], "x": range(3)})
    with pytest.warns(pb.PgmBayesWarning, match="month first"):
        assert len(pb.lagged(data, "day")) == 2


def test_an_index_of_subject_and_year_joins_no_subjects_and_bridges_no_gap():
    data = pd.DataFrame(
        {"who": list("aaabb"), "year": [2004, 2002, 2001, 2001, 2002], "x": range(5)}
    )
    for levels in (["who", "year"], ["year", "who"]):
        assert pb.lagged(data.set_index(levels), groups="who").values.tolist() == [[2, 1], [3, 4]]
        with pytest.raises(pb.PgmBayesError, match="Name the time in time= and the subject"):
            pb.lagged(data.set_index(levels))
    assert pb.lagged(data[:3].set_index("year")[["x"]]).values.tolist() == [[2, 1]]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("kind", [str, "datetime64[s]"])
def test_rows_with_no_named_time_follow_their_dates(order, kind):
    days = pd.bdate_range("2024-01-04", periods=4).astype(kind)
    table = pb.lagged(pd.DataFrame({"day": days, "x": range(4)})[::order])
    assert table[["x[t-1]", "x"]].values.tolist() == [[0, 1], [1, 2], [2, 3]]


def test_constants_stay_single_and_rare_readings_are_not_spread():
    data = pd.DataFrame(
        {
            "who": list("aaabbb"),
            "sex": list("fffmmm"),
            "height": [160, None, None, 180, None, None],
            "died": [None, None, "yes", None, None, None],
            "scan": [None, None, 3, None, 5, None],
        }
    )
    table = pb.lagged(data, groups="who")
    assert list(table) == ["sex", "height", "died[t-1]", "died", "scan[t-1]", "scan"]
    assert table["height"].tolist() == [160, 160, 180, 180]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"groups": None}, "repeat a time, such as day = 1. Name the subject"),
        ({"day": [1, 1, 1, 2]}, {}, "who = a, day = 1"),
        ({"day": [1, None, 1, 2]}, {}, "no time in 'day'"),
        ({"who": ["a", None, "b", "b"]}, {}, "no subject in 'who'"),
        ({"day": list("pqpq")}, {}, "holds labels"),
        ({"day": ["t-2", "t-1"] * 2}, {}, "ordered categorical"),
        ({"x[t-1]": 0}, {}, "has lags already"),
        ({}, {"lags": 2}, "No row has a past"),
        ({}, {"lags": 0}, "lags"),
        ({}, {"lags": 10**12}, "too few"),
        ({}, {"step": "1D"}, "positive number"),
        ({}, {"time": "dya"}, "dya"),
    ],
)
def test_bad_input_is_named(change, options, message):
    data = pd.DataFrame({"who": list("aabb"), "day": [1, 2, 1, 2], "x": range(4)}).assign(**change)
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.lagged(data, **{"time": "day", "groups": "who"} | options)


@pytest.fixture(scope="module")
def shifted():
    """A table that a user shifted, whose past and present have different values."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "level": np.linspace(0, 9, 80) + rng.normal(size=80),
            "label": ["first", *rng.choice(["a", "b"], 78), "last"],
            "count": [*rng.integers(0, 10, 79), 10],
            "code": [7, *rng.integers(0, 2, 79)],
            "flag": rng.random(80) < 0.5,
        }
    )
    return data.join(data.shift().add_suffix("[t-1]"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"numeric": "bins"},
        {"numeric": "gaussian"},
        {"bins": {"level": 3}},
        {"categorical": ["count[t-1]"]},
        {"missing": "state"},
        {"target": "flag"},
        {"partitions": 2},
    ],
    ids=str,
)
def test_a_lag_shares_its_columns_states_and_bins(shifted, options):
    options, names = dict(options), list(shifted)[:5]
    data = shifted.iloc[1:] if "missing" not in options else shifted
    if n_partitions := options.pop("partitions", 0):
        data = dd.from_pandas(data.astype({"flag[t-1]": bool}), n_partitions)
    with warnings.catch_warnings(action="ignore"):
        net = pb.fit_network([(f"{name}[t-1]", name) for name in names], data, **options)
    for name in names:
        now, before = net.schema[name], net.schema[f"{name}[t-1]"]
        assert (now.kind, repr(now.states), now.cuts) == (
            before.kind,
            repr(before.states),
            before.cuts,
        )
    assert repr(net.states["code"][:3]) == "[0, 1, 7]"


@pytest.mark.parametrize(
    "model", [pb.NaiveBayes(), pb.TAN(), pb.KDB(), pb.NetworkClassifier()], ids=repr
)
def test_a_classifiers_lags_share_their_bins(shifted, model):
    with warnings.catch_warnings(action="ignore"):
        schema = model.fit(shifted, shifted["level"].to_numpy() > 5).schema_
    for name in list(shifted)[:5]:
        assert schema[name].states == schema[f"{name}[t-1]"].states


def test_a_number_that_moves_slowly_gets_bins_that_show_its_steps():
    rng = np.random.default_rng(0)
    heights = rng.uniform(100, 160, (40, 1)) + rng.normal(3, 0.5, (40, 6)).cumsum(axis=1)
    data = pd.DataFrame({"child": np.arange(40).repeat(6), "height": heights.ravel()})
    net = pb.fit_network([("height[t-1]", "height")], pb.lagged(data, groups="child")).unroll(2)
    starts = np.arange(115.0, 155.0)
    gains = np.array([net.mean("height[1]", {"height[0]": start}) for start in starts]) - starts
    assert np.abs(gains - 3).mean() < 1.3


def test_sparse_lags_share_their_bins(shifted):
    data = shifted[["level", "level[t-1]"]].astype(pd.SparseDtype(float))
    net = pb.fit_network([("level[t-1]", "level")], data, numeric="bins")
    assert net.schema["level"].cuts == net.schema["level[t-1]"].cuts != ()


@pytest.mark.parametrize("method", ["auto", "hill_climb", "tabu", "order", "pc", "mmhc"])
def test_no_search_draws_an_arc_back_in_time(table, method):
    graph = pb.learn_structure(table, method)
    assert all(moment(parent) <= moment(child) for parent, child in graph.edges)
    assert set(graph.pred["x"]) == {"x[t-1]", "sex"}


def test_nor_do_trees_resamples_or_edits(table):
    edges = pb.bootstrap_edges(table[["x", "x[t-1]", "sex"]], 5).query("direction > 0")
    for arcs in (pb.chow_liu(table).edges, list(zip(edges["parent"], edges["child"]))):
        assert ("x[t-1]", "x") in arcs
        assert all(moment(parent) <= moment(child) for parent, child in arcs)
    with pytest.raises(RefusedChangeError, match="back in time"):
        Rules().arcs_after(nx.DiGraph([("x[t-1]", "x")]), "reverse", ("x[t-1]", "x"))
    with pytest.raises(pb.PgmBayesError, match="back in time"):
        pb.learn_structure(table, required=[("x", "y[t-1]")])


def test_the_explorer_learns_from_the_rows_which_columns_are_constant(table):
    exploration = pb.explore(nx.DiGraph(), table.drop(columns="y[t-1]"))._exploration
    rules, graph = exploration.state.rules, exploration.state.graph
    assert rules.arcs_after(graph, "add", ("x", "y")) == [("x", "y")]
    with pytest.raises(RefusedChangeError, match="back in time"):
        rules.arcs_after(graph, "add", ("x", "sex"))


def test_tiers_of_the_present_leave_the_past_free_to_act(table):
    assert pb.learn_structure(table, tiers=["sex", "x", ...]).has_edge("x[t-1]", "x")


def test_time_directs_an_arc_and_what_follows_from_it():
    chain = [("x[t-1]", "x"), ("x", "y")]
    assert sorted(pb.cpdag(chain).edges) == sorted(chain)


@pytest.mark.parametrize("form", ["indexed", "plain", "shuffled"])
def test_a_column_with_no_lag_is_told_from_a_constant_by_its_rows(table, form):
    data = table.drop(columns="y[t-1]")
    data = data if form == "indexed" else data.reset_index(drop=True)
    graph = pb.learn_structure(data.sample(frac=1, random_state=0) if form == "shuffled" else data)
    assert graph.has_edge("x", "y")
    assert ("sex" in graph.graph["varying"]) == (form == "shuffled")


@pytest.mark.parametrize("method", ["auto", "pc"])
def test_constants_are_joined_on_the_evidence_of_subjects_and_not_of_rows(method):
    # Of 40 subjects, 24 have the arm that goes with their sex, which is chance; 36 have the size.
    sex = np.arange(40) % 2
    subjects = pd.DataFrame(
        {"sex": sex, "arm": sex ^ (np.arange(40) < 16), "size": sex ^ (np.arange(40) % 20 < 2)}
    )
    data = subjects.loc[subjects.index.repeat(30)].rename_axis("id")
    table = pb.lagged(data.assign(x=np.random.default_rng(0).integers(3, size=1200)), groups="id")
    for rows in (table, table.reset_index(drop=True)):
        links = pb.learn_structure(rows, method).subgraph(subjects).edges
        assert [set(link) for link in links] == [{"sex", "size"}]


def test_a_table_that_lost_its_index_still_keeps_a_subject_together():
    rng = np.random.default_rng(0)
    who = np.arange(100).repeat(8)
    data = pd.DataFrame({"who": who, "x": rng.normal(size=800), "mark": pd.Categorical(who)})
    table = pb.lagged(data.assign(y=rng.integers(2, size=100)[who]), groups="who")
    X = table.reset_index(drop=True)
    y = X.pop("y")
    with warnings.catch_warnings(action="ignore"):
        assert pb.compare([pb.NaiveBayes()], (X, y), folds=3, n_jobs=1)["accuracy"].mean() < 0.65
    assert subjects_of(X).tolist() == table.index.get_level_values("who").tolist()
    with_gaps = pd.DataFrame({"day": [*range(90), 92, 93, 95, 96, 98, 99], "x": range(96)})
    assert subjects_of(pb.lagged(with_gaps, "day")) is None


def test_folds_and_resamples_keep_a_subject_together(table):
    # Each subject has a mark and a class by chance, so only a leak could predict one from the other.
    subjects = table.index.get_level_values("id")
    X = table[["x[t-1]"]].assign(mark=pd.Categorical(subjects))
    y = np.random.default_rng(0).integers(2, size=150)[subjects]
    with warnings.catch_warnings(action="ignore"):
        scores = [
            pb.compare([pb.NaiveBayes()], (rows, y), folds=3, copies="ignore", n_jobs=1)
            for rows in (X, X.reset_index(drop=True))
        ]
    by_subject, by_row = (result["accuracy"].mean() for result in scores)
    assert by_subject < 0.65 < 0.9 < by_row
    pd.testing.assert_frame_equal(
        pb.bootstrap_edges(table, 4), pb.bootstrap_edges(table, 4, groups="id")
    )
