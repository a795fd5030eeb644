"""Where compiled kernels are kept."""

import functools
import os
import tempfile
from pathlib import Path

import platformdirs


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
