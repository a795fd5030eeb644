"""`causal_effect`: a graph and a raw table in, an effect with its interval out."""

import itertools
import math
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.causal import estimators
from pgm_bayes.causal.adjustment import check_question
from pgm_bayes.causal.assignment import Overlap
from pgm_bayes.causal.identification import (
    BACK_DOOR,
    NO_PATH,
    UNIDENTIFIED,
    Strategy,
    adjustment,
    identify,
    with_treatment_first,
)
from pgm_bayes.causal.intervals import Interval, mean_difference, risk_contrasts
from pgm_bayes.causal.result import CausalEffect
from pgm_bayes.causal.sample import Sample, complete_rows, draw_sample
from pgm_bayes.causal.study import Outcome, Study, Treatment, read_study
from pgm_bayes.data.alignment import aligned
from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.interventions import check_flags_given, flags_by_name
from pgm_bayes.data.tables.frames import as_frame
from pgm_bayes.data.tables.table import MemoryTable
from pgm_bayes.errors import (
    PgmBayesError,
    TooLargeError,
    check_known,
    check_number,
    shown,
    warn,
)
from pgm_bayes.learning.reading import SEARCHES, record_for
from pgm_bayes.runtime.arrays import Array, generator
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import one_blas_thread
from pgm_bayes.structures.dags import as_dag, as_graph
from pgm_bayes.structures.independence import node_set
from pgm_bayes.structures.open_directions import (
    HOW_TO_SETTLE,
    marked_dag,
    open_arcs,
    orientations_at,
)
from pgm_bayes.structures.record import LearningRecord

MOST_ORIENTATIONS = 1024
# A covariate that only adds precision is not worth more than a tenth of the rows.
_ROWS_TO_KEEP = 0.9
_ALTERNATIVE_COLUMNS = [
    "directions",
    "method",
    "adjusted_for",
    "estimate",
    "lower",
    "upper",
    "refused",
]


def causal_effect(
    graph: Any,
    data: Any,
    treatment: Hashable,
    outcome: Hashable,
    values: tuple[Any, Any] | None = None,
    *,
    positive: Hashable | None = None,
    level: float = 0.95,
    hidden: Any = (),
    sample_weight: Any = None,
    frequency_weights: bool | None = None,
    groups: Any = None,
    intervened: Any = None,
    categorical: Any = None,
    continuous: Any = None,
    random_state: Any = 0,
) -> CausalEffect:
    """Estimate what setting a treatment would do to the mean of an outcome, with an interval.

    The graph says what to adjust for. The estimate comes from the rows, in raw units.

    Parameters
    ----------
    graph : networkx.DiGraph, list of (parent, child) or Network
        In a learned graph or a CPDAG, each direction that is open at the treatment is tried.
    data : pandas.DataFrame
        A node that has no column, or no value, is hidden. Cells may be missing at random.
    treatment, outcome : hashable
    values : pair, optional
        The reference, and the treatment to compare with it: two labels, or two doses. The default
        is the two labels in order, with one such as 0, "no" or "placebo" first; or a dose's quartiles.
    positive : hashable, optional
        The label of the outcome whose risk is wanted. Of two, the default is 1 or True if they are
        such, and otherwise the rarer.
    level : float
        Of the confidence intervals.
    hidden : node or collection of nodes
        Further nodes to treat as not measured.
    sample_weight : array-like or str, optional
        A weight for each row, or the name of their column.
    frequency_weights : bool, optional
        Whether a weight counts that many cases. If not, it is a sampling weight, and its scale does
        not matter. The default is True only for a cross-table: whole weights on rows of labels that
        never repeat.
    groups : hashable or array-like, optional
        Rows with one value here, such as those of one hospital, are not taken to be independent.
    intervened : DataFrame, dict or array of bool, optional
        As in `learn_structure`. A row is left out if the outcome or one of its causes was set in
        it. Rows in which only the treatment was set are kept, unless a cause is hidden.
    categorical, continuous : list, optional
        Columns to read as labels, or as numbers, whatever they hold. The default is those that the
        graph was learned with.
    random_state : int or numpy.random.Generator
        Only a front door from a dose draws random numbers.

    Returns
    -------
    CausalEffect

    Raises
    ------
    PgmBayesError
        If neither adjustment nor a front door identifies the effect, or if the rows under the two
        treatments do not overlap.

    Examples
    --------
    >>> asia = pb.examples.asia()
    >>> effect = pb.causal_effect(asia, asia.sample(5000, random_state=0), "lung", "dysp")
    >>> truth = [asia.do({"lung": value}).query("dysp")["yes"] for value in ("no", "yes")]
    >>> bool(effect.lower < truth[1] - truth[0] < effect.upper)
    True
    """
    check_number("level", level, above=True)
    if level >= 1:
        raise PgmBayesError(f"level is a probability below 1, such as 0.95, not {level}.")
    dag = as_dag(marked_dag(as_graph(graph)))
    frame = as_frame(data)
    unmeasured = node_set(dag, () if hidden is None else hidden)
    check_question(dag, treatment, outcome, unmeasured)
    check_known("column", [treatment, outcome], frame.columns)
    unmeasured |= {
        node
        for node in dag.nodes - {treatment, outcome}
        if node not in frame.columns or frame[node].isna().all()
    }
    measured = [node for node in dag if node not in unmeasured]
    asked = LearningRecord(categorical=categorical, continuous=continuous)
    record = record_for(MemoryTable(frame), SEARCHES, asked, LearningRecord.of(dag))
    check_flags_given(record.intervened, intervened)
    study = read_study(
        frame,
        measured,
        outcome,
        _other_regimes(dag, frame, intervened, treatment, outcome, unmeasured),
        sample_weight,
        frequency_weights,
        groups,
        record,
    )
    question = _Question(
        study,
        dag.subgraph(measured),
        study.treatment(treatment, values),
        study.outcome(outcome, positive),
        unmeasured,
        level,
        generator(random_state),
    )
    with one_blas_thread():
        return _answer_all(question, dag)


