"""Filling a table's missing cells with their jointly most probable values."""

import contextlib

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.detection import NO_VALUE
from pgm_bayes.data.cells.labels import factorize, label_index, plain_series
from pgm_bayes.data.cells.numerals import is_marker
from pgm_bayes.data.column import Column, plain_numbers
from pgm_bayes.data.schema import encode
from pgm_bayes.errors import ImpossibleRowsWarning, PgmBayesError, warn
from pgm_bayes.inference.elimination import MAX
from pgm_bayes.model.core import Core
from pgm_bayes.runtime.arrays import Array, Flags


def imputed(
    network: Core, frame: pd.DataFrame, on_unknown: str, n_jobs: int | None
) -> pd.DataFrame:
    """A copy of the table, filled; see `Network.impute`."""
    if stated := [column.name for column in network.columns if column.missing_state]:
        raise PgmBayesError(
            f"In this network a missing {stated[0]!r} is a state of its own, so there is nothing "
            "to fill. Fit it with missing='em' or 'available'."
        )
    rows = encode([*network.columns, *network.bags], frame, on_unknown).select(network.columns)
    best = [
        np.zeros(rows.n_rows, np.uint16 if column.discrete else float) for column in network.columns
    ]
    possible = np.empty(rows.n_rows, bool)
    for batch, answer, evidence in network.eliminate_rows(
        rows, (), MAX, n_jobs, wanted=network.continuous
    ):
        possible[batch] = answer.logs[0] > -np.inf
        codes = np.where(possible[batch], answer.codes, 0)
        moments = evidence.given_codes(codes)
        for node, array in enumerate(best):
            array[batch] = moments[node].mean if node in moments else codes[node]
    if not possible.all():
        warn(
            f"{np.sum(~possible):,} row(s) are impossible under the network, and stay unfilled.",
            ImpossibleRowsWarning,
        )
    frame = frame.copy()
    for node, column in enumerate(network.columns):
        # A column that was always missing has no value that could fill it.
        if column.name in frame and column.states != (NO_VALUE,):
            series = frame[column.name]
            if (is_missing := _missing_cells(column, series) & possible).any():
                frame[column.name] = _filled(
                    series, is_missing, _raw(column, series, best[node][is_missing])
                )
    return frame


def _missing_cells(column: Column, series: pd.Series) -> Flags:
    """The cells that are blank, or that a numeric column takes as missing."""
    if plain_numbers(series := plain_series(series)) is not None:
        return series.isna().to_numpy()
    codes, labels = factorize(series)
    is_missing = [column.kind != "categorical" and is_marker(label) for label in labels]
    return np.array([*is_missing, True])[codes]


def _raw(column: Column, series: pd.Series, encoded: Array) -> pd.Index:
    """Codes or numbers, in the terms of the user's column."""
    if column.kind == "categorical":
        spellings = {
            column.code(label): label for label in factorize(series)[1]
        }  # As True for "True".
        return label_index(spellings.get(code, state) for code, state in enumerate(column.states))[
            encoded
        ]
    if column.kind == "bins" and series.astype(object).isin(column.states).any():
        return column.index[encoded]
    values = pd.Index(
        column.raw(np.array(column.typical)[encoded] if column.kind == "bins" else encoded)
    )
    return _dates_like(values, series) if column.unit == "date" else values


def _dates_like(dates: pd.DatetimeIndex, series: pd.Series) -> pd.Index:
    if zone := getattr(plain_series(series).dtype, "tz", None):
        return (dates if dates.tz else dates.tz_localize("UTC")).tz_convert(zone)
    if isinstance(series.dtype, pd.PeriodDtype):
        return dates.tz_localize(None).to_period(series.dt.freq)
    kind = pd.api.types.infer_dtype(series)
    if kind == "date":
        return pd.Index(dates.round("D").date)
    return dates.tz_localize(None) if series.dtype.kind == "M" else dates


def _filled(series: pd.Series, is_missing: Flags, values: pd.Index) -> pd.Series:
    """The column keeps its type, unless that would change a value."""
    cells = series.to_numpy(object, copy=True)
    cells[is_missing] = values.to_numpy(object)
    filled = pd.Series(cells, series.index, object)
    if isinstance(series.dtype, pd.CategoricalDtype):
        new = [
            value for value in pd.unique(cells[is_missing]) if value not in series.dtype.categories
        ]
        return filled.astype(series.cat.add_categories(new).dtype)
    with contextlib.suppress(TypeError, ValueError):
        typed = filled.astype(series.dtype)
        if (typed.to_numpy(object)[is_missing] == cells[is_missing]).all():
            return typed
    return filled.infer_objects()
