"""The rows that one strategy can use, weighted to stand for those that have missing cells.

Cells are taken to be missing at random: whether a row is complete may depend on the values that
every row has, the outcome among them, but not on the missing value itself.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np

from pgm_bayes.causal.design import Design, Variable
from pgm_bayes.causal.identification import Strategy
from pgm_bayes.causal.intervals import Means
from pgm_bayes.causal.sandwich import Regression, Response
from pgm_bayes.causal.selection import grown
from pgm_bayes.causal.study import Outcome, Study, Treatment
from pgm_bayes.errors import PgmBayesError, listed
from pgm_bayes.runtime.arrays import Array


@dataclass(frozen=True)
class Sample:
    """The rows that have the treatment and every covariate. The effect is their average one."""

    rows: Array  # Which of the study's rows these are.
    weights: Array
    treatment: Treatment  # Its cells are those of these rows.
    outcome: Response  # A row that lacks the outcome has weight 0 here.
    covariates: Mapping[Hashable, Variable]
    mediators: Mapping[Hashable, Variable]
    completeness: Regression | None  # Of the study's rows, where some were left out.

    @property
    def n_rows(self) -> int:
        """How many rows there are, with the outcome or without."""
        return len(self.weights)

    def in_study(self, means: Means) -> Means:
        """The influence of all the study's rows. Each has some, through the weights for missing cells."""
        if self.completeness is None:
            return means
        influence, implied_weights = np.zeros((2, 2, len(self.rows)))
        influence[:, self.rows] = means.influence
        implied_weights[:, self.rows] = means.implied_weights
        model = self.completeness
        # A weight 1 / p changes with the logit's coefficients by −(1 − p) / p times the row's terms.
        gradients = -(influence * (1 - model.fitted)) @ model.terms.T
        influence += model.implied_weights(gradients) * model.residuals
        return Means(means.values, influence, implied_weights)


def complete_rows(study: Study, treatment: Treatment, strategy: Strategy) -> Array:
    """Which rows have the treatment, and all the nodes that a strategy needs."""
    known = [study.is_known(node) for node in (*strategy.adjusted_for, *strategy.mediators)]
    return np.asarray(np.logical_and.reduce([~np.isnan(treatment.cells), *known]))


def draw_sample(
    study: Study, dag: nx.DiGraph, treatment: Treatment, outcome: Outcome, strategy: Strategy
) -> Sample:
    """Keep the rows that will do, and weigh each by one over its chance of being kept.

    `dag` has only the measured nodes. A node's parents help to say why it is missing.
    """
    needed = [treatment.name, *strategy.adjusted_for, *strategy.mediators]
    rows = complete_rows(study, treatment, strategy)
    has_outcome = ~np.isnan(outcome.cells[rows])
    if not has_outcome.any():
        raise PgmBayesError(f"No row has all of {listed([*needed, outcome.name], 20)}.")
    weights = study.weights[rows]
    groups = None if study.groups is None else study.groups[rows]
    completeness = None
    if not rows.all():
        holed = [node for node in needed if np.isnan(study.read(node)[1]).any()]
        causes = [*needed, *(parent for node in holed for parent in dag.pred[node])]
        always = [node for node in causes if not np.isnan(study.read(node)[1]).any()]
        completeness = _chance_of(rows, study, [*always, outcome.name], np.ones(len(rows), bool))
        weights = weights * inverse_chances(completeness)[rows]
    outcome_weights = weights * has_outcome
    if not has_outcome.all():
        parents = [node for node in dag.pred[outcome.name] if study.is_known(node)[rows].all()]
        outcome_weights *= inverse_chances(_chance_of(has_outcome, study, needed + parents, rows))
    return Sample(
        rows,
        weights,
        replace(treatment, cells=treatment.cells[rows]),
        Response(
            np.nan_to_num(outcome.cells[rows]),
            outcome_weights,
            outcome.positive is not None,
            groups,
        ),
        {node: study.variable(node, rows) for node in strategy.adjusted_for},
        {node: study.variable(node, rows) for node in strategy.mediators},
        completeness,
    )


def inverse_chances(model: Regression) -> Array:
    """One over the fitted chance in the rows that had the event, and 0 in the others."""
    return capped_inverse(model.fitted, model.response.values > 0)


def capped_inverse(chances: Array, had_event: Array) -> Array:
    """Inverse-probability weights, of which none is over √n times the weight of an even draw.

    The cap keeps one row from being the whole estimate. It rises with n, so its bias fades.
    """
    least = had_event.mean() / np.sqrt(had_event.sum())
    return np.asarray(had_event / np.maximum(chances, least))


def _chance_of(event: Array, study: Study, nodes: list[Hashable], rows: Array) -> Regression:
    variables = {node: study.variable(node, rows) for node in dict.fromkeys(nodes)}
    groups = None if study.groups is None else study.groups[rows]
    response = Response(event.astype(float), study.weights[rows], True, groups)
    return grown(Design.of_main_terms(variables, len(event)), response)
