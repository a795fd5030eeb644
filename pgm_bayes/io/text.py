"""From a path to bytes, and from bytes to text."""

import contextlib
import gzip
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from pgm_bayes.errors import PgmBayesError, TooLargeError
from pgm_bayes.runtime.files import PathLike

MAX_MODEL_BYTES = 2**30


def suffix_of(path: PathLike) -> str:
    """A file's suffix in lower case, with no dot and before any .gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix[1:]


@contextlib.contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Put the file's name before any error met while reading it."""
    name = os.fspath(path)
    try:
        yield
    except PgmBayesError as error:
        raise type(error)(f"{name}: {error}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise PgmBayesError(f"{name}: The compressed file is damaged: {error}.") from None
    except FileNotFoundError:
        raise NoSuchFileError(f"{name}: There is no such file.") from None
    except OSError as error:
        raise PgmBayesError(f"{name}: {error.strerror or error}.") from None


class NoSuchFileError(PgmBayesError, FileNotFoundError):
    """Ours, and also what Python programs expect."""


def read_bytes(path: PathLike, limit: int) -> bytes:
    """A file's content, unpacked if it is gzipped."""
    with open(Path(path).expanduser(), "rb") as file:
        packed = file.peek(2)[:2] == b"\x1f\x8b"
        too_large = os.fstat(file.fileno()).st_size > limit
        stream, pieces, size = gzip.GzipFile(fileobj=file) if packed else file, [], 0
        while not too_large and (piece := stream.read(2**24)):
            pieces.append(piece)
            size += len(piece)
            too_large = size > limit
    if too_large:
        raise TooLargeError(f"The content passes the limit of {limit / 2**30:g} GB.")
    return b"".join(pieces)


def decode(content: bytes, encoding: str | None = None) -> str:
    """Text from bytes."""
    return content.decode(encoding or "utf-8-sig")
