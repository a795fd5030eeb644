import re
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import pgm_bayes as pb
from tests.support import mixed_table, outside, outside_network, random_network, split

SUFFIXES = ["bif", "xml", "net", "xdsl"]
HEAD = (
    "network n {}\nvariable a { type discrete [2] {x, y}; }\nvariable b { type discrete [2] {u, "
    "v}; }\nprobability (a) { table 0.3, 0.7; }\n"
)
labels = st.one_of(
    st.text(max_size=6),
    st.integers(-3, 3),
    st.floats(allow_nan=False),
    st.sampled_from(["a", "A", "a b", "a_b", "//", "table", "色泽", '"', "<", "%", ("t", 1), True]),
)


def load(tmp_path, text, suffix="bif"):
    (tmp_path / f"n.{suffix}").write_text(text, "utf-8")
    return pb.load(tmp_path / f"n.{suffix}")


def contents(net):
    """Everything, with types and exact floats."""
    return {
        repr(node): (repr(net.states[node]), repr([net.nodes[p] for p in family]), table.tolist())
        for node, family, table in zip(net.nodes, net.parents, net.tables)
    }


def renamed(net, names, states):
    name = dict(zip(net.nodes, names))
    parents = {name[n]: [names[p] for p in family] for n, family in zip(net.nodes, net.parents)}
    return pb.Network.from_cpts(
        dict(zip(names, net.tables)),
        parents=parents,
        states={name[n]: states[: len(net.states[n])] for n in net.nodes},
    )


@pytest.mark.parametrize("suffix", [*SUFFIXES, "json", "bif.gz"])
@given(
    seed=st.integers(0, 999),
    names=st.lists(labels, min_size=4, max_size=4, unique=True),
    states=st.lists(labels, min_size=3, max_size=3, unique=True),
)
@pytest.mark.filterwarnings("ignore:XDSL asks")
def test_awkward_names_and_floats_round_trip_exactly(tmp_path, suffix, seed, names, states):
    net = renamed(random_network(seed, 4), names, states)
    pb.save(net, tmp_path / f"n.{suffix}")
    assert contents(pb.load(tmp_path / f"n.{suffix}")) == contents(net)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("awkward", [False, True])
