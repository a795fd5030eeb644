"""A comparison as JSON values, whole."""

from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.experiments.comparison import Comparison
from pgm_bayes.experiments.recovery import StructureBenchmark
from pgm_bayes.experiments.structures import StructureComparison
from pgm_bayes.io.saved.values import expect, require, value_from_json, value_to_json

KINDS = {kind.__name__: kind for kind in (Comparison, StructureComparison, StructureBenchmark)}
_BY_RUN = ("probabilities", "predictions", "pooled", "pseudo_values", "descriptions", "graphs")


def comparison_to_json(result: Comparison) -> dict[str, Any]:
    """The table of folds, and every attribute. A selection leaves out the runs that it lacks."""
    runs = result._runs()
    attributes = {}
    for name in result._metadata:
        value = getattr(result, name)
        if name in _BY_RUN:
            value = {run: item for run, item in value.items() if run in runs}
        attributes[name] = _to_json(value)
    return {"kind": type(result).__name__, "folds": _to_json(result), "attributes": attributes}


def comparison_from_json(document: dict[str, Any]) -> Comparison:
    """The inverse of `comparison_to_json`."""
    kind, attributes = KINDS[document["kind"]], document["attributes"]
    result = kind(expect(_from_json(document["folds"]), pd.DataFrame, "the table of folds"))
    is_version_2 = "data_facts" not in attributes
    for name in kind._metadata:
        if name in attributes or not is_version_2:
            setattr(result, name, expect(_from_json(attributes[name]), dict | list, name))
    has_columns = set(kind._key_columns()) <= set(result.columns) and result.metrics
    require(len(result) and has_columns, "the table of folds lacks a column")
    if is_version_2:
        result._migrate_pooled_result()
    return result


def _to_json(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        levels = [value.index.get_level_values(level) for level in range(value.index.nlevels)]
        return {
            "table": {
                "index": None
                if value.index.equals(pd.RangeIndex(len(value)))
                else [_labels(level) for level in levels],
                "header": _labels(value.columns),
                "columns": [_column(column) for _, column in value.items()],
            }
        }
    if hasattr(value, "items") and hasattr(value, "keys"):
        return {"pairs": [[value_to_json(key), _to_json(item)] for key, item in value.items()]}
    if isinstance(value, float) and np.isnan(value):
        return {"number": "nan"}
    return value_to_json([] if isinstance(value, tuple) and not value else value)


def _labels(index: pd.Index) -> list[Any]:
    return [value_to_json(index.name), value_to_json(index.tolist())]


def _column(column: pd.Series) -> list[Any]:
    values = [
        None if is_absent else value for value, is_absent in zip(column.tolist(), column.isna())
    ]
    return [column.dtype.kind == "f", value_to_json(values)]


def _from_json(value: Any) -> Any:
    if not isinstance(value, dict) or not value.keys() & {"table", "pairs", "number"}:
        return value_from_json(value)
    if "number" in value:
        return np.nan
    if "pairs" in value:
        return {value_from_json(key): _from_json(item) for key, item in value["pairs"]}
    table = value["table"]
    columns = [
        np.array(value_from_json(values), float)
        if is_float
        else label_index(value_from_json(values)).to_numpy()
        for is_float, values in table["columns"]
    ]
    frame = (
        pd.DataFrame(dict(enumerate(columns)))
        .infer_objects()
        .set_axis(_index(table["header"]), axis=1)
    )
    if table["index"] is not None:
        levels = list(map(_index, table["index"]))
        frame.index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    return frame


def _index(value: Any) -> pd.Index:
    name, labels = map(value_from_json, value)
    return label_index(labels, name)
