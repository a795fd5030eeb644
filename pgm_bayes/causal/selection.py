"""Growing a regression by the curves and interactions that its residuals ask for."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np

from pgm_bayes.causal.design import COLLINEAR, Design, Factor, Term
from pgm_bayes.causal.intervals import group_sums
from pgm_bayes.causal.sandwich import Regression, Response
from pgm_bayes.runtime.arrays import Array

ROWS_PER_TERM = 10
_MOST_ROUNDS = 12
_MOST_ADDED = 120
_MOST_FACTORS = 3
_SHORTLIST = 32
# A candidate must keep this share of its variance beside the design, to be more than a repeat.
_LEAST_NEW_SHARE = 1e-5
# The squared z that a smooth bend, or a change in the treatment's effect, needs. A term too many
# costs a little precision, and one too few leaves bias, so the bar is low.
_LOW_BAR = 4.0
_PLAIN_BENDS = 3
# Neighbouring cuts give nearly the same test, so all of a column's count as about this many.
_DISTINCT_CUTS = 200


def grown(design: Design, response: Response, treatment: Hashable = None) -> Regression:
    """Fit, add the terms that pass a score test, and fit again until none does.

    The candidates are the variables' further columns, steps and ramps, and the products of a term
    with a factor that is in use.
    """
    most_terms = len(design.terms) + min(_MOST_ADDED, int(response.n_informative / ROWS_PER_TERM))
    regression = Regression(design, response, treatment)
    orders = {
        name: np.argsort(variable.columns[0], kind="stable")
        for name, variable in design.variables.items()
        if variable.is_number and variable.n_main
    }
    for _ in range(_MOST_ROUNDS):
        room = most_terms - len(design.terms)
        if not room:
            break
        candidates = _shortlist(regression, treatment) | _breaks(regression, orders, treatment)
        added = _passing(regression, candidates)[:room]
        if not added:
            break
        design = design.with_terms(added)
        regression = Regression(design, response, treatment)
    return regression


def _shortlist(regression: Regression, treatment: Hashable) -> dict[Term, float]:
    """The likeliest candidates by a quick test that ignores the other terms, each with its bar."""
    design = regression.design
    ranked: list[tuple[float, Term, float]] = []
    for name, variable in design.variables.items():
        squared_z = _squared_z(variable.columns, regression.terms[:1], regression)[:, 0]
        for column, value in enumerate(squared_z):
            is_plain = variable.is_number and column < variable.n_main + _PLAIN_BENDS
            bar = _LOW_BAR if is_plain else _bar_among(len(squared_z))
            ranked.append((value - bar, (Factor(name, column),), bar))
    factors = list(dict.fromkeys(factor for term in design.terms for factor in term))
    columns = design.matrix((factor,) for factor in factors)
    squared_z = _squared_z(regression.terms[1:], columns, regression)
    for flat in np.argsort(-squared_z, axis=None, kind="stable")[: 8 * _SHORTLIST]:
        row, column = divmod(int(flat), len(factors))
        product = (*design.terms[row], factors[column])
        if _is_allowed(product, design, treatment):
            is_plain = _modifies_effect(product, design, treatment)
            bar = _LOW_BAR if is_plain else _bar_among(squared_z.size)
            ranked.append((squared_z[row, column] - bar, product, bar))
    # A product is the same in any order.
    present = {frozenset(Counter(term).items()) for term in design.terms}
    shortlist: dict[Term, float] = {}
    for _, term, bar in sorted(ranked, key=lambda candidate: -candidate[0]):
        if (powers := frozenset(Counter(term).items())) not in present:
            present.add(powers)
            shortlist[term] = bar
        if len(shortlist) == _SHORTLIST:
            break
    return shortlist


def _bar_among(n_candidates: int) -> float:
    """By chance, the largest of m squared normal draws is about 2 ln m."""
    return _LOW_BAR + 2 * math.log(n_candidates)


def _squared_z(left: Array, right: Array, regression: Regression) -> Array:
    """The score test of each product of a left and a right column, as (left, right)."""
    totals = left @ (right * (regression.weights * regression.residuals)).T
    variances = left**2 @ (right**2 * _score_variances(regression)).T
    return np.asarray(totals**2 / (variances + np.finfo(float).tiny))


def _score_variances(regression: Regression) -> Array:
    """Each row's variance: for a risk the model's, and for a number its own squared residual.

    The noise of a number may differ from row to row. A risk's follows from its mean, and squared
    residuals would understate it wherever there happens to be no event.
    """
    noise = regression.slopes if regression.response.is_risk else regression.residuals**2
    return np.asarray(regression.weights**2 * noise)


def _modifies_effect(product: Term, design: Design, treatment: Hashable) -> bool:
    """Whether a product is the treatment's label or line, times another variable's."""

    def is_main(factor: Factor) -> bool:
        variable = design.variables[factor.variable]
        return _is_line(factor) if variable.is_number else factor.column < variable.n_main

    has_treatment = any(factor.variable == treatment for factor in product)
    return len(product) == 2 and has_treatment and all(map(is_main, product))


def _is_line(factor: Factor) -> bool:
    return factor.column == 0 and factor.cut is None


def _breaks(
    regression: Regression, orders: Mapping[Hashable, Array], treatment: Hashable
) -> dict[Term, float]:
    """For each number, a step and a ramp at the cuts where its residuals lean most.

    No smooth curve follows a threshold, such as an age at which both treatment and risk jump.
    """
    scores = regression.weights * regression.residuals
    variances = _score_variances(regression) + np.finfo(float).tiny
    ranked: list[tuple[float, Factor]] = []
    for name, order in orders.items():
        line = regression.design.variables[name].columns[0, order]
        gaps = np.diff(line)
        below = np.cumsum(variances[order])
        deviations = np.sqrt(below[:-1] * (1 - below[:-1] / below[-1]))
        is_cut = (gaps > COLLINEAR) & (deviations > 0)
        is_cut[:ROWS_PER_TERM] = is_cut[-ROWS_PER_TERM:] = False
        if not is_cut.any():
            continue
        # A ramp is the integral of a step, and so is its score.
        step_scores = np.cumsum(scores[order])[:-1]
        ramp_scores = np.cumsum(step_scores * gaps)
        cuts = (line[:-1] + gaps / 2)[is_cut]
        for totals, is_step in ((step_scores, True), (ramp_scores, False)):
            leanings = np.abs(totals[is_cut]) / deviations[is_cut]
            ranked.append(
                (leanings.max(), Factor(name, 0, float(cuts[leanings.argmax()]), is_step))
            )
    ranked.sort(key=lambda candidate: -candidate[0])
    # A false break in a covariate costs little. One in the dose goes straight into the effect.
    bar = _bar_among(_DISTINCT_CUTS)
    return {
        (factor,): 2 * bar if factor.variable == treatment else bar
        for _, factor in ranked[:_SHORTLIST]
    }


def _is_allowed(product: Term, design: Design, treatment: Hashable) -> bool:
    """A variable may repeat only as a power of its line. The treatment has its whole curve already."""
    *earlier, last = product
    repeats = [factor for factor in earlier if factor.variable == last.variable]
    is_power = (
        design.variables[last.variable].is_number
        and last.variable != treatment
        and all(map(_is_line, [*repeats, last]))
    )
    return len(product) <= _MOST_FACTORS and (is_power or not repeats)


def _passing(regression: Regression, bars: dict[Term, float]) -> list[Term]:
    """The candidates that pass, best first, each judged beside the design and those before it."""
    candidates = list(bars)
    if not candidates or not _has_noise(regression):
        return []
    information = regression.weights * regression.slopes
    columns = regression.design.matrix(candidates)
    sizes = columns**2 @ information
    columns -= (columns * information) @ regression.whitened.T @ regression.whitened
    gram = (columns * information) @ columns.T
    scores = columns * (regression.weights * regression.residuals)
    totals = scores.sum(axis=1)
    covariance = (columns * _score_variances(regression)) @ columns.T
    needed = np.array(list(bars.values())) * _design_effects(scores, regression.response.groups)
    chosen: list[Term] = []
    while True:
        is_new = np.diag(gram) > _LEAST_NEW_SHARE * sizes
        is_new &= np.diag(covariance) > 0
        margins = np.zeros(len(gram))
        margins[is_new] = totals[is_new] ** 2 / np.diag(covariance)[is_new] - needed[is_new]
        best = int(margins.argmax())
        if margins[best] <= 0:
            return chosen
        chosen.append(candidates[best])
        # Take what the chosen term explains out of every candidate.
        sweep = np.eye(len(gram))
        sweep[:, best] -= gram[:, best] / gram[best, best]
        totals = sweep @ totals
        gram = sweep @ gram @ sweep.T
        covariance = sweep @ covariance @ sweep.T


def _has_noise(regression: Regression) -> bool:
    """Whether the residuals are more than rounding, which a test would find patterns in."""
    values, weights = regression.response.values, regression.weights
    spread = weights @ (values - np.average(values, weights=weights)) ** 2
    return bool(weights @ regression.residuals**2 > COLLINEAR**2 * spread)


def _design_effects(scores: Array, groups: Array | None) -> Array:
    """How many times more a score's total varies than it would among independent rows."""
    if groups is None:
        return np.ones(len(scores))
    centred = scores - scores.mean(axis=1, keepdims=True)
    between = (group_sums(centred, groups) ** 2).sum(axis=1)
    return np.asarray(np.maximum(1, between / ((centred**2).sum(axis=1) + np.finfo(float).tiny)))
