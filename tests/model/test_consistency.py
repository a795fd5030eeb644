"""A network's graph, tables and scores cannot come apart."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.support import assert_same_model, mixed_table, split, with_holes


def strengths(graph):
    return {(parent, child): value for parent, child, value in graph.edges(data="strength")}


def test_editing_the_graph_changes_no_network(asia):
    asia.graph.remove_edge("smoke", "lung")
    assert not pb.d_separated(asia, "smoke", "lung")
    graph = asia.graph
    graph.remove_edge("smoke", "lung")
    assert pb.d_separated(graph, "smoke", "lung") and asia.graph.has_edge("smoke", "lung")
    model = pb.TAN().fit(*split(mixed_table()))
    model.graph_.edges["y", "size"]["strength"] = -1
    assert model.graph_.edges["y", "size"]["strength"] > 0


@pytest.mark.parametrize(
    "options", [{}, {"criterion": "bdeu", "ess": 10}, {"missing": "state"}, {"missing": "drop"}]
)
@pytest.mark.parametrize("holes", [0, 0.05])
def test_a_refit_has_the_score_and_strengths_of_its_own_rows(asia, options, holes):
    first, other = (with_holes(asia.sample(n, random_state=n), holes) for n in (3000, 200))
    learned = pb.hill_climb(first, **options)
    same = pb.fit_network(learned, first).graph
    assert same.graph["score"] == approx(learned.graph["score"])
    assert strengths(same) == approx(strengths(learned), rel=1e-3)
    refitted = pb.fit_network(learned, other).graph
    assert refitted.graph["score"] == approx(pb.score(learned, other, **options))
    for arc, strength in strengths(refitted).items() if not holes else ():
        without = pb.score(nx.restricted_view(learned, [], [arc]), other, **options)
        assert strength == approx(refitted.graph["score"] - without)


def test_strengths_of_a_fitted_graph_or_of_a_function_do_not_carry_over(asia):
    first, other = asia.sample(3000, random_state=0), asia.sample(200, random_state=1)
    by_function = pb.hill_climb(first, lambda counts: -counts.ndim, required=asia.graph.edges)
    expected = strengths(pb.fit_network(asia.graph, other).graph)
    for graph in (pb.fit_network(asia.graph, first).graph, by_function):
        refitted = pb.fit_network(graph, other).graph
        assert strengths(refitted) == approx(expected) and "score" not in refitted.graph


def test_a_classifiers_score_follows_its_rows(asia):
    data = asia.sample(2000, random_state=0)
    X, y = split(data)
    model = pb.NetworkClassifier().fit(X[:500], y[:500]).partial_fit(X[500:], y[500:])
    assert model.graph_.graph["score"] == approx(pb.score(model.graph_, data))
    again = pb.NetworkClassifier(model.graph_).fit(X[:100], y[:100])
    assert again.graph_.graph["score"] == approx(pb.score(model.graph_, data[:100]))


def test_other_tables_drop_the_record_of_the_fit(asia):
    fitted = pb.fit_network(
        asia.graph, with_holes(asia.sample(200, random_state=0), 0.1), missing="em"
    )
    edited = fitted.with_tables(asia.tables)
    assert fitted.em_trace is not None and edited.em_trace is None
    assert set(strengths(edited.graph).values()) == {None}


@pytest.mark.parametrize("weight", [None, 0.3])
def test_a_wide_tan_pickles_small_and_still_takes_more_rows(weight):
    X, y = split(pd.DataFrame(np.random.default_rng(0).integers(0, 6, (400, 201))))
    model = pb.TAN(smoothing="laplace").fit(X[:300], y[:300], weight)
    assert sum(tally.size for tally in model.mixture_.tallies) * 8 > 60e6
    pickled = pickle.dumps(model)
    assert len(pickled) < (4e6 if weight is None else 6e6)
    found = pickle.loads(pickled).partial_fit(X[300:], y[300:], sample_weight=weight)
    assert_same_model(found, pb.TAN(smoothing="laplace").fit(X, y, weight), X)
