"""The scikit-learn contract, once. A subclass only chooses its DAGs."""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pgm_bayes.classifiers.inputs import as_labels, class_array, cost_matrix
from pgm_bayes.classifiers.predicting import Predictor
from pgm_bayes.data.column import sorted_labels
from pgm_bayes.data.counter import Counter
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.frames import as_frame, as_weights, chosen_columns, has_names
from pgm_bayes.data.schema import ON_UNKNOWN, Schema, learn_schema
from pgm_bayes.errors import PgmBayesError, check_choice, shown, warn
from pgm_bayes.learning.em import EmSettings, fit_dag, warn_if_unconverged
from pgm_bayes.learning.fitter import Dag, Prior, check_sizes
from pgm_bayes.learning.networks import MISSING_IN_FITS, NUMERIC
from pgm_bayes.learning.searching import Scoring
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.progress import progress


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

    def _choose_dags(self, counter: Counter) -> list[Dag]:
        """The structures to fit. The class is node 0."""
        raise PgmBayesError("BayesClassifier chooses no graph. Use a subclass, such as TAN.")

    def _combine(self, counter: Counter, networks: list[Network]) -> Mixture:
        """How the fitted networks answer together."""
        return Mixture(networks)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Read the columns, choose the graphs and fit their tables.

        Parameters
        ----------
        X : pandas.DataFrame or array-like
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
        frame = as_frame(X)
        schema, rows = self._read(frame, y, sample_weight)
        counter = Counter(rows, self.n_jobs)
        mixture = self._fit_mixture(counter)
        seen = counter.count([(0,)])[0]
        classes = sorted_labels(state for state, n in zip(rows.columns[0].states, seen) if n > 0)
        if self.costs is not None:
            cost_matrix(self.costs, classes)
        self._adopt(schema, mixture, classes, frame.columns.tolist(), has_names(X))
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

    def _fit_mixture(self, counter: Counter) -> Mixture:
        prior, em, dags = self._prior(), self._em(), self._choose_dags(counter)
        check_sizes(counter.columns, dags)
        networks = [fit_dag(counter, dag, prior, em) for dag in progress(dags, "Fitting")]
        warn_if_unconverged(networks)
        return self._combine(counter, networks)

    def _read(self, frame: pd.DataFrame, y: Any, sample_weight: Any) -> tuple[Schema, Encoded]:
        """Encode the training rows, with the class as column 0."""
        if not frame.shape[1]:
            raise PgmBayesError(
                f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required."
            )
        labels = as_labels(y, len(frame), type(self).__name__)
        ignore = chosen_columns(self.ignore, frame.columns, "ignore")
        target = self._class_name(labels.name, frame)
        if target in frame.columns:
            if target not in ignore and frame[target].reset_index(drop=True).equals(
                labels.reset_index(drop=True)
            ):
                raise PgmBayesError(f"X holds the class {shown(target)} itself. Drop that column.")
            while target in frame.columns:
                target = f"{target}_"
        weights = as_weights(sample_weight, len(frame))
        if self.missing != "em" and labels.hasnans:
            warn(
                f"{labels.isna().sum():,} row(s) have no class and are left out. missing='em' uses them."
            )
            known = labels.notna().to_numpy()
            frame, labels, weights = (
                frame[known],
                labels[known],
                None if weights is None else weights[known],
            )
        table = frame.set_axis(pd.Index(frame.columns, dtype=object), axis=1)
        with warnings.catch_warnings():  # pandas takes a frame of many blocks for a slow one.
            warnings.simplefilter("ignore", pd.errors.PerformanceWarning)
            table.insert(0, target, labels.array)
        return self._learn_schema(
            table,
            target=target,
            gaussian=set(frame.columns) if self.numeric == "gaussian" else set(),
            categorical=self.categorical,
            ignore=ignore,
            missing_as_state=self.missing == "state",
            sample_weight=weights,
        )

    def _class_name(self, name: Hashable, frame: pd.DataFrame) -> Hashable:
        return "class" if name is None else name

    def _learn_schema(self, table: pd.DataFrame, **options: Any) -> tuple[Schema, Encoded]:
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
