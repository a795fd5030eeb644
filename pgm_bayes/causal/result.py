"""An effect, and what it rests on."""

import textwrap
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import networkx as nx
import pandas as pd

from pgm_bayes.causal.assignment import Overlap
from pgm_bayes.causal.wording import alternatives_in_words, facts_in_words


@dataclass(frozen=True, eq=False, repr=False)
class CausalEffect:
    """What `causal_effect` found. Printed or shown in a notebook, it says what it rests on.

    Attributes
    ----------
    estimate, lower, upper : float
        The mean outcome under ``values[1]``, less that under ``values[0]``; and its confidence
        interval at `level`, which covers all the `alternatives`.
    means : pandas.Series
        The mean outcome under each of the two `values`. For labels, it is the risk of `positive`.
    ratio, ratio_lower, ratio_upper : float or None
        For a risk, the second mean over the first, and its interval.
    unadjusted : float
        The difference as the rows show it, with nothing adjusted for.
    method : {"back door", "front door", "no path"}
        With "no path", the graph itself says that the effect is zero.
    adjusted_for, mediators, hidden : set
        The covariates; the nodes of a front door; and the nodes that were not measured.
    alternatives : pandas.DataFrame
        A row for each answer that the open directions allow, the graph as drawn first. It is empty
        where they allow only one.
    overlap : object or None
        Its `unmatched` has, for each of the `values`, the share of rows unlike any that had it.
    used : pandas.Series of bool
        Which rows of the table had all that was needed. `n_rows` counts them.
    graph : networkx.DiGraph
        A copy of the graph, with ``oriented=False`` on each arc whose direction is open.

    Examples
    --------
    >>> asia = pb.examples.asia()
    >>> effect = pb.causal_effect(asia, asia.sample(5000, random_state=0), "bronc", "dysp")
    >>> effect.method, effect.adjusted_for, effect.values, effect.positive
    ('back door', {'either'}, ('no', 'yes'), 'yes')
    """

    treatment: Hashable
    outcome: Hashable
    values: tuple[Any, Any]
    positive: Hashable | None
    level: float
    estimate: float
    lower: float
    upper: float
    means: pd.Series
    ratio: float | None
    ratio_lower: float | None
    ratio_upper: float | None
    unadjusted: float
    method: str
    adjusted_for: set[Hashable]
    mediators: set[Hashable]
    hidden: set[Hashable]
    alternatives: pd.DataFrame
    used: pd.Series
    graph: nx.DiGraph
    is_dose: bool
    overlap: Overlap | None
    rows_note: str

    @property
    def n_rows(self) -> int:
        """How many rows of the table had all that was needed."""
        return int(self.used.sum())

    def summary(self) -> pd.Series:
        """The answer and what it rests on, in words.

        Returns
        -------
        pandas.Series
            Text, by heading. Its name states the question.

        Examples
        --------
        >>> asia = pb.examples.asia()
        >>> effect = pb.causal_effect(asia, asia.sample(5000, random_state=0), "bronc", "dysp")
        >>> effect.summary()["Adjusted for"]
        'either'
        """
        return facts_in_words(self)

    def __repr__(self) -> str:
        summary = self.summary()
        lines = [str(summary.name)]
        for heading, text in summary.items():
            start = f"  {heading:<17}"
            lines += textwrap.wrap(text, 100, initial_indent=start, subsequent_indent=" " * 19)
        for directions, answer, how in alternatives_in_words(self).itertuples(index=False):
            lines.append(f"    If {directions}: {answer}; {how}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from pgm_bayes.plotting.display import effect_html

        return effect_html(self)
