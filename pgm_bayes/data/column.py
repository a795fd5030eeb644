"""One column's meaning: how its values become state numbers or floats."""

import collections
import contextlib
import datetime
import decimal
import numbers
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.errors import PgmBayesError, shown
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.caching import cached_property

MISSING_STATE = "(missing)"
# Text that means "no value" among numbers.
MISSING_NUMBERS = frozenset(
    {"", "?", "na", "n/a", "nan", "null", "none", "#n/a", "-", "--", "."}
    | {"#div/0!", "#value!", "#num!", "#ref!"}
)


@dataclass(frozen=True)
class Column:
    """How one column is read.

    `kind` is "categorical", "bins", "gaussian" or "ignored". A bin holds the numbers above one
    cut and up to the next, and `typical` has a number from each. `missing_state` makes the last
    state stand for a missing cell. Dates and durations, named by `unit`, are read as days. A `hidden`
    column is one that no table is expected to have.
    """

    name: Hashable
    kind: str = "categorical"
    states: tuple[Hashable, ...] = ()
    cuts: tuple[float, ...] = ()
    typical: tuple[float, ...] = ()
    missing_state: bool = False
    unit: str = ""
    hidden: bool = False
    reason: str = field(default="", compare=False)

    @property
    def discrete(self) -> bool:
        """Whether values become state numbers."""
        return self.kind != "gaussian"

    @property
    def hole(self) -> np.generic:
        """What stands for a missing cell in this column's array."""
        return np.int8(-1) if self.discrete else np.float64(np.nan)

    @property
    def n_states(self) -> int:
        """The length of this column's axis in a table: 1 where it has no states."""
        return len(self.states) or 1

    @cached_property
    def index(self) -> pd.Index:
        """The states as a pandas index, each with its own type."""
        return label_index(self.states, self.name)

    @cached_property
    def code_of(self) -> dict[Hashable, int]:
        """Each state's number."""
        return {state: code for code, state in enumerate(self.states)}

    def code(self, value: Any) -> int | None:
        """The number of a state or of a raw number's bin, or None for an unknown value."""
        try:
            code = self.code_of.get(value)
        except TypeError:
            return None
        if code is None and self.kind == "bins" and (number := self.number(value)) is not None:
            return int(self.bin_numbers(np.array([number]))[0])
        return code

    def label_for(self, text: str) -> Hashable:
        """The state that typed text stands for, as "1.0" does for 1; or else the text itself."""
        if text in self.code_of or self.kind != "categorical":
            return text
        return self._by_spelling.get(text, self._by_spelling.get(_meaning(text), text))

    @cached_property
    def _by_spelling(self) -> dict[Any, Hashable]:
        meanings = [_meaning(str(state)) for state in self.states]
        repeats = collections.Counter(meanings)  # Between "01" and "1", "1.0" picks neither.
        loose = {
            meaning: state for meaning, state in zip(meanings, self.states) if repeats[meaning] == 1
        }
        return loose | {str(state): state for state in self.states}

    def number(self, value: Any) -> float | None:
        """A value in raw units: NaN for a marker of absence, and None for anything else."""
        number = as_number(value, self.unit)
        if number is not None and np.isinf(number):
            raise infinity_error(self.name)
        return number

    def bin_numbers(self, values: Array) -> Array:
        """The bin of each number."""
        codes = np.searchsorted(self.cuts, values).astype(code_type(self.n_states))
        codes[np.isnan(values)] = self._absent
        return codes

    def encode(self, series: pd.Series) -> tuple[Array, list[Any]]:
        """Give the column's array, and the values that it does not know."""
        if self.kind != "categorical" and (values := plain_numbers(series, self.unit)) is not None:
            if np.isinf(values).any():
                raise infinity_error(self.name)
            return (self.bin_numbers(values) if self.discrete else values), []
        return self.recode(*factorize(series))

    def recode(self, codes: Array, labels: list[Any]) -> tuple[Array, list[Any]]:
        """`encode`, for a column that `factorize` has been through."""
        if self.discrete and not self.missing_state and tuple(labels) == self.states:
            return codes, []
        found = [self.code(label) if self.discrete else self.number(label) for label in labels]
        unseen = [at for at, value in enumerate(found) if value is None]
        if unseen:  # A category that is declared but not used does not count.
            used = np.bincount(codes[codes >= 0], minlength=len(labels))
            unseen = [at for at in unseen if used[at]]
        if self.discrete:
            found = [-1 if code is None else code for code in found]
            lookup = np.array([*found, self._absent], code_type(self.n_states))
        else:
            lookup = np.array([*found, None], float)
        return lookup.take(codes), [labels[at] for at in unseen]

    def raw(self, values: Array) -> Any:
        """Numbers in the column's own type: dates and durations come back from days."""
        if self.unit == "date":
            return pd.to_datetime(values, unit="D").round("s")
        return pd.to_timedelta(values, unit="D").round("s") if self.unit else values

    @property
    def _absent(self) -> int:
        return len(self.states) - 1 if self.missing_state else -1


