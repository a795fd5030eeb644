"""The models and the data sets of an experiment, checked."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

import pgm_bayes
from pgm_bayes.data.alignment import aligned, group_numbers
from pgm_bayes.data.cells.labels import factorize, sorted_labels
from pgm_bayes.data.classes import as_labels
from pgm_bayes.data.tables.frames import as_frame, has_names
from pgm_bayes.errors import PgmBayesError, check_known, shown, warn
from pgm_bayes.experiments import baseline
from pgm_bayes.experiments.folds import Dataset
from pgm_bayes.experiments.names import BASELINES, MODELS, one_line


def named_models(models: Any, seed: int = 0) -> dict[Hashable, Any]:
    """Models by name. Those in a list are named by their repr."""
    if not isinstance(models, Mapping):
        models = list(models) if isinstance(models, list | tuple) else [models]
        names = [
            model if isinstance(model, str) else one_line(model).removesuffix("()")
            for model in models
        ]
        if len(set(names)) < len(names):
            raise PgmBayesError("Two of the models are alike. Pass a dict to name them.")
        models = dict(zip(names, models))
    if not models:
        raise PgmBayesError("There is no model to compare.")
    models = {
        name: _by_name(model, seed) if isinstance(model, str) else model
        for name, model in models.items()
    }
    for name, model in models.items():
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
            raise PgmBayesError(f"The model {shown(name)} must be an estimator, such as pb.TAN().")
    return dict(models)


def as_dataset(name: Hashable, pair: Any, groups: Any = None) -> Dataset:
    """Check an (X, y) pair, and set aside the rows that have no class."""
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise PgmBayesError(f"The data set {shown(name)} must be a pair (X, y).")
    X = as_frame(pair[0]) if has_names(pair[0]) or not hasattr(pair[0], "shape") else pair[0]
    y = as_labels(aligned(pair[1], pair[0], "y"), X.shape[0], "compare")
    y = y.set_axis(X.index if isinstance(X, pd.DataFrame) else range(len(y)))
    if isinstance(groups, Mapping):
        check_known("data set", [name], groups, " in groups=")
        groups = groups[name]
    group, group_column = group_numbers(aligned(groups, pair[0], "groups"), X)
    X = X.drop(columns=group_column) if group_column else X
    if y.hasnans:
        warn(f"{y.isna().sum():,} row(s) of {shown(name)} have no class and are left out.")
        known = y.notna().to_numpy()
        X, y = X[known], y[known]
        group = None if group is None else group[known]
    codes, labels = factorize(y)
    classes = sorted_labels(labels[code] for code in np.unique(codes))
    place = {label: at for at, label in enumerate(classes)}
    return Dataset(
        X, y, classes, np.array([place.get(label, -1) for label in labels], int)[codes], group
    )


def own_costs(models: Mapping[Hashable, Any]) -> Any:
    """The costs of the models that have any, if they agree; or else None."""
    found = [
        costs for model in models.values() if (costs := getattr(model, "costs", None)) is not None
    ]
    return found[0] if len(set(map(repr, found))) == 1 else None


def _by_name(name: str, seed: int) -> Any:
    check_known("model", [name], [*MODELS, *BASELINES])
    return (
        getattr(baseline, name)(seed) if name in BASELINES else getattr(pgm_bayes, MODELS[name])()
    )