def test_peers_read_what_we_write(tmp_path, suffix, awkward):
    import pyagrum as gum
    from pgmpy import readwrite
    from pgmpy.inference import VariableElimination

    # pyAgrum takes an XDSL table's parents in reverse, in GeNIe's own files too.
    most_parents = 1 if suffix == "xdsl" else 3
    net, path = random_network(5, 6, 3, most_parents, least_states=2), tmp_path / f"n.{suffix}"
    net.tables[0][..., :2] = net.tables[0][..., :2].sum(-1, keepdims=True) * np.array(
        [1 - 1e-7, 1e-7]
    )
    if awkward:
        net = renamed(net, ["色泽", "a b", "A b", 7, "table", "x,(y)"], ["<5", 3, "青 绿"])
    pb.save(net, path)
    reader = {"bif": "BIFReader", "xml": "XMLBIFReader", "net": "NETReader", "xdsl": "XDSLReader"}[
        suffix
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = getattr(readwrite, reader)(str(path)).get_model()
    peer = gum.loadBN(str(path.rename(path.with_suffix(".bifxml")) if suffix == "xml" else path))
    from pgm_bayes.io.formats import safe_names

    spell = (
        (safe_names.trimmed,) * 2
        if suffix == "xml"
        else (safe_names.identifier, safe_names.identifier_or_number)
    )
    *others, last = safe_names.written(net, *spell)
    for node, written in zip(net.nodes, others):
        ours = net.query([node], {net.nodes[-1]: net.states[net.nodes[-1]][1]}).to_numpy()
        assert VariableElimination(model).query(
            [written.name], {last.name: last.states[1]}, show_progress=False
        ).values == approx(ours, abs=1e-9)
        assert gum.getPosterior(peer, evs={last.name: 1}, target=written.name).toarray() == approx(
            ours, abs=1e-6
        )


def test_pgmpy_reads_our_xdsl_with_several_parents(tmp_path, asia):
    from pgmpy.readwrite import XDSLReader

    pb.save(asia, tmp_path / "n.xdsl")
    back = pb.from_pgmpy(XDSLReader(str(tmp_path / "n.xdsl")).get_model())
    assert back.query("dysp", {"smoke": "yes"}).tolist() == approx(
        asia.query("dysp", {"smoke": "yes"}).tolist()
    )


@pytest.mark.parametrize(
    "body",
    [
        "probability (b | a) { (y) 0.2, 0.8; (x) 0.9, 0.1; }",
        "The probability of this variable is below: probability (b | a) { table .9 .2 .1 .8; }",
        'probability ( "b" "a" ) { /* child slowest */ table 0.9 0.2 0.1 0.8 ; } // end',
        'probability(b|a){property "p = (1; 2)";default .2,8e-1;(x).9,.1;}',
    ],
)
def test_bif_dialects(tmp_path, body):
    for text in (HEAD + body, (HEAD + body).replace("\n", " ")):
        assert load(tmp_path, text).cpt("b").to_numpy().tolist() == [[0.9, 0.1], [0.2, 0.8]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("probability (b | a) {\n(x) 0.9, 0.1;\n(y) 0.2,", "Line 7: The file ends"),
        ("probability (b | a) {\n(x) 0.9, 0.1;\n}", r"Line 5: .* lacks the row \('y'\)"),
        ("probability (b | a) {\n(x) 0.9, 0.1;\n(y) -0.2, 1.2; }", "line 7.*negative"),
        ("probability (b | a) {\n(x) 0.9, 0.3;\n(y) 0.2, 0.8; }", "line 6.*sums to 1.2"),
        ("probability (b | c) { table 1, 0; }", "Line 5: There is no node 'c'"),
        ("", "Line 3: 'b' has no table"),
    ],
)
def test_bad_bif_is_refused_with_the_line(tmp_path, body, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        load(tmp_path, HEAD + body)


def test_limits_are_refused_before_the_work(tmp_path):
    nodes = "".join(f"variable v{i} {{ type discrete [2] {{a, b}}; }}" for i in range(50))
    with pytest.raises(pb.TooLargeError, match="49 parents"):
        load(
            tmp_path,
            nodes + f"probability ({' '.join(f'v{i}' for i in range(50))}) {{ default 0.5 0.5; }}",
        )
    with pytest.raises(pb.TooLargeError, match="nested"):
        load(tmp_path, "<BIF>" * 10_000, "xml")


def test_no_entity_is_expanded_or_fetched(tmp_path):
    (tmp_path / "secret.dtd").write_text("not a DTD at all")
    body = (
        "<BIF><NETWORK><VARIABLE><NAME>{}</NAME><OUTCOME>x</OUTCOME></VARIABLE><DEFINITION><FOR>"
        "a</FOR><TABLE>1</TABLE></DEFINITION></NETWORK></BIF>"
    )
    assert load(
        tmp_path, f'<!DOCTYPE BIF SYSTEM "{tmp_path / "secret.dtd"}">' + body.format("a"), "xml"
    ).nodes == ["a"]
    with pytest.raises(pb.PgmBayesError, match="entities are never expanded"):
        load(tmp_path, '<!DOCTYPE BIF [<!ENTITY e "a">]>' + body.format("&e;"), "xml")


def test_hugin_classes_and_genie_deterministic_nodes(tmp_path):
    net = load(
        tmp_path,
        'class c { inputs = (); discrete node a { states = ("" ""); state_values = (0 1 5); } '
        "potential (a |) { } }",
        "net",
    )
    assert net.query("a").to_dict() == {"0 - 1": 0.5, "1 - 5": 0.5}
    states = '<state id="t"/><state id="f"/>'
    text = (
        f'<smile><nodes><cpt id="a">{states}<probabilities>.3 .7</probabilities></cpt>'
        f'<deterministic id="b">{states}<parents>a</parents><resultingstates>f t</resultingstates>'
        f"</deterministic></nodes></smile>"
    )
    assert load(tmp_path, text, "xdsl").query("b")["t"] == approx(0.7)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_what_a_format_cannot_hold_is_not_lost_silently(tmp_path, suffix):
    (X, y), path = split(mixed_table()), tmp_path / f"m.{suffix}"
    for model, message in ((pb.NaiveBayes(), "Gaussian"), (pb.AODE(), "mixture")):
        with pytest.raises(pb.PgmBayesError, match=message):
            pb.save(model.fit(X, y), path)
    assert not path.exists()
    with pytest.warns(pb.PgmBayesWarning, match="bins"):
        pb.save(model := pb.TAN().fit(X, y), path)
    assert pb.load(path).query("y", {"size": 3}).tolist() == approx(
        model.network_.query("y", {"size": 3}).tolist()
    )


@pytest.mark.parametrize(
    ("name", "node", "row", "expected"),
    [
        ("javabayes_dog-problem.bif", "dog_out", ("true", "false"), [0.97, 0.03]),
        ("javabayes03_dog-problem.xml", "dog-out", ("true", "false"), [0.97, 0.03]),
        ("pyagrum_watersprinkler.bif", "w", ("1", "1"), [0.01, 0.99]),
        ("hugin_asia.net", "D", ("yes", "no"), [0.8, 0.2]),
        ("unbbayes_asia.net", "D", ("no", "yes"), [0.7, 0.3]),
        ("aispace_fire_alarm.xml", "alarm", ("T", "F"), [0.85, 0.15]),
        ("bayesnets_jl_sample.xdsl", "Forecast", "2", [0.1, 0.3, 0.6]),
        ("smile_tutorial1.xdsl", "Forecast", ("Failure", "Up"), [0.15, 0.3, 0.55]),
    ],
)
def test_files_of_real_programs(name, node, row, expected):
    assert pb.load(outside(f"formats/{name}")).cpt(node).loc[row].tolist() == approx(expected)


def test_larger_files_of_real_programs():
    import pyagrum as gum

    alarm, other = pb.load(outside("formats/bnlearn_alarm.net")), outside_network("alarm")
    assert alarm.query("BP", {"CVP": "LOW"}).tolist() == approx(
        other.query("BP", {"CVP": "LOW"}).tolist(), abs=1e-6
    )
    net, peer = pb.load(path := outside("formats/agrum_named.bifxml")), gum.loadBN(str(path))
    assert all(
        net.query(n).to_numpy() == approx(gum.getPosterior(peer, target=n).toarray(), abs=1e-5)
        for n in net.nodes
    )
    weka = pb.load(outside("formats/weka_labor_multiparents.xml"))
    assert weka.cpt("健保補助").iloc[2].tolist() == approx([0.84, 0.04, 0.12])
    alloy = pb.load(path := outside("formats/bnlearn_alloy.bif"))
    node, setting, values = re.findall(
        r"probability \( (\S+) \|[^{]*\{\s*\(([^)]*)\) ([^;]*);", path.read_text()
    )[-1]
    assert alloy.cpt(node).loc[tuple(setting.split(", "))].tolist() == approx(
        list(map(float, values.split(","))), abs=1e-7
    )


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("hugin_amidst_example.net", "continuous node"),
        ("smile_tutorial4_decision.xdsl", "influence diagram"),
    ],
)
def test_what_is_no_plain_network_is_refused(name, reason):
    with pytest.raises(pb.PgmBayesError, match=reason):
        pb.load(outside(f"formats/{name}"))