def _meaning(text: str) -> Any:
    """What the spellings of one number, truth value or date have in common."""
    if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,4})?", text):
        return decimal.Decimal(text)
    if text.lower() in ("true", "false"):
        return (text.lower(),)
    return (text.removesuffix(" 00:00:00"),)


def code_type(n_states: int) -> type[np.signedinteger[Any]]:
    """The smallest signed type that holds the codes."""
    return np.int8 if n_states < 2**7 else np.int16 if n_states < 2**15 else np.int32


def label_index(labels: Iterable[Hashable], name: Hashable = None) -> pd.Index:
    """An index that keeps tuples whole and does not turn 1 beside 2.5 into 1.0."""
    labels = list(labels)
    mixed = len(set(map(type, labels))) > 1
    return pd.Index(labels, name=name, tupleize_cols=False, dtype=object if mixed else None)


def sorted_labels(labels: Iterable[Any]) -> list[Any]:
    """Sort labels of any mix of types: numbers first, then text, then the rest."""
    labels = list(labels)
    with contextlib.suppress(TypeError):
        if not any(isinstance(label, frozenset) for label in labels):  # Sets order only partly.
            return sorted(labels)

    def key(label: Any) -> tuple[int, Any]:
        if isinstance(label, numbers.Real):
            return 0, label
        if isinstance(label, frozenset):
            return 2, repr(sorted_labels(label))
        return (1, label) if isinstance(label, str) else (2, repr(label))

    return sorted(labels, key=key)


def factorize(series: pd.Series) -> tuple[Array, list[Any]]:
    """Codes, with -1 for missing, and the labels that they stand for."""
    values = series.array
    if isinstance(values, pd.Categorical):
        labels = values.categories.array
        if getattr(labels.dtype, "storage", "") == "pyarrow":  # Many times faster than tolist.
            return values.codes, labels.__arrow_array__().to_pylist()
        return values.codes, values.categories.tolist()
    try:
        codes, labels = pd.factorize(series)
    except TypeError:
        raise PgmBayesError(
            f"Column {shown(series.name)} holds values that cannot be labels, such as lists."
        ) from None
    labels = [
        label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
        for label in labels.tolist()
    ]
    return codes.astype(code_type(len(labels))), labels


def unit_of(series: pd.Series) -> str:
    """ "date" or "duration" for a column of time, and nothing for any other."""
    return {"M": "date", "m": "duration"}.get(series.dtype.kind, "")


def plain_numbers(series: pd.Series, unit: str) -> Array | None:
    """The column as floats, if its type says that it holds numbers in this unit."""
    if unit_of(series) != unit:
        return None
    if unit == "date":
        series = series - pd.Timestamp(0, unit="s", tz=series.dt.tz)
    if unit:
        series = series.dt.total_seconds() / 86400
    return series.to_numpy(float, na_value=np.nan) if series.dtype.kind in "iuf" else None


def as_number(value: Any, unit: str = "") -> float | None:
    """Read one value as a number: NaN for a marker of absence, and None for anything else."""
    if isinstance(value, str) and value.strip().casefold() in MISSING_NUMBERS:
        return np.nan
    try:
        if unit == "date" and isinstance(value, str | datetime.date | np.datetime64):
            return float(pd.Timestamp(value).timestamp() / 86400)
        if unit == "duration" and isinstance(value, str | datetime.timedelta | np.timedelta64):
            return float(pd.Timedelta(value).total_seconds() / 86400)
        return None if isinstance(value, str) and "_" in value else float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def infinity_error(name: Hashable) -> PgmBayesError:
    """The error for an infinite number."""
    return PgmBayesError(
        f"Column {shown(name)} holds infinity. Replace it with a number, or with NaN for missing."
    )
