"""Dates and durations, as objects or as people write them. Both are measured in days."""

import datetime
import re
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.numerals import NARROW, as_number, is_marker
from pgm_bayes.data.notation import Notation
from pgm_bayes.errors import shown, warn
from pgm_bayes.runtime.arrays import Array

ORDERS = ("mdy", "dmy", "ymd")
_TIME = r"(?:[ T,]+[0-9]{1,2}:[0-9]{2}.{0,24})?"
_FIELDS = rf"([0-9]{{1,4}})([-/.])([0-9]{{1,2}})\2([0-9]{{1,4}})({_TIME})"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
# What pandas reads in one way only. It would also take "May", "12" or "now" for a date.
_UNAMBIGUOUS = re.compile(
    rf"[12][0-9]{{3}}(?:[-/][0-9]{{1,2}}|-?Q[1-4])|(?:[a-z]{{3,9}},? )?"
    rf"(?:{_DAY}[- /]?{_MONTH}[- /,]*[0-9]{{2,4}}|{_MONTH}[- /](?:{_DAY}[- /,]+)?[0-9]{{4}}){_TIME}",
    re.IGNORECASE,
)
_ISO = re.compile(rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}{_TIME}")
_CHINESE = re.compile(r"([0-9]{4})\s*年\s*([0-9]{1,2})\s*月\s*(?:([0-9]{1,2})\s*[日号號])?")
_OFFSET = re.compile(r":[0-9]{2}(?:\.[0-9]+)?\s*(Z|UTC|GMT|[+-][0-9]{2}(?::?[0-9]{2})?)$")
_DURATION = re.compile(r"-?[0-9]+ days?(,? \+?[0-9]{1,2}:[0-9]{2}:[0-9.]+)")
_MOMENTS = datetime.date, np.datetime64, pd.Period
_SPANS = datetime.timedelta, np.timedelta64, datetime.time


def time_unit(labels: Sequence[Any]) -> str:
    """ "date" or "duration" if every label looks like one, or is a marker; and otherwise nothing."""
    for unit, looks_right in (("date", _is_date), ("duration", _is_duration)):
        if all(looks_right(label) or is_marker(label) for label in labels) and any(
            map(looks_right, labels)
        ):
            return unit
    return ""


def date_notation(name: Hashable, labels: Sequence[Any], quiet: bool = False) -> Notation:
    """The one order of day, month and year that suits most labels, and the first one's time zone."""
    dates = [
        _text(label) if isinstance(label, str) else label for label in labels if _is_date(label)
    ]
    texts = [date for date in dates if isinstance(date, str) and not _ISO.fullmatch(date)]
    fields = [
        found for text in texts if (found := re.fullmatch(_FIELDS, text)) and len(found[1]) < 3
    ]
    first = min(dates, key=str, default="")
    zone = ""
    if not isinstance(first, str) or _OFFSET.search(first):
        zone = zone_name(
            getattr(pd.to_datetime(_moment(first, "dmy"), errors="coerce"), "tz", None)
        )
    if not fields:
        return Notation(zone=zone)
    n_read = {
        order: sum(_year_first(found, order) is not None for found in fields) for order in ORDERS
    }
    best = [order for order in ORDERS if n_read[order] == max(n_read.values())]
    if best[:2] == ["mdy", "dmy"]:
        if fields[0][2] == ".":  # Nobody writes the month first with dots.
            return Notation(order="dmy", zone=zone)
        doubtful = [found[0] for found in fields if int(found[1]) != int(found[3])]
        if doubtful and not quiet:
            warn(
                f"In column {shown(name)}, {doubtful[0]} was read with the month first, but could "
                "have the day first. If so, read the file with date_order='dmy', or convert the "
                "column to dates."
            )
    return Notation(order=best[0], zone=zone)


def needs_order(label: Any) -> bool:
    """Whether a label is a date in digits that does not start with a whole year."""
    found = isinstance(label, str) and re.fullmatch(_FIELDS, _text(label))
    return bool(found and len(found[1]) < 3 and _is_date(label))


def year_first(label: str, order: str) -> str | None:
    """Such a date as ISO text, or None if there is no such day under this order."""
    return _moment(label, order)  # type: ignore[no-any-return]


