"""Headers, R's files, single columns, workbooks and missing values, whole and in chunks."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pgm_bayes as pb
from pgm_bayes.io.tables import chunks, delimited


def values(frame):
    return {name: [None if pd.isna(v) else v for v in column] for name, column in frame.items()}


def read(text, **options):
    return values(pb.read_table(io.StringIO(text), **options))


def read_sheet(rows, **options):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    file = io.BytesIO()
    workbook.save(file)
    return values(pb.read_table(io.BytesIO(file.getvalue()), **options))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("kg\n1,25\n2,5\n7,75", {}, {"kg": [1.25, 2.5, 7.75]}),
        ("kg\n1,25\n2,5\n3,75", {"decimal": ","}, {"kg": [1.25, 2.5, 3.75]}),
        ("kg\n1\n2\nNA\n-7,5\n1.000,5", {}, {"kg": [1, 2, None, -7.5, 1000.5]}),
        ("n\n1,234.5\n12,345,678\n", {}, {"n": [1234.5, 12345678]}),
        ("1,25\n2,5\n", {"decimal": ",", "header": None}, {0: [1.25, 2.5]}),
        ("share\n12,5%\n7,5%\n", {}, {"share": ["12,5%", "7,5%"]}),
        ("a,b\n1,25\n2,5\n", {}, {"a": [1, 2], "b": [25, 5]}),
        ('"x"\n"1",25\n"2",5\n', {}, {"Unnamed: 0": [1, 2], "x": [25, 5]}),
        (
            '"temp","y"\n"140",20.0,0\n"7",21.5,1\n',
            {},
            {"Unnamed: 0": [140, 7], "temp": [20, 21.5], "y": [0, 1]},
        ),
        ('"t" "y"\n"a" 2 "p"\n', {}, {"Unnamed: 0": ["a"], "t": [2], "y": ["p"]}),
        ('"t","y"\n"a",2,"p"\n', {"header": 0}, {"Unnamed: 0": ["a"], "t": [2], "y": ["p"]}),
        (
            '"t","y"\n"a",NA,NA\n"b",2,"p"\n"c",3,"p"\n',
            {},
            {"Unnamed: 0": ["a", "b", "c"], "t": [None, 2, 3], "y": [None, "p", "p"]},
        ),
        (
            '"a","b"\n"NA",1\nNA,NA\n"x,NA,y",2\n',
            {},
            {"a": ["NA", None, "x,NA,y"], "b": [1, None, 2]},
        ),
        ('"a";"b"\r\n"x";NA\r\nNA;"y"', {}, {"a": ["x", None], "b": [None, "y"]}),
        ('"a","b"\nNA,1\nEU,2\n', {}, {"a": ["NA", "EU"], "b": [1, 2]}),
        ('a,b\n"x, y",1\nNA,2\n', {}, {"a": ["x, y", "NA"], "b": [1, 2]}),
        ("a,b\nx,1\n#N/A,2\n", {}, {"a": ["x", None], "b": [1, 2]}),
        (
            "a,b\n<0.5,$5\n1,$6\n2,$7\n",
            {},
            {"a": ["<0.5", "1", "2"], "b": ["$5", "$6", "$7"]},
        ),
        (
            "a,b\nlost,lost\n1,2\n3,4\n",
            {"missing_values": ["lost"]},
            {"a": [None, 1, 3], "b": [None, 2, 4]},
        ),
    ],
)
def test_layouts_that_leave_no_doubt(text, options, expected):
    assert read(text, **options) == expected


@pytest.mark.parametrize(
    ("text", "message", "names"),
    [
        ("kg\n1,25\n2,5\n3,75", "separator=", ["kg"]),
        ("a,b\nr7,1,2\nr9,3,4\n", "row names", ["Unnamed: 0", "a", "b"]),
        ("Prices, May\nname,a,b\nx,1,2\ny,3,4\n", "a title", ["name", "a", "b"]),
        ("a,b\nWhich?,Why?\n" + "x,p\ny,q\n" * 15, "second header.*header=1", ["a", "b"]),
    ],
)
def test_doubtful_layouts_get_a_warning(text, message, names):
    with pytest.warns(pb.PgmBayesWarning, match=message):
        assert list(read(text)) == names


@pytest.mark.parametrize(
    "extra", ["How old?,How happy?,Group", "years,,kind", "1. How old?,Happy (1-5),G\nid1,id2,id3"]
)
def test_further_header_rows_are_no_cases(extra):
    text = f"Q1,Q2,Q3\n{extra}\n23,4,a\n35,5,b\n41,2,a\n"
    with pytest.warns(pb.PgmBayesWarning, match="more header row.*header=0"):
        assert read(text) == {"Q1": [23, 35, 41], "Q2": [4, 5, 2], "Q3": ["a", "b", "a"]}
    assert len(read(text, header=0)["Q1"]) == 4 + extra.count("\n")


@pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")
@pytest.mark.parametrize(
    "text",
    [
        "kg\n" + "1,25\n7,5\n" * 500,
        "Q1,Q2\nHow old?,Group\n" + "23,a\n35,b\n" * 500,
        '"t","y"\n' + "".join(f'"r{at}",{at}.5,"NA"\n"s{at}",NA,NA\n' for at in range(500)),
        '"t","y"\n1,"a"\n' + "2,NA\n" * 1000,
    ],
    ids=["one column", "two headers", "R", "chunks with no quote"],
)
def test_chunks_and_the_fast_reader_agree(text, tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text(text)
    expected = read(text)
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 500)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1000)
    assert read(text) == expected
    assert values(pd.concat(chunks.read_chunks(tmp_path / "a.csv"))) == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("decimal", [None, ","])
def test_numeric_cells_keep_their_values(decimal):
    rows = [["a", "b", "c"], [1.125, "7,5", 1.125], [12.875, 1.125, "x"], [3.5e-7, 12.875, "7,5"]]
    assert read_sheet(rows, decimal=decimal) == {
        "a": [1.125, 12.875, 3.5e-7],
        "b": [7.5, 1.125, 12.875],
        "c": ["1.125", "x", "7,5"],
    }


@pytest.mark.parametrize("options", [{}, {"missing_values": ["-"]}])
def test_error_cells_are_missing(options):
    rows = [["a", "b"], ["x", 1], ["#N/A", "#NAME?"], ["#REF!", 2]]
    assert read_sheet(rows, **options) == {"a": ["x", None, None], "b": [1, None, 2]}


@pytest.mark.parametrize("marker", [-999, -999.0, "-999"])
@pytest.mark.parametrize("form", ["csv", "commas.csv", "xlsx", "parquet", "arff"])
def test_missing_numbers_match_by_value(form, marker, tmp_path):
    data = pd.DataFrame({"x": [1.5, -999, 2], "n": [-999, 1, 2], "s": ["a", "b", "-999.0"]})
    path = tmp_path / f"a.{form}"
    if form == "arff":
        head = "@relation r\n@attribute x real\n@attribute n integer\n@attribute s {a,b,-999.0}\n"
        path.write_text(head + "@data\n" + data.to_csv(index=False, header=False))
    elif form == "commas.csv":
        data.to_csv(path, index=False, sep=";", decimal=",")
    else:
        getattr(data, {"xlsx": "to_excel"}.get(form, f"to_{form}"))(path, index=False)
    found = pb.read_table(path, missing_values=[marker])
    assert values(found) == {"x": [1.5, None, 2], "n": [None, 1, 2], "s": ["a", "b", None]}
    assert_frame_equal(chunks.read_any_size(path, missing_values=[marker]), found)


def test_missing_numbers_spare_the_precision_of_the_rest(tmp_path):
    data = pd.DataFrame({"x": np.float32([-99.9, 1]), "n": [2**60 + 1, -1]})
    data.to_parquet(tmp_path / "a.parquet")
    found = pb.read_table(tmp_path / "a.parquet", missing_values=[-99.9, -1])
    assert values(found) == {"x": [None, 1], "n": [2**60 + 1, None]}
