"""Reuse of folds, splitters, measures, charts, tables, files and the report."""

import functools
import itertools
import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import pgm_bayes as pb
from pgm_bayes.cli import main
from pgm_bayes.experiments.folds import Extras
from pgm_bayes.experiments.inputs import named_models
from pgm_bayes.experiments.names import BASELINES, MODELS
from pgm_bayes.experiments.significance import signed_rank_p
from pgm_bayes.experiments.store import model_digest
from tests.support import mixed_table, split, with_holes

X, y = split(mixed_table())
y = y.map({"p": "ill", "q": "well", "r": "well"})
COSTS = {("ill", "well"): 4}
CELL = """
import pgm_bayes as pb
LIMIT = 3
def helper(data):
    return data.attributes[:LIMIT]
class Mine(pb.BayesClassifier):
    def choose_graphs(self, data):
        return [pb.naive_star(data.target, helper(data))]
def mine(counts):
    return -0.5 * counts.size
"""


def defined(code):
    names = {"__name__": "__main__"}
    exec(code, names)
    return [names["Mine"](), pb.NetworkClassifier(criterion=names["mine"])]


def test_only_models_of_installed_code_are_kept():
    named = named_models([*MODELS, *BASELINES])
    digests = [model_digest(model, Extras()) for model in named.values()]
    assert None not in digests and len(set(digests)) == len(digests)
    assert digests == [
        model_digest(model, Extras()) for model in named_models(list(named)).values()
    ]
    with_own_code = [
        *defined(CELL),
        pb.NetworkClassifier(criterion=lambda counts: 0.0),
        pb.NetworkClassifier(criterion=functools.partial(split)),
        make_pipeline(FunctionTransformer(with_holes), pb.TAN()),
    ]
    assert [model_digest(model, Extras()) for model in with_own_code] == [None] * 5


@pytest.mark.usefixtures("no_report")
def test_a_users_edited_code_never_gets_stale_folds(tmp_path, capsys):
    accuracies = []
    for code in (CELL, CELL.replace("= 3", "= 0")):
        result = pb.compare({"mine": defined(code)[0], "tan": "tan"}, (X, y), 2, output=tmp_path)
        accuracies.append(result.table().loc["data", "mine"])
    assert accuracies[0] > accuracies[1] and result.settings["reused_folds"] == 2
    assert "'mine' are not kept" in capsys.readouterr().err


@pytest.mark.usefixtures("no_report")
def test_reuse_is_counted_needs_the_same_training_rows_and_can_be_refused(tmp_path, capsys):
    def n_reused(train, **options):
        folds = [(np.arange(train), np.arange(200, 300))]
        return pb.compare(["majority"], (X, y), folds, output=tmp_path, **options).settings[
            "reused_folds"
        ]

    assert [n_reused(100), n_reused(100), n_reused(150), n_reused(150, reuse=False)] == [0, 1, 0, 0]
    assert "Reused 1 of 1" in capsys.readouterr().err


