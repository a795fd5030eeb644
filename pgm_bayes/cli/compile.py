"""The command that compiles every kernel ahead."""

import subprocess

from pgm_bayes.cli import options as o
from pgm_bayes.errors import PgmBayesError


def compile(n_jobs: o.Jobs = None) -> None:
    """Compile every kernel now, so that no later run waits. For images and clusters.

    The kernels suit this kind of processor. NUMBA_CACHE_DIR chooses their folder.

    \b
    Example:
      NUMBA_CACHE_DIR=/opt/kernels pgm-bayes compile
    """
    from pgm_bayes.kernels.compiling.cache_folder import cache_root
    from pgm_bayes.kernels.compiling.compile_ahead import start_group
    from pgm_bayes.precompile import GROUPS
    from pgm_bayes.runtime.progress import progress
    from pgm_bayes.runtime.threads import in_threads

    if (root := cache_root()) is None:
        raise PgmBayesError("No folder can keep the kernels. Set NUMBA_CACHE_DIR to one.")

    def run(group: str) -> None:
        process = start_group(group, subprocess.PIPE)
        said = process.communicate()[1].decode(errors="replace").strip()
        if process.returncode:
            cause = said.rpartition("\n")[2] or f"status {process.returncode}"
            raise PgmBayesError(f"Compiling the {group} kernels failed: {cause}")

    list(progress(in_threads(run, list(GROUPS), n_jobs), "Compiling", len(GROUPS)))
    print(f"The kernels are in {root}")


COMMANDS = [compile]
