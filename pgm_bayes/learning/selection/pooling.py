"""How an ensemble's members are pooled, learned from their posteriors for held-out rows."""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_softmax

from pgm_bayes.learning.folds import HeldOutLabels
from pgm_bayes.model.pools import CONTRAST_FLOOR, Pooling
from pgm_bayes.runtime.arrays import Floats, softmax

_SHARPNESSES = 2.0 ** np.arange(-0.5, 2, 0.125)
# The held-out rows also chose the structures, so a power fitted to n of them is optimistic.
# Its logarithm is shrunk by n / (n + this).
_SHRINKAGE_ROWS = 250
# Ridge penalties on the contrasts, the strongest first.
PENALTIES = (100.0, 10.0, 1.0)


def mean_pool(
    powers: list[float], held_out: Floats, labels: HeldOutLabels, n_rows: float
) -> Pooling:
    """Weigh (member, class, row) posteriors by a few steps of EM.

    Averaging flattens posteriors, so the mean is then raised to a fitted power.
    """
    equal = np.full(len(held_out), 1 / len(held_out))
    weights = labels.mixing_weights(held_out, equal, n_steps=5)
    sharpness = labels.best_power(_log_mean(weights, held_out), _SHARPNESSES)
    return Pooling(powers, weights.tolist(), sharpness ** (n_rows / (n_rows + _SHRINKAGE_ROWS)))


def with_contrasts(
    plain: Pooling, held_out: Floats, labels: HeldOutLabels
) -> Iterator[tuple[Pooling, float]]:
    """The pool with contrasts, and its held-out loss as a share of the plain one's, by penalty.

    This is a ridge logistic regression, by Newton's method.
    """
    base = plain.sharpness * _log_mean(np.array(plain.weights), held_out)
    features = np.log(held_out + CONTRAST_FLOOR)
    features -= features.mean(axis=0)
    flat = features.reshape(len(features), -1)
    contrasts = np.zeros(len(features))
    observed = labels.of_true_class(features) @ labels.weights

    def objective(point: Floats, penalty: float) -> float:
        logs = log_softmax(base + np.tensordot(point, features, 1), axis=0)
        return float(penalty * point @ point / 2 - labels.of_true_class(logs) @ labels.weights)

    plain_loss = max(objective(contrasts, 0), 1e-300)
    for penalty in PENALTIES:
        for _ in range(8):
            posteriors = softmax(base + np.tensordot(contrasts, features, 1))
            means = np.einsum("mcr,cr->mr", features, posteriors)
            second_moments = flat * (posteriors * labels.weights).ravel() @ flat.T
            hessian = second_moments - means * labels.weights @ means.T
            gradient = means @ labels.weights - observed + penalty * contrasts
            step = np.linalg.solve(hessian + penalty * np.eye(len(flat)), gradient)
            before = objective(contrasts, penalty)
            while objective(contrasts - step, penalty) > before + 1e-9:
                step /= 2
            contrasts = contrasts - step
            if step @ gradient < 0.5:
                break
        # Rounded, they do not depend on how the linear algebra was threaded.
        pooling = plain._replace(contrasts=(contrasts - contrasts.mean()).round(8).tolist())
        yield pooling, objective(contrasts, 0) / plain_loss


def _log_mean(weights: Floats, held_out: Floats) -> Floats:
    return np.log(np.tensordot(weights, held_out, 1) + 1e-300)
