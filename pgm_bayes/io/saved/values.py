"""Arrays, graphs and settings as JSON values. Readers trust nothing that they are given."""

import base64
import math
import zlib
from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from pgm_bayes.errors import PgmBayesError, TooLargeError, shown, warn
from pgm_bayes.io.labels import MAX_NESTING, label_from_json, label_to_json
from pgm_bayes.model.checks import MAX_CPT_CELLS
from pgm_bayes.model.network import Network
from pgm_bayes.runtime.arrays import Array

_MOST_LISTED = 1024


def expect(value: Any, kind: Any, what: str) -> Any:
    """The value, if it is of this type."""
    if not isinstance(value, kind):
        raise PgmBayesError(f"The file is damaged: {what} cannot be {shown(value)}.")
    return value


def require(condition: Any, problem: str) -> None:
    """Refuse a file in which something does not hold."""
    if not condition:
        raise PgmBayesError(f"The file is damaged: {problem}.")


def array_to_json(array: Any) -> dict[str, Any]:
    """A small array as a list, and a large one as deflated little-endian doubles."""
    array = np.asarray(array, "<f8")
    if array.size <= _MOST_LISTED:
        return {"shape": list(array.shape), "values": array.ravel().tolist()}
    packed = base64.b64encode(zlib.compress(array.tobytes(), 3))
    return {"shape": list(array.shape), "packed": packed.decode()}


def array_from_json(value: Any) -> Array:
    """The inverse of `array_to_json`. Every number is finite."""
    shape = value["shape"]
    is_shape = len(shape) <= 61 and all(type(n) is int and n >= 0 for n in shape)
    require(is_shape, "an array has no valid shape")
    if math.prod(shape) > 2 * MAX_CPT_CELLS:
        raise TooLargeError(f"An array passes the limit of {2 * MAX_CPT_CELLS:,} cells.")
    if "packed" in value:
        inflater = zlib.decompressobj()
        content = inflater.decompress(
            base64.b64decode(value["packed"], validate=True), 8 * math.prod(shape) + 1
        )
        require(inflater.eof, "a packed array is not of its declared size")
        array = np.frombuffer(content, "<f8").astype(float)
    else:
        array = np.array(value["values"], float)
    require(
        array.shape == (math.prod(shape),) and np.isfinite(array).all(), "an array has wrong values"
    )
    return array.reshape(shape)


def value_to_json(value: Any) -> Any:
    """A setting or an attribute: a label, or a collection or graph of them."""
    value = value.graph if isinstance(value, Network) else value
    if isinstance(value, nx.DiGraph):
        nodes = [[node, dict(attributes)] for node, attributes in value.nodes(data=True)]
        arcs = [[a, b, dict(attributes)] for a, b, attributes in value.in_edges(data=True)]
        return {"graph": value_to_json([dict(value.graph), nodes, arcs])}
    if isinstance(value, pd.DataFrame):
        parts = [value.index.tolist(), value.columns.tolist(), value.to_numpy().tolist()]
        return {"frame": value_to_json(parts)}
    if isinstance(value, Mapping):
        return {"dict": [value_to_json(list(pair)) for pair in value.items()]}
    if isinstance(value, np.ndarray):
        return {"array": value_to_json(value.tolist())}
    if isinstance(value, set):
        return {"set": label_to_json(frozenset(value))["frozenset"]}
    if isinstance(value, tuple):
        return {"tuple": [value_to_json(part) for part in value]}
    if isinstance(value, list | range | pd.Index | pd.Series | nx.reportviews.OutEdgeView):
        return [value_to_json(part) for part in value]
    if value is ...:
        return {"ellipsis": None}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        warn("A random generator cannot be saved, so random_state will load as None.")
        return None
    return label_to_json(value)


def value_from_json(value: Any, depth: int = 0) -> Any:
    """The inverse of `value_to_json`."""
    require(depth <= MAX_NESTING, f"a value is nested more than {MAX_NESTING} deep")
    if isinstance(value, list):
        return [value_from_json(part, depth + 1) for part in value]
    if isinstance(value, dict) and len(value) == 1 and (tag := next(iter(value))) in _COLLECTIONS:
        return _COLLECTIONS[tag](value_from_json(value[tag], depth + 1))
    return label_from_json(value)


def _graph(parts: Any) -> nx.DiGraph:
    graph = nx.DiGraph()
    graph.graph.update(parts[0])
    graph.add_nodes_from(
        (node, expect(attributes, dict, "a node's attributes")) for node, attributes in parts[1]
    )
    graph.add_edges_from((a, b, attributes) for a, b, attributes in parts[2])
    return graph


_COLLECTIONS: dict[str, Any] = {
    "graph": _graph,
    "frame": lambda parts: pd.DataFrame(parts[2], parts[0], parts[1]),
    "dict": dict,
    "array": np.array,
    "set": set,
    "tuple": tuple,
    "ellipsis": lambda _: ...,
}
