"""`compare`: cross-validating any classifiers on shared folds."""

import itertools
import json
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.data.cells import factorize, label_index, sorted_labels
from pgm_bayes.data.classes import as_labels
from pgm_bayes.data.frames import as_frame, has_names
from pgm_bayes.errors import PgmBayesError, check_number, shown, warn
from pgm_bayes.experiments.comparison import Comparison
from pgm_bayes.experiments.folds import Dataset, Outcome, measures, run_fold, splits
from pgm_bayes.experiments.store import Store, data_digest, model_digest
from pgm_bayes.experiments.text_tables import SUFFIXES
from pgm_bayes.io.tables.write_csv import write_csv
from pgm_bayes.runtime.arrays import Array, generator
from pgm_bayes.runtime.atomic_write import PathLike, write_whole
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import thread_count


@dataclass
class _Task:
    dataset: Hashable
    model: Hashable
    repeat: int
    fold: int
    train: Array
    test: Array
    data: Dataset
    path: Path | None


def compare(
    models: Any,
    datasets: Any,
    folds: int = 5,
    *,
    repeats: int = 1,
    random_state: Any = 0,
    n_jobs: int | None = 1,
    output: PathLike | None = None,
) -> Comparison:
    """Cross-validate classifiers on the same stratified folds of one or more data sets.

    A model that fails on a data set gets a warning and NaN there, and the rest go on.

    Parameters
    ----------
    models : dict or list of scikit-learn classifiers
    datasets : dict of (X, y), or one (X, y)
    folds, repeats : int
    random_state : int
        Repeat r uses ``StratifiedKFold(folds, shuffle=True, random_state=random_state + r)``.
    n_jobs : int, optional
        Processes that run folds side by side. With 1, each model may use its own threads.
    output : path, optional
        A folder for the results. Each fold is kept as it finishes, so a run that was stopped
        resumes; a fold is reused only for the same data, model, settings and versions.

    Returns
    -------
    Comparison

    Raises
    ------
    PgmBayesError
        If a model is not an estimator, or a data set is not a pair or has fewer rows than folds.

    Examples
    --------
    >>> data = pb.examples.wine()
    >>> X, y = data.drop(columns="cultivar"), data["cultivar"]
    >>> result = pb.compare({"naive": pb.NaiveBayes(), "tan": pb.TAN()}, {"wine": (X, y)})
    >>> bool((result.summary()["accuracy"] > 0.9).all())
    True
    """
    check_number("folds", folds, 2, whole=True)
    check_number("repeats", repeats, 1, whole=True)
    rng = generator(random_state)
    models = named_models(models)
    first = int(random_state if isinstance(random_state, int | np.integer) else rng.integers(2**31))
    seeds = [(first + repeat) % 2**32 for repeat in range(repeats)]
    store = Store(output)
    if not datasets:
        raise PgmBayesError("There is no data set to compare on.")
    pairs = datasets if isinstance(datasets, Mapping) else {"data": datasets}
    data = {name: as_dataset(name, pair) for name, pair in pairs.items()}
    digests: dict[Hashable, str | None] = {}
    if output is not None:
        for name, model in models.items():
            digests[name] = model_digest(model)
            if digests[name] is None:
                problem = f"The settings of {shown(name)} cannot be hashed"
                warn(f"{problem}, so its folds are not kept for resuming.")
    tasks = []
    for name, dataset in data.items():
        digest = "" if output is None else data_digest(dataset.X, dataset.y)
        by_repeat = [splits(dataset.truth, folds, seed) for seed in seeds]
        for model, repeat, fold in itertools.product(models, range(repeats), range(folds)):
            train, test = by_repeat[repeat][fold]
            path = store.path(digest, digests.get(model), test)
            tasks.append(_Task(name, model, repeat, fold, train, test, dataset, path))
    outcomes = dict(progress(_outcomes(tasks, models, store, n_jobs), "Folds", len(tasks)))
    result = _assemble([(task, outcomes[at]) for at, task in enumerate(tasks)])
    described = {str(name): " ".join(repr(model).split()) for name, model in models.items()}
    result.settings = {
        "folds": int(folds),
        "seeds": seeds,
        "models": described,
        "versions": store.versions,
    }
    if output is not None:
        _write_results(result, Path(output))
    return result


def _write_results(result: Comparison, folder: Path) -> None:
    write_whole(folder / "settings.json", json.dumps(result.settings, indent=1).encode())
    write_csv([result], folder / "folds.csv")
    write_csv([result.summary().reset_index()], folder / "summary.csv")
    for form in ("markdown", "latex"):
        text = result.format_table("accuracy", form)
        write_whole(folder / f"accuracy.{SUFFIXES[form]}", text.encode())


