"""A file read in chunks gives what it would if read whole."""

import gzip
import io
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgm_bayes as pb
from pgm_bayes.cli import main
from pgm_bayes.data.tables import partitioned_rows
from pgm_bayes.io.tables import chunks, delimited, quoting
from tests.support import assert_same_model, mixed_table, random_network, split, with_holes

pytestmark = pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 3000)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 500)
    monkeypatch.setattr(partitioned_rows, "GATHERED_BYTES", 0)


def table():
    data = mixed_table().sort_values(["y", "colour"], ignore_index=True)
    data.insert(0, "id", [f"{at:04}" for at in range(300)])
    data.insert(1, "code", ["1", "2"] * 140 + ["1", "颜色\n很好"] * 10)  # Text shows only late.
    data.insert(2, "early", ["a", "1"] * 10 + ["1", "2"] * 140)
    data.loc[250:, "colour"] = with_holes(data.loc[250:, "colour"], 0.3)
    return data


WRITERS = {
    "a.csv": lambda data, path: data.to_csv(path, index=False),
    "a.csv.gz": lambda data, path: data.to_csv(path, index=False),
    "gbk.csv": lambda data, path: data.to_csv(
        path, index=False, encoding="gbk", sep=";", decimal=","
    ),
    "wide.tsv": lambda data, path: data.to_csv(path, index=False, encoding="utf-16", sep="\t"),
    "a.parquet": lambda data, path: data.to_parquet(path, row_group_size=110),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("with_arrow", [False, True])
def test_fit_and_predict(name, with_arrow, tmp_path, monkeypatch):
    WRITERS[name](table(), name)
    whole = pb.read_table(name)
    if with_arrow:  # Arrow splits only the chunks that are longer than this.
        monkeypatch.setattr(delimited, "_HEAD_BYTES", 1000)
    assert len(list(chunks.read_chunks(name))) > 3
    assert main(["fit", name, "-t", "y", "-o", "a.json"]) == 0
    assert_same_model(pb.load("a.json"), pb.TAN().fit(*split(whole)), whole)
    assert main(["predict", "a.json", name, "--id", "id", "-o", "chunked.csv"]) == 0
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**20)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 2**20)
    assert main(["predict", "a.json", name, "--id", "id", "-o", "whole.csv"]) == 0
    assert (tmp_path / "chunked.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_learn_from_standard_input_and_from_a_folder(tmp_path, monkeypatch):
    data = table().drop(columns="id").dropna()
    content = gzip.compress(data.to_csv(index=False).encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    (tmp_path / "parts").mkdir()
    for at, rows in enumerate(np.array_split(np.arange(len(data)), 12)):
        data.iloc[rows].to_parquet(f"parts/part.{at}.parquet")
    for source in ("-", "parts"):
        assert main(["learn", source, "--method", "hill_climb", "-o", "a.json"]) == 0
        assert pb.load("a.json").graph.graph["score"] == pytest.approx(
            pb.hill_climb(data).graph["score"]
        )
    assert pd.concat(chunks.read_chunks("parts"))["weight"].tolist() == data["weight"].tolist()


def test_a_parquet_file_of_categories_keeps_their_order():
    data = random_network(1, 8, least_states=2).sample(500, 0)
    data = data.apply(lambda column: column.cat.reorder_categories(column.cat.categories[::-1]))
    data.to_parquet("a.parquet", row_group_size=110)
    found = pb.TAN().fit(*split(chunks.read_any_size("a.parquet")))
    assert_same_model(found, pb.TAN().fit(*split(data)), data)


def test_a_file_that_encodes_small_serves_every_model(monkeypatch, capsys):
    table().to_csv("a.csv", index=False)
    command = ["fit", "a.csv", "-t", "y", "-m", "ensemble", "--n-members", "3", "-o", "a.json"]
    assert main(command) == 1 and "needs the whole table" in capsys.readouterr().err
    monkeypatch.setattr(partitioned_rows, "GATHERED_BYTES", 2**20)
    assert main(command) == 0
    assert_same_model(pb.load("a.json"), pb.NetworkEnsemble(3).fit(*split(table())), table())


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_gathered_rows_have_the_schemas_own_columns(name, monkeypatch):
    monkeypatch.setattr(partitioned_rows, "GATHERED_BYTES", 2**20)
    WRITERS[name](table(), name)
    model = pb.TAN().fit(*split(chunks.read_any_size(name)))
    assert all(column is model.schema_[column.name] for column in model.network_.columns)
    pb.save(model, "a.json")
    assert_same_model(pb.load("a.json"), model, table())


def test_a_late_fault_names_its_line_and_leaves_no_output(tmp_path, capsys):
    data = mixed_table()
    pb.save(pb.TAN().fit(*split(data)), "a.json")
    (tmp_path / "a.csv").write_text(data.to_csv(index=False) + "red,1,2,True,p,extra\n")
    assert main(["predict", "a.json", "a.csv", "-o", "out.csv"]) == 1
    assert "a.csv: Line 302 has 6 cells" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "a.json"]


@settings(max_examples=60)
@given(st.lists(st.text('ab",\n', max_size=6), min_size=2, max_size=20), st.integers(1, 30))
def test_chunks_end_only_between_records(cells, size):
    records = [
        pd.DataFrame([["x", cell]]).to_csv(index=False, header=False).encode() for cell in cells
    ]
    content, ends = b"".join(records), np.cumsum([len(record) for record in records])
    blocks = (content[at : at + size] for at in range(0, len(content), size))
    pieces = list(quoting.whole_records(blocks))
    assert b"".join(pieces) == content and set(np.cumsum([len(p) for p in pieces])) <= set(ends)
    assert max(map(len, pieces)) < size + max(map(len, records))  # No record is held back.


def test_a_quote_within_a_cell_opens_nothing():
    assert list(quoting.whole_records(iter([b'1,5" disk\n2,', b"b\n"]))) == [
        b'1,5" disk\n',
        b"2,b\n",
    ]


LATE = {
    "markers last": "1\tp\n2\tq\nNA\tp\n" * 300 + "NA\tq\n" * 2000,
    "markers first": "-\tq\n" * 2000 + "True\tp\nFalse\tq\n" * 300,
    "markers, then text": "NA\tq\n" * 2000 + "EU\tp\n" * 300,
    "a decimal comma": "1,125\tp\n" * 1000 + "2,5\tq\n" * 50,
    "both marks": "1,5\tp\n" * 1000 + "2,5\tq\n" * 500 + "2.5\tq\n" * 2000,
    "one chunk": "z\tq\ra\tp\r" * 380,
}


@pytest.mark.parametrize("rows", LATE.values(), ids=LATE)
def test_a_column_is_typed_by_the_whole_file(rows, tmp_path):
    (tmp_path / "a.tsv").write_bytes(f"c\ty\n{rows}".encode())
    whole = pb.read_table("a.tsv")
    found = pb.NaiveBayes().fit(*split(chunks.read_any_size("a.tsv")))
    assert_same_model(found, pb.NaiveBayes().fit(*split(whole)), whole)


def test_chunks_that_cannot_be_read_again_ask_for_the_mark(tmp_path):
    (tmp_path / "a.tsv").write_text("c\ty\n" + LATE["a decimal comma"])
    with pytest.raises(pb.PgmBayesError, match="decimal="):
        list(chunks.read_chunks("a.tsv"))


def test_a_folder_of_empty_files_has_no_rows(tmp_path):
    for name in "ab":
        mixed_table()[:0].to_parquet(f"{name}.parquet")
    with pytest.raises(pb.PgmBayesError, match="no rows"):
        pb.chow_liu(chunks.read_any_size(tmp_path))
