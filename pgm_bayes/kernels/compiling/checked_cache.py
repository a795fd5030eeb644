"""numba's cache files with a checksum, so that a damaged one is compiled again.

Catching errors from pickle is not enough: damaged machine code unpickles, and then crashes.
"""

import contextlib
import hashlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numba.core import caching
from numba.core.runtime import rtsys

_NumbaFiles: Any = caching.IndexDataCacheFile
_NumbaCache: Any = caching.FunctionCache
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def check_cache_of(compiled: Any) -> None:
    """Make a cached kernel write and verify checksums."""
    # numba has no setting for the classes that read the files.
    compiled._cache.__class__ = _Cache
    compiled._cache._cache_file.__class__ = _CheckedFiles


class _Cache(_NumbaCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first import its whole compiler, which cached code does not need.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _CheckedFiles(_NumbaFiles):  # type: ignore[misc]
    """One kernel's index and data files. Each ends in its SHA-256, which pickle ignores."""

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        # A rebuilt index reuses file names, so a file may hold the code of another signature.
        saved_key, data = super().load(key) or (None, None)
        return data if saved_key == key else None

    def _load_index(self) -> Any:
        return super()._load_index() if _is_intact(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_intact(self._data_path(name)) else None

    @contextlib.contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[io.BytesIO]:
        buffer = io.BytesIO()
        yield buffer
        content = buffer.getvalue()
        with super()._open_for_write(filepath) as file:
            file.write(content + hashlib.sha256(content).digest())


def _is_intact(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-_CHECKSUM_BYTES]).digest() == content[-_CHECKSUM_BYTES:]
