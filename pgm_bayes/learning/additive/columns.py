"""Which terms an encoded column gets."""

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.learning.additive.terms import Curve, Levels, Terms
from pgm_bayes.runtime.arrays import Array


def is_ordered(column: Column) -> bool:
    """Whether a column's values have an order. A state for "missing" has no place in one."""
    return (column.ordered or column.kind != "categorical") and not column.missing_state


def values_of(column: Column, array: Array) -> Array:
    """A column's array as its terms take it: an ordered label's codes become floats, with NaN."""
    if column.discrete and is_ordered(column):
        return np.where(array < 0, np.nan, array)
    return array


def terms_of(column: Column, array: Array, weights: Array | None = None) -> Terms:
    """A curve for a number or an ordered label, and levels for any other label."""
    if is_ordered(column):
        return Curve.fit(values_of(column, array), weights)
    return Levels.fit(array, column.n_states, weights)
