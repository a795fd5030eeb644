"""The terms of a regression, kept as products of columns so that a treatment can be set anew.

As in `learning.additive`, every matrix is (term, row).
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.interpolate import CubicSpline

from pgm_bayes.errors import TooLargeError, shown
from pgm_bayes.learning.additive.terms import Curve
from pgm_bayes.runtime.arrays import Array

MOST_TERMS = 1000
MOST_CELLS = 5e8
# A column that keeps less than this share of its variance beside some others only repeats them.
COLLINEAR = 1e-8


class Factor(NamedTuple):
    """One of a variable's columns; or a step or a ramp that starts where the column passes a cut."""

    variable: Hashable
    column: int
    cut: float | None = None
    is_step: bool = False

    def of(self, variables: Mapping[Hashable, "Variable"]) -> Array:
        """Its value in each row."""
        values: Array = variables[self.variable].columns[self.column]
        if self.cut is None:
            return values
        return 2.0 * (values > self.cut) if self.is_step else np.maximum(values - self.cut, 0.0)


Term: TypeAlias = tuple[Factor, ...]


class Variable(NamedTuple):
    """The columns that one node offers. The first `n_main` are in every regression on it."""

    columns: Array
    n_main: int
    is_number: bool = False


def label_variable(name: Hashable, codes: Array) -> Variable:
    """A centred indicator for each label, however rare: pooled labels would still confound."""
    levels = np.unique(codes)
    check_size(len(levels), len(codes), f"The {len(levels):,} labels of {shown(name)}")
    indicators = codes == (levels if len(levels) > 2 else levels[1:])[:, None]
    # Doubled, an even split has variance 1, like the columns of a number.
    return Variable(2 * (indicators - indicators.mean(axis=1, keepdims=True)), len(indicators))


def number_variable(values: Array) -> Variable:
    """A line in raw units, and the additive curve's terms. Missing cells get a level of their own."""
    is_missing = np.isnan(values)
    fenced, raw = (
        np.where(is_missing, 0.0, line - np.nanmean(line)) for line in (_fenced(values), values)
    )
    main = _uncorrelated(np.array([fenced, is_missing]))
    columns = _uncorrelated(np.concatenate([main, Curve.fit(values).of(values), raw[None]]))
    return Variable(columns, len(main), is_number=True)


def _fenced(values: Array) -> Array:
    """The values, kept within one span of their bulk. A stray 99999 would else swamp the predictions."""
    known = np.sort(values[~np.isnan(values)])
    n_outside = -(-len(known) // 100)
    if len(known) <= 4 * n_outside or known[n_outside] == known[-1 - n_outside]:
        return values
    low, high = known[n_outside], known[-1 - n_outside]
    return np.asarray(np.clip(values, 2 * low - high, 2 * high - low))


def _uncorrelated(columns: Array) -> Array:
    """Each column less what the earlier ones say of it, with variance 1; or dropped if nothing is left."""
    kept = np.empty_like(columns, float)
    n_kept = 0
    for column in columns - columns.mean(axis=1, keepdims=True):
        earlier = kept[:n_kept]
        rest = column - (earlier @ column / len(column)) @ earlier
        if rest.var() > COLLINEAR * column.var():
            kept[n_kept] = rest / rest.std()
            n_kept += 1
    return kept[:n_kept]


class DoseCurve:
    """Natural cubic splines of a dose in raw units, with knots at its quantiles. The first is a line.

    A curve of the normal score would not do here. It is read at two single doses, where the chance
    wobble of the ranks is as large as the standard error.
    """

    def __init__(self, doses: Array, n_terms: int) -> None:
        tail = 0.5 / (n_terms + 1) ** 1.5
        knots = np.unique(np.quantile(doses, np.linspace(tail, 1 - tail, n_terms + 1)))
        self.knots = knots if len(knots) > 1 else np.array([doses.min(), doses.max()])
        line = (self.knots - doses.mean()) / doses.std()
        heights = np.column_stack([line, np.eye(len(line))[:, 1:-1]])
        self.spline = CubicSpline(self.knots, heights, bc_type="natural")
        splines = self._splines(doses)
        self.centre = splines.mean(axis=1, keepdims=True)
        covariance = np.atleast_2d(np.cov(splines, bias=True)) + COLLINEAR * np.eye(len(splines))
        self.whitening = np.linalg.inv(np.linalg.cholesky(covariance))

    def __call__(self, doses: Array) -> Variable:
        columns = self.whitening @ (self._splines(doses) - self.centre)
        return Variable(columns, len(columns), is_number=True)

    def _splines(self, doses: Array) -> Array:
        inside = np.clip(doses, self.knots[0], self.knots[-1])
        return np.asarray(self.spline(inside).T + self.spline(inside, 1).T * (doses - inside))


@dataclass(frozen=True)
class Design:
    """Variables, and the products of their columns that a regression takes."""

    variables: Mapping[Hashable, Variable]
    terms: tuple[Term, ...]
    n_rows: int

    @classmethod
    def of_main_terms(cls, variables: Mapping[Hashable, Variable], n_rows: int) -> "Design":
        """A line for each number, and a level for each label."""
        terms = tuple(
            (Factor(name, column),)
            for name, variable in variables.items()
            for column in range(variable.n_main)
        )
        check_size(len(terms), n_rows, "The columns to adjust for")
        return cls(variables, terms, n_rows)

    def with_terms(self, terms: Iterable[Term]) -> "Design":
        """The design with those of these terms that it lacks."""
        return replace(self, terms=tuple(dict.fromkeys([*self.terms, *terms])))

    def with_variable(self, name: Hashable, variable: Variable) -> "Design":
        """The same terms, where one variable has other values."""
        return replace(self, variables={**self.variables, name: variable})

    def matrix(self, terms: Iterable[Term] | None = None) -> Array:
        """The values of the design's terms, or of some others."""
        terms = self.terms if terms is None else tuple(terms)
        matrix = np.ones((len(terms), self.n_rows))
        for values, term in zip(matrix, terms):
            for factor in term:
                values *= factor.of(self.variables)
        return matrix


def check_size(n_terms: int, n_rows: int, subject: str) -> None:
    """Refuse a regression that would not fit in memory."""
    if n_terms > MOST_TERMS or n_terms * n_rows > MOST_CELLS:
        raise TooLargeError(
            f"{subject} need {n_terms:,} terms on {n_rows:,} rows. The limits are {MOST_TERMS:,} "
            f"terms, and {MOST_CELLS:,.0f} terms × rows. Merge rare labels, or sample the rows."
        )
