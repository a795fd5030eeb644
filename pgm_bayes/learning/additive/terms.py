"""The terms through which one column enters a regression: a line, a curve, or levels.

A column's terms have mean 0 and variance 1, and are uncorrelated, under the weights of the rows
that they were made from. A missing cell has all its terms at 0, their mean.
"""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import eigh, null_space
from scipy.special import ndtri

from pgm_bayes.runtime.arrays import Array

MOST_CURVE_TERMS = 8
MOST_LEVELS = 64
# A curve is straight beyond this normal score, where under 1% of the rows are left to bend it.
_OUTER_KNOT = 2.4
# A spline whose variance is below this share of its roughness bends only where no row lies.
_UNSEEN = 1e-9


def normal_density(points: Array) -> Array:
    """The density of the standard normal distribution."""
    return np.exp(-0.5 * points * points) / np.sqrt(2 * np.pi)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class NormalScores:
    """A column's values as a standard normal variable that keeps only their order.

    Each distinct value takes the slice of the normal distribution that has its share of the rows.
    Its score is the mean of that slice.
    """

    values: Array  # The distinct values, rising.
    shares: Array
    edges: Array  # (value + 1,): where the slices meet, from minus to plus infinity
    scores: Array

    @classmethod
    def fit(cls, values: Array, weights: Array | None = None) -> Self:
        """Rank numbers, of which NaN is missing. A column with none gets the single value 0."""
        weights = np.ones(len(values)) if weights is None else weights
        used = ~np.isnan(values) & (weights > 0)
        distinct, ranks = np.unique(values[used], return_inverse=True)
        totals: Array = np.bincount(ranks, weights[used])
        if not len(distinct):
            distinct, totals = np.zeros(1), np.ones(1)
        shares = totals / totals.sum()
        below = np.append(0.0, np.cumsum(shares))
        above = np.append(np.cumsum(shares[::-1])[::-1], 0.0)
        # Each half is measured from its own end, where small shares keep their precision.
        edges = np.where(below < above, 1, -1) * ndtri(np.minimum(below, above))
        means = -np.diff(normal_density(edges)) / shares
        return cls(distinct, shares, edges, np.clip(means, edges[:-1], edges[1:]))

    @property
    def variance(self) -> float:
        """The variance of the scores: 1, less the part that ties hide."""
        return float(self.shares @ self.scores**2)

    def of(self, values: Array) -> Array:
        """The score of each number. A new one is interpolated, and NaN stays NaN."""
        rising = np.argsort(values, axis=None)  # Interpolation is far quicker in order.
        scores = np.empty(np.size(values))
        scores[rising] = np.interp(np.ravel(values)[rising], self.values, self.scores)
        return np.where(np.isnan(values), np.nan, scores.reshape(np.shape(values)))

    def slices(self, values: Array) -> tuple[Array, Array]:
        """The lower and upper edge of the slice of each number, which must be one of `values`."""
        ranks = np.searchsorted(self.values, values)
        return self.edges[ranks], self.edges[ranks + 1]


@dataclass(frozen=True)
class Curve:
    """The terms of a number or an ordered label: natural cubic splines of its normal score.

    They rise in roughness (the basis of Demmler and Reinsch). The first is the normal score itself,
    the second is like a parabola, and any first few make a smooth curve. A column of up to nine
    values has one term less than it has values, so that all its terms together are its levels.

    Examples
    --------
    >>> curve = Curve.fit(np.array([1.0, 10.0, 100.0]))
    >>> curve.n_terms, curve.of(np.array([1.0, 100.0]), n_terms=1).round(2).tolist()
    (2, [[-1.22, 1.22]])
    """

    normal_scores: NormalScores
    knots: Array
    heights: Array  # (knot, term): each term's value at each knot

    @classmethod
    def fit(cls, values: Array, weights: Array | None = None) -> Self:
        """Make the terms of numbers, of which NaN is missing."""
        ranked = NormalScores.fit(values, weights)
        scores = ranked.scores
        if len(scores) == 1:
            return cls(ranked, scores, np.empty((1, 0)))
        knots = scores
        if len(scores) > MOST_CURVE_TERMS + 1:
            first, last = np.clip(scores[[0, -1]], -_OUTER_KNOT, _OUTER_KNOT)
            knots = np.linspace(first, last, MOST_CURVE_TERMS + 1)
        line = knots / np.sqrt(ranked.variance)
        return cls(ranked, knots, np.column_stack([line, _bends(knots, scores, ranked.shares)]))

    @property
    def n_terms(self) -> int:
        """How many terms there are: none for a constant column."""
        return int(self.heights.shape[1])

    @property
    def shares(self) -> Array:
        """Each value's share of the rows."""
        return self.normal_scores.shares

    def of_scores(self, scores: Array) -> Array:
        """The terms at some normal scores, as (term, score)."""
        return _spline(self.knots, self.heights, scores).T

    def of(self, values: Array, n_terms: int | None = None) -> Array:
        """The first terms, or all, as (term, row). They are flat beyond the values that were seen."""
        heights = self.heights[:, :n_terms]
        terms = np.zeros((heights.shape[1], len(values)))
        if len(terms):
            known = ~np.isnan(values)
            terms[:, known] = _spline(self.knots, heights, self.normal_scores.of(values[known])).T
        return terms


