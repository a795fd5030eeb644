"""Every command that meets a file of messages reads it as `fit` does."""

import pandas as pd
import pytest

from pgm_bayes.cli import main

MESSAGES = [
    (label, f"{words} number {number}, they said")
    for number in range(20)
    for label, words in [("spam", "win a cash prize"), ("ham", "see you at lunch")]
]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = "".join(f"{label}\t{text}\n" for label, text in MESSAGES)
    (tmp_path / "bare.tsv").write_text(lines)
    (tmp_path / "headed.tsv").write_text(f"label\ttext\n{lines}")
    (tmp_path / "new.txt").write_text("cash, prize, cash\nlunch\n")
    (tmp_path / "named.txt").write_text("text\ncash prize\nlunch\n")


@pytest.mark.parametrize(
    ("training", "new"),
    [("bare.tsv", "new.txt"), ("headed.tsv", "new.txt"), ("headed.tsv", "named.txt")],
)
def test_messages_one_to_a_line_are_predicted_and_explained(training, new, capsys):
    assert main(["fit", training, "-o", "model.json"]) == 0
    assert main(["predict", "model.json", new, "-o", "out.csv"]) == 0
    assert pd.read_csv("out.csv")["prediction"].tolist() == ["spam", "ham"]
    assert main(["explain", "model.json", new]) == 0
    assert ": cash" in capsys.readouterr().out


def test_a_table_that_lacks_the_text_is_not_taken_for_messages(tmp_path, capsys):
    (tmp_path / "other.csv").write_text("id,body\n1,cash prize\n")
    assert main(["fit", "headed.tsv", "-o", "model.json"]) == 0
    assert main(["predict", "model.json", "other.csv"]) == 1
    assert "'text'" in capsys.readouterr().err


def test_compare_takes_the_labels_for_the_class(capsys):
    assert main(["compare", "headed.tsv", "--models", "naive", "--folds", "2"]) == 0
    assert "The class is the first column, 'label'" in capsys.readouterr().err
