"""The ways in which people write a row's time, read as numbers whose differences are intervals."""

import datetime
import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.dates import as_days, time_notation, time_unit
from pgm_bayes.data.cells.detection import read_numbers
from pgm_bayes.data.cells.labels import factorize, plain_series
from pgm_bayes.errors import PgmBayesError, listed, shown
from pgm_bayes.runtime.arrays import Floats, Integers

# As R, Stata and statistical offices write quarters, months and weeks: 2019 Q3, 2019m11, 2019-W51.
_PERIOD = re.compile(r"([12][0-9]{3})[ :-]?([QMW])([0-9]{1,2})", re.IGNORECASE)
_YEAR_AND_MONTH = re.compile(r"([12][0-9]{3})[ -]([a-z]{3,9})", re.IGNORECASE)
# A school's or a fiscal year: 2018-19 or 2018/2019.
_TWO_YEARS = re.compile(r"([12][0-9]{3})[-/–]((?:[12][0-9])?[0-9]{2})")
# With no dash before the number, which may or may not be a minus sign.
_NUMBERED = re.compile(r"([^0-9−–-]+)([0-9]{1,9})([^0-9]*)")
_FIRST_YEAR, _LAST_YEAR = 1800, 2199


def read_times(series: pd.Series) -> tuple[Floats, str]:
    """Each row's time, and its unit: "date" or "duration" for days, and none for other numbers."""
    try:
        return _spelled_times(series)
    except PgmBayesError:
        codes, labels = _text_labels(series)
        if isinstance(series.dtype, pd.CategoricalDtype) and series.dtype.ordered:
            ranks = series.cat.codes.to_numpy()
            return np.where(ranks < 0, np.nan, ranks), ""
        if not labels:
            raise
    if (numbers := _numbered(labels)) is None:
        raise PgmBayesError(
            f"{shown(series.name)} is in time=, but holds labels: {listed(labels, 3)}. Write them "
            "as numbers or dates, or make the column an ordered categorical."
        )
    return np.append(numbers, np.nan)[codes], ""


def _spelled_times(series: pd.Series) -> tuple[Floats, str]:
    codes, labels = _text_labels(series)
    if labels and None not in (years := list(map(_first_of_two_years, labels))):
        return np.array([*years, np.nan])[codes], ""
    if (days := _days(series.name, list(map(_as_date, labels)))) is not None:
        return np.append(days, np.nan)[codes], "date"
    column, times = read_numbers(series, "time")
    if column.unit:
        return times, column.unit
    if (days := _packed_dates(times)) is not None:
        return days, "date"
    return _unpacked_periods(times), ""


def _text_labels(series: pd.Series) -> tuple[Integers, list[str]]:
    """A column's codes and labels. Unless all are text, it has no labels."""
    if series.dtype.kind != "O":
        return np.empty(0, np.int64), []
    codes, labels = factorize(plain_series(series))
    is_text = all(isinstance(label, str) for label in labels)
    return codes, [label.strip() for label in labels] if is_text else []


def _numbered(labels: Sequence[str]) -> list[int] | None:
    """The numbers of labels that differ in nothing else, such as "wave 1" and "wave 10"."""
    matches = [match for match in map(_NUMBERED.fullmatch, labels) if match]
    wordings = {(match[1].lower(), match[3].lower()) for match in matches}
    are_alike = len(matches) == len(labels) and len(wordings) == 1
    return [int(match[2]) for match in matches] if are_alike else None


def _first_of_two_years(label: str) -> int | None:
    match = _TWO_YEARS.fullmatch(label)
    return int(match[1]) if match and str(int(match[1]) + 1).endswith(match[2]) else None


def _as_date(label: str) -> str:
    """A period as a date within it, and any other label as it is."""
    if match := _YEAR_AND_MONTH.fullmatch(label):
        return f"{match[2]} {match[1]}"
    if not (match := _PERIOD.fullmatch(label)):
        return label
    year, kind, number = int(match[1]), match[2].upper(), int(match[3])
    try:
        if kind == "W":
            return str(datetime.date.fromisocalendar(year, number, 1))
        return str(datetime.date(year, number if kind == "M" else 3 * number - 2, 1))
    except ValueError:
        return label


def _days(name: Hashable, labels: Sequence[str]) -> Floats | None:
    """Dates as days. If the day or the month could come first, the more even times win."""
    if time_unit(labels) != "date":
        return None
    notation = time_notation(name, labels, "date", quiet=True)
    orders = ["mdy", "dmy"] if notation.order == "mdy" else [notation.order]
    readings = [as_days(labels, "date", notation._replace(order=order)) for order in orders]
    valid = [np.array(days) for days in readings if None not in days]
    if len(valid) < 2:
        return valid[0] if valid else None
    month_first, day_first = map(_unevenness, valid)
    if max(month_first, day_first) < 2 * min(month_first, day_first):
        time_notation(name, labels, "date")  # Warns that the month was taken to come first.
        return valid[0]
    return valid[0] if month_first < day_first else valid[1]


def _unevenness(days: Floats) -> float:
    """The longest interval between successive times, over the shortest."""
    intervals = np.diff(np.unique(days[~np.isnan(days)]))
    return float(intervals.max() / intervals.min()) if len(intervals) else 1.0


def _packed_dates(times: Floats) -> Floats | None:
    """Numbers such as 202312 or 20231231 as days, since January follows December; or None."""
    for layout, scale in (("%Y%m", 100), ("%Y%m%d", 10_000)):
        if _are_years(times // scale) and (times % 1 == 0).all():
            distinct, codes = np.unique(times.astype(np.int64), return_inverse=True)
            dates = pd.to_datetime(distinct.astype(str), format=layout, errors="coerce")
            if not dates.hasnans:
                return np.asarray((dates - pd.Timestamp(0)) / pd.Timedelta(days=1))[codes]
    return None


def _unpacked_periods(times: Floats) -> Floats:
    """Quarters such as 20194 or 2019.4, months such as 2019.12 and weeks such as 201952, counted on.

    Such numbers show themselves by running from 1 to the year's last period. Others stay as they are.
    """
    for scale, base, per_year in ((1, 10, 4), (10, 10, 4), (100, 100, 12), (1, 100, 52)):
        packed = (times * scale).round()
        years, periods = np.divmod(packed, base)
        if not _are_years(years) or not np.allclose(packed, times * scale, rtol=0, atol=0.02):
            continue
        if periods.min() != 1 or periods.max() not in (per_year, 53 if per_year == 52 else 0):
            continue
        # A year that has a 53rd week moves all later ones on.
        n_long_years_before = np.searchsorted(np.unique(years[periods == 53]), years)
        return np.asarray(years * per_year + periods + n_long_years_before)
    return times


def _are_years(numbers: Floats) -> bool:
    return bool(((numbers >= _FIRST_YEAR) & (numbers <= _LAST_YEAR)).all())
