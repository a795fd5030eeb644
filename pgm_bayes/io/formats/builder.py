"""A network being read from a file: the checks that all formats share."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, TooLargeError, not_found, shown
from pgm_bayes.io.formats.notes import exact_names, exact_states, noted_labels
from pgm_bayes.model.checks import (
    MAX_CPT_CELLS,
    check_structure,
    check_table_size,
    checked_table,
    declared_column,
)
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array


class NetworkBuilder:
    """Nodes and tables by their names in the file. `line` turns a place into a line number."""

    def __init__(self, line: Callable[[int], int] = int) -> None:
        self.line = line
        self.cells = 0
        self.columns: dict[str, Column] = {}
        self.noted_names: dict[str, Hashable] = {}
        self.exact_states: dict[str, list[Hashable]] = {}
        self.places: dict[str, int] = {}
        self.parents: dict[str, Sequence[str]] = {}
        self.tables: dict[str, Array] = {}

    def error(self, place: int, message: object) -> PgmBayesError:
        """An error at a place in the file."""
        kind = type(message) if isinstance(message, PgmBayesError) else PgmBayesError
        return kind(f"Line {self.line(place)}: {message}")

    def add_node(
        self, place: int, name: str, states: Sequence[str], note: str | None = None
    ) -> None:
        """Declare a node. A `note`, from our own writer, has its exact name and states."""
        if name in self.columns:
            raise self.error(place, f"The node {shown(name)} is declared twice.")
        try:
            self.columns[name] = declared_column(name, states)
            self.places[name] = place
            self.exact_states[name] = list(states)
            if labels := noted_labels(note):
                self.noted_names[name] = labels[0]
                self.exact_states[name] = exact_states(states, labels[1:])
                declared_column(name, self.exact_states[name])
        except PgmBayesError as error:
            raise self.error(place, error) from None

    def shape(self, place: int, child: str, parents: Sequence[str]) -> list[int]:
        """The shape that a table must have, once its nodes and its size have been checked."""
        for name in (*parents, child):
            if name not in self.columns:
                raise self.error(place, not_found("node", name, self.columns))
        if child in self.tables:
            raise self.error(place, f"{shown(child)} has a second table.")
        shape = [self.columns[name].n_states for name in (*parents, child)]
        try:
            check_table_size(child, shape)
            if self.cells + math.prod(shape) > MAX_CPT_CELLS:
                raise TooLargeError(f"The tables pass the limit of {MAX_CPT_CELLS:,} cells.")
        except TooLargeError as error:
            raise self.error(place, error) from None
        return shape

    def code(self, place: int, node: str, state: str) -> int:
        """The position of a state, which the node must have."""
        column = self.columns[node]
        if state not in column.code_of:
            raise self.error(place, not_found("state", state, column.states, f" of {shown(node)}"))
        return column.code_of[state]

    def numbers(self, place: int, child: str, words: Sequence[str], count: int) -> list[float]:
        """Exactly `count` numbers."""
        if len(words) != count:
            message = f"The table of {shown(child)} needs {count} numbers here, not {len(words)}."
            raise self.error(place, message)
        try:
            return list(map(float, words))
        except ValueError as error:
            word = str(error).partition(": ")[2][:60]
            message = f"The table of {shown(child)} holds {word}, which is no number."
            raise self.error(place, message) from None

    def add_table(
        self, place: int | Array, child: str, parents: Sequence[str], table: Array
    ) -> None:
        """Give a node its table, with the child on the last axis. There may be a place per row."""

        def where(row: int) -> str:
            return f", on line {self.line(place if isinstance(place, int) else int(place[row]))},"

        self.cells += table.size
        self.tables[child] = checked_table(child, table, where)
        self.parents[child] = parents

    def add_listed(
        self,
        place: int,
        child: str,
        parents: Sequence[str],
        words: Sequence[str],
        first_parent_fastest: bool = False,
    ) -> None:
        """Give a node a table that is listed with the child fastest, and then the last parent."""
        shape = self.shape(place, child, parents)
        rows = np.reshape(self.numbers(place, child, words, math.prod(shape)), (-1, shape[-1]))
        table = np.ascontiguousarray(
            rows.reshape(shape, order="F" if first_parent_fastest else "C")
        )
        self.add_table(place, child, parents, table)

    def add_function(
        self, place: int, child: str, parents: Sequence[str], results: Sequence[str]
    ) -> None:
        """Give a deterministic node its state for each row, with the last parent running fastest."""
        shape = self.shape(place, child, parents)
        n_rows = math.prod(shape[:-1])
        if len(results) != n_rows:
            raise self.error(place, f"{shown(child)} needs {n_rows} resulting states.")
        codes = np.array([self.code(place, child, state) for state in results])
        certain = codes[:, None] == np.arange(shape[-1])
        self.add_table(place, child, parents, certain.reshape(shape).astype(float))

    def network(self) -> Network:
        """The finished network."""
        for name, place in self.places.items():
            if name not in self.tables:
                raise self.error(place, f"{shown(name)} has no table. Is the file cut short?")
        position = {name: number for number, name in enumerate(self.columns)}
        parents = [tuple(position[p] for p in self.parents[name]) for name in self.columns]
        check_structure(list(self.columns), parents)
        names = exact_names(list(self.columns), self.noted_names)
        columns = [
            replace(column, name=exact, states=tuple(self.exact_states[name]))
            for exact, (name, column) in zip(names, self.columns.items())
        ]
        return Network(columns, parents, [self.tables[name] for name in self.columns])
