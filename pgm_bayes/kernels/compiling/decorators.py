"""The one way that kernels are compiled and cached."""

import functools
import gc
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.extending import _Intrinsic

from pgm_bayes.kernels.compiling.cache_folder import cache_root
from pgm_bayes.kernels.compiling.checked_cache import check_cache_of
from pgm_bayes.kernels.compiling.compile_ahead import in_turn, start_usual_groups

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
    root = cache_root()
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
        compiled.compile = functools.partial(_compile_in_turn, compiled)
    KERNELS[compiled] = sources
    return compiled


def _compile_in_turn(compiled: Any, signature: Any) -> Any:
    """Load or compile a kernel, once no other process is compiling it."""
    name = hashlib.sha256(f"{compiled.__name__}{signature}".encode()).hexdigest()[:16]
    # numba's lock comes first in every thread, so that two cannot wait for each other.
    with global_compiler_lock, in_turn(Path(compiled.stats.cache_path, f"{name}.lock")):
        return type(compiled).compile(compiled, signature)


@functools.cache
def _digest(sources: frozenset[str]) -> str:
    text = b"".join(Path(source).read_bytes() for source in sorted(sources))
    return hashlib.sha256(text).hexdigest()[:16]


class _Compiling(event.Listener):
    """Explains the one long pause, and keeps it short. numba calls this only on a cache miss."""

    def __init__(self) -> None:
        self.said = False
        self.outer: list[tuple[int, bool]] = []

    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"] in KERNELS:
            if not self.said:
                print("pgm_bayes is compiling its kernels; later runs reuse them.", file=sys.stderr)
                start_usual_groups()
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
