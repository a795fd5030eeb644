"""`bins=`: a number of bins or the cuts, for all numeric columns or by name."""

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from pgm_bayes.data.bins import quantile_splits, sorted_rows, with_cuts, with_splits
from pgm_bayes.data.column import Column
from pgm_bayes.data.tables.frames import chosen_columns
from pgm_bayes.errors import PgmBayesError, TooLargeError, check_number, listed, shown
from pgm_bayes.runtime.arrays import Array

BinRule: TypeAlias = int | tuple[Any, ...]
MOST_BINS = 10_000


def checked_bins(
    bins: Any, columns: Iterable[Hashable]
) -> BinRule | dict[Hashable, BinRule] | None:
    """The option in its plain form, with its names checked against a table's columns."""
    if bins is None:
        return None
    if not isinstance(bins, Mapping):
        return _checked_rule(bins, "bins")
    chosen_columns(list(bins), columns, "bins")
    return {name: _checked_rule(rule, f"bins[{shown(name)}]") for name, rule in bins.items()}


def _checked_rule(rule: Any, what: str) -> BinRule:
    is_list = isinstance(rule, Iterable) and not isinstance(rule, str | bytes | Mapping | set)
    if not is_list:
        check_number(f"{what}, if it is no list of cuts,", rule, 1, whole=True)
    cuts = tuple(itertools.islice(rule, MOST_BINS)) if is_list else ()
    if (len(cuts) + 1 if is_list else rule) > MOST_BINS:
        raise TooLargeError(f"{what} asks for more than the limit of {MOST_BINS:,} bins.")
    return cuts if is_list else int(rule)


def binned_by_rule(column: Column, rule: BinRule, values: Array, weights: Array | None) -> Column:
    """Cut a numeric column into so many bins of equal weight, or at these cuts."""
    order, weights = sorted_rows(values, weights, None)
    values = values[order]
    if isinstance(rule, int):
        column = replace(column, reason=f"{column.reason}; cut by quantiles, as asked")
        return with_splits(column, values, quantile_splits(values, weights, rule))
    cuts = _raw_cuts(column, rule)
    edges = [0, *np.searchsorted(values, cuts, "right").tolist(), len(values)]
    # A bin with no row takes its upper cut, or in the last bin the next number above the lower.
    spare = [*cuts, math.nextafter(cuts[-1], math.inf)] if cuts else [0.0]
    typical = tuple(
        float(values[(start + stop - 1) // 2]) if stop > start else otherwise
        for (start, stop), otherwise in zip(itertools.pairwise(edges), spare)
    )
    return with_cuts(replace(column, reason=f"{column.reason}; cut as asked"), cuts, typical)


def _raw_cuts(column: Column, cuts: tuple[Any, ...]) -> tuple[float, ...]:
    """Cuts in the column's units. Infinite ends, as `pandas.cut` takes them, are there anyway."""
    cuts = cuts[1:] if cuts and cuts[0] == -math.inf else cuts
    cuts = cuts[:-1] if cuts and cuts[-1] == math.inf else cuts
    numbers = np.array(column.numbers(cuts), float)
    if np.isnan(numbers).any() or (np.diff(numbers) <= 0).any():
        raise PgmBayesError(
            f"The cuts of {shown(column.name)} must be rising {column.unit or 'number'}s, "
            f"not [{listed(cuts)}]."
        )
    return tuple(numbers.tolist())