def _other_regimes(
    dag: nx.DiGraph,
    frame: pd.DataFrame,
    intervened: Any,
    treatment: Hashable,
    outcome: Hashable,
    hidden: set[Hashable],
) -> Array:
    """The rows in which an experiment changed how the outcome comes about.

    Setting the treatment changes no regression that adjustment needs. A front door's does change.
    """
    causes = {outcome} | nx.ancestors(dag, outcome) | nx.ancestors(dag, treatment)
    causes = causes | {treatment} if causes & hidden else causes - {treatment}
    is_changed = np.zeros(len(frame), bool)
    if intervened is not None:
        for node, is_set in flags_by_name(aligned(intervened, frame, "intervened"), frame).items():
            is_changed |= is_set & (node in causes)
    return is_changed


class _Answer(NamedTuple):
    """What one strategy gives."""

    sample: Sample
    means: Array
    difference: Interval
    ratio: Interval | None
    overlap: Overlap | None


@dataclass(frozen=True)
class _Question:
    """All that stays the same, whichever way the open arcs run."""

    study: Study
    measured_graph: nx.DiGraph
    treatment: Treatment
    outcome: Outcome
    hidden: Collection[Hashable]
    level: float
    random: np.random.Generator

    def strategy(self, dag: nx.DiGraph) -> Strategy:
        """The efficient strategy, unless its covariates' missing cells cost rows that another keeps."""
        hidden = set(self.hidden)
        strategies = [identify(dag, self.treatment.name, self.outcome.name, hidden)]
        needed: set[Hashable] = set()
        while strategies[-1].method == BACK_DOOR:
            n_missing = {
                node: np.count_nonzero(~self.study.is_known(node))
                for node in strategies[-1].adjusted_for
                if node not in needed
            }
            if not any(n_missing.values()):
                break
            holed = max(n_missing, key=n_missing.__getitem__)
            other = adjustment(dag, self.treatment.name, self.outcome.name, hidden | {holed})
            if other is None:
                needed.add(holed)
            else:
                hidden.add(holed)
                strategies.append(other)
        n_rows = [complete_rows(self.study, self.treatment, each).sum() for each in strategies]
        return next(s for s, n in zip(strategies, n_rows) if n >= _ROWS_TO_KEEP * max(n_rows))

    def answer(self, strategy: Strategy) -> _Answer:
        """Estimate by one strategy."""
        sample = draw_sample(
            self.study, self.measured_graph, self.treatment, self.outcome, strategy
        )
        is_risk = sample.outcome.is_risk
        if strategy.method == NO_PATH:
            estimators.check_arms(sample)
            mean = np.average(sample.outcome.values, weights=sample.outcome.weights)
            ratio = Interval(1.0, 1.0, 1.0) if is_risk else None
            return _Answer(sample, np.full(2, mean), Interval(0.0, 0.0, 0.0), ratio, None)
        if strategy.method == BACK_DOOR:
            means, overlap = estimators.back_door(sample)
        else:
            means, overlap = estimators.front_door(sample, self.random)
        means = sample.in_study(means)
        if not is_risk:
            difference = mean_difference(means, self.study.groups, self.level)
            return _Answer(sample, means.values, difference, None, overlap)
        risks, difference, ratio = risk_contrasts(means, self.study.groups, self.level)
        return _Answer(sample, risks, difference, ratio, overlap)


