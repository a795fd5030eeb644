"""Weka's ARFF tables, dense or sparse."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pgm_bayes.errors import PgmBayesError, TooLargeError, listed, shown, warn
from pgm_bayes.runtime.arrays import Array

MAX_SPARSE_CELLS = 2**28
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"""{_QUOTED}|[,{{}}]|%.*|[^\s,{{}}%'"][^\s,{{}}%]*+|['"]""")
_PLAIN_ROW = re.compile(r"""[^\s'"{}%]*""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# Java's date fields and strptime's. A field comes before any that is its prefix.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d"}
_DATE_FIELDS |= {"HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%f", "'": ""}


class Attribute(NamedTuple):
    """A declared column. Only a nominal one has states, and only a date may have a pattern."""

    name: str
    kind: str
    states: list[str]
    date_pattern: str | None


def parse_arff(text: str) -> pd.DataFrame:
    """Read an ARFF file. Nominal attributes become categoricals with their declared states."""
    numbered = enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1)
    lines = ((number, line) for number, line in numbered if line and line[0] != "%")
    attributes = _header(lines)
    rows: list[list[str]] = []
    line_numbers = []
    weighted = False
    for number, line in lines:
        tokens = line.split(",") if _PLAIN_ROW.fullmatch(line) else _tokens(line, number)
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            tokens = tokens[:-3]
            weighted = True
        if tokens == [""] * len(tokens):
            continue
        if tokens[0] == "{":
            if len(rows) * len(attributes) > MAX_SPARSE_CELLS:
                raise TooLargeError(f"The sparse rows fill more than {MAX_SPARSE_CELLS:,} cells.")
            tokens = _dense(tokens, attributes, number)
        if len(tokens) != len(attributes):
            raise PgmBayesError(
                f"Line {number} has {len(tokens)} values for {len(attributes)} attributes."
            )
        rows.append(tokens)
        line_numbers.append(number)
    if weighted:
        warn("The file gives rows weights, which are not read. Pass them as sample_weight.")
    cells = np.array(rows, object).reshape(len(rows), len(attributes))
    columns = {a.name: _column(a, column, line_numbers) for a, column in zip(attributes, cells.T)}
    return pd.DataFrame(columns)


def _tokens(line: str, number: int) -> list[str]:
    tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
    if "'" in tokens or '"' in tokens:
        raise PgmBayesError(f"Line {number} opens a quote and does not close it.")
    return [token for token in tokens if token != ","]


def _quoted(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def _unquoted(token: str) -> str:
    if token[:1] not in ("'", '"'):
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _header(lines: Iterator[tuple[int, str]]) -> list[Attribute]:
    attributes: dict[str, Attribute] = {}
    for number, line in lines:
        keyword = line.split()[0].lower()
        if keyword.startswith("@data") and attributes:
            return list(attributes.values())
        if keyword == "@relation":
            continue
        tokens = _tokens(line, number)
        if keyword != "@attribute" or len(tokens) < 3:
            raise PgmBayesError(
                f"Line {number} should declare an @attribute, but is {shown(line)}."
            )
        name = _unquoted(tokens[1])
        kind = tokens[2].lower().partition("[")[0]
        states = []
        if kind == "{":
            if "}" not in tokens:
                raise PgmBayesError(f"Line {number} opens a list of states and does not close it.")
            kind = "nominal"
            states = list(dict.fromkeys(map(_unquoted, tokens[3 : tokens.index("}")])))
        elif kind not in ("numeric", "real", "integer", "string", "date"):
            raise PgmBayesError(
                f"Line {number}: attributes of type {shown(tokens[2])} are not read."
            )
        if name in attributes:
            raise PgmBayesError(f"Line {number} declares the attribute {shown(name)} again.")
        date_pattern = _unquoted(tokens[3]) if kind == "date" and len(tokens) > 3 else None
        attributes[name] = Attribute(name, kind, states, date_pattern)
    raise PgmBayesError("The file ends before its @data line.")


def _dense(tokens: list[str], attributes: list[Attribute], number: int) -> list[str]:
    """What a sparse row leaves out is zero, or a nominal attribute's first state."""
    row = [_quoted(each.states[0]) if each.states else "0" for each in attributes]
    pairs = tokens[1:-1]
    if tokens[-1] != "}" or len(pairs) % 2:
        raise PgmBayesError(f"Line {number} is no sparse row of the form {{index value, ...}}.")
    for index, value in zip(pairs[::2], pairs[1::2]):
        if not re.fullmatch("[0-9]{1,9}", index) or int(index) >= len(row):
            raise PgmBayesError(f"Line {number}: there is no attribute number {shown(index)}.")
        row[int(index)] = value
    return row


def _column(attribute: Attribute, cells: Array, line_numbers: list[int]) -> Array | ExtensionArray:
    name, kind, states, date_pattern = attribute
    codes, tokens = pd.factorize(cells)
    texts = pd.Series([None if t in ("?", "") else _unquoted(t) for t in tokens], dtype=object)
    if kind == "string":
        return texts.to_numpy()[codes]
    if kind == "nominal":
        found = pd.Index(states, dtype=object).get_indexer(texts)
        values = pd.Series(pd.Categorical.from_codes(found, states))
        wanted = f"one of {listed(states)}"
    elif kind == "date":
        values = _dates(texts, date_pattern)
        wanted = "a date"
    else:
        values = pd.Series([_number(text) for text in texts], dtype=float)
        wanted = "a number"
    bad = (values.isna() & texts.notna()).to_numpy()[codes]
    if bad.any():
        row = int(bad.argmax())
        raise PgmBayesError(
            f"Line {line_numbers[row]}: {shown(name)} should be {wanted}, not {shown(cells[row])}."
        )
    if kind == "integer" and ((values % 1 == 0) & (values.abs() < 2**53)).all():
        values = values.astype(np.int64)
    return values.array[codes] if kind in ("nominal", "date") else values.to_numpy()[codes]


def _number(text: str | None) -> float:
    try:
        return float(text or "")
    except ValueError:
        return np.nan


def _dates(texts: pd.Series, declared: str | None) -> pd.Series:
    """Dates in ISO 8601, or in the Java pattern that the attribute declares."""
    pattern = "ISO8601"
    if declared is not None:
        pattern = re.sub("|".join(_DATE_FIELDS), lambda field: _DATE_FIELDS[field[0]], declared)
    try:
        return pd.to_datetime(texts, format=pattern, errors="coerce")
    except (ValueError, re.error) as error:
        raise PgmBayesError(f"Cannot read dates as {shown(pattern)}: {error}") from None
