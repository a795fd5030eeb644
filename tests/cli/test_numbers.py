"""--numeric and --bins, and answers about continuous nodes."""

import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from pgm_bayes.cli import main


@pytest.fixture
def data():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    y = np.where(noise + x > 0, "p", "q")
    return pd.DataFrame({"x": x, "z": 3 - 2 * x + np.roll(noise, 1), "y": y})


@pytest.fixture
def run(data, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data.to_csv("a.csv", index=False)

    def run(line, status=0):
        code = main(line.split())
        captured = capsys.readouterr()
        assert code == status, captured.err
        return captured

    return run


def test_learn_query_predict_and_check(run, data):
    run("learn a.csv --numeric linear --criterion ebic --ignore y --required x->z -o n.json")
    slope, intercept = np.polyfit(data["x"], data["z"], 1)
    deviation = (data["z"] - slope * data["x"]).std(ddof=2)
    header, row = map(str.split, run("query n.json z -g x=1").out.splitlines())
    assert header == ["node", "mean", "std"]
    assert list(map(float, row[1:])) == approx([intercept + slope, deviation], abs=1e-6)
    everything = run("query n.json -g x=1").out
    assert row[1] in everything and "density" in everything and "probability" not in everything
    assert (
        "standard_error_of_mean" in run("query n.json x -g z=1 --method likelihood_weighting").out
    )
    assert float(run("query n.json z -g x=1 --most-probable").out.split()[-1]) == approx(
        intercept + slope
    )
    found = pd.read_csv(io.StringIO(run("predict n.json a.csv -t z").out))
    assert list(found) == ["prediction"]
    assert np.allclose(found["prediction"], intercept + slope * data["x"])
    assert "The two agree" in run("check a.csv -m n.json").out
    assert "--numeric bins" in run("convert n.json n.bif", 1).err


def test_a_date_is_answered_as_a_date(run, data):
    days = pd.date_range("2021-01-01", periods=301)
    pb.save(
        pb.fit_network([("y", "d")], pd.DataFrame({"d": days, "y": "p"}), numeric="linear"),
        "n.json",
    )
    for line in ("query n.json d", "query n.json", "query n.json --most-probable"):
        assert str(days[150]) in run(line).out


@pytest.mark.parametrize("command", ["fit a.csv -t y", "learn a.csv"])
def test_bins(run, command):
    def schema(options):
        run(f"{command} {options} -o m.json")
        model = pb.load("m.json")
        return getattr(model, "network_", model).schema

    assert schema("--bins 3")["z"].n_states == 3
    assert schema("--bins -1,0.5")["x"].cuts == (-1, 0.5)
    named = schema("--bins x=4 --bins z=2.0")
    assert named["x"].n_states == 4 and named["z"].cuts == (2,)
    mixed = schema("--bins x=4 --numeric linear")
    assert (mixed["x"].kind, mixed["z"].kind) == ("bins", "linear")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("3 --bins x=2", "stand alone"),
        ("w=2", "named in --bins"),
        ("x=2 --bins x=3", "twice"),
        ("x=", "number of bins"),
        ("2,1", "rising"),
        ("many", "rising"),
        ("y=2", "named in --bins"),
    ],
)
def test_bad_bins(run, options, message):
    assert message in run(f"fit a.csv -t y -o m.json --bins {options}", 1).err


@pytest.mark.filterwarnings("default::pgm_bayes.PgmBayesWarning")
def test_numbers_are_searched_additively_with_no_warning(run):
    printed = run("learn a.csv")
    assert printed.out.startswith("3 nodes, 2 arcs, ebic") and printed.err == ""


def test_compare_and_check_take_the_options(run):
    run("compare a.csv -t y -m tan,network --numeric linear --bins x=3 --criterion ebic --folds 2")
    run("check a.csv -t y --numeric linear --bins x=3")
