"""The commands for structures."""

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
