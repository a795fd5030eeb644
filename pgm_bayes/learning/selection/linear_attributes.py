"""Choosing arcs among linear-Gaussian attributes, for which counts give no leave-one-out."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.learning.folds import HeldOutLabels
from pgm_bayes.learning.scoring.expected import completed_scorer, expected_score
from pgm_bayes.learning.scoring.options import Scoring
from pgm_bayes.learning.tables.counted import Estimator, check_pairs
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.model.conditionals.base import Prior
from pgm_bayes.runtime.arrays import Array, Scope, softmax
from pgm_bayes.runtime.progress import progress
from pgm_bayes.structures.dags import Parents
from pgm_bayes.structures.stars import star_parents

_FOLDS = 5
_MOST_ROWS = 5000
# A discrete parent must leave this many rows, on average, for each coefficient of each setting.
_ROWS_PER_COEFFICIENT = 10
_SHORT_LIST = 8


class LinearGains(NamedTuple):
    """What each linear attribute gains in log-likelihood from one more parent."""

    from_class: Array  # (column,)
    pairs: Array  # (child, parent), given the class. A discrete parent pays BIC's penalty.

    @classmethod
    def of(cls, counter: Counter) -> Self:
        """Score the rows. Where numbers are missing, draws under naive Bayes fill them."""
        check_pairs(counter)
        n = len(counter.columns)
        scoring = Scoring("bic", missing="state")
        if counter.lacks_numbers:
            naive = expected_score(counter, star_parents(n), scoring).network
            scorer = completed_scorer(counter, naive, scoring, np.random.default_rng(0))
        else:
            scorer = scoring.scorer(counter)
        linear = counter.linear_attributes
        scores = scorer.neighbour_scores([(0, node) for node in linear])
        gains = np.full((n, n), -np.inf)
        gains[linear] = np.round(scores - scores[np.arange(len(linear)), linear, None], 6)
        from_class = -gains[:, 0]
        gains[:, 0] = gains[linear, linear] = -np.inf
        return cls(from_class, gains)

    def parents(
        self, counter: Counter, order: Sequence[int], k: int, barred: Sequence[int] = ()
    ) -> dict[int, Scope]:
        """Each linear attribute's family under the class, with up to k more parents.

        Those are linear attributes earlier in the order, or discrete ones that pay for themselves.
        """
        discrete = [node for node in counter.discrete_attributes if node not in barred]
        families = {}
        for place, child in enumerate(order):
            gains = self.pairs[child]
            candidates = [node for node in order[:place] if gains[node] > -np.inf]
            candidates += [node for node in discrete if gains[node] > 0]
            family = [0]
            for parent in sorted(candidates, key=lambda node: -gains[node]):
                if len(family) <= k and _has_enough_rows(counter, (*family, parent)):
                    family.append(parent)
            families[child] = tuple(family)
        return families


def _has_enough_rows(counter: Counter, parents: Scope) -> bool:
    n_coefficients = 1 + sum(not counter.columns[node].discrete for node in parents)
    n_settings = counter.cells(parents)
    is_split = n_settings > counter.slots[0]
    return not is_split or counter.total >= _ROWS_PER_COEFFICIENT * n_coefficients * n_settings


def with_linear_parents(
    counter: Counter, parents: Parents, k: int, select: bool, prior: Prior
) -> Parents:
    """KDB's structure for the linear attributes. With `select`, held-out log loss chooses their k."""
    if not counter.is_linear:
        return parents
    gains = LinearGains.of(counter)
    order = sorted(counter.linear_attributes, key=lambda node: -gains.from_class[node])
    choices = []
    for most in range(min(k, len(parents)) + 1) if select else [k]:
        families = gains.parents(counter, order, most)
        choices.append([families.get(node, family) for node, family in enumerate(parents)])
    if len(choices) == 1:
        return choices[0]
    return choices[int(held_out_losses(counter, prior, choices)[:, 1].argmin())]


def best_linear_super_parent(counter: Counter, prior: Prior, candidates: list[int]) -> int:
    """The candidate whose SPODE errs least on held-out rows, among those of best BIC."""
    gains = LinearGains.of(counter).pairs
    totals = np.where(np.isfinite(gains), gains, 0.0).sum(axis=0)
    short = []
    for is_discrete in (True, False):
        alike = [node for node in candidates if counter.columns[node].discrete == is_discrete]
        short += sorted(alike, key=lambda node: -totals[node])[:_SHORT_LIST]
    short.sort()
    n = len(counter.columns)
    losses = held_out_losses(
        counter, prior, [star_parents(n, node, counter.possible_children(node)) for node in short]
    )
    return min(zip(losses.round(6).tolist(), short))[1]


def held_out_losses(counter: Counter, prior: Prior, choices: Sequence[Parents]) -> Array:
    """Each structure's errors and log loss, as (structure, 2), in five folds of a sample."""
    rows = counter.data.complete([0]).sample(_MOST_ROWS)
    folds = np.empty(rows.n_rows, int)
    shuffled = np.random.default_rng(0).permutation(rows.n_rows)
    folds[shuffled[np.argsort(rows.arrays[0][shuffled], kind="stable")]] = (
        np.arange(rows.n_rows) % _FOLDS
    )
    losses = np.zeros((len(choices), 2))
    structures = [Structure(parents, 0) for parents in choices]
    for fold in progress(range(_FOLDS if rows.n_rows >= _FOLDS else 0), "Folds"):
        seen = rows.take(np.flatnonzero(folds != fold))
        unseen = rows.take(np.flatnonzero(folds == fold))
        labels = HeldOutLabels.of(unseen)
        networks = Estimator(prior).fit(Counter(seen, counter.n_jobs), structures, quiet=True)
        for network, loss in zip(networks, losses):
            logs = network.core.log_joint(unseen, 0, counter.n_jobs).relative
            posteriors = softmax(logs.clip(-1e300))
            loss += labels.errors(posteriors), labels.losses(posteriors, floor=1e-15).sum()
    return losses
