"""Ridge softmax regression: the regression of a label."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from pgm_bayes.learning.additive.newton import Expansion, maximise, with_intercept
from pgm_bayes.runtime.arrays import Array, softmax
from pgm_bayes.runtime.threads import row_blocks

# A normal prior of deviation 5 on each slope: it only keeps a perfect separation finite.
WEAK_RIDGE = 0.04
# It keeps the intercept of a class with no row finite, and moves no other.
_INTERCEPT_RIDGE = 1e-8
# With more coefficients, conjugate gradients find a step for less than the Hessian costs.
_MOST_DIRECT = 160
_BLOCK_CELLS = 2**17
# Once a step gains less than this for each row, the information has all but stopped changing.
_SETTLED_GAIN = 2e-3
_SAMPLED_ROWS = 4000
# Convergence is quick if each step promises at most this share of what the last one did.
_QUICK = 0.2


@dataclass(frozen=True)
class SoftmaxFit:
    """P(class given terms) ∝ exp(the class's intercept + its slopes · terms)."""

    coefficients: Array  # (class, 1 + term); the intercept is first, and each column sums to 0
    objective: float  # The log-likelihood, less ½ · Σ ridge · slope².

    def predict(self, design: Array) -> Array:
        """The probabilities, as (class, row)."""
        return softmax(self.coefficients @ with_intercept(design))


def fit_softmax(
    design: Array, counts: Array, ridge: float | Array = WEAK_RIDGE, start: Array | None = None
) -> SoftmaxFit:
    """Regress classes on a design.

    Parameters
    ----------
    design : array of (term, row)
    counts : array of (class, row)
        The weight of each class in each row: indicators times the rows' weights, or the counts of
        a table that has one row for each configuration of the parents.
    ridge : float or array of (term,)
        The precision of a normal prior on each slope. It must be above 0.
    start : array of (class, 1 + term), optional
        The coefficients of a similar fit, which save steps.

    Examples
    --------
    >>> design, counts = np.array([[-1.0, 1.0]]), np.array([[30.0, 10.0], [10.0, 30.0]])
    >>> fit_softmax(design, counts).predict(design).round(2).tolist()
    [[0.75, 0.25], [0.25, 0.75]]
    """
    if len(counts) == 1:
        return SoftmaxFit(np.zeros((1, 1 + len(design))), 0.0)
    if start is None:
        start = np.zeros((len(counts), 1 + len(design)))
        start[:, 0] = np.log(counts.sum(axis=1) + _INTERCEPT_RIDGE)
    objective = _Objective(design, counts, ridge)
    contrasts, value = maximise(objective.expand, start[1:] - start[0], len(objective.weights))
    return SoftmaxFit(_centred(contrasts), value)


def _centred(contrasts: Array) -> Array:
    coefficients = np.concatenate([np.zeros((1, contrasts.shape[1])), contrasts])
    return coefficients - coefficients.mean(axis=0)  # type: ignore[no-any-return]


class _Objective:
    """The penalised log-likelihood, as a function of each later class's contrast with the first.

    The ridge falls on the centred coefficients, so it does not matter which class is first.
    """

    def __init__(self, design: Array, counts: Array, ridge: float | Array) -> None:
        self.terms = with_intercept(design)
        self.weights = counts.sum(axis=0)
        self.observed = counts[1:] @ self.terms.T
        self.ridge = np.append(_INTERCEPT_RIDGE, np.broadcast_to(ridge, len(design)))
        self.centring = np.eye(len(counts) - 1) - 1 / len(counts)
        self._stride = max(1, len(self.weights) // _SAMPLED_ROWS)
        self._kept_information: Array | None = None
        self._promised = (
            self.weights.sum() * math.log(len(counts)) / _QUICK
        )  # More than is possible.

    def expand(self, contrasts: Array) -> Expansion:
        logits = contrasts @ self.terms
        largest = logits.max(axis=0, initial=0.0)
        logits -= largest
        odds = np.exp(logits, out=logits)
        totals = odds.sum(axis=0) + np.exp(-largest)
        shrinkage = self._shrinkage(contrasts)
        value = np.vdot(contrasts, self.observed - shrinkage / 2)
        value -= self.weights @ (largest + np.log(totals))

        def gradient_and_step() -> tuple[Array, Array]:
            probabilities = odds / totals
            expected = probabilities * self.weights
            gradient = self.observed - expected @ self.terms.T - shrinkage
            solve = self._direct_step if gradient.size <= _MOST_DIRECT else self._iterated_step
            return gradient, solve(probabilities, expected, gradient).reshape(gradient.shape)

        return Expansion(float(value), gradient_and_step)

    def _shrinkage(self, contrasts: Array) -> Array:
        return self.centring @ contrasts * self.ridge  # type: ignore[no-any-return]

    def _direct_step(self, probabilities: Array, expected: Array, gradient: Array) -> Array:
        """Solve with the information, which is by far the costliest part of a step.

        So it is taken from a sample of many rows, and kept once the steps are small. Where such a
        step fails to converge quickly, as near a separation, the next is exact.
        """
        information = self._kept_information
        if information is None:
            information = self._information(probabilities, expected)
        step = np.linalg.solve(information, gradient.ravel())
        promised = gradient.ravel() @ step / 2
        is_exact = self._stride == 1 and self._kept_information is None
        if promised > _QUICK * self._promised and not is_exact:
            if self._kept_information is None:
                self._stride = 1
            self._kept_information = None
            return self._direct_step(probabilities, expected, gradient)
        self._promised = promised
        is_settled = promised < _SETTLED_GAIN * self.weights.sum()
        self._kept_information = information if is_settled else None
        return step

    def _information(self, probabilities: Array, expected: Array) -> Array:
        """Σ weight · (diag p − p pᵀ) ⊗ x xᵀ, and the ridge's part."""
        n_contrasts, n_terms = len(probabilities), len(self.terms)
        first, second = np.nonzero(np.tri(n_contrasts))
        blocks = np.zeros((len(first) * n_terms, n_terms))
        is_diagonal = (first == second)[:, None]
        sample = slice(None, None, self._stride)
        probabilities, expected, terms = (
            np.ascontiguousarray(array[:, sample])
            for array in (probabilities, expected, self.terms)
        )
        # Blocks of rows keep the products in the processor's cache.
        for rows in row_blocks(terms.shape[1], max(256, _BLOCK_CELLS // len(blocks))):
            covariances = expected[first, rows] * (is_diagonal - probabilities[second, rows])
            weighted = covariances[:, None] * terms[:, rows]
            blocks += weighted.reshape(len(blocks), -1) @ terms[:, rows].T
        blocks *= self._stride
        information = np.empty((n_contrasts, n_contrasts, n_terms, n_terms))
        information[first, second] = information[second, first] = blocks.reshape(
            -1, n_terms, n_terms
        )
        information += np.multiply.outer(self.centring, np.diag(self.ridge))
        size = n_contrasts * n_terms
        return information.transpose(0, 2, 1, 3).reshape(size, size)

    def _iterated_step(self, probabilities: Array, expected: Array, gradient: Array) -> Array:
        """Solve by conjugate gradients, preconditioned by each class's own block."""
        first_class = 1 - probabilities.sum(axis=0)
        variances = np.vstack([first_class, probabilities])
        variances *= (1 - variances) * self.weights
        blocks = np.stack([(self.terms * variance) @ self.terms.T for variance in variances])
        inverses = np.linalg.inv(blocks + np.diag(self.ridge))

        def times_information(vector: Array) -> Array:
            direction = vector.reshape(gradient.shape)
            change = direction @ self.terms
            change -= np.einsum("cr,cr->r", probabilities, change)
            change *= expected
            return (change @ self.terms.T + self._shrinkage(direction)).ravel()  # type: ignore[no-any-return]

        def precondition(vector: Array) -> Array:
            residual = vector.reshape(gradient.shape)
            of_every_class = np.vstack([-residual.sum(axis=0), residual])
            steps = np.einsum("cij,cj->ci", inverses, of_every_class)
            return (steps[1:] - steps[0]).ravel()  # type: ignore[no-any-return]

        shape = gradient.size, gradient.size
        step, _ = cg(
            LinearOperator(shape, times_information, dtype=float),
            gradient.ravel(),
            rtol=0.01,
            maxiter=100,
            M=LinearOperator(shape, precondition, dtype=float),
        )
        return step  # type: ignore[no-any-return]
