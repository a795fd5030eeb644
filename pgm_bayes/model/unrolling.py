"""`Network.unroll`: the first steps come from the lags' tables, and every later one from the present's."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import networkx as nx
import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, TooLargeError, check_number, listed, shown
from pgm_bayes.lags import lag_of
from pgm_bayes.model.checks import MAX_CPT_CELLS
from pgm_bayes.model.core import Core
from pgm_bayes.model.questions.exact import DiscretePosteriors, continuous_posterior
from pgm_bayes.runtime.arrays import Floats, Scope
from pgm_bayes.structures.dags import Arc, Parents
from pgm_bayes.structures.open_directions import is_learned, open_arcs
from pgm_bayes.structures.record import timeline_of
from pgm_bayes.structures.time import step_name

MOST_NODES = 200_000


class Unrolled(NamedTuple):
    """The parts of a network, and the arcs in it whose direction is open."""

    columns: list[Column]
    parents: Parents
    tables: list[Floats]
    open_arcs: list[Arc]


class _Source(NamedTuple):
    """Where a step's node gets its table: a node of the network with lags, and its parents in use."""

    node: int
    parents: Scope
    table: Floats


def check_unrolled_size(n_steps: int, nodes_per_step: int) -> None:
    """Refuse more nodes than can be built in seconds."""
    if n_steps * nodes_per_step > MOST_NODES:
        raise TooLargeError(
            f"{n_steps:,} steps of {nodes_per_step:,} node(s) pass the limit of {MOST_NODES:,} "
            "nodes. Take fewer steps."
        )


def unrolled(network: Core, graph: nx.DiGraph, n_steps: int, is_fitted: bool) -> Unrolled:
    """A network with lags over so many steps. Its constants come first, and then each step."""
    check_number("n_steps", n_steps, 1, whole=True)
    n_steps = int(n_steps)
    template = _Template(network, graph, is_fitted)
    check_unrolled_size(n_steps, len(template.present))
    n_cells = n_steps * sum(network.tables[node].size for node in template.present.values())
    if n_cells > MAX_CPT_CELLS:
        raise TooLargeError(
            f"{n_steps:,} steps would have {n_cells:,} cells in their tables, and the limit is "
            f"{MAX_CPT_CELLS:,}. Take fewer steps, or fit with fewer bins= or numeric='linear'."
        )
    columns = [network.columns[node] for node in template.constants]
    tables = [network.tables[node] for node in template.constants]
    parent_names = [
        [network.columns[parent].name for parent in network.parents[node]]
        for node in template.constants
    ]
    constants = {column.name for column in columns}
    undirected = [arc for arc in template.open_arcs if arc[1] in constants]
    for step in range(n_steps):
        for variable, latest in template.present.items():
            source = template.source(variable, step)
            name = step_name(variable, step)
            names = [template.name_at(parent, source.node, step) for parent in source.parents]
            columns.append(replace(network.columns[latest], name=name))
            tables.append(source.table)
            parent_names.append(names)
            undirected += [
                (parent_name, name)
                for parent, parent_name in zip(source.parents, names)
                if template.is_open(parent, source.node)
            ]
    numbers = {column.name: number for number, column in enumerate(columns)}
    if len(numbers) < len(columns):
        taken = [column.name for node, column in enumerate(columns) if numbers[column.name] != node]
        raise PgmBayesError(f"A step's node would have the name of {listed(taken)}. Rename that.")
    parents = [tuple(numbers[name] for name in names) for names in parent_names]
    return Unrolled(columns, parents, tables, undirected)


