"""The first choice: how rows are read for the graphs, what `choose_graphs` sees, and what it gives."""

from collections import UserList
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import networkx as nx
import pandas as pd

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.column import Column
from pgm_bayes.data.schema import Schema
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.base import Table
from pgm_bayes.data.tables.encoded import Encoded, Rows
from pgm_bayes.data.tables.frames import chosen_columns
from pgm_bayes.errors import PgmBayesError, check_known, listed
from pgm_bayes.learning.nodes import hidden_columns, linked_nodes
from pgm_bayes.learning.scoring.graph_scores import rescored
from pgm_bayes.learning.scoring.options import CriterionLike, Scoring
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.learning.thin_columns import thin_columns
from pgm_bayes.model.conditionals import CONDITIONALS
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.runtime.arrays import Floats, Scope
from pgm_bayes.runtime.caching import cached_property
from pgm_bayes.structures.constraints import NamedConstraints
from pgm_bayes.structures.dags import as_dag, graph_of, mark_roles, parents_in

Graphs = Sequence[nx.DiGraph]


@dataclass(frozen=True)
class GraphPlan:
    """What is known of a classifier's graphs before any row is read."""

    name: str | None = None  # As the user asked for them, if not just by the classifier's name.
    is_mixture: bool = False
    given: nx.DiGraph | None = None  # Its nodes are the class and the only columns that are read.
    hidden: Mapping[Hashable, Any] | None = None  # The nodes of `given` that have no column.
    constraints: NamedConstraints | None = None
    members_cut_bins: bool = False  # Numbers stay numbers, for each member to bin in its own way.
    unused_options: Collection[str] = ()
    # Under `partial_fit`: whether the first chunk decides the arcs for good;
    fixed_by_first_chunk: bool = False
    # and the attributes that `revise_graphs` must keep as parents, if not all that are so now.
    lasting_parents: Collection[Hashable] | None = None


class TrainingData:
    """The training rows, by name, as the hooks of `BayesClassifier` get them.

    Attributes
    ----------
    target : hashable
        The name of the class.
    attributes : list
        The columns of X that are in use.
    discrete : list
        Those that have states or bins. A Gaussian leaf has neither, and cannot be a parent.
    continuous : list
        The linear-Gaussian attributes. They can be parents of one another.
    states : dict of list
        The states of the class and of each discrete attribute.

    Examples
    --------
    >>> class BestTwo(pb.BayesClassifier):
    ...     def choose_graphs(self, data):
    ...         def gain(name):
    ...             return data.local_score(name, [data.target]) - data.local_score(name)
    ...
    ...         return [pb.naive_star(data.target, sorted(data.discrete, key=gain)[-2:])]
    >>> iris = pb.examples.iris()
    >>> list(BestTwo().fit(iris.iloc[:, :4], iris["species"]).graph_.succ["species"])
    ['petal length (cm)', 'petal width (cm)']
    """

    def __init__(
        self,
        counter: Counter,
        any_parent: bool = False,
        earlier: Mixture | None = None,
        unbinned: Counter | None = None,
    ) -> None:
        self.target, *self.attributes = counter.names
        # The package's own learners go by column number, with the class as column 0.
        self.counter = counter
        self.earlier = earlier  # The model before this chunk, under `partial_fit`.
        self.tables_counter = unbinned or counter
        self.keeps_pairs = False  # A hook sets this, to count any pair on a later chunk.
        self._any_parent = any_parent
        self._scorers: dict[tuple[CriterionLike, float], Scorer] = {}

    @cached_property
    def discrete(self) -> list[Hashable]:
        """The attributes that have states or bins."""
        return [self.counter.columns[node].name for node in self.counter.discrete_attributes]

    @cached_property
    def continuous(self) -> list[Hashable]:
        """The linear-Gaussian attributes."""
        return [self.counter.columns[node].name for node in self.counter.linear_attributes]

    @cached_property
    def states(self) -> dict[Hashable, list[Hashable]]:
        """The states of the class and of each discrete attribute."""
        columns = self.counter.columns
        return {column.name: list(column.states) for column in columns if column.states}

    @cached_property
    def barred_parents(self) -> list[int]:
        """The numbers of the attributes that have too many rare labels to be chosen as parents."""
        return [] if self._any_parent else thin_columns(self.counter)

    def counts(self, *names: Hashable | list[Hashable]) -> Floats:
        """Count the rows that have all of some discrete columns, by their states.

        Parameters
        ----------
        *names : hashable, or one list of them

        Returns
        -------
        numpy.ndarray
            An axis for each name, in the order of `states`.

        Examples
        --------
        >>> class Curious(pb.BayesClassifier):
        ...     def choose_graphs(self, data):
        ...         print(data.counts(data.target, "触感").tolist())
        ...         return [pb.naive_star(data.target, data.attributes)]
        >>> melons = pb.examples.watermelon()
        >>> _ = Curious().fit(melons.drop(columns="好瓜"), melons["好瓜"])
        [[6.0, 3.0], [6.0, 2.0]]
        """
        chosen: Sequence[Any] = (
            names[0] if len(names) == 1 and isinstance(names[0], list) else names
        )
        (counts,) = self.counter.count([self._numbers(chosen, self.states)])
        return counts[tuple(slice(len(self.states[name])) for name in chosen)].copy()

    def local_score(
        self,
        node: Hashable,
        parents: Iterable[Hashable] = (),
        criterion: CriterionLike = "bic",
        ess: float = 1.0,
    ) -> float:
        """Score one node under some parents. A missing cell counts as a state.

        Rows that lack a continuous attribute are left out, so that all scores can be compared.

        Parameters
        ----------
        node : hashable
        parents : list
        criterion, ess
            As in `score`.

        Returns
        -------
        float

        Examples
        --------
        >>> class Curious(pb.BayesClassifier):
        ...     def choose_graphs(self, data):
        ...         print(round(data.local_score(data.target, criterion="loglik"), 3))
        ...         return [pb.naive_star(data.target, data.attributes)]
        >>> _ = Curious().fit([["a"], ["b"]], [0, 1])
        -1.386
        """
        family = self._numbers([*parents, node], [*self.states, *self.continuous])
        columns = self.counter.columns
        CONDITIONALS[columns[family[-1]].kind](columns, family).check_parents()
        if (criterion, ess) not in self._scorers:
            counter = self.counter
            if counter.lacks_numbers:
                counter = Counter(counter.data.complete(counter.linear_attributes), counter.n_jobs)
            self._scorers[criterion, ess] = Scoring(criterion, ess).scorer(counter)
        return self._scorers[criterion, ess].scores([family])[0]

    def _numbers(self, names: Sequence[Hashable], known: Collection[Hashable]) -> Scope:
        check_known("discrete column", names, known)
        if not names or len(set(names)) < len(names):
            raise PgmBayesError(f"Expected one or more distinct columns, not [{listed(names)}].")
        return tuple(self.counter.data.position[name] for name in names)


