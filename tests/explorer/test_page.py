"""The saved page, in a real browser, against Python's answers."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from pgm_bayes.plotting.views import percentage
from tests.classifiers.boosted_models import boosted_model, joined_table
from tests.explorer.browser import IS_FIREFOX
from tests.explorer.test_typed import IN_BOX, NEAREST_BINS, fares_model
from tests.plotting.test_linear_pictures import ARCS, rows
from tests.support import (
    NETWORKS,
    grid,
    mixed_table,
    outside_network,
    random_network,
    split,
    with_holes,
)

pytestmark = pytest.mark.xdist_group("browser")

# Waiting within the page is far cheaper than a locator's polling.
EXPLANATION = """async () => {
    while (document.querySelector(".busy")) await new Promise((resume) => setTimeout(resume));
    return pgmBayes.explanation;
}"""


def ask(page, columns, given, expression):
    """Fill the form with a row, and give a part of the answer."""
    texts = [
        (number, str(column.code(value) if column.kind == "categorical" else value))
        for number, column in enumerate(columns)
        if not pd.isna(value := given.get(column.name))
    ]
    return page.evaluate(
        f"""(texts) => {{
            pgmBayes.form.fill(texts);
            const {{ marginals, verdict }} = pgmBayes.answer;
            return {expression};
        }}""",
        texts,
    )


def assert_explains_alike(page, model, columns, row):
    expected = model.explain(row)
    verdict = ask(page, columns, row, "{...verdict, explain: null}")
    assert verdict["posterior"] == approx(expected.probabilities.tolist(), rel=1e-8)
    pair = model.classes_[[verdict["label"], verdict["rival"]]].tolist()
    assert pair == [expected.label, expected.against]
    assert verdict["threshold"] == approx(expected.threshold)
    why = page.evaluate(EXPLANATION)
    parts = {columns[number].name: part for number, part in zip(why["variables"], why["parts"])}
    for term in why["words"]:
        parts[f"{columns[term['variable']].name}: {term['word']}"] = term["part"]
    assert why["method"] == "shapley"
    assert parts == approx(expected.contributions.to_dict(), abs=1e-8)


def assert_marginals_given(page, network, given, texts=None):
    found = ask(page, list(network.schema.values()), given | (texts or {}), "marginals")
    for theirs, ours in zip(network.marginals(given).values(), found, strict=True):
        ours = [ours["mean"], ours["std"]] if isinstance(ours, dict) else ours
        assert ours == approx(theirs.tolist(), rel=1e-8, abs=1e-10)


def assert_same_marginals(page, network):
    for share in (0, 0.3, 0.7):
        given = (
            with_holes(network.sample(1, 1).astype(object), 1 - share).iloc[0].dropna().to_dict()
        )
        assert_marginals_given(page, network, given)


@pytest.mark.parametrize("name", NETWORKS)
def test_an_example_networks_posteriors(opened, name):
    network = outside_network(name)
    assert_same_marginals(opened(network), network)


@pytest.mark.parametrize("seed", range(3))
def test_posteriors_with_zeros_and_constant_nodes(opened, seed):
    network = random_network(seed, 9, zeros=0.3)
    assert_same_marginals(opened(network), network)


def test_a_linear_networks_posteriors(opened):
    network = pb.fit_network(ARCS, rows(), numeric="linear")
    page = opened(network)
    assert_same_marginals(page, network)
    assert "+ positive slope · − negative slope · ± sign" in page.locator(".view > p").inner_text()


class Weighted(pb.AODE):
    def choose_weights(self, data):
        return {name: place / 2 for place, name in enumerate(data.attributes)}

    def choose_member_weights(self, data, networks):
        return range(len(networks))


class Tempered(pb.TAN):
    def choose_weights(self, data):
        return dict.fromkeys(data.attributes, 0.25)


MODELS = [
    Tempered(),
    Weighted(numeric="linear"),
    pb.NaiveBayes(),
    pb.NaiveBayes(training="discriminative"),
    pb.NaiveBayes(numeric="gaussian"),
    pb.SPODE(),
    pb.TAN(missing="state"),
    pb.TAN(numeric="linear", class_prior="uniform"),
    pb.KDB(costs={("p", "q"): 5, ("r", "q"): 9, ("r", "r"): -1}),
    pb.NetworkClassifier(),
    pb.AODE(min_support=90, class_prior={"p": 0.9, "q": 0.05, "r": 0.05}),
    pb.AODE(numeric="linear"),
    pb.NetworkEnsemble(8),
    pb.NetworkEnsemble(8, missing="state"),
    pb.AutoClassifier(),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_classifiers_posterior_and_contributions(opened, model):
    X, y = split(mixed_table())
    X = with_holes(
        X.assign(height=X["weight"] + np.random.default_rng(1).normal(size=len(X))), 0.05
    )
    X["height"] = X["height"].mask((y == "p") & (X.index % 2 == 0))  # These holes tell the class.
    page = opened(model.fit(X, y))
    asked = with_holes(X.head(8), 0.3, 1)
    # The last three rows have numbers that are near the training range, far from it, and farther.
    low, high = X["weight"].min(), X["weight"].max()
    asked.loc[asked.index[-3:], "weight"] = high + (high - low) * np.array([0.1, 1, 5])
    asked.loc[asked.index[-2], "height"] = low - (high - low)
    for _, row in asked.iterrows():
        assert_explains_alike(page, model, model.schema_.used, row)


@pytest.mark.parametrize("is_alone", [True, False])
def test_boosted_tables_answer_and_explain_as_in_python(opened, is_alone):
    model = boosted_model(is_alone)
    page = opened(model)
    for _, row in with_holes(joined_table(6, 1)[0], 0.2, 1).iterrows():
        assert_explains_alike(page, model, model.schema_.used, row)


TEXTS = [
    "WIN a prize, win £5 now! don't miss",
    "See you in the Straße, ΟΔΟΣ ５ İı",
    "免费送 prize 🎁️ नमस्ते don’t",
    "lunch at noon? 明天见",
]


@pytest.mark.parametrize(
    "model",
    [
        pb.TAN(words=["note"]),
        pb.AODE(words=["note"]),
        pb.NaiveBayes(words=["note"], training="discriminative"),
    ],
    ids=repr,
)
def test_a_text_is_read_as_python_reads_it(opened, model, tmp_path):
    X, y = split(mixed_table())
    rng = np.random.default_rng(0)
    pieces = [TEXTS[code].split() for code in pd.factorize(y)[0] + (rng.random(len(y)) < 0.3)]
    X["note"] = [" ".join([*rng.choice(words, 3), f"n{row}"]) for row, words in enumerate(pieces)]
    page = opened(model.fit(X, y))
    assert model.explain({"note": "prize"}).contributions.any()
    columns = [*model.schema_.used, *model.schema_.words]
    for text in [*TEXTS, "STRASSE οδος unheard", None]:
        given = {"colour": "red", "weight": 1.5, "note": text}
        assert_explains_alike(page, model, columns, given)
    assert "lunch" not in (tmp_path / "model.html").read_text("utf-8")
    if len(model.networks_) == 1:
        given["note"] = TEXTS[2]
        marginals = ask(opened(model.network_), columns, given, "marginals")
        assert marginals[0] == approx(model.network_.query("y", given).tolist())


def test_an_interval_on_a_continuous_node(opened):
    iris = pb.examples.iris().set_axis(["a", "b", "c", "d", "species"], axis=1)
    arcs = [("species", "a"), ("a", "c"), ("c", "d"), ("species", "d"), ("species", "b")]
    network = pb.fit_network(arcs, iris, numeric="linear")
    page = opened(network)
    intervals = {
        ">4": (4, np.inf),
        "≤ 1": (-np.inf, 1),
        "9+": (9, np.inf),
        "2..4.5": (2, 4.5),
        "(−3, −1]": (-3, -1),
    }
    for text, ends in intervals.items():
        assert_marginals_given(page, network, {"c": pd.Interval(*ends), "d": 1.3}, {"c": text})
    both = {"a": pd.Interval(5, 6), "b": pd.Interval(2, 3)}
    assert_marginals_given(page, network, both)
    assert_marginals_given(page, network, {"b": 1e12, "a": 5.0})
    ask(page, network.columns, {"a": ">5", "c": ">3"}, "0")
    assert "no exact answer" in page.locator(".remark").inner_text()


def test_an_interval_of_whole_bins(opened):
    model = pb.TAN(bins={"weight": [0.0, 1.0, 2.0]}).fit(*split(mixed_table()))
    page = opened(model)
    for text, ends in {">1": (1, np.inf), "<=1": (-np.inf, 1), "0..2": (0, 2)}.items():
        expected = model.network_.query("y", {"weight": pd.Interval(*ends)})[model.classes_]
        posterior = ask(page, model.schema_.used, {"weight": text}, "verdict.posterior")
        assert posterior == approx(expected.tolist())
        assert not page.locator(".refused").count()
    ask(page, model.schema_.used, {"weight": "2..1"}, "0")
    assert "leaves out weight" in page.locator(".remark").inner_text()


def test_an_interval_that_cuts_a_bin_is_taken_as_in_the_widget(opened):
    model = fares_model()
    page = opened(model)
    for text, ends in NEAREST_BINS.items():
        posterior = ask(page, model.schema_.used, {"fare": text}, "verdict.posterior")
        given = {"fare": pd.Interval(*ends)} if ends else {}
        assert posterior == approx(model.network_.query("lived", given).tolist())
        note = page.locator(".field p").inner_text().replace("≤", "<=")
        assert note.startswith(f"Taken as {IN_BOX[ends]}, " if ends else "Not used.")
        assert page.get_by_label("fare").input_value() == text


def test_with_many_findings_the_page_says_that_it_shows_removal(opened):
    X, y = split(random_network(2, 12, least_states=2).sample(500, 0))
    model = pb.TAN().fit(X, y)
    page = opened(model)
    ask(page, model.schema_.used, X.iloc[0], "0")
    theirs = model.explain(X.iloc[0], method="removal").contributions[list(X)]
    assert page.evaluate(EXPLANATION)["parts"] == approx(theirs.tolist(), abs=1e-8)
    assert "not Shapley values" in page.locator(".reasons").inner_text()


def test_a_trained_network_has_bars_for_the_class_alone(opened):
    network = pb.TAN(training="discriminative").fit(*split(mixed_table())).network_
    given = {"colour": "red", "weight": 1.5}
    (posterior,) = ask(opened(network), network.columns, given, "marginals")
    assert posterior == approx(network.query("y", given).tolist())


def test_clicks_keys_and_names_that_stay_text(opened):
    name = "</script><img src=x onerror=alert(1)><!--"
    data = mixed_table().rename(columns={"colour": name}).replace({"red": "</script>红"})
    model = pb.TAN().fit(*split(data))
    page = opened(model)

    def assert_answers(given):
        expected = list(map(percentage, model.explain(given).probabilities))
        assert page.locator(".answer output").all_inner_texts() == expected

    page.get_by_label(name, exact=True).select_option(label="</script>红")
    page.get_by_label("weight").fill("1,5")
    page.keyboard.press("Enter")
    assert "Type a number" in page.locator(".remark").inner_text()
    page.locator("[data-node]", has_text="weight").click(position={"x": 12, "y": 8})
    page.keyboard.type("1.5")
    page.keyboard.press("Tab")
    page.locator("[data-node]", has_text="flag").locator(".hover").nth(1).click(force=True)
    assert_answers({name: "</script>红", "weight": 1.5, "flag": True})
    page.locator(".pgm-bayes:not(.busy)").wait_for()
    assert page.locator(".reasons output").count() == 4 and not page.locator("img").count()
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    if IS_FIREFOX:
        return
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(
            page.locator("main").evaluate("(main) => getComputedStyle(main).backgroundColor")
        )
    page.emulate_media(color_scheme="null")
    assert len(colours) == 2


def test_a_date_is_typed_as_one(opened):
    X, y = split(mixed_table())
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta((30 * X["weight"]).round(), unit="D")
    model = pb.NaiveBayes().fit(days.to_frame("day"), y)
    page = opened(model)
    page.get_by_label("day").fill("2024-04-02")
    page.keyboard.press("Enter")
    expected = model.explain({"day": pd.Timestamp("2024-04-02")}).probabilities
    assert page.evaluate("pgmBayes.answer.verdict.posterior") == approx(expected.tolist())


def test_the_file_is_small_and_holds_no_row(tmp_path):
    X, y = split(mixed_table())
    pb.save(pb.TAN().fit(X, y), path := tmp_path / "model.html")
    text = path.read_text("utf-8")
    assert len(text) < 150_000 and not any(repr(value)[:10] in text for value in X["weight"])


def test_what_a_page_cannot_hold_is_refused(tmp_path, asia):
    of_counts = pb.NaiveBayes(numeric="multinomial").fit(np.eye(2), ["a", "b"])
    reasons = {
        "too wide for a page": grid(28),
        "no probabilities": asia.graph,
        "counts columns": of_counts,
    }
    for reason, source in reasons.items():
        with pytest.raises(pb.PgmBayesError, match=reason):
            pb.save(source, tmp_path / "model.html")
    assert not list(tmp_path.iterdir())
