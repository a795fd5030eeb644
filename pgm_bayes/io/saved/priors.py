"""The parts of a prior that belong to one node, as JSON values."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.errors import shown
from pgm_bayes.io.saved.values import array_from_json, array_to_json, require
from pgm_bayes.model.conditionals.additive_prior import AdditivePrior
from pgm_bayes.model.conditionals.base import Prior
from pgm_bayes.runtime.arrays import Floats

_REGRESSION_ARRAYS = ("level_terms", "shares", "floor", "coefficients", "covariance_root")


def node_prior_to_json(prior: Prior, column: Column) -> dict[str, Any]:
    """The keys that a node gets from its network's prior."""
    if prior.counts is not None and column.discrete:
        return {"prior_counts": array_to_json(prior.counts[column.name])}
    if regression := prior.regression_of(column.name):
        fields = {name: array_to_json(getattr(regression, name)) for name in _REGRESSION_ARRAYS}
        return {
            "regression": {
                "weight": regression.weight,
                "level_of": regression.level_of.tolist(),
                "parent_terms": list(map(array_to_json, regression.parent_terms)),
                **fields,
            }
        }
    return {"hierarchical": True} if column.name in prior.thin else {}


def regression_arrays(node: dict[str, Any]) -> list[Any]:
    """The arrays of a node's regression, still packed."""
    if "regression" not in node:
        return []
    regression = node["regression"]
    return [*regression["parent_terms"], *(regression[name] for name in _REGRESSION_ARRAYS)]


def with_node_priors(
    prior: Prior, nodes: list[Any], columns: Sequence[Column], tables: Sequence[Floats]
) -> Prior:
    """The inverse of `node_prior_to_json`, for all of a network's nodes."""
    require(0 < prior.shrinkage < np.inf, "the shrinkage is wrong")
    has_counts = any("prior_counts" in node for node in nodes)
    counts, regressions, thin = {}, {}, set()
    for node, column, table in zip(nodes, columns, tables):
        misfit = f"the prior of {shown(column.name)} does not fit its table"
        if has_counts and column.discrete:
            counts[column.name] = pseudo_counts = array_from_json(node["prior_counts"])
            require(pseudo_counts.shape == table.shape and pseudo_counts.min() >= 0, misfit)
        elif "regression" in node:
            regressions[column.name] = regression = _regression_from_json(node["regression"])
            require(column.discrete and regression.fits(table.shape), misfit)
        elif node.get("hierarchical"):
            thin.add(column.name)
    return replace(prior, counts=counts or None, additive=regressions or None, thin=frozenset(thin))


def _regression_from_json(value: Any) -> AdditivePrior:
    return AdditivePrior(
        weight=float(value["weight"]),
        parent_terms=tuple(map(array_from_json, value["parent_terms"])),
        level_of=np.array(value["level_of"], np.int64),
        **{name: array_from_json(value[name]) for name in _REGRESSION_ARRAYS},
    )
