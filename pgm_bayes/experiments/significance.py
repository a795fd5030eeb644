"""Tests of whether classifiers really differ (Nadeau and Bengio, 2003; Demšar, 2006)."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.arrays import Array, holm

# Scores that agree to this many decimals are a draw.
_DECIMALS = 10


def corrected_t_tests(scores: pd.DataFrame, test_share: float) -> pd.DataFrame:
    """Test each pair of columns over the same folds. `test_share` is test rows over training rows."""
    n = len(scores)
    rows = []
    for first, second in _pairs(scores):
        gaps = (scores[first] - scores[second]).to_numpy()
        error = np.sqrt((1 / n + test_share) * gaps.var(ddof=1))
        without_spread = np.copysign(np.inf, gaps[0]) if gaps[0] else 0.0
        t = gaps.mean() / error if error else without_spread
        rows.append((first, second, gaps.mean(), t, 2 * stats.t.sf(abs(t), n - 1)))
    return _with_holm(rows, ["difference", "t", "p"])


def ranks(scores: pd.DataFrame) -> pd.DataFrame:
    """Each row's ranks, with 1 for the highest score. Ties share their ranks."""
    return scores.round(_DECIMALS).rank(axis=1, ascending=False)


def friedman(scores: pd.DataFrame) -> pd.Series:
    """Friedman's χ², corrected for ties, over a row for each data set."""
    _pairs(scores)
    n, k = scores.shape
    centred = ranks(scores).to_numpy() - (k + 1) / 2
    spread = (centred**2).sum()
    statistic = (k - 1) * (centred.sum(axis=0) ** 2).sum() / spread if spread else 0.0
    p = stats.chi2.sf(statistic, k - 1)
    return pd.Series({"statistic": statistic, "p": p, "n_datasets": n})


def wilcoxon_tests(scores: pd.DataFrame) -> pd.DataFrame:
    """Wilcoxon's signed-rank test for each pair of columns, where higher is better."""
    rows = []
    for first, second in _pairs(scores):
        gaps = (scores[first] - scores[second]).to_numpy().round(_DECIMALS)
        p = signed_rank_p(gaps)
        rows.append((first, second, (gaps > 0).sum(), (gaps == 0).sum(), (gaps < 0).sum(), p))
    return _with_holm(rows, ["wins", "draws", "losses", "p"])


def signed_rank_p(gaps: Array) -> float:
    """The exact two-sided p-value, over all signs of the gaps that are not zero.

    As in Demšar (2006), draws are ranked too, and their ranks are split evenly between the two sides;
    of an odd number, one is left out.
    """
    if np.count_nonzero(gaps == 0) % 2:
        gaps = np.delete(gaps, np.argmax(gaps == 0))
    doubled = np.rint(2 * stats.rankdata(np.abs(gaps))).astype(int)  # Tied ranks end in a half.
    chances = np.ones(1)  # Of each sum of the ranks that get a plus.
    for rank in doubled[gaps != 0].tolist():
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    smaller = min(doubled[gaps > 0].sum(), doubled[gaps < 0].sum())
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def corrected_margin(scores: Array, test_share: float, level: float) -> float:
    """Half the width of the interval for a mean over folds, by the corrected t-test's variance."""
    if (n := len(scores)) < 2:
        return np.nan
    return float(
        stats.t.ppf((1 + level) / 2, n - 1) * np.sqrt((1 / n + test_share) * scores.var(ddof=1))
    )


def _with_holm(rows: Sequence[tuple[object, ...]], columns: list[str]) -> pd.DataFrame:
    tests = pd.DataFrame(rows, columns=["model", "other", *columns])
    return tests.assign(p_holm=holm(tests["p"].to_numpy())).set_index(["model", "other"])


def _pairs(scores: pd.DataFrame) -> list[tuple[object, object]]:
    if min(scores.shape) < 2:
        raise PgmBayesError(
            "A test needs two or more models, with results on two or more data sets or folds."
        )
    return list(itertools.combinations(scores.columns, 2))
