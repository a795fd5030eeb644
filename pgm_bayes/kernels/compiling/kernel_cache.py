"""A kernel's machine code on disk: one file for each signature, which ends in its checksum.

numba's own cache does not serve. It misses a change to a callee in another file, loses entries when
two processes write its index, and runs damaged code, which unpickles and then crashes.

numba has no public way to replace its cache, so this file leans on `Dispatcher._cache` and on
`CompileResult._reduce` and `_rebuild`.
"""

import contextlib
import functools
import hashlib
import pickle
import socket
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout
from numba.core import serialize
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys
from numba.core.types import Type

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.atomic_write import write_whole

Signature = tuple[Type, ...]

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# No kernel takes this long to compile. A process that holds a lock for longer may be suspended.
_PATIENCE_SECONDS = 60


def keep_in(folder: Path, compiled: Dispatcher) -> None:
    """Have a kernel load its code from a folder, and save there what it compiles."""
    function = compiled.py_func
    cache = KernelCache(folder, f"{function.__module__.rpartition('.')[2]}.{function.__name__}")
    compiled._cache = cache
    compiled.compile = functools.partial(_load_or_compile, compiled, cache)


def _load_or_compile(compiled: Dispatcher, cache: "KernelCache", signature: Signature) -> object:
    """If another process is compiling the same code, wait for it and load that."""
    path = cache.path_of(signature)
    # numba's lock comes first in every thread, so that two cannot wait for each other.
    with global_compiler_lock, contextlib.nullcontext() if path.exists() else in_turn(path):
        return type(compiled).compile(compiled, signature)


@contextlib.contextmanager
def in_turn(path: Path) -> Iterator[None]:
    """Wait while another process of this host makes a file. Without the lock, work is done twice.

    Each host has its own lock. On a shared disk, a lock can outlive its process, and only that
    process's host can tell that it has died.
    """
    host = hashlib.sha256(socket.gethostname().encode()).hexdigest()[:8]
    with contextlib.ExitStack() as held:
        with contextlib.suppress(Timeout, OSError, NotImplementedError):
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(f"{path}.{host}.lock", _PATIENCE_SECONDS))
        yield


class KernelCache:
    """One kernel's files. `cache_path` and the last two methods are what numba asks of a cache."""

    def __init__(self, folder: Path, name: str) -> None:
        self.cache_path = folder
        self.name = name

    def path_of(self, signature: Signature) -> Path:
        """The file for the code that takes arguments of these types."""
        types = hashlib.sha256(str(tuple(signature)).encode()).hexdigest()[:16]
        return self.cache_path / f"{self.name}.{types}.kernel"

    def load_overload(self, signature: Signature, context: BaseContext) -> CompileResult | None:
        """The saved code; None if there is none, or if it is damaged."""
        try:
            content = self.path_of(signature).read_bytes()
        except OSError:
            return None
        pickled, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
        if hashlib.sha256(pickled).digest() != checksum:
            return None
        # Saved code needs numba's runtime, but not the rest of its compiler, which is slow to load.
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *pickle.loads(pickled))

    def save_overload(self, signature: Signature, result: CompileResult) -> None:
        """Save compiled code. On a full disk it is not kept, and the program goes on."""
        if result.library.has_dynamic_globals:  # It holds addresses of this process.
            return
        pickled = serialize.dumps(result._reduce())
        with contextlib.suppress(PgmBayesError):
            write_whole(self.path_of(signature), pickled + hashlib.sha256(pickled).digest())
