"""The options that the commands for structures share, and what they stand for."""

from collections.abc import Collection, Hashable
from typing import Annotated, Any

from typer import Option

import pgm_bayes as pb
from pgm_bayes.cli import options as o
from pgm_bayes.cli.bins import parsed_bins

Method = Annotated[str, Option(help="auto, hill_climb, tabu, order, exact, pc or mmhc.")]
Intervened = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="A column that names the nodes set in each row, as A;B. It is no node. '' is none.",
    ),
]


def searching(
    criterion: Annotated[
        str | None,
        Option(help="bic (or mdl), ebic, aic, loglik, bdeu or k2. The default suits the table."),
    ] = None,
    ess: Annotated[
        float | None, Option(help="BDeu's equivalent sample size. The default is 1.")
    ] = None,
    required: Annotated[list[str] | None, o.repeated("An arc to keep.", "A->B")] = None,
    forbidden: Annotated[list[str] | None, o.repeated("An arc to bar.", "A->B")] = None,
    tiers: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="A tier; repeat it, earliest first. ... is all other columns."),
    ] = None,
    max_parents: Annotated[int | None, Option(help="For any one node.")] = None,
    start: Annotated[
        str | None,
        o.file("A graph or network to start from, with the options that it was learned with."),
    ] = None,
    missing: Annotated[str | None, o.how("em (the default), state or drop.")] = None,
    intervened: Intervened = None,
    significance: Annotated[
        float | None, Option(help="For pc and mmhc. The default is 0.05.")
    ] = None,
    max_given: Annotated[
        int | None, Option(help="For pc and mmhc: the most columns a test is given.")
    ] = None,
    n_restarts: Annotated[int, Option(help="Further hill climbs.")] = 0,
    effort: Annotated[float, Option(help="Multiplies the steps of tabu and order search.")] = 1.0,
    random_state: o.Seed = 0,
) -> None:
    """The options of a search."""


def column_options(
    numeric: Annotated[str | None, o.how("Score numbers as additive, bins or linear.")] = None,
    bins: o.Bins = None,
    categorical: o.Categorical = None,
    continuous: o.Continuous = None,
    ignore: o.Ignore = None,
) -> None:
    """The options that say how columns are read."""


def column_arguments(options: dict[str, Any], names: Collection[Hashable]) -> dict[str, Any]:
    """`column_options`, as Python takes them."""
    found = {
        key: o.columns(options[key], names)
        for key in ("categorical", "continuous", "ignore")
        if key in options
    }
    return options | found | {"bins": parsed_bins(options.get("bins"), names)}


def search_arguments(
    data: Any, searching: dict[str, Any], columns: dict[str, Any], hidden: Collection[Hashable]
) -> tuple[Any, dict[str, Any]]:
    """The table of nodes, and both groups of options as Python takes them."""
    options = dict(searching)
    if "intervened" in options:
        data, options["intervened"] = interventions(data, options["intervened"])
    names = [*data.columns.tolist(), *hidden]
    for key in ("required", "forbidden"):
        if key in options:
            options[key] = o.arcs(options[key], names)
    if "tiers" in options:
        options["tiers"] = [
            ... if text == "..." else o.columns([text], names) for text in options["tiers"]
        ]
    if "start" in options:
        options["start"] = o.load(options["start"])
    return data, options | column_arguments(columns, data.columns.tolist())


def hidden_nodes(texts: list[str] | None) -> dict[Hashable, Any]:
    """`hidden=`, from NODE=STATES texts."""
    found: dict[Hashable, Any] = {}
    for text in texts or ():
        node, _, states = text.rpartition("=")
        if not node or not (states.isdecimal() or states == "auto"):
            raise pb.PgmBayesError(f"--hidden is written NODE=3 or NODE=auto, unlike {text!r}.")
        found[node] = states if states == "auto" else int(states)
    return found


def interventions(data: Any, text: str | None) -> tuple[Any, dict[Hashable, Any] | None]:
    """The table without the column that names the nodes set in each row, and `intervened=`."""
    import pandas as pd

    from pgm_bayes.data.tables.frames import needs_memory

    if not text:
        return data, None if text is None else {}
    if not isinstance(data, pd.DataFrame):
        raise needs_memory("--intervened")
    name = o.named("column", text, data.columns)
    cells, data = data[name], data.drop(columns=[name])
    found: dict[Hashable, Any] = {}
    for cell in cells.dropna().unique():
        for part in filter(None, map(str.strip, str(cell).split(";"))):
            node = o.named("column", part, data.columns, f", named in the column {text!r}")
            found[node] = found.get(node, False) | cells.isin([cell]).to_numpy()
    return data, found
