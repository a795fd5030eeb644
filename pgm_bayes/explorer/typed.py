"""From typed text to findings, and from findings to words. No text is read as less than it says."""

import contextlib
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.numerals import BOUNDS, as_number, is_marker
from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, listed, shown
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


def in_whole_bins(column: Column, interval: pd.Interval) -> pd.Interval:
    """An interval on a binned column, with its ends at the nearest cuts.

    Nearness is counted in rows, since bins are often skewed: a bin is taken if its median is in the
    interval. So is one that holds the whole interval, as it would be for a single value.
    """
    with contextlib.suppress(PgmBayesError):
        states_within(column, interval)
        return interval
    low, high = interval_ends(column, interval)
    asked = pd.Interval(low, high, interval.closed)
    bins = itertools.pairwise([-math.inf, *column.cuts, math.inf])
    taken = [
        (left, right)
        for (left, right), median in zip(bins, column.typical)
        if median in asked or (left <= low and high <= right)
    ]
    if 0 < len(taken) <= len(column.cuts):
        return pd.Interval(taken[0][0], taken[-1][1])
    raise PgmBayesError(
        f"{finding_phrase(column, interval)} was not taken: the model knows only the bins "
        f"{listed(column.states[: len(column.typical)])}, and the interval is nearest to "
        f"{'all' if taken else 'none'} of them. Type one value."
    )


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


def reading_of(column: Column, typed: Any, value: Any) -> str:
    """How typed text was understood: as which value, and with the state that it counts as."""
    phrase = finding_phrase(column, value)
    if value is not typed:
        return (
            f"{finding_phrase(column, typed)} is taken as {phrase}, "
            "since the model knows only whole bins."
        )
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
