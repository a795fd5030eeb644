"""Bags of words as JSON values."""

from typing import Any

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.data.words import WordsColumn
from pgm_bayes.errors import shown
from pgm_bayes.io.labels import label_from_json, label_to_json
from pgm_bayes.io.saved.values import array_from_json, array_to_json, expect, require
from pgm_bayes.model.conditionals.multinomial import WEIGHTS, Multinomial, WeightTrial


def vocabulary_to_json(column: WordsColumn) -> dict[str, Any]:
    """The fields that a column of words has beyond any other's."""
    vocabulary = [label_to_json(word) for word in column.vocabulary]
    return {"vocabulary": vocabulary, "from_text": column.from_text}


def words_column_from_json(value: Any) -> WordsColumn:
    """A column of the kind "words"."""
    name = label_from_json(value["name"])
    vocabulary = tuple(map(label_from_json, expect(value["vocabulary"], list, "a vocabulary")))
    from_text = expect(value["from_text"], bool, "from_text")
    is_typed = not from_text or all(isinstance(word, str) for word in vocabulary)
    is_distinct = len(set(vocabulary)) == len(vocabulary)
    require(is_typed and is_distinct, f"the words of {shown(name)} are wrong")
    reason = expect(value["reason"], str, "a reason")
    return WordsColumn(name, reason=reason, vocabulary=vocabulary, from_text=from_text)


def node_to_json(node: Multinomial, column_number: int) -> dict[str, Any]:
    """A multinomial node. Its table follows from its counts."""
    trial = None
    if node.trial is not None:
        trial = node.trial._asdict() | {"losses": array_to_json(node.trial.losses)}
    return {
        "column": column_number,
        "counts": array_to_json(node.counts),
        "n_rows": node.n_rows,
        "pseudo_count": node.pseudo_count,
        "trial": trial,
    }


def node_from_json(value: Any, column: Column, n_classes: int) -> Multinomial:
    """The inverse of `node_to_json`."""
    bag = expect(column, WordsColumn, "the column of a bag of words")
    counts = array_from_json(value["counts"])
    n_rows, pseudo_count = float(value["n_rows"]), float(value["pseudo_count"])
    fits = counts.shape == (n_classes, len(bag.vocabulary))
    require(
        fits and counts.min(initial=0) >= 0 and 0 <= pseudo_count < np.inf and 0 < n_rows < np.inf,
        f"the counts of {shown(bag.name)} do not fit its words",
    )
    trial = None
    if (stored := value["trial"]) is not None:
        losses = array_from_json(stored["losses"])
        prefers_textbook = expect(stored["prefers_textbook"], bool, "prefers_textbook")
        n_documents = int(stored["n_documents"])
        trial = WeightTrial(float(stored["usual"]), n_documents, losses, prefers_textbook)
        is_valid = trial.usual in (0, 1) and trial.n_documents >= 0
        require(
            is_valid and losses.shape == WEIGHTS.shape, f"the weight of {shown(bag.name)} is wrong"
        )
    return Multinomial(bag, counts, n_rows, pseudo_count, trial)
