"""Expectation-maximisation: the engine's backward run, then the ordinary fitter, in turn."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.moments import Moments, merge_statistics
from pgm_bayes.errors import check_number, warn
from pgm_bayes.inference.elimination_kernels import EXPECTED_COUNTS
from pgm_bayes.learning.parameters.tables import Prior, Structure, family_statistics, fit_tables
from pgm_bayes.model.core import Recipe, em_trace
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array, generator
from pgm_bayes.runtime.progress import progress


@dataclass(frozen=True)
class EmSettings:
    """When EM stops, and how it starts where a node is never observed."""

    max_iter: int = 500
    tol: float = 1e-6
    n_restarts: int = 5
    random_state: Any = 0

    def __post_init__(self) -> None:
        check_number("max_iter", self.max_iter, 1, whole=True)
        check_number("tol", self.tol)
        check_number("n_restarts", self.n_restarts, 1, whole=True)


def fit_dags(
    counter: Counter, dags: Sequence[Structure], prior: Prior, em: EmSettings | None
) -> list[Network]:
    """Fit structures: by EM where that is asked for and a discrete cell is missing."""
    networks = []
    for dag, statistics in progress(
        zip(dags, family_statistics(counter, dags)), "Fitting", len(dags)
    ):
        if em is None or not counter.lacks_codes:
            network = fit_tables(counter.columns, dag, statistics, prior)
        else:
            # EM's objective is that of Laplace's prior. Other smoothing comes after it.
            found = run_em(counter, dag, statistics, replace(prior, smoothing="laplace"), em)
            network = found
            if prior.smoothing != "laplace":
                network = fit_tables(counter.columns, dag, found.statistics or (), prior)
                network.em_trace = found.em_trace
        network.recipe = Recipe(prior.alpha, prior.smoothing, dag.joint_root, not counter.whole)
        networks.append(network)
    return networks


def warn_if_unconverged(networks: Iterable[Network]) -> None:
    """One warning for all the networks whose EM ran out of iterations."""
    traces = [network.em_trace for network in networks if network.em_trace is not None]
    if stopped := [trace for trace in traces if not trace.attrs["converged"]]:
        warn(f"EM has not converged after {len(stopped[0])} iterations. Raise max_iter or tol.")


def run_em(
    counter: Counter, dag: Structure, statistics: list[Any], prior: Prior, em: EmSettings
) -> Network:
    """Climb from the available-case tables, or from several random ones if a node is hidden."""
    columns = counter.columns
    # A zero would stay zero for ever, so the start is smoothed even where the result is not.
    start = fit_tables(columns, dag, statistics, replace(prior, alpha=prior.alpha or 1.0))
    unseen = [
        at
        for at, (column, counts) in enumerate(zip(columns, statistics))
        if column.discrete and column.n_states > 1 and not counts[..., : column.n_states].any()
    ]
    if not unseen:
        return _climb(counter, dag, start, prior, em)
    rng = generator(em.random_state)
    starts = (_random_start(counter, start, unseen, rng) for _ in range(em.n_restarts))
    climbs = (_climb(counter, dag, each, prior, em) for each in starts)
    return max(progress(climbs, "EM restarts", em.n_restarts), key=_final_objective)


def _final_objective(network: Network) -> float:
    return -np.inf if network.em_trace is None else float(network.em_trace.iloc[-1])


def _random_start(
    counter: Counter, start: Network, unseen: list[int], rng: np.random.Generator
) -> Network:
    """Tell the states of hidden nodes apart: EM never leaves a point where they are alike."""
    tables = list(start.tables)
    for at, (family, table) in enumerate(zip(start.parents, start.tables)):
        if not {*family, at}.intersection(unseen):
            continue
        if start.columns[at].discrete:
            spread = 10.0 if at in unseen and not family else 2.0
            tables[at] = rng.dirichlet(np.full(table.shape[-1], spread), table.shape[:-1])
        else:
            weight, mean, root = counter.moments([(at,)])[0]
            deviation = np.full(table.shape[:-1], root / np.sqrt(weight) if root > 0 else 1.0)
            tables[at] = np.stack([rng.normal(mean, deviation), deviation], axis=-1)
    return Network(start.columns, start.parents, tables)


def _climb(
    counter: Counter, dag: Structure, network: Network, prior: Prior, em: EmSettings
) -> Network:
    statistics, _ = expected_statistics(network, counter.data, counter.n_jobs)
    trace: list[float] = []
    converged = False
    for iteration in progress(range(em.max_iter), "EM"):
        previous, network = network, fit_tables(counter.columns, dag, statistics, prior)
        for leaf in network.leaves if iteration else ():
            # Too light a cell has no best variance. Leaving it alone keeps the objective rising.
            light = statistics[leaf].weight <= prior.ddof
            network.tables[leaf][light] = previous.tables[leaf][light]
        statistics, likelihood = expected_statistics(network, counter.data, counter.n_jobs)
        trace.append(likelihood + _log_prior(network, dag, prior))
        if converged := iteration > 0 and trace[-1] - trace[-2] <= em.tol * counter.total:
            break
    network.em_trace = em_trace(trace, converged)
    return network


def _log_prior(network: Network, dag: Structure, prior: Prior) -> float:
    """The log density, less a constant, of the prior whose mode the fitter finds."""
    total = 0.0
    for at, alpha in enumerate(dag.pseudo_counts(network.columns, prior)):
        if not network.columns[at].discrete:
            total += prior.ddof * np.log(network.tables[at][..., 1]).sum()
        elif alpha:
            total += alpha * np.log(network.tables[at]).sum()
    return float(total)


def expected_statistics(
    network: Network, data: Encoded, n_jobs: int | None = None
) -> tuple[list[Any], float]:
    """The E-step: each node's expected statistics, and the log-likelihood of the rows."""
    work = partial(_expect, network, n_jobs if data.in_memory else 1)
    *statistics, likelihood = data.reduced(work, merge_statistics)
    return statistics, likelihood


def _expect(network: Network, n_jobs: int | None, data: Encoded) -> list[Any]:
    engine = network.engine
    statistics: list[Any] = [None] * len(network.columns)
    for leaf in network.leaves:
        statistics[leaf] = Moments(*np.zeros((3, *network.tables[leaf].shape[:-1])))
    scopes = list(dict.fromkeys(network.parents[leaf] for leaf in network.leaves))
    mass, likelihood = np.zeros(len(engine.values)), 0.0
    for block, answer, shift in network.run(data, mode=EXPECTED_COUNTS, n_jobs=n_jobs):
        mass += answer.mass
        logs = answer.logs[0] + shift
        likelihood += float((logs if data.weights is None else logs * data.weights[block]).sum())
        for leaf in network.leaves:
            posterior = answer.soft_mass[scopes.index(network.parents[leaf])]
            part = _leaf_moments(data.arrays[leaf][block], posterior)
            statistics[leaf] = statistics[leaf].merged(part)
    for family, counts in zip(engine.families, engine.tables(mass)):
        statistics[family[-1]] = np.ascontiguousarray(counts)
    return [*statistics, likelihood]


def _leaf_moments(values: Array, posterior: Array) -> Moments:
    """Each known value counts in every setting of its parents, by that setting's posterior."""
    known, size = ~np.isnan(values), posterior[0].size
    cells = np.tile(np.arange(size), np.count_nonzero(known))
    return Moments.of(
        np.repeat(values[known], size), posterior[known].ravel(), cells, posterior.shape[1:]
    )
