"""The folds of a comparison repeat their warnings, and each kind is said once."""

import pytest
from sklearn.dummy import DummyClassifier

import pgm_bayes as pb
from pgm_bayes.errors import UnseenValuesWarning, warn
from tests.support import mixed_table, split


class Talkative(DummyClassifier):
    def fit(self, X, y):
        warn(f"Row {X.index[0]} has a new value.", UnseenValuesWarning)
        warn("Note: the first matter.")
        warn("Note: the second matter.")
        return super().fit(X, y)


def test_a_warning_is_told_by_its_class_and_not_by_its_first_words():
    with pytest.warns(pb.PgmBayesWarning):
        result = pb.compare({"talkative": Talkative()}, split(mixed_table()), 3, n_jobs=1)
    unseen, *notes = result.warnings
    assert "has a new value" in unseen
    assert notes == [
        f"Note: the {nth} matter. (On 'data', with 'talkative'.)" for nth in ("first", "second")
    ]
