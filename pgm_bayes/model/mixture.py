"""Several networks over one class, answering as one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pgm_bayes.data.encoded import Encoded
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array, log
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import in_threads

# With more rows than this, threads share out the rows of one member, to hold memory down.
_FEW_ROWS = 8192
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


@dataclass
class Mixture:
    """The mean of its members' joint probabilities. The class is node 0 of every member.

    `gates` say, for each state of a member's super-parent, whether the member takes part in a row
    that has it. `fallback` answers the rows in which none does. With `pooling`, posteriors are pooled
    instead, since members that bin differently have joints that cannot be compared. `tallies` count the
    class and each attribute beside every column, for a tree that is to be chosen again.
    """

    networks: Sequence[Network]
    gates: Sequence[Array] | None = None
    fallback: Network | None = None
    pooling: Pooling | None = None
    tallies: Sequence[Array] | None = None

    def log_joint(self, data: Encoded, n_jobs: int | None = None) -> tuple[Array, Any]:
        """log P(class, row), as (class, row) relative values and a shift a row."""
        if len(self.networks) == 1 and self.gates is None and self.pooling is None:
            return self.networks[0].log_joint(data, 0, n_jobs)
        total = np.full((self.networks[0].columns[0].n_states, data.n_rows), -np.inf)
        n_members = np.zeros(data.n_rows)
        members = range(len(self.networks))
        answers = in_threads(
            lambda member: self.networks[member].log_joint(data, 0, n_jobs),
            members,
            n_jobs if data.n_rows <= _FEW_ROWS else 1,
        )
        if self.pooling is not None:
            return pooled(self.pooling, progress(answers, "Members", len(members)))
        shift: Any = 0.0
        for member, (logs, own_shift) in enumerate(progress(answers, "Members", len(members))):
            shift = own_shift if member == 0 else shift
            active = self._active(member, data)
            np.logaddexp(total, logs + (own_shift - shift), out=total, where=active)
            n_members += active
        total -= np.log(np.maximum(n_members, 1))
        if self.fallback is not None and len(rows := np.flatnonzero(n_members == 0)):
            logs, own_shift = self.fallback.log_joint(data.take(rows), 0, n_jobs)
            total[:, rows] = logs + (own_shift - np.broadcast_to(shift, data.n_rows)[rows])
        return total, shift

    def _active(self, member: int, data: Encoded) -> Any:
        network = self.networks[member]
        if self.gates is None or network.super_parent is None:
            return True
        (codes,) = data.select([network.columns[network.super_parent]]).arrays
        return np.append(self.gates[member], False)[codes]


def networks_in(source: Any) -> list[Any]:
    """A classifier's networks, or anything else by itself."""
    return source.networks_ if hasattr(type(source), "networks_") else [source]  # type: ignore[no-any-return]


def pooled(pooling: Pooling, answers: Iterable[tuple[Array, Any]]) -> tuple[Array, Any]:
    """Log posteriors, and as the shift the weighted mean of the members' log P(row)."""
    total: Any = 0.0
    evidence: Any = 0.0
    tilt: Any = 0.0
    for at, (logs, shift) in enumerate(answers):
        top = logs.max(axis=0)
        top[top == -np.inf] = 0.0  # A member that finds a row impossible has no say in it.
        logs, weight = logs - top, pooling.weights[at]
        evidence = evidence + weight * (shift + top + log(np.exp(logs).sum(axis=0)).clip(0))
        tempered = np.exp(pooling.powers[at] * logs)
        sums = tempered.sum(axis=0).clip(1)
        total = total + tempered * (weight / sums)
        if pooling.contrasts:
            tilt = tilt + pooling.contrasts[at] * np.log(tempered / sums + CONTRAST_FLOOR)
    total **= pooling.sharpness
    if pooling.contrasts:
        total *= np.exp(tilt - tilt.max(axis=0))
    return log(total / total.sum(axis=0).clip(1e-300)), evidence
