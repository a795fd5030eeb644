"""All that a fitted classifier knows, and the steps from raw rows to decisions."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.classifiers.contract.inputs import cost_matrix
from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.schema import Schema, encode
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.data.tables.frames import as_frame, has_names
from pgm_bayes.errors import PgmBayesError, listed, warn
from pgm_bayes.model.conditionals.base import LogValues
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.model.posteriors import posteriors
from pgm_bayes.runtime.arrays import Array


@dataclass(frozen=True)
class FittedState:
    """What fitting produces. The class is the schema's first column."""

    schema: Schema
    mixture: Mixture
    classes: Array
    inputs: list[Hashable]  # The columns of X.
    named: bool  # Whether they had names.

    @property
    def target(self) -> Hashable:
        """The name of the class node."""
        return self.schema.used[0].name

    def align(self, X: Any, owner: str) -> pd.DataFrame:
        """A table under the training names. Columns go by position if either side has no names."""
        frame = as_frame(X)
        if has_names(X) and (self.named or frame.columns.isin(self.inputs).any()):
            return frame
        if frame.shape[1] != len(self.inputs):
            raise PgmBayesError(
                f"X has {frame.shape[1]} features, but {owner} is expecting "
                f"{len(self.inputs)} features as input."
            )
        if self.inputs != list(range(len(self.inputs))):
            warn(
                f"X does not have valid feature names, but {owner} was fitted with feature names. "
                "Its columns are taken in order."
            )
        elif frame.columns.tolist() != self.inputs:
            warn(
                f"X has feature names, but {owner} was fitted without feature names. "
                "Its columns are taken in order."
            )
        return frame.set_axis(label_index(self.inputs), axis=1)

    def encode(self, frame: pd.DataFrame, on_unknown: str) -> Encoded:
        """The attributes of an aligned table."""
        return encode(self.schema.used[1:], frame, on_unknown)

    def log_joint(self, rows: Encoded, n_jobs: int | None = None) -> LogValues:
        """ln P(class, row), as (class, row) in the order of `classes`."""
        joint = self.mixture.log_joint(rows, n_jobs)
        code_of = self.mixture.networks[0].columns[0].code_of
        codes = [code_of.get(label, -1) for label in self.classes.tolist()]
        if codes == list(range(len(joint.relative))):
            return joint
        relative = joint.relative[codes]
        relative[np.equal(codes, -1)] = -np.inf  # A class whose rows all had weight zero.
        return LogValues(relative, joint.offset)

    def log_joint_of_raw(
        self, X: Any, owner: str, on_unknown: str, n_jobs: int | None
    ) -> LogValues:
        """`log_joint` of a table as the user gives it."""
        rows = self.encode(self.align(X, owner), on_unknown)
        self._warn_if_effects_cancel(rows)
        return self.log_joint(rows, n_jobs)

    def probabilities(self, joint: LogValues) -> Array:
        """The (row, class) posteriors of a joint."""
        return posteriors(joint.relative, self.log_prior).T

    def _warn_if_effects_cancel(self, rows: Encoded) -> None:
        """Point out rows that lack part of what a trained network's large effects cancel against."""
        network, *others = self.mixture.networks
        if others or network.notes is None or not network.notes.graph.get("effects_cancel"):
            return
        if holed := [name for name, holes in zip(rows.names, rows.has_holes) if holes]:
            warn(
                f"Rows that lack {listed(holed, 3)} may get confident, wrong answers: the trained "
                "tables have large effects that cancel. AutoClassifier allows for such holes."
            )

    def log_prior(self) -> Array:
        """The joint of a row that has no value."""
        return self.log_joint(Encoded((), (), 1)).relative

    def decide(self, probabilities: Array, costs: Any) -> Array:
        """The most probable class of each (row, class) posterior, or that of least expected cost."""
        if costs is None:
            return self.classes[probabilities.argmax(axis=1)]
        losses = probabilities @ cost_matrix(costs, self.classes.tolist())
        return self.classes[losses.argmin(axis=1)]
