"""Reading a mixture's pool from what `Pool.stored` gave."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pgm_bayes.errors import shown
from pgm_bayes.io.saved.values import expect, require
from pgm_bayes.model.network import Network
from pgm_bayes.model.pools import Group, MeanOfJoints, OneNetwork, Pool, Pooling, Stacking

_PROBLEM = "the members' weights are wrong"


def pool_from_json(
    document: dict[str, Any], networks: Sequence[Network], fallback: Network | None
) -> Pool:
    """A document's pool, checked against its networks."""
    fields = dict(document["pool"] if "pool" in document else _earlier_pool(document))
    kind = fields.pop("kind")
    require(kind in ("one", "mean", "pooling", "stacking"), f"there is no pool {shown(kind)}")
    require(kind == "stacking" or document["kind"] != "AutoClassifier", _PROBLEM)
    pool: Pool
    if kind == "one":
        require(len(networks) == 1, _PROBLEM)
        pool = OneNetwork()
    elif kind == "mean":
        pool = _mean(fields["gates"], networks, fallback)
        if (weights := fields.get("weights")) is not None:
            require(all(0 <= weight <= 1 for weight in weights) and any(weights), _PROBLEM)
            pool = replace(pool, weights=weights)
    elif kind == "pooling":
        pool = _pooling(fields)
    else:
        pool = _stacking(fields, networks[0])
    require(len(pool.shares(len(networks))) == len(networks), _PROBLEM)
    return pool


def _earlier_pool(document: dict[str, Any]) -> dict[str, Any]:
    """Versions 1 and 2 have a key for each kind of pool."""
    for kind in ("stacking", "pooling"):
        if document.get(kind) is not None:
            return {"kind": kind, **document[kind]}
    if document["gates"] is None and len(document["networks"]) == 1:
        return {"kind": "one"}
    return {"kind": "mean", "gates": document["gates"]}


def _mean(
    stored_gates: list[list[bool]] | None, networks: Sequence[Network], fallback: Network | None
) -> MeanOfJoints:
    if stored_gates is None:
        return MeanOfJoints()
    gates = [np.array(gate, bool) for gate in stored_gates]
    shapes = [(network.columns[network.super_parent or 0].n_states,) for network in networks]
    require([gate.shape for gate in gates] == shapes, "the gates do not fit the members")
    require(fallback is not None, "the gates have no fallback")
    return MeanOfJoints(gates, fallback)


def _pooling(fields: dict[str, Any]) -> Pooling:
    pooling = Pooling(**fields)
    powers, weights, sharpness, contrasts = pooling
    contrasts = [0.0] * len(weights) if contrasts is None else contrasts
    require(len(powers) == len(weights) == len(contrasts), _PROBLEM)
    require(all(0 < number < 100 for number in [*powers, *weights, sharpness]), _PROBLEM)
    require(all(abs(contrast) < 1e6 for contrast in contrasts), _PROBLEM)
    return pooling


def _stacking(fields: dict[str, Any], star: Network) -> Stacking:
    groups = [
        Group(**group | {"pooling": _pooling(group["pooling"]) if group["pooling"] else None})
        for group in fields["groups"]
    ]
    stacking = Stacking(groups, fields["prior"], fields["sharpness"], fields["variances"])
    numbers = [stacking.sharpness, *stacking.prior]
    for group in groups:
        expect(group.name, str, "a group's name")
        numbers += [group.weight, group.power]
    require(groups and len(stacking.prior) == star.columns[0].n_states, _PROBLEM)
    require(all(0 < number < 100 for number in numbers), _PROBLEM)
    require(len(stacking.variances) in (0, len(star.columns)), _PROBLEM)
    require(all(0 <= variance < 1e100 for variance in stacking.variances), _PROBLEM)
    return stacking
