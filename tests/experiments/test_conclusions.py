"""Scores, tests and verdicts say the same, and say when they can say nothing."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import LeaveOneOut
from sklearn.naive_bayes import GaussianNB

import pgm_bayes as pb
from pgm_bayes.experiments.verdict import verdict


def result_of(scores, n_folds=3):
    """A comparison whose folds scatter a little around these accuracies, by data set and model."""
    rows = [
        {"dataset": dataset, "model": model, "repeat": 0, "fold": fold, "n_train": 40, "n_test": 20}
        | {"accuracy": score + 1e-4 * (fold - 1) * (place + 1)}
        for dataset, row in pd.DataFrame(scores).iterrows()
        for place, (model, score) in enumerate(row.items())
        for fold in range(n_folds)
    ]
    return pb.Comparison(rows)


@pytest.fixture(scope="module")
def sites():
    rng = np.random.default_rng(0)
    site = np.repeat(range(6), [60, 90, 120, 150, 180, 210])
    y = rng.random(len(site)) < np.linspace(0.1, 0.7, 6)[site]
    X = pd.DataFrame({"x": rng.normal(0.45 * y), "site": site})
    models = {"majority": "majority", "naive": GaussianNB()}
    return pb.compare(models, (X, y), 6, groups="site", metrics=["auc", "f1", "average_precision"])


def test_a_score_its_margin_its_test_and_its_chart_are_of_one_quantity(sites):
    summary = sites.summary().loc["data"]
    assert summary.loc["majority", "auc"] == 0.5
    for name in sites.metrics:
        folds = sites.groupby("model")[name]
        assert summary[name].tolist() == approx(folds.mean().tolist())
        assert sites.t_test(name)["difference"].item() == approx(-summary[name].diff().iloc[1])
        margin = stats.t.ppf(0.975, 5) * np.sqrt((1 / 6 + 1 / 5) * folds.var())
        assert sites.margins()[name].tolist() == approx(margin.tolist())
    for chart, name in ((pb.draw_roc, "auc"), (pb.draw_precision_recall, "average_precision")):
        areas = [np.trapezoid(*line.get_data()[::-1]) for line in chart(sites).axes[0].lines[1:]]
        assert areas == approx(summary[name].tolist())


def test_leave_one_out_ranks_rows_together_without_its_bias():
    rng = np.random.default_rng(0)
    y = np.arange(40) < 14
    X = rng.normal(1.5 * y)[:, None]
    models = {
        "prior": DummyClassifier(),
        "coin": DummyClassifier(strategy="uniform"),
        "nb": GaussianNB(),
    }
    result = pb.compare(models, (X, y), LeaveOneOut(), metrics=["auc", "recall"])
    summary = result.summary().loc["data"]
    assert summary["auc"].tolist()[:2] == [0.5, 0.5]
    chances = result.probabilities["data", "nb"].iloc[:, 1]
    assert summary.loc["nb", "auc"] == approx(metrics.roc_auc_score(y, chances), abs=0.01)
    hits = result.predictions["data", "nb"]["predicted"].to_numpy(bool)[y]
    assert summary.loc["nb", "recall"] == approx(hits.mean())
    # The jackknife's variance of a share is the binomial's, which the correction then doubles.
    error = np.sqrt(2 * hits.var() / 13)
    assert result.margins().loc["nb", "recall"] == approx(stats.t.ppf(0.975, 39) * error, rel=0.06)
    test = result.t_test().loc["prior", "nb"]
    assert test["difference"] == approx(0.5 - summary.loc["nb", "auc"]) and test["p"] < 0.01
    assert "prior (AUC 0.500)" in pb.draw_roc(result).axes[0].get_legend().texts[0].get_text()


def test_the_verdict_backs_the_model_that_wins_most_tables():
    naive = np.linspace(0.8, 0.9, 12)
    tan = naive - np.linspace(0.01, 0.02, 12)
    naive[0], tan[0] = 0.5, 0.99
    opening, test = verdict(result_of({"tan": tan, "naive": naive}))
    assert opening.startswith("naive has the best") and "wins on 11 and loses on 1" in opening
    assert "unlikely to be chance" in test


def test_a_test_that_leans_the_other_way_is_not_read_as_support():
    gaps = np.append(np.linspace(0.001, 0.002, 51), -np.linspace(0.1, 0.2, 49))
    opening, test = verdict(result_of({"often": 0.5 + gaps, "by far": np.full(100, 0.5)}))
    assert opening.startswith("often has the best") and "Yet by far wins" in test


@pytest.mark.filterwarnings("ignore:The test leaves out")
@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_the_verdict_and_the_ranks_name_one_winner_whatever_fails(seed):
    rng = np.random.default_rng(seed)
    scores = pd.DataFrame(rng.random((4, 2)), columns=list("ab"))
    scores.iloc[rng.integers(4), rng.integers(2)] = np.nan
    result = result_of(scores, n_folds=1)
    sentences = verdict(result)
    assert sentences[0].startswith(result.ranks().index[0]) and "leave out" in sentences[-1]


def test_a_model_with_no_results_does_not_empty_the_ranks():
    result = result_of({"a": [0.9, 0.8, 0.7], "b": [0.5] * 3, "broken": [np.nan] * 3})
    with pytest.warns(pb.PgmBayesWarning, match="model.*'broken'"):
        assert result.ranks().to_dict() == {"a": 1, "b": 2}


def test_eight_tables_and_five_models_can_be_told_apart():
    result = result_of(
        {name: np.linspace(0.9, 0.95, 8) - 0.05 * n for n, name in enumerate("abcde")}
    )
    with pytest.warns(pb.PgmBayesWarning, match="no power.*needs 9 data sets"):
        assert result.wilcoxon()["p_holm"].min() > 0.05
    against = result.wilcoxon(control="c")
    assert against.index.tolist() == [("c", other) for other in "abde"]
    assert against["p_holm"].tolist() == approx([4 / 128] * 4)
    assert against["wins"].tolist() == [0, 0, 8, 8]
    # The quantiles are those of Demšar's table 5.
    assert result.critical_difference() == approx(2.728 * np.sqrt(30 / 48), abs=1e-3)
    assert result.critical_difference(control="a") == approx(2.498 * np.sqrt(30 / 48), abs=1e-3)

    def bars(**options):
        lines = pb.draw_critical_difference(result, **options).axes[0].lines
        return [np.round(line.get_xdata()).tolist() for line in lines if line.get_linewidth() > 3]

    assert bars() == [[1, 3], [2, 4], [3, 5]] and bars(control="a") == [[1, 2]]
    assert "no power" in pb.draw_critical_difference(result, test="wilcoxon").axes[0].get_xlabel()
    text = " ".join(verdict(result))
    assert "no power" in text and "a is ahead of d, e" in text


def test_tables_have_deviations_marks_and_enough_decimals():
    result = result_of({"a": [-19.59701, 0.5], "b": [-19.59704, 0.9]})
    header, _, close, clear, _, tally = result.format_table(control="a").splitlines()
    assert header == "| dataset | a | b |"
    assert close == "| 0 | **-19.59701** ± 0.00010 | -19.59704 ± 0.00020 |"
    assert clear == "| 1 | 0.5000 ± 0.0001 | **0.9000** ± 0.0002 (+) |"
    assert tally == "| wins/ties/losses against a |  | 1/1/0 |"
    assert result.format_table(form="csv").splitlines()[1] == "0,-19.59701,-19.59704"


def test_a_selection_is_still_a_result(sites, tmp_path):
    result = result_of({"a": [0.9, 0.8], "KDB": [1, 1], "b": [0.5, 0.6]})
    assert result[result.model != "KDB"].ranks().to_dict() == {"a": 1, "b": 2}
    assert type(result[["model", "accuracy"]]) is type(pd.concat([result, result])) is pd.DataFrame
    part = sites.query("model == 'naive' and fold < 3")
    assert part.table().iloc[0].to_dict() == approx({"naive": part["auc"].mean()})
    counts = [float(text.get_text()) for text in pb.draw_confusion(part).axes[0].texts]
    assert sum(counts) == part["n_test"].sum()
    pb.save(part, tmp_path / "part.json")
    for again, name in itertools.product(
        (pb.load(tmp_path / "part.json"), pickle.loads(pickle.dumps(part))), ("auc", "f1")
    ):
        pd.testing.assert_frame_equal(again.table(name), part.table(name))
    assert list(pb.load(tmp_path / "part.json").probabilities) == [("data", "naive")]
    with pytest.raises(pb.PgmBayesError, match="no rows"):
        result[result.model == "nobody"].ranks()
