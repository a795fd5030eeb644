"""The Bayesian Interchange Format, version 0.15."""

import itertools
import math
import re
from typing import Any

import numpy as np

from pgm_bayes.errors import listed, shown
from pgm_bayes.io.encodings import decode
from pgm_bayes.io.formats.builder import NetworkBuilder
from pgm_bayes.io.formats.exportable import plain_network
from pgm_bayes.io.formats.safe_names import NOTE, numbers, written
from pgm_bayes.io.formats.tokens import Tokens, unquoted
from pgm_bayes.model.network import Network

# Commas are optional, so they count as white space. A property runs to its semicolon.
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:[^"\\\n]|\\.)*+"|[{}()|;]"""
    r"""|property[ \t]++(?![{|),])(?:"[^"\n]*+"|[^;{}\n])*+;|(?:[^\s,{}()|;"/]++|/(?![/*]))++|")""",
    re.DOTALL,
)
_NOTE = re.compile(r'pgm_bayes\W+?([\w%.~-]+)"?\s*;')
_PUNCTUATION = frozenset('{}()|;"')


def read_bif(content: bytes) -> Network:
    """Read a network. Blocks may come in any order, and the format allows any text between them."""
    tokens = Tokens(decode(content), _TOKEN)
    builder = NetworkBuilder(tokens.line)
    table_starts = []
    while tokens.peek():
        keyword = tokens.take()
        if keyword == "variable" and "{" in tokens.items[tokens.place : tokens.place + 4]:
            _variable(tokens, builder)
        elif keyword == "probability" and tokens.peek() == "(":
            table_starts.append(tokens.place)
            tokens.until("}")
    for start in table_starts:
        tokens.place = start
        _probability(tokens, builder)
    return builder.network()


def _names(tokens: Tokens, words: list[str]) -> list[str]:
    if stray := _PUNCTUATION.intersection(words):
        raise tokens.error(f"Expected names, but found {listed(sorted(stray))}.")
    return [unquoted(word) for word in words]


def _variable(tokens: Tokens, builder: NetworkBuilder) -> None:
    place = tokens.place
    note = None
    states: list[str] = []
    name = " ".join(_names(tokens, tokens.until("{")))
    while (word := tokens.take()) != "}":
        if word == "type":
            kind = re.fullmatch(r"discrete\[([0-9]{1,18})\]", "".join(tokens.until("{")))
            if not kind:
                raise tokens.error(f"{shown(name)} is not of type discrete [n], the only one read.")
            states = _names(tokens, tokens.until("}"))
            if len(states) != int(kind[1]):
                raise tokens.error(
                    f"{shown(name)} declares {kind[1]} states and lists {len(states)}. "
                    "A name with a space needs quotes."
                )
        elif word.startswith("property"):
            match = _NOTE.search(_property(tokens, word))
            note = match[1] if match else note
        elif word != ";":
            raise tokens.error(f"Expected type or property, but found {shown(word)}.")
    builder.add_node(place, name, states, note)


def _property(tokens: Tokens, word: str) -> str:
    return word if word.endswith(";") else " ".join([*tokens.until(";"), ";"])


def _probability(tokens: Tokens, builder: NetworkBuilder) -> None:
    place = tokens.place
    tokens.expect("(")
    child, *parents = _names(tokens, [word for word in tokens.until(")") if word != "|"]) or [""]
    tokens.expect("{")
    shape = builder.shape(place, child, parents)
    n_rows = math.prod(shape[:-1])
    table = np.zeros((n_rows, shape[-1]))
    # Each row's place in the file: negative if it came from a whole table, and 0 if not yet given.
    places = np.zeros(n_rows, int)
    default = None
    while (word := tokens.take()) != "}":
        row_place = tokens.place - 1
        if word == "(":
            setting = _names(tokens, tokens.until(")"))
            if len(setting) != len(parents):
                raise tokens.error(
                    f"A row of {shown(child)} needs a state of each of its {len(parents)} parents."
                )
            row = 0
            for parent, state, n_states in zip(parents, setting, shape):
                row = row * n_states + builder.code(row_place, parent, state)
            if places[row] > 0:
                raise tokens.error(f"The table of {shown(child)} has this row twice.")
            table[row] = builder.numbers(row_place, child, tokens.until(";"), shape[-1])
            places[row] = row_place
        elif word == "table":  # The child runs slowest. Rows given by name take precedence.
            values = builder.numbers(row_place, child, tokens.until(";"), table.size)
            unnamed = places <= 0
            table[unnamed] = np.reshape(values, (-1, n_rows)).T[unnamed]
            places[unnamed] = -row_place
        elif word == "default":
            default = builder.numbers(row_place, child, tokens.until(";"), shape[-1]), row_place
        elif word.startswith("property"):
            _property(tokens, word)
        elif word != ";":
            raise tokens.error(f"Expected a row, table or default, but found {shown(word)}.")
    if default:
        table[places == 0], places[places == 0] = default
    if not places.all():
        codes = np.unravel_index(int(np.abs(places).argmin()), shape[:-1]) if parents else ()
        absent = listed(builder.columns[p].states[code] for p, code in zip(parents, codes))
        raise builder.error(place, f"The table of {shown(child)} lacks the row ({absent}).")
    builder.add_table(np.abs(places), child, parents, table.reshape(shape))


def write_bif(model: Any) -> str:
    """Write a network with one line for each setting of a node's parents."""
    network = plain_network(model, "BIF")
    nodes = written(network)
    lines = ["network unknown {", "}"]
    for name, states, note in nodes:
        lines.append(f"variable {name} {{")
        lines.append(f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};")
        if note:
            lines.append(f'  property {NOTE} = "{note}";')
        lines.append("}")
    for node, family, table in zip(nodes, network.parents, network.tables):
        parents = [nodes[parent] for parent in family]
        given = f" | {', '.join(parent.name for parent in parents)}" if parents else ""
        lines.append(f"probability ( {node.name}{given} ) {{")
        settings = itertools.product(*(parent.states for parent in parents))
        for setting, row in zip(settings, table.reshape(-1, table.shape[-1])):
            start = f"({', '.join(setting)})" if parents else "table"
            lines.append(f"  {start} {numbers(row, ', ')};")
        lines.append("}")
    return "\n".join([*lines, ""])
