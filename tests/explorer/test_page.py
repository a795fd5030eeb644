"""The saved page, in a real browser, against Python's answers."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from pgm_bayes.plotting.views import percentage
from tests.explorer.browser import IS_FIREFOX, new_page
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


@pytest.fixture
def opened(running_lab, tmp_path):
    """Saves a model and opens its page, which must ask for nothing more."""
    requests, errors = [], []

    def open_page(model):
        pb.save(model, path := tmp_path / "model.html")
        page.goto(path.as_uri())
        page.locator(".node").first.wait_for()
        return page

    with contextlib.closing(new_page(running_lab.browser)) as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield open_page
    assert not errors and all(each.endswith("model.html") for each in requests)


def ask(page, columns, given, expression):
    findings = [
        None
        if pd.isna(value := given.get(column.name))
        else {"state": column.code(value)}
        if column.kind == "categorical"
        else {"number": float(value)}
        for column in columns
    ]
    return page.evaluate(
        f"""(findings) => {{
            pgmBayes.ask(findings.map((each) => each ?? undefined));
            const {{ marginals, verdict }} = pgmBayes;
            return {expression};
        }}""",
        findings,
    )


def assert_same_marginals(page, network):
    for share in (0, 0.3, 0.7):
        given = (
            with_holes(network.sample(1, 1).astype(object), 1 - share).iloc[0].dropna().to_dict()
        )
        found = ask(page, network.columns, given, "marginals")
        for theirs, ours in zip(network.marginals(given).values(), found, strict=True):
            ours = [ours["mean"], ours["std"]] if isinstance(ours, dict) else ours
            assert ours == approx(theirs.tolist(), rel=1e-8, abs=1e-10)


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
    assert_same_marginals(opened(network), network)


class Weighted(pb.AODE):
    def choose_weights(self, data):
        return {name: place / 2 for place, name in enumerate(data.attributes)}

    def choose_member_weights(self, data, networks):
        return range(len(networks))


MODELS = [
    Weighted(numeric="linear"),
    pb.NaiveBayes(),
    pb.NaiveBayes(training="discriminative"),
    pb.SPODE(),
    pb.TAN(missing="state"),
    pb.TAN(numeric="linear", class_prior="uniform"),
    pb.KDB(),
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
    for (_, row), expected in zip(asked.iterrows(), model.predict_proba(asked)):
        assert ask(page, model.schema_.used, row, "verdict.posterior") == approx(expected, rel=1e-8)
        page.locator(".pgm-bayes:not(.busy)").wait_for()
        why = page.evaluate("pgmBayes.explanation")
        found = pd.Series(why["parts"], [model.schema_.used[at].name for at in why["variables"]])
        theirs = model.explain(row).contributions
        assert why["method"] == "shapley" and len(found) == len(theirs)
        assert found[theirs.index].tolist() == approx(theirs.tolist(), abs=1e-8)


def test_with_many_findings_the_page_says_that_it_shows_removal(opened):
    X, y = split(random_network(2, 12, least_states=2).sample(500, 0))
    model = pb.TAN().fit(X, y)
    page = opened(model)
    ask(page, model.schema_.used, X.iloc[0], "0")
    page.locator(".pgm-bayes:not(.busy)").wait_for()
    theirs = model.explain(X.iloc[0], method="removal").contributions[list(X)]
    assert page.evaluate("pgmBayes.explanation.parts") == approx(theirs.tolist(), abs=1e-8)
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
    assert "takes a number" in page.locator(".remark").inner_text()
    page.locator("[data-node]", has_text="weight").click(position={"x": 12, "y": 8})
    page.keyboard.type("1.5")
    page.keyboard.press("Tab")
    page.locator("[data-node]", has_text="flag").locator(".hover").nth(1).click(force=True)
    assert_answers({name: "</script>红", "weight": 1.5, "flag": True})
    page.locator(".pgm-bayes:not(.busy)").wait_for()
    assert page.locator(".reasons output").count() == 3 and not page.locator("img").count()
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
    assert len(colours) == 2


def test_impossible_evidence_changes_nothing(opened, asia):
    page = opened(asia)
    page.get_by_label("lung").select_option(label="yes")
    page.get_by_label("either").select_option(label="no")
    assert "impossible" in page.locator(".remark").inner_text()
    assert page.get_by_label("either").input_value() == ""


def test_a_date_is_typed_as_one(opened):
    X, y = split(mixed_table())
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta((30 * X["weight"]).round(), unit="D")
    model = pb.NaiveBayes().fit(days.to_frame("day"), y)
    page = opened(model)
    page.get_by_label("day").fill("2024-04-02")
    page.keyboard.press("Enter")
    expected = model.explain({"day": pd.Timestamp("2024-04-02")}).probabilities
    assert page.evaluate("pgmBayes.verdict.posterior") == approx(expected.tolist())


def test_the_file_is_small_and_holds_no_row(tmp_path):
    X, y = split(mixed_table())
    pb.save(pb.TAN().fit(X, y), path := tmp_path / "model.html")
    text = path.read_text("utf-8")
    assert len(text) < 100_000 and not any(repr(value)[:10] in text for value in X["weight"])


def test_what_a_page_cannot_hold_is_refused(tmp_path, asia):
    for source, reason in ((grid(28), "too wide for a page"), (asia.graph, "no probabilities")):
        with pytest.raises(pb.PgmBayesError, match=reason):
            pb.save(source, tmp_path / "model.html")
    assert not list(tmp_path.iterdir())
