"""How far trained tables rely on each attribute, learned by hiding values in held-out rows.

`model/stand_in.py` has the formula. This asks the networks for answers and for nothing else, so it
serves any way of training. The class is column 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.optimize
from scipy.special import log_softmax

from pgm_bayes.data.tables.encoded import Encoded, sample_positions
from pgm_bayes.model.class_joint import class_joint
from pgm_bayes.model.core import Core
from pgm_bayes.model.stand_in import Presence, Shares
from pgm_bayes.runtime.arrays import Flags, Floats, Integers

# The rows with hidden values, over all folds; and fewer, if they would hold more cells than this.
_TRIAL_ROWS, _MOST_CELLS = 6000, 2**22
# A row hides each value with one chance, which is log-uniform from half a value a row up to this.
_MOST_HIDDEN = 0.9
# In nats for each unit of an attribute's reliance, so that chance alone earns none.
_PENALTY = 0.3
_MOST_RELIANCE, _MOST_REDUNDANCY = 30.0, 10.0
# Boosted tables have at least this reliance on all attributes together.
_LEAST_SHARED = 0.5


class FoldNetworks(NamedTuple):
    """Both networks as fitted on the rest of the rows, and the rows that they did not see."""

    trained: Core
    counted: Core
    held_out: Encoded


class _Trials(NamedTuple):
    """Rows with hidden values, along the last axis; and the networks' log joints for them."""

    classes: Integers
    weights: Floats
    is_known: Flags
    is_lacking: Flags
    trained: Floats
    counted: Floats
    prior: Floats


def fit_reliance(folds: Sequence[FoldNetworks], n_attributes: int) -> tuple[Floats, float]:
    """The reliance on each attribute, and the redundancy, that give the least log loss."""
    if not folds or not n_attributes:
        return np.ones(n_attributes), 0.0
    rng = np.random.default_rng(0)
    n_classes = folds[0].held_out.columns[0].n_states
    n_rows = min(_TRIAL_ROWS, _MOST_CELLS // (n_attributes + n_classes)) // len(folds) + 1
    by_fold = [_trials(fold, n_rows, rng) for fold in folds]
    trials = _Trials(*(np.concatenate(parts, axis=-1) for parts in zip(*by_fold)))
    n_known = trials.is_known.sum(axis=0)
    # An attribute of one state tells nothing, so a row loses nothing with it.
    can_vary = np.array([column.n_states > 1 for column in folds[0].held_out.columns[1:]])
    is_lacking = (trials.is_lacking & can_vary[:, None]).astype(float)
    evidence = trials.counted - trials.prior
    truth = trials.classes, np.arange(len(n_known))

    def loss(point: Floats) -> tuple[float, Floats]:
        # Every attribute has an equal part of the shared reliance, and its own on top.
        redundancy, shared, own = point[0], point[1], point[2:]
        trust = np.exp(-(own + shared / n_attributes) @ is_lacking) * (n_known > 0)
        n_others = np.maximum(n_known - 1, 0)
        power = 1 / (1 + redundancy * n_others)
        logs = log_softmax(
            Shares(trust, power).blend(trials.trained, trials.counted, trials.prior), 0
        )
        errors = np.exp(logs)
        errors[truth] -= 1
        errors *= trials.weights
        by_trust = (errors * (trials.trained - trials.prior - power * evidence)).sum(axis=0)
        by_power = (1 - trust) * (errors * evidence).sum(axis=0)
        by_reliance = -is_lacking @ (trust * by_trust)
        by_redundancy = -by_power @ (power**2 * n_others)
        gradient = np.r_[by_redundancy, by_reliance.mean() + _PENALTY, by_reliance + _PENALTY]
        return float(_PENALTY * point[1:].sum() - trials.weights @ logs[truth]), gradient

    best = scipy.optimize.minimize(
        loss,
        np.r_[1 / n_attributes, 1.0, np.zeros(n_attributes)],
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, _MOST_REDUNDANCY)] + [(0, _MOST_RELIANCE)] * (n_attributes + 1),
        options={"ftol": 1e-7, "maxiter": 100},
    ).x.round(4)
    return (best[2:] + best[1] / n_attributes) * can_vary, float(best[0])