class _Template:
    """A network with lags, checked, as the source of each step's tables."""

    def __init__(self, network: Core, graph: nx.DiGraph, is_fitted: bool) -> None:
        self.network = network
        timeline = timeline_of(graph)
        if not timeline.steps:
            raise PgmBayesError(
                "Only a network with lags can be unrolled, and no node here has a name such as "
                "'x[t-1]'. Fit one to a table from lagged."
            )
        for parent, child in graph.edges:
            if timeline.runs_forward(child, parent):
                raise PgmBayesError(
                    f"The arc {shown(parent)} -> {shown(child)} runs back in time, so the network "
                    "cannot be unrolled. Turn it round, or learn the graph with learn_structure."
                )
        # By node number; constants have none.
        self.lag = {network.numbers[name]: -step for name, step in timeline.steps.items()}
        self.depth = max(self.lag.values())
        self.constants = [node for node in range(len(network.columns)) if node not in self.lag]
        self.variable = {node: lag_of(network.columns[node].name).variable for node in self.lag}
        self.node_at = {(self.variable[node], lag): node for node, lag in self.lag.items()}
        self.present = {
            self.variable[node]: node
            for node in range(len(network.columns))
            if self.lag.get(node) == 0
        }
        past = [node for node, lag in self.lag.items() if lag]
        for node in past:
            self._check_twin(node, is_fitted)
        n_with_past = len({self.variable[node] for node in past})
        self.has_every_lag = len(past) == n_with_past * self.depth
        self.is_learned = is_learned(graph)
        self.open_arcs = dict.fromkeys(open_arcs(graph))
        # A graph typed for the transitions alone says nothing of the arcs within the past.
        linked = {
            member for node in past for member in network.parents[node] if member in self.lag
        } | {node for node in past if network.parents[node]}
        self.left_loose = set(past) - linked if is_fitted and not self.is_learned else set()
        self._summed: dict[tuple[int, Scope], Floats] = {}

    def _check_twin(self, node: int, is_fitted: bool) -> None:
        column, variable = self.network.columns[node], self.variable[node]
        if variable not in self.present:
            raise PgmBayesError(
                f"The network has {shown(column.name)} but not {shown(variable)}, so nothing says "
                f"how that goes on. Add it to the graph, such as by the arc {column.name} -> {variable}."
            )
        latest = self.network.columns[self.present[variable]]
        pair = f"{shown(column.name)} and {shown(latest.name)}"
        if is_fitted and (column.hidden or latest.hidden):
            raise PgmBayesError(
                f"{pair} were fitted as separate hidden nodes, whose states need not mean the same. "
                "To unroll a hidden process, type its tables in Network.from_cpts."
            )
        if (column.states, column.cuts) != (latest.states, latest.cuts):
            raise PgmBayesError(
                f"{pair} are one variable, so they need the same states in the same order. They "
                f"have {listed(column.states) or 'numbers'} and {listed(latest.states) or 'numbers'}."
            )

    def name_at(self, parent: int, child: int, step: int) -> Hashable:
        """A parent's name, where its child stands for this step."""
        if parent not in self.lag:
            return self.network.columns[parent].name
        return step_name(self.variable[parent], step + self.lag[child] - self.lag[parent])

    def is_open(self, parent: int, child: int) -> bool:
        """Whether an arc is no sure cause. Within a learned past, it may be that of shared history."""
        if self.is_learned and self.lag[child] and self.lag.get(parent) == self.lag[child]:
            return True
        columns = self.network.columns
        return (columns[parent].name, columns[child].name) in self.open_arcs

    def source(self, variable: str, step: int) -> _Source:
        """The table of a variable at a step.

        The lags' own tables serve the first steps. Where some lags are absent, they cannot link
        each step to the one before, and serve only the very first.
        """
        latest = self.present[variable]
        family = self.network.parents[latest]
        existing = tuple(parent for parent in family if self.lag.get(parent, 0) <= step)
        if step < self.depth and (self.has_every_lag or step == 0):
            node = self.node_at.get((variable, self.depth - step))
            follows_its_step = bool(family) and existing == family
            if node is not None and not (node in self.left_loose and follows_its_step):
                return _Source(node, self.network.parents[node], self.network.tables[node])
        if existing == family:
            return _Source(latest, family, self.network.tables[latest])
        if (latest, existing) not in self._summed:
            self._summed[latest, existing] = _table_given(self.network, latest, existing)
        return _Source(latest, existing, self._summed[latest, existing])


def _table_given(network: Core, node: int, parents: Scope) -> Floats:
    """A node's table given only some of its parents: the others are summed out."""
    columns = network.columns
    scope = tuple(parent for parent in parents if columns[parent].discrete)
    settings = [columns[parent].n_states for parent in scope]
    if columns[node].discrete:
        joint = DiscretePosteriors(network).of((*scope, node), None).to_numpy()
        rows = joint.reshape(-1, columns[node].n_states)
        rows = np.where(rows.any(axis=1, keepdims=True), rows, rows.sum(axis=0))
        return (rows / rows.sum(axis=1, keepdims=True)).reshape(*settings, -1)
    regressors = [parent for parent in parents if parent not in scope]
    chances = DiscretePosteriors(network).of(scope, None).tolist() if scope else [1.0]
    names = [columns[parent].name for parent in scope]
    states = itertools.product(*(columns[parent].states for parent in scope))
    regressions = [
        _regression(network, node, regressors, dict(zip(names, setting)) if chance else {})
        for setting, chance in zip(states, chances)
    ]
    return np.reshape(regressions, (*settings, -1))


def _regression(
    network: Core, node: int, regressors: Sequence[int], setting: dict[Hashable, Hashable]
) -> list[float]:
    """The intercept, slopes and deviation of a node on some numbers, read off its posteriors.

    That is exact where the numbers are jointly normal. In a mixture it is the line near their means.
    """
    spreads = {
        network.columns[parent].name: continuous_posterior(network, parent, setting)
        for parent in regressors
    }
    centre = {name: spread["mean"] for name, spread in spreads.items()}
    mean, deviation = continuous_posterior(network, node, setting | centre)
    slopes = []
    for name, spread in spreads.items():
        moved = setting | centre | {name: centre[name] + spread["std"]}
        rise = continuous_posterior(network, node, moved)["mean"] - mean
        slopes.append(rise / spread["std"] if spread["std"] else 0.0)
    return [mean - np.dot(slopes, list(centre.values())), *slopes, deviation]
