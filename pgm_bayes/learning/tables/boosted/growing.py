"""One run of boosting: each round chooses a table's columns and cuts, and takes a step on it.

References: Friedman (2001), Greedy function approximation; Lou and others (2013), Accurate
intelligible models with pairwise interactions.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgm_bayes.kernels.boosting import TIE, add_axis, best_split, sample_rows, take_step
from pgm_bayes.model.joint_tables import MOST_ATTRIBUTES, JointTable, Ranking
from pgm_bayes.runtime.arrays import Array, Floats, Integers

_MOST_SPLITS = 7
# A table has at most so many cells, and so many numbers over all classes.
_MOST_CELLS, _MOST_NUMBERS = 2048, 16_384
# A table stops growing once its cells have fewer sampled rows than this, on average.
_ROWS_IN_A_CELL = 8
# Cuts are chosen on this share of the rows, and on no more than so many. The step takes all rows.
_SAMPLED_SHARE, _MOST_SAMPLED = 0.4, 30_000
# Each split tries half of the columns, within these limits.
_FEWEST_TRIED, _MOST_TRIED = 3, 12
# One cut is sought among at most so many groups of neighbouring ranks.
_USUAL_GROUPS = 32
# So often, a column is tried at another resolution: from every value apart, down to four groups.
_OTHER_RESOLUTION = 0.6
_RIDGE = 3.0


class _Split(NamedTuple):
    score: float
    attribute: int
    cuts: Integers


class Booster:
    """Posteriors of some rows, and the tables that have been added to them so far.

    `ranks` are (attribute, row) and `posteriors` are (row, class). The first rows have `classes` and
    `weights`, and are fitted. Any others are held out.
    """

    def __init__(
        self,
        rankings: Sequence[Ranking],
        ranks: Array,
        posteriors: Floats,
        classes: Array,
        weights: Floats,
        rng: np.random.Generator,
    ) -> None:
        self.rankings = rankings
        self.ranks = ranks
        self.posteriors = posteriors
        self.classes = classes.astype(np.uint32)
        self.weights = weights
        self.rng = rng
        self.tables: list[JointTable] = []
        self.n_numbers = 0
        self.n_classes = posteriors.shape[1]
        self.most_cells = max(min(_MOST_CELLS, _MOST_NUMBERS // self.n_classes), 16)
        self.n_sampled = min(_SAMPLED_SHARE * weights.sum(), _MOST_SAMPLED)
        self.n_tried = min(max(len(rankings) // 2, _FEWEST_TRIED), _MOST_TRIED)
        self.n_uses = np.zeros(len(rankings))
        turns = np.cumsum(np.sqrt(np.bincount(self.classes, weights, self.n_classes)))
        self.class_turns = turns / turns[-1]
        self.n_ranks = [ranking.n_ranks for ranking in rankings]
        self.usual_shifts = [_shift_for(n_ranks, _USUAL_GROUPS) for n_ranks in self.n_ranks]
        self.most_shifts = [_shift_for(n_ranks, 4) for n_ranks in self.n_ranks]
        self.every_row = np.arange(len(posteriors), dtype=np.uint32)
        self.chosen = np.empty(len(weights), np.uint32)
        self.derivatives = np.empty((len(weights), 2))
        self.sums = np.empty((self.most_cells * (_USUAL_GROUPS + 8), 2))

    def add_table(self, rate: float) -> None:
        """Take one round."""
        axes = dict(sorted(self._grown_axes().items()))
        cells, shape = self._cells(axes, self.every_row)
        values, factors = np.zeros((2, math.prod(shape), self.n_classes))
        # Each class takes its own Newton step, so two classes would move the odds twice.
        rate = rate / 2 if self.n_classes == 2 else rate
        take_step(self.posteriors, self.classes, self.weights, cells, rate, _RIDGE, values, factors)
        values = values.reshape(*shape, -1).copy()
        self.tables.append(JointTable(tuple(axes), tuple(axes.values()), values))
        self.n_numbers += values.size
        self.n_uses[list(axes)] += 1

    def _grown_axes(self) -> dict[int, Integers]:
        """Each attribute's cuts. One class chooses them, so their cost is the same for any number."""
        label = int(self.class_turns.searchsorted(self.rng.random()))
        n_chosen, noise = sample_rows(
            self.posteriors,
            self.classes,
            self.weights,
            label,
            float(self.n_sampled),
            self.rng.random(),
            self.chosen,
            self.derivatives,
        )
        chosen = self.chosen[:n_chosen]
        axes: dict[int, Integers] = {}
        cells, n_cells, score = np.zeros(n_chosen, np.uint32), 1, -math.inf
        for tried in self._tried_attributes():
            if len(axes) == MOST_ATTRIBUTES:
                tried = list(axes)
            split = self._best_split(tried, chosen, cells, n_cells, max(noise, 1e-6))
            if split is None or split.score <= score + TIE:
                continue
            score, attribute, cuts = split
            axes[attribute] = np.union1d(axes[attribute], cuts) if attribute in axes else cuts
            cells, shape = self._cells(axes, chosen)
            n_cells = math.prod(shape)
            if 2 * n_cells > self.most_cells or _ROWS_IN_A_CELL * n_cells > self.n_sampled:
                break
        return axes or {0: np.empty(0, np.int64)}

    def _tried_attributes(self) -> list[list[int]]:
        """For each split, a random few. Those that earlier tables took are likelier."""
        chances = self.n_uses + self.n_uses.mean() + 1
        waits = self.rng.exponential(size=(_MOST_SPLITS, len(chances))) / chances
        return np.argsort(waits, axis=1)[:, : self.n_tried].tolist()  # type: ignore[no-any-return]

    def _best_split(
        self, tried: list[int], chosen: Array, cells: Array, n_cells: int, noise: float
    ) -> _Split | None:
        """Groups of ranks start at a random place, so that in time every cut is offered."""
        room = self.most_cells // n_cells
        best_score, best = -math.inf, None
        for attribute, draws in zip(tried, self.rng.random((len(tried), 3)).tolist()):
            n_ranks, shift = self.n_ranks[attribute], self.usual_shifts[attribute]
            if draws[0] < _OTHER_RESOLUTION:
                # A third of these draws keep every value apart, if the table has room.
                wanted = int(max(1.5 * draws[1] - 0.5, 0) * (self.most_shifts[attribute] + 1))
                shift = max(wanted, min(shift, _shift_for(n_ranks, room)))
            width = 1 << shift
            offset = int(draws[2] * width)
            n_groups = (n_ranks - 1 + offset) // width + 1
            score, split = best_split(
                self.ranks[attribute],
                chosen,
                self.derivatives,
                cells,
                n_cells,
                n_groups,
                shift,
                offset,
                n_groups < room,
                noise,
                _RIDGE * noise,
                self.sums,
            )
            if score > best_score + TIE:
                best_score, best = score, (attribute, split, width, offset)
        if best is None:
            return None
        attribute, split, width, offset = best
        if split:
            return _Split(best_score, attribute, np.array([split * width - offset]))
        return _Split(
            best_score, attribute, np.arange(width - offset, self.n_ranks[attribute], width)
        )

    def _cells(self, axes: dict[int, Integers], rows: Array) -> tuple[Array, list[int]]:
        """The cell of each of some rows, and the table's shape."""
        shape = [self.rankings[attribute].n_slots(cuts) for attribute, cuts in axes.items()]
        cells = np.zeros(len(rows), np.uint32)
        stride = math.prod(shape)
        for (attribute, cuts), size in zip(axes.items(), shape):
            stride //= size
            steps = (self.rankings[attribute].slots(cuts) * stride).astype(np.uint32)
            add_axis(self.ranks[attribute], rows, steps, cells)
        return cells, shape


def _shift_for(n_ranks: int, n_groups: int) -> int:
    """The least s for which groups of 2ˢ ranks number at most `n_groups`."""
    return ((n_ranks - 1) // n_groups).bit_length()
