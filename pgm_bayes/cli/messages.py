"""Files of messages: labelled ones to fit on, and bare ones, a message to a line, to predict."""

import io
import re
from typing import TYPE_CHECKING, Any

import pgm_bayes as pb

if TYPE_CHECKING:
    import pandas as pd

    from pgm_bayes.classifiers.contract.decisions import FittedState

_TEXT_SUFFIXES = ("", "txt", "tsv", "csv")


def class_of_messages(data: Any) -> str | None:
    """The class's column, where a table has just that and a column of text; or None."""
    from pgm_bayes.classifiers.contract.word_columns import columns_of_phrases

    texts = columns_of_phrases(data) if len(data.columns) == 2 else []
    if len(texts) != 1:
        return None
    return next(str(name) for name in data.columns if name not in texts)


def headerless_messages(
    file: str, options: dict[str, Any], state: "FittedState"
) -> "pd.DataFrame | None":
    """The messages of a file with no header, for a model that reads nothing else; or None."""
    import pandas as pd

    from pgm_bayes.io.encodings import decode
    from pgm_bayes.io.sources import MAX_MODEL_BYTES, read_bytes, reading, suffix_of

    name = state.inputs[0]
    column = state.schema.get(name)
    is_for_messages = len(state.inputs) == 1 and column is not None and column.kind == "words"
    is_plain = suffix_of(file) in _TEXT_SUFFIXES and options.keys() <= {"encoding"}
    if not (is_for_messages and is_plain):
        return None
    with reading(file):
        text = decode(read_bytes(file, MAX_MODEL_BYTES), options.get("encoding"))
    lines = [line.rstrip("\n") for line in io.StringIO(text, newline=None)]
    classes = set(map(str, state.classes.tolist()))
    is_labelled = bool(lines) and all(_is_labelled(line, classes) for line in lines[:2])
    if isinstance(name, int):
        if is_labelled:
            return pb.read_table(io.StringIO(text), header=None, schema=state.schema)
    elif is_labelled or suffix_of(file) != "txt" or (lines and str(name) in _cells(lines[0])):
        return None  # It is a table, and must name the column as the training file did.
    return pd.DataFrame({name: lines})


def _cells(line: str) -> list[str]:
    return [cell.strip('" ') for cell in re.split("[,;|\t]", line)]


def _is_labelled(line: str, classes: set[str]) -> bool:
    cells = _cells(line)
    return "\t" in line or (len(cells) > 1 and not classes.isdisjoint([cells[0], cells[-1]]))
