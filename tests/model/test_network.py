import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import pgm_bayes as pb
from tests.support import mixed_table, split, with_holes


def test_tables_are_aligned_by_name(asia):
    shuffled = {node: asia.cpt(node) for node in asia.nodes}
    shuffled["dysp"] = shuffled["dysp"].swaplevel().iloc[::-1, ::-1]
    shuffled["smoke"] = {"no": 0.5, "yes": 0.5}
    rebuilt, evidence = pb.Network.from_cpts(shuffled), {"dysp": "yes", "bronc": "no"}
    assert rebuilt.query("smoke", evidence).to_dict() == approx(
        asia.query("smoke", evidence).to_dict()
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"x": [0.5, 0.5]}, "at 'a' = 'y', has no row"),
        ({"x": [0.5, 0.5], "y": [0.5, 0.4]}, "sums to 0.9"),
        ({"x": [0.5, 0.5], "y": [1.5, -0.5]}, "negative"),
        ({"x": [0.5, 0.5], "y": [np.nan, 1]}, "nan"),
        ({"x": [0.5, 0.5], "z": [0.5, 0.5]}, "no state 'z'"),
        ([[0.5, 0.5]] * 3, r"needs 2 row\(s\)"),
        ("text", "rows of numbers"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.Network.from_cpts({"a": {"x": 0.5, "y": 0.5}, "b": table}, parents={"b": "a"})


def test_only_rounding_is_mended_and_cycles_are_refused():
    assert pb.Network.from_cpts({"a": [0.33] * 3}).query("a").tolist() == approx([1 / 3] * 3)
    with pytest.raises(pb.PgmBayesError, match="cycle: 'b' -> 'a' -> 'b'"):
        pb.Network.from_cpts(dict.fromkeys("ab", np.eye(2)), parents={"a": "b", "b": "a"})


def test_unknown_names_offer_the_nearest(asia):
    with pytest.raises(pb.PgmBayesError, match="Did you mean 'smoke'"):
        asia.query("smokes")
    with pytest.raises(pb.PgmBayesError, match="Did you mean 'yes'"):
        asia.query("lung", {"smoke": "Yes"})


def test_what_a_network_hands_out_does_not_change_it(asia):
    before = asia.query("lung")
    table = asia.cpt("lung")
    table.iloc[:] = 0.5
    asia.graph.clear()
    asia.query("lung").index.name = "other"
    pd.testing.assert_series_equal(asia.query("lung"), before)
    assert before.index.name == "lung" and asia.cpt("lung").iloc[0, 0] == 0.1


def test_evidence_in_raw_units():
    X, y = split(mixed_table())
    binned, gaussian = pb.TAN().fit(X, y).network_, pb.NaiveBayes().fit(X, y).network_
    assert binned.query("y", {"weight": -9}).equals(
        binned.query("y", {"weight": binned.states["weight"][0]})
    )
    prior, (mean, std) = gaussian.query("y").to_numpy(), gaussian.cpt("weight").to_numpy().T
    density = prior * stats.norm.pdf(0.3, mean, std)
    assert gaussian.probability({"weight": 0.3}) == approx(density.sum())
    assert gaussian.query("y", {"weight": 0.3}).to_numpy() == approx(density / density.sum())
    drawn = gaussian.sample(50_000, 0)["weight"]
    assert gaussian.marginals()["weight"].tolist() == approx([drawn.mean(), drawn.std()], abs=0.02)


@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.TAN])
def test_impute_keeps_types_and_known_cells(kind):
    data = mixed_table()
    holed = with_holes(data, 0.2).assign(note="kept")
    filled = kind().fit(*split(data)).network_.impute(holed)
    assert not filled.isna().any().any() and filled.dtypes.equals(holed.dtypes)
    pd.testing.assert_frame_equal(filled.mask(holed.isna()), holed)
    assert (filled["y"] == data["y"])[holed["y"].isna()].mean() > 0.6


def test_maximum_likelihood_gives_an_unseen_setting_a_uniform_row():
    data = pd.DataFrame(
        {"a": pd.Categorical(["x", "x"], ["x", "y"]), "b": pd.Categorical([1, 1], [1, 2])}
    )
    assert pb.fit_network([("a", "b")], data, alpha=0).cpt("b").to_numpy().tolist() == [
        [1, 0],
        [0.5, 0.5],
    ]


def test_a_node_with_forty_parents_is_refused():
    data = pd.DataFrame(np.eye(41)).rename(columns={40: "hub"})
    with pytest.raises(pb.TooLargeError, match="'hub', with 40 parents"):
        pb.fit_network(nx.DiGraph((i, "hub") for i in range(40)), data)


def test_a_column_that_was_never_seen_is_not_filled():
    data = pd.DataFrame({"y": list("pqpq"), "c": np.nan})
    pd.testing.assert_frame_equal(pb.fit_network([("y", "c")], data).impute(data), data)
