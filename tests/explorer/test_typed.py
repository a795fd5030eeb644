"""Typed text means what it says, and is shown back so that it can be typed again."""

import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgm_bayes as pb
from pgm_bayes.cli.evidence import evidence
from pgm_bayes.data.column import Column
from pgm_bayes.explorer.typed import box_text, typed_finding
from tests.classifiers.boosted_models import boosted_model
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


def test_no_slip_is_taken():
    widget = pb.explore(pb.TAN(bins={"weight": [0, 1]}).fit(*split(mixed_table())))
    assert "in the bin" in act(widget, "enter", "weight", "0.5")
    for slip in ("-", "?", ".", "nan", "1,5", "3..1", ">"):
        act(widget, "enter", "weight", slip)
        assert widget._view["isRefused"] and widget.evidence == {"weight": 0.5}
    act(widget, "switch", "weight")
    assert act(widget, "enter", "weight", ">1") == "weight > 1."
    assert widget.evidence == {"weight": pd.Interval(1, math.inf, "neither")}
    assert "counts as" in act(widget, "enter", "size", "70")
    assert "no number" in act(widget, "entry", "y", 0, 0, ">0.5")


def fares_model():
    """Three bins, whose medians are 8, 25 and 110."""
    X = pd.DataFrame({"fare": [5.5, *[8] * 3, 9, 12, *[25] * 3, 72, 80, *[110] * 3, 500] * 2})
    y = pd.Series(list("nnnnynynynyyyyn") * 2, name="lived")
    return pb.NaiveBayes(bins={"fare": [10, 75]}).fit(X, y)


# What is typed, and the ends of what is used. None is a refusal.
NEAREST_BINS = {
    ">70": (75, math.inf),
    ">30": (75, math.inf),  # Nearer to 10 in value, but most fares between 10 and 75 are under 30.
    ">25": (75, math.inf),
    ">=25": (10, math.inf),
    ">=10": (10, math.inf),
    ">400": (75, math.inf),
    "<75": (-math.inf, 75),
    "9..80": (10, 75),
    "40..50": (10, 75),
    ">2": None,
    "9..12": None,
}
IN_BOX = {
    (75, math.inf): ">75",
    (10, math.inf): ">10",
    (-math.inf, 75): "<=75",
    (10, 75): "(10, 75]",
}


def test_an_interval_that_cuts_a_bin_is_taken_at_the_nearest_cuts_and_says_so():
    model = fares_model()
    widget = pb.explore(model)
    for text, ends in NEAREST_BINS.items():
        before, remark = widget.evidence, act(widget, "enter", "fare", text)
        if ends is None:
            assert "(10, 75]" in remark and widget.evidence == before
            continue
        assert widget.evidence == {"fare": pd.Interval(*ends)} and "is taken as" in remark
        assert widget._view["nodes"][1]["entry"] == IN_BOX[ends]
    assert act(widget, "enter", "fare", ">70").startswith("fare > 70 is taken as fare > 75, ")
    with pytest.raises(pb.PgmBayesError, match="cuts through a bin"):
        model.network_.query("lived", {"fare": pd.Interval(70, math.inf)})


def test_an_interval_of_dates_is_taken_at_the_nearest_cuts():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=90)})
    model = pb.NaiveBayes(bins={"day": 3}).fit(X, X.index // 30)
    widget = pb.explore(model)
    assert "is taken as day > 2024-02-29" in act(widget, "enter", "day", ">2024-02-20")
    assert [bar["share"] for bar in widget._view["nodes"][1]["bars"]] == [0, 0, 1]


@pytest.mark.parametrize("is_alone", [True, False])
def test_no_interval_is_taken_that_the_whole_model_could_not_answer(is_alone):
    widget = pb.explore(boosted_model(is_alone))
    for text in (">0.3", widget.network.states["dose"][5]):
        assert "Type one value" in act(widget, "enter", "dose", text)
    assert "Type one value" in act(widget, "observe", "dose", 5) and not widget.evidence


def test_a_far_number_gets_the_classifiers_own_answer_and_a_word():
    model = pb.NaiveBayes().fit(*split(mixed_table()))
    widget = pb.explore(model)
    for text, words in (("12", "just high"), ("1200", "as missing")):
        assert words in act(widget, "enter", "weight", text)
        shares = [item["share"] for item in widget._view["panel"][1:4]]
        assert shares == pytest.approx(model.predict_proba({"weight": float(text)})[0])
    assert act(widget, "enter", "weight", "1") == "weight = 1."
    assert widget._view["panel"][0]["text"] == "Evidence"
