"""Numbers as people write them: 1,234.5 or 1.234,5; $10, 45% or 12 kg; <0.5."""

import decimal
import math
import re
from collections.abc import Collection, Hashable, Iterable, Sequence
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
_PLAIN = {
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
INFINITIES = frozenset(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity"))
# Longer text after a number is more likely a title or a question than a unit.
_LONGEST_UNIT = 8


class _Quantity(NamedTuple):
    digits: str  # With its sign.
    symbol: str
    is_bound: bool
    is_loss: bool = False  # Written as accountants do: (7.5) or 7.5-.


def is_marker(value: object) -> bool:
    """Whether a cell is text that stands for a missing number or date."""
    return isinstance(value, str) and value.strip().casefold() in MISSING_NUMBERS


def may_be_quantity(value: object) -> bool:
    """Whether a cell is a number under some notation."""
    return _float(value) is not None or _quantity(value) is not None


def decimal_marks(numbers: Collection[str]) -> list[str]:
    """The decimal marks under which all these texts are numbers: both for 1,234."""
    return [mark for mark, pattern in NUMBER.items() if all(map(pattern.fullmatch, numbers))]


def usual_mark(
    numbers: Iterable[str], *, is_money: bool = False, among_semicolons: bool = False
) -> tuple[str, str | None]:
    """The decimal mark for numbers that fit either, and one of them that leaves real doubt.

    Money seldom has three decimals, and other quantities often do. Semicolons part the cells of
    a file where commas are decimal marks.
    """
    doubtful_signs = {".", ","} if among_semicolons else {"." if is_money else ","}
    doubtful = next((number for number in numbers if doubtful_signs.intersection(number)), None)
    return "," if among_semicolons and "," in (doubtful or "") else ".", doubtful


def plain_digits(number: str, mark: str) -> str:
    """A number that is written with this decimal mark, as `float` reads it."""
    return number.translate(NARROW).translate(_PLAIN[mark])


def looks_numeric(text: str, marks: str = ".,") -> bool:
    """Whether text is a number under one of these decimal marks."""
    text = text.translate(NARROW)
    return any(NUMBER[mark].fullmatch(text) for mark in marks) or text.lower() in INFINITIES


def looks_measured(text: str, marks: str = ".,") -> bool:
    """Whether text is one number under one of these decimal marks, with or without a unit."""
    quantity = _quantity(text) or _Quantity(text, "", is_bound=False)
    symbol = quantity.symbol
    is_unit = len(symbol) <= _LONGEST_UNIT and "," not in symbol and '"' not in symbol
    return is_unit and looks_numeric(quantity.digits, marks)


def exact_number(text: str, mark: str) -> decimal.Decimal | None:
    """The number that text spells under a decimal mark, if any."""
    if not looks_numeric(text, mark):
        return None
    try:
        return decimal.Decimal(plain_digits(text, mark))
    except ArithmeticError:  # An exponent of absurd length.
        return None


def written_unit(value: object) -> str | None:
    """A cell's unit: empty for a bare number or for money, and None if the cell is no number."""
    if _float(value) is not None:
        return ""
    quantity = _quantity(value)
    if quantity is None or not decimal_marks([quantity.digits]):
        return None
    return "" if re.fullmatch(_CURRENCY, quantity.symbol) else _key(quantity.symbol)


def as_number(value: object, notation: Notation = Notation()) -> float | None:  # noqa: B008
    """One cell as a number: NaN for a marker, and None for anything else. A bound is its limit."""
    if is_marker(value):
        return math.nan
    has_decimal_comma = isinstance(value, str) and notation.decimal == ","
    if not has_decimal_comma and (number := _float(value)) is not None:
        return number
    quantity = _quantity(value)
    if quantity is None or (quantity.symbol and _key(quantity.symbol) != _key(notation.symbol)):
        return None
    # Where the fit saw no separator, a comma could mean either thing.
    marks = [notation.decimal or "."] if notation.decimal or "," not in quantity.digits else []
    if notation.decimal == ",":  # A number that another program wrote, such as 7.5.
        marks.append(".")
    mark = next((mark for mark in marks if NUMBER[mark].fullmatch(quantity.digits)), None)
    return None if mark is None else float(plain_digits(quantity.digits, mark))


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
    symbols = {_key(symbol): symbol for _, symbol, *_ in sorted(quantities) if symbol}
    symbol = next(iter(symbols.values()), "")
    n_bounds = sum(quantity.is_bound for quantity in quantities)
    losses = [quantity.digits for quantity in quantities if quantity.is_loss]
    if 2 * n_bounds >= len(values):  # Bounds alone are classes, as <=50K and >50K are.
        return None
    if few and not (symbol or n_bounds or any("." in loss for loss in losses)):
        return None  # A few such as 1,2 may be lists.
    if not symbol and sum(loss[1:].isdecimal() for loss in losses) == len(values):
        return None  # (1), (2) and so on number the items of a list.
    numbers = [quantity.digits for quantity in quantities]
    is_money = bool(re.fullmatch(_CURRENCY, symbol))
    # Zero needs no unit, and money often goes without its sign.
    has_bare = any(not symbol and digits.strip("0.,") for digits, symbol, *_ in quantities)
    if len(symbols) > 1 or (symbol and has_bare and not is_money):
        numbers_seldom_repeat = len(set(numbers)) > 0.7 * len(texts)
        if not few and len(symbols) <= 3 and numbers_seldom_repeat:
            units = dict.fromkeys(quantity.symbol for quantity in quantities)
            warn(
                f"Column {shown(name)} is read as labels, since its numbers do not share one unit: "
                f"{listed(units)}. Convert them to one."
            )
        return None
    marks = decimal_marks(numbers)
    if len(marks) < 2:
        return Notation(symbol, marks[0]) if marks else None
    mark, doubtful = usual_mark(numbers, is_money=is_money)
    if doubtful:
        warn(
            f"In column {shown(name)}, {doubtful} was read with '.' as the decimal mark. "
            "If it is ',', convert the column to numbers, as decimal= does for a file."
        )
    return Notation(symbol, mark)


def _float(value: Any) -> float | None:
    try:
        return None if isinstance(value, str) and "_" in value else float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _quantity(value: object) -> _Quantity | None:
    if not isinstance(value, str) or len(value) > 80:
        return None
    text = value.translate(NARROW).strip()
    is_bracketed = text.startswith("(") and text.endswith(")")
    if is_bracketed or text.endswith(("-", "+")):
        inner = _quantity(text[1:-1] if is_bracketed else text[:-1])
        if inner is None or inner.is_bound or inner.digits[0] in "+-":
            return None
        if text.endswith("+"):  # The top of a scale, as an age of 90+ is.
            return inner._replace(is_bound=True)
        return inner._replace(digits=f"-{inner.digits}", is_loss=True)
    match = _QUANTITY.fullmatch(text)
    if match is None:
        return None
    symbol = " ".join(filter(None, match.group("currency", "unit")))
    return _Quantity(match["sign"] + match["inner"] + match["digits"], symbol, bool(match["bound"]))


def _key(symbol: str) -> str:
    """What the spellings of one unit share, as "1 Year" and "2 years" do. But mg is not Mg."""
    symbol = symbol.replace("￥", "¥").replace("＄", "$").removesuffix(".")
    return (
        symbol.casefold().removesuffix("s") if len(symbol) > 2 or symbol.lower() == "kg" else symbol
    )


def _is_long_code(value: object) -> bool:
    """As floats, such whole numbers would run together."""
    digits = (
        str(value).strip().lstrip("+-") if isinstance(value, str | int | decimal.Decimal) else ""
    )
    return digits.isdecimal() and (len(digits) > 17 or int(digits) > LARGEST_EXACT)
