"""The features whose weighted sum is a column's effect. Through them, neighbouring bins share strength."""

import numbers

import numpy as np
import scipy.sparse
from scipy.special import ndtri

from pgm_bayes.data.column import Column
from pgm_bayes.learning.tables.trained.columns import middle_quantiles
from pgm_bayes.runtime.arrays import Array

_RAMPS = 8
# A larger feature needs a smaller coefficient, so these say how freely each kind may vary.
_SLOPE, _NORMAL_SCORE, _SINGLE_NUMBER = 0.8, 0.6, 0.3
_MOST_DEVIATIONS = 4
_MOST_DENSE_STATES = 16


def state_features(column: Column, counts: Array) -> scipy.sparse.coo_array:
    """A (state, feature) matrix. `counts` are the weights of the states.

    A number has a slope, a slope on its normal score, and ramps between its quantiles. A label has
    an indicator.
    """
    n_values = column.n_states - column.missing_state
    is_ordinal = 2 < n_values <= _MOST_DENSE_STATES and all(
        isinstance(state, numbers.Real) for state in column.states[:n_values]
    )
    if column.kind != "bins" and column.n_states > _MOST_DENSE_STATES + column.missing_state:
        return scipy.sparse.eye_array(column.n_states, format="coo")
    shares = (counts + 1e-3) / (counts + 1e-3).sum()
    features = np.eye(column.n_states)
    if (column.kind == "bins" and n_values > 1) or is_ordinal:
        values = np.array(column.states[:n_values] if is_ordinal else column.typical, float)
        order = np.argsort(values)
        smooth = _of_numbers(values[order], shares[order] / shares[order].sum())[np.argsort(order)]
        single = features[:, :n_values] * _SINGLE_NUMBER if is_ordinal else features[:, :0]
        smooth = np.pad(smooth, ((0, column.missing_state), (0, 0)))
        features = np.hstack([smooth, single, features[:, n_values:]])
    features = features - shares @ features
    # A rotation leaves the ridge penalty as it is. Uncorrelated features speed the optimiser up.
    _, sizes, rotation = np.linalg.svd(features * np.sqrt(shares)[:, None], full_matrices=False)
    return scipy.sparse.coo_array(features @ rotation[sizes > 1e-6].T)


def _of_numbers(values: Array, shares: Array) -> Array:
    quantiles = middle_quantiles(shares)
    if len(values) - 1 <= _RAMPS:
        steps = np.tri(len(values), len(values) - 1, -1)
        ramps = steps * np.sqrt(np.diff(quantiles) * _RAMPS)
    else:
        ramps = np.clip(quantiles[:, None] * _RAMPS - np.arange(_RAMPS), 0, 1)
    # Halves, and the division, keep values such as 1e300 finite when squared.
    spread = values / 2 - values[len(values) // 2] / 2
    scores = _standardised(spread / np.abs(spread).max(initial=1e-300), shares)
    slope = _standardised(scores.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS), shares)
    normal = _standardised(ndtri(quantiles), shares)
    features = np.column_stack([_SLOPE * slope, _NORMAL_SCORE * normal, ramps])
    return features - shares @ features  # type: ignore[no-any-return]


def _standardised(values: Array, shares: Array) -> Array:
    centred = values - shares @ values
    return centred / max(np.sqrt(shares @ centred**2), 1e-150)  # type: ignore[no-any-return]