def _answer_all(question: _Question, dag: nx.DiGraph) -> CausalEffect:
    """Answer for the graph as drawn, and widen the interval to the other directions' answers."""
    treatment = question.treatment
    strategy = question.strategy(dag)
    answer = question.answer(strategy)
    if answer.overlap is not None and answer.overlap.is_thin:
        warn(
            f"The overlap is thin: {max(answer.overlap.unmatched):.0%} of the rows have no "
            f"counterpart under one value of {shown(treatment.name)}, so the effect is extrapolated "
            "to them. You may want to keep only the kinds of row that occur under both values."
        )
    marked = dag.copy()
    nx.set_edge_attributes(marked, dict.fromkeys(open_arcs(dag), False), "oriented")
    alternatives, ratios = _alternatives(question, marked, strategy, answer)
    ratio = answer.ratio
    unadjusted = estimators.unadjusted(answer.sample, question.study.weights[answer.sample.rows])
    return CausalEffect(
        treatment=treatment.name,
        outcome=question.outcome.name,
        values=treatment.values,
        positive=question.outcome.positive,
        level=question.level,
        estimate=answer.difference.estimate,
        lower=float(alternatives["lower"].min()),
        upper=float(alternatives["upper"].max()),
        means=pd.Series(
            answer.means, label_index(treatment.values, treatment.name), name=question.outcome.name
        ),
        ratio=ratio.estimate if ratio else None,
        ratio_lower=min((each.lower for each in ratios), default=None),
        ratio_upper=max((each.upper for each in ratios), default=None),
        unadjusted=float(unadjusted[1] - unadjusted[0]),
        method=strategy.method,
        adjusted_for=set(strategy.adjusted_for),
        mediators=set(strategy.mediators),
        hidden=set(question.hidden),
        alternatives=alternatives if len(alternatives) > 1 else alternatives.iloc[:0],
        used=_used(question.study, answer.sample),
        graph=marked,
        is_dose=treatment.is_dose,
        overlap=answer.overlap,
        rows_note=_rows_in_words(question, strategy, answer.sample),
    )


