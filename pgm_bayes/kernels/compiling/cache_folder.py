"""Where compiled kernels are kept."""

import functools
import hashlib
import os
import sys
import tempfile
from pathlib import Path

import llvmlite
import numba
import platformdirs
from numba.core.registry import cpu_target

import pgm_bayes
from pgm_bayes.runtime.arrays import MISSING

_KERNELS_PACKAGE = Path(__file__).parents[1]


@functools.cache
def cache_root() -> Path | None:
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


@functools.cache
def kernel_folder() -> Path | None:
    """The folder for this source, compiler and processor. A change to any of them gives another.

    Kernels hold copies of each other's code, structs and constants, so the whole package counts.
    """
    if (root := cache_root()) is None:
        return None
    compiler = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    settings = numba.config.BOUNDSCHECK, int(numba.config.OPT)
    processor = cpu_target.target_context.codegen().magic_tuple()
    # A frozen app has no source files, only a version. MISSING is the one constant from elsewhere.
    version = pgm_bayes.__version__, MISSING
    digest = hashlib.sha256(repr((version, compiler, settings, processor)).encode())
    for source in sorted(_KERNELS_PACKAGE.rglob("*.py")):
        digest.update(source.read_bytes())
    return root / digest.hexdigest()[:16]
