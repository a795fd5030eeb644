"""Networks to and from pgmpy."""

from typing import Any

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, listed, shown, warn
from pgm_bayes.io.formats.exportable import networks_of, plain_network
from pgm_bayes.model.checks import check_structure
from pgm_bayes.model.network import Network
from pgm_bayes.model.word_network import require_no_words
from pgm_bayes.runtime.extras import optional


def to_pgmpy(network: Any) -> Any:
    """Convert a discrete or a purely Gaussian network to pgmpy's, with the same names, states and tables.

    Parameters
    ----------
    network : Network or fitted one-graph classifier
        A binned node keeps its bins as states, with a warning.

    Returns
    -------
    pgmpy.models.DiscreteBayesianNetwork or LinearGaussianBayesianNetwork

    Raises
    ------
    PgmBayesError
        If the model is a mixture or has both discrete and continuous nodes.

    Examples
    --------
    >>> pb.to_pgmpy(pb.examples.asia()).check_model()
    True
    """
    first, *others = networks_of(network)
    require_no_words(first, "pgmpy")
    if first.core.continuous and not others:
        return _to_gaussian(first)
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
    """Convert pgmpy's network to ours. States are aligned by name across its tables.

    Parameters
    ----------
    model : pgmpy.models.DiscreteBayesianNetwork or LinearGaussianBayesianNetwork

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
    models = optional("pgmpy.models", "pgmpy")
    if not isinstance(model, models.DiscreteBayesianNetwork | models.LinearGaussianBayesianNetwork):
        raise PgmBayesError(
            "Expected a DiscreteBayesianNetwork or a LinearGaussianBayesianNetwork, "
            f"not a {type(model).__name__}."
        )
    cpds = {cpd.variable: cpd for cpd in model.cpds}
    for node in model:
        if node not in cpds or set(cpds[node].variables[1:]) != set(model.predecessors(node)):
            raise PgmBayesError(f"The model has no table for {shown(node)} given its parents.")
    if isinstance(model, models.LinearGaussianBayesianNetwork):
        return _from_gaussian([cpds[node] for node in model])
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


def _to_gaussian(network: Network) -> Any:
    if len(network.core.continuous) < len(network.columns):
        names = listed(network.columns[at].name for at in network.core.continuous)
        raise PgmBayesError(
            f"pgmpy's networks are all discrete or all Gaussian, and this one has the Gaussian "
            f"nodes {names} beside discrete ones. Fit with numeric='bins'."
        )
    if dated := listed(column.name for column in network.columns if column.unit):
        warn(f"In pgmpy, {dated} take plain numbers of days; for dates, since 1970.")
    model = optional("pgmpy.models", "pgmpy").LinearGaussianBayesianNetwork()
    regression = optional("pgmpy.factors.continuous", "pgmpy").LinearGaussianCPD
    model.add_nodes_from(network.nodes)
    model.add_edges_from(list(network.graph.edges))
    for column, family, table in zip(network.columns, network.parents, network.tables):
        parents = [network.columns[at].name for at in family]
        model.add_cpds(regression(column.name, table[:-1].copy(), float(table[-1]), parents))
    return model


def _from_gaussian(cpds: list[Any]) -> Network:
    position = {cpd.variable: at for at, cpd in enumerate(cpds)}
    tables = [np.append(cpd.beta, cpd.std).astype(float) for cpd in cpds]
    for cpd, table in zip(cpds, tables):
        if len(table) != len(cpd.evidence) + 2 or not np.isfinite(table).all() or table[-1] <= 0:
            raise PgmBayesError(
                f"{shown(cpd.variable)} needs a finite intercept, a slope for each parent, and a "
                "deviation above zero."
            )
    parents = [tuple(position[parent] for parent in cpd.evidence) for cpd in cpds]
    check_structure(list(position), parents)
    return Network([Column(name, "linear", reason="numbers") for name in position], parents, tables)
