"""Who gets which treatment, given some covariates; and whether each row has counterparts to compare."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from pgm_bayes.causal.design import Design, Term, Variable, label_variable
from pgm_bayes.causal.sample import Sample, capped_inverse
from pgm_bayes.causal.sandwich import Regression, Response
from pgm_bayes.causal.selection import grown
from pgm_bayes.errors import PgmBayesError, listed, shown
from pgm_bayes.runtime.arrays import Array

_HISTOGRAM_BINS = 20
_MOST_CELLS = 81
# Weighting needs counterparts in nearly every row: the share that may lack them under one value,
# before a warning and before a refusal.
_THIN_FOR_WEIGHTING, _NONE_FOR_WEIGHTING = 0.05, 0.2
# A regression on a dose or a mediator assumes that its curve carries over. It needs only a part of
# the rows in which both values occur.
_THIN_FOR_REGRESSION, _LEAST_MATCHED = 0.2, 0.2


class Overlap(NamedTuple):
    """How alike the rows under the two treatments are."""

    unmatched: tuple[float, float]  # The share of rows unlike any that got each value.
    histogram: pd.DataFrame  # Of what the covariates predict of the treatment; a column a value.
    is_thin: bool  # Whether much of the estimate is extrapolation.


class _Treated(NamedTuple):
    """What a model of the treatment says of each row."""

    terms: tuple[Term, ...]
    weights: Array
    is_unmatched: Array  # (value, row)
    histogram: pd.DataFrame


class Assignment(NamedTuple):
    """A model of the treatment."""

    terms: tuple[Term, ...]  # Those that predict it, and so could confound.
    weights: Array  # With these, the rows of each compared label are like the whole sample.
    overlap: Overlap


def with_label_cells(variables: Mapping[Hashable, Variable]) -> dict[Hashable, Variable]:
    """The variables, and one more that offers each combination of their labels, if those are few.

    Products are found one factor at a time, which misses a combination that only matters whole.
    """
    labels = [each.columns > 0 for each in variables.values() if not each.is_number and each.n_main]
    if len(labels) < 2:
        return dict(variables)
    cells = np.zeros(labels[0].shape[1], int)
    for indicators in labels:
        levels = np.arange(1, len(indicators) + 1) @ indicators
        cells = np.unique(cells * (len(indicators) + 1) + levels, return_inverse=True)[1]
        if cells.max() >= _MOST_CELLS:
            return dict(variables)
    return {**variables, _LabelCells: label_variable("", cells)._replace(n_main=0)}


class _LabelCells:
    """The name of the variable of combinations, which no node can have."""


def model_assignment(
    sample: Sample, variables: Mapping[Hashable, Variable], *, for_weighting: bool
) -> Assignment:
    """Regress the treatment on some variables, and refuse if they all but determine it."""
    design = Design.of_main_terms(variables, sample.n_rows)
    treated = _of_dose(sample, design) if sample.treatment.is_dose else _of_labels(sample, design)
    first, second = (_share(flags, sample) for flags in treated.is_unmatched)
    worst = max(first, second)
    matched = _share(~(treated.is_unmatched[0] | treated.is_unmatched[1]), sample)
    if matched < _LEAST_MATCHED or (for_weighting and worst > _NONE_FOR_WEIGHTING):
        names = [name for name in variables if name is not _LabelCells]
        value = sample.treatment.values[0 if first == worst else 1]
        raise PgmBayesError(
            f"There is no overlap: in {listed(names)}, {worst:.0%} of the rows are unlike any that "
            f"has {shown(sample.treatment.name)} = {shown(value)}, so the table cannot say what "
            "that would do to them. Keep only the kinds of row that occur under both values."
        )
    is_thin = worst > (_THIN_FOR_WEIGHTING if for_weighting else _THIN_FOR_REGRESSION)
    overlap = Overlap((first, second), treated.histogram, is_thin)
    return Assignment(treated.terms, treated.weights, overlap)


def regress_treatment(sample: Sample, design: Design, label: float | None = None) -> Regression:
    """The regression of the dose, or of having one label."""
    cells = sample.treatment.cells
    values = cells if label is None else (cells == label).astype(float)
    return grown(design, Response(values, sample.weights, label is not None, sample.outcome.groups))


def _of_labels(sample: Sample, design: Design) -> _Treated:
    arms = [sample.treatment.cells == label for label in sample.treatment.compared]
    models = [regress_treatment(sample, design, sample.treatment.compared[1])]
    if (arms[0] | arms[1]).all():
        chances = [1 - models[0].fitted, models[0].fitted]
    else:
        models.insert(0, regress_treatment(sample, design, sample.treatment.compared[0]))
        chances = [model.fitted for model in models]
    # A small arm covers a short range by chance alone, so the chance must also be far below usual.
    is_unmatched = [
        chance < min(chance[arm].min(), _share(arm, sample) / 10)
        for chance, arm in zip(chances, arms)
    ]
    propensity = chances[1] / (chances[0] + chances[1])
    histogram = _histogram(sample, propensity, arms, (0.0, 1.0))
    return _Treated(
        tuple(term for model in models for term in model.design.terms),
        capped_inverse(chances[0], arms[0]) + capped_inverse(chances[1], arms[1]),
        np.array(is_unmatched),
        histogram,
    )


def _of_dose(sample: Sample, design: Design) -> _Treated:
    """A row could have had a dose if some row is that far from its own expected dose."""
    model = regress_treatment(sample, design)
    doses, compared = sample.treatment.cells, sample.treatment.compared
    expected = model.fitted
    least, most = expected + model.residuals.min(), expected + model.residuals.max()
    slack = model.residuals.std() / 2
    is_unmatched = [(dose < least - slack) | (dose > most + slack) for dose in compared]
    distances = np.abs(doses - np.array(compared)[:, None])
    nearest = list(distances <= np.quantile(distances, 0.2, axis=1, keepdims=True))
    histogram = _histogram(sample, expected, nearest, (expected.min(), expected.max()))
    return _Treated(model.design.terms, np.ones(len(doses)), np.array(is_unmatched), histogram)


def _share(flags: Array, sample: Sample) -> float:
    return float(np.average(flags, weights=sample.weights))


def _histogram(
    sample: Sample, scores: Array, arms: list[Array], ends: tuple[float, float]
) -> pd.DataFrame:
    edges = np.histogram_bin_edges(scores, _HISTOGRAM_BINS, ends)
    totals = [np.histogram(scores[arm], edges, weights=sample.weights[arm])[0] for arm in arms]
    shares = np.column_stack([total / total.sum() for total in totals])
    return pd.DataFrame(shares, pd.IntervalIndex.from_breaks(edges), list(sample.treatment.values))
