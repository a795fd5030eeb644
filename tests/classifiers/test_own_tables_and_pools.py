"""A user's estimator and a user's pool, as CONTRIBUTING.md has them written."""

import pickle

import dask.dataframe as dd
import numpy as np
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.support import assert_same_model, mixed_table, split, with_holes

X, y = split(mixed_table())
LABELS = X.drop(columns="weight")


class Jeffreys(pb.TableEstimator):
    def estimate_table(self, counts):
        return (counts + 0.5) / (counts + 0.5).sum(axis=-1, keepdims=True)


class Product(pb.Pool):
    def combine(self, joints):
        return joints.array().mean(axis=0)


class JeffreysTAN(pb.TAN):
    def choose_tables(self):
        return Jeffreys()


class Geometric(pb.BayesClassifier):
    def choose_graphs(self, data):
        return [pb.spode(data.target, data.attributes, parent) for parent in data.discrete]

    def choose_pool(self, data, networks):
        return Product()


def with_tables(base=pb.NaiveBayes, **members):
    tables = type("Toy", (Jeffreys,), members)()
    return type("Model", (base,), {"choose_tables": lambda self: tables})


def with_pool(base=Geometric, **members):
    pool = type("Toy", (Product,), members)()
    return type("Model", (base,), {"choose_pool": lambda self, data, networks: pool})


@pytest.mark.parametrize("base", [pb.NaiveBayes, pb.TAN, pb.KDB])
@pytest.mark.parametrize("numeric", ["bins", "gaussian", "linear"])
def test_an_estimator_gives_the_tables_of_its_rule(base, numeric):
    holed = with_holes(X, 0.1)
    found = with_tables(base)(numeric=numeric).fit(holed, y)
    assert_same_model(found, base(alpha=0.5, numeric=numeric).fit(holed, y), holed)


def test_a_pool_gives_the_answer_of_its_rule():
    joints = [pb.SPODE(parent).fit(X, y).predict_joint_log_proba(X) for parent in X]
    assert Geometric().fit(X, y).predict_joint_log_proba(X) == approx(np.mean(joints, axis=0))


@pytest.mark.parametrize("kind", [JeffreysTAN, Geometric])
def test_both_stream_continue_pickle_explain_and_draw(kind):
    whole = kind().fit(LABELS, y)
    first = pickle.loads(pickle.dumps(kind().partial_fit(LABELS[:150], y[:150])))
    assert_same_model(first.partial_fit(LABELS[150:], y[150:]), whole, LABELS)
    lazy = dd.from_pandas(LABELS.assign(y=y), 2)
    assert kind().fit(*split(lazy)).predict_proba(LABELS) == approx(whole.predict_proba(LABELS))
    why = whole.explain(LABELS.iloc[0], method="shapley")
    assert why.prior_log_odds + why.contributions.sum() == approx(why.log_odds)
    assert pb.draw(whole).axes and "<" in whole._repr_html_()


def test_an_estimators_tables_are_saved_but_not_continued_by_another_rule(tmp_path):
    model = JeffreysTAN().fit(X, y)
    pb.save(model, tmp_path / "model.json")
    pb.save(model, tmp_path / "model.html")
    loaded = pb.load(tmp_path / "model.json")
    assert type(loaded) is pb.BayesClassifier
    assert_same_model(loaded, model, X)
    with pytest.raises(pb.PgmBayesError, match="no plain counts"):
        loaded.partial_fit(X, y)


@pytest.mark.parametrize("suffix", ["json", "html", "bif"])
@pytest.mark.parametrize("kind", [Geometric, with_pool(pb.TAN)], ids=["mixture", "one network"])
def test_no_file_drops_a_pool(kind, suffix, tmp_path):
    with pytest.raises(pb.PgmBayesError, match="networks_"):
        pb.save(kind().fit(LABELS, y), tmp_path / f"model.{suffix}")
    assert not list(tmp_path.iterdir())


def test_tables_for_the_class_alone_answer_no_other_question():
    network = with_tables(abilities=())().fit(LABELS, y).network_
    assert network.query("y", {"flag": True}).sum() == approx(1)
    with pytest.raises(pb.PgmBayesError, match="trained"):
        network.query("flag")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (JeffreysTAN(alpha=2), "Jeffreys takes no alpha="),
        (JeffreysTAN(smoothing="hierarchical"), "Jeffreys takes no smoothing="),
        (JeffreysTAN(training="discriminative"), "Jeffreys takes no training="),
        (JeffreysTAN(missing="em"), "Jeffreys has no EM"),
        (with_tables(abilities=())(numeric="linear"), "cannot take numeric='linear'"),
        (with_tables(Geometric, abilities=())(), "Toy fits one network"),
        (with_tables(abilities={"streeming"})(), "Did you mean 'streaming'"),
        (with_tables(estimate_table=lambda self, counts: counts)(), "'y' does not sum to 1"),
        (with_tables(estimate_table=lambda self, counts: -counts)(), "negative"),
        (with_tables(estimate_table=lambda self, counts: [1.0])(), "shape"),
        (with_tables(pb.NetworkEnsemble)(), "would ignore choose_tables"),
        (with_pool(pb.AutoClassifier)(), "would ignore choose_pool"),
        (pb.AutoClassifier(numeric="linear"), "takes no numeric="),
        (pb.AutoClassifier(training="discriminative"), "takes no training="),
        (pb.NetworkClassifier([("y", "size")], max_parents=1), "graph= takes no max_parents="),
        (pb.NetworkClassifier([("y", "size")], "tabu"), "graph= takes no search="),
    ],
)
def test_what_a_choice_cannot_do_is_refused(model, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        model.fit(X, y)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("kind", [with_tables(abilities=()), with_pool(abilities=())])
def test_streaming_and_continuing_must_be_declared(kind):
    with pytest.raises(pb.PgmBayesError, match="Toy needs the whole table in memory"):
        kind().fit(*split(dd.from_pandas(LABELS.assign(y=y), 2)))
    for model in (kind(), kind().fit(X, y)):
        with pytest.raises(pb.PgmBayesError, match=r"Toy learns .* partial_fit cannot"):
            model.partial_fit(X, y)


def test_graphs_that_cannot_continue_have_no_partial_fit():
    assert not hasattr(type("Once", (Geometric,), {"graph_abilities": ()})(), "partial_fit")


@pytest.mark.parametrize(
    ("combine", "message"),
    [
        (lambda self, joints: joints.array()[0].T, r"by \(class, row\)"),
        (lambda self, joints: joints.array()[0] * np.nan, "NaN"),
    ],
)
def test_a_bad_answer_of_a_pool_is_named(combine, message):
    with pytest.raises(pb.PgmBayesError, match=f"Toy.combine.*{message}"):
        with_pool(combine=combine)().fit(X, y).predict(X)


def test_a_pool_that_returns_probabilities_is_refused():
    class Posteriors(pb.Pool):
        def combine(self, joints):
            pooled = np.exp(joints.array()).mean(axis=0)
            return pooled / pooled.sum(axis=0)

    class Model(pb.AODE):
        def choose_pool(self, data, networks):
            return Posteriors()

    rows = [["a", "c"], ["b", "d"]]
    with pytest.raises(pb.PgmBayesError, match="must return logarithms, but gave probabilities"):
        Model().fit(rows, [0, 1]).predict_proba(rows)
