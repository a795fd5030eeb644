"""The mean outcome under each of two treatments, by the back door or by the front door.

Both regress the outcome, set the treatment in every row, and average the predictions. For labels
the regression is weighted by one over the propensity. Each arm has an intercept of its own, so
its weighted residuals sum to zero, and the average is right if either model is: doubly robust.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

import numpy as np

from pgm_bayes.causal.assignment import (
    Assignment,
    Overlap,
    model_assignment,
    regress_treatment,
    with_label_cells,
)
from pgm_bayes.causal.design import Design, DoseCurve, Factor, Term, Variable
from pgm_bayes.causal.intervals import Means
from pgm_bayes.causal.sample import Sample
from pgm_bayes.causal.sandwich import Regression, Response
from pgm_bayes.causal.selection import ROWS_PER_TERM, grown
from pgm_bayes.errors import PgmBayesError, shown
from pgm_bayes.learning.additive.newton import with_intercept
from pgm_bayes.runtime.arrays import Array

Encoder = Callable[[Array], Variable]
_CURVE_SIZES = (1, 3, 7, 13, 21, 31)
_DOSE_DRAWS = 8


def back_door(sample: Sample) -> tuple[Means, Overlap]:
    """E[outcome given do(a)] = Σ P(x) · E[outcome given a, x], over the covariates x."""
    check_arms(sample)
    covariates = with_label_cells(sample.covariates)
    assignment = model_assignment(sample, covariates, for_weighting=not sample.treatment.is_dose)
    return _standardised(sample, covariates, assignment), assignment.overlap


def front_door(sample: Sample, random: np.random.Generator) -> tuple[Means, Overlap]:
    """E[outcome given do(a)] = Σ P(x) · E[h(m, x) given a, x], over the mediators m.

    Here h(m, x) = Σ P(a′ given x) · E[outcome given m, a′, x] is what the mediators do to the
    outcome. So h is worked out for each row, and then goes through the back door as an outcome.
    """
    check_arms(sample)
    name = sample.treatment.name
    variables = with_label_cells({**sample.covariates, **sample.mediators})
    given_mediators = model_assignment(sample, variables, for_weighting=False)
    labels = np.unique(sample.treatment.cells)
    design, encode = _outcome_design(sample, variables, given_mediators.terms, labels)
    regression = grown(design, sample.outcome, name)
    settings, chances, own_setting = _usual_treatments(sample, random)

    def terms_under(setting: Array) -> Array:
        return with_intercept(regression.design.with_variable(name, encode(setting)).matrix())

    predictions = np.array([regression.predict(terms_under(setting))[0] for setting in settings])
    carried = Response(
        (chances * predictions).sum(axis=0), sample.weights, False, sample.outcome.groups
    )
    means, _ = back_door(replace(sample, outcome=carried))

    # To the error of that last step, add those of the two things that h was made of.
    gradients = np.zeros((2, len(regression.coefficients)))
    for setting, chance in zip(settings, chances):
        terms = terms_under(setting)
        gradients += (means.implied_weights * chance * regression.predict(terms)[1]) @ terms.T
    implied_weights = regression.implied_weights(gradients)
    of_regression = implied_weights * regression.held_out_residuals()
    by_setting = means.implied_weights @ predictions.T
    shares = sample.weights / sample.weights.sum()
    of_treatments = (by_setting[:, own_setting] - by_setting @ chances) * shares
    influence = means.influence + of_regression + of_treatments
    return Means(means.values, influence, means.implied_weights), given_mediators.overlap


def unadjusted(sample: Sample, weights: Array) -> Array:
    """The mean outcome of the rows that had each label, or its curve at each dose.

    `weights` are the user's own, which make no allowance for missing cells.
    """
    treatment = sample.treatment
    outcome = sample.outcome._replace(weights=weights * (sample.outcome.weights > 0))
    if treatment.is_dose:
        return back_door(replace(sample, outcome=outcome, covariates={}))[0].values
    arms = [outcome.weights * (treatment.cells == label) for label in treatment.compared]
    return np.array([np.average(outcome.values, weights=arm) for arm in arms])


def _standardised(
    sample: Sample, covariates: Mapping[Hashable, Variable], assignment: Assignment
) -> Means:
    treatment, outcome = sample.treatment, sample.outcome
    # The terms are chosen without the propensity's weights, which would only blunt the tests.
    compared = outcome._replace(weights=outcome.weights * (assignment.weights > 0))
    design, encode = _outcome_design(
        replace(sample, outcome=compared),
        covariates,
        assignment.terms,
        np.array(treatment.compared),
    )
    regression = grown(design, compared, treatment.name)
    if not treatment.is_dose:
        weighted = outcome._replace(weights=outcome.weights * assignment.weights)
        regression = Regression(regression.design, weighted, treatment.name)
    shares = sample.weights / sample.weights.sum()
    predictions, gradients = [], []
    for value in treatment.compared:
        treated = encode(np.full(sample.n_rows, value))
        terms = with_intercept(regression.design.with_variable(treatment.name, treated).matrix())
        prediction, slopes = regression.predict(terms)
        predictions.append(prediction)
        gradients.append(terms @ (shares * slopes))
    means = np.array(predictions) @ shares
    implied_weights = regression.implied_weights(np.array(gradients))
    of_covariates = (np.array(predictions) - means[:, None]) * shares
    of_outcomes = implied_weights * regression.held_out_residuals()
    return Means(means, of_covariates + of_outcomes, implied_weights)


def _outcome_design(
    sample: Sample,
    variables: Mapping[Hashable, Variable],
    confounding: tuple[Term, ...],
    labels: Array,
) -> tuple[Design, Encoder]:
    """The terms that the outcome's regression starts from, and the treatment's columns at any value.

    Whatever predicts the treatment is among them. A term is then left out only if it is too weak
    to show in either model, and its bias is the product of two small things.
    """
    name, cells = sample.treatment.name, sample.treatment.cells
    others = Design.of_main_terms(variables, sample.n_rows).with_terms(confounding)

    def with_treatment(encode: Encoder) -> Design:
        variable = encode(cells)
        terms = [(Factor(name, column),) for column in range(variable.n_main)]
        return others.with_variable(name, variable).with_terms(terms)

    def indicators(values: Array) -> Variable:
        shares = (cells == labels[1:, None]).mean(axis=1, keepdims=True)
        return Variable(2 * ((values == labels[1:, None]) - shares), len(labels) - 1)

    encode: Encoder = indicators
    n_rows = sample.outcome.n_informative
    if sample.treatment.is_dose:
        encode = _dose_curve(sample, with_treatment)
    else:
        arms = [sample.outcome.weights * (cells == label) for label in labels]
        n_rows = min(
            sample.outcome._replace(weights=weights).n_informative if weights.any() else 0
            for weights in arms
        )
    design = with_treatment(encode)
    n_fitted = np.count_nonzero(sample.outcome.weights)
    if n_fitted < len(design.terms) + 3:
        raise PgmBayesError(
            f"The outcome's regression has {len(design.terms)} terms, and only {n_fitted} rows can be used."
        )
    # Where the rows allow, the effect may change along each number, whether or not a test shows it.
    lines = [Factor(node, 0) for node, each in variables.items() if each.is_number and each.n_main]
    if n_rows >= ROWS_PER_TERM * (len(lines) + 1):
        n_columns = 1 if sample.treatment.is_dose else len(labels) - 1
        design = design.with_terms(
            (line, Factor(name, column)) for line in lines for column in range(n_columns)
        )
    return design, encode


def _dose_curve(sample: Sample, design_with: Callable[[Encoder], Design]) -> DoseCurve:
    """The curve one size richer than BIC picks.

    The best curve for prediction has as much bias as noise, and an interval allows only for noise.
    """
    doses = sample.treatment.cells[sample.outcome.weights > 0]
    most = min(len(np.unique(doses)) - 1, max(1, sample.outcome.n_informative / ROWS_PER_TERM))
    penalty = np.log(max(sample.outcome.n_informative, 8))
    curves, criteria = [], []
    for size in dict.fromkeys(int(min(size, most)) for size in _CURVE_SIZES):
        curves.append(DoseCurve(doses, size))
        regression = Regression(design_with(curves[-1]), sample.outcome, sample.treatment.name)
        criteria.append(regression.deviance + penalty * len(regression.terms))
        if np.argmin(criteria) < len(criteria) - 2:
            break
    return curves[min(int(np.argmin(criteria)) + 1, len(curves) - 1)]


def _usual_treatments(sample: Sample, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """P(treatment given covariates): some settings and their chances, as (setting, row).

    The third array says which setting is nearest to each row's own treatment. A dose is its
    regression plus a residual, drawn once from each of a few equal slices of the residuals.
    """
    cells = sample.treatment.cells
    design = Design.of_main_terms(with_label_cells(sample.covariates), sample.n_rows)
    if not sample.treatment.is_dose:
        labels, own_setting = np.unique(cells, return_inverse=True)
        chances = np.array([regress_treatment(sample, design, label).fitted for label in labels])
        settings = np.broadcast_to(labels[:, None], chances.shape)
        return settings, chances / chances.sum(axis=0), own_setting
    model = regress_treatment(sample, design)
    order = np.argsort(model.residuals, kind="stable")
    ranks = np.cumsum(sample.weights[order]) / sample.weights.sum()
    draws = (
        np.arange(_DOSE_DRAWS)[:, None] + random.random((_DOSE_DRAWS, len(cells)))
    ) / _DOSE_DRAWS
    settings = model.fitted + np.interp(draws, ranks, model.residuals[order])
    own_setting = np.empty(len(cells), int)
    own_setting[order] = np.minimum(ranks * _DOSE_DRAWS, _DOSE_DRAWS - 1)
    return settings, np.full(settings.shape, 1 / _DOSE_DRAWS), own_setting


def check_arms(sample: Sample) -> None:
    """Refuse a comparison whose error the rows could not show."""
    treatment, groups = sample.treatment, sample.outcome.groups
    units = np.arange(sample.n_rows) if groups is None else groups
    unit = "rows" if groups is None else "groups"
    is_usable = sample.outcome.weights > 0
    if treatment.is_dose:
        if len(np.unique(treatment.cells[is_usable])) < 2 or len(np.unique(units[is_usable])) < 2:
            raise PgmBayesError(
                f"Too few {unit} have the outcome, and different doses of {shown(treatment.name)}."
            )
        return
    for value, label in zip(treatment.values, treatment.compared):
        if len(np.unique(units[is_usable & (treatment.cells == label)])) < 2:
            raise PgmBayesError(
                f"Fewer than two {unit} have {shown(treatment.name)} = {shown(value)} and every "
                "other value that is needed, so no interval can be given."
            )
