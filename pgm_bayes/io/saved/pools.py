"""Reading a mixture's pool from what `Pool.stored` gave."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pgm_bayes.errors import shown
from pgm_bayes.io.saved.values import expect, require
from pgm_bayes.model.joint_tables import MOST_ATTRIBUTES, JointTable, JointTables, Ranking
from pgm_bayes.model.network import Network
from pgm_bayes.model.pools import Boosted, Group, MeanOfJoints, OneNetwork, Pool, Pooling, Stacking
from pgm_bayes.runtime.arrays import Integers

_PROBLEM = "the members' weights are wrong"
_TABLES_PROBLEM = "the boosted tables do not fit their naive Bayes"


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
        pool = _pooling(fields, networks[0])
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


def _pooling(fields: dict[str, Any], member: Network) -> Pooling:
    pooling = Pooling(**fields)
    powers, weights, sharpness, contrasts, prior = pooling
    contrasts = [0.0] * len(weights) if contrasts is None else contrasts
    require(len(powers) == len(weights) == len(contrasts), _PROBLEM)
    require(all(0 < number < 100 for number in [*powers, *weights, sharpness]), _PROBLEM)
    require(all(abs(contrast) < 1e6 for contrast in contrasts), _PROBLEM)
    if prior is not None:
        require(len(prior) == member.columns[0].n_states, _PROBLEM)
        require(all(0 < share <= 1 for share in prior), _PROBLEM)
    return pooling


def _stacking(fields: dict[str, Any], star: Network) -> Stacking:
    groups = [
        Group(**group | {"pooling": _pooling(group["pooling"], star) if group["pooling"] else None})
        for group in fields["groups"]
    ]
    boosted = _boosted(fields["boosted"], star, fields["prior"]) if fields.get("boosted") else None
    stacking = Stacking(groups, fields["prior"], fields["sharpness"], fields["variances"], boosted)
    numbers = [stacking.sharpness, *stacking.prior]
    for group in groups:
        expect(group.name, str, "a group's name")
        numbers += [group.weight, group.power]
    require(groups and len(stacking.prior) == star.columns[0].n_states, _PROBLEM)
    require(all(0 < number < 100 for number in numbers), _PROBLEM)
    require(len(stacking.variances) in (0, len(star.columns)), _PROBLEM)
    require(all(0 <= variance < 1e100 for variance in stacking.variances), _PROBLEM)
    return stacking


def _boosted(fields: dict[str, Any], star: Network, prior: list[float]) -> Boosted:
    """The kernel checks no index, so every one is checked here."""
    nodes = range(1, len(star.columns))
    require(star.stand_in is not None and fields["tables"], _TABLES_PROBLEM)
    rankings = [_ranking(ranking, star) for ranking in fields["rankings"]]
    n_classes = star.columns[0].n_states
    tables = [_joint_table(table, rankings, n_classes) for table in fields["tables"]]
    power, reliance = float(fields["power"]), list(map(float, fields["reliance"]))
    interactions = [(tuple(joined), float(effect)) for joined, effect in fields["interactions"]]
    numbers = [power, *reliance, *(effect for _, effect in interactions)]
    require(len(reliance) == len(nodes) and all(0 <= n < 1e6 for n in numbers), _TABLES_PROBLEM)
    for joined, _ in interactions:
        _rising(joined, 1, len(star.columns))
    return Boosted(JointTables(rankings, tables), power, prior, reliance, interactions)


def _ranking(fields: dict[str, Any], star: Network) -> Ranking:
    (node,) = _rising([fields["node"]], 1, len(star.columns)).tolist()
    column, shares = star.columns[node], np.array(fields["shares"], float)
    is_valid = shares.ndim == 1 and 1 < len(shares) < 2**16 and shares.min() >= 0
    require(is_valid and abs(shares.sum() - 1) < 1e-6, _TABLES_PROBLEM)
    if fields["cuts"] is not None:
        cuts = np.array(fields["cuts"], float)
        is_valid = cuts.shape == (len(shares) - 2,) and (cuts[:-1] < cuts[1:]).all()
        require(is_valid and column.kind == "bins", _TABLES_PROBLEM)
        return Ranking(node, cuts, None, shares)
    ranks = fields["state_ranks"]
    is_valid = all(type(rank) is int and 0 <= rank < len(shares) for rank in ranks)
    require(is_valid and len(ranks) == column.n_states, _TABLES_PROBLEM)
    n_values = column.n_states - column.missing_state
    require(all(ranks[:n_values]), _TABLES_PROBLEM)
    return Ranking(node, None, np.array(ranks, np.int64), shares)


def _joint_table(fields: dict[str, Any], rankings: list[Ranking], n_classes: int) -> JointTable:
    attributes = tuple(_rising(fields["attributes"], 0, len(rankings)).tolist())
    require(0 < len(attributes) == len(fields["cuts"]) <= MOST_ATTRIBUTES, _TABLES_PROBLEM)
    own = [rankings[attribute] for attribute in attributes]
    cuts = tuple(_rising(axis, 1, ranking.n_ranks) for axis, ranking in zip(fields["cuts"], own))
    shape = [*map(Ranking.n_slots, own, cuts), n_classes]
    values = np.array(fields["values"], float)
    require(values.shape == (math.prod(shape),) and np.abs(values).max() < 1e6, _TABLES_PROBLEM)
    return JointTable(attributes, cuts, values.reshape(shape))


def _rising(numbers: Sequence[Any], start: int, stop: int) -> Integers:
    """Whole numbers that rise within a range."""
    is_whole = all(type(number) is int and start <= number < stop for number in numbers)
    require(is_whole and list(numbers) == sorted(set(numbers)), _TABLES_PROBLEM)
    return np.array(numbers, np.int64)
