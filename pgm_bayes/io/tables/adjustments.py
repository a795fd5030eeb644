"""What `missing_values=`, `date_order=` and `schema=` do to a typed table of any format."""

from collections.abc import Collection, Hashable, Mapping
from decimal import Decimal

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.dates import in_date_order
from pgm_bayes.data.cells.labels import factorize, label_index
from pgm_bayes.data.cells.numerals import MISSING_NUMBERS, exact_number
from pgm_bayes.data.column import Column


def without_missing(frame: pd.DataFrame, markers: Collection[str], mark: str) -> pd.DataFrame:
    """The table with each marker missing. Numbers match by value, and text as it is written.

    `mark` is the decimal mark of text.
    """
    # A marker that was given as a Python number has a decimal point, whatever the file has.
    spelled = (exact_number(marker, ".") or exact_number(marker, mark) for marker in markers)
    numbers = {number for number in spelled if number is not None}

    def is_marker(label: object) -> bool:
        text = str(label).strip()
        label_mark = mark if isinstance(label, str) else "."
        return text in markers or (bool(numbers) and exact_number(text, label_mark) in numbers)

    frame = frame.copy(deep=False)
    for position, (_, series) in enumerate(frame.items()):
        if isinstance(series.dtype, pd.CategoricalDtype):
            absent = list(filter(is_marker, series.cat.categories))
            frame.isetitem(position, series.cat.remove_categories(absent) if absent else series)
        elif series.dtype.kind in "iuf":
            frame.isetitem(position, _without_numbers(series, numbers))
        elif series.dtype.kind in "OU":
            try:
                labels = series.dropna().unique()
            except TypeError:  # Values such as lists, which no marker can equal.
                continue
            frame.isetitem(position, series.mask(series.isin(list(filter(is_marker, labels)))))
    return frame


def _without_numbers(series: pd.Series, numbers: Collection[Decimal]) -> pd.Series:
    if series.dtype.kind == "f":
        # -99.9 in single precision is not the double -99.9, so markers take the column's precision.
        with np.errstate(over="ignore"):
            values = np.array(list(map(float, numbers)), f"f{series.dtype.itemsize}")
        return series.mask(series.isin(values))
    absent = series.isin([int(n) for n in numbers if abs(n) < 2**64 and n == int(n)])
    if absent.any() and not series[~absent].between(-(2**53), 2**53).all():
        series = series.convert_dtypes()  # As floats, different long numbers could become equal.
    return series.mask(absent)


def with_ordered_dates(
    frame: pd.DataFrame, order: str, as_written: Collection[str], as_text: Collection[str]
) -> pd.DataFrame:
    """The table with dates such as 03/11/2023 read. Columns in `as_text` get them as ISO text."""
    frame = frame.copy(deep=False)
    for position, (name, series) in enumerate(list(frame.items())):
        if series.dtype.kind in "OU" and str(name) not in as_written:
            frame.isetitem(position, in_date_order(series, order, str(name) in as_text))
    return frame


def in_models_terms(frame: pd.DataFrame, known: Mapping[str, Column]) -> pd.DataFrame:
    """The table in the names and states of a model's columns, which are `known` by their text."""
    series = {}
    for name, values in frame.items():
        column = known.get(str(name))
        if column is not None and column.kind == "categorical":
            codes, labels = factorize(values)
            if any(column.code(label) is None for label in labels):
                states = label_index([*(_state(column, label) for label in labels), None])
                values = pd.Series(states.to_numpy(object)[codes], frame.index, object)
        series[name if column is None else column.name] = values
    conformed = pd.DataFrame(dict(enumerate(series.values())), copy=False)
    return conformed.set_axis(label_index(series), axis=1)


def _state(column: Column, label: Hashable) -> Hashable:
    """The state that a cell stands for; else None if it means missing; else the cell itself."""
    if column.code(label) is not None:
        return label
    state = column.label_for(str(label))
    if column.code(state) is not None:
        return state
    return None if str(label).lower() in MISSING_NUMBERS - {"none"} else label
