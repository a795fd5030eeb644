"""Awkward tables and extreme numbers."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.support import EVERY_CLASSIFIER, WITH_ENSEMBLE, mixed_table, split

each = pytest.mark.parametrize("kind", EVERY_CLASSIFIER)


@each
def test_unseen_and_missing_values_are_summed_out(kind):
    X, y = split(mixed_table())
    model, rows = kind().fit(X, y), X.head(20)
    missing = model.predict_proba(rows.assign(colour=np.nan))
    with pytest.warns(pb.PgmBayesWarning, match="'mauve' in column 'colour'") as caught:
        assert np.array_equal(model.predict_proba(rows.assign(colour="mauve")), missing)
    assert len(caught) == 1
    if len(model.networks_) == 1:
        total = sum(
            np.exp(model.predict_joint_log_proba(rows.assign(colour=c))) for c in set(X["colour"])
        )
        assert missing == approx(total / total.sum(axis=1, keepdims=True), abs=1e-12)
    with pytest.raises(pb.PgmBayesError, match="mauve"):
        model.set_params(on_unknown="error").predict(rows.assign(colour="mauve"))


def test_labels_are_never_positions():
    model = pb.NaiveBayes(on_unknown="ignore", categorical="a").fit(
        pd.DataFrame({"a": [1, 2, 3, 1]}), [10, 20, 20, 10]
    )
    assert model.network_.query("class", {"a": 1.0})[10] == approx(0.75)
    assert model.predict_proba(pd.DataFrame({"a": [0]}))[0] == approx([0.5, 0.5])
    with pytest.raises(pb.PgmBayesError, match="no state 0 of 'a'"):
        model.network_.query("class", {"a": 0})


@each
def test_any_mix_of_labels_and_names(kind):
    columns = {
        0: [True, False] * 6,
        7: [-1, -5] * 6,
        ("t", 1): [1, "x", 1.0, "x"] * 3,
        "d": pd.to_datetime(["2020-01-01", "2021-01-01"] * 6),
    }
    X, y = pd.DataFrame(columns), pd.Series([1, "b"] * 6)
    model = kind().fit(X, y)
    assert model.schema_["t", 1].states == (1, "x")
    assert model.predict(X).tolist() == y.tolist()
    assert kind().fit(X, X[0].to_numpy()).predict(X).dtype == bool


@each
def test_columns_match_by_name_and_rows_keep_their_order(kind):
    X, y = split(mixed_table())
    before = X.copy()
    model, order = kind().fit(X, y), np.random.default_rng(0).permutation(len(X))
    shuffled = X.iloc[order, ::-1].assign(extra=1)
    assert np.array_equal(model.predict_proba(shuffled), model.predict_proba(X)[order])
    assert np.array_equal(model.predict_proba(X.to_numpy()), model.predict_proba(X))
    assert model.predict_proba(X.head(0)).shape == (0, 3)
    pd.testing.assert_frame_equal(X, before)
    with pytest.raises(pb.PgmBayesError, match=r"lacks the column.*'size'"):
        model.predict(X.drop(columns="size"))


@each
@pytest.mark.parametrize("missing", ["available", "em", "state"])
def test_degenerate_tables_work(kind, missing):
    X, y = split(mixed_table())
    assert kind(missing=missing).fit(X, ["p"] * len(X)).predict_proba(X).tolist() == [[1.0]] * len(
        X
    )
    assert (
        kind(missing=missing).fit(X.head(1), y.head(1)).predict(X.head(1)).tolist()
        == y.head(1).tolist()
    )
    padding = {"constant": 2.5, "nothing": np.nan, "none": None}
    new, classes = split(mixed_table(1000, seed=1))
    padded = kind(missing=missing).fit(X.assign(**padding), y)
    assert padded.score(new.assign(**padding), classes) == approx(
        kind().fit(X, y).score(new, classes), abs=0.02
    )


def test_tan_on_one_attribute_is_naive_bayes():
    X, y = split(mixed_table()[["colour", "y"]])
    assert np.array_equal(
        pb.TAN().fit(X, y).predict_proba(X), pb.NaiveBayes().fit(X, y).predict_proba(X)
    )


@each
def test_unusable_tables_name_the_cause(kind):
    X, y = split(mixed_table())
    cases = {
        "no rows": (X.head(0), y.head(0)),
        "Duplicate column names: 'size'": (pd.concat([X, X["size"]], axis=1), y),
        "'weight' holds infinity": (X.assign(weight=-np.inf), y),
        "continuous": (X.drop(columns="weight"), X["weight"]),
        "holds the class 'y'": (X.assign(y=y), y),
        "300 rows, but y has 5": (X, y.head()),
    }
    for message, arguments in cases.items():
        with pytest.raises(pb.PgmBayesError, match=message):
            kind().fit(*arguments)


def test_declared_categories_are_states_but_only_seen_classes_are_classes():
    X = pd.DataFrame({"a": pd.Categorical(["x", "y", "x"], ["z", "y", "x"])})
    model = pb.NaiveBayes().fit(X, pd.Series(pd.Categorical(["n", "m", "n"], ["n", "o", "m"])))
    assert model.classes_.tolist() == ["m", "n"]
    assert model.network_.cpt("a").loc["n"].tolist() == approx([1 / 5, 1 / 5, 3 / 5])
    assert model.predict_proba(X)[0] == approx(np.array([2 / 4, 9 / 5]) / (2 / 4 + 9 / 5))


def test_missing_as_a_state_carries_information():
    X, y = pd.DataFrame({"a": ["x", None] * 10, "b": [0.5, np.nan] * 10}), [0, 1] * 10
    assert pb.TAN(missing="state").fit(X, y).predict(X).tolist() == y
    assert pb.TAN().fit(X, y).predict_proba(X)[1] == approx([0.5, 0.5])


@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.TAN])
def test_two_thousand_attributes_do_not_underflow(kind):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(0, 3, (60, 2000))), rng.integers(0, 2, 60)
    model = kind(smoothing="laplace").fit(X, y)
    net, row = model.network_, X.iloc[0].to_dict()
    expected = [
        sum(
            np.log(table[tuple((row | {"class": c})[net.nodes[v]] for v in (*family, at))])
            for at, (family, table) in enumerate(zip(net.parents, net.tables))
        )
        for c in (0, 1)
    ]
    assert max(expected) < -800
    assert model.predict_joint_log_proba(X.head(1))[0] == approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("kind", "numeric"),
    [
        *((kind, numeric) for kind in WITH_ENSEMBLE for numeric in ("gaussian", "bins")),
        (pb.AutoClassifier, "bins"),
    ],
)
def test_extreme_numbers_give_finite_probabilities(kind, numeric):
    X, y = split(mixed_table())
    X = X.assign(
        flat=0.5,
        flat_in_one=np.where(y == "p", 0.5, X["weight"]),
        huge=X["weight"].mask(X.index == 3, 1e200),
    )
    model = kind(numeric=numeric).fit(X, y)
    for rows in (X, X.assign(weight=1e200), X.assign(weight=-1e308, flat_in_one=1e308)):
        assert model.predict_proba(rows).sum(axis=1) == approx(1)
    assert model.predict_proba(X.assign(flat=1e200)) == approx(model.predict_proba(X), abs=1e-12)


@pytest.mark.parametrize("kind", [*WITH_ENSEMBLE, pb.AutoClassifier])
def test_the_scale_of_a_column_does_not_matter(kind):
    X, y = split(mixed_table())
    noise = np.random.default_rng(1).normal(size=len(X))
    plain, scaled = (
        kind().fit(Z, y).predict_proba(Z) for Z in (X.assign(n=noise), X.assign(n=noise * 1e7))
    )
    assert plain == approx(scaled, abs=1e-9)


def test_a_row_impossible_under_every_class_gets_the_prior():
    X = pd.DataFrame({"a": list("xxy"), "b": list("uuv")})
    model = pb.NaiveBayes(alpha=0).fit(X, [0, 0, 1])
    with pytest.warns(pb.PgmBayesWarning, match="impossible"):
        assert model.predict_proba([["x", "v"], ["y", "v"]]) == approx(
            np.array([[2 / 3, 1 / 3], [0, 1]])
        )


def test_score_leaves_out_rows_with_no_class():
    model = pb.NaiveBayes().fit([["a"], ["b"]], ["p", 2])
    assert model.score([["a"], ["a"], ["b"], ["b"]], ["p", None, 2, "p"], [1, 9, 2, 1]) == 0.75
