"""The one way that kernels are compiled and cached."""

import functools
import gc
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import event
from numba.core.extending import _Intrinsic

from pgm_bayes.runtime.checked_cache import check_cache_of

# Each kernel, with the source files whose code ends up inside it.
KERNELS: dict[Any, frozenset[str]] = {}
_VECTORISED: set[Any] = set()
# Kernels cast with this, or numba compiles a callee once more for a literal argument.
int64: Any = np.int64
_CONFIG: Any = numba.config


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing, and so needs no reference counts."""
    return _compile(function, _nrt=False)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. Having no Python wrapper saves much time."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)


def allocating_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that makes arrays of its own."""
    return _compile(function, _nrt=True)


def awaits_first_compile(compiled: Any) -> bool:
    """Whether a kernel can be cached, and has not been yet."""
    folder = compiled.stats.cache_path
    return bool(folder) and not any(Path(folder).glob(f"*.{compiled.__name__}-*.nbi"))


def vectorised(compiled: Any) -> Any:
    """Let LLVM vectorise a kernel's loops. Elsewhere they are short, and it only costs time."""
    _VECTORISED.add(compiled)
    return compiled


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    names = function.__globals__.values()
    callees = [
        KERNELS[value] for value in names if isinstance(value, numba.core.dispatcher.Dispatcher)
    ]
    sources = frozenset({__file__, function.__code__.co_filename}).union(*callees)
    sources |= {
        value.__wrapped__.__code__.co_filename for value in names if isinstance(value, _Intrinsic)
    }
    root = _cache_root()
    users_setting = _CONFIG.CACHE_DIR
    # numba notices a change only in a kernel's own file, so the folder is named for all of them.
    _CONFIG.CACHE_DIR = str(root / _digest(sources)) if root else ""
    cache = bool(root) and "no_cpython_wrapper" not in options
    try:
        compiled = numba.njit(
            cache=cache, no_cfunc_wrapper=True, nogil=True, error_model="numpy", **options
        )(function)
    finally:
        _CONFIG.CACHE_DIR = users_setting
    if cache and not _CONFIG.DISABLE_JIT:
        check_cache_of(compiled)
    KERNELS[compiled] = sources
    return compiled


@functools.cache
def _digest(sources: frozenset[str]) -> str:
    text = b"".join(Path(source).read_bytes() for source in sorted(sources))
    return hashlib.sha256(text).hexdigest()[:16]


@functools.cache
def _cache_root() -> Path | None:
    """The first folder that is ours to write. Never the install, which may be read-only."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    shared = Path(tempfile.gettempdir(), f"pgm_bayes-{user}")
    roots = [platformdirs.user_cache_path("pgm_bayes"), shared]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        roots.insert(0, Path(chosen))
    for root in roots:
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=root).close()
        except OSError:
            continue
        # Cached code gets run, so a folder that someone else planted will not do.
        if root != shared or root.lstat().st_uid == user:
            return root
    return None


class _Compiling(event.Listener):
    """Explains the one long pause, and keeps it short. numba calls this only on a cache miss."""

    def __init__(self) -> None:
        self.said = False
        self.outer: list[tuple[int, bool]] = []

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"] in KERNELS:
            if not self.said:
                print("pgm_bayes is compiling its kernels; later runs reuse them.", file=sys.stderr)
            self.said = True
            self.outer.append((_CONFIG.LOOP_VECTORIZE, gc.isenabled()))
            _CONFIG.LOOP_VECTORIZE = int(event.data["dispatcher"] in _VECTORISED)
            gc.disable()  # The compiler makes millions of objects and little garbage.

    def on_end(self, event: Any) -> None:
        if event.data["dispatcher"] in KERNELS:
            _CONFIG.LOOP_VECTORIZE, collecting = self.outer.pop()
            if collecting:
                gc.enable()


event.register("numba:compile", _Compiling())
