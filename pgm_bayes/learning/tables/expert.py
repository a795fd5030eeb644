"""A given network's part in a fit: as a prior on the tables, or as the start of EM."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import networkx as nx
import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, check_choice, check_known, check_number, listed, shown
from pgm_bayes.learning.tables.structure import Fitter
from pgm_bayes.model.conditionals.base import Conditional
from pgm_bayes.model.network import Network, require_joint
from pgm_bayes.runtime.arrays import Array


def given_columns(dag: nx.DiGraph, prior: Any, start: Any) -> dict[Hashable, Column]:
    """The nodes whose states or bins come from the given networks, and not from the rows."""
    if not isinstance(prior, Network | None):
        check_choice("prior, if it is no Network,", prior, ["bdeu"])
    if not isinstance(start, Network | None):
        raise PgmBayesError(f"start must be a Network, not {shown(start)}.")
    columns: dict[Hashable, Column] = {}
    for option, network in (("prior", prior), ("start", start)):
        if isinstance(network, Network):
            require_joint(network, f"serve as {option}=")
            check_known("node", dag, network.nodes, f" in the network given as {option}=")
            for column in network.columns:
                other = columns.setdefault(column.name, column)
                if set(other.states) != set(column.states):
                    raise PgmBayesError(
                        f"prior= and start= give {shown(column.name)} different states."
                    )
    return {node: columns[node] for node in dag if node in columns}


def prior_counts(prior: Any, ess: float, fitter: Fitter) -> dict[Hashable, Array]:
    """For each discrete node, ess · P(its family) under a network; or under the uniform one, for BDeu."""
    check_number("ess", ess, above=True)
    return {
        node.column.name: ess
        * (
            _joint(prior, node)
            if isinstance(prior, Network)
            else np.full(node.shape, 1 / math.prod(node.shape))
        )
        for node in fitter.conditionals
        if node.column.discrete
    }


def start_tables(start: Network, fitter: Fitter) -> list[Array]:
    """A network's tables, for a structure that may give a discrete node other parents."""
    tables = []
    for node in fitter.conditionals:
        at = start.core.number_of(node.column.name)
        theirs = start.core.conditionals[at]
        if {each.name for each in theirs.parents} == {
            each.name for each in node.parents
        } and at not in start.core.constants:
            tables.append(_rearranged(start.tables[at], theirs, node))
        elif node.column.discrete:
            joint = _joint(start, node) + 1e-300
            tables.append(joint / joint.sum(axis=-1, keepdims=True))
        else:
            parents = listed(each.name for each in node.parents)
            raise PgmBayesError(
                f"start= has no regression of {shown(node.column.name)} on [{parents}]."
            )
    return tables


def _joint(network: Network, node: Conditional) -> Array:
    columns = [*node.parents, node.column]
    theirs = [network.columns[network.core.number_of(column.name)] for column in columns]
    joint = network.query([column.name for column in columns]).to_numpy().reshape(node.shape)
    return joint[np.ix_(*map(_codes, columns, theirs))]


def _codes(ours: Column, theirs: Column) -> list[int]:
    return [theirs.code_of[state] for state in ours.states]


def _rearranged(table: Array, theirs: Conditional, ours: Conditional) -> Array:
    """A table with its axes and labels in our order."""
    by_name = {each.name: each for each in theirs.parents if each.discrete}
    discrete: Sequence[Column] = [each for each in ours.parents if each.discrete]
    table = table.transpose([*(list(by_name).index(each.name) for each in discrete), -1])
    if ours.column.discrete:
        last = _codes(ours.column, theirs.column)
    else:
        slopes = [1 + list(theirs.labels[1:-1]).index(name) for name in ours.labels[1:-1]]
        last = [0, *slopes, len(slopes) + 1]
    return table[np.ix_(*(_codes(each, by_name[each.name]) for each in discrete), last)]
