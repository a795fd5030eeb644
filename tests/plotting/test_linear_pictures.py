"""Densities and signs, against formulas worked out from the tables."""

from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from pgm_bayes.model.questions import densities as mixtures
from pgm_bayes.plotting.densities import densities
from pgm_bayes.plotting.signs import RADIUS, sign_places
from tests.plotting import test_draw
from tests.plotting.test_draw import check_geometry, curve

painted = test_draw.painted
ARCS = [("k", "x"), ("x", "up"), ("x", "down"), ("x", "both"), ("k", "both")]


def rows(n=600):
    rng = np.random.default_rng(0)
    k = rng.random(n) < 0.3
    x = 6 * k + rng.normal(size=n)
    slopes = {"up": 0.5, "down": -2, "both": np.where(k, 1, -1)}
    children = {name: slope * x + rng.normal(size=n) for name, slope in slopes.items()}
    return pd.DataFrame({"k": np.where(k, "b", "a"), "x": x, **children})


@pytest.fixture(scope="module")
def net():
    return pb.fit_network(ARCS, rows(), numeric="linear")


def normal(x, mean, std):
    return np.exp(-0.5 * ((x - mean) / std) ** 2) / (std * np.sqrt(2 * np.pi))


def test_a_density_is_bayes_rule_on_a_grid(net):
    x = np.linspace(-10, 16, 4001)
    parts = zip(net.cpt("k").iloc[0], net.cpt("x").to_numpy())
    prior = sum(weight * normal(x, *row) for weight, row in parts)
    intercept, slope, std = net.cpt("up").iloc[0]
    posterior = prior * normal(1.7, intercept + slope * x, std)
    posterior /= np.trapezoid(posterior, x)
    for given, expected in (({}, prior), ({"up": 1.7}, posterior)):
        assert mixtures.posterior_mixtures(net.core, given)["x"].density(x) == approx(
            expected, abs=1e-9
        )
    plot = densities(net, {"up": 1.7})["x"]
    low, high = map(float, plot.ends)
    top = max(prior.max(), posterior.max())
    for style, expected in (("prior", prior), ("exact", posterior)):
        along, height = plot.curves[style].T
        assert height == approx(np.interp(low + along * (high - low), x, expected / top), abs=0.02)


def test_an_approximation_is_named_in_the_key(net, painted, monkeypatch):
    monkeypatch.setattr(mixtures, "MOST_COMPONENTS", 1)
    pb.draw(net, given={})
    meanings = [meaning for _, _, meaning in painted[0][0].key]
    assert "normal approximation" in meanings and "density" not in meanings
    found = mixtures.posterior_mixtures(net.core, {})["x"]
    assert [*found.means, *found.deviations] == approx(rows()["x"].agg(["mean", "std"]), abs=0.02)


def test_signs_are_those_of_the_slopes_and_sit_on_their_arcs(net, painted):
    pb.draw(net)
    scene = painted[0][0]
    signs = {arc.child: arc.sign for arc in scene.arcs if arc.sign}
    assert signs == {"up": "positive", "down": "negative", "both": "mixed"}
    assert {style for kind, style, _ in scene.key if kind == "sign"} == set(signs.values())
    for at, place in sign_places(scene).items():
        assert np.linalg.norm(curve(scene.arcs[at]) - place, axis=1).min() < RADIUS / 2


def test_other_graphs_get_no_signs_and_gaussian_leaves_no_density(painted):
    pb.draw(nx.DiGraph([("a", "b", {"sign": 1})]))
    pb.draw(pb.fit_network([("k", "x")], rows(), numeric="gaussian"), given={})
    for scene, _ in painted:
        assert not scene.key and not any(arc.sign for arc in scene.arcs)
        assert not any(node.density for node in scene.nodes.values())


@pytest.mark.parametrize("kind", [pb.TAN, pb.SPODE, pb.AODE, pb.KDB, pb.NetworkClassifier])
def test_every_view_of_a_linear_classifier(kind, painted):
    data = rows()
    model = kind(numeric="linear").fit(data.drop(columns="k"), data["k"])
    views = [{}, {"given": {"up": 1e6}}, {"given": {}, "blanket": "up"}, {"against": ARCS}]
    for options in views:
        painted.clear()
        check_geometry(pb.draw(model, **options), painted)
    assert "<img" in model._repr_html_()
    assert pb.draw(model.explain(data.iloc[0])).axes


def test_large_numbers_dates_and_markup_stay_readable(tmp_path):
    data = rows()
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(30 * data["up"], unit="D")
    data = pd.DataFrame({"<b>$x$": 1e9 + data["x"], "day": days})
    network = pb.fit_network([("<b>$x$", "day")], data, numeric="linear")
    pb.draw(network, tmp_path / "a.svg", given={})
    texts = list(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert {"<b>$x$", f"{data['<b>$x$'].mean():.1f}", f"{days.mean():%Y-%m-%d}"} <= set(texts)


def test_thousands_and_millions_are_written_out(tmp_path):
    data = pd.DataFrame({"pay": [20_000.0, 80_000.0] * 20, "price": [1e6, 5e6] * 20})
    net = pb.fit_network(nx.empty_graph(data.columns, nx.DiGraph), data + 0.5, numeric="linear")
    pb.draw(net, tmp_path / "a.svg", given={})
    texts = "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext()).split()
    assert {"50000", "3000000"} <= set(texts) and not any("e+" in text for text in texts)
