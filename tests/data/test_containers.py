"""One typed table gives one model, whatever holds it and however it is read."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pgm_bayes as pb
from pgm_bayes.data.tables import partitioned_rows
from pgm_bayes.io.tables import chunks
from tests.support import assert_same_model, mixed_table, split

pytestmark = pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")

START = pd.Timestamp("2021-01-01")
# Each makes a column from a signal between 0 and 1.
KINDS = {
    "label": lambda u: pd.array(np.array(["red", "a, b", "none"])[(u * 3).astype(int)], "str"),
    "色泽": lambda u: pd.array(np.array(["青绿", "乌黑", "浅白"])[(u * 3).astype(int)], "str"),
    "few": lambda u: pd.array((u * 4).astype(int) - 1, "Int64"),
    "whole": lambda u: pd.array((u * 30).astype(int) * 7, "Int64"),
    "float": lambda u: (u * 100 - 20).round(4),
    "halves": lambda u: (u * 4).astype(int) / 2,
    "flag": lambda u: pd.array(u > 0.5, "boolean"),
    "day": lambda u: START + pd.to_timedelta((u * 400).astype(int), "D"),
    "days": lambda u: START + pd.to_timedelta((u * 3).astype(int), "D"),
    "moment": lambda u: START + pd.to_timedelta((u * 1e7).astype(int), "s"),
}
MODELS = [pb.TAN(), pb.NaiveBayes(), pb.AODE(numeric="linear"), pb.TAN(missing="state")]


@st.composite
def typed_tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n_rows = draw(st.integers(60, 120))
    y = rng.integers(2, size=n_rows)
    data = pd.DataFrame()
    for name in draw(st.lists(st.sampled_from(list(KINDS)), min_size=3, max_size=7, unique=True)):
        holes = {
            "none": np.zeros(n_rows, bool),
            "scattered": rng.random(n_rows) < 0.15,
            "first half": np.arange(n_rows) < n_rows / 2,
            "last row": np.arange(n_rows) == n_rows - 1,
        }
        column = pd.Series(KINDS[name](0.3 * y + 0.7 * rng.random(n_rows)))
        data[name] = column.mask(holes[draw(st.sampled_from(list(holes)))])
    classes = draw(st.sampled_from([["否", "是"], [0, 1], [False, True]]))
    return data.assign(y=np.array(classes)[y])


def containers(data, folder):
    """The table in each container, as a name, X and y."""
    data.to_csv(folder / "a.csv", index=False)
    data.to_excel(folder / "a.xlsx", index=False)
    data.to_parquet(folder / "a.parquet", row_group_size=25)
    dd.from_pandas(data, npartitions=3).to_parquet(folder / "parts")
    for name in ("a.csv", "a.xlsx", "a.parquet", "parts"):
        yield name, *split(pb.read_table(folder / name))
        yield f"streamed {name}", *split(chunks.read_any_size(folder / name))
    arrow = pd.read_parquet(folder / "a.parquet").convert_dtypes(dtype_backend="pyarrow")
    yield "Arrow", *split(arrow)
    yield "objects", *split(data.astype(object))
    polars = pl.from_pandas(data)
    yield "polars", polars.drop("y"), polars["y"]
    yield "Dask", *split(dd.from_pandas(data, npartitions=4))
    yield "Dask on Arrow", *split(dd.from_pandas(arrow, npartitions=4))
    yield "Dask on Parquet", *split(dd.read_parquet(folder / "parts"))


@settings(max_examples=5, phases=[Phase.generate])  # Shrinking would take minutes.
@given(typed_tables(), st.sampled_from(MODELS))
def test_every_container_gives_the_same_model(tmp_path_factory, data, model):
    folder = tmp_path_factory.mktemp("containers")
    expected = type(model)(**model.get_params()).fit(*split(data))
    probabilities = expected.predict_proba(data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_BYTES", 600)
        patch.setattr(chunks, "CHUNK_CELLS", 100)
        patch.setattr(partitioned_rows, "GATHERED_BYTES", 0)
        for name, X, y in containers(data, folder):
            print(name)  # Shown with a failure.
            pb.save(model.fit(X, y), folder / "model.json")
            assert_same_model(model, expected, data)
            assert_same_model(pb.load(folder / "model.json"), expected, data)
            if not name.startswith("streamed"):
                found = np.asarray(expected.predict_proba(X))
                np.testing.assert_allclose(found, probabilities, atol=1e-9)


def test_a_recoded_class_is_found_in_partitions():
    lazy = dd.from_pandas(mixed_table(), npartitions=3)
    with pytest.raises(pb.PgmBayesError, match="X holds the class"):
        pb.NaiveBayes().fit(lazy, lazy["y"].str.upper())


def test_one_relabelling_must_serve_all_partitions():
    X = dd.from_pandas(pd.DataFrame({"y": list("abababab")}), npartitions=2)
    y = dd.from_pandas(pd.Series([0, 1, 0, 1, 1, 0, 1, 0], name="y"), npartitions=2)
    assert np.allclose(pb.NaiveBayes().fit(X, y).predict_proba(X.compute()), 0.5)
