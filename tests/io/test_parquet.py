"""Parquet files and folders give one table, whole or in chunks."""

import dask.dataframe as dd
import pandas as pd
import pytest

import pgm_bayes as pb
from pgm_bayes.io.tables import chunks

DATA = pd.DataFrame({"a": [1, 2, 3, 4], "b": list("wxyz"), "y": ["p", "p", "q r/s", "q r/s"]})


@pytest.fixture(params=["whole", "chunks"])
def read(request, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 3)

    def read(path):
        whole = request.param == "whole"
        frame = pb.read_table(path) if whole else pd.concat(chunks.read_chunks(path))
        return [(name, [None if pd.isna(v) else v for v in each]) for name, each in frame.items()]

    return read


def columns(frame):
    return list(frame.to_dict("list").items())


def test_subfolders_hidden_files_and_reordered_columns(read, tmp_path):
    for name in ("sub", "_temporary"):
        (tmp_path / name).mkdir()
    DATA[:1].to_parquet(tmp_path / "part.2.parquet")
    DATA.iloc[[1], ::-1].astype({"b": "category"}).to_parquet(tmp_path / "part.10.parquet")
    DATA[2:].astype({"a": "int8"}).to_parquet(tmp_path / "sub/000000_0", index=True)
    for name in ("_old.parquet", ".draft.parquet", "_temporary/a.parquet"):
        DATA.to_parquet(tmp_path / name)
    assert read(tmp_path) == columns(DATA)


def test_hive_partitions(read, tmp_path):
    DATA.to_parquet(tmp_path, partition_cols=["y", "a"])
    assert read(tmp_path) == columns(DATA[["b", "y", "a"]])


def test_a_hive_key_that_is_null_or_is_also_stored(read, tmp_path):
    for folder in ("a=1/k=5", "a=2/k=__HIVE_DEFAULT_PARTITION__"):
        (tmp_path / folder).mkdir(parents=True)
        pd.DataFrame({"a": [int(folder[2])]}).to_parquet(tmp_path / folder / "0.parquet")
    assert read(tmp_path) == [("a", [1, 2]), ("k", [5, None])]


def test_files_that_differ(read, tmp_path):
    pd.DataFrame({"a": pd.array([1], "Int64")}).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"a": [2.5], "b": ["x"]}).to_parquet(tmp_path / "1.parquet")
    (tmp_path / "more.csv").write_text("a\n1\n")
    with pytest.warns(pb.PgmBayesWarning) as caught:
        assert read(tmp_path) == [("a", [1, 2.5]), ("b", [None, "x"])]
    assert "more.csv" in str(caught[0].message) and "lacks 'b'" in str(caught[1].message)
    (tmp_path / "more.csv").unlink()
    pd.DataFrame({"a": ["x"]}).to_parquet(tmp_path / "1.parquet")
    with pytest.raises(pb.PgmBayesError, match="'a' as int64 and"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (DATA.set_axis([7, 3, 5, 1]), DATA),
        (DATA.set_axis(pd.RangeIndex(1, 5, name="a")).drop(columns="a"), DATA),
        (DATA.set_index(["a", "b"]), DATA),
        (DATA.set_index("b", drop=False), DATA),
        (DATA.set_axis([0, 1, 2], axis=1), DATA.set_axis([0, 1, 2], axis=1)),
    ],
    ids=["unnamed", "range", "two levels", "also a column", "numbered columns"],
)
def test_only_a_named_index_becomes_a_column(read, data, expected, tmp_path):
    data.to_parquet(tmp_path / "_one.parquet")
    data[:2].to_parquet(tmp_path / "0.parquet")
    data[2:].to_parquet(tmp_path / "1.parquet", index=True)
    assert read(tmp_path / "_one.parquet") == read(tmp_path) == columns(expected)


def test_the_index_that_dask_writes_is_no_column(read, tmp_path):
    dd.from_pandas(DATA, npartitions=2).to_parquet(tmp_path, write_metadata_file=True)
    assert read(tmp_path) == columns(DATA)
    assert read(tmp_path / "part.0.parquet") == columns(DATA[:2])
