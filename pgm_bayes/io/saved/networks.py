"""Columns and networks as JSON values."""

from typing import Any

import networkx as nx
import numpy as np

from pgm_bayes.counting.counter import MAX_CELLS
from pgm_bayes.data.column import Column
from pgm_bayes.data.moments import Moments
from pgm_bayes.errors import TooLargeError, shown
from pgm_bayes.io.labels import label_from_json, label_to_json
from pgm_bayes.io.saved.values import (
    array_from_json,
    array_to_json,
    expect,
    require,
    value_from_json,
    value_to_json,
)
from pgm_bayes.model.core import Recipe, em_trace
from pgm_bayes.model.from_cpts import check_structure, declared_column
from pgm_bayes.model.network import Network


def column_to_json(column: Column) -> dict[str, Any]:
    """A column, field by field."""
    fields = {
        name: getattr(column, name)
        for name in ("kind", "cuts", "typical", "missing_state", "unit", "hidden", "reason")
    }
    return {
        "name": label_to_json(column.name),
        "states": [label_to_json(s) for s in column.states],
        **fields,
    }


def column_from_json(value: Any) -> Column:
    """The inverse of `column_to_json`."""
    column = Column(
        label_from_json(value["name"]),
        value["kind"],
        tuple(map(label_from_json, expect(value["states"], list, "a list of states"))),
        tuple(map(float, value["cuts"])),
        tuple(map(float, value["typical"])),
        expect(value["missing_state"], bool, "missing_state"),
        value["unit"],
        expect(value["hidden"], bool, "hidden"),
        expect(value["reason"], str, "a reason"),
    )
    name = shown(column.name)
    require(
        column.name is not None and column.unit in ("", "date", "duration"),
        f"{name} is no valid column",
    )
    if column.kind in ("categorical", "bins"):
        declared_column(column.name, column.states)
    else:
        require(
            column.kind in ("gaussian", "ignored") and not column.states,
            f"{name} is of no known kind",
        )
    if column.kind == "bins":
        sizes = (
            len(column.cuts) + 1 == len(column.typical) == len(column.states) - column.missing_state
        )
        require(
            sizes and np.isfinite(column.cuts).all() and (np.diff(column.cuts) > 0).all(),
            f"the bins of {name} are wrong",
        )
    return column


def network_to_json(network: Network, numbered: dict[int, tuple[int, Column]]) -> dict[str, Any]:
    """A network. Its columns go by number, and are added to `numbered` if they are new."""
    nodes = []
    for at, column in enumerate(network.columns):
        number, _ = numbered.setdefault(id(column), (len(numbered), column))
        nodes.append(
            {
                "column": number,
                "parents": list(network.parents[at]),
                "table": array_to_json(network.tables[at]),
            }
        )
        if network.statistics is not None:
            nodes[-1]["counts"] = array_to_json(network.statistics[at])
    trace = network.em_trace
    return {
        "nodes": nodes,
        "target": network.target,
        "super_parent": network.super_parent,
        "recipe": network.recipe
        and {key: label_to_json(v) for key, v in network.recipe._asdict().items()},
        "notes": value_to_json(network.notes),
        "em": None
        if trace is None
        else {"trace": value_to_json(trace), "converged": bool(trace.attrs["converged"])},
    }


def check_total_size(networks: list[Any], arrays: list[Any]) -> None:
    """Refuse, before unpacking anything, arrays that are too large together."""
    shapes = (
        node[key]["shape"]
        for network in networks
        for node in network["nodes"]
        for key in ("table", "counts")
        if key in node
    )
    with np.errstate(over="ignore"):
        if (
            sum(
                np.prod(shape, dtype=float)
                for shape in [*shapes, *(array["shape"] for array in arrays)]
            )
            > 3 * MAX_CELLS
        ):
            raise TooLargeError(f"The model's tables pass the limit of {MAX_CELLS:,} cells.")


def numbered_item(items: list[Any], number: Any, what: str) -> Any:
    """The item that a number in the file points to."""
    require(
        type(number) is int and 0 <= number < len(items),
        f"there is no {what} number {shown(number)}",
    )
    return items[number]


def network_from_json(value: Any, all_columns: list[Column]) -> Network:
    """The inverse of `network_to_json`."""
    nodes = expect(value["nodes"], list, "a list of nodes")
    columns = [numbered_item(all_columns, node["column"], "column") for node in nodes]
    names, parents = [column.name for column in columns], [tuple(node["parents"]) for node in nodes]
    require(
        len(set(names)) == len(names) and all(c.kind != "ignored" for c in columns),
        "a network has wrong nodes",
    )
    special = [at for at in (value["target"], value["super_parent"]) if at is not None]
    for at in (at for family in [*parents, special] for at in family):
        require(numbered_item(columns, at, "node").discrete, "a Gaussian node is a parent")
    check_structure(names, parents)
    tables, statistics = [array_from_json(node["table"]) for node in nodes], []
    for column, family, table, node in zip(columns, parents, tables, nodes):
        name, shape = shown(column.name), tuple(columns[at].n_states for at in family)
        require(
            table.shape == (*shape, column.n_states if column.discrete else 2),
            f"the table of {name} is of the wrong shape",
        )
        if column.discrete:
            valid = (
                0 <= table.min() <= table.max() <= 1 + 1e-9
                and np.abs(table.sum(axis=-1) - 1).max() < 1e-9
            )
        else:
            valid = table[..., 1].min() > 0
        require(valid, f"the table of {name} holds no probabilities")
        if "counts" in node:
            counts = array_from_json(node["counts"])
            if column.discrete:
                fits = (
                    counts.ndim == table.ndim
                    and set(np.subtract(counts.shape, table.shape)) <= {0, 1}
                    and counts.min() >= 0
                )
            else:
                fits = counts.shape == (3, *shape)
            require(fits, f"the counts of {name} do not fit its table")
            statistics.append(counts if column.discrete else Moments(*counts))
    require(len(statistics) in (0, len(nodes)), "some nodes have no counts")
    network = Network(
        columns,
        parents,
        tables,
        statistics=statistics or None,
        target=value["target"],
        super_parent=value["super_parent"],
        notes=expect(value_from_json(value["notes"]), nx.DiGraph | None, "a network's notes"),
    )
    network.recipe = None if value["recipe"] is None else Recipe(**value["recipe"])
    if value["em"] is not None:
        network.em_trace = em_trace(
            value_from_json(value["em"]["trace"]), bool(value["em"]["converged"])
        )
    return network
