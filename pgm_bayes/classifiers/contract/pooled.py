"""What the classifiers share whose members each treat numbers in their own way."""

from dataclasses import replace
from typing import Any

from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.classifiers.contract.predicting import state_of
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.schema import Schema
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.encoded import Rows
from pgm_bayes.data.tables.table import Table
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.learning.selection.ensemble_members import MemberOptions
from pgm_bayes.runtime.arrays import Array


class PooledClassifier(BayesClassifier):
    """A mixture that pools its members' posteriors. It needs all its rows in memory."""

    _takes_chunks = False
    _is_mixture = True

    @property
    def weights_(self) -> Array:
        """How much each of `networks_` counts. The weights sum to one."""
        return state_of(self).mixture.weights

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self._has_own_graphs():
            raise PgmBayesError(
                "An ensemble grows its own graphs. Subclass BayesClassifier instead."
            )

    def _read(
        self, table: Table, options: SchemaOptions, sample_weight: Any
    ) -> tuple[Schema, Rows]:
        """Numbers stay numbers here, for each member to bin in its own way."""
        schema, rows = table.read(replace(options, gaussian=set(table.columns)), sample_weight)
        if self.numeric == "bins":
            schema = Schema(
                c if c.discrete else replace(c, reason=f"{c.reason}; each member cuts its own bins")
                for c in schema.values()
            )
        return schema, replace(rows.require_memory(type(self).__name__), columns=schema.used)

    def _member_options(self, counter: Counter, k: int) -> MemberOptions:
        binned, as_state = self.numeric == "bins", self.missing == "state"
        return MemberOptions(k, binned, as_state, self._estimator(), self._barred_parents(counter))