def has_offset(moment: Any) -> bool:
    """Whether a date, or its text, names its time zone."""
    return bool(
        _OFFSET.search(moment) if isinstance(moment, str) else getattr(moment, "tzinfo", None)
    )


def as_days(labels: Sequence[Any], unit: str, notation: Notation) -> list[float | None]:
    """Labels as days, since 1970 for dates: NaN for a marker, and None for anything else."""
    if unit == "duration":
        spans = [str(label) if isinstance(label, datetime.time) else label for label in labels]
        spans = [
            each if isinstance(each, (str, *_SPANS)) and as_number(each) is None else None
            for each in spans
        ]
        days = days_of(pd.to_timedelta(pd.Series(spans, dtype=object), errors="coerce"))
    else:
        days = _days_since_1970([_moment(label, notation.order) for label in labels], notation.zone)
    return [
        day if day == day or is_marker(label) else None for label, day in zip(labels, days.tolist())
    ]


def days_of(series: pd.Series, zone: str = "") -> Array:
    """A column of pandas' own dates or durations as days. Dates with no zone are in the one given."""
    if series.dtype.kind == "M":
        if zone and series.dt.tz is None:
            standard = np.zeros(len(series), bool)  # For the hour that comes twice in autumn.
            series = series.dt.tz_localize(zone, ambiguous=standard, nonexistent="shift_forward")
        series = series - pd.Timestamp(0, unit="s", tz=series.dt.tz)
    return (series.dt.total_seconds() / 86400).to_numpy(float, na_value=np.nan)


def zone_name(zone: datetime.tzinfo | None) -> str:
    """A name by which pandas finds a time zone again. UTC needs none."""
    if zone is None:
        return ""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    name = name or str(datetime.timezone(pd.Timestamp("2000", tz=zone).utcoffset()))
    return "" if name == "UTC" else name


def _days_since_1970(moments: list[Any], zone: str) -> Array:
    has_zone = np.array(list(map(has_offset, moments)), bool)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of a zone's unknown abbreviation, which gives no date.
        stamps = pd.to_datetime(
            pd.Series(moments, dtype=object), format="mixed", utc=True, errors="coerce"
        )
    return np.where(has_zone, days_of(stamps), days_of(stamps.dt.tz_localize(None), zone))


def _moment(label: Any, order: str) -> Any:
    """A label as pandas can read it in only one way; or None if it is no date."""
    if not isinstance(label, str):
        label = label.start_time if isinstance(label, pd.Period) else label
        return label if isinstance(label, _MOMENTS) else None
    if _ISO.fullmatch(label):
        return label
    text = _text(label)
    if found := re.fullmatch(_FIELDS, text):
        return _year_first(found, "ymd" if len(found[1]) > 2 else order)
    return text if _UNAMBIGUOUS.fullmatch(text) else None


def _year_first(found: re.Match[str], order: str) -> str | None:
    fields = dict(zip(order, found.group(1, 3, 4)))
    if not fields or len(fields["y"]) not in (2, 4) or len(fields["d"]) > 2:
        return None
    year = int(fields["y"])
    if len(fields["y"]) == 2:  # As POSIX has it.
        year += 1900 if year >= 69 else 2000
    try:
        return f"{datetime.date(year, int(fields['m']), int(fields['d']))} {found[5].lstrip(' T,')}".strip()
    except ValueError:
        return None


def _text(label: str) -> str:
    return _CHINESE.sub(
        lambda found: f"{found[1]}-{found[2]}-{found[3] or 1}", label.translate(NARROW).strip()
    )


def _is_date(label: Any) -> bool:
    if not isinstance(label, str):
        return isinstance(label, _MOMENTS)
    if _ISO.fullmatch(label) or _UNAMBIGUOUS.fullmatch(text := _text(label)):
        return True
    found = re.fullmatch(_FIELDS, text)
    # With dots, 1.2.10 is a version.
    return bool(found and (found[2] != "." or len(text) >= 8))


def _is_duration(label: Any) -> bool:
    return bool(_DURATION.fullmatch(label)) if isinstance(label, str) else isinstance(label, _SPANS)
