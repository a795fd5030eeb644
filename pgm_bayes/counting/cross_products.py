"""The statistics of linear regressions: centred cross-products, which merge without loss."""

import collections
import functools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.runtime.arrays import Array, Scope
from pgm_bayes.runtime.threads import row_blocks

_SMALLEST_SCALE = 1e-290
_BLOCK_CELLS = 2**23


@dataclass(frozen=True)
class CrossProducts:
    """The weight, means and scatter of some continuous columns, in each cell of some discrete ones.

    scatter[i, j] = Σ w·(xᵢ - meanᵢ)·(xⱼ - meanⱼ) / (scaleᵢ·scaleⱼ). Centring keeps the precision of
    1e9 ± 1, and the scale keeps the squares of 1e200 finite.
    """

    weight: Array  # (*cells,)
    mean: Array  # (*cells, column)
    scatter: Array  # (*cells, column, column)
    scale: Array  # (column,)

    @classmethod
    def of(cls, values: Array, weights: Array | None, cells: Array, shape: tuple[int, ...]) -> Self:
        """Summarise (column, row) values, which are overwritten, by their rows' flat cell numbers."""
        size, n_columns = math.prod(shape), len(values)
        if size > 1:
            order = np.argsort(cells, kind="stable")
            values = values.take(order, axis=1)
            weights = None if weights is None else weights[order]
        # Measured from one of its values, a constant column has a scatter of exactly zero.
        origin = values[:, 0].copy() if len(cells) else np.zeros(n_columns)
        values -= origin[:, None]
        largest = np.maximum(values.max(axis=1, initial=0), -values.min(axis=1, initial=0))
        scale = np.ldexp(1.0, np.frexp(np.maximum(largest, _SMALLEST_SCALE))[1] - 1)
        values /= scale[:, None]  # A power of two divides exactly.
        weight = np.bincount(cells, None, size).astype(float)
        mean = np.zeros((size, n_columns))
        scatter = np.zeros((size, n_columns, n_columns))
        ends = np.cumsum(weight).astype(int).tolist()
        for cell in np.flatnonzero(weight).tolist():
            rows = slice(ends[cell] - int(weight[cell]), ends[cell])
            own = None if weights is None else weights[rows]
            weight[cell], mean[cell], scatter[cell] = _summary(values[:, rows], own)
        mean = mean * scale + origin
        return cls(
            weight.reshape(shape),
            mean.reshape(*shape, -1),
            scatter.reshape(*shape, n_columns, -1),
            scale,
        )

    def take(self, columns: Sequence[int]) -> "CrossProducts":
        """Those of some of the columns, by their places here."""
        scatter = self.scatter.take(columns, -1).take(columns, -2)
        return CrossProducts(
            self.weight, self.mean.take(columns, -1), scatter, self.scale.take(columns)
        )

    def regrouped(self, targets: Array, shape: tuple[int, ...]) -> "CrossProducts":
        """Merge each cell into the flat cell of a new shape that `targets` gives for it."""
        size, n_columns = math.prod(shape), len(self.scale)
        filled = np.flatnonzero(self.weight)
        targets = targets.ravel()[filled]
        weights = self.weight.ravel()[filled]
        means = self.mean.reshape(-1, n_columns)[filled]
        between = CrossProducts.of(np.ascontiguousarray(means.T), weights, targets, (size,))
        scale = np.maximum(self.scale, between.scale)
        scatter = between._rescaled(scale)
        np.add.at(scatter, targets, self._rescaled(scale).reshape(-1, n_columns, n_columns)[filled])
        mean = between.mean.reshape(*shape, -1)
        return CrossProducts(
            between.weight.reshape(shape), mean, scatter.reshape(*shape, n_columns, -1), scale
        )

    def pooled(self, axes: Collection[int] | None = None) -> "CrossProducts":
        """Merge along some axes of the cells, or along all."""
        shape = self.weight.shape
        kept = [1 if axes is None or axis in axes else n for axis, n in enumerate(shape)]
        targets = np.broadcast_to(np.arange(math.prod(kept)).reshape(kept), shape)
        left = () if axes is None else tuple(n for axis, n in enumerate(shape) if axis not in axes)
        return self.regrouped(targets, left)

    def merged(self, other: "CrossProducts") -> "CrossProducts":
        """The statistics of both sets of rows together."""
        scale = np.maximum(self.scale, other.scale)
        scatter = np.stack([self._rescaled(scale), other._rescaled(scale)])
        weight, mean = np.stack([self.weight, other.weight]), np.stack([self.mean, other.mean])
        return CrossProducts(weight, mean, scatter, scale).pooled([0])

    def scaled(self, factor: float) -> "CrossProducts":
        """The statistics of the same rows with all their weights multiplied."""
        return CrossProducts(self.weight * factor, self.mean, self.scatter * factor, self.scale)

    def _rescaled(self, scale: Array) -> Array:
        ratio = self.scale / scale
        return self.scatter * np.outer(ratio, ratio)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """One array, for a file: along its last axis are the weight, means, scales and scatter."""
        shape = self.weight.shape
        scale = np.broadcast_to(self.scale, self.mean.shape)
        parts = self.weight.reshape(*shape, 1), self.mean, scale, self.scatter.reshape(*shape, -1)
        return np.concatenate(parts, axis=-1, dtype=dtype)

    @classmethod
    def from_array(cls, stored: Array, n_columns: int) -> Self | None:
        """The inverse of `__array__`; None if the array is not of this form."""
        if not stored.size or stored.shape[-1:] != ((n_columns + 1) ** 2,):
            return None
        weight, mean, scale, scatter = np.split(stored, [1, 1 + n_columns, 1 + 2 * n_columns], -1)
        if weight.min() < 0 or scale.min() <= 0:
            return None
        return cls(
            weight[..., 0], mean, scatter.reshape(*mean.shape, -1), scale.reshape(-1, n_columns)[0]
        )


