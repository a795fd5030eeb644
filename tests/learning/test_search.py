import itertools
import math
import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import pgm_bayes as pb
from tests.support import mixed_table, outside_network, random_network, split, with_holes

METHODS = ["hill_climb", "tabu", "order", "exact", "auto"]
CRITERIA = ["loglik", "aic", "bic", "bdeu", "k2"]
each = pytest.mark.parametrize("method", METHODS)
seeds = st.integers(0, 10**6)


def sampled(seed, n_nodes=7, n_rows=1500):
    return random_network(seed, n_nodes, least_states=2).sample(n_rows, seed)


def local_score(data, child, parents, criterion, ess=1.0):
    """From the definitions, with pandas."""
    r, q = len(data[child].cat.categories), math.prod(len(data[p].cat.categories) for p in parents)
    cells = data.groupby([*parents, child], observed=True).size()
    settings = data.groupby(list(parents), observed=True).size() if parents else [len(data)]
    if criterion in ("bdeu", "k2"):
        a = ess / (q * r) if criterion == "bdeu" else 1
        return sum(math.lgamma(n + a) - math.lgamma(a) for n in cells) - sum(
            math.lgamma(n + a * r) - math.lgamma(a * r) for n in settings
        )
    penalty = {"loglik": 0, "aic": 1, "bic": math.log(len(data)) / 2}[criterion]
    return (
        sum(n * math.log(n) for n in cells)
        - sum(n * math.log(n) for n in settings)
        - penalty * q * (r - 1)
    )


def best_by_enumeration(data, criterion, allow=lambda child, parents: True):
    """Every DAG is consistent with some order, within which each node chooses freely."""
    names = list(data)
    local = {
        (child, frozenset(parents)): local_score(data, child, parents, criterion)
        for child in names
        for size in range(len(names))
        for parents in itertools.combinations([n for n in names if n != child], size)
        if allow(child, set(parents))
    }
    return max(
        sum(
            max(
                (s for (c, p), s in local.items() if c == child and p <= set(order[:at])),
                default=-math.inf,
            )
            for at, child in enumerate(order)
        )
        for order in itertools.permutations(names)
    )


def single_moves(graph):
    for a, b in itertools.permutations(graph, 2):
        for drop, add in (
            [([(a, b)], []), ([(a, b)], [(b, a)])] if graph.has_edge(a, b) else [([], [(a, b)])]
        ):
            other = graph.copy()
            other.remove_edges_from(drop)
            other.add_edges_from(add)
            if nx.is_directed_acyclic_graph(other):
                yield other


@pytest.mark.parametrize("criterion", CRITERIA)
def test_scores_follow_their_definitions_even_for_huge_families(criterion):
    data = sampled(0, 32, 300)
    graph = nx.DiGraph(
        [(name, "n0") for name in data if name != "n0"] + [("n1", "n2"), ("n3", "n2")]
    )
    expected = sum(
        local_score(data, node, list(graph.pred[node]), criterion, 3.0) for node in graph
    )
    ess = 3.0 if criterion == "bdeu" else None
    assert pb.score(graph, data, criterion, ess) == approx(expected, rel=1e-12)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("seed", "n_nodes"), [(0, 4), (1, 5), (2, 5)])
def test_exact_search_matches_enumeration(criterion, seed, n_nodes):
    data = sampled(seed, n_nodes, 150)
    graph = pb.learn_structure(data, "exact", criterion=criterion)
    assert graph.graph["score"] == approx(best_by_enumeration(data, criterion), abs=1e-8)
    assert graph.graph["score"] == approx(pb.score(graph, data, criterion), abs=1e-8)


def test_exact_search_is_optimal_under_constraints():
    data = sampled(5, 5)
    graph = pb.learn_structure(
        data, "exact", required=[("n0", "n1")], forbidden=[("n2", "n3")], max_parents=1
    )

    def allow(child, parents):
        return (
            len(parents) <= 1
            and (child != "n1" or "n0" in parents)
            and (child != "n3" or "n2" not in parents)
        )

    assert graph.graph["score"] == approx(best_by_enumeration(data, "bic", allow))


@settings(max_examples=10)
@given(seeds, st.sampled_from(["bic", "bdeu", "k2"]))
def test_exact_search_is_never_beaten_and_the_others_improve_on_climbing(seed, criterion):
    data = sampled(seed, 13, 400)
    score = {m: pb.learn_structure(data, m, criterion=criterion).graph["score"] for m in METHODS}
    assert score["exact"] >= max(score.values()) - 1e-7
    assert score["hill_climb"] <= min(score.values()) + 1e-7


