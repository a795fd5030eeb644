"""Names that every program can read, with a note that restores the exact labels."""

import re
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple
from urllib.parse import quote

from pgm_bayes.io.formats.safe_xml import xml_text
from pgm_bayes.io.labels import label_from_json, label_to_json, labels_to_text
from pgm_bayes.model.network import Network

ToText = Callable[[Hashable], str]
NOTE = "pgm_bayes"
_RESERVED = re.compile(
    "network|variable|probability|property|table|default|type|discrete|"  # BIF's keywords.
    "net|node|potential|data|states|class|continuous|decision|utility|label|position"  # NET's.
)


class Written(NamedTuple):
    """A node as a file names it. The note is empty where nothing was changed."""

    name: str
    states: list[str]
    note: str


def identifier(label: Hashable) -> str:
    """ASCII letters, digits and underscores, from a letter on."""
    text = re.sub(r"[^\x00-\x7f]", lambda match: f"u{ord(match[0]):04X}", str(label))
    text = re.sub(r"\W", "_", text)
    if not text[:1].isalpha():
        return f"x{text}"
    return f"{text}_" if _RESERVED.fullmatch(text) else text


def identifier_or_number(label: Hashable) -> str:
    """`identifier`, but a plain whole number stays as it is."""
    return str(label) if re.fullmatch("0|[1-9][0-9]{0,8}", str(label)) else identifier(label)


def trimmed(label: Hashable) -> str:
    """Text that XML holds, with single spaces and none at the ends."""
    return " ".join(xml_text(label).split()) or "_"


def written(
    network: Network, node_text: ToText = identifier, state_text: ToText = identifier_or_number
) -> list[Written]:
    """Each node's name and states in a file."""
    nodes = []
    # pgmpy takes node names that differ only in case for one.
    for name, column in zip(distinct(network.nodes, node_text, str.lower), network.columns):
        states = distinct(column.states, state_text, str)
        labels = [column.name, *column.states]
        note = "" if [name, *states] == labels else quote(labels_to_text(labels), safe="")
        nodes.append(Written(name, states, note))
    return nodes


def numbers(values: Iterable[float], separator: str = " ") -> str:
    """Probabilities in the shortest form that reads back exactly."""
    return separator.join(repr(float(value)) for value in values)


def distinct(labels: Iterable[Hashable], text_of: ToText, key: Callable[[str], str]) -> list[str]:
    """A different text per label. In a clash, a label that needed no change keeps its text."""
    # A tuple is spelled as its note restores it, so that a reader can check one against the other.
    labels = [label_from_json(label_to_json(x)) if isinstance(x, tuple) else x for x in labels]
    texts = [text_of(label) for label in labels]
    taken = set()
    for position in sorted(
        range(len(labels)), key=lambda position: texts[position] != labels[position]
    ):
        if key(texts[position]) in taken:
            texts[position] = f"{identifier(texts[position])}_{position}"
            while key(texts[position]) in taken:
                texts[position] += "_"
        taken.add(key(texts[position]))
    return texts
