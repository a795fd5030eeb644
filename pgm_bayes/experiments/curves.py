"""Learning curves."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.column import label_index
from pgm_bayes.errors import check_number, warn
from pgm_bayes.experiments.folds import METRICS, measures, run_fold, splits
from pgm_bayes.experiments.runner import as_dataset, named_models
from pgm_bayes.runtime.progress import progress


def learning_curve(
    models: Any, X: Any, y: Any, *, folds: int = 5, n_sizes: int = 6, random_state: int = 0
) -> pd.DataFrame:
    """Cross-validate on growing parts of each training fold, from a twentieth to all of it.

    Parameters
    ----------
    models, folds, random_state
        As in `compare`.
    X, y
    n_sizes : int

    Returns
    -------
    pandas.DataFrame
        The means over the folds, indexed by (model, n_train).

    Examples
    --------
    >>> data = pb.examples.iris()
    >>> pb.learning_curve([pb.TAN()], data.iloc[:, :4], data["species"], n_sizes=2).index.tolist()
    [('TAN', 6), ('TAN', 120)]
    """
    check_number("folds", folds, 2, whole=True)
    check_number("n_sizes", n_sizes, 2, whole=True)
    data, models = as_dataset("data", (X, y)), named_models(models)
    cuts, rng = splits(data.truth, folds, random_state), np.random.default_rng(random_state)
    # Ordered by their place within their class, every prefix of the rows is stratified.
    place = (
        pd.Series(rng.random(len(data.truth)))
        .groupby(data.truth)
        .transform(lambda v: (v.rank() - 1) / len(v))
        .to_numpy()
    )
    most = min(len(train) for train, _ in cuts)
    sizes = (
        np.unique(np.geomspace(min(most, max(most / 20, len(data.classes))), most, n_sizes).round())
        .astype(int)
        .tolist()
    )
    rows, errors = [], []
    for name, size, (train, test) in progress(
        list(itertools.product(models, sizes, cuts)), "Folds"
    ):
        outcome = run_fold(
            models[name],
            data.X,
            data.y,
            data.classes,
            train[np.argsort(place[train], kind="stable")[:size]],
            test,
        )
        rows.append(measures(data.truth[test], outcome.predicted, outcome.probabilities))
        errors += [f"{name!r} failed on {size} rows: {outcome.error}"] * bool(outcome.error)
    if errors:
        warn(errors[0])
    index = pd.MultiIndex.from_product([label_index(models), sizes], names=["model", "n_train"])
    return pd.DataFrame(
        pd.DataFrame(rows).to_numpy().reshape(len(index), folds, -1).mean(axis=1),
        index,
        list(METRICS),
    )
