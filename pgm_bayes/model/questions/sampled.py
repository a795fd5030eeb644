"""Posteriors by sampling, for networks that are too wide for elimination; and rows drawn exactly."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.errors import PgmBayesError, check_number, listed, warn
from pgm_bayes.inference import sampling
from pgm_bayes.model.conditionals.base import Cells, Normal
from pgm_bayes.model.core import Core
from pgm_bayes.model.evidence.conditioning import Conditioned
from pgm_bayes.model.evidence.labelled import Evidence, Given, impossible, read_evidence
from pgm_bayes.model.posteriors import moments_series
from pgm_bayes.runtime.arrays import Scope, generator, softmax
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import row_blocks

_BATCH_CELLS = 2**22


def sampled_posterior(
    network: Core,
    targets: Scope,
    evidence: Evidence,
    method: str,
    n_samples: int,
    random_state: Any,
) -> pd.Series:
    """`Network.query` by a sampler."""
    check_number("n_samples", n_samples, 1, whole=True)
    rng = generator(random_state)
    column = network.columns[targets[0]]
    if method == "gibbs" and not column.discrete:
        raise PgmBayesError(
            "Gibbs sampling takes discrete targets. Use method='likelihood_weighting'."
        )
    if method == "gibbs" or (column.discrete and not network.is_linear):
        sampler = sampling.Sampler(
            network.engine, evidence.codes, evidence.conditioned(network).soft, targets
        )
        if method == "gibbs" and (traps := sampler.deterministic_nodes()):
            warn(
                f"The tables of {listed(network.columns[at].name for at in traps)} hold zeros, which "
                "can trap Gibbs sampling in part of the space. Prefer 'likelihood_weighting'."
            )
        estimate = (sampler.gibbs if method == "gibbs" else sampler.likelihood_weighting)(
            int(n_samples), rng
        )
    else:
        estimate = _collapsed(network, targets, evidence, int(n_samples), rng)
    if estimate.effective_size < min(50, n_samples / 10):
        warn(
            f"The {n_samples:,} samples are worth about {estimate.effective_size:.0f}, too few "
            "to trust the answer or its standard error. Raise n_samples."
        )
    if column.discrete:
        result = pd.Series(estimate.probabilities, network.settings(targets), name="probability")
    else:
        result = moments_series(column, Normal(*estimate.probabilities))
    result.attrs["standard_error"] = dict(zip(result.index, estimate.errors.tolist()))
    result.attrs["effective_sample_size"] = estimate.effective_size
    return result


def _collapsed(
    network: Core,
    targets: Scope,
    evidence: Evidence,
    n_samples: int,
    rng: np.random.Generator,
) -> sampling.Estimate:
    """Likelihood weighting of the discrete nodes alone. Given those, the continuous ones are exact."""
    wanted = [at for at in targets if at in network.continuous]
    blocks = evidence.blocks(
        network, np.array([column.discrete for column in network.columns]), wanted
    )
    sampler = sampling.Sampler(network.engine, evidence.codes, evidence.masks, None)
    logs, outcomes = [], []
    for batch in progress(sampler.blocks(n_samples), "Sampling"):
        states, log_weights = sampler.weighted(batch.stop - batch.start, rng)
        codes = np.ascontiguousarray(states.T)
        conditioned = Conditioned.of(evidence.cells(codes), blocks)
        for scope, tables in conditioned.soft.items():
            log_weights += tables[(np.arange(len(states)), *codes[list(scope)])]
        logs.append(log_weights + conditioned.offset)
        outcomes.append(
            conditioned.given_codes(codes)[wanted[0]] if wanted else codes[list(targets)]
        )
    log_weights, outcome = np.concatenate(logs), np.concatenate(outcomes, axis=1)
    if log_weights.max() == -np.inf:
        raise sampling.nothing_fits(n_samples)
    weights = softmax(log_weights)
    if not wanted:
        cards = network.engine.cards[list(targets)]
        cells = np.ravel_multi_index(tuple(outcome), cards)
        sums, squares = (np.bincount(cells, weights**power, cards.prod()) for power in (1, 2))
        return sampling.ratio_estimate(sums, squares)
    gaps = outcome[0] - weights @ outcome[0]
    variances = outcome[1] ** 2 + gaps**2
    deviation = math.sqrt(weights @ variances)
    of_variance = np.linalg.norm(weights * (variances - deviation**2))
    errors = np.array([np.linalg.norm(weights * gaps), deviation and of_variance / (2 * deviation)])
    return sampling.Estimate(
        np.array([weights @ outcome[0], deviation]), errors, 1 / (weights @ weights)
    )


def drawn_cells(network: Core, given: Given, n_rows: int, rng: np.random.Generator) -> Cells:
    """Rows from the joint, or from the exact posterior under some evidence."""
    evidence = read_evidence(network, given)
    if given is None or not len(given):
        codes = sampling.forward_sample(network.engine, n_rows, rng)
    else:
        soft = evidence.conditioned(network).soft
        codes = np.empty((len(network.columns), n_rows), np.uint16)
        batches = row_blocks(n_rows, _BATCH_CELLS // len(codes)) or [slice(0, 0)]
        for batch in progress(batches, "Sampling", len(batches)):
            drawn = network.engine.draws(
                evidence.codes, soft, max(1, batch.stop - batch.start), rng
            )
            if drawn is None:
                raise impossible(given)
            codes[:, batch] = drawn
    if not network.continuous:
        return Cells(codes, np.empty((0, 0)))
    cells = evidence.cells(codes)
    has_state = np.array([column.discrete for column in network.columns])
    for block in evidence.blocks(network, has_state, network.continuous):
        block.draw(cells, rng)
    return cells
