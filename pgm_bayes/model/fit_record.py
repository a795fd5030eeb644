"""How a network was fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import networkx as nx
import pandas as pd

from pgm_bayes.errors import listed
from pgm_bayes.model.conditionals.base import Prior

Training = Literal["generative", "discriminative"]


@dataclass(frozen=True)
class FitRecord:
    """What a network's tables follow from. A network whose tables were edited has none."""

    statistics: Sequence[Any]  # By node; see `Conditional.statistics`.
    prior: Prior
    joint_root: bool  # Whether class and super-parent were smoothed as one table.
    weighted: bool
    em_trace: pd.Series | None = None
    has_class_prior: bool = False  # Whether the class's table was given, and not counted.
    # After EM, by node: the share of its expected counts that rows with its whole family gave.
    observed_shares: Sequence[float] | None = None

    def observed_share(self, node: int) -> float | None:
        """How much of a node's counts is evidence. None where no row had its family, or none tells."""
        if self.em_trace is None:
            return 1.0
        return (self.observed_shares[node] or None) if self.observed_shares else None

    @property
    def smoothing_summary(self) -> str:
        """How the tables depart from Laplace's rule, as the end of a network's summary."""
        if self.prior.additive:
            return f"; additive smoothing of {listed(self.prior.additive, 3)}"
        if self.prior.thin:
            return f"; hierarchical smoothing of {listed(sorted(self.prior.thin, key=str), 3)}"
        return "; hierarchical smoothing" if self.prior.smoothing == "hierarchical" else ""


def training_from_notes(notes: nx.DiGraph | None, record: FitRecord | None) -> Training:
    """Read how a network was trained from its notes, where format version 2 kept it.

    A network that was counted on a trained one's graph has the same note, but it has counts too.
    """
    has_note = notes is not None and notes.graph.get("training") == "discriminative"
    return "discriminative" if has_note and record is None else "generative"


def em_trace(objectives: Sequence[float], converged: bool) -> pd.Series:
    """EM's objective by iteration, with whether it converged in `attrs`."""
    iterations = pd.RangeIndex(1, len(objectives) + 1, name="iteration")
    trace = pd.Series(objectives, iterations, float, "objective")
    trace.attrs["converged"] = converged
    return trace
