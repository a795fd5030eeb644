"""A column and its lags are one variable, so they are read as one: same kind, states and bins."""

import contextlib
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.bins import has_trial_cut, with_cuts
from pgm_bayes.data.cells.labels import label_index, plain_series
from pgm_bayes.data.column import Column
from pgm_bayes.data.tables.sparse import densified
from pgm_bayes.data.typical import bin_medians
from pgm_bayes.errors import PgmBayesError, shown
from pgm_bayes.runtime.arrays import Floats


def end_to_end(columns: Sequence[pd.Series]) -> pd.Series:
    """Several columns as one, with the name and the kind of values of the first."""
    columns = [plain_series(densified(series)) for series in columns]
    first = columns[0]
    declared = [series.dtype for series in columns if isinstance(series.dtype, pd.CategoricalDtype)]
    if declared and any(series.dtype != first.dtype for series in columns):
        labels = [label for dtype in declared for label in dtype.categories]
        labels += [label for series in columns for label in series.dropna().unique()]
        shared = pd.CategoricalDtype(label_index(dict.fromkeys(labels)), declared[0].ordered)
        columns = [series.astype(object).astype(shared) for series in columns]
    elif first.dtype.kind in "iub" and any(series.dtype.kind == "f" for series in columns):
        # Shifting leaves a blank, which turns whole numbers into floats.
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            nullable = "boolean" if first.dtype.kind == "b" else "Int64"
            columns = [series.astype(nullable) for series in columns]
    return pd.concat(columns, ignore_index=True).rename(first.name)


def with_all_cuts(columns: Sequence[Column], values: Floats) -> Column:
    """One column for twins that a class has cut, since the past may tell it at other values.

    A cut on trial stands only where no twin has earned one.
    """
    earned = [column for column in columns if column.cuts and not has_trial_cut(column)]
    chosen = earned or [max(columns, key=has_trial_cut)]
    cuts = sorted({cut for column in chosen for cut in column.cuts})
    return with_cuts(chosen[0], tuple(cuts), bin_medians(np.sort(values[~np.isnan(values)]), cuts))


def with_twins(
    names: Collection[Hashable], families: Iterable[Sequence[Hashable]]
) -> set[Hashable]:
    """The names, and the twins of each."""
    chosen = (family for family in families if any(name in names for name in family))
    return {*names, *(name for family in chosen for name in family)}


def shared_rules(
    rules: Mapping[Hashable, Any], families: Iterable[Sequence[Hashable]]
) -> dict[Hashable, Any]:
    """`bins=` by name, where a column's rule holds for its twins too."""
    shared = dict(rules)
    for family in families:
        named = [name for name in family if name in rules]
        if differing := [name for name in named if rules[name] != rules[named[0]]]:
            raise PgmBayesError(
                f"{shown(named[0])} and {shown(differing[0])} are one variable and share their "
                "bins, but bins= gives them different rules. Name only one."
            )
        if named:
            shared |= dict.fromkeys(family, rules[named[0]])
    return shared
