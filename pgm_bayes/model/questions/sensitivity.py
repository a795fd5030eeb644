"""The derivative of one posterior by every table entry, from two backward runs (Darwiche, 2003)."""

import itertools
import math
from collections.abc import Hashable

import numpy as np
import pandas as pd

from pgm_bayes.errors import PgmBayesError, not_found, shown
from pgm_bayes.inference.elimination import EXPECTED_COUNTS, SUM, Soft
from pgm_bayes.model.core import Core
from pgm_bayes.model.evidence.conditioning import Conditioned
from pgm_bayes.model.evidence.labelled import Given, is_absent, read_evidence
from pgm_bayes.model.questions.exact import run_if_possible
from pgm_bayes.runtime.arrays import Floats

# An entry's expected count is θ·∂ln P/∂θ, which says nothing at θ = 0. So zeros are raised to this.
# Any product of two of them is far below rounding.
_TINY = 1e-140
# A difference below this share of its terms is rounding, and counts as zero.
_ROUNDING = 1e-11


def with_state(soft: Soft, node: int, n_states: int, code: int) -> Soft:
    """Soft evidence that also fixes one node's state."""
    mask = np.where(np.arange(n_states) == code, 0.0, -np.inf)[None]
    return soft | {(node,): soft.get((node,), 0.0) + mask}


class Entries:
    """All entries of a network's discrete tables, in the engine's order."""

    def __init__(self, network: Core) -> None:
        self._network = network
        self._parent_names = {
            node.column.name: tuple(parent.name for parent in node.parents)
            for node in network.conditionals
        }
        engine = network.engine
        self.engine = engine.with_floor(math.log(_TINY))
        self.first_slot = np.cumsum([0, *engine.cards])
        row, slot = np.empty((2, len(engine.values)), np.intp)
        self.probability = np.empty(len(row))
        nodes: list[Hashable] = []
        settings: list[tuple[Hashable, ...]] = []
        flat = zip(*map(engine.tables, (row, slot, self.probability)))
        for (*parents, child), (table_rows, table_slots, table_values) in zip(
            engine.families, flat
        ):
            n_rows = math.prod(table_rows.shape[:-1])
            table_rows[...] = len(nodes) + np.arange(n_rows).reshape(*table_rows.shape[:-1], 1)
            table_slots[...] = self.first_slot[child] + np.arange(engine.cards[child])
            table_values[...] = network.tables[child]
            nodes += [network.columns[child].name] * n_rows
            settings += itertools.product(*(network.columns[parent].states for parent in parents))
        self.row = row  # Each entry's row, among those of all tables.
        self.slot = slot  # Each entry's state, among those of all nodes.
        states = [state for column in network.columns for state in column.states or [None]]
        self.labels = {
            "node": np.fromiter(nodes, object)[row],
            "parents": np.fromiter(settings, object)[row],
            "state": np.fromiter(states, object)[slot],
        }

    def sensitivity(self, target: int, state: Hashable, given: Given) -> pd.DataFrame:
        """The table of `Network.sensitivity`, with what a tornado chart needs in `attrs`."""
        network, column = self._network, self._network.columns[target]
        code = None if is_absent(state) else column.code(state)
        if code is None:
            raise not_found("state", state, column.states, f" of {shown(column.name)}")
        evidence = read_evidence(network, given, (target,)).conditioned(network)
        log_evidence = run_if_possible(network, evidence, SUM, given).logs[0, 0]
        frame = self._derivatives(evidence, log_evidence, target, code)
        condition = " | evidence" if given is not None and len(given) else ""
        frame.attrs["question"] = f"P({column.name} = {column.states[code]}{condition})"
        frame.attrs["parents"] = dict(self._parent_names)
        return frame

    def _derivatives(
        self, evidence: Conditioned, log_evidence: float, node: int, code: int
    ) -> pd.DataFrame:
        """Every entry with its derivative. `log_evidence` is the engine's, with the zeros as they are."""
        codes = evidence.cells.codes
        with_target = with_state(evidence.soft, node, self.engine.cards[node], code)
        alone, both = (
            self.engine.run(codes, soft, mode=EXPECTED_COUNTS)
            for soft in (evidence.soft, with_target)
        )
        if alone.logs[0, 0] - log_evidence > 1e-9 * max(1, abs(log_evidence)):
            raise PgmBayesError(
                "The evidence is so unlikely that the derivatives at entries of 0 are too large to compute."
            )
        posterior = math.exp(both.logs[0, 0] - alone.logs[0, 0])
        gaps = both.mass - alone.mass
        gaps[np.abs(gaps) < _ROUNDING * alone.mass] = 0.0
        partial = posterior * gaps / np.exp(self.engine.values)
        derivative = partial - self._mean_of_rest(partial)
        derivative[np.abs(derivative) < _ROUNDING * np.abs(partial)] = 0.0
        order = np.argsort(-np.abs(derivative).astype(np.float32), kind="stable")
        columns = {
            name: pd.Series(labels[order], dtype=object, copy=False)
            for name, labels in self.labels.items()
        }
        numbers = {"probability": self.probability[order], "derivative": derivative[order] + 0.0}
        frame = pd.DataFrame(columns | numbers, copy=False)
        frame.attrs["posterior"] = posterior if posterior > _TINY**0.5 else 0.0
        return frame

    def _mean_of_rest(self, partial: Floats) -> Floats:
        """The mean over the rest of each entry's row: in proportion, or equally if all is zero."""
        theta, row = self.probability, self.row
        # The rest of an entry near 1 is summed by itself, since a subtraction would lose it.
        is_large = theta > 0.75

        def of_rest(values: Floats) -> Floats:
            small = np.bincount(row, np.where(is_large, 0, values))[row]
            return np.where(is_large, small, np.bincount(row, values)[row] - values)

        weight, n_others = of_rest(theta), np.bincount(row)[row] - 1
        equal = np.where(n_others, of_rest(partial) / np.maximum(n_others, 1), partial)
        return np.where(
            weight > 0, of_rest(theta * partial) / np.where(weight > 0, weight, 1), equal
        )
