"""A model as the numbers that `static/elimination.js` and `static/classifier.js` work on."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import networkx as nx
import numpy as np

from pgm_bayes.classifiers.contract.decisions import FittedState
from pgm_bayes.data.column import Column
from pgm_bayes.errors import TooLargeError
from pgm_bayes.inference.elimination import EXPECTED_COUNTS
from pgm_bayes.model.abilities import SAVING, check_abilities
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
from pgm_bayes.model.pools import CONTRAST_FLOOR, LEAST_TRUST
from pgm_bayes.plotting.fonts import printable
from pgm_bayes.runtime.arrays import Floats
from pgm_bayes.structures.dags import topological_order

MOST_NUMBERS = 3_000_000
# A browser forms about this many products in a few seconds.
MOST_PRODUCTS = 1e8
MOST_MESSAGE_ENTRIES = 2**24
_WAY_OUT = "Save it as .json, and ask it in Python."


def variable(column: Column) -> dict[str, Any]:
    """What the page asks the user for: one of some states, or a number."""
    return {
        "name": printable(column.name),
        "states": list(map(printable, column.states)),
        "isNumeric": column.kind != "categorical",
        "hasMissingState": column.missing_state,
        "unit": column.unit,
        "isUtc": bool(column.notation.zone),
    }


def networks_data(networks: Sequence[Network], variables: Sequence[Column]) -> list[dict[str, Any]]:
    """Networks over some of the variables, or a refusal if a browser could not answer with them."""
    n_numbers = sum(
        table.size * (1 if network.stand_in is None else 2)
        for network in networks
        for table in network.tables
    )
    if n_numbers > MOST_NUMBERS:
        raise TooLargeError(
            f"A page holds at most {MOST_NUMBERS:,} table entries, and this model has "
            f"{n_numbers:,}. {_WAY_OUT}"
        )
    number = {column.name: at for at, column in enumerate(variables)}
    found = []
    products = 0.0
    for network in networks:
        blocks = _blocks(network)
        cards = [column.n_states for column in network.columns]
        for block in blocks:  # Each setting conditions a Gaussian on one value after another.
            products += (
                math.prod(cards[at] for at in block["scope"]) * len(block["nodes"]) ** 3 / 10
            )
        _check_work(products, 0)
        soft = {
            tuple(block["scope"]): np.zeros([1, *(cards[at] for at in block["scope"])])
            for block in blocks
        }
        engine = network.core.engine
        plan = engine.plan(engine.unobserved, soft, mode=EXPECTED_COUNTS)
        products += plan.work
        _check_work(products, plan.entries)
        nodes = [
            _node(network, at, number[column.name], variables[number[column.name]])
            for at, column in enumerate(network.columns)
        ]
        found.append({"nodes": nodes, "blocks": blocks, "order": plan.order.tolist()})
        if (stand_in := network.stand_in) is not None:
            found[-1]["standIn"] = {
                "tables": list(map(_flat, stand_in.tables)),
                "reliance": stand_in.reliance.tolist(),
                "redundancy": stand_in.redundancy,
            }
    return found


def _check_work(products: float, entries: float) -> None:
    if products > MOST_PRODUCTS or entries > MOST_MESSAGE_ENTRIES:
        raise TooLargeError(
            f"This model is too wide for a page: an answer needs at least {products:.2g} products "
            f"and {entries:.2g} numbers in memory, and the limits are {MOST_PRODUCTS:.2g} and "
            f"{MOST_MESSAGE_ENTRIES:.2g}. {_WAY_OUT}"
        )


def _flat(table: Floats) -> list[float]:
    return [float(f"{value:.15g}") for value in table.ravel().tolist()]


def _node(network: Network, at: int, number: int, asked: Column) -> dict[str, Any]:
    """A table is flat, with the last axis running fastest."""
    column, scope = network.columns[at], network.core.conditionals[at].scope
    node = {
        "variable": number,
        "size": column.n_states if column.discrete else 0,
        "parents": list(scope),
        "regressors": [parent for parent in network.parents[at] if parent not in scope],
        "table": _flat(network.tables[at]),
        "hasMissingState": column.missing_state,
    }
    if column.kind == "bins":
        node["cuts"] = list(column.cuts)
    elif column.discrete and column.states != asked.states:
        node["codes"] = [column.code_of.get(state) for state in asked.states]
    return node


def _blocks(network: Network) -> list[dict[str, list[int]]]:
    """The connected groups of continuous nodes, parents first, each with its discrete parents."""
    order = [at for at in topological_order(network.parents) if not network.columns[at].discrete]
    links = nx.Graph((parent, at) for at in order for parent in network.parents[at])
    links.add_nodes_from(order)
    return [
        {
            "nodes": [at for at in order if at in part],
            "scope": sorted({p for at in part for p in network.core.conditionals[at].scope}),
        }
        for part in sorted(nx.connected_components(links.subgraph(order)), key=min)
    ]


def classifier_data(model: FittedState) -> dict[str, Any]:
    """How the networks' answers become one: the fields of a `Mixture`."""
    mixture = model.mixture
    check_abilities([mixture.pool.choice], {SAVING: "A page"})
    return {
        "nMembers": len(mixture.networks),  # A fallback comes after them.
        "classes": [_class_code(model, label) for label in model.classes.tolist()],
        "classFactors": None if mixture.class_factors is None else mixture.class_factors.tolist(),
        "exponents": None if mixture.exponents is None else _exponents(mixture),
        "superParents": [network.super_parent for network in mixture.networks],
        "pool": mixture.pool.stored(),
        "contrastFloor": CONTRAST_FLOOR,
        "leastTrust": LEAST_TRUST,
        "isStar": mixture.is_star,
    }


def _exponents(mixture: Mixture) -> list[list[tuple[int, float]]]:
    """For each network, its nodes with their exponents, parents first."""
    by_name = mixture.exponents or {}
    return [
        [
            (node, by_name.get(network.columns[node].name, 1.0))
            for node in topological_order(network.parents)
        ]
        for network in (*mixture.networks, *mixture.pool.spare_networks)
    ]


def _class_code(model: FittedState, label: Hashable) -> int | None:
    return model.mixture.networks[0].columns[0].code_of.get(label)
