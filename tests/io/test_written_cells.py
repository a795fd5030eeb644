"""Dates in a given order, infinities, accountants' losses and long whole numbers."""

import numpy as np
import pandas as pd
import pytest

import pgm_bayes as pb
from pgm_bayes.cli import main
from pgm_bayes.io.tables import chunks
from tests.support import assert_same_model, split


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, name="a.csv", **options):
    with open(name, "w", encoding="utf-8") as file:
        file.write(content)
    return pb.read_table(name, **options)


@pytest.mark.parametrize(
    ("order", "expected"), [("dmy", "2012-11-03"), ("mdy", "2012-03-11"), ("ymd", "2003-11-12")]
)
def test_date_order(order, expected):
    found = read("d,t,y\n03/11/12,03/11/12,a\nNA,x,b\n2020-01-02,x,a\n", date_order=order, text="t")
    assert found["d"].tolist() == [pd.Timestamp(expected), pd.NaT, pd.Timestamp("2020-01-02")]
    assert found["t"][0] == "03/11/12"


def test_a_date_that_contradicts_the_order_is_refused():
    with pytest.raises(pb.PgmBayesError, match="13/11/2023 is no date"):
        read("d,y\n03/11/2023,a\n13/11/2023,b\n", date_order="mdy")
    with pytest.raises(pb.PgmBayesError, match="date_order"):
        pb.read_table("a.csv", date_order="day first")


@pytest.mark.filterwarnings("default::pgm_bayes.PgmBayesWarning")
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_the_flag_settles_the_order_of_a_streamed_file(name, monkeypatch, capsys):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 500)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 100)
    days = pd.to_datetime([f"2023-{m}-{d}" for m in range(1, 13) for d in range(1, 13)])
    data = pd.DataFrame({"d": days, "y": days.month > 6})
    text = data.assign(d=days.strftime("%d/%m/%Y"))
    text.to_csv("a.csv", index=False)
    text.to_parquet("a.parquet")
    assert main(["fit", name, "-t", "y", "-o", "m.json"]) == 0
    assert "--date-order dmy" in capsys.readouterr().err
    assert main(["fit", name, "-t", "y", "-o", "m.json", "--date-order", "dmy"]) == 0
    assert not capsys.readouterr().err
    assert_same_model(pb.load("m.json"), pb.TAN().fit(*split(data)), data)


def test_inf_is_a_label_unless_it_stands_among_numbers():
    found = read("a,b,y\ninf,1.5,p\nnone,-inf,q\ninf,2.5,p\n")
    assert found["a"].tolist() == ["inf", "none", "inf"]
    assert found["b"].tolist() == [1.5, -np.inf, 2.5]


@pytest.mark.parametrize("loss", ["({})", "{}-", "(${})"])
@pytest.mark.parametrize("values", [np.arange(-3, 30) + 0.5, np.arange(-9, 30), [-7.5, 1.5, 2.5]])
def test_accountants_losses_are_negative(loss, values):
    cells = [loss.format(-value) if value < 0 else str(value) for value in values] * 2
    data = read("x,y\n" + "".join(f"{cell},p\n" for cell in cells))
    net = pb.fit_network([("y", "x")], data, numeric="gaussian")
    assert net.query("x")["mean"] == pytest.approx(np.mean(values))


def test_numbered_items_stay_labels():
    data = pd.DataFrame({"x": [f"({at})" for at in range(1, 15)] * 3, "y": "p"})
    assert "(14)" in pb.fit_network([("y", "x")], data).states["x"]


@pytest.mark.parametrize("ids", [[2**60 + 1, 2**60 + 3, "?"], [2**60 + 1, 5], [10**21 + 1, 7]])
def test_arff_keeps_long_whole_numbers(ids, capsys):
    header = "@relation r\n@attribute id numeric\n@attribute x {a,b}\n@data\n"
    found = read(header + "".join(f"{each},a\n" for each in ids), "a.arff")
    assert list(map(int, found["id"][:2])) == ids[:2]
    pb.save(pb.NaiveBayes().fit(pd.DataFrame({"x": list("abab")}), list("pqpq")), "m.json")
    assert main(["predict", "m.json", "a.arff", "--id", "id"]) == 0
    written = [line.split(",")[0] for line in capsys.readouterr().out.splitlines()[1:]]
    assert written == [str(each).strip("?") for each in ids]
