"""Forward sampling, likelihood weighting and Gibbs sampling, over the engine's own tables."""

import math
from typing import NamedTuple

import numpy as np

from pgm_bayes.errors import ImpossibleEvidenceError, TooLargeError
from pgm_bayes.inference.elimination import Engine, Soft
from pgm_bayes.inference.factors import flat_rows, lay_out
from pgm_bayes.inference.planning import needed_factors
from pgm_bayes.kernels.sampling import gibbs_sweeps, sample_forward
from pgm_bayes.runtime.arrays import MISSING, Array, Codes, Floats, Integers, Scope, flatten
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import row_blocks

GIBBS_CHAINS = 32
MAX_JOINT_CELLS = 2**20
_BLOCK_CELLS = 2**20


class Estimate(NamedTuple):
    """A sampled posterior."""

    probabilities: Floats
    errors: Floats
    effective_size: float


def forward_sample(engine: Engine, n_rows: int, rng: np.random.Generator) -> Codes:
    """Draw (variable, row) codes from the joint."""
    sampler = Sampler(engine, engine.unobserved, {}, None)
    codes = np.empty((len(engine.cards), n_rows), np.uint16)
    for block in progress(sampler.blocks(n_rows), "Sampling"):
        codes[:, block] = sampler.weighted(block.stop - block.start, rng)[0].T
    return codes


