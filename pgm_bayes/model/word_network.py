"""A classifier's network with its bags of words, which are leaves under the class."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import networkx as nx
import pandas as pd

from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.schema import Schema
from pgm_bayes.errors import PgmBayesError, listed
from pgm_bayes.model.conditionals.multinomial import Multinomial
from pgm_bayes.model.core import Core
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Floats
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

    @property
    def nodes(self) -> list[Hashable]:
        return [*super().nodes, *self.core.words]

    @property
    def graph(self) -> nx.DiGraph:
        graph = Network(**super().__getstate__()).graph
        target = self.columns[0].name
        for name, node in self.core.words.items():
            graph.add_node(name, role=ATTRIBUTE)
            graph.add_edge(target, name, kind=CLASS)
            if self.fit_record is not None:
                graph.edges[target, name]["strength"] = node.strength
        return graph

    @property
    def schema(self) -> Schema:
        return Schema([*self.columns, *(node.column for node in self.words)])

    @property
    def n_parameters(self) -> int:
        return super().n_parameters + sum(node.n_parameters for node in self.words)

    def cpt(self, node: Hashable) -> pd.DataFrame:
        if not isinstance(node, Hashable) or node not in self.core.words:
            return super().cpt(node)
        words = self.core.words[node]
        vocabulary = label_index(words.column.vocabulary, node)
        return pd.DataFrame(words.table, self.core.settings((0,)), vocabulary)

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
    joined = WordNetwork(**network.__getstate__())
    joined.words = tuple(words)
    return joined


def require_no_words(network: Network, destination: str) -> None:
    """Refuse to give a network with bags of words to something, such as a format, that has none."""
    if network.core.words:
        raise PgmBayesError(
            f"{destination} cannot hold the bag of words {listed(network.core.words)}. Save the "
            "model as .json. To fit one without, pass words=[] for text, or numeric='bins' for counts."
        )
