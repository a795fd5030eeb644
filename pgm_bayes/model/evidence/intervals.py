"""Evidence that a number lies in an interval."""

import math
import numbers
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy

from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, TooLargeError, listed, shown
from pgm_bayes.model.conditionals.base import Block, Cells, LogValues, Normal
from pgm_bayes.runtime.arrays import Floats, Integers, log

# Taking a block's settings apart costs the square of their number.
MOST_SETTINGS = 2048
_UNRELATED = 1e-9


def interval_ends(column: Column, interval: pd.Interval) -> tuple[float, float]:
    """An interval in a numeric column's own units."""
    ends = [
        end if end in (-math.inf, math.inf) else column.number(end)
        for end in (interval.left, interval.right)
    ]
    if ends[0] is None or ends[1] is None:
        raise PgmBayesError(
            f"{shown(column.name)} takes {column.unit or 'number'}s, unlike {interval}."
        )
    return ends[0], ends[1]


def states_within(column: Column, interval: pd.Interval) -> list[int]:
    """The states of a discrete node that make up an interval. One that cuts through a state is refused."""
    name = shown(column.name)
    states: Any = column.states[: column.n_states - column.missing_state]
    if column.kind == "bins":
        low, high = interval_ends(column, interval)
        edges = np.array([-np.inf, *column.cuts, np.inf])
        # Labels show six digits, and users copy them.
        first, last = (
            np.flatnonzero(np.isclose(edges, end, rtol=5e-6, atol=0)) for end in (low, high)
        )
        is_closed_alike = (interval.open_left or low == -np.inf) and (
            interval.closed_right or high == np.inf
        )
        if len(first) and len(last) and is_closed_alike:
            return list(range(_nearest_edge(edges, first, low), _nearest_edge(edges, last, high)))
    elif all(isinstance(state, numbers.Real) for state in states):
        return [code for code, state in enumerate(states) if state in interval]
    elif all(isinstance(state, pd.Interval) for state in states):
        if all(state in interval or not state.overlaps(interval) for state in states):
            return [code for code, state in enumerate(states) if state in interval]
    else:
        raise PgmBayesError(f"{name} has labels, so it takes a set of them, and no interval.")
    raise PgmBayesError(
        f"The interval {interval} cuts through a bin of {name}, within which the network knows nothing. "
        f"Its bins are {listed(states)}. Use their ends, "
        "weigh them with a Likelihood, or fit with your cuts in bins=."
    )


def _nearest_edge(edges: Floats, candidates: Integers, end: float) -> int:
    if not np.isfinite(end):
        return int(candidates[0])
    return int(candidates[np.abs(edges[candidates] - end).argmin()])


