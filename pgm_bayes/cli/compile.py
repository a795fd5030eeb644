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
    from pgm_bayes.kernels.compiling.compile_ahead import can_start_python, start_groups
    from pgm_bayes.precompile import GROUPS, compile_group
    from pgm_bayes.runtime.progress import progress
    from pgm_bayes.runtime.threads import in_threads

    if (root := cache_root()) is None:
        raise PgmBayesError("No folder can keep the kernels. Set NUMBA_CACHE_DIR to one.")

    def run(group: str) -> None:
        process = start_groups([group], subprocess.PIPE)
        said = process.communicate()[1].decode(errors="replace").strip()
        if process.returncode:
            cause = said.rpartition("\n")[2] or f"status {process.returncode}"
            raise PgmBayesError(f"Compiling the {group} kernels failed: {cause}")

    groups = list(GROUPS)
    jobs = in_threads(run, groups, n_jobs) if can_start_python() else map(compile_group, groups)
    list(progress(jobs, "Compiling", len(groups)))
    print(f"The kernels are in {root}")


COMMANDS = [compile]
