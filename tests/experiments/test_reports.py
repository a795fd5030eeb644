"""What a report and a paper's table hold."""

import base64
import html
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import pgm_bayes as pb
from pgm_bayes.cli import main
from pgm_bayes.experiments import text_tables
from pgm_bayes.experiments.report import report_html

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "town": ["Little Snoring", "O'Neill's " * 9, *RNG.choice(["Ely", "Hull"], 118)],
        "children": [977, *RNG.integers(3, size=119)],
        "ward": np.arange(120) % 6,
        "name": [f"patient {number}" for number in range(120)],
        "y": RNG.choice(["a", "b", "c"], 120),
    }
)


def pictures(page):
    return [base64.b64decode(text).decode() for text in re.findall(r"base64,([^\"]+)", page)]


def test_a_report_holds_every_warning_and_the_rows_but_no_single_rows_cell():
    y = TABLE["y"].mask(TABLE.index >= 100)
    models = {"aode": pb.AODE(categorical=["children"]), "numbers only": GaussianNB()}
    with pytest.warns(pb.PgmBayesWarning) as caught:
        result = pb.compare(models, {"clinic": (TABLE.drop(columns="y"), y)}, 2, groups="ward")
    assert len(caught) == len(result.warnings) == 4
    assert all("'clinic'" in message for message in result.warnings)
    page = report_html(result)
    text = html.unescape(re.sub(r"base64,[^\"]+", "", page))
    for fact in ("20 row(s)", "identifiers", "never seen", "failed", "<td>100</td>", "column ward"):
        assert fact in text
    assert f"a: {(y == 'a').sum() / 100:.1%}" in text
    assert not re.search("Snoring|Neill|977|patient", text)
    headings = re.findall("<h2>(.*)</h2>", page)
    assert (headings[0], headings[-1]) == ("Measures", "How each column was read")
    assert "each member adds arcs" in pictures(page)[-1]


def test_a_report_on_structures_shows_what_was_dropped_and_the_graphs():
    with pytest.warns(pb.PgmBayesWarning, match="identifiers"):
        result = pb.compare_structures({"tree": "chow_liu", "none": []}, TABLE, 2, control="none")
    page = report_html(result)
    assert "identifiers" in page and "parameters" in page and "Hamming" in page
    assert len(pictures(page)) == 2 and "Snoring" not in page
    assert result[result.model == "tree"].distances().shape == (1, 1)


def test_the_commands_report_has_the_files_warnings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = TABLE[["ward", "y"]].to_csv(index=False)
    (tmp_path / "a.csv").write_text(f"{rows}1\n")
    assert main(["compare-structures", "a.csv", "chow_liu", "--folds", "2", "-o", "r.html"]) == 0
    assert "too few cells" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex", "lualatex"])
def test_latex_compiles_with_any_names(engine, tmp_path):
    if not shutil.which(engine):
        pytest.skip(f"{engine} is not installed")
    names = [
        "TAN (α=0.5), age ≥ 65",
        "朴素贝叶斯（西瓜）",
        '[x]*\\&%$#_{}~^<>|"\0',
        "Жук 🙂 ก",
        text_tables._PLAIN_SYMBOLS,
        *("".join(map(chr, range(start, start + 64))) for start in range(0x80, 0x240, 64)),
    ]
    cell = text_tables.Cell("-0.5", "0.1", True, text_tables.BETTER)
    table = text_tables.as_latex(text_tables.TextTable(names[:2], [[name, cell] for name in names]))
    assert r"\alpha" in table and "朴" in table
    document = rf"\documentclass{{article}}\begin{{document}}{table}{table}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, "utf-8")
    command = [engine, "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stdout[-800:]
    assert b"Missing character" not in (tmp_path / "paper.log").read_bytes()
