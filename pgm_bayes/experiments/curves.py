"""Learning curves."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.errors import check_number, warn
from pgm_bayes.experiments.folds import run_fold
from pgm_bayes.experiments.inputs import as_dataset, named_models
from pgm_bayes.experiments.measures import METRICS, Measures
from pgm_bayes.experiments.splitting import shuffled_folds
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
    data = as_dataset("data", (X, y))
    models = named_models(models)
    cuts = shuffled_folds(len(data.truth), folds, random_state, data.truth)
    measures = Measures(dict.fromkeys(METRICS), data.classes)
    # Ordered by their place within their class, every prefix of the rows is stratified.
    draws = pd.Series(np.random.default_rng(random_state).random(len(data.truth)))
    place = draws.groupby(data.truth).transform(lambda v: (v.rank() - 1) / len(v)).to_numpy()
    most = min(len(train) for train, _ in cuts)
    least = min(most, max(most / 20, len(data.classes)))
    sizes = np.unique(np.geomspace(least, most, n_sizes).round()).astype(int).tolist()
    runs = list(itertools.product(models, sizes, cuts))
    rows, errors = [], []
    for name, size, (train, test) in progress(runs, "Folds"):
        prefix = train[np.argsort(place[train], kind="stable")[:size]]
        outcome = run_fold(models[name], data, prefix, test)
        rows.append(measures(data.truth[test], outcome.predicted, outcome.probabilities))
        if outcome.error:
            errors.append(f"{name!r} failed on {size} rows: {outcome.error}")
    if errors:
        warn(errors[0])
    index = pd.MultiIndex.from_product([label_index(models), sizes], names=["model", "n_train"])
    means = pd.DataFrame(rows).to_numpy().reshape(len(index), folds, -1).mean(axis=1)
    return pd.DataFrame(means, index, list(METRICS))
