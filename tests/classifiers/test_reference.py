"""Figures from the watermelon book, bnclassify, bnlearn and Weka."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.support import outside, split


@pytest.mark.parametrize(
    ("alpha", "ddof", "good", "bad"),
    [
        (0, 1, 0.05237872, 6.858424e-5),
        (0, 0, 0.04455231, 4.365877e-5),
        (1, 1, 0.02563102, 7.722361e-5),
    ],
)
def test_naive_bayes_joint_on_the_first_melon(melons, alpha, ddof, good, bad):
    X, y = split(melons)
    model = pb.NaiveBayes(alpha=alpha, ddof=ddof).fit(X, y)
    assert model.classes_.tolist() == ["否", "是"]
    assert np.exp(model.predict_joint_log_proba(X.head(1))[0]) == approx([bad, good], rel=1e-6)


def test_laplace_tables(melons):
    net = pb.NaiveBayes().fit(*split(melons)).network_
    assert net.cpt("好瓜").iloc[0].to_dict() == approx({"是": 9 / 19, "否": 10 / 19})
    assert net.cpt("色泽")["青绿"].to_dict() == approx({"是": 4 / 11, "否": 4 / 12})
    assert net.cpt("敲声")["清脆"].to_dict() == approx({"是": 1 / 11, "否": 3 / 12})


def test_aode_on_melons(melons):
    X, y = split(melons.drop(columns=["密度", "含糖率"]))
    model = pb.AODE().fit(X, y)
    assert model.predict_proba(X.head(1))[0] == approx([0.036701, 0.963299], abs=1e-6)
    member = model.networks_[2]
    assert member.probability({"好瓜": "是", "敲声": "浊响"}) == approx(7 / 23)
    assert member.cpt("脐部").loc[("是", "浊响"), "凹陷"] == approx(4 / 9)


def test_tan_tree_on_melons(melons):
    graph = pb.TAN().fit(*split(melons.drop(columns=["密度", "含糖率"]))).graph_
    tree = {frozenset((a, b)): w / 17 for a, b, w in graph.edges(data="strength") if a != "好瓜"}
    expected = {
        "根蒂 脐部": 0.597535,
        "纹理 脐部": 0.381968,
        "根蒂 敲声": 0.352894,
        "纹理 触感": 0.320409,
        "色泽 纹理": 0.280433,
    }
    assert tree == approx({frozenset(pair.split()): w for pair, w in expected.items()}, abs=1e-6)


def test_car():
    car = pb.read_table(outside("uci/car.arff"))
    X, y = split(car)
    assert pb.NaiveBayes(alpha=0.01).fit(X, y).score(X, y) == approx(0.8738426, abs=1e-7)
    assert pb.chow_liu(car, given=y.name).edges["buying", "maint"]["strength"] / 1728 == approx(
        0.07199921, abs=1e-8
    )
    model = pb.TAN(criterion="aic").fit(X, y)
    pairs = {frozenset(arc) for arc in model.graph_.edges if y.name not in arc}
    arcs = [("buying", "maint"), ("persons", "safety"), ("safety", "lug_boot")]
    assert pairs == set(map(frozenset, arcs))
    assert model.network_.n_parameters == 131
    assert model.network_.log_likelihood(car).sum() == approx(-13307.59, abs=0.005)
    graph = nx.DiGraph([*arcs, *((y.name, name) for name in X)])
    expected = {
        "loglik": -13280.096336,
        "aic": -13411.096336,
        "bic": -13768.380492,
        "k2": -13546.525178,
        "bdeu": -13667.505123,
    }
    assert {name: pb.score(graph, car, name) for name in expected} == approx(expected, abs=1e-6)


def test_aode_matches_weka_on_vote():
    X, y = split(pb.read_table(outside("uci/vote.arff")))
    weka = pd.read_csv(outside("../reference/weka_aode_vote.csv"))
    assert pb.AODE().fit(X, y).predict_proba(X) == approx(weka.to_numpy(), abs=1e-12)


@pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")
def test_all_run_on_uci_and_keep_up_with_weka():
    datasets = {}
    for path in sorted(outside("uci").glob("*.arff")):
        skipped = {"splice": 1, "zoo": 1, "vowel": 2}.get(path.stem, 0)
        datasets[path.stem] = split(pb.read_table(path).iloc[:, skipped:])
    result = pb.compare(
        {kind.__name__: kind(n_jobs=1) for kind in (pb.NaiveBayes, pb.TAN, pb.AODE)}, datasets
    )
    assert len(datasets) == 29 and not result["error"].any()
    for X, y in datasets.values():
        for kind in (pb.SPODE, pb.KDB, pb.NetworkClassifier):
            assert kind(n_jobs=1).fit(X, y).score(X, y) > 1 / y.nunique()
    accuracy = result.summary()["accuracy"].groupby("model").mean()
    for name, weka in {"NaiveBayes": 0.8078, "TAN": 0.8234, "AODE": 0.8344}.items():
        assert accuracy[name] > weka - 0.005
