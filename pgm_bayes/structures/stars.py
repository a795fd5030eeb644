"""The graphs that need no data: the naive star and the SPODE."""

from collections.abc import Hashable, Iterable

import networkx as nx

from pgm_bayes.errors import PgmBayesError, not_found, shown
from pgm_bayes.structures.dags import Parents, graph_of


def naive_star(target: Hashable, features: Iterable[Hashable]) -> nx.DiGraph:
    """Build the graph of naive Bayes: the class is every attribute's only parent.

    Parameters
    ----------
    target : hashable
        The class.
    features : iterable of hashable
        The attributes.

    Returns
    -------
    networkx.DiGraph

    Raises
    ------
    PgmBayesError
        If the class is among the attributes.

    Examples
    --------
    >>> list(pb.naive_star("flu", ["fever", "cough"]).edges)
    [('flu', 'fever'), ('flu', 'cough')]
    """
    names = _names(target, features)
    return graph_of(names, star_parents(len(names)), target=0)


def spode(target: Hashable, features: Iterable[Hashable], parent: Hashable) -> nx.DiGraph:
    """Build a super-parent one-dependence graph: naive Bayes, and arcs from one attribute to the rest.

    Parameters
    ----------
    target : hashable
        The class.
    features : iterable of hashable
        The attributes.
    parent : hashable
        The super-parent, one of `features`.

    Returns
    -------
    networkx.DiGraph

    Raises
    ------
    PgmBayesError
        If the class is among the attributes, or the super-parent is not.

    Examples
    --------
    >>> list(pb.spode("flu", ["fever", "cough"], "fever").edges)
    [('flu', 'fever'), ('flu', 'cough'), ('fever', 'cough')]
    """
    names = _names(target, features)
    if parent not in names[1:]:
        raise not_found("attribute", parent, names[1:], " to be the super-parent")
    super_parent = names.index(parent)
    return graph_of(
        names, star_parents(len(names), super_parent, range(1, len(names))), 0, super_parent
    )


def star_parents(n_nodes: int, super_parent: int = 0, below: Iterable[int] = ()) -> Parents:
    """A star around node 0, in which the nodes `below` also have the super-parent."""
    parents: Parents = [(), *[(0,)] * (n_nodes - 1)]
    for node in below:
        if node != super_parent:
            parents[node] = (0, super_parent)
    return parents


def _names(target: Hashable, features: Iterable[Hashable]) -> list[Hashable]:
    features = [features] if isinstance(features, str) else list(dict.fromkeys(features))
    if target in features:
        raise PgmBayesError(f"The class {shown(target)} cannot also be an attribute.")
    return [target, *features]
