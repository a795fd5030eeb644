"""Adjustment sets, front doors and open directions, against brute force."""

import ast
import itertools
import re

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgm_bayes as pb
from pgm_bayes.causal.adjustment import BackDoors
from pgm_bayes.causal.identification import identify
from pgm_bayes.structures.open_directions import marked_dag, open_arcs, orientations_at


def random_dag(rng, n_nodes, density):
    dag = nx.DiGraph()
    dag.add_nodes_from(rng.permutation(n_nodes).tolist())
    pairs = itertools.combinations(range(n_nodes), 2)
    dag.add_edges_from(pair for pair in pairs if rng.random() < density)
    return dag


def subsets(nodes):
    return [set(c) for size in range(len(nodes) + 1) for c in itertools.combinations(nodes, size)]


def without_arcs_from(dag, nodes):
    cut = dag.copy()
    cut.remove_edges_from(list(dag.out_edges(nodes)))
    return cut


def valid_sets(dag, treatment, outcome, hidden):
    allowed = set(dag) - nx.descendants(dag, treatment) - {treatment, outcome} - hidden
    behind = without_arcs_from(dag, [treatment])
    return [z for z in subsets(allowed) if nx.is_d_separator(behind, treatment, outcome, z)]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_the_sets_are_valid_and_hold_every_minimal_one(seed):
    rng = np.random.default_rng(seed)
    dag = random_dag(rng, 9, 0.35)
    treatment, outcome = rng.choice(range(5, 9), 2, replace=False).tolist()
    hidden = {node for node in dag if rng.random() < 0.2} - {treatment, outcome}
    valid = valid_sets(dag, treatment, outcome, hidden)
    minimal = [z for z in valid if not any(other < z for other in valid)]
    sets = pb.adjustment_sets(dag, treatment, outcome, hidden=hidden)
    assert bool(sets) == bool(valid)
    if valid:
        assert sets[0] in valid
        assert sorted(map(sorted, sets[1:])) == sorted(sorted(z) for z in minimal if z != sets[0])
        assert [len(z) for z in sets[1:]] == sorted(len(z) for z in sets[1:])
        return
    words = BackDoors(dag, treatment, outcome, hidden).open_path().split()
    nodes = list(map(ast.literal_eval, words[::2]))
    arcs = [(a, b) if w == "->" else (b, a) for a, w, b in zip(nodes, words[1::2], nodes[1:])]
    assert (nodes[0], words[1], nodes[-1]) == (treatment, "<-", outcome)
    assert len(set(nodes)) == len(nodes) and all(dag.has_edge(*arc) for arc in arcs)
    passing = [
        n for n, left, right in zip(nodes[1:], words[1::2], words[3::2]) if left + right != "-><-"
    ]
    assert set(passing) <= hidden | nx.descendants(dag, treatment)


def test_the_first_set_has_the_least_variance_in_linear_models():
    rng = np.random.default_rng(0)
    n_checked = 0
    while n_checked < 25:
        dag = random_dag(rng, 8, 0.4)
        if not nx.has_path(dag, 4, 7):
            continue
        n_checked += 1
        slopes = nx.to_numpy_array(dag, range(8)) * rng.normal(size=(8, 8))
        mixing = np.linalg.inv(np.eye(8) - slopes)
        covariance = mixing.T @ mixing

        def left_over(node, others, covariance=covariance):
            both = [node, *others]
            return 1 / np.linalg.inv(covariance[np.ix_(both, both)])[0, 0]

        def variance(z):
            return left_over(7, [4, *z]) / left_over(4, z)

        best = min(map(variance, valid_sets(dag, 4, 7, set())))
        assert variance(pb.adjustment_sets(dag, 4, 7)[0]) == pytest.approx(best)