def test_other_processes_give_the_same_scores_even_with_a_users_class_and_score():
    pair = split(pb.examples.iris())
    models = dict(zip(["class", "score"], defined(CELL)), tan=pb.TAN(), svm=LinearSVC())
    one, two = (pb.compare(models, pair, 2, repeats=2, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert len(two) == 16 and not two["error"].any()
    pd.testing.assert_frame_equal(one.summary().iloc[:, :4], two.summary().iloc[:, :4])


def test_draws_do_not_make_wins_significant():
    assert {signed_rank_p(np.append([0.01] * 4, np.zeros(n))) for n in range(40)} == {0.125}
    gaps = np.random.default_rng(0).normal(0.5, size=20)
    assert signed_rank_p(gaps) == approx(stats.wilcoxon(gaps, method="exact").pvalue)
    gaps = np.array([0, 0, 1, -1, 2, 2, -3, 4, 5])
    ranks = stats.rankdata(abs(gaps))[2:]
    sums = [abs(ranks @ signs) for signs in itertools.product([-1, 1], repeat=7)]
    assert signed_rank_p(gaps) == approx(np.mean(sums >= abs(ranks @ np.sign(gaps[2:]))))


def test_calibration_errors_do_not_cancel():
    result = pb.compare([DummyClassifier(strategy="uniform"), pb.TAN()], (X, y))
    _, half, tan = pb.draw_calibration(result).axes[0].lines
    assert half.get_xydata().tolist() == [[0.5, approx((y == "ill").mean())]]
    true, said = calibration_curve(
        y == "ill", result.probabilities["data", "TAN"]["ill"], n_bins=10
    )
    assert tan.get_xydata() == approx(np.column_stack([said, true]))
    by_class = pb.draw_calibration(pb.compare(["tan", "naive"], split(mixed_table())))
    assert [len(ax.lines) for ax in by_class.axes[::2]] == [4, 4]


def test_the_confusion_chart_counts_each_row_once():
    ax, key = pb.draw_confusion(pb.compare(["tan"], (X, y), repeats=3)).axes
    assert sum(float(text.get_text()) for text in ax.texts) == approx(len(y), abs=0.2)
    assert "3 repeats" in ax.get_title() and "share" in key.get_ylabel()


@pytest.mark.parametrize(
    "splitter", [TimeSeriesSplit(3), ShuffleSplit(4, random_state=0), KFold(3)]
)
def test_any_splitter(splitter):
    result = pb.compare(["tan", "naive"], (X, y), splitter)
    assert result["accuracy"][result["model"] == "tan"].tolist() == approx(
        cross_val_score(pb.TAN(), X, y, cv=splitter)
    )
    assert len(result.predictions["data", "tan"]) == result["n_test"].sum() / 2
    if isinstance(splitter, TimeSeriesSplit):
        with pytest.raises(pb.PgmBayesError, match="forward in time"):
            result.t_test()
        assert "±" not in result.format_measures()


def test_a_group_is_never_on_both_sides():
    who = np.arange(len(X)) // 7
    result = pb.compare(["tan"], (X.assign(who=who), y), groups="who", repeats=2)
    assert (result.predictions["data", "tan"].loc[1]["fold"].groupby(who).nunique() == 1).all()
    assert "'who'" not in str(result.descriptions)
    with pytest.raises(pb.PgmBayesError, match="both sides"):
        pb.compare(["tan"], (X, y), KFold(4), groups=who)


def test_measures_are_scikit_learns():
    names = [
        "recall",
        "precision",
        "f1",
        "balanced_accuracy",
        "average_precision",
        "mcc",
        "cost",
        "calibration_error",
    ]
    result = pb.compare(
        ["logistic"],
        (X, y),
        metrics=[*names, metrics.jaccard_score, metrics.roc_auc_score],
        costs=COSTS,
    )
    fold = result.predictions["data", "logistic"]["fold"].to_numpy()
    chances = result.probabilities["data", "logistic"]["ill"].to_numpy()

    def measured(ill, chance):
        said = chance > 0.2
        true, mean = calibration_curve(ill, chance, n_bins=10)
        counts = np.histogram(chance, 10, (0, 1))[0]
        return [
            metrics.recall_score(ill, said),
            metrics.precision_score(ill, said),
            metrics.f1_score(ill, said),
            metrics.balanced_accuracy_score(ill, said),
            metrics.average_precision_score(ill, chance),
            metrics.matthews_corrcoef(ill, said),
            np.mean(4 * (ill & ~said) + (~ill & said)),
            np.average(abs(true - mean), weights=counts[counts > 0]),
            metrics.jaccard_score(ill, said),
            metrics.roc_auc_score(ill, chance),
        ]

    is_ill = (y == "ill").to_numpy()
    expected = np.mean([measured(is_ill[fold == n], chances[fold == n]) for n in range(5)], axis=0)
    assert result.summary().iloc[0, :10].tolist() == approx(expected)
    assert not result.higher_is_better("cost") and result.positives == {"data": "ill"}
    assert pb.draw_cost(result).axes[0].lines[1].get_ydata()[40] == approx(expected[6])
    one_fold = pb.draw_roc(result[result.fold == 0]).axes[0].lines[1].get_xydata()
    corners = np.column_stack(metrics.roc_curve(is_ill[fold == 0], chances[fold == 0])[:2])
    assert set(map(tuple, one_fold)) <= set(map(tuple, corners))
    assert np.trapezoid(*one_fold.T[::-1]) == approx(result["auc"].iloc[0])
    recall, precision = pb.draw_precision_recall(result).axes[0].lines[1].get_data()
    assert np.trapezoid(precision, recall) == approx(expected[4])


def test_baselines_take_a_raw_table():
    raw = with_holes(X, 0.1).assign(id=range(len(X)), day=pd.date_range("2020", periods=len(X)))
    with pytest.warns(pb.PgmBayesWarning, match="identifiers"):
        accuracy = pb.compare(list(BASELINES), (raw, y), 2).table().iloc[0]
    assert accuracy["majority"] == approx((y == "well").mean()) and accuracy.iloc[1:].min() > 0.75


@pytest.fixture(scope="module")
def result():
    models = {"<b>&_": pb.TAN(), "aode": "aode", "majority": "majority", "broken": pb.SPODE("none")}
    with pytest.warns(pb.PgmBayesWarning, match="failed"):
        return pb.compare(
            models,
            (X.rename(columns={"flag": "<script>"}), y),
            metrics=["cost", metrics.f1_score],
            costs=COSTS,
        )


def test_a_papers_table(result):
    folds = result["cost"][result["model"] == "aode"]
    margin = stats.t.ppf(0.975, 4) * np.sqrt((1 / 5 + 1 / 4) * folds.var())
    assert result.margins().loc["aode", "cost"] == approx(margin)
    text = result.format_measures("latex", ["cost"])
    assert (
        rf"\textbf{{{result.table().min(axis=None):.3f}}} $\pm$" in text
        and r"\textless{}b\textgreater{}\&\_" in text
    )


def test_results_save_and_load_whole(result, tmp_path):
    pb.save(result, tmp_path / "r.json")
    loaded = pb.load(tmp_path / "r.json")
    pd.testing.assert_frame_equal(loaded, result)
    pd.testing.assert_frame_equal(loaded.summary(), result.summary())
    for key in result.predictions:
        pd.testing.assert_frame_equal(loaded.probabilities[key], result.probabilities[key])
    for name, each in (("a.html", result), ("b.html", loaded)):
        pb.save(each, tmp_path / name)
    page = (tmp_path / "a.html").read_text()
    assert page == (tmp_path / "b.html").read_text()
    assert (
        "<script" not in page
        and "&lt;script&gt;" in page
        and not re.search(r'(src|href)="(?!data:)', page)
    )
    assert re.search(r'verdict">[^<]* has the best cost.*chance', page)
    structures = pb.compare_structures({"tree": pb.chow_liu, "none": []}, mixed_table(), 2)
    pb.save(structures, tmp_path / "s.json")
    pb.save(structures, tmp_path / "s.html")
    pd.testing.assert_frame_equal(pb.load(tmp_path / "s.json").distances(), structures.distances())


def test_from_the_shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X.assign(who=np.arange(len(X)) // 5, y=y).to_csv("a.csv", index=False)
    line = "compare a.csv --models naive logistic --groups who --positive well "
    line += "--costs ill->well=4 --metrics f1,cost -o out"
    assert main(line.split()) == 0
    assert capsys.readouterr().out.splitlines()[-1] == "The report is out/report.html"
    assert "The positive class is well" in (tmp_path / "out/report.html").read_text()


def test_an_explanation_gives_the_threshold_that_decided():
    model = pb.TAN(costs=COSTS).fit(X, y)
    for at in range(20):
        why = model.explain(X.iloc[at])
        assert why.threshold == approx(0.2 if why.label == "ill" else 0.8)
        assert (
            why.probabilities[why.label] > why.threshold
            and "above the costs' threshold" in why.headline()
        )
