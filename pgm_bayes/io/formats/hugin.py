"""Hugin's NET language, for discrete chance nodes."""

import itertools
import re
from typing import Any, NamedTuple

import numpy as np

from pgm_bayes.errors import shown
from pgm_bayes.io.encodings import decode
from pgm_bayes.io.formats.builder import NetworkBuilder
from pgm_bayes.io.formats.exportable import plain_network
from pgm_bayes.io.formats.safe_names import NOTE, numbers, written
from pgm_bayes.io.formats.tokens import Tokens, unquoted
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array

_TOKEN = re.compile(r'%[^\n]*|("(?:[^"\\\n]|\\.)*+"|[{}()|;=]|[^\s,{}()|;="%]++|")')
_REFUSED = {
    "continuous": "a continuous node",
    "decision": "a decision node, so this is an influence diagram",
    "utility": "a utility node, so this is an influence diagram",
    "function": "a function node",
    "instance": "an instance of another network",
    "temporal": "a temporal clone, so this is a dynamic network",
}


class Value(NamedTuple):
    """An attribute's value: its place in the file, and its words without quotes or parentheses."""

    place: int
    words: list[str]


def read_net(content: bytes) -> Network:
    """Read a network, or a class that has no instances."""
    tokens = Tokens(decode(content), _TOKEN)
    builder = NetworkBuilder(tokens.line)
    potentials = []
    in_class = False
    while tokens.peek() or in_class:
        word = tokens.take()
        place = tokens.place
        if tokens.peek() == "=":  # An attribute of the class.
            tokens.until(";")
        elif word in _REFUSED:
            name = tokens.take()
            name = tokens.take() if name in ("node", "decision", "function") else name
            raise tokens.error(
                f"{shown(name)} is {_REFUSED[word]}. Only discrete chance nodes are read."
            )
        elif word == "net":
            _attributes(tokens)
        elif word == "class" and not in_class:
            tokens.until("{")
            in_class = True
        elif word == "}" and in_class:
            in_class = False
        elif word == "node":
            name = tokens.take()
            attributes = _attributes(tokens)
            builder.add_node(
                place, name, _states(attributes), next(iter(_words(attributes, NOTE)), None)
            )
        elif word == "potential":
            tokens.expect("(")
            family = [name for name in tokens.until(")") if name != "|"] or [""]
            potentials.append((place, family, _attributes(tokens)))
        elif word not in ("discrete", ";"):
            raise tokens.error(f"Expected net, node or potential, but found {shown(word)}.")
    for place, (child, *parents), attributes in potentials:
        if "data" in attributes:
            builder.add_listed(attributes["data"].place, child, parents, attributes["data"].words)
        elif "model_data" in attributes:
            message = f"The table of {shown(child)} is a formula. Have Hugin generate it."
            raise tokens.error(message, place)
        else:  # The language's default.
            shape = builder.shape(place, child, parents)
            builder.add_table(place, child, parents, np.full(shape, 1 / shape[-1]))
    return builder.network()


def _attributes(tokens: Tokens) -> dict[str, Value]:
    tokens.expect("{")
    attributes = {}
    while (name := tokens.take()) != "}":
        if name != ";":
            tokens.expect("=")
            place = tokens.place
            words = tokens.until(";")
            if "}" in words:
                raise tokens.error(f"The value of {shown(name)} has no semicolon.", place)
            attributes[name] = Value(
                place, [unquoted(word) for word in words if word not in ("(", ")")]
            )
    return attributes


def _words(attributes: dict[str, Value], name: str) -> list[str]:
    return attributes[name].words if name in attributes else []


def _states(attributes: dict[str, Value]) -> list[str]:
    """Numbered and interval nodes leave their labels empty, and list values instead."""
    labels, values = _words(attributes, "states"), _words(attributes, "state_values")
    if any(labels):
        return labels
    if len(values) == len(labels) + 1:
        return [f"{low} - {high}" for low, high in itertools.pairwise(values)]
    return values if len(values) == len(labels) else [str(code) for code in range(len(labels))]


def write_net(model: Any) -> str:
    """Write a network."""
    network = plain_network(model, "NET")
    nodes = written(network)
    lines = ["net", "{", "}"]
    for name, states, note in nodes:
        quoted = " ".join(f'"{state}"' for state in states)
        lines += [f"node {name}", "{", f"  states = ( {quoted} );"]
        if note:
            lines.append(f'  {NOTE} = "{note}";')
        lines.append("}")
    for node, family, table in zip(nodes, network.parents, network.tables):
        given = f" | {' '.join(nodes[at].name for at in family)}" if family else ""
        lines += [f"potential ( {node.name}{given} )", "{", f"  data = {_nested(table)};", "}"]
    return "\n".join([*lines, ""])


def _nested(table: Array) -> str:
    return "(" + (numbers(table) if table.ndim == 1 else "\n    ".join(map(_nested, table))) + ")"
