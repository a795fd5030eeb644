"""Dates in a pattern of Java's SimpleDateFormat, as ARFF files declare them.

strptime cannot stand in: its two-digit years, milliseconds, hours and zones follow other rules.
"""

import re
from datetime import datetime, timedelta, timezone

import pandas as pd

from pgm_bayes.errors import PgmBayesError, shown

_PIECE = re.compile(r"'(?:[^']|'')*+'|([A-Za-z])\1*|.", re.DOTALL)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3])
}
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5}
_ZONE_HOURS |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONE = rf"(?:GMT|UTC)?[+-]\d\d?(?::?[0-5]\d)?|{'|'.join(_ZONE_HOURS)}"
_WORDS = {"M": "[a-z]+", "E": "[a-z]+", "a": "[ap]m", "G": "AD", "z": _ZONE}
_SYNONYMS = {"L": "M", "Z": "z", "X": "z"}
_NUMBERS = "yMdDHkKhmsS"
_WEEK_FIELDS = "YwWFu"


def parse_java_dates(texts: pd.Series, pattern: str) -> pd.Series:
    """The dates, with NaT for text that does not fit. Dates that give a zone come back in UTC."""
    expression = _expression(pattern)
    earliest = (pd.Timestamp.now() - pd.DateOffset(years=80)).to_pydatetime()

    def parse(text: str | None) -> datetime | None:
        match = expression.fullmatch(text or "")
        try:
            return _date(match.groupdict(), earliest) if match else None
        except (ValueError, KeyError, OverflowError):
            return None

    dates = pd.Series([parse(text) for text in texts], dtype=object)
    return pd.to_datetime(dates, errors="coerce", utc="z" in expression.groupindex)


def _expression(pattern: str) -> re.Pattern[str]:
    """A regular expression with a group for each field, named by the field's letter."""
    pieces = [match[0] for match in _PIECE.finditer(pattern)]
    parts = []
    for piece, following in zip(pieces, [*pieces[1:], " "]):
        letter = _SYNONYMS.get(piece[0], piece[0])
        if letter in _WEEK_FIELDS:
            raise PgmBayesError(
                f"The date pattern {shown(pattern)} has {shown(piece)}, which counts by weeks and "
                "is not read. The year is yyyy, the month MM and the day dd."
            )
        if _is_number(piece):
            # Only a number that touches the next one has a fixed width.
            width = len(piece) if _is_number(following) else "1,9"
            if letter == "y" and len(piece) <= 2:
                letter = "yy"
            parts.append(rf" *(?P<{letter}>\d{{{width}}})")
        elif letter in _WORDS:
            parts.append(f" *(?P<{letter}>{_WORDS[letter]})")
        elif letter == "'":
            parts.append(re.escape(piece[1:-1].replace("''", "'") or "'"))
        else:
            parts.append(re.escape(piece))
    try:
        return re.compile("".join(parts), re.IGNORECASE)
    except re.error:
        raise PgmBayesError(f"The date pattern {shown(pattern)} has a field twice.") from None


def _is_number(piece: str) -> bool:
    return len(piece) < 3 if piece[0] in "ML" else piece[0] in _NUMBERS


def _date(fields: dict[str, str], earliest: datetime) -> datetime:
    """A two-digit year falls in the hundred years from `earliest` on."""
    year = fields.get("y") or fields.get("yy", "1900")
    if "yy" in fields and len(year) == 2:
        full_year = earliest.year + (int(year) - earliest.year) % 100
        date = _in_year(fields, full_year)
        return date if date.replace(tzinfo=None) >= earliest else _in_year(fields, full_year + 100)
    if len(year) < 4:  # Java reads 21 under yyyy as the year 21, which no table means.
        raise ValueError(year)
    return _in_year(fields, int(year))


def _in_year(fields: dict[str, str], year: int) -> datetime:
    month = fields.get("M", "1")
    # Up to three digits count milliseconds, so ".5" is 0.005 s.
    fraction = fields.get("S", "").zfill(3)
    date = datetime(
        year,
        int(month) if month.isdigit() else _MONTH_NUMBERS[month.lower()],
        int(fields.get("d", 1)),
        _hour(fields),
        int(fields.get("m", 0)),
        int(fields.get("s", 0)),
        int(fraction[:6].ljust(6, "0")),
        _zone(fields["z"].upper()) if "z" in fields else None,
    )
    if "D" in fields and "d" not in fields:
        date += timedelta(days=int(fields["D"]) - 1)
        if date.year != year or "M" in fields:
            raise ValueError(fields["D"])
    return date


def _hour(fields: dict[str, str]) -> int:
    for letter, first, period in (("H", 0, 24), ("k", 1, 24), ("K", 0, 12), ("h", 1, 12)):
        if letter in fields:
            hour = int(fields[letter])
            if not first <= hour < first + period:
                raise ValueError(hour)
            is_afternoon = period == 12 and fields.get("a", "").lower() == "pm"
            return hour % period + 12 * is_afternoon
    return 0


def _zone(text: str) -> timezone:
    if offset := re.search(r"([+-])(\d\d?):?(\d\d)?$", text):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size)
    return timezone(timedelta(hours=_ZONE_HOURS[text]))
