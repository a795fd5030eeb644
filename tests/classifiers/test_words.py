"""Bags of words: counts and raw text, against scikit-learn's MultinomialNB and against refitting."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import log_loss
from sklearn.naive_bayes import MultinomialNB

import pgm_bayes as pb
from pgm_bayes.cli import main
from pgm_bayes.data.cells.text import words_in
from pgm_bayes.model.conditionals.multinomial import WEIGHTS

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprst" for vowel in "aeiou"]
VOCABULARY = np.array([first + second for first in SYLLABLES for second in SYLLABLES])
MESSAGES = pd.DataFrame(
    {"message": ["Win cash now!", "cash prize, win win", "lunch at noon?", "noon meeting at work"]}
)
LABELS = pd.Series(["spam", "spam", "ham", "ham"], name="label")


def corpus(n_rows=300, n_words=200, length=12, telling=0.5, n_classes=3, seed=0):
    """Messages of words that follow Zipf's law, beside a label and a number that tell too."""
    rng = np.random.default_rng(seed)
    y = rng.choice(n_classes, n_rows, p=softmax(-0.7 * np.arange(n_classes)))
    tilts = telling * rng.normal(size=(n_classes, n_words))
    shares = softmax(tilts - np.log(np.arange(3, n_words + 3)), axis=1)
    messages = [" ".join(rng.choice(VOCABULARY[:n_words], length, p=shares[label])) for label in y]
    sender = np.where(rng.random(n_rows) < 0.5, y, rng.integers(n_classes, size=n_rows))
    X = pd.DataFrame({"sender": sender, "message": messages, "size": rng.normal(y, 1.5)})
    return X.assign(sender=X["sender"].map("s{}".format)), pd.Series(y, name="kind")


def reference(counts, y, weights=None, alpha=1.0):
    """scikit-learn's model, given the smoothed class prior."""
    prior = np.bincount(y, weights) + alpha
    return MultinomialNB(alpha=alpha, class_prior=prior / prior.sum()).fit(counts, y, weights)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dok", "tfidf", "uint8"])
def test_a_sparse_matrix_of_counts_is_multinomial(form):
    X, y = corpus(60)
    counts = CountVectorizer().fit_transform(X["message"])
    if form == "tfidf":
        counts = TfidfTransformer().fit_transform(counts)
    else:
        counts = counts.astype(form) if form == "uint8" else counts.asformat(form)
    for weights in (None, np.arange(len(y)) % 3):
        model = pb.NaiveBayes(alpha=0.5).fit(counts, y, weights)
        expected = reference(counts, y, weights, 0.5).predict_joint_log_proba(counts)
        assert model.predict_joint_log_proba(counts) == approx(expected)
        assert model.predict_joint_log_proba(counts.toarray()) == approx(expected)
    assert model.n_features_in_ == counts.shape[1]
    assert list(model.graph_.edges) == [("kind", "words")]


@given(st.integers(0, 10**6), st.integers(1, 9))
@settings(max_examples=10, deadline=None, derandomize=True)
def test_chunks_of_counts_add_up(seed, cut):
    rng = np.random.default_rng(seed)
    counts, y = rng.poisson(0.7, (10, 5)), np.sort(np.arange(10) % 3)
    model = pb.NaiveBayes()
    for rows in (slice(cut), slice(cut, None)):
        model.partial_fit(sparse.csr_array(counts[rows]), y[rows])
    assert model.predict_proba(counts) == approx(reference(counts, y).predict_proba(counts))


def test_named_counts_go_beside_labels_and_match_by_name():
    X, y = corpus(80, 20)
    vectorizer = CountVectorizer()
    counts = vectorizer.fit_transform(X["message"]).toarray()
    table = pd.DataFrame(counts, columns=vectorizer.get_feature_names_out()).join(X["sender"])
    model = pb.TAN(numeric="multinomial").fit(table, y)
    expected = pb.TAN().fit(X[["sender"]], y).predict_joint_log_proba(X)
    expected += counts @ reference(counts, y).feature_log_prob_.T
    assert model.predict_joint_log_proba(table.iloc[:, ::-1]) == approx(expected)
    assert model.explain({"baba": 2}).values.to_dict() == {"baba": 2}
    with pytest.raises(pb.PgmBayesError, match=r"lacks the column.*'baba'"):
        model.predict(table.drop(columns="baba"))


