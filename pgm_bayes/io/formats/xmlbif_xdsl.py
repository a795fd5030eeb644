"""The two XML formats for networks: XMLBIF, and GeNIe's XDSL."""

import re
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import numpy as np

from pgm_bayes.errors import PgmBayesError, listed, shown, warn
from pgm_bayes.io.formats.builder import NetworkBuilder
from pgm_bayes.io.formats.exportable import plain_network
from pgm_bayes.io.formats.safe_names import NOTE, numbers, trimmed, written
from pgm_bayes.io.formats.safe_xml import Element, add, parse_xml, serialise
from pgm_bayes.io.formats.xdsl_plates import definitions
from pgm_bayes.model.checks import checked_table
from pgm_bayes.model.network import Network
from pgm_bayes.model.noisy_or import noisy_max
from pgm_bayes.runtime.arrays import Floats
from pgm_bayes.structures.dags import graph_of

_NOTE = re.compile(rf"\s*{NOTE}\s*=\s*(\S+)\s*")
_LAST_CHECKED_AGRUM = (3, 3)
_DIAGRAM = "node, so this is an influence diagram and no plain Bayesian network"
_REFUSED = {
    "decision": f"a decision {_DIAGRAM}",
    "utility": f"a utility {_DIAGRAM}",
    "mau": f"a utility {_DIAGRAM}",
    "equation": "a continuous equation node",
    "noisyadder": "a noisy-adder node; in GeNIe, change its type to a general chance node",
}


def read_xml(content: bytes) -> Network:
    """Read either format, by its root element."""
    root = parse_xml(content)
    if root.tag == "bif":
        return _read_xmlbif(root.one("network"))
    if root.tag == "network":
        return _read_xmlbif(root)
    if root.tag == "smile":
        return _read_xdsl(root)
    raise PgmBayesError(f"This is neither XMLBIF nor XDSL: it starts with <{root.tag}>.")


def _refusal(element: Element, name: str, kind: str) -> PgmBayesError:
    description = _REFUSED.get(kind, f"of the unknown type {shown(kind)}")
    return element.error(f"{shown(name)} is {description}.")


def _words(element: Element) -> list[str]:
    return element.text.replace(",", " ").split()


def _read_xmlbif(network: Element) -> Network:
    builder = NetworkBuilder()
    for variable in network.all("variable"):
        name = variable.one("name").text.strip()
        kind = variable.attributes.get("type", "nature").lower()
        if kind not in ("nature", "chance", "discrete"):
            raise _refusal(variable, name, kind)
        matches = (_NOTE.fullmatch(entry.text) for entry in variable.all("property"))
        note = next((match[1] for match in matches if match), None)
        states = [state.text.strip() for state in variable.all("outcome", "value")]
        builder.add_node(variable.line, name, states, note)
    for definition in network.all("definition", "probability"):
        table = definition.one("table")
        parents = [given.text.strip() for given in definition.all("given")]
        builder.add_listed(table.line, definition.one("for").text.strip(), parents, _words(table))
    return builder.network()


def _read_xdsl(root: Element) -> Network:
    builder = NetworkBuilder()
    nodes = definitions(root)
    for name, _, node, table in nodes:
        for element in (node, table):
            if element.tag not in ("cpt", "deterministic", "noisymax"):
                raise _refusal(element, node.attribute("id"), element.tag)
        notes = (p.text.strip() for p in node.all("property") if p.attributes.get("id") == NOTE)
        note = next(notes, None) if name == node.attribute("id") else None  # It names no step.
        states = [state.attribute("id") for state in node.all("state")]
        builder.add_node(node.line, name, states, note)
    first_parent_fastest = _has_agrum_order(root)
    for child, parents, _, node in nodes:
        if node.tag == "cpt":
            table = node.one("probabilities")
            builder.add_listed(table.line, child, parents, _words(table), first_parent_fastest)
        elif node.tag == "noisymax":
            builder.add_table(node.line, child, parents, _noisy_max(builder, node, child, parents))
        else:
            results = node.one("resultingstates").text.split()
            builder.add_function(node.line, child, parents, results)
    return builder.network()


