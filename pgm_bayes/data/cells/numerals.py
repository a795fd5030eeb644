"""Numbers as people write them: 1,234.5 or 1.234,5; $10, 45% or 12 kg; <0.5."""

import decimal
import math
import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from pgm_bayes.data.notation import Notation
from pgm_bayes.errors import listed, shown, warn

# Text that means "no value" among numbers or dates.
MISSING_NUMBERS = frozenset(
    {"", "?", "na", "n/a", "nan", "nat", "null", "none", "#n/a", "-", "--", "."}
    | {"#div/0!", "#value!", "#num!", "#ref!"}
)
# Floats hold every whole number up to this.
LARGEST_EXACT = 2**53
# Chinese keyboards type digits and signs at full width.
NARROW = str.maketrans("０１２３４５６７８９．＋－％＜＞−", "0123456789.+-%<>-")
BOUNDS = tuple("<>≤≥＜＞")
_SPACES = " '’\u00a0\u202f\u2009"
# For each decimal mark, what a number looks like. A leading zero makes a code, not a number.
NUMBER = {
    mark: re.compile(
        rf"[+-]?((0|[1-9][0-9]*|[1-9][0-9]{{0,2}}([{other}{_SPACES}][0-9]{{3}})+)"
        rf"([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][+-]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
# For each decimal mark, the translation to what `float` reads.
PLAIN = {
    mark: str.maketrans({mark: "."} | dict.fromkeys(other + _SPACES))
    for mark, other in (".,", ",.")
}

_CURRENCY = (
    r"[A-Z]{0,3}[$¢£¤¥\u20a0-\u20c0＄￡￥￦]|(?:USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|HKD|INR|SEK|NOK|DKK"
    r"|PLN|BRL|MXN|KRW|RUB|ZAR|SGD|NZD|TWD|Rs\.?|kr\.?)"
)
# Other text before a number makes a label, as Q1 is. A unit may hold a power, as m2 and m^3 do.
_QUANTITY = re.compile(
    rf"(?P<bound>[<>]=?|[≤≥])?\s*(?P<sign>[+-]?)\s*(?P<currency>{_CURRENCY})?\s*(?P<inner>[+-]?)"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,{_SPACES}]*[0-9])?(?:[eE][+-]?[0-9]+)?)"
    r"\s*(?P<unit>[^\s0-9.,+\-:_()](?:[^0-9]{0,18}[^\s0-9])?[23]?)?"
)
_PADDED_CODE = re.compile(r"\s*0\d")


class _Quantity(NamedTuple):
    digits: str  # With its sign.
    symbol: str
    is_bound: bool
    is_loss: bool = False  # Written as accountants do: (7.5) or 7.5-.


def is_marker(value: Any) -> bool:
    """Whether a cell is text that stands for a missing number or date."""
    return isinstance(value, str) and value.strip().casefold() in MISSING_NUMBERS


def may_be_quantity(value: Any) -> bool:
    """Whether a cell is a number under some notation."""
    return _float(value) is not None or _quantity(value) is not None


def digits_and_symbol(text: str) -> tuple[str, str] | None:
    """A quantity's signed digits, and its currency or unit; or None if text is no quantity."""
    quantity = _quantity(text)
    return quantity and (quantity.digits, quantity.symbol)


def as_number(value: Any, notation: Notation = Notation()) -> float | None:  # noqa: B008
    """One cell as a number: NaN for a marker, and None for anything else. A bound is its limit."""
    if is_marker(value):
        return math.nan
    if (
        not (isinstance(value, str) and notation.decimal == ",")
        and (number := _float(value)) is not None
    ):
        return number
    quantity = _quantity(value)
    if quantity is None or (quantity.symbol and _key(quantity.symbol) != _key(notation.symbol)):
        return None
    # Where the fit saw no separator, a comma could mean either thing.
    marks = [notation.decimal or "."] if notation.decimal or "," not in quantity.digits else []
    if notation.decimal == ",":  # A number that another program wrote, such as 7.5.
        marks.append(".")
    mark = next((mark for mark in marks if NUMBER[mark].fullmatch(quantity.digits)), None)
    return None if mark is None else float(quantity.digits.translate(PLAIN[mark]))


