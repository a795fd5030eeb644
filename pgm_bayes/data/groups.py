"""`groups=`: rows that belong together, such as those of one patient."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.errors import PgmBayesError, check_known
from pgm_bayes.runtime.arrays import Array


def group_numbers(groups: Any, table: Any) -> tuple[Array | None, list[Hashable]]:
    """Each row's group, numbered by first appearance; and the table's column that holds them, if one does."""
    if groups is None:
        return None, []
    columns = getattr(table, "columns", ())
    own = []
    if np.ndim(groups) == 0:
        check_known("column", [groups], columns, ", named in groups=")
        own, groups = [groups], table[groups]
    if np.shape(groups) != (table.shape[0],):
        raise PgmBayesError(f"groups needs one value for each of the {table.shape[0]:,} rows.")
    numbers = pd.factorize(pd.Series(groups))[0]
    if (numbers < 0).any():
        raise PgmBayesError(f"groups lacks a value in {(numbers < 0).sum():,} row(s).")
    if not numbers.any():
        raise PgmBayesError("groups must hold two groups or more.")
    return numbers, own