@pytest.mark.parametrize("suffix", ["xml", "xdsl"])
def test_xml_follows_the_content_models_of_its_dtd_or_schema(tmp_path, suffix):
    models = {
        "BIF": "(NETWORK )*",
        "NETWORK": "NAME ((PROPERTY|VARIABLE|DEFINITION) )*",
        "VARIABLE": "NAME ((OUTCOME|PROPERTY) )*",
        "DEFINITION": "((FOR|GIVEN|TABLE|PROPERTY) )*",
        "smile": "nodes (extensions )?",
        "nodes": "(cpt )*",
        "cpt": "(state ){2,}(parents )?probabilities (property )*",
        "extensions": "genie ",
        "genie": "(node )*",
        "node": "name interior outline font position ",
    }
    cpts = {1: {"a b": 0.5, 2: 0.5}, "色": {"a b": [0.1, 0.9], 2: [0.4, 0.6]}}
    pb.save(pb.Network.from_cpts(cpts, parents={"色": 1}), tmp_path / f"a.{suffix}")
    for element in ElementTree.parse(tmp_path / f"a.{suffix}").iter():
        children = "".join(f"{child.tag} " for child in element)
        assert re.fullmatch(models.get(element.tag, ""), children), element.tag


def test_a_node_of_one_state_is_pointed_out_in_xdsl(tmp_path):
    with pytest.warns(pb.PgmBayesWarning, match="two states or more"):
        pb.save(pb.Network.from_cpts({"a": {"only": 1.0}}), tmp_path / "a.xdsl")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("edits", "name", "expected"),
    [
        ({"701": "702", "702": "701"}, 55, {702: 0.1, 701: 0.9}),
        ({"701": "low"}, 55, {"low": 0.1, "702": 0.9}),
        ({"55": "56"}, "56", {701: 0.1, 702: 0.9}),
        ({"%5B": "%"}, "55", {"701": 0.1, "702": 0.9}),
    ],
)
def test_a_note_gives_only_the_files_own_names(tmp_path, suffix, edits, name, expected):
    pb.save(pb.Network.from_cpts({55: {701: 0.1, 702: 0.9}}), path := tmp_path / f"a.{suffix}")
    outside_the_note = r"%5B(?=55)|(?<!%5B)(?<!%2C)(?:55|70[12])"
    text = re.sub(outside_the_note, lambda m: edits.get(m[0], m[0]), path.read_text())
    if isinstance(name, str) and suffix != "xml":
        name = f"x{name}"
    assert load(tmp_path, text, suffix).query(name).to_dict() == approx(expected)


