"""The mean of a numeric node, in its column's own units."""

import datetime
import numbers
from collections.abc import Callable

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.detection import spelled_column
from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, listed, shown
from pgm_bayes.model.evidence.labelled import Given
from pgm_bayes.runtime.arrays import Floats

Quantity = float | datetime.datetime | datetime.timedelta


def numbers_of_states(column: Column) -> tuple[Column, Floats] | None:
    """The number that each state but "missing" stands for, after the column that gives its units.

    A column of labels has none. Bins from an earlier release have only their medians.
    """
    if column.kind == "bins":
        return column, np.array(column.means or column.typical)
    states = column.states[: column.n_states - column.missing_state]
    if all(isinstance(state, numbers.Real | np.bool_) for state in states):
        return column, np.array(states, float)
    if (numeric := spelled_column(column.name, states)) is None:
        return None
    values = np.array(numeric.numbers(states), float)
    return None if np.isnan(values).all() else (numeric, values)


def mean_over_states(probabilities: Floats, values: Floats) -> Floats:
    """The mean along the last axis, over the states that have a number; NaN if none is possible."""
    has_number = ~np.isnan(values)
    known = probabilities[..., : len(values)][..., has_number]
    with np.errstate(invalid="ignore"):
        return known @ values[has_number] / known.sum(axis=-1)  # type: ignore[no-any-return]


def posterior_mean(column: Column, query: Callable[[Given], pd.Series], given: Given) -> Quantity:
    """See `Network.mean`. `query` gives the node's posterior."""
    if not column.discrete:
        return _in_units(column, query(given)["mean"])
    numeric = numbers_of_states(column)
    if numeric is None:
        raise PgmBayesError(
            f"{shown(column.name)} has labels, which have no mean: {listed(column.states, 3)}. "
            "query gives their probabilities."
        )
    units, values = numeric
    mean = float(mean_over_states(query(given).to_numpy(), values))
    if np.isnan(mean):
        raise PgmBayesError(
            f"Given this evidence, {shown(column.name)} is missing, and has no mean."
        )
    observed = None if given is None else given.get(column.name)
    if column.kind == "bins" and pd.api.types.is_scalar(observed):
        number = column.number(observed)  # The evidence may say more than its bin does.
        mean = mean if number is None or np.isnan(number) else number
    return _in_units(units, mean)


def _in_units(column: Column, number: float) -> Quantity:
    return column.raw(np.array([number]))[0] if column.unit else float(number)  # type: ignore[no-any-return]
