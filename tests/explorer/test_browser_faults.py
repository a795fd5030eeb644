"""In a real JupyterLab: nothing is set that was not meant, nothing is lost, and all can be read."""

import pytest
from pytest import approx

import pgm_bayes as pb
from pgm_bayes.plotting.views import percentage
from tests.explorer.browser import IS_FIREFOX
from tests.explorer.test_browser import assert_shows
from tests.support import mixed_table, outside, split

pytestmark = pytest.mark.xdist_group("browser")
ASIA = "d = pb.examples.asia().sample(5000, 0); w = pb.explore(pb.hill_climb(d), d); w"


def show_model(lab, model):
    pb.save(model, lab.folder / "model.json")
    lab.show("w = pb.explore(pb.load('model.json')); w")


def arcs(lab):
    return set(map(tuple, lab.value("list(w.graph.edges)")))


def is_inside(inner, outer):
    a, b = inner.bounding_box(), outer if isinstance(outer, dict) else outer.bounding_box()
    sides = ("x", "width"), ("y", "height")
    return all(b[at] - 1 <= a[at] <= a[at] + a[size] <= b[at] + b[size] + 1 for at, size in sides)


def test_no_key_on_any_control_reaches_the_notebook(lab):
    lab.show(ASIA)
    cells = lab.cells()
    lab.click_name("lung")
    adding = lab.root.get_by_label("Add a parent…", exact=True)
    adding.focus()
    lab.page.keyboard.press("ArrowDown")
    assert adding.input_value() == "0"
    controls = lab.root.locator(
        ":is(button, select, summary, input, svg):visible"
    ).element_handles()
    assert len(controls) > 25
    for control in [lab.root.element_handle(), *reversed(controls)]:
        if not control.is_visible():  # The keys in the picture have selected another node.
            continue
        control.focus()
        lab.page.keyboard.type("axddm")
        for key in ("ArrowDown", "ArrowUp", "Escape"):
            lab.page.keyboard.press(key)
        assert lab.root.evaluate("(root) => root.contains(document.activeElement)")
    assert lab.cells() == cells
    lab.page.locator(".pgm-bayes:not(.busy)").wait_for()
    slider = lab.root.locator("[type=range]")
    before = int(slider.input_value())
    slider.focus()
    lab.key("ArrowLeft")
    assert int(slider.input_value()) == before - 1


def test_a_typed_number_is_taken_shown_back_and_kept(lab):
    model = pb.TAN().fit(*split(mixed_table()))
    show_model(lab, model)
    lab.node("weight").click(position={"x": 12, "y": 8})
    lab.page.keyboard.type("2.5")
    lab.key("Enter")
    assert lab.value("w.evidence") == {"weight": 2.5}
    assert_shows(lab, model.network_, {"weight": 2.5})
    assert lab.root.get_by_label("Observe a value").input_value() == "2.5"
    lab.click_name("weight")
    lab.page.keyboard.type("-1")
    lab.click_name("size")
    lab.page.keyboard.type("3")
    lab.click_name("colour")
    assert lab.value("w.evidence") == {"weight": -1, "size": 3}


def test_a_mixture_keeps_its_evidence_and_gives_its_own_answer(lab):
    X, y = split(mixed_table())
    model, given = pb.NetworkEnsemble(6).fit(X, y), {"weight": 0.3, "size": 2}
    show_model(lab, model)
    with lab.answered():
        lab.value(f"setattr(w, 'evidence', {given})")
    members = lab.root.get_by_label("Member", exact=True)
    for member in (3, 0):
        with lab.answered():
            members.select_option(index=member)
        network = model.networks_[member]
        assert_shows(lab, network, {n: v for n, v in given.items() if n in network.nodes})
        assert members.input_value() == str(member) and lab.value("w.evidence") == given
    assert "attributes, weight" in members.text_content()
    expected = list(map(percentage, model.explain(given).probabilities))
    assert lab.root.locator(".panel output").all_inner_texts()[:3] == expected


def test_a_blank_is_evidence_where_missing_is_a_state(lab):
    path = outside("tables/titanic_train.csv")
    X, y = split(pb.read_table(path), "Survived")
    with pytest.warns(pb.PgmBayesWarning):
        model = pb.TAN(missing="state").fit(X, y)
    show_model(lab, model)
    row = int(X["Age"].isna().argmax())
    table = f"pb.read_table({str(path.resolve())!r}).drop(columns='Survived')"
    with lab.answered():
        lab.value(f"setattr(w, 'evidence', {table}.iloc[{row}])")
    assert lab.figures("Survived") == list(map(percentage, model.predict_proba(X.iloc[[row]])[0]))


def test_rules_hold_along_the_history(lab):
    lab.show(
        "d = pb.examples.asia().sample(5000, 0)\n"
        "w = pb.explore(pb.hill_climb(d, forbidden=[('lung', 'smoke')]), d); w"
    )
    assert "forbidden" in lab.text("panel")
    lab.click_name("lung")
    with lab.answered():
        lab.root.get_by_title("Edit: smoke → lung").click()
    lab.press("Pin")
    lab.press("Climb")
    assert "no better graph" in lab.text("remark")
    lab.root.locator("[type=range]").focus()
    lab.key("Home")
    assert arcs(lab) == {("smoke", "lung")} and "rules hold" in lab.text("remark")
    lab.press("Climb")
    assert "Searched" in lab.text("remark") and ("smoke", "lung") in arcs(lab)


