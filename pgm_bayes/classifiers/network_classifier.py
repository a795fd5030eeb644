"""A classifier over any DAG: one that a search finds, or the user's own."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import networkx as nx

from pgm_bayes.classifiers.contract.partial_fit import IncrementalClassifier
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.column import Column
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.partitioned_table import Table
from pgm_bayes.data.schema import Schema
from pgm_bayes.data.schema_learning import learn_schema
from pgm_bayes.errors import PgmBayesError, listed, not_found
from pgm_bayes.learning.fit_network import hidden_columns
from pgm_bayes.learning.parameters.em import EmSettings
from pgm_bayes.learning.parameters.tables import Structure
from pgm_bayes.learning.search.methods import Strategy
from pgm_bayes.structures.constraints import NamedConstraints
from pgm_bayes.structures.dags import as_dag, mark_roles, parents_in


@dataclass(repr=False, eq=False)
class NetworkClassifier(IncrementalClassifier):
    """A classifier over a learned network, or over a graph that you give.

    Parameters
    ----------
    graph : networkx.DiGraph or list of (parent, child), optional
        The class and the attributes to use. Without it, a search starts from the naive star.
    search : {"hill_climb", "tabu", "order", "exact", "auto"}
    criterion : {"bic", "aic", "loglik", "bdeu", "k2"}
    ess, required, forbidden, tiers, max_parents, time_limit, random_state
        As in `learn_structure`. The class goes by the name of `y`.
    hidden : dict, optional
        Nodes of `graph` that have no column, as in `fit_network`. Needs ``missing="em"``.
    **options
        Those of `BayesClassifier`, by keyword.

    Examples
    --------
    >>> data = pb.examples.asia().sample(5000, random_state=0)
    >>> model = pb.NetworkClassifier().fit(data.drop(columns="bronc"), data["bronc"])
    >>> "dysp" in pb.markov_blanket(model, "bronc")
    True
    """

    graph: Any = None
    search: str = "hill_climb"
    criterion: str = "bic"
    _: KW_ONLY
    ess: float = 1.0
    required: Any = ()
    forbidden: Any = ()
    tiers: Any = None
    max_parents: int | None = None
    time_limit: float | None = None
    hidden: Any = None
    random_state: Any = 0

    def _choose_dags(self, counter: Counter) -> list[Structure]:
        graph = self._searched(counter) if self.graph is None else as_dag(self.graph).copy()
        names = [column.name for column in counter.columns]
        mark_roles(graph, names[0])
        # With the class first among the parents, the engine reads each row from one cache line.
        parents = [tuple(sorted(family, key=bool)) for family in parents_in(graph, names)]
        return [Structure(parents, target=0, notes=graph)]

    def _searched(self, counter: Counter) -> nx.DiGraph:
        names = [column.name for column in counter.columns]
        constraints = self._rules().numbered(names)
        leaves = [at for at, column in enumerate(counter.columns) if not column.discrete]
        if constraints.required[:, leaves].any():
            raise PgmBayesError("A required arc leaves a Gaussian leaf. Use numeric='bins'.")
        strategy, scoring = (
            Strategy(self.search, time_limit=self.time_limit),
            self._scoring(self.criterion, self.ess),
        )
        return strategy.graph(
            counter, scoring, constraints.with_star(0, leaves), self.random_state, 0
        )

    def _rules(self) -> NamedConstraints:
        return NamedConstraints(self.required, self.forbidden, self.tiers, self.max_parents)

    def _em(self) -> EmSettings | None:
        return super()._em() and EmSettings(self.max_iter, self.tol, random_state=self.random_state)

    def _class_name(self, name: Hashable, frame: Table) -> Hashable:
        """In a given graph, the class is the one node that is no column of X."""
        if self.graph is None:
            return super()._class_name(name, frame)
        graph, hidden = as_dag(self.graph), self.hidden or ()
        spare = [node for node in graph if node not in frame.columns and node not in hidden]
        if name in graph or len(spare) == 1:
            return name if name in graph else spare[0]
        raise PgmBayesError(
            "The graph must have one node, the class, that is no column of X, "
            f"but it has {listed(spare) or 'none'}."
        )

    def _learn_schema(self, table: Table, **options: Any) -> tuple[Schema, Encoded]:
        if self.graph is None:
            if self.hidden:
                raise PgmBayesError("hidden= needs a graph that has the hidden nodes.")
            self._rules().check_names(table.columns)
            return learn_schema(table, keep=self._rules().linked, **options)
        graph = as_dag(self.graph)
        latent = hidden_columns(self.hidden, graph, table.columns, self.missing)
        usable = [name for name in table.columns if name not in options["ignore"]]
        for node in graph:
            if node not in usable and node not in (self.hidden or ()):
                raise not_found("column", node, usable, " for the graph's node")
        outside = [name for name in usable if name not in graph]
        options["ignore"] = {*options["ignore"], *outside}
        options["gaussian"] = {n for n in options["gaussian"] if n in graph and not graph.succ[n]}
        schema, rows = learn_schema(table, keep={n for n in graph if graph.degree(n)}, **options)
        unread = {name: Column(name, "ignored", reason="not in the graph") for name in outside}
        schema = Schema([*{**schema, **unread}.values(), *latent])
        return schema, rows.select(schema.used)
