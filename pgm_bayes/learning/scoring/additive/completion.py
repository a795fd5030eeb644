"""Missing cells under the additive score: drawn once, by chained regressions.

The draws depend on the table alone: not on a graph, a seed, or the order of rows or columns. So all
graphs are scored on the same rows, and a score is a sum over families.
"""

import math
from dataclasses import replace

import numpy as np

from pgm_bayes.data.bins import binned
from pgm_bayes.data.cells.labels import code_type
from pgm_bayes.data.schema import with_missing_state
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.learning.additive.columns import values_of
from pgm_bayes.learning.additive.gaussian import fit_gaussian
from pgm_bayes.learning.additive.ordinal import fit_ordinal
from pgm_bayes.learning.additive.softmax import fit_softmax
from pgm_bayes.learning.additive.terms import Curve, Levels
from pgm_bayes.learning.scoring.additive.design import Design
from pgm_bayes.learning.scoring.additive.forms import Form, PenalisedRegression
from pgm_bayes.learning.scoring.additive.responses import GaussianResponse, has_many_ties
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.progress import progress

_ROUNDS = 5
# Incomplete rows are completed several times over, which lowers the variance of the draws.
_MOST_COPIES, _COPIED_ROWS, _MOST_COPIED_ROWS = 5, 2000, 100_000


def with_missing_states(rows: Encoded) -> Encoded:
    """The rows with "missing" as a state of each column that lacks cells. A number is binned for it."""
    columns, arrays = list(rows.columns), list(rows.arrays)
    for node in np.flatnonzero(rows.has_holes).tolist():
        column, codes = columns[node], arrays[node]
        if not column.discrete:
            column = binned(column, codes, rows.weights, None)
            codes = column.bin_numbers(codes)
        columns[node] = with_missing_state(column)
        arrays[node] = codes.astype(code_type(columns[node].n_states))
        arrays[node][codes < 0] = column.n_states
    return replace(rows, columns=tuple(columns), arrays=tuple(arrays))


def completed(rows: Encoded) -> Encoded:
    """The rows with each missing cell drawn, given the columns that bear on it."""
    if not any(rows.has_holes):
        return rows
    by_name = sorted(range(len(rows.columns)), key=lambda node: str(rows.columns[node].name))
    rows = _with_copies(rows, by_name)
    design = Design(rows)
    holed = [_HoledColumn(design, node) for node in by_name if rows.has_holes[node]]
    rng = np.random.default_rng(0)
    for _ in progress(range(_ROUNDS), "Completing rows"):
        for column in holed:
            column.draw(rng)
    arrays = list(rows.arrays)
    for column in holed:
        arrays[column.node] = column.array
    return replace(rows, arrays=tuple(arrays))


def _with_copies(rows: Encoded, by_name: list[int]) -> Encoded:
    """Sort the incomplete rows, and split each into copies that share its weight.

    A row that stands for many gets a copy for each, or one draw would pass for many.
    """
    is_complete = np.logical_and.reduce([rows.known(node) for node in by_name])
    incomplete = np.flatnonzero(~is_complete)
    weights = rows.row_weights()
    keys = [weights[incomplete], *(rows.arrays[node][incomplete] for node in by_name)]
    incomplete = incomplete[np.lexsort(keys)]
    total = weights[incomplete].sum()
    per_weight = min(_MOST_COPIES, np.clip(total, _COPIED_ROWS, _MOST_COPIED_ROWS) / total)
    copies = np.maximum(np.rint(weights[incomplete] * per_weight), 1).astype(int)
    taken = rows.take(np.append(np.flatnonzero(is_complete), incomplete.repeat(copies)))
    if (copies == 1).all():
        return taken
    shared = (weights[incomplete] / copies).repeat(copies)
    return replace(taken, weights=np.append(weights[is_complete], shared))


class _HoledColumn:
    """A column that lacks cells, and its regression on the design, whose terms it keeps up to date."""

    def __init__(self, design: Design, node: int) -> None:
        self.design = design
        self.node = node
        self.column = design.rows.columns[node]
        self.basis = design.bases[node]
        self.array = design.rows.arrays[node].copy()
        is_known = design.rows.known(node)
        self.known, self.missing = np.flatnonzero(is_known), np.flatnonzero(~is_known)
        self.weights = design.weights[is_known]
        self.values = values_of(self.column, self.array)[is_known]
        self.regressors = self._chosen_form().terms(design)

    def _chosen_form(self) -> Form:
        """By the extended BIC. Missing terms are still 0, so each covariance has the known rows' power."""
        design = self.design
        if not design.widths[self.node]:
            return Form()
        first = design.first_terms(self.node, design.least_sizes[self.node])
        known_share = self.weights.sum() / design.total
        response = GaussianResponse(design, first, self.basis.shares, scale=known_share**-0.5)
        per_parameter, per_arc = math.log1p(self.weights.sum()) / 2, math.log(len(design.widths))
        regression = PenalisedRegression(response, per_parameter, per_arc, may_interact=False)
        others = [node for node in np.flatnonzero(design.widths).tolist() if node != self.node]
        return regression.grown(Form(), others)[0]

    def draw(self, rng: np.random.Generator) -> None:
        """Fit the regression on the known cells, and draw the others from it."""
        if not self.design.widths[self.node]:  # One value, or none.
            self.array[self.missing] = self.values[0] if len(self.values) else 0
            return
        regressors = self.design.values(self.regressors).astype(float)
        seen, unseen = regressors[:, self.known], regressors[:, self.missing]
        if isinstance(self.basis, Levels):
            drawn = self._drawn_labels(self.basis, seen, unseen, rng)
        else:
            drawn = self._drawn_numbers(self.basis, seen, unseen, rng)
        self.array[self.missing] = drawn
        terms = self.basis.of(drawn)[: self.design.widths[self.node]]
        self.design.terms[self.design.block(self.node), self.missing] = terms

    def _drawn_labels(
        self, levels: Levels, seen: Array, unseen: Array, rng: np.random.Generator
    ) -> Array:
        fit = fit_softmax(seen, levels.indicators(self.values) * self.weights)
        below = np.cumsum(fit.predict(unseen), axis=0)[:-1]
        drawn_levels = (rng.random(unseen.shape[1]) > below).sum(axis=0)
        # The last level may hold many rare labels, so a label is drawn within its level.
        totals = np.bincount(self.values, self.weights, self.column.n_states)
        codes = np.empty(len(drawn_levels), int)
        for level in np.unique(drawn_levels):
            states, is_drawn = np.flatnonzero(levels.level_of == level), drawn_levels == level
            shares = totals[states] / totals[states].sum()
            codes[is_drawn] = rng.choice(states, is_drawn.sum(), p=shares)
        return codes

    def _drawn_numbers(
        self, curve: Curve, seen: Array, unseen: Array, rng: np.random.Generator
    ) -> Array:
        """Draw a normal score, and take the known value whose slice holds it."""
        ranked = curve.normal_scores
        if has_many_ties(ranked):
            ordinal = fit_ordinal(seen, *ranked.slices(self.values), self.weights)
            means, deviation = ordinal.predict(unseen), 1 / ordinal.sharpness
        else:
            gaussian = fit_gaussian(seen, ranked.of(self.values), self.weights)
            means, deviation = gaussian.predict(unseen), math.sqrt(gaussian.variance)
        scores = rng.normal(means, deviation)
        return ranked.values[np.searchsorted(ranked.edges[1:-1], scores)]  # type: ignore[no-any-return]
