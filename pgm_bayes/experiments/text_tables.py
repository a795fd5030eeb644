"""A table of scores as CSV, Markdown or LaTeX. Names stay text in each."""

import re
from typing import NamedTuple

import pandas as pd

from pgm_bayes.errors import check_choice
from pgm_bayes.io.tables.write_csv import csv_text

SUFFIXES = {"csv": "csv", "markdown": "md", "latex": "tex"}
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line's end, these would be read as its options.
    **{char: f"{{{char}}}" for char in "[*"},
    **{char: f"\\{char}" for char in "&%$#_{}"},
}


class Cell(NamedTuple):
    """A score in a table, as text."""

    score: str
    spread: str = ""
    is_best: bool = False
    mark: str = ""


def format_scores(scores: pd.DataFrame, form: str, higher_is_better: bool, digits: int) -> str:
    """Markdown and LaTeX show the best of each row in bold."""
    check_choice("form", form, SUFFIXES)
    if form == "csv":
        return csv_text(scores.round(digits).reset_index(allow_duplicates=True))
    escape, bold = (_markdown, "**{}**") if form == "markdown" else (_latex, "\\textbf{{{}}}")
    lines = [[escape(name) for name in (scores.index.name, *scores.columns)]]
    for name, row in scores.round(digits).iterrows():
        best = row.max() if higher_is_better else row.min()
        texts = ["--" if pd.isna(value) else f"{value:.{digits}f}" for value in row]
        texts = [bold.format(text) if value == best else text for text, value in zip(texts, row)]
        lines.append([escape(name), *texts])
    return _laid_out(lines, form)


def format_measures(
    scores: pd.DataFrame,
    margins: pd.DataFrame,
    form: str,
    higher_is_better: list[bool],
    digits: int,
) -> str:
    """Each score with its margin. Markdown and LaTeX show the best of each column in bold."""
    check_choice("form", form, SUFFIXES)
    if form == "csv":
        both = pd.concat([scores, margins.add_suffix("_margin")], axis=1)
        return csv_text(both.round(digits).reset_index(allow_duplicates=True))
    escape, bold, sign = (
        (_markdown, "**{}**", "±") if form == "markdown" else (_latex, "\\textbf{{{}}}", r"$\pm$")
    )
    cells = measure_cells(scores, margins, higher_is_better, digits)
    lines = [[escape(name) for name in ("model", *scores.columns)]]
    for name, row in zip(scores.index, cells):
        texts = [
            (bold.format(text) if is_best else text) + (margin and f" {sign} {margin}")
            for text, margin, is_best, _ in row
        ]
        lines.append([escape(name), *texts])
    return _laid_out(lines, form)


def measure_cells(
    scores: pd.DataFrame, margins: pd.DataFrame, higher_is_better: list[bool], digits: int
) -> list[list[Cell]]:
    """For each score: its text, that of its margin, and whether it is the best of its column."""
    signed = scores.round(digits) * [1 if flag else -1 for flag in higher_is_better]
    return [
        [
            Cell("--")
            if pd.isna(score)
            else Cell(
                f"{score:.{digits}f}", "" if pd.isna(margin) else f"{margin:.{digits}f}", is_best
            )
            for score, margin, is_best in zip(*row)
        ]
        for row in zip(scores.to_numpy(), margins.to_numpy(), (signed == signed.max()).to_numpy())
    ]


def _laid_out(lines: list[list[str]], form: str) -> str:
    n_figures = len(lines[0]) - 1
    if form == "markdown":
        lines = [lines[0], ["---", *["---:"] * n_figures], *lines[1:]]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)
    header, *body = (" & ".join(line) + r" \\" for line in lines)
    start = rf"\begin{{tabular}}{{l{'r' * n_figures}}}"
    return "\n".join([start, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def _markdown(name: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(str(name).split()))


def _latex(name: object) -> str:
    return "".join(_LATEX.get(char, char) for char in " ".join(str(name).split()))
