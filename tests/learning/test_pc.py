"""PC and max-min hill climbing."""

import itertools
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgm_bayes as pb
from tests.linear_support import mixed_table
from tests.support import outside_network, random_network, with_holes


def by_oracle(net, **options):
    truth = net.graph
    return pb.learn_structure(
        net.sample(20, 0),
        "pc",
        test=lambda a, b, given: nx.is_d_separator(truth, a, b, set(given)),
        **options,
    )


def as_pdag(graph):
    arcs = graph.edges(data="oriented")
    return {arc for a, b, oriented in arcs for arc in ([(a, b)] if oriented else [(a, b), (b, a)])}


@given(st.integers(0, 10_000))
def test_with_d_separation_pc_finds_the_true_class(seed):
    net = random_network(seed, 7, least_states=2)
    found = by_oracle(net)
    assert as_pdag(found) == set(pb.cpdag(net).edges) and pb.shd(found, net) == 0


@pytest.mark.parametrize("name", ["asia", "child"])
def test_so_it_does_on_published_networks(name):
    net = outside_network(name)
    assert as_pdag(by_oracle(net)) == set(pb.cpdag(net).edges)


@given(st.integers(0, 10_000))
def test_with_true_knowledge_pc_finds_what_cpdag_does(seed):
    net = random_network(seed, 6, least_states=2)
    order = list(nx.topological_sort(net.graph))
    rules = {"required": list(net.graph.edges)[:1], "tiers": [order[:2], ...]}
    assert as_pdag(by_oracle(net, **rules)) == set(pb.cpdag(net, **rules).edges)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_the_columns_does_not_matter(seed):
    data = random_network(seed, 12, least_states=2).sample(500, 0)
    shuffled = data.iloc[:, np.random.default_rng(seed).permutation(12)]
    first, second = (pb.learn_structure(each, "pc", significance=0.2) for each in (data, shuffled))
    assert set(first.edges(data="oriented")) == set(second.edges(data="oriented"))


@given(st.integers(0, 10_000))
def test_any_answers_give_a_dag_that_obeys_the_constraints(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.integers(2, size=(20, 7)))
    rules = {
        "required": [(0, 1)],
        "forbidden": [(2, 3), (3, 4), (4, 2), (5, 6), (6, 5)],
        "max_parents": 2,
    }
    graph = pb.learn_structure(data, "pc", test=lambda *_: rng.random() ** 60, **rules)
    assert nx.is_directed_acyclic_graph(graph) and graph.has_edge(0, 1)
    assert not set(graph.edges) & set(rules["forbidden"])
    assert max(degree for _, degree in graph.in_degree) <= 2


@pytest.mark.parametrize("method", ["pc", "mmhc"])
def test_on_rows_with_holes(method, tmp_path):
    net = outside_network("child")
    graph = pb.learn_structure(with_holes(net.sample(10_000, 0), 0.02), method, significance=0.01)
    assert (
        pb.arc_accuracy(graph, net)["skeleton_recall"]
        > 0.9
        < pb.arc_accuracy(graph, net)["skeleton_precision"]
    )
    pb.save(graph, tmp_path / "g.graphml")
    assert set(pb.load(tmp_path / "g.graphml").edges(data="oriented")) == set(
        graph.edges(data="oriented")
    )
    pb.draw(graph, tmp_path / "g.svg")
    assert "direction open" in (tmp_path / "g.svg").read_text()


@pytest.mark.parametrize("method", ["pc", "mmhc"])
def test_numbers_and_the_bootstrap(method):
    a, b, noise, more = np.random.default_rng(0).normal(size=(4, 1000))
    data = pd.DataFrame({"a": a, "b": b, "c": a + b + noise, "d": a + b + noise + more})
    graph = pb.learn_structure(data, method, numeric="linear")
    assert as_pdag(graph) == {("a", "c"), ("b", "c"), ("c", "d")}
    edges = pb.bootstrap_edges(data[["c", "d"]], 4, method=method, numeric="linear")
    assert edges["direction"].tolist() == [0.5, 0.5]
    mixed = mixed_table(0)[1]
    assert pb.fit_network(pb.learn_structure(mixed, method, numeric="linear"), mixed).core.is_linear


