"""Dates and durations, as objects or as people write them. Both are measured in days."""

import datetime
import re
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pgm_bayes.data.cells.labels import factorize
from pgm_bayes.data.cells.numerals import NARROW, as_number, is_marker
from pgm_bayes.data.notation import Notation
from pgm_bayes.errors import PgmBayesError, shown, warn
from pgm_bayes.runtime.arrays import Array

ORDERS = ("mdy", "dmy", "ymd")
# What a duration of two fields, such as 45:10, holds: hours and minutes, or minutes and seconds.
CLOCK_ORDERS = ("hm", "ms")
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
_CLOCK = re.compile(
    r"(?P<first>-?[0-9]{1,4})(?P<rest>(?::[0-5][0-9]){1,2})(?P<fraction>\.[0-9]+)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
# What a file's reader converts by itself, since no order or zone is in doubt.
_PLAIN_DATE = re.compile(
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?)?"
)
_PLAIN_DURATION = re.compile(r"-?[0-9]{1,4}:[0-5][0-9]:[0-5][0-9](\.[0-9]+)?")
_MOMENTS = datetime.date, np.datetime64, pd.Period
_SPANS = datetime.timedelta, np.timedelta64, datetime.time


def time_unit(labels: Sequence[Any]) -> str:
    """ "date" or "duration" if every label looks like one, or is a marker; and otherwise nothing."""
    for unit, looks_right in (("date", _is_date), ("duration", _is_duration)):
        all_fit = all(looks_right(label) or is_marker(label) for label in labels)
        if all_fit and any(map(looks_right, labels)):
            return unit
    return ""


def is_plain_time(text: str) -> bool:
    """Whether text is an ISO date with no zone, or a duration in hours, minutes and seconds."""
    return bool(_PLAIN_DATE.fullmatch(text) or _PLAIN_DURATION.fullmatch(text))


def plain_times(texts: list[str]) -> pd.DatetimeIndex | pd.TimedeltaIndex | None:
    """The dates or durations, if all the texts are of one kind that `is_plain_time` accepts."""
    if all(map(_PLAIN_DATE.fullmatch, texts)):
        times = pd.to_datetime(texts, format="ISO8601", errors="coerce")
    elif all(map(_PLAIN_DURATION.fullmatch, texts)):
        times = pd.to_timedelta(texts, errors="coerce")
    else:
        return None
    return None if times.hasnans else times.as_unit("us")


def time_notation(
    name: Hashable, labels: Sequence[Any], unit: str, quiet: bool = False
) -> Notation:
    """The one order of fields that suits most labels, and the first date's time zone."""
    if unit == "duration":
        return Notation(order=_clock_order(labels))
    dates = [
        _text(label) if isinstance(label, str) else label for label in labels if _is_date(label)
    ]
    first = min(dates, key=str, default="")
    zone = ""
    if not isinstance(first, str) or _OFFSET.search(first):
        moment = pd.to_datetime(_moment(first, "dmy"), errors="coerce")
        zone = zone_name(getattr(moment, "tz", None))
    texts = [date for date in dates if isinstance(date, str) and not _ISO.fullmatch(date)]
    matches = (re.fullmatch(_FIELDS, text) for text in texts)
    unordered = [match for match in matches if match and len(match[1]) < 3]
    return Notation(order=_date_order(name, unordered, quiet) if unordered else "", zone=zone)


def _date_order(name: Hashable, dates: list[re.Match[str]], quiet: bool) -> str:
    n_valid = {
        order: sum(_year_first(date, order) is not None for date in dates) for order in ORDERS
    }
    best = [order for order in ORDERS if n_valid[order] == max(n_valid.values())]
    if best[:2] != ["mdy", "dmy"]:
        return best[0]
    if dates[0][2] == ".":  # Nobody writes the month first with dots.
        return "dmy"
    doubtful = [date[0] for date in dates if int(date[1]) != int(date[3])]
    if doubtful and not quiet:
        warn(
            f"In column {shown(name)}, {doubtful[0]} was read with the month first, but could "
            "have the day first. If so, read the file with date_order='dmy', or convert the "
            "column to dates."
        )
    return "mdy"


def _clock_order(labels: Sequence[Any]) -> str:
    """Two fields are hours and minutes, but for a stopwatch's: 1:23.45, or 45:10 beside 1:02:11."""
    clocks = [clock for clock in map(_clock, labels) if clock]
    short = [clock for clock in clocks if clock["rest"].count(":") == 1]
    if not short:
        return ""
    are_times_of_day = all(
        clock["half"] or (len(clock["first"]) == 2 and int(clock["first"]) < 24) for clock in clocks
    )
    is_mixed = len(short) < len(clocks) and not are_times_of_day
    return "ms" if is_mixed or any(clock["fraction"] for clock in short) else "hm"


