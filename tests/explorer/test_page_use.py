"""The saved page as its reader meets it: what is on the screen must never mislead."""

import string

import numpy as np
import pandas as pd
import pytest

import pgm_bayes as pb
from pgm_bayes.plotting.views import percentage
from tests.support import mixed_table, random_network, split

pytestmark = pytest.mark.xdist_group("browser")

PHONE = {"width": 360, "height": 640}
# Whether nothing lies over an element, and no scrolling has taken it out of sight.
IS_IN_SIGHT = """(element) => {
    const { left, top, bottom, width } = element.getBoundingClientRect();
    const isOnTop = (y) => element.contains(document.elementFromPoint(left + width / 2, y));
    return isOnTop(top + 3) && isOnTop(bottom - 3);
}"""


def field(page, name):
    return page.get_by_label(name, exact=True)


def enter(page, name, text):
    field(page, name).fill(text)
    page.keyboard.press("Enter")


def note_of(page, name):
    return page.locator(f"#{field(page, name).get_attribute('aria-describedby')}")


def assert_shows(page, model, given):
    expected = list(map(percentage, model.predict_proba(given)[0]))
    assert page.locator(".answer output").all_inner_texts() == expected


def test_the_decision_is_that_of_the_costs(opened):
    X = pd.DataFrame({"overtime": ["yes"] * 30 + ["no"] * 70})
    y = pd.Series(["Yes"] * 9 + ["No"] * 84 + ["Yes"] * 7, name="left")
    model = pb.TAN(costs={("Yes", "No"): 5}).fit(X, y)
    page = opened(model)
    for overtime, decision, threshold in (("yes", "Yes", "16.7%"), ("no", "No", "83.3%")):
        given = {"overtime": overtime}
        assert model.predict(given)[0] == decision and model.predict_proba(given)[0, 0] > 0.5
        field(page, "overtime").select_option(label=overtime)
        assert page.locator(".answer h4").inner_text() == f"left: decide {decision}"
        assert f"above the threshold of {threshold}" in page.locator(".answer").inner_text()
        assert page.locator(".reasons h4").inner_text().startswith(f"For {decision}, against")
        parts = page.locator(".reasons output").all_inner_texts()
        assert len(parts) == 3 and sum(float(part.replace("−", "-")) for part in parts) > 0
    assert "Deciding No when it is Yes costs 5." in page.locator(".answer").inner_text()
    assert "prior was set" not in page.locator(".answer").inner_text()


def test_a_prior_that_was_set_is_told(opened, tmp_path):
    X, y = split(mixed_table())
    shares = {"p": 0.5, "q": 0.3, "r": 0.2}
    one = pb.NaiveBayes(class_prior=shares).fit(X, y)
    pb.save(one, tmp_path / "one.json")
    trained = pb.NaiveBayes(class_prior=shares, training="discriminative").fit(X, y)
    several = pb.AODE(class_prior=shares).fit(X, y)
    for source in (pb.load(tmp_path / "one.json"), one.network_, trained, several):
        answer = opened(source).locator(".answer").inner_text()
        assert "prior was set, not learned from the data: p 50.0%, q 30.0%, r 20.0%" in answer


def test_text_that_is_no_number_stays_and_is_never_replaced_by_an_older_value(opened):
    model = pb.TAN().fit(*split(mixed_table()))
    page = opened(model)
    enter(page, "weight", "8")
    field(page, "weight").fill("80,50")
    assert page.locator(".stale").count()
    page.locator("[data-node]", has_text="flag").locator(".hover").nth(1).click(force=True)
    assert field(page, "weight").input_value() == "80,50"
    assert "with no comma" in note_of(page, "weight").inner_text()
    assert "leaves out weight" in page.locator(".remark").inner_text()
    assert_shows(page, model, {"flag": True})

    enter(page, "weight", "2.5")
    assert not page.locator(".refused").count()
    # In the picture, 0 fits the view. It must not become the selected node's value unasked.
    page.locator("[data-node]", has_text="weight").click(position={"x": 12, "y": 8})
    page.keyboard.press("0")
    page.locator("[data-node]", has_text="colour").click(position={"x": 12, "y": 8})
    assert field(page, "weight").input_value() == "2.5"
    assert "was not taken" in page.locator(".remark").inner_text()
    assert_shows(page, model, {"flag": True, "weight": 2.5})


def test_a_far_number_says_how_it_was_read(opened):
    X, y = split(mixed_table())
    model = pb.NaiveBayes().fit(X, y)
    page = opened(model)
    for text, words in (("12", "is read as"), ("1200", "counts as missing")):
        enter(page, "weight", text)
        assert words in note_of(page, "weight").inner_text()
        assert_shows(page, model, {"weight": float(text)})


