"""The three extensions that the first release's CONTRIBUTING.md taught, with its own imports."""

import math
from dataclasses import dataclass

from pgm_bayes.classifiers.incremental import IncrementalClassifier
from pgm_bayes.io.draft import Draft
from pgm_bayes.learning.fitter import Dag
from pgm_bayes.learning.score_kernels import LIKELIHOOD
from pgm_bayes.learning.scorer import CRITERIA

import pgm_bayes as pb
from pgm_bayes.io.encodings import decode


@dataclass(repr=False, eq=False)
class Chain(IncrementalClassifier):
    """Each attribute has the class, and the one `lag` places before it, as parents."""

    lag: int = 1

    def _choose_dags(self, counter):
        parents = [()]
        for at in range(1, len(counter.columns)):
            linked = at > self.lag and counter.columns[at - self.lag].discrete
            parents.append((0, at - self.lag) if linked else (0,))
        return [Dag(parents, target=0)]


def test_a_classifier():
    data = pb.examples.iris()
    X, y = data.drop(columns="species"), data["species"]
    model = Chain().fit(X, y)
    assert model.graph_.number_of_edges() == 7
    assert model.partial_fit(X, y).graph_.number_of_edges() == 7


def test_a_score(monkeypatch):
    data = pb.examples.iris()
    monkeypatch.setitem(CRITERIA, "hq", (LIKELIHOOD, lambda n_rows: math.log(math.log(n_rows))))
    graph = pb.hill_climb(data, criterion="hq")
    assert pb.score(graph, data, "bic") < graph.graph["score"] < pb.score(graph, data, "aic")


def read_coins(content):
    draft = Draft()
    for line, text in enumerate(decode(content).splitlines(), 1):
        name, *numbers = text.split()
        draft.add_node(line, name, ["heads", "tails"], None)
        draft.add_listed(line, name, [], numbers)
    return draft.network()


def test_a_file_format():
    assert read_coins(b"penny 0.4 0.6").query("penny")["tails"] == 0.6
