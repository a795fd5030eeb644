"""A class with no weight, and a column with no name."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pgm_bayes as pb
from tests.support import CLASSIFIERS, EVERY_CLASSIFIER, mixed_table, split

pytestmark = pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")


def assert_q_is_never_predicted(model, expected, X, folder):
    pb.save(model, folder / "m.json")
    for each in (model, pb.load(folder / "m.json")):
        found = each.predict_proba(X)
        assert each.classes_.tolist() == ["p", "q", "r"] and not found[:, 1].any()
        assert np.allclose(found[:, [0, 2]], expected.predict_proba(X))
        assert "q" not in each.predict(X)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_class_of_weight_zero_stays_with_probability_zero(kind, is_lazy, tmp_path):
    data = mixed_table()
    X, y = split(data)
    rows = data.assign(w=(y != "q") * 1.0)
    rows = dd.from_pandas(rows, npartitions=3) if is_lazy else rows
    model = kind().fit(rows[list(X)], rows["y"], sample_weight=rows["w"])
    assert_q_is_never_predicted(model, kind().fit(X[y != "q"], y[y != "q"]), X, tmp_path)


@pytest.mark.parametrize("first", [["p", "q", "r"], ["p", "r"]])
def test_a_class_of_weight_zero_in_chunks(first, tmp_path):
    X, y = split(mixed_table())
    early = (X.index < 150) & y.isin(first)
    model = pb.NaiveBayes()
    for rows in (early, ~early):
        model.partial_fit(X[rows], y[rows], sample_weight=y[rows] != "q")
    assert_q_is_never_predicted(model, pb.NaiveBayes().fit(X[y != "q"], y[y != "q"]), X, tmp_path)
    model = pb.load(tmp_path / "m.json").partial_fit(X[y == "q"], y[y == "q"])
    assert np.allclose(model.predict_proba(X), pb.NaiveBayes().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("kind", EVERY_CLASSIFIER)
def test_a_column_named_none_works_or_is_refused(kind, tmp_path):
    X, y = split(mixed_table())
    odd = X.set_axis(pd.Index([None, *X.columns[1:]], dtype=object), axis=1)
    try:
        model = kind().fit(odd, y)
    except pb.PgmBayesError as error:
        assert "named None" in str(error)
        return
    pb.save(model, tmp_path / "m.json")
    assert np.allclose(
        pb.load(tmp_path / "m.json").predict_proba(odd), kind().fit(X, y).predict_proba(X)
    )
    with pytest.raises(pb.PgmBayesError, match="named None"):
        pb.save(model, tmp_path / "m.graphml")
