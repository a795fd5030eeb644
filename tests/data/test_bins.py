"""`bins=`: a count or the cuts, for all columns or by name."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pgm_bayes as pb


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.uniform(20, 80, 600),
            "dose": rng.exponential(size=600),
            "visits": rng.choice(8, 600, p=[0.5, 0.2, *[0.05] * 6]),
            "ill": rng.choice(["no", "yes"], 600),
        }
    )


@pytest.mark.parametrize(
    "model",
    [pb.NaiveBayes, pb.TAN, pb.SPODE, pb.AODE, pb.KDB, pb.NetworkClassifier, pb.NetworkEnsemble],
)
def test_every_classifier_takes_bins(model, table, tmp_path):
    X, y = table.drop(columns="ill"), table["ill"]
    fitted = model(bins={"age": 4, "dose": [0.5, 2.0]}).fit(X, y)
    assert fitted.schema_["dose"].cuts == (0.5, 2.0)
    assert np.histogram(X["age"], [0, *fitted.schema_["age"].cuts, 99])[0].tolist() == [150] * 4
    pb.save(fitted, tmp_path / "m.json")
    loaded = pb.load(tmp_path / "m.json")
    assert loaded.bins == fitted.bins
    assert np.array_equal(loaded.predict_proba(X), fitted.predict_proba(X))


def test_cuts_give_what_pandas_cut_gives(table):
    arcs = [("dose", "ill")]
    cut = table.assign(dose=pd.cut(table["dose"], [-np.inf, 0.5, 2, 100, np.inf]))
    for cuts in ([0.5, 2, 100], np.array([-np.inf, 0.5, 2, 100, np.inf])):
        bins = {"dose": cuts, "age": 3}
        net = pb.fit_network(arcs, table, bins=bins, smoothing="laplace")
        assert np.allclose(
            net.cpt("ill"), pb.fit_network(arcs, cut, smoothing="laplace").cpt("ill")
        )
        assert pb.score(arcs, table, numeric="bins", bins=bins) == pytest.approx(
            pb.score(arcs, cut, numeric="bins")
        )


def test_a_count_covers_numeric_columns_and_a_name_makes_one_numeric(table):
    arcs = [("age", "visits")]
    assert pb.fit_network(arcs, table, bins=3).cpt("visits").shape == (3, 8)
    for data in (table, dd.from_pandas(table, npartitions=3)):
        net = pb.fit_network(arcs, data, bins={"visits": 2})
        assert net.schema["visits"].cuts == (0.5,)


def test_dates_are_cut_at_dates(table):
    table["day"] = pd.date_range("2020-01-01", periods=600)
    net = pb.fit_network([("day", "ill")], table, bins={"day": ["2021-01-01"]})
    assert net.states["day"] == ["(-inf, 2021-01-01]", "(2021-01-01, inf)"]


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        (0, "at least 1|1 or more|>= 1"),
        (2.5, "whole"),
        ("three", "list of cuts"),
        (10**9, "limit"),
        ({"aeg": 3}, "'age'"),
        ({"ill": 3}, "holds labels"),
        ({"age": [50, 40]}, "rising"),
        ({"age": [np.nan]}, "rising"),
        ({"age": ["old"]}, "rising"),
    ],
)
def test_bad_bins_are_refused(table, bins, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.learn_structure(table, bins=bins)
