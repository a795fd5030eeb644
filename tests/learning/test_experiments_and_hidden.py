"""Values that an experiment set, and nodes that no column records."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.support import with_holes


def experiment(numeric, n=3000):
    """The effect, which comes first among the columns, is set in 40% of the rows."""
    rng = np.random.default_rng(0)
    is_set, cause = rng.random(n) < 0.4, rng.normal(size=n)
    effect = np.where(is_set, rng.normal(size=n), cause) + rng.normal(size=n) / 2
    data = pd.DataFrame({"effect": effect, "cause": cause, "later": effect + rng.normal(size=n)})
    return data if numeric == "linear" else data > 0, pd.DataFrame({"effect": is_set})


@pytest.mark.parametrize("numeric", ["bins", "linear"])
@pytest.mark.parametrize("method", ["auto", "hill_climb", "order"])
@pytest.mark.parametrize("holes", [0, 0.1])
def test_the_arc_runs_from_the_cause(numeric, method, holes):
    data, mask = experiment(numeric)
    data["cause"] = with_holes(data[["cause"]], holes)["cause"]
    graph = pb.learn_structure(data, method, numeric=numeric, intervened=mask)
    assert pb.cpdag(graph).has_edge("cause", "effect") and not pb.cpdag(graph).has_edge(
        "effect", "cause"
    )
    assert graph.graph["score"] == approx(pb.score(graph, data, numeric=numeric, intervened=mask))


@pytest.mark.parametrize("numeric", ["bins", "linear"])
def test_a_node_is_scored_and_fitted_on_its_own_rows(numeric):
    data, mask = experiment(numeric)
    arcs, seen = [("cause", "effect"), ("effect", "later")], data[~mask["effect"]]
    options = {"numeric": numeric, "intervened": mask.sample(frac=1, random_state=0)}
    parts = pb.score(arcs, data, by_node=True, **options)
    network = pb.fit_network(arcs, data, **options)
    for node, rows in {"effect": seen, "later": data, "cause": data}.items():
        assert parts[node] == approx(pb.score(arcs, rows, by_node=True, numeric=numeric)[node])
        assert network.cpt(node).to_numpy() == approx(
            pb.fit_network(arcs, rows, numeric=numeric).cpt(node).to_numpy()
        )


@pytest.mark.parametrize("numeric", ["bins", "linear"])
def test_in_em_a_set_value_says_nothing_of_its_parents(numeric):
    data, mask = experiment(numeric)
    data["cause"] = data["cause"].mask(mask["effect"])
    arcs = [("cause", "effect")]
    found = pb.fit_network(
        arcs, data, numeric=numeric, missing="em", intervened=mask, ddof=0, tol=1e-12
    )
    expected = pb.fit_network(arcs, data.dropna(), numeric=numeric, ddof=0)
    for node in expected.nodes:
        assert found.cpt(node).to_numpy() == approx(expected.cpt(node).to_numpy(), abs=1e-4)


def test_the_bootstrap_knows_the_direction():
    data, mask = experiment("bins")
    edges = pb.bootstrap_edges(data, 10, intervened=mask).set_index(["parent", "child"])
    assert edges.loc[("cause", "effect")].tolist() == [1, 1]


def test_a_node_that_was_always_set_has_no_parent():
    data, _ = experiment("bins")
    graph = pb.learn_structure(data, intervened={"effect": np.ones(len(data), bool)})
    assert not graph.pred["effect"] and graph.has_edge("effect", "later")


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ({"Effect": []}, "Did you mean"),
        ({"effect": [True]}, "each of the"),
        (np.ones(3000), "shape"),
        ({"effect": np.full(3000, 2)}, "True or False"),
    ],
)
def test_a_bad_mask_is_refused(mask, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.learn_structure(experiment("bins")[0], intervened=mask)


def clusters():
    rng = np.random.default_rng(0)
    z = rng.integers(3, size=1500)
    data = pd.DataFrame(
        {name: np.where(rng.random(1500) < 0.7, z, rng.integers(3, size=1500)) for name in "abcde"}
    )
    return data.assign(noise=rng.integers(2, size=1500))


def test_a_hidden_cause_is_found_with_its_number_of_states():
    data = clusters()
    graph = pb.learn_structure(data, hidden={"z": range(1, 5)})
    assert graph.nodes["z"]["hidden_states"] == 3
    assert set(map(frozenset, graph.edges)) == {frozenset(("z", name)) for name in "abcde"}
    scores = json.loads(graph.graph["scores_by_states"])["z"]
    assert (
        scores["1"] == approx(pb.learn_structure(data).graph["score"])
        and scores["3"] > scores["1"] + 50
    )
    assert pb.score(graph, data) == approx(graph.graph["score"], abs=0.5)
    assert len(pb.fit_network(graph, data).states["z"]) == 3


def test_a_hidden_node_that_is_not_there_gets_a_warning():
    data = pd.DataFrame(np.random.default_rng(0).integers(2, size=(500, 4)))
    with pytest.warns(pb.PgmBayesWarning, match="no sign"):
        assert not pb.learn_structure(data, hidden={"z": 2}).edges