class Regression(NamedTuple):
    """Which cross-products are wanted: of these continuous columns, by these discrete ones."""

    scope: Scope
    columns: Scope

    @classmethod
    def of(cls, family: Scope, columns: Sequence[Column]) -> Self:
        """Those that a continuous node's family needs. The node is the last of `columns`."""
        scope = tuple([at for at in family if columns[at].discrete])
        return cls(scope, tuple([at for at in family if not columns[at].discrete]))


def pair_regressions(columns: Sequence[Column]) -> list[Regression]:
    """All of a classifier's linear columns by the class, and by the class and each discrete column."""
    linear = tuple(at for at, column in enumerate(columns) if column.kind == "linear")
    scopes = [(0, at) if at else (0,) for at, column in enumerate(columns) if column.discrete]
    return [Regression(scope, linear) for scope in scopes if linear]


def cross_products(
    rows: Encoded, slots: Sequence[int], wanted: Sequence[Regression]
) -> list[CrossProducts]:
    """Each regression's statistics, from the rows that have all its continuous columns."""
    by_scope = collections.defaultdict(list)
    for regression in dict.fromkeys(wanted):
        by_scope[regression.scope].append(regression)
    found: dict[Regression, CrossProducts] = {}
    for scope, group in by_scope.items():
        shape = tuple(slots[at] for at in scope)
        cells = np.zeros(rows.n_rows, np.min_scalar_type(math.prod(shape)))
        for at in scope:  # A missing cell's -1 wraps to the last slot.
            cells = cells * slots[at] + (rows.arrays[at].astype(np.int32) % slots[at]).astype(
                cells.dtype
            )
        complete = [each for each in group if not any(rows.has_holes[at] for at in each.columns)]
        union = sorted({at for each in complete for at in each.columns})
        # One product of matrices serves many regressions, unless most of it would be wasted.
        if len(complete) > 1 and len(union) ** 2 * math.prod(shape) < min(
            2**24, 2**14 * len(complete)
        ):
            together = _of_columns(rows, union, cells, shape)
            found |= {
                each: together.take(np.searchsorted(union, each.columns).tolist())
                for each in complete
            }
        found |= {
            each: _of_columns(rows, each.columns, cells, shape)
            for each in group
            if each not in found
        }
    return [found[regression] for regression in wanted]


def _of_columns(
    rows: Encoded, columns: Sequence[int], cells: Array, shape: tuple[int, ...]
) -> CrossProducts:
    parts = []
    for block in row_blocks(rows.n_rows, max(1024, _BLOCK_CELLS // len(columns))) or [slice(0)]:
        values = np.array([rows.arrays[at][block] for at in columns])
        weights = None if rows.weights is None else rows.weights[block]
        known = cells[block]
        if any(rows.has_holes[at] for at in columns):
            kept = ~np.isnan(values).any(axis=0)
            values, known, weights = (
                values[:, kept],
                known[kept],
                None if weights is None else weights[kept],
            )
        parts.append(CrossProducts.of(values, weights, known, shape))
        parts = [functools.reduce(CrossProducts.merged, parts)]
    return parts[0]


def _summary(values: Array, weights: Array | None) -> tuple[float, Array, Array]:
    """The weight, mean and scatter of one cell's (column, row) values, which are overwritten."""
    first = values[:, 0].copy()
    values -= first[:, None]
    total = values.shape[1] if weights is None else weights.sum()
    mean = (values.sum(axis=1) if weights is None else values @ weights) / total
    values -= mean[:, None]
    if weights is not None:
        values *= np.sqrt(weights)
    return total, first + mean, values @ values.T
