"""Several networks over one class, answering as one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgm_bayes.counting.cross_products import CrossProducts
from pgm_bayes.counting.packed_tallies import PackedTallies
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.data.weights import WeightTotal
from pgm_bayes.model.conditionals.base import LogValues
from pgm_bayes.model.network import Network
from pgm_bayes.model.pools import Pooling, Stacking, pooled, stacked
from pgm_bayes.runtime.arrays import Array, log
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import in_threads

# With more rows than this, threads share out the rows of one member, to hold memory down.
_FEW_ROWS = 8192


@dataclass
class Mixture:
    """The mean of its members' joint probabilities. The class is node 0 of every member.

    `gates` say, for each state of a member's super-parent, whether the member takes part in a row
    that has it. `fallback` answers the rows in which none does. With `pooling`, posteriors are pooled
    instead, since members that bin differently have joints that cannot be compared. `tallies` count the
    class and each attribute beside every column, for a tree that is to be chosen again;
    `cross_products` serve linear attributes likewise, as `pair_regressions` lists them. `given` is
    the total of the sample weights, if there were any, so that more rows can be put on their scale.
    """

    networks: Sequence[Network]
    gates: Sequence[Array] | None = None
    fallback: Network | None = None
    pooling: Pooling | None = None
    tallies: Sequence[Array] | None = None
    given: WeightTotal | None = None
    cross_products: Sequence[CrossProducts] | None = None
    stacking: Stacking | None = None  # Pools groups of networks, in place of `pooling`.
    class_factors: Array | None = None  # Multiply the classes' joints, for another prior.

    @property
    def weights(self) -> Array:
        """How much each network counts. The weights sum to one."""
        if self.stacking is not None:
            return np.concatenate([group.member_weights for group in self.stacking.groups])
        n_networks = len(self.networks)
        return np.array(self.pooling.weights if self.pooling else [1 / n_networks] * n_networks)

    @property
    def is_star(self) -> bool:
        """Whether this is one network, in which each attribute adds its own evidence."""
        network, *others = self.networks
        is_plain = not (others or self.gates or self.pooling or self.stacking)
        return is_plain and all(family in ((), (0,)) for family in network.parents)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"tallies": self.tallies and PackedTallies.of(self.tallies)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(state["tallies"], PackedTallies):
            self.tallies = state["tallies"].unpacked()

    def log_joint(self, data: Encoded, n_jobs: int | None = None) -> LogValues:
        """ln P(class, row), as (class, row)."""
        joint = self._combined(data, n_jobs)
        if self.class_factors is None:
            return joint
        return joint._replace(relative=joint.relative + log(self.class_factors)[:, None])

    def _combined(self, data: Encoded, n_jobs: int | None) -> LogValues:
        if len(self.networks) == 1 and not (self.gates or self.pooling or self.stacking):
            return self.networks[0].core.log_joint(data, 0, n_jobs)
        threads = n_jobs if data.n_rows <= _FEW_ROWS else 1
        joints = in_threads(
            lambda each: each.core.log_joint(data, 0, n_jobs), self.networks, threads
        )
        joints = progress(joints, "Members", len(self.networks))
        if self.stacking is not None:
            return stacked(self.stacking, joints, data.select(self.networks[0].columns))
        return pooled(self.pooling, joints) if self.pooling else self._mean(joints, data, n_jobs)

    def _mean(self, joints: Iterable[LogValues], data: Encoded, n_jobs: int | None) -> LogValues:
        """The mean over the members that take part. It keeps the first member's offset."""
        total = np.full((self.networks[0].columns[0].n_states, data.n_rows), -np.inf)
        n_members = np.zeros(data.n_rows)
        offset: Array | float = 0.0
        for member, joint in enumerate(joints):
            if member == 0:
                offset = joint.offset
            active = self._active(member, data)
            np.logaddexp(total, joint.relative + (joint.offset - offset), out=total, where=active)
            n_members += active
        total -= np.log(np.maximum(n_members, 1))
        if self.fallback is not None and len(rows := np.flatnonzero(n_members == 0)):
            joint = self.fallback.core.log_joint(data.take(rows), 0, n_jobs)
            total[:, rows] = joint.relative + (
                joint.offset - np.broadcast_to(offset, data.n_rows)[rows]
            )
        return LogValues(total, offset)

    def _active(self, member: int, data: Encoded) -> Array | bool:
        network = self.networks[member]
        if self.gates is None or network.super_parent is None:
            return True
        column = network.columns[network.super_parent]
        rows = data.select([column])
        return (
            np.append(self.gates[member], False)[rows.arrays[0]]
            if column.discrete
            else rows.known(0)
        )


def networks_in(source: Any) -> list[Any]:
    """A classifier's networks, or anything else by itself."""
    return source.networks_ if hasattr(type(source), "networks_") else [source]  # type: ignore[no-any-return]
