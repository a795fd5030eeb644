"""Intervals as people type them: >70, <=70, 70+, 50..70 or (50, 70]."""

import math
import re

import pandas as pd

from pgm_bayes.data.cells.numerals import INFINITIES, NARROW
from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, shown

# Each short form, and how to write it with brackets. The semicolon spares a decimal comma.
_SHORT_FORMS = {
    r"(?:>=|≥)(.+)": r"[\1;)",
    r"(?:<=|≤)(.+)": r"(;\1]",
    r">(.+)": r"(\1;)",
    r"<(.+)": r"(;\1)",
    r"(.+)\+": r"[\1;)",
    r"(.*?)\.\.(.*)": r"(\1;\2]",  # Closed on the right, as a bin is.
}


def typed_interval(column: Column, text: str) -> pd.Interval | None:
    """The interval that text spells in a column's units; None for a state, or for any other text."""
    if column.label_for(text) in column.code_of:
        return None
    bracketed = text.translate(NARROW).strip()
    for pattern, template in _SHORT_FORMS.items():
        if match := re.fullmatch(pattern, bracketed):
            bracketed = match.expand(template)
            break
    ends = bracketed[1:-1].split(";" if ";" in bracketed else ",")
    if not bracketed.startswith(("(", "[")) or not bracketed.endswith((")", "]")) or len(ends) != 2:
        return None
    low, high = _end(column, ends[0], -math.inf), _end(column, ends[1], math.inf)
    if low is None or high is None:
        return None
    if not low < high:
        raise PgmBayesError(f"An interval is written LOW..HIGH, unlike {shown(text)}.")
    closed = {"[]": "both", "[)": "left", "(]": "right", "()": "neither"}
    return pd.Interval(low, high, closed[bracketed[0] + bracketed[-1]])


def _end(column: Column, text: str, unbounded: float) -> float | None:
    text = text.strip()
    if text.lower() in INFINITIES:
        return float(text)
    return column.number(text) if text else unbounded
