"""Pictures, checked by their geometry."""

import base64
import itertools
import re
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

import pgm_bayes as pb
from pgm_bayes.plotting import draw as drawing
from pgm_bayes.plotting import fonts
from tests.support import mixed_table, outside_network, random_network, split, with_holes

AWKWARD = [
    "$a$ & <b>",
    '"q": \\n',
    "it's",
    "a name so long that it has to be broken over several lines",
    "色泽",
    3,
]


def classifier(kind, n_nodes):
    return kind().fit(*split(random_network(1, n_nodes, least_states=2).sample(800, 0)))


CASES = {
    "bars": lambda: (pb.examples.asia(), {"given": {"smoke": "yes"}}),
    "chinese bars": lambda: (
        pb.TAN(numeric="gaussian").fit(*split(pb.examples.watermelon())),
        {"given": {"密度": 0.5}},
    ),
    "awkward": lambda: (nx.path_graph(AWKWARD, nx.DiGraph), {"title": "$1 < $2"}),
    "no arcs": lambda: (nx.empty_graph(30, nx.DiGraph), {}),
    "small star": lambda: (classifier(pb.NaiveBayes, 5), {}),
    "wide star": lambda: (classifier(pb.NaiveBayes, 120), {}),
    "spode": lambda: (classifier(pb.SPODE, 37), {}),
    "tan": lambda: (classifier(pb.TAN, 37), {}),
    "learned": lambda: (classifier(pb.NetworkClassifier, 15), {}),
    "members": lambda: (classifier(pb.AODE, 7), {}),
    "frequencies": lambda: (classifier(pb.AODE, 7), {"members": "frequency"}),
    "cpdag": lambda: (pb.cpdag(pb.examples.asia()), {}),
    "difference": lambda: (random_network(1, 12), {"against": random_network(2, 12)}),
    "blanket": lambda: (pb.examples.asia(), {"blanket": "lung"}),
    "bootstrap": lambda: (pb.bootstrap_edges(pb.examples.asia().sample(300, 0), 10), {}),
    "alarm": lambda: (outside_network("alarm"), {"given": {"BP": "LOW"}}),
    "andes": lambda: (outside_network("andes"), {}),
}


@pytest.fixture
def painted(monkeypatch):
    """The (scene, axes) pairs that `draw` paints."""
    pairs, paint = [], drawing.paint
    monkeypatch.setattr(
        drawing, "paint", lambda scene, ax: (pairs.append((scene, ax)), paint(scene, ax))
    )
    return pairs


def box(node):
    return Bbox.from_bounds(
        node.x - node.width / 2, node.y - node.height / 2, node.width, node.height
    )


def curve(arc):
    t = np.linspace(0, 1, 40)[:, None]
    basis = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]
    return np.vstack(
        [
            sum(b * p for b, p in zip(basis, arc.points[at : at + 4]))
            for at in range(0, len(arc.points) - 1, 3)
        ]
    )


def within(inner, outer):
    return outer.contains(inner.x0, inner.y0) and outer.contains(inner.x1, inner.y1)


def check_geometry(figure, painted):
    figure.set_dpi(50)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    for scene, ax in painted:
        boxes = {name: box(node) for name, node in scene.nodes.items()}
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes.values(), 2))
        page = figure.bbox.transformed(ax.transData.inverted())
        assert all(within(each, page) for each in boxes.values())
        labels = [
            text.get_window_extent(canvas.get_renderer()).transformed(ax.transData.inverted())
            for text in ax.texts
        ]
        assert len(labels) >= len(boxes)
        for label in labels:
            assert within(label, page)
            assert all(within(label, each) for each in boxes.values() if each.overlaps(label))
        for arc in scene.arcs:
            points = curve(arc)
            assert (points >= page.min).all() and (points <= page.max).all()
            for each in boxes.values():
                assert not ((points > each.min + 1.5) & (points < each.max - 1.5)).all(axis=1).any()
            assert boxes[arc.child].padded(3).contains(*arc.tip)
            assert not arc.directed or np.hypot(*(arc.tip - arc.points[-1])) > 4


@pytest.mark.parametrize("case", CASES)
def test_nothing_overlaps_spills_or_is_cropped(case, painted):
    source, options = CASES[case]()
    check_geometry(pb.draw(source, **options), painted)


def test_a_picture_fits_the_callers_axes_even_after_resizing(painted):
    figure = Figure((9, 6))
    assert pb.draw(pb.examples.asia(), ax=figure.add_subplot(1, 2, 2), given={}) is figure
    figure.set_size_inches(12, 5)
    check_geometry(figure, painted)


