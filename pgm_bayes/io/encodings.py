"""From bytes to text, in the encodings that people's programs really use."""

import codecs
import re
from collections.abc import Iterable, Iterator

from pgm_bayes.errors import PgmBayesError, shown, warn

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NAMES = {"gb18030": "GBK", "cp950": "Big5", "cp1252": "Windows-1252"}
_WESTERN_SIGNS = frozenset("€£¥°±µ²³×½¼¾©®™§·–—‘’“”„«»…¿¡ºª\xa0")
_SAMPLE = 2**16


def decode(content: bytes, encoding: str | None = None) -> str:
    """Text with no byte-order mark. An encoding that cannot be told is an error or a warning."""
    encoding = encoding or _evident(content)
    try:
        return content.decode(encoding or "utf-8").lstrip("\ufeff")
    except UnicodeDecodeError as error:
        if encoding:
            line = content.count(b"\n", 0, error.start) + 1
            raise PgmBayesError(
                f"Line {line} is not valid {encoding}. Name the right encoding=."
            ) from None
        first_bad = error.start
    except (LookupError, ValueError):
        raise PgmBayesError(f"There is no text encoding {shown(encoding)}.") from None
    return decode(content, _legacy(content, first_bad))


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """The same text in UTF-8, with no copy where it is plain ASCII."""
    if encoding is None and content.isascii() and not _evident(content):
        return content
    return decode(content, encoding).encode("utf-8", "replace")


def utf8_blocks(blocks: Iterable[bytes], encoding: str | None) -> Iterator[bytes]:
    """`as_utf8` for a file in blocks. The first that is not ASCII tells the encoding."""
    decoder = None
    for at, block in enumerate(blocks):
        encoding = encoding or (None if at else _evident(block))
        if encoding is None and block.isascii():
            yield block
            continue
        if decoder is None:
            try:
                codecs.getincrementaldecoder(encoding or "utf-8")().decode(
                    b"" if encoding else block
                )
            except UnicodeDecodeError as error:
                encoding = _legacy(block, error.start)
            except LookupError:
                raise PgmBayesError(f"There is no text encoding {shown(encoding)}.") from None
            decoder = codecs.getincrementaldecoder(encoding := encoding or "utf-8")()
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError:
            raise PgmBayesError(
                f"Not all of it is valid {encoding}. Name the right encoding=."
            ) from None
        yield (text if at else text.lstrip("\ufeff")).encode("utf-8", "replace")


def _evident(content: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    head = content[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) / 20, 3 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _legacy(content: bytes, first_bad: int) -> str:
    """Choose by how ordinary the characters come out.

    General detectors go wrong on tables, which hold a few words and no sentences.
    """
    start = content.rfind(b"\n", 0, first_bad) + 1
    sample = content[max(0, start - _SAMPLE) : first_bad + _SAMPLE]
    sample = sample[sample.find(b"\n") + 1 :] if start > _SAMPLE else sample
    scores = {}
    for encoding in _NAMES:
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(
                sample, len(sample) == len(content)
            )
        except UnicodeDecodeError:
            continue
        scores[encoding] = _western(text) if encoding == "cp1252" else _chinese(text, encoding)
    best, *rest = sorted(scores, key=lambda encoding: -scores[encoding]) or [""]
    if not best or scores[best] < 0.6:
        from charset_normalizer import from_bytes

        guess, line = from_bytes(sample).best(), content.count(b"\n", 0, first_bad) + 1
        raise PgmBayesError(
            f"Line {line} is not UTF-8, nor does the text read well as GBK, Big5 or Windows-1252. "
            f"Name its encoding={f' (perhaps {guess.encoding})' if guess else ''}."
        )
    if rest and scores[rest[0]] > scores[best] - 0.1:
        warn(
            f"The text could be {_NAMES[best]} or {_NAMES[rest[0]]}, and was read as the first. "
            f"encoding= settles it."
        )
    return best


def _chinese(text: str, encoding: str) -> float:
    """The share of characters in everyday use: those of the first level of GB 2312 or of Big5."""
    characters = {char for char in text if not char.isascii()}
    simple = {char: char.encode("gb2312", "ignore") for char in characters}
    if encoding == "gb18030" and len(characters) > 15 and max(simple.values()) < b"\xc9":
        return 0.0  # Korean uses just this half of the range.
    common = sum(
        b"\xa1" <= code < b"\xa4"
        or b"\xb0" <= code < b"\xd8"
        or b"\xa4\x40" <= char.encode("big5", "ignore") < b"\xc6\x7f"
        for char, code in simple.items()
    )
    # The second byte of a Big5 character is often a letter, but a Latin word seldom runs into one.
    inside_words = len(
        set(
            re.findall(
                r"(?<=[A-Za-z])[^\x00-\x7f](?![^\x00-\x7f])|(?<![^\x00-\x7f])[^\x00-\x7f](?=[a-z])",
                text,
            )
        )
    )
    return (common - inside_words / 2) / max(1, len(characters))


def _western(text: str) -> float:
    """The share of accents that come one or two at a time within Latin words, or are usual signs."""
    runs = set(re.findall(r"(?=([A-Za-z]?))\1([^\x00-\x7f]+)(?=([A-Za-z]?))", text))
    usual = sum(
        len(run) <= 2
        and all(
            char in _WESTERN_SIGNS or (char.isalpha() and bool(before or after or len(run) == 1))
            for char in run
        )
        for before, run, after in runs
    )
    return usual / max(1, len(runs))