class BoostedTrials(NamedTuple):
    """Rows along the last axis, and their log joints from the boosted tables and from the star."""

    classes: Integers
    weights: Floats
    is_known: Flags
    is_lacking: Flags
    boosted: Floats
    star: Floats


def fit_boosted_reliance(folds: Sequence[BoostedTrials]) -> Floats:
    """The reliance on each attribute that gives the least log loss, in the formula of `Boosted`."""
    trials = BoostedTrials(*(np.concatenate(parts, axis=-1) for parts in zip(*folds)))
    n_attributes = len(trials.is_known)
    is_lacking = trials.is_lacking.astype(float)
    gaps = (trials.boosted - trials.star) * trials.is_known.any(axis=0)
    truth = trials.classes, np.arange(len(trials.classes))

    def loss(point: Floats) -> tuple[float, Floats]:
        shared, own = point[0], point[1:]
        lacking = (own + shared / n_attributes) @ is_lacking
        trust = np.exp(-(lacking**2))
        logs = log_softmax(trials.star + trust * gaps, 0)
        errors = np.exp(logs)
        errors[truth] -= 1
        by_trust = trials.weights * (errors * gaps).sum(axis=0)
        by_reliance = -is_lacking @ (2 * lacking * trust * by_trust)
        gradient = np.r_[by_reliance.mean(), by_reliance] + _PENALTY
        return float(_PENALTY * point.sum() - trials.weights @ logs[truth]), gradient

    # The loss is flat where trust is whole or gone, so a long step could strand the search there.
    scale = 0.1

    def scaled_loss(point: Floats) -> tuple[float, Floats]:
        value, gradient = loss(scale * point)
        return value, scale * gradient

    best = scipy.optimize.minimize(
        scaled_loss,
        np.r_[2.0, np.full(n_attributes, 0.5 / n_attributes)] / scale,
        jac=True,
        method="L-BFGS-B",
        bounds=[(_LEAST_SHARED / scale, None)] + [(0, _MOST_RELIANCE / scale)] * n_attributes,
        options={"ftol": 1e-6, "maxiter": 60},
    ).x
    best = (scale * best).round(3)
    return best[1:] + best[0] / n_attributes  # type: ignore[no-any-return]


def hidden_cells(n_attributes: int, n_rows: int, rng: np.random.Generator) -> Flags:
    """Which values trials hide, as (attribute, row)."""
    least = 0.5 / n_attributes
    chances = least * (_MOST_HIDDEN / least) ** rng.random(n_rows)
    return rng.random((n_attributes, n_rows)) < chances


def _trials(fold: FoldNetworks, n_rows: int, rng: np.random.Generator) -> _Trials:
    """Equal rows are merged and sorted, so neither their order nor weights for repeats matter."""
    rows = fold.held_out
    distinct, numbers = np.unique(
        np.array(list(rows.arrays), np.int32), axis=1, return_inverse=True
    )
    weights = np.bincount(numbers.ravel(), rows.row_weights())
    chosen = sample_positions(len(weights), n_rows)
    n_repeats = n_rows // len(chosen)
    chosen = chosen.repeat(n_repeats)
    codes = distinct[:, chosen]
    codes[1:][hidden_cells(len(codes) - 1, len(chosen), rng)] = -1
    hidden = Encoded(rows.columns, tuple(codes), len(chosen))
    trained, counted = (class_joint(core, hidden, 1, is_sample=True).relative for core in fold[:2])
    prior = class_joint(fold.counted, Encoded((), (), 1), 1, is_sample=True).relative
    return _Trials(
        codes[0].astype(np.int64),
        weights[chosen] / n_repeats,
        *Presence.of(hidden),
        trained,
        counted,
        np.broadcast_to(prior, counted.shape),
    )