def named_models(models: Any) -> dict[Hashable, Any]:
    """Models by name. Those in a list are named by their repr."""
    if not isinstance(models, Mapping):
        models = list(models) if isinstance(models, list | tuple) else [models]
        names = [" ".join(repr(model).split()).removesuffix("()") for model in models]
        if len(set(names)) < len(names):
            raise PgmBayesError("Two of the models are alike. Pass a dict to name them.")
        models = dict(zip(names, models))
    if not models:
        raise PgmBayesError("There is no model to compare.")
    for name, model in models.items():
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
            raise PgmBayesError(f"The model {shown(name)} must be an estimator, such as pb.TAN().")
    return dict(models)


def as_dataset(name: Hashable, pair: Any) -> Dataset:
    """Check an (X, y) pair, and set aside the rows that have no class."""
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise PgmBayesError(f"The data set {shown(name)} must be a pair (X, y).")
    X = as_frame(pair[0]) if has_names(pair[0]) or not hasattr(pair[0], "shape") else pair[0]
    y = as_labels(pair[1], X.shape[0], "compare")
    y = y.set_axis(X.index if isinstance(X, pd.DataFrame) else range(len(y)))
    if y.hasnans:
        warn(f"{y.isna().sum():,} row(s) of {shown(name)} have no class and are left out.")
        known = y.notna().to_numpy()
        X, y = X[known], y[known]
    codes, labels = factorize(y)
    classes = sorted_labels(labels[code] for code in np.unique(codes))
    place = {label: at for at, label in enumerate(classes)}
    return Dataset(X, y, classes, np.array([place.get(label, -1) for label in labels], int)[codes])


def _outcomes(
    tasks: list[_Task], models: dict[Hashable, Any], store: Store, n_jobs: int | None
) -> Iterator[tuple[int, Outcome]]:
    waiting = []
    for at, task in enumerate(tasks):
        if (kept := store.get(task.path)) is None:
            waiting.append(at)
        else:
            yield at, kept
    workers = min(thread_count(n_jobs), max(1, len(waiting)))
    if workers > 1:  # The cores are taken already.
        models = {name: _single_threaded(model) for name, model in models.items()}
    jobs = (delayed(_run)(at, tasks[at], models[tasks[at].model]) for at in waiting)
    for at, outcome in Parallel(workers, return_as="generator_unordered", batch_size=1)(jobs):
        store.put(tasks[at].path, outcome)
        yield at, outcome


def _single_threaded(model: Any) -> Any:
    if isinstance(model, BayesClassifier):
        return clone(model).set_params(n_jobs=model.n_jobs or 1)
    return model


def _run(at: int, task: _Task, model: Any) -> tuple[int, Outcome]:
    return at, run_fold(model, task.data, task.train, task.test)


def _assemble(done: list[tuple[_Task, Outcome]]) -> Comparison:
    remarks: dict[str, str] = {}
    rows, probabilities, predictions = [], {}, {}
    for key, group in itertools.groupby(done, lambda pair: (pair[0].dataset, pair[0].model)):
        parts = list(group)
        dataset = parts[0][0].data
        n_repeats = parts[-1][0].repeat + 1
        n_rows = len(dataset.truth)
        values = np.empty((n_repeats * n_rows, len(dataset.classes)))
        predicted, fold = np.empty((2, len(values)), int)
        for task, outcome in parts:
            at = task.repeat * n_rows + task.test
            values[at] = outcome.probabilities
            predicted[at] = outcome.predicted
            fold[at] = task.fold
            rows.append(
                {"dataset": task.dataset, "model": task.model}
                | {"repeat": task.repeat, "fold": task.fold}
                | {"n_train": len(task.train), "n_test": len(task.test)}
                | measures(dataset.truth[task.test], outcome.predicted, outcome.probabilities)
                | {"fit_seconds": outcome.fit_seconds, "predict_seconds": outcome.predict_seconds}
                | {"error": outcome.error}
            )
            # Folds repeat one another's warnings with other details: one of each kind is enough.
            for message in outcome.warnings:
                remarks.setdefault(message.partition(":")[0], message)
        if errors := [outcome.error for _, outcome in parts if outcome.error]:
            warn(f"{shown(key[1])} failed on {len(errors)} fold(s) of {shown(key[0])}: {errors[0]}")
        row_labels = dataset.y.index.to_flat_index()[np.tile(np.arange(n_rows), n_repeats)]
        repeats = np.repeat(range(n_repeats), n_rows)
        index = pd.MultiIndex.from_arrays([repeats, row_labels], names=["repeat", "row"])
        labels = label_index([*dataset.classes, None]).to_numpy(object)
        probabilities[key] = pd.DataFrame(values, index, label_index(dataset.classes))
        true = np.tile(labels[dataset.truth], n_repeats)
        columns = {"fold": fold, "true": true, "predicted": labels[predicted]}
        predictions[key] = pd.DataFrame(columns, index).infer_objects()
    for message in remarks.values():
        warn(message)
    result = Comparison(rows)
    result.probabilities = probabilities
    result.predictions = predictions
    return result
