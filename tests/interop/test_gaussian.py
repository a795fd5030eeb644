"""Linear-Gaussian networks in pgmpy, and in other programs' files."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.linear_support import mixed_network, mixed_table, with_holes
from tests.support import CLASSIFIERS, split


@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize(
    ("shift", "scale", "holes"), [(0, 1, 0), (0, 1e-7, 0.1), (1e9, 1, 0), (5, 1e8, 0.1)]
)
def test_a_gaussian_network_agrees(ddof, shift, scale, holes):
    graph, data = mixed_table(1, n_discrete=0, n_continuous=6)
    data = with_holes(data * scale + shift, holes)
    report = pb.cross_check(pb.fit_network(graph, data, numeric="linear", ddof=ddof), data)
    assert report.agrees and None not in (report.tables, report.bic, report.posteriors), report


def test_other_rows_are_found_out():
    graph, data = mixed_table(1, n_discrete=0)
    report = pb.cross_check(pb.fit_network(graph, data[:-1], numeric="linear"), data)
    assert not report.agrees and min(report.tables, report.posteriors) > 1e-5


def test_a_wrong_posterior_is_found_out(monkeypatch):
    net, data = mixed_network(1, n_discrete=0)
    query = pb.Network.query
    monkeypatch.setattr(pb.Network, "query", lambda *args: query(*args) * [1, 1 + 1e-6])
    report = pb.cross_check(net, data)
    assert not report.agrees and report.tables < 1e-9


@pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")
def test_what_pgmpy_cannot_refit_is_listed():
    graph, data = mixed_table(1, n_discrete=0)
    holed = with_holes(data, 0.1)
    report = pb.cross_check(pb.fit_network(graph, holed, numeric="linear", missing="em"), holed)
    assert report.agrees and report.tables is None and "EM" in repr(report)
    data = data.assign(twin=data["x0"])
    net = pb.fit_network([("x0", "x1"), ("twin", "x1")], data, numeric="linear")
    report = pb.cross_check(net, data)
    assert report.agrees and "collinear" in repr(report)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_of_a_mixed_network_the_discrete_nodes_are_compared(kind):
    X, y = split(mixed_table(2, n_discrete=3)[1], "d0")
    report = pb.cross_check(kind(numeric="linear").fit(X, y), X, y)
    assert report.agrees and "no mixed networks" in repr(report)


def test_to_and_from_pgmpy():
    net, data = mixed_network(1, n_discrete=0)
    theirs = pb.to_pgmpy(net)
    expected = theirs.predict(data.drop(columns="x1"))["x1"]
    assert net.predict(data, "x1").to_numpy() == approx(expected.to_numpy(), abs=1e-6)
    back = pb.from_pgmpy(theirs)
    assert all(back.cpt(node).equals(net.cpt(node)) for node in net.nodes)
    with pytest.raises(pb.PgmBayesError, match="all discrete or all Gaussian"):
        pb.to_pgmpy(mixed_network(1)[0])


@pytest.mark.parametrize("suffix", ["bif", "net", "xml", "xdsl"])
def test_discrete_formats_refuse(suffix, tmp_path):
    with pytest.raises(pb.PgmBayesError, match=r"linear-Gaussian nodes.*\.json"):
        pb.save(mixed_network(1)[0], tmp_path / f"a.{suffix}")
    assert not list(tmp_path.iterdir())


def test_graph_files_keep_signs(tmp_path):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 100))
    data = pd.DataFrame({"a": a, "b": b, "c": a - b + noise})
    net = pb.fit_network([("a", "c"), ("b", "c")], data, numeric="linear")
    pb.save(net, tmp_path / "a.graphml")
    graph = pb.load(tmp_path / "a.graphml")
    assert nx.get_edge_attributes(graph, "sign") == {("a", "c"): 1, ("b", "c"): -1}
    assert pb.fit_network(graph, data).cpt("c").equals(net.cpt("c"))
    pb.save(net, tmp_path / "a.dot")
    lines = (tmp_path / "a.dot").read_text().splitlines()
    assert '  graph [numeric="linear"];' in lines
    assert any('"b" -> "c"' in line and 'sign="-1"' in line for line in lines)
