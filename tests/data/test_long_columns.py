"""Long columns take other routes than short ones, which must lead to the same place."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import pgm_bayes as pb
from pgm_bayes.data.placing import cuts_below
from pgm_bayes.data.tables.frames import column_major
from pgm_bayes.runtime import threads

FINITE = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(FINITE | st.floats(-1, 1), max_size=40, unique=True), st.lists(FINITE, min_size=1))
def test_numbers_are_placed_among_cuts_as_numpy_does(cuts, others):
    cuts = np.sort(cuts)
    with np.errstate(over="ignore"):
        near = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)]
    values = np.resize(np.r_[near, others], 20_000)
    np.testing.assert_equal(cuts_below(cuts, values), np.searchsorted(cuts, values))


@pytest.mark.parametrize("dtype", [float, np.float32, np.int8, bool])
def test_an_array_keeps_its_cells_when_laid_out_by_column(dtype):
    array = (np.random.default_rng(0).normal(size=(300_000, 4)) * 3).astype(dtype)[::-1, 1:]
    copied = column_major(array, 2)
    assert copied.flags.f_contiguous and copied.dtype == dtype
    assert (copied == array).all()


@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.TAN])
def test_threads_and_the_layout_of_an_array_change_no_answer(monkeypatch, kind):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=20_000)
    X = rng.normal(size=(len(y), 4)) + y[:, None]
    X[:, 0] **= 3
    X[rng.random(X.shape) < 0.05] = np.nan
    frame = pd.DataFrame(X)
    expected = kind(n_jobs=1).fit(frame, y).predict_proba(frame * 1.5)
    monkeypatch.setattr(threads, "_LONG_COLUMN", 1)
    np.testing.assert_equal(kind(n_jobs=2).fit(X, y).predict_proba(X * 1.5), expected)


def test_gaussian_leaves_give_scipys_densities_near_and_far():
    rng = np.random.default_rng(0)
    y = np.arange(1500) % 3
    X = rng.normal(size=(len(y), 4)) * [1, 1e-9, 1e9, 1] * (1 + y[:, None])
    new = X * rng.choice([1, 30, 1e4, np.nan], X.shape)
    model = pb.NaiveBayes(numeric="gaussian").fit(X, y)
    by_class = [norm(X[y == label].mean(0), X[y == label].std(0, ddof=1)) for label in range(3)]
    expected = np.transpose([np.nansum(normal.logpdf(new), axis=1) for normal in by_class])
    np.testing.assert_allclose(model.predict_joint_log_proba(new), expected - np.log(3), 1e-11)
