"""Columns that repeat one another must not make a classifier worse than the class prior."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import softmax
from sklearn.metrics import log_loss

import pgm_bayes as pb
from pgm_bayes.classifiers.contract import tempering
from pgm_bayes.cli import main
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.schema import encode
from pgm_bayes.model.weighted_attributes import weighted_log_joint

pytestmark = pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")


def echoes(n_rows, seed=0, n_columns=24, share=0.3):
    """Each column is a noisy copy of one trait, which tells a little of the class."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < share).astype(int)
    trait = rng.random(n_rows) < 0.35 + 0.3 * y
    flips = rng.random((n_rows, n_columns)) < 0.2
    return pd.DataFrame(np.where(trait[:, None] ^ flips, "a", "b")).add_prefix("x"), y


X, Y = echoes(1500)
NEW, TRUTH = echoes(4000, seed=1)


def gain_over_prior(model, new=NEW, truth=TRUTH):
    probabilities = model.predict_proba(new)[np.arange(len(truth)), truth]
    return np.log(probabilities / (np.bincount(truth) / len(truth))[truth]).mean()


def exponent_of(model):
    (exponent,) = set(model.attribute_weights_)
    return exponent


@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.SPODE, pb.TAN, pb.KDB, pb.AODE])
def test_the_default_beats_the_prior_where_the_textbook_does_not(kind):
    textbook = kind(smoothing="laplace").fit(X, Y)
    assert exponent_of(textbook) == 1 and gain_over_prior(textbook) < -0.01
    assert gain_over_prior(kind().fit(X, Y)) > 0.02  # The trait itself would give 0.039.


@pytest.mark.parametrize("options", [{"alpha": 0.5}, {"any_parent": True}, {"numeric": "gaussian"}])
def test_options_that_ask_for_the_textbook(options):
    assert exponent_of(pb.NaiveBayes(**options).fit(X, Y)) == 1


def test_a_hook_has_the_last_word():
    class Plain(pb.NaiveBayes):
        def choose_weights(self, data):
            return None

    assert exponent_of(Plain().fit(X, Y)) == 1


@pytest.mark.parametrize("numeric", ["auto", "bins", "linear"])
def test_numbers_that_repeat_one_another(numeric):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 3000)
    numbers = pd.DataFrame(rng.normal(0.8 * y)[:, None] + rng.normal(0, 0.3, (3000, 12)))
    model = pb.NaiveBayes(numeric=numeric).fit(numbers[:1000], y[:1000])
    assert gain_over_prior(model, numbers[1000:], y[1000:]) > 0.05


def test_noise_that_flatters_the_training_rows():
    rng = np.random.default_rng(0)
    noise, y = pd.DataFrame(rng.integers(0, 3, (1060, 300))), rng.integers(0, 2, 1060)
    model = pb.NaiveBayes().fit(noise[:60], y[:60])
    assert (
        pb.NaiveBayes(smoothing="laplace").fit(noise[:60], y[:60]).score(noise[:60], y[:60]) > 0.95
    )
    assert gain_over_prior(model, noise[60:], y[60:]) > -0.05


def test_a_rare_class_in_a_long_table():
    long, y = echoes(60_000, n_columns=12, share=0.002)
    assert gain_over_prior(pb.NaiveBayes(smoothing="laplace").fit(long, y), long, y) < 0
    assert gain_over_prior(pb.NaiveBayes().fit(long, y), long, y) > 0


def test_a_product_that_serves_stays_and_no_row_is_held_out(monkeypatch):
    monkeypatch.delattr(tempering, "_optimism")
    wine = pb.examples.wine()
    assert exponent_of(pb.NaiveBayes().fit(wine.drop(columns="cultivar"), wine["cultivar"])) == 1
    assert exponent_of(pb.NaiveBayes().fit(*echoes(10_000, n_columns=1))) == 1


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_holding_a_row_out_equals_fitting_without_it(seed):
    few, y = echoes(60, seed, n_columns=3, share=0.5)
    few.loc[5, "x0"] = None
    model = pb.SPODE("x1", smoothing="laplace").fit(few, y)
    rows = encode(model.schema_.used, few.assign(**{"class": y}), "error")
    counter = Counter(rows)
    judged = tempering._Judged.of(model.mixture_, counter, np.bincount(y))
    evidence = judged.held_out(counter).evidence[0]
    for row in (0, 5):
        others = pb.SPODE("x1", smoothing="laplace").fit(few.drop(row), np.delete(y, row))
        joint = others.predict_joint_log_proba(few.loc[[row]])[0]
        assert evidence[:, row] == approx(joint - np.log(others.network_.tables[0]))


def test_one_pass_equals_the_sum_by_attribute():
    model = pb.TAN().fit(X, Y)
    holed = NEW[:30].mask(np.random.default_rng(0).random((30, 24)) < 0.3)
    rows, core = encode(model.schema_.used[1:], holed, "error"), model.network_.core
    common = dict.fromkeys(X, 0.25)
    at_once = weighted_log_joint(core, common, rows, 1)
    one_by_one = weighted_log_joint(core, common | {"x0": 0.25 + 1e-12}, rows, 1)
    assert at_once.relative + at_once.offset == approx(one_by_one.relative + one_by_one.offset)


