"""Typed text means what it says, and is shown back so that it can be typed again."""

import math
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgm_bayes as pb
from pgm_bayes.cli.evidence import evidence
from pgm_bayes.data.column import Column
from pgm_bayes.explorer.typed import box_text, typed_finding
from tests.explorer.test_actions import act
from tests.support import mixed_table, split

NUMBER = Column("x", "linear")


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        (">70", 70.1, 70),
        ("＞ 70", 70.1, 70),
        (">=70", 70, 69.9),
        ("70+", 70, 69.9),
        ("<-1", -1.1, -1),
        ("≤70", 70, 70.1),
        ("50..70", 70, 50),
        ("..0.5", 0.5, 0.6),
        ("[50, 70)", 50, 70),
    ],
)
def test_a_bound_is_an_interval(text, inside, outside):
    for interval in (
        typed_finding(NUMBER, text),
        evidence([f"x={text}"], pb.Schema([NUMBER]))["x"],
    ):
        assert inside in interval and outside not in interval


@given(st.integers(-99, 99), st.integers(1, 99), st.sampled_from(["left", "right", "both"]))
def test_an_interval_is_shown_as_it_can_be_typed(low, width, closed):
    for column in (NUMBER, Column("day", "linear", unit="date")):
        interval = pd.Interval(low / 4, (low + width) / 4, closed)
        assert typed_finding(column, box_text(column, interval)) == interval


def test_a_state_is_no_interval():
    assert typed_finding(Column("income", states=("<=50", ">50")), ">50") == ">50"


def test_no_slip_is_taken_and_a_refused_interval_names_one_that_is():
    widget = pb.explore(pb.TAN(bins={"weight": [0, 1]}).fit(*split(mixed_table())))
    assert "in the bin" in act(widget, "enter", "weight", "0.5")
    for slip in ("-", "?", ".", "nan", "1,5", "3..1", ">", ">0.5"):
        remark = act(widget, "enter", "weight", slip)
        assert widget._view["isRefused"] and widget.evidence == {"weight": 0.5}
    assert re.findall(r"or (\S+\d)", remark) == [">0", ">1"]
    act(widget, "switch", "weight")
    assert act(widget, "enter", "weight", ">1") == "weight > 1."
    assert widget.evidence == {"weight": pd.Interval(1, math.inf, "neither")}
    assert "counts as" in act(widget, "enter", "size", "70")
    assert "no number" in act(widget, "entry", "y", 0, 0, ">0.5")