@settings(max_examples=10)
@given(seeds, st.sampled_from(CRITERIA))
def test_hill_climbing_ends_where_no_move_gains(seed, criterion):
    data = sampled(seed, 6, 500)
    graph = pb.hill_climb(data, criterion)
    assert (
        max(pb.score(other, data, criterion) for other in single_moves(graph))
        <= graph.graph["score"] + 1e-7
    )


@each
@settings(max_examples=12)
@given(seed=seeds)
def test_constraints_hold_and_attributes_are_true(method, seed):
    data, rng = sampled(seed), np.random.default_rng(seed)
    a, b, c, d, e, f, _ = rng.permutation(data.columns).tolist()
    forbidden = [arc for arc in pb.hill_climb(data).edges if arc not in [(a, c), (b, d), (e, f)]][
        :3
    ]
    rules = {
        "required": [(a, c), (e, f)],
        "forbidden": forbidden,
        "tiers": [[a, b], [c, d]],
        "max_parents": 2,
    }
    graph = pb.learn_structure(data, method, start=[(b, d)], n_restarts=2, **rules)
    assert nx.is_directed_acyclic_graph(graph) and list(graph) == list(data)
    assert set(rules["required"]) <= set(graph.edges) and max(dict(graph.in_degree).values()) <= 2
    assert not set(graph.edges) & {*forbidden, *itertools.product([c, d], [a, b])}
    assert graph.graph["score"] == approx(pb.score(graph, data))
    for parent, child, strength in graph.edges(data="strength"):
        without = nx.restricted_view(graph, [], [(parent, child)])
        assert strength == approx(graph.graph["score"] - pb.score(without, data), abs=1e-7)
    replay = nx.create_empty_copy(graph)
    for move, parent, child, _, _ in pb.search_history(graph).itertuples(index=False):
        replay.remove_edges_from([(parent, child)])
        replay.add_edges_from(
            {"remove": [], "reverse": [(child, parent)]}.get(move, [(parent, child)])
        )
        assert nx.is_directed_acyclic_graph(replay)
    assert set(replay.edges) == set(graph.edges)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"required": [("n0", "n1")], "forbidden": [("n0", "n1")]}, "also forbidden"),
        ({"required": [("n0", "n1"), ("n1", "n0")]}, "cycle"),
        ({"required": [("n0", "n2"), ("n1", "n2")], "max_parents": 1}, "max_parents is 1"),
        ({"required": [("n1", "n0")], "tiers": [["n0"], ["n1"]]}, "against the tiers"),
        ({"forbidden": [("n0", "N1")]}, "Did you mean 'n1'"),
        ({"start": [("n0", "n1")], "required": [("n1", "n0")]}, "cycle"),
        ({"tiers": [["n0"], ["n0"]]}, "more than one tier"),
        ({"required": ("n0", "n1")}, "pairs"),
    ],
)
def test_contradictions_are_refused(rules, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.learn_structure(sampled(0), **rules)


@each
def test_constant_independent_and_identifier_columns_get_no_arc(method):
    data = sampled(1).assign(
        flat="x", noise=np.random.default_rng(9).integers(0, 3, 1500), id=range(1500)
    )
    with pytest.warns(pb.PgmBayesWarning, match="'id'"):
        graph = pb.learn_structure(data, method, start=[("flat", "n0")])
    assert list(graph) == list(data) and [graph.degree(n) for n in ("flat", "noise", "id")] == [
        0,
        0,
        0,
    ]
    assert pb.chow_liu(data, ignore="id").degree("flat") == 0


def test_one_graph_whatever_the_hash_seed_or_threads():
    code = (
        "import sys, pgm_bayes as pb; d = pb.examples.asia().sample(2000, 0);"
        "d = d.assign(twin=d.smoke, triplet=d.smoke); j = int(sys.argv[1]);"
        f"print([list(pb.learn_structure(d, m, n_jobs=j).edges) for m in {METHODS}], pb.chow_liu(d).edges)"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code, n], env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in "13"
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("missing", ["em", "state", "drop"])
def test_a_noise_column_that_is_often_missing_is_not_favoured(asia, missing):
    rng = np.random.default_rng(0)
    data = asia.sample(4000, 0).assign(
        noise=np.where(rng.random(4000) < 0.7, np.nan, rng.integers(0, 3, 4000))
    )
    graph = pb.hill_climb(data, missing=missing)
    assert graph.degree("noise") == 0
    assert graph.graph["score"] == approx(pb.score(graph, data, missing=missing))


def test_structural_em_finds_what_the_few_complete_rows_cannot():
    truth = random_network(7, 10, least_states=2, most_parents=2)
    whole = truth.sample(3000, 0)
    data = with_holes(whole, 0.3)
    em, drop = (pb.score(pb.learn_structure(data, missing=m), whole) for m in ("em", "drop"))
    assert em > drop + 100 and em > pb.score(truth.graph, whole) - 60
    fitted = pb.fit_network(truth.graph, data, 0, missing="em")
    assert pb.score(truth.graph, data, "loglik") == approx(
        fitted.log_likelihood(data).sum(), abs=0.5
    )


def test_a_column_of_a_thousand_states_can_be_searched():
    wide = np.random.default_rng(0).integers(0, 1000, 30_000)
    data = sampled(0, 5, 30_000).assign(wide=pd.Categorical(wide), parity=wide % 2)
    for method in METHODS:
        assert set(pb.learn_structure(data, method).to_undirected()["wide"]) == {"parity"}


def test_limits():
    data = sampled(0, 25, 200)
    with pytest.raises(pb.TooLargeError, match="at most 24"):
        pb.learn_structure(data, "exact")
    assert pb.learn_structure(data, time_limit=0, start=[("n0", "n1")]).number_of_edges() == 1
    with pytest.warns(pb.PgmBayesWarning, match="time limit"):
        pb.learn_structure(data.iloc[:, :18], "exact", time_limit=0)


def test_chow_liu_is_the_maximum_spanning_tree():
    data, complete = sampled(3, 9), nx.Graph()
    for a, b in itertools.combinations(data, 2):
        complete.add_edge(
            a, b, weight=local_score(data, a, [b], "loglik") - local_score(data, a, [], "loglik")
        )
    tree = pb.chow_liu(data, root="n4")
    assert nx.is_arborescence(tree) and tree.in_degree("n4") == 0
    assert tree.size("strength") == approx(nx.maximum_spanning_tree(complete).size("weight"))


@each
def test_a_classifier_can_use_every_search(method):
    X, y = split(mixed_table())
    model = pb.NetworkClassifier(
        search=method, numeric="gaussian", required=[("flag", "size")]
    ).fit(X, y)
    assert model.graph_.has_edge("flag", "size") and list(model.graph_.pred["weight"]) == ["y"]
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize("name", ["child", "alarm", "insurance"])
def test_the_default_search_reaches_the_true_graphs_score(name):
    net = outside_network(name)
    data = net.sample(20_000, 5).sample(frac=1, axis=1, random_state=5)
    scores = [pb.learn_structure(data, m).graph["score"] for m in ("hill_climb", "tabu", "auto")]
    assert scores[0] < scores[1] and scores[2] >= pb.score(net.graph, data) - 1e-6
    assert pb.hill_climb(data, n_restarts=20).graph["score"] > scores[0]


def test_bootstrap_and_consensus():
    truth = pb.Network.from_cpts(
        {
            "a": [0.5, 0.5],
            "b": [0.4, 0.6],
            "c": [[0.9, 0.1], [0.4, 0.6], [0.4, 0.6], [0.1, 0.9]],
            "d": [0.5, 0.5],
            "e": [[0.8, 0.2], [0.2, 0.8]],
            "f": [[0.8, 0.2], [0.2, 0.8]],
            "g": [0.5, 0.5],
        },
        parents={"c": ["a", "b"], "e": "d", "f": "e"},
    )
    data = truth.sample(3000, 0)
    edges = pb.bootstrap_edges(data, 30, method="exact", n_jobs=2)
    pd.testing.assert_frame_equal(edges, pb.bootstrap_edges(data, 30, method="exact", n_jobs=1))
    table = edges.set_index(["parent", "child"])
    assert table.loc["a", "c"].tolist() == approx([1, 1], abs=0.1)
    assert table.loc["d", "e"].tolist() == approx([1, 0.5], abs=0.1)
    graph = pb.consensus(edges)
    assert pb.shd(graph, truth.graph) == 0 and list(graph) == list(data)


@pytest.mark.parametrize("method", ["hill_climb", "order"])
def test_a_column_of_many_states_is_a_parent_exactly_where_it_pays(method):
    rng = np.random.default_rng(0)
    town = rng.integers(100, size=6000)
    data = pd.DataFrame({"town": town, "region": town % 3, "noise": rng.integers(2, size=6000)})
    data = data.assign(code=rng.integers(100, size=6000)).astype("category")
    found = pb.learn_structure(data, method, forbidden=[("region", "town")])
    assert list(found.edges) == [("town", "region")]


def test_the_bootstrap_and_the_classifier_get_past_a_hill_climb():
    alarm = outside_network("alarm")
    data = alarm.sample(20_000, random_state=0)
    assert pb.shd(pb.hill_climb(data), alarm.graph) > 15
    assert pb.shd(pb.consensus(pb.bootstrap_edges(data, 10)), alarm.graph) <= 10
    model = pb.NetworkClassifier().fit(data.drop(columns="BP"), data["BP"])
    assert pb.shd(model.graph_, alarm.graph) <= 10
