"""How much a bag of words should count beside the other attributes, judged by leave-one-out.

A text's words repeat one another, and rare ones look telling by chance. Either way the product of
their probabilities is too sure, and a long text would outvote every other column.
"""

import numpy as np
import scipy
from scipy.special import log_softmax

from pgm_bayes.data.words import Documents
from pgm_bayes.learning.folds import HeldOutLabels
from pgm_bayes.model.conditionals.multinomial import WEIGHTS, Multinomial, WeightTrial
from pgm_bayes.runtime.arrays import Floats, Integers

# No one row costs more than this, so a wrong label cannot decide.
_LOWEST_LOG = np.log(1e-15)
# With alpha=0, a held-out word would rule classes out whatever the weight.
_LEAST_PSEUDO_COUNT = 1e-10
# What is left of a count after rounding, as a share of it.
_ROUNDING = 1e-9


def tried_weights(
    node: Multinomial, documents: Documents, labels: HeldOutLabels, others: Floats
) -> tuple[WeightTrial, Floats]:
    """Add some rows, which the node has counted, to its trial. Gives their held-out evidence too.

    `others` is the rows' log joint without these words; it and the evidence are (class, row). The
    copies of a document are held out together and count once, so a weight of 2 is as two rows.
    """
    assert node.trial is not None
    first_copy, copy_of = _copies(documents)
    copies = np.zeros((len(node.counts), len(first_copy)))
    np.add.at(copies, (labels.classes, copy_of), labels.weights)
    evidence = _held_out_evidence(node, documents[first_copy], copies)[:, copy_of]

    weights = labels.weights * (np.diff(documents.indptr) > 0)
    n_documents = len(np.unique(copy_of[weights > 0]))
    weights *= n_documents / (weights.sum() or 1.0)
    losses = np.empty(len(WEIGHTS))
    for number, weight in enumerate(WEIGHTS):
        logs = labels.of_true_class(log_softmax(others + weight * evidence, axis=0))
        losses[number] = -weights @ np.maximum(logs, _LOWEST_LOG)
    n_documents += node.trial.n_documents
    return node.trial._replace(n_documents=n_documents, losses=node.trial.losses + losses), evidence


def _copies(documents: Documents) -> tuple[Integers, Integers]:
    """The first row of each distinct document, and each row's place among those."""
    fingerprints = documents @ np.random.default_rng(0).random(documents.shape[1])
    _, first_copy, copy_of = np.unique(fingerprints, return_index=True, return_inverse=True)
    return first_copy, copy_of


def _held_out_evidence(node: Multinomial, documents: Documents, copies: Floats) -> Floats:
    """ln P(document | class) from the counts of all other documents, as (class, document).

    `copies` has the weight with which each class has counted each document.
    """
    n_documents = documents.shape[0]
    cells = scipy.sparse.coo_array(documents)
    document, word, count = cells.row, cells.col, cells.data
    lengths = np.bincount(document, count, n_documents)
    # A word of no other document would be unknown, and so passed over.
    totals = node.counts.sum(axis=0)[word]
    is_known = totals - copies.sum(axis=0)[document] * count > _ROUNDING * totals
    n_words = node.counts.shape[1] - np.bincount(document[~is_known], minlength=n_documents)
    document, word, count = document[is_known], word[is_known], count[is_known]
    n_known = np.bincount(document, count, n_documents)

    pseudo_count = max(node.pseudo_count, _LEAST_PSEUDO_COUNT)
    evidence = np.empty(copies.shape)
    for label, (counts, own_copies) in enumerate(zip(node.counts, copies)):
        of_word = np.maximum(counts[word] - own_copies[document] * count, 0) + pseudo_count
        of_all = np.maximum(counts.sum() - own_copies * lengths, 0)
        of_all += pseudo_count * np.maximum(n_words, 1)
        evidence[label] = np.bincount(document, count * np.log(of_word), n_documents)
        evidence[label] -= n_known * np.log(of_all)
    return evidence
