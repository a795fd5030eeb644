"""How a network was fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pgm_bayes.model.conditionals.base import Prior


@dataclass(frozen=True)
class FitRecord:
    """What a network's tables follow from. A network whose tables were edited has none."""

    statistics: Sequence[Any]  # By node; see `Conditional.statistics`.
    prior: Prior
    joint_root: bool  # Whether class and super-parent were smoothed as one table.
    weighted: bool
    em_trace: pd.Series | None = None
    has_class_prior: bool = False  # Whether the class's table was given, and not counted.


def em_trace(objectives: Sequence[float], converged: bool) -> pd.Series:
    """EM's objective by iteration, with whether it converged in `attrs`."""
    iterations = pd.RangeIndex(1, len(objectives) + 1, name="iteration")
    trace = pd.Series(objectives, iterations, float, "objective")
    trace.attrs["converged"] = converged
    return trace
