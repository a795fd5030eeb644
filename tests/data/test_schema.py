import numpy as np
import pandas as pd
import pytest

import pgm_bayes as pb
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.table import as_table
from tests.support import outside, split

RNG = np.random.default_rng(0)


@pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")
@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("a", np.arange(200) % 10, "categorical"),
        ("a", np.arange(200) % 11, "bins"),
        ("a", [1, "1", 2.5] * 60, "categorical"),
        ("a", [0.5, 1.5] * 100, "bins"),
        ("a", RNG.normal(size=200), "bins"),
        ("a", [1.0, np.nan, 2.0, 2.0] * 50, "categorical"),
        ("a", pd.array([1, None, 2, 2] * 50, "Int64"), "categorical"),
        ("a", [*map(str, RNG.normal(size=199)), "?"], "bins"),
        ("a", [f"{i % 30:03}" for i in range(200)], "categorical"),
        ("a", pd.date_range("2020", periods=200, tz="UTC"), "bins"),
        ("income", RNG.choice(10**6, 200, replace=False), "bins"),
        ("a", RNG.permutation(250)[:200], "ignored"),
        ("编号", range(1, 9), "ignored"),
        ("user_id", RNG.choice(10**6, 200, replace=False), "ignored"),
        ("a", [f"name {i}" for i in range(200)], "ignored"),
        ("a", pd.Categorical([f"name {i}" for i in range(200)]), "ignored"),
        ("a", [[i] for i in range(200)], "ignored"),
    ],
)
def test_how_a_column_is_read(name, values, kind):
    assert (
        as_table(pd.DataFrame({name: values}).assign(other="x")).read(SchemaOptions())[0][name].kind
        == kind
    )


def test_titanic_needs_no_cleaning():
    X, y = split(pb.read_table(outside("tables/titanic_train.csv")), "Survived")
    with pytest.warns(pb.PgmBayesWarning, match="'PassengerId', 'Name', 'Ticket'") as caught:
        schema = pb.NaiveBayes().fit(X, y).schema_
    assert len(caught) == 1 and schema.ignored == ["PassengerId", "Name", "Ticket"]
    assert [schema[name].kind for name in ("Age", "Pclass")] == ["bins", "categorical"]
    kept = pb.TAN(categorical="Ticket", ignore=["Name", "PassengerId"]).fit(X, y).schema_
    assert len(kept["Ticket"].states) == 681


def test_mdl_cuts_iris_as_weka_does():
    schema = pb.TAN(bins="mdl").fit(*split(pb.examples.iris())).schema_
    assert [column.cuts for column in schema.used[1:]] == [
        (5.55, 6.15),
        (2.95, 3.35),
        (2.45, 4.75),
        (0.8, 1.75),
    ]


def test_quantile_bins_are_even_and_a_cut_belongs_to_the_bin_below():
    schema, rows = as_table({"a": np.arange(100.0)}).read(SchemaOptions())
    assert np.bincount(rows.arrays[0]).tolist() == [20] * 5
    assert [schema["a"].code(v) for v in (19.5, 19.51, -1e9, "(19.5, 39.5]")] == [0, 1, 0, 1]


def test_neighbouring_floats_can_be_cut_apart():
    X = np.array([1.0, np.nextafter(1.0, 2)] * 20)[:, None]
    assert pb.TAN().fit(X, [0, 1] * 20).predict(X).tolist() == [0, 1] * 20


def test_too_many_states_are_refused():
    with pytest.raises(pb.TooLargeError, match="limit of 65,534 states"):
        as_table({"a": range(70_000)}).read(SchemaOptions(categorical="a"))


def test_the_summary_shows_the_start_of_a_long_first_label():
    X = pd.DataFrame({"kind": ["Adelie Penguin (Pygoscelis adeliae)", "Gentoo penguin"] * 5})
    assert "Adelie Penguin (Pygoscelis a… (2)" in str(pb.NaiveBayes().fit(X, [0, 1] * 5).schema_)
