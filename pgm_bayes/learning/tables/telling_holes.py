"""The columns in which being missing tells the class, as when a test is ordered for the ill."""

import math
from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np
from scipy.special import rel_entr

from pgm_bayes.data.column import Column
from pgm_bayes.data.schema import with_missing_state
from pgm_bayes.data.tables.encoded import Encoded

# The Bayes factor that a column needs, for each column that is tried.
_DECISIVE = 100


def telling_holes(rows: Encoded) -> set[Hashable]:
    """Those where BIC decisively prefers a share of holes for each class. The class is column 0.

    A state misleads about a value that is left out for some other reason, so doubt goes against it.
    """
    labelled = rows.known(0)
    classes, weights = rows.arrays[0][labelled], rows.row_weights()[labelled]
    by_class = np.bincount(classes, weights)
    total = by_class.sum()
    cost = (np.count_nonzero(by_class) - 1) / 2 * math.log(total + 1)
    margin = math.log(_DECISIVE * max(sum(rows.has_holes[1:]), 1))
    names = set()
    for node, column in enumerate(rows.columns):
        if node and rows.has_holes[node]:
            is_known = rows.known(node)[labelled]
            counts = np.array(
                [np.bincount(classes, weights * flags) for flags in (is_known, ~is_known)]
            )
            expected = np.outer(counts.sum(axis=1), by_class) / total
            if rel_entr(counts, expected).sum() > cost + margin:
                names.add(column.name)
    return names


def with_telling_state(column: Column) -> Column:
    """A discrete column with a state for its holes, and the reason for it."""
    reason = f"{column.reason}; being missing tells the class, so it is a state"
    return replace(with_missing_state(column), reason=reason)


def with_telling_states(rows: Encoded, names: Collection[Hashable]) -> Encoded:
    """The rows, with a state for the holes of those named columns that are discrete."""
    if not names:
        return rows
    columns, arrays = list(rows.columns), list(rows.arrays)
    for node, column in enumerate(rows.columns):
        if column.name in names and column.discrete and not column.missing_state:
            columns[node] = with_telling_state(column)
            code_type = np.promote_types(
                arrays[node].dtype, np.min_scalar_type(-column.n_states - 1)
            )
            codes = arrays[node].astype(code_type)
            codes[codes < 0] = column.n_states
            arrays[node] = codes
    return replace(rows, columns=tuple(columns), arrays=tuple(arrays))
