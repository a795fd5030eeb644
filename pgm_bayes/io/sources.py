"""From a path to bytes, with errors that name the file."""

import contextlib
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from pgm_bayes.errors import PgmBayesError, TooLargeError
from pgm_bayes.runtime.atomic_write import PathLike

MAX_MODEL_BYTES = 2**30
Source = PathLike | IO[Any]  # A path, "-" for standard input, or an open file.


def suffix_of(path: PathLike) -> str:
    """A file's suffix in lower case, with no dot and before any .gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix[1:]


def folder_at(path: Source) -> Path | None:
    """The absolute path, if it names a folder."""
    if not isinstance(path, str | os.PathLike) or path in ("-", ""):
        return None
    folder = Path(path).expanduser()
    return folder.resolve() if folder.is_dir() else None


@contextlib.contextmanager
def reading(path: Source) -> Iterator[None]:
    """Put the file's name before any error met while reading it."""
    if not isinstance(path, str | os.PathLike) and not hasattr(path, "read"):
        raise PgmBayesError(f"Expected a path or an open file, not a {type(path).__name__}.")
    name = "input" if hasattr(path, "read") or path == "-" else os.fspath(path)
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
    """A missing file, which callers may catch as either kind of error."""


def read_bytes(path: Source, limit: int) -> bytes:
    """The content of a file, an open file or "-", unpacked if it is gzipped."""
    if hasattr(path, "read") or path == "-":
        content = _read(sys.stdin.buffer if path == "-" else path, limit)
    else:
        with open(Path(path).expanduser(), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            _check_size(size, limit)
            content = file.read() if size else _read(file, limit)  # A pipe has no size.
    if content.startswith(b"\x1f\x8b"):
        return _read(gzip.GzipFile(fileobj=io.BytesIO(content)), limit)
    return content


def _read(stream: Any, limit: int) -> bytes:
    content = io.BytesIO()
    while piece := stream.read(2**24):
        content.write(piece.encode() if isinstance(piece, str) else piece)
        _check_size(content.tell(), limit)
    return content.getvalue()


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLargeError(f"The content passes the limit of {limit / 2**30:g} GB.")
