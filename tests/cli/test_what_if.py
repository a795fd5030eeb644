"""What if, from the shell."""

from pathlib import Path

import pytest

import pgm_bayes as pb
from pgm_bayes.cli import main

ASIA = pb.examples.asia()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return run


def test_questions(run):
    assert "0.500000" in run("query example:asia smoke --do lung=yes")
    expected = ASIA.query("lung", {"xray": pb.Likelihood([0.8, 0.2])})["yes"]
    assert f"{expected:.6f}" in run("query example:asia lung --given xray=yes:0.8,no:0.2")
    assert run("information example:asia lung --given dysp=yes").split()[2] == "either"
    assert "smoke=yes" in run(
        "sensitivity example:asia lung=yes --given smoke=yes --top 1 -o t.png"
    )
    iris = pb.examples.iris().rename(columns={"petal width (cm)": "x"})
    pb.save(pb.fit_network([("species", "x")], iris, numeric="linear"), "n.json")
    assert run("query n.json species --given x=..0.7").split()[3].startswith("0.999")


def test_editing_sampling_and_refitting(run):
    Path("t.csv").write_text("no,smoke,yes\n0.9,no,0.1\n0.5,yes,0.5\n")
    run("convert example:asia e.bif --cpt lung=t.csv --do smoke=yes")
    assert pb.load("e.bif").query("lung")["yes"] == 0.5
    run("sample e.bif -n 300 --given xray=yes -o rows.csv")
    run("fit-network example:asia rows.csv --prior example:asia --ess 100 -o r.json")
    assert pb.load("r.json").query("smoke")["yes"] == pytest.approx((300 + 50) / 400)
    assert "upper" in run("query r.json lung --level 0.9 --do smoke=no")