def in_date_order(series: pd.Series, order: str, as_text: bool) -> pd.Series | ExtensionArray:
    """A column with its dates such as 03/11/2023 read in this order: as datetimes, or as ISO text."""
    try:
        codes, labels = factorize(series)
    except PgmBayesError:  # Values such as lists.
        return series
    if not any(map(_needs_order, labels)):
        return series
    spelled = [_moment(label, order) if _needs_order(label) else label for label in labels]
    is_dates = time_unit(labels) == "date"
    if is_dates and None in spelled:
        raise PgmBayesError(
            f"In column {shown(series.name)}, {labels[spelled.index(None)]} is no date under "
            f"date_order={order!r}."
        )
    # Text is left for `fit` to read where cells have their own time zones, or are no dates.
    if is_dates and not as_text and not any(map(_has_offset, spelled)):
        moments = pd.Series([None if is_marker(text) else text for text in spelled], dtype=object)
        dates = pd.to_datetime(moments, format="mixed", errors="coerce")
        if dates.count() == moments.count():
            return dates.dt.as_unit("us").array.take(codes, allow_fill=True)
    texts = [label if text is None else text for label, text in zip(labels, spelled)]
    return pd.Series([*texts, None]).array.take(codes)


def _needs_order(label: object) -> bool:
    """Whether a label is a date in digits that does not start with a whole year."""
    match = isinstance(label, str) and re.fullmatch(_FIELDS, _text(label))
    return bool(match and len(match[1]) < 3 and _is_date(label))


def _has_offset(moment: object) -> bool:
    """Whether a date, or its text, names its time zone."""
    if isinstance(moment, str):
        return bool(_OFFSET.search(moment))
    return getattr(moment, "tzinfo", None) is not None


def as_days(labels: Sequence[Any], unit: str, notation: Notation) -> list[float | None]:
    """Labels as days, since 1970 for dates: NaN for a marker, and None for anything else."""
    if unit == "duration":
        spans = [_span(label, notation.order) for label in labels]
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
    has_zone = np.array(list(map(_has_offset, moments)), bool)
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
    if match := re.fullmatch(_FIELDS, text):
        return _year_first(match, "ymd" if len(match[1]) > 2 else order)
    return text if _UNAMBIGUOUS.fullmatch(text) else None


def _year_first(match: re.Match[str], order: str) -> str | None:
    fields = dict(zip(order, match.group(1, 3, 4)))
    if not fields or len(fields["y"]) not in (2, 4) or len(fields["d"]) > 2:
        return None
    year = int(fields["y"])
    if len(fields["y"]) == 2:  # As POSIX has it.
        year += 1900 if year >= 69 else 2000
    try:
        day = datetime.date(year, int(fields["m"]), int(fields["d"]))
    except ValueError:
        return None
    time_of_day = match[5].lstrip(" T,")
    return f"{day} {time_of_day}".strip()


def _text(label: str) -> str:
    return _CHINESE.sub(
        lambda match: f"{match[1]}-{match[2]}-{match[3] or 1}", label.translate(NARROW).strip()
    )


def _is_date(label: object) -> bool:
    if not isinstance(label, str):
        return isinstance(label, _MOMENTS)
    if _ISO.fullmatch(label) or _UNAMBIGUOUS.fullmatch(text := _text(label)):
        return True
    match = re.fullmatch(_FIELDS, text)
    # With dots, 1.2.10 is a version.
    return bool(match and (match[2] != "." or len(text) >= 8))


def _clock(label: object) -> re.Match[str] | None:
    return _CLOCK.fullmatch(label.strip()) if isinstance(label, str) else None


def _span(label: object, order: str) -> object:
    """A label as pandas can read it as a duration; or None if it is none."""
    if clock := _clock(label):
        fields = [abs(int(field)) for field in (clock["first"] + clock["rest"]).split(":")]
        if len(fields) == 2:
            fields = [0, *fields] if order == "ms" and not clock["half"] else [*fields, 0]
        hours, minutes, seconds = fields
        if clock["half"]:
            hours = hours % 12 + (12 if clock["half"] in "pP" else 0)
        total = 3600 * hours + 60 * minutes + seconds + float(clock["fraction"] or 0)
        return datetime.timedelta(seconds=-total if clock["first"].startswith("-") else total)
    if isinstance(label, datetime.time):
        return str(label)
    return label if isinstance(label, (str, *_SPANS)) and as_number(label) is None else None


def _is_duration(label: object) -> bool:
    if isinstance(label, str):
        return bool(_DURATION.fullmatch(label) or _clock(label))
    return isinstance(label, _SPANS)
