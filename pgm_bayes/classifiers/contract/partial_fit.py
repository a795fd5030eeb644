"""A later chunk of rows: the ordinary fit, on a counter that adds the model's kept statistics."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

import pandas as pd

from pgm_bayes.classifiers.contract.fitted_state import FittedState
from pgm_bayes.classifiers.contract.schema_growth import grown_schema
from pgm_bayes.counting.counter import Counter
from pgm_bayes.counting.cross_products import pair_regressions
from pgm_bayes.counting.earlier_rows import ContinuedCounter, KeptStatistics
from pgm_bayes.counting.packed_tallies import narrowed
from pgm_bayes.data.cells.labels import label_index, sorted_labels
from pgm_bayes.data.schema import Schema, encode
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.table import MemoryTable
from pgm_bayes.data.weights import WeightTotal
from pgm_bayes.errors import PgmBayesError, listed
from pgm_bayes.learning.scoring.graph_scores import rescored
from pgm_bayes.learning.scoring.scorer import families_of
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.runtime.arrays import Array, Scope

MOST_KEPT_CELLS = 2**24


def with_declared_classes(labels: pd.Series, declared: list[Hashable]) -> pd.Series:
    """The labels as a categorical of all the classes, if those are given."""
    if not declared:
        return labels
    if unlisted := [label for label in labels.dropna().unique() if label not in declared]:
        raise PgmBayesError(f"y holds {listed(unlisted)}, which classes= does not list.")
    return labels.astype(pd.CategoricalDtype(label_index(sorted_labels(declared))))


def continued(
    state: FittedState,
    table: MemoryTable,
    options: SchemaOptions,
    sample_weight: Any,
    on_unknown: str,
    n_jobs: int | None,
) -> tuple[Schema, ContinuedCounter]:
    """The schema with a chunk's new states, and a counter over that chunk and all before it."""
    frame, weights = table.in_use(options, sample_weight)
    kept = _kept_statistics(state)
    n_earlier = float(kept.count((0,)).sum())
    before = state.mixture.given or WeightTotal(n_earlier, n_earlier)
    given = before.merged(WeightTotal.of(weights, len(frame)))
    weights = given.as_rows(weights, len(frame))
    kept = kept.scaled(given.growth_since(before))
    options = options.checked(label_index(state.schema))
    schema = grown_schema(state.schema, kept, frame, weights, options)
    rows = replace(encode(schema.used, frame, on_unknown), weights=weights, given=given)
    return schema, ContinuedCounter(kept, rows, n_jobs)


def kept_structures(
    mixture: Mixture,
    counter: Counter,
    barred: Collection[int] = (),
    required: Collection[tuple[Hashable, Hashable]] = (),
) -> list[Structure]:
    """The structures, less the optional arcs from `barred`. Scores become those of all the rows."""
    names = counter.names
    structures = []
    for each in mixture.networks:
        dropped = {
            (names[parent], name)
            for name, family in zip(names, each.parents)
            for parent in family
            if parent in barred
        }.difference(required)
        parents = [
            tuple(parent for parent in family if (names[parent], name) not in dropped)
            for name, family in zip(names, each.parents)
        ]
        notes = each.notes
        if notes and dropped:
            notes = notes.copy()
            notes.remove_edges_from(dropped)
        notes = notes and rescored(notes, counter, "state")
        structures.append(Structure(parents, 0, each.super_parent, notes=notes))
    return structures


def pair_statistics(counter: Counter) -> dict[str, Any]:
    """A `Mixture`'s statistics of all pairs with the class, so that later chunks can choose other arcs.

    There are none if they are too many, if numbers are missing, or if those of earlier rows are lost.
    """
    n_cells = counter.first_slot[-1] * (
        counter.first_slot[-1]
        + len(counter.linear_attributes) ** 2 * bool(counter.discrete_attributes)
    )
    is_lost = isinstance(counter, ContinuedCounter) and not counter.past.has_all_pairs
    if counter.slots[0] * n_cells > MOST_KEPT_CELLS or is_lost or counter.lacks_numbers:
        return {}
    pairs = [(0, at) for at in range(1, len(counter.columns))]
    return {
        "tallies": list(map(narrowed, counter.count_with_each_column(pairs))),
        "cross_products": counter.cross_products(pair_regressions(counter.columns)) or None,
    }


def class_counts(state: FittedState) -> Array:
    """How many rows of each class a model has seen."""
    return _kept_statistics(state).count((0,))


def _kept_statistics(state: FittedState) -> KeptStatistics:
    statistics: dict[Scope, Any] = {}
    for network in state.mixture.networks:
        record = network.fit_record
        if record is None or record.em_trace is not None:
            raise PgmBayesError("This model has no plain counts to go on from. Fit it afresh.")
        statistics.update(zip(families_of(network.parents), record.statistics))
        unweighted = not record.weighted
    columns, mixture = state.schema.used, state.mixture
    for regression, kept in zip(pair_regressions(columns), mixture.cross_products or ()):
        statistics[regression.scope + regression.columns] = kept
    return KeptStatistics(columns, statistics, mixture.tallies or (), unweighted)
