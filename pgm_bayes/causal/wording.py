"""An effect in words, for a terminal, a notebook and a chart alike."""

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

import networkx as nx
import pandas as pd

from pgm_bayes.causal.identification import FRONT_DOOR, NO_PATH

if TYPE_CHECKING:
    from pgm_bayes.causal.result import CausalEffect


def facts_in_words(effect: "CausalEffect") -> pd.Series:
    """The answer and what it rests on, by heading. The name of the series is the question."""
    interval = f"{effect.level * 100:g}% interval"
    reference, treated = values_in_words(effect)
    bounds = _bounds(effect, effect.lower, effect.upper)
    facts = {"Difference": f"{_figure(effect, effect.estimate)}, {interval} {bounds}"}
    if effect.ratio is not None:
        ratio_bounds = f"[{effect.ratio_lower:.3g}, {effect.ratio_upper:.3g}]"
        facts["Ratio"] = f"{effect.ratio:.3g}, {interval} {ratio_bounds}"
    facts["Means" if effect.positive is None else "Risks"] = "; ".join(
        f"{_figure(effect, mean)} with {effect.treatment} = {value}"
        for value, mean in zip((reference, treated), effect.means)
    )
    facts["Unadjusted"] = _figure(effect, effect.unadjusted)
    facts["Method"] = _method(effect)
    if effect.method != NO_PATH:
        facts["Averaged over"] = "Everyone in the table, whichever treatment they had."
        facts["Adjusted for"] = _names(effect, effect.adjusted_for)
        facts["Overlap"] = _overlap(effect)
    if effect.hidden:
        facts["Not measured"] = _names(effect, effect.hidden)
    facts["Rows"] = effect.rows_note
    facts["Assumes"] = "The graph is right, and lacks no common cause of two of its nodes."
    if len(effect.alternatives):
        facts["Open directions"] = (
            f"They allow {len(effect.alternatives)} answers, and the interval covers them all. "
            "The other figures are for the graph as drawn."
        )
    change = f"{effect.treatment} = {treated}, against {reference}"
    return pd.Series(facts, name=f"The effect on {measure_in_words(effect)} of {change}")


def alternatives_in_words(effect: "CausalEffect") -> pd.DataFrame:
    """A row of text for each answer that the open directions allow."""
    rows = []
    for row in effect.alternatives.itertuples():
        adjusted = f"adjusted for {_names(effect, row.adjusted_for)}"
        how = {NO_PATH: NO_PATH, FRONT_DOOR: f"{FRONT_DOOR}, {adjusted}"}.get(row.method, adjusted)
        answer = f"{_figure(effect, row.estimate)} {_bounds(effect, row.lower, row.upper)}"
        rows.append((row.directions, "unknown" if row.refused else answer, row.refused or how))
    return pd.DataFrame(rows, columns=["If", "Difference", "Method"])


def measure_in_words(effect: "CausalEffect") -> str:
    """What the means are of."""
    is_risk = effect.positive is not None
    return f"P({effect.outcome} = {effect.positive})" if is_risk else str(effect.outcome)


def values_in_words(effect: "CausalEffect") -> list[str]:
    """The two treatments."""
    return [f"{value:.6g}" if isinstance(value, float) else str(value) for value in effect.values]


def _method(effect: "CausalEffect") -> str:
    if effect.method == NO_PATH:
        return f"In the graph, no path leads from {effect.treatment} to {effect.outcome}."
    if effect.method == FRONT_DOOR:
        return f"Front door, through {_names(effect, effect.mediators)}."
    how = "by regression on a curve of the dose" if effect.is_dose else "doubly robust"
    if nx.has_path(effect.graph, effect.treatment, effect.outcome):
        return f"Back door, {how}."
    return f"Back door, {how}. The graph shows no such effect, so this is a check on the graph."


def _overlap(effect: "CausalEffect") -> str:
    assert effect.overlap is not None
    parts = [
        f"{'under 0.1%' if share < 0.001 else format(share, '.1%')} of the rows are unlike any "
        f"with {effect.treatment} = {value}"
        for value, share in zip(values_in_words(effect), effect.overlap.unmatched)
        if share
    ]
    if not parts:
        return "Every row has counterparts under both values."
    return f"The regression extrapolates where it must: {', and '.join(parts)}."


def _names(effect: "CausalEffect", nodes: set[Hashable]) -> str:
    return ", ".join(str(node) for node in effect.graph if node in nodes) or "nothing"


def _bounds(effect: "CausalEffect", lower: float, upper: float) -> str:
    return f"[{_figure(effect, lower)}, {_figure(effect, upper)}]"


def _figure(effect: "CausalEffect", number: float) -> str:
    """All figures get the decimals that show the interval's width to two or three digits."""
    sizes = (effect.upper - effect.lower, abs(effect.estimate), abs(effect.unadjusted), 1.0)
    size = next(size for size in sizes if 1e-12 < size < math.inf)
    decimals = max(0, 2 - math.floor(math.log10(2 * size)))
    return f"{number:z,.{decimals}f}"
