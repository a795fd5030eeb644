"""The `pgm-bayes` command: arguments and printing only."""

import contextlib
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer

import pgm_bayes
from pgm_bayes.cli import (
    causal,
    classifiers,
    compile,
    experiments,
    networks,
    structure,
    time,
    what_if,
)
from pgm_bayes.cli.printing import remark
from pgm_bayes.errors import PgmBayesError, warning_kind

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *experiments.COMMANDS,
    *classifiers.COMMANDS,
    *structure.COMMANDS,
    *networks.COMMANDS,
    *what_if.COMMANDS,
    *time.COMMANDS,
    *causal.COMMANDS,
    *compile.COMMANDS,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Bayesian-network classifiers: raw tables in, exact answers out.

    \b
    Example:
      pgm-bayes compare example:wine --target cultivar -o results
    """
    if version or context.invoked_subcommand is None:
        print(f"pgm-bayes {pgm_bayes.__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake gets one line on standard error, and a non-zero status."""
    said: set[str] = set()

    def show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        kind = warning_kind(category, str(message))
        if kind not in said:
            said.add(kind)
            remark("warning", message)

    with contextlib.suppress(AttributeError):  # A console that lacks a character gets its escape.
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            status = app(arguments, prog_name="pgm-bayes", standalone_mode=False)
            sys.stdout.flush()
        return int(status or 0)
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except BrokenPipeError:  # The reader, such as head, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (PgmBayesError, OSError, MemoryError) as error:
        remark("error", str(error) or "There is not enough memory.")
        return 1
    except Exception as error:
        if not hasattr(error, "format_message"):  # typer's usage errors share no public class.
            raise
        remark("error", f"{error.format_message().rstrip('.')}. See --help.")
        return 2


def run() -> int:
    """`main` as a process of its own, which clears its working files away if it is told to end."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Imports make many objects and no garbage, and looking for some takes a fifth of a short run.
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()
