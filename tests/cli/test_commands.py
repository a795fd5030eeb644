import io
import sys

import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from pgm_bayes.cli import main
from tests.support import mixed_table, outside, split


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mixed_table().assign(ref=[f"{i:04}" for i in range(300)]).replace(
        {"y": {"p": "=cmd()"}}
    ).to_csv("data.csv", index=False)

    def run(line, status=0):
        code = main(line.split() if isinstance(line, str) else line)
        captured = capsys.readouterr()
        assert code == status, captured.err
        return captured

    return run


@pytest.mark.filterwarnings("default::pgm_bayes.PgmBayesWarning")
def test_compare_on_titanic(run, tmp_path):
    out, err = run(
        ["compare", str(outside("tables/titanic_train.csv")), "--target", "Survived", "-o", "out"]
    )
    assert "'PassengerId', 'Name', 'Ticket'" in err and "log_loss" in out and "cut by MDL" in out
    for name in ("naive", "spode", "tan", "aode", "network"):
        accuracy = next(line for line in out.splitlines() if line.startswith(name)).split()[1]
        assert float(accuracy) > 0.74
        assert (tmp_path / f"out/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert "Survived" in pb.load(f"out/{name}.graphml")
    assert "\nauto " in out and "\nlogistic " in out


def test_fit_predict_and_check(run, monkeypatch):
    run("fit data.csv --target y --model aode --ignore ref -o m.json")
    run("predict m.json data.csv --id ref -o p.csv")
    found, data = pd.read_csv("p.csv", dtype={"ref": str}), pb.read_table("data.csv")
    assert found["ref"].tolist() == data["ref"].tolist() and set(found["prediction"]) == {
        "'=cmd()",
        "q",
        "r",
    }
    assert found.iloc[:, 2:].to_numpy() == approx(
        pb.AODE(ignore="ref").fit(*split(data, "y")).predict_proba(data)
    )
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(b"colour;size;weight;flag\nred;1,0;0,5;FALSE\n"))
    )
    assert run("predict m.json - --on-unknown error").out.splitlines()[1].startswith("'=cmd(),0.8")
    assert "The two agree" in run("check data.csv --model m.json").out


def test_a_mixture_is_asked_through_explain(run):
    run("fit data.csv --target y --model aode --ignore ref -o m.json")
    expected = pb.load("m.json").predict_proba(
        [{"colour": "red", "size": None, "weight": 0.5, "flag": None}]
    )
    out = run("explain m.json -g colour=red -g weight=0.5 -o why.svg").out
    assert f"{expected[0, 1]:.6f}" in out and "y = =cmd() against r" in out
    assert "pgm-bayes explain" in run("query m.json y", 1).err
    assert "'rod'" in run("explain m.json -g colour=rod", 1).err


def test_learn_convert_query_and_draw(run, asia, tmp_path):
    asia.sample(3000, 0).to_csv("asia.csv", index=False)
    assert (
        "bic"
        in run(
            "learn asia.csv --required asia->tub --tiers smoke --tiers lung,bronc -o g.graphml"
        ).out
    )
    assert {("asia", "tub"), ("smoke", "lung")} <= set(pb.load("g.graphml").edges)
    run("convert example:asia a.net")
    assert "0.645991" in run("query a.net lung -g smoke=yes -g xray=yes").out
    assert "P(evidence) = 0.5" in run("query a.net -g smoke=yes -g lung=yes,no").out
    assert "width 2" in run("query a.net --plan").out
    assert "standard_error" in run("query a.net lung --method likelihood_weighting").out
    run("draw g.graphml --against a.net -o d.svg")
    assert "same (" in (tmp_path / "d.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("compare data.csv --target color", 1, "Did you mean 'colour'?"),
        ("compare nothing.csv --target y", 1, "no such file"),
        ("compare data.csv --target y --alpha -1 --ignore ref", 1, "alpha"),
        ("fit data.csv --target y -o m.pickle", 1, ".json"),
        ("fit data.csv --target y --parent size -o m.json", 1, "takes no --parent"),
        ("learn data.csv --encoding nope", 1, "no text encoding"),
        ("query example:asia lung -g either=no -g tub=yes", 1, "probability zero"),
        ("predict data.csv data.csv", 1, "Cannot read"),
        ("fit data.csv", 2, "--output"),
        ("fit data.csv -o m.json", 1, "--target"),
        ("compare data.csv --folds many", 2, "--folds"),
    ],
)
def test_a_mistake_gets_one_line(run, line, status, message):
    out, err = run(line, status)
    assert out == "" and err.count("\n") == 1 and err.startswith("error: ") and message in err


def test_help_and_version(run):
    assert pb.__version__ in run("--version").out
    for command in (
        "compare",
        "fit",
        "predict",
        "explain",
        "check",
        "learn",
        "query",
        "draw",
        "convert",
    ):
        assert f"pgm-bayes {command}" in run(f"{command} --help").out.partition("Example")[2]
