import itertools
import json
import re
from xml.etree import ElementTree

import igraph
import networkx as nx
import numpy as np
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
    names = ['say "hi"', "back\\", "\\N", "a:b", "<b>x</b>", "&amp;", "node"]
    pb.save(nx.path_graph(names, nx.DiGraph), tmp_path / "a.dot")
    svg = pygraphviz.AGraph(str(tmp_path / "a.dot")).draw(format="svg", prog="dot")
    assert {
        e.text for e in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    } == set(names)


def test_graphviz_reads_our_dot_names_and_states_as_typed(tmp_path):
    names = ["".join(letters) for letters in itertools.product('\\"n', repeat=3)]
    names += ["C:\\data", "a\nb", "a\\\nb", "<\\>"]
    net = pb.Network.from_cpts({name: {name: 0.5, ">": 0.5} for name in names})
    pb.save(net, tmp_path / "a.dot")
    graph = pygraphviz.AGraph(str(tmp_path / "a.dot"))
    assert {str(node): json.loads(node.attr["states"]) for node in graph} == {
        name: [name, ">"] for name in names
    }


def test_names_that_dot_cannot_hold_stay_apart(tmp_path):
    pb.save(nx.DiGraph([("<\\", "<\\\\"), ("<\\", "a\\")]), tmp_path / "a.dot")
    graph = pygraphviz.AGraph(str(tmp_path / "a.dot"))
    assert (len(graph), graph.number_of_edges()) == (3, 2)


def edited_in_yed(tmp_path, renumber, relabel=("", ""), added=None):
    """The graph rain -> 7 -> wet, with yEd's changes: it edits only the graphics."""
    pb.save(nx.path_graph(["rain", 7, "wet"], nx.DiGraph), path := tmp_path / "a.graphml")
    text = path.read_text().replace(*(f">{label}</y:NodeLabel>" for label in relabel))
    text = text.replace('"string" />', '"string"><default /></key>')
    if renumber:
        for at, name in enumerate(["rain", 7, "wet"]):
            text = re.sub(f'(id|source|target)="{name}"', rf'\1="n{at}"', text)
    if added is not None:
        labels = (
            f'<y:NodeLabel hasText="false"/><y:NodeLabel>{added}<y:LabelModel/>\n</y:NodeLabel>'
        )
        node = (
            f'<node id="n3"><data key="graphics"><y:ShapeNode>{labels}</y:ShapeNode></data></node>'
        )
        text = text.replace("</graph>", f"{node}</graph>")
    path.write_text(text)
    return pb.load(path)


@pytest.mark.parametrize("renumber", [True, False])
def test_labels_edited_or_added_in_yed_name_the_nodes(tmp_path, renumber):
    graph = edited_in_yed(tmp_path, renumber, ("rain", "storm"), "mud")
    assert list(graph) == ["storm", 7, "wet", "mud"]
    assert list(graph.edges) == [("storm", 7), (7, "wet")]
    assert graph.nodes["storm"]["label"] == graph.nodes["storm"]["name"] == "storm"
    assert list(edited_in_yed(tmp_path, renumber, ("7", "seven"))) == ["rain", "seven", "wet"]
    assert list(edited_in_yed(tmp_path, renumber, added="")) == ["rain", 7, "wet", "n3"]


def test_a_label_repeated_in_yed_is_pointed_out(tmp_path):
    with pytest.warns(pb.PgmBayesWarning, match="labelled 'wet'"):
        assert list(edited_in_yed(tmp_path, True, added="wet")) == ["rain", 7, "n2", "n3"]


def test_graphml_has_tiers_and_weights_above_zero(tmp_path, asia):
    graph = pb.hill_climb(
        asia.sample(500, 0), tiers=[["asia", "smoke"], ...], required=[("asia", "dysp")]
    )
    assert graph.edges["asia", "dysp"]["strength"] < 0
    pb.save(graph, path := tmp_path / "a.graphml")
    read = nx.read_graphml(path)
    assert dict(read.nodes(data="tier")) == {n: 2 - (n in ("asia", "smoke")) for n in graph}
    assert '<key id="weight" for="edge" attr.name="weight" attr.type="double"' in path.read_text()
    for *_, arc in read.edges(data=True):
        assert arc["weight"] > 0 and (arc["weight"] == arc["strength"] or arc["strength"] <= 0)
    assert not nx.get_edge_attributes(pb.load(path), "weight")
    pb.save(nx.DiGraph([("a", "b", {"weight": 7, "strength": 2.0})]), path)
    assert pb.load(path).edges["a", "b"]["weight"] == 7


