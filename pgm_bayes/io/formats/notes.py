"""Exact labels from the notes that our writers leave on nodes.

Other programs keep a note while they rename or reorder what it describes. So a noted label is used
only where it is spelled as the file's own name, and never by its position.
"""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from urllib.parse import unquote

import numpy as np

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.io.formats.safe_names import (
    ToText,
    distinct,
    identifier,
    identifier_or_number,
    trimmed,
)
from pgm_bayes.io.labels import labels_from_text


def noted_labels(note: str | None) -> list[Hashable]:
    """A note's name and then its states. Nothing, if there is no readable note."""
    try:
        return labels_from_text(unquote(note)) if note else []
    except PgmBayesError:
        return []


def exact_states(states: Sequence[str], noted: Sequence[Hashable]) -> list[Hashable]:
    """The noted states in the file's order, or the file's own if the two differ."""
    if len(set(noted)) == len(states):
        for originals in zip(*map(_originals, noted)):
            for spell in (identifier_or_number, trimmed):
                texts = distinct(originals, spell, str)
                for key in (str, _members) if any(map(_is_collection, noted)) else (str,):
                    by_text = dict(zip(map(key, texts), noted))
                    if Counter(map(key, states)) == Counter(by_text.keys()):
                        return [by_text[key(state)] for state in states]
    return list(states)


def exact_names(names: Sequence[str], noted: Mapping[str, Hashable]) -> list[Hashable]:
    """Each node's noted name, or the file's own if the two differ or another node has it too."""
    taken = {name.lower() for name in names}
    exact = [
        noted[name] if name in noted and _is_spelling(name, noted[name], taken) else name
        for name in names
    ]
    while len(counts := Counter(exact)) < len(names):
        exact = [label if counts[label] == 1 else name for label, name in zip(exact, names)]
    return exact


def is_printed_as(label: Hashable, text: str, spell: ToText = trimmed) -> bool:
    """Whether a writer that spells labels in this way gives a noted label this text."""
    key = _members if _is_collection(label) else str
    return any(key(trimmed(text)) == key(spell(original)) for original in _originals(label))


def _is_spelling(name: str, label: Hashable, taken: set[str]) -> bool:
    for spell in (identifier, trimmed):
        text = spell(label)
        # The writer numbers a name that clashes with another node's.
        is_numbered = text.lower() in taken and re.fullmatch(rf"{identifier(text)}_\d+_*", name)
        if is_numbered or is_printed_as(label, name, spell):
            return True
    return False


def _originals(label: Hashable) -> list[Hashable]:
    """What a label may have been: a note holds a narrow float as a double, with more digits."""
    return [_with_floats(label, kind) for kind in (float, np.float32, np.float16)]


def _with_floats(label: Hashable, kind: type) -> Hashable:
    if isinstance(label, tuple | frozenset):
        return type(label)(_with_floats(member, kind) for member in label)
    with np.errstate(over="ignore", under="ignore"):
        return kind(label) if type(label) is float and float(kind(label)) == label else label


def _is_collection(label: Hashable) -> bool:
    return isinstance(label, tuple | frozenset)


def _members(text: str) -> str:
    """The words of a printed tuple or set, less what a note loses: types, field names, order."""
    bare = re.sub(r"np[._](?:[a-z]+\d*_?[(_])?|^\w+\(|\w+=", "", text)
    words = re.findall(r"[^\W_]+", bare)
    return " ".join(sorted(words) if "frozenset" in text else words)
