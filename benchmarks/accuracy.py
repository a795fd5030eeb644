"""Our classifiers beside logistic regression, a forest and gradient boosting, on one thread each.

The peers' scores are read from peer_scores.csv, since CatBoost is slow. `--keep` measures the named
peers again, and writes them there:

    python benchmarks/accuracy.py large --keep CatBoost LightGBM
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import data_path, report
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import pgm_bayes as pb
from pgm_bayes.experiments.baseline import RawTable, forest, logistic

COLLECTIONS = ("large", "everyday", "uci")
PEER_SCORES = Path(__file__).with_name("peer_scores.csv")
# Leading columns that are identifiers, or that give the split away.
SKIPPED = {"splice": 1, "zoo": 1, "vowel": 2}
MEASURES = ["accuracy", "brier", "log_loss"]
LEAST_PROBABILITY = 1e-6


class CatBoost(ClassifierMixin, BaseEstimator):
    """With its default settings, and labels as categorical features."""

    def fit(self, X, y):
        from catboost import CatBoostClassifier

        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        self.model_ = CatBoostClassifier(thread_count=1, verbose=0, allow_writing_files=False)
        self.model_.fit(self._coded(X), codes, cat_features=list(X.select_dtypes("category")))
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(self._coded(X), thread_count=1)

    def _coded(self, X):
        return X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})


def lightgbm():
    from lightgbm import LGBMClassifier

    return make_pipeline(RawTable(), LGBMClassifier(n_jobs=1, verbose=-1))


COUNTED = (pb.NaiveBayes, pb.SPODE, pb.TAN, pb.AODE, pb.KDB, pb.NetworkClassifier)
MODELS = {
    "AutoClassifier": lambda: pb.AutoClassifier(n_jobs=1),
    "Trained star": lambda: pb.NaiveBayes(training="discriminative", n_jobs=1),
    "NetworkEnsemble": lambda: pb.NetworkEnsemble(n_jobs=1),
    **{kind.__name__: lambda kind=kind: kind(n_jobs=1) for kind in COUNTED},
    "Logistic regression": logistic,
    "Random forest": lambda: forest(n_jobs=1),
    "LightGBM": lightgbm,
    "CatBoost": lambda: make_pipeline(RawTable(), CatBoost()),
}
USUAL_MODELS = ["AutoClassifier", "Trained star", "TAN"]


def datasets(collection):
    tables = {}
    for path in sorted(data_path(collection).glob("*.*")):
        name = path.name.split(".")[0]
        table = pb.read_table(path).iloc[:, SKIPPED.get(name, 0) :]
        tables[name] = table.iloc[:, :-1], pd.factorize(table.iloc[:, -1].astype(str), sort=True)[0]
    return tables


def splits(collection, y):
    """A quarter of a large table is held out. The others have five stratified folds."""
    if collection == "large":
        return [train_test_split(np.arange(len(y)), test_size=0.25, random_state=0)]
    return StratifiedKFold(5, shuffle=True, random_state=0).split(y, y)


def table_scores(model, X, y, folds):
    """The measures of the pooled held-out rows, and the CPU seconds to fit and predict."""
    started = time.process_time()
    answers, truths = [], []
    for seen, held_out in folds:
        fitted = clone(model).fit(X.iloc[seen], y[seen])
        answer = np.zeros((len(held_out), y.max() + 1))
        answer[:, fitted.classes_] = fitted.predict_proba(X.iloc[held_out])
        answers.append(answer)
        truths.append(y[held_out])
    answer, truth = np.concatenate(answers), np.concatenate(truths)
    is_true = truth[:, None] == np.arange(answer.shape[1])
    return {
        "accuracy": (answer.argmax(axis=1) == truth).mean(),
        "brier": ((answer - is_true) ** 2).sum(axis=1).mean(),
        "log_loss": -np.log(answer[is_true].clip(LEAST_PROBABILITY)).mean(),
        "seconds": time.process_time() - started,
    }


def measure(model, collection, tables):
    """A row of scores for each table."""
    if isinstance(model, pb.BayesClassifier):  # Loading the kernels is not timed.
        X, y = next(iter(tables.values()))
        clone(model).fit(X[:1000], y[:1000]).predict_proba(X[:10])
    scores = {
        name: table_scores(model, X, y, splits(collection, y)) for name, (X, y) in tables.items()
    }
    return pd.DataFrame.from_dict(scores, "index").rename_axis("table")


def kept_scores():
    """By collection and model."""
    if not PEER_SCORES.exists():
        return {}
    groups = pd.read_csv(PEER_SCORES, index_col="table").groupby(["collection", "model"])
    return {key: scores[[*MEASURES, "seconds"]] for key, scores in groups}


def keep(collection, name, scores):
    kept = kept_scores() | {(collection, name): scores}
    pd.concat(kept, names=["collection", "model"]).round(4).to_csv(PEER_SCORES)


def means(scores):
    return " / ".join(f"{mean:.4f}" for mean in scores[MEASURES].mean())


def record(gaps):
    """Wins, draws and losses. A gap under 0.002 is a draw."""
    return f"{(gaps > 0.002).sum()}/{(gaps.abs() <= 0.002).sum()}/{(gaps < -0.002).sum()}"


def show(collection, results):
    first_name, first = next(iter(results.items()))
    rows = [
        {
            "Model": name,
            "All": means(scores),
            "Tables 2, 4, 6, …": means(scores.loc[first.index[1::2]]),
            f"{first_name} against it, accuracy": record(first["accuracy"] - scores["accuracy"]),
            "Log loss": record(scores["log_loss"] - first["log_loss"]),
            "Worst ratio of log losses": f"{(first['log_loss'] / scores['log_loss']).max():.3f}",
            "CPU, s": scores["seconds"].sum(min_count=1),
        }
        for name, scores in results.items()
    ]
    report(f"{collection}: accuracy / Brier / log loss", rows)
    losses = pd.DataFrame({name: scores["log_loss"] for name, scores in results.items()})
    report("Log loss by table", losses.map("{:.4f}".format).reset_index().to_dict("records"))


def run(collection, names, should_keep):
    tables = datasets(collection)
    results = {name: measure(MODELS[name](), collection, tables) for name in names}
    if should_keep:
        for name, scores in results.items():
            keep(collection, name, scores)
    for (kept_collection, name), scores in kept_scores().items():
        if kept_collection == collection:
            results.setdefault(name, scores)
    show(collection, results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", nargs="?", choices=COLLECTIONS, help="the default is all")
    parser.add_argument("models", nargs="*", help=f"any of: {', '.join(MODELS)}")
    parser.add_argument("--keep", action="store_true", help="write the scores to peer_scores.csv")
    arguments = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for collection in [arguments.collection] if arguments.collection else COLLECTIONS:
            run(collection, arguments.models or USUAL_MODELS, arguments.keep)
