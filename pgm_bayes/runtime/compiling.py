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
import platformdirs
from numba.core import event
from numba.core.extending import _Intrinsic

# Each kernel, with the source files whose code ends up inside it.
KERNELS: dict[Any, frozenset[str]] = {}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing, and so needs no reference counts."""
    return _compile(function, _nrt=False)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. Having no Python wrapper saves much time."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)


def allocating_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that makes arrays of its own."""
    return _compile(function, _nrt=True)


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    names = function.__globals__.values()
    callees = [
        KERNELS[value] for value in names if isinstance(value, numba.core.dispatcher.Dispatcher)
    ]
    sources = frozenset({__file__, function.__code__.co_filename}).union(*callees)
    sources |= {
        value.__wrapped__.__code__.co_filename for value in names if isinstance(value, _Intrinsic)
    }
    root, users_setting = _cache_root(), numba.config.CACHE_DIR  # type: ignore[attr-defined]
    # numba notices a change only in a kernel's own file, so the folder is named for all of them.
    numba.config.CACHE_DIR = str(root / _digest(sources)) if root else ""  # type: ignore[attr-defined]
    cache = bool(root) and "no_cpython_wrapper" not in options
    try:
        compiled = numba.njit(
            cache=cache, no_cfunc_wrapper=True, nogil=True, error_model="numpy", **options
        )(function)
    finally:
        numba.config.CACHE_DIR = users_setting  # type: ignore[attr-defined]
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
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    for root in [
        *([Path(chosen)] if chosen else []),
        platformdirs.user_cache_path("pgm_bayes"),
        shared,
    ]:
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=root).close()
        except OSError:
            continue
        # Cached code gets run, so a folder that someone else planted will not do.
        if root != shared or root.lstat().st_uid == user:
            return root
    return None


class _CompileNotice(event.Listener):
    """Explains the one long pause. numba raises this event only when its cache misses."""

    said = paused = False
    depth = 0

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"] in KERNELS:
            if not self.said:
                print("pgm_bayes is compiling its kernels; later runs reuse them.", file=sys.stderr)
            if not self.depth:  # The compiler makes millions of objects and little garbage.
                self.paused = gc.isenabled()
                gc.disable()
            self.said, self.depth = True, self.depth + 1

    def on_end(self, event: Any) -> None:
        if event.data["dispatcher"] in KERNELS:
            self.depth -= 1
            if not self.depth and self.paused:
                gc.enable()


event.register("numba:compile", _CompileNotice())