def _spline(knots: Array, heights: Array, points: Array) -> Array:
    """Natural cubic splines through (knot, spline) heights, as (point, spline)."""
    spline = CubicSpline(knots, heights, bc_type="natural")
    inside = np.clip(points, knots[0], knots[-1])
    values: Array = spline(inside)
    outside = np.flatnonzero(points != inside)
    values[outside] += spline(inside[outside], 1) * (points - inside)[outside, None]
    return values


def _bends(knots: Array, scores: Array, shares: Array) -> Array:
    """The heights of the splines that are uncorrelated with a line, the smoothest first."""
    if len(knots) == 2:
        return np.empty((2, 0))
    identity = np.eye(len(knots))
    cardinal = _spline(knots, identity, scores)
    moments = (cardinal.T * shares) @ cardinal
    # A spline whose heights are 1 is the constant, and one whose heights are the knots is the line.
    bent = null_space(np.stack([np.ones(len(knots)), knots]) @ moments)
    variance = bent.T @ moments @ bent
    # ∫ f″², where f″ is linear between knots.
    second = CubicSpline(knots, bent, bc_type="natural")(knots, 2)
    left, right, widths = second[:-1], second[1:], np.diff(knots)[:, None]
    roughness = (
        left.T @ (widths * (2 * left + right)) + right.T @ (widths * (left + 2 * right))
    ) / 6
    ratios, directions = eigh(variance, roughness)
    seen = np.flatnonzero(ratios > _UNSEEN)[::-1]
    return bent @ directions[:, seen] / np.sqrt(ratios[seen])  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Levels:
    """The terms of an unordered label: contrasts that give each label a level of its own.

    Where there are more than `MOST_LEVELS` labels, the rarest share the last level.

    Examples
    --------
    >>> levels = Levels.fit(np.array([0, 0, 2, 2]), n_states=3)
    >>> levels.n_terms, np.abs(levels.of(np.array([0, 1, 2, -1]))).round(2).tolist()
    (1, [[1.0, 0.0, 1.0, 0.0]])
    """

    level_of: Array  # (state + 1,): -1 for a state that no row has, and last for a missing cell
    shares: Array  # (level,)
    contrasts: Array  # (term, level)

    @classmethod
    def fit(cls, codes: Array, n_states: int, weights: Array | None = None) -> Self:
        """Make the terms of state numbers, of which -1 is missing."""
        known = codes >= 0
        totals = np.bincount(codes[known], None if weights is None else weights[known], n_states)
        by_frequency = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        level_of = np.full(n_states + 1, -1)
        level_of[by_frequency] = np.minimum(np.arange(len(by_frequency)), MOST_LEVELS - 1)
        if not len(by_frequency):
            return cls(level_of, np.ones(1), np.empty((0, 1)))
        shares = np.bincount(level_of[by_frequency], totals[by_frequency]) / totals.sum()
        roots = np.sqrt(shares)
        return cls(level_of, shares, null_space(roots[None]).T / roots)

    @property
    def n_terms(self) -> int:
        """How many terms there are: one less than the levels."""
        return len(self.contrasts)

    def of(self, codes: Array) -> Array:
        """The terms as (term, row). A label that was not seen counts as missing."""
        with_missing = np.column_stack([self.contrasts, np.zeros(self.n_terms)])
        return with_missing.take(self.level_of[codes], axis=1)

    def indicators(self, codes: Array) -> Array:
        """As (level, row): 1 at each row's level, and 0 elsewhere."""
        return (self.level_of[codes] == np.arange(len(self.shares))[:, None]).astype(float)


Terms: TypeAlias = Curve | Levels
