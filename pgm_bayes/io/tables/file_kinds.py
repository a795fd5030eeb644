"""Which kind of table a file holds, by its name and its first bytes."""

import os
import re
from typing import Literal

import chardet

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.io.sources import Source, suffix_of

Kind = Literal[
    "parquet", "xlsx", "spss", "por", "stata", "sas", "xport", "arff", "json", "delimited"
]
READABLE = "CSV, TSV, ARFF, JSON lines, xlsx, Parquet, SPSS, Stata or SAS"
_SIGNATURES: dict[Kind, bytes] = {
    "parquet": rb"PAR1\x15",
    "spss": rb"\$FL[23]@",
    "por": rb"(?s).{40}ASCII SPSS PORT FILE",
    # Before version 13: the format's number, the byte order, and a constant.
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sas": rb"\x00{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
_SUFFIXES: dict[str, Kind] = {"parquet": "parquet", "xlsx": "xlsx", "arff": "arff", "jsonl": "json"}
# What people mistake for a table. chardet names pictures, archives, documents and the like.
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an old or a locked Excel file, or another Office document. Save it as xlsx or CSV",
    rb"\x80[\x02-\x05]": "a Python pickle, which is never opened, since it could run code",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x89HDF": "an HDF5 file",
    rb"MATLAB [0-9.]+ MAT-file": "a MATLAB file",
    rb"ARROW1\x00|FEA1\x00": "an Arrow or Feather file",
    rb"(RD[XAB][23]\n)?X\n\x00\x00\x00": "an R data file. In R, save the table with write.csv",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html[ >]|table[ >])": "a web page",
    rb"(\xef\xbb\xbf)?\s*<\?xml ": "an XML document",
}
_ARFF = re.compile(rb"(?:\s++|%[^\n]*+)*+@relation\s", re.IGNORECASE)
# An object's first key, perhaps within a list; or a line that is one list.
_JSON = re.compile(
    rb'\s*+(?:(?:\[\s*+)?\{\s*+"(?:[^"\\\n]|\\.)*+"\s*+:|\[\s*+\[|\[["0-9-][^][\n]*,[^][\n]*\],?\s*?\n)'
)
_HEAD_BYTES = 2**16
_UNKNOWN_TYPE = "application/octet-stream"


def binary_kind(path: Source, head: bytes, encoding: str | None) -> Kind | None:
    """The kind of a table that is not text, or None for text. Any other file is refused by name."""
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return kind
    for signature, description in _REFUSED.items():
        if re.match(signature, head):
            raise not_a_table(description)
    if head.startswith(b"PK\x03\x04"):
        return "xlsx"
    if (named := _named_kind(path)) in ("parquet", "xlsx"):
        return named  # Its reader says what is wrong with it.
    if encoding is None and re.search(rb"[\x00-\x08]|^%PDF-", head[:_HEAD_BYTES]):
        refuse_binary(head)
    return None


def text_kind(path: Source, utf8: bytes) -> Kind:
    """The kind of a table that is text, from its start."""
    if _ARFF.match(utf8):
        return "arff"
    return "json" if _JSON.match(utf8) else _named_kind(path) or "delimited"


def refuse_binary(content: bytes) -> None:
    """Refuse what is not text, by its media type."""
    verdict = chardet.detect(content[:_HEAD_BYTES])
    if verdict["encoding"] is not None:
        return
    media_type = verdict["mime_type"] or _UNKNOWN_TYPE
    if media_type != _UNKNOWN_TYPE:
        advice = (
            ". Unpack it first" if re.search("zip|x-xz|x-7z|rar|zstd|x-tar", media_type) else ""
        )
        raise not_a_table(f"a file of type {media_type}{advice}")
    if b"\0" in content[:_HEAD_BYTES]:  # Other control characters do occur in text.
        raise not_a_table("a binary file of no known kind")


def not_a_table(description: str) -> PgmBayesError:
    """The error for a file of another kind."""
    return PgmBayesError(f"This is {description}. Tables are {READABLE}.")


def _named_kind(path: Source) -> Kind | None:
    return _SUFFIXES.get(suffix_of(path)) if isinstance(path, str | os.PathLike) else None
