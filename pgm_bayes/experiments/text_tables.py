"""A table of scores as CSV, Markdown or LaTeX. Names stay text in each."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from pylatexenc.latexencode import get_builtin_uni2latex_dict

from pgm_bayes.errors import check_number
from pgm_bayes.io.tables.write_csv import csv_text
from pgm_bayes.runtime.arrays import Floats

SUFFIXES = {"csv": "csv", "markdown": "md", "latex": "tex"}
BETTER, WORSE = "(+)", "(−)"
_MOST_EXTRA_DIGITS = 3


class Cell(NamedTuple):
    """A score in a table, as text."""

    score: str
    spread: str = ""
    is_best: bool = False
    mark: str = ""


class TextTable(NamedTuple):
    """A header, and rows of names and cells. The names come first."""

    header: Sequence[object]
    rows: Sequence[Sequence[object]]

    def score_columns(self) -> list[bool]:
        """Whether each column holds cells, and not names."""
        return [isinstance(cell, Cell) for cell in (self.rows or [self.header])[0]]


def digits_to_tell_apart(scores: Floats, least: int) -> int:
    """The fewest decimals, from `least`, with which scores that differ read differently."""

    def n_figures(digits: int) -> int:
        return len({f"{score:.{digits}f}" for score in scores})

    choices = range(least, least + _MOST_EXTRA_DIGITS + 1)
    return max(choices, key=n_figures)


def rival_cells(
    scores: Floats,
    spreads: Floats,
    marks: Sequence[str],
    higher_is_better: bool,
    digits: int,
) -> list[Cell]:
    """The cells of scores that compete: those of all models on one measure and data set."""
    check_number("digits", digits, 0, whole=True)
    known = scores[~np.isnan(scores)]
    best = (max if higher_is_better else min)(known, default=np.nan)
    cells = []
    for score, spread, mark in zip(scores, spreads, marks):
        if np.isnan(score):
            cells.append(Cell("--"))
        else:
            text = f"{score:.{digits}f}"
            spread_text = "" if np.isnan(spread) else f"{spread:.{digits}f}"
            cells.append(Cell(text, spread_text, text == f"{best:.{digits}f}", mark))
    return cells


def as_csv(scores: pd.DataFrame, digits: int) -> str:
    """The figures alone, with the index."""
    return csv_text(scores.round(digits).reset_index(allow_duplicates=True))


def as_markdown(table: TextTable) -> str:
    """The best cells are in bold."""

    def text(cell: object) -> str:
        if not isinstance(cell, Cell):
            return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(str(cell).split()))
        score = f"**{cell.score}**" if cell.is_best else cell.score
        return " ".join(filter(None, [score, cell.spread and f"± {cell.spread}", cell.mark]))

    rule = ["---:" if is_score else "---" for is_score in table.score_columns()]
    header, *body = (list(map(text, line)) for line in (table.header, *table.rows))
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *body))


def as_latex(table: TextTable) -> str:
    """A tabular that compiles with no package, under pdfLaTeX, XeLaTeX and LuaLaTeX."""

    def text(cell: object) -> str:
        if not isinstance(cell, Cell):
            return _latex_name(cell)
        score = cell.score if cell.score == "--" else cell.score.replace("-", "$-$")
        score = rf"\textbf{{{score}}}" if cell.is_best else score
        spread = cell.spread and rf" $\pm$ {cell.spread}"
        return score + spread + {BETTER: "$^{+}$", WORSE: "$^{-}$", "": ""}[cell.mark]

    alignment = "".join("r" if is_score else "l" for is_score in table.score_columns())
    header, *body = (" & ".join(map(text, line)) + r" \\" for line in (table.header, *table.rows))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    tabular = "\n".join([*lines, r"\end{tabular}", ""])
    return _UNICODE_TEXT + tabular if r"\unicodetext{" in tabular else tabular


# A fragment cannot load a package, so it uses whichever the document has loaded.
_UNICODE_TEXT = r"""% Some names need a font: for Chinese, \usepackage{ctex}, or CJKutf8 under pdfLaTeX.
% Without one, they are printed as code points.
\providecommand{\unicodetext}[3]{% the text, its first code point, and what stands in for it
  \ifcsname ctexset\endcsname#1\else\ifcsname setCJKmainfont\endcsname#1%
  \else\ifnum\ifcsname CJKfamily\endcsname#2\else0\fi>"2E7F \begin{CJK}{UTF8}{gbsn}#1\end{CJK}%
  \else\ifnum\ifcsname Umathcode\endcsname\iffontchar\font#2 1\else0\fi\else0\fi=1 #1%
  \else\GenericWarning{}{LaTeX Warning: No font for #3}#3\fi\fi\fi\fi}%
"""
_RESERVED = {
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
# LaTeX's own fonts have these symbols, and these accents for a Latin letter.
_PLAIN_SYMBOLS = (
    "αβγδεζηθικλμνξπρστυφχψωϑϕϵϖϱςΓΔΘΛΞΠΣΥΦΨΩ≤≥≠≈≡∼∝±∓×÷·−∞∑∏∫∂∇∈∉⊂⊃⊆⊇∪∩∧∨¬∀∃→←↔⇒⇐⇔↑↓⊥∘ℓ"
    "°µ²³¹½¼¾‰–—‘’“”…•†‡§¶©®™£€¥¡¿ßæÆœŒøØłŁı"
)
_PLAIN_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"


def _latex_name(name: object) -> str:
    """A name as LaTeX commands, where plain LaTeX has them."""
    characters = unicodedata.normalize("NFC", " ".join(str(name).split()))
    commands = get_builtin_uni2latex_dict()
    parts = []
    for character in filter(str.isprintable, characters):
        letter, *accents = list(unicodedata.normalize("NFD", character))
        is_accented = letter.isascii() and len(accents) == 1 and accents[0] in _PLAIN_ACCENTS
        code = ord(character)
        if character.isascii():
            parts.append(_RESERVED.get(character, character))
        elif code in commands and (is_accented or character in _PLAIN_SYMBOLS):
            parts.append(f"{{{commands[code]}}}")
        else:
            parts.append(rf"\unicodetext{{{character}}}{{{code}}}{{[U+{code:04X}]}}")
    return "".join(parts)