@pytest.mark.skipif(IS_FIREFOX, reason="Firefox's driver sends a double-click as two single ones.")
def test_a_double_click_makes_one_edit(lab):
    lab.show("d = pb.examples.asia().sample(5000, 0); w = pb.explore([], d); w")
    with lab.answered():  # Python answers the first click before the second comes.
        lab.root.get_by_role("button", name="Add", exact=True).first.dblclick(delay=150)
    lab.page.keyboard.press("Enter")
    assert len(arcs(lab)) == 1
    lab.key("Control+z")
    assert not arcs(lab)


def test_a_move_that_cannot_be_made_shows_no_gain(lab):
    lab.show(
        "d = pb.examples.asia().sample(500, 0)\n"
        "w = pb.explore([('smoke', 'lung'), ('lung', 'dysp'), ('smoke', 'dysp')], d); w"
    )
    lab.click_name("dysp")
    with lab.answered():
        lab.root.get_by_title("Edit: smoke → dysp").click()
    assert "(cycle)" in lab.root.locator(".row", has_text="The other way").inner_text()


def test_what_is_found_comes_into_view_with_its_whole_table(lab):
    lab.show(f"w = pb.explore(pb.load({str(outside('networks/alarm.bif.gz').resolve())!r})); w")
    for name in ("HRBP", "HR", "CATECHOL"):
        lab.find(name)
        assert lab.root.locator(".node.selected title").text_content() == name
    scroller = lab.root.locator(".scroller")
    scroller.evaluate("(box) => box.scrollTo(0, 1e4)")
    for cell in [
        *lab.root.locator("thead th").all(),
        *lab.root.locator("tr").last.locator("td").all(),
    ]:
        assert is_inside(cell, scroller)
    lab.press("TPR")
    assert is_inside(lab.node("TPR"), lab.root.locator("svg"))


def test_an_observed_rare_state_is_named_and_a_refusal_is_in_view(lab):
    lab.show(
        "import numpy as np; p = np.arange(150) / np.arange(150).sum()\n"
        "w = pb.explore(pb.Network.from_cpts({'a': p}), given={'a': 17}); w"
    )
    assert "17100%" in lab.node("a").text_content()
    lab.page.set_viewport_size({"width": 1366, "height": 657})
    lab.click_name("a")
    lab.page.keyboard.type("0")
    lab.key("Enter")
    assert "impossible" in lab.text("remark")
    assert is_inside(lab.root.locator(".remark"), {"x": 0, "y": 0, "width": 1366, "height": 657})
    lab.page.set_viewport_size({"width": 1400, "height": 1000})


def test_a_small_classifier_opens_readable(lab, melons):
    show_model(lab, pb.TAN().fit(*split(melons)))
    assert lab.root.locator("svg > g").evaluate("(world) => world.getCTM().a") > 0.8


def test_what_if(lab, asia):
    fitted = pb.fit_network(asia.graph, asia.sample(2000, 0))
    show_model(lab, fitted)
    lab.click_state("lung", 0)
    lab.press("Do")
    assert_shows(lab, fitted.do({"lung": "yes"}), {})
    assert lab.root.locator(".arc.cut").count() == 1
    lab.press("Error bars")
    assert lab.node("xray").locator(".bounds[d^=M]").count() == 2
    lab.click_name("dysp")
    bounds = fitted.credible_interval("dysp", do={"lung": "yes"}).iloc[0, 1:]
    assert "({} to {})".format(*map(percentage, bounds)) in lab.text("panel")
    lab.click_name("lung")
    lab.press("See")
    lab.click_name("xray")
    lab.root.get_by_text("Likelihood").click()
    lab.root.locator("details input").first.fill("0.25")
    lab.key("Enter")
    given = {"lung": "yes", "xray": pb.Likelihood([0.25, 1])}
    assert_shows(lab, fitted, given)
    lab.root.locator("td input").first.fill("0.6")
    lab.key("Enter")
    assert lab.value("w.network.cpt('xray').iloc[0].tolist()") == approx([0.6, 0.4])
    table = fitted.cpt("xray")
    table.iloc[0] = 0.6, 0.4
    assert_shows(lab, fitted.with_cpt("xray", table), given)


def test_a_search_shows_progress_and_stops(lab):
    lab.show(
        "import threading, time; pause = 0; from_threads = []\n"
        "def slow(counts): time.sleep(pause); return float(counts.max() + counts.size)\n"
        "w = pb.explore([], pb.examples.asia().sample(500, 0), criterion=slow); pause = 0.02\n"
        "def send(*args, send=w._send, **options):\n"
        "    if threading.current_thread().name.endswith('(_run)'): from_threads.append(1)\n"
        "    send(*args, **options)\n"
        "w._send = send; w"
    )
    lab.root.get_by_role("button", name="Search", exact=True).click()
    lab.root.get_by_text("s so far").wait_for()
    assert "search is running" in lab.refusal_of("Add")
    lab.press("Stop")
    assert "Stopped" in lab.text("remark") and not arcs(lab)
    assert not lab.value("from_threads")
