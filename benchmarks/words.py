"""Naive Bayes on sparse word counts, against scikit-learn's MultinomialNB."""

import numpy as np
from common import report, timed_in_turn
from scipy import sparse
from sklearn.naive_bayes import MultinomialNB

import pgm_bayes as pb

N_ROWS, N_WORDS, N_CLASSES = 10_000, 20_000, 20


def word_counts(words_per_row):
    """Words follow Zipf's law, and a tenth of each row's come in its class's own order."""
    rng = np.random.default_rng(0)
    y = rng.integers(N_CLASSES, size=N_ROWS)
    shares = 1 / np.arange(10, N_WORDS + 10)
    words = rng.choice(N_WORDS, N_ROWS * words_per_row, p=shares / shares.sum())
    rows = np.arange(N_ROWS).repeat(words_per_row)
    shifts = y[rows] * (N_WORDS // N_CLASSES) * (rng.random(len(rows)) < 0.1)
    cells = rows.astype(np.int32), ((words + shifts) % N_WORDS).astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), np.int64), cells), (N_ROWS, N_WORDS)), y


def measure(words_per_row):
    X, y = word_counts(words_per_row)
    smoothed_prior = (np.bincount(y) + 1) / (N_ROWS + N_CLASSES)
    (ours, our_answers), (theirs, their_answers) = timed_in_turn(
        [
            lambda: pb.NaiveBayes().fit(X, y).predict_proba(X),
            lambda: MultinomialNB(class_prior=smoothed_prior).fit(X, y).predict_proba(X),
        ]
    )
    np.testing.assert_allclose(our_answers, their_answers, atol=1e-9)
    return {
        "Words a row": words_per_row,
        "NaiveBayes, s": ours,
        "MultinomialNB, s": theirs,
        "Our time over theirs": ours / theirs,
    }


if __name__ == "__main__":
    report(
        f"Fit plus predict_proba, {N_ROWS:,} × {N_WORDS:,} sparse counts, {N_CLASSES} classes",
        [measure(words_per_row) for words_per_row in (20, 100, 500)],
    )
