"""Columns whose labels have too few rows to condition on."""

import numpy as np

from pgm_bayes.counting.counter import Counter

MANY_LABELS = 20
# As a parent, a label's rows are split among the classes, and each part fills a row of a table.
ROWS_PER_LABEL_AND_CLASS = 15


def thin_columns(counter: Counter) -> list[int]:
    """A classifier's attributes with many labels, of which most are rare.

    Mutual information grows with the number of labels, so such a column attracts arcs by chance.
    The tables of its children are then mostly the prior.
    """
    wide = [
        node
        for node, column in enumerate(counter.columns)
        if node and column.kind == "categorical" and column.n_states > MANY_LABELS
    ]
    if not wide:
        return []
    seen = {}
    for node, counts in zip([0, *wide], counter.count([(node,) for node in [0, *wide]])):
        column = counter.columns[node]
        by_label = counts[: column.n_states - column.missing_state]
        seen[node] = by_label[by_label > 0]
    enough = ROWS_PER_LABEL_AND_CLASS * len(seen[0])
    return [
        node for node in wide if len(seen[node]) > MANY_LABELS and np.median(seen[node]) < enough
    ]
