"""How a mixture's members are pooled, as JSON values."""

from typing import Any

from pgm_bayes.io.saved.values import expect, require
from pgm_bayes.model.pools import Group, Pooling, Stacking

_PROBLEM = "the members' weights are wrong"


def pooling_from_json(value: Any) -> Pooling:
    """The inverse of `Pooling._asdict`."""
    powers, weights, sharpness, contrasts = pooling = Pooling(**value)
    contrasts = [0.0] * len(weights) if contrasts is None else contrasts
    require(
        len(powers) == len(weights) == len(contrasts)
        and all(0 < n < 100 for n in [*powers, *weights, sharpness])
        and all(abs(n) < 1e6 for n in contrasts),
        _PROBLEM,
    )
    return pooling


def stacking_to_json(stacking: Stacking) -> dict[str, Any]:
    """The groups, field by field."""
    groups = [
        group._asdict() | {"pooling": group.pooling and group.pooling._asdict()}
        for group in stacking.groups
    ]
    return stacking._asdict() | {"groups": groups}


def stacking_from_json(value: Any, n_classes: int, n_nodes: int) -> Stacking:
    """The inverse of `stacking_to_json`."""
    groups = [
        Group(**group | {"pooling": group["pooling"] and pooling_from_json(group["pooling"])})
        for group in value["groups"]
    ]
    stacking = Stacking(**value | {"groups": groups})
    numbers = [stacking.sharpness, *stacking.prior]
    for group in groups:
        expect(group.name, str, "a group's name")
        numbers += [group.weight, group.power]
    require(
        groups and len(stacking.prior) == n_classes and all(0 < n < 100 for n in numbers), _PROBLEM
    )
    variances = stacking.variances
    require(len(variances) == n_nodes and all(0 <= n < 1e100 for n in variances), _PROBLEM)
    return stacking
