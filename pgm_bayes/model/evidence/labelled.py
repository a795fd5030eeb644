"""One question's evidence: from labels to what the engines take."""

import math
from collections.abc import Collection, Hashable, Mapping
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pgm_bayes.data.column import Column
from pgm_bayes.errors import ImpossibleEvidenceError, PgmBayesError, listed, not_found, shown
from pgm_bayes.inference.elimination import Soft
from pgm_bayes.model.conditionals.base import Block, Cells
from pgm_bayes.model.core import Core
from pgm_bayes.model.evidence.conditioning import Conditioned
from pgm_bayes.model.evidence.intervals import IntervalBlock, interval_ends, states_within
from pgm_bayes.model.likelihood import Likelihood
from pgm_bayes.runtime.arrays import MISSING, Codes, Flags, Scope, log

Given: TypeAlias = Mapping[Hashable, Any] | pd.Series | None
_NO_VALUES = np.empty((0, 0))


class Evidence(NamedTuple):
    """A batch of one row."""

    codes: Codes  # (variable, 1)
    masks: Soft  # For nodes whose state is known to lie in a set, or that have a likelihood.
    numbers: dict[int, float]  # The observed continuous nodes.
    intervals: dict[int, tuple[float, float]]  # The continuous nodes that are known to lie in one.

    def cells(self, codes: Codes) -> Cells:
        """The numbers beside some rows of codes."""
        values = np.full(codes.shape, np.nan)
        for node, number in self.numbers.items():
            values[node] = number
        return Cells(codes, values)

    def conditioned(self, network: Core, wanted: Collection[int] = ()) -> Conditioned:
        """All the evidence as the engine takes it. `wanted` continuous nodes are in its blocks."""
        if not (self.numbers or self.intervals or wanted):
            return Conditioned(Cells(self.codes, _NO_VALUES), (), self.masks, 0.0)
        blocks = self.blocks(network, self.codes[:, 0] != MISSING, wanted)
        return Conditioned.of(self.cells(self.codes), blocks, self.masks)

    def blocks(self, network: Core, has_state: Flags, wanted: Collection[int]) -> list[Block]:
        """The blocks of rows that have this evidence, and a state for some discrete nodes."""
        known = has_state.copy()
        known[list(self.numbers)] = True
        return [
            IntervalBlock(block, self.intervals, [column.name for column in network.columns])
            if self.intervals.keys() & block.nodes
            else block
            for block in network.blocks.for_one(known, [*wanted, *self.intervals])
        ]


def read_evidence(network: Core, given: Given, targets: Scope = ()) -> Evidence:
    """Check and encode evidence. Evidence on a target is soft, so that the target stays free."""
    codes = network.engine.unobserved.copy()
    numbers = {}
    intervals = {}
    allowed = {}
    masks: Soft = {}
    if given is not None and not hasattr(given, "items"):
        raise PgmBayesError(f"given must map nodes to values, not be {shown(given)}.")
    of_words = []
    for name, value in () if given is None else given.items():
        if (words := network.words.get(name)) is not None:
            if not is_absent(value):
                of_words.append(words.log_likelihood(words.column.document(value)))
            continue
        node = network.number_of(name)
        column = network.columns[node]
        if isinstance(value, Likelihood):
            masks[node,] = log(value.by_state(column))[None]
        elif isinstance(value, pd.Interval) and not column.discrete:
            intervals[node] = interval_ends(column, value)
        elif not column.discrete:
            number = np.nan if is_absent(value) else column.number(value)
            if number is None:
                raise PgmBayesError(f"{shown(name)} takes a number, not {shown(value)}.")
            if not np.isnan(number):
                numbers[node] = number
        elif (code := column.code(value)) is None:
            if is_absent(value):
                if column.missing_state:
                    allowed[node] = [column.n_states - 1]
            elif isinstance(value, pd.Interval):
                allowed[node] = states_within(column, value)
            elif isinstance(value, set | frozenset | list | tuple | range | np.ndarray):
                _check_not_likelihood(column, value)
                allowed[node] = [_known_code(column, member) for member in value]
            else:
                _known_code(column, value)
        elif code >= 0 and node in targets:
            allowed[node] = [code]
        elif code >= 0:
            codes[node, 0] = code
    for node, members in allowed.items():
        masks[node,] = np.full((1, network.columns[node].n_states), -np.inf)
        masks[node,][0, members] = 0.0
    for logs in of_words:
        masks[0,] = masks.get((0,), 0.0) + logs
    return Evidence(codes, masks, numbers, intervals)


def _check_not_likelihood(column: Column, values: Collection[Any]) -> None:
    """Refuse a list of numbers that may be meant as one for each state, and not as a set of values."""
    if isinstance(values, set | frozenset | range) or len(values) < 2:
        return
    if not all(isinstance(value, Real) and float(value) >= 0 for value in values):
        return
    if column.kind != "bins" and all(
        column.label_for(str(value)) in column.code_of or value in column.code_of
        for value in values
    ):
        return
    numbers = [float(value) for value in values]
    if len(numbers) == column.n_states or math.isclose(sum(numbers), 1, abs_tol=0.015):
        raise PgmBayesError(
            f"The list {shown(numbers)} for {shown(column.name)} could be a likelihood or a set of "
            f"values. Write Likelihood([...]) with a number for each of {listed(column.states)}; "
            "or a set, {...}, for a value that is one of these."
        )


def impossible(given: Given) -> ImpossibleEvidenceError:
    """The error for evidence of probability zero."""
    parts = (
        []
        if given is None
        else [f"{shown(name)} = {shown(value)}" for name, value in given.items()]
    )
    text = ", ".join(parts[:12]) + (", …" if len(parts) > 12 else "")
    return ImpossibleEvidenceError(f"The evidence {text} has probability zero.")


def is_absent(value: Any) -> bool:
    """Whether a value is None, NaN or the like."""
    return bool(pd.api.types.is_scalar(value) and pd.isna(value))


def _known_code(column: Column, value: object) -> int:
    code = column.code(value)
    if code is None or code < 0:
        raise not_found("state", value, column.states, f" of {shown(column.name)}")
    return code