class IntervalBlock(Block):
    """A block, some of whose nodes are known to lie in intervals.

    Given the discrete parents, those nodes must be independent, so that each is a truncated normal.
    """

    def __init__(
        self, block: Block, intervals: Mapping[int, tuple[float, float]], names: list[Hashable]
    ) -> None:
        self.block = block
        self.nodes, self.scope, self.settings = block.nodes, block.scope, block.settings
        self.bounded = [node for node in block.nodes if node in intervals]
        self.places = [block.nodes.index(node) for node in self.bounded]
        self.ends = np.array([intervals[node] for node in self.bounded]).T[..., None]
        self.names = [names[node] for node in self.bounded]
        self.n_settings = math.prod(self.settings)
        if self.n_settings > MOST_SETTINGS:
            raise TooLargeError(
                f"An interval on {listed(self.names)} spans over {MOST_SETTINGS:,} configurations of "
                "discrete nodes. Observe more nodes, or use query(method='likelihood_weighting')."
            )

    def likelihood(self, cells: Cells) -> LogValues:
        copies, certain = self._by_setting(cells)
        free = self._free(copies, certain)
        self._check_independent(copies, certain, free)
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = (self.ends - free.mean) / free.deviation
        # A node that was set has no spread, and may lie on an end.
        low, high = np.nan_to_num(low, nan=np.inf), np.nan_to_num(high, nan=np.inf)
        # Upper tails are mirrored, since the lower ones keep their precision.
        low, high = np.where(low > 0, (-high, -low), (low, high))
        with np.errstate(invalid="ignore"):
            masses = scipy.special.log_ndtr(high) + log(
                -np.expm1(scipy.special.log_ndtr(low) - scipy.special.log_ndtr(high))
            )
        masses = np.where(np.isnan(masses), -np.inf, masses).sum(axis=0)
        known = self.block.likelihood(cells)
        return known._replace(
            relative=known.relative + masses.reshape(cells.n_rows, *self.settings)
        )

    def moments(self, cells: Cells, weights: Floats) -> Normal:
        """The other nodes are linear in the bounded ones, so 2k points with their moments give theirs."""
        copies, certain = self._by_setting(cells)
        free = self._free(copies, certain)
        mean, variance = self._truncated(free).stats()
        spread = np.sqrt(np.nan_to_num(variance).clip(0) * len(self.bounded))
        at_points = []
        for step in (*np.eye(len(self.bounded)), *-np.eye(len(self.bounded))):
            copies.values[self.bounded] = (
                np.where(np.isfinite(mean), mean, free.mean) + step[:, None] * spread
            )
            at_points.append(self.block.moments(copies, certain))
        shape = len(at_points), len(self.nodes), cells.n_rows, self.n_settings
        means, deviations = (np.reshape(part, shape) for part in zip(*at_points))
        shares = weights.reshape(shape[2:]) / len(at_points)
        centre = (means * shares).sum(axis=(0, 3))
        squares = deviations**2 + (means - centre[..., None]) ** 2
        return Normal(centre, np.sqrt((squares * shares).sum(axis=(0, 3))))

    def expected_statistics(self, cells: Cells, weights: Floats) -> list[Any]:
        raise TypeError("EM takes no intervals.")

    def draw(self, cells: Cells, rng: np.random.Generator) -> None:
        free = self._free(cells, self.certain(cells.codes))
        drawn = self._truncated(free).ppf(rng.random(free.mean.shape))
        cells.values[self.bounded] = np.where(free.deviation > 0, drawn, free.mean)
        self.block.draw(cells, rng)

    def _by_setting(self, cells: Cells) -> tuple[Cells, Floats]:
        """A copy of each row for each setting, with weights that are certain of it."""
        copies = cells.repeated(self.n_settings)
        return copies, np.tile(np.eye(self.n_settings), (cells.n_rows, 1)).reshape(
            -1, *self.settings
        )

    def _free(self, cells: Cells, certain: Floats) -> Normal:
        """The bounded nodes' normals before their intervals are known."""
        return Normal(*(part[self.places] for part in self.block.moments(cells, certain)))

    def _truncated(self, free: Normal) -> Any:
        from scipy.stats import truncnorm  # Slow to import.

        deviation = np.where(free.deviation > 0, free.deviation, np.nan)
        return truncnorm(*((self.ends - free.mean) / deviation), free.mean, deviation)

    def _check_independent(self, copies: Cells, certain: Floats, free: Normal) -> None:
        for place, node in enumerate(self.bounded[:-1]):
            moved = copies._replace(values=copies.values.copy())
            moved.values[node] = free.mean[place] + free.deviation[place]
            shifts = np.abs(self._free(moved, certain).mean - free.mean)
            rounding = _UNRELATED * free.deviation + 1e-14 * np.abs(free.mean)
            is_related = np.asarray((shifts > rounding).any(axis=1))
            if others := [
                name for name, flag in zip(self.names[place + 1 :], is_related[place + 1 :]) if flag
            ]:
                raise PgmBayesError(
                    f"Intervals on {shown(self.names[place])} and {shown(others[0])}, which depend on each "
                    "other, have no exact answer. Give a number for one, or draw rows with "
                    "sample(given=) under one interval and keep those within the other."
                )
