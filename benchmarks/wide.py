"""Time and memory of a fit on 90 rows of many numeric columns, as in gene expression."""

import json
import time

import numpy as np
import pandas as pd
from common import peak_megabytes, report, rows_from_process

import pgm_bayes as pb


def table(n_columns):
    """Columns share 20 hidden factors, and one in twenty also shifts with the class."""
    rng = np.random.default_rng(0)
    y = np.arange(180) % 3
    factors = rng.normal(size=(len(y), 20))[:, rng.integers(20, size=n_columns)]
    shifts = rng.normal(size=(3, n_columns)) * (rng.random(n_columns) < 0.05)
    X = pd.DataFrame(factors + shifts[y] + rng.normal(size=factors.shape)).add_prefix("gene")
    return X[:90], y[:90], X[90:], y[90:]


def measure(name, n_columns):
    kind = getattr(pb, name)
    kind().fit(*table(100)[:2])  # Loads the kernels.
    X, y, other_X, other_y = table(n_columns)
    started = time.perf_counter()
    model = kind().fit(X, y)
    row = {"Model": name, "Columns": f"{n_columns:,}", "Fit, s": time.perf_counter() - started}
    row["Accuracy on 90 other rows"] = model.score(other_X, other_y)
    print(json.dumps(row | {"Peak of the process, MB": peak_megabytes()}))


if __name__ == "__main__":
    report(
        "90 rows of numbers, three classes",
        [
            row
            for name in ("TAN", "NetworkEnsemble", "AutoClassifier")
            for n_columns in (1500, 15_000)
            for row in rows_from_process(measure, name, n_columns)
        ],
    )
