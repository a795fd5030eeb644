"""KDB, hierarchical smoothing and the ensemble."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import mutual_info_score

import pgm_bayes as pb
from pgm_bayes.kernels.smoothing import WEIGHTS
from tests.support import CLASSIFIERS, mixed_table, outside, random_network, split, with_holes


def table(seed, n_rows=200):
    return split(random_network(seed, 6, least_states=2).sample(n_rows, seed))


def test_kdb_follows_sahamis_rule():
    X, y = table(1, 1000)
    order = sorted(X, key=lambda name: -mutual_info_score(X[name], y))
    shared, graph = pb.mutual_information(X.join(y), y.name), pb.KDB(2).fit(X, y).graph_
    for at, name in enumerate(order):
        assert list(graph.pred[name]) == [y.name, *shared[name][order[:at]].nlargest(2).index]
    assert pb.KDB(0).fit(X, y).predict_proba(X) == approx(
        pb.NaiveBayes().fit(X, y).predict_proba(X)
    )


@pytest.mark.parametrize("seed", range(2))
def test_kdb_selects_what_refitting_without_each_row_selects(seed):
    X, y = table(seed, 40)
    full, data = pb.KDB(2).fit(X, y).graph_, X.join(y)
    order, losses = sorted(X, key=lambda name: -round(mutual_info_score(X[name], y), 10)), {}
    for size, k in itertools.product(range(1, 6), range(3)):
        arcs = [
            (parent, name) for name in order[:size] for parent in list(full.pred[name])[: k + 1]
        ]
        held = (
            pb.fit_network(arcs, data.drop(index=row), smoothing="laplace")
            .predict_proba(data.loc[[row]], y.name)[y[row]]
            .item()
            for row in data.index
        )
        losses.setdefault(frozenset(arcs), round(-sum(np.log(p + 1e-4) for p in held), 6))
    model = pb.KDB(2, select=True).fit(X, y)
    assert losses[frozenset(model.graph_.edges)] == min(losses.values())


def test_a_hierarchical_table_shrinks_toward_the_coarser_one_by_a_locally_best_weight():
    X, _ = table(2)
    data, (a, b, c) = with_holes(X, 0.1), X.columns[:3]
    fine, coarse, plain = (
        pb.fit_network(arcs, data, smoothing="hierarchical").cpt(c)
        for arcs in ([(a, c), (b, c)], [(a, c)], [(c, a)])
    )
    assert plain.equals(pb.fit_network([(c, a)], data).cpt(c))

    def weight_of(found, parents, above):
        counts = data.groupby([*parents, c], observed=False).size().unstack().to_numpy()
        (weight,) = [
            m
            for m in WEIGHTS
            if np.allclose(
                found, (counts + m * above) / (counts.sum(1, keepdims=True) + m), atol=1e-12, rtol=0
            )
        ]
        return weight

    assert (
        weight_of(fine, [a, b], np.repeat(coarse.to_numpy(), len(data[b].cat.categories), axis=0))
        > 0
    )
    chosen, r = weight_of(coarse, [a], plain.to_numpy()), plain.shape[1]
    counts, totals = (
        pd.crosstab(data[a], data[c]).to_numpy(),
        data[c].value_counts(sort=False).to_numpy(),
    )

    def held_out(m):
        own = (counts - 1 + m * totals / (totals.sum() - 1 + r)) / (
            counts.sum(1, keepdims=True) - 1 + m
        )
        return (counts * np.log(np.where(counts > 0, own, 1))).sum()

    assert all(held_out(chosen) >= held_out(m) for m in WEIGHTS if m in (chosen / 2, chosen * 2))


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("missing", ["available", "em"])
def test_every_classifier_takes_hierarchical_smoothing(kind, missing):
    X, y = split(mixed_table())
    model = kind(smoothing="hierarchical", missing=missing).fit(with_holes(X, 0.1), y)
    checked = 0
    for net in model.networks_:
        for node, counts, table in zip(
            net.core.conditionals, net.fit_record.statistics, net.tables
        ):
            if node.column.discrete and len(node.parents) == 1:
                # The table with no parent is Laplace's, and this one shrinks toward it.
                above = counts.sum(axis=0)[: table.shape[1]] + 1
                counts = counts[: table.shape[0], : table.shape[1]]
                totals = counts.sum(axis=1, keepdims=True)
                shrunk = [(counts + m * above / above.sum()) / (totals + m) for m in WEIGHTS]
                assert any(np.allclose(table, each, rtol=0, atol=1e-12) for each in shrunk)
                checked += table.shape[1] > 1
    assert checked


def test_the_ensemble_pools_its_members_own_posteriors():
    X, y = split(mixed_table())
    model, rows = pb.NetworkEnsemble(6).fit(X, y), with_holes(X.head(30), 0.3)
    powers, weights, sharpness, _, prior = model.mixture_.pool
    tempered = [
        net.predict_proba(rows, "y").to_numpy() ** power * np.power(prior, 1 - power)
        for net, power in zip(model.networks_, powers)
    ]
    mean = sum(w * p / p.sum(axis=1, keepdims=True) for w, p in zip(weights, tempered))
    pooled = prior * (mean / prior) ** sharpness
    assert model.predict_proba(rows) == approx(pooled / pooled.sum(axis=1, keepdims=True))
    assert len({net.schema["weight"].cuts for net in model.networks_ if "weight" in net.nodes}) > 1
    assert model.explain({"colour": "red"}).information["weight"] > 0.02
    assert (
        pb.draw(model).axes
        and len(pb.draw(model, given={"weight": 1}, members=[0, 1]).axes[0].child_axes) == 2
    )


@pytest.mark.parametrize("kind", [pb.NetworkEnsemble, pb.AutoClassifier])
def test_a_pool_does_not_inflate_a_rare_class_where_evidence_is_lacking(kind):
    rng = np.random.default_rng(0)
    y = np.arange(400) < 40
    X = pd.DataFrame((y + rng.normal(size=400))[:, None] + 0.3 * rng.normal(size=(400, 6)))
    empty = pd.DataFrame(np.nan, [0], X.columns)
    assert kind().fit(X, y).predict_proba(empty)[0] == approx([361 / 402, 41 / 402])


def test_the_ensemble_finds_attributes_that_matter_only_jointly():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (1500, 7)))
    y = (X[1] ^ X[3] ^ X[6]).rename("y")
    assert pb.NetworkEnsemble().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) == 1


def test_a_column_that_says_whether_another_was_measured_does_no_harm():
    X, y = split(pb.read_table(outside("uci/hypothyroid.arff")))
    assert pb.NetworkEnsemble(8).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.97
