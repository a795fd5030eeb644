"""The explorer in a real JupyterLab, under a mouse and a keyboard."""

import networkx as nx
import numpy as np
import pytest
from pytest import approx

import pgm_bayes as pb

pytestmark = pytest.mark.xdist_group("browser")


def assert_shows(lab, network, given):
    for node in network.nodes:
        shown = [float(text.strip("<>%")) / 100 for text in lab.figures(node)]
        assert shown == approx(network.query(node, given).tolist(), abs=0.001)


def test_clicks_set_evidence(lab, asia):
    lab.show("w = pb.explore(pb.examples.asia()); w")
    assert_shows(lab, asia, {})
    lab.click_state("xray", 0)
    lab.click_state("lung", 0)
    assert_shows(lab, asia, {"xray": "yes", "lung": "yes"})
    lab.click_state("either", 1)
    assert "either = no is impossible given lung = yes" in lab.text("remark")
    lab.click_state("lung", 0)
    assert_shows(lab, asia, {"xray": "yes"})
    assert lab.value("w.evidence") == {"xray": "yes"}
    with lab.answered():
        lab.value("setattr(w, 'evidence', {'smoke': 'no'})")
    assert_shows(lab, asia, {"smoke": "no"})
    for form, expected in {"SVG": b"evidence", "PNG": b"\x89PNG", "GraphML": b"observed"}.items():
        assert expected in lab.download(form)


def test_edits_change_the_score(lab, asia):
    data, graph = asia.sample(3000, 0), asia.graph.copy()

    def assert_scores(graph):
        assert lab.text("score") == f"bic {pb.score(graph, data):,.2f}"
        assert set(map(tuple, lab.value("list(w.graph.edges)"))) == set(graph.edges)

    lab.show("a = pb.examples.asia(); w = pb.explore(a.graph, a.sample(3000, 0)); w")
    assert_scores(graph)
    lab.drag("smoke", "dysp")
    graph.add_edge("smoke", "dysp")
    assert_scores(graph)
    assert f"{pb.score(graph, data) - pb.score(asia.graph, data):+,.2f}" in lab.text("remark")
    assert_shows(lab, pb.fit_network(graph, data), {})
    lab.drag("xray", "tub")
    assert "xray → tub → either → xray" in lab.text("remark")
    assert lab.root.locator(".arc.fault").count() == 2
    ends = " ".join(str(list(graph).index(end)) for end in ("either", "xray"))
    with lab.answered():
        lab.root.locator(f"[data-arc='{ends}'] .head").click()
    lab.press("Reverse")
    assert_scores(nx.DiGraph([*(set(graph.edges) - {("either", "xray")}), ("xray", "either")]))
    lab.press("Undo")
    assert_scores(graph)
    lab.press("Climb")
    assert_scores(pb.hill_climb(data, start=graph))
    lab.root.locator("[type=range]").focus()
    lab.key("Home")
    assert_scores(graph)


def test_the_keyboard_and_hostile_names(lab):
    name = "<img src=x onerror=alert(1)> $x$"
    cpts = {name: {"<b>": 0.5, "乙": 0.5}, "色泽": [[0.9, 0.1], [0.2, 0.8]]}
    lab.show(f"w = pb.explore(pb.Network.from_cpts({cpts}, parents={ {'色泽': name} })); w")
    lab.root.locator("svg").focus()
    lab.key("ArrowDown")
    lab.key("2")
    assert lab.figures("色泽") == ["20.0%", "80.0%"] and lab.value("w.evidence") == {name: "乙"}
    assert name in lab.text("panel") and not lab.root.locator("img, b, mjx-container").count()
    lab.page.keyboard.press("/")
    lab.page.keyboard.type("泽")
    lab.key("Enter")
    assert lab.root.locator(".node.selected title").text_content() == "色泽"
    assert lab.root.locator(".node.blanket title").text_content() == name
    assert [box.input_value() for box in lab.root.locator("td input").all()] == [
        "0.9",
        "0.1",
        "0.2",
        "0.8",
    ]
    world, views = lab.root.locator("svg > g"), set()
    lab.root.locator("svg").focus()
    lab.key("Escape")
    for key in ("0", "+", "Shift+ArrowLeft"):
        lab.page.keyboard.press(key)
        views.add(world.get_attribute("transform"))
    assert len(views) == 3
    lab.key("Control+z")
    assert lab.value("w.evidence") == {}
    lab.theme("Dark")
    assert lab.root.evaluate("(root) => getComputedStyle(root).colorScheme") == "dark"
    lab.theme("Light")


def test_a_linear_network_is_asked_and_edited(lab):
    data = pb.examples.iris().set_axis(["sl", "sw", "pl", "pw", "species"], axis=1)
    arcs = [("species", "pl"), ("pl", "pw"), ("pl", "sl")]
    lab.show(
        f"d = pb.examples.iris().set_axis({list(data)}, axis=1)\n"
        f"w = pb.explore({[*arcs, ('species', 'sw')]}, d, numeric='linear'); w"
    )
    lab.root.locator(".plot .exact").first.wait_for()
    lab.click_state("pl", 0)
    assert lab.root.locator("th").all_inner_texts()[:3] == ["species", "intercept", "std"]
    lab.root.get_by_label("Observe a value").fill("4.5")
    lab.key("Enter")
    slope, intercept = np.polyfit(data["pl"], data["pw"], 1)
    assert float(lab.figures("pw")[0]) == approx(intercept + 4.5 * slope, abs=0.001)
    assert lab.node("pl").locator(".plot .value").count() == 1
    lab.drag("sw", "species")
    assert "discrete node a continuous parent" in lab.text("remark")
    lab.drag("sl", "sw")
    arcs += [("species", "sw"), ("sl", "sw")]
    assert lab.text("score") == f"bic {pb.score(arcs, data, numeric='linear'):,.2f}"
    assert lab.root.locator(".sign.positive").count() == 3
