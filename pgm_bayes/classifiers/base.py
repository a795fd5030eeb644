"""The scikit-learn contract, once. A subclass only chooses its DAGs."""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin

from pgm_bayes.classifiers.explanation import Explanation, explain_row
from pgm_bayes.classifiers.inputs import as_labels, class_array, cost_matrix
from pgm_bayes.data.column import label_index, sorted_labels
from pgm_bayes.data.counter import Counter
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.frames import as_frame, as_weights, chosen_columns, has_names
from pgm_bayes.data.schema import ON_UNKNOWN, Schema, encode, learn_schema
from pgm_bayes.errors import PgmBayesError, check_choice, shown, warn
from pgm_bayes.learning.em import EmSettings, fit_dag, warn_if_unconverged
from pgm_bayes.learning.fitter import Dag, Prior, check_sizes
from pgm_bayes.learning.networks import MISSING_IN_FITS, NUMERIC
from pgm_bayes.learning.searching import Scoring
from pgm_bayes.model.core import posteriors, with_prior_where_impossible
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.progress import progress


class NotFittedError(PgmBayesError, exceptions.NotFittedError):
    """A classifier was used before `fit`."""


# Parameters are fields, so that a subclass lists only its own. scikit-learn supplies the repr.
@dataclass(kw_only=True, repr=False, eq=False)
class BayesClassifier(ClassifierMixin, BaseEstimator):
    """What every classifier here shares.

    Parameters
    ----------
    alpha : float, default 1.0
        Added to every count, the class prior's too. 0 is maximum likelihood.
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
    numeric: str = "bins"
    missing: str = "available"
    categorical: Any = None
    ignore: Any = None
    on_unknown: str = "warn"
    costs: Any = None
    ddof: float = 1
    max_iter: int = 500
    tol: float = 1e-7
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

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Compute log P(class, row), with missing and unseen values summed out.

        Parameters
        ----------
        X : pandas.DataFrame or array-like

        Returns
        -------
        numpy.ndarray of shape (rows, classes)

        Examples
        --------
        >>> data = pb.examples.watermelon()
        >>> model = pb.NaiveBayes().fit(data.drop(columns="好瓜"), data["好瓜"])
        >>> np.exp(model.predict_joint_log_proba(data.head(1))).round(5).tolist()
        [[8e-05, 0.02563]]
        """
        logs, shift = self._log_joint(self._encode(X))
        return (logs + shift).T  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> Array:
        """Compute each row's posterior, in the order of `classes_`.

        Parameters
        ----------
        X : pandas.DataFrame or array-like

        Returns
        -------
        numpy.ndarray of shape (rows, classes)

        Examples
        --------
        >>> data = pb.examples.watermelon()
        >>> model = pb.NaiveBayes().fit(data.drop(columns="好瓜"), data["好瓜"])
        >>> model.predict_proba(data.head(1)).round(3).tolist()
        [[0.003, 0.997]]
        """
        return posteriors(self._log_joint(self._encode(X))[0], self._log_prior).T

    def predict_log_proba(self, X: Any) -> Array:
        """Compute the logarithm of `predict_proba`, without its underflow.

        Parameters
        ----------
        X : pandas.DataFrame or array-like

        Returns
        -------
        numpy.ndarray of shape (rows, classes)

        Examples
        --------
        >>> pb.NaiveBayes().fit([["a"], ["b"]], [0, 1]).predict_log_proba([["a"]]).round(2).tolist()
        [[-0.41, -1.1]]
        """
        logs = with_prior_where_impossible(self._log_joint(self._encode(X))[0], self._log_prior)
        logs -= logs.max(axis=0)
        return (logs - logsumexp(logs, axis=0)).T  # type: ignore[no-any-return]

    def predict(self, X: Any) -> Array:
        """Give each row's most probable class, or with `costs`, the one of least expected loss.

        Parameters
        ----------
        X : pandas.DataFrame or array-like

        Returns
        -------
        numpy.ndarray of shape (rows,)

        Examples
        --------
        >>> model = pb.NaiveBayes(costs={("ill", "well"): 10})
        >>> model.fit([["hot"], ["cool"]], ["ill", "well"]).predict([["cool"]]).tolist()
        ['ill']
        """
        return self._decide(self.predict_proba(X))

    def explain(
        self, row: Any, *, label: Hashable | None = None, against: Hashable | None = None
    ) -> Explanation:
        """Show how far each attribute moves the log-odds, and what would be best to find out.

        Parameters
        ----------
        row : pandas.Series, dict or one-row DataFrame
            A dict may leave attributes out; they count as missing.
        label, against : hashable, optional
            The classes whose odds are explained. The default is the predicted class against the
            most probable other.

        Returns
        -------
        Explanation

        Examples
        --------
        >>> data = pb.examples.watermelon()
        >>> model = pb.NaiveBayes().fit(data.drop(columns="好瓜"), data["好瓜"])
        >>> why = model.explain({"纹理": "清晰", "色泽": "青绿"})
        >>> why.label, why.contributions.round(2).to_dict(), why.ask_next
        ('是', {'纹理': 1.07, '色泽': 0.09}, '含糖率')
        """
        return explain_row(self, row, label, against)

    @property
    def networks_(self) -> list[Network]:
        """The fitted networks."""
        return list(self._fitted().networks)

    @property
    def graphs_(self) -> list[nx.DiGraph]:
        """The graph of each network."""
        return [network.graph for network in self.networks_]

    @property
    def network_(self) -> Network:
        """The fitted network."""
        if len(self._fitted().networks) > 1:
            raise _MixtureError(
                f"{type(self).__name__} is a mixture: use its networks_ or graphs_."
            )
        return self.networks_[0]

    @property
    def graph_(self) -> nx.DiGraph:
        """The graph of the fitted network."""
        return self.network_.graph

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _check_parameters(self) -> None:
        check_choice("numeric", self.numeric, NUMERIC)
        check_choice("missing", self.missing, MISSING_IN_FITS)
        check_choice("on_unknown", self.on_unknown, ON_UNKNOWN)

    def _prior(self) -> Prior:
        return Prior(self.alpha, self.ddof)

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
        vars(self).pop("feature_names_in_", None)
        if named and all(isinstance(name, str) for name in inputs):
            self.feature_names_in_ = np.array(inputs, object)

    def _fitted(self) -> Mixture:
        if not hasattr(self, "mixture_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.mixture_

    def _aligned(self, X: Any) -> pd.DataFrame:
        """A table under the training names. Columns go by position if either side has no names."""
        self._fitted()
        frame = as_frame(X)
        if has_names(X) and (self._named or frame.columns.isin(self._inputs).any()):
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise PgmBayesError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return frame.set_axis(label_index(self._inputs), axis=1)

    def _encode(self, X: Any) -> Encoded:
        frame = self._aligned(X)
        return encode(self.schema_.used[1:], frame, self.on_unknown)

    def _log_joint(self, rows: Encoded) -> tuple[Array, Any]:
        logs, shift = self.mixture_.log_joint(rows, self.n_jobs)
        in_order = self._class_codes == list(range(len(logs)))
        return (logs if in_order else logs[self._class_codes]), shift

    def _log_prior(self) -> Array:
        return self._log_joint(Encoded((), (), 1))[0]

    def _decide(self, probabilities: Array) -> Array:
        if self.costs is None:
            return self.classes_[probabilities.argmax(axis=1)]  # type: ignore[no-any-return]
        losses = probabilities @ cost_matrix(self.costs, self.classes_.tolist())
        return self.classes_[losses.argmin(axis=1)]  # type: ignore[no-any-return]


class _MixtureError(PgmBayesError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "graph_")` is simply false."""
