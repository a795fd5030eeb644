"""The commands for the effect of a treatment."""

import itertools
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pgm_bayes as pb
from pgm_bayes.cli import options as o
from pgm_bayes.cli import search_options as s
from pgm_bayes.cli.overwriting import check_not_input
from pgm_bayes.cli.printing import harmless

Graph = Annotated[
    str,
    Argument(metavar="GRAPH", help='A graph or a network file; or arcs, as "a->b,b->c".'),
]
Treatment = Annotated[str, Argument(metavar="TREATMENT", help="The node that is set.")]
Outcome = Annotated[str, Argument(metavar="OUTCOME", help="The node that may change.")]
Hidden = Annotated[list[str] | None, o.repeated("Was not measured.", "NODE")]


@o.shared(reading=o.reading)
def effect(
    graph: Graph,
    file: o.TableFile,
    treatment: Treatment,
    outcome: Outcome,
    reading: dict[str, Any],
    values: Annotated[
        tuple[str, str] | None,
        Option(metavar="FROM TO", help="The reference, and the treatment to compare with it."),
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="LABEL", help="The outcome whose risk is wanted.")
    ] = None,
    level: Annotated[float, Option(help="Of the confidence interval.")] = 0.95,
    hidden: Hidden = None,
    sample_weight: Annotated[str | None, Option(metavar="COLUMN", help="The weights.")] = None,
    frequency_weights: Annotated[
        bool | None,
        Option("--frequency-weights/--sampling-weights", help="Whether the weights count cases."),
    ] = None,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Rows with one value here are not independent.")
    ] = None,
    intervened: s.Intervened = None,
    categorical: o.Categorical = None,
    continuous: o.Continuous = None,
    output: Annotated[Path | None, o.output("The marked graph: .png, .svg or .pdf.")] = None,
    chart: Annotated[Path | None, Option(metavar="FILE", help="The estimate as a picture.")] = None,
    random_state: o.Seed = 0,
) -> None:
    """Estimate the effect of a treatment on an outcome, with an interval.

    \b
    Example:
      pgm-bayes effect "age->quit,age->death,quit->death" study.csv quit death
    """
    from pgm_bayes.plotting.figures import format_of

    for picture in filter(None, (output, chart)):
        format_of(picture)
        check_not_input(picture, graph, file)
    dag = _graph(graph)
    data = o.read(file, reading)
    data, flags = s.interventions(data, intervened)

    def column(text: str | None) -> Any:
        return None if text is None else o.named("column", text, data.columns)

    result = pb.causal_effect(
        dag,
        data,
        o.named("node", treatment, dag),
        o.named("node", outcome, dag),
        values,
        positive=positive,
        level=level,
        hidden=o.columns(hidden, dag),
        sample_weight=None if sample_weight is None else data[column(sample_weight)],
        frequency_weights=frequency_weights,
        groups=column(groups),
        intervened=flags,
        categorical=o.columns(categorical, data.columns) or None,
        continuous=o.columns(continuous, data.columns) or None,
        random_state=random_state,
    )
    print("\n".join(map(harmless, repr(result).split("\n"))))
    if output is not None:
        pb.draw(result, output)
    if chart is not None:
        pb.draw_estimate(result, chart)


def adjustment_sets(
    graph: Graph,
    treatment: Treatment,
    outcome: Outcome,
    hidden: Hidden = None,
    max_sets: Annotated[int, Option(help="The most sets to list.")] = 1000,
) -> None:
    """List what to adjust for, one set to a line: the efficient set, and then the minimal ones.

    \b
    Example:
      pgm-bayes adjustment-sets example:asia lung dysp
    """
    from pgm_bayes.causal.adjustment import BackDoors

    dag = _graph(graph)
    question = o.named("node", treatment, dag), o.named("node", outcome, dag)
    unmeasured = o.columns(hidden, dag)
    sets = pb.adjustment_sets(dag, *question, hidden=unmeasured, max_sets=max_sets)
    if not sets:
        path = BackDoors(dag, *question, unmeasured).open_path()
        raise pb.PgmBayesError(f"No set will do: the path {path} stays open.")
    for nodes in sets:
        print(harmless(", ".join(str(node) for node in dag if node in nodes) or "(nothing)"))


def _graph(text: str) -> Any:
    """A graph from a file, or from arcs as they are typed."""
    from pgm_bayes.structures.dags import as_graph

    if "->" not in text:
        return as_graph(o.load(text))
    arcs: list[tuple[str, str]] = []
    for chain in text.replace(";", ",").split(","):
        nodes = [node.strip() for node in chain.split("->")]
        if len(nodes) < 2 or not all(nodes):
            raise pb.PgmBayesError(f'An arc is written "PARENT->CHILD", unlike {chain!r}.')
        arcs += itertools.pairwise(nodes)
    return as_graph(arcs)


COMMANDS = (effect, adjustment_sets)
