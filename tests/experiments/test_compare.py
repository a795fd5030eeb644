import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import LinearSVC

import pgm_bayes as pb
from pgm_bayes.experiments import runner, significance
from tests.support import mixed_table, split

MODELS = {"naive": pb.NaiveBayes(), "tan": pb.TAN()}


def test_measures_match_scikit_learn_on_the_same_folds():
    X, y = split(pb.examples.iris().set_axis(range(500, 350, -1)))
    models = {"tan": pb.TAN(), "logit": LogisticRegression(max_iter=500)}
    result = pb.compare(models, {"iris": (X, y)}, random_state=3)
    for name, model in models.items():
        p = cross_val_predict(
            model, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=3), method="predict_proba"
        )
        assert result.probabilities["iris", name].loc[0].loc[X.index].to_numpy() == approx(p)
        by_fold = [
            [
                np.mean(np.unique(y)[p[test].argmax(1)] == y.iloc[test]),
                metrics.log_loss(y.iloc[test], p[test]),
                ((p[test] - pd.get_dummies(y.iloc[test])) ** 2).sum(axis=1).mean(),
                metrics.roc_auc_score(y.iloc[test], p[test], multi_class="ovr"),
            ]
            for _, test in StratifiedKFold(5, shuffle=True, random_state=3).split(X, y)
        ]
        summary = result.summary().loc["iris", name]
        assert summary.iloc[:4].tolist() == approx(np.mean(by_fold, axis=0))
    assert result.settings["seeds"] == [3] and "numpy" in result.settings["versions"]


def test_rare_classes_and_models_with_no_probabilities():
    X, y = split(pb.examples.iris())
    y, models = y.mask(y.index == 0, "a rare one"), {**MODELS, "svm": LinearSVC()}
    result = pb.compare(models, (X, y), repeats=2)
    assert len(result) == 30 and not result["error"].any()
    assert result.probabilities["data", "tan"].loc[(0, 0), "a rare one"] == 0
    assert result.table().loc["data", "svm"] > 0.9 and np.isnan(
        result.table("brier").loc["data", "svm"]
    )


def test_one_failure_is_reported_and_the_rest_go_on():
    datasets = {"text": split(mixed_table()), "iris": split(pb.examples.iris())}
    with pytest.warns(pb.PgmBayesWarning, match="'logit' failed on 5 fold.*'text'"):
        result = pb.compare({**MODELS, "logit": LogisticRegression(max_iter=500)}, datasets)
    assert result.table().isna().to_numpy().tolist() == [[False, False, True], [False] * 3]


@pytest.mark.usefixtures("no_report")
def test_a_killed_run_resumes_and_other_inputs_are_never_reused(tmp_path, monkeypatch):
    code = (
        "import sys, pgm_bayes as pb; d = pb.examples.iris(); pb.compare({'a': pb.AODE()}, "
        "(d.iloc[:, :4], d.species), repeats=100, output=sys.argv[1])"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path]) as process:
        while process.poll() is None and len(list(tmp_path.glob("folds/*.npz"))) < 5:
            time.sleep(0.02)
        process.kill()
    runs, run_fold = [], runner.run_fold
    monkeypatch.setattr(runner, "run_fold", lambda *a, **k: runs.append(1) or run_fold(*a, **k))
    X, y = split(pb.examples.iris())

    def fresh_folds(model, X, y, **options):
        runs.clear()
        pb.compare({"a": model}, (X, y), output=tmp_path, **options)
        return len(runs)

    assert fresh_folds(pb.AODE(), X, y) == 0
    assert (
        fresh_folds(pb.AODE(alpha=2), X, y) == fresh_folds(pb.AODE(), X.replace(5.1, 5.2), y) == 5
    )
    assert fresh_folds(pb.AODE(), X, y, folds=3) == 3
    for path in tmp_path.glob("folds/*.npz"):
        path.write_bytes(path.read_bytes()[:100])
    assert fresh_folds(pb.AODE(), X, y) == 5
    assert pd.read_csv(tmp_path / "summary.csv")["accuracy"].item() == approx(
        pb.compare([pb.AODE()], (X, y)).table().iloc[0, 0]
    )


def test_the_corrected_t_test_rescales_scipys():
    result = pb.compare(MODELS, split(pb.examples.wine()), repeats=3)
    a, b = (result.loc[result["model"] == name, "brier"] for name in MODELS)
    t = stats.ttest_rel(a, b).statistic / np.sqrt(1 + 15 / 4)
    assert result.t_test("brier").loc[("naive", "tan"), ["t", "p"]].tolist() == approx(
        [t, 2 * stats.t.sf(abs(t), 14)]
    )


def test_tests_across_data_sets_match_scipy_and_statsmodels():
    from statsmodels.stats.multitest import multipletests

    scores = (
        pd.DataFrame(
            np.random.default_rng(0).integers(0, 9, (14, 4)) + np.arange(4), columns=list("abcd")
        )
        / 8
    )
    assert significance.friedman(scores).iloc[:2].tolist() == approx(
        list(stats.friedmanchisquare(*scores.T.to_numpy()))
    )
    tests = significance.wilcoxon_tests(scores)
    assert tests["p_holm"].tolist() == approx(multipletests(tests["p"], method="holm")[1].tolist())
    assert tests.loc["a", "d"].iloc[:3].tolist() == [
        sum(scores.a > scores.d),
        sum(scores.a == scores.d),
        sum(scores.a < scores.d),
    ]


def test_lower_losses_rank_better_and_charts_show_the_results():
    datasets = {seed: split(mixed_table(120, seed)) for seed in range(7)}
    result = pb.compare(
        {"good": pb.NaiveBayes(), "$bad$": pb.TAN(alpha=500), "same": pb.NaiveBayes()}, datasets, 3
    )
    assert result.ranks("log_loss").to_dict() == {"good": 1.5, "same": 1.5, "$bad$": 3}
    bars = [
        line
        for line in pb.draw_critical_difference(result, metric="log_loss").axes[0].lines
        if line.get_linewidth() > 3
    ]
    assert [np.mean(bar.get_xdata()) for bar in bars] == [1.5]
    rows, ax = (
        result.predictions[0, "good"],
        pb.draw_confusion(result, dataset=0, model="good").axes[0],
    )
    counts = metrics.confusion_matrix(rows["true"], rows["predicted"])
    assert [int(text.get_text()) for text in ax.texts] == counts[counts > 0].tolist()
    curve = pb.learning_curve(MODELS, *datasets[0], n_sizes=3).loc["naive", "accuracy"]
    assert (
        curve.iloc[-1] == approx(pb.compare(MODELS, datasets[0]).table().iloc[0, 0])
        and curve.iloc[0] < curve.iloc[-1]
    )


def test_names_stay_text_in_tables():
    keys = {"dataset": "=a_b|c", "repeat": 0, "fold": 0, "n_train": 1, "n_test": 1}
    result = pb.Comparison({**keys, "model": ["50%", "\\input{x}"], "brier": [0.5, 0.25]})
    assert result.format_table(form="csv").splitlines()[1] == "'=a_b|c,0.5,0.25"
    assert result.format_table(digits=2).splitlines()[2] == r"| =a\_b\|c | 0.50 | **0.25** |"
    assert r"50\% & \textbackslash{}input\{x\}" in result.format_table(form="latex")
