"""Deciding what a column is from its values."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.column import (
    Column,
    as_number,
    factorize,
    infinity_error,
    plain_numbers,
    sorted_labels,
    unit_of,
)
from pgm_bayes.errors import PgmBayesError, TooLargeError, shown
from pgm_bayes.runtime.arrays import MISSING, Array

# The one state of a column that is always missing.
NO_VALUE = "(no value)"
MOST_WHOLE_STATES = 10
# How the reasons start for columns that more values could yet make numeric.
FEW, LABELS = "a few", "labels"
MAX_STATES = MISSING - 1
_IDENTIFIER_NAME = re.compile(
    r"(^|[\W_])(?i:id|uuid|index)$|[a-z](Id|ID)$|^(?i:no\.?|row|#|unnamed: 0)$|[编編序学學工][号號]$"
)
_PADDED_CODE = re.compile(r"\s*0\d")


def detect(series: pd.Series, *, categorical: bool, keep: bool) -> tuple[Column, Array | None]:
    """Read a column as categorical, Gaussian (which may be binned next) or ignored.

    `categorical` forces that kind, and `keep` forbids leaving the column out.
    """
    name, unit = series.name, unit_of(series)
    if series.dtype.kind == "c":
        raise PgmBayesError(f"Complex data not supported: column {shown(name)}.")
    values = plain_numbers(series, unit)
    if values is not None and np.isinf(values).any():
        raise infinity_error(name)
    if values is not None and not categorical:
        if not keep and not unit and _numbers_identify(series, values):
            return Column(
                name, "ignored", reason="identifier: a different number in each row"
            ), None
        if not _few_whole(values, unit):
            what = f"{unit}s, read as days" if unit else "numbers"
            return Column(name, "gaussian", unit=unit, reason=what), values
    try:
        codes, labels = factorize(series)
    except PgmBayesError:
        if keep or categorical:
            raise
        return Column(name, "ignored", reason="values that cannot be labels, such as lists"), None
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    if not categorical and values is None:
        if not declared and (parsed := _spelled_numbers(labels)) is not None:
            numbers = pd.Series(np.append(parsed, np.nan)[codes], name=name)
            column = detect(numbers, categorical=False, keep=keep)[0]
            if column.kind != "categorical":
                return column, numbers.to_numpy() if column.kind == "gaussian" else None
        if not keep and (reason := _why_no_category(name, codes, labels, declared)):
            return Column(name, "ignored", reason=reason), None
    check_states(name, len(labels))
    reason = "declared categories" if declared else "as asked" if categorical else LABELS
    if values is not None and not categorical:
        reason = f"{FEW} {unit}s" if unit else f"{FEW} whole numbers"
    states = tuple(labels if declared else sorted_labels(labels))
    column = Column(name, "categorical", states, reason=reason if states else "no values")
    if not states:
        column = Column(name, "categorical", (NO_VALUE,), reason="always missing")
    return column, column.recode(codes, labels)[0]


def check_states(name: Hashable, n_states: int) -> None:
    """Refuse a column with more states than a code can hold."""
    if n_states > MAX_STATES:
        raise TooLargeError(
            f"Column {shown(name)} has more than the limit of {MAX_STATES:,} states. "
            "Leave it out with ignore=, or merge rare states."
        )


def _few_whole(values: Array, unit: str) -> bool:
    for part in (values[:1000], values):  # The head settles most columns.
        distinct = pd.unique(part)
        distinct = distinct[~np.isnan(distinct)]
        if len(distinct) > MOST_WHOLE_STATES or (not unit and (distinct % 1).any()):
            return False
    return True


def _named_as_identifier(name: Hashable) -> bool:
    return isinstance(name, str) and bool(_IDENTIFIER_NAME.search(name.strip()))


def _numbers_identify(series: pd.Series, values: Array) -> bool:
    """Whole numbers that never repeat, under a telling name or too close together for chance."""
    n, named = len(values), _named_as_identifier(series.name)
    if n < 3 or not (named or (series.dtype.kind in "iu" and n > MOST_WHOLE_STATES)):
        return False
    if not series.iloc[:1000].is_unique or (values % 1 != 0).any() or not series.is_unique:
        return False
    span = values.max() - values.min() + 1
    repeats_by_chance = n * n / (2 * span)
    return bool(named or span == n or repeats_by_chance > 10)


def _spelled_numbers(labels: list[Any]) -> Array | None:
    """The labels as floats, where all are numbers held as objects or spelled as text."""
    parsed = []
    for label in labels:
        number = as_number(label)
        if number is None or (isinstance(label, str) and _PADDED_CODE.match(label)):
            return None
        parsed.append(number)
    spelled = {
        isinstance(label, str) for label, number in zip(labels, parsed) if not np.isnan(number)
    }
    # A few labels such as 1 beside "1" are meant as labels.
    return (
        None if len(spelled) > 1 and len(labels) <= MOST_WHOLE_STATES else np.array(parsed, float)
    )


def _why_no_category(name: Hashable, codes: Array, labels: list[Any], declared: bool) -> str:
    n_rows, n_labels = len(codes), len(labels)
    if declared:  # Someone chose these categories, so only a plain identifier is overruled.
        n_labels = len(pd.unique(codes)) if n_labels > max(20, 0.9 * n_rows) else 0
        return (
            f"identifier: {n_labels:,} values in {n_rows:,} rows"
            if n_labels > max(20, 0.9 * n_rows)
            else ""
        )
    if n_labels == n_rows and n_rows > (2 if _named_as_identifier(name) else MOST_WHOLE_STATES):
        return "identifier or text: a different value in each row"
    if n_labels > max(20, n_rows / 2):
        return f"identifier or text: {n_labels:,} values in {n_rows:,} rows"
    if n_labels > max(20, np.count_nonzero(codes >= 0) / 2):
        lengths = [len(label) if isinstance(label, str) else 0 for label in labels[:1000]]
        if np.median(lengths) > 20:
            return "free text: long values that seldom repeat"
    return ""