def test_arrow_keys_pass_an_impossible_state(opened):
    copy = pb.Network.from_cpts(
        {
            "a": {"x": 0.5, "z": 0.5},
            "b": {"x": {"x": 1, "y": 0, "z": 0}, "z": {"x": 0, "y": 0.5, "z": 0.5}},
        },
        parents={"b": "a"},
    )
    page = opened(copy)
    field(page, "a").select_option(label="z")
    field(page, "b").focus()
    page.keyboard.press("ArrowDown")
    assert "impossible" in note_of(page, "b").inner_text()
    assert page.evaluate("pgmBayes.answer.marginals") == [[0, 1], [0, 0.5, 0.5]]
    page.keyboard.press("ArrowDown")
    assert page.evaluate("pgmBayes.answer.marginals") == [[0, 1], [0, 1, 0]]
    # The newer of two entries is left out, and counts as soon as the older is gone.
    field(page, "a").select_option(label="x")
    assert "leaves out a" in page.locator(".remark").inner_text()
    field(page, "b").select_option(index=0)
    assert page.evaluate("pgmBayes.answer.marginals") == [[1, 0], [1, 0, 0]]
    assert not page.locator(".refused").count()


def test_the_form_folds_unused_inputs_away_and_tells_a_state_from_no_choice(opened):
    X, y = split(mixed_table().replace({"red": "unknown"}))
    X["noise"] = np.random.default_rng(3).normal(size=len(X))
    X["apart"] = np.where(X.index % 2, "odd", "even")
    arcs = [("y", "colour"), ("y", "noise"), ("noise", "apart"), ("colour", "size")]
    model = pb.NetworkClassifier(arcs, bins={"noise": []}).fit(
        X[["colour", "size", "noise", "apart"]], y
    )
    page = opened(model)
    shown = [name for name in model.feature_names_in_ if field(page, name).is_visible()]
    assert shown == ["colour", "size"]
    assert "say nothing about y (2)" in page.locator("summary").inner_text()

    colour = field(page, "colour")
    options = colour.locator("option").all_inner_texts()
    assert len(set(options)) == len(options) == 4
    look = (
        "(select) => ['fontStyle', 'backgroundColor'].map((key) => getComputedStyle(select)[key])"
    )
    unset = colour.evaluate(look)
    colour.select_option(label="unknown")
    assert not set(unset) & set(colour.evaluate(look))


def test_a_classifiers_form_does_not_ask_for_a_hidden_node(opened):
    X, y = split(mixed_table()[["colour", "flag", "y"]])
    arcs = [("y", "kind"), ("kind", "colour"), ("kind", "flag")]
    page = opened(pb.NetworkClassifier(arcs, hidden={"kind": 2}, missing="em").fit(X, y))
    assert page.locator(".form label span").all_inner_texts() == ["colour", "flag"]


def test_on_a_phone_the_winner_and_the_focused_field_stay_in_sight(opened):
    rng = np.random.default_rng(0)
    codes = np.arange(520) % 26
    X = pd.DataFrame({f"x{column}": codes + rng.normal(0, 0.5, 520) for column in range(16)})
    y = pd.Series(np.array(list(string.ascii_uppercase))[codes], name="letter")
    page = opened(pb.NaiveBayes(numeric="gaussian").fit(X, y))
    enter(page, "x0", "25")
    winner = page.locator(".answer .row").first
    assert winner.inner_text().startswith("Z") and winner.evaluate(IS_IN_SIGHT)

    page.set_viewport_size(PHONE)
    enter(page, "x15", "no number")
    for part in (winner, page.locator(".answer h4"), page.locator(".remark"), note_of(page, "x15")):
        assert part.evaluate(IS_IN_SIGHT)
    for _ in range(15):
        page.keyboard.press("Shift+Tab")
        assert page.locator("input:focus").evaluate(IS_IN_SIGHT)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_large_network_opens_with_bars_and_says_what_a_finding_changed(opened):
    network = random_network(1, 45, least_states=2)
    page = opened(network)
    assert not page.locator("svg.distant").count()
    parent, _ = next(iter(network.graph.edges))
    given = {parent: network.schema[parent].states[0]}
    field(page, str(parent)).select_option(index=1)
    priors, posteriors = network.marginals(), network.marginals(given)
    gains = {name: posteriors[name] - priors[name] for name in priors if name != parent}
    moved = max(gains, key=lambda name: gains[name].abs().sum())
    state = gains[moved].idxmax()
    first = page.locator(".answer .row").first
    before, after = (percentage(shares[moved][state]) for shares in (priors, posteriors))
    assert first.inner_text().split("\n") == [f"{moved} = {state}", f"{before} → {after}"]
    assert first.evaluate(IS_IN_SIGHT)
    page.get_by_role("button", name="Fit").click()
    assert page.locator("svg.distant").count()
