"""`lagged`: repeated measurements in, a table with each row's past out."""

import contextlib
import warnings
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.dates import time_unit
from pgm_bayes.data.cells.labels import factorize, label_index
from pgm_bayes.data.tables.frames import as_frame
from pgm_bayes.data.time.clock import Clock, Step
from pgm_bayes.errors import PgmBayesError, check_known, check_number, listed, shown
from pgm_bayes.lags import lag_name, lag_of
from pgm_bayes.runtime.arrays import Flags, Integers


def lagged(
    data: Any,
    time: Hashable | None = None,
    groups: Hashable | list[Hashable] | None = None,
    lags: int | Iterable[int] = 1,
    *,
    step: Step | None = None,
) -> pd.DataFrame:
    """Put each row's past beside it, for a network over time.

    Parameters
    ----------
    data : pandas.DataFrame
        A row for each subject and time, in any order.
    time : hashable, optional
        The column or index level of times: numbers, dates, durations or ordered labels. The default
        is an index of dates or of named numbers. Without one, each subject's rows are successive
        steps: from the top, unless a column of dates shows that the newest comes first.
    groups : hashable or list of hashable, optional
        The column or index level that names the subject. Without it, the table is one series.
    lags : int or list of int
        How many steps to look back; or just which, such as ``[1, 12]``.
    step : number, str or timedelta, optional
        The time from one row to the next, such as 5 or "6h". The default is the usual interval.
        An interval within a fifth of it counts as one step, so months and years need no care.

    Returns
    -------
    pandas.DataFrame
        The rows that have an unbroken past, by subject and time, which become the index. Each
        column "x" has "x[t-1]" and so on beside it, unless it is constant within every subject.

    Raises
    ------
    PgmBayesError
        If a subject has a time twice, a row lacks its time or subject, or no row has a past.

    Warns
    -----
    PgmBayesWarning
        If no `step` is given, and the times are not evenly spaced or pause, as over weekends.

    Examples
    --------
    >>> visits = pd.DataFrame({"day": [1, 2, 3, 5, 6], "pain": [7, 5, 4, 3, 1]})
    >>> pb.lagged(visits, time="day")
         pain[t-1]  pain
    day
    2            7     5
    3            5     4
    6            3     1
    """
    frame = as_frame(data)
    wanted_lags = _checked_lags(lags, len(frame))
    group_names = [] if groups is None else groups if isinstance(groups, list) else [groups]
    if time is not None and time in group_names:
        raise PgmBayesError(f"{shown(time)} cannot be both the time and the subject.")
    subject_keys = [_key(frame, name, "groups") for name in group_names]
    subjects = _subject_numbers(subject_keys, len(frame))
    time_key = _time_key(frame, time, group_names, subjects, step)
    variables = [name for name in frame.columns if name not in [time, *group_names]]
    _check_variables(variables)

    clock = Clock.of(time_key)
    _check_complete(np.isnan(clock.times), time_key, "time")
    order = np.lexsort((clock.times, subjects))
    keys = [key.take(order) for key in (*subject_keys, time_key)]
    subjects = subjects[order]
    n_steps_back = _unbroken_past(clock._replace(times=clock.times[order]), subjects, keys, step)
    rows = np.flatnonzero(n_steps_back >= wanted_lags[0])
    if not len(rows):
        raise PgmBayesError(
            f"No row has a past: no subject has {wanted_lags[0] + 1} rows that are each one step "
            "apart. Check time=, groups= and step=, or ask for fewer lags."
        )

    columns = {}
    for name in variables:
        series = frame[name].take(order)
        if (sources := _rows_of_constant(series, subjects)) is not None:
            columns[name] = series.array.take(sources[rows])
            continue
        for lag in wanted_lags:
            columns[lag_name(name, lag)] = series.array.take(rows - lag)
        columns[name] = series.array.take(rows)
    levels = [key.take(rows) for key in keys]
    index = pd.MultiIndex.from_arrays(levels) if subject_keys else pd.Index(levels[0])
    table = pd.DataFrame(dict(enumerate(columns.values()))).set_axis(index)
    return table.set_axis(label_index(columns), axis=1)


def _checked_lags(lags: int | Iterable[int], n_rows: int) -> list[int]:
    """The lags, the longest first."""
    is_list = isinstance(lags, Iterable) and not isinstance(lags, str)
    named: list[Any] = list(lags) if is_list else [lags]  # type: ignore[arg-type]
    for lag in named or [0]:
        check_number("lags", lag, 1, whole=True)
    if max(named) >= n_rows:
        raise PgmBayesError(f"{n_rows:,} row(s) are too few to look back {max(named):,} step(s).")
    return sorted(set(map(int, named)) if is_list else range(1, int(named[0]) + 1), reverse=True)


def _check_variables(names: list[Hashable]) -> None:
    if not names:
        raise PgmBayesError("The table has no column but the time and the subject.")
    if present_lags := [name for name in names if lag_of(name).lag]:
        raise PgmBayesError(
            f"The table has lags already: {listed(present_lags)}. Start from the table without "
            "them, and ask for all the lags at once."
        )
    if len(set(map(str, names))) < len(names):
        raise PgmBayesError("Two columns' names read alike, so their lags would have one name.")


