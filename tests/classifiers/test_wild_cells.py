"""Under numeric="linear", a training cell far outside all the others counts as missing."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb

pytestmark = pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")


def shifted(n_rows, seed=0):
    """Four columns tell the class, and the last is noise."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, n_rows)
    return pd.DataFrame(rng.normal(np.outer(y, [1.5] * 4 + [0]))).add_prefix("x"), y


def with_cells(X, column, cells):
    X = X.copy()
    X.loc[3 : 2 + len(cells), column] = cells
    return X


X, Y = shifted(300)
NEW, TRUTH = shifted(1000, seed=1)


@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.SPODE, pb.TAN, pb.KDB, pb.AODE])
@pytest.mark.parametrize(
    ("column", "cells"), [("x4", [999999]), ("x0", [-999, 999999, 999999, 1e12])]
)
def test_wild_cells_give_the_model_of_blanks(kind, column, cells):
    model = kind(numeric="linear").fit(with_cells(X, column, cells), Y)
    blank = kind(numeric="linear").fit(with_cells(X, column, [np.nan] * len(cells)), Y)
    assert model.predict_proba(NEW) == approx(blank.predict_proba(NEW))
    assert model.score(NEW, TRUTH) > 0.91
    assert [name for name in X if "far outside" in model.schema_[name].reason] == [column]


def test_chunks_partitions_and_weights():
    wild = with_cells(X, "x4", [999999])
    expected = pb.NaiveBayes(numeric="linear").fit(wild, Y).predict_proba(NEW)
    first, second = slice(0, 150), slice(150, None)
    for chunks in ([first, second], [second, first]):
        model = pb.NaiveBayes(numeric="linear")
        for chunk in chunks:
            model.partial_fit(wild[chunk], Y[chunk])
        assert model.predict_proba(NEW) == approx(expected)
        assert "far outside" in model.schema_["x4"].reason
    table = dd.from_pandas(wild.assign(y=Y), npartitions=2)
    model = pb.NaiveBayes(numeric="linear").fit(table[list(X)], table["y"])
    assert model.predict_proba(NEW) == approx(expected)
    weights = np.random.default_rng(0).uniform(500, 1500, len(Y))
    assert pb.NaiveBayes(numeric="linear").fit(wild, Y, weights).score(NEW, TRUTH) > 0.91


def test_a_rare_class_that_lies_far_out_keeps_its_numbers():
    y = np.where(X.index.isin([3, 4, 5, 6]), 2, Y)
    fraud = with_cells(X, "x4", [900, 1000, 1100, 1200])
    model = pb.NaiveBayes(numeric="linear").fit(fraud, y)
    assert set(model.predict(NEW.assign(x4=1050.0))) == {2}


def test_a_long_tail_stays_whole():
    incomes = X.assign(x4=np.exp(1.5 * X["x4"]))
    linear = pb.NaiveBayes(numeric="linear").fit(incomes, Y)
    textbook = pb.NaiveBayes(numeric="gaussian").fit(incomes, Y)
    assert linear.predict_proba(incomes) == approx(textbook.predict_proba(incomes))
