"""Shapley values, explanations of many rows, and a star's effects."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from pgm_bayes.classifiers.contract import contributions
from tests.support import mixed_table, random_network, split, with_holes

X, y = split(mixed_table())
y = y.where(y == y[0], "rest")


def by_all_orders(model, row):
    """The definition, through `predict_log_proba` alone."""
    gains = []
    for order in itertools.permutations(X.columns):
        rows = pd.DataFrame(
            [row[list(order[:n])] for n in range(len(order) + 1)], columns=X.columns
        )
        gains.append(dict(zip(order, np.diff(np.diff(model.predict_log_proba(rows)).ravel()))))
    return pd.DataFrame(gains).mean()


@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.KDB, pb.AODE, pb.AutoClassifier])
def test_exact_values_are_the_mean_over_all_orders(kind):
    model = kind().fit(X, y)
    why = model.explain(X.iloc[0], method="shapley", label=model.classes_[1])
    assert why.contributions.to_dict() == approx(by_all_orders(model, X.iloc[0]).to_dict())
    assert why.interaction == approx(0, abs=1e-9) and not why.standard_errors.any()


def test_sampled_values_add_up_and_their_errors_are_honest(monkeypatch):
    wide, labels = split(random_network(2, 11, least_states=2).sample(3000, 0))
    model = pb.KDB().fit(wide, labels)
    exact = model.explain_rows(wide[:40], method="shapley")
    monkeypatch.setattr(contributions, "MOST_EXACT", 3)
    sampled = model.explain_rows(wide[:40], method="shapley", n_orders=200)
    total = sampled.rows["log_odds"] - sampled.rows["prior_log_odds"]
    assert sampled.contributions.sum(axis=1).to_numpy() == approx(total.to_numpy())
    errors = sampled.standard_errors.to_numpy()
    scores = (sampled.contributions - exact.contributions).to_numpy()[errors > 1e-9] / errors[
        errors > 1e-9
    ]
    assert len(scores) > 100 and 0.6 < scores.std() < 1.5
    assert "standard_error" in model.explain(wide.iloc[0], method="shapley").to_frame()


@pytest.mark.parametrize("method", ["removal", "shapley"])
def test_many_rows_are_each_row(method, tmp_path):
    model, rows = pb.TAN().fit(X, y), with_holes(X[10:30], 0.4)
    many = model.explain_rows(rows, method=method)
    for name, row in rows.iterrows():
        one = model.explain(row, method=method)
        assert many.contributions.loc[name].dropna().to_dict() == approx(
            one.contributions.to_dict()
        )
        assert many.rows.loc[name, "label"] == one.label
    ticks = pb.draw(many, tmp_path / "a.png").axes[0].get_yticklabels()
    assert [tick.get_text() for tick in ticks] == many.importance.index.tolist()


@pytest.mark.parametrize("options", [{}, {"numeric": "linear"}, {"training": "discriminative"}])
def test_an_effect_is_that_values_contribution(options):
    model = pb.NaiveBayes(**options).fit(X, y)
    low, high = model.classes_
    for (name, value), effect in list(model.effects().iterrows())[::9]:
        why = model.explain(X.iloc[0].to_dict() | {name: value}, label=high)
        assert why.contributions[name] == approx(
            effect[high] - effect[low], abs=0.01 if "training" in options else 1e-9
        )
    (curve, _) = pb.draw_effects(model, attributes=["weight"]).axes[0].lines
    assert curve.get_ydata() == approx(np.diff(model.effects().loc["weight"]).ravel())


@pytest.mark.parametrize("kind", [pb.TAN, pb.AutoClassifier])
def test_by_default_a_column_and_its_copy_share_their_part(kind):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 400)
    table = pd.DataFrame(rng.integers(0, 3, (400, 11))).add_prefix("noise ")
    table["good"] = table["copy"] = labels ^ (rng.random(400) < 0.1)
    importance = kind().fit(table, labels).explain_rows(table[:10]).importance
    assert set(importance.index[:2]) == {"good", "copy"} and importance.iloc[1] > 0.7


def test_a_picture_has_the_probability_and_no_row_of_zeros():
    why = pb.TAN().fit(X.assign(same="a"), y).explain(X.assign(same="a").iloc[0])
    ax = pb.draw(why).axes[0]
    assert not any("same" in tick.get_text() for tick in ax.get_yticklabels())
    assert f"{why.probability:.1%}" in ax.get_title() + ax.get_title("left")


def test_infinite_log_odds_are_explained_by_removal():
    table = pd.DataFrame({"a": list("xxyy"), "b": list("uvuv")})
    why = pb.TAN(alpha=0).fit(table, [0, 0, 1, 1]).explain(table.iloc[0])
    assert why.method == "removal" and why.contributions.to_dict() == {"a": np.inf, "b": 0}


def test_refusals():
    model = pb.TAN().fit(X, y)
    with pytest.raises(pb.PgmBayesError, match="explain_rows"):
        model.effects()
    with pytest.raises(pb.PgmBayesError, match="method must be"):
        model.explain(X.iloc[0], method="lime")
