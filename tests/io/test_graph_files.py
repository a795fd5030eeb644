import json

import igraph
import networkx as nx
import pygraphviz
import pytest

import pgm_bayes as pb
from tests.support import CLASSIFIERS, mixed_table, split


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # igraph remarks on yEd's graphics.
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_networkx_and_igraph_read_a_models_graphml(tmp_path, kind):
    model, path = (
        kind().fit(*split(mixed_table().rename(columns={"size": "大小 <&>"}))),
        tmp_path / "a.graphml",
    )
    pb.save(model, path)
    graph, other = nx.read_graphml(path), igraph.Graph.Read_GraphML(str(path))
    assert set(graph.edges) == {arc for each in model.graphs_ for arc in each.edges}
    assert {(other.vs[e.source]["label"], other.vs[e.target]["label"]) for e in other.es} == set(
        graph.edges
    )
    assert graph.nodes["y"]["role"] == "class" and json.loads(
        graph.nodes["大小 <&>"]["states"]
    ) == [1, 2, 3]
    assert other.vs["x"] == [x for _, x in graph.nodes(data="x")]
    assert (
        graph.edges["y", "colour"]["kind"] == "class" and graph.edges["y", "colour"]["strength"] > 0
    )


def test_plain_networkx_writes_every_graph_that_we_return(tmp_path, asia):
    data = asia.sample(300, 0)
    graphs = [
        pb.naive_star(0, [1]),
        pb.spode("c", "ab", "ab"),
        pb.chow_liu(data, "lung"),
        pb.learn_structure(data),
    ]
    graphs += [
        asia.graph,
        pb.cpdag(graphs[-1]),
        pb.moral_graph(asia),
        pb.consensus(pb.bootstrap_edges(data, 5)),
    ]
    graphs += [graph for kind in CLASSIFIERS for graph in kind().fit(*split(mixed_table())).graphs_]
    for graph in graphs:
        nx.write_graphml(graph, tmp_path / "a.graphml")
        assert nx.read_graphml(tmp_path / "a.graphml").number_of_edges() == graph.number_of_edges()


def test_graphml_keeps_names_types_and_history(tmp_path, asia):
    names = [1, "1", ("a", 2), "bell\x07", " pad ", "line\nbreak", "", "色泽"]
    graph = pb.hill_climb(asia.sample(2000, 0).rename(columns=dict(zip(asia.nodes, names))))
    pb.save(graph, tmp_path / "a.graphml.gz")
    back = pb.load(tmp_path / "a.graphml.gz")
    assert list(back) == names and back.graph == graph.graph
    assert nx.get_edge_attributes(graph, "strength")
    assert nx.get_edge_attributes(back, "strength") == nx.get_edge_attributes(graph, "strength")
    assert pb.search_history(back).equals(pb.search_history(graph))


def test_other_programs_graphml_is_read_by_label(tmp_path):
    igraph.Graph([(0, 1)], directed=True, vertex_attrs={"name": ["rain", "wet"]}).write_graphml(
        str(tmp_path / "a.graphml")
    )
    assert list(pb.load(tmp_path / "a.graphml").edges) == [("rain", "wet")]
    nx.write_graphml(nx.path_graph(2), tmp_path / "b.graphml")
    with pytest.raises(pb.PgmBayesError, match="no direction"):
        pb.load(tmp_path / "b.graphml")


def test_graphviz_shows_our_dot_labels_as_typed(tmp_path):
    from xml.etree import ElementTree

    names = ['say "hi"', "back\\", "\\N", "a:b", "<b>x</b>", "&amp;", "node"]
    pb.save(nx.path_graph(names, nx.DiGraph), tmp_path / "a.dot")
    svg = pygraphviz.AGraph(str(tmp_path / "a.dot")).draw(format="svg", prog="dot")
    assert {
        e.text for e in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    } == set(names)
