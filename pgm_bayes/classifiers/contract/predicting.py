"""What a fitted classifier does. Every prediction derives from one joint log-likelihood."""

from collections.abc import Hashable
from typing import Any

import networkx as nx
import pandas as pd
from scipy.special import logsumexp
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import estimator_html_repr

from pgm_bayes.classifiers.contract.dask import by_partition, lazy_hits
from pgm_bayes.classifiers.contract.inputs import as_labels, cost_matrix, weighted_accuracy_counts
from pgm_bayes.classifiers.explanation import Explanation, explain_row
from pgm_bayes.data.column import label_index
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.frames import as_frame, as_weights, has_names, is_dask
from pgm_bayes.data.schema import Schema, encode
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.model.core import posteriors, with_prior_where_impossible
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.network import Network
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
    _class_codes: list[int]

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
        logs, shift = self._log_joint(self._encode(X))
        return (logs + shift).T  # type: ignore[no-any-return]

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
        return posteriors(self._log_joint(self._encode(X))[0], self._log_prior).T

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
        logs = with_prior_where_impossible(self._log_joint(self._encode(X))[0], self._log_prior)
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
        return self._decide(self.predict_proba(X))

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
            right, total = lazy_hits(self, X, y, sample_weight)
        else:
            predicted = self.predict(X)
            labels = as_labels(y, len(predicted), type(self).__name__)
            right, total = weighted_accuracy_counts(
                predicted, labels, as_weights(sample_weight, len(labels))
            )
        if not total:
            raise PgmBayesError("There is no row with a class to score on.")
        return float(right / total)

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

    def _repr_html_(self) -> str:
        if not hasattr(self, "mixture_"):
            return str(estimator_html_repr(self))
        from pgm_bayes.plotting.display import classifier_html

        return classifier_html(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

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
