"""The multinomial node: a bag of words, each drawn from its class's distribution over a vocabulary.

    ln P(document | class) = weight × Σ count of a word × ln P(word | class)

The document's length is taken as given. The node is a leaf whose only parent is the class, so it
reaches the engine as soft evidence on the class, and drops out where it is not observed.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr

from pgm_bayes.data.words import Documents, WordsColumn
from pgm_bayes.runtime.arrays import Floats, log
from pgm_bayes.runtime.caching import cached_property

# The weights that a fit chooses among: 0, and 1/64 to 1 by factors of √2.
WEIGHTS = np.append(0.0, 2.0 ** np.arange(-6, 0.1, 0.5))


class WeightTrial(NamedTuple):
    """How each of `WEIGHTS` has done on held-out documents. More rows add to it."""

    usual: float  # The weight that holds until another does clearly better.
    n_documents: int
    losses: Floats
    # Whether the textbook's model was asked for. It then holds unless no words would do better.
    prefers_textbook: bool = False

    @property
    def weight(self) -> float:
        """The best weight, if it gains what BIC charges for a parameter; or else the usual one."""
        best = int(self.losses.round(8).argmin())
        rival = 0 if self.prefers_textbook else best
        gain = self.losses[np.searchsorted(WEIGHTS, self.usual)] - self.losses[rival]
        is_clear = gain > max(np.log(max(self.n_documents, 1)) / 2, 1.0)
        return float(WEIGHTS[best]) if is_clear else self.usual


@dataclass(frozen=True, eq=False)
class Multinomial:
    """A bag of words under the class. Without a `trial`, its weight is the textbook's 1."""

    column: WordsColumn
    counts: Floats  # (class, word), with the rows' weights as they were given.
    n_rows: float  # The sum of those weights.
    pseudo_count: float  # Added to each count, on their scale.
    trial: WeightTrial | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def weight(self) -> float:
        """The exponent of the likelihood. Below 1, it allows for words that repeat one another."""
        return 1.0 if self.trial is None else self.trial.weight

    @property
    def table(self) -> Floats:
        """P(word | class), as (class, word). A class with no word finds them all alike."""
        table = self.counts + self.pseudo_count
        table[~table.any(axis=1)] = 1.0
        table /= table.sum(axis=1, keepdims=True)
        return table

    @cached_property
    def evidence(self) -> Floats:
        """What one use of a word adds to each class's log joint, as (word, class)."""
        if self.weight == 0:
            return np.zeros(self.counts.shape[::-1])
        logs = log(self.table)
        logs *= self.weight
        return np.ascontiguousarray(logs.T)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        n_classes, n_words = self.counts.shape
        return n_classes * max(n_words - 1, 0)

    @property
    def strengths(self) -> Floats:
        """Each word's part in the log-likelihood that is lost without the arc from the class."""
        total = self.counts.sum()
        apart = np.outer(self.counts.sum(axis=1), self.counts.sum(axis=0) / (total or 1.0))
        return rel_entr(self.counts, apart).sum(axis=0)  # type: ignore[no-any-return]

    def importances(self) -> dict[Hashable, float]:
        """What each column that is read tells of the class, in nats a row, if words were independent."""
        nats = self.weight * self.strengths / self.n_rows
        if self.column.from_text:
            return {self.column.name: min(float(nats.sum()), float(np.log(len(self.counts))))}
        return dict(zip(self.column.vocabulary, nats.tolist()))

    def log_likelihood(self, documents: Documents) -> Floats:
        """As (row, class)."""
        if self.pseudo_count == 0:  # A stored zero times ln 0 would be NaN.
            documents = documents.copy()
            documents.eliminate_zeros()
        return documents @ self.evidence  # type: ignore[no-any-return]


def word_evidence(
    nodes: Iterable[Multinomial], documents: Mapping[Hashable, Documents]
) -> Floats | None:
    """The (row, class) log-likelihood of all the nodes that are observed; None if none is."""
    terms = [
        node.log_likelihood(documents[node.column.name])
        for node in nodes
        if node.column.name in documents
    ]
    return sum(terms[1:], terms[0]) if terms else None
