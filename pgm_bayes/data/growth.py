"""A schema that takes in a later chunk of rows."""

from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from pgm_bayes.data.bins import binned
from pgm_bayes.data.column import Column, factorize, label_index, sorted_labels
from pgm_bayes.data.detection import FEW, NO_VALUE, check_states, detect
from pgm_bayes.data.schema import Schema, check_present, with_missing_state
from pgm_bayes.runtime.arrays import Array


def grown_schema(
    schema: Schema,
    frame: pd.DataFrame,
    weights: Array | None,
    *,
    gaussian: Collection[Hashable],
    forced: Collection[Hashable],
    missing_as_state: bool,
) -> Schema:
    """The schema with the chunk's new states. Bins, and what was left out, stay as they are.

    A column that had shown only a few whole numbers, or nothing, may turn out to be numeric.
    """
    given, target = dict(frame.items()), schema.used[0].name
    check_present([column.name for column in schema.used], frame)
    columns = dict(schema)
    columns[target] = _with_labels(schema[target], given[target])
    for column in schema.used[1:]:
        name, series, stated = column.name, given[column.name], column.missing_state
        if stated:
            column = replace(column, states=column.states[:-1], missing_state=False)
        if column.kind == "categorical":
            unsettled = column.states == (NO_VALUE,) or column.reason.startswith(FEW)
            column = (
                _redetected(column, series, name in forced)
                if unsettled
                else _with_labels(column, series)
            )
            if not column.discrete and name not in gaussian:
                classes = columns[target].encode(given[target])[0]
                column = binned(column, column.encode(series)[0], weights, classes)
        if column.discrete and (stated or (missing_as_state and series.hasnans)):
            column = with_missing_state(column)
        columns[name] = column
    return Schema(columns.values())


def _with_labels(column: Column, series: pd.Series) -> Column:
    """New states are sorted in, unless the states were declared in some other order."""
    labels = factorize(series)[1]
    if not (new := [label for label in labels if label not in column.code_of]):
        return column
    states = [*column.states, *new]
    if isinstance(series.dtype, pd.CategoricalDtype) and len(labels) == len(states):
        states = labels
    elif list(column.states) == sorted_labels(column.states):
        states = sorted_labels(states)
    check_states(column.name, len(states))
    return replace(column, states=tuple(states))


def _redetected(column: Column, series: pd.Series, forced: bool) -> Column:
    if column.states != (NO_VALUE,):
        if all(label in column.code_of for label in factorize(series)[1]):
            return column
        values = np.concatenate([np.array(column.states, object), series.dropna().to_numpy(object)])
        series = pd.Series(label_index(values), name=column.name).infer_objects()
    return detect(series, categorical=forced, keep=True)[0]
