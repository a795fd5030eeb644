"""Independent answers and seeded inputs that the tests share."""

import itertools
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pgm_bayes as pb

CLASSIFIERS = [pb.NaiveBayes, pb.SPODE, pb.TAN, pb.AODE, pb.NetworkClassifier, pb.KDB]
WITH_ENSEMBLE = [*CLASSIFIERS, pb.NetworkEnsemble]
EVERY_CLASSIFIER = [*WITH_ENSEMBLE, pb.AutoClassifier]
NETWORKS = ["asia", "child", "alarm", "insurance", "hepar2", "win95pts", "andes", "pigs"]


def outside(relative):
    """A file under PGM_BAYES_DATA. The test is skipped only where that is not set."""
    folder = os.environ.get("PGM_BAYES_DATA")
    if not folder:
        pytest.skip("PGM_BAYES_DATA is not set")
    assert Path(folder, relative).exists(), f"PGM_BAYES_DATA names a folder that lacks {relative}"
    return Path(folder, relative)


def outside_network(name):
    return pb.load(outside(f"networks/{name}.bif.gz"))


def split(data, target=None):
    target = data.columns[-1] if target is None else target
    return data.drop(columns=[target]), data[target]


def random_network(seed, n_nodes=6, most_states=3, most_parents=3, zeros=0.0, least_states=1):
    """A network whose nodes are not listed parents first."""
    rng = np.random.default_rng(seed)
    names = [f"n{i}" for i in rng.permutation(n_nodes)]
    cards = dict(zip(names, rng.integers(least_states, most_states + 1, n_nodes)))
    cpts, parents = {}, {}
    for i, name in enumerate(names):
        chosen = rng.permutation(i)[: rng.integers(0, most_parents + 1)]
        parents[name] = [names[j] for j in chosen]
        table = rng.dirichlet(np.full(cards[name], 0.7), [cards[p] for p in parents[name]]) + 1e-3
        table[(rng.random(table.shape) < zeros) & (table < table.max(-1, keepdims=True))] = 0
        cpts[name] = table / table.sum(-1, keepdims=True)
    states = {name: [f"s{k}" for k in range(cards[name])] for name in names}
    return pb.Network.from_cpts(dict(sorted(cpts.items())), parents=parents, states=states)


def joint(network):
    """The whole joint by enumeration: a column for each node, and "p"."""
    states = network.states
    frame = pd.DataFrame(list(itertools.product(*states.values())), columns=list(states))
    p = np.ones(len(frame))
    for node in states:
        cpt = network.cpt(node)
        parents = [name for name in cpt.index.names if name is not None]
        rows = cpt.index.get_indexer(frame.set_index(parents).index) if parents else 0
        p *= cpt.to_numpy()[rows, cpt.columns.get_indexer(frame[node])]
    return frame.assign(p=p)


def matching(table, given):
    """The rows of an enumerated joint that agree with evidence."""
    keep = np.ones(len(table), bool)
    for node, value in given.items():
        if isinstance(value, set) or not pd.isna(value):
            keep &= table[node].isin(value if isinstance(value, set) else [value]).to_numpy()
    return table[keep]


def with_holes(data, share, seed=0):
    return data.mask(np.random.default_rng(seed).random(data.shape) < share)


def mixed_table(n=300, seed=0):
    """Labels, whole numbers, floats and booleans, all related to the class "y"."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, n)
    a = np.where(rng.random(n) < 0.7, y, rng.integers(0, 3, n))
    columns = {
        "colour": np.array(["red", "green", "blue"])[a],
        "size": (a + (rng.random(n) < 0.3)) % 3 + 1,
        "weight": y + rng.normal(size=n),
        "flag": (y == 1) ^ (rng.random(n) < 0.2),
        "y": np.array(["p", "q", "r"])[y],
    }
    return pd.DataFrame(columns)


def grid(side, seed=0):
    rng = np.random.default_rng(seed)
    cells = list(itertools.product(range(side), repeat=2))
    parents = {(i, j): [p for p in [(i - 1, j), (i, j - 1)] if min(p) >= 0] for i, j in cells}
    cpts = {cell: rng.dirichlet([3, 3], [2] * len(parents[cell])) for cell in cells}
    return pb.Network.from_cpts(cpts, parents=parents)


def assert_same_network(found, expected):
    assert found.columns == expected.columns and found.parents == expected.parents
    for ours, theirs in zip(found.tables, expected.tables, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-9, 1e-12)


def assert_same_model(found, expected, X):
    assert found.classes_.tolist() == expected.classes_.tolist()
    for ours, theirs in zip(found.networks_, expected.networks_, strict=True):
        assert_same_network(ours, theirs)
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-9)