def _directions_by_strategy(question: _Question, dag: nx.DiGraph) -> dict[Strategy, list[str]]:
    """Each strategy that the graph may call for, the drawn one first; and in words, when it would."""
    treatment, outcome = question.treatment.name, question.outcome.name
    orientations = list(itertools.islice(orientations_at(dag, treatment), MOST_ORIENTATIONS + 1))
    if len(orientations) > MOST_ORIENTATIONS:
        raise TooLargeError(
            f"The open arcs at {shown(treatment)} can run in over {MOST_ORIENTATIONS:,} ways. "
            + HOW_TO_SETTLE
        )
    links = [
        (a, b) for a, b, mark in dag.edges(data="oriented") if mark is False and treatment in (a, b)
    ]
    directions_of: dict[Strategy, list[str]] = {}

    def add(oriented: nx.DiGraph, directions: str) -> None:
        try:
            strategy = question.strategy(oriented)
        except PgmBayesError:
            strategy = Strategy(UNIDENTIFIED)
        directions_of.setdefault(strategy, []).append(directions)

    for oriented in orientations:
        arcs = [link if oriented.has_edge(*link) else link[::-1] for link in links]
        add(oriented, ", ".join(f"{a} → {b}" for a, b in arcs))
    # Otherwise the interval would be [0, 0], on the word of colliders that a search often gets wrong.
    is_ruled_out = set(directions_of) == {Strategy(NO_PATH)}
    if is_ruled_out and (turned := with_treatment_first(dag, treatment, outcome)) is not None:
        warn(
            f"The search made {shown(outcome)} a cause of {shown(treatment)}, so as drawn the effect "
            f"is 0. The interval also covers the answer if {shown(treatment)} comes first. "
            + HOW_TO_SETTLE
        )
        directions_of[Strategy(NO_PATH)] = [f"{outcome} comes first"]
        add(turned, f"{treatment} comes first")
    return directions_of


def _alternatives(
    question: _Question, dag: nx.DiGraph, drawn: Strategy, answer: _Answer
) -> tuple[pd.DataFrame, list[Interval]]:
    """A row for each strategy that the open directions lead to, and each one's ratio if it has one."""
    directions_of = _directions_by_strategy(question, dag)
    is_risk = answer.ratio is not None
    widest = 1.0 if is_risk else math.inf
    rows, ratios = [], []
    for strategy, directions in progress(directions_of.items(), "Directions", len(directions_of)):
        difference = Interval(math.nan, -widest, widest)
        ratio = Interval(math.nan, 0.0, math.inf) if is_risk else None
        refused = (
            "No adjustment or front door identifies it." if strategy.method == UNIDENTIFIED else ""
        )
        if not refused:
            try:
                other = answer if strategy == drawn else question.answer(strategy)
                difference, ratio = other.difference, other.ratio
            except PgmBayesError as error:
                refused = str(error)
        more = f" (or {len(directions) - 1} more like it)" if len(directions) > 1 else ""
        adjusted_for = set(strategy.adjusted_for)
        rows.append((directions[0] + more, strategy.method, adjusted_for, *difference, refused))
        ratios += [ratio] if ratio else []
    return pd.DataFrame(rows, columns=_ALTERNATIVE_COLUMNS), ratios


def _used(study: Study, sample: Sample) -> pd.Series:
    used = np.zeros(len(study.frame), bool)
    used[study.source_rows[sample.rows][sample.outcome.weights > 0]] = True
    return pd.Series(used, study.frame.index, name="used")


def _rows_in_words(question: _Question, strategy: Strategy, sample: Sample) -> str:
    study = question.study
    n_rows, n_used = len(study.frame), int(_used(study, sample).sum())
    n_weighted = len(np.unique(study.source_rows))
    n_sampled = len(np.unique(study.source_rows[sample.rows]))
    sentences = [f"All {n_rows:,}." if n_used == n_rows else f"{n_used:,} of {n_rows:,}."]
    if n_weighted < n_rows:
        sentences.append(f"{n_rows - n_weighted:,} have weight 0, or come from an experiment.")
    if n_sampled < n_weighted:
        needed = [question.treatment.name, *strategy.adjusted_for, *strategy.mediators]
        holed = [str(node) for node in needed if np.isnan(study.read(node)[1]).any()]
        sentences.append(f"{n_weighted - n_sampled:,} lack {' or '.join(holed)}.")
    if n_used < n_sampled:
        sentences.append(f"{n_sampled - n_used:,} lack {question.outcome.name}.")
    if n_used < n_weighted:
        sentences.append("Similar rows stand in for those, taking cells to be missing at random.")
    if study.weighting == "counts":
        sentences.append(f"The weights are read as counts, of {len(study.weights):,} cases.")
    elif study.weighting:
        sentences.append("The weights are read as sampling weights, whose scale does not matter.")
    if sample.outcome.groups is not None:
        sentences.append(
            f"The interval allows for {len(np.unique(sample.outcome.groups)):,} groups."
        )
    return " ".join(sentences)
