"""The G test where expected counts are small, and G is no longer χ².

With about one row to a cell, G is too large on average, and with far fewer it is too small. Over
many strata either error outgrows G's deviation. So G is compared with the mean and variance that it
has among random tables with the same margins.
"""

import collections
import functools

import numpy as np
from scipy.special import chdtri, gammaln, xlogy

from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.threads import row_blocks

# Cochran's rule: χ² serves for a table in which no cell expects fewer rows.
_LEAST_EXPECTED = 5
_DRAWS, _FEWEST_DRAWS = 400, 30
_MOST_DRAWN_CELLS, _BLOCK_CELLS = 2**23, 2**20
# Drawing a table takes memory for each of its rows, which weights can make any number.
_MOST_DRAWN_ROWS = 10**7

_Margins = tuple[tuple[int, ...], tuple[int, ...]]


def corrected_g(g: float, counts: Array) -> tuple[float, float] | None:
    """G shifted to the χ² that has its variance, and that χ²'s degrees of freedom.

    `counts` has the two tested columns as its last axes. The result is None if no stratum is sparse.
    """
    strata = counts.reshape(-1, *counts.shape[-2:])
    rows, columns = strata.sum(axis=2), strata.sum(axis=1)
    freedom = (np.count_nonzero(rows, axis=1) - 1) * (np.count_nonzero(columns, axis=1) - 1)
    totals = rows.sum(axis=1)
    varies = (freedom > 0) & (totals > 0)
    strata, freedom, totals = strata[varies], freedom[varies], totals[varies]
    least_expected = _least(rows[varies]) * _least(columns[varies]) / totals
    is_sparse = (least_expected < _LEAST_EXPECTED) & (totals <= _MOST_DRAWN_ROWS)
    if not is_sparse.any():
        return None
    mean = float(freedom[~is_sparse].sum())
    variance = 2 * mean
    drawn = strata[is_sparse]
    whole = np.where(drawn > 0, np.maximum(np.rint(drawn), 1), 0).astype(np.int64)
    alike = collections.Counter(map(_margins, whole.sum(axis=2), whole.sum(axis=1)))
    n_cells = sum(len(first) * len(second) * times for (first, second), times in alike.items())
    n_draws = int(np.clip(_MOST_DRAWN_CELLS // n_cells, _FEWEST_DRAWS, _DRAWS))
    for margins, times in sorted(alike.items()):
        # Strata that share an estimate share its error, so each brings draws of its own.
        stratum_mean, stratum_variance = _moments(margins, n_draws * times)
        mean += times * stratum_mean
        variance += times * stratum_variance
    # A shift leaves the far tail at exp(-G / 2), which is right however sparse the table.
    df = max(variance / 2, 1.0)
    # A coincidence of rare states is no rarer than its table, of whose chance a mid-p counts half.
    largest = chdtri(df, _chance(strata) / 2)
    return float(np.clip(g - mean + df, 0.0, largest)), df


def _chance(strata: Array) -> float:
    """The probability of these very tables, given their margins: the hypergeometric law."""
    above = gammaln(strata.sum(axis=1) + 1).sum() + gammaln(strata.sum(axis=2) + 1).sum()
    below = gammaln(strata + 1).sum() + gammaln(strata.sum(axis=(1, 2)) + 1).sum()
    return float(np.exp(min(above - below, 0.0)))


def _least(margins: Array) -> Array:
    return np.where(margins > 0, margins, np.inf).min(axis=1)  # type: ignore[no-any-return]


def _margins(rows: Array, columns: Array) -> _Margins:
    """In an order that depends neither on that of the states nor on that of the two columns."""
    first, second = sorted(tuple(sorted(filter(None, side.tolist()))) for side in (rows, columns))
    return first, second


@functools.lru_cache(maxsize=2**14)
def _moments(margins: _Margins, n_draws: int) -> tuple[float, float]:
    """The mean and variance of G. The seed is the margins, so a test always gives the same."""
    from scipy.stats import random_table  # It is slow to import.

    rows, columns = map(np.array, margins)
    rng = np.random.default_rng([*margins[0], *margins[1]])
    total = rows.sum()
    fixed = xlogy(total, total) - xlogy(rows, rows).sum() - xlogy(columns, columns).sum()
    values = np.empty(n_draws)
    for block in row_blocks(n_draws, _BLOCK_CELLS // (len(rows) * len(columns))):
        tables = random_table.rvs(rows, columns, size=block.stop - block.start, random_state=rng)
        values[block] = 2 * (xlogy(tables, tables).sum(axis=(1, 2)) + fixed)
    return float(values.mean()), float(values.var(ddof=1))
