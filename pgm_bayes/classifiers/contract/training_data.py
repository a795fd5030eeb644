"""What a user's `choose_graphs` sees, and the way back from its graphs to structures."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import networkx as nx

from pgm_bayes.counting.counter import Counter
from pgm_bayes.errors import PgmBayesError, check_known, listed
from pgm_bayes.learning.scoring.graph_scores import rescored
from pgm_bayes.learning.scoring.options import CriterionLike, Scoring
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.model.conditionals import CONDITIONALS
from pgm_bayes.runtime.arrays import Array, Scope
from pgm_bayes.structures.dags import as_dag, mark_roles, parents_in


class TrainingData:
    """The training rows, by name, as `BayesClassifier.choose_graphs` gets them.

    Attributes
    ----------
    target : hashable
        The name of the class.
    attributes : list
        The columns of X that are in use.
    discrete : list
        Those that have states or bins. A Gaussian leaf has neither, and cannot be a parent.
    continuous : list
        The linear-Gaussian attributes. They can be parents of one another.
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

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._scorers: dict[tuple[CriterionLike, float], Scorer] = {}
        self.target, *self.attributes = counter.names
        self.discrete = [counter.columns[at].name for at in counter.discrete_attributes]
        self.continuous = [counter.columns[at].name for at in counter.linear_attributes]
        self.states = {
            column.name: list(column.states) for column in counter.columns if column.states
        }

    def counts(self, *names: Any) -> Array:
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
        chosen = names[0] if len(names) == 1 and isinstance(names[0], list) else names
        (counts,) = self._counter.count([self._numbers(chosen, self.states)])
        return counts[tuple(slice(len(self.states[name])) for name in chosen)].copy()

    def local_score(
        self,
        node: Hashable,
        parents: Iterable[Hashable] = (),
        criterion: CriterionLike = "bic",
        ess: float = 1.0,
    ) -> float:
        """Score one node under some parents. A missing cell counts as a state.

        Rows that lack a continuous attribute are left out, so that all scores can be compared.

        Parameters
        ----------
        node : hashable
        parents : list
        criterion, ess
            As in `score`.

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
        family = self._numbers([*parents, node], [*self.states, *self.continuous])
        columns = self._counter.columns
        CONDITIONALS[columns[family[-1]].kind](columns, family).check_parents()
        if (criterion, ess) not in self._scorers:
            known = (
                self._counter.data.complete(self._counter.linear_attributes)
                if self._counter.lacks_numbers
                else None
            )
            counter = self._counter if known is None else Counter(known, self._counter.n_jobs)
            self._scorers[criterion, ess] = Scoring(criterion, ess).scorer(counter)
        return self._scorers[criterion, ess].scores([family])[0]

    def _numbers(self, names: Sequence[Hashable], known: Collection[Hashable]) -> Scope:
        check_known("discrete column", names, known)
        if not names or len(set(names)) < len(names):
            raise PgmBayesError(f"Expected one or more distinct columns, not [{listed(names)}].")
        return tuple(self._counter.data.position[name] for name in names)


def structure_of(graph: Any, counter: Counter) -> Structure:
    """A graph over a classifier's columns, checked and numbered. A column that it lacks gets no arc."""
    dag = as_dag(graph)
    check_known("column", dag, counter.data.position, " in use, for the graph's node")
    return classifier_structure(rescored(dag, counter), counter.names)


def classifier_structure(graph: nx.DiGraph, names: Sequence[Hashable]) -> Structure:
    """The structure of a graph that becomes its notes. The class is the first name."""
    mark_roles(graph, names[0])
    # With the class first among the parents, the engine reads each row from one cache line.
    parents = [tuple(sorted(family, key=bool)) for family in parents_in(graph, names)]
    return Structure(parents, target=0, notes=graph)
