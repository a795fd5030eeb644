"""`partial_fit`: the same choosing and fitting, on a counter that remembers earlier rows."""

from dataclasses import replace
from typing import Any, Self

import networkx as nx
import pandas as pd

from pgm_bayes.classifiers.contract.fitting import BayesClassifier
from pgm_bayes.classifiers.contract.inputs import as_labels
from pgm_bayes.classifiers.contract.schema_growth import grown_schema
from pgm_bayes.counting.counter import Counter
from pgm_bayes.counting.earlier_rows import ContinuedCounter, KeptStatistics
from pgm_bayes.data.column import label_index, sorted_labels
from pgm_bayes.data.frames import as_frame, chosen_columns, has_names
from pgm_bayes.data.schema import encode
from pgm_bayes.data.schema_learning import rows_in_use
from pgm_bayes.errors import PgmBayesError, listed
from pgm_bayes.learning.parameters.tables import Structure
from pgm_bayes.runtime.arrays import Array, Scope


class IncrementalClassifier(BayesClassifier):
    """A classifier whose tables can take in more rows."""

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more chunk of rows. This goes on from `fit`, and from a loaded model too.

        On labels and Gaussian columns, naive Bayes, SPODE, TAN and AODE come out as one `fit` on
        all the rows would, late states and classes included. The first chunk fixes the bins, the
        columns left out, a SPODE's parent, and the graph of KDB and `NetworkClassifier`.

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
        is_first = not hasattr(self, "mixture_")
        frame = as_frame(X) if is_first else self._aligned(X)
        labels = as_labels(y, len(frame), type(self).__name__)
        declared = [] if classes is None else label_index(classes).unique().tolist()
        if declared:
            if strangers := [label for label in labels.dropna().unique() if label not in declared]:
                raise PgmBayesError(f"y holds {listed(strangers)}, which classes= does not list.")
            labels = labels.astype(pd.CategoricalDtype(label_index(sorted_labels(declared))))
        if is_first:
            schema, rows = self._read(frame, labels, sample_weight)
            self._fit_counts(
                schema, Counter(rows, self.n_jobs), frame.columns, has_names(X), declared
            )
        else:
            self._add_chunk(frame, labels, sample_weight, declared)
        return self

    def _add_chunk(
        self, frame: pd.DataFrame, labels: pd.Series, sample_weight: Any, declared: list[Any]
    ) -> None:
        table = self._with_class(frame.loc[:, frame.columns != self.target_], self.target_, labels)
        table, weights = rows_in_use(table, sample_weight, self.target_)
        past = self._past()
        schema = grown_schema(
            self.schema_,
            past,
            table,
            weights,
            gaussian=self._possible_leaves() if self.numeric == "gaussian" else (),
            forced=chosen_columns(self.categorical, self._inputs, "categorical"),
            missing_as_state=self.missing == "state",
        )
        rows = replace(encode(schema.used, table, self.on_unknown), weights=weights)
        counter = ContinuedCounter(past, rows, self.n_jobs)
        classes = [*declared, *self.classes_.tolist()]
        self._fit_counts(
            schema, counter, self._inputs, self._named, classes, self._later_dags(counter)
        )

    def _past(self) -> KeptStatistics:
        statistics: dict[Scope, Any] = {}
        for network in self.networks_:
            if network.em_trace is not None or not network.statistics or not network.recipe:
                raise PgmBayesError("This model has no plain counts to go on from. Fit it afresh.")
            families = ((*family, at) for at, family in enumerate(network.parents))
            statistics.update(zip(families, network.statistics))
            whole = not network.recipe.weighted
        tallies: dict[Scope, Array] = {
            (0, at): tally for at, tally in enumerate(self.mixture_.tallies or (), 1)
        }
        return KeptStatistics(self.schema_.used, statistics, tallies, whole)

    def _possible_leaves(self) -> list[Any]:
        """The columns that may yet turn Gaussian: those that no graph needs as a parent."""
        return [node for node, n_children in self.graph_.out_degree if not n_children]

    def _later_dags(self, counter: Counter) -> list[Structure]:
        """The structures after a later chunk. Unless a subclass chooses again, they stay."""
        network = self.network_
        notes = None if network.notes is None else nx.create_empty_copy(network.notes)
        return [Structure(network.parents, 0, network.super_parent, notes=notes)]
