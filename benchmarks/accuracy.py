"""Our classifiers beside logistic regression, a forest and gradient boosting, on one thread each.

Name "everyday" or "uci" for one collection, and then any models to run those alone.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from common import data_path, report
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import pgm_bayes as pb
from pgm_bayes.experiments.baseline import RawTable, forest, logistic

# Leading columns that are identifiers, or that give the split away.
SKIPPED = {"splice": 1, "zoo": 1, "vowel": 2}
MEASURES = ["accuracy", "brier", "log_loss"]


class CatBoost(ClassifierMixin, BaseEstimator):
    """With its default settings, and labels as categorical features."""

    def fit(self, X, y):
        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        self.model_ = CatBoostClassifier(thread_count=1, verbose=0, allow_writing_files=False)
        self.model_.fit(self._coded(X), codes, cat_features=list(X.select_dtypes("category")))
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(self._coded(X), thread_count=1)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _coded(self, X):
        return X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})


COUNTED = (pb.NaiveBayes, pb.SPODE, pb.TAN, pb.AODE, pb.KDB, pb.NetworkClassifier)
MODELS = {
    "AutoClassifier": pb.AutoClassifier(n_jobs=1),
    "Trained star": pb.NaiveBayes(training="discriminative", n_jobs=1),
    "NetworkEnsemble": pb.NetworkEnsemble(n_jobs=1),
    **{kind.__name__: kind(n_jobs=1) for kind in COUNTED},
    "Logistic regression": logistic(),
    "Random forest": forest(n_jobs=1),
    "LightGBM": make_pipeline(RawTable(), LGBMClassifier(n_jobs=1, verbose=-1)),
    "CatBoost": make_pipeline(RawTable(), CatBoost()),
}


def datasets(collection):
    found = {}
    for path in sorted(data_path(collection).glob("*.*")):
        table = pb.read_table(path).iloc[:, SKIPPED.get(path.stem, 0) :]
        found[path.stem] = table.iloc[:, :-1], table.iloc[:, -1]
    return found


def measure(model, tables):
    """The measures of each table's pooled folds, and the CPU seconds of all."""
    pb.compare(
        [model], (pb.examples.iris().iloc[:, :4], pb.examples.iris()["species"])
    )  # Compiles.
    started = time.process_time()
    result = pb.compare([model], tables)
    assert not result["error"].any(), result["error"].unique()
    return result.summary()[MEASURES].droplevel("model"), time.process_time() - started


def means(scores):
    return " / ".join(f"{mean:.4f}" for mean in scores.mean())


def record(gaps):
    """Wins, draws and losses. A gap under 0.002 is a draw."""
    return f"{(gaps > 0.002).sum()}/{(gaps.abs() <= 0.002).sum()}/{(gaps < -0.002).sum()}"


def run(collection, names):
    tables = datasets(collection)
    # CatBoost would take hours on the UCI sets that have many classes.
    names = names or [name for name in MODELS if (collection, name) != ("uci", "CatBoost")]
    results = {name: measure(MODELS[name], tables) for name in names}
    first = results[names[0]][0]
    rows = [
        {
            "Model": name,
            "All": means(scores),
            "Tables 2, 4, 6, …": means(scores[1::2]),
            f"{names[0]} against it, accuracy": record(first["accuracy"] - scores["accuracy"]),
            "Log loss": record(scores["log_loss"] - first["log_loss"]),
            "CPU, s": seconds,
        }
        for name, (scores, seconds) in results.items()
    ]
    report(f"{collection}: accuracy / Brier / log loss", rows)
    losses = pd.DataFrame({name: scores["log_loss"] for name, (scores, _) in results.items()})
    report("Log loss by table", losses.reset_index().to_dict("records"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for collection in sys.argv[1:2] or ("everyday", "uci"):
            run(collection, sys.argv[2:])
