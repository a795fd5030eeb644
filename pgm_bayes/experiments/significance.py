"""Tests of whether models really differ (Nadeau and Bengio, 2003; Demšar, 2006).

Each takes scores with a column for each model, and a row for each fold or data set.
"""

import itertools
import math
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from pgm_bayes.errors import PgmBayesError, check_known
from pgm_bayes.runtime.arrays import Floats, holm

LEVEL = 0.05
# Scores that agree to this many decimals are a draw.
DECIMALS = 10
_TOO_FEW = "A test needs two or more models, with results on two or more data sets or folds."


def corrected_t_tests(
    scores: pd.DataFrame, test_share: float, control: Hashable | None = None
) -> pd.DataFrame:
    """Test pairs over the folds that both have. `test_share` is test rows over training rows."""
    rows = []
    for first, second in _pairs(scores, control):
        gaps = (scores[first] - scores[second]).dropna().to_numpy()
        if len(gaps) < 2:
            continue
        difference, error = gaps.mean(), _corrected_error(gaps, test_share)
        if round(error, DECIMALS):
            t = difference / error
        else:
            t = np.copysign(np.inf, difference) if round(difference, DECIMALS) else 0.0
        rows.append((first, second, difference, t, 2 * stats.t.sf(abs(t), len(gaps) - 1)))
    if not rows:
        raise PgmBayesError(_TOO_FEW)
    return _with_holm(rows, ["difference", "t", "p"])


def corrected_margin(scores: Floats, test_share: float, level: float) -> float:
    """Half the width of the interval for a mean over folds, by the corrected t-test's variance."""
    if len(scores) < 2:
        return np.nan
    quantile = stats.t.ppf((1 + level) / 2, len(scores) - 1)
    return float(quantile * _corrected_error(scores, test_share))


def _corrected_error(values: Floats, test_share: float) -> float:
    """The standard error of a mean over folds whose training rows overlap."""
    return float(np.sqrt((1 / len(values) + test_share) * values.var(ddof=1)))


def ranks(scores: pd.DataFrame) -> pd.DataFrame:
    """Each row's ranks, with 1 for the highest score. Ties share their ranks."""
    return scores.round(DECIMALS).rank(axis=1, ascending=False)


def friedman(scores: pd.DataFrame) -> pd.Series:
    """Friedman's χ², corrected for ties."""
    _pairs(scores)
    n_datasets, n_models = scores.shape
    centred = ranks(scores).to_numpy() - (n_models + 1) / 2
    spread = (centred**2).sum()
    statistic = (n_models - 1) * (centred.sum(axis=0) ** 2).sum() / spread if spread else 0.0
    p = stats.chi2.sf(statistic, n_models - 1)
    return pd.Series({"statistic": statistic, "p": p, "n_datasets": n_datasets})


def smallest_friedman_p(n_datasets: int, n_models: int) -> float:
    """Friedman's p if every data set gave the same order."""
    return float(stats.chi2.sf(n_datasets * (n_models - 1), n_models - 1))


def critical_difference(scores: pd.DataFrame, level: float, control: Hashable | None) -> float:
    """The least gap in mean rank that is significant: Nemenyi's, or with a control Bonferroni-Dunn's."""
    _pairs(scores, control)
    n_datasets, n_models = scores.shape
    if control is None:
        quantile = stats.studentized_range.ppf(1 - level, n_models, np.inf) / math.sqrt(2)
    else:
        quantile = stats.norm.isf(level / (2 * (n_models - 1)))
    return float(quantile * math.sqrt(n_models * (n_models + 1) / (6 * n_datasets)))


def wilcoxon_tests(scores: pd.DataFrame, control: Hashable | None = None) -> pd.DataFrame:
    """Wilcoxon's signed-rank test for pairs, where higher is better."""
    rows = []
    for first, second in _pairs(scores, control):
        gaps = _gaps(scores, first, second)
        counts = (gaps > 0).sum(), (gaps == 0).sum(), (gaps < 0).sum()
        rows.append((first, second, *counts, signed_rank_p(gaps)))
    return _with_holm(rows, ["wins", "draws", "losses", "p"])


def signed_rank_lead(scores: pd.DataFrame, first: Hashable, second: Hashable) -> float:
    """Positive if Wilcoxon's test leans to the first model, which may have won the fewer rows."""
    gaps = _gaps(scores, first, second)
    return float(stats.rankdata(np.abs(gaps)) @ np.sign(gaps))


def _gaps(scores: pd.DataFrame, first: Hashable, second: Hashable) -> Floats:
    # Two infinite scores are a draw.
    return (scores[first] - scores[second]).fillna(0).to_numpy().round(DECIMALS)  # type: ignore[no-any-return]


def signed_rank_p(gaps: Floats) -> float:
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


def wilcoxon_rows_needed(n_tests: int, level: float) -> int:
    """The fewest data sets on which winning all is significant: 2 / 2ⁿ, times Holm's `n_tests`."""
    return math.floor(math.log2(2 * n_tests / level)) + 1


def _with_holm(rows: Sequence[tuple[object, ...]], columns: list[str]) -> pd.DataFrame:
    tests = pd.DataFrame(rows, columns=["model", "other", *columns])
    return tests.assign(p_holm=holm(tests["p"].to_numpy())).set_index(["model", "other"])


def _pairs(
    scores: pd.DataFrame, control: Hashable | None = None
) -> list[tuple[Hashable, Hashable]]:
    """Every pair of models, or the control with each other one."""
    if min(scores.shape) < 2:
        raise PgmBayesError(_TOO_FEW)
    models = scores.columns.tolist()
    if control is None:
        return list(itertools.combinations(models, 2))
    check_known("result for the model", [control], models, ", named in control=")
    return [(control, other) for other in models if other != control]
