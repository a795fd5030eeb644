"""How much each attribute tells about the class, by the model alone."""

import collections
from collections.abc import Hashable, Iterator

import numpy as np
from scipy.special import rel_entr

from pgm_bayes.classifiers.contract.contributions import leaf_logs
from pgm_bayes.classifiers.contract.decisions import FittedState
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.model.class_joint import class_joint
from pgm_bayes.model.core import Core
from pgm_bayes.model.questions.sampled import drawn_cells
from pgm_bayes.runtime.arrays import Floats, log, softmax
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import row_blocks

# The rows that are drawn, over all networks; and the fewest for one.
_ROWS, _FEWEST_ROWS = 1000, 50
_BATCH_CELLS = 2**22


def importances(state: FittedState) -> Floats:
    """For each column of X, the mean of I(class; it) and I(class; it | the rest), in nats.

    The first credits a column that others repeat, and the second one that tells only beside others.
    Each network is asked on rows drawn from it, and counts by its weight.
    """
    mixture = state.mixture
    rng = np.random.default_rng(0)
    totals: dict[Hashable, float] = collections.defaultdict(float)
    members = list(zip(mixture.networks, mixture.weights))
    for network, weight in progress(members, "Importances", len(members)):
        core = network.core
        source = core if network.stand_in is None else network.stand_in.core
        n_rows = max(round(_ROWS * weight), _FEWEST_ROWS)
        cells = drawn_cells(source, None, n_rows, rng)
        arrays = tuple(
            cells.codes[node].astype(np.int32) if column.discrete else cells.values[node]
            for node, column in enumerate(core.columns)
        )
        rows = Encoded(tuple(core.columns), arrays, n_rows)
        prior = class_joint(core, Encoded((), (), 1), 1, is_sample=True).relative
        whole = core.log_joint(rows, 0).relative
        for node, alone, without in _answers(core, rows, whole):
            information = (_divergence(alone, prior) + _divergence(whole, without)) / 2
            totals[core.columns[node].name] += weight * information
    for words in mixture.words:
        totals.update(words.importances())
    exponents = mixture.exponents or {}
    return np.array([totals[name] * exponents.get(name, 1.0) for name in state.inputs])


def _answers(core: Core, rows: Encoded, whole: Floats) -> Iterator[tuple[int, Floats, Floats]]:
    """Each attribute, with the rows' log joints from it alone, and from all but it."""
    attributes = [node for node, column in enumerate(core.columns) if node and not column.hidden]
    is_star = all(family == (0,) for family in core.parents[1:])
    if is_star and np.isfinite(whole).all():
        for node in attributes:
            logs = leaf_logs(core.columns[node], core.tables[node], rows.arrays[node])
            yield node, log(core.tables[0])[:, None] + logs, whole - logs
        return
    per_block = max(1, _BATCH_CELLS // (2 * rows.n_rows * len(core.columns)))
    for block in row_blocks(len(attributes), per_block):
        nodes = np.array(attributes[block])
        arrays = []
        for node, (column, values) in enumerate(zip(rows.columns, rows.arrays)):
            is_kept = np.array([nodes == node, nodes != node]) & (node in attributes)
            arrays.append(np.where(is_kept[..., None], values, column.hole).ravel())
        variants = Encoded(rows.columns, tuple(arrays), len(arrays[0]))
        logs = class_joint(core, variants, None, is_sample=True).relative
        alone, without = np.moveaxis(logs.reshape(len(logs), 2, len(nodes), -1), 0, 2)
        yield from zip(nodes.tolist(), alone, without)


def _divergence(first: Floats, second: Floats) -> float:
    """The mean Kullback-Leibler divergence of two (class, row) log joints' posteriors."""
    divergences = rel_entr(softmax(first.copy()), softmax(second.copy()).clip(1e-300))
    return max(float(divergences.sum(axis=0).mean()), 0.0)
