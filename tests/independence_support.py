"""Columns of many kinds, and tables in which two of them are independent given the rest."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

import pgm_bayes as pb


def label(score, rng, shares):
    """A softmax of a score, in which odd states rise with it and even ones fall."""
    slopes = np.arange(len(shares)) % 2 * 1.5
    logits = np.log(shares) + np.outer(score, slopes)
    states = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return pd.Categorical.from_codes(states, [f"s{state}" for state in range(len(shares))])


def noisy(score, rng):
    return (score + rng.normal(size=len(score))) / np.sqrt(1 + score.var())


# Each makes a column that depends on a score.
KINDS = {
    "normal": noisy,
    "skewed": lambda score, rng: np.exp(1.5 * noisy(score, rng)),
    "heavy-tailed": lambda score, rng: score + rng.standard_t(1.5, len(score)),
    "mostly zero": lambda score, rng: np.maximum(noisy(score, rng) - 1.28, 0),
    "ordered": lambda score, rng: np.digitize(ndtr(noisy(score, rng)), [0.05, 0.15, 0.4, 0.6, 0.9]),
    "coin": lambda score, rng: label(score, rng, [0.5, 0.5]),
    "rare labels": lambda score, rng: label(score, rng, [0.6, 0.3, 0.08, 0.01, 0.005, 0.005]),
}


def no_cause(rng, n_rows):
    return {}, np.zeros(n_rows)


def a_number(rng, n_rows):
    z = rng.normal(size=n_rows)
    return {"z": np.exp(z)}, 1.5 * z


def a_bend(rng, n_rows):
    z = rng.normal(size=n_rows)
    return {"z": z}, 2 * np.abs(z) - 1.6


def labels(rng, n_rows):
    z, w = rng.integers(4, size=(2, n_rows))
    effects = rng.normal(size=(4, 4))
    return {"z": pd.Categorical(z), "w": pd.Categorical(w)}, effects[z, w]


def a_mix(rng, n_rows):
    z, w = rng.normal(size=(2, n_rows))
    group = rng.integers(3, size=n_rows)
    return {"z": z, "w": w, "group": pd.Categorical(group)}, z + np.tanh(2 * w) + group - 1


def a_product(rng, n_rows):
    z, w = rng.normal(size=(2, n_rows))
    return {"z": z, "w": w}, z + z * w


# Each gives the columns to condition on, and the score that they pass to both tested columns.
CAUSES = {
    "nothing": no_cause,
    "a number": a_number,
    "a bend": a_bend,
    "labels": labels,
    "a mix": a_mix,
    "a product": a_product,
}


def p_value(first, second, cause, n_rows, rng, shared=0.0, **options):
    """Test two kinds of column in a new table. With `shared`, a hidden cause joins them."""
    given, score = CAUSES[cause](rng, n_rows)
    score = score + shared * rng.normal(size=n_rows)
    data = pd.DataFrame({"x": KINDS[first](score, rng), "y": KINDS[second](score, rng), **given})
    return pb.independence_test(data, "x", "y", list(given), **options).p_value