class NumberedGraphs(UserList[nx.DiGraph]):
    """A list of graphs that are structures by column number until someone looks at them.

    Building the graphs of a wide table would take longer than fitting them.
    """

    @classmethod
    def of(cls, data: TrainingData, structures: list[Structure]) -> Self:
        """The graphs of some structures."""
        graphs = cls.__new__(cls)
        graphs._names, graphs.structures = data.counter.names, structures
        return graphs

    _names: list[Hashable]
    structures: list[Structure]

    @cached_property
    def data(self) -> list[nx.DiGraph]:  # type: ignore[override]
        """The list that `UserList` works on."""
        return [graph_of(self._names, structure.parents, target=0) for structure in self.structures]

    @property
    def is_untouched(self) -> bool:
        """Whether `structures` are sure to be what the list holds."""
        return "data" not in vars(self)


def structures_of(graphs: Graphs | nx.DiGraph | None, counter: Counter) -> list[Structure]:
    """What a hook has returned, checked and numbered. A column that a graph lacks gets no arc."""
    if isinstance(graphs, NumberedGraphs) and graphs.is_untouched:
        return graphs.structures
    if isinstance(graphs, nx.Graph):
        graphs = [graphs]
    structures = []
    for graph in graphs or ():
        dag = as_dag(graph)
        check_known("column", dag, counter.data.position, " in use, for the graph's node")
        structures.append(classifier_structure(rescored(dag, counter), counter.names))
    if not structures:
        raise PgmBayesError("choose_graphs must return a list of one or more graphs.")
    return structures


def classifier_structure(graph: nx.DiGraph, names: Sequence[Hashable]) -> Structure:
    """The structure of a graph that becomes its notes. The class is the first name."""
    mark_roles(graph, names[0])
    # With the class first among the parents, the engine reads each row from one cache line.
    parents = [tuple(sorted(family, key=bool)) for family in parents_in(graph, names)]
    return Structure(parents, target=0, notes=graph)


def class_name(plan: GraphPlan, name_of_y: Hashable, columns: pd.Index) -> Hashable:
    """The class's name. In a given graph, the class is the one node that is no column of X."""
    if plan.given is None:
        return "class" if name_of_y is None else name_of_y
    if name_of_y in plan.given:
        return name_of_y
    hidden = plan.hidden or ()
    spare: list[Hashable] = [
        node for node in plan.given if node not in columns and node not in hidden
    ]
    if len(spare) != 1:
        raise PgmBayesError(
            "The graph must have one node, the class, that is no column of X, "
            f"but it has {listed(spare) or 'none'}."
        )
    return spare[0]


def read_rows(
    plan: GraphPlan, table: Table, options: SchemaOptions, missing: str, sample_weight: Any
) -> tuple[Schema, Rows]:
    """Read a table whose first column is the class, as its graphs need it."""
    if plan.given is not None:
        latent = hidden_columns(plan.hidden, plan.given, table.columns, missing)
        return _read_for_graph(plan.given, latent, table, options, sample_weight)
    if plan.constraints is not None:
        plan.constraints.check_names(table.columns)
        options = replace(options, keep=plan.constraints.linked)
    if not plan.members_cut_bins:
        return table.read(options, sample_weight)
    schema, rows = table.read(replace(options, gaussian=set(table.columns)), sample_weight)
    if options.linear or options.gaussian:
        return schema, rows
    schema = Schema(
        column
        if column.discrete
        else replace(column, reason=f"{column.reason}; each member cuts its own bins")
        for column in schema.values()
    )
    return schema, replace(rows, columns=schema.used) if isinstance(rows, Encoded) else rows


def _read_for_graph(
    graph: nx.DiGraph,
    latent: Sequence[Column],
    table: Table,
    options: SchemaOptions,
    sample_weight: Any,
) -> tuple[Schema, Rows]:
    ignore = chosen_columns(options.ignore, table.columns, "ignore")
    usable = [name for name in table.columns if name not in ignore]
    hidden = {column.name for column in latent}
    observed = [node for node in graph if node not in hidden]
    check_known("column", observed, usable, " for the graph's node")
    outside = [name for name in usable if name not in graph]
    leaves = {node for node in options.gaussian if node in graph and not graph.succ[node]}
    options = replace(
        options, gaussian=leaves, ignore={*ignore, *outside}, keep=linked_nodes(graph)
    )
    schema, rows = table.read(options, sample_weight)
    unread = {name: Column(name, "ignored", reason="not in the graph") for name in outside}
    schema = Schema([*{**schema, **unread}.values(), *latent])
    return schema, rows.select(schema.used)
