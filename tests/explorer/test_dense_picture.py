"""A dense graph, with names and groups, in the widget."""

import pytest

pytestmark = pytest.mark.xdist_group("browser")

MIDDLES = """(lines) => lines.map((line) => {
    const middle = line.getPointAtLength(line.getTotalLength() / 2);
    const { x, y } = middle.matrixTransform(line.getScreenCTM());
    return [line.parentNode.dataset.arc, x, y];
})"""


def test_every_arc_is_picked_at_its_middle(lab):
    lab.show(
        "net = pb.examples.random_network(n_nodes=14, n_arcs=39, random_state=0)\n"
        "a, b, *_ = net.nodes\n"
        "w = pb.explore(net, names={a: 'Attrition'}, groups={'Work': [a, b]}); w"
    )
    middles = lab.root.locator("[data-arc] .line").evaluate_all(MIDDLES)
    assert len(middles) == 39
    for ends, x, y in middles:
        lab.page.mouse.move(x, y)
        assert lab.root.locator("[data-hovered]").get_attribute("data-arc") == ends
    with lab.answered():
        lab.page.mouse.click(x, y)
    assert lab.root.locator(".arc.selected").get_attribute("data-arc") == ends
    first = lab.root.locator("[data-node='0']")
    assert first.locator(".name, .large").all_text_contents() == ["Attrition"] * 2
    assert lab.root.locator(".node[data-grouped]").count() == 2
    assert lab.root.locator("svg .key").text_content() == "Work"
