"""Under `partial_fit`: each numeric column's fine counts, and its bins cut again from them."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pgm_bayes.counting.earlier_rows import KeptStatistics
from pgm_bayes.data.bins import unbinned
from pgm_bayes.data.column import Column
from pgm_bayes.data.fine_counts import FineCounts
from pgm_bayes.data.moments import Moments
from pgm_bayes.data.schema import Schema, with_missing_state
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.sparse import densified
from pgm_bayes.runtime.arrays import Floats

# A kept cell holds no more than about one row in this many, unless they share one value.
_KEPT_QUANTILES = 512
_ROUNDING = 1e-9


class Recut(NamedTuple):
    """A schema with new bins, the earlier rows' statistics in those bins, and all rows' fine counts."""

    schema: Schema
    kept: KeptStatistics
    fine_counts: dict[Hashable, FineCounts]


def fine_counts_to_keep(
    columns: Sequence[Column], frame: pd.DataFrame, weights: Floats | None, options: SchemaOptions
) -> dict[Hashable, FineCounts]:
    """The fine counts of a first chunk. The class is the first column."""
    return {
        name: _to_keep(fine) for name, fine in _counted(columns, frame, weights, options).items()
    }


def recut(
    schema: Schema,
    kept: KeptStatistics,
    earlier: dict[Hashable, FineCounts],
    frame: pd.DataFrame,
    weights: Floats | None,
    options: SchemaOptions,
) -> Recut:
    """Choose each column's bins by all the rows so far. `schema` has the chunk's new states."""
    columns = schema.used
    chunk = _counted(columns, frame, weights, options)
    old_classes = [columns[0].code_of[state] for state in kept.columns[0].states]
    fixed = kept.parents_of_numbers
    fine_counts, changed, moves = {}, {}, {}
    leaves: dict[int, tuple[Column, Floats | Moments]] = {}
    for node, (old, grown) in enumerate(zip(kept.columns, columns)):
        name = grown.name
        is_new = old.kind == "categorical"
        if name not in chunk or not (0 in kept.family_of[node] if is_new else name in earlier):
            continue
        before = _from_states(kept, node, grown) if is_new else earlier[name]
        counts = np.zeros((columns[0].n_states, len(before.values)))
        counts[old_classes] = before.counts
        fine = chunk[name].merged(FineCounts(before.values, counts))
        fine_counts[name] = _to_keep(fine)
        if is_new or node in fixed or (not old.discrete and not kept.is_star):
            continue
        treat = options.treated if kept.is_star else options.binned
        new = treat(unbinned(grown), *fine.as_rows())
        if (new.kind, new.cuts) == (old.kind, old.cuts):
            continue
        lacks_values = grown.missing_state
        if old.discrete and new.discrete:
            past = with_missing_state(new) if old.missing_state else new
            moves[node] = past, before.shares(old.cuts, new.cuts)
        elif new.discrete:
            counts = _leaf_counts(before, new, kept.count((0,)))
            leaves[node] = new, counts
            has_holes = counts.shape[1] > new.n_states or _has_holes(grown, frame)
            lacks_values = options.missing_as_state and has_holes
        else:
            leaves[node] = new, _moments(before)
        changed[name] = with_missing_state(new) if new.discrete and lacks_values else new
    schema = Schema({**schema, **changed}.values())
    return Recut(schema, kept.in_new_bins(moves).with_leaves(leaves), fine_counts)


def _counted(
    columns: Sequence[Column], frame: pd.DataFrame, weights: Floats | None, options: SchemaOptions
) -> dict[Hashable, FineCounts]:
    """A chunk's fine counts, for the columns whose bins depend on the rows."""
    target, *attributes = columns
    given = dict(frame.items())
    classes = target.encode(densified(given[target.name]))[0]
    return {
        column.name: FineCounts.of(
            unbinned(column).encode(densified(given[column.name]))[0],
            weights,
            classes,
            target.n_states,
        )
        for column in attributes
        if column.kind in ("bins", "gaussian")
        and options.may_be_binned(column.name)
        and not isinstance(options.bin_rule(column.name), tuple)
    }


def _to_keep(fine: FineCounts) -> FineCounts:
    return fine.coarsened(_KEPT_QUANTILES).rounded()


def _from_states(kept: KeptStatistics, node: int, numeric: Column) -> FineCounts:
    """The earlier rows of a column whose states have turned out to be numbers."""
    return FineCounts.of(*kept.as_rows((0, node), numeric), kept.columns[0].n_states)


def _has_holes(column: Column, frame: pd.DataFrame) -> bool:
    return bool(np.isnan(column.encode(densified(frame[column.name]))[0]).any())


def _leaf_counts(fine: FineCounts, column: Column, class_counts: Floats) -> Floats:
    """The counts by class and bin, with a last slot for rows that had no value, if there were any."""
    counts = fine.in_bins(column.cuts)
    lacking = class_counts - counts.sum(axis=1)
    lacking[lacking < _ROUNDING * class_counts.sum()] = 0.0
    return np.column_stack([counts, lacking]) if lacking.any() else counts


def _moments(fine: FineCounts) -> Moments:
    weights = fine.counts.T
    means = np.broadcast_to(fine.values[:, None], weights.shape)
    return Moments.pooled(Moments(weights, means, np.zeros_like(weights)))
