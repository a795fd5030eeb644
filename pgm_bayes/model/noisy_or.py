"""Noisy-OR and noisy-MAX: a whole table from one number, or one row, for each cause."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, listed, not_found, shown
from pgm_bayes.model.checks import check_table_size
from pgm_bayes.runtime.arrays import Floats

_PRESENT = frozenset({"true", "1", "1.0", "yes", "y", "t", "present", "on", "positive", "是", "有"})


@dataclass(frozen=True)
class NoisyOr:
    """The table of an effect that each of its causes can bring about by itself.

    The effect is absent only if the leak and every present cause fail, and they fail
    independently: P(absent) = (1 - leak) Π (1 - strength). Pass it to `Network.from_cpts`, where
    the causes become the node's parents and its states are False and True.

    Parameters
    ----------
    causes : dict
        For each cause, its strength: the probability that it produces the effect when it is
        present. A cause is present in its state True, 1, "yes" or the like. For any other states,
        give ``{state: strength}``; those left out have no effect.
    leak : float, default 0
        The probability of the effect when no cause is present.

    Raises
    ------
    PgmBayesError
        If a strength or the leak is no probability.

    Examples
    --------
    >>> net = pb.Network.from_cpts(
    ...     {
    ...         "flu": {False: 0.9, True: 0.1},
    ...         "cold": {"none": 0.7, "mild": 0.2, "bad": 0.1},
    ...         "fever": pb.NoisyOr({"flu": 0.8, "cold": {"mild": 0.1, "bad": 0.4}}, leak=0.01),
    ...     }
    ... )
    >>> net.query("fever", given={"flu": True, "cold": "bad"}).round(4).to_dict()
    {False: 0.1188, True: 0.8812}
    """

    causes: Mapping[Hashable, float | Mapping[Hashable, float]]
    leak: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.causes, Mapping):
            raise PgmBayesError(
                f"NoisyOr takes a dict from each cause to its strength, not {shown(self.causes)}."
            )
        _check_probability("The leak", self.leak)
        for cause, given in self.causes.items():
            for strength in given.values() if isinstance(given, Mapping) else [given]:
                _check_probability(f"The strength of {shown(cause)}", strength)


def _check_probability(what: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise PgmBayesError(f"{what} must be a probability, from 0 to 1, not {shown(value)}.")


def noisy_or_table(noisy_or: NoisyOr, effect: Column, parents: Sequence[Column]) -> Floats:
    """The effect's table. It is present in its second state, unless the first is named so."""
    names = [parent.name for parent in parents]
    if set(names) != set(noisy_or.causes):
        raise PgmBayesError(
            f"The causes of {shown(effect.name)} are [{listed(noisy_or.causes)}], but its parents "
            f"are [{listed(names)}]."
        )
    if effect.n_states != 2:
        raise PgmBayesError(
            f"A NoisyOr has two states, but {shown(effect.name)} has [{listed(effect.states)}]."
        )
    check_table_size(effect.name, [column.n_states for column in (*parents, effect)])
    strengths = [_strengths(noisy_or.causes[parent.name], parent, effect) for parent in parents]
    table = noisy_max(
        [np.column_stack([1 - strength, strength]) for strength in strengths],
        np.array([1 - noisy_or.leak, noisy_or.leak], float),
    )
    return table[..., ::-1].copy() if _present_state(effect) == 0 else table


def _strengths(given: float | Mapping[Hashable, float], cause: Column, effect: Column) -> Floats:
    """The strength of each of a cause's states."""
    strengths = np.zeros(cause.n_states)
    if isinstance(given, Mapping):
        for state, strength in given.items():
            if state not in cause.code_of:
                where = f" of {shown(cause.name)}, a cause of {shown(effect.name)}"
                raise not_found("state", state, cause.states, where)
            strengths[cause.code_of[state]] = strength
    elif (present := _present_state(cause)) is not None:
        strengths[present] = given
    else:
        raise PgmBayesError(
            f"Which of {listed(cause.states)} makes {shown(cause.name)} a cause of "
            f"{shown(effect.name)}? Give its strength as {{state: {given}}}."
        )
    return strengths


def _present_state(column: Column) -> int | None:
    """The one of two states whose name says "present"."""
    codes = [code for code, state in enumerate(column.states) if str(state).lower() in _PRESENT]
    return codes[0] if len(codes) == 1 and column.n_states == 2 else None


def noisy_max(causes: Sequence[Floats], leak: Floats) -> Floats:
    """The table of the highest of the levels that the causes and the leak produce independently.

    Each cause has the distribution of its level as (its state, level), from the lowest level up.
    The table has an axis for each cause, and then the level. For independent A and B,

        P(max = y) = P(A = y) P(B ≤ y) + P(A < y) P(B = y),

    which subtracts nothing, so that a tiny probability keeps its digits.
    """
    table = leak
    for cause in causes:
        so_far = table[..., None, :]
        table = so_far * cause.cumsum(axis=-1)
        table[..., 1:] += so_far[..., :-1].cumsum(axis=-1) * cause[:, 1:]
    return table
