"""Compiling side by side: while one process waits for its kernels, others compile those that come next.

The processes share the cache, and a lock for each kernel keeps two from compiling the same one.
"""

import atexit
import contextlib
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numba
from filelock import FileLock, Timeout

import pgm_bayes
from pgm_bayes.kernels.compiling.cache_folder import cache_root
from pgm_bayes.runtime.threads import thread_count

SWITCH = "PGM_BAYES_COMPILE_AHEAD"
# The groups of `precompile.py` that nearly every program comes to need.
_USUAL_GROUPS = ("inference", "search", "ensemble")
# A process that holds a lock for longer than this may have been suspended.
_PATIENCE_SECONDS = 120


def start_group(group: str, errors: int = subprocess.DEVNULL) -> "subprocess.Popen[bytes]":
    """Start a process that compiles one group of kernels. It ends with this one at the latest."""
    # The process must import this very copy of the package, and nothing from the working folder.
    package_parent = str(Path(pgm_bayes.__file__).parent.parent)
    code = (
        "import runpy, sys; sys.path.append(sys.argv.pop());"
        "runpy.run_module('pgm_bayes.precompile', run_name='__main__')"
    )
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", code, group, package_parent],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=errors,
        env=os.environ | {SWITCH: "0"},
    )
    atexit.register(_end, process, os.getpid())
    return process


def _end(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:  # A forked copy of this process leaves them running.
        process.kill()
        process.wait()


def start_usual_groups() -> None:
    """Use spare cores for the kernels that come next. If that fails, each compiles when it is needed."""
    is_worker = multiprocessing.parent_process() is not None or getattr(sys, "frozen", False)
    if is_worker or os.environ.get(SWITCH) == "0" or thread_count(None) == 1:
        return
    marks = {group: _mark(group) for group in _USUAL_GROUPS}
    wanted = [group for group, mark in marks.items() if mark and not mark.exists()]
    with contextlib.suppress(OSError):
        for group in wanted[: thread_count(None)]:
            start_group(group)


def mark_compiled(group: str) -> None:
    """Record that no process need be started for a group again."""
    if mark := _mark(group):
        mark.touch()


def _mark(group: str) -> Path | None:
    versions = pgm_bayes.__version__, sys.implementation.cache_tag, numba.__version__
    return (root := cache_root()) and root / "-".join([group, *versions])


@contextlib.contextmanager
def in_turn(lock_file: Path) -> Iterator[None]:
    """Wait while another process holds a lock. Without the lock, the only loss is work done twice."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(Timeout, OSError, NotImplementedError):
            held.enter_context(FileLock(lock_file, _PATIENCE_SECONDS))
        yield
