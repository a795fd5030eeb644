"""Boosting from a trained star: how far to go is found on held-out rows, and then all rows are fitted.

The class is column 0.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pandas.util import hash_array

from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.learning.folds import Fold, HeldOutLabels
from pgm_bayes.learning.tables.boosted.growing import Booster
from pgm_bayes.learning.tables.boosted.merging import interactions, merged
from pgm_bayes.learning.tables.boosted.rankings import number_cuts, state_ranks, with_shares
from pgm_bayes.learning.tables.reliance import BoostedTrials, fit_boosted_reliance, hidden_cells
from pgm_bayes.learning.tables.trained.training import Trained
from pgm_bayes.model.class_joint import class_joint
from pgm_bayes.model.core import Core
from pgm_bayes.model.joint_tables import BLANK, JointTables, Ranking
from pgm_bayes.model.pools import Boosted, tempered
from pgm_bayes.model.stand_in import Presence
from pgm_bayes.runtime.arrays import Array, Floats, Integers, log, softmax
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import row_blocks

# The star has seen the rows that the tables are fitted on, and is too sure of them. So boosting
# starts from its evidence to this power.
_STAR_POWER = 0.6
# The folds only say how far to go, so they take longer steps than the model does.
_FOLD_RATE, _RATE, _MOST_RATE = 0.2, 0.1, 0.4
_MOST_FOLD_ROUNDS, _MOST_ROUNDS = 600, 1500  # The folds share theirs.
# The held-out loss is read after so many rounds. It may fail to fall for so many, and a quarter more.
_STRIDE, _PATIENCE = 5, 20
_LEAST_GAIN = 1e-4  # In nats a row.
# Limits on rounds × rows × classes, and on the numbers in all tables.
_MOST_WORK, _MOST_NUMBERS = 1.2e9, 2**23
# How far the answer may go from the star's toward the boosted one.
_REACHES = (0.25, 0.5, 0.75, 1.0)
_TRIAL_ROWS, _DESCRIBED_ROWS, _BLOCK_ROWS = 3000, 250, 50_000


class Boosting(NamedTuple):
    """The pool of a star and its tables, and its (class, row) posteriors for the held-out rows."""

    pool: Boosted
    held_out: Floats


class BoostedTables:
    """Grows tables over some `attributes` of the rows that a star was trained on."""

    def __init__(
        self, rows: Encoded, star: Trained, attributes: Sequence[int], prior: Floats
    ) -> None:
        self.rows = rows
        self.star = star
        self.prior = prior
        self.weights = rows.row_weights()
        sample = rows.sample()
        self.cuts = {
            node: None if rows.columns[node].discrete else number_cuts(sample, node)
            for node in attributes
        }
        # Fitted in the order of these keys, with equal rows as one, the result depends neither on
        # the order of the rows nor on whether repeats come as weights.
        self.keys = np.zeros(rows.n_rows, np.uint64)
        self.number_ranks: dict[int, Array] = {}
        for node, codes in enumerate(star.rows.arrays):
            self.keys = hash_array(self.keys + codes.astype(np.uint64))
            if (cuts := self.cuts.get(node)) is not None:
                ranks = np.where(rows.known(node), cuts.searchsorted(rows.arrays[node]) + 1, BLANK)
                self.number_ranks[node] = ranks.astype(np.uint16)
                self.keys = hash_array(self.keys + self.number_ranks[node])

    def fit(
        self, folds: Sequence[Fold], rng: np.random.Generator, deadline: float = math.inf
    ) -> Boosting | None:
        """Give nothing if the held-out rows are no better off than with the star alone."""
        labels = HeldOutLabels.of(self.rows, np.concatenate([fold.held_out for fold in folds]))
        boosters = [
            self._booster(networks.trained, fold.seen, fold.held_out, fold_rng)
            for fold, networks, fold_rng in zip(folds, self.star.folds, rng.spawn(len(folds)))
        ]
        started = time.monotonic()
        n_rounds, boosted = _best_rounds(boosters, labels, started + (deadline - started) / 3)
        star = self.star.held_out
        blends = [softmax((1 - reach) * star + reach * log(boosted + 1e-300)) for reach in _REACHES]
        losses = [round(float(labels.losses(blend).sum()), 6) for blend in blends]
        best = int(np.argmin(losses))
        if not n_rounds or not labels.is_clearly_better(blends[best], softmax(star.copy())):
            return None
        reach = _REACHES[best]
        pools = [
            self._pool(JointTables(booster.rankings, booster.tables[:n_rounds]), reach, reach)
            for booster in boosters
        ]
        reliance = self._reliance(folds, pools, rng)
        growth = self.weights[self.rows.known(0)].sum() / self.weights[folds[0].seen].sum()
        del boosters, pools
        # More rows bear a longer path.
        tables = self._on_all_rows(n_rounds * _FOLD_RATE * growth**0.7, reach, rng, deadline)
        if tables is None:
            return None
        described, weights = self._distinct(np.flatnonzero(self.rows.known(0)), _DESCRIBED_ROWS)
        ranks = tables.ranks(self.rows.take(described), self.star.rows.take(described))
        pool = replace(
            self._pool(tables, reach, 1.0),
            reliance=reliance.tolist(),
            interactions=interactions(tables, ranks, weights),
        )
        return Boosting(pool, blends[best])

    def _pool(self, tables: JointTables, reach: float, scale: float) -> Boosted:
        if scale != 1:
            scaled = [table._replace(values=scale * table.values) for table in tables.tables]
            tables = JointTables(tables.rankings, scaled)
        return Boosted(tables, 1 - reach * (1 - _STAR_POWER), self.prior.tolist())

    def _on_all_rows(
        self, path: float, reach: float, rng: np.random.Generator, deadline: float
    ) -> JointTables | None:
        """Take steps whose rates sum to `path`: longer ones, if there would be too many."""
        labelled = np.flatnonzero(self.rows.known(0))
        booster = self._booster(self.star.network.core, labelled, labelled[:0], rng)
        n_rounds = math.ceil(min(path / _RATE, _MOST_ROUNDS, _MOST_WORK / booster.posteriors.size))
        rate = min(path / n_rounds, _MOST_RATE)
        for _ in progress(range(n_rounds), "Boosting", n_rounds):
            if time.monotonic() > deadline or booster.n_numbers > _MOST_NUMBERS:
                break
            booster.add_table(rate)
        return merged(booster.rankings, booster.tables, reach) if booster.tables else None

    def _distinct(self, numbers: Integers, most: int | None = None) -> tuple[Integers, Floats]:
        """One of each set of equal rows, in an order that is as good as random; and their weights."""
        _, first, same = np.unique(self.keys[numbers], return_index=True, return_inverse=True)
        weights = np.bincount(same, self.weights[numbers]).astype(float)
        return numbers[first][:most], weights[:most]

    def _booster(
        self, star: Core, seen: Integers, held_out: Integers, rng: np.random.Generator
    ) -> Booster:
        seen, weights = self._distinct(seen)
        numbers = np.concatenate([seen, held_out])
        classes = self.rows.arrays[0][seen]
        rankings = []
        ranks = np.empty((len(self.cuts), len(numbers)), np.uint16)
        for into, (node, cuts) in zip(ranks, self.cuts.items()):
            if cuts is None:
                codes = self.rows.arrays[node][numbers]
                order = state_ranks(self.rows.columns[node], codes[: len(seen)], classes, weights)
                into[:] = np.where(codes < 0, BLANK, order[codes])
                ranking = Ranking(node, None, order, np.zeros(max(order.max(), 1) + 1))
            else:
                into[:] = self.number_ranks[node][numbers]
                ranking = Ranking(node, cuts, None, np.zeros(len(cuts) + 2))
            ranking, blank = with_shares(ranking, into[: len(seen)], weights)
            into[into == BLANK] = blank
            rankings.append(ranking)
        posteriors = np.empty((len(numbers), len(self.prior)))
        for block in row_blocks(len(numbers), _BLOCK_ROWS):
            logs = star.log_joint(self.star.rows.take(numbers[block]), 0, 1).relative
            posteriors[block] = tempered(logs, self.prior, _STAR_POWER).T
        return Booster(rankings, ranks, posteriors, classes, weights, rng)

    def _reliance(
        self,
        folds: Sequence[Fold],
        pools: Sequence[Boosted],
        rng: np.random.Generator,
    ) -> Floats:
        """Ask each fold's model about its held-out rows: as they are, and with values hidden."""
        stand_in = self.star.network.stand_in
        assert stand_in is not None
        n_attributes = len(self.rows.columns) - 1
        n_rows = min(_TRIAL_ROWS, 2**21 // n_attributes) // len(folds) + 1
        trials = []
        for fold, networks, pool in zip(folds, self.star.folds, pools):
            numbers, weights = self._distinct(fold.held_out, n_rows)
            n_copies = n_rows // len(numbers)
            is_hidden = hidden_cells(n_attributes, n_copies * len(numbers), rng)
            is_hidden = np.hstack([np.zeros((n_attributes, len(numbers)), bool), is_hidden])
            rows = _with_blanks(self.rows.take(np.tile(numbers, 1 + n_copies)), is_hidden)
            star_rows = rows.select(self.star.rows.columns)
            trained, counted = (
                class_joint(core, star_rows, 1, is_sample=True).relative for core in networks[:2]
            )
            trials.append(
                BoostedTrials(
                    rows.arrays[0].astype(np.int64),
                    np.concatenate([weights, np.tile(weights / n_copies, n_copies)]),
                    *Presence.of(star_rows),
                    pool.product(trained, rows, star_rows),
                    stand_in.shares(star_rows).blend(trained, counted, stand_in.log_prior),
                )
            )
        # To lack a constant is to lack nothing.
        varies = [column.n_states > 1 for column in self.star.rows.columns[1:]]
        return fit_boosted_reliance(trials) * varies


def _with_blanks(rows: Encoded, is_hidden: Array) -> Encoded:
    """The rows as they would be read with some (attribute, row) cells blank."""
    arrays = [rows.arrays[0]]
    for node, flags in enumerate(is_hidden, 1):
        column = rows.columns[node]
        blank = column.n_states - 1 if column.missing_state else column.hole
        arrays.append(np.where(flags, blank, rows.arrays[node]))
    return Encoded(rows.columns, tuple(arrays), rows.n_rows)


def _best_rounds(
    boosters: Sequence[Booster], labels: HeldOutLabels, deadline: float
) -> tuple[int, Floats]:
    """Boost all folds in step. Give the rounds with least held-out loss, and the posteriors then."""

    def held_out() -> Floats:
        return np.concatenate([fold.posteriors[len(fold.weights) :] for fold in boosters]).T

    best_rounds, best = 0, held_out()
    least_loss = labels.losses(best).sum()
    # Among many columns, it takes longer to come upon those that act only together.
    patience = max(_PATIENCE, 2 * len(boosters[0].rankings) // len(boosters))
    most_rounds = _MOST_FOLD_ROUNDS // len(boosters)
    for n_rounds in progress(range(_STRIDE, most_rounds + 1, _STRIDE), "Boosting on folds"):
        is_full = boosters[0].n_numbers > _MOST_NUMBERS / 2
        if n_rounds > 1.25 * best_rounds + patience or is_full or time.monotonic() > deadline:
            break
        for booster in boosters:
            for _ in range(_STRIDE):
                booster.add_table(_FOLD_RATE)
        posteriors = held_out()
        loss = labels.losses(posteriors).sum()
        if loss < least_loss - _LEAST_GAIN * labels.weights.sum():
            best_rounds, best, least_loss = n_rounds, posteriors, loss
    return best_rounds, best
