"""The scikit-learn contract, once. A subclass only chooses its DAGs."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import networkx as nx
import pandas as pd
from sklearn.utils.metaestimators import available_if

from pgm_bayes.classifiers.contract.fitted_state import FittedState
from pgm_bayes.classifiers.contract.inputs import class_array, cost_matrix
from pgm_bayes.classifiers.contract.partial_fit import (
    class_counts,
    continued,
    kept_structures,
    with_declared_classes,
)
from pgm_bayes.classifiers.contract.predicting import Predictor, set_state, state_of
from pgm_bayes.classifiers.contract.training_data import TrainingData, structure_of
from pgm_bayes.classifiers.contract.uninformed import (
    warn_if_classes_are_late,
    warn_if_fixed_early,
    warn_if_no_cuts,
    warn_if_numbers_are_late,
)
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.cells import label_index, sorted_labels
from pgm_bayes.data.classes import as_labels, check_classes
from pgm_bayes.data.encoded import Rows
from pgm_bayes.data.frames import as_frame, chosen_columns, has_names
from pgm_bayes.data.schema import ON_UNKNOWN, Schema
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.table import MemoryTable, Table, as_table
from pgm_bayes.errors import PgmBayesError, check_choice, shown
from pgm_bayes.learning.fit_network import MISSING_IN_FITS
from pgm_bayes.learning.numeric import NUMERIC_IN_FITS
from pgm_bayes.learning.parameters.em import EmSettings
from pgm_bayes.learning.parameters.fit import Estimator, warn_if_thin
from pgm_bayes.learning.parameters.structure import Structure
from pgm_bayes.learning.scoring.options import CriterionLike, Scoring
from pgm_bayes.learning.thin_columns import thin_columns
from pgm_bayes.model.conditionals.base import Prior
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.structures.dags import graph_of


# Parameters are fields, so that a subclass lists only its own. scikit-learn supplies the repr.
@dataclass(kw_only=True, repr=False, eq=False)
class BayesClassifier(Predictor):
    """What every classifier here shares. For one of your own, subclass it and write `choose_graphs`.

    Parameters
    ----------
    alpha : float, default 1.0
        Added to every count, the class prior's too. 0 is maximum likelihood.
    smoothing : {"laplace", "hierarchical"}
        With "hierarchical", each table shrinks toward the table with one parent fewer.
    numeric : {"bins", "gaussian", "linear"}
        Numeric columns are cut by the MDL rule inside `fit`, are Gaussian leaves of the class, or
        are linear-Gaussian nodes, which can be parents of one another.
    bins : int, list or dict, optional
        A number of bins of equal weight, or the cuts; for all numeric columns, or by name. These
        columns are binned whatever `numeric` says.
    missing : {"available", "em", "state"}
        In training: count each family on the rows that have it, use expected counts (and rows
        with no class too), or make "missing" a state.
    categorical, ignore : list, optional
        Columns to read as labels whatever they hold, and columns to leave out.
    any_parent : bool, default False
        By default, a column of over 20 labels with few rows for each is not chosen as a parent.
        True allows it, as the textbook algorithms do.
    on_unknown : {"warn", "error", "ignore"}
        What to do about a value never seen in training; it counts as missing.
    costs : array-like, DataFrame or dict, optional
        The loss of each (true, predicted) pair. `predict` then minimises the expected loss.
    ddof : float, default 1
        A Gaussian's variance is its sum of squares over (rows - ddof - continuous parents).
    max_iter, tol
        EM stops after `max_iter` iterations, or when one gains no more than `tol` per row.
    n_jobs : int, optional
        Threads. The default is every core.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The classes seen, sorted.
    schema_ : Schema
        How each column was read, and why.
    target_ : hashable
        The name of the class node: that of `y`, or else "class".
    graph_, network_
        The DAG and its `Network`. A mixture has only the next two.
    graphs_, networks_ : list

    Examples
    --------
    >>> isinstance(pb.TAN(), pb.BayesClassifier)
    True
    """

    alpha: float = 1.0
    smoothing: str = "laplace"
    numeric: str = "bins"
    bins: Any = None
    missing: str = "available"
    categorical: Any = None
    ignore: Any = None
    any_parent: bool = False
    on_unknown: str = "warn"
    costs: Any = None
    ddof: float = 1
    max_iter: int = 500
    tol: float = 1e-6
    n_jobs: int | None = None

    _takes_chunks: ClassVar[bool] = True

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Read the columns, choose the graphs and fit their tables.

        Parameters
        ----------
        X : pandas or Dask DataFrame, array-like or sparse matrix
            Any mix of labels, numbers and missing cells.
        y : array-like
            The class of each row.
        sample_weight : array-like, optional
            A row of weight 2 counts as two rows. Weights whose mean is below 1 are first scaled
            to a mean of 1.

        Returns
        -------
        self
            If fitting fails, the model stays as it was.

        Raises
        ------
        PgmBayesError
            If X holds the class, y is continuous, or a chosen graph has a cycle.
        TooLargeError
            If the tables would pass the limits.

        Examples
        --------
        >>> data = pb.examples.iris()
        >>> pb.TAN().fit(data.drop(columns="species"), data["species"]).classes_.tolist()
        ['setosa', 'versicolor', 'virginica']
        """
        self._check_parameters()
        state = self._first_state(as_table(X), y, sample_weight)
        warn_if_no_cuts(state.schema.used)
        set_state(self, state)
        return self

    @available_if(lambda model: model._takes_chunks)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more chunk of rows. This goes on from `fit`, and from a loaded model too.

        On labels and continuous columns, naive Bayes, SPODE, TAN and AODE come out as one `fit` on
        all the rows would, late states and classes included. The first chunk fixes the bins, the
        columns left out, a SPODE's parent, and the graphs of every other classifier. A warning
        says so if that chunk is too small.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : list, optional
            Every class there is, to have all in `classes_` from the start.

        Returns
        -------
        self
            If the chunk is refused, the model stays as it was.

        Raises
        ------
        PgmBayesError
            With ``missing="em"``, or if `y` holds a class that `classes` does not list.

        Examples
        --------
        >>> model = pb.NaiveBayes().partial_fit([["hot"]], ["ill"])
        >>> model.partial_fit([["cool"]], ["well"]).predict([["cool"], ["hot"]]).tolist()
        ['well', 'ill']
        """
        self._check_parameters()
        if self.missing == "em":
            raise PgmBayesError(
                "EM goes over all the rows many times, so partial_fit cannot take missing='em'. "
                "Use 'available' or 'state', or fit on a Dask DataFrame."
            )
        owner = type(self).__name__
        earlier = state_of(self) if hasattr(self, "mixture_") else None
        table = MemoryTable(
            as_frame(X) if earlier is None else earlier.align(X, owner), has_names(X)
        )
        declared = [] if classes is None else label_index(classes).unique().tolist()
        labels = with_declared_classes(as_labels(y, len(table.frame), owner), declared)
        if earlier is None:
            state = self._first_state(table, labels, sample_weight, declared)
            warn_if_fixed_early(state.schema.used, class_counts(state), (), self._fixes_graph())
            set_state(self, state)
            return self
        y_table = table.class_column(labels, owner)
        table = table.without([earlier.target]).with_first(earlier.target, y_table)
        options = self._schema_options(earlier.target, self._possible_leaves())
        schema, counter = continued(
            earlier, table, options, sample_weight, self.on_unknown, self.n_jobs
        )
        mixture = _with_weight_total(self._fit_mixture(counter, earlier.mixture), counter)
        warn_if_fixed_early(schema.used, counter.count([(0,)])[0], earlier.schema.used, False)
        if self.numeric == "linear" and self.bins is None:
            warn_if_numbers_are_late(schema.used, earlier.schema.used)
        warn_if_classes_are_late(counter, earlier.schema.used, counter.past.count((0,)))
        seen = self._classes(
            counter, [*declared, *earlier.classes.tolist(), *y_table.distinct_values()]
        )
        set_state(self, replace(earlier, schema=schema, mixture=mixture, classes=seen))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _check_parameters(self) -> None:
        check_choice("numeric", self.numeric, NUMERIC_IN_FITS)
        check_choice("missing", self.missing, MISSING_IN_FITS)
        check_choice("on_unknown", self.on_unknown, ON_UNKNOWN)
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
        schema, rows = self._read(table.with_first(target, labels), options, sample_weight)
        if not labels.declared:
            check_classes(schema[target].index)
        counter = Counter(rows, self.n_jobs)
        if sample_weight is not None:  # A class stays a class even if all its rows have no weight.
            declared = [*declared, *labels.distinct_values()]
        mixture = _with_weight_total(self._fit_mixture(counter, None), counter)
        return FittedState(
            schema, mixture, self._classes(counter, declared), list(table.columns), table.named
        )

    def _classes(self, counter: Counter, declared: Collection[Hashable]) -> Array:
        counts = zip(counter.columns[0].states, counter.count([(0,)])[0])
        classes = sorted_labels({*declared, *(state for state, n in counts if n > 0)})
        if self.costs is not None:
            cost_matrix(self.costs, classes)
        return class_array(classes)

    def _fit_mixture(self, counter: Counter, earlier: Mixture | None) -> Mixture:
        """Choose structures and fit them. `earlier` is the model before a later chunk."""
        if self._has_own_graphs():
            structures = (
                kept_structures(earlier, counter) if earlier else self._own_structures(counter)
            )
        else:
            structures = (
                self._later_dags(counter, earlier) if earlier else self._choose_dags(counter)
            )
        networks = self._estimator().fit(counter, structures)
        if len(networks) == 1 and self.smoothing == "laplace":
            warn_if_thin(networks[0])
        return Mixture(networks) if self._has_own_graphs() else self._combine(counter, networks)

    def _has_own_graphs(self) -> bool:
        return type(self).choose_graphs is not BayesClassifier.choose_graphs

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


def _with_weight_total(mixture: Mixture, counter: Counter) -> Mixture:
    """Keep the total of the sample weights, unless the counts already tell it."""
    given = counter.data.given
    return (
        mixture if given is None or given.weight == given.n_rows else replace(mixture, given=given)
    )
