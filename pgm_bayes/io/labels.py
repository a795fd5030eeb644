"""Labels as JSON values, so that they come back with their type. Nothing is evaluated."""

import decimal
import json
import math
from collections.abc import Callable, Hashable, Iterable
from datetime import date, datetime, time, timedelta
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.labels import sorted_labels
from pgm_bayes.errors import PgmBayesError, shown

MAX_NESTING = 32


def _stamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


# Tag: the type, how to take a label apart, and how to put it together. Subclasses come first.
_KINDS: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "float": (float, lambda x: [repr(x)], float),
    "tuple": (tuple, list, lambda *parts: parts),
    "frozenset": (frozenset, sorted_labels, lambda *parts: frozenset(parts)),
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
    "timestamp": (pd.Timestamp, lambda x: [x.isoformat(), getattr(x.tz, "key", None)], _stamp),
    "datetime": (datetime, lambda x: [x.isoformat()], datetime.fromisoformat),
    "date": (date, lambda x: [x.isoformat()], date.fromisoformat),
    "time": (time, lambda x: [x.isoformat()], time.fromisoformat),
    "duration": (pd.Timedelta, lambda x: [str(x)], pd.Timedelta),
    "timedelta": (timedelta, lambda x: [x.days, x.seconds, x.microseconds], timedelta),
    "interval": (pd.Interval, lambda x: [x.left, x.right, x.closed], pd.Interval),
    "period": (pd.Period, lambda x: [str(x), x.freqstr], pd.Period),
    "decimal": (decimal.Decimal, lambda x: [str(x)], decimal.Decimal),
    "fraction": (Fraction, lambda x: [x.numerator, x.denominator], lambda a, b: Fraction(a, b)),
}


def label_to_json(label: Any) -> Any:
    """Text, numbers, booleans and None as they are; other types as {tag: parts}."""
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    is_finite_float = type(label) is float and math.isfinite(label)
    if is_finite_float or type(label) in (str, int, bool, type(None)):
        return label
    for tag, (kind, take_apart, _) in _KINDS.items():
        if isinstance(label, kind):
            return {tag: [label_to_json(part) for part in take_apart(label)]}
    raise PgmBayesError(
        f"The label {shown(label)} is a {type(label).__name__}, which no file can hold. "
        "Convert such labels to text or numbers before fitting."
    )


def label_from_json(value: Any, depth: int = 0) -> Hashable:
    """The inverse of `label_to_json`."""
    if not isinstance(value, dict | list):
        return value  # type: ignore[no-any-return]
    if depth > MAX_NESTING:
        raise PgmBayesError(f"A label is nested more than {MAX_NESTING} deep.")
    try:
        ((tag, parts),) = value.items()  # type: ignore[union-attr]
        _, _, put_together = _KINDS[tag]
        label = put_together(*(label_from_json(part, depth + 1) for part in parts))
        hash(label)
    except PgmBayesError:
        raise
    except (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError):
        raise PgmBayesError(f"{shown(value)} is not a label.") from None
    return label  # type: ignore[no-any-return]


def labels_to_text(labels: Iterable[Hashable]) -> str:
    """A list of labels as one line of JSON."""
    return json.dumps([label_to_json(label) for label in labels], separators=(",", ":"))


def labels_from_text(text: str) -> list[Hashable]:
    """The inverse of `labels_to_text`."""
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, list) or not values:
        raise PgmBayesError(f"{shown(text)} is not a list of labels.")
    return [label_from_json(value) for value in values]
