"""A table of scores as CSV, Markdown or LaTeX. Names stay text in each."""

import re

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
    if form == "markdown":
        lines.insert(1, ["---", *["---:"] * scores.shape[1]])
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)
    header, *body = (" & ".join(line) + r" \\" for line in lines)
    start = rf"\begin{{tabular}}{{l{'r' * scores.shape[1]}}}"
    return "\n".join([start, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def _markdown(name: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(str(name).split()))


def _latex(name: object) -> str:
    return "".join(_LATEX.get(char, char) for char in " ".join(str(name).split()))
