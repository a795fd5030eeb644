"""k-dependence networks: each attribute has the class, and up to k earlier attributes, as parents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.counting.kernels import TILE
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.learning.leave_one_out.kernels import KdbOptions, KdbResult, grow
from pgm_bayes.learning.parameters.tables import Prior, Structure, check_sizes
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.structures.stars import star_parents


class Dependence(NamedTuple):
    """The attributes kept, in order, with their parents; and the held-out rows' log posteriors."""

    families: dict[int, tuple[int, ...]]
    held_out: Array  # (class, row), up to a constant a row


def information_gains(counter: Counter) -> tuple[Array, Array]:
    """Each column's gain from the class as a parent, and each pair's gain given the class."""
    scorer, n = Scorer(counter, "loglik"), len(counter.columns)
    alone, scores = (
        scorer.neighbour_scores([(0,)])[0],
        scorer.neighbour_scores([(0, at) for at in range(1, n)]),
    )
    pairs = np.zeros((n, n))
    pairs[1:] = scores - scores.diagonal(1)[:, None]
    # Rounded, equal gains are true ties, which then go by column order.
    grain = 100 * scorer.tolerance
    return np.round((alone - alone[0]) / grain) * grain, np.round(pairs / grain) * grain


def held_out_rows(counter: Counter, look_ups: float) -> Encoded:
    """The labelled rows to hold out in turn: all, or a fixed sample where that would cost more."""
    most = max(400, int(look_ups / (len(counter.columns) * counter.columns[0].n_states)))
    return counter.data.complete([0]).sample(most)


def best_earlier(order: Array, merit: Array, n_choices: int) -> Array:
    """For each place in the order, the earlier attributes of most merit as its parents.

    `merit` is indexed by the places of child and parent.
    """
    earlier = np.where(np.tri(len(order), k=-1, dtype=bool), merit, -np.inf)
    places = np.argsort(-earlier, axis=1, kind="stable")[:, :n_choices]
    return np.ascontiguousarray(
        np.where(np.take_along_axis(earlier, places, 1) > -np.inf, order[places], -1)
    )


def grow_dependence(
    counter: Counter,
    order: Array,
    candidates: Array,
    held: Encoded,
    prior: Prior,
    *,
    k: int,
    max_cells: int,
    sizes: Sequence[int],
    as_sets: bool = False,
    tempered: bool = False,
    one_by_one: bool = False,
) -> Dependence:
    """Choose parents, then the k and the number of attributes of least leave-one-out log loss.

    The number is one of `sizes`. With no sizes, nothing is cut back. `one_by_one` instead gives
    each attribute its own k as it comes, or leaves it out; one that is left out may still be a parent.
    """
    check_sizes(counter.columns, [Structure(star_parents(len(counter.columns)))])
    rows, n_classes, k = (
        counter.plain_rows,
        counter.columns[0].n_states,
        min(k, candidates.shape[1]),
    )
    codes, weights = counter.slots_of(held), held.row_weights()
    alpha = max(float(prior.alpha), 1e-9)
    seen = counter.count([(0,)])[0][:n_classes]
    start = seen + alpha - (codes[0, :, None] == np.arange(n_classes)) * np.minimum(seen, 1)
    judged = np.zeros(len(order), bool)
    judged[np.array(sizes, int) - 1] = True
    states = np.array([column.n_states for column in counter.columns])
    hierarchical = prior.smoothing == "hierarchical"
    options = KdbOptions(
        order,
        candidates,
        as_sets,
        max_cells,
        alpha,
        hierarchical,
        prior.shrinkage,
        one_by_one,
        states,
        codes,
        weights,
        judged,
        tempered,
    )
    room = max(max_cells, counter.slots[0] * max(counter.slots))
    out = KdbResult(
        parents=np.full((len(order), k), -1),
        depths=np.full(len(order), -1 if len(sizes) else k),
        best=start.copy(),
        products=np.tile(start, (k + 1, 1, 1)),
        tables=np.zeros((2, 2, room)),
        counts=np.empty(room),
        settings=np.empty(held.n_rows, np.int64),
        scope=np.empty(k + 3, np.int64),
        keys=np.empty(TILE, np.uint32),
    )
    grow(rows, options, out)
    kept = zip(order.tolist(), out.parents.tolist(), out.depths.tolist())
    families = {
        child: (0, *(p for p in parents[:n] if p >= 0)) for child, parents, n in kept if n >= 0
    }
    roots: dict[int, tuple[int, ...]] = {
        parent: () for family in families.values() for parent in family[1:]
    }
    return Dependence(roots | families, np.log(np.maximum(out.best.T, 1e-300, order="C")))