@pytest.mark.parametrize("n_nodes", [12, 37, 90])
def test_a_tan_tree_has_no_crossings(n_nodes, painted):
    from matplotlib.path import Path

    pb.draw(classifier(pb.TAN, n_nodes))
    tree = [arc for arc in painted[0][0].arcs if arc.style != "class"]
    assert len(tree) == n_nodes - 2 and len({arc.width for arc in tree}) > 1
    for a, b in itertools.combinations(tree, 2):
        first, second = Path(curve(a)), Path(curve(b))
        # matplotlib reports two pieces of one straight line as crossing, however far apart they are.
        is_near = first.get_extents().overlaps(second.get_extents())
        assert a.parent == b.parent or not (is_near and first.intersects_path(second, filled=False))


def test_views_show_the_right_things(asia, painted):
    pb.draw(asia, given={"smoke": "yes"})
    pb.draw([("a", "b"), ("c", "b"), ("a", "d")], against=[("a", "b"), ("b", "c"), ("c", "d")])
    pb.draw(asia, blanket="lung")
    bars, difference, blanket = (scene for scene, _ in painted)
    assert bars.nodes["smoke"].style == "evidence" and [
        bar.text for bar in bars.nodes["lung"].bars
    ] == ["10.0%", "90.0%"]
    assert {arc.parent + arc.child: arc.style for arc in difference.arcs} == {
        "ab": "same",
        "cb": "reversed",
        "ad": "added",
        "cd": "missing",
    }
    assert {name for name, node in blanket.nodes.items() if node.style == "blanket"} == {
        "either",
        "smoke",
        "tub",
    }


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_the_same_input_gives_the_same_file(tmp_path, melons, suffix):
    for name in "ab":
        pb.draw(pb.TAN().fit(*split(melons)), tmp_path / f"{name}.{suffix}")
    assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()


def svg_texts(path):
    return [
        element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    ]


@pytest.mark.filterwarnings("error")
def test_names_stay_text_as_typed(tmp_path):
    pb.draw(nx.path_graph([*AWKWARD, "bell\x07"], nx.DiGraph), tmp_path / "a.svg")
    assert {*AWKWARD[:3], "色泽", "3", "bell\\x07"} <= set(svg_texts(tmp_path / "a.svg"))
    data = mixed_table().rename(columns={"colour": AWKWARD[0], "size": "色泽"})
    pb.draw_information(data, tmp_path / "b.svg", given="y")
    assert {AWKWARD[0], "色泽"} <= set(svg_texts(tmp_path / "b.svg"))
    pb.draw(pb.TAN().fit(*split(data)).explain({AWKWARD[0]: "red"}), tmp_path / "c.svg")
    assert f"{AWKWARD[0]} = red" in svg_texts(tmp_path / "c.svg")


def test_with_no_font_one_warning_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "_candidates", lambda: [fonts.BASE_FAMILY])
    with pytest.warns(Warning) as caught:
        pb.draw([("龙", "凤")], tmp_path / "a.png")
    assert len(caught) == 1 and "[cjk]" in str(caught[0].message)


def test_traces_plot_the_recorded_numbers(asia):
    data = asia.sample(500, 0)
    graph, net = pb.hill_climb(data), pb.fit_network(asia, with_holes(data, 0.3), missing="em")
    assert (
        pb.draw_trace(graph).axes[0].lines[0].get_ydata()[1:].tolist()
        == pb.search_history(graph)["score"].tolist()
    )
    assert pb.draw_trace(net).axes[0].lines[0].get_ydata().tolist() == net.em_trace.tolist()
    with pytest.raises(pb.PgmBayesError, match="no history"):
        pb.draw_trace(asia)


def test_mistakes_are_named(asia):
    for call, message in [
        (lambda: pb.draw(asia, "a.jpg"), ".png"),
        (lambda: pb.draw(asia.graph, given={}), "no probabilities"),
        (lambda: pb.draw(pb.TAN()), "not fitted"),
        (lambda: pb.draw(nx.path_graph(6000, nx.DiGraph)), "at most 5,000"),
    ]:
        with pytest.raises(pb.PgmBayesError, match=message):
            call()


def test_notebook_display():
    model = pb.TAN().fit(
        pd.DataFrame({"<script>": ["<b>", "c"]}), pd.Series(["u", "v"], name="<i>")
    )
    for page in (
        model._repr_mimebundle_()["text/html"],
        model.network_._repr_html_(),
        model.schema_._repr_html_(),
    ):
        assert "<script>" not in page and "<i>" not in page and "color:" not in page
    assert b"&lt;script&gt;" in base64.b64decode(re.search('base64,(.*?)"', model._repr_html_())[1])
    large = random_network(0, 200)._repr_html_()
    assert "<img" not in large and "200 nodes" in large
    assert "TAN" in pb.TAN()._repr_html_()
