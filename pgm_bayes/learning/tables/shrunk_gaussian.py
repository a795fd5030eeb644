"""Complete linear-Gaussian networks under the class, with shrunk covariances (Friedman, 1989)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.counting.cross_products import Regression
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.data.typical import blurred
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.learning.tables.estimator import TableEstimator
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.model.abilities import ANY_QUESTION, LINEAR_NODES, MIXTURES
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Floats

# No variance is below this share of its column's, so a column that a class holds constant is no spike.
_FLOOR = 1e-6


class Shrinkage(NamedTuple):
    """How far each class's covariance moves to that of all classes, and then to its diagonal."""

    to_shared: float
    to_diagonal: float


class ClassMoments:
    """The means and the scatter of some continuous columns in each class, which is column 0."""

    def __init__(self, rows: Encoded, numeric: Sequence[int], prior: Floats) -> None:
        self.prior = prior
        n_classes = len(prior)
        rows = rows.take(np.flatnonzero(rows.known(0))) if rows.has_holes[0] else rows
        filled = [_with_class_means(rows, column) for column in numeric]
        self.columns = (
            rows.columns[0],
            *(replace(rows.columns[column], kind="linear") for column in numeric),
        )
        complete = Encoded(self.columns, (rows.arrays[0], *filled), rows.n_rows, rows.weights)
        wanted = Regression((0,), tuple(range(1, len(self.columns))))
        (statistics,) = Counter(complete, 1).cross_products([wanted])
        overall = statistics.pooled()
        spread = np.sqrt(overall.scatter.diagonal() / overall.weight) * overall.scale
        self.unit = np.where(spread > 0, spread, 1.0)
        self.weight = statistics.weight[:n_classes]
        self.mean = np.where(self.weight[:, None] > 0, statistics.mean[:n_classes], overall.mean)
        # Filled cells add no scatter, so each column's is scaled up by the share of rows that have it.
        known = [np.average(rows.known(column), weights=rows.weights) for column in numeric]
        ratio = np.where(spread > 0, statistics.scale / self.unit, 0) / np.sqrt(
            np.maximum(known, 1e-9)
        )
        self.scatter = statistics.scatter[:n_classes] * np.outer(ratio, ratio)

    def network(self, shrinkage: Shrinkage) -> Network:
        """Each column has the class and all earlier columns as parents."""
        n_columns = len(self.unit)
        # One more row, of the columns' own variances, serves where classes have a row each.
        freedom = max(self.weight.sum() - np.count_nonzero(self.weight), 0)
        spare = max(0, 2 - freedom) + _FLOOR
        shared = (self.scatter.sum(axis=0) + spare * np.eye(n_columns)) / (freedom + spare)
        by_class = (self.scatter + shared) / np.maximum(self.weight, 1)[:, None, None]
        covariance = by_class + shrinkage.to_shared * (shared - by_class)
        covariance += shrinkage.to_diagonal * (np.diag(shared.diagonal()) - covariance)
        # Row i of the inverse Cholesky factor is (-slopes, 1) / deviation of the ith regression.
        inverse = np.linalg.inv(np.linalg.cholesky(covariance + _FLOOR * np.eye(n_columns)))
        within_class = self.unit * np.sqrt(shared.diagonal() + _FLOOR)
        centre = np.average(self.mean, axis=0, weights=self.weight)
        means = blurred(self.mean, (self.weight <= 1)[:, None], centre, within_class)
        tables = [self.prior]
        for column in range(n_columns):
            deviation = self.unit[column] / inverse[:, column, column]
            slopes = -inverse[:, column, :column] * (deviation[:, None] / self.unit[:column])
            intercept = means[:, column] - (slopes * means[:, :column]).sum(axis=1)
            tables.append(np.column_stack([intercept, slopes, deviation]))
        return Network(self.columns, complete_structure(n_columns + 1).parents, tables, 0)


@dataclass(frozen=True)
class ShrunkGaussianTables(TableEstimator):
    """The tables of a complete structure over the class and continuous columns."""

    abilities = frozenset({MIXTURES, LINEAR_NODES, ANY_QUESTION})

    class_shares: Floats
    shrinkage: Shrinkage
    # Copies made by `replace` share these, so that another shrinkage needs no pass over the rows.
    moments: WeakKeyDictionary[Counter, ClassMoments] = field(
        default_factory=WeakKeyDictionary, compare=False, repr=False
    )

    def fit(
        self, counter: Counter, structures: Sequence[Structure], *, quiet: bool = False
    ) -> list[Network]:
        n_nodes = len(counter.columns)
        complete = complete_structure(n_nodes).parents
        if any(structure.parents != complete for structure in structures):
            raise PgmBayesError("Shrunk Gaussian tables need an arc between every two nodes.")
        if counter not in self.moments:
            rows = counter.rows_in_memory()
            self.moments[counter] = ClassMoments(rows, range(1, n_nodes), self.class_shares)
        return [self.moments[counter].network(self.shrinkage) for _ in structures]


def complete_structure(n_nodes: int) -> Structure:
    """The class first, and each node with all earlier ones as parents."""
    return Structure([tuple(range(node)) for node in range(n_nodes)], target=0)


def _with_class_means(rows: Encoded, column: int) -> Floats:
    """A column with each hole filled by its class's mean, drawn one row's worth to the column's."""
    values, known = rows.arrays[column], rows.known(column)
    if known.all() or not known.any():
        return np.nan_to_num(values)
    classes, n_classes = rows.arrays[0], rows.columns[0].n_states
    weights = rows.row_weights()[known]
    overall = np.average(values[known], weights=weights)
    sums = np.bincount(classes[known], weights * (values[known] - overall), n_classes)
    means = overall + sums / (np.bincount(classes[known], weights, n_classes) + 1)
    return np.where(known, values, means[classes])
