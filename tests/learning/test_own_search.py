"""A function as the search, and what it sees."""

import itertools
import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import pgm_bayes as pb
from tests.linear_support import mixed_table, with_holes

ASIA = pb.examples.asia().sample(1000, random_state=0)
MIXED = mixed_table(0, 200, 2, 2)[1][["x0", "d0", "x1", "d1"]]


def greedy(data):
    graph = nx.DiGraph()
    for place, node in enumerate(data.names):
        parents = []
        for candidate in data.names[:place]:
            if data.local_score(node, [*parents, candidate]) > data.local_score(node, parents):
                parents.append(candidate)
        graph.add_edges_from((parent, node) for parent in parents)
    return graph


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (ASIA.iloc[:, 2:6], {"criterion": "k2"}),
        (with_holes(ASIA.iloc[:, 2:6], 0.1), {"missing": "state"}),
        (MIXED, {"numeric": "bins"}),
        (MIXED, {"numeric": "linear"}),
        (MIXED, {"numeric": "additive"}),
        (MIXED, {"numeric": "linear", "intervened": {"x1": np.arange(200) < 50}}),
    ],
)
def test_every_local_score_is_that_of_score(table, options):
    asked = {}

    def ask_all(data):
        for node, size in itertools.product(data.names, range(3)):
            for parents in itertools.combinations([n for n in data.names if n != node], size):
                asked[node, parents] = data.local_score(node, parents)
        return greedy(data)

    graph = pb.learn_structure(table, ask_all, **options)
    for (node, parents), score in list(asked.items())[1::2]:
        family = nx.empty_graph(table.columns, nx.DiGraph)
        family.add_edges_from((parent, node) for parent in parents)
        if options.get("numeric") == "linear" and node[0] == "d" and "x" in "".join(parents):
            assert score == -math.inf
        else:
            assert score == approx(pb.score(family, table, by_node=True, **options)[node])
    assert graph.number_of_edges() and graph.graph["method"] == "ask_all()"
    assert graph.graph["score"] == approx(pb.score(graph, table, **options))


def test_a_function_runs_under_em_in_the_bootstrap_and_within_constraints():
    holed = with_holes(ASIA, 0.1)
    graph = pb.learn_structure(holed, greedy, forbidden=[("lung", "either")], max_parents=1)
    assert graph.graph["score"] == approx(pb.score(graph, holed))
    assert not graph.has_edge("lung", "either") and max(dict(graph.in_degree).values()) == 1
    edges = pb.bootstrap_edges(ASIA, 4, method=greedy).set_index(["parent", "child"])
    assert edges["strength"].max() == 1
    for options, message in (
        ({"required": [("dysp", "asia")]}, "lacks 'dysp' -> 'asia'"),
        ({"start": [("asia", "tub")]}, "no effect"),
        ({"effort": 2}, "no effect"),
    ):
        with pytest.raises(pb.PgmBayesError, match=message):
            pb.learn_structure(ASIA, greedy, **options)
    with pytest.raises(pb.PgmBayesError, match="cycle"):
        pb.learn_structure(ASIA, lambda data: [("asia", "tub"), ("tub", "asia")])


def test_a_hook_sees_the_rows_as_the_schema_transforms_them_and_scores_gaussian_leaves():
    seen = {}

    class Curious(pb.NaiveBayes):
        def choose_graphs(self, data):
            seen.update(rows=data.rows, leaf=data.local_score("x1", ["d0"], "loglik"))
            return super().choose_graphs(data)

    X = with_holes(MIXED[["x0", "x1", "d1"]], 0.1).set_axis(range(200, 0, -1))
    y = MIXED["d0"].set_axis(X.index)
    model = Curious(numeric="gaussian", bins={"x0": [0]}).fit(X, y)
    states = model.schema_.transform(X.assign(d0=y).iloc[:, ::-1])
    pd.testing.assert_frame_equal(states, seen["rows"].drop(columns="d0").set_axis(X.index))
    assert states["x0"].cat.codes.tolist() == np.where(X["x0"].isna(), -1, X["x0"] > 0).tolist()
    by_class = X["x1"].dropna().groupby(y)
    expected = sum(stats.norm.logpdf(x, x.mean(), x.std(ddof=0)).sum() for _, x in by_class)
    assert seen["leaf"] == approx(expected)
