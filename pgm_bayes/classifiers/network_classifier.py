"""A classifier over any DAG: one that a search finds, or the user's own."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import pandas as pd

from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.classifiers.contract.partial_fit import kept_structures
from pgm_bayes.classifiers.contract.training_data import classifier_structure
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.column import Column
from pgm_bayes.data.schema import Schema
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.encoded import Rows
from pgm_bayes.data.tables.frames import chosen_columns
from pgm_bayes.data.tables.table import Table
from pgm_bayes.errors import PgmBayesError, check_known, listed
from pgm_bayes.learning.nodes import hidden_columns, linked_nodes
from pgm_bayes.learning.scoring.graph_scores import rescored
from pgm_bayes.learning.scoring.options import CriterionLike
from pgm_bayes.learning.search.methods import Strategy
from pgm_bayes.learning.tables.counted import Estimator, check_pairs
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.structures.constraints import NamedConstraints
from pgm_bayes.structures.dags import as_dag


@dataclass(repr=False, eq=False)
class NetworkClassifier(BayesClassifier):
    """A classifier over a learned network, or over a graph that you give.

    Parameters
    ----------
    graph : networkx.DiGraph or list of (parent, child), optional
        The class and the attributes to use. Without it, a search starts from the naive star.
    search : {"hill_climb", "tabu", "order", "exact", "auto"}
    criterion : {"bic", "ebic", "aic", "loglik", "bdeu", "k2"} or function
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
    criterion: CriterionLike = "bic"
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
        if self.graph is not None:
            graph = rescored(as_dag(self.graph), counter)
            return [classifier_structure(graph, counter.names)]
        check_pairs(counter)
        constraints = self._rules().numbered(counter.names)
        barred = self._barred_parents(counter)
        constraints.allowed[:, barred] = constraints.required[:, barred]
        leaves = [at for at, column in enumerate(counter.columns) if column.kind == "gaussian"]
        if constraints.required[:, leaves].any():
            raise PgmBayesError(
                "A required arc leaves a Gaussian leaf. Use numeric='bins' or 'linear'."
            )
        strategy = Strategy(self.search, time_limit=self.time_limit)
        scoring = self._scoring(self.criterion, self.ess)
        if self.search in ("pc", "mmhc"):
            raise PgmBayesError(
                f"search={self.search!r} does not start from the star. "
                "Pass the result of learn_structure as graph=."
            )
        graph = strategy.graph(
            counter, scoring, constraints.with_star(0, leaves), self.random_state, 0
        )
        return [classifier_structure(graph, counter.names)]

    def _later_dags(self, counter: Counter, earlier: Mixture) -> list[Structure]:
        barred = self._barred_parents(counter) if self.graph is None else []
        return kept_structures(earlier, counter, barred, self._rules().required)

    def _fixes_graph(self) -> bool:
        return self.graph is None

    def _rules(self) -> NamedConstraints:
        return NamedConstraints(self.required, self.forbidden, self.tiers, self.max_parents)

    def _estimator(self) -> Estimator:
        estimator = super()._estimator()
        return replace(
            estimator, em=estimator.em and replace(estimator.em, random_state=self.random_state)
        )

    def _class_name(self, name: Hashable, columns: pd.Index) -> Hashable:
        """In a given graph, the class is the one node that is no column of X."""
        if self.graph is None:
            return super()._class_name(name, columns)
        graph = as_dag(self.graph)
        spare = [node for node in graph if node not in columns and node not in (self.hidden or ())]
        if name in graph or len(spare) == 1:
            return name if name in graph else spare[0]
        raise PgmBayesError(
            "The graph must have one node, the class, that is no column of X, "
            f"but it has {listed(spare) or 'none'}."
        )

    def _read(
        self, table: Table, options: SchemaOptions, sample_weight: Any
    ) -> tuple[Schema, Rows]:
        if self.graph is None:
            if self.hidden:
                raise PgmBayesError("hidden= needs a graph that has the hidden nodes.")
            self._rules().check_names(table.columns)
            return table.read(replace(options, keep=self._rules().linked), sample_weight)
        graph = as_dag(self.graph)
        latent = hidden_columns(self.hidden, graph, table.columns, self.missing)
        ignore = chosen_columns(options.ignore, table.columns, "ignore")
        usable = [name for name in table.columns if name not in ignore]
        observed = [node for node in graph if node not in (self.hidden or ())]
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
