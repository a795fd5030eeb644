"""One model on one fold: the splits, the run, and its measures."""

import time
import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.arrays import Array

METRICS = ("accuracy", "log_loss", "brier", "auc")
SMALLEST_PROBABILITY = 1e-6


@dataclass
class Dataset:
    """Rows that have a class, and that class by number."""

    X: Any
    y: pd.Series
    classes: list[Hashable]
    truth: Array


@dataclass
class Outcome:
    """A model's predictions for a fold's rows, by class number; or why it failed."""

    predicted: Array
    probabilities: Array
    fit_seconds: float = np.nan
    predict_seconds: float = np.nan
    error: str = ""
    warnings: list[str] = field(default_factory=list)


def splits(truth: Array, n_folds: int, seed: int) -> list[tuple[Array, Array]]:
    """Shuffled, stratified folds. A class rarer than the folds is simply absent from some."""
    if len(truth) < n_folds:
        raise PgmBayesError(f"{len(truth)} row(s) cannot make {n_folds} folds.")
    splitter = StratifiedKFold if np.bincount(truth).max() >= n_folds else KFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        return list(splitter(n_folds, shuffle=True, random_state=seed).split(truth, truth))


def run_fold(model: Any, data: Dataset, train: Array, test: Array) -> Outcome:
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
        except Exception as error:  # Someone else's model may raise anything.
            outcome.error = f"{type(error).__name__}: {' '.join(str(error).split())}"
    outcome.warnings = list(dict.fromkeys(str(each.message) for each in caught))
    return outcome


def _rows(X: Any, rows: Array) -> Any:
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def measures(truth: Array, predicted: Array, probabilities: Array) -> dict[str, float]:
    """Accuracy; log loss, clipped; Brier score, summed over classes; mean one-against-rest AUC."""
    if (predicted < 0).any():
        return dict.fromkeys(METRICS, np.nan)
    is_true = truth[:, None] == np.arange(probabilities.shape[1])
    n_true = is_true.sum(axis=0)
    pairs = n_true * (len(truth) - n_true)
    wins = (rankdata(probabilities, axis=0) * is_true).sum(axis=0) - n_true * (n_true + 1) / 2
    return {
        "accuracy": float(np.mean(predicted == truth)),
        "log_loss": float(-np.log(np.maximum(probabilities[is_true], SMALLEST_PROBABILITY)).mean()),
        "brier": float(((probabilities - is_true) ** 2).sum(axis=1).mean()),
        "auc": float(np.mean(wins[pairs > 0] / pairs[pairs > 0])) if pairs.any() else np.nan,
    }
