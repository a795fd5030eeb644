"""What a table with lags shows of itself: whose rows are whose, and which columns change."""

import math
from collections.abc import Hashable

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.labels import factorize
from pgm_bayes.data.time.twins import end_to_end
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.lags import has_lags, lag_of, twins
from pgm_bayes.runtime.arrays import Flags, Integers

# Runs of rows pass for subjects only if none has more than this share; else they are one series'.
_LONGEST_RUN = 0.2


def subjects_of(table: object) -> Integers | None:
    """Each row's subject, in a table with lags; or None if it is one series, or does not tell.

    `lagged` leaves the subjects in the index. A file loses that, but keeps the order: a subject's rows
    go on while each has the row above it as its past.
    """
    if not isinstance(table, pd.DataFrame) or not has_lags(table.columns):
        return None
    if (subjects := _indexed_subjects(table)) is not None or len(table) < 2:
        return subjects
    runs = np.append(0, np.cumsum(~_continuations(table)[0]))
    return runs if np.bincount(runs).max() <= _LONGEST_RUN * len(runs) else None


def _indexed_subjects(frame: pd.DataFrame) -> Integers | None:
    if frame.index.nlevels < 2 or not has_lags(frame.columns):
        return None
    return np.asarray(pd.factorize(frame.index.droplevel(-1), use_na_sentinel=False)[0])


def first_rows(frame: pd.DataFrame, constants: list[Hashable]) -> Flags:
    """Whether each row of a table with lags is the first of its subject, as far as can be told."""
    if (subjects := _indexed_subjects(frame)) is not None:
        return np.asarray(~pd.Index(subjects).duplicated())
    continues, _ = _continuations(frame)
    for name in constants:
        continues &= np.diff(_codes(frame[name])) == 0
    return np.append(True, ~continues)


def varying_columns(frame: pd.DataFrame) -> list[Hashable]:
    """The columns of the present: those that have a lag, and any other that changes in a subject.

    The rest are constants. Without an index of subjects, the lags show where one subject's rows end.
    """
    with_past = {lag_of(name).variable for name in frame.columns if lag_of(name).lag}
    present = [name for name in frame.columns if not lag_of(name).lag]
    single = [name for name in present if str(name) not in with_past]
    if not single or len(frame) < 2:
        return [name for name in present if name not in single]
    if (subjects := _indexed_subjects(frame)) is not None:
        order = np.argsort(subjects, kind="stable")
        continues, chance = np.diff(subjects[order]) == 0, 0.0
    else:
        order = np.arange(len(frame))
        continues, chance = _continuations(frame)
    constant = {name for name in single if _is_constant(frame[name].take(order), continues, chance)}
    return [name for name in present if name not in constant]


def _continuations(frame: pd.DataFrame) -> tuple[Flags, float]:
    """Whether each row's past is the row above it; and how often unrelated rows would pass for that."""
    n_rows = len(frame)
    strangers = np.random.default_rng(0).permutation(n_rows)
    continues, by_chance = np.ones(n_rows - 1, bool), np.ones(n_rows, bool)
    for latest, earlier, *_ in twins(frame.columns):
        if lag_of(earlier).lag == lag_of(latest).lag + 1:
            now, before = _codes(end_to_end([frame[latest], frame[earlier]])).reshape(2, n_rows)
            continues &= before[1:] == now[:-1]
            by_chance &= before == now[strangers]
    chance = float(by_chance.mean())
    # In shuffled rows, chance explains the matches. Any change then counts, since to take a
    # constant for the present draws no arc back in time, and the other mistake does.
    if continues.mean() <= chance + 3 * math.sqrt(chance * (1 - chance) / n_rows):
        return np.ones(n_rows - 1, bool), 0.0
    return continues, chance


def _is_constant(series: pd.Series, continues: Flags, chance: float) -> bool:
    """Whether a column changes only between subjects, of whom some join up by chance."""
    codes = _codes(series)
    changes = (codes[1:] != codes[:-1]) & (codes[1:] >= 0) & (codes[:-1] >= 0)
    n_hidden_breaks = np.count_nonzero(changes & ~continues) * chance / (1 - chance)
    # Twice the expected number, and three standard deviations.
    most = 2 * n_hidden_breaks + 3 * math.sqrt(n_hidden_breaks / (1 - chance))
    return bool(np.count_nonzero(changes & continues) <= most)


def _codes(series: pd.Series) -> Integers:
    try:
        return factorize(series)[0]
    except PgmBayesError:  # Values such as lists, which no schema keeps.
        return np.zeros(len(series), np.int64)
