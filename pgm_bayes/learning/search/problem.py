"""A table read for a search, and the found graph put back in the table's terms."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Self

import networkx as nx

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.interventions import with_interventions
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.table import Table
from pgm_bayes.learning.scoring.options import Scoring


class SearchProblem(NamedTuple):
    """The nodes that the user expects, the counter over those that take part, and their scoring."""

    nodes: list[Hashable]
    counter: Counter
    scoring: Scoring

    @classmethod
    def read(
        cls,
        table: Table,
        options: SchemaOptions,
        scoring: Scoring,
        sample_weight: Any,
        n_jobs: int | None,
        intervened: Any = None,
    ) -> Self:
        """Encode a table whose columns are to become nodes."""
        options = options.checked(table.columns)
        _, rows = table.read(options, sample_weight)
        rows = with_interventions(rows, intervened, table, sample_weight)
        nodes = [name for name in table.columns.tolist() if name not in options.ignore]
        return cls(nodes, scoring.counter(rows, n_jobs), scoring)

    def finished(self, graph: nx.DiGraph) -> nx.DiGraph:
        """The graph with its nodes in the table's order. Identifiers come back, with no arcs."""
        if self.scoring.missing != "em":  # So that other rows can be scored in the same way.
            graph.graph["missing"] = self.scoring.missing
        if self.counter.is_linear:  # `fit_network` then keeps the numbers too.
            graph.graph["numeric"] = "linear"
        if list(graph) == self.nodes:
            return graph
        ordered = nx.DiGraph(**graph.graph)
        ordered.add_nodes_from((name, graph.nodes.get(name, {})) for name in self.nodes)
        ordered.add_edges_from(graph.in_edges(data=True))
        return ordered
