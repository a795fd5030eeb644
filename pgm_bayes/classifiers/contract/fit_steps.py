"""The steps of `fit`, from a raw table to a fitted state. Built-in classifiers override some."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any, ClassVar

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.classifiers.contract.class_prior import with_class_prior
from pgm_bayes.classifiers.contract.fitted_state import FittedState
from pgm_bayes.classifiers.contract.inputs import class_array, cost_matrix
from pgm_bayes.classifiers.contract.partial_fit import (
    kept_structures,
)
from pgm_bayes.classifiers.contract.predicting import Predictor
from pgm_bayes.classifiers.contract.training_data import TrainingData, structure_of
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.cells.labels import sorted_labels
from pgm_bayes.data.classes import check_classes
from pgm_bayes.data.schema import ON_UNKNOWN, Schema
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.encoded import Encoded, Rows
from pgm_bayes.data.tables.frames import chosen_columns
from pgm_bayes.data.tables.table import Table
from pgm_bayes.errors import PgmBayesError, check_choice, shown
from pgm_bayes.learning.fit_network import MISSING_IN_FITS
from pgm_bayes.learning.folds import inner_folds
from pgm_bayes.learning.numeric import NUMERIC_IN_FITS
from pgm_bayes.learning.scoring.options import CriterionLike, Scoring
from pgm_bayes.learning.tables.counted import Estimator, warn_if_thin
from pgm_bayes.learning.tables.em import EmSettings
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.learning.tables.trained.training import train
from pgm_bayes.learning.thin_columns import thin_columns
from pgm_bayes.model.conditionals.base import Prior
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.structures.dags import graph_of


class FitSteps(Predictor):
    """The half of `BayesClassifier` that makes a fitted state."""

    alpha: float
    smoothing: str
    training: str
    numeric: str
    bins: Any
    missing: str
    categorical: Any
    ignore: Any
    any_parent: bool
    class_prior: Any
    ddof: float
    max_iter: int
    tol: float

    _is_mixture: ClassVar[bool] = False

    def choose_graphs(self, data: TrainingData) -> list[nx.DiGraph]:
        """Choose the graphs to fit. Several graphs make a mixture: the mean of their joints.

        Parameters
        ----------
        data : TrainingData

        Returns
        -------
        list of networkx.DiGraph
            Over the class and the attributes. An attribute that a graph lacks gets no arc.

        Examples
        --------
        >>> import itertools
        >>> class Chain(pb.BayesClassifier):
        ...     def choose_graphs(self, data):
        ...         graph = pb.naive_star(data.target, data.attributes)
        ...         graph.add_edges_from(itertools.pairwise(data.discrete))
        ...         return [graph]
        >>> iris = pb.examples.iris()
        >>> Chain().fit(iris.iloc[:, :4], iris["species"]).graph_.number_of_edges()
        7
        """
        structures = self._choose_dags(data._counter)
        return [graph_of(data._counter.names, each.parents, target=0) for each in structures]

    def _check_parameters(self) -> None:
        check_choice("numeric", self.numeric, NUMERIC_IN_FITS)
        check_choice("missing", self.missing, MISSING_IN_FITS)
        check_choice("on_unknown", self.on_unknown, ON_UNKNOWN)
        check_choice("training", self.training, ("generative", "discriminative"))
        if self.training == "discriminative" and self._is_mixture:
            raise _needs_one_network(type(self).__name__)
        if self.training == "discriminative" and self.numeric == "linear":
            raise PgmBayesError(
                "training='discriminative' trains tables over bins, so it cannot take "
                "numeric='linear'. AutoClassifier pools both kinds of network."
            )
        if self.any_parent not in (True, False):
            raise PgmBayesError(f"any_parent must be True or False, not {shown(self.any_parent)}.")

    def _estimator(self) -> Estimator:
        em = EmSettings(self.max_iter, self.tol)
        return Estimator(
            Prior(self.alpha, self.ddof, self.smoothing), em if self.missing == "em" else None
        )

    def _scoring(self, criterion: CriterionLike, ess: float = 1.0) -> Scoring:
        return Scoring(criterion, ess, "em" if self.missing == "em" else "state")

    def _schema_options(self, target: Hashable, leaves: Collection[Hashable]) -> SchemaOptions:
        return SchemaOptions(
            target,
            gaussian=set(leaves) if self.numeric == "gaussian" else (),
            categorical=self.categorical,
            ignore=self.ignore,
            missing_as_state=self.missing == "state",
            labelled_only=self.missing != "em",
            linear=self.numeric == "linear",
            bins=self.bins,
        )

    def _first_state(
        self, table: Table, y: Any, sample_weight: Any, declared: Collection[Hashable] = ()
    ) -> FittedState:
        """Read the rows, with the class as column 0, and fit."""
        if not len(table.columns):
            raise PgmBayesError(
                "X has 0 feature(s) (shape=(0, 0)) while a minimum of 1 is required."
            )
        labels = table.class_column(y, type(self).__name__)
        target = self._class_name(labels.columns[0], table.columns)
        ignore = chosen_columns(self.ignore, table.columns, "ignore")
        if target in table.columns and target not in ignore and table.holds(target, labels):
            raise PgmBayesError(f"X holds the class {shown(target)} itself. Drop that column.")
        while target in table.columns:
            target = f"{target}_"
        options = self._schema_options(target, table.columns)
        is_trained = self.training == "discriminative"
        # Training cuts its own bins, so it has the numbers read as they are.
        reading = replace(options, linear=True) if is_trained else options
        schema, rows = self._read(table.with_first(target, labels), reading, sample_weight)
        if not labels.declared:
            check_classes(schema[target].index)
        counter = Counter(rows, self.n_jobs)
        if sample_weight is not None:  # A class stays a class even if all its rows have no weight.
            declared = [*declared, *labels.distinct_values()]
        if is_trained:
            network = self._trained(rows.require_memory("training='discriminative'"), options)
            schema = Schema({**schema, **network.schema}.values())
        mixture = Mixture([network]) if is_trained else self._fit_mixture(counter, None)
        mixture = self._finished(mixture, counter)
        return FittedState(
            schema, mixture, self._classes(counter, declared), list(table.columns), table.named
        )

    def _trained(self, rows: Encoded, options: SchemaOptions) -> Network:
        """Choose the graph as a generative fit would, and train its tables on the class loss."""
        if any(column.hidden for column in rows.columns):
            raise PgmBayesError("training='discriminative' cannot train hidden nodes.")
        counter = Counter(rows.select(options.settled(rows)), self.n_jobs)
        structure, *others = self._structures(counter, None)
        if others:
            raise _needs_one_network(type(self).__name__)
        rows, folds = inner_folds(rows, np.random.default_rng(0))
        return train(
            rows,
            structure,
            self._estimator(),
            folds,
            missing_as_state=options.missing_as_state,
            n_jobs=self.n_jobs,
        ).network

    def _finished(self, mixture: Mixture, counter: Counter) -> Mixture:
        """Apply `class_prior`. Keep the total of the sample weights, unless the counts tell it."""
        if self.class_prior is not None:
            mixture = with_class_prior(mixture, self.class_prior, counter, self.alpha)
        given = counter.data.given
        is_told = given is None or given.weight == given.n_rows
        return mixture if is_told else replace(mixture, given=given)

    def _classes(self, counter: Counter, declared: Collection[Hashable]) -> Array:
        counts = zip(counter.columns[0].states, counter.count([(0,)])[0])
        classes = sorted_labels({*declared, *(state for state, n in counts if n > 0)})
        if self.costs is not None:
            cost_matrix(self.costs, classes)
        return class_array(classes)

    def _fit_mixture(self, counter: Counter, earlier: Mixture | None) -> Mixture:
        """Choose structures and fit them. `earlier` is the model before a later chunk."""
        networks = self._estimator().fit(counter, self._structures(counter, earlier))
        if len(networks) == 1 and self.smoothing == "laplace":
            warn_if_thin(networks[0])
        return Mixture(networks) if self._has_own_graphs() else self._combine(counter, networks)

    def _structures(self, counter: Counter, earlier: Mixture | None) -> list[Structure]:
        if self._has_own_graphs():
            return kept_structures(earlier, counter) if earlier else self._own_structures(counter)
        return self._later_dags(counter, earlier) if earlier else self._choose_dags(counter)

    def _has_own_graphs(self) -> bool:
        return type(self).choose_graphs is not FitSteps.choose_graphs

    def _own_structures(self, counter: Counter) -> list[Structure]:
        graphs = self.choose_graphs(TrainingData(counter))
        graphs = [graphs] if isinstance(graphs, nx.Graph) else list(graphs or ())
        if not graphs:
            raise PgmBayesError("choose_graphs must return a list of one or more graphs.")
        return [structure_of(graph, counter) for graph in graphs]

    # The built-in classifiers override the rest, and work by column number. The class is node 0.

    def _class_name(self, name: Hashable, columns: pd.Index) -> Hashable:
        return "class" if name is None else name

    def _read(
        self, table: Table, options: SchemaOptions, sample_weight: Any
    ) -> tuple[Schema, Rows]:
        return table.read(options, sample_weight)

    def _choose_dags(self, counter: Counter) -> list[Structure]:
        raise PgmBayesError(
            "BayesClassifier chooses no graph. Use a subclass, such as TAN, or write choose_graphs."
        )

    def _later_dags(self, counter: Counter, earlier: Mixture) -> list[Structure]:
        """The structures after a later chunk."""
        return kept_structures(earlier, counter)

    def _barred_parents(self, counter: Counter) -> list[int]:
        """The attributes that may not be chosen as parents."""
        return [] if self.any_parent else thin_columns(counter)

    def _fixes_graph(self) -> bool:
        """Whether the graph is learned from the first chunk alone."""
        return False

    def _possible_leaves(self) -> Collection[Hashable]:
        """The columns that a later chunk may yet turn Gaussian: those that are nobody's parent."""
        parents = {
            each.columns[at].name
            for each in self.networks_
            for family in each.parents
            for at in family
        }
        return set(self._inputs) - parents

    def _combine(self, counter: Counter, networks: list[Network]) -> Mixture:
        """How the fitted networks answer together."""
        return Mixture(networks)


def _needs_one_network(name: str) -> PgmBayesError:
    return PgmBayesError(
        f"training='discriminative' trains one network, and {name} is a mixture. "
        "Use it with TAN or KDB, or use AutoClassifier."
    )
