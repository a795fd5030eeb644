"""Tables trained on the class loss."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import pgm_bayes as pb
from pgm_bayes.data.schema import encode
from pgm_bayes.learning.tables.counted import Estimator
from pgm_bayes.learning.tables.trained.columns import coarsened
from pgm_bayes.learning.tables.trained.design import Design
from pgm_bayes.learning.tables.trained.objective import Objective
from pgm_bayes.learning.tables.trained.tables import counted_tables, normalised_tables
from tests.support import joint, matching, mixed_table, random_network, split, with_holes

TRAINED = {"training": "discriminative"}
SINGLE = [pb.NaiveBayes, pb.SPODE, pb.TAN, pb.KDB, pb.NetworkClassifier]
GRAPHS = {
    "star": [(), (0,), (0,), (0,), (0,)],
    "tree": [(), (0,), (0, 1), (2, 0), (0, 1)],
    "collider": [(), (0,), (0,), (0, 1, 2), (0, 3)],
    "class with parents": [(1, 2), (), (1,), (0, 1), (3,)],
}


def design_of(parents, holed=()):
    net = random_network(3, 5, least_states=2)
    data = net.sample(200, 0)
    for at in holed:
        data[net.nodes[at]] = data[net.nodes[at]].mask(np.arange(200) % 4 == at % 4)
    rows = encode(net.columns, data)
    design = Design(rows, coarsened(rows), parents)
    counted = counted_tables(design, Estimator(), None)
    coefficients = np.random.default_rng(0).normal(
        size=(design.features.shape[1], design.n_classes)
    )
    coefficients[0] /= 100
    return rows, design, counted, coefficients


@pytest.mark.parametrize("name", GRAPHS)
def test_the_normalised_network_has_the_posteriors_that_were_trained(name):
    rows, design, counted, coefficients = design_of(GRAPHS[name], holed=[4])
    centre = counted.centre(0.5)
    tables = normalised_tables(design, counted, centre + design.features @ coefficients)
    assert all(table.sum(axis=-1) == approx(1) for table in tables)
    network = pb.Network(rows.columns, GRAPHS[name], tables, 0)
    expected = softmax(Objective(design, np.arange(200)).logits(centre, coefficients), axis=1)
    assert softmax(network.core.log_joint(rows, 0).relative.T, axis=1) == approx(expected)


@pytest.mark.parametrize("name", GRAPHS)
def test_the_gradient(name):
    _, design, counted, coefficients = design_of(GRAPHS[name], holed=[1, 4])
    objective, centre = Objective(design, np.arange(200)), counted.centre(1.0)
    numeric = approx_fprime(
        coefficients.ravel(), lambda c: objective.loss(centre, c.reshape(coefficients.shape))[0]
    )
    assert objective.loss(centre, coefficients)[1].ravel() == approx(numeric, rel=1e-3, abs=1e-3)


def cancelling(n, seed):
    """The class follows the small difference of two columns."""
    rng = np.random.default_rng(seed)
    size, gap = rng.normal(size=(2, n))
    X = pd.DataFrame({"a": size + 0.3 * gap, "b": size - 0.3 * gap})
    return X, rng.random(n) < expit(2 * gap - 1)


@pytest.mark.parametrize("kind", SINGLE)
def test_training_comes_near_the_true_logistic_model(kind):
    (X, y), (new, truth) = cancelling(2000, 0), cancelling(4000, 1)
    best = log_loss(truth, LogisticRegression(C=1e4).fit(X, y).predict_proba(new))
    model = kind(
        **TRAINED,
        **({"required": [("class", "a"), ("class", "b")]} if kind is pb.NetworkClassifier else {}),
    )
    assert log_loss(truth, model.fit(X, y).predict_proba(new)) < best + 0.03
    assert log_loss(truth, pb.NaiveBayes().fit(X, y).predict_proba(new)) > best + 0.08


def test_columns_that_cancel_leave_the_prior_as_it_is():
    X, y = cancelling(2000, 0)
    model = pb.NaiveBayes(**TRAINED).fit(X, y)
    assert model.network_.cpt("class")[True].item() == approx(y.mean(), abs=2e-3)


@pytest.mark.parametrize("kind", SINGLE)
@pytest.mark.parametrize("missing", ["available", "em", "state"])
def test_the_result_is_an_ordinary_network_on_the_same_graph(kind, missing, tmp_path):
    X, y = split(mixed_table())
    X = with_holes(X, 0.1)
    model = kind(missing=missing, **TRAINED).fit(X, y)
    assert set(model.graph_.edges) == set(kind(missing=missing).fit(X, y).graph_.edges)
    assert model.network_.predict_proba(X, "y").to_numpy() == approx(model.predict_proba(X))
    pb.save(model, tmp_path / "m.json")
    loaded = pb.load(tmp_path / "m.json")
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.training == loaded.graph_.graph["training"] == "discriminative"


def test_missing_values_are_summed_out_in_both_sets_of_tables():
    X, y = split(random_network(5, 5, least_states=2).sample(500, 0))
    model = pb.KDB(**TRAINED).fit(X, y)
    network, given = model.network_, X.iloc[0, :2].to_dict()
    stand_in = network.stand_in

    def summed(tables, given):
        table = joint(pb.Network(network.columns, network.parents, tables))
        return matching(table, given).groupby(y.name, observed=True)["p"].sum()

    trust, power = np.exp(-stand_in.reliance[2:].sum()), 1 / (1 + stand_in.redundancy)
    prior = summed(stand_in.tables, {})
    counted = prior * (summed(stand_in.tables, given) / prior) ** power
    expected = summed(network.tables, given) ** trust * counted ** (1 - trust)
    found = model.explain(given).probabilities
    assert found.to_numpy() == approx((expected / expected.sum())[found.index].to_numpy())


def test_given_bins_are_kept():
    X, y = cancelling(300, 0)
    schema = pb.TAN(bins={"a": [0.0, 1.0]}, **TRAINED).fit(X, y).schema_
    assert schema["a"].cuts == (0.0, 1.0) and len(schema["b"].cuts) > 20


def test_noise_is_not_learned():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 150)), rng.random(200) < 0.5
    model = pb.NaiveBayes(**TRAINED).fit(X[:200], y)
    assert np.abs(model.predict_proba(X[200:]) - 0.5).mean() < 0.1


def test_what_cannot_work_is_refused():
    X, y = split(mixed_table())
    model = pb.TAN(**TRAINED).fit(X, y)
    for work, reason in [
        (lambda: model.partial_fit(X, y), "counts that can be added"),
        (lambda: model.set_params(training="generative").partial_fit(X, y), "no plain counts"),
        (lambda: pb.AODE(**TRAINED).fit(X, y), "AODE is a mixture"),
        (lambda: pb.NetworkEnsemble(**TRAINED).fit(X, y), "is a mixture"),
        (lambda: pb.TAN(numeric="linear", **TRAINED).fit(X, y), "tables over bins"),
        (lambda: pb.TAN(training="both").fit(X, y), "training must be"),
    ]:
        with pytest.raises(pb.PgmBayesError, match=reason):
            work()
