"""The array type, the code of a missing cell, and small array helpers."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgm_bayes.errors import PgmBayesError, shown

Array = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.uint16]  # Numbers of states, as the kernels read them.
Scope = tuple[int, ...]

# Kernels read codes as uint16, where the -1 of a missing cell wraps to this.
MISSING = 65535


def flatten(scopes: Sequence[Scope]) -> tuple[Array, Array]:
    """Give ragged scopes as their bounds and their concatenation."""
    bounds = np.array([0, *itertools.accumulate(map(len, scopes))], np.int64)
    return bounds, np.fromiter(itertools.chain.from_iterable(scopes), np.int64, bounds[-1])


def read_only(numbers: Array | None) -> Floats:
    """Numbers in the one form for which a kernel is compiled. None gives an empty array."""
    view = np.ascontiguousarray(() if numbers is None else numbers, float).view()
    view.flags.writeable = False
    return view


def totals_by(codes: Array, weights: Array | None, n_codes: int) -> Floats:
    """The weight of the rows that have each code. With no weights, their number."""
    return np.bincount(codes, weights, n_codes).astype(float, copy=False)


def log(values: Array) -> Array:
    """The logarithm, where zero is expected and gives minus infinity."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def softmax(logs: Array) -> Array:
    """Turn each column of logarithms into probabilities, in place."""
    logs -= logs.max(axis=0)
    np.exp(logs, out=logs)
    logs /= logs.sum(axis=0)
    return logs


def generator(random_state: Any) -> np.random.Generator:
    """Accept a seed in any of the forms that numpy and scikit-learn do."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise PgmBayesError(
            f"random_state must be a whole number of at least 0, a numpy generator or None, "
            f"not {shown(random_state)}."
        ) from None


def holm(p: Array) -> Array:
    """Holm's adjustment for making several tests."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted
