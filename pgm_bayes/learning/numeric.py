"""`numeric=`: how scores, searches and fits read a column of numbers."""

from collections.abc import Sequence
from typing import Any

from pgm_bayes.data.column import Column
from pgm_bayes.errors import check_choice, warn

NUMERIC_IN_FITS = ("bins", "gaussian", "linear")
NUMERIC_IN_SEARCHES = ("bins", "linear")


def is_linear(numeric: str | None) -> bool:
    """Check the option of a score or a search. None stands for "bins"."""
    check_choice("numeric", "bins" if numeric is None else numeric, NUMERIC_IN_SEARCHES)
    return numeric == "linear"


def warn_if_mostly_binned(columns: Sequence[Column], numeric: str | None, bins: Any) -> None:
    """Point out the better option where the default has binned most of a table."""
    n_binned = sum(column.kind == "bins" for column in columns)
    if numeric is None and bins is None and n_binned > max(1, len(columns) / 2):
        warn(
            f"{n_binned} of {len(columns)} columns are numbers and were cut into bins, which hides "
            "weak arcs. numeric='linear' keeps them as numbers; numeric='bins' silences this."
        )
