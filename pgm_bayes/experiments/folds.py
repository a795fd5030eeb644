"""One model on one fold: the run, and what it leaves."""

import time
import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.base import clone

from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.errors import warning_kind
from pgm_bayes.io.saved.values import value_to_json
from pgm_bayes.plotting.mixtures import member_frequencies
from pgm_bayes.runtime.arrays import Array

_MOST_NODES = 80


@dataclass
class Dataset:
    """Rows that have a class, and that class by number."""

    X: Any
    y: pd.Series
    classes: list[Hashable]
    truth: Array
    group: Array | None = None


@dataclass
class Outcome:
    """A model's predictions for a fold's rows, by class number; or why it failed."""

    predicted: Array
    probabilities: Array
    fit_seconds: float = np.nan
    predict_seconds: float = np.nan
    error: str = ""
    warnings: list[tuple[str, str]] = field(default_factory=list)  # Each one's kind and text.
    description: dict[str, Any] = field(default_factory=dict)  # See `described`.


def run_fold(
    model: Any, data: Dataset, train: Array, test: Array, describe: bool = False
) -> Outcome:
    """Fit a fresh copy of the model and predict. A failure is recorded, not raised."""
    outcome = Outcome(np.full(len(test), -1), np.full((len(test), len(data.classes)), np.nan))
    code = {label: at for at, label in enumerate(data.classes)}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = clone(model)
            seen, held_out = _rows(data.X, train), _rows(data.X, test)
            started = time.perf_counter()
            model.fit(seen, data.y.iloc[train])
            fitted = time.perf_counter()
            has_proba = hasattr(model, "predict_proba")
            answers = model.predict_proba(held_out) if has_proba else model.predict(held_out)
            seconds = fitted - started, time.perf_counter() - fitted
            labels = model.predict(held_out) if has_proba else answers
            predicted = np.array([code[label] for label in np.ravel(labels).tolist()])
            if has_proba:
                probabilities = np.zeros_like(outcome.probabilities)
                probabilities[:, [code[label] for label in model.classes_.tolist()]] = answers
                outcome.probabilities = probabilities
            outcome = Outcome(predicted, outcome.probabilities, *seconds)
            if describe and isinstance(model, BayesClassifier):
                outcome.description = described(model)
        except Exception as error:  # Someone else's model may raise anything.
            outcome.error = f"{type(error).__name__}: {' '.join(str(error).split())}"
    categories = {str(warning.message): warning.category for warning in caught}
    outcome.warnings = [
        (warning_kind(category, text), text) for text, category in categories.items()
    ]
    return outcome


def _rows(X: Any, rows: Array) -> Any:
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def described(model: BayesClassifier) -> dict[str, Any]:
    """How a fitted model read its columns, and its graph if that is small, as JSON values."""
    columns = model.schema_.summary().reset_index().astype(str).to_numpy().tolist()
    if len(model.schema_.used) > _MOST_NODES:
        return {"columns": columns}
    graph = model.graph_ if len(model.networks_) == 1 else member_frequencies(model)
    graph = nx.relabel_nodes(graph, str)
    graph.graph = {
        key: graph.graph[key] for key in ("criterion", "strength", "numeric") if key in graph.graph
    }
    return {"columns": columns, "graph": value_to_json(graph)}