def test_options_that_do_not_apply_are_refused():
    data = pb.examples.asia().sample(100, 0)
    for method, options, message in [
        ("tabu", {"significance": 0.01}, "for the methods"),
        ("pc", {"significance": 5}, "probability"),
        ("pc", {"start": [("asia", "tub")]}, "no start"),
        ("pc", {"intervened": {"tub": np.ones(100, bool)}}, "observed"),
        ("pc", {"test": lambda *_: "yes"}, "p-value"),
    ]:
        with pytest.raises(pb.PgmBayesError, match=message):
            pb.learn_structure(data, method, **options)


def pairs_of(graph):
    return set(map(frozenset, graph.edges))


@pytest.mark.parametrize("method", ["pc", "mmhc"])
def test_bends_and_labels_are_linked_and_oriented(method):
    rng = np.random.default_rng(1)
    age, dose, noise = rng.normal(size=(3, 2000))
    ill = age + dose + rng.logistic(size=2000) > 0
    data = pd.DataFrame({"age": age, "dose": np.exp(dose), "ill": ill, "cost": age**2 + noise})
    graph = pb.learn_structure(data, method)
    assert as_pdag(graph) == {("age", "ill"), ("dose", "ill"), ("age", "cost"), ("cost", "age")}
    assert pb.contradicted_independences(graph, data, 0.01).empty
    assert len(pb.contradicted_independences([("age", "ill"), ("ill", "cost")], data)) == 1

    data = data.assign(dose=dose).drop(columns="cost")
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        linear = pb.learn_structure(data, method, numeric="linear")
    assert linear.out_degree("ill") == 2
    assert not any(oriented for *_, oriented in linear.edges(data="oriented"))
    assert method == "mmhc" or "turned round" in str(warned[0].message)


COPIES = {
    "other units": lambda x: (x, 1.8 * x + 32),
    "a rounded copy": lambda x: (x, (18 * x + 32).round(1)),
    "a label and its code": lambda x: (
        np.digitize(x, [-1, 1]),
        np.digitize(x, [-1, 1]).astype(str),
    ),
    "a scale and its names": lambda x: (
        x.clip(-2, 2).round(),
        [f"<{v}>" for v in x.clip(-2, 2).round() + 0],
    ),
    "two copies": lambda x: (x, 1.8 * x + 32, x + 273.15),
}


@pytest.mark.parametrize("method", ["pc", "mmhc"])
@pytest.mark.parametrize("copies", COPIES)
def test_copies_of_a_column_do_not_hide_its_links(method, copies):
    season, weather, noise = np.random.default_rng(0).normal(size=(3, 1000))
    columns = dict(zip("cfk", COPIES[copies](0.7 * (season + weather))))
    data = pd.DataFrame({"season": season, **columns, "sales": columns["c"] + noise})
    graph = pb.learn_structure(data, method, significance=0.01).to_undirected()
    assert nx.is_tree(graph) and set(graph["sales"]) | set(graph["season"]) <= set(columns)
    if method == "pc":
        reversed_order = pb.learn_structure(data.iloc[:, ::-1], method, significance=0.01)
        assert pairs_of(reversed_order) == pairs_of(graph)


def test_a_node_that_its_parents_determine_keeps_its_children():
    graph = pb.learn_structure(pb.examples.asia().sample(20_000, 0), "pc")
    assert {("either", "xray"), ("either", "dysp")} <= set(graph.edges)


@pytest.mark.parametrize("method", ["pc", "mmhc"])
def test_the_bootstrap_keeps_no_pair_of_independent_columns(method):
    data = pd.DataFrame(np.random.default_rng(0).integers(4, size=(600, 6)))
    edges = pb.bootstrap_edges(data, 30, method=method)
    assert not pb.consensus(edges).edges and edges["strength"].sum() / 30 < 0.1


def test_a_time_limit_ends_the_tests_and_leaves_a_sparse_graph(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr("time.monotonic", lambda: next(ticks))
    asked = []
    data = pd.DataFrame(np.random.default_rng(0).integers(2, size=(50, 40)))
    with pytest.warns(pb.PgmBayesWarning, match="time limit"):
        graph = pb.learn_structure(
            data, "pc", time_limit=1000, required=[(38, 39)], test=lambda *a: asked.append(a) or 0.0
        )
    assert 780 < len(asked) < 1000 and graph.has_edge(38, 39)
    assert nx.is_directed_acyclic_graph(graph) and max(dict(graph.degree).values()) == 6


def test_columns_that_are_never_seen_together_are_not_linked():
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    data = pd.DataFrame({"men": x, "women": y, "empty": np.nan})
    data.loc[:99, "men"] = data.loc[100:, "women"] = np.nan
    assert not pb.learn_structure(data, "pc").edges
