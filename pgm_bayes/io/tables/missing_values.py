"""`missing_values=` in a typed table of any format. Numbers match by value, and text as written."""

from collections.abc import Collection
from decimal import Decimal

import numpy as np
import pandas as pd

from pgm_bayes.io.tables.cell_types import exact_number


def without_missing(frame: pd.DataFrame, markers: Collection[str], mark: str) -> pd.DataFrame:
    """The table with a hole for each cell that is a marker. `mark` is the decimal mark of text."""
    # A marker that was given as a Python number has a decimal point, whatever the file has.
    found = (exact_number(marker, ".") or exact_number(marker, mark) for marker in markers)
    numbers = {number for number in found if number is not None}

    def is_marker(label: object) -> bool:
        text = str(label).strip()
        own_mark = mark if isinstance(label, str) else "."
        return text in markers or (bool(numbers) and exact_number(text, own_mark) in numbers)

    frame = frame.copy(deep=False)
    for at, (_, series) in enumerate(frame.items()):
        if isinstance(series.dtype, pd.CategoricalDtype):
            absent = list(filter(is_marker, series.cat.categories))
            frame.isetitem(at, series.cat.remove_categories(absent) if absent else series)
        elif series.dtype.kind in "iuf":
            frame.isetitem(at, _without_numbers(series, numbers))
        elif series.dtype.kind in "OU":
            try:
                labels = series.dropna().unique()
            except TypeError:  # Values such as lists, which no marker can equal.
                continue
            frame.isetitem(at, series.mask(series.isin(list(filter(is_marker, labels)))))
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
