"""Numbers, dates and missing cells, as people and libraries write them."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.support import assert_same_model, mixed_table, split

pytestmark = pytest.mark.filterwarnings("error::pgm_bayes.PgmBayesWarning")
AMOUNTS = np.r_[10:30, 70:90]
LOW_HIGH = ["lo"] * 20 + ["hi"] * 20
DAYS = pd.date_range("2021-01-05", periods=40, freq="9D")


def fitted(values, kind=pb.NaiveBayes):
    return kind().fit(pd.DataFrame({"x": values}), LOW_HIGH)


def posteriors(model, values):
    return model.predict_proba(pd.DataFrame({"x": values}))


def reloaded(model, tmp_path):
    pb.save(model, tmp_path / "m.json")
    return pb.load(tmp_path / "m.json")


NUMBER_FORMS = {
    "dollars": "${}".format,
    "cents": lambda n: f"${n:,.2f}",
    "code": "USD {}".format,
    "euros after": lambda n: f"{n:,.2f} €".translate(str.maketrans(",.", ".,")),
    "loss": lambda n: f"(${-n:,.2f})" if n < 0 else f"${n:,.2f}",
    "sign first": lambda n: f"-£{-n}" if n < 0 else f"£{n}",
    "percent": "{}%".format,
    "spaced percent": "{} %".format,
    "yuan": "{}元".format,
    "full width": lambda n: f"￥{n}".translate(str.maketrans("0123456789", "０１２３４５６７８９")),
    "unit": "{} kg".format,
    "compound unit": "{}mg/dL".format,
    "power": "{} m2".format,
    "degrees": "{}°C".format,
    "decimal comma": lambda n: f"{n},0",
}


@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.TAN])
@pytest.mark.parametrize("form", NUMBER_FORMS)
def test_written_numbers_give_the_model_of_plain_ones(form, kind, tmp_path):
    write = NUMBER_FORMS[form]
    plain, new = (AMOUNTS - 15) * 37, [-500, 1200, 2960]
    model = reloaded(fitted([*map(write, plain[:-1]), "n/a"], kind), tmp_path)
    expected = posteriors(fitted([*plain[:-1], np.nan], kind), new)
    assert posteriors(model, list(map(write, new))) == approx(expected)
    assert posteriors(model, new) == approx(expected)
    assert model.network_.query("class", {"x": write(2960)})["hi"] == approx(expected[2, 0])


def test_the_schema_names_the_unit_and_another_is_unknown():
    model = fitted([f"${n}" for n in AMOUNTS])
    assert model.schema_["x"].reason == "numbers in $"
    with pytest.warns(pb.PgmBayesWarning, match="never seen.*€95"):
        assert posteriors(model, ["€95"])[0] == approx([0.5, 0.5])


def test_a_bound_counts_as_its_limit():
    model = fitted(["<0.5", *map(str, AMOUNTS[1:-1]), "≥ 100"])
    expected = fitted([0.5, *AMOUNTS[1:-1], 100])
    assert posteriors(model, ["<0.5", ">45"]) == approx(posteriors(expected, [0.5, 45]))
    assert "bound such as <0.5" in model.schema_["x"].reason


@pytest.mark.parametrize(
    "labels",
    [
        [f"Q{n}" for n in range(12)],
        [f"{n}-{n + 4}" for n in range(0, 60, 5)],
        ["<=0.5", ">0.5"],
        ["1st", "2nd", "3rd", *(f"{n}th" for n in range(4, 13))],
        ["$10", "$20", "$30"],
        ["1,2", "1,3", "2,3"],
        [f"1.2.{n}" for n in range(1, 13)],
        ["inf", "none"],
        ["inf", "1", "2"],
        [f"12345678901234567890{n}" for n in range(10)] + ["5"] * 2,
        [2**60 + n for n in range(12)],
        [10**21 + n for n in range(12)],
    ],
    ids=lambda labels: str(labels[1]),
)
def test_labels_that_look_like_numbers_stay_labels(labels):
    column = (
        pb.NaiveBayes().fit(pd.DataFrame({"x": labels * 4}), [0, 1] * 2 * len(labels)).schema_["x"]
    )
    assert column.kind == "categorical" and set(column.states) == set(labels)


def test_mixed_units_and_doubtful_marks_are_pointed_out():
    with pytest.warns(pb.PgmBayesWarning, match="do not share one unit: 'kg', 'lb'"):
        fitted([f"{n} {'lb' if n % 2 else 'kg'}" for n in range(20)] * 2)
    with pytest.warns(pb.PgmBayesWarning, match="10,500 was read with '.' as the decimal mark"):
        fitted([f"{n},500 kg" for n in AMOUNTS])


def test_masks_and_every_kind_of_nan_are_missing():
    values = np.where(AMOUNTS % 7, AMOUNTS % 3, np.nan)
    expected = pb.NaiveBayes().fit(values[:, None], LOW_HIGH)
    masked = np.ma.array(np.nan_to_num(values, nan=99), mask=np.isnan(values))[:, None]
    arrow = pd.DataFrame({0: pd.arrays.ArrowExtensionArray(pa.array(values))})
    for X in (masked, masked.astype(int), arrow):
        assert_same_model(pb.NaiveBayes().fit(X, LOW_HIGH), expected, X)
    with pytest.warns(pb.PgmBayesWarning, match="1 row.* no class"):
        assert pb.NaiveBayes().fit(
            [[0], [1], [1]], np.ma.array([0, 1, 9], mask=[0, 0, 1])
        ).classes_.tolist() == [0, 1]


@pytest.mark.parametrize("numeric", ["bins", "gaussian"])
def test_impute_fills_what_the_fit_took_as_missing(numeric):
    data = pd.DataFrame({"x": ["?", " NA", *map(str, AMOUNTS[2:])], "y": LOW_HIGH})
    filled = pb.fit_network([("y", "x")], data, numeric=numeric).impute(data)["x"]
    assert 10 <= filled[0] == filled[1] < 30 and filled[2:].tolist() == data["x"][2:].tolist()


DATE_FORMS = {
    **{
        pattern: lambda days, pattern=pattern: days.strftime(pattern)
        for pattern in (
            *("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d.%m.%Y", "%d-%m-%y", "%Y-%m-%dT%H:%M:%SZ"),
            *("%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%a, %d %b %Y", "%m/%d/%Y %I:%M %p"),
        )
    },
    "chinese": lambda days: [f"{day.year}年{day.month}月{day.day}日" for day in days],
    "unpadded": lambda days: [f"{day.day}/{day.month}/{day.year}" for day in days],
    "offset": lambda days: days.tz_localize("UTC").tz_convert("Europe/Paris").map(str),
    "date objects": lambda days: days.date,
    "periods": lambda days: days.to_period("D"),
    "date32": lambda days: pd.array(days.date, pd.ArrowDtype(pa.date32())),
    "arrow timestamps": lambda days: pd.array(days, pd.ArrowDtype(pa.timestamp("us"))),
}


@pytest.mark.parametrize("form", DATE_FORMS)
def test_written_dates_give_the_model_of_typed_ones(form, tmp_path):
    write, typed = DATE_FORMS[form], fitted(DAYS)
    new = pd.to_datetime(["2021-07-03", "2021-06-28"])
    model = reloaded(fitted(write(DAYS)), tmp_path)
    assert model.schema_["x"].unit == "date"
    expected = posteriors(typed, new)
    assert posteriors(model, write(new[:1])) == approx(expected[:1])  # The fit settled the order.
    assert posteriors(typed, write(new)) == approx(expected)


def test_dates_that_could_be_in_either_order_are_pointed_out():
    with pytest.warns(pb.PgmBayesWarning, match="03/11/2021 was read with the month first"):
        posteriors(fitted(DAYS), ["03/11/2021"])
    with pytest.warns(pb.PgmBayesWarning, match="never seen.*11/13/2021"):
        posteriors(fitted(DAYS.strftime("%d/%m/%Y")), ["11/13/2021"])


def test_numbers_are_no_dates():
    model = fitted(DAYS)
    with pytest.warns(pb.PgmBayesWarning, match="1625000000 in column 'x', which takes dates"):
        assert posteriors(model, [1_625_000_000])[0] == approx([0.5, 0.5])
    with pytest.raises(pb.PgmBayesError, match="1625000000"):
        model.network_.query("class", {"x": 1_625_000_000})


def test_a_column_keeps_its_time_zone(tmp_path):
    hours = pd.date_range("2021-01-05", periods=40, freq="h", tz="Asia/Tokyo")
    data = pd.DataFrame({"x": hours, "y": LOW_HIGH})
    network = reloaded(pb.fit_network([("y", "x")], data, numeric="gaussian"), tmp_path)
    filled = network.impute(data.assign(x=data["x"].mask(data.index == 0)))["x"]
    assert filled.dtype == hours.dtype and filled[0] == hours[:20].mean()
    assert str(network.sample(3)["x"].dt.tz) == "Asia/Tokyo"
    local = network.predict_proba(data.assign(x=hours.tz_localize(None)), "y")
    assert local.to_numpy() == approx(network.predict_proba(data, "y").to_numpy())


def test_durations_and_times_of_day_are_numbers():
    spans = pd.to_timedelta(AMOUNTS, "min")
    expected = posteriors(fitted(spans), spans[18:22])
    for values in (
        pd.Series(spans.to_pytimedelta(), dtype=object),
        (DAYS[0] + spans).time,
        spans.astype(str),
    ):
        assert posteriors(fitted(values), values[18:22]) == approx(expected)


def test_lists_are_left_out():
    lists = pd.array([[n] for n in range(40)], pd.ArrowDtype(pa.list_(pa.int64())))
    with pytest.warns(pb.PgmBayesWarning, match="Left out.*'x'"):
        assert fitted(lists).schema_["x"].kind == "ignored"


@pytest.mark.parametrize(
    ("states", "cells"),
    [
        (["True", "False"], [True, False]),
        (["TRUE", "FALSE"], [True, False]),
        (["1", "2"], [1.0, 2.0]),
        ([1, 2], ["1", "2"]),
    ],
)
def test_values_of_another_type_match_states_by_their_text(states, cells):
    network = pb.Network.from_cpts({"x": [0.27, 0.73]}, states={"x": states})
    assert np.exp(network.log_likelihood(pd.DataFrame({"x": cells}))).tolist() == approx(
        [0.27, 0.73]
    )
    assert network.probability({"x": cells[0]}) == approx(0.27)
    assert network.impute(pd.DataFrame({"x": [*cells, None]}))["x"].tolist() == [*cells, cells[1]]


@pytest.mark.parametrize(
    "cast",
    [lambda y: y.astype("category"), lambda y: y == "lo", lambda y: y.map({"lo": 0, "hi": 1})],
)
def test_x_may_not_hold_the_class_under_any_type(cast):
    frame = pd.DataFrame({"x": AMOUNTS % 3, "churn": LOW_HIGH})
    polars = pl.from_pandas(frame)
    for X, y in (
        (frame, cast(frame["churn"])),
        (polars, polars["churn"]),
        (polars.lazy(), polars.select("churn")),
    ):
        with (
            warnings.catch_warnings(),
            pytest.raises(pb.PgmBayesError, match="X holds the class 'churn'"),
        ):
            warnings.filterwarnings("ignore", "A column-vector")
            pb.NaiveBayes().fit(X, y)


def test_score_speaks_of_labels_that_are_not_the_classes():
    X = [["a"], ["b"]]
    with pytest.warns(pb.PgmBayesWarning, match="No label in y is one of the model's classes"):
        assert pb.NaiveBayes().fit(X, ["yes", "no"]).score(X, ["yes.", "no."]) == 0
    with pytest.warns(pb.PgmBayesWarning, match="matched by their text"):
        assert pb.NaiveBayes().fit(X, [1, 0]).score(X, ["1", "0"]) == 1


def test_columns_taken_in_order_are_pointed_out():
    X, y = split(mixed_table())
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        pb.TAN().fit(X, y).predict(X.to_numpy())
    with pytest.warns(UserWarning, match="fitted without feature names"):
        pb.TAN().fit(X.to_numpy(), y).predict(X)
