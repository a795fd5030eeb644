"""A schema that takes in a later chunk of rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pgm_bayes.counting.earlier_rows import KeptStatistics
from pgm_bayes.data.cells.dates import time_unit
from pgm_bayes.data.cells.detection import FEW, LABELS, NO_VALUE, check_states, detect
from pgm_bayes.data.cells.labels import factorize, label_index, sorted_labels
from pgm_bayes.data.cells.numerals import is_marker, may_be_quantity
from pgm_bayes.data.column import Column
from pgm_bayes.data.schema import Schema, check_present, with_missing_state
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.sparse import densified
from pgm_bayes.runtime.arrays import Array


def grown_schema(
    schema: Schema,
    past: KeptStatistics,
    frame: pd.DataFrame,
    weights: Array | None,
    options: SchemaOptions,
) -> Schema:
    """The schema with the chunk's new states. Bins, and what was left out, stay as they are.

    A column that had shown only a few whole numbers, or nothing, may turn out to be numeric.
    It cannot become linear, since its products with the other columns were not kept.
    """
    weights = np.ones(len(frame)) if weights is None else weights
    given = dict(frame.items())
    target = options.target
    check_present([column.name for column in schema.used], frame)
    columns = dict(schema)
    columns[target] = _with_labels(schema[target], given[target])
    for at, column in enumerate(schema.used[1:], 1):
        name = column.name
        series = densified(given[name])
        stated = column.missing_state
        if stated:
            column = replace(column, states=column.states[:-1], missing_state=False)
        if column.kind == "categorical" and not _may_be_numeric(column):
            column = _with_labels(column, series)
        elif column.kind == "categorical":
            column = _redetected(column, series, name in options.categorical)
            if not column.discrete and (options.is_binned(name) or options.linear):
                rows = column.encode(series)[0], weights, columns[target].encode(given[target])[0]
                column = options.binned(
                    column, *_with_earlier(rows, past, at, column, columns[target])
                )
        if column.discrete and (
            stated or (options.missing_as_state and _lacks_values(column, series))
        ):
            column = with_missing_state(column)
        columns[name] = column
    return Schema(columns.values())


def _may_be_numeric(column: Column) -> bool:
    if column.reason == LABELS:
        return all(
            is_marker(state) or may_be_quantity(state) or time_unit([state])
            for state in column.states
        )
    return column.states == (NO_VALUE,) or column.reason.startswith(FEW)


def _lacks_values(column: Column, series: pd.Series) -> bool:
    return bool(series.hasnans or (column.kind == "bins" and column.encode(series)[0].min() < 0))


def _with_earlier(
    rows: tuple[Array, ...], past: KeptStatistics, at: int, column: Column, target: Column
) -> tuple[Array, ...]:
    """Values, weights and classes, with the earlier rows' too if those were counted by class."""
    if 0 not in past.family_of[at]:
        return rows
    values, weights, classes = past.as_rows((0, at), column)
    codes = np.array([target.code_of[state] for state in past.columns[0].states])
    return tuple(map(np.concatenate, zip(rows, (values, weights, codes[classes]))))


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
