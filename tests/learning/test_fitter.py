"""The fitter and the scores at their edges."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.table import as_table
from pgm_bayes.kernels.smoothing import WEIGHTS, Smoothing, smooth
from pgm_bayes.learning.scoring.criteria import CRITERIA, CountScorer
from pgm_bayes.learning.scoring.scorer import families_of
from tests.support import mixed_table


def test_a_gaussian_cell_with_too_few_rows_borrows_from_the_whole_column():
    x = [1.5, 2.5, 6.5, 9.5, 20.5]
    parent = pd.Categorical(["many"] * 3 + ["one", None], ["many", "one", "none"])
    table = pb.fit_network(
        [("p", "x")], pd.DataFrame({"p": parent, "x": x}), numeric="gaussian"
    ).cpt("x")
    assert table.loc["many"].tolist() == approx([3.5, np.std(x[:3], ddof=1)])
    # One row's number is rounded to half a deviation from the column's mean.
    assert table.loc["one"].tolist() == approx([5.0 + 1.5 * np.std(x[:4]), np.std(x[:4])])
    assert table.loc["none"].tolist() == approx([5.0, np.std(x[:4])])


@pytest.mark.parametrize("name", CRITERIA)
def test_copies_of_the_rows_at_a_share_each_score_as_the_rows(name):
    rows, parents = as_table(mixed_table()).read(SchemaOptions())[1], [(4,), (0, 4), (4,), (), ()]
    copies = rows.take(np.tile(np.arange(rows.n_rows), 3))
    expected = CountScorer(Counter(rows), name).scores(families_of(parents))
    assert CountScorer(Counter(copies), name, unit=1 / 3).scores(families_of(parents)) == approx(
        expected
    )


def test_hierarchical_smoothing_learns_nothing_from_a_parent_being_missing():
    data = mixed_table(600)
    data["colour"] = data["colour"].mask(data["flag"])
    arcs = [("colour", "flag"), ("size", "flag")]
    net = pb.fit_network(arcs, data, smoothing="hierarchical", missing="available")
    # Rows that lack the colour count in the table with no parent, and in no finer one.
    table = np.array([(~data["flag"]).sum() + 1, data["flag"].sum() + 1]) / 602
    known = data.dropna()
    for (colour, size), row in net.cpt("flag").iterrows():
        coarse = (known["colour"] == colour).sum()
        fine = ((known["colour"] == colour) & (known["size"] == size)).sum()
        shares = table[1] * np.outer(WEIGHTS / (coarse + WEIGHTS), WEIGHTS / (fine + WEIGHTS))
        assert np.isclose(shares, row[True], rtol=1e-9, atol=0).any()


def test_where_the_last_parent_is_missing_the_coarser_table_stands():
    counts, levels = np.array([[8.0, 1], [2, 5], [0, 30]]), np.zeros((2, 2, 6))
    smooth(
        counts.ravel(),
        np.array([3, 2]),
        np.array([2, 2]),
        Smoothing.of(1, True),
        np.empty(6),
        levels,
    )
    assert levels[1, 0, 4:] == approx([11 / 48, 37 / 48])
