"""Training cells that lie far outside all the others of a linear column, such as 999999.

One such cell makes its class's variance so large that the class explains no ordinary row. At
prediction, a number so far outside the training range counts as missing. Here the same rule meets
the training cells themselves.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from pgm_bayes.classifiers.contract.ranges import PLAUSIBLE, Range
from pgm_bayes.data.tables.encoded import Encoded, Rows
from pgm_bayes.runtime.arrays import Floats, Integers

# A slip is rare: at most one cell in so many, at either end of a column, and in any class.
_ONE_IN = 20
# Without its wild cell, a class must keep rows enough to show that the cell is unlike it.
_FEWEST_OTHERS = 3
_SAMPLED_ROWS = 4096
_WILD = "numbers far outside all the others count as missing"

RowsT = TypeVar("RowsT", bound=Rows)


def without_wild_cells(rows: RowsT) -> RowsT:
    """The rows, with each wild cell of a linear column missing. The class is column 0."""
    linear = [node for node, column in enumerate(rows.columns) if column.kind == "linear"]
    if not linear:
        return rows
    judged = rows if isinstance(rows, Encoded) else rows.sample()
    if rows.given is not None and not rows.given.is_whole:  # Such weights count no rows.
        judged = replace(judged, weights=None)
    sample = judged.sample(_SAMPLED_ROWS)
    weights, sample_weights = judged.row_weights(), sample.row_weights()
    bounds = {}
    for node in linear:
        values = judged.arrays[node]
        bulk = _bulk(sample.arrays[node], sample_weights)
        if bulk is None or not bulk.widened(PLAUSIBLE).excludes(values).any():
            continue
        plausible = _grown(bulk, values).widened(PLAUSIBLE)
        if _are_slips(values, plausible, judged.arrays[0], weights):
            bounds[node] = plausible
    if not bounds:
        return rows
    columns = list(rows.columns)
    for node in bounds:
        if _WILD not in columns[node].reason:
            columns[node] = replace(columns[node], reason=f"{columns[node].reason}; {_WILD}")
    blanked = rows.mapped(partial(_within, bounds)).select(columns)
    return replace(blanked, given=rows.given)  # type: ignore[type-var, return-value]


def _bulk(values: Floats, weights: Floats) -> Range | None:
    """The range of all but the outermost cells. A column that is mostly one value has none."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return None
    n_up_to = np.cumsum(weights[order])
    n_outer = n_up_to[-1] // _ONE_IN
    low = values[order[np.searchsorted(n_up_to, n_outer, "right")]]
    high = values[order[np.searchsorted(n_up_to, n_up_to[-1] - n_outer)]]
    return Range(float(low), float(high)) if low < high else None


def _grown(seen: Range, values: Floats) -> Range:
    """The range with every value that it makes plausible, in turn. So a long tail stays whole."""
    while True:
        values = values[seen.excludes(values)]
        reached = values[~seen.widened(PLAUSIBLE).excludes(values)]
        if not len(reached):
            return seen
        seen = seen.merged(Range(float(reached.min()), float(reached.max())))


def _are_slips(values: Floats, plausible: Range, classes: Integers, weights: Floats) -> bool:
    """Whether some cells are implausible, and rare in each class. If not rare, they tell the class."""
    is_far = plausible.excludes(values)
    codes = classes.astype(np.intp) + 1  # Rows with no class come first.
    n_known = np.bincount(codes, weights * ~np.isnan(values))
    n_far = np.bincount(codes, weights * is_far)
    is_rare = (n_far <= np.maximum(1, n_known / _ONE_IN)) & (n_known - n_far >= _FEWEST_OTHERS)
    return bool(is_far.any() and is_rare[n_far > 0].all())


def _within(bounds: Mapping[int, Range], rows: Encoded, _number: int) -> Encoded:
    arrays = list(rows.arrays)
    for node, plausible in bounds.items():
        arrays[node] = np.where(plausible.excludes(arrays[node]), np.nan, arrays[node])
    return replace(rows, arrays=tuple(arrays))
