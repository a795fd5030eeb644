"""What each unobserved node would tell about a target: I(T; X) = Σₜ P(t)·KL(P(X | t) ‖ P(X))."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from pgm_bayes.errors import warn
from pgm_bayes.inference.elimination import EXPECTED_COUNTS
from pgm_bayes.model.core import Core
from pgm_bayes.model.evidence.labelled import Evidence, Given, impossible, read_evidence
from pgm_bayes.model.questions.densities import NormalMixture, mixtures_in
from pgm_bayes.model.questions.sensitivity import with_state
from pgm_bayes.runtime.arrays import MISSING, Floats, Integers
from pgm_bayes.runtime.progress import progress

# A normal is integrated over these many deviations from its mean, by the trapezoid rule.
_POINTS = np.linspace(-7, 7, 113)
_WEIGHTS = np.exp(-(_POINTS**2) / 2) / np.exp(-(_POINTS**2) / 2).sum()
_MOST_TARGET_POINTS = 1000


class _Posterior(NamedTuple):
    states: Floats  # Of all nodes, one after another.
    mixtures: dict[int, NormalMixture]


def ranked_information(network: Core, target: int, given: Given) -> tuple[Integers, Floats]:
    """The other nodes whose values are not known, the most telling first; and their information."""
    evidence = read_evidence(network, given, (target,))
    nats = _information_about(network, evidence, target)
    if nats is None:
        raise impossible(given)
    is_candidate = evidence.codes[:, 0] == MISSING
    is_candidate[[target, *evidence.numbers]] = False
    nodes = np.flatnonzero(is_candidate)
    # Rounding keeps nodes that tie in their own order.
    nodes = nodes[np.argsort(-nats[nodes].round(12), kind="stable")]
    return nodes, nats[nodes]


def _information_about(network: Core, evidence: Evidence, target: int) -> Floats | None:
    """The mutual information with every node, by number; None if the evidence is impossible."""
    engine = network.engine
    first_slot = np.cumsum([0, *engine.cards])
    slot = np.empty(len(engine.values), np.intp)
    for family, table_slots in zip(engine.families, engine.tables(slot)):
        table_slots[...] = np.arange(first_slot[family[-1]], first_slot[family[-1] + 1])

    def posterior(known: Evidence) -> _Posterior | None:
        conditioned = known.conditioned(network, network.continuous)
        answer = engine.run(conditioned.cells.codes, conditioned.soft, mode=EXPECTED_COUNTS)
        if answer.logs[0, 0] == -np.inf:
            return None
        mixtures = mixtures_in(conditioned, answer)
        varied = {node: mixture for node, mixture in mixtures.items() if mixture.deviations.all()}
        shares = np.bincount(slot, answer.mass, first_slot[-1])
        return _Posterior(np.asarray(shares, float), varied)

    if (before := posterior(evidence)) is None:
        return None
    if not all(mixture.is_exact for mixture in before.mixtures.values()):
        warn(
            "The information of some continuous nodes is approximate: one normal stands for their posterior."
        )
    nats = np.zeros(len(network.columns))
    shares = before.states[first_slot[target] : first_slot[target + 1]]
    outcomes = list(_outcomes(evidence, target, shares, before.mixtures.get(target)))
    for share, known in progress(outcomes, "Information", len(outcomes)):
        if (after := posterior(known)) is not None:
            gains = scipy.special.rel_entr(after.states, np.maximum(before.states, 1e-300))
            nats += share * np.add.reduceat(gains, first_slot[:-1])
            for node in after.mixtures.keys() & before.mixtures.keys() - {target}:
                points, weights = _quadrature(after.mixtures[node])
                log_after = after.mixtures[node].log_density(points)
                log_before = before.mixtures[node].log_density(points)
                nats[node] += share * (weights @ (log_after - log_before))
    return np.where(nats > 1e-14, nats, 0.0)


def _outcomes(
    evidence: Evidence, target: int, shares: Floats, mixture: NormalMixture | None
) -> Iterator[tuple[float, Evidence]]:
    """What the target could turn out to be, with the probability of each."""
    if mixture is None:
        for code in np.flatnonzero(shares).tolist():
            yield (
                shares[code],
                evidence._replace(masks=with_state(evidence.masks, target, len(shares), code)),
            )
        return
    points, weights = _quadrature(mixture)
    if len(points) > _MOST_TARGET_POINTS:  # Evenly spaced quantiles serve instead.
        order = np.argsort(points)
        wanted = (np.arange(_MOST_TARGET_POINTS) + 0.5) / _MOST_TARGET_POINTS
        points = points[order][
            np.searchsorted(weights[order].cumsum(), wanted).clip(max=len(order) - 1)
        ]
        weights = np.full(len(points), 1 / len(points))
    others = {node: ends for node, ends in evidence.intervals.items() if node != target}
    for point, weight in zip(points.tolist(), weights.tolist()):
        yield (
            weight,
            evidence._replace(numbers=evidence.numbers | {target: point}, intervals=others),
        )


def _quadrature(mixture: NormalMixture) -> tuple[Floats, Floats]:
    points = mixture.means[:, None] + mixture.deviations[:, None] * _POINTS
    return points.ravel(), np.outer(mixture.weights, _WEIGHTS).ravel()
