"""The prior of additive smoothing: a regression of a node on its parents, worth so many rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pgm_bayes.runtime.arrays import Floats, Integers
from pgm_bayes.runtime.caching import cached_property


@dataclass(frozen=True, eq=False)
class AdditivePrior:
    """P(level | parents) ∝ exp(intercept(level) + Σ slope(t, u) · parent term t · level term u).

    The node's states are grouped in levels, most often one to a level. `coefficients` holds the
    intercepts, and then the slopes as (parent term, level term), flat.
    """

    weight: float  # How many rows the regression is worth in each parent configuration.
    parent_terms: tuple[Floats, ...]  # For each parent, (term, its state)
    level_terms: Floats  # (term, level)
    level_of: Integers  # (state,)
    shares: Floats  # (state,): P(state) = share · P(its level) + floor
    floor: Floats  # (state,)
    coefficients: Floats
    covariance_root: Floats  # R, where R·Rᵀ is the posterior covariance of the coefficients

    @cached_property
    def counts(self) -> Floats:
        """The pseudo-counts, in the shape of the node's table."""
        counts = self._counts_under(self.coefficients[None], self.parent_terms)[0]
        return np.ascontiguousarray(counts.T)

    def drawn_counts(
        self, parent_states: Sequence[Integers], n_draws: int, rng: np.random.Generator
    ) -> Floats:
        """The pseudo-counts of some states of each parent, under coefficients from their posterior.

        The draws come first, and then the table's axes in reverse.
        """
        noise = rng.standard_normal((n_draws, len(self.coefficients)))
        parent_terms = [terms[:, states] for terms, states in zip(self.parent_terms, parent_states)]
        return self._counts_under(self.coefficients + noise @ self.covariance_root.T, parent_terms)

    def _counts_under(self, coefficients: Floats, parent_terms: Sequence[Floats]) -> Floats:
        n_draws = len(coefficients)
        n_level_terms, n_levels = self.level_terms.shape
        logits = coefficients[:, :n_levels, None].copy()  # (draw, level, parent configuration)
        start = n_levels
        for terms in parent_terms:
            stop = start + len(terms) * n_level_terms
            slopes = coefficients[:, start:stop].reshape(n_draws, len(terms), n_level_terms)
            effects = (slopes @ self.level_terms).transpose(0, 2, 1) @ terms
            logits = (effects[..., None] + logits[:, :, None]).reshape(n_draws, n_levels, -1)
            start = stop
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits, out=logits)
        odds /= odds.sum(axis=1, keepdims=True)
        counts = odds.take(self.level_of, axis=1)
        counts *= self.weight * self.shares[:, None]
        counts += self.weight * self.floor[:, None]
        return counts.reshape(n_draws, -1, *(terms.shape[1] for terms in reversed(parent_terms)))

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether parts that came from a file make a prior for a table of this shape."""
        if any(terms.ndim != 2 for terms in (*self.parent_terms, self.level_terms)):
            return False
        n_level_terms, n_levels = self.level_terms.shape
        n_coefficients = n_levels + n_level_terms * sum(map(len, self.parent_terms))
        return bool(
            tuple(terms.shape[1] for terms in self.parent_terms) == shape[:-1]
            and self.level_of.shape == self.shares.shape == self.floor.shape == shape[-1:]
            and self.coefficients.shape == (n_coefficients,)
            and self.covariance_root.shape == (n_coefficients, n_coefficients)
            and 0 <= self.level_of.min() <= self.level_of.max() < n_levels <= shape[-1]
            and 0 < self.weight < np.inf
            and self.shares.min() >= 0
            and self.floor.min() > 0
        )
