"""What a network is made of, and how encoded rows reach the elimination engine."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.data.column import Column, label_index
from pgm_bayes.data.encoded import Encoded
from pgm_bayes.data.schema import Schema
from pgm_bayes.errors import not_found, warn
from pgm_bayes.inference.elimination import Answer, Engine, Soft
from pgm_bayes.inference.elimination_kernels import DRAW, SUM
from pgm_bayes.model.conditionals.categorical import likelihood_lost
from pgm_bayes.model.conditionals.gaussian import log_density
from pgm_bayes.runtime.arrays import Array, Scope, softmax
from pgm_bayes.runtime.caching import cached_property
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import in_threads, row_blocks
from pgm_bayes.structures.dags import Parents, graph_of, topological_order

_BLOCK_CELLS = 2**20


class Recipe(NamedTuple):
    """How tables were made from their statistics."""

    alpha: float
    smoothing: str
    joint_root: bool
    weighted: bool


class NetworkCore:
    """Columns, their parents and their tables, all by node number.

    A table has an axis for each parent, then the node's own. `statistics` are the counts behind
    the tables, where they came from data, and `notes` is a graph whose attributes carry over.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        parents: Parents,
        tables: Sequence[Array],
        *,
        statistics: Sequence[Any] | None = None,
        target: int | None = None,
        super_parent: int | None = None,
        notes: nx.DiGraph | None = None,
    ) -> None:
        self.columns, self.parents, self.tables = tuple(columns), parents, list(tables)
        self.statistics, self.notes = statistics, notes
        self.target, self.super_parent = target, super_parent
        self.recipe: Recipe | None = None
        self.em_trace: pd.Series | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("engine", "_blanks")}

    @cached_property
    def graph(self) -> nx.DiGraph:
        """The structure. Changing this graph does not change the network."""
        graph = graph_of(self.nodes, self.parents, self.target, self.super_parent)
        if self.notes is not None:
            graph.graph.update(self.notes.graph)
            nx.set_node_attributes(graph, dict(self.notes.nodes))
            nx.set_edge_attributes(graph, dict(self.notes.edges))
        if self.statistics is not None and not nx.get_edge_attributes(graph, "strength"):
            for column, family, counts in zip(self.columns, self.parents, self.statistics):
                for parent, lost in zip(family, likelihood_lost(counts) if column.discrete else ()):
                    graph.edges[self.columns[parent].name, column.name]["strength"] = lost
        return graph

    @property
    def nodes(self) -> list[Hashable]:
        """The names of the nodes."""
        return [column.name for column in self.columns]

    @property
    def states(self) -> dict[Hashable, list[Hashable]]:
        """Each discrete node's states, in table order."""
        return {column.name: list(column.states) for column in self.columns if column.discrete}

    @property
    def schema(self) -> Schema:
        """How each node reads its column."""
        return Schema(self.columns)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return sum(
            table.size - table.size // table.shape[-1] * column.discrete
            for column, table in zip(self.columns, self.tables)
        )

    def cpt(self, node: Hashable) -> pd.DataFrame:
        """Give a node's conditional probability table.

        Parameters
        ----------
        node : hashable

        Returns
        -------
        pandas.DataFrame
            A row for each setting of the parents, and a column for each state. A Gaussian leaf
            has the columns "mean" and "std".

        Examples
        --------
        >>> pb.examples.asia().cpt("lung")
        lung    yes    no
        smoke
        yes    0.10  0.90
        no     0.01  0.99
        """
        at = self.number_of(node)
        column, table = self.columns[at], self.tables[at]
        labels = column.index if column.discrete else label_index(["mean", "std"], node)
        rows = self.settings(self.parents[at]) if self.parents[at] else None
        return pd.DataFrame(table.reshape(-1, table.shape[-1]), rows, labels.copy(), copy=True)

    def settings(self, scope: Scope) -> pd.Index:
        """Every joint state of some nodes, the last running fastest."""
        indexes = [self.columns[at].index for at in scope]
        if len(indexes) == 1:
            return indexes[0].view()
        codes = np.indices([len(index) for index in indexes]).reshape(len(indexes), -1)
        return pd.MultiIndex(indexes, codes, names=[index.name for index in indexes])

    @cached_property
    def _position(self) -> dict[Hashable, int]:
        return {column.name: at for at, column in enumerate(self.columns)}

    def number_of(self, node: Hashable) -> int:
        """A node's number, or an error that offers the nearest name."""
        try:
            return self._position[node]
        except (KeyError, TypeError):
            raise not_found("node", node, self._position) from None

    @cached_property
    def leaves(self) -> list[int]:
        """The numbers of the Gaussian nodes."""
        return [at for at, column in enumerate(self.columns) if not column.discrete]

    @cached_property
    def engine(self) -> Engine:
        """The discrete nodes, as the engine takes them. Gaussian leaves enter as soft evidence."""
        order = [at for at in topological_order(self.parents) if self.columns[at].discrete]
        families = [(*self.parents[at], at) for at in order]
        cards = [column.n_states for column in self.columns]
        return Engine(cards, families, [self.tables[at] for at in order])

    def leaf_evidence(self, values: dict[int, Array]) -> tuple[Soft, Any]:
        """The soft evidence that Gaussian leaves give their parents, and the shift of each row."""
        soft: Soft = {}
        total_shift: Any = 0.0
        for leaf, numbers in values.items():
            relative, shift = log_density(numbers, self.tables[leaf])
            soft[self.parents[leaf]] = soft.get(self.parents[leaf], 0.0) + relative
            total_shift = total_shift + shift
        return soft, total_shift

    def run(
        self,
        data: Encoded,
        targets: Scope = (),
        mode: int = SUM,
        n_jobs: int | None = None,
        seed: int = 0,
    ) -> Iterator[tuple[slice, Answer, Any]]:
        """Run the engine on rows. Yields each block of rows, its answer, and its shift."""
        data, engine = data.select(self.columns), self.engine
        scopes = {self.parents[leaf]: self.tables[leaf].size for leaf in self.leaves}
        per_row = len(self.columns) + 4 * sum(scopes.values())
        blocks = row_blocks(data.n_rows, min(_BLOCK_CELLS // per_row, max(1024, data.n_rows // 8)))

        def answer(block: slice) -> tuple[slice, Answer, Any]:
            codes = data.codes(block)
            codes[list(targets)] = np.iinfo(codes.dtype).max
            soft, shift = self.leaf_evidence({at: data.arrays[at][block] for at in self.leaves})
            weights = None if data.weights is None else data.weights[block]
            rng = np.random.default_rng([seed, block.start]) if mode == DRAW else None
            return block, engine.run(codes, soft, targets, mode, weights, rng), shift

        return progress(in_threads(answer, blocks, n_jobs), "Inference", len(blocks))

    def log_joint(self, data: Encoded, target: int, n_jobs: int | None = None) -> tuple[Array, Any]:
        """log P(state of the target, row), as (state, row) relative values and a shift a row."""
        logs = np.empty((self.columns[target].n_states, data.n_rows))
        shifts = np.zeros(data.n_rows) if self.leaves else 0.0
        for block, answer, shift in self.run(data, (target,), n_jobs=n_jobs):
            logs[:, block] = answer.logs
            if isinstance(shifts, np.ndarray):
                shifts[block] = shift
        return logs, shifts


def em_trace(objectives: Sequence[float], converged: bool) -> pd.Series:
    """EM's objective by iteration, with whether it converged in `attrs`."""
    trace = pd.Series(
        objectives, pd.RangeIndex(1, len(objectives) + 1, name="iteration"), float, "objective"
    )
    trace.attrs["converged"] = converged
    return trace


def posteriors(logs: Array, log_prior: Callable[[], Array]) -> Array:
    """Normalise (state, row) logarithms, in place."""
    return softmax(with_prior_where_impossible(logs, log_prior))


def with_prior_where_impossible(logs: Array, log_prior: Callable[[], Array]) -> Array:
    """Give the prior to rows that are impossible in every state, in place."""
    impossible = np.flatnonzero(logs.max(axis=0) == -np.inf)
    if len(impossible):
        warn(
            f"{len(impossible):,} row(s) are impossible under every class (the first is at "
            f"position {impossible[0]}), and get the prior. Fitting with alpha > 0 avoids this."
        )
        logs[:, impossible] = log_prior()
    return logs
