"""Compiling the elimination kernels in a second process, while the first compiles the counter."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator

import numpy as np

from pgm_bayes.inference.elimination import Engine
from pgm_bayes.inference.elimination_kernels import eliminate
from pgm_bayes.runtime.compiling import awaits_first_compile
from pgm_bayes.runtime.threads import thread_count


@contextlib.contextmanager
def compiling_ahead() -> Iterator[None]:
    """On a first run with a core to spare, have the kernels in the cache when the block ends."""
    if thread_count(None) == 1 or not awaits_first_compile(eliminate):
        yield
        return
    # If it fails, this process just compiles the kernels itself.
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        except BaseException:
            process.kill()
            raise


if __name__ == "__main__":
    engine = Engine([2], [(0,)], [np.full(2, 0.5)])
    engine.run(engine.unobserved, {}, (0,))
