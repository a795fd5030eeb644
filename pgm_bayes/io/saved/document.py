"""Our own file format, which keeps all of a model. docs/files.md describes it."""

import json
import zlib
from typing import Any

import networkx as nx
import numpy as np

import pgm_bayes
from pgm_bayes.data.column import Column
from pgm_bayes.data.schema import Schema
from pgm_bayes.errors import PgmBayesError, shown
from pgm_bayes.io.encodings import decode
from pgm_bayes.io.formats.exportable import networks_of
from pgm_bayes.io.labels import label_from_json, label_to_json
from pgm_bayes.io.saved.networks import (
    check_total_size,
    column_from_json,
    column_to_json,
    network_from_json,
    network_to_json,
    numbered_item,
)
from pgm_bayes.io.saved.values import (
    array_from_json,
    array_to_json,
    expect,
    require,
    value_from_json,
    value_to_json,
)
from pgm_bayes.model.mixture import Mixture, Pooling
from pgm_bayes.model.network import Network

FORMAT, VERSION = "pgm_bayes", 1
# A file can name these classes and no others.
CLASSIFIERS = ("NaiveBayes", "SPODE", "TAN", "AODE", "NetworkClassifier", "KDB", "NetworkEnsemble")


def write_json(model: Any) -> str:
    """Write a classifier, a network or a graph."""
    numbered: dict[int, tuple[int, Column]] = {}
    document: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    if isinstance(model, nx.DiGraph):
        document |= {"kind": "graph", "graph": value_to_json(model)}
    elif isinstance(model, Network):
        document |= {"kind": "Network", "networks": [network_to_json(model, numbered)]}
    else:
        document |= _classifier_to_json(model, numbered)
    document["columns"] = [column_to_json(column) for _, column in numbered.values()]
    return json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":")) + "\n"


def _classifier_to_json(model: Any, numbered: dict[int, tuple[int, Column]]) -> dict[str, Any]:
    networks, kind = networks_of(model), type(model).__name__
    if kind not in CLASSIFIERS or type(model) is not getattr(pgm_bayes, kind):
        raise PgmBayesError(
            f"A {kind} is none of our classifiers, so it cannot be saved. Save its networks_."
        )
    mixture = model.mixture_
    return {
        "kind": kind,
        "settings": {
            name: value_to_json(value) for name, value in model.get_params(deep=False).items()
        },
        "classes": [label_to_json(label) for label in model.classes_.tolist()],
        "inputs": [label_to_json(name) for name in model._inputs],
        "named": model._named,
        "schema": [
            numbered.setdefault(id(c), (len(numbered), c))[0] for c in model.schema_.values()
        ],
        "networks": [network_to_json(network, numbered) for network in networks],
        "gates": mixture.gates and [gate.tolist() for gate in mixture.gates],
        "fallback": mixture.fallback and network_to_json(mixture.fallback, numbered),
        "pooling": mixture.pooling and mixture.pooling._asdict(),
        "tallies": mixture.tallies and [array_to_json(tally) for tally in mixture.tallies],
    }


def read_json(content: bytes) -> Any:
    """Read what `write_json` wrote, in this or any earlier version of the format."""
    try:
        document = json.loads(decode(content))
    except json.JSONDecodeError as error:
        raise PgmBayesError(
            f"The file is damaged or cut short, at line {error.lineno}, column {error.colno}."
        ) from None
    except (RecursionError, ValueError):
        raise PgmBayesError("The file is damaged: it is not JSON of a reasonable shape.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise PgmBayesError("This JSON file is not one that pgm_bayes saved.")
    version = document.get("version")
    require(type(version) is int and version >= 1, "it has no format version")
    if document["version"] > VERSION:
        raise PgmBayesError(
            f"The file has format version {version}, and this pgm_bayes reads up to {VERSION}. "
            "Install a newer pgm_bayes."
        )
    try:
        return _model(document)
    except PgmBayesError:
        raise
    except KeyError as error:
        raise PgmBayesError(f"The file is damaged: it lacks {shown(error.args[0])}.") from None
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        zlib.error,
    ) as error:
        raise PgmBayesError(
            f"The file is damaged: a value is of the wrong form ({str(error)[:100]})."
        ) from None


def _model(document: dict[str, Any]) -> Any:
    kind = document["kind"]
    if kind == "graph":
        return expect(value_from_json(document["graph"]), nx.DiGraph, "the graph")
    require(kind in ("Network", *CLASSIFIERS), f"there is no kind of model {shown(kind)}")
    members = [*document["networks"], *filter(None, [document.get("fallback")])]
    check_total_size(members, document.get("tallies") or [])
    columns = [column_from_json(column) for column in document["columns"]]
    networks = [network_from_json(network, columns) for network in document["networks"]]
    require(
        networks and (kind != "Network" or len(networks) == 1), "it has a wrong number of networks"
    )
    if kind == "Network":
        return networks[0]
    schema = Schema(numbered_item(columns, number, "column") for number in document["schema"])
    mixture = Mixture(networks)
    if document["gates"] is not None:
        mixture.gates = [np.array(gate, bool) for gate in document["gates"]]
        mixture.fallback = network_from_json(document["fallback"], columns)
        sizes = [(network.columns[network.super_parent or 0].n_states,) for network in networks]
        require([gate.shape for gate in mixture.gates] == sizes, "the gates do not fit the members")
    if document["pooling"] is not None:
        powers, weights, sharpness, contrasts = mixture.pooling = Pooling(**document["pooling"])
        contrasts = [0.0] * len(networks) if contrasts is None else contrasts
        require(
            len(powers) == len(weights) == len(contrasts) == len(networks)
            and all(0 < n < 100 for n in [*powers, *weights, sharpness])
            and all(abs(n) < 1e6 for n in contrasts),
            "the members' weights are wrong",
        )
    for network in filter(None, [*networks, mixture.fallback]):
        require(
            network.columns[0] is schema.used[0] and network.target == 0, "a member lacks the class"
        )
        for column in network.columns:  # Or else a code could point outside a table.
            shared = schema[column.name]
            require(
                shared is column or (shared.kind, column.kind) == ("gaussian", "bins"),
                "a member does not fit the schema",
            )
    if document.get("tallies"):
        mixture.tallies = [array_from_json(tally) for tally in document["tallies"]]
        nodes = zip(networks[0].columns, networks[0].statistics or ())
        slots = [counts.shape[-1] if column.discrete else 1 for column, counts in nodes]
        require(
            [tally.shape for tally in mixture.tallies]
            == [(slots[0], n, sum(slots)) for n in slots[1:]]
            and all(tally.min() >= 0 for tally in mixture.tallies),
            "the counts of pairs do not fit the network",
        )
    classes, inputs = (
        [label_from_json(label) for label in document[key]] for key in ("classes", "inputs")
    )
    require(
        classes and len(set(classes)) == len(classes) and len(set(inputs)) == len(inputs),
        "the classes or inputs are wrong",
    )
    model = getattr(pgm_bayes, kind)(
        **{name: value_from_json(value) for name, value in document["settings"].items()}
    )
    model._check_parameters()
    model._adopt(schema, mixture, classes, inputs, bool(document["named"]))
    return model
