"""The commands for data over time."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import pgm_bayes as pb
from pgm_bayes.cli import options as o
from pgm_bayes.cli.overwriting import check_not_input
from pgm_bayes.cli.printing import harmless


@o.shared(reading=o.reading)
def lagged(
    file: o.TableFile,
    reading: dict[str, Any],
    output: Annotated[
        Path | None, o.output("A .csv or .parquet file. The default is standard output.")
    ] = None,
    time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The times. Without it, rows are successive steps."),
    ] = None,
    groups: Annotated[list[str] | None, o.repeated("Names the subject.", "COLUMN")] = None,
    lags: Annotated[
        str, Option(help="How many steps to look back, as 2; or just which, as 1,12.")
    ] = "1",
    step: Annotated[
        str | None, Option(help="From one row to the next, as 5 or 6h. The default is the usual.")
    ] = None,
    keep_groups: Annotated[
        bool, Option("--keep-groups", help="Write the subject too, for another command's --groups.")
    ] = False,
) -> None:
    """Put each row's past beside it, in columns such as x[t-1].

    \b
    Example:
      pgm-bayes lagged visits.csv --time day --groups patient -o pairs.csv
    """
    from pgm_bayes.io.tables.write_csv import csv_text, write_csv
    from pgm_bayes.runtime.atomic_write import write_whole

    check_not_input(output, file)
    suffix = ".csv" if output is None else output.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise pb.PgmBayesError(f"A table is written as .csv or .parquet, not as {output}.")
    data = o.read(file, reading)
    subjects = o.columns(groups, data.columns)
    table = pb.lagged(
        data,
        None if time is None else o.named("column", time, data.columns),
        subjects,
        _parsed_lags(lags),
        step=_parsed_step(step),
    )
    # The time and the subject would be read back as columns, and so become nodes.
    if keep_groups and subjects:
        table = table.reset_index(level=list(range(len(subjects))))
    table = table.reset_index(drop=True)
    if output is None:
        text = csv_text(table).replace("\r\n", "\n")
        if sys.stdout.isatty():
            text = "\n".join(map(harmless, text.split("\n")))
        sys.stdout.write(text)
        return
    if suffix == ".csv":
        write_csv([table], output)
    else:
        write_whole(output, [table.rename(columns=str).to_parquet(index=False)])
    print(f"{len(table):,} of {len(data):,} rows have a past.")


def _parsed_lags(text: str) -> int | list[int]:
    try:
        return [int(part) for part in text.split(",") if part.strip()] if "," in text else int(text)
    except ValueError:
        raise pb.PgmBayesError(f"--lags takes whole numbers, as 2 or 1,12, not {text!r}.") from None


def _parsed_step(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:  # A duration.
        return text


def unroll(
    model: o.ModelFile,
    n_steps: Annotated[int, Option("--steps", "-n", help="How many steps.")],
    output: Annotated[Path, o.output("A .json file keeps all of the network.")],
) -> None:
    """Repeat a network with lags over time, with nodes x[0], x[1] and so on.

    \b
    Examples:
      pgm-bayes unroll network.json --steps 10 -o ten.json
      pgm-bayes query ten.json "pain[9]" --given "pain[0]=7"
    """
    from pgm_bayes.save_load import check_writable_format

    check_writable_format(output)
    check_not_input(output, model)
    pb.save(o.load_network(model).unroll(n_steps), output)


COMMANDS = (lagged, unroll)