def number_notation(name: Hashable, labels: Sequence[Any], few: bool) -> Notation | None:
    """The notation under which all labels are numbers or markers; None if they are meant as labels."""
    if not all(may_be_quantity(label) or is_marker(label) for label in labels):
        return None
    values = [label for label in labels if not is_marker(label)]
    texts = [value for value in values if isinstance(value, str)]
    if any(_PADDED_CODE.match(text) for text in texts) or any(map(_is_long_code, values)):
        return None
    if few and 0 < len(texts) < len(values):  # As 1 beside "1".
        return None
    if all(_float(text) is not None for text in texts):
        return Notation()
    quantities = [quantity for quantity in map(_quantity, texts) if quantity]
    symbols = {_key(each.symbol): each.symbol for each in sorted(quantities) if each.symbol}
    symbol = next(iter(symbols.values()), "")
    n_bounds = sum(each.is_bound for each in quantities)
    # Bounds alone are classes, as <=50K and >50K are; and a few such as 1,2 may be lists.
    has_losses = any(each.is_loss and "." in each.digits for each in quantities)
    if 2 * n_bounds >= len(values) or (few and not (symbol or n_bounds or has_losses)):
        return None
    if not symbol and sum(q.is_loss and q.digits[1:].isdecimal() for q in quantities) == len(
        values
    ):
        return None  # (1), (2) and so on number the items of a list.
    is_money = bool(re.fullmatch(_CURRENCY, symbol))
    bare = any(not each.symbol and each.digits.strip("0.,") for each in quantities)
    if len(symbols) > 1 or (symbol and bare and not is_money):
        if (
            not few
            and len(symbols) <= 3
            and len({each.digits for each in quantities}) > 0.7 * len(texts)
        ):
            warn(
                f"Column {shown(name)} is read as labels, since its numbers do not share one unit: "
                f"{listed(dict.fromkeys(each.symbol for each in quantities))}. Convert them to one."
            )
        return None
    mark = _decimal_mark(name, [each.digits for each in quantities], is_money)
    return None if mark is None else Notation(symbol, mark)


def _float(value: Any) -> float | None:
    try:
        return None if isinstance(value, str) and "_" in value else float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _decimal_mark(name: Hashable, numbers: list[str], is_money: bool) -> str | None:
    marks = [mark for mark, pattern in NUMBER.items() if all(map(pattern.fullmatch, numbers))]
    # Money seldom has three decimals, and other quantities often do.
    doubtful = next((digits for digits in numbers if ("." if is_money else ",") in digits), None)
    if len(marks) > 1 and doubtful:
        warn(
            f"In column {shown(name)}, {doubtful} was read with '.' as the decimal mark. "
            "If it is ',', convert the column to numbers, as decimal= does for a file."
        )
    return marks[0] if marks else None


def _quantity(value: Any) -> _Quantity | None:
    if not isinstance(value, str) or len(value) > 80:
        return None
    text = value.translate(NARROW).strip()
    is_bracketed = text.startswith("(") and text.endswith(")")
    if is_bracketed or text.endswith("-"):
        inner = _quantity(text[is_bracketed:-1])
        if inner is None or inner.is_bound or inner.digits[0] in "+-":
            return None
        return inner._replace(digits=f"-{inner.digits}", is_loss=True)
    found = _QUANTITY.fullmatch(text)
    if found is None:
        return None
    symbol = " ".join(filter(None, found.group("currency", "unit")))
    return _Quantity(found["sign"] + found["inner"] + found["digits"], symbol, bool(found["bound"]))


def _key(symbol: str) -> str:
    """What the spellings of one unit share, as "1 Year" and "2 years" do. But mg is not Mg."""
    symbol = symbol.replace("￥", "¥").replace("＄", "$").removesuffix(".")
    return (
        symbol.casefold().removesuffix("s") if len(symbol) > 2 or symbol.lower() == "kg" else symbol
    )


def _is_long_code(value: Any) -> bool:
    """As floats, such whole numbers would run together."""
    digits = (
        str(value).strip().lstrip("+-") if isinstance(value, str | int | decimal.Decimal) else ""
    )
    return digits.isdecimal() and (len(digits) > 17 or int(digits) > LARGEST_EXACT)
