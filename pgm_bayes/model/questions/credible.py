"""Error bars for posteriors, from draws of the tables out of their own posterior."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pgm_bayes.errors import PgmBayesError, TooLargeError, check_number, warn
from pgm_bayes.inference.elimination import EXPECTED_COUNTS, Engine, Soft
from pgm_bayes.model.conditionals.categorical import Categorical
from pgm_bayes.model.conditionals.gaussian import Gaussian
from pgm_bayes.model.core import Core
from pgm_bayes.model.evidence.labelled import Given, read_evidence
from pgm_bayes.model.questions.table_posteriors import (
    LeafPosterior,
    TablePosterior,
    table_posterior,
)
from pgm_bayes.runtime.arrays import MISSING, Floats, Scope, generator, log, softmax
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import row_blocks

if TYPE_CHECKING:
    from pgm_bayes.model.network import Network

MOST_DRAWS = 10**6
_BATCH_CELLS = 2**22


def table_posteriors(network: "Network") -> dict[int, TablePosterior | LeafPosterior]:
    """The posterior of each counted table and each Gaussian leaf, by node number."""
    record = network.fit_record
    if record is None:
        raise PgmBayesError(
            "This network has no counts, so nothing says how sure its tables are. They were typed, "
            "read from another program's file, edited or trained. Use fit_network; to intervene, pass do=."
        )
    if any(record.observed_share(node) is None for node in range(len(network.columns))):
        warn("EM's expected counts pass for observed ones here, so the intervals are too narrow.")
    posteriors: dict[int, TablePosterior | LeafPosterior] = {}
    for number, (node, table) in enumerate(zip(network.core.conditionals, network.tables)):
        if isinstance(node, Gaussian):
            n_rows = (record.observed_share(number) or 1.0) * record.statistics[number].weight
            posteriors[number] = LeafPosterior(node.scope, table, n_rows)
        elif isinstance(node, Categorical) and not (
            record.has_class_prior and number == network.target
        ):
            posteriors[number] = table_posterior(node, table, record)
    return posteriors


def credible_bounds(
    network: Core,
    posterior_of: Mapping[int, TablePosterior | LeafPosterior],
    given: Given,
    nodes: Sequence[int],
    level: float,
    n_samples: int,
    rng: np.random.Generator,
) -> dict[int, Floats]:
    """The equal-tailed interval of each state of some discrete nodes, as (2, state).

    Each draw is one row, and its tables enter the engine as that row's soft evidence.
    """
    check_number("level", level, above=True)
    if level >= 1:
        raise PgmBayesError(f"level is a probability below 1, such as 0.95, not {level}.")
    check_number("n_samples", n_samples, 2, whole=True)
    if n_samples > MOST_DRAWS:
        raise TooLargeError(f"n_samples passes the limit of {MOST_DRAWS:,}.")
    evidence = read_evidence(network, given, tuple(nodes))
    uncertain: dict[int, TablePosterior] = {}
    observed_leaves: dict[int, LeafPosterior] = {}
    for node, posterior in posterior_of.items():
        if not isinstance(posterior, LeafPosterior):
            uncertain[node] = posterior
        elif node in evidence.numbers:
            observed_leaves[node] = posterior
    if evidence.intervals or evidence.numbers.keys() - observed_leaves.keys():
        warn(
            "With evidence on a linear node, or an interval on a continuous one, its distribution is "
            "taken as known. So the error bars are too narrow."
        )
    soft = evidence.conditioned(network).soft
    observed = np.flatnonzero(evidence.codes != MISSING).tolist()
    relevant = _ancestors(network, {*nodes, *observed, *(node for scope in soft for node in scope)})
    families = {node: (*network.parents[node], node) for node in relevant}
    # Only the rows that the question can reach are drawn: those of observed and of set values.
    states = [np.arange(n_states) for n_states in network.engine.cards]
    for node in set(relevant) - set(nodes):
        if node in observed:
            states[node] = evidence.codes[node].astype(np.int64)
        elif node not in uncertain and not network.parents[node]:
            states[node] = np.flatnonzero(network.tables[node])

    def reachable(scope: Scope, table: Floats) -> Floats:
        return table[np.ix_(*(states[node] for node in scope))]

    certain = {scope: reachable(scope, logs[0]) for scope, logs in soft.items()}
    for node in families.keys() - uncertain.keys():
        logs = log(reachable(families[node], network.tables[node]))
        certain[families[node]] = certain.get(families[node], 0.0) + logs
    engine = Engine(list(map(len, states)), [], [])
    # A table's draws depend on no other table, nor on which nodes are asked for. So a node has the
    # same interval in a picture of all nodes as when it is asked for alone.
    seed = int(rng.integers(2**63))
    streams = {node: np.random.default_rng([seed, node]) for node in (*relevant, *observed_leaves)}
    batches = row_blocks(n_samples, _BATCH_CELLS // sum(table.size for table in network.tables))
    posteriors = []
    for batch in progress(batches, "Drawing tables", len(batches)):
        n_draws = batch.stop - batch.start
        tables = {scope: logs[None].repeat(n_draws, axis=0) for scope, logs in certain.items()}
        for node, family in families.items():
            if node in uncertain:
                parent_states = [states[parent] for parent in family[:-1]]
                logs = uncertain[node](parent_states, n_draws, streams[node])
                logs = logs[..., states[node]] if node in observed else logs
                tables[family] = tables[family] + logs if family in tables else logs
        for node, leaf in observed_leaves.items():
            ratios = leaf.log_ratios(evidence.numbers[node], n_draws, streams[node])
            rows = np.ix_(np.arange(n_draws), *(states[parent] for parent in leaf.parents))
            tables[leaf.parents] = tables[leaf.parents] + ratios[rows]
        posteriors.append(_posteriors(engine, tables, [families[node] for node in nodes], n_draws))
    tails = (1 - level) / 2, (1 + level) / 2
    return {
        node: np.quantile(np.concatenate(draws), tails, axis=0).clip(0, 1)
        for node, draws in zip(nodes, zip(*posteriors))
    }


def _posteriors(
    engine: Engine, tables: Soft, families: Sequence[Scope], n_draws: int
) -> list[Floats]:
    """The posterior of each family's last node, as (draw, state). One needs no backward run."""
    codes = engine.unobserved.repeat(n_draws, axis=1)
    if len(families) == 1:
        return [softmax(engine.run(codes, tables, families[0][-1:]).logs).T]
    masses = dict(zip(tables, engine.run(codes, tables, mode=EXPECTED_COUNTS).soft_mass))
    return [
        masses[family].reshape(n_draws, -1, masses[family].shape[-1]).sum(axis=1)
        for family in families
    ]


def all_credible_bounds(
    network: "Network", given: Given, level: float, do: Mapping[Hashable, Any] | None = None
) -> dict[Hashable, Floats]:
    """`credible_bounds` by name, for every discrete node that is neither observed nor set."""
    uncertain = table_posteriors(network)
    fixed = set(map(network.core.number_of, do or ()))
    codes = read_evidence(network.core, given).codes[:, 0]
    nodes = [
        node
        for node, column in enumerate(network.columns)
        if column.discrete and codes[node] == MISSING and node not in fixed
    ]
    if not nodes:
        return {}
    free = {node: posterior for node, posterior in uncertain.items() if node not in fixed}
    changed = network.do(do) if do else network
    by_node = credible_bounds(changed.core, free, given, nodes, level, 1000, generator(0))
    return {network.columns[node].name: bounds for node, bounds in by_node.items()}


def _ancestors(network: Core, nodes: Collection[int]) -> list[int]:
    """These nodes and all above them. No other table bears on their posteriors."""
    ancestors, waiting = set(nodes), list(nodes)
    while waiting:
        new = set(network.parents[waiting.pop()]) - ancestors
        ancestors |= new
        waiting += new
    return sorted(ancestors)