def test_weights_order_and_partitions():
    expected = exponent_of(pb.NaiveBayes().fit(X, Y))
    assert expected < 0.2
    assert exponent_of(pb.NaiveBayes().fit(X[::-1], Y[::-1])) == expected
    table = dd.from_pandas(X.assign(y=Y), npartitions=3)
    assert exponent_of(pb.NaiveBayes().fit(table[list(X)], table["y"])) == expected
    weights = np.arange(600) % 3 + 1
    repeats = np.arange(600).repeat(weights)
    weighted = pb.NaiveBayes().fit(X[:600], Y[:600], weights)
    assert (
        exponent_of(weighted) == exponent_of(pb.NaiveBayes().fit(X.iloc[repeats], Y[repeats])) < 1
    )
    survey = np.random.default_rng(5).uniform(500, 1500, len(Y))
    assert gain_over_prior(pb.NaiveBayes().fit(X, Y, survey)) > 0.02


def test_the_class_prior_and_costs_act_on_the_tempered_evidence():
    plain = pb.NaiveBayes().fit(X, Y)
    evidence = plain.predict_log_proba(NEW) - np.log(plain.network_.tables[0])
    uniform = pb.NaiveBayes(class_prior="uniform").fit(X, Y)
    assert uniform.predict_proba(NEW) == approx(softmax(evidence, axis=1))
    careful = pb.NaiveBayes(costs={(1, 0): 3}).fit(X, Y)
    assert (careful.predict(NEW) == (plain.predict_proba(NEW)[:, 1] > 0.25)).all()


def test_words_are_weighed_beside_the_tempered_columns():
    def with_note(table, y):
        is_told = (y == 1) ^ (np.arange(len(y)) % 5 == 0)
        notes = [f"{'ill' if ill else 'well'} on day{row}" for row, ill in enumerate(is_told)]
        return table.assign(note=notes)

    model = pb.NaiveBayes(words=["note"]).fit(with_note(X, Y), Y)
    assert model.attribute_weights_["x0"] < 0.2
    textbook = pb.NaiveBayes(words=["note"], smoothing="laplace").fit(with_note(X, Y), Y)
    new = with_note(NEW, TRUTH)
    assert gain_over_prior(model, new) > 0.1 > 0 > gain_over_prior(textbook, new)


@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.TAN])
def test_partial_fit_judges_all_chunks_and_goes_on_from_a_file(kind, tmp_path):
    model = kind().partial_fit(X[:5], Y[:5])
    assert exponent_of(model) == 1
    for start in range(5, 1400, 100):
        model.partial_fit(X[start : start + 100], Y[start : start + 100])
    assert gain_over_prior(model) > 0.02
    pb.save(model, tmp_path / "model.json")
    loaded = pb.load(tmp_path / "model.json")
    for continued in (model, loaded):
        continued.partial_fit(X[1405:1406], Y[1405:1406])
    assert exponent_of(loaded) == exponent_of(model) < 1

    document = json.loads((tmp_path / "model.json").read_text(encoding="utf-8"))
    assert "exponent_trial" in str(document)
    damaged = json.dumps(document).replace('"exponent_trial": [[', '"exponent_trial": [[1, ')
    (tmp_path / "damaged.json").write_text(damaged, encoding="utf-8")
    with pytest.raises(pb.PgmBayesError, match="trial of exponents"):
        pb.load(tmp_path / "damaged.json")


def test_chunks_of_one_class_give_no_verdict():
    model = pb.NaiveBayes()
    for label in (1, 0):
        model.partial_fit(X[label == Y], Y[label == Y], classes=[0, 1])
    assert exponent_of(model) == 1
    assert gain_over_prior(model.partial_fit(*echoes(500, seed=2))) > 0.02


def test_the_exponent_of_fit_stays_under_partial_fit():
    model = pb.NaiveBayes().fit(X, Y)
    before = exponent_of(model)
    assert exponent_of(model.partial_fit(NEW[:3], TRUTH[:3])) == before < 1


def test_summary_explanation_and_cross_check_tell_of_it():
    model = pb.NaiveBayes().fit(X.iloc[:, :8], Y)
    assert f"raised to the power {exponent_of(model)}" in model._repr_html_()
    row = NEW.iloc[[0], :8]
    assert model.explain(row).probability == approx(model.predict_proba(row).max())
    report = pb.cross_check(model, X.iloc[:, :8], Y, n_rows=2)
    assert report.agrees and any("exponents" in reason for reason in report.not_compared)


def test_the_fit_command_tells_of_it(tmp_path, capsys):
    X.assign(y=Y).to_csv(tmp_path / "echoes.csv", index=False)
    options = ["--target", "y", "--model", "tan", "-o", str(tmp_path / "model.json")]
    assert main(["fit", str(tmp_path / "echoes.csv"), *options]) == 0
    exponent = exponent_of(pb.load(tmp_path / "model.json"))
    assert f"raised to the power {exponent}" in capsys.readouterr().out


@pytest.mark.parametrize("kind", [pb.TAN, pb.KDB])
def test_arcs_that_are_the_best_of_many_on_noise_do_not_make_it_sure(kind):
    noise = pd.DataFrame(np.random.default_rng(0).integers(0, 6, (700, 151)))
    X, y = noise.iloc[:, 1:], noise[0]
    model = kind().fit(X[:200], y[:200])
    assert log_loss(y[200:], model.predict_proba(X[200:])) < 1.05 * np.log(6)
