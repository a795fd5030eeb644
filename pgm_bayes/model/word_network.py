"""A classifier's network with its bags of words, which are leaves under the class."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.schema import Schema, encode
from pgm_bayes.data.tables.frames import as_frame, is_dask
from pgm_bayes.errors import PgmBayesError, listed
from pgm_bayes.model.conditionals.multinomial import Multinomial, word_evidence
from pgm_bayes.model.core import Core
from pgm_bayes.model.evidence.labelled import Given, impossible, read_evidence
from pgm_bayes.model.network import Network
from pgm_bayes.model.posteriors import posteriors
from pgm_bayes.runtime.arrays import Floats, log, softmax
from pgm_bayes.runtime.caching import cached_property
from pgm_bayes.structures.dags import ATTRIBUTE, CLASS


class WordNetwork(Network):
    """A `Network` with multinomial nodes. They take evidence, and have no posterior of their own.

    They have no node number: `columns`, `parents` and `tables` are those of the other nodes.
    """

    words: Sequence[Multinomial] = ()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"words": self.words}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.words = state["words"]

    @cached_property
    def core(self) -> Core:
        return Core(self.columns, self.parents, self.tables, self.words)

    @cached_property
    def _without_words(self) -> Network:
        network = Network.__new__(Network)
        network.__setstate__(super().__getstate__())
        return network

    @property
    def nodes(self) -> list[Hashable]:
        return [*super().nodes, *self.core.words]

    @property
    def graph(self) -> nx.DiGraph:
        graph = self._without_words.graph
        target = self.columns[0].name
        for name, node in self.core.words.items():
            graph.add_node(name, role=ATTRIBUTE)
            graph.add_edge(target, name, kind=CLASS)
            if self.fit_record is not None:
                graph.edges[target, name]["strength"] = float(node.strengths.sum())
        return graph

    @property
    def schema(self) -> Schema:
        return Schema([*self.columns, *self.core.bags])

    @property
    def n_parameters(self) -> int:
        return super().n_parameters + sum(node.n_parameters for node in self.words)

    def cpt(self, node: Hashable) -> pd.DataFrame:
        if not isinstance(node, Hashable) or node not in self.core.words:
            return super().cpt(node)
        words = self.core.words[node]
        vocabulary = label_index(words.column.vocabulary, node)
        return pd.DataFrame(words.table, self.core.settings((0,)), vocabulary)

    # A trained network blends its answer with its stand-in's. Words belong to neither, and come after.

    def query(self, target: Any, given: Given = None, **options: Any) -> pd.Series:
        if self.stand_in is None or not isinstance(given, Mapping | pd.Series):
            return super().query(target, given, **options)
        texts = {name: value for name, value in given.items() if name in self.core.words}
        others = {name: value for name, value in given.items() if name not in texts}
        posterior = super().query(target, others, **options)
        logs = log(posterior.to_numpy()) + read_evidence(self.core, texts).masks.get((0,), 0.0)
        if logs.max() == -np.inf:
            raise impossible(given)
        posterior[:] = softmax(logs.ravel())
        return posterior

    def predict_proba(self, data: Any, target: Hashable, **options: Any) -> pd.DataFrame:
        if self.stand_in is None or is_dask(data):
            return super().predict_proba(data, target, **options)
        frame = as_frame(data)
        others = self._without_words.predict_proba(frame, target, **options)
        of_words = word_evidence(self.words, encode(self.core.bags, frame).documents)
        logs = (log(others.to_numpy()) + of_words).T
        probabilities = posteriors(logs, lambda: log(self.query([target]).to_numpy())[:, None])
        return pd.DataFrame(probabilities.T, others.index, others.columns)

    def do(self, values: Mapping[Hashable, Any]) -> Self:
        network = super().do(values)
        network.words = self.words
        return network

    def with_tables(self, tables: Sequence[Floats]) -> Self:
        network = super().with_tables(tables)
        network.words = self.words
        return network


def with_words(network: Network, words: Sequence[Multinomial]) -> Network:
    """A network, whose node 0 is the class, with these leaves under it."""
    if not words:
        return network
    joined = WordNetwork.__new__(WordNetwork)
    joined.__setstate__(network.__getstate__() | {"words": tuple(words)})
    return joined


def require_no_words(network: Network, destination: str) -> None:
    """Refuse to give a network with bags of words to something, such as a format, that has none."""
    if network.core.words:
        raise PgmBayesError(
            f"{destination} cannot hold the bag of words {listed(network.core.words)}. Save the "
            "model as .json. To fit one without, pass words=[] for text, or numeric='bins' for counts."
        )
