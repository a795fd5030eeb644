"""The scikit-learn contract, once. A subclass only chooses its DAGs."""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pgm_bayes.classifiers.contract.inputs import as_labels, class_array, cost_matrix
from pgm_bayes.classifiers.contract.predicting import Predictor
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.column import sorted_labels
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.frames import chosen_columns, has_names
from pgm_bayes.data.partitioned_table import PartitionedTable, Table, as_column_of, as_table
from pgm_bayes.data.schema import ON_UNKNOWN, Schema
from pgm_bayes.data.schema_learning import learn_schema
from pgm_bayes.errors import PgmBayesError, check_choice, shown
from pgm_bayes.learning.fit_network import MISSING_IN_FITS, NUMERIC
from pgm_bayes.learning.parameters.em import EmSettings, fit_dags, warn_if_unconverged
from pgm_bayes.learning.parameters.tables import Prior, Structure, check_sizes, warn_if_thin
from pgm_bayes.learning.search.structural_em import Scoring
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network


# Parameters are fields, so that a subclass lists only its own. scikit-learn supplies the repr.
@dataclass(kw_only=True, repr=False, eq=False)
class BayesClassifier(Predictor):
    """What every classifier here shares.

    Parameters
    ----------
    alpha : float, default 1.0
        Added to every count, the class prior's too. 0 is maximum likelihood.
    smoothing : {"laplace", "hierarchical"}
        With "hierarchical", each table shrinks toward the table with one parent fewer.
    numeric : {"bins", "gaussian"}
        Numeric columns are cut by the MDL rule inside `fit`, or are Gaussian leaves of the class.
    missing : {"available", "em", "state"}
        In training: count each family on the rows that have it, use expected counts (and rows
        with no class too), or make "missing" a state.
    categorical, ignore : list, optional
        Columns to read as labels whatever they hold, and columns to leave out.
    on_unknown : {"warn", "error", "ignore"}
        What to do about a value never seen in training; it counts as missing.
    costs : array-like, DataFrame or dict, optional
        The loss of each (true, predicted) pair. `predict` then minimises the expected loss.
    ddof : float, default 1
        A Gaussian's variance is its sum of squares over (rows - ddof).
    max_iter, tol
        EM stops after `max_iter` iterations, or when one gains no more than `tol` a row.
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
    missing: str = "available"
    categorical: Any = None
    ignore: Any = None
    on_unknown: str = "warn"
    costs: Any = None
    ddof: float = 1
    max_iter: int = 500
    tol: float = 1e-6
    n_jobs: int | None = None

    def _choose_dags(self, counter: Counter) -> list[Structure]:
        """The structures to fit. The class is node 0."""
        raise PgmBayesError("BayesClassifier chooses no graph. Use a subclass, such as TAN.")

    def _combine(self, counter: Counter, networks: list[Network]) -> Mixture:
        """How the fitted networks answer together."""
        return Mixture(networks)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Read the columns, choose the graphs and fit their tables.

        Parameters
        ----------
        X : pandas or Dask DataFrame, or array-like
            Any mix of labels, numbers and missing cells.
        y : array-like
            The class of each row.
        sample_weight : array-like, optional
            A row of weight 2 counts as two rows.

        Returns
        -------
        self
            If fitting fails, the model stays as it was.

        Examples
        --------
        >>> data = pb.examples.iris()
        >>> pb.TAN().fit(data.drop(columns="species"), data["species"]).classes_.tolist()
        ['setosa', 'versicolor', 'virginica']
        """
        self._check_parameters()
        table = as_table(X)
        schema, rows = self._read(table, y, sample_weight)
        self._fit_counts(schema, Counter(rows, self.n_jobs), table.columns, has_names(X))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _check_parameters(self) -> None:
        check_choice("numeric", self.numeric, NUMERIC)
        check_choice("missing", self.missing, MISSING_IN_FITS)
        check_choice("on_unknown", self.on_unknown, ON_UNKNOWN)

    def _prior(self) -> Prior:
        return Prior(self.alpha, self.ddof, self.smoothing)

    def _em(self) -> EmSettings | None:
        settings = EmSettings(self.max_iter, self.tol)
        return settings if self.missing == "em" else None

    def _scoring(self, criterion: str, ess: float = 1.0) -> Scoring:
        return Scoring(criterion, ess, "em" if self.missing == "em" else "state")

    def _fit_counts(
        self,
        schema: Schema,
        counter: Counter,
        inputs: Collection[Hashable],
        named: bool,
        classes: Collection[Hashable] = (),
        dags: list[Structure] | None = None,
    ) -> None:
        """Fit, and only then change the model."""
        mixture = self._fit_mixture(counter, dags)
        seen = zip(schema.used[0].states, counter.count([(0,)])[0])
        labels = sorted_labels(state for state, n in seen if n > 0 or state in classes)
        if self.costs is not None:
            cost_matrix(self.costs, labels)
        self._adopt(schema, mixture, labels, inputs, named)

    def _fit_mixture(self, counter: Counter, dags: list[Structure] | None) -> Mixture:
        prior, em, dags = self._prior(), self._em(), dags or self._choose_dags(counter)
        check_sizes(counter.columns, dags)
        networks = fit_dags(counter, dags, prior, em)
        warn_if_unconverged(networks)
        if len(networks) == 1 and prior.smoothing == "laplace":
            warn_if_thin(networks[0])
        return self._combine(counter, networks)

    def _read(self, table: Table, y: Any, sample_weight: Any) -> tuple[Schema, Encoded]:
        """Encode the training rows, with the class as column 0."""
        if not len(table.columns):
            raise PgmBayesError(
                f"X has 0 feature(s) (shape={getattr(table, 'shape', '?')}) while a minimum of 1 is required."
            )
        ignore = chosen_columns(self.ignore, table.columns, "ignore")
        if isinstance(table, PartitionedTable):
            labels: Any = as_column_of(table, y, "y")
            target = self._class_name(labels.columns[0], table)
            holds_class = target in table.columns and table[target].equals(labels)
        else:
            labels = as_labels(y, len(table), type(self).__name__)
            target = self._class_name(labels.name, table)
            holds_class = target in table.columns and table[target].set_axis(labels.index).equals(
                labels
            )
        if holds_class and target not in ignore:
            raise PgmBayesError(f"X holds the class {shown(target)} itself. Drop that column.")
        while target in table.columns:
            target = f"{target}_"
        schema, rows = self._learn_schema(
            self._with_class(table, target, labels),
            target=target,
            gaussian=set(table.columns) if self.numeric == "gaussian" else set(),
            categorical=self.categorical,
            ignore=ignore,
            missing_as_state=self.missing == "state",
            labelled_only=self.missing != "em",
            sample_weight=sample_weight,
        )
        if isinstance(table, PartitionedTable) and labels.columns[0] not in labels.declared:
            as_labels(schema[target].states, schema[target].n_states, "")  # Refuses a continuous y.
        return schema, rows

    @staticmethod
    def _with_class(table: Table, target: Hashable, labels: Any) -> Table:
        if isinstance(table, PartitionedTable):
            return table.with_first(target, labels)
        table = table.set_axis(pd.Index(table.columns, dtype=object), axis=1)
        with warnings.catch_warnings():  # pandas takes a frame of many blocks for a slow one.
            warnings.simplefilter("ignore", pd.errors.PerformanceWarning)
            table.insert(0, target, labels.array)
        return table

    def _class_name(self, name: Hashable, frame: Table) -> Hashable:
        return "class" if name is None else name

    def _learn_schema(self, table: Table, **options: Any) -> tuple[Schema, Encoded]:
        return learn_schema(table, **options)

    def _adopt(
        self,
        schema: Schema,
        mixture: Mixture,
        classes: list[Any],
        inputs: Collection[Hashable],
        named: bool,
    ) -> None:
        """Take on a fitted state. Nothing here can fail."""
        self.schema_, self.mixture_, self.classes_ = schema, mixture, class_array(classes)
        self.target_, self.n_features_in_ = schema.used[0].name, len(inputs)
        self.n_iter_ = max(1 if n.em_trace is None else len(n.em_trace) for n in mixture.networks)
        self._inputs, self._named = list(inputs), named
        self._class_codes = [schema.used[0].code_of[label] for label in classes]
        self.__dict__.pop("feature_names_in_", None)
        if named and all(isinstance(name, str) for name in inputs):
            self.feature_names_in_ = np.array(inputs, object)
