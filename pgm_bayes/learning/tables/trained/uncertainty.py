"""Standard errors of a trained star's effects, by Laplace's approximation.

With the ridge penalty as a prior, the coefficients have the covariance (XᵀWX + λI)⁻¹, where W holds
each row's p(1 - p). That is taken for one column at a time, and widened as far as other columns
repeat that one.
"""

import numpy as np

from pgm_bayes.learning.tables.trained.design import Design
from pgm_bayes.learning.tables.trained.objective import Objective, Preconditioner
from pgm_bayes.runtime.arrays import Floats, softmax


def effect_errors(
    design: Design,
    objective: Objective,
    preconditioner: Preconditioner,
    logits: Floats,
    penalty: float,
) -> list[Floats]:
    """By attribute and as (state, class), for an effect less its means over classes and over rows."""
    posteriors = softmax(logits.T.copy()).T
    by_row = posteriors * (1 - posteriors) * objective.weights[:, None]
    curvatures = objective.indicators.T @ by_row
    # One class against the others has this share of the penalty, and this share of its effect.
    share = max(1 - 1 / design.n_classes, 0.5)
    ridge = share * penalty
    precision = covariance = None
    if preconditioner.moments.ndim == 2:
        precision = by_row.sum(axis=0).mean() * preconditioner.moments
        precision += ridge * np.eye(len(precision))
        covariance = np.linalg.inv(precision)
    errors = []
    for term in design.terms[1:]:
        features = design.features[term.known_cells]
        curvature = curvatures[term.known_cells]
        own = np.unique(features.indices)
        if features.nnz == features.shape[0] == len(own):  # Each label has its own coefficient.
            errors.append(share / np.sqrt(curvature + ridge))
            continue
        dense = features[:, own].toarray()
        by_class = (curvature.T[:, None, :] * dense.T) @ dense + ridge * np.eye(len(own))
        variances = _variances(dense, np.linalg.inv(by_class)).T
        if precision is not None and covariance is not None:
            block = np.ix_(own, own)
            alone = _variances(dense, np.linalg.inv(precision[block]))
            variances *= (_variances(dense, covariance[block]) / alone.clip(1e-300))[:, None]
        errors.append(share * np.sqrt(variances.clip(0)))
    return errors


def _variances(features: Floats, covariance: Floats) -> Floats:
    """The variance of each state's weighted sum of features."""
    return (features @ covariance * features).sum(axis=-1)  # type: ignore[no-any-return]
