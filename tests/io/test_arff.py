import io
import tracemalloc

import pandas as pd
import pytest

import pgm_bayes as pb
from pgm_bayes.io.tables import arff

HEAD = "@relation r\n@attribute n numeric\n@attribute c {a,b}\n@data\n"


def read(text):
    return pb.read_table(io.BytesIO(text.encode()))


def dates(pattern, *cells):
    rows = "".join(f'"{cell}"\n' for cell in cells)
    return read(f'@relation r\n@attribute d date "{pattern}"\n@data\n{rows}?\n')["d"]


def wide(n_columns):
    return (
        "@relation r\n" + "".join(f"@attribute a{i} real\n" for i in range(n_columns)) + "@data\n"
    )


# Each value is what SimpleDateFormat gives in Java 17.
DATES = [
    ("M/d/yyyy", "3/7/2021", "2021-03-07"),
    ("M/d/yyyy", "12/31/2021", "2021-12-31"),
    ("dd.MM.yyyy H:m", "7.3.2021 9:5", "2021-03-07 09:05"),
    ("d/M/yy", "7/3/1921", "1921-03-07"),
    ("yyyyMMddHHmmss", "20210307010203", "2021-03-07 01:02:03"),
    ("ddMMMyyyy", "07MAR2021", "2021-03-07"),
    ("EEEE, MMMM d, yyyy", "Sunday, March 7, 2021", "2021-03-07"),
    ("MMM yyyy", "September 2021", "2021-09-01"),
    ("yyyy-MM-dd h:mm a", "2021-03-07 12:30 AM", "2021-03-07 00:30"),
    ("yyyy-MM-dd h:mm a", "2021-03-07 1:30 pm", "2021-03-07 13:30"),
    ("yyyy-MM-dd K a", "2021-03-07 0 PM", "2021-03-07 12:00"),
    ("yyyy-MM-dd kk", "2021-03-07 24", "2021-03-07 00:00"),
    ("yyyy-DDD", "2020-366", "2020-12-31"),
    ("yyyy-MM-dd ss.SSS", "2021-03-07 01.250", "2021-03-07 00:00:01.250"),
    ("yyyy-MM-dd ss.S", "2021-03-07 01.5", "2021-03-07 00:00:01.005"),
    ("'day' d 'of' MM yyyy, H 'o''clock' %", "day 7 of 03 2021, 5 o'clock %", "2021-03-07 05:00"),
    ("yyyy年M月d日", "2021年3月7日", "2021-03-07"),
    ("yyyy-MM-dd'T'HH:mm'Z'", "2021-03-07T01:02Z", "2021-03-07 01:02"),
    ("yyyy-MM-dd'T'HH:mmXXX", "2021-03-07T10:00+05:30", "2021-03-07 04:30Z"),
    ("yyyy-MM-dd HH:mm Z", "2021-03-07 10:00 -0800", "2021-03-07 18:00Z"),
    ("EEE MMM dd HH:mm:ss zzz yyyy", "Sun Mar 07 10:00:00 EST 2021", "2021-03-07 15:00Z"),
]


@pytest.mark.parametrize(("pattern", "cell", "expected"), DATES)
def test_java_date_patterns(pattern, cell, expected):
    found = dates(pattern, cell)
    assert found[0] == pd.Timestamp(expected) and found[1] is pd.NaT


@pytest.mark.parametrize("pattern", ["yy-MM-dd", "y-M-d"])
def test_two_digit_years_run_from_80_years_ago_to_20_ahead(pattern):
    start = pd.Timestamp.now().normalize() - pd.DateOffset(years=80)
    days = [start + pd.Timedelta(days=days) for days in (2, 4000, 20000, 30000, 36520)]
    assert dates(pattern, *(f"{day:%y-%m-%d}" for day in days))[:-1].tolist() == days


@pytest.mark.parametrize(
    ("pattern", "cell", "message"),
    [
        ("M/d/yyyy", "13/1/2021", "Line 4: 'd' should be a date of the form 'M/d/yyyy'"),
        ("M/d/yyyy", "2/30/2021", "Line 4"),
        ("M/d/yyyy", "2/3/21", "Line 4"),
        ("M/d/yyyy", "2/3/2021 10:00", "Line 4"),
        ("yyyy h", "2021 13", "Line 4"),
        ("YYYY-MM-dd", "2021-03-07", "counts by weeks"),
        ("yyyy-dd-dd", "2021-03-07", "a field twice"),
    ],
)
def test_a_date_that_does_not_fit_is_refused(pattern, cell, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        dates(pattern, cell)


@pytest.mark.parametrize("row", ["1,b,", "1,b,,", "1, b, ", "1,'b',", "1,b, % x", "{0 1,1 b,},"])
def test_a_trailing_comma_is_no_cell(row):
    assert read(f"{HEAD}{row}\n2,a\n").to_dict("list") == {"n": [1, 2], "c": ["b", "a"]}


def test_a_value_too_many_is_refused():
    with pytest.raises(pb.PgmBayesError, match="Line 5 has 3 values"):
        read(f"{HEAD}1,b,a,\n")


def test_sparse_and_dense_rows_keep_their_order():
    found = read(f"{HEAD}{{1 b}}\n2,b\n{{}}\n{{0 4}}\n")
    assert found.to_dict("list") == {"n": [0, 2, 0, 4], "c": ["b", "b", "a", "a"]}


def test_too_many_sparse_rows_are_refused_in_little_memory():
    text = wide(5000) + "{0 1}\n" * 60_000
    tracemalloc.start()
    try:
        with pytest.raises(pb.TooLargeError, match="53,687 rows"):
            arff.parse_arff(text)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_the_limits_are_exact(monkeypatch):
    monkeypatch.setattr(arff, "MAX_SPARSE_CELLS", 6)
    monkeypatch.setattr(arff, "MAX_COLUMNS", 3)
    assert read(wide(3) + "{0 1}\n% {\n{}\n").shape == (2, 3)
    with pytest.raises(pb.TooLargeError, match="6 cells"):
        read(wide(3) + "{0 1}\n" * 3)
    with pytest.raises(pb.TooLargeError, match="3 columns"):
        read(wide(4) + "1,2,3,4\n")
