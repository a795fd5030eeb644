"""What answers for a trained network in rows that lack values.

Trained tables are right only together: one column's effect may be there to cancel another's. So a
counted network on the same graph stands in, as far as the trained one relies on what a row lacks.

    ln P(class | row) = trust × trained + (1 - trust) × (prior + power × (counted - prior)) + constant
    trust = exp(-Σ reliance), over the attributes that the row lacks
    power = 1 / (1 + redundancy × (values in the row - 1))

The power is the share of n values' evidence that is left if each two have the same correlation.
Nothing here depends on how the trained tables were made. The class is node 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.model.conditionals.base import LogValues
from pgm_bayes.model.core import Core
from pgm_bayes.runtime.arrays import Flags, Floats, log
from pgm_bayes.runtime.caching import cached_property
from pgm_bayes.structures.dags import Parents


class Presence(NamedTuple):
    """Which attributes some rows have, as (attribute, row)."""

    is_known: Flags
    is_lacking: Flags  # Not known, or known to be in the state of being missing.

    @classmethod
    def of(cls, rows: Encoded) -> Self:
        """From rows over a network's columns."""
        is_known = np.ones((len(rows.columns) - 1, rows.n_rows), bool)
        is_blank = np.zeros_like(is_known)
        for node, column in enumerate(rows.columns[1:], 1):
            if rows.has_holes[node]:
                is_known[node - 1] = rows.known(node)
            if column.missing_state:
                is_blank[node - 1] = rows.arrays[node] == column.n_states - 1
        return cls(is_known, is_blank | ~is_known)

    def lacking(self, reliance: Floats) -> Floats:
        """By row, the total reliance on the attributes that it lacks."""
        # Unlike a matrix product, this sum is rounded the same whatever rows come with a row.
        total = np.zeros(self.is_known.shape[1])
        for attribute in np.flatnonzero(self.is_lacking.any(axis=1)):
            total += reliance[attribute] * self.is_lacking[attribute]
        return total


class Shares(NamedTuple):
    """By row: how much the trained tables count, and the power of the counted tables' evidence."""

    trust: Floats
    power: Floats

    @classmethod
    def of(cls, presence: Presence, reliance: Floats, redundancy: float) -> Self:
        """A row with no value has no trust, and so gets the prior."""
        n_known = presence.is_known.sum(axis=0)
        trust = np.where(n_known > 0, np.exp(-presence.lacking(reliance)), 0.0)
        return cls(trust, 1 / (1 + redundancy * np.maximum(n_known - 1, 0)))

    def blend(self, trained: Floats, counted: Floats, prior: Floats) -> Floats:
        """Log posteriors less a constant, from (class, row) log joints and the (class, 1) log prior."""
        is_possible = (trained > -np.inf) & (counted > -np.inf)
        trained, counted, prior = (
            np.where(is_possible, logs, 0) for logs in (trained, counted, prior)
        )
        tempered = prior + self.power * (counted - prior)
        return np.where(is_possible, self.trust * trained + (1 - self.trust) * tempered, -np.inf)


@dataclass(eq=False)
class StandIn:
    """Counted tables for a trained network's graph, and how far they replace the trained ones."""

    columns: Sequence[Column]
    parents: Parents
    tables: Sequence[Floats]
    reliance: Floats  # By attribute.
    redundancy: float

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def core(self) -> Core:
        """The counted network."""
        return Core(self.columns, self.parents, self.tables)

    @cached_property
    def log_prior(self) -> Floats:
        """ln P(class), as (class, 1)."""
        if not self.parents[0]:
            return log(self.tables[0])[:, None]
        return self.core.log_joint(Encoded((), (), 1), 0).relative

    def shares(self, rows: Encoded) -> Shares:
        """How each row's answer is made up."""
        return Shares.of(Presence.of(rows.select(self.columns)), self.reliance, self.redundancy)

    def joint(self, trained: LogValues, counted: LogValues, rows: Encoded) -> LogValues:
        """The blended posterior times P(row), which only counted tables can give."""
        logs = self.shares(rows).blend(trained.relative, counted.relative, self.log_prior)
        log_row = counted.offset + np.logaddexp.reduce(counted.relative, axis=0)
        return LogValues(logs, log_row - np.logaddexp.reduce(logs, axis=0))
