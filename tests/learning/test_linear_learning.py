"""Fits, scores and searches with numeric="linear", against least squares and bnlearn."""

import itertools
import math
import warnings

import dask.dataframe as dd
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import pgm_bayes as pb
from tests.linear_support import mixed_table, with_holes
from tests.support import outside

seeds = st.integers(0, 10_000)


def regressions(graph, data, node):
    """For each setting of a node's discrete parents: its key, coefficients and residuals."""
    discrete = [parent for parent in graph.pred[node] if parent[0] == "d"]
    continuous = [parent for parent in graph.pred[node] if parent[0] == "x"]
    for key, rows in data.groupby(discrete) if discrete else [((), data)]:
        design = np.column_stack([np.ones(len(rows)), rows[continuous]])
        coefficients = np.linalg.lstsq(design, rows[node])[0]
        by_name = dict(zip(["intercept", *continuous], coefficients))
        yield dict(zip(discrete, key)), by_name, rows[node] - design @ coefficients


@given(seeds, st.sampled_from([0, 1]))
def test_a_fit_is_least_squares(seed, ddof):
    graph, data = mixed_table(seed)
    net = pb.fit_network(graph, data, numeric="linear", ddof=ddof)
    table = net.cpt("x3")
    for setting, coefficients, residuals in regressions(graph, data, "x3"):
        row = (
            table.query(" and ".join(f"{k} == {v}" for k, v in setting.items()))
            if setting
            else table
        )
        freedom = len(residuals) - ddof * len(coefficients)
        expected = coefficients | {"std": math.sqrt((residuals**2).sum() / freedom)}
        assert row.iloc[0].to_dict() == pytest.approx(expected)


@given(seeds)
def test_scores_are_penalised_likelihoods(seed):
    graph, data = mixed_table(seed)
    likelihood = n_parameters = 0
    for _, coefficients, residuals in regressions(graph, data, "x3"):
        likelihood += norm(0, residuals.std(ddof=0)).logpdf(residuals).sum()
        n_parameters += len(coefficients) + 1
    bic = likelihood - math.log(len(data)) / 2 * n_parameters
    ebic = bic - math.log(data.shape[1]) * graph.in_degree("x3")
    for criterion, expected in {"loglik": likelihood, "bic": bic, "ebic": ebic}.items():
        found = pb.score(graph, data, criterion, numeric="linear", by_node=True)
        assert found["x3"] == pytest.approx(expected)


def test_ebic_on_labels(asia):
    data = asia.sample(2000, random_state=0)
    expected = pb.score(asia.graph, data) - 8 * math.log(8)
    assert pb.score(asia.graph, data, "ebic") == pytest.approx(expected)
    for method in ("hill_climb", "order", "exact"):
        graph = pb.learn_structure(data, method, criterion="ebic")
        assert graph.graph["score"] == pytest.approx(pb.score(graph, data, "ebic"))


@pytest.mark.parametrize("n_discrete", [0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_searches_find_the_best_of_all_graphs(seed, n_discrete):
    _, data = mixed_table(seed, n_discrete=n_discrete, n_continuous=4 - n_discrete)
    local = {}
    for node in data:
        allowed = [other for other in data if other != node and other[0] <= node[0]]
        for parents in itertools.chain(*(itertools.combinations(allowed, n) for n in range(4))):
            family = nx.DiGraph((parent, node) for parent in parents)
            family.add_node(node)
            local[node, parents] = pb.score(family, data, numeric="linear", by_node=True)[node]
    best = max(
        sum(
            max(
                s
                for (child, parents), s in local.items()
                if child == node and {*parents} <= {*order[:at]}
            )
            for at, node in enumerate(order)
        )
        for order in itertools.permutations(data)
    )
    for method in ("exact", "order", "tabu", "auto", "hill_climb"):
        graph = pb.learn_structure(data, method, numeric="linear")
        assert graph.graph["score"] == pytest.approx(pb.score(graph, data, numeric="linear"))
        assert method == "hill_climb" or graph.graph["score"] == pytest.approx(best)
        assert not any(a[0] == "x" and b[0] == "d" for a, b in graph.edges)


def test_the_tree_has_the_greatest_correlations():
    _, data = mixed_table(1, n_discrete=0, n_continuous=7)
    weights = nx.from_pandas_adjacency(data.corr().abs() * (1 - np.eye(7)))
    tree = pb.chow_liu(data, numeric="linear")
    assert nx.utils.edges_equal(tree.to_undirected().edges, nx.maximum_spanning_tree(weights).edges)
    information = pb.mutual_information(data, numeric="linear").loc["x0", "x1"]
    assert information == pytest.approx(-math.log(1 - data["x0"].corr(data["x1"]) ** 2) / 2)


@pytest.mark.parametrize(
    ("name", "arcs"),
    [
        ("marks", "MECH-VECT MECH-ALG VECT-ALG ALG-ANL ALG-STAT ANL-STAT"),
        ("gaussian.test", "A-C B-C B-D A-F D-F E-F G-F"),
        ("clgaussian.test", "A-D H-D B-F C-F B-E D-E A-G D-G E-G F-G"),
    ],
)
@pytest.mark.parametrize("method", ["hill_climb", "auto"])
def test_bnlearns_graphs(name, arcs, method):
    data = pb.read_table(outside(f"gaussian/{name}.csv"))
    expected = nx.DiGraph(arc.split("-") for arc in arcs.split())
    assert pb.shd(pb.learn_structure(data, method, numeric="linear"), expected) == 0


def test_bnlearns_regression():
    marks = pb.read_table(outside("gaussian/marks.csv"))
    net = pb.fit_network([("ALG", "STAT"), ("ANL", "STAT")], marks, numeric="linear")
    expected = [-11.1920114, 0.7653499, 0.3164056, 12.6064599]
    assert net.cpt("STAT").iloc[0].tolist() == pytest.approx(expected, abs=1e-7)


def test_weights_and_partitions_change_nothing():
    graph, data = mixed_table(2)
    weights = np.random.default_rng(0).integers(3, size=len(data))
    repeated = data.loc[data.index.repeat(weights)].reset_index(drop=True)
    expected = pb.fit_network(graph, repeated, numeric="linear")
    best = pb.hill_climb(repeated, numeric="linear").graph["score"]
    for table, options in (
        (data, {"sample_weight": weights}),
        (dd.from_pandas(repeated, npartitions=3), {}),
    ):
        net = pb.fit_network(graph, table, numeric="linear", **options)
        for node in graph:
            pd.testing.assert_frame_equal(net.cpt(node), expected.cpt(node))
        assert pb.hill_climb(table, numeric="linear", **options).graph["score"] == pytest.approx(
            best
        )


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e150), (0, 1e-150)])
def test_units_change_nothing(shift, scale):
    graph, data = mixed_table(3, n_discrete=0)
    moved = data * scale + shift
    plain, other = (pb.fit_network(graph, each, numeric="linear") for each in (data, moved))
    answer = other.query("x0", {"x3": scale + shift})
    expected = plain.query("x0", {"x3": 1.0}).tolist()
    assert ((answer - [shift, 0]) / scale).tolist() == pytest.approx(expected, abs=1e-5)
    assert pb.shd(*(pb.learn_structure(each, numeric="linear") for each in (data, moved))) == 0


