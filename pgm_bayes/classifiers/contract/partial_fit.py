"""A later chunk of rows: the ordinary fit, on a counter that adds the model's kept statistics."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import pandas as pd

from pgm_bayes.classifiers.contract.fitted_state import FittedState
from pgm_bayes.classifiers.contract.schema_growth import grown_schema
from pgm_bayes.counting.counter import Counter
from pgm_bayes.counting.earlier_rows import ContinuedCounter, KeptStatistics
from pgm_bayes.data.cells import label_index, sorted_labels
from pgm_bayes.data.schema import Schema, encode
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.table import MemoryTable
from pgm_bayes.errors import PgmBayesError, listed
from pgm_bayes.learning.parameters.structure import Structure
from pgm_bayes.learning.scoring.graph_scores import rescored
from pgm_bayes.learning.scoring.scorer import families_of
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.runtime.arrays import Scope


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
) -> tuple[Schema, Counter]:
    """The schema with a chunk's new states, and a counter over that chunk and all before it."""
    frame, weights = table.in_use(options, sample_weight)
    kept = _kept_statistics(state)
    options = options.checked(label_index(state.schema))
    schema = grown_schema(state.schema, kept, frame, weights, options)
    rows = replace(encode(schema.used, frame, on_unknown), weights=weights)
    return schema, ContinuedCounter(kept, rows, n_jobs)


def kept_structures(mixture: Mixture, counter: Counter) -> list[Structure]:
    """The structures as they are. Their scores become those of all the rows."""
    return [
        Structure(
            each.parents,
            0,
            each.super_parent,
            notes=each.notes and rescored(each.notes, counter, "state"),
        )
        for each in mixture.networks
    ]


def _kept_statistics(state: FittedState) -> KeptStatistics:
    statistics: dict[Scope, Any] = {}
    for network in state.mixture.networks:
        record = network.fit_record
        if record is None or record.em_trace is not None:
            raise PgmBayesError("This model has no plain counts to go on from. Fit it afresh.")
        statistics.update(zip(families_of(network.parents), record.statistics))
        unweighted = not record.weighted
    return KeptStatistics(state.schema.used, statistics, state.mixture.tallies or (), unweighted)
