"""`date_order=`: reading dates such as 03/11/2023 in the order that the user gives."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from pgm_bayes.data.cells.dates import has_offset, needs_order, time_unit, year_first
from pgm_bayes.data.cells.labels import factorize
from pgm_bayes.data.cells.numerals import is_marker
from pgm_bayes.errors import PgmBayesError, shown


def with_ordered_dates(
    frame: pd.DataFrame, order: str, as_written: Collection[str], as_text: Collection[str]
) -> pd.DataFrame:
    """The table with such dates read. Columns in `as_text` get them as ISO text."""
    frame = frame.copy(deep=False)
    for at, (name, series) in enumerate(list(frame.items())):
        if series.dtype.kind in "OU" and str(name) not in as_written:
            frame.isetitem(at, _ordered(series, order, str(name) in as_text))
    return frame


def _ordered(series: pd.Series, order: str, as_text: bool) -> Any:
    try:
        codes, labels = factorize(series)
    except PgmBayesError:  # Values such as lists.
        return series
    if not any(map(needs_order, labels)):
        return series
    spelled = [year_first(label, order) if needs_order(label) else label for label in labels]
    is_dates = time_unit(labels) == "date"
    if is_dates and None in spelled:
        raise PgmBayesError(
            f"In column {shown(series.name)}, {labels[spelled.index(None)]} is no date under "
            f"date_order={order!r}."
        )
    # Text is left for `fit` to read where cells have their own time zones, or are no dates.
    if is_dates and not as_text and not any(map(has_offset, spelled)):
        moments = pd.Series([None if is_marker(each) else each for each in spelled], dtype=object)
        dates = pd.to_datetime(moments, format="mixed", errors="coerce")
        if dates.count() == moments.count():
            return dates.dt.as_unit("us").array.take(codes, allow_fill=True)
    texts = [label if text is None else text for label, text in zip(labels, spelled)]
    return pd.Series([*texts, None]).array.take(codes)
