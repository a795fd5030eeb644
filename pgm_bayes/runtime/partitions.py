"""A sequence of parts that need not fit in memory together, and passes over it."""

import functools
import pickle
import shutil
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.progress import progress
from pgm_bayes.runtime.threads import in_threads, thread_count

Work = Callable[..., Any]
Merge = Callable[[Any, Any], Any]
# Each thread holds a part, so their number bounds the memory.
_MOST_THREADS = 4
_MOST_SHARED_LABELS = 64


class Parts(ABC):
    """Work is called with a part, and with that part's item from each of `extras`: lists or parts."""

    is_local = False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, at: int) -> Any:
        """A part, or what stands for it until work is run."""

    @abstractmethod
    def mapped(self, work: Work, *extras: Any) -> "Parts":
        """New parts, which are worked out afresh in each pass."""

    @abstractmethod
    def kept(self) -> "Parts":
        """The same parts, worked out once and stored."""

    @abstractmethod
    def reduced(self, work: Work, merge: Merge, *extras: Any) -> Any:
        """One pass: each part's result, merged in order."""

    def listed(self, work: Work, *extras: Any) -> list[Any]:
        """One pass: each part's result."""
        return self.reduced(functools.partial(_boxed, work), list.__add__, *extras)  # type: ignore[no-any-return]


def _boxed(work: Work, *arguments: Any) -> list[Any]:
    return [work(*arguments)]


class _PartPickler(pickle.Pickler):
    """Lets parts share their categorical types, which take longer to rebuild than the codes to read."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is pd.CategoricalDtype and len(value.categories) <= _MOST_SHARED_LABELS:
            return _shared_type, (pickle.dumps(value),)
        return NotImplemented


@functools.lru_cache(256)
def _shared_type(content: bytes) -> Any:
    return pickle.loads(content)


class DiskStore:
    """Numbered parts in a private temporary folder, which goes when nothing refers to it."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="pgm_bayes-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def put(self, part: Any, at: int) -> None:
        """Store a part."""
        try:
            with open(self.folder / str(at), "wb") as file:
                _PartPickler(file, protocol=5).dump(part)
        except OSError as error:
            raise PgmBayesError(
                f"Cannot keep working files in {self.folder.parent}: {error.strerror}. "
                "Set TMPDIR to a folder with room."
            ) from None

    def get(self, at: int) -> Any:
        """Fetch a part. Only `put` writes here, so this never unpickles a user's file."""
        with open(self.folder / str(at), "rb") as file:
            return pickle.load(file)


class LocalParts(Parts):
    """Parts on this machine's disk, worked on by a few threads."""

    is_local = True

    def __init__(self, get: Callable[[int], Any], n_parts: int, n_jobs: int | None) -> None:
        self.get = get
        self.n_parts = n_parts
        self.n_jobs = min(thread_count(n_jobs), _MOST_THREADS)

    @classmethod
    def stored(cls, parts: Iterable[Any], n_jobs: int | None) -> "LocalParts":
        """Put parts on disk as they come."""
        store = DiskStore()
        n_parts = 0
        for part in parts:
            store.put(part, n_parts)
            n_parts += 1
        return cls(store.get, n_parts, n_jobs)

    def __len__(self) -> int:
        return self.n_parts

    def __getitem__(self, at: int) -> Any:
        return self.get(at)

    def mapped(self, work: Work, *extras: Any) -> "LocalParts":
        def get(at: int) -> Any:
            return work(self.get(at), *(extra[at] for extra in extras))

        return LocalParts(get, self.n_parts, self.n_jobs)

    def kept(self) -> "LocalParts":
        store = DiskStore()
        self.listed(store.put, range(self.n_parts))
        return LocalParts(store.get, self.n_parts, self.n_jobs)

    def reduced(self, work: Work, merge: Merge, *extras: Any) -> Any:
        results = in_threads(self.mapped(work, *extras).get, range(self.n_parts), self.n_jobs)
        return functools.reduce(merge, progress(results, "Partitions", self.n_parts))
