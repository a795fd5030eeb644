"""What a fitted classifier does. Every prediction derives from one joint log-likelihood."""

from collections.abc import Hashable
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import estimator_html_repr

from pgm_bayes.classifiers.contract.contributions import Question
from pgm_bayes.classifiers.contract.dask import by_partition, dask_accuracy_counts
from pgm_bayes.classifiers.contract.effects import effects_table
from pgm_bayes.classifiers.contract.explaining import explain_row, explain_rows, one_row
from pgm_bayes.classifiers.contract.fitted_state import FittedState
from pgm_bayes.classifiers.contract.inputs import accuracy, accuracy_counts
from pgm_bayes.classifiers.explanation import Explanation, Explanations
from pgm_bayes.data.classes import as_labels
from pgm_bayes.data.schema import Schema
from pgm_bayes.data.tables.frames import as_weights, is_dask
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.model.conditionals.base import LogValues
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
from pgm_bayes.model.posteriors import with_prior_where_impossible
from pgm_bayes.runtime.arrays import Array


class NotFittedError(PgmBayesError, exceptions.NotFittedError):
    """A classifier was used before `fit`."""


class Predictor(ClassifierMixin, BaseEstimator):
    """The half of `BayesClassifier` that uses a fitted state."""

    schema_: Schema
    mixture_: Mixture
    classes_: Array
    target_: Hashable
    n_features_in_: int
    on_unknown: str
    costs: Any
    n_jobs: int | None
    _inputs: list[Hashable]
    _named: bool

    @by_partition
    def predict_joint_log_proba(self, X: Any) -> Array:
        """Compute log P(class, row), with missing and unseen values summed out.

        Parameters
        ----------
        X : pandas or Dask DataFrame, or array-like
            A Dask DataFrame gives a lazy Dask array.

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
        joint = self._log_joint(X)
        return (joint.relative + joint.offset).T

    @by_partition
    def predict_proba(self, X: Any) -> Array:
        """Compute each row's posterior, in the order of `classes_`.

        Parameters
        ----------
        X : pandas or Dask DataFrame, or array-like
            A Dask DataFrame gives a lazy Dask array.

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
        return state_of(self).probabilities(self._log_joint(X))

    @by_partition
    def predict_log_proba(self, X: Any) -> Array:
        """Compute the logarithm of `predict_proba`, without its underflow.

        Parameters
        ----------
        X : pandas or Dask DataFrame, or array-like
            A Dask DataFrame gives a lazy Dask array.

        Returns
        -------
        numpy.ndarray of shape (rows, classes)

        Examples
        --------
        >>> pb.NaiveBayes().fit([["a"], ["b"]], [0, 1]).predict_log_proba([["a"]]).round(2).tolist()
        [[-0.41, -1.1]]
        """
        logs = with_prior_where_impossible(self._log_joint(X).relative, state_of(self).log_prior)
        logs -= logs.max(axis=0)
        return (logs - logsumexp(logs, axis=0)).T  # type: ignore[no-any-return]

    @by_partition
    def predict(self, X: Any) -> Array:
        """Give each row's most probable class, or with `costs`, the one of least expected loss.

        Parameters
        ----------
        X : pandas or Dask DataFrame, or array-like
            A Dask DataFrame gives a lazy Dask array.

        Returns
        -------
        numpy.ndarray of shape (rows,)

        Examples
        --------
        >>> model = pb.NaiveBayes(costs={("ill", "well"): 10})
        >>> model.fit([["hot"], ["cool"]], ["ill", "well"]).predict([["cool"]]).tolist()
        ['ill']
        """
        return state_of(self).decide(self.predict_proba(X), self.costs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of rows that `predict` gets right, among those that have a class.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float

        Examples
        --------
        >>> pb.NaiveBayes().fit([["a"], ["b"]], [0, 1]).score([["a"], ["a"]], [0, 1])
        0.5
        """
        if is_dask(X):
            counts = dask_accuracy_counts(self, X, y, sample_weight)
        else:
            predicted = self.predict(X)
            labels = as_labels(y, len(predicted), type(self).__name__)
            counts = accuracy_counts(
                predicted, labels, as_weights(sample_weight, len(labels)), self.classes_
            )
        return accuracy(counts, self.classes_)

    def explain(
        self,
        row: Any,
        *,
        label: Hashable | None = None,
        against: Hashable | None = None,
        method: str = "removal",
        n_orders: int = 100,
        random_state: Any = 0,
    ) -> Explanation:
        """Show how far each attribute moves the log-odds, and what would be best to find out.

        Parameters
        ----------
        row : pandas.Series, dict or one-row DataFrame
            A dict may leave attributes out; they count as missing.
        label, against : hashable, optional
            The classes whose odds are explained. The default is the predicted class against the
            most probable other.
        method : {"removal", "shapley"}
            What an attribute adds to all the others, or its Shapley value. Either way, an
            attribute that is left out is summed out.
        n_orders, random_state
            Shapley values are exact for a star, and for up to 10 observed attributes. Otherwise
            they are means over so many random orders, and have standard errors.

        Returns
        -------
        Explanation

        Raises
        ------
        ImpossibleEvidenceError
            If the row is impossible under every class, which needs ``alpha=0``.

        Examples
        --------
        >>> data = pb.examples.watermelon()
        >>> model = pb.NaiveBayes().fit(data.drop(columns="好瓜"), data["好瓜"])
        >>> why = model.explain({"纹理": "清晰", "色泽": "青绿"})
        >>> why.label, why.contributions.round(2).to_dict(), why.ask_next
        ('是', {'纹理': 1.07, '色泽': 0.09}, '含糖率')
        """
        state = state_of(self)
        frame = one_row(state, row, type(self).__name__)
        asked = Question(label, against, self.costs, method, n_orders, random_state)
        return explain_row(state, frame, state.encode(frame, self.on_unknown), asked, self.n_jobs)

    def explain_rows(self, X: Any, **options: Any) -> Explanations:
        """Explain many rows, and so find which attributes matter over a table.

        Parameters
        ----------
        X : pandas.DataFrame or array-like
        **options
            Those of `explain`. Without `label`, each row explains its own predicted class.

        Returns
        -------
        Explanations

        Examples
        --------
        >>> data = pb.examples.iris()
        >>> model = pb.TAN().fit(data.drop(columns="species"), data["species"])
        >>> model.explain_rows(data, method="shapley").importance.index[0]
        'petal width (cm)'
        """
        state = state_of(self)
        frame = state.align(X, type(self).__name__)
        asked = Question(costs=self.costs, **options)
        return explain_rows(state, frame, state.encode(frame, self.on_unknown), asked, self.n_jobs)

    def effects(self) -> pd.DataFrame:
        """Give each attribute's effect on the log-odds, in a star or in `AutoClassifier`'s star.

        Returns
        -------
        pandas.DataFrame
            A row for each attribute and value, and a column for each class. The difference between
            two columns is what that value adds to the log-odds of the two classes. A bin goes by a
            typical number, and a Gaussian leaf by a grid.

        Raises
        ------
        PgmBayesError
            If an attribute's effect depends on the others. `explain_rows` serves then.

        Examples
        --------
        >>> data = pb.examples.watermelon()
        >>> effects = pb.NaiveBayes().fit(data.drop(columns="好瓜"), data["好瓜"]).effects()
        >>> (effects["是"] - effects["否"])["纹理"].round(2).to_dict()
        {'模糊': -1.3, '清晰': 1.07, '稍糊': -0.83}
        """
        return effects_table(state_of(self))

    @property
    def networks_(self) -> list[Network]:
        """The fitted networks."""
        return list(state_of(self).mixture.networks)

    @property
    def graphs_(self) -> list[nx.DiGraph]:
        """The graph of each network."""
        return [network.graph for network in self.networks_]

    @property
    def network_(self) -> Network:
        """The fitted network."""
        network, *others = self.networks_
        if others:
            name = type(self).__name__
            raise _MixtureError(f"{name} is a mixture: use its networks_ or graphs_.")
        return network

    @property
    def graph_(self) -> nx.DiGraph:
        """The graph of the fitted network."""
        return self.network_.graph

    def _repr_html_(self) -> str:
        if not hasattr(self, "mixture_"):
            return str(estimator_html_repr(self))
        from pgm_bayes.plotting.display import classifier_html

        return classifier_html(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _log_joint(self, X: Any) -> LogValues:
        return state_of(self).log_joint_of_raw(X, type(self).__name__, self.on_unknown, self.n_jobs)


def state_of(model: Predictor) -> FittedState:
    """A classifier's fitted state, which it holds in the attributes that scikit-learn expects."""
    if not hasattr(model, "mixture_"):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet. Call fit first.")
    return FittedState(model.schema_, model.mixture_, model.classes_, model._inputs, model._named)


def set_state(model: Predictor, state: FittedState) -> None:
    """The inverse of `state_of`. Nothing here can fail, so a model is never half changed."""
    model.schema_ = state.schema
    model.mixture_ = state.mixture
    model.classes_ = state.classes
    model.target_ = state.target
    model.n_features_in_ = len(state.inputs)
    model._inputs = state.inputs
    model._named = state.named
    traces = [network.em_trace for network in state.mixture.networks]
    model.n_iter_ = max(1 if trace is None else len(trace) for trace in traces)
    model.__dict__.pop("feature_names_in_", None)
    if state.named and all(isinstance(name, str) for name in state.inputs):
        model.feature_names_in_ = np.array(state.inputs, object)


class _MixtureError(PgmBayesError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "graph_")` is simply false."""