def _key(frame: pd.DataFrame, name: Hashable, option: str) -> pd.Series:
    """A column, or a level of the index."""
    if not isinstance(name, Hashable):
        raise PgmBayesError(f"{option}= takes the name of a column, not a {type(name).__name__}.")
    levels = [level for level in frame.index.names if level is not None]
    check_known("column", [name], [*frame.columns, *levels], f", named in {option}=")
    values = frame[name] if name in frame.columns else frame.index.get_level_values(name)
    return pd.Series(values.array, name=name)


def _time_key(
    frame: pd.DataFrame,
    time: Hashable | None,
    group_names: list[Hashable],
    subjects: Integers,
    step: Step | None,
) -> pd.Series:
    if time is not None:
        return _key(frame, time, "time")
    if (level := _level_of_times(frame.index, group_names)) is not None:
        return pd.Series(level.array, name=level.name or "time")
    if step is not None:
        raise PgmBayesError("step= is a length of time, so it needs time=.")
    by_subject = pd.Series(subjects).groupby(subjects)
    return by_subject.cumcount(ascending=not _is_newest_first(frame, subjects)).rename("step")


def _level_of_times(index: pd.Index, group_names: list[Hashable]) -> pd.Index | None:
    """The level that holds dates; or named numbers, if the index holds only them and the subject."""
    levels = [index.get_level_values(position) for position in range(index.nlevels)]
    others = [level for level in levels if level.name not in group_names]
    for level in reversed(others):
        if isinstance(level, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
            return level
    if len(others) > 1 and not group_names:
        raise PgmBayesError(
            f"The index has the levels {listed(index.names)}. Name the time in time= and the "
            "subject in groups=, or drop the index if the rows are one series."
        )
    is_alone = len(others) == 1 == index.nlevels - len(group_names)
    is_times = is_alone and others[0].name is not None and others[0].dtype.kind in "if"
    return others[0] if is_times else None


def _is_newest_first(frame: pd.DataFrame, subjects: Integers) -> bool:
    """Whether some column of dates falls from each of a subject's rows to the next, and none rises."""
    order = np.argsort(subjects, kind="stable")
    is_same_subject = np.diff(subjects[order]) == 0
    directions = set()
    for _, series in frame.items():
        if time_unit(series.iloc[:2].tolist()) != "date":
            continue
        with contextlib.suppress(PgmBayesError), warnings.catch_warnings(action="ignore"):
            signs = np.sign(np.diff(Clock.of(series).times[order]))[is_same_subject]
            if len(signs) and (signs == signs[0]).all():
                directions.add(signs[0])
    return -1 in directions and 1 not in directions


def _subject_numbers(keys: list[pd.Series], n_rows: int) -> Integers:
    """Each row's subject, numbered in sorted order so that the order of the rows plays no part."""
    subjects = np.zeros(n_rows, np.int64)
    for key in keys:
        _check_complete(key.isna().to_numpy(), key, "subject")
        codes, labels = pd.factorize(key, sort=True)
        subjects = np.unique(subjects * len(labels) + codes, return_inverse=True)[1]
    return subjects


def _check_complete(is_missing: Flags, key: pd.Series, what: str) -> None:
    if is_missing.any():
        raise PgmBayesError(
            f"{is_missing.sum():,} row(s) have no {what} in {shown(key.name)}; the first is at "
            f"position {is_missing.argmax():,}. Fill them in, or drop them."
        )


def _unbroken_past(
    clock: Clock, subjects: Integers, keys: list[pd.Series], step: Step | None
) -> Integers:
    """For each of the sorted rows, how many steps its unbroken past goes back."""
    intervals = np.diff(clock.times)
    is_same_subject = subjects[1:] == subjects[:-1]
    if (repeats := np.flatnonzero(is_same_subject & (intervals == 0))).size:
        place = ", ".join(f"{key.name} = {key.iloc[repeats[0]]}" for key in keys)
        advice = "Keep one row" if len(keys) > 1 else "Name the subject in groups=, or keep one row"
        raise PgmBayesError(
            f"{len(repeats):,} row(s) repeat a time, such as {place}. {advice} for each time."
        )
    follows = np.zeros(len(subjects), bool)
    if is_same_subject.any():
        follows[1:][is_same_subject] = clock.are_one_step(intervals[is_same_subject], step)
    positions = np.arange(len(subjects))
    return positions - np.maximum.accumulate(np.where(follows, 0, positions))


def _rows_of_constant(series: pd.Series, subjects: Integers) -> Integers | None:
    """For a column that no subject changes, the row that holds each row's value; or else None.

    A constant may have blanks, or be written on a subject's first row alone. Blanks around a rare
    reading, or around a mark such as "died", are no constant's.
    """
    try:
        codes = factorize(series)[0]
    except PgmBayesError:  # Values such as lists.
        return None
    known_rows = np.flatnonzero(codes >= 0)
    first_rows = np.unique(subjects, return_index=True)[1]
    sources = first_rows.copy()
    knowing, first_known = np.unique(subjects[known_rows], return_index=True)
    sources[knowing] = known_rows[first_known]
    sources = sources[subjects]
    if (codes[known_rows] != codes[sources[known_rows]]).any():
        return None
    if (codes == codes[sources]).all():
        return sources
    is_mark = len(np.unique(codes[known_rows])) == 1
    is_baseline = np.isin(known_rows, first_rows).all()
    is_mostly_written = len(known_rows) > np.count_nonzero(codes[sources] >= 0) / 2
    return sources if not is_mark and (is_baseline or is_mostly_written) else None
