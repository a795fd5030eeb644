"""Each attribute's part in the log-odds, from the model's answers for rows that lack some values."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pgm_bayes.classifiers.contract.fitted_state import FittedState
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.errors import (
    ImpossibleEvidenceError,
    PgmBayesError,
    check_choice,
    check_known,
    check_number,
)
from pgm_bayes.runtime.arrays import Array, generator, softmax
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import row_blocks

MOST_EXACT = 10
_BATCH_CELLS = 2**22


@dataclass(frozen=True)
class Question:
    """The options of `explain`."""

    label: Hashable | None = None
    against: Hashable | None = None
    costs: Any = None
    method: str = "removal"
    n_orders: int = 100
    random_state: Any = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("removal", "shapley"))
        check_number("n_orders", self.n_orders, 4, whole=True)


class Contributions(NamedTuple):
    """Arrays by row. An attribute that a row lacks has NaN."""

    classes: Array  # (2, row): the numbers of the label and of its rival
    posteriors: Array  # (row, class)
    log_odds: Array
    prior_log_odds: Array
    parts: Array  # (row, attribute)
    standard_errors: Array  # (row, attribute)


def contributions(
    state: FittedState, rows: Encoded, asked: Question, n_jobs: int | None
) -> Contributions:
    """Explain encoded rows."""
    logs = state.log_joint(rows, n_jobs).relative
    if (logs.max(axis=0) == -np.inf).any():
        raise ImpossibleEvidenceError("The row is impossible under every class. Use alpha > 0.")
    posteriors = softmax(logs.copy()).T
    pairs = _classes(state, logs, posteriors, asked)
    log_odds = _difference(*logs[pairs, np.arange(rows.n_rows)])
    prior = _difference(*state.log_prior()[pairs, 0])
    known = np.array([rows.known(at) for at in range(len(rows.columns))], bool).T
    known = known.reshape(rows.n_rows, len(rows.columns))
    parts, errors = np.where(known, 0.0, np.nan), np.where(known, 0.0, np.nan)
    by_removal = asked.method == "removal" or state.mixture.is_star
    if not by_removal and not np.isfinite(log_odds + prior).all():
        raise PgmBayesError(
            "The log-odds are infinite, so they have no Shapley values. Use alpha > 0."
        )
    seed = generator(asked.random_state).integers(2**63)
    n_known = known.sum(axis=1)
    for n in np.unique(n_known[n_known > 0]).tolist():
        group = np.flatnonzero(n_known == n)
        observed = known[group].nonzero()[1].reshape(-1, n)
        game = _Game(state, rows, pairs, group, observed, n_jobs)
        cells = group[:, None], observed
        if by_removal:
            parts[cells] = _difference(log_odds[group, None], game.values(~np.eye(n, dtype=bool)))
        elif n <= MOST_EXACT:
            parts[cells] = _exact_shapley(game, n)
        else:
            rng = np.random.default_rng(seed)  # A row's result does not depend on the other rows.
            parts[cells], errors[cells] = _sampled_shapley(game, n, asked.n_orders, rng)
    return Contributions(pairs, posteriors, log_odds, prior, parts, errors)


def _classes(state: FittedState, logs: Array, posteriors: Array, asked: Question) -> Array:
    classes = state.classes.tolist()
    check_known(
        "class", (name for name in (asked.label, asked.against) if name is not None), classes
    )
    number = {label: at for at, label in enumerate(classes)}
    labels = state.decide(posteriors, asked.costs).tolist()
    first = np.array([number[own if asked.label is None else asked.label] for own in labels], int)
    if asked.against is not None:
        return np.array([first, np.full_like(first, number[asked.against])])
    best = np.argsort(-logs, axis=0, kind="stable")[:2]
    return np.array([first, np.where(best[0] == first, best[-1], best[0])])


class _Game(NamedTuple):
    """The log-odds of some rows as a function of which of their observed attributes are kept."""

    state: FittedState
    rows: Encoded
    pairs: Array
    group: Array  # Row numbers.
    observed: Array  # (row of the group, n): the numbers of its observed attributes
    n_jobs: int | None

    def values(self, kept: Array) -> Array:
        """The log-odds as (row, subset), for (subset, n) booleans."""
        found = np.empty(len(self.group) * len(kept))
        blocks = row_blocks(len(found), _BATCH_CELLS // len(self.rows.columns))
        for block in progress(blocks, "Explaining", len(blocks)):
            place, subset = np.divmod(np.arange(block.start, block.stop), len(kept))
            shown = np.zeros((len(self.rows.columns), len(place)), bool)
            shown[self.observed[place].T, np.arange(len(place))] = kept[subset].T
            numbers = self.group[place]
            arrays = tuple(
                np.where(flags, array[numbers], column.hole)
                for column, array, flags in zip(self.rows.columns, self.rows.arrays, shown)
            )
            variants = Encoded(self.rows.columns, arrays, len(place))
            logs = self.state.log_joint(variants, self.n_jobs).relative
            found[block] = _difference(*logs[self.pairs[:, numbers], np.arange(len(place))])
        return found.reshape(len(self.group), len(kept))


def _exact_shapley(game: _Game, n: int) -> Array:
    """φᵢ = Σ |S|!·(n - |S| - 1)! / n! · (v(S with i) - v(S)), over the sets S that lack i."""
    kept = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)
    by_size = np.array([1 / (n * math.comb(n - 1, size)) for size in range(n)])
    others = kept.sum(axis=1, keepdims=True) - kept
    return game.values(kept) @ (np.where(kept, 1, -1) * by_size[others])  # type: ignore[no-any-return]


def _sampled_shapley(
    game: _Game, n: int, n_orders: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The mean gains over random orders, each paired with its reverse; and their standard errors."""
    places = np.array([rng.permutation(n) for _ in range(n_orders // 2)])
    places = np.concatenate([places, n - 1 - places])
    kept = places[:, None, :] < np.arange(n + 1)[:, None]
    steps = np.diff(game.values(kept.reshape(-1, n)).reshape(-1, len(places), n + 1))
    gains = np.take_along_axis(steps, places[None], axis=2)
    paired = gains.reshape(len(gains), 2, -1, n).mean(axis=1)
    return paired.mean(axis=1), paired.std(axis=1, ddof=1) / math.sqrt(paired.shape[1])


def _difference(first: Array, second: Array) -> Array:
    """With alpha=0 both sides may be infinite, and then nothing has moved."""
    with np.errstate(invalid="ignore"):
        return np.where(first == second, 0.0, first - second)
