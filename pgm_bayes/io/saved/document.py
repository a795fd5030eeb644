"""Our own file format, which keeps all of a model. docs/formats.md describes it."""

import json
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import networkx as nx

from pgm_bayes.errors import PgmBayesError, shown
from pgm_bayes.io.encodings import decode
from pgm_bayes.io.formats.exportable import networks_of
from pgm_bayes.io.saved.fitted_state import (
    CLASSIFIERS,
    USERS_OWN,
    SavedClassifier,
    saved_classifier,
)
from pgm_bayes.io.saved.networks import (
    ColumnNumbers,
    check_total_size,
    column_from_json,
    column_to_json,
    network_from_json,
    network_to_json,
    words_from_json,
    words_to_json,
)
from pgm_bayes.io.saved.values import (
    expect,
    require,
    value_from_json,
    value_to_json,
)
from pgm_bayes.model.network import Network
from pgm_bayes.model.word_network import with_words

FORMAT = "pgm_bayes"
VERSION = 3
_WRONG_FORMS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, zlib.error)


def write_json(model: Any) -> str:
    """Write a classifier, a network or a graph."""
    numbers = ColumnNumbers()
    if isinstance(model, nx.DiGraph):
        body = {"kind": "graph", "graph": value_to_json(model)}
    elif isinstance(model, Network):
        body = {"kind": "Network", "networks": [network_to_json(model, numbers)]}
        body |= words_to_json(model.core.words.values(), numbers)
    else:
        from pgm_bayes.io.saved.classifiers import classifier_to_json

        networks_of(model)  # Refuses what is no model.
        body = classifier_to_json(model, numbers)
    columns = [column_to_json(column) for column in numbers.columns]
    return document_text({**body, "columns": columns})


def document_text(body: dict[str, Any]) -> str:
    """The text of a file with these keys."""
    document = {"format": FORMAT, "version": VERSION, **body}
    return json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":")) + "\n"


def read_json(content: bytes, others: Mapping[str, Callable[[Any], Any]] | None = None) -> Any:
    """Read a file of this or any earlier version. `others` read the kinds that higher layers write."""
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
        return (others or {}).get(document["kind"], _model)(document)
    except PgmBayesError:
        raise
    except KeyError as error:
        raise PgmBayesError(f"The file is damaged: it lacks {shown(error.args[0])}.") from None
    except _WRONG_FORMS as error:
        cause = str(error)[:100]
        raise PgmBayesError(
            f"The file is damaged: a value is of the wrong form ({cause})."
        ) from None


def _model(document: dict[str, Any]) -> Any:
    content = plain_content(document)
    if not isinstance(content, SavedClassifier):
        return content
    from pgm_bayes.io.saved.classifiers import classifier_of

    return classifier_of(content)


def plain_content(document: dict[str, Any]) -> Any:
    """A document's graph, network or `SavedClassifier`."""
    kind = document["kind"]
    if kind == "graph":
        return expect(value_from_json(document["graph"]), nx.DiGraph, "the graph")
    require(
        kind in ("Network", USERS_OWN, *CLASSIFIERS), f"there is no kind of model {shown(kind)}"
    )
    networks = document["networks"]
    require(
        networks and (kind != "Network" or len(networks) == 1), "it has a wrong number of networks"
    )
    check_total_size(
        [*networks, *filter(None, [document.get("fallback")])],
        [
            *(document.get("tallies") or ()),
            *document.get("cross_products", ()),
            *(node["counts"] for node in document.get("words", ())),
        ],
    )
    columns = [column_from_json(column) for column in document["columns"]]
    if kind == "Network":
        network = network_from_json(networks[0], columns)
        return with_words(network, words_from_json(document, columns, network))
    return saved_classifier(document, columns)
