"""Each word's part in the log-odds.

A word adds the same whatever else the row holds, so its term is also its Shapley value.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from pgm_bayes.classifiers.contract.decisions import FittedState
from pgm_bayes.classifiers.explanation import Explanation, Explanations
from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.data.words import Documents, WordsColumn
from pgm_bayes.model.conditionals.multinomial import Multinomial
from pgm_bayes.runtime.arrays import Floats, Integers

# Over a table, so many words of a bag get a column of their own. The others share one.
MOST_NAMED = 100


class _Terms(NamedTuple):
    """One entry for each word of each row."""

    rows: Integers
    words: Integers
    counts: Floats
    parts: Floats


def word_name(column: WordsColumn, word: int) -> Hashable:
    """A word as explanations name it: "message: win", or else the column that counts it."""
    return (
        f"{column.name}: {column.vocabulary[word]}" if column.from_text else column.vocabulary[word]
    )


def _cells(documents: Documents) -> "scipy.sparse.coo_array":
    cells = scipy.sparse.coo_array(documents, dtype=float, copy=True)
    cells.sum_duplicates()
    cells.eliminate_zeros()
    return cells


def word_factors(node: Multinomial, row: Encoded, target: Hashable) -> tuple[list[str], Floats]:
    """The factors that one row's words bring to the joint: their names, and (word, class) values."""
    cells = _cells(row.documents[node.column.name])
    names = [
        f"P({word_name(node.column, word)} | {target})" + ("" if power == 1 else f"^{power:.3g}")
        for word, power in zip(cells.col.tolist(), node.weight * cells.data)
    ]
    return names, np.exp(cells.data[:, None] * node.evidence[cells.col])


def _terms(
    state: FittedState,
    node: Multinomial,
    documents: Documents,
    labels: Sequence[Hashable],
    rivals: Sequence[Hashable],
) -> _Terms:
    cells = _cells(documents)
    code_of = state.schema.used[0].code_of
    evidence = []
    for classes in (labels, rivals):
        codes = np.array([code_of.get(label, -1) for label in classes], int)[cells.row]
        # A class that no row had is ruled out by its prior, and not by any word.
        evidence.append(np.where(codes < 0, np.nan, node.evidence[cells.col, codes]))
    with np.errstate(invalid="ignore"):  # With alpha=0, a word may rule out both classes.
        parts = cells.data * (evidence[0] - evidence[1])
    return _Terms(cells.row, cells.col, cells.data, np.where(np.isnan(parts), 0.0, parts))


def with_words_of_row(why: Explanation, state: FittedState, row: Encoded) -> Explanation:
    """The explanation with a contribution for each known word, whose value is its count."""
    if not state.mixture.words:
        return why
    names = why.contributions.index.tolist()
    parts, values = why.contributions.tolist(), why.values.tolist()
    for node in state.mixture.words:
        terms = _terms(state, node, row.documents[node.column.name], [why.label], [why.against])
        names += [word_name(node.column, word) for word in terms.words.tolist()]
        parts += terms.parts.tolist()
        values += [int(count) if count.is_integer() else count for count in terms.counts.tolist()]
    order = np.argsort(-np.abs(parts), kind="stable")
    index = label_index(names, "attribute")
    errors = why.standard_errors
    if errors is not None:
        padded = np.pad(errors.to_numpy(), (0, len(names) - len(errors)))
        errors = pd.Series(padded, index, name=errors.name).iloc[order]
    return replace(
        why,
        contributions=pd.Series(parts, index, float, "contribution").iloc[order],
        values=pd.Series(values, index, object, "value").iloc[order],
        standard_errors=errors,
    )


def with_words_of_rows(why: Explanations, state: FittedState, rows: Encoded) -> Explanations:
    """The explanations with a column for each of the words that matter most, and one for the rest."""
    if not state.mixture.words:
        return why
    labels, rivals = why.rows["label"].tolist(), why.rows["against"].tolist()
    names = why.contributions.columns.tolist()
    blocks = []
    for node in state.mixture.words:
        terms = _terms(state, node, rows.documents[node.column.name], labels, rivals)
        used, word_of_term = np.unique(terms.words, return_inverse=True)
        by_importance = np.argsort(-np.bincount(word_of_term, np.abs(terms.parts)), kind="stable")
        names += [word_name(node.column, word) for word in used[by_importance[:MOST_NAMED]]]
        if len(used) > MOST_NAMED:
            names.append(f"{node.column.name}: ({len(used) - MOST_NAMED:,} others)")
        cells = terms.rows, np.minimum(np.argsort(by_importance), MOST_NAMED)[word_of_term]
        block = np.full((rows.n_rows, min(len(used), MOST_NAMED + 1)), np.nan)
        block[cells] = 0.0
        np.add.at(block, cells, terms.parts)
        blocks.append(block)
    of_words = np.hstack(blocks)
    index, columns = why.contributions.index, label_index(names, "attribute")
    no_errors = np.where(np.isnan(of_words), np.nan, 0.0)
    return replace(
        why,
        contributions=pd.DataFrame(np.hstack([why.contributions, of_words]), index, columns),
        standard_errors=pd.DataFrame(np.hstack([why.standard_errors, no_errors]), index, columns),
    )
