"""Exact answers about one case, by elimination. `Network` documents each question."""

import math
from collections.abc import Hashable

import numpy as np
import pandas as pd

from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.inference.elimination import EXPECTED_COUNTS, MAX, SUM, Answer, plan_bytes
from pgm_bayes.model.core import Core
from pgm_bayes.model.evidence.conditioning import Conditioned
from pgm_bayes.model.evidence.labelled import Evidence, Given, impossible, read_evidence
from pgm_bayes.model.posteriors import moments_series
from pgm_bayes.model.stand_in import Presence, Shares, StandIn
from pgm_bayes.runtime.arrays import MISSING, Floats, Scope

_MOST_TEMPLATES, _MOST_TEMPLATE_CELLS = 4096, 256


class DiscretePosteriors:
    """Joint posteriors of a network's discrete nodes.

    Copying a Series that wraps our own buffer takes half the time of making one, and on a small
    network that is much of a query. So one such template is kept for each set of targets.
    """

    def __init__(self, network: Core, stand_in: StandIn | None = None) -> None:
        self._stand_in = stand_in
        self._network = network
        self._templates: dict[Scope, tuple[Floats, pd.Series]] = {}

    def of(self, targets: Scope, given: Given) -> pd.Series:
        """P(targets | given), by joint state."""
        network = self._network
        evidence = read_evidence(network, given, targets)
        soft = evidence.conditioned(network).soft if network.continuous else evidence.masks
        logs = network.engine.run_one(evidence.codes, soft, targets)
        if self._stand_in is not None:
            logs = _with_stand_in(logs, self._stand_in, evidence)
        largest = logs[logs.argmax()]  # On a few numbers, several times faster than max.
        if largest == -np.inf:
            raise impossible(given)
        weights = np.exp(logs - largest)
        # A template is taken out while it is in use, so that no two threads share one.
        template = self._templates.pop(targets, None)
        buffer, series = template or self._new_template(targets)
        np.divide(weights, math.fsum(weights.tolist()), buffer)
        posterior = series.copy()
        if len(buffer) <= _MOST_TEMPLATE_CELLS and len(self._templates) < _MOST_TEMPLATES:
            self._templates[targets] = buffer, series
        return posterior

    def _new_template(self, targets: Scope) -> tuple[Floats, pd.Series]:
        index = self._network.settings(targets)
        buffer = np.empty(len(index))
        return buffer, pd.Series(buffer, index, name="probability", copy=False)


def _with_stand_in(trained: Floats, stand_in: StandIn, evidence: Evidence) -> Floats:
    """A trained network's log joint of the class, as a classifier would blend it.

    An attribute that is only known to lie in a set of states counts as known, and as lacking.
    """
    counted = stand_in.core.engine.run_one(evidence.codes, evidence.masks, (0,))
    codes = evidence.codes.astype(int)
    codes[codes == MISSING] = -1
    presence = Presence.of(Encoded(tuple(stand_in.columns), tuple(codes), 1))
    presence.is_known[[node - 1 for (node,) in evidence.masks if node]] = True
    shares = Shares.of(presence, stand_in.reliance, stand_in.redundancy)
    return shares.blend(trained[:, None], counted[:, None], stand_in.log_prior)[:, 0]


def continuous_posterior(network: Core, target: int, given: Given) -> pd.Series:
    """A continuous node's posterior mean and deviation."""
    evidence = read_evidence(network, given, (target,)).conditioned(network, [target])
    answer = run_if_possible(network, evidence, EXPECTED_COUNTS, given)
    moments = evidence.moments(evidence.weighted(answer))
    return moments_series(network.columns[target], moments[target])


def all_marginals(network: Core, given: Given) -> dict[Hashable, pd.Series]:
    """Every node's posterior. A discrete node's is its family's, summed over the parents."""
    evidence = read_evidence(network, given).conditioned(network, network.continuous)
    answer = run_if_possible(network, evidence, EXPECTED_COUNTS, given)
    marginals = {}
    for family, mass in zip(network.engine.families, network.engine.tables(answer.mass)):
        node = family[-1]
        weights = mass.sum(axis=tuple(range(mass.ndim - 1)))
        states = network.settings((node,))
        marginals[node] = pd.Series(weights / weights.sum(), states, name="probability")
    for node, moments in evidence.moments(evidence.weighted(answer)).items():
        marginals[node] = moments_series(network.columns[node], moments)
    return {column.name: marginals[node] for node, column in enumerate(network.columns)}


def most_probable_values(network: Core, given: Given) -> dict[Hashable, Hashable]:
    """The unobserved nodes' jointly most probable states, and the means under those."""
    evidence = read_evidence(network, given)
    conditioned = evidence.conditioned(network, network.continuous)
    codes = run_if_possible(network, conditioned, MAX, given).codes
    moments = conditioned.given_codes(codes)
    values: dict[Hashable, Hashable] = {}
    for node, column in enumerate(network.columns):
        if evidence.codes[node, 0] != MISSING or node in evidence.numbers:
            continue
        if node in moments:
            values[column.name] = moments[node].mean.item()
        else:
            values[column.name] = column.states[codes[node, 0]]
    return values


def log_probability(network: Core, given: Given) -> float:
    """ln P(evidence): a density, if the evidence has a continuous node."""
    evidence = read_evidence(network, given).conditioned(network)
    answer = network.engine.run(evidence.cells.codes, evidence.soft)
    return float((answer.logs[0] + evidence.offset)[0])


def elimination_cost(network: Core, asked: Scope, given: Given) -> pd.Series:
    """The plan for the posterior of some nodes; or with none, for all the marginals."""
    wanted = [node for node in asked if node in network.continuous] if asked else network.continuous
    # A continuous node's posterior comes from its block's expected counts, and is no target.
    targets = () if wanted else asked
    mode = SUM if targets else EXPECTED_COUNTS
    evidence = read_evidence(network, given, targets).conditioned(network, wanted)
    plan = network.engine.plan(evidence.cells.codes, evidence.soft, targets, mode)
    cost = {
        "width": plan.width,
        "memory": int(plan_bytes(plan, mode, network.engine.cells(targets))),
        "products": int(plan.work),
        "order": [network.columns[node].name for node in plan.order],
    }
    return pd.Series(cost, dtype=object)


def run_if_possible(network: Core, evidence: Conditioned, mode: int, given: Given) -> Answer:
    """Run the engine on one row, and refuse evidence of probability zero."""
    answer = network.engine.run(evidence.cells.codes, evidence.soft, mode=mode)
    if answer.logs[0, 0] == -np.inf:
        raise impossible(given)
    return answer
