"""A user's classifier, made with `choose_graphs` alone."""

import itertools
import json
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.support import assert_same_model, mixed_table, split, with_holes


@dataclass
class Chain(pb.BayesClassifier):
    lag: int = 1

    def choose_graphs(self, data):
        graph = pb.naive_star(data.target, data.attributes)
        graph.add_edges_from(zip(data.discrete, data.discrete[self.lag :]))
        return [graph]


def choosing(graphs, **options):
    class Given(pb.BayesClassifier):
        def choose_graphs(self, data):
            return graphs(data)

    return Given(**options)


def spodes(data):
    return [pb.spode(data.target, data.attributes, parent) for parent in data.discrete]


@pytest.mark.parametrize("missing", ["available", "em", "state"])
def test_it_is_the_network_of_its_graph(missing):
    X, y = split(mixed_table())
    X = with_holes(X, 0.2)
    model = Chain(missing=missing).fit(X, y)
    arcs = [*(("y", name) for name in X), *itertools.pairwise(X)]
    assert set(model.graph_.edges) == set(arcs)
    network = pb.fit_network(arcs, X.assign(y=y), smoothing="laplace", target="y", missing=missing)
    assert model.predict_proba(X) == approx(network.predict_proba(X, "y").to_numpy())


def test_several_graphs_average_their_joints():
    X, y = split(mixed_table())
    joints = [np.exp(pb.SPODE(parent).fit(X, y).predict_joint_log_proba(X)) for parent in X]
    found = choosing(spodes).fit(X, y).predict_joint_log_proba(X)
    assert np.exp(found) == approx(np.mean(joints, axis=0))


@pytest.mark.parametrize("model", [Chain(2), choosing(spodes)], ids=["one graph", "mixture"])
def test_it_saves_loads_takes_more_rows_draws_and_is_compared(model, tmp_path):
    X, y = split(mixed_table().drop(columns="weight"))
    pb.save(model.fit(X[:150], y[:150]), tmp_path / "own.json")
    assert json.loads((tmp_path / "own.json").read_text())["version"] == 3
    loaded = pb.load(tmp_path / "own.json")
    assert type(loaded) is pb.BayesClassifier
    assert_same_model(loaded.partial_fit(X[150:], y[150:]), model.fit(X, y), X)
    assert pb.draw(model).axes
    assert pb.compare({"own": model}, (X, y), 2).summary()["accuracy"].item() > 0.7


def test_a_subclass_of_ours_can_edit_its_graphs_or_save_as_its_parent(tmp_path):
    class Pruned(pb.TAN):
        def choose_graphs(self, data):
            (graph,) = super().choose_graphs(data)
            graph.remove_node("flag")
            return [graph]

    class Renamed(pb.AODE):
        pass

    X, y = split(mixed_table())
    assert not Pruned().fit(X, y).partial_fit(X, y).graph_.degree("flag")
    pb.save(Renamed(min_support=5).fit(X, y), tmp_path / "own.json")
    assert repr(pb.load(tmp_path / "own.json")) == "AODE(min_support=5)"


def test_counts_and_scores_go_by_name():
    data = with_holes(mixed_table().drop(columns="weight"), 0.1).dropna(subset="y")
    seen = []
    choosing(lambda data: seen.append(data) or [nx.DiGraph()]).fit(*split(data))
    assert (
        seen[0].counts("colour", "y").tolist()
        == pd.crosstab(data.colour, data.y).to_numpy().tolist()
    )
    parts = pb.score([("y", "size"), ("flag", "size")], data, by_node=True, missing="state")
    assert seen[0].local_score("size", ["y", "flag"]) == approx(parts["size"])


@pytest.mark.parametrize(
    ("arcs", "message"),
    [
        ([("colour", "size"), ("size", "colour")], "cycle: 'colour' -> 'size' -> 'colour'"),
        ([("y", "color")], "Did you mean 'colour'"),
        ([("weight", "size")], "'weight' is a Gaussian leaf"),
        (None, "one or more graphs"),
    ],
)
def test_a_bad_graph_is_refused_by_name(arcs, message):
    model = choosing(lambda data: arcs and [nx.DiGraph(arcs)], numeric="gaussian")
    with pytest.raises(pb.PgmBayesError, match=message):
        model.fit(*split(mixed_table()))
    assert not hasattr(model, "classes_")
