"""Randomised k-dependence networks, and the weights that pool them."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from pgm_bayes.data.bins import random_bins
from pgm_bayes.data.column import Column
from pgm_bayes.data.counter import Counter
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.schema import with_missing_state
from pgm_bayes.learning.dependence import best_earlier, grow_dependence, held_out_rows, relevance
from pgm_bayes.learning.dependence_kernels import FLOOR
from pgm_bayes.learning.em import EmSettings, fit_dag
from pgm_bayes.learning.fitter import Dag, Prior
from pgm_bayes.model.mixture import Pooling
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array, softmax

# Members draw each numeric column's bins from this many ways, so that binning is paid for once.
_BINNINGS, _MOST_BINS = 8, 10
_MOST_ATTRIBUTES, _MEMBER_CELLS, _LOOK_UPS = 64, 400_000, 2e5
# Pooling averages out the members' noise, so each smooths less than it would alone.
_SHRINKAGE = 0.3
# The ranges of a member's noise in its order and its parents, and of the class's pull on parents.
_TEMPERAMENTS = np.log([(0.7, 0.7, 0.3), (3.0, 2.0, 3.0)])
_POWERS, _SHARPNESSES = 2.0 ** np.arange(-3, 0.1, 0.5), 2.0 ** np.arange(-0.5, 2, 0.125)
# Held-out rows also chose the structures, which flatters them; with this many rows, by half.
_FLATTERED_ROWS = 250


class Member(NamedTuple):
    """A network, the power of its posteriors, and those posteriors for the held-out rows."""

    network: Network
    power: float
    held_out: Array


class Nursery:
    """What all members of an ensemble share: the binnings, and how the columns relate."""

    def __init__(
        self, counter: Counter, binned: bool, missing_as_state: bool, rng: np.random.Generator
    ) -> None:
        self.data, self.total = counter.data, counter.total
        self.choices = [
            self._binnings(at, binned, missing_as_state, rng) for at in range(len(counter.columns))
        ]
        plain = Counter(self._rows([0] * len(self.choices)), counter.n_jobs)
        alone, pairs = relevance(plain)
        free = np.array(plain.slots) - 1  # Chance alone gains half a nat for each free parameter.
        self.alone = np.maximum(alone - free * free[0] / 2, 0) + 0.5
        self.pairs = np.maximum(pairs - np.outer(free, free) * (free[0] + 1) / 2, 0)
        self.barred = _tells_of_holes(plain)
        seen = plain.count([(at,) for at in range(len(self.choices))])
        varied = [
            np.count_nonzero(counts[: c.n_states]) > 1 for c, counts in zip(plain.columns, seen)
        ]
        self.attributes = np.flatnonzero(varied[1:]) + 1
        self.held = held_out_rows(plain, _LOOK_UPS)
        self.truth = self.data.arrays[0][self.held].astype(np.int64), np.arange(len(self.held))
        weights = (
            np.ones(len(self.held)) if self.data.weights is None else self.data.weights[self.held]
        )
        self.shares = weights / weights.sum()

    def raise_member(
        self, rng: np.random.Generator, k: int, prior: Prior, em: EmSettings | None
    ) -> Member:
        """Draw bins and an order, grow a network, cut it back by leave-one-out, and fit it."""
        prior = replace(prior, shrinkage=_SHRINKAGE)
        picks = (
            (rng.random(len(self.choices)) * [len(each) for each in self.choices])
            .astype(int)
            .tolist()
        )
        order_noise, parent_noise, pull = np.exp(rng.uniform(*_TEMPERAMENTS))
        rank = np.log(self.alone[self.attributes]) + order_noise * rng.gumbel(
            size=len(self.attributes)
        )
        order = self.attributes[np.argsort(-rank, kind="stable")][:_MOST_ATTRIBUTES]
        among = np.ix_(order, order)
        merit = np.log(self.pairs[among] + pull * self.alone[order])
        merit += np.where(self.barred[among], -np.inf, parent_noise * rng.gumbel(size=merit.shape))
        counter, n = Counter(self._rows(picks), 1), len(order)
        grown = grow_dependence(
            counter,
            order,
            best_earlier(order, merit, k),
            self.held,
            prior,
            k=k,
            sizes=np.unique(np.geomspace(n / 2, n, 4).round().clip(1)).tolist() if n else [],
            max_cells=int(min(max(4 * self.total, 2048), _MEMBER_CELLS / max(n, 12))),
            as_sets=True,
            tempered=True,
            one_by_one=bool(rng.random() < 0.5),
        )
        leaves = {at: (0,) for at, column in enumerate(counter.columns) if not column.discrete}
        families = dict(sorted({0: (), **grown.families, **leaves}.items()))
        place = {node: at for at, node in enumerate(families)}
        dag = Dag([tuple(place[parent] for parent in family) for family in families.values()], 0)
        power = min(_POWERS, key=lambda power: self._loss(softmax(power * grown.held_out)))
        network = fit_dag(Counter(self._rows(picks, list(families)), 1), dag, prior, em)
        return Member(network, float(power), softmax(power * grown.held_out))

    def pool(self, members: list[Member]) -> Pooling:
        """Weigh the members by a few steps of EM on held-out rows, then undo the mean's timidity."""
        own = np.array([member.held_out[self.truth] for member in members]) + FLOOR
        weights = np.full(len(members), 1 / len(members))
        for _ in range(5):
            weights *= own / (weights @ own) @ self.shares
        logs = np.log(sum(w * member.held_out for w, member in zip(weights, members)) + 1e-300)
        sharpness = min(_SHARPNESSES, key=lambda power: self._loss(softmax(power * logs)))
        trusted = sharpness ** (self.total / (self.total + _FLATTERED_ROWS))
        return Pooling([member.power for member in members], weights.tolist(), float(trusted))

    def _binnings(
        self, at: int, binned: bool, missing_as_state: bool, rng: np.random.Generator
    ) -> list[tuple[Column, Array]]:
        column, values = self.data.columns[at], self.data.arrays[at]
        if column.discrete or not binned:
            return [(column, values)]
        most = max(3, min(_MOST_BINS, round(self.total ** (1 / 3))))
        columns = random_bins(
            column, values, self.data.weights, self.data.arrays[0], _BINNINGS, most, rng
        )
        if missing_as_state and self.data.has_holes[at]:
            columns = list(map(with_missing_state, columns))
        return [(each, each.bin_numbers(values)) for each in columns]

    def _rows(self, picks: list[int], among: list[int] | None = None) -> Encoded:
        columns, arrays = zip(*(self.choices[at][picks[at]] for at in among or range(len(picks))))
        return replace(self.data, columns=columns, arrays=arrays)

    def _loss(self, posteriors: Array) -> float:
        """The mean log loss of held-out posteriors, rounded so that equals tie."""
        return round(-float(self.shares @ np.log(posteriors[self.truth] + FLOOR)), 10)


def _tells_of_holes(counter: Counter) -> Array:
    """Which (child, parent) pairs would mislead, because the child shows whether the parent is missing.

    Such a table is counted on rows that have the parent, and is then wrong for the others.
    """
    n, first = len(counter.columns), counter.first_slot
    holed = [at for at in range(1, n) if counter.slots[at] > counter.columns[at].n_states]
    told = np.zeros((n, n), bool)
    for parent, counts in zip(holed, counter.count_beside([(at,) for at in holed])):
        split = np.stack([counts[:-1].sum(axis=0), counts[-1]])
        shares = split[:, : first[1]].sum(axis=1, keepdims=True) / counter.total
        gains = np.add.reduceat(rel_entr(split, shares * split.sum(axis=0)).sum(axis=0), first[:-1])
        told[:, parent] = gains > math.log(counter.total + 1) * np.array(counter.slots)
    return told
