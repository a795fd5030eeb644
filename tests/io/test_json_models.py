import datetime
import decimal
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import pgm_bayes as pb
from pgm_bayes.io.labels import labels_from_text, labels_to_text
from pgm_bayes.io.saved.fitted_state import CLASSIFIERS
from tests.support import mixed_table, split, with_holes

FIXTURES = Path(__file__).parents[1] / "released/version_1"


def reloaded(model, tmp_path):
    pb.save(model, tmp_path / "m.json")
    return pb.load(tmp_path / "m.json")


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"missing": "em", "numeric": "gaussian"},
        {"missing": "state", "costs": {("p", "q"): 5}, "ignore": ["flag"]},
    ],
)
def test_a_reloaded_model_is_the_same_bit_for_bit(tmp_path, kind, options):
    X, y = split(mixed_table())
    X = with_holes(X.assign(day=pd.date_range("2020", periods=len(X))), 0.1)
    if kind == "AutoClassifier":  # Each of its members has its own.
        options = {name: value for name, value in options.items() if name != "numeric"}
    model = getattr(pb, kind)(**options).fit(X, y)
    back = reloaded(model, tmp_path)
    assert np.array_equal(back.predict_joint_log_proba(X), model.predict_joint_log_proba(X))
    assert np.array_equal(back.predict(X), model.predict(X))
    assert back.get_params() == model.get_params() and repr(back.schema_) == repr(model.schema_)
    for ours, theirs in zip(back.networks_, model.networks_, strict=True):
        assert nx.utils.graphs_equal(ours.graph, theirs.graph)
        counts = [
            n.fit_record and list(map(np.array, n.fit_record.statistics)) for n in (ours, theirs)
        ]
        np.testing.assert_equal(*counts)


def test_graphs_networks_and_large_tables(tmp_path):
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 10, (500, 4)))
    graph = nx.DiGraph([(2, 3), (0, 3), (1, 3), ("z", 0)])
    net = pb.fit_network(graph, data, hidden={"z": 2}, n_restarts=1, tol=1e-3)
    back = reloaded(net, tmp_path)
    assert back.log_likelihood(data).equals(net.log_likelihood(data)) and back.em_trace.equals(
        net.em_trace
    )
    assert list(reloaded(graph, tmp_path).pred[3]) == [2, 0, 1]
    model = pb.NetworkClassifier(graph.subgraph(range(4)).copy()).fit(*split(data))
    assert set(reloaded(model, tmp_path).graph.edges) == set(model.graph.edges)


def test_labels_keep_their_types():
    labels = [
        1,
        1.5,
        True,
        "1",
        float("inf"),
        ("a", (1,)),
        frozenset({2}),
        b"x",
        pd.Timestamp("2020-01-01", tz="Asia/Shanghai"),
    ]
    labels += [
        datetime.date(2020, 1, 2),
        pd.Timedelta("1h"),
        pd.Interval(0, 1.5),
        pd.Period("2020-03"),
        decimal.Decimal("1.10"),
    ]
    assert [(type(x), x) for x in labels_from_text(labels_to_text(labels))] == [
        (type(x), x) for x in labels
    ]
    with pytest.raises(pb.PgmBayesError, match="no file can hold"):
        labels_to_text([object()])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":99', "version 99.*newer"),
        ('"kind":"TAN"', '"kind":"load"', "no kind of model"),
        ('"parents":[0]', '"parents":[77]', "no node number 77"),
        ('"values":[0.', '"values":[1.', "no probabilities"),
        ('"classes"', '"clashes"', "lacks 'classes'"),
        ("]}\n", "", "cut short"),
    ],
)
def test_damage_is_named(tmp_path, old, new, message):
    text = (FIXTURES / "TAN.json").read_text("utf-8")
    assert old in text
    (tmp_path / "m.json").write_text(text.replace(old, new, 1), "utf-8")
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.load(tmp_path / "m.json")
