"""The warnings of an experiment: each said once, with its table's name, and kept for the report."""

import contextlib
import functools
import re
import warnings
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import pandas as pd

from pgm_bayes.errors import listed, shown, warn, warning_kind

Caught: TypeAlias = tuple[str, str]  # A warning's kind and its text.
# A value in fewer rows than this may point to a person, and a report is made to be passed on.
_FEW_ROWS = 10
_HIDDEN = "…"
# Text as `repr` quotes it, perhaps cut short by `shown`; or a number that counts no rows.
_VALUE = re.compile(
    r"""(?<![\w=]) (['"]) (?: (?:(?!\1).){56} \.\.\. (?!\1) | (?:(?!\1)[^\\]|\\.)* \1 )
    | (?<![\w.,=]) -?\d+(?:\.\d+)?(?:e[-+]?\d+)? (?!\w|[.,]\d|\ row|\ fold)""",
    re.VERBOSE,
)
_DETAILS = re.compile(rf"(?<![\w'])(?:[\d.,{_HIDDEN}]+ ?|and \d+ more ?)+")


class RareCells:
    """Takes the rare values of a table out of messages."""

    def __init__(self, table: object, hides_all_quotes: bool = False) -> None:
        """`hides_all_quotes` is for messages about a file, whose cells the table may lack."""
        self.table = table if isinstance(table, pd.DataFrame) else pd.DataFrame()
        self.hides_all_quotes = hides_all_quotes
        self.names = set(map(shown, self.table.columns))

    def hidden_in(self, message: str) -> str:
        """The message, with … for each rare value."""

        def replacement(match: re.Match[str]) -> str:
            text = match[0]
            if text in self.names:
                return text
            columns = self._columns_by_value.get(text.removesuffix(".0"), ())
            if text[0] in "'\"":
                is_cell = bool(columns) or (self.hides_all_quotes and len(text) > len("','"))
            else:
                # A whole number may as well be a count, unless the message is about its column.
                is_cell = any("." in text or name in message for name in columns)
            return _HIDDEN if is_cell else text

        return _VALUE.sub(replacement, message)

    @functools.cached_property
    def _columns_by_value(self) -> dict[str, list[str]]:
        """For each rare value, as a message would show it, the columns that hold it."""
        columns: dict[str, list[str]] = {}
        for name, column in self.table.items():
            try:
                counts = column.value_counts()
            except TypeError:  # Cells such as lists.
                counts = column.map(str).value_counts()
            for value in counts.index[counts < _FEW_ROWS].tolist():
                text = str(value)
                # Reading a column may trim its text, or turn that into a number.
                spellings = {text.strip(), repr(text), shown(text), shown(text.strip())}
                for spelling in spellings:
                    columns.setdefault(spelling.removesuffix(".0"), []).append(shown(name))
        return columns


@dataclass
class _Entry:
    message: str
    without_cells: str
    models: dict[Hashable, None] = field(default_factory=dict)


class WarningLog:
    """The warnings about one data set."""

    def __init__(self, dataset: Hashable, cells: RareCells) -> None:
        self.dataset = dataset
        self.cells = cells
        self._entries: dict[str, _Entry] = {}
        self._seen: set[tuple[str, Hashable]] = set()

    def add(self, caught: Iterable[Caught], model: Hashable | None = None) -> None:
        """Keep warnings. Folds repeat one another's with other values and counts: the first serves."""
        for kind, message in caught:
            without_cells = self.cells.hidden_in(message)
            wording = _DETAILS.sub("", without_cells)
            key = (wording if kind == message else kind), model
            if key not in self._seen:
                self._seen.add(key)
                entry = self._entries.setdefault(wording, _Entry(message, without_cells))
                if model is not None:
                    entry.models[model] = None

    def add_failures(self, model: Hashable, errors: list[str], unit: str) -> None:
        """Note that a model failed on some folds or samples."""
        if errors:
            opening = f"{shown(model)} failed on {len(errors)} {unit}(s) of {shown(self.dataset)}: "
            without_cells = opening + self.cells.hidden_in(errors[0])
            self._entries[opening] = _Entry(opening + errors[0], without_cells)

    def issue(self) -> list[str]:
        """Warn of each, and give them as a report may show them."""
        for entry in self._entries.values():
            warn(entry.message + self._source(entry))
        return [entry.without_cells + self._source(entry) for entry in self._entries.values()]

    def _source(self, entry: _Entry) -> str:
        if entry.models:
            return f" (On {shown(self.dataset)}, with {listed(entry.models)}.)"
        return (
            "" if f" of {shown(self.dataset)}" in entry.message else f" (On {shown(self.dataset)}.)"
        )


@contextlib.contextmanager
def recorded_warnings() -> Iterator[list[Caught]]:
    """Hold warnings back. The list has them once the block has ended."""
    caught: list[Caught] = []
    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("always")
        yield caught
    categories = {" ".join(str(record.message).split()): record.category for record in records}
    caught += [(warning_kind(category, text), text) for text, category in categories.items()]
