"""Tables that people type, aligned by name."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, check_known, listed, not_found, shown
from pgm_bayes.model.checks import check_structure, check_table_size, checked_table, declared_column
from pgm_bayes.model.conditionals.base import Conditional
from pgm_bayes.runtime.arrays import Floats
from pgm_bayes.structures.dags import Parents


def read_cpts(
    cpts: Mapping[Hashable, Any], parents: Mapping[Hashable, Any], states: Mapping[Hashable, Any]
) -> tuple[list[Column], Parents, list[Floats]]:
    """The parts of a network, from the arguments of `Network.from_cpts`."""
    if not all(isinstance(argument, Mapping) for argument in (cpts, parents, states)):
        raise PgmBayesError("cpts, parents and states must each be a dict with nodes as keys.")
    names = list(cpts)
    position = {name: number for number, name in enumerate(names)}
    named = {name: _parent_names(cpts[name], parents.get(name), position) for name in names}
    check_known("table for the node", itertools.chain(parents, states, *named.values()), position)
    numbered = [tuple(position[parent] for parent in named[name]) for name in names]
    check_structure(names, numbered)
    rows = {name: _rows(name, cpts[name], named[name]) for name in names}
    columns = [
        declared_column(name, states[name] if name in states else _states_in(rows[name]))
        for name in names
    ]
    tables = [
        _table(column, [columns[parent] for parent in family], rows[column.name])
        for column, family in zip(columns, numbered)
    ]
    return columns, numbered, tables


def _parent_names(table: Any, given: Any, nodes: Mapping[Hashable, int]) -> list[Hashable]:
    if given is None:
        index_names = table.index.names if isinstance(table, pd.DataFrame) else []
        return [name for name in index_names if name is not None]
    several = isinstance(given, list) or (isinstance(given, tuple) and given not in nodes)
    return list(given) if several else [given]


def _rows(node: Hashable, table: Any, parents: list[Hashable]) -> Any:
    """A table as {tuple of parent states: row}, or as an array with one row per line."""
    if isinstance(table, pd.DataFrame):
        if len(parents) > 1 and set(table.index.names) == set(parents):
            table = table.reorder_levels([table.index.names.index(parent) for parent in parents])
        if not table.index.is_unique:
            raise PgmBayesError(f"The table of {shown(node)} has a row twice.")
        rows = [dict(zip(table.columns, row)) for row in table.to_numpy()]
        table = dict(zip(table.index, rows)) if parents or len(rows) != 1 else rows[0]
    if isinstance(table, Mapping | pd.Series):
        if not parents:
            return {(): dict(table.items())}
        return {(key,) if len(parents) == 1 else key: row for key, row in table.items()}
    array = _numbers(node, table)
    return array.reshape(-1, array.shape[-1])


def _numbers(node: Hashable, values: Any) -> Floats:
    try:
        array = np.array(values, float)
        if array.ndim and array.size:
            return array
    except (TypeError, ValueError):
        pass
    raise PgmBayesError(
        f"The table of {shown(node)} needs rows of numbers, not {shown(values)}. "
        "If the node has parents, name them in parents=."
    )


def _states_in(rows: Any) -> Iterable[Hashable]:
    rows = list(rows.values()) if isinstance(rows, dict) else rows[:1]
    labelled = [row for row in rows if isinstance(row, Mapping)]
    if labelled:
        return dict.fromkeys(itertools.chain(*labelled))
    return range(np.size(rows[0]) if len(rows) else 0)


def _table(column: Column, parents: list[Column], rows: Any) -> Floats:
    node, shape = column.name, [member.n_states for member in (*parents, column)]
    check_table_size(node, shape)

    def place(row: int) -> str:
        codes = np.unravel_index(row, shape[:-1]) if parents else ()
        setting = [
            f"{shown(parent.name)} = {shown(parent.states[code])}"
            for parent, code in zip(parents, codes)
        ]
        return f", at {', '.join(setting)}," if setting else ""

    if isinstance(rows, dict):
        rows = _aligned(column, parents, rows, place)
    if rows.shape != (math.prod(shape[:-1]), shape[-1]):
        raise PgmBayesError(
            f"The table of {shown(node)} needs {math.prod(shape[:-1])} row(s) of {shape[-1]}, "
            f"not {rows.shape[0]} of {rows.shape[1]}."
        )
    return checked_table(node, rows.reshape(shape), place)


def _aligned(
    column: Column, parents: list[Column], rows: dict[Any, Any], place: Callable[[int], str]
) -> Floats:
    node, n_rows = column.name, math.prod(parent.n_states for parent in parents)
    table, filled = np.zeros((n_rows, column.n_states)), np.zeros(n_rows, bool)
    for key, row in rows.items():
        if not isinstance(key, tuple) or len(key) != len(parents):
            names = listed(parent.name for parent in parents)
            raise PgmBayesError(
                f"A row of {shown(node)} needs a state of each of {names}, not {shown(key)}."
            )
        row_number = 0
        for parent, state in zip(parents, key):
            row_number = row_number * parent.n_states + _code(parent, state, node)
        if isinstance(row, Mapping):
            slots, row = [_code(column, state, node) for state in row], list(row.values())
        else:
            slots = list(range(column.n_states))
        values = _numbers(node, row)
        if values.shape != (len(slots),):
            raise PgmBayesError(
                f"The table of {shown(node)}{place(row_number)} needs {len(slots)} numbers, "
                f"not {shown(row)}. If the node has parents, name them in parents=."
            )
        table[row_number, slots], filled[row_number] = values, True
    if not filled.all():
        raise PgmBayesError(f"The table of {shown(node)}{place(int(filled.argmin()))} has no row.")
    return table


def _code(column: Column, state: Hashable, node: Hashable) -> int:
    if state not in column.code_of:
        where = f" of {shown(column.name)}, named in the table of {shown(node)}"
        raise not_found("state", state, column.states, where)
    return column.code_of[state]


def read_cpt(node: Conditional, table: Any) -> Floats:
    """One table for a node of a network, from the argument of `Network.with_cpt`."""
    name = node.column.name
    parents = [parent for parent in node.parents if parent.discrete]
    names = [parent.name for parent in parents]
    if isinstance(table, pd.DataFrame):
        levels = [level for level in table.index.names if level is not None]
        if levels and set(levels) != set(names):
            raise PgmBayesError(
                f"The rows of {shown(name)} go by [{listed(names)}], not by [{listed(levels)}]."
            )
    rows = _rows(name, table, names)
    if node.column.discrete:
        return _table(node.column, parents, rows)
    labels = Column(name, states=tuple(node.labels))
    if isinstance(rows, dict):
        if any(isinstance(row, Mapping) and len(row) < labels.n_states for row in rows.values()):
            raise PgmBayesError(f"Each row of {shown(name)} needs {listed(node.labels)}.")
        rows = _aligned(labels, parents, rows, lambda _: "")
    is_valid = rows.shape == (math.prod(node.settings), labels.n_states) and np.isfinite(rows).all()
    if not is_valid or rows[:, -1].min() <= 0:
        raise PgmBayesError(
            f"The table of {shown(name)} needs {math.prod(node.settings)} row(s) of {listed(node.labels)}, "
            "all finite, with a std above 0."
        )
    return rows.reshape(node.shape)  # type: ignore[no-any-return]
