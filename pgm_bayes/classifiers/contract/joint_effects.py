"""What two attributes add to the log-odds together, beyond their own effects."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from pgm_bayes.classifiers.contract.decisions import FittedState
from pgm_bayes.data.column import MISSING_STATE, Column
from pgm_bayes.errors import PgmBayesError, shown
from pgm_bayes.model.joint_tables import Ranking
from pgm_bayes.runtime.arrays import Floats


class PairAxis(NamedTuple):
    """One attribute's values: the stretches of a number between its cuts, and then any labels."""

    column: Column
    cuts: Floats | None
    labels: list[Any]
    shares: Floats  # Of the training rows, by value.


class PairEffect(NamedTuple):
    """A pair's own term. Over either attribute's values, its mean is zero."""

    axes: tuple[PairAxis, PairAxis]
    logs: Floats  # (value, value, class), less the mean over the classes


def strongest_pairs(state: FittedState) -> list[tuple[Hashable, ...]]:
    """The pairs among the sets of attributes that act together, strongest first."""
    boosted, star = state.mixture.pool.boosting, state.mixture.networks[0]
    return [
        tuple(star.columns[node].name for node in nodes)
        for nodes, _ in (boosted.interactions if boosted else ())
        if len(nodes) == 2
    ]


def pair_effect(state: FittedState, first: Hashable, second: Hashable) -> PairEffect:
    """The sum over all boosted tables that hold both, with their other attributes averaged out."""
    boosted, star = state.mixture.pool.boosting, state.mixture.networks[0]
    rankings = boosted.tables.rankings if boosted else []
    number = {star.columns[ranking.node].name: place for place, ranking in enumerate(rankings)}
    pair = [number.get(first, -1), number.get(second, -1)]
    is_joined = boosted is not None and any(
        len(set(pair).intersection(table.attributes)) == 2 for table in boosted.tables.tables
    )
    if boosted is None or not is_joined:
        raise PgmBayesError(
            f"No boosted table joins {shown(first)} and {shown(second)}, so they have no joint "
            "effect. The members_ of an AutoClassifier list the columns that act together."
        )
    (rows, first_axis), (columns, second_axis) = (
        _axis(rankings[place], star.columns[rankings[place].node]) for place in pair
    )
    code_of = star.columns[0].code_of
    classes = [code_of[label] for label in state.classes.tolist() if label in code_of]
    logs = boosted.tables.pair_term(*pair)[np.ix_(rows, columns, classes)]
    return PairEffect((first_axis, second_axis), logs - logs.mean(axis=-1, keepdims=True))


def _axis(ranking: Ranking, column: Column) -> tuple[list[int], PairAxis]:
    """The ranks to show, and what they stand for. Blanks come last."""
    ranks = list(range(1, ranking.n_ranks + 1))
    labels = []
    if ranking.state_ranks is not None:
        state_of_rank = dict(zip(ranking.state_ranks.tolist(), column.states))
        labels = [state_of_rank.get(rank, "") for rank in ranks]
    if ranking.has_blank:
        ranks.append(0)
        labels.append(MISSING_STATE)
    return ranks, PairAxis(column, ranking.cuts, labels, ranking.shares[ranks])