class Sampler:
    """Samples under one row of evidence. With targets, variables barren for them are left out."""

    def __init__(self, engine: Engine, codes: Codes, soft: Soft, targets: Scope | None) -> None:
        self.engine = engine
        self.given = codes[:, 0].copy()
        self.targets = targets or ()
        self.n_cells = engine.cells(self.targets)
        if self.n_cells > MAX_JOINT_CELLS:
            raise TooLargeError(
                f"The targets have over {MAX_JOINT_CELLS:,} joint states. Ask about fewer."
            )
        self.layout = lay_out(engine.cards, engine.families, list(soft), 1)
        soft_values = [flat_rows(tables)[0] for tables in soft.values()]
        self.pool = np.concatenate([engine.values, *soft_values])
        self.factors = needed_factors(self.layout, codes, targets)[::-1].copy()
        self.scopes = [*engine.families, *soft]
        children = self.layout.child[self.factors]
        self.free = children[(children >= 0) & (self.given[children] == MISSING)]

    def blocks(self, n_samples: int) -> list[slice]:
        """Runs of samples that are small enough to hold, and to interrupt."""
        return row_blocks(n_samples, _BLOCK_CELLS // len(self.given))

    def weighted(self, n: int, rng: np.random.Generator) -> tuple[Codes, Floats]:
        """Draw (sample, variable) states with the evidence held fixed, and their log weights."""
        states, weights = np.tile(self.given, (n, 1)), np.zeros(n)
        uniforms = rng.random((n, len(self.factors)))
        sums = np.empty(self.layout.cards.max())
        sample_forward(self.layout, self.pool, self.factors, states, weights, uniforms, sums)
        return states, weights

    def deterministic_nodes(self) -> list[int]:
        """The variables whose tables hold a zero that the free variables can reach."""
        tables = self.engine.tables(self.engine.values)
        nodes = []
        for factor in self.factors[self.factors < len(tables)]:
            family = self.scopes[factor]
            picked = tuple(
                slice(None) if self.given[variable] == MISSING else self.given[variable]
                for variable in family
            )
            reachable = tables[factor][picked]
            if reachable.ndim > 1 and reachable.min() == -np.inf:
                nodes.append(family[-1])
        return nodes

    def likelihood_weighting(self, n_samples: int, rng: np.random.Generator) -> Estimate:
        """Weigh forward samples by the evidence. The error is that of a ratio estimator."""
        sums, squares = np.zeros(self.n_cells), np.zeros(self.n_cells)
        top = -np.inf
        for block in progress(self.blocks(n_samples), "Sampling"):
            states, logs = self.weighted(block.stop - block.start, rng)
            if logs.max() > -np.inf:
                rescale = math.exp(min(0.0, top - logs.max()))
                top = max(top, logs.max())
                cells, weights = self._cells(states), np.exp(logs - top)
                sums = sums * rescale + np.bincount(cells, weights, self.n_cells)
                squares = squares * rescale**2 + np.bincount(cells, weights**2, self.n_cells)
        if top == -np.inf:
            raise nothing_fits(n_samples)
        return ratio_estimate(sums, squares)

    def gibbs(self, n_samples: int, rng: np.random.Generator) -> Estimate:
        """Run independent chains. The error comes from how much their answers differ."""
        touching: list[list[int]] = [[] for _ in self.given]
        for factor in self.factors.tolist():
            for variable in self.scopes[factor]:
                touching[variable].append(factor)
        bounds, neighbours = flatten([tuple(factors) for factors in touching])
        length = -(-n_samples // GIBBS_CHAINS)
        burn_in = max(200, length // 4)
        layout, pool = self.layout, self.pool
        sums = np.empty(layout.cards.max())
        means = np.zeros((GIBBS_CHAINS, self.n_cells))
        for state, counts in progress(zip(self._starts(rng), means), "Sampling", GIBBS_CHAINS):
            for block in self.blocks(burn_in + length):
                uniforms = rng.random((block.stop - block.start, len(self.free)))
                states = np.empty((len(uniforms), len(state)), np.uint16)
                gibbs_sweeps(
                    layout, pool, bounds, neighbours, self.free, state, states, uniforms, sums
                )
                kept = states[max(0, burn_in - block.start) :]
                counts += np.bincount(self._cells(kept), minlength=self.n_cells) / length
        p, variance = means.mean(axis=0), means.var(axis=0, ddof=1) / GIBBS_CHAINS
        sizes = (p * (1 - p))[variance > 0] / variance[variance > 0]
        size = float(sizes.min(initial=length * GIBBS_CHAINS))
        return Estimate(p, _errors(variance, size), size)

    def _starts(self, rng: np.random.Generator) -> Codes:
        """A possible state per chain, drawn from its own batch in proportion to the weights."""
        batch = max(1, min(256, _BLOCK_CELLS // len(self.given)))
        starts = []
        for _ in range(20 * GIBBS_CHAINS):
            states, logs = self.weighted(batch, rng)
            if logs.max() > -np.inf:
                starts.append(states[np.argmax(logs + rng.gumbel(size=batch))])
            if len(starts) == GIBBS_CHAINS:
                break
        if not starts:
            raise nothing_fits(20 * GIBBS_CHAINS * batch)
        return np.resize(starts, (GIBBS_CHAINS, len(self.given)))

    def _cells(self, states: Codes) -> Integers:
        targets = list(self.targets)
        return np.ravel_multi_index(tuple(states[:, targets].T), self.layout.cards[targets])  # type: ignore[return-value]


def ratio_estimate(sums: Array, squares: Array) -> Estimate:
    """The posterior from each cell's sum of weights, and its error from the sums of their squares."""
    p = sums / sums.sum()
    size = float(sums.sum() ** 2 / squares.sum())  # Kish's effective sample size.
    variance = (squares * (1 - p) ** 2 + (squares.sum() - squares) * p**2) / sums.sum() ** 2
    return Estimate(p, _errors(variance, size), size)


def _errors(variance: Floats, effective_size: float) -> Floats:
    """A state that was never drawn is not thereby known exactly: one draw is the least error."""
    return np.maximum(np.sqrt(np.maximum(variance, 0)), min(0.5, 1 / effective_size))  # type: ignore[no-any-return]


def nothing_fits(n_samples: int) -> ImpossibleEvidenceError:
    """The error for evidence that every sample contradicts."""
    return ImpossibleEvidenceError(
        f"None of {n_samples:,} samples agrees with the evidence: it has probability zero, or too "
        "little for sampling. Raise n_samples, or use method='exact'."
    )