def test_states_reordered_in_pgmpy_keep_their_probabilities(tmp_path):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.readwrite import XMLBIFReader, XMLBIFWriter

    pb.save(pb.Network.from_cpts({"a": {0: 0.1, 1: 0.9}}), path := tmp_path / "a.xml")
    model = XMLBIFReader(str(path)).get_model()
    model.add_cpds(TabularCPD("a", 2, [[0.9], [0.1]], state_names={"a": ["1", "0"]}))
    text = str(XMLBIFWriter(model))
    assert "pgm_bayes" in text
    assert load(tmp_path, text, "xml").query("a").to_dict() == approx({0: 0.1, 1: 0.9})


def test_a_copied_note_names_only_the_original(tmp_path):
    node = 'node {0} {{ states = ("u"); pgm_bayes = "%5B%22a%20b%22%2C%22u%22%5D"; }} '
    text = "".join((node + "potential ({0}) {{}} ").format(n) for n in ("a_b", "a_b_2", "copy"))
    assert load(tmp_path, text, "net").nodes == ["a_b", "a_b_2", "copy"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "labels",
    [
        [np.float32(0.1), np.float32(0.7)],
        [(np.int64(4), np.str_("a")), (np.int64(6), np.str_("a"))],
        [(np.True_, np.float64(0.5)), (np.False_, np.float64(0.5))],
        [(np.int64(1),), (np.int64(-1),)],
        [(np.float32(0.1),), (np.float32(0.7),)],
        [np.float16(0.1), np.float16(0.7)],
        [frozenset([8, 0]), frozenset([16, 0])],
    ],
)
def test_labels_that_print_differently_after_a_note_come_back(tmp_path, suffix, labels):
    net = renamed(random_network(0, 2, 2, least_states=2), labels, labels)
    pb.save(net, tmp_path / f"a.{suffix}")
    back = pb.load(tmp_path / f"a.{suffix}")
    assert {node: list(back.states[node]) for node in back.nodes} == dict.fromkeys(labels, labels)


def test_xdsl_from_agrum_is_read_in_its_order(tmp_path):
    import pyagrum as gum

    peer = gum.fastBN("a{x|y}->c{u|v}<-b{p|q|r};c->d{s|t}<-a;b->d")
    gum.saveBN(peer, str(path := tmp_path / "a.xdsl"))
    text = re.sub(r'app="[^"]*"', 'app="aGrUM 3.3.1"', path.read_text())
    with warnings.catch_warnings():
        warnings.simplefilter("error", pb.PgmBayesWarning)
        net = load(tmp_path, text, "xdsl")
    given = {"a": "y", "b": "q"}
    for node in "cd":
        expected = gum.getPosterior(peer, evs=given, target=node).toarray()
        assert net.query(node, given).to_numpy() == approx(expected, abs=1e-5)
    with pytest.warns(pb.PgmBayesWarning, match="aGrUM 4.0"):
        load(tmp_path, text.replace("aGrUM 3.3.1", "aGrUM 4.0"), "xdsl")


def test_xmlbif_may_start_at_its_network(tmp_path, asia):
    pb.save(asia, path := tmp_path / "a.xml")
    text = re.sub("</?BIF[^>]*>", "", path.read_text())
    assert contents(load(tmp_path, text, "xml")) == contents(asia)


def test_a_note_matches_tuples_spelled_with_numpy_types(tmp_path):
    net = pb.Network.from_cpts({"a": np.array([0.1, 0.9])}, states={"a": [(4,), (6,)]})
    pb.save(net, path := tmp_path / "a.bif")
    text = path.read_text().replace("x_4__, x_6__", "x_np_int64_6___, x_np_int64_4___")
    assert list(load(tmp_path, text).states["a"]) == [(6,), (4,)]
