"""The terms of a column and the regressions on them, against scipy and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.linear_model import LinearRegression, LogisticRegression

from pgm_bayes.learning.additive.gaussian import fit_gaussian
from pgm_bayes.learning.additive.ordinal import fit_ordinal
from pgm_bayes.learning.additive.softmax import fit_softmax
from pgm_bayes.learning.additive.terms import MOST_LEVELS, Curve, Levels, NormalScores


def assert_orthonormal(terms, weights):
    shares = weights / weights.sum()
    assert np.allclose(terms @ shares, 0, atol=1e-6)
    assert np.allclose((terms * shares) @ terms.T, np.eye(len(terms)), atol=1e-5)


def test_a_normal_score_is_the_mean_of_its_slice():
    ranked = NormalScores.fit(np.array([5.0, 5.0, 7.0, np.nan, 90.0]))
    edges = stats.norm.ppf([0, 0.5, 0.75, 1])
    assert np.allclose(ranked.scores, stats.truncnorm.mean(edges[:-1], edges[1:]))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 300), st.floats(0, 0.98), st.integers(0, 2))
def test_curves_are_orthonormal_and_ignore_monotone_changes(seed, n_rows, zeros, digits):
    rng = np.random.default_rng(seed)
    values = rng.exponential(2, n_rows).round(digits) * (rng.random(n_rows) > zeros)
    weights = rng.integers(1, 4, n_rows).astype(float)
    terms = Curve.fit(values, weights).of(values)
    assert_orthonormal(terms, weights)
    turned = 1 / (1 + values)
    assert np.allclose(np.abs(Curve.fit(turned, weights).of(turned)), np.abs(terms), atol=1e-4)


def test_a_few_values_get_a_term_each_and_many_labels_share_a_level():
    assert [Curve.fit(np.arange(float(n))).n_terms for n in (0, 1, 2, 7, 500)] == [0, 0, 1, 6, 8]
    codes = np.random.default_rng(0).integers(100, size=2000)
    levels = Levels.fit(codes, 120)
    assert levels.n_terms == MOST_LEVELS - 1
    assert_orthonormal(levels.of(codes), np.ones(2000))


def test_least_squares_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    design, weights = rng.normal(5, 3, (3, 200)), rng.random(200)
    response = design[0] - 2 * design[2] + rng.normal(size=200)
    peer = LinearRegression().fit(design.T, response, weights)
    fit = fit_gaussian(design, response, weights)
    assert np.allclose(fit.coefficients, [peer.intercept_, *peer.coef_])
    repeated = np.vstack([design, design[0] * 1.8 + 32, np.full(200, 0.1)])
    again = fit_gaussian(repeated, response, weights)
    assert again.rank == 4
    assert np.allclose(again.predict(repeated), fit.predict(design))


@pytest.mark.parametrize(("n_classes", "n_terms"), [(3, 4), (12, 20)])
def test_softmax_agrees_with_scikit_learn(n_classes, n_terms):
    rng = np.random.default_rng(0)
    design, weights = rng.normal(size=(n_terms, 600)), rng.random(600) * 2
    logits = rng.normal(size=(n_classes, n_terms)) @ design
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=0)
    peer = LogisticRegression(C=2, tol=1e-10, max_iter=2000).fit(design.T, labels, weights)
    fit = fit_softmax(design, np.eye(n_classes)[:, labels] * weights, ridge=0.5)
    assert np.allclose(fit.predict(design).T, peer.predict_proba(design.T), atol=1e-3)
    likelihood = weights @ peer.predict_log_proba(design.T)[np.arange(600), labels]
    assert fit.objective == pytest.approx(likelihood - (peer.coef_**2).sum() / 4, abs=1e-4)


def test_softmax_survives_separation_and_an_empty_class():
    design = np.array([[-1.0, 1.0]])
    fit = fit_softmax(design, np.array([[0.0, 0.0], [500.0, 0.0], [0.0, 500.0]]))
    assert np.allclose(fit.predict(design), [[0, 0], [1, 0], [0, 1]], atol=1e-3)


def test_ordered_probit_agrees_with_a_general_optimiser():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(2, 400))
    values = np.maximum(design[0] + rng.normal(size=400), 0).round(1)
    lower, upper = NormalScores.fit(values).slices(values)

    def loss(point):
        noise = stats.norm(point[0] + point[1:3] @ design, np.exp(point[3]))
        return -np.log(noise.cdf(upper) - noise.cdf(lower)).sum()

    peer = optimize.minimize(loss, np.zeros(4), bounds=[(-1, 1)] * 3 + [(-0.6, 1)], tol=1e-14)
    fit = fit_ordinal(design, lower, upper, ridge=1e-9)
    assert fit.objective == pytest.approx(-peer.fun, abs=1e-5)
    assert np.allclose(fit.coefficients / fit.sharpness, peer.x[:3], atol=1e-4)
    assert np.allclose(design @ fit.residuals(design, lower, upper), 0, atol=1e-3)
