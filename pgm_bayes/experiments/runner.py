"""`compare`: cross-validating any classifiers on shared folds."""

import json
import sys
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from sklearn.base import clone

from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.errors import PgmBayesError, listed
from pgm_bayes.experiments.assembly import Task, assemble
from pgm_bayes.experiments.comparison import Comparison
from pgm_bayes.experiments.folds import Outcome, run_fold
from pgm_bayes.experiments.inputs import as_dataset, named_models, own_costs
from pgm_bayes.experiments.measures import Measures, chosen_metrics
from pgm_bayes.experiments.names import one_line
from pgm_bayes.experiments.report import report_html
from pgm_bayes.experiments.splitting import Splitting
from pgm_bayes.experiments.store import Store, data_digest, model_digest
from pgm_bayes.experiments.text_tables import SUFFIXES
from pgm_bayes.io.tables.write_csv import write_csv
from pgm_bayes.runtime.atomic_write import PathLike, write_whole
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import thread_count


def compare(
    models: Any,
    datasets: Any,
    folds: Any = 5,
    *,
    repeats: int = 1,
    groups: Any = None,
    metrics: Any = None,
    positive: Hashable | None = None,
    costs: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = 1,
    output: PathLike | None = None,
    reuse: bool = True,
) -> Comparison:
    """Cross-validate classifiers on the same folds of one or more data sets.

    A model that fails on a data set gets a warning and NaN there, and the rest go on.

    Parameters
    ----------
    models : dict or list
        scikit-learn classifiers, or names: ours, such as "tan" and "auto"; and the baselines
        "majority", "logistic", "boosting" and "forest", which take the same raw table.
    datasets : dict of (X, y), or one (X, y)
    folds : int, scikit-learn splitter, or list of (train, test)
        A number gives shuffled, stratified folds.
    repeats : int
    groups : array-like or column name, or a dict of them by data set
        Rows of one group never fall on both sides. A column that is named here is no attribute.
    metrics : list or dict, optional
        Beside "accuracy", "log_loss", "brier" and "auc": "recall", "precision", "f1",
        "balanced_accuracy", "average_precision", "mcc", "calibration_error", "cost", or a function
        as in ``sklearn.metrics``. The first is the default of the result's methods.
    positive : hashable, optional
        The class that recall and the like are of. Of two classes, the default is 1 or True, or else
        the rarer. Of more, each class is taken in turn, and the mean is given.
    costs : array-like, DataFrame or dict, optional
        As in `BayesClassifier`. Every model that gives probabilities then decides by them.
    random_state : int
        Repeat r uses ``StratifiedKFold(folds, shuffle=True, random_state=random_state + r)``.
    n_jobs : int, optional
        Processes that run folds side by side. With 1, each model may use its own threads.
    output : path, optional
        A folder for the results and ``report.html``. Each fold is kept as it finishes, so a run that
        was stopped resumes; a fold is reused only for the same rows, settings, code and versions.
    reuse : bool
        False runs every fold afresh.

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
    splitting = Splitting.of(folds, repeats, random_state)
    models = named_models(models, splitting.seeds[0])
    if not datasets:
        raise PgmBayesError("There is no data set to compare on.")
    pairs = datasets if isinstance(datasets, Mapping) else {"data": datasets}
    data = {name: as_dataset(name, pair, groups) for name, pair in pairs.items()}
    chosen = chosen_metrics(metrics if metrics is not None or costs is None else "cost")
    losses = own_costs(models) if costs is None and "cost" in chosen else costs
    measures = {
        name: Measures.of(chosen, each.classes, each.truth, positive, losses)
        for name, each in data.items()
    }
    store = Store(output, reuse)
    digests = _model_digests(models) if output is not None else {}
    tasks = []
    for name, dataset in data.items():
        digest = "" if output is None else data_digest(dataset)
        splits = splitting.splits(dataset.X, dataset.truth, dataset.group)
        for model in models:
            for split in splits:
                path = store.path(digest, digests.get(model), split)
                tasks.append(Task(name, model, split, dataset, path))
    outcomes = {at: kept for at, task in enumerate(tasks) if (kept := store.get(task.path))}
    if n_reused := len(outcomes):
        print(f"Reused {n_reused:,} of {len(tasks):,} folds from {output}.", file=sys.stderr)
    waiting = {at: task for at, task in enumerate(tasks) if at not in outcomes}
    outcomes.update(progress(_outcomes(waiting, models, store, n_jobs), "Folds", len(waiting)))
    result = assemble(
        [(task, outcomes[at]) for at, task in enumerate(tasks)], measures, costs is not None
    )
    result.settings = splitting.settings([task.split for task in tasks]) | {
        "grouped": groups is not None,
        "metrics": list(chosen),
        "decided_by_costs": costs is not None,
        "models": {str(name): one_line(model) for name, model in models.items()},
        "versions": store.versions,
        "reused_folds": n_reused,
    }
    if output is not None:
        _write_results(result, Path(output))
    return result


def _model_digests(models: Mapping[Hashable, Any]) -> dict[Hashable, str | None]:
    digests = {name: model_digest(model) for name, model in models.items()}
    never_kept = [name for name, digest in digests.items() if digest is None]
    if never_kept:
        print(
            f"The folds of {listed(never_kept)} are not kept: "
            "only installed code can be seen to be unchanged.",
            file=sys.stderr,
        )
    return digests


def _write_results(result: Comparison, folder: Path) -> None:
    write_whole(folder / "settings.json", json.dumps(result.settings, indent=1).encode())
    write_csv([result], folder / "folds.csv")
    write_csv([result.summary().reset_index()], folder / "summary.csv")
    for form in ("markdown", "latex"):
        text = result.format_table("accuracy", form)
        write_whole(folder / f"accuracy.{SUFFIXES[form]}", text.encode())
    write_whole(folder / "report.html", report_html(result).encode("utf-8", "backslashreplace"))


def _outcomes(
    tasks: dict[int, Task], models: dict[Hashable, Any], store: Store, n_jobs: int | None
) -> Iterator[tuple[int, Outcome]]:
    workers = min(thread_count(n_jobs), max(1, len(tasks)))
    if workers > 1:  # The cores are taken already.
        models = {name: _single_threaded(model) for name, model in models.items()}
    jobs = (delayed(_run)(at, task, models[task.model]) for at, task in tasks.items())
    for at, outcome in Parallel(workers, return_as="generator_unordered", batch_size=1)(jobs):
        store.put(tasks[at].path, outcome)
        yield at, outcome


def _single_threaded(model: Any) -> Any:
    if isinstance(model, BayesClassifier):
        return clone(model).set_params(n_jobs=model.n_jobs or 1)
    return model


def _run(at: int, task: Task, model: Any) -> tuple[int, Outcome]:
    repeat, fold, train, test = task.split
    return at, run_fold(model, task.data, train, test, describe=not (repeat or fold))
