"""The words of a text, in any script; and telling prose from names and codes."""

import functools
import operator
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

# Scripts that put no space between words: Thai, Lao, Myanmar, Khmer, kana and Han.
UNSPACED = (
    "\u0e01-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3\u3005-\u3007\u3041-\u3096\u30a1-\u30fa"
    "\u30fc\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:'[a-z]+)?|\$")
_SPACED_LETTERS = re.compile(rf"[^\W\d_{UNSPACED}]{{2,}}")
# Words of Chinese have about two characters.
_CHARACTERS_PER_WORD = 2


@functools.cache
def _word_pattern() -> re.Pattern[str]:
    """A run of an unspaced script; or else a word, a currency sign or an emoji.

    Python's \\w leaves out combining marks, which are the vowels of Hindi and its kin.
    """
    marks, signs = [], []
    for character in map(chr, range(0x20000)):
        category = unicodedata.category(character)
        if category in ("Mn", "Mc") and not "\ufe00" <= character <= "\ufe0f":  # Emoji's styles.
            marks.append(character)
        elif category in ("Sc", "So"):
            signs.append(character)
    letter = rf"[^\W_{UNSPACED}]"
    word = rf"{letter}+(?:[{''.join(marks)}]+{letter}*)*(?:'[a-z]+)?"
    return re.compile(rf"([{UNSPACED}]+)|({word}|[{''.join(signs)}])")


def words_in(text: str) -> list[str]:
    """The words of a text, in lower case. Unspaced scripts give each character and adjacent pair.

    Examples
    --------
    >>> from pgm_bayes.data.cells.text import words_in
    >>> words_in("Don't miss £5, 免费送!")
    ["don't", 'miss', '£', '5', '免', '费', '送', '免费', '费送']
    """
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    words: list[str] = []
    for run, word in _word_pattern().findall(text):
        if run:
            words += run
            words += map(operator.add, run, run[1:])
        else:
            words.append(word)
    return words


class WordsPerCell(NamedTuple):
    """Mean numbers of words, not counting numbers and single letters."""

    every: float
    uncapitalised: float  # Names and addresses have few of these.

    @staticmethod
    def of(cells: Sequence[str]) -> "WordsPerCell":
        """The means over some cells."""
        text = "\n".join(cells)
        spaced = _SPACED_LETTERS.findall(text)
        n_unspaced = len(_UNSPACED_CHARACTER.findall(text)) / _CHARACTERS_PER_WORD
        n_uncapitalised = sum(not word.istitle() for word in spaced)
        return WordsPerCell(
            (len(spaced) + n_unspaced) / len(cells), (n_uncapitalised + n_unspaced) / len(cells)
        )
