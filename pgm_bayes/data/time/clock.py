"""A column of times as numbers, and which of its rows are one step apart."""

import contextlib
import datetime
import numbers
from collections.abc import Hashable
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from pgm_bayes.data.time.calendars import read_times
from pgm_bayes.errors import PgmBayesError, shown, warn
from pgm_bayes.runtime.arrays import Flags, Floats

Step: TypeAlias = float | str | datetime.timedelta | np.timedelta64
# An interval within this share of the step is one step. That takes in the lengths of months and
# years, a change of the clocks, and a late reading; a missed reading doubles the interval.
TOLERANCE = 0.2
# A fraction of the commonest interval is the true step, if it is at least this share as common.
_LEAST_SHARE = 0.2
_DAY = pd.Timedelta(days=1)


class Clock(NamedTuple):
    """Each row's time. Dates and durations are in days, and have a `unit`."""

    name: Hashable
    times: Floats
    unit: str

    @classmethod
    def of(cls, series: pd.Series) -> Self:
        """The clock of a column that names each row's time."""
        return cls(series.name, *read_times(series))

    def are_one_step(self, intervals: Floats, step: Step | None) -> Flags:
        """Which intervals between a subject's successive rows are one step long."""
        length = usual_step(intervals) if step is None else self._length(step)
        n_steps = intervals / length
        whole_steps = np.maximum(n_steps.round(), 1)
        is_regular = np.abs(n_steps - whole_steps) <= TOLERANCE * whole_steps + 1e-9
        is_one_step: Flags = is_regular & (whole_steps == 1)
        n_lost = len(intervals) - np.count_nonzero(is_one_step)
        is_doubtful = not is_regular.all() or n_lost > len(intervals) / 2
        if step is None and is_doubtful:
            warn(
                f"The times in {shown(self.name)} are not evenly spaced. A step is taken to be "
                f"{self._worded(length)}, and {n_lost:,} of {len(intervals):,} intervals are of "
                "another length, so the rows after them have no past. Give step=, round the times, "
                "or number each subject's visits and pass that as time=."
            )
        elif step is None and (pause := _calendar_pause(whole_steps)):
            warn(
                f"The times in {shown(self.name)} pause again and again for {pause} steps of "
                f"{self._worded(length)}, as over a weekend or a night, so {n_lost:,} rows have no "
                "past. To pass over the pauses, sort the rows and give no times, in time= or the "
                "index. If they are gaps, give step=."
            )
        return is_one_step

    def _length(self, step: Step) -> float:
        length = np.nan
        if isinstance(step, str | datetime.timedelta | np.timedelta64):
            with contextlib.suppress(ValueError):
                # pandas would take digits alone for nanoseconds.
                if self.unit and not str(step).replace(".", "").isdecimal():
                    length = pd.Timedelta(step) / _DAY
        elif isinstance(step, numbers.Real):
            length = float(step)
        if not 0 < length < np.inf:
            kind = "number of days, or a duration such as '6h'" if self.unit else "number"
            raise PgmBayesError(f"step must be a positive {kind}, not {shown(step)}.")
        return length

    def _worded(self, length: float) -> str:
        if not self.unit:
            return f"{length:g}"
        return f"{length:.4g} day(s)" if length >= 1 else f"{length * 86_400:.5g} seconds"


def usual_step(intervals: Floats) -> float:
    """The commonest interval; or a common fraction of it, of which the others are then gaps.

    Examples
    --------
    >>> usual_step(np.array([31.0, 28, 31, 61, 30])), usual_step(np.array([2.0, 2, 1]))
    (30.5, 1.0)
    """
    intervals = np.sort(intervals)
    lengths = np.unique(intervals)
    first = np.searchsorted(intervals, lengths * (1 - TOLERANCE))
    stop = np.searchsorted(intervals, lengths * (1 + TOLERANCE), "right")
    n_near = stop - first
    ratios = lengths[n_near.argmax()] / lengths
    is_fraction = (ratios.round() > 1) & (np.abs(ratios - ratios.round()) <= TOLERANCE)
    fractions = np.flatnonzero(is_fraction & (n_near >= _LEAST_SHARE * n_near.max()))
    chosen = fractions[0] if len(fractions) else n_near.argmax()
    return float(np.median(intervals[first[chosen] : stop[chosen]]))


def _calendar_pause(whole_steps: Floats) -> int:
    """The steps in a pause that the calendar brings back; or 0.

    Where readings are missed by chance, the commonest gap is of two steps.
    """
    lengths, counts = np.unique(whole_steps[whole_steps > 1], return_counts=True)
    recurs = len(counts) and counts.max() >= max(3, len(whole_steps) / 20)
    return int(lengths[counts.argmax()]) if recurs and lengths[counts.argmax()] > 2 else 0
