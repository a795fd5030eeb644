"""GeNIe's dynamic networks: which node each definition in the file stands for, at each step.

A node on the plate is repeated. It has one table for the first step, and one more for each order of
its arcs from the past. An anchor is a parent of the first step, and a terminal a child of the last.
"""

from collections.abc import Iterator
from typing import NamedTuple

from pgm_bayes.errors import shown, warn
from pgm_bayes.io.formats.safe_xml import Element
from pgm_bayes.model.unrolling import check_unrolled_size
from pgm_bayes.structures.time import step_name

_PLATE, _ANCHOR, _TERMINAL, _CONSTANT = "plate", "anchor", "terminal", "contemporal"


class Definition(NamedTuple):
    """A node of the network, with the elements that declare its states and hold its table."""

    name: str
    parents: list[str]
    declaration: Element
    table: Element


def definitions(root: Element) -> list[Definition]:
    """The nodes of an XDSL file; unrolled, if it is dynamic."""
    nodes = root.one("nodes").children
    kinds = {node.attribute("id"): node.attributes.get("dynamic", _CONSTANT) for node in nodes}
    if not root.all("dynamic") and _PLATE not in kinds.values():
        return [Definition(node.attribute("id"), _parents(node), node, node) for node in nodes]
    dynamic = root.one("dynamic")
    plate = [node for node in nodes if kinds[node.attribute("id")] == _PLATE]
    n_steps = _count(dynamic, "numslices")
    check_unrolled_size(n_steps, len(plate))
    temporal = _temporal_tables(dynamic, kinds)
    before, after = [], []
    for node in nodes:
        name = node.attribute("id")
        if kinds[name] == _TERMINAL:
            parents = [_at(parent, n_steps - 1, kinds) for parent in _parents(node)]
            after.append(Definition(name, parents, node, node))
        elif kinds[name] in (_ANCHOR, _CONSTANT):
            before.append(Definition(name, _parents(node), node, node))
        elif kinds[name] != _PLATE:
            raise node.error(f"{shown(name)} has the unknown place in time {shown(kinds[name])}.")
    by_node = [_steps(node, temporal[node.attribute("id")], kinds, n_steps) for node in plate]
    return [*before, *(definition for step in zip(*by_node) for definition in step), *after]


def _steps(
    node: Element, by_order: dict[int, Element], kinds: dict[str, str], n_steps: int
) -> Iterator[Definition]:
    """A plate's node at each step. Its own step's parents come first, and then those of the past."""
    name = node.attribute("id")
    for step in range(n_steps):
        orders = sorted(order for order in by_order if order <= step)
        parents = [
            _at(parent, step, kinds)
            for parent in _parents(node)
            if step == 0 or kinds.get(parent) != _ANCHOR
        ]
        parents += [
            step_name(parent, step - order)
            for order in orders
            for parent in _parents(by_order[order])
        ]
        table = by_order[orders[-1]] if orders else node
        yield Definition(step_name(name, step), parents, node, table)


def _temporal_tables(dynamic: Element, kinds: dict[str, str]) -> dict[str, dict[int, Element]]:
    """By node on the plate, and then by order."""
    tables: dict[str, dict[int, Element]] = {name: {} for name in kinds if kinds[name] == _PLATE}
    for element in dynamic.children:
        name, order = element.attribute("id"), _count(element, "order")
        for member in (name, *_parents(element)):
            if member not in tables:
                raise element.error(f"{shown(member)} has an arc in time, but is not on the plate.")
        if order in tables[name]:
            raise element.error(f"{shown(name)} has a second table of order {order}.")
        tables[name][order] = element
    if several := [name for name, by_order in tables.items() if len(by_order) > 1]:
        warn(
            f"{shown(several[0])} has arcs of several orders, and the file does not say how its "
            "table lists them. They are read with the latest step first; compare one such table "
            "with GeNIe's."
        )
    return tables


def _at(name: str, step: int, kinds: dict[str, str]) -> str:
    return step_name(name, step) if kinds.get(name) == _PLATE else name


def _parents(element: Element) -> list[str]:
    return [name for parents in element.all("parents") for name in parents.text.split()]


def _count(element: Element, attribute: str) -> int:
    text = element.attribute(attribute).strip()
    if not (text.isdecimal() and len(text) < 19 and int(text) > 0):
        raise element.error(f"{attribute} must be a whole number above 0, not {shown(text)}.")
    return int(text)
