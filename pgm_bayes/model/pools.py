"""Ways to pool the posteriors of networks whose joints cannot be compared."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.model.conditionals.base import LogValues
from pgm_bayes.runtime.arrays import Array, log, softmax

# No one member can rule a class out through its contrast.
CONTRAST_FLOOR = 0.03


class Pooling(NamedTuple):
    """P(class | row) ∝ (Σ weight × p) ^ sharpness × Π (p + CONTRAST_FLOOR) ^ contrast.

    Each p is a member's posterior to its power, rescaled. Contrasts sum to zero.
    """

    powers: list[float]
    weights: list[float]
    sharpness: float
    contrasts: list[float] | None = None


class Group(NamedTuple):
    """Networks of one kind, which answer as one. A single network has no `pooling`."""

    name: str
    weight: float
    power: float
    pooling: Pooling | None = None

    @property
    def member_weights(self) -> list[float]:
        """Each network's share of the whole model."""
        return [self.weight * own for own in (self.pooling.weights if self.pooling else [1.0])]


class Stacking(NamedTuple):
    """P(class | row) = temper(Σ weight × temper(a group's posterior, power), sharpness)."""

    groups: list[Group]
    prior: list[float]  # The classes' shares in training.
    sharpness: float
    # By node of the first group's network, a trained star: the variance of its effect on the
    # log-odds. A row that lacks a total variance v divides the star's weight by (1 + v)².
    variances: list[float]


def tempered(logs: Array, prior: Array, power: float) -> Array:
    """Posteriors from (class, row) logarithms, with the evidence but not the prior raised to a power."""
    log_prior = np.log(prior)[:, None]
    is_possible = logs.max(axis=0) > -np.inf
    return softmax(log_prior + np.where(is_possible, power * (logs - log_prior), 0.0))


def stacked(stacking: Stacking, joints: Iterable[LogValues], star_rows: Encoded) -> LogValues:
    """Log posteriors, with the star's ln P(row) as the offset. The rows have the star's columns."""
    joints = iter(joints)
    prior = np.array(stacking.prior)
    total: Any = 0.0
    evidence: Any = 0.0
    for at, group in enumerate(stacking.groups):
        own = itertools.islice(joints, len(group.member_weights))
        logs, offset = pooled(group.pooling, own) if group.pooling else next(own)
        weight: Any = group.weight
        if at == 0:
            evidence = offset + np.logaddexp.reduce(logs, axis=0)
            weight /= (1 + _lacking(stacking.variances, star_rows)) ** 2
        total = total + weight * tempered(logs, prior, group.power)
    return LogValues(log(tempered(log(total), prior, stacking.sharpness)), evidence)


def _lacking(variances: list[float], rows: Encoded) -> Array | float:
    holed = [at for at, variance in enumerate(variances) if variance and rows.has_holes[at]]
    return sum(variances[at] * ~rows.known(at) for at in holed)


def pooled(pooling: Pooling, joints: Iterable[LogValues]) -> LogValues:
    """Log posteriors, with the weighted mean of the members' ln P(row) as the offset."""
    total: Any = 0.0
    evidence: Any = 0.0
    log_contrast: Any = 0.0
    for at, (logs, offset) in enumerate(joints):
        top = logs.max(axis=0)
        top[top == -np.inf] = 0.0  # A member that finds a row impossible adds nothing to it.
        logs = logs - top
        weight = pooling.weights[at]
        evidence = evidence + weight * (offset + top + log(np.exp(logs).sum(axis=0)).clip(0))
        raised = np.exp(pooling.powers[at] * logs)
        sums = raised.sum(axis=0).clip(1)
        total = total + raised * (weight / sums)
        if pooling.contrasts:
            log_contrast = log_contrast + pooling.contrasts[at] * np.log(
                raised / sums + CONTRAST_FLOOR
            )
    total **= pooling.sharpness
    if pooling.contrasts:
        total *= np.exp(log_contrast - log_contrast.max(axis=0))
    return LogValues(log(total / total.sum(axis=0).clip(1e-300)), evidence)
