"""`save` and `load`: the suffix chooses the format."""

import gzip
import importlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.io.sources import MAX_MODEL_BYTES, read_bytes, reading, suffix_of
from pgm_bayes.runtime.atomic_write import PathLike, write_whole


class Format(NamedTuple):
    """A module of pgm_bayes, which loads only when used, and the names of its reader and writer."""

    module: str
    read: str | None
    write: str | None


FORMATS = {
    "json": Format("save_load", "_read_json", "_write_json"),
    "html": Format("save_load", None, "_write_html"),
    "bif": Format("io.formats.bif", "read_bif", "write_bif"),
    "xml": Format("io.formats.xmlbif_xdsl", "read_xml", "write_xmlbif"),
    "xmlbif": Format("io.formats.xmlbif_xdsl", "read_xml", "write_xmlbif"),
    "bifxml": Format("io.formats.xmlbif_xdsl", "read_xml", "write_xmlbif"),
    "net": Format("io.formats.hugin", "read_net", "write_net"),
    "xdsl": Format("io.formats.xmlbif_xdsl", "read_xml", "write_xdsl"),
    "dne": Format("io.formats.netica", "read_dne", None),
    "dnet": Format("io.formats.netica", "read_dne", None),
    "graphml": Format("io.formats.graphml", "read_graphml", "write_graphml"),
    "dot": Format("io.formats.dot", None, "write_dot"),
    "gv": Format("io.formats.dot", None, "write_dot"),
}
_HINTS = dict.fromkeys(("png", "svg", "pdf"), " For a picture, use draw.") | {
    "neta": " In Netica, save the network as .dne."
}


def save(model: Any, path: PathLike) -> None:
    """Write a model, a graph or a comparison. The file is written whole or not at all.

    Parameters
    ----------
    model : fitted classifier, Network, networkx.DiGraph, Comparison or explorer
        Of the widget of `explore`, its model is saved, with the edits.
    path : str or path
        ``.json`` keeps all of a model. ``.bif``, ``.xml`` (XMLBIF), ``.net`` and ``.xdsl`` hold
        one discrete network. ``.graphml`` and ``.dot`` hold the graph. ``.html`` is a page
        that answers questions with no Python, or a comparison's report. Add ``.gz`` to compress.

    Raises
    ------
    PgmBayesError
        If the suffix is unknown, or the format cannot hold the model.

    Examples
    --------
    >>> pb.save(pb.examples.asia(), "asia.graphml")
    >>> nx.read_graphml("asia.graphml").number_of_edges()
    8
    """
    if isinstance(model, str | os.PathLike):
        raise PgmBayesError("save takes the model first, and then the path.")
    if _is_explorer(model):
        model = model.model
    content = handler(path, "write")(model).encode("utf-8", "backslashreplace")
    is_gzipped = Path(path).suffix.lower() == ".gz"
    write_whole(path, gzip.compress(content, 6, mtime=0) if is_gzipped else content)


def load(path: PathLike) -> Any:
    """Read a model, a graph or a comparison. Nothing in the file is ever run.

    Parameters
    ----------
    path : str or path
        Ending in ``.json``, ``.bif``, ``.xml``, ``.net``, ``.xdsl``, ``.dne`` or ``.graphml``,
        perhaps followed by ``.gz``.

    Returns
    -------
    fitted classifier, Network, networkx.DiGraph or Comparison

    Raises
    ------
    PgmBayesError
        If the suffix is unknown, or the file is absent, damaged or too large.

    Examples
    --------
    >>> pb.save(pb.naive_star("flu", [1, 2]), "star.graphml")
    >>> list(pb.load("star.graphml").edges)
    [('flu', 1), ('flu', 2)]
    """
    reader = handler(path, "read")
    with reading(path):
        return reader(read_bytes(path, MAX_MODEL_BYTES))


def load_for_prediction(path: PathLike) -> Any:
    """`load`, but a classifier comes as a `SavedClassifier`, and so sooner."""
    from pgm_bayes.io.saved.document import plain_content
    from pgm_bayes.io.saved.fitted_state import CLASSIFIERS, USERS_OWN

    if suffix_of(path) != "json":
        return load(path)
    with reading(path):
        readers = dict.fromkeys((*CLASSIFIERS, USERS_OWN), plain_content)
        return _read_json(read_bytes(path, MAX_MODEL_BYTES), readers)


def check_writable_format(path: PathLike) -> None:
    """Refuse a suffix before long work is done for it."""
    handler(path, "write")


def handler(path: PathLike, action: Literal["read", "write"]) -> Callable[[Any], Any]:
    """The function that reads or writes a path's format."""
    known = {suffix: entry for suffix, entry in FORMATS.items() if getattr(entry, action)}
    if (entry := known.get(suffix_of(path))) is None:
        hint = _HINTS.get(suffix_of(path), "")
        raise PgmBayesError(
            f"Cannot {action} {Path(path).name!r}: the name must end in one of "
            f"{', '.join(f'.{suffix}' for suffix in known)}.{hint}"
        )
    return getattr(importlib.import_module(f"pgm_bayes.{entry.module}"), getattr(entry, action))


# Each kind's module is imported only for a file of that kind, since experiments are slow to import.


def _is_explorer(value: Any) -> bool:
    return hasattr(type(value), "interventions")


def _is_comparison(value: Any) -> bool:
    return hasattr(type(value), "t_test")


def _write_json(value: Any) -> str:
    from pgm_bayes.io.saved.document import document_text, write_json

    if not _is_comparison(value):
        return write_json(value)
    from pgm_bayes.experiments.saving import comparison_to_json

    return document_text(comparison_to_json(value))


def _read_json(content: bytes, readers: Mapping[str, Callable[[Any], Any]] | None = None) -> Any:
    from pgm_bayes.io.saved.document import read_json

    def read_comparison(document: dict[str, Any]) -> Any:
        from pgm_bayes.experiments.saving import comparison_from_json

        return comparison_from_json(document)

    comparisons = dict.fromkeys(
        ("Comparison", "StructureComparison", "StructureBenchmark"), read_comparison
    )
    return read_json(content, {**comparisons, **(readers or {})})


def _write_html(value: Any) -> str:
    if not _is_comparison(value):
        from pgm_bayes.explorer.page import page_html

        return page_html(value)
    from pgm_bayes.experiments.report import report_html

    return report_html(value)
