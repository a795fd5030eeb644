"""From the tables of all rounds to those that a model keeps, and the sets of columns that matter."""

import collections
import itertools
import math
from collections.abc import Sequence

import numpy as np

from pgm_bayes.model.joint_tables import JointTable, JointTables, Ranking, subsets
from pgm_bayes.runtime.arrays import Array, Floats, Scope

# Merging takes the cuts of both tables, which multiplies cells. It may give so many in any case.
_FEW_CELLS = 256
_DECIMALS = 5
# Sets are listed while they have this share of the strongest one's effect.
_MOST_LISTED, _LEAST_SHARE = 12, 0.15


def merged(rankings: Sequence[Ranking], tables: Sequence[JointTable], scale: float) -> JointTables:
    """Join tables over the same columns, unless that takes over twice their cells; and scale them."""
    by_attributes: dict[Scope, list[tuple[JointTable, int]]] = collections.defaultdict(list)
    for table in tables:
        own = [rankings[attribute] for attribute in table.attributes]
        kept = by_attributes[table.attributes]
        n_cells = math.prod(table.values.shape[:-1])
        if kept:
            other, cells_apart = kept[-1]
            cuts = tuple(map(np.union1d, table.cuts, other.cuts))
            n_together = math.prod(map(Ranking.n_slots, own, cuts))
            if n_together <= max(_FEW_CELLS, 2 * (n_cells + cells_apart)):
                values = _recut(own, table, cuts) + _recut(own, other, cuts)
                kept[-1] = JointTable(table.attributes, cuts, values), n_cells + cells_apart
                continue
        kept.append((table, n_cells))
    used = sorted({attribute for attributes in by_attributes for attribute in attributes})
    return JointTables(
        [rankings[attribute] for attribute in used],
        [
            JointTable(
                tuple(map(used.index, attributes)),
                table.cuts,
                (scale * table.values).round(_DECIMALS),
            )
            for attributes, kept in by_attributes.items()
            for table, _ in kept
        ],
    )


def _recut(rankings: Sequence[Ranking], table: JointTable, finer: Sequence[Array]) -> Floats:
    """A table's values on axes that have more cuts."""
    values = table.values
    for axis, (ranking, own, cuts) in enumerate(zip(rankings, table.cuts, finer)):
        slots = np.append(own.searchsorted(cuts), [len(own), len(own) + 1])
        values = values.take(slots[: ranking.n_slots(cuts)], axis)
    return values


def interactions(tables: JointTables, ranks: Array, weights: Floats) -> list[tuple[Scope, float]]:
    """The sets of nodes that act together, strongest first, each with its effect in some rows.

    The effect is the root mean square, over rows and pairs of classes, of the set's own term in the
    log-odds.
    """
    totals: dict[Scope, Floats] = {}
    for attributes, terms in tables.terms(ranks, np.arange(tables.n_classes)[:, None]):
        for is_kept, term in zip(subsets(len(attributes)).tolist(), terms):
            kept = tuple(itertools.compress(attributes, is_kept))
            if len(kept) > 1:
                totals[kept] = totals[kept] + term if kept in totals else term
    effects = []
    for attributes, total in totals.items():
        gaps = total - total.sum(axis=0) / len(total)
        square = 2 * (gaps**2 @ weights).sum() / weights.sum() / (len(total) - 1)
        nodes = tuple(tables.rankings[attribute].node for attribute in attributes)
        effects.append((nodes, round(math.sqrt(square), _DECIMALS)))
    strongest = sorted(effects, key=lambda item: -item[1])[:_MOST_LISTED]
    return [item for item in strongest if item[1] > _LEAST_SHARE * strongest[0][1]]
