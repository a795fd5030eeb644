"""Shared layouts, numbers on arcs, names, groups, tiers, and the table of arcs."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import norm

import pgm_bayes as pb
from pgm_bayes.plotting import fonts
from tests.plotting import test_draw
from tests.plotting.overlaps import overlaps
from tests.support import mixed_table, split

painted = test_draw.painted
ASIA = pb.examples.asia()
FAMILIES = fonts.families_for([])
EDGES = pd.DataFrame(
    [
        ("a", "b", 1.0, 0.52),
        ("b", "a", 1.0, 0.48),
        ("c", "b", 0.8, 0.1),
        ("b", "c", 0.8, 0.9),
        ("c", "d", 0.996, 1.0),
        ("d", "c", 0.996, 0.0),
    ],
    columns=["parent", "child", "strength", "direction"],
)


def texts(figure):
    return {text.get_text(): np.array(text.get_position()) for text in figure.axes[0].texts}


def test_two_graphs_share_a_layout():
    learned = pb.chow_liu(ASIA.sample(500, 0))
    for pos in (pb.layout(ASIA, learned), nx.circular_layout(ASIA.graph)):
        first, second = (texts(pb.draw(each, pos=pos)) for each in (ASIA, learned))
        for node in ASIA.nodes:
            assert first[node] - first["asia"] == approx(second[node] - second["asia"])
    with pytest.raises(pb.PgmBayesError, match="too near"):
        pb.draw(ASIA, pos=dict.fromkeys(ASIA.nodes, (0, 0)))


def test_arcs_carry_their_numbers_and_the_key_says_what_they_are():
    graph = pb.hill_climb(ASIA.sample(500, 0))
    shown = texts(pb.draw(graph, arc_labels=True))
    assert all(f"{strength:.3g}" in shown for *_, strength in graph.edges(data="strength"))
    assert "width: strength, the BIC lost without the arc" in shown


def test_a_gaussian_leaf_has_a_strength():
    X, y = split(mixed_table())

    def fit(values):
        return norm.logpdf(values, values.mean(), values.std(ddof=0)).sum()

    expected = X["weight"].groupby(y).apply(fit).sum() - fit(X["weight"])
    assert pb.NaiveBayes().fit(X, y).graph_.edges["y", "weight"]["strength"] == approx(expected)


def test_a_column_with_one_bin_is_shown_as_unused():
    X, y = split(mixed_table())
    shown = texts(
        pb.draw(pb.TAN().fit(X.assign(noise=np.random.default_rng(1).random(300)), y), given={})
    )
    assert "unused" in shown and "(-inf, inf)" not in shown


@pytest.mark.parametrize("model", [pb.TAN(), pb.NetworkEnsemble(8)])
def test_the_picture_fits_a_column(model):
    assert pb.draw(model.fit(*split(pb.examples.wine()))).get_figwidth() < 6.5


def test_a_consensus_gives_shares_and_no_head_to_an_unsure_direction(painted):
    for source in (pb.consensus(EDGES), EDGES):
        pb.draw(source, arc_labels=True)
        scene = painted[-1][0]
        assert {arc.parent + arc.child: (arc.directed, arc.label) for arc in scene.arcs} == {
            "ab": (False, "100%"),
            "bc": (True, "80% (90%)"),
            "cd": (True, "99%"),
        }
        assert any("unsure" in meaning for *_, meaning in scene.key)
        assert overlaps(scene) == []
    pb.draw(pb.consensus(EDGES), against=[("a", "b"), ("b", "c"), ("c", "d")])
    assert {arc.style for arc in painted[-1][0].arcs} == {"same"}


def test_a_learned_graphs_tiers_are_its_ranks(painted):
    tiers = [["asia", "smoke"], ["tub", "lung", "bronc"], ["either"], ["xray", "dysp"]]
    data = ASIA.sample(500, 0)
    pb.draw(pb.fit_network(pb.hill_climb(data, tiers=tiers), data))
    pb.draw(ASIA, tiers=[*tiers[:3], ...])
    for scene, _ in painted:
        heights = [{scene.nodes[name].y for name in tier} for tier in tiers]
        assert all(len(rank) == 1 for rank in heights)
        assert np.all(np.diff([min(rank) for rank in heights]) < 0) and len(scene.bands) == 4


def test_display_names_and_groups(painted):
    for groups in (
        {"Ill": ["tub", "lung"], "Seen": "xray"},
        {"tub": "Ill", "lung": "Ill", "xray": "Seen"},
    ):
        shown = texts(pb.draw(ASIA, names={"lung": "Lung $cancer$"}, groups=groups))
        assert {"Lung $cancer$", "Ill", "Seen"} <= set(shown) and "lung" not in shown
        looks = {name: node.look for name, node in painted[-1][0].nodes.items()}
        assert looks["tub"] == looks["lung"] and len(set(looks.values())) == 3
    assert "lung" not in texts(pb.draw(ASIA, names={"lung": "Cancer"}, blanket="lung"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": {"lungs": "L"}}, "'lungs' in names="),
        ({"names": ["L"]}, "must map"),
        ({"groups": {"a": ["tub"], "b": ["tub"]}}, "twice"),
        ({"tiers": [["tub"], ["lungs"]]}, "'lungs' in tiers="),
        ({"tiers": [["tub"]], "pos": {}}, "one of them"),
    ],
)
def test_mistakes_in_names_groups_and_tiers(options, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.draw(ASIA, **options)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from(["Attrition", "HbA1c", "it's", "3.5", "x" * 40]), min_size=1, max_size=5
    ),
    st.sampled_from(" _"),
)
def test_no_name_breaks_inside_a_word(words, separator):
    name = separator.join(words)
    for lines in (
        fonts.wrapped(name, FAMILIES, 12, 40),
        fonts.largest_fit(name, FAMILIES, 90, 90)[0],
    ):
        assert [word for line in lines for word in line.replace("_", " ").split()] == words


def test_chinese_breaks_only_at_punctuation_and_camel_case_at_capitals():
    name = "过去十二个月家庭可支配收入（万元）"
    families = fonts.families_for([name], quiet=True)
    assert fonts.wrapped(name, families, 12, 40) == ["过去十二个月家庭可支配收入", "（万元）"]
    assert fonts.largest_fit("MonthlyIncome", FAMILIES, 90, 90)[0] == ["Monthly", "Income"]


def test_the_table_of_arcs_has_one_row_a_pair():
    expected = [["a", "—", "b", 1.0, 0.52], ["c", "→", "d", 0.996, 1.0], ["b", "→", "c", 0.8, 0.9]]
    for source in (EDGES, pb.consensus(EDGES)):
        assert pb.arc_table(source).to_numpy().tolist() == expected
    names = {"a": "R&D | 5%"}
    assert r"| R\&D \| 5% | — | b | 1.00 | 0.52 |" in pb.arc_table(EDGES, "markdown", names=names)
    assert r"R\&D \textbar{} 5\% & " in pb.arc_table(EDGES, "latex", names=names)
    assert len(pb.arc_table(pb.cpdag(ASIA))) == 8
    assert pb.arc_table(nx.empty_graph(2, nx.DiGraph), "markdown").count("\n") == 2


def test_a_mixtures_table_gives_shares_of_its_members():
    table = pb.arc_table(pb.AODE().fit(*split(ASIA.sample(200, 0).iloc[:, :5])))
    assert table["strength"].tolist() == approx([1] * 4 + [2 / 4] * 6)
    assert table["link"].tolist() == ["→"] * 4 + ["—"] * 6
