"""Searching with nodes that no column records, and choosing their numbers of states."""

import json
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import networkx as nx

from pgm_bayes.counting.counter import Counter
from pgm_bayes.errors import PgmBayesError, shown, warn
from pgm_bayes.learning.nodes import hidden_columns
from pgm_bayes.learning.search.problem import SearchProblem
from pgm_bayes.runtime.progress import progress
from pgm_bayes.structures.constraints import Constraints, NamedConstraints
from pgm_bayes.structures.record import node_key

_MOST_STATES = 12
# With "auto", the search for a number of states ends after so many in a row that gain nothing.
_PATIENCE = 2


def search_with_hidden(
    problem: SearchProblem,
    hidden: Any,
    rules: NamedConstraints,
    search: Callable[[Counter, Constraints], nx.DiGraph],
) -> nx.DiGraph:
    """The best graph with the hidden nodes. Their numbers of states are chosen one at a time."""
    choices = {node: _choices(node, states) for node, states in hidden.items()}
    searched: dict[str, nx.DiGraph] = {}

    def graph_for(states: dict[Hashable, Any]) -> nx.DiGraph:
        if (key := repr(list(states.values()))) not in searched:
            latent = hidden_columns(
                states, nx.empty_graph(states, nx.DiGraph), problem.nodes, problem.scoring.missing
            )
            rows = problem.counter.data
            counter = Counter(rows.select([*rows.columns, *latent]), problem.counter.n_jobs)
            searched[key] = search(
                counter, _with_hidden_parents(rules.numbered(counter.names), counter)
            )
            nx.set_node_attributes(
                searched[key], {column.name: column.n_states for column in latent}, "hidden_states"
            )
        return searched[key]

    best = {node: sizes[min(1, len(sizes) - 1)] for node, sizes in choices.items()}
    scores: dict[Any, dict[int, float]] = {}
    for node, sizes in choices.items():
        if len(sizes) > 1:
            tried = scores[node_key(node)] = {}
            for n_states in progress(sizes, "Hidden states", len(sizes)):
                tried[n_states] = graph_for(best | {node: n_states}).graph["score"]
                best[node] = max(tried, key=tried.__getitem__)
                if hidden[node] == "auto" and n_states >= best[node] + _PATIENCE:
                    break
    graph = graph_for(best)
    # Rows that were completed from a hidden node confirm it, even where it explains nothing.
    if not rules.linked & hidden.keys():
        graph = max(
            graph_for(dict.fromkeys(best, 1)), graph, key=lambda candidate: candidate.graph["score"]
        )
    if scores:
        graph.graph["scores_by_states"] = json.dumps(scores)
    for node in hidden:
        if len(graph.succ[node]) < 2:
            warn(
                f"The hidden node {shown(node)} has under two children, so the data show no sign of it."
            )
    return graph


def check_hidden(hidden: Any) -> None:
    """Refuse an option that names no nodes."""
    if hidden is not None and not isinstance(hidden, Mapping):
        raise PgmBayesError(
            "hidden must map each hidden node to its number of states, as in {'z': 3}."
        )


def _choices(node: Hashable, states: Any) -> list[Any]:
    if isinstance(states, str) and states == "auto":
        return list(range(1, _MOST_STATES + 1))
    if isinstance(states, range) and not 0 < len(states) <= 100:
        raise PgmBayesError(f"The range for {shown(node)} must hold 1 to 100 numbers of states.")
    return list(states) if isinstance(states, range) else [states]


def _with_hidden_parents(rules: Constraints, counter: Counter) -> Constraints:
    """Start with each hidden node above every column, since EM learns nothing of a node with no arc."""
    observed = [node for node, column in enumerate(counter.columns) if not column.hidden]
    for node, column in enumerate(counter.columns):
        if column.hidden and not any(node in family for family in rules.start):
            allowed = rules.allowed.copy()
            allowed[len(observed) :, node] = False
            rules = replace(
                replace(rules, allowed=allowed).with_star(node, ()), allowed=rules.allowed
            )
    return rules
