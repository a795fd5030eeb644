"""`AutoClassifier` on 1,000,000 rows of 50 columns: the time and the peak memory of the process.

Give another number of rows to try that. The table's own memory is part of the peak.
"""

import resource
import sys
import time

import numpy as np
import pandas as pd
from common import report
from scipy.special import expit
from sklearn.metrics import log_loss

import pgm_bayes as pb


def table(n_rows, seed):
    """Forty numbers and ten labels; the class; and its true probability. A third of them matter."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(40, n_rows))
    codes = rng.integers(0, 12, (10, n_rows), np.int8)
    log_odds = np.sin(2 * numbers[:8]).sum(axis=0) / 2 + numbers[8] * numbers[9]
    log_odds += np.sign(numbers[10:13].prod(axis=0))
    log_odds += np.random.default_rng(0).normal(size=(12, 12))[codes[0], codes[1]]
    X = pd.DataFrame(numbers.T, copy=False).add_prefix("number ")
    for number, column in enumerate(codes):
        X[f"label {number}"] = pd.Categorical.from_codes(column, list("abcdefghijkl"))
    truth = expit(log_odds)
    return X, rng.random(n_rows) < truth, truth


if __name__ == "__main__":
    n_rows = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    new, classes, truth = table(20_000, 2)
    pb.AutoClassifier().fit(new.iloc[:1000, 8:10], classes[:1000])  # Loads the kernels.
    X, y, _ = table(n_rows, 1)
    started, cpu_started = time.perf_counter(), time.process_time()
    model = pb.AutoClassifier().fit(X, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    row = {
        "Rows": f"{n_rows:,}",
        "Seconds": time.perf_counter() - started,
        "CPU, s": time.process_time() - cpu_started,
        "Peak, MB": peak / (2**20 if sys.platform == "darwin" else 2**10),
        "Log loss": log_loss(classes, model.predict_proba(new)),
        "Of the truth": log_loss(classes, truth),
    }
    report("A tall table", [row])
