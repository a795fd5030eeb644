"""No command writes over a file that it reads."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from pgm_bayes.errors import PgmBayesError


def check_not_input(output: Path | None, *inputs: str | None) -> None:
    """Refuse an output that is one of the inputs, under any of its names or links."""
    if output is None or not os.path.isfile(target := os.path.realpath(output.expanduser())):
        return
    written = os.stat(target)
    for name in filter(None, inputs):
        if any(os.path.samestat(written, read) for read in _files_of(name)):
            raise PgmBayesError(
                f"{output} is an input of this command, and would be overwritten. "
                "Name another output."
            )


def _files_of(name: str) -> Iterator[os.stat_result]:
    path = Path(name).expanduser()
    if name == "-":
        try:
            yield os.fstat(sys.stdin.fileno())
        except (OSError, ValueError):  # Standard input is closed, or is no file.
            return
    elif path.is_dir():
        from pgm_bayes.io.tables.parquet import files_in

        yield from (file.stat() for file in files_in(path.resolve())[0])
    elif path.exists():
        yield path.stat()
