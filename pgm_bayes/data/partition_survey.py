"""What a partitioned table holds: enough to agree one schema without bringing its rows together."""

from collections.abc import Collection, Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgm_bayes.data.column import factorize, label_index, sorted_labels
from pgm_bayes.data.detection import MAX_STATES, MOST_WHOLE_STATES, detect
from pgm_bayes.data.encoded import SAMPLE_ROWS, sample_positions
from pgm_bayes.data.partitioned_rows import by_part
from pgm_bayes.runtime.partitions import Parts


class ColumnSummary(NamedTuple):
    """A column's different values, or None if there are too many to list; and if it has holes."""

    values: list[Any] | None
    has_holes: bool


class Survey(NamedTuple):
    """Each partition's rows, and each column's census."""

    sizes: list[int]
    columns: dict[Hashable, ColumnSummary]

    def merged(self, other: "Survey") -> "Survey":
        """The survey of both, this one's rows first."""
        columns = {
            name: ColumnSummary(_union(a.values, b.values), a.has_holes or b.has_holes)
            for (name, a), b in zip(self.columns.items(), other.columns.values())
        }
        return Survey(self.sizes + other.sizes, columns)


def summarise_column(series: pd.Series, forced: bool) -> ColumnSummary:
    """Look over one partition's column. If `forced`, it is labels whatever it holds."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, labels = factorize(series)
        return ColumnSummary(labels, bool(codes.min(initial=0) < 0))
    most = MOST_WHOLE_STATES if series.dtype.kind in "iufmM" and not forced else MAX_STATES
    try:
        values = None if series.iloc[: 2 * most].nunique() > most else series.dropna().unique()
    except TypeError:
        values = None
    listed = values is not None and len(values) <= most
    return ColumnSummary(factorize(pd.Series(values))[1] if listed else None, series.hasnans)


def _union(first: list[Any] | None, second: list[Any] | None) -> list[Any] | None:
    """Lists that agree keep their order, which may have been declared. Others are sorted."""
    if first is None or second is None:
        return None
    if not first or not second or first == second:
        return first or second
    labels = {*first, *second}
    return sorted_labels(labels) if len(labels) <= MAX_STATES else None


def representative_series(
    parts: Parts, found: Survey, declared: Collection[Hashable], helpers: Collection[Hashable]
) -> tuple[dict[Hashable, pd.Series], int]:
    """For each column, a short series that `detect` will read as it would the whole.

    A column of a few labels is just those. Any other is a seeded sample of rows, whose number is
    given too, and then the values that the sample lacks. `helpers` guide bins, and go with it.
    """
    series, open_names = {}, []
    listed = {
        name: None if values is None else label_index(values).infer_objects()
        for name, (values, _) in found.columns.items()
    }
    for name, values in listed.items():
        if values is not None and len(values) <= MOST_WHOLE_STATES:
            series[name] = _series(name, values.repeat(2), values if name in declared else None)
            if detect(series[name], categorical=False, keep=False)[0].kind == "categorical":
                continue
        open_names.append(name)
    needs_rows = any(name not in helpers or listed[name] is None for name in open_names)
    rows = sample_positions(sum(found.sizes), SAMPLE_ROWS if needs_rows else 0)
    names = list(dict.fromkeys([*open_names, *helpers]))
    samples = (
        parts.listed(partial(_sampled, names), by_part(rows, found.sizes)) if len(rows) else []
    )
    for at, name in enumerate(names):
        values = listed[name]
        pieces = [sample[at] for sample in samples if len(sample[at])]
        head = pieces[0].append(pieces[1:]) if pieces else values[:0]  # type: ignore[index]
        head = head if values is None else head.append(values[~values.isin(head)])
        series[name] = _series(name, head, values if name in declared else None)
    return {name: series[name] for name in found.columns}, len(rows)


def _series(name: Hashable, values: pd.Index, categories: pd.Index | None) -> pd.Series:
    if categories is not None:
        return pd.Series(pd.Categorical(values, categories), name=name)
    return pd.Series(values, name=name).infer_objects()


def _sampled(names: list[Hashable], part: pd.DataFrame, rows: Any) -> list[pd.Index]:
    given, pieces = dict(part.items()), []
    for values in (given[name].array.take(rows) for name in names):
        plain = np.asarray(values) if isinstance(values, pd.Categorical) else values
        pieces.append(pd.Index(plain, tupleize_cols=False))
    return pieces
