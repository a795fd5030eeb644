"""Every classifier, on an ordinary table that is disturbed in one way at a time.

Its log loss must stay within a margin of the undisturbed model's, and below the class prior's.
"""

import functools
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import pgm_bayes as pb
from tests.support import EVERY_CLASSIFIER

pytestmark = pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")
N_ROWS = 500


class Task(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    new: pd.DataFrame
    truth: np.ndarray
    weights: np.ndarray | None = None

    def with_column(self, name, values_of):
        """`values_of(X, rng)` gives the column, in training and then at prediction."""
        rng = np.random.default_rng(1)
        X, new = (table.assign(**{name: values_of(table, rng)}) for table in (self.X, self.new))
        return self._replace(X=X, new=new)


def patients(n_rows, rng):
    """A fifth are ill. The dose follows the age, and the rash the colour."""
    ill = (rng.random(n_rows) < 0.2).astype(int)
    age = 50 + 10 * ill + rng.normal(0, 10, n_rows)
    colour = np.where(rng.random(n_rows) < 0.4, ill, rng.integers(0, 3, n_rows))
    columns = {
        "age": age,
        "dose": 0.1 * age + rng.normal(ill, 1),
        "pulse": 70 + 10 * rng.normal(ill, 1),
        "colour": np.array(["red", "green", "blue"])[colour],
        "rash": rng.random(n_rows) < 0.15 + 0.3 * ill + 0.2 * (colour == 2),
    }
    return pd.DataFrame(columns), ill


def undisturbed():
    rng = np.random.default_rng(0)
    return Task(*patients(N_ROWS, rng), *patients(2000, rng))


def many_labels(task):
    return task.with_column(
        "region", lambda X, rng: [f"region {n}" for n in rng.integers(0, 51, len(X))]
    )


def one_wild_cell(task):
    task = task.with_column("noise", lambda X, rng: rng.normal(size=len(X)))
    task.X.loc[7, "noise"] = 999_999
    return task


def nearly_always_zero(task):
    task = task.with_column("noise", lambda X, rng: 0.0)
    task.X.loc[np.flatnonzero(task.y)[:2], "noise"] = [1.5, 2.5]
    return task


def heavy_tails(task):
    return task.with_column("noise", lambda X, rng: np.exp(rng.normal(0, 3, len(X))))


def outlier_in_training(task):
    return task._replace(X=task.X.assign(pulse=task.X["pulse"].mask(task.X.index == 7, 999_999)))


def outliers_at_prediction(task):
    return task._replace(new=task.new.assign(pulse=task.new["pulse"] * 10))


def holes_at_prediction(task):
    is_hole = np.random.default_rng(1).random(task.new.shape) < 0.3
    return task._replace(new=task.new.astype({"rash": object}).mask(is_hole))


def copied_column(task):
    return task.with_column("copy", lambda X, rng: X["pulse"])


def measured_flag(task):
    task = task.with_column("measured", lambda X, rng: rng.random(len(X)) < 0.8)
    return task.with_column("age", lambda X, rng: X["age"].where(X["measured"]))


def rare_classes(task):
    y = task.y.copy()
    y[:3] = [2, 3, 3]
    return task._replace(y=y)


def reweighted(task):
    """Like a survey's weights, these say nothing of the class, and sum to far more than the rows."""
    return task._replace(weights=np.random.default_rng(1).uniform(500, 1500, N_ROWS))


def other_units(task):
    task = task.with_column("age", lambda X, rng: X["age"] / 1000)
    return task.with_column("pulse", lambda X, rng: X["pulse"] * 60 + 1e4)


# The most that each may add to the log loss, which is about 0.3, against the prior's 0.5. Noise
# takes no information away. The last three count a column twice, or lose values.
MARGINS = {
    other_units: 0.005,
    many_labels: 0.02,
    one_wild_cell: 0.02,
    nearly_always_zero: 0.02,
    heavy_tails: 0.02,
    reweighted: 0.02,
    rare_classes: 0.03,
    outlier_in_training: 0.02,
    measured_flag: 0.02,
    copied_column: 0.05,
    outliers_at_prediction: 0.1,
    holes_at_prediction: 0.1,
}


def log_loss(kind, task):
    model = kind(8) if kind is pb.NetworkEnsemble else kind()
    probabilities = model.fit(task.X, task.y, task.weights).predict_proba(task.new)
    return -np.log(probabilities[np.arange(len(task.truth)), task.truth]).mean()


@functools.cache
def undisturbed_loss(kind):
    return log_loss(kind, undisturbed())


@pytest.mark.parametrize("kind", EVERY_CLASSIFIER)
@pytest.mark.parametrize("disturb", MARGINS)
def test_a_disturbance_costs_little(disturb, kind):
    task = disturb(undisturbed())
    loss = log_loss(kind, task)
    shares = np.bincount(task.y) / len(task.y)
    assert loss < -np.log(shares[task.truth]).mean()
    # BIC charges an arc for every class, however rare, so its search keeps fewer arcs.
    is_searched = (disturb, kind) == (rare_classes, pb.NetworkClassifier)
    assert loss <= undisturbed_loss(kind) + (0.07 if is_searched else MARGINS[disturb])
