"""Which model is best, by how much, and whether that could be chance, in plain words.

It rests on the same scores and tests as the result's methods and charts, so they never disagree.
"""

import warnings
from collections.abc import Hashable, Iterable, Sequence

import pandas as pd

from pgm_bayes.errors import PgmBayesError, listed
from pgm_bayes.experiments import significance
from pgm_bayes.experiments.comparison import Comparison
from pgm_bayes.experiments.significance import DECIMALS, LEVEL
from pgm_bayes.experiments.text_tables import digits_to_tell_apart


def verdict(result: Comparison) -> list[str]:
    """A few sentences on the result's first measure."""
    with warnings.catch_warnings(action="ignore"):
        is_one_table = len(result._datasets()) == 1
        sentences = _on_one_table(result) if is_one_table else _across_tables(result)
    if result.settings.get("scores_pool_folds"):
        sentences.append(
            "This result is from release 0.1, whose scores pool the folds while its tests do not. "
            "Run it again for scores that match the tests."
        )
    return sentences


def _on_one_table(result: Comparison) -> list[str]:
    metric = result.metrics[0]
    words = metric.replace("_", " ")
    higher_is_better = result.higher_is_better()
    scores = result.table().iloc[0].dropna()
    scores = scores.sort_values(ascending=not higher_is_better, kind="stable")
    if scores.empty:
        return [f"No model has a result for {words}."]
    best, *others = scores.index.tolist()
    figure = f"{scores.iloc[0]:.{digits_to_tell_apart(scores.to_numpy()[:2], 3)}f}"
    if not others:
        return [f"{best} is the only model with a result: {words} {figure}."]
    gap = abs(scores.iloc[0] - scores.iloc[1])
    if round(gap, DECIMALS) == 0:
        opening = f"{best} and {others[0]} tie for the best {words}, {figure}."
    else:
        lead = f"{gap:,.0f}" if gap >= 10 else f"{gap:.2g}"
        opening = f"{best} has the best {words}, {figure}. That is {lead} better than {others[0]}, the next."
    try:
        tests = result.t_test()
    except PgmBayesError as error:
        return [opening, f"No test says whether that could be chance. {error}"]
    leads = tests["difference"] * (1 if higher_is_better else -1)
    return [opening, *_judgements(result, tests.assign(lead=leads), best, others, result._T_TEST)]


def _across_tables(result: Comparison) -> list[str]:
    words, units = result.metrics[0].replace("_", " "), result._RANKED_OVER
    scores, ranks = result._ranked_scores(None), result.ranks()
    if scores.empty:
        return [f"There are no {units} on which the models can be ranked by {words}."]
    best, *others = ranks.index.tolist()
    left_out = _left_out(result, scores)
    if not others:
        return [f"{best} is the only model that can be ranked by {words}.", *left_out]
    basis = f"by {words} over {len(scores)} {units}"
    if round(ranks.iloc[1] - ranks.iloc[0], DECIMALS) == 0:
        opening = f"{best} and {others[0]} tie for the best mean rank {basis}, {ranks.iloc[0]:.2f}."
    else:
        gaps = (scores[best] - scores[others[0]]).round(DECIMALS)
        opening = (
            f"{best} has the best mean rank {basis}, {ranks.iloc[0]:.2f}. Against {others[0]}, the "
            f"next, it wins on {(gaps > 0).sum()} and loses on {(gaps < 0).sum()}."
        )
    try:
        tests = result.wilcoxon()
    except PgmBayesError as error:
        return [opening, f"No test says whether that could be chance. {error}", *left_out]
    if weakness := result._wilcoxon_weakness(len(scores), len(tests)):
        judgements = [weakness]
    else:
        leads = [significance.signed_rank_lead(scores, *pair) for pair in tests.index]
        judgements = _judgements(result, tests.assign(lead=leads), best, others, "Wilcoxon test")
    return [opening, *judgements, *_by_ranks(result, ranks), *left_out]


def _judgements(
    result: Comparison, tests: pd.DataFrame, best: Hashable, others: list[Hashable], test: str
) -> list[str]:
    """`tests` has "p_holm", and a "lead" that is positive where the pair's first model is ahead."""
    p_of, lead_of = {}, {}
    for (first, second), p, lead in zip(tests.index, tests["p_holm"], tests["lead"]):
        p_of[first, second] = p_of[second, first] = p
        lead_of[first, second], lead_of[second, first] = lead, -lead

    def beats(winner: Hashable, loser: Hashable) -> bool:
        return bool(p_of.get((winner, loser), 1) < LEVEL and lead_of[winner, loser] > 0)

    sentences = []
    runner_up = others[0]
    if (best, runner_up) in p_of:
        if beats(best, runner_up):
            judgement = "The difference is unlikely to be chance"
        elif beats(runner_up, best):
            judgement = f"Yet {runner_up} wins by so much more that the test favours it"
        else:
            judgement = "The difference could be chance"
        p = p_of[best, runner_up]
        sentences.append(f"{judgement} (p = {p:.2g}, by the {test} with Holm's adjustment).")
    control = result._control(None)
    if control is None:
        if beaten := [other for other in others[1:] if beats(best, other)]:
            sentences.append(f"{best} is better than {_names(beaten)}, beyond chance.")
        return sentences or [
            "No test says whether that could be chance: too few folds have the measure."
        ]
    better = [model for model in (best, *others) if beats(model, control)]
    worse = [model for model in (best, *others) if beats(control, model)]
    return [*sentences, _against_control(control, [best, *others], better, worse, test)]


def _by_ranks(result: Comparison, ranks: pd.Series) -> list[str]:
    """What the chart of ranks shows. With two models, it would only repeat Wilcoxon's test."""
    if len(ranks) < 3:
        return []
    difference, control = result.critical_difference(), result._control(None)
    test = "Nemenyi test" if control is None else "Bonferroni-Dunn test"
    if difference > len(ranks) - 1:
        return [f"The {test} has no power: no ranks can be {difference:.2f} apart, as it requires."]
    overall = f"Friedman's test of whether the ranks differ at all gives p = {result.friedman()['p']:.2g}."
    test += f" (a critical difference of {difference:.2f} in rank)"
    if control is not None:
        gaps = ranks - dict(ranks.items())[control]
        better, worse = gaps.index[gaps <= -difference], gaps.index[gaps >= difference]
        return [overall, _against_control(control, ranks.index, better, worse, test)]
    behind = ranks.index[ranks - ranks.iloc[0] >= difference]
    return [
        overall,
        f"By the {test}, {ranks.index[0]} is ahead of {_names(behind) or 'no other model'}.",
    ]


def _against_control(
    control: Hashable,
    models: Sequence[Hashable],
    better: Sequence[Hashable],
    worse: Sequence[Hashable],
    test: str,
) -> str:
    tied = [model for model in models if model not in (control, *better, *worse)]
    relations = {"better than": worse, "worse than": better, "not told apart from": tied}
    findings = [
        f"{relation} {_names(names)}" for relation, names in relations.items() if len(names)
    ]
    return f"By the {test}, the control, {control}, is {'; and '.join(findings)}."


def _left_out(result: Comparison, ranked: pd.DataFrame) -> list[str]:
    every = result._scores_to_rank(None)
    absent = [
        *(model for model in every.columns if model not in ranked.columns),
        *(row for row in every.index if row not in ranked.index),
    ]
    return [f"For lack of some results, the ranks leave out {listed(absent)}."] if absent else []


def _names(models: Iterable[Hashable]) -> str:
    return ", ".join(map(str, models))
