"""Read column by column, a sparse matrix gives the model of its dense form."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

import pgm_bayes as pb
from tests.support import CLASSIFIERS, WITH_ENSEMBLE

pytestmark = pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")


def counts(n_rows=200):
    """Small counts, then fractions, holes, large counts, a column with no zero and an empty one."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, n_rows)
    X = rng.poisson(rng.random((3, 10))[y] ** 2).astype(float)
    X[:, 4] *= rng.normal(y + 1, 0.3)
    X[rng.random(n_rows) < 0.1, 3:5] = np.nan
    X[:, 6] *= rng.integers(1, 40, n_rows)
    X[:, 7] = rng.normal(1e6 + y, 1)
    X[:, 8] = 0
    return X, y


def assert_same(found, expected, X):
    assert dict(found.schema_) == dict(expected.schema_)
    joint = expected.predict_joint_log_proba(X)
    for rows in (X, sparse.csr_array(X)):
        assert found.predict_joint_log_proba(rows) == approx(joint, abs=1e-8)
    assert found.predict_joint_log_proba(sparse.csr_array(X[:1])) == approx(joint[:1], abs=1e-8)


@pytest.mark.parametrize("kind", WITH_ENSEMBLE)
@pytest.mark.parametrize(
    "options",
    [
        {"numeric": "bins", "missing": "state"},
        {"numeric": "gaussian", "ignore": [1], "categorical": [6]},
        {"missing": "em", "tol": 0.01, "continuous": [7]},
    ],
    ids=str,
)
def test_fit_and_predict(kind, options):
    X, y = counts()
    weights = np.arange(len(X)) % 3
    new = X.copy()
    new[::7, 0] = 77
    for each in (None, weights):
        found = kind(**options).fit(sparse.csr_matrix(X), y, each)
        assert_same(found, kind(**options).fit(X, y, each), new)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_partial_fit(kind):
    X, y = counts()
    found, expected = kind(continuous=[7]), kind(continuous=[7])
    for rows in (slice(20), slice(20, 21), slice(21, None)):
        found.partial_fit(sparse.csr_array(X[rows]), y[rows])
        expected.partial_fit(X[rows], y[rows])
    assert_same(found, expected, X)


@pytest.mark.parametrize("form", ["coo", "csc", "dok", "lil", "bsr"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_every_format_and_type(form, dtype):
    X, y = counts()
    X = X[:, :3].astype(dtype)
    weights = np.arange(len(X)) % 3
    found = pb.NaiveBayes(alpha=0, numeric="gaussian").fit(
        sparse.csr_array(X).asformat(form), y, weights
    )
    expected = pb.NaiveBayes(alpha=0, numeric="gaussian").fit(X, y, weights)
    assert_same(found, expected, X)
    assert repr(found.schema_[0].states) == repr(expected.schema_[0].states)


def test_repeated_and_zero_entries_are_added_and_the_matrix_is_unchanged():
    matrix = sparse.csc_array(([1, 1, 0, 3], [2, 2, 0, 1], [0, 4]), (6, 1))
    y = [0, 1] * 3
    for numeric in ("gaussian", "multinomial"):
        found, expected = (pb.NaiveBayes(numeric=numeric) for _ in range(2))
        assert_same(found.fit(matrix, y), expected.fit(matrix.toarray(), y), [[2], [0]])
    assert matrix.indices.tolist() == [2, 2, 0, 1]


def test_a_zero_far_from_a_gaussian_costs_no_precision():
    X, y = counts()
    model = pb.NaiveBayes().fit(X, y)
    X[:5, 7] = 0
    assert model.predict_proba(sparse.csr_array(X)) == approx(model.predict_proba(X), abs=1e-9)
    assert model.explain(sparse.csr_array(X[9:10])).headline() == model.explain(X[9]).headline()


def test_word_counts():
    texts = ["win cash now", "cash prize win", "lunch at noon", "noon meeting at work"]
    model = make_pipeline(CountVectorizer(), pb.NaiveBayes()).fit(texts, ["spam"] * 2 + ["ham"] * 2)
    assert model.predict(["win a prize", "meeting at noon"]).tolist() == ["spam", "ham"]


@pytest.mark.parametrize("numeric", ["gaussian", "multinomial"])
def test_the_matrix_is_never_made_dense(numeric):
    X = sparse.random(100_000, 1000, 1e-3, "csr", random_state=np.random.default_rng(0)).ceil()
    y = np.arange(100_000) % 2
    pb.NaiveBayes(numeric=numeric).fit(X[:50], y[:50]).predict(X[:50])
    tracemalloc.start()
    pb.NaiveBayes(numeric=numeric).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 1000


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr("pgm_bayes.learning.tables.counted.MAX_CELLS", 100)
    monkeypatch.setattr("pgm_bayes.learning.tables.counted.MAX_PAIRS", 100)
    for kind in (pb.TAN, pb.KDB, pb.NetworkClassifier):
        with pytest.raises(pb.TooLargeError, match="every pair of 11 columns"):
            kind().fit(*counts())
