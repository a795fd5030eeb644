"""Files of messages: labelled ones to fit on, and bare ones, a message to a line, to predict."""

import io
import re
from typing import TYPE_CHECKING, Any

import pgm_bayes as pb
from pgm_bayes.errors import listed

if TYPE_CHECKING:
    import pandas as pd

    from pgm_bayes.classifiers.contract.decisions import FittedState

_TEXT_SUFFIXES = ("", "txt", "tsv", "csv")


def class_of_messages(data: Any) -> str:
    """The class's column, where a table has just that and a column of text."""
    from pgm_bayes.classifiers.contract.word_columns import columns_of_phrases

    texts = columns_of_phrases(data) if len(data.columns) == 2 else []
    if len(texts) != 1:
        raise pb.PgmBayesError(f"Name the class with --target: one of {listed(data.columns)}.")
    return next(str(name) for name in data.columns if name not in texts)


def headerless_messages(
    file: str, options: dict[str, Any], state: "FittedState"
) -> "pd.DataFrame | None":
    """The messages of a file, for a model that was fitted on messages with no header; or None."""
    import pandas as pd

    from pgm_bayes.io.encodings import decode
    from pgm_bayes.io.sources import MAX_MODEL_BYTES, read_bytes, reading, suffix_of

    column = state.schema.get(state.inputs[0])
    is_for_messages = len(state.inputs) == 1 and column is not None and column.kind == "words"
    is_plain = suffix_of(file) in _TEXT_SUFFIXES and options.keys() <= {"encoding"}
    if not (is_for_messages and is_plain and isinstance(state.inputs[0], int)):
        return None
    with reading(file):
        text = decode(read_bytes(file, MAX_MODEL_BYTES), options.get("encoding"))
    lines = [line.rstrip("\n") for line in io.StringIO(text, newline=None)]
    classes = set(map(str, state.classes.tolist()))
    if lines and all(_is_labelled(line, classes) for line in lines[:2]):
        return pb.read_table(io.StringIO(text), header=None, schema=state.schema)
    return pd.DataFrame({state.inputs[0]: lines})


def _is_labelled(line: str, classes: set[str]) -> bool:
    cells = [cell.strip('" ') for cell in re.split("[,;|]", line)]
    return "\t" in line or (len(cells) > 1 and not classes.isdisjoint([cells[0], cells[-1]]))
