"""The commands for structures."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pgm_bayes as pb
from pgm_bayes.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pb.examples.asia().sample(3000, 0).to_csv("a.csv", index=False)

    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return run


def test_a_study(run):
    data = pb.read_table("a.csv")
    assert "oriented" in run(
        "learn a.csv --method pc --significance 0.01 --tiers smoke --tiers ... -o g.graphml"
    )
    assert set(pb.load("g.graphml").edges) == set(
        pb.learn_structure(data, "pc", significance=0.01, tiers=[["smoke"], ...]).edges
    )
    assert f"{pb.independence_test(data, 'lung', 'bronc', 'smoke').statistic:.6g}" in run(
        "independence a.csv lung bronc --given smoke"
    )
    assert "contradict 0 of 20" in run("independence a.csv --graph example:asia")
    assert "direction" in run(
        "bootstrap a.csv --n-resamples 5 --threshold auto --edges e.csv -o c.json"
    )
    assert pd.read_csv("e.csv")["strength"].max() == 1 and len(pb.load("c.json").nodes) == 8
    run("bootstrap a.csv --n-resamples 5 --edges e.tex")
    rows = [line for line in Path("e.tex").read_text().splitlines() if line.endswith(r"\\")]
    pairs = {frozenset(pair) for pair in pd.read_csv("e.csv").iloc[:, :2].to_numpy()}
    assert {frozenset(row.split(" & ")[:3:2]) for row in rows[1:]} == pairs
    assert len(rows) == 1 + len(pairs) and rows[1].split(" & ")[3] == "1.00"
    assert "p_holm" in run("compare-structures a.csv g.graphml chow_liu hill-climb --folds 2")


def test_experiments_and_hidden_nodes(run):
    rng = np.random.default_rng(0)
    cause, is_set, coin = rng.random((3, 2000)) < 0.5
    data = pd.DataFrame(
        {
            "effect": np.where(is_set, coin, cause),
            "cause": cause,
            "set": np.where(is_set, "effect", ""),
        }
    )
    data.to_csv("e.csv", index=False)
    run("learn e.csv --intervened set -o n.json")
    assert list(pb.load("n.json").graph.edges) == [("cause", "effect")]
    assert "z has 1 state(s)" in run(  # These four nodes have no hidden cause.
        "learn a.csv --hidden z=2 --ignore asia,tub,xray,either -o h.json"
    )
    assert pb.load("h.json").schema["z"].hidden


def test_commands_start_from_a_graphs_record(run, capsys):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.uniform(20, 80, 400), "set": ["ill", None] * 200})
    data["ill"] = np.where(data["set"].isna(), data["age"] > 60, rng.random(400) < 0.5)
    data.to_csv("e.csv", index=False)
    learned = run(
        "learn e.csv --bins age=40,60 --criterion aic --forbidden ill->age --intervened set -o g.graphml"
    )
    assert run("learn e.csv --start g.graphml --intervened set") == learned
    assert main(["fit-network", "g.graphml", "e.csv", "-o", "n.json"]) != 0
    assert "intervened" in capsys.readouterr().err
    run("fit-network g.graphml e.csv --intervened set -o n.json")
    network = pb.load("n.json")
    assert network.schema["age"].cuts == (40, 60)
    assert network.query("ill", {"age": 70}).max() > 0.95
    run("fit-network g.graphml e.csv --intervened= -o n.json")
    assert pb.load("n.json").query("ill", {"age": 70}).max() < 0.85
    assert "0 of 0" in run("independence e.csv --graph g.graphml --intervened set")
    assert "g.graphml" in run("compare-structures e.csv g.graphml auto --intervened set --folds 2")
