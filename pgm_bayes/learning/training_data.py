"""What a user's hooks and searches see of the training rows."""

import math
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.schema import labelled_frame
from pgm_bayes.errors import PgmBayesError, check_known, listed
from pgm_bayes.learning.scoring.arc_worth import unfit_parents
from pgm_bayes.learning.scoring.local_scores import MOST_SCANNED, LocalScores
from pgm_bayes.learning.scoring.options import CriterionLike, Scoring
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.model.conditionals import CONDITIONALS
from pgm_bayes.model.mixture import Mixture
from pgm_bayes.runtime.arrays import Floats, Scope
from pgm_bayes.runtime.caching import cached_property
from pgm_bayes.structures.constraints import Constraints


class SearchRules(NamedTuple):
    """What `learn_structure` was asked for. Under structural EM, the scorer has completed rows."""

    scoring: Scoring
    scorer: Scorer
    constraints: Constraints


class TrainingData:
    """The training rows, by name, as a search function and the hooks of `BayesClassifier` get them.

    Attributes
    ----------
    names : list
        All the columns in use. In a classifier, the class is the first.
    rows : pandas.DataFrame
        Those columns as they were read: states and bins as categoricals, and other numbers as floats.
    sample_weight : numpy.ndarray
        How much each of `rows` counts.
    target : hashable
        The name of the class. A search has None.
    attributes : list
        The names but for the class.
    discrete : list
        Those that have states or bins. A Gaussian leaf has neither, and cannot be a parent.
    continuous : list
        The attributes that stay numbers and can be parents.
    states : dict of list
        The states of the class and of each discrete attribute.

    Examples
    --------
    >>> class BestTwo(pb.BayesClassifier):
    ...     def choose_graphs(self, data):
    ...         def gain(name):
    ...             return data.local_score(name, [data.target]) - data.local_score(name)
    ...
    ...         return [pb.naive_star(data.target, sorted(data.discrete, key=gain)[-2:])]
    >>> iris = pb.examples.iris()
    >>> list(BestTwo().fit(iris.iloc[:, :4], iris["species"]).graph_.succ["species"])
    ['petal length (cm)', 'petal width (cm)']
    """

    def __init__(
        self,
        counter: Counter,
        any_parent: bool = False,
        earlier: Mixture | None = None,
        unbinned: Counter | None = None,
        *,
        search: SearchRules | None = None,
    ) -> None:
        self.names = list(counter.names)
        self.target = self.names[0] if search is None else None
        self.attributes = self.names[1:] if search is None else list(self.names)
        # The package's own learners go by column number, with the class as column 0.
        self.counter = counter
        self.earlier = earlier  # The model before this chunk, under `partial_fit`.
        self.is_first_chunk = False  # Whether these are the first rows of `partial_fit`.
        self.tables_counter = unbinned or counter
        self.keeps_pairs = False  # A hook sets this, to count any pair on a later chunk.
        self._any_parent = any_parent
        self._search = search
        self._scores: dict[tuple[CriterionLike | None, float | None], LocalScores] = {}
        self._scanned: dict[tuple[object, ...], dict[Hashable, float]] = {}
        self._leaves: dict[int, TrainingData] = {}

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The columns in use, as they were read."""
        return labelled_frame(self.counter.rows_in_memory("TrainingData.rows"))

    @cached_property
    def sample_weight(self) -> Floats:
        """How much each of `rows` counts."""
        return self.counter.rows_in_memory("TrainingData.sample_weight").row_weights().copy()

    @cached_property
    def discrete(self) -> list[Hashable]:
        """The attributes that have states or bins."""
        columns = self.counter.columns if self._search else self.counter.columns[1:]
        return [column.name for column in columns if column.discrete]

    @cached_property
    def continuous(self) -> list[Hashable]:
        """The attributes that stay numbers and can be parents."""
        return [column.name for column in self.counter.columns if column.kind == "linear"]

    @cached_property
    def states(self) -> dict[Hashable, list[Hashable]]:
        """The states of the class and of each discrete attribute."""
        columns = self.counter.columns
        return {column.name: list(column.states) for column in columns if column.states}

    @cached_property
    def barred_parents(self) -> list[int]:
        """The numbers of the attributes that would cost every child more than they tell it."""
        return [] if self._any_parent else unfit_parents(self.counter)

    def counts(self, *names: Hashable | list[Hashable]) -> Floats:
        """Count the rows that have all of some discrete columns, by their states.

        Parameters
        ----------
        *names : hashable, or one list of them

        Returns
        -------
        numpy.ndarray
            An axis for each name, in the order of `states`.

        Examples
        --------
        >>> class Curious(pb.BayesClassifier):
        ...     def choose_graphs(self, data):
        ...         print(data.counts(data.target, "触感").tolist())
        ...         return [pb.naive_star(data.target, data.attributes)]
        >>> melons = pb.examples.watermelon()
        >>> _ = Curious().fit(melons.drop(columns="好瓜"), melons["好瓜"])
        [[6.0, 3.0], [6.0, 2.0]]
        """
        chosen: Sequence[Any] = (
            names[0] if len(names) == 1 and isinstance(names[0], list) else names
        )
        (counts,) = self.counter.count([self._numbers(chosen, self.states, "discrete column")])
        return counts[tuple(slice(len(self.states[name])) for name in chosen)].copy()

    def local_score(
        self,
        node: Hashable,
        parents: Iterable[Hashable] = (),
        criterion: CriterionLike | None = None,
        ess: float | None = None,
    ) -> float:
        """Score one node under some parents. Scores are remembered, so ask as often as you like.

        In a search, scores follow all the options of `learn_structure`, and add up to the graph's. A
        family has minus infinity if the constraints, or the kinds of its columns, rule it out.

        In a classifier, a missing cell counts as a state. Rows that lack a continuous attribute are
        left out, so that all scores can be compared.

        Parameters
        ----------
        node : hashable
        parents : list
        criterion, ess
            As in `score`. The default is the search's, or else "bic".

        Returns
        -------
        float

        Examples
        --------
        >>> class Curious(pb.BayesClassifier):
        ...     def choose_graphs(self, data):
        ...         print(round(data.local_score(data.target, criterion="loglik"), 3))
        ...         return [pb.naive_star(data.target, data.attributes)]
        >>> _ = Curious().fit([["a"], ["b"]], [0, 1])
        -1.386
        """
        parents = tuple(parents)
        # A search asks most often for one more parent beside the same ones. That is one look-up.
        question = node, parents[:-1], criterion, ess
        if parents and (by_last_parent := self._scanned.get(question)):
            score = by_last_parent.get(parents[-1])
            if score is not None:
                return score

        *numbers, child = self._numbers([*parents, node], self.counter.data.position, "column")
        if self._search is not None:
            allowed = self._allowed_parents[child]
            if len(numbers) > self._search.constraints.max_parents or not allowed.issuperset(
                numbers
            ):
                return -math.inf
        elif not self._has_states.issuperset([*numbers, child]):
            columns = self.counter.columns
            CONDITIONALS[columns[child].kind](columns, (*numbers, child)).check_parents()
            parent_names = [columns[number].name for number in numbers]
            if columns[child].kind == "gaussian":
                return self._with_linear(child).local_score(node, parent_names, criterion, ess)
            check_known("possible parent", parent_names, [*self.states, *self.continuous])
        if (criterion, ess) not in self._scores:
            self._scores[criterion, ess] = LocalScores(self._scorer(criterion, ess))
        scores = self._scores[criterion, ess]
        score = scores.score(child, numbers)
        if (
            numbers
            and question not in self._scanned
            and (scan := scores.additions(child, numbers[:-1]))
        ):
            if len(self._scanned) * len(self.names) > MOST_SCANNED:
                self._scanned.clear()
            columns, allowed = self.counter.columns, self._allowed_parents[child]
            self._scanned[question] = {
                columns[parent].name: scan[parent] for parent in allowed & scan.keys()
            }
        return score

    @cached_property
    def _has_states(self) -> set[int]:
        return {number for number, column in enumerate(self.counter.columns) if column.discrete}

    @cached_property
    def _allowed_parents(self) -> list[set[int]]:
        """For each node, the parents that neither a search's constraints nor its kind rule out."""
        if self._search is None:
            any_parent = self._has_states | set(self.counter.linear_attributes)
            return [
                self._has_states if column.discrete else any_parent
                for column in self.counter.columns
            ]
        allowed = [set(row.nonzero()[0].tolist()) for row in self._search.constraints.allowed]
        if self._search.scorer.is_conditional_gaussian:
            for node in self._has_states:
                allowed[node] &= self._has_states
        return allowed

    def _scorer(self, criterion: CriterionLike | None, ess: float | None) -> Scorer:
        if self._search is None:
            counter = self.counter
            if counter.lacks_numbers:
                counter = Counter(counter.data.complete(counter.linear_attributes), counter.n_jobs)
            return Scoring(criterion or "bic", 1.0 if ess is None else ess).scorer(counter)
        scoring, scorer, _ = self._search
        if criterion in (None, scoring.criterion) and ess in (None, scoring.ess):
            return scorer
        asked = replace(
            scoring, criterion=criterion or scoring.criterion, ess=1.0 if ess is None else ess
        )
        return asked.scorer(scorer.counter, scorer.unit, fractional=True)

    def _with_linear(self, leaf: int) -> "TrainingData":
        """The discrete columns and a Gaussian leaf, as the regression with no regressor that it is."""
        if leaf not in self._leaves:
            columns = self.counter.columns
            kept = [
                *(column for column in columns if column.discrete),
                replace(columns[leaf], kind="linear"),
            ]
            self._leaves[leaf] = TrainingData(
                Counter(self.counter.data.select(kept), self.counter.n_jobs)
            )
        return self._leaves[leaf]

    def _numbers(self, names: Sequence[Hashable], known: Collection[Hashable], what: str) -> Scope:
        check_known(what, names, known)
        if not names or len(set(names)) < len(names):
            raise PgmBayesError(f"Expected one or more distinct columns, not [{listed(names)}].")
        return tuple(map(self.counter.data.position.__getitem__, names))