GRAPHML = "{http://graphml.graphdrawing.org/xmlns}"
# From the GraphML schema: each element's children in their order, and the attributes that it needs.
CONTENT = {
    "graphml": ("(desc )?(key )*((graph|data) )*", set()),
    "key": ("(desc )?(default )?", {"id"}),
    "graph": ("(desc )?((data|node|edge) )*", {"edgedefault"}),
    "node": ("(desc )?(data )*", {"id"}),
    "edge": ("(desc )?(data )*", {"source", "target"}),
}
SPELLINGS = {
    "boolean": "true|false",
    "long": r"-?\d{1,18}",
    "double": r"-?\d+(\.\d+)?(e[+-]\d+)?|-?Infinity|NaN",
    "string": "(?s).*",
}


def assert_follows_the_schema(path):
    """All but the rule that a node's id is one XML token: ids are names, which networkx users read."""

    def kind(element):
        return element.tag.removeprefix(GRAPHML)

    root = ElementTree.parse(path).getroot()
    keys = {key.get("id"): key for key in root.iter(f"{GRAPHML}key")}
    ids = [node.get("id") for node in root.iter(f"{GRAPHML}node")]
    assert root.tag == f"{GRAPHML}graphml" and len(set(ids)) == len(ids) > 0
    assert len(keys) == len(root.findall(f"{GRAPHML}key"))
    assert all(re.fullmatch(r"[\w.:-]+", name) for name in keys)
    for element in root.iter():
        if kind(element) not in CONTENT:
            assert kind(element) in ("data", "desc") or "yworks" in element.tag
            continue
        order, needed = CONTENT[kind(element)]
        assert re.fullmatch(order, "".join(f"{kind(child)} " for child in element))
        assert needed <= element.attrib.keys()
        if kind(element) == "edge":
            assert {element.get("source"), element.get("target")} <= set(ids)
        entries = element.findall(f"{GRAPHML}data")
        assert len({data.get("key") for data in entries}) == len(entries)
        for data in entries:
            key = keys[data.get("key")]
            assert key.get("for") == kind(element)
            if not key.get("yfiles.type"):
                assert re.fullmatch(SPELLINGS[key.get("attr.type")], data.text or "")


def test_graphml_follows_its_schema(tmp_path, asia):
    data = asia.sample(300, 0).rename(columns={"asia": "去过 亚洲", "tub": 1, "lung": "1"})
    odd = nx.DiGraph([("a", "b", {"x": 1, "w": np.inf}), ("b", "c", {"x": "text", "w": np.nan})])
    sources = [
        pb.fit_network(pb.hill_climb(data, tiers=[["smoke"], ...]), data),
        pb.consensus(pb.bootstrap_edges(data, 3)),
        pb.AODE().fit(*split(mixed_table())),
        odd,
    ]
    for source in sources:
        pb.save(source, path := tmp_path / "a.graphml")
        assert_follows_the_schema(path)
    assert pb.load(path).edges["a", "b"]["w"] == np.inf
    assert nx.read_graphml(path).edges["a", "b"]["w"] == np.inf
    text = path.read_text()
    for old, new in [
        ('target="c"', 'target="d"'),
        ('for="edge"', 'for="node"'),
        ("Infinity", "inf"),
    ]:
        path.write_text(text.replace(old, new))
        with pytest.raises(AssertionError):
            assert_follows_the_schema(path)


def test_dots_positions_follow_the_tiers(tmp_path, asia):
    tiers = [["xray", "asia"], ["smoke"], ["tub", "lung", "bronc", "either", "dysp"]]
    pb.save(pb.hill_climb(asia.sample(500, 0), tiers=tiers), tmp_path / "a.dot")
    graph = pygraphviz.AGraph(str(tmp_path / "a.dot"))
    assert graph.get_node("smoke").attr["tier"] == "2"
    heights = [[float(graph.get_node(n).attr["pos"].split(",")[1]) for n in tier] for tier in tiers]
    assert all(min(upper) > max(lower) for upper, lower in itertools.pairwise(heights))
