"""From typed text to findings, and from findings to words. No text is read as less than it says."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.numerals import BOUNDS, as_number, is_marker
from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, shown
from pgm_bayes.model.evidence.intervals import interval_ends, states_within
from pgm_bayes.model.evidence.labelled import is_absent
from pgm_bayes.model.evidence.typed_intervals import typed_interval
from pgm_bayes.model.likelihood import Likelihood
from pgm_bayes.plotting.views import finding_text


def typed_finding(column: Column, text: str) -> Any:
    """A state, a number, a date or an interval."""
    if (label := column.label_for(text)) in column.code_of:
        return label
    if (interval := typed_interval(column, text)) is not None:
        return interval
    if column.kind == "categorical":
        return label
    # In a table, "-" or "?" is a missing cell. Here it is a slip, which must not clear a finding.
    number = None if is_marker(text) else column.number(text)
    if number is None:
        kind = {
            "": "a number such as 12.5, or an interval such as >70",
            "date": "a date such as 2024-12-31",
            "duration": "a number of days",
        }[column.unit]
        raise PgmBayesError(f"{shown(text)} was not taken: {column.name} takes {kind}.")
    return text if column.unit else number


def typed_number(text: str) -> float:
    """A number, or a percentage as its share."""
    digits = text.strip().removesuffix("%")
    is_bound = digits.startswith(BOUNDS) or digits.endswith("+")
    number = None if is_bound else as_number(digits)
    if number is None or not math.isfinite(number):
        raise PgmBayesError(f"{shown(text)} was not taken: it is no number.")
    return number / 100 if digits != text.strip() else number


def check_whole_bins(columns: Iterable[Column], interval: pd.Interval) -> None:
    """Refuse an interval that cuts through a bin, and name the cuts that the members share."""
    binned = [column for column in columns if column.kind == "bins"]
    try:
        for column in binned:
            states_within(column, interval)
    except PgmBayesError:
        cuts = np.array(sorted(set.intersection(*(set(column.cuts) for column in binned))))
        way_out = "Type one value."
        if len(cuts):
            way_out = (
                f"Type one value, or {' or '.join(_nearest_intervals(column, interval, cuts))}."
            )
        raise PgmBayesError(
            f"{finding_phrase(column, interval)} was not taken: it cuts through a bin, within "
            f"which the model knows nothing. {way_out}"
        ) from None


def _nearest_intervals(column: Column, interval: pd.Interval, cuts: np.ndarray) -> list[str]:
    """The least interval of whole bins around this one, and the greatest inside it."""
    low, high = interval_ends(column, interval)
    edges = np.array([-math.inf, *cuts, math.inf])
    around = edges[edges <= low].max(), edges[edges >= high].min()
    inside = edges[edges >= low].min(), edges[edges <= high].max()
    useful = [
        pd.Interval(left, right)
        for left, right in dict.fromkeys([around, inside])
        if left < right and (math.isfinite(left) or math.isfinite(right))
    ]
    return [box_text(column, each) for each in useful or [pd.Interval(cuts[0], math.inf)]]


def is_one_value(value: Any) -> bool:
    """Whether a finding is one that a node could be set to."""
    is_several = isinstance(value, Likelihood | pd.Interval | set | frozenset) or np.ndim(value) > 0
    return not is_several and not is_absent(value)


def box_text(column: Column, value: Any) -> str:
    """A finding as it would be typed."""
    if not _is_range(column, value):
        return finding_text(value)
    low, high = (_end_text(column, end) for end in (value.left, value.right))
    if value.right == math.inf:
        return f"{'>=' if value.closed_left else '>'}{low}"
    if value.left == -math.inf:
        return f"{'<=' if value.closed_right else '<'}{high}"
    return f"{'[' if value.closed_left else '('}{low}, {high}{']' if value.closed_right else ')'}"


def finding_phrase(column: Column, value: Any, is_done: bool = False) -> str:
    """Such as "Fare = 80", "do(Fare = 80)" or "50 < Fare ≤ 70"."""
    if not _is_range(column, value):
        phrase = f"{column.name} = {finding_text(value)}"
        return f"do({phrase})" if is_done else phrase
    low, high = (_end_text(column, end) for end in (value.left, value.right))
    if value.right == math.inf:
        return f"{column.name} {'≥' if value.closed_left else '>'} {low}"
    below = f"{column.name} {'≤' if value.closed_right else '<'} {high}"
    if value.left == -math.inf:
        return below
    return f"{low} {'≤' if value.closed_left else '<'} {below}"


def reading_of(column: Column, value: Any) -> str:
    """How typed text was understood, with the state that it counts as."""
    phrase = finding_phrase(column, value)
    code = column.code(value) if column.discrete and is_one_value(value) else None
    if code is None or value in column.code_of or column.n_states == 1:
        return f"{phrase}."
    state = finding_text(column.states[code])
    if column.kind == "bins":
        return f"{phrase}, in the bin {state}."
    return f"{phrase} counts as {state}, the nearest value that the model knows."


def _is_range(column: Column, value: Any) -> bool:
    return isinstance(value, pd.Interval) and value not in column.code_of


def _end_text(column: Column, end: Any) -> str:
    if not isinstance(end, float):
        return str(end)
    if column.unit and math.isfinite(end):
        return str(column.raw(np.array([end]))[0]).removesuffix(" 00:00:00")
    return f"{end:.12g}"
