"""In a real JupyterLab: the widget changes nothing unseen, and shows nothing that no longer holds."""

import math

import pandas as pd
import pytest

import pgm_bayes as pb
from tests.explorer.test_browser_faults import show_model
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