def test_a_long_list_is_cut_short_aloud():
    arcs = [("t", "y")]
    for path in range(12):
        arcs += [(f"a{path}", "t"), (f"a{path}", f"b{path}"), (f"b{path}", "y")]
    with pytest.warns(pb.PgmBayesWarning, match="more than 20 adjustment sets"):
        sets = pb.adjustment_sets(arcs, "t", "y", max_sets=20)
    assert len(sets) == 20 and sets[0] == {f"b{path}" for path in range(12)}
    assert len(pb.adjustment_sets(arcs[:13], "t", "y", max_sets=16)) == 16


@pytest.mark.parametrize(
    ("question", "hidden", "message"),
    [
        (("lung", "lung"), (), "both the treatment and the outcome"),
        (("lungs", "dysp"), (), "Did you mean 'lung'"),
        ((["lung", "tub"], "dysp"), (), "is one node"),
        (("lung", "dysp"), "lung", "cannot be hidden"),
        (("lung", "dysp"), ["stress"], "no node 'stress'"),
    ],
)
def test_a_bad_question_is_named(question, hidden, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.adjustment_sets(pb.examples.asia(), *question, hidden=hidden)


def test_a_front_door_is_found_just_where_one_exists_and_its_formula_is_right():
    rng = np.random.default_rng(1)
    n_found = n_refused = 0
    while n_found < 12 or n_refused < 12:
        dag = random_dag(rng, 7, 0.35)
        dag.add_edges_from([(0, 3), (0, 6)])
        if not nx.has_path(dag, 3, 6) or dag.has_edge(3, 6):
            continue
        below = nx.descendants(dag, 3) - {6}
        doors = [
            (m, x)
            for m in subsets(below & nx.ancestors(dag, 6))[1:]
            for x in subsets(nx.ancestors(dag, 6) - below - {0, 3})
            if not nx.has_path(without_arcs_from(dag, m), 3, 6)
            and nx.is_d_separator(without_arcs_from(dag, [3]), 3, m, x)
            and nx.is_d_separator(without_arcs_from(dag, m), m, 6, x | {3})
        ]
        if not doors:
            n_refused += 1
            with pytest.raises(pb.PgmBayesError, match=re.escape("3 <- 0 -> ")):
                identify(dag, 3, 6, {0})
            continue
        n_found += 1
        method, x, m = identify(dag, 3, 6, {0})
        assert method == "front door" and (set(m), set(x)) in doors
        parents = {node: list(dag.pred[node]) for node in dag}
        cpts = {node: rng.dirichlet([2, 2], [2] * len(parents[node])) for node in dag}
        network = pb.Network.from_cpts(cpts, parents=parents)
        p = network.query([*x, *m, 3, 6]).to_numpy().reshape(2 ** len(x), 2 ** len(m), 2, 2)
        p_xma, p_xa = p.sum(axis=3), p.sum(axis=(1, 3))
        formula = np.einsum("xm,xmb,xb->", (p_xma / p_xa[:, None])[..., 1], p[..., 1] / p_xma, p_xa)
        assert formula == pytest.approx(network.do({3: 1}).query(6)[1])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_the_orientations_are_those_of_the_equivalent_graphs(seed):
    dag = random_dag(np.random.default_rng(seed), 5, 0.55)

    def colliders(graph):
        pairs = ((a, b, c) for c in graph for a, b in itertools.combinations(graph.pred[c], 2))
        return {(frozenset((a, b)), c) for a, b, c in pairs if not dag.has_edge(*sorted((a, b)))}

    equivalent = set()
    for order in itertools.permutations(dag):
        other = nx.DiGraph(sorted(arc, key=order.index) for arc in dag.edges)
        if colliders(other) == colliders(dag):
            equivalent.add(frozenset(other.edges))
    parent_sets = {frozenset(a for a, b in arcs if b == 2) for arcs in equivalent}
    assert open_arcs(dag) == [] and list(orientations_at(dag, 2)) == [dag]
    learned = nx.DiGraph(dag, criterion="bic")
    for graph in (learned, marked_dag(pb.cpdag(dag))):
        tried = list(orientations_at(graph, 2))
        assert all(frozenset(each.edges) in equivalent for each in tried)
        assert len(tried) == len(parent_sets)
        assert {frozenset(each.pred[2]) for each in tried} == parent_sets
