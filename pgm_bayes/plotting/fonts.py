"""Finding fonts that really have the glyphs, and measuring text in them."""

import functools
import importlib.util
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from pgm_bayes.errors import listed, warn

BASE_FAMILY = "DejaVu Sans"
_PREFERRED = ("Noto Sans CJK SC", "Source Han Sans", "PingFang", "Microsoft YaHei", "Noto Sans")
_LONGEST_LABEL = 240
_USUAL_SIZE = 12.0
_MOST_LARGE_LINES = 4
_WORTH_A_LINE = 1.15  # The gain in size for which a name takes one more line.
# Chinese has no mark between words, so like any run of letters it breaks only at punctuation.
_BETWEEN_WORDS = re.compile(
    r"""(?<=[\s，、；：。）】》])(?=[^\s，、；：。）】》])
    | (?<=\w[_/])(?=[^\W_]{2})
    | (?<=[^\W\d]{2}[-.])(?=[^\W\d]{2})
    | (?<=\S)(?=[（【《])
    | (?<=[a-z]{3})(?=[A-Z][a-z])  # As in MonthlyIncome.
    """,
    re.VERBOSE,
)


def printable(label: Any) -> str:
    """A label as typed, but for characters that no font or XML file can hold."""
    text = str(label)
    text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    return "".join(
        repr(char)[1:-1]
        if unicodedata.category(char) in ("Cc", "Cs") or char in "\ufffe\uffff"
        else char
        for char in text
    )


def families_for(texts: Iterable[str], quiet: bool = False) -> tuple[str, ...]:
    """The font families that together cover the texts. Warns once about what none covers."""
    beyond_ascii = frozenset(char for text in texts for char in text if ord(char) > 126)
    families, lacking = _cover(beyond_ascii)
    if lacking and not quiet:
        warn(
            f"No installed font has {listed(sorted(lacking), 5)}. For Chinese, Japanese and Korean, "
            'run pip install "pgm_bayes[cjk]", or install the Noto fonts.'
        )
    return families


@functools.lru_cache(maxsize=64)
def _cover(lacking: frozenset[str]) -> tuple[tuple[str, ...], frozenset[str]]:
    families = []
    for family in _candidates():
        has = _characters(family)
        covered = {char for char in lacking if ord(char) in has}
        if covered or family == BASE_FAMILY:
            families.append(family)
        if not (lacking := lacking - covered):
            break
    # The generic name is for whoever opens an SVG file without these fonts.
    return (*families, "sans-serif"), lacking


def _candidates() -> Iterator[str]:
    yield BASE_FAMILY
    _add_extra_fonts()
    # Last Resort claims every character, and draws a box for each.
    names = {font.name for font in fontManager.ttflist} - {BASE_FAMILY}
    usable = [name for name in names if not re.search("last ?resort", name.lower())]
    yield from sorted(usable, key=_preference)


def _preference(name: str) -> tuple[list[bool], bool, str]:
    return [not name.startswith(each) for each in _PREFERRED], "Sans" not in name, name


@functools.cache
def _add_extra_fonts() -> None:
    spec = importlib.util.find_spec("noto_cjk_sans_otc")
    if spec is not None:
        for folder in spec.submodule_search_locations or ():
            for path in sorted(Path(folder).rglob("*.[ot]t[cf]")):
                fontManager.addfont(path)


@functools.cache
def _characters(family: str) -> frozenset[int]:
    log = logging.getLogger(font_manager.__name__)
    was_disabled = log.disabled
    log.disabled = True  # It remarks on each font that is merely tried.
    try:
        path = fontManager.findfont(FontProperties(family=[family]), fallback_to_default=False)
        return frozenset(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError, ValueError):  # A bitmap or broken font covers nothing.
        return frozenset()
    finally:
        log.disabled = was_disabled


@functools.lru_cache(maxsize=8192)
def text_width(text: str, families: tuple[str, ...], size: float) -> float:
    """The width of one line, in points."""
    if not text:
        return 0.0
    font = FontProperties(family=list(families), style="normal", weight="normal", size=size)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def wrapped(text: str, families: tuple[str, ...], size: float, width: float) -> list[str]:
    """Break text into lines of about this width. A word is never broken, however long."""
    whole = text_width(text, families, size)
    if whole <= width or (" " not in text and whole <= 2 * width):  # It reads better in one piece.
        return [text]
    lines = [""]
    for word in _BETWEEN_WORDS.split(text):
        if lines[-1].strip() and text_width((lines[-1] + word).strip(), families, size) > width:
            lines.append("")
        lines[-1] += word
    return [line.strip() for line in lines]


def largest_fit(
    text: str, families: tuple[str, ...], width: float, height: float
) -> tuple[list[str], float]:
    """The lines, broken between words, and the size at which text best fills a box."""
    words = _BETWEEN_WORDS.split(text)
    widths = [text_width(word, families, _USUAL_SIZE) / _USUAL_SIZE for word in words]
    choices = []
    for n_lines in range(1, min(len(words), _MOST_LARGE_LINES) + 1):
        # Each word goes to the line in whose share of the whole length its middle falls.
        lines, before = [""] * n_lines, 0.0
        for word, length in zip(words, widths):
            lines[int((before + length / 2) / (sum(widths) + 1e-9) * n_lines)] += word
            before += length
        lines = [line.strip() for line in lines if line.strip()] or [""]
        longest = max(text_width(line, families, _USUAL_SIZE) for line in lines) / _USUAL_SIZE
        choices.append((lines, min(width / (1.04 * longest + 0.7), height / (len(lines) + 0.6))))
    return max(choices, key=lambda choice: choice[1] * _WORTH_A_LINE ** -len(choice[0]))


def abridged(text: str, families: tuple[str, ...], size: float, width: float) -> str:
    """The first of `wrapped`'s lines. An ellipsis stands for the rest, and for most of a huge word."""
    first, *rest = wrapped(text, families, size, width)
    n_fitting = int(len(first) * 2 * width / max(text_width(first, families, size), 1))
    return first[:n_fitting] + "…" * (bool(rest) or n_fitting < len(first))
