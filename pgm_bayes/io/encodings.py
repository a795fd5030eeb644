"""From bytes to text. chardet tells the encoding, unless the user names it."""

import codecs
import re
from collections.abc import Iterable, Iterator

import chardet

from pgm_bayes.errors import PgmBayesError, shown, warn

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_USUAL = (*_UNICODE, "gb18030", "big5", "cp1252")
# A few words often pass for one of these, as España does for Polish, so they need ten times the confidence.
_RARE = ("cp1250", "cp1251", "cp932", "cp949")
# chardet names Hong Kong's Big5, but spreadsheets write that of Windows.
_CODECS = {"big5hkscs": "cp950", None: "utf-8"}
# chardet is unsure where another reading has this share of the confidence of the one taken.
_CLOSE = 0.5
_SAMPLE_BYTES = 2**16


def decode(content: bytes, encoding: str | None = None) -> str:
    """Text with no byte-order mark."""
    return as_utf8(content, encoding).decode()


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """The same text in UTF-8."""
    return b"".join(utf8_blocks([content], encoding))


def utf8_blocks(blocks: Iterable[bytes], encoding: str | None) -> Iterator[bytes]:
    """`as_utf8` for a file in blocks. The first block that is not ASCII tells the encoding."""
    blocks = iter(blocks)
    for block in blocks:
        found = encoding or _detected(block)
        if encoding or found != "ascii":
            yield from _transcoded(block, blocks, found)
        else:
            yield block


def _transcoded(first: bytes, rest: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        b" ".decode(encoding, "ignore")  # Refuses codecs such as "zip", which give no text.
    except (LookupError, ValueError):
        raise PgmBayesError(f"There is no text encoding {shown(encoding)}.") from None
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        yield decoder.decode(first).lstrip("\ufeff").encode("utf-8", "replace")
        for block in rest:
            yield decoder.decode(block).encode("utf-8", "replace")
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        place = "The text"
        if isinstance(error, UnicodeDecodeError) and error.object == first:
            place = "Line " + str(first.count(b"\n", 0, error.start) + 1)
        raise PgmBayesError(f"{place} is not valid {encoding}. Name the right encoding=.") from None


def _detected(content: bytes) -> str:
    """chardet's choice, with a warning where it is unsure."""
    if not (words := _words(content)):
        return "ascii"
    guesses = chardet.detect_all(
        words, ignore_threshold=True, include_encodings=[*_USUAL, *_RARE], compat_names=False
    )
    confidence = {_CODECS.get(g["encoding"], g["encoding"] or ""): g["confidence"] for g in guesses}
    taken = max(confidence, key=lambda name: confidence[name] / (10 if name in _RARE else 1))
    text = words.decode(taken, "replace")
    for rival, share in confidence.items():
        if share >= _CLOSE * confidence[taken] and words.decode(rival, "replace") != text:
            warn(f"The text was read as {taken}, but could be {rival}. encoding= settles it.")
            break
    return taken


def _words(content: bytes) -> bytes:
    """The first words that bear on the encoding. chardet expects prose, and figures mislead it."""
    if b"\0" in (head := content[:_SAMPLE_BYTES]):  # UTF-16 or UTF-32, in which every word counts.
        return re.sub(rb"[!-?](?=\0)", b"x", head)
    if content.isascii() or not (first := re.search(rb"[\x80-\xff]", content)):
        return b""
    start = max(0, first.start() - 40)
    stop = content.find(b"\n", start + _SAMPLE_BYTES)
    words = re.findall(rb"[0-9@-\xff]+", content[start : stop if stop > 0 else None])
    return b"".join(word + b" " for word in dict.fromkeys(words) if not word.isascii())
