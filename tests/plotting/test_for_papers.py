"""Shared layouts, numbers on arcs, and pictures that fit a column."""

import networkx as nx
import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

import pgm_bayes as pb
from tests.support import mixed_table, split

ASIA = pb.examples.asia()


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
