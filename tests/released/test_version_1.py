"""What the first release saved still opens. The files in version_1 are never regenerated."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.support import CLASSIFIERS, WITH_ENSEMBLE, mixed_table, split

FILES = Path(__file__).parent / "version_1"
MODELS = [*(kind.__name__ for kind in WITH_ENSEMBLE), "Network"]
FROM_JSON = json.loads((FILES / "expected.json").read_text())
FROM_PICKLES = json.loads((FILES / "expected_from_pickles.json").read_text())


def posteriors(model):
    rows = pb.read_table(FILES / "rows.csv")
    if isinstance(model, pb.Network):
        return model.predict_proba(rows, "y").to_numpy()
    return model.predict_proba(rows)


def unpickled(kind):
    if int(pd.__version__.partition(".")[0]) < 3:
        pytest.skip("pandas 3 wrote the pickles, and pandas reads no newer pickle than its own")
    found = pickle.loads((FILES / f"{kind}.pickle").read_bytes())
    assert type(found) is getattr(pb, kind)
    return found


@pytest.mark.parametrize("kind", MODELS)
def test_a_json_model_gives_the_same_posteriors(kind):
    found = posteriors(pb.load(FILES / f"{kind}.json"))
    assert found == approx(np.array(FROM_JSON[kind]), abs=1e-12)


def test_a_json_graph_has_the_same_arcs():
    assert list(pb.load(FILES / "graph.json").edges) == [("y", "a"), ("y", 2), ("a", 2)]


@pytest.mark.parametrize("kind", MODELS)
def test_a_pickled_model_gives_the_same_posteriors_and_graph_and_saves(kind, tmp_path):
    model, expected = unpickled(kind), FROM_PICKLES[kind]
    pb.save(model, tmp_path / "model.json")
    for each in (model, pb.load(tmp_path / "model.json")):
        assert posteriors(each) == approx(np.array(expected["posteriors"]), abs=1e-12)
        graph = each.graph if kind == "Network" else each.graphs_[0]
        strengths = {(parent, child): strength for parent, child, strength in expected["arcs"]}
        assert set(graph.edges) == set(strengths)
    known = {arc: strength for arc, strength in strengths.items() if strength is not None}
    assert {arc: graph.edges[arc]["strength"] for arc in known} == approx(known)


@pytest.mark.parametrize("kind", [kind.__name__ for kind in CLASSIFIERS])
def test_a_pickled_classifier_takes_more_rows(kind):
    model = unpickled(kind).partial_fit(*split(mixed_table(60, 1)))
    expected = np.array(FROM_PICKLES[kind]["after_partial_fit"])
    assert posteriors(model) == approx(expected, abs=1e-12)


def test_a_pickled_network_keeps_its_em_trace():
    assert unpickled("Network").em_trace.attrs["converged"]


def test_pickled_results_say_the_same():
    schema = {name: [c.kind, list(c.cuts)] for name, c in unpickled("Schema").items()}
    assert schema == FROM_PICKLES["Schema"]
    assert unpickled("Explanation").headline().startswith(FROM_PICKLES["Explanation"])
    assert unpickled("Comparison").summary()["accuracy"].tolist() == FROM_PICKLES["Comparison"]
    assert repr(unpickled("CrossCheck")) == FROM_PICKLES["CrossCheck"]