def test_duplicate_parents_share_their_slope():
    rng = np.random.default_rng(0)
    a = rng.normal(size=500)
    data = pd.DataFrame({"a": a, "copy": a, "y": 2 * a + rng.normal(size=500)})
    with pytest.warns(UserWarning, match="collinear.*'y'"):
        net = pb.fit_network([("a", "y"), ("copy", "y")], data, numeric="linear")
    assert net.cpt("y").iloc[0].tolist() == pytest.approx([0, 1, 1, 1], abs=0.1)
    graph = pb.learn_structure(data, numeric="linear")
    assert graph.number_of_edges() == 2
    with pytest.warns(UserWarning, match="leave no error"):
        assert np.isfinite(pb.fit_network(graph, data).log_likelihood(data)).all()


def test_a_setting_with_too_few_rows_borrows():
    _, data = mixed_table(0)
    data["d0"] = np.where(data.index < 2, "rare", "common")
    arcs = [("d0", "x3"), ("x0", "x3"), ("x1", "x3")]
    with pytest.warns(UserWarning, match="too few rows.*'x3'"):
        table = pb.fit_network(arcs, data, numeric="linear").cpt("x3").drop(columns="intercept")
    assert table.loc["rare"].tolist() == pytest.approx(table.loc["common"].tolist(), abs=0.05)


def test_a_discrete_node_has_no_continuous_parent():
    _, data = mixed_table(0)
    arc = [("x0", "d0")]
    for call in (
        lambda: pb.fit_network(arc, data, numeric="linear"),
        lambda: pb.score(arc, data, numeric="linear"),
        lambda: pb.learn_structure(data, numeric="linear", required=arc),
        lambda: pb.hill_climb(data, numeric="linear", start=arc),
    ):
        with pytest.raises(pb.PgmBayesError, match="'x0' -> 'd0'"):
            call()
    assert pb.fit_network(arc, data, numeric="linear", bins={"x0": 3}).cpt("d0").shape == (3, 2)


@pytest.mark.parametrize("seed", range(4))
def test_the_consensus_can_be_fitted(seed):
    _, data = mixed_table(seed)
    graph = pb.consensus(pb.bootstrap_edges(data, 10, numeric="linear"))
    assert graph.number_of_edges()
    assert "std" in pb.fit_network(graph, data).cpt("x0")


@pytest.mark.parametrize("seed", range(3))
def test_em_reaches_a_maximum_of_the_likelihood(seed):
    graph, data = mixed_table(seed)
    holed = with_holes(data, 0.25, seed)
    options = {"numeric": "linear", "alpha": 0, "ddof": 0}
    net = pb.fit_network(graph, holed, missing="em", tol=1e-12, **options)
    assert (net.em_trace.diff().dropna() > -1e-8).all()
    reached = net.log_likelihood(holed).sum()
    at = net.nodes.index("x2")
    for cell, step in itertools.product(range(net.tables[at].size), (-1e-3, 1e-3)):
        tables = [table.copy() for table in net.tables]
        tables[at].flat[cell] += step
        assert net.with_tables(tables).log_likelihood(holed).sum() < reached


def test_a_search_with_holes_finds_the_graph_of_the_whole_table():
    _, data = mixed_table(1, n_rows=3000)
    graphs = (pb.learn_structure(each, numeric="linear") for each in (data, with_holes(data, 0.1)))
    assert pb.shd(*graphs) <= 1


def test_the_default_for_numbers_is_additive_and_warns_of_nothing():
    _, data = mixed_table(0, n_discrete=1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        default = pb.learn_structure(data)
        assert nx.utils.graphs_equal(pb.learn_structure(data, numeric="additive"), default)
        pb.learn_structure(data, bins=3)
