"""Scoring and searching when cells are missing: the two halves of structural EM."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.column import code_type
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.inference.elimination_kernels import DRAW
from pgm_bayes.learning.parameters.em import EmSettings, expected_statistics, run_em
from pgm_bayes.learning.parameters.tables import Prior, Structure, check_sizes, family_statistics
from pgm_bayes.learning.scoring.scorer import make_criterion, score_and_strengths
from pgm_bayes.model.network import Network
from pgm_bayes.structures.dags import Parents

# Nearly maximum likelihood, yet no row becomes impossible.
_PRIOR = Prior(alpha=1e-3)
_EM = EmSettings(max_iter=100, tol=1e-5, n_restarts=1)
# Small tables are completed several times over, which averages out the luck of the draw.
_COMPLETED_ROWS, _MOST_COPIES = 20_000, 16


class Expected(NamedTuple):
    """A graph fitted by EM, its score on the observed cells, and its arcs' strengths."""

    network: Network
    score: float
    strengths: list[list[float]]


def expected_score(counter: Counter, parents: Parents, name: str, ess: float) -> Expected:
    """Score a graph on incomplete rows, by Cheeseman and Stutz's approximation.

    That is the criterion on expected counts, less the part of their likelihood that was never
    observed. For "loglik", "aic" and "bic" it is the observed likelihood less the usual penalty.
    """
    dag = Structure(parents)
    check_sizes(counter.columns, [dag])
    network = run_em(counter, dag, family_statistics(counter, [dag])[0], _PRIOR, _EM)
    statistics, observed = expected_statistics(network, counter.data, counter.n_jobs)
    criterion = make_criterion(name, ess, counter.total, whole=False)
    parts, strengths = [observed], []
    for column, family, counts, table in zip(counter.columns, parents, statistics, network.tables):
        if not column.discrete:
            strengths.append([0.0] * len(family))
            continue
        own, losses = score_and_strengths(criterion, counts)
        parts += [own, -xlogy(counts, table).sum()]
        strengths.append(losses)
    return Expected(network, math.fsum(parts), strengths)


def draw_completions(
    counter: Counter, network: Network, rng: np.random.Generator
) -> tuple[Counter, int]:
    """A counter over copies of the rows, each missing cell drawn from its exact posterior."""
    copies = min(_MOST_COPIES, -(-_COMPLETED_ROWS // counter.data.n_rows))
    n_jobs = counter.n_jobs if counter.data.in_memory else 1
    draw = partial(_drawn, network, copies, int(rng.integers(2**62)), n_jobs)
    return Counter(counter.data.mapped(draw), counter.n_jobs), copies


def _drawn(
    network: Network, copies: int, seed: int, n_jobs: int | None, part: Encoded, number: int
) -> Encoded:
    rows = part.take(np.tile(np.arange(part.n_rows), copies))
    arrays = [
        array.astype(code_type(column.n_states)) if column.discrete else array
        for column, array in zip(rows.columns, rows.arrays)
    ]
    for block, answer, _ in network.run(rows, mode=DRAW, n_jobs=n_jobs, seed=seed + number):
        for column, array, codes in zip(rows.columns, arrays, answer.codes):
            if column.discrete:
                array[block] = codes
    return Encoded(rows.columns, tuple(arrays), rows.n_rows, rows.weights)