def test_what_is_no_count():
    y = [0, 1, 0, 1]
    signed = sparse.csr_array([[1.5, 0], [0, -2.5], [2.5, 0], [0, 1.5]])
    assert "words" not in pb.NaiveBayes().fit(signed, y).schema_
    model = pb.NaiveBayes().fit(abs(signed), y)
    before = model.predict_proba([[1, 0]])
    for refused in (
        lambda: pb.NaiveBayes(numeric="multinomial").fit(signed, y),
        lambda: model.predict(signed),
        lambda: model.partial_fit(signed, y),
    ):
        with pytest.raises(pb.PgmBayesError, match=r"Column 1 holds -2.5"):
            refused()
    with pytest.raises(pb.PgmBayesError, match="3 features"):
        model.predict(sparse.csr_array(np.ones((2, 3))))
    assert model.predict_proba(np.array([[1, np.nan]])) == approx(before)


def test_a_stored_zero_rules_no_class_out():
    model = pb.NaiveBayes(alpha=0).fit(sparse.csr_array([[2, 0], [0, 1]]), [0, 1])
    row = sparse.csr_array(([1.0, 0.0], [0, 1], [0, 2]))
    assert model.predict_proba(row).tolist() == [[1, 0]]
    assert row.nnz == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don’t MISS $5_000", ["don't", "miss", "$", "5", "000"]),
        ("Don't MISS $5_000", ["don't", "miss", "$", "5", "000"]),
        ("ＶＩＰ免费，到 café😀", ["vip", "免", "费", "免费", "到", "café", "😀"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
    ],
)
def test_words_of_any_script(text, words):
    assert words_in(text) == words


def test_text_alone_is_the_textbooks_model():
    X, y = corpus()
    vectorizer = CountVectorizer()
    expected = reference(vectorizer.fit_transform(X["message"][:100]), y[:100])
    model = pb.NaiveBayes(words=["message"]).fit(X[["message"]][:100], y[:100])
    assert model.predict_proba(X) == approx(expected.predict_proba(vectorizer.transform(X.message)))
    assert model.network_.cpt("message").to_numpy() == approx(np.exp(expected.feature_log_prob_))
    split = X[["message"]].map(str.split)
    by_lists = clone(model).fit(split[:100], y[:100])
    assert by_lists.predict_proba(split) == approx(model.predict_proba(X))


def test_more_of_a_word_says_more_and_no_word_says_nothing():
    model = pb.NaiveBayes().fit(MESSAGES, LABELS)
    new = pd.DataFrame({"message": ["win", "WIN win win", "", None, "zebra"]})
    # "win" is 4/16 of spam and 1/16 of ham, with Laplace's counts.
    assert model.predict_proba(new)[:, 1] == approx([4 / 5, 64 / 65, 0.5, 0.5, 0.5])


def test_chinese_is_found_and_explained():
    texts = ["恭喜中奖免费领取", "免费领取现金大奖", "明天中午一起吃饭", "明天下午开会讨论"]
    model = pb.TAN().fit(pd.DataFrame({"短信": texts}), ["垃圾", "垃圾", "正常", "正常"])
    why = model.explain({"短信": "点击免费"})
    assert why.label == "垃圾"
    assert why.contributions["短信: 免费"] > 0


