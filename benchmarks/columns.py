"""How the time of trained naive Bayes, and of a search with a hidden node, grows with the columns."""

import numpy as np
import pandas as pd
from common import report, timed_in_turn

import pgm_bayes as pb

N_ROWS = 1000


def training(n_columns):
    """The class is the sign of a noisy sum of the first five numbers."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, n_columns))
    y = X[:, :5].sum(axis=1) + rng.normal(size=N_ROWS) > 0
    return lambda: pb.NaiveBayes(training="discriminative").fit(X, y)


def searching(n_columns):
    """Columns of three labels, which are independent given a hidden node of three states."""
    rng = np.random.default_rng(0)
    hidden = rng.integers(3, size=N_ROWS)
    tables = rng.dirichlet([2, 2, 2], (n_columns, 3))
    codes = (rng.random((n_columns, N_ROWS, 1)) > tables[:, hidden, :2].cumsum(axis=2)).sum(axis=2)
    data = pd.DataFrame(codes.T).add_prefix("x").astype("category")
    return lambda: pb.hill_climb(data, hidden={"z": 3})


def measure(name, make, n_columns):
    (narrow, _), (wide, _) = timed_in_turn([make(n_columns), make(10 * n_columns)], 1)
    return {
        "Job": name,
        "Columns": f"{n_columns} and {10 * n_columns}",
        "Narrow, s": narrow,
        "Wide, s": wide,
        "Ratio": wide / narrow,
    }


if __name__ == "__main__":
    jobs = {"Trained naive Bayes": training, "Hill climbing with a hidden node": searching}
    report(
        f"Ten times the columns, {N_ROWS:,} rows",
        [measure(name, make, n_columns) for name, make in jobs.items() for n_columns in (10, 40)],
    )
