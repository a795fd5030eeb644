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
from pgm_bayes.model.conditionals import CONDITIONALS
from pgm_bayes.model.conditionals.base import Conditional
from pgm_bayes.model.noisy_or import NoisyOr, noisy_or_table
from pgm_bayes.runtime.arrays import Floats
from pgm_bayes.structures.dags import Parents

# The keys by which a row tells that its node is continuous.
_CENTRES = ("mean", "intercept")
_SPREADS = ("std", "sd", "stdev", "sigma", "var", "variance")


def read_cpts(
    cpts: Mapping[Hashable, Any], parents: Mapping[Hashable, Any], states: Mapping[Hashable, Any]
) -> tuple[list[Column], Parents, list[Floats]]:
    """The parts of a network, from the arguments of `Network.from_cpts`."""
    if not all(isinstance(argument, Mapping) for argument in (cpts, parents, states)):
        raise PgmBayesError("cpts, parents and states must each be a dict with nodes as keys.")
    names = list(cpts)
    position = {name: number for number, name in enumerate(names)}
    row_keys = {name: _row_keys(cpts[name]) for name in names if name not in states}
    continuous = {name: keys for name, keys in row_keys.items() if _is_continuous(name, keys)}
    families = {name: _parent_names(cpts[name], parents.get(name), position) for name in names}
    for name, keys in continuous.items():  # A slope names its parent.
        slopes = [key for key in keys if key not in (*_CENTRES, "std")]
        families[name] += [parent for parent in slopes if parent not in families[name]]
        if discrete := [parent for parent in slopes if parent in cpts and parent not in continuous]:
            raise PgmBayesError(
                f"{shown(name)} has a slope on {listed(discrete)}, which has states. Name it in "
                f"parents=, and give {shown(name)} a row for each state."
            )
    named = itertools.chain(parents, states, *families.values())
    check_known("table for the node", named, position)
    numbered = [tuple(position[parent] for parent in families[name]) for name in names]
    check_structure(names, numbered)
    for name in names:
        if name not in continuous and (numeric := [p for p in families[name] if p in continuous]):
            raise PgmBayesError(
                f"{shown(name)} has states, so the continuous {listed(numeric)} cannot be its parent. "
                "Turn the arc round, or give that parent states too."
            )
    # Gaussian nodes are leaves. Where one number depends on another, all are linear nodes.
    is_linear = any(
        "intercept" in keys or not continuous.keys().isdisjoint(families[name])
        for name, keys in continuous.items()
    )
    columns = [
        Column(name, "linear" if is_linear else "gaussian", reason="declared numbers")
        if name in continuous
        else _discrete_column(name, cpts[name], families[name], states.get(name))
        for name in names
    ]
    tables = [
        read_cpt(CONDITIONALS[column.kind](columns, (*family, node)), cpts[column.name])
        for node, (column, family) in enumerate(zip(columns, numbered))
    ]
    return columns, numbered, tables


def _row_keys(table: object) -> list[Hashable]:
    """The names within a table's rows: states, or a continuous node's parameters."""
    if isinstance(table, pd.DataFrame):
        return list(table.columns)
    if not isinstance(table, Mapping | pd.Series):
        return []
    entries = dict(table.items())
    rows = [row for row in entries.values() if isinstance(row, Mapping)]
    if not rows and all(map(np.isscalar, entries.values())):
        rows = [entries]
    return list(dict.fromkeys(itertools.chain(*rows)))


def _is_continuous(node: Hashable, keys: list[Hashable]) -> bool:
    spreads = [key for key in keys if key in _SPREADS]
    if not spreads or not any(key in _CENTRES for key in keys):
        return False
    if "std" not in spreads:
        raise PgmBayesError(
            f"Give {shown(node)} its standard deviation as 'std', in place of {listed(spreads)}."
        )
    return True


def _parent_names(table: object, given: Any, nodes: Mapping[Hashable, int]) -> list[Hashable]:
    if given is None:
        if isinstance(table, NoisyOr):
            return list(table.causes)
        index_names = table.index.names if isinstance(table, pd.DataFrame) else []
        return [name for name in index_names if name is not None]
    several = isinstance(given, list) or (isinstance(given, tuple) and given not in nodes)
    return list(given) if several else [given]


def _discrete_column(
    node: Hashable, table: object, parents: list[Hashable], states: Iterable[Hashable] | None
) -> Column:
    if states is None:
        is_noisy_or = isinstance(table, NoisyOr)
        states = (False, True) if is_noisy_or else _states_in(_rows(node, table, parents))
    return declared_column(node, states)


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
    node = column.name
    shape = [member.n_states for member in (*parents, column)]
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
            codes, row = [_code(column, state, node) for state in row], list(row.values())
        else:
            codes = list(range(column.n_states))
        values = _numbers(node, row)
        if values.shape != (len(codes),):
            raise PgmBayesError(
                f"The table of {shown(node)}{place(row_number)} needs {len(codes)} numbers, "
                f"not {shown(row)}. If the node has parents, name them in parents=."
            )
        table[row_number, codes], filled[row_number] = values, True
    if not filled.all():
        raise PgmBayesError(f"The table of {shown(node)}{place(int(filled.argmin()))} has no row.")
    return table


def _code(column: Column, state: Hashable, node: Hashable) -> int:
    if state not in column.code_of:
        where = f" of {shown(column.name)}, named in the table of {shown(node)}"
        raise not_found("state", state, column.states, where)
    return column.code_of[state]


def read_cpt(node: Conditional, table: Any) -> Floats:
    """One table for a node of a network, as `Network.from_cpts` and `with_cpt` take it."""
    name = node.column.name
    parents = [parent for parent in node.parents if parent.discrete]
    names = [parent.name for parent in parents]
    if isinstance(table, NoisyOr):
        return noisy_or_table(table, node.column, parents)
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
    check_table_size(name, node.shape)
    if isinstance(rows, dict):
        if not node.regressors:  # With no slopes, the mean is the intercept.
            rows = {key: _with_centre(row, node.labels[0]) for key, row in rows.items()}
        if any(
            isinstance(row, Mapping) and not set(node.labels) <= set(row) for row in rows.values()
        ):
            raise PgmBayesError(f"Each row of {shown(name)} needs {listed(node.labels)}.")
        rows = _aligned(labels, parents, rows, lambda _: "")
    is_valid = rows.shape == (math.prod(node.settings), labels.n_states) and np.isfinite(rows).all()
    if not is_valid or rows[:, -1].min() <= 0:
        raise PgmBayesError(
            f"The table of {shown(name)} needs {math.prod(node.settings)} row(s) of {listed(node.labels)}, "
            "all finite, with a std above 0."
        )
    return rows.reshape(node.shape)  # type: ignore[no-any-return]


def _with_centre(row: object, centre: Hashable) -> object:
    if not isinstance(row, Mapping) or centre in row:
        return row
    return {centre if key in _CENTRES else key: value for key, value in row.items()}