@pytest.mark.parametrize(
    "model",
    [
        pb.NaiveBayes(),
        pb.NaiveBayes(training="discriminative"),
        pb.SPODE(),
        pb.TAN(class_prior="uniform"),
        pb.AODE(),
        pb.KDB(),
        pb.NetworkClassifier(),
        pb.NetworkEnsemble(3),
        pb.AutoClassifier(),
    ],
    ids=repr,
)
def test_text_beside_other_columns(model, tmp_path):
    X, y = corpus(500)
    X.loc[::9, "message"] = None
    seen, new = slice(250), slice(250, None)
    without = clone(model).set_params(ignore=["message"]).fit(X[seen], y[seen])
    model = clone(model).fit(X[seen], y[seen])
    answers = model.predict_proba(X[new])
    assert log_loss(y[new], answers) < log_loss(y[new], without.predict_proba(X[new])) - 0.05

    vectorizer = CountVectorizer()
    words = reference(vectorizer.fit_transform(X.message[seen].fillna("")), y[seen])
    evidence = vectorizer.transform(X.message[new].fillna("")) @ words.feature_log_prob_.T
    logs = without.predict_log_proba(X[new]) + model.attribute_weights_["message"] * evidence
    assert answers == approx(softmax(logs, axis=1))
    assert all(graph.has_edge("kind", "message") for graph in model.graphs_)

    for method in ("removal", "shapley"):
        why = model.explain(X.iloc[1], method=method)
        word = X.message[1].split()[0]
        assert why.values[f"message: {word}"] == X.message[1].split().count(word)
        lacking = model.explain(
            X.iloc[1].drop("message").to_dict(), label=why.label, against=why.against, method=method
        )
        assert why.interaction == approx(lacking.interaction, abs=1e-9)
        assert why.contributions["size"] == approx(lacking.contributions["size"])

    pb.save(model, tmp_path / "model.json")
    for loaded in (pb.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert loaded.predict_proba(X[new]) == approx(answers, abs=1e-12)


def test_the_weight_is_judged_by_leave_one_out():
    X, y = corpus(30, 60)
    model = pb.NaiveBayes(words=["message"], numeric="gaussian").fit(X, y)
    others = pb.NaiveBayes(ignore=["message"], numeric="gaussian").fit(X, y).predict_log_proba(X)
    losses = np.zeros(len(WEIGHTS))
    for row in X.index:
        vectorizer = CountVectorizer()
        words = MultinomialNB().fit(vectorizer.fit_transform(X.message.drop(row)), y.drop(row))
        evidence = vectorizer.transform([X.message[row]]) @ words.feature_log_prob_.T
        losses -= log_softmax(others[row] + WEIGHTS[:, None] * evidence, axis=1)[:, y[row]]
    assert model.mixture_.words[0].trial.losses == approx(losses)


def test_text_that_tells_nothing_does_no_harm():
    X, y = corpus(600, 3000, 60, telling=0)
    seen, new = slice(300), slice(300, None)
    plain = pb.TAN(ignore=["message"]).fit(X[seen], y[seen])
    with pytest.warns(pb.PgmBayesWarning, match="add nothing.*'message'.*words="):
        found = pb.TAN().fit(X[seen], y[seen])
    assert found.predict_proba(X[new].drop(columns="message")) == approx(
        plain.predict_proba(X[new])
    )
    # Copies of a row, as from oversampling, do not vouch for one another.
    thrice = np.tile(np.arange(300), 3)
    named = pb.TAN(words="message").fit(X.iloc[thrice], y.iloc[thrice])
    assert named.attribute_weights_["message"] < 0.05


def test_the_textbook_gives_way_where_it_is_worse_than_no_words():
    X, y = corpus(300, telling=0.25)
    text = (X[["message"]] + " ") * 10
    weights = [
        pb.NaiveBayes(words=["message"], numeric=numeric).fit(text, y).attribute_weights_["message"]
        for numeric in ("auto", "multinomial")
    ]
    assert weights[0] < 0.2
    assert weights[1] == 1


def test_repeated_words_get_less_weight():
    X, y = corpus(400, telling=0.8)
    repeated = X.assign(message=(X["message"] + " ") * 8)
    weights = [pb.TAN().fit(table, y).attribute_weights_["message"] for table in (X, repeated)]
    assert weights[0] > 0.5
    assert weights[1] < 0.15


def test_names_are_no_prose_and_words_can_be_turned_off():
    X, y = corpus(100, length=4)
    for model, table in [
        (pb.TAN(), X.assign(message=X.message.str.title())),
        (pb.TAN(words=[]), X),
    ]:
        with pytest.warns(pb.PgmBayesWarning, match="'message'.*words="):
            assert model.fit(table, y).schema_["message"].kind == "ignored"


def test_weights_are_repeated_rows():
    X, y = corpus(90)
    weights = np.arange(90) % 3
    rows = np.arange(90).repeat(weights)
    model = pb.NaiveBayes(words=["message"], numeric="gaussian")
    weighted, repeated = (
        clone(model).fit(X, y, weights),
        clone(model).fit(X.iloc[rows], y.iloc[rows]),
    )
    assert weighted.schema_["message"] == repeated.schema_["message"]
    assert weighted.predict_proba(X) == approx(repeated.predict_proba(X))
    plain = clone(model).fit(X, y).predict_proba(X)
    assert clone(model).fit(X, y, np.full(90, 1 / 90)).predict_proba(X) == approx(plain)


def test_partial_fit_takes_late_words_and_classes(tmp_path):
    X, y = corpus(90, telling=1.5)
    order = np.argsort(-y.to_numpy(), kind="stable")
    X, y = X[["message"]].iloc[order], y.iloc[order]
    X.iloc[:2] = None
    model = pb.NaiveBayes(words=["message"])
    for rows in (slice(2), slice(2, 3), slice(3, 50), slice(50, None)):
        model.partial_fit(X[rows], y[rows])
        pb.save(model, tmp_path / "model.json")
        model = pb.load(tmp_path / "model.json")
    whole = clone(model).fit(X, y)
    assert model.schema_["message"].vocabulary == whole.schema_["message"].vocabulary
    assert model.predict_proba(X) == approx(whole.predict_proba(X))


def test_partial_fit_goes_on_weighing():
    X, y = corpus(400, telling=0.8)
    X["message"] = (X["message"] + " ") * 4
    model = pb.TAN()
    for rows in np.split(np.arange(400), [10, 11, 50, 100, 200, 300]):
        model.partial_fit(X.iloc[rows], y.iloc[rows])
    whole = pb.TAN().fit(X, y)
    assert model.network_.cpt("message").equals(whole.network_.cpt("message"))
    assert model.attribute_weights_["message"] == approx(
        whole.attribute_weights_["message"], rel=0.55
    )


def test_partitions_give_the_model_of_the_whole():
    dask = pytest.importorskip("dask.dataframe")
    X, y = corpus(120)
    table = dask.from_pandas(X.assign(kind=y, weight=np.arange(120) % 3), npartitions=3)
    model = pb.NaiveBayes(words=["message"], numeric="gaussian")
    whole = clone(model).fit(X, y, np.arange(120) % 3)
    model.fit(table[list(X)], table["kind"], table["weight"])
    assert model.predict_proba(table[list(X)]).compute() == approx(whole.predict_proba(X))


def test_the_network_takes_text_as_evidence(tmp_path):
    X, y = corpus()
    model = pb.TAN(words=["message"]).fit(X, y)
    pb.save(model.network_, tmp_path / "network.json")
    row = X.iloc[0].to_dict()
    for network in (pb.load(tmp_path / "network.json"), pickle.loads(pickle.dumps(model.network_))):
        assert network.query("kind", row).to_numpy() == approx(model.predict_proba(X[:1])[0])
        assert network.predict_proba(X, "kind").to_numpy() == approx(model.predict_proba(X))
    joint = model.predict_joint_log_proba(X)[np.arange(len(X)), y]
    assert network.log_likelihood(X.assign(kind=y)).to_numpy() == approx(joint)
    text = {"message": row["message"]}
    by_class = np.array([network.query("sender", {"kind": kind}) for kind in range(3)])
    expected = network.query("kind", text).to_numpy() @ by_class
    assert network.marginals(text)["sender"].to_numpy() == approx(expected)
    assert network.impute(X[:3].assign(kind=None))["message"].equals(X["message"][:3])
    with pytest.raises(pb.PgmBayesError, match="'message' is a bag of words"):
        network.query("message")
    again = pb.NetworkClassifier(model.graph_, words=["message"]).fit(X, y)
    assert set(again.graph_.edges) == set(model.graph_.edges)


def test_a_trained_network_answers_as_its_classifier():
    X, y = corpus(150, telling=1)
    model = pb.NaiveBayes(training="discriminative", words=["message"]).fit(X, y)
    X.loc[::2, "size"] = np.nan
    expected = model.predict_proba(X)
    assert model.network_.predict_proba(X, "kind").to_numpy() == approx(expected)
    assert model.network_.query("kind", X.iloc[0]).to_numpy() == approx(expected[0])


def test_the_worked_product_and_the_importances_have_the_words():
    model = pb.NaiveBayes().fit(MESSAGES, LABELS)
    worked = model.explain({"message": "win win noon"}).worked()["spam"]
    assert worked["P(message: win | label)^2"] == approx((4 / 16) ** 2)
    assert worked["product"] == approx(1 / 2 * (4 / 16) ** 2 / 16)
    counts = sparse.csr_array([[1, 3, 0], [1, 0, 3]])
    assert pb.NaiveBayes().fit(counts, [0, 1]).feature_importances_ == approx(
        [0, 1.5 * np.log(2), 1.5 * np.log(2)]
    )


def test_explanations_over_a_table_add_up():
    X, y = corpus(100)
    model = pb.NaiveBayes(words=["message"]).fit(X, y)
    why = model.explain_rows(X)
    total = why.contributions.sum(axis=1) + why.rows["prior_log_odds"]
    assert total.to_numpy() == approx(why.rows["log_odds"].to_numpy())
    assert why.contributions.shape[1] == 2 + 100 + 1
    effects = model.effects().loc[("message", "baba")]
    one = model.explain({"message": "baba"}, label=0, against=1)
    assert effects[0] - effects[1] == approx(one.contributions["message: baba"])


def test_words_stay_text_and_other_formats_refuse(tmp_path):
    hostile = "<img src=x>$\\alpha$"
    X = pd.DataFrame({"message": [[hostile], ["plain"]]})
    model = pb.NaiveBayes(words="message").fit(X, ["a", "b"])
    why = model.explain(X[:1])
    assert "&lt;img src=x&gt;" in why._repr_html_()
    pb.draw(why, tmp_path / "why.svg")
    pb.draw(model, tmp_path / "model.svg", given={"message": hostile})
    pb.draw_effects(model, tmp_path / "effects.svg")
    for picture in tmp_path.glob("*.svg"):
        assert "&lt;img src=x&gt;$" in picture.read_text("utf-8")
    with pytest.raises(pb.PgmBayesError, match="bag of words 'message'"):
        pb.save(model, tmp_path / "model.bif")
    assert not (tmp_path / "model.bif").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"words": ["mesage"]}, "'mesage'.*words="),
        ({"words": ["message"], "ignore": ["message"]}, "both words= and ignore="),
        ({"words": ["message"], "alpha": -1}, "alpha"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.NaiveBayes(**options).fit(MESSAGES, LABELS)


def test_a_damaged_vocabulary_is_refused(tmp_path):
    path = tmp_path / "model.json"
    pb.save(pb.NaiveBayes().fit(MESSAGES, LABELS), path)
    document = json.loads(path.read_text("utf-8"))
    next(column for column in document["columns"] if column["kind"] == "words")["vocabulary"].pop()
    path.write_text(json.dumps(document), "utf-8")
    with pytest.raises(pb.PgmBayesError, match="do not fit its words"):
        pb.load(path)


def test_compare():
    X, y = corpus(150, telling=1)
    result = pb.compare(["naive", "logistic", "majority"], {"messages": (X[["message"]], y)}, 3)
    accuracy = result.table("accuracy").iloc[0]
    assert min(accuracy["naive"], accuracy["logistic"]) > accuracy["majority"] + 0.1


def test_the_first_of_a_few_messages_is_no_header(tmp_path):
    file = tmp_path / "messages.tsv"
    MESSAGES.set_index(LABELS).to_csv(file, sep="\t", header=False)
    with pytest.warns(pb.PgmBayesWarning, match="looks like data"):
        assert pb.read_table(file)[0].tolist() == LABELS.tolist()


@pytest.mark.parametrize("header", ["", "label\ttext\n"])
def test_the_command_line_fits_labelled_messages(header, tmp_path, capsys):
    X, y = corpus(100, telling=1.5, n_classes=2)
    labels = y.map({0: "ham", 1: "spam"})
    lines = [f'{label}\t"{text[:4]}", {text}\n' for label, text in zip(labels, X["message"])]
    file, model = tmp_path / "messages.txt", str(tmp_path / "model.json")
    file.write_text(header + "".join(lines), "utf-8")
    assert main(["fit", str(file), "-o", model]) == 0
    assert main(["predict", model, str(file), "-o", str(tmp_path / "out.csv")]) == 0
    assert (pd.read_csv(tmp_path / "out.csv")["prediction"] == labels).mean() > 0.95
    if not header:
        new = [f'"{X.message[row][:4]}, {X.message[row]}\n' for row in range(6)]
        file.write_text("".join(new), "utf-8")
        assert main(["predict", model, str(file), "-o", str(tmp_path / "out.csv")]) == 0
        assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == labels[:6].tolist()
    name = "text" if header else "1"
    assert main(["explain", model, "--given", f"{name}=baba... babe, babi"]) == 0
    assert f"{name}: babe" in capsys.readouterr().out


@pytest.mark.parametrize("commonest", [None, "ok"])
def test_messages_that_repeat_are_words_beside_other_columns(commonest, tmp_path):
    rng = np.random.default_rng(0)
    topics = {"spam": ["win", "free", "prize", "cash"], "ham": ["lunch", "home", "later", "mum"]}
    messages = [
        (label, " ".join(rng.choice([*words, "the", "for", "you"], 6)))
        for label, words in topics.items()
        for _ in range(30)
    ]
    data = pd.DataFrame(messages * 10, columns=["label", "message"]).sample(frac=1, random_state=0)
    if commonest:
        data.loc[rng.random(600) < 0.7, "message"] = commonest
    data["hour"] = rng.integers(0, 24, 600)
    data["answer"] = rng.choice([f"i agree with point {letter}" for letter in "abcdefghijkl"], 600)
    data.to_csv(tmp_path / "sms.csv", index=False)
    command = [
        "fit",
        str(tmp_path / "sms.csv"),
        "--target",
        "label",
        "-o",
        str(tmp_path / "m.json"),
    ]
    assert main(command) == 0
    model = pb.load(tmp_path / "m.json")
    assert (model.schema_["message"].kind, model.schema_["answer"].kind) == ("words", "categorical")
    assert model.predict_proba({"message": "a free cash prize to win"})[0, 1] > 0.9


def test_set_sentences_whose_words_tell_nothing_stay_labels():
    names = [first + second for first in "bcdfgh" for second in "aeiou"]
    number = np.arange(600) % 30
    X = pd.DataFrame({"reply": [f"please see form {names[n]}" for n in number]})
    X["hour"] = np.arange(600) % 7
    model = pb.NaiveBayes().fit(X, number % 2)
    assert model.schema_["reply"].kind == "categorical" and model.score(X, number % 2) == 1
