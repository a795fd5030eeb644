"""Wide tables take plans that keep no matrix of all pairs. They must give the same models."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import pgm_bayes as pb
from pgm_bayes.learning.search import chow_liu
from pgm_bayes.learning.selection import ensemble_members as members
from pgm_bayes.learning.selection import k_dependence
from tests.support import random_network, split, with_holes

MODELS = [
    pb.TAN(),
    pb.TAN(criterion="bic"),
    pb.TAN(root="n7", missing="state"),
    pb.KDB(),
    pb.NetworkEnsemble(4),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("seed", range(2))
def test_the_plans_for_wide_tables_change_no_result(monkeypatch, model, seed):
    X, y = split(random_network(seed, 25, least_states=2).sample(400, 0))
    X = with_holes(X, 0.05).assign(twin=X["n3"], flat="a")
    arcs, expected = [list(g.edges) for g in model.fit(X, y).graphs_], model.predict_proba(X)
    monkeypatch.setattr(chow_liu, "_MOST_STORED", 0)
    monkeypatch.setattr(members, "_MOST_RELATED", 0)
    monkeypatch.setattr(k_dependence, "_GAIN_CELLS", 100)
    assert [list(g.edges) for g in model.fit(X, y).graphs_] == arcs
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-12)


def test_a_wide_tan_needs_less_memory_than_one_matrix_of_pairs(monkeypatch):
    monkeypatch.setattr("pgm_bayes.counting.counter._REMEMBERED_CELLS", 0)
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(2, size=(30, 2500))), rng.integers(2, size=30)
    pb.TAN().fit(X.iloc[:, :5], y)
    tracemalloc.start()
    pb.TAN(smoothing="laplace").fit(X, y)  # The default would repeat the same search on folds.
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2500**2
