"""Networks with random graphs and tables, whose structure is known."""

from collections.abc import Sequence

import numpy as np

from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, check_choice, check_number
from pgm_bayes.model.checks import check_table_size, declared_column
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Floats, generator

# Below 1, a table's rows differ enough for most arcs to show in a sample.
_CONCENTRATION = 0.5
# This share of each row is spread evenly, so that no state is impossible.
_EVEN_SHARE = 0.05
_EFFECT_SIZES = (0.5, 1.5)


def random_network(
    n_nodes: int = 20,
    n_arcs: int | None = None,
    *,
    kind: str = "discrete",
    n_states: int | tuple[int, int] = (2, 3),
    max_parents: int | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> Network:
    """Make a network with a random graph and random tables, to test a structure learner on.

    Nodes are named "x0", "x1" and so on. Neither their names nor their order tells which arcs they
    have, and a continuous node's variance is near 1 wherever it lies in the graph.

    Parameters
    ----------
    n_nodes : int
    n_arcs : int, optional
        The default is one and a half for each node.
    kind : {"discrete", "linear", "mixed"}
        All nodes have states; all are linear-Gaussian; or half are of each kind, and no discrete
        node has a continuous parent.
    n_states : int, or (least, most)
    max_parents : int, optional
    random_state : int or numpy.random.Generator

    Returns
    -------
    Network

    Raises
    ------
    PgmBayesError
        If no DAG has so many arcs.
    TooLargeError
        If a table would pass the limit.

    Examples
    --------
    >>> net = pb.examples.random_network(n_nodes=20, n_arcs=30, kind="mixed", random_state=0)
    >>> net.graph.number_of_edges(), net.sample(100, random_state=0).shape
    (30, (100, 20))
    """
    check_number("n_nodes", n_nodes, 1, whole=True)
    check_choice("kind", kind, ("discrete", "linear", "mixed"))
    fewest, most = n_states if isinstance(n_states, tuple | list) else (n_states, n_states)
    check_number("n_states", fewest, 2, whole=True)
    check_number("The upper end of n_states", most, fewest, whole=True)
    if max_parents is not None:
        check_number("max_parents", max_parents, 0, whole=True)
    # The node at each place of the causal order can have the earlier ones as parents.
    room = np.minimum(np.arange(n_nodes), n_nodes if max_parents is None else max_parents)
    n_arcs = min(3 * n_nodes // 2, int(room.sum())) if n_arcs is None else n_arcs
    check_number("n_arcs", n_arcs, 0, whole=True)
    if n_arcs > room.sum():
        limit = "" if max_parents is None else f" and max_parents={max_parents}"
        raise PgmBayesError(
            f"A DAG with {n_nodes:,} nodes{limit} has at most {room.sum():,} arcs, not {n_arcs:,}."
        )

    rng = generator(random_state)
    order = rng.permutation(n_nodes)
    n_discrete = {"discrete": n_nodes, "linear": 0, "mixed": n_nodes // 2}[kind]
    discrete = set(order[:n_discrete].tolist())
    columns = []
    for node in range(n_nodes):
        if node in discrete:
            states = [f"s{state}" for state in range(rng.integers(fewest, most + 1))]
            columns.append(declared_column(f"x{node}", states))
        else:
            columns.append(Column(f"x{node}", "linear", reason="declared numbers"))
    parents: list[tuple[int, ...]] = [()] * n_nodes
    for place, n_parents in enumerate(rng.multivariate_hypergeometric(room, n_arcs)):
        chosen = order[rng.choice(place, n_parents, replace=False)].tolist()
        parents[order[place]] = tuple(sorted(chosen, key=lambda node: (node not in discrete, node)))
    tables = [
        _random_table(column, [columns[parent] for parent in family], rng)
        for column, family in zip(columns, parents)
    ]
    return Network(columns, parents, tables)


def _random_table(column: Column, parents: Sequence[Column], rng: np.random.Generator) -> Floats:
    shape = [parent.n_states for parent in parents if parent.discrete]
    if column.discrete:
        check_table_size(column.name, [*shape, column.n_states])
        rows = rng.dirichlet(np.full(column.n_states, _CONCENTRATION), shape)
        return (1 - _EVEN_SHARE) * rows + _EVEN_SHARE / column.n_states

    n_slopes = len(parents) - len(shape)
    check_table_size(column.name, [*shape, n_slopes + 2])
    effects = rng.choice([-1, 1], len(parents)) * rng.uniform(*_EFFECT_SIZES, len(parents))
    # A row is the intercept, the slopes and the deviation. Each discrete parent shifts the intercept.
    table = np.zeros((*shape, n_slopes + 2))
    for axis, (size, effect) in enumerate(zip(shape, effects)):
        levels = rng.permutation(size) - (size - 1) / 2
        np.moveaxis(table[..., 0], axis, -1)[...] += effect * levels / levels.std()
    table[..., 1:-1] = effects[len(shape) :]
    table[..., -1] = 1
    # Variances that grew along the arcs would give the order away.
    return table / np.sqrt(1 + effects @ effects)  # type: ignore[no-any-return]
