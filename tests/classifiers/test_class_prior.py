"""`class_prior=` changes every row's odds by one factor."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.support import EVERY_CLASSIFIER, mixed_table, split, with_holes

X, y = split(mixed_table(150))
y = y.where(y == y[0], "rest")
LOW, HIGH = sorted(y.unique())
RARE = {LOW: 0.99, HIGH: 0.01}
KINDS = [
    *EVERY_CLASSIFIER,
    partial(pb.TAN, training="discriminative"),
    partial(pb.TAN, numeric="linear"),
    partial(pb.NetworkClassifier, [("colour", "y"), ("size", "y"), ("y", "weight")]),
]


def log_odds(model):
    return np.diff(model.predict_log_proba(with_holes(X, 0.3))).ravel()


@pytest.mark.parametrize("kind", KINDS)
def test_posterior_odds_move_as_the_prior_odds_do(kind, tmp_path):
    pb.save(kind(class_prior=RARE).fit(X, y), tmp_path / "m.json")
    trained = ((y == HIGH).sum() + 1) / ((y == LOW).sum() + 1)
    shift = log_odds(pb.load(tmp_path / "m.json")) - log_odds(kind().fit(X, y))
    assert shift == approx(np.log(1 / 99 / trained))


def test_a_single_network_holds_the_prior_and_goes_on_learning():
    model = (
        pb.TAN(class_prior=RARE, numeric="gaussian")
        .fit(X[:100], y[:100])
        .partial_fit(X[100:], y[100:])
    )
    assert model.network_.query("y").to_dict() == approx(RARE)
    assert log_odds(model) == approx(
        log_odds(pb.TAN(class_prior=RARE, numeric="gaussian").fit(X, y))
    )
    assert pb.cross_check(model, X, y).agrees


@pytest.mark.parametrize(
    "form", [[0.5, 0.5], np.full(2, 0.5), pd.Series(0.5, [HIGH, LOW]), "uniform"]
)
def test_forms(form, tmp_path):
    pb.save(pb.NaiveBayes(class_prior=form).fit(X, y), tmp_path / "m.json")
    assert pb.load(tmp_path / "m.json").fit(X, y).network_.query("y").tolist() == approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({LOW: 1.0}, "no share"),
        ({**RARE, "other": 0}, "no class 'other'"),
        ([0.5, 0.6], "sum to 1"),
        ([1.5, -0.5], "at least 0"),
        ([np.nan, 1], "sum to 1"),
        ([1.0], "in the order"),
        (["a", "b"], "numbers"),
        ("balanced", "uniform"),
    ],
)
def test_a_bad_prior_is_refused(prior, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.NaiveBayes(class_prior=prior).fit(X, y)
