"""How much each attribute tells about the class, by the model alone."""

import collections
from collections.abc import Hashable, Iterator

import numpy as np
from scipy.special import rel_entr

from pgm_bayes.classifiers.contract.contributions import leaf_logs
from pgm_bayes.classifiers.contract.decisions import FittedState
from pgm_bayes.data.column import Column
from pgm_bayes.data.tables.encoded import Encoded
from pgm_bayes.model.class_joint import class_joint
from pgm_bayes.model.core import Core
from pgm_bayes.model.pools import Boosted
from pgm_bayes.model.questions.sampled import drawn_cells
from pgm_bayes.runtime.arrays import Flags, Floats, log, softmax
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
        answers = _answers(core, rows, whole)
        if network is mixture.networks[0] and (boosted := mixture.pool.boosting) is not None:
            whole, answers = _with_boosted_tables(boosted, rows, whole, answers)
        for node, alone, without in answers:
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


def _with_boosted_tables(
    boosted: Boosted, rows: Encoded, whole: Floats, answers: Iterator[tuple[int, Floats, Floats]]
) -> tuple[Floats, Iterator[tuple[int, Floats, Floats]]]:
    """The same for the product of a star and its tables. A bin stands for its typical number."""
    tables = boosted.tables
    columns, arrays = [], []
    for ranking in tables.rankings:
        if ranking.cuts is not None:
            binned = rows.columns[ranking.node]
            columns.append(Column(binned.name, "gaussian"))
            arrays.append(np.append(binned.typical, np.nan)[rows.arrays[ranking.node]])
    ranks = tables.ranks(Encoded(tuple(columns), arrays, rows.n_rows), rows)
    nodes = np.array([[ranking.node] for ranking in tables.rankings])
    left_out = np.array([[ranking.left_out] for ranking in tables.rankings], np.uint16)
    log_prior = np.log(boosted.prior)[:, None]

    def of_tables(is_kept: Flags) -> Floats:
        return tables.log_ratios(np.where(is_kept, ranks, left_out), None)

    def of_star(logs: Floats) -> Floats:
        return log_prior + boosted.power * (logs - log_prior)  # type: ignore[no-any-return]

    of_all, of_none = of_tables(nodes >= 0), of_tables(nodes < 0)

    def boosted_answers() -> Iterator[tuple[int, Floats, Floats]]:
        for node, alone, without in answers:
            is_joined = node in nodes
            own = of_tables(nodes == node) - of_none if is_joined else 0.0
            rest = of_tables(nodes != node) if is_joined else of_all
            yield node, of_star(alone) + own, of_star(without) + rest

    return of_star(whole) + of_all, boosted_answers()


def _divergence(first: Floats, second: Floats) -> float:
    """The mean Kullback-Leibler divergence of two (class, row) log joints' posteriors."""
    divergences = rel_entr(softmax(first.copy()), softmax(second.copy()).clip(1e-300))
    return max(float(divergences.sum(axis=0).mean()), 0.0)
