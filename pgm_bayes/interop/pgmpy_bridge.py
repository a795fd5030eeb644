"""Networks to and from pgmpy."""

from typing import Any

import numpy as np

from pgm_bayes.errors import PgmBayesError, shown
from pgm_bayes.io.formats.exportable import plain_network
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.extras import optional


def to_pgmpy(network: Any) -> Any:
    """Convert a discrete network to pgmpy's, with the same names, states and tables.

    Parameters
    ----------
    network : Network or fitted one-graph classifier
        A binned node keeps its bins as states, with a warning. Gaussian leaves are refused.

    Returns
    -------
    pgmpy.models.DiscreteBayesianNetwork

    Raises
    ------
    PgmBayesError
        If the model is a mixture or has Gaussian leaves.

    Examples
    --------
    >>> pb.to_pgmpy(pb.examples.asia()).check_model()
    True
    """
    network = plain_network(network, "pgmpy")
    model = optional("pgmpy.models", "pgmpy").DiscreteBayesianNetwork()
    tabular = optional("pgmpy.factors.discrete", "pgmpy").TabularCPD
    model.add_nodes_from(network.nodes)
    model.add_edges_from(list(network.graph.edges))
    for column, family, table in zip(network.columns, network.parents, network.tables):
        parents = [network.columns[at] for at in family]
        values = table.reshape(-1, column.n_states).T.copy()
        names = [parent.name for parent in parents] or None
        sizes = [parent.n_states for parent in parents] or None
        states = {each.name: list(each.states) for each in (column, *parents)}
        model.add_cpds(tabular(column.name, column.n_states, values, names, sizes, states))
    return model


def from_pgmpy(model: Any) -> Network:
    """Convert pgmpy's discrete network to ours. States are aligned by name across its tables.

    Parameters
    ----------
    model : pgmpy.models.DiscreteBayesianNetwork

    Returns
    -------
    Network

    Raises
    ------
    PgmBayesError
        If a node has no table, or two tables disagree on a node's states.

    Examples
    --------
    >>> pb.from_pgmpy(pb.to_pgmpy(pb.examples.asia()))
    <Network: 8 nodes, 8 arcs, 18 parameters>
    """
    if not isinstance(model, optional("pgmpy.models", "pgmpy").DiscreteBayesianNetwork):
        raise PgmBayesError(f"Expected a DiscreteBayesianNetwork, not a {type(model).__name__}.")
    cpds = {cpd.variable: cpd for cpd in model.cpds}
    for node in model:
        if node not in cpds or set(cpds[node].variables[1:]) != set(model.predecessors(node)):
            raise PgmBayesError(f"The model has no table for {shown(node)} given its parents.")
    states = {node: list(cpds[node].state_names[node]) for node in model}
    tables = {}
    for node in model:
        cpd = cpds[node]
        table = np.asarray(cpd.values, float)
        for axis, name in enumerate(cpd.variables):
            own = list(cpd.state_names[name])
            if set(own) != set(states[name]):
                raise PgmBayesError(
                    f"The tables of {shown(node)} and {shown(name)} disagree on the latter's states."
                )
            table = table.take([own.index(state) for state in states[name]], axis)
        tables[node] = np.moveaxis(table, 0, -1)
    parents = {node: list(cpds[node].variables[1:]) for node in model}
    return Network.from_cpts(tables, parents=parents, states=states)
