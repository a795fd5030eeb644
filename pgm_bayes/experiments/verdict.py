"""Which model is best, by how much, and whether that could be chance, in plain words."""

import warnings

import pandas as pd

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.experiments.comparison import Comparison
from pgm_bayes.runtime.arrays import holm

_LEVEL = 0.05


def verdict(result: Comparison) -> list[str]:
    """A few sentences on the result's first measure."""
    metric = result.metrics[0]
    table = result.table().dropna(axis=1)
    means = table.mean().sort_values(ascending=not result.higher_is_better(), kind="stable")
    words = (
        metric.replace("_", " ")
        if len(table) == 1
        else f"mean {metric.replace('_', ' ')} over {len(table)} data sets"
    )
    if means.empty:
        return [f"No model has a result for {words}."]
    best, *others = means.index.tolist()
    if not others:
        return [f"{best} is the only model with a result: {words} {means.iloc[0]:.3f}."]
    gap = abs(means.iloc[0] - means.iloc[1])
    if round(gap, 10) == 0:
        first = f"{best} and {others[0]} tie for the best {words}, {means.iloc[0]:.3f}."
    else:
        first = f"{best} has the best {words}, {means.iloc[0]:.3f}. That is "
        first += f"{gap:.2g} better than {others[0]}, the next."
    try:
        with warnings.catch_warnings(action="ignore"):
            tests = result.t_test() if len(table) == 1 else result.wilcoxon()
    except PgmBayesError as error:
        return [first, f"No test says whether that could be chance. {error}"]
    return [
        first,
        *_chance(
            tests["p"], best, others, "corrected t-test" if len(table) == 1 else "Wilcoxon test"
        ),
    ]


def _chance(tests: pd.Series, best: object, others: list[object], test: str) -> list[str]:
    by_pair = {frozenset(pair): p for pair, p in zip(tests.index, holm(tests.to_numpy()))}
    p_values = {other: by_pair.get(frozenset((best, other))) for other in others}
    if (nearest := p_values[others[0]]) is None:
        return ["No test says whether that could be chance, since some folds lack this measure."]
    judgement = "is unlikely to be chance" if nearest < _LEVEL else "could be chance"
    found = [
        f"The difference {judgement} (p = {nearest:.2g}, by the {test} with Holm's adjustment)."
    ]
    beaten = [
        str(other) for other in others[1:] if (p := p_values[other]) is not None and p < _LEVEL
    ]
    if beaten:
        found.append(f"{best} is better than {', '.join(beaten)}, beyond chance.")
    return found
