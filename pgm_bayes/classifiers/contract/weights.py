"""The weights that a classifier's hooks give its attributes and its members, checked."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from pgm_bayes.errors import PgmBayesError, check_known, check_number, shown
from pgm_bayes.model.pools import MeanOfJoints, Pool


def checked_exponents(
    weights: Mapping[Hashable, float] | pd.Series | None, attributes: Iterable[Hashable]
) -> dict[Hashable, float] | None:
    """What `choose_weights` has returned, with 1 for each attribute that it left out."""
    if weights is None:
        return None
    if not isinstance(weights, Mapping | pd.Series):
        raise PgmBayesError(
            f"choose_weights must return a dict by attribute, not {shown(weights)}."
        )
    exponents = dict.fromkeys(attributes, 1.0)
    for name, weight in weights.items():
        check_known("attribute", [name], exponents, " in use, as choose_weights names it")
        check_number(f"The weight of {shown(name)}", weight)
        exponents[name] = float(weight)
    return exponents


def with_member_weights(pool: Pool, weights: Iterable[float] | None, n_networks: int) -> Pool:
    """The pool, with what `choose_member_weights` has returned."""
    if weights is None:
        return pool
    listed = (
        list(weights) if isinstance(weights, Iterable) and not isinstance(weights, Mapping) else []
    )
    for weight in listed:
        check_number("A member's weight", weight)
    if len(listed) != n_networks or not any(listed):
        raise PgmBayesError(
            f"choose_member_weights must return a list of {n_networks} number(s), not all zero, "
            f"unlike {shown(weights)}."
        )
    if n_networks == 1:
        return pool
    if not isinstance(pool, MeanOfJoints):
        raise PgmBayesError(f"The pool {type(pool).__name__} would ignore choose_member_weights.")
    return replace(pool, weights=(np.array(listed, float) / sum(listed)).tolist())