def _noisy_max(builder: NetworkBuilder, node: Element, child: str, parents: list[str]) -> Floats:
    """The full table of a noisy-MAX node, whose states GeNIe lists from the highest level down.

    <strengths> lists each parent's states, by number, from the strongest down. <parameters> has a
    row for each of them in that order, and then one for the leak.
    """
    *sizes, n_levels = builder.shape(node.line, child, parents)
    parameters = node.one("parameters")
    values = builder.numbers(
        parameters.line, child, _words(parameters), (sum(sizes) + 1) * n_levels
    )
    rows = np.reshape(values, (-1, n_levels))
    rows = checked_table(child, rows, lambda _: f", on line {parameters.line},")[:, ::-1]
    strengths = [word for element in node.all("strengths") for word in _words(element)]
    causes = []
    start = 0
    for parent, size in zip(parents, sizes):
        states = list(map(str, range(size)))
        order = strengths[start : start + size] if strengths else states
        if sorted(order) != sorted(states):
            raise node.error(
                f"The strengths of {shown(child)} do not list each state of {shown(parent)} once."
            )
        causes.append(rows[start + np.argsort(list(map(int, order)))])
        start += size
    return noisy_max(causes, leak=rows[-1])[..., ::-1]


def _has_agrum_order(root: Element) -> bool:
    """Whether aGrUM wrote the file. It lists a table's first parent fastest, and GeNIe its last."""
    apps = (element.attributes.get("app", "") for element in root.walk() if element.tag == "genie")
    app = next(apps, "")
    if not re.match(r"(?i)(py)?agrum", app):
        return False
    version = tuple(map(int, re.findall(r"[0-9]{1,9}", app)[:2]))
    has_several_parents = any(len(_words(e)) > 1 for e in root.walk() if e.tag == "parents")
    if has_several_parents and not () < version <= _LAST_CHECKED_AGRUM:
        warn(
            f"{shown(app)} wrote this file. Its tables are read in the order of aGrUM 3.3, which "
            "is not GeNIe's. Check a node with two parents, or save the network as BIF."
        )
    return True


def write_xmlbif(model: Any) -> str:
    """Write XMLBIF 0.3, which can hold almost any name as it is."""
    network = plain_network(model, "XMLBIF")
    nodes = written(network, trimmed, trimmed)
    root = ElementTree.Element("BIF", VERSION="0.3")
    body = add(root, "NETWORK")
    add(body, "NAME", "network")
    for name, states, note in nodes:
        variable = add(body, "VARIABLE", TYPE="nature")
        add(variable, "NAME", name)
        for state in states:
            add(variable, "OUTCOME", state)
        if note:
            add(variable, "PROPERTY", f"{NOTE} = {note}")
    for node, family, table in zip(nodes, network.parents, network.tables):
        definition = add(body, "DEFINITION")
        add(definition, "FOR", node.name)
        for parent in family:
            add(definition, "GIVEN", nodes[parent].name)
        add(definition, "TABLE", numbers(table.ravel()))
    return serialise(root)


def write_xdsl(model: Any) -> str:
    """Write XDSL, in which parents must come before their children."""
    network = plain_network(model, "XDSL")
    if constant := [column.name for column in network.columns if column.n_states < 2]:
        warn(f"XDSL asks for two states or more, so GeNIe may refuse {listed(constant)}.")
    nodes = written(network)
    root = ElementTree.Element("smile", version="1.0", id="network", numsamples="10000")
    body = add(root, "nodes")
    for number in nx.lexicographical_topological_sort(graph_of(range(len(nodes)), network.parents)):
        cpt = add(body, "cpt", id=nodes[number].name)
        for state in nodes[number].states:
            add(cpt, "state", id=state)
        if network.parents[number]:
            add(cpt, "parents", " ".join(nodes[parent].name for parent in network.parents[number]))
        add(cpt, "probabilities", numbers(network.tables[number].ravel()))
        if nodes[number].note:
            add(cpt, "property", nodes[number].note, id=NOTE)
    shown_as = add(add(root, "extensions"), "genie", version="1.0", app="pgm_bayes", name="network")
    for number, node in enumerate(nodes):
        box = add(shown_as, "node", id=node.name)
        left, top = 20 + number % 8 * 140, 20 + number // 8 * 90
        add(box, "name", node.name)
        add(box, "interior", color="e5f6f7")
        add(box, "outline", color="000080")
        add(box, "font", color="000000", name="Arial", size="8")
        add(box, "position", f"{left} {top} {left + 100} {top + 40}")
    return serialise(root)
