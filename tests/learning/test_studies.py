"""Noise, experts' input, the consensus, and comparing structures."""

import itertools
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.model_selection import KFold

import pgm_bayes as pb
from tests.support import random_network

ASIA = pb.examples.asia()


@pytest.mark.parametrize("criterion", ["bdeu", "k2"])
def test_noise_gives_an_empty_graph(criterion):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 10)))
    assert not pb.learn_structure(noise, criterion=criterion, numeric="bins").edges
    with pytest.warns(pb.PgmBayesWarning, match="more cells than there are rows"):
        exact = pb.learn_structure(noise, "exact", criterion=criterion, numeric="bins")
    assert exact.graph["score"] > pb.score(
        nx.empty_graph(10, nx.DiGraph), noise, criterion, numeric="bins"
    )


def test_omitted_and_misspelt_nodes_get_a_warning():
    with pytest.warns(pb.PgmBayesWarning, match="lacks 'asia'"):
        pb.score([("smoke", "lung")], ASIA.sample(50, 0))
    with pytest.warns(pb.PgmBayesWarning, match="'PKA' and 'pka'"):
        pb.shd([("PKA", "raf")], [("pka", "raf")])


def test_a_tier_of_everything_else(tmp_path):
    data = ASIA.sample(5000, 0)
    with pytest.warns(pb.PgmBayesWarning, match="runs back.*Put ... among"):
        pb.learn_structure(data, tiers=[["xray"], ["lung"]])
    with warnings.catch_warnings(action="error"):
        graph = pb.learn_structure(data, tiers=[["xray"], ..., ["lung"]])
    assert not graph.pred["xray"] and not graph.succ["lung"]
    model = pb.NetworkClassifier(tiers=[["dysp"], ...]).fit(data.iloc[:, :-1], data["dysp"])
    pb.save(model, tmp_path / "m.json")
    assert pb.load(tmp_path / "m.json").tiers == [["dysp"], ...]


@given(st.integers(0, 10_000))
def test_cpdag_is_the_union_of_the_equivalent_dags_that_obey(seed):
    dag = random_network(seed, 5).graph
    required = list(dag.edges)[seed % 3 :: 3]
    union = set()
    for order in itertools.permutations(dag):
        arcs = {tuple(sorted(arc, key=order.index)) for arc in dag.edges}
        if arcs >= set(required) and set(pb.cpdag(arcs).edges) == set(pb.cpdag(dag).edges):
            union |= arcs
    assert set(pb.cpdag(dag, required=required).edges) == union


def test_cpdag_knows_what_the_search_was_told():
    graph = pb.learn_structure(ASIA.sample(5000, 0), required=[("smoke", "lung")])
    assert not pb.cpdag(graph).has_edge("lung", "smoke")
    assert pb.cpdag(graph, required=()).has_edge("lung", "smoke")
    with pytest.raises(pb.PgmBayesError, match="goes against tiers"):
        pb.cpdag(graph, tiers=[["lung"], ["smoke"]])


def edges_of(*rows):
    both = [
        row
        for a, b, strength, share in rows
        for row in ((a, b, strength, share), (b, a, strength, 1 - share))
    ]
    return pd.DataFrame(both, columns=["parent", "child", "strength", "direction"])


def test_each_arc_takes_its_majoritys_direction():
    assert set(pb.consensus(edges_of(("a", "c", 1, 0.95), ("b", "c", 1, 0.59))).edges) == {
        ("a", "c"),
        ("b", "c"),
    }
    cycle = edges_of(("a", "b", 1, 0.63), ("b", "c", 1, 0.62), ("c", "a", 0.9, 0.99))
    assert set(pb.consensus(cycle).edges) == {("c", "a"), ("a", "b"), ("c", "b")}


def test_the_automatic_cut_is_nearest_to_ones_and_zeros():
    edges = pb.bootstrap_edges(ASIA.sample(300, 0), 40)
    strengths = np.append(np.sort(edges["strength"])[::2], np.zeros(28 - len(edges) // 2))
    distribution = (strengths <= np.linspace(0, 1, 4001)[:, None]).mean(axis=1)
    n_absent = np.argmin([np.abs(distribution - n / 28).mean() for n in range(29)])
    graph = pb.consensus(edges, "auto")
    assert graph.graph["threshold"] == np.sort(strengths)[n_absent - 1]
    assert graph.number_of_edges() == 28 - n_absent
    assert pb.draw_strengths(edges).axes[0].get_title() == f"{28 - n_absent} of 28 pairs are kept"


def test_copies_of_a_row_are_resampled_together():
    rows = pd.DataFrame(np.random.default_rng(0).integers(2, size=(40, 2)), columns=["a", "b"])
    rows.loc[:9, "a"] = rows["b"]
    copies = rows.assign(who=rows.index).loc[rows.index.repeat(50)]
    assert pb.bootstrap_edges(copies.drop(columns="who"), 30)["strength"].max() == 1
    grouped = pb.bootstrap_edges(copies, 30, groups="who")
    assert grouped["strength"].max() < 0.95 and grouped.attrs["nodes"] == ["a", "b"]


def test_the_picture_of_differences_says_what_shd_counts(tmp_path):
    pb.draw([("a", "b")], tmp_path / "d.svg", against=[("b", "a")])
    assert (
        "1 differ as drawn; shd compares equivalence classes: 0" in (tmp_path / "d.svg").read_text()
    )


def test_held_out_likelihoods_are_those_of_fit_network():
    data = ASIA.sample(1000, 0)
    result = pb.compare_structures(
        {"one arc": [("smoke", "lung")], "tree": pb.chow_liu, "pc": "pc"}, data, 3
    )
    graph = nx.DiGraph([("smoke", "lung")])
    graph.add_nodes_from(data)
    for fold, (train, test) in enumerate(KFold(3, shuffle=True, random_state=0).split(data)):
        for name, own in {"one arc": graph, "tree": pb.chow_liu(data.iloc[train])}.items():
            expected = pb.fit_network(own, data.iloc[train]).log_likelihood(data.iloc[test]).mean()
            assert result.set_index(["model", "fold"]).loc[
                (name, fold), "log_likelihood"
            ] == approx(expected)
    assert result.t_test().loc[("one arc", "tree"), "p"] < 0.01
    assert result.distances().loc["one arc", "tree"] >= 6


def test_structures_on_several_tables_of_numbers():
    tables = {"iris": pb.examples.iris(), "wine": pb.examples.wine().iloc[:, -5:]}
    result = pb.compare_structures(
        {"none": [], "climb": pb.hill_climb}, tables, 2, numeric="linear"
    )
    assert result.wilcoxon()["losses"].item() == 2
    with pytest.raises(pb.PgmBayesError, match=r"model 'mine'.*Did you mean 'species'"):
        pb.compare_structures(
            {"mine": [("Species", "petal width (cm)")]}, tables["iris"], numeric="bins"
        )
