"""In a real JupyterLab: the widget changes nothing unseen, and shows nothing that no longer holds."""

import math

import pandas as pd
import pytest

import pgm_bayes as pb
from tests.explorer.test_browser import assert_shows
from tests.explorer.test_browser_faults import arcs, show_model
from tests.support import mixed_table, split

pytestmark = pytest.mark.xdist_group("browser")


def test_a_typed_value_never_changes_unseen(lab):
    model = pb.NaiveBayes(numeric="gaussian").fit(*split(mixed_table()))
    show_model(lab, model)
    keys, world = lab.page.keyboard, lab.root.locator("svg > g")
    fitted = world.get_attribute("transform")
    lab.click_name("weight")
    keys.type("0.5")
    lab.key("Enter")
    keys.type("-1")
    assert world.get_attribute("transform") != fitted and "press Enter" in lab.text("remark")
    keys.press("0")
    assert world.get_attribute("transform") == fitted
    for slip in ("0", "-", "80,50"):
        lab.click_name("weight")
        keys.type(slip)
        lab.click_name("colour")
        assert slip in lab.text("remark") and "was not taken" in lab.text("remark")
        assert lab.value("w.evidence") == {"weight": 0.5}
    lab.click_name("weight")
    assert "not taken" not in lab.text("remark")
    keys.type(">0.7")
    lab.key("Enter")
    assert lab.text("remark") == "weight > 0.7."
    shown = [float(text.strip("<>%")) / 100 for text in lab.figures("y")]
    expected = model.network_.query("y", {"weight": pd.Interval(0.7, math.inf)})
    assert shown == pytest.approx(expected.tolist(), abs=0.001)
    keys.press("Enter")
    keys.type("0")
    lab.key("Enter")
    assert lab.value("w.evidence") == {"weight": 0}


def test_an_edit_keeps_the_class_prior_and_is_saved(lab):
    data = mixed_table()
    data.to_parquet(lab.folder / "rows.parquet")
    X, y = split(data)
    prior = dict(zip(sorted(set(y)), [0.9, 0.06, 0.04]))
    pb.save(pb.NaiveBayes(numeric="bins", class_prior=prior).fit(X, y), lab.folder / "model.json")
    lab.show("w = pb.explore(pb.load('model.json'), pb.read_table('rows.parquet')); w")
    before = lab.figures("y")
    lab.drag("colour", "flag")
    assert lab.figures("y") == before and "90.0%" in before and "class prior" in lab.text("panel")
    lab.value("pb.save(w, 'edited.json')")
    edited = pb.load(lab.folder / "edited.json")
    assert set(edited.graph_.edges) == arcs(lab)
    assert_shows(lab, edited.network_, {})


def test_gains_on_rows_with_holes_are_marked_as_estimates(lab):
    lab.show(
        "d = pb.examples.asia().sample(300, 0)[['smoke', 'bronc', 'dysp']]\n"
        "w = pb.explore([('smoke', 'bronc'), ('smoke', 'dysp')], d.mask(d.isin(['no']) & "
        "(d.index % 5 == 0)[:, None])); w"
    )
    gains = lab.root.locator(".panel output").all_inner_texts()
    assert gains and all(gain.startswith("≈") for gain in gains) and "estimate" in lab.text("panel")


def test_after_do_the_panel_and_the_refusals_know_of_it(lab):
    lab.show("w = pb.explore(pb.examples.asia(), given={'lung': 'yes'}); w")
    assert "no counts" in lab.refusal_of("Error bars")
    assert "No search" in lab.root.locator("button", has_text="Stop").get_attribute("title")
    lab.press("Do")
    lab.click_state("either", 1)
    assert "either = no is impossible given do(lung = yes)" in lab.text("remark")
    lab.click_name("lung")
    assert lab.root.locator(".links button").all_inner_texts() == ["tub", "either"]
    assert sorted(lab.root.locator(".node.blanket title").all_text_contents()) == ["either", "tub"]
    entries = lab.root.locator("td input")
    assert [box.input_value() for box in entries.all()] == ["1", "0"]
    entries.first.press("5")
    assert "set by Do" in lab.text("remark") and entries.first.input_value() == "1"


def test_an_unset_node_is_unknown_in_every_panel(lab):
    X, y = split(mixed_table())
    X = X.assign(colour=X["colour"].mask(y == y.iloc[0]))
    costs = {tuple(sorted(set(y))[:2]): 5}
    show_model(lab, model := pb.TAN(missing="state", costs=costs).fit(X, y))

    def panel_figures():
        return lab.root.locator(".panel output").all_inner_texts()

    unknown = panel_figures()[:3]
    assert sorted(unknown) == sorted(lab.figures("y"))
    lab.click_state("colour", len(model.network_.states["colour"]) - 1)
    assert sorted(panel_figures()[:3]) == sorted(lab.figures("y")) != sorted(unknown)
    assert panel_figures()[3] == str(model.predict({"colour": None})[0])


def test_a_history_without_data_shows_no_numbers_and_is_undone(lab, asia):
    data = asia.sample(2000, 0)
    show_model(lab, network := pb.fit_network(pb.hill_climb(data), data))
    assert "nothing to undo" in lab.refusal_of("Undo")
    lab.root.locator("[type=range]").focus()
    lab.key("ArrowLeft")
    lab.key("ArrowLeft")
    assert len(arcs(lab)) == len(network.graph.edges) - 2 and "last step" in lab.text("remark")
    assert not lab.root.locator(".figure:visible").count() and lab.value("w.network") is None
    lab.key("Control+z")
    assert arcs(lab) == set(network.graph.edges)
    assert lab.root.locator(".figure:visible").count() == 16
    assert_shows(lab, network, {})


def test_a_small_network_opens_with_its_bars_on_a_laptop(lab):
    lab.page.set_viewport_size({"width": 1366, "height": 680})
    lab.page.evaluate("jupyterapp.shell.expandLeft()")
    try:
        for source in ("pb.hill_climb(d, numeric='linear'), d", "list(zip(d, d.columns[1:])), d"):
            lab.show(f"d = pb.examples.iris(); w = pb.explore({source}); w")
            assert lab.node("species").locator(".figure").first.is_visible()
    finally:
        lab.page.evaluate("jupyterapp.shell.collapseLeft()")
        lab.page.set_viewport_size({"width": 1400, "height": 1000})


def test_a_progress_bar_is_seen_and_leaves_no_strip(lab):
    lab.start(
        "import itertools, os, time; from pgm_bayes.runtime.progress import progress\n"
        "for _ in progress(itertools.count(), 'Waiting'):\n"
        "    time.sleep(0.05)\n"
        "    if os.path.exists('seen'): break"
    )
    outputs = lab.page.locator(".jp-OutputArea-child")
    outputs.get_by_text("Waiting:").wait_for()
    (lab.folder / "seen").touch()
    outputs.get_by_text("Waiting:").wait_for(state="detached")
    assert not outputs.count()
