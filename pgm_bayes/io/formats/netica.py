"""Netica's DNET language, for chance nodes that have states and tables."""

import itertools
import math
import re
from typing import NamedTuple

import numpy as np

from pgm_bayes.data.cells.detection import MAX_STATES
from pgm_bayes.errors import PgmBayesError, listed, shown, warn
from pgm_bayes.io.encodings import decode
from pgm_bayes.io.formats.builder import NetworkBuilder
from pgm_bayes.io.formats.tokens import Tokens, unquoted
from pgm_bayes.model.network import Network

# Commas count as white space. A backslash continues a string on the next line.
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:[^"\\]|\\.)*+"|[{}();=]|(?:[^\s,{}();="/]++|/(?![/*]))++|")""",
    re.DOTALL,
)
_REFUSED = {
    "DECISION": "a decision node, so this is an influence diagram",
    "UTILITY": "a utility node, so this is an influence diagram",
    "DISCONNECTED": "a disconnected link, so this is only a fragment of a network",
}


class Node(NamedTuple):
    """A node's place in the file, and the words of each field, without quotes or parentheses."""

    name: str
    place: int
    fields: dict[str, list[str]]

    def words(self, field: str) -> list[str]:
        """A field's words; none if it is absent."""
        return self.fields.get(field, [])

    @property
    def kind(self) -> str:
        """NATURE for a chance node; or CONSTANT, DECISION and so on."""
        return "".join(self.words("kind")).upper() or "NATURE"

    @property
    def is_continuous(self) -> bool:
        """Whether its `levels` are the edges of its states, and not their values."""
        return "".join(self.words("discrete")).upper() == "FALSE"


def read_dne(content: bytes) -> Network:
    """Read a file's first network. Constants, which only titles and equations use, are left out."""
    tokens = Tokens(decode(content), _TOKEN)
    nodes = [node for node in _nodes(tokens) if node.kind != "CONSTANT"]
    builder = NetworkBuilder(tokens.line)
    for node in nodes:
        if node.kind != "NATURE":
            description = _REFUSED.get(node.kind, f"of the kind {shown(node.kind)}")
            message = f"{shown(node.name)} is {description}. Only chance nodes are read."
            raise builder.error(node.place, message)
        if any(word.strip("0.") for word in node.words("delays")):
            raise builder.error(
                node.place, "This is a dynamic network. In Netica, expand it first."
            )
    for node in nodes:
        builder.add_node(node.place, node.name, _states(node, builder))
    for node in nodes:
        _add_table(node, builder)
    network = builder.network()
    if bare := [node.name for node in nodes if not node.words("probs") + node.words("functable")]:
        warn(f"The file has no table for {listed(bare)}, whose states are taken as equally likely.")
    return network


def _nodes(tokens: Tokens) -> list[Node]:
    if "bnet" not in tokens.items:
        raise PgmBayesError("This is no Netica network: it has no bnet.")
    tokens.until("bnet")
    tokens.until("{")
    nodes = []
    templates: dict[str, Node] = {}
    while (word := tokens.take()) != "}":
        if word == "define" and tokens.peek() == "node":
            tokens.take()
            template = _node(tokens, templates)
            templates[template.name] = template
        elif word == "node":
            nodes.append(_node(tokens, templates))
        elif word != ";":
            _statement(tokens)
    return nodes


def _node(tokens: Tokens, templates: dict[str, Node]) -> Node:
    """A node, with the fields of any templates that are named after it."""
    place = tokens.place
    name = tokens.take()
    fields: dict[str, list[str]] = {}
    for base in tokens.until("{"):
        if base in templates:
            fields |= templates[base].fields
        elif base not in ("(", ")"):
            raise tokens.error(
                f"Expected '{{' after the node {shown(name)}, but found {shown(base)}.", place
            )
    while (field := tokens.take()) != "}":
        if field == ";":
            continue
        words = _statement(tokens)
        if words[:1] == ["="]:
            fields[field.lower()] = [unquoted(word) for word in words[1:] if word not in ("(", ")")]
    return Node(name, place, fields)


def _statement(tokens: Tokens) -> list[str]:
    """The tokens up to the semicolon or the block that ends a statement. A block is skipped."""
    words: list[str] = []
    while (word := tokens.take()) not in (";", "{"):
        if word == "}" or (word == "=" and words):
            raise tokens.error(f"A semicolon is missing before {shown(word)}.")
        words.append(word)
    depth = 1 if word == "{" else 0
    while depth:
        depth += {"{": 1, "}": -1}.get(tokens.take(), 0)
    return words


def _states(node: Node, builder: NetworkBuilder) -> list[str]:
    """The states' names; or else their titles, intervals, values or numbers."""
    if node.words("states"):
        return node.words("states")
    unnamed = node.words("levels")
    if node.is_continuous:
        unnamed = [f"{low} - {high}" for low, high in itertools.pairwise(unnamed)]
    elif not unnamed and re.fullmatch("[0-9]{1,9}", count := "".join(node.words("numstates"))):
        unnamed = list(map(str, range(min(int(count), MAX_STATES + 1))))
    titles = node.words("statetitles")
    if titles and all(titles) and len(set(titles)) == len(unnamed or titles):
        return titles
    if not unnamed:
        message = f"{shown(node.name)} has no states. If it is continuous, discretize it in Netica."
        raise builder.error(node.place, message)
    return unnamed


def _add_table(node: Node, builder: NetworkBuilder) -> None:
    name, place, _ = node
    parents = node.words("parents")
    shape = builder.shape(place, name, parents)
    if probabilities := node.words("probs"):
        # A row that cannot occur may hold anything.
        words = [repr(1 / shape[-1]) if word == "@imposs" else word for word in probabilities]
        builder.add_listed(place, name, parents, words)
    elif results := node.words("functable"):
        states = {
            result: _resulting_state(node, result, builder) for result in dict.fromkeys(results)
        }
        builder.add_function(place, name, parents, [states[result] for result in results])
    elif node.words("equation"):
        message = f"The table of {shown(name)} is an equation. Have Netica convert it to a table."
        raise builder.error(place, message)
    else:
        builder.add_table(place, name, parents, np.full(shape, 1 / shape[-1]))


def _resulting_state(node: Node, result: str, builder: NetworkBuilder) -> str:
    """The state that a function's result gives by name, by number (#0) or by value."""
    states = list(map(str, builder.columns[node.name].states))
    if result in states or result == "@imposs":
        return result if result in states else states[0]
    if re.fullmatch("#[0-9]{1,9}", result) and int(result[1:]) < len(states):
        return states[int(result[1:])]
    value = _number(result)
    levels = list(map(_number, node.words("levels")))
    if not node.is_continuous:
        return dict(zip(levels, states)).get(value, result)
    # An interval holds its lower edge, and the highest its upper edge too.
    intervals = sorted(zip(map(sorted, itertools.pairwise(levels)), states), reverse=True)
    return next((state for (low, high), state in intervals if low <= value <= high), result)


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return math.nan
