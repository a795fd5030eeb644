"""What commit acef04a stored still opens whole. The files in version_2 are never regenerated."""

import gzip
import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

import pgm_bayes as pb
from tests.released.answers import answers, answers_after_more_rows

FILES = Path(__file__).parent / "version_2"
EXPECTED = json.loads(gzip.decompress((FILES / "expected.json.gz").read_bytes()))
SAVEABLE = [name for name in EXPECTED if name.replace(".pickle.", ".json.") in EXPECTED]
CONTINUABLE = [name for name in EXPECTED if EXPECTED[name].get("after_more_rows")]


def opened(file_name):
    if ".json." in file_name:
        return pb.load(FILES / file_name)
    if int(pd.__version__.partition(".")[0]) < 3:
        pytest.skip("pandas 3 wrote the pickles, and pandas reads no newer pickle than its own")
    return pickle.loads(gzip.decompress((FILES / file_name).read_bytes()))


def assert_same(given, expected):
    if isinstance(expected, dict):
        assert given.keys() == expected.keys()
        for key in expected:
            assert_same(given[key], expected[key])
    elif isinstance(expected, list):
        for given_item, expected_item in zip(given, expected, strict=True):
            assert_same(given_item, expected_item)
    elif isinstance(expected, float):
        assert given == pytest.approx(expected, abs=1e-9, nan_ok=True)
    else:
        assert given == expected


@pytest.mark.parametrize("file_name", EXPECTED)
def test_a_stored_object_gives_the_same_answers(file_name):
    stored = opened(file_name)
    assert type(stored).__name__ == EXPECTED[file_name]["class"]
    assert_same(answers(stored), EXPECTED[file_name]["answers"])


@pytest.mark.parametrize("file_name", SAVEABLE)
def test_it_gives_them_again_after_saving_in_todays_version(file_name, tmp_path):
    pb.save(opened(file_name), tmp_path / "again.json")
    assert_same(answers(pb.load(tmp_path / "again.json")), EXPECTED[file_name]["answers"])


@pytest.mark.parametrize("file_name", CONTINUABLE)
def test_a_stored_classifier_takes_more_rows(file_name):
    assert_same(answers_after_more_rows(opened(file_name)), EXPECTED[file_name]["after_more_rows"])
