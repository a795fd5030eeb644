"""`class_prior=`: a model for use where the classes are not as common as in training."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.cells.labels import sorted_labels
from pgm_bayes.errors import PgmBayesError, check_choice, check_known, listed
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.runtime.arrays import Array


def with_class_prior(mixture: Mixture, class_prior: Any, counter: Counter, alpha: float) -> Mixture:
    """Multiply each class's joint by its given share over its share in training.

    A single network whose class has no parent takes this into its class table.
    """
    target = counter.columns[0]
    counts = counter.count([(0,)])[0][: target.n_states]
    wanted = _shares(class_prior, target.states, counts > 0)
    trained = (counts + alpha) / (counts + alpha).sum()
    if unseen := [state for state, p, q in zip(target.states, wanted, trained) if p > 0 == q]:
        raise PgmBayesError(
            f"class_prior names {listed(unseen)}, of which no row was seen. Use alpha > 0."
        )
    factors = wanted / np.where(trained > 0, trained, 1.0)
    network, *others = mixture.networks
    if others or network.parents[0] or mixture.gates or mixture.pooling or mixture.stacking:
        return replace(mixture, class_factors=factors)
    table = network.tables[0] * factors
    changed = network.with_tables([table / table.sum(), *network.tables[1:]])
    changed.notes = copy.copy(network.notes)
    if (
        network.fit_record is not None
    ):  # The counts still hold, and `partial_fit` goes on from them.
        changed.fit_record = replace(network.fit_record, has_class_prior=True)
    return replace(mixture, networks=[changed])


def _shares(class_prior: Any, states: Sequence[Hashable], is_seen: Array) -> Array:
    """The share of each state of the class. A state that no row has may be left out."""
    seen = sorted_labels([state for state, flag in zip(states, is_seen) if flag])
    if isinstance(class_prior, str):
        check_choice("class_prior, if it is text,", class_prior, ["uniform"])
        return is_seen / is_seen.sum()  # type: ignore[no-any-return]
    if not isinstance(class_prior, Mapping | pd.Series):
        classes = seen if np.size(class_prior) == len(seen) else sorted_labels(states)
        if np.shape(class_prior) != (len(classes),):
            raise PgmBayesError(
                f"class_prior needs a share for each class, in the order {listed(seen)}."
            )
        class_prior = dict(zip(classes, class_prior))
    given = dict(class_prior.items())
    check_known("class", given, states, ", named in class_prior=")
    if absent := [state for state in seen if state not in given]:
        raise PgmBayesError(f"class_prior gives no share to {listed(absent)}.")
    try:
        shares = np.array([given.get(state, 0.0) for state in states], float)
    except (TypeError, ValueError):
        raise PgmBayesError("class_prior must hold numbers.") from None
    if not (shares >= 0).all() or not abs(shares.sum() - 1) <= 0.01 + 1e-9:
        raise PgmBayesError(
            f"The shares in class_prior must be at least 0 and sum to 1; they sum to {shares.sum():g}."
        )
    if not shares[is_seen].any():
        raise PgmBayesError("class_prior gives no share to any class that was seen.")
    return shares / shares.sum()  # type: ignore[no-any-return]
