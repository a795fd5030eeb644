"""How a graph lets an effect be learned from the measured nodes, if it does."""

import itertools
from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

import networkx as nx

from pgm_bayes.causal.adjustment import BackDoors
from pgm_bayes.errors import PgmBayesError, listed, shown
from pgm_bayes.structures.open_directions import open_arcs

BACK_DOOR, FRONT_DOOR, NO_PATH, UNIDENTIFIED = "back door", "front door", "no path", "none"
_MOST_COVARIATE_SETS = 256


class Strategy(NamedTuple):
    """A formula for the effect, and the nodes in it, in the graph's order."""

    method: str
    adjusted_for: tuple[Hashable, ...] = ()
    mediators: tuple[Hashable, ...] = ()


def identify(
    dag: nx.DiGraph, treatment: Hashable, outcome: Hashable, hidden: Collection[Hashable]
) -> Strategy:
    """Adjust if that will do, or else go by the front door; or refuse, and name the open path.

    An absent arc is weak evidence of no effect. So where no path leads from the treatment to the
    outcome, the rows are still asked, unless the outcome comes first or adjusting cannot tell.
    """
    if nx.has_path(dag, outcome, treatment):
        return Strategy(NO_PATH)
    if (by_adjusting := adjustment(dag, treatment, outcome, hidden)) is not None:
        return by_adjusting
    if not nx.has_path(dag, treatment, outcome):
        return Strategy(NO_PATH)
    back_doors = BackDoors(dag, treatment, outcome, hidden)
    covariates = [node for node in dag if node in back_doors.usable]
    front_doors = FrontDoors(dag, treatment, outcome, hidden)
    for adjusted in _covariate_sets(covariates):
        if mediators := front_doors.mediators(set(adjusted)):
            return Strategy(FRONT_DOOR, adjusted, mediators)
    unmeasured = [node for node in back_doors.graph if node in hidden]
    raise PgmBayesError(
        f"The effect of {shown(treatment)} on {shown(outcome)} cannot be learned from these "
        f"columns. The path {back_doors.open_path()} stays open whatever is adjusted for, and no "
        f"measured mediator is a front door. The table has no values of {listed(unmeasured)}."
    )


def adjustment(
    dag: nx.DiGraph, treatment: Hashable, outcome: Hashable, hidden: Collection[Hashable]
) -> Strategy | None:
    """Adjusting for the efficient set, if any set will do."""
    efficient = BackDoors(dag, treatment, outcome, hidden).efficient_set()
    if efficient is None:
        return None
    return Strategy(BACK_DOOR, tuple(node for node in dag if node in efficient))


def with_treatment_first(
    dag: nx.DiGraph, treatment: Hashable, outcome: Hashable
) -> nx.DiGraph | None:
    """The DAG with each arc turned by which the outcome leads to the treatment.

    It is None if there is no such arc, or if one is the user's: typed, or settled by tiers,
    constraints or an experiment.
    """
    earlier = nx.ancestors(dag, treatment) | {treatment}
    arcs = [(outcome, child) for child in dag.succ[outcome] if child in earlier]
    if not arcs or not all(_rests_on_the_search(dag, arc) for arc in arcs):
        return None
    turned = dag.copy()
    turned.remove_edges_from(arcs)
    turned.add_edges_from(arc[::-1] for arc in arcs)
    return turned


def _rests_on_the_search(dag: nx.DiGraph, arc: tuple[Hashable, Hashable]) -> bool:
    """Whether an arc's direction would be open if it stood alone, with no collider to settle it."""
    alone = dag.edge_subgraph([arc]).copy()
    alone.edges[arc].pop("oriented", None)
    return bool(open_arcs(alone))


def _covariate_sets(covariates: list[Hashable]) -> Iterator[tuple[Hashable, ...]]:
    """The smallest sets, and then all the nodes together."""
    by_size = (itertools.combinations(covariates, size) for size in range(len(covariates)))
    yield from itertools.islice(itertools.chain.from_iterable(by_size), _MOST_COVARIATE_SETS)
    yield tuple(covariates)


class FrontDoors:
    """The front-door criterion, given covariates that the treatment does not affect.

    The mediators cut every directed path from the treatment to the outcome. The covariates close
    the back doors from the treatment to them. The covariates and the treatment close the back doors
    from them to the outcome.
    """

    def __init__(
        self, dag: nx.DiGraph, treatment: Hashable, outcome: Hashable, hidden: Collection[Hashable]
    ) -> None:
        ancestors = nx.ancestors(dag, outcome)
        self.dag = dag.subgraph(ancestors | {outcome}).copy()
        self.treatment = treatment
        self.outcome = outcome
        between = ancestors & nx.descendants(dag, treatment)
        self.candidates = [node for node in dag if node in between and node not in hidden]

    def mediators(self, covariates: set[Hashable]) -> tuple[Hashable, ...]:
        """A set that meets the criterion, from which no node can be spared; or none."""
        behind = self._without_arcs_from([self.treatment])
        mediators = [
            node
            for node in self.candidates
            if nx.is_d_separator(behind, self.treatment, node, covariates)
        ]
        # Dropping a mediator only restores arcs, so one that is confounded stays so.
        while confounded := self._confounded(mediators, covariates):
            mediators = [node for node in mediators if node not in confounded]
        if not self._cut_every_path(mediators):
            return ()
        for spared in list(mediators):
            rest = [node for node in mediators if node != spared]
            if self._cut_every_path(rest) and not self._confounded(rest, covariates):
                mediators = rest
        return tuple(mediators)

    def _confounded(self, mediators: list[Hashable], covariates: set[Hashable]) -> list[Hashable]:
        behind = self._without_arcs_from(mediators)
        given = covariates | {self.treatment}
        return [
            node for node in mediators if not nx.is_d_separator(behind, node, self.outcome, given)
        ]

    def _cut_every_path(self, mediators: list[Hashable]) -> bool:
        return not nx.has_path(self._without_arcs_from(mediators), self.treatment, self.outcome)

    def _without_arcs_from(self, nodes: list[Hashable]) -> nx.DiGraph:
        return nx.restricted_view(self.dag, [], list(self.dag.out_edges(nodes)))
