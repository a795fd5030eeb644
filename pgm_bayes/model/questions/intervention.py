"""`Network.do`: cutting the arcs into some nodes, and setting them to a value or by lot."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, not_found, shown, warn
from pgm_bayes.model.checks import checked_table
from pgm_bayes.model.core import Core
from pgm_bayes.model.evidence.labelled import Given, read_evidence
from pgm_bayes.runtime.arrays import MISSING, Floats
from pgm_bayes.structures.dags import Arc, Parents
from pgm_bayes.structures.open_directions import HOW_TO_SETTLE
from pgm_bayes.structures.time import unrolled_steps

_MOST_NAMED_ARCS = 8
_FIRST_STEPS = (
    " Within the first steps, which come from the lags, an arc may only reflect a shared past: "
    "intervene after them."
)


def intervened(network: Core, values: Given) -> tuple[Parents, list[Floats]]:
    """The parents and tables afterwards: a node that is set has no parent."""
    if not isinstance(values, Mapping | pd.Series):
        raise PgmBayesError(f"do takes a dict of nodes and their values, not {shown(values)}.")
    parents, tables = list(network.parents), list(network.tables)
    for name, value in values.items():
        node = network.number_of(name)
        parents[node] = ()
        if isinstance(value, Mapping | pd.Series):
            tables[node] = _by_lot(network.columns[node], dict(value.items()))
        else:
            tables[node] = _fixed(network, node, value)
    return parents, tables


def warn_if_open(open_arcs: list[Arc], set_nodes: Collection[Hashable]) -> None:
    """Name the open arcs whose direction decides what an intervention does.

    An arc between two nodes that are both set is cut whichever way it runs.
    """
    deciding = [(a, b) for a, b in open_arcs if (a in set_nodes) != (b in set_nodes)]
    if deciding:
        named = ", ".join(f"{shown(a)} -> {shown(b)}" for a, b in deciding[:_MOST_NAMED_ARCS])
        n_more = len(deciding) - _MOST_NAMED_ARCS
        is_unrolled = bool(unrolled_steps(node for arc in deciding for node in arc))
        warn(
            f"The data leave open the direction of {named}{f' and {n_more} more' * (n_more > 0)}, "
            f"and what this intervention does depends on it. {HOW_TO_SETTLE}"
            + _FIRST_STEPS
            * is_unrolled
        )


def still_open(
    open_arcs: list[Arc], set_nodes: Collection[Hashable] = (), notes: nx.DiGraph | None = None
) -> nx.DiGraph | None:
    """Notes for a changed network, so that a later intervention on it is warned too.

    Of the old `notes`, they keep which nodes change with time.
    """
    arcs = [
        (a, b, {"oriented": False})
        for a, b in open_arcs
        if a not in set_nodes and b not in set_nodes
    ]
    if notes is not None and "varying" in notes.graph:
        return nx.DiGraph(arcs, varying=notes.graph["varying"])
    return nx.DiGraph(arcs) if arcs else None


def _fixed(network: Core, node: int, value: Any) -> Floats:
    column = network.columns[node]
    if not isinstance(value, list | np.ndarray):
        evidence = read_evidence(network, {column.name: value})
        if node in evidence.numbers:
            return np.array([evidence.numbers[node], 0.0])  # The mean and the deviation.
        if evidence.codes[node, 0] != MISSING:
            return np.where(np.arange(column.n_states) == evidence.codes[node, 0], 1.0, 0.0)
    raise PgmBayesError(
        f"do sets {shown(column.name)} to one value, not to {shown(value)}. For a distribution, "
        "pass a dict of the states and their probabilities."
    )


def _by_lot(column: Column, distribution: dict[Hashable, Any]) -> Floats:
    """A state that is not named has probability 0. Numbers that share a bin add up."""
    name = shown(column.name)
    try:
        numbers = {key: float(number) for key, number in distribution.items()}
    except (TypeError, ValueError):
        raise PgmBayesError(
            f"The distribution of {name} must hold numbers, not {shown(distribution)}."
        ) from None
    is_valid = np.isfinite(list(numbers.values())).all()
    if not column.discrete:
        if not is_valid or numbers.keys() != {"mean", "std"} or numbers["std"] < 0:
            raise PgmBayesError(
                f"{name} is continuous, so its distribution is a 'mean' and a 'std' of at least 0, "
                f"not {shown(distribution)}."
            )
        return np.array([numbers["mean"], numbers["std"]])
    if not is_valid or min(numbers.values(), default=0) < 0:
        raise PgmBayesError(
            f"The distribution of {name} must hold probabilities, not {shown(distribution)}."
        )
    table = np.zeros(column.n_states)
    for state, probability in numbers.items():
        code = column.code(state)
        if code is None or code < 0:
            raise not_found("state", state, column.states, f" of {name}")
        table[code] += probability
    return checked_table(column.name, table, lambda _: "")
