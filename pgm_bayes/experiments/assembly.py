"""From the outcomes of folds to a `Comparison`."""

import itertools
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.errors import shown, warn
from pgm_bayes.experiments.comparison import Comparison, pooled_measures
from pgm_bayes.experiments.folds import Dataset, Outcome
from pgm_bayes.experiments.measures import Measures
from pgm_bayes.experiments.splitting import Split
from pgm_bayes.io.saved.values import value_from_json
from pgm_bayes.runtime.arrays import Array


class Task(NamedTuple):
    """One model on one split, and where its outcome is kept."""

    dataset: Hashable
    model: Hashable
    split: Split
    data: Dataset
    path: Path | None


def assemble(
    done: list[tuple[Task, Outcome]], measures: Mapping[Hashable, Measures], by_costs: bool
) -> Comparison:
    """Measure the outcomes, and pass their warnings on. With `by_costs`, the costs decide each class."""
    remarks: dict[str, str] = {}
    rows, probabilities, predictions, descriptions = [], {}, {}, {}
    for key, group in itertools.groupby(done, lambda pair: (pair[0].dataset, pair[0].model)):
        parts = list(group)
        dataset, measure = parts[0][0].data, measures[key[0]]
        decided = [_decided(outcome, measure.costs if by_costs else None) for _, outcome in parts]
        for (task, outcome), predicted in zip(parts, decided):
            repeat, fold, train, test = task.split
            rows.append(
                {"dataset": task.dataset, "model": task.model, "repeat": repeat, "fold": fold}
                | {"n_train": len(train), "n_test": len(test)}
                | measure(dataset.truth[test], predicted, outcome.probabilities)
                | {"fit_seconds": outcome.fit_seconds, "predict_seconds": outcome.predict_seconds}
                | {"error": outcome.error}
            )
            # Folds repeat one another's warnings with other details: one of each kind is enough.
            for kind, message in outcome.warnings:
                remarks.setdefault(kind, message)
        if errors := [outcome.error for _, outcome in parts if outcome.error]:
            failure = (
                f"{shown(key[1])} failed on {len(errors)} fold(s) of {shown(key[0])}: {errors[0]}"
            )
            remarks[failure] = failure
        probabilities[key], predictions[key] = _by_row(parts, decided)
        descriptions[key] = {
            name: value_from_json(value) for name, value in parts[0][1].description.items()
        }
    for message in remarks.values():
        warn(message)
    result = Comparison(rows)
    result.probabilities = probabilities
    result.predictions = predictions
    result.pooled = {
        key: pooled_measures(probabilities[key], predictions[key], measures[key[0]])
        for key in predictions
    }
    result.descriptions = descriptions
    result.warnings = list(remarks.values())
    result.positives = {
        name: each.classes[each.positive]
        for name, each in measures.items()
        if each.positive is not None
    }
    result.costs = {
        name: pd.DataFrame(
            each.costs, label_index(each.classes, "true"), label_index(each.classes, "predicted")
        )
        for name, each in measures.items()
        if each.costs is not None
    }
    return result


def _decided(outcome: Outcome, costs: Array | None) -> Array:
    if costs is None or np.isnan(outcome.probabilities).any():
        return outcome.predicted
    return (outcome.probabilities @ costs).argmin(axis=1)  # type: ignore[no-any-return]


def _by_row(
    parts: list[tuple[Task, Outcome]], decided: list[Array]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The probabilities and the predictions of the tested rows, by repeat and in the table's order."""
    dataset, splits = parts[0][0].data, [task.split for task, _ in parts]
    rows = np.concatenate([split.test for split in splits])
    repeat, fold = np.repeat(
        [split[:2] for split in splits], [len(split.test) for split in splits], axis=0
    ).T
    order = np.lexsort((rows, repeat))
    row_labels = dataset.y.index.to_flat_index()[rows[order]]
    index = pd.MultiIndex.from_arrays([repeat[order], row_labels], names=["repeat", "row"])
    values = np.concatenate([outcome.probabilities for _, outcome in parts])[order]
    labels = label_index([*dataset.classes, None]).to_numpy(object)
    columns = {
        "fold": fold[order],
        "true": labels[dataset.truth[rows[order]]],
        "predicted": labels[np.concatenate(decided)[order]],
    }
    return pd.DataFrame(values, index, label_index(dataset.classes)), pd.DataFrame(
        columns, index
    ).infer_objects()
