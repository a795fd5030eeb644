"""The commands that work with networks and graphs."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pgm_bayes as pb
from pgm_bayes.cli import options as o
from pgm_bayes.cli.bins import parsed_bins
from pgm_bayes.cli.overwriting import check_not_input
from pgm_bayes.cli.printing import print_moments, print_table

_PICTURES = ("png", "svg", "pdf")
_LEARNED = (
    "A graph (.graphml, .dot), a picture (.png, .svg, .pdf) or a fitted network (.json, .bif, ...)."
)


def query(
    model: o.ModelFile,
    nodes: Annotated[
        list[str] | None, Argument(metavar="NODE", help="The default is each node in turn.")
    ] = None,
    target: Annotated[list[str] | None, o.target("The same as NODE.", "NODE")] = None,
    given: o.Given = None,
    most_probable: Annotated[
        bool, Option("--most-probable", help="Print the jointly most probable states.")
    ] = False,
    plan: Annotated[bool, Option("--plan", help="Print the cost, and not the answer.")] = False,
    method: Annotated[str, Option(help="exact, likelihood_weighting or gibbs.")] = "exact",
    n_samples: Annotated[int, Option(help="For a sampler.")] = 10_000,
    random_state: o.Seed = 0,
) -> None:
    """Ask a network for posteriors, given evidence.

    \b
    Examples:
      pgm-bayes query example:asia lung --given smoke=yes --given xray=yes
      pgm-bayes query alarm.bif --given BP=LOW,NORMAL --most-probable
    """
    import pandas as pd

    from pgm_bayes.io.formats.exportable import networks_of

    network, *others = networks_of(o.load(model))
    if others:
        raise pb.PgmBayesError(
            "A mixture is no single network. pgm-bayes explain gives its class's posterior."
        )
    evidence = o.evidence(given, network.schema)
    targets = [o.named("node", text, network.nodes) for text in [*(nodes or ()), *(target or ())]]
    method = method.replace("-", "_")
    if method != "exact" and (plan or most_probable or not targets):
        raise pb.PgmBayesError("A sampler answers only for the nodes that you name.")
    if plan:
        cost = network.plan(targets or None, evidence)
        print(f"width {cost['width']}, {cost['memory']:,} bytes, {cost['products']:,} products")
    elif most_probable:
        states = network.most_probable(evidence).items()
        rows = [
            (node, _written(network.schema[node], state))
            for node, state in states
            if node in targets or not targets
        ]
        print_table(pd.DataFrame(rows, columns=["node", "state"]).set_index("node"))
    elif targets:
        answer = network.query(
            targets, evidence, method=method, n_samples=n_samples, random_state=random_state
        )
        if network.schema[targets[0]].discrete:
            table = answer.to_frame()
            if answer.attrs:
                table["standard_error"] = list(answer.attrs["standard_error"].values())
            print_table(table, digits=6)
        else:
            print_moments({targets[0]: answer}, network.schema)
        if answer.attrs:
            print(f"Effective sample size: {answer.attrs['effective_sample_size']:,.0f}")
    else:
        _print_marginals(network, evidence)


def _written(column: Any, value: Any) -> str:
    """A state, or a continuous node's value in its column's own type."""
    if column.discrete:
        return str(value)
    return str(column.raw([value])[0]) if column.unit else f"{value:.10g}"


def _print_marginals(network: "pb.Network", evidence: dict[Any, Any]) -> None:
    import pandas as pd

    schema = network.schema
    marginals = network.marginals(evidence)
    moments = {node: marginals.pop(node) for node in network.nodes if not schema[node].discrete}
    if marginals:
        cells = [(node, *pair) for node, each in marginals.items() for pair in each.items()]
        table = pd.DataFrame(cells, columns=["node", "state", "probability"], dtype=object)
        print_table(table.set_index("node").astype({"state": str, "probability": float}), digits=6)
    if moments:
        print(end="\n" if marginals else "")
        print_moments(moments, schema)
    measure = "density" if moments.keys() & evidence.keys() else "P"
    print(f"{measure}(evidence) = {network.probability(evidence):.6g}")


@o.shared(reading=o.reading)
def learn(
    file: o.TableFile,
    reading: dict[str, Any],
    output: Annotated[Path | None, o.output(_LEARNED)] = None,
    method: Annotated[str, Option(help="auto, hill_climb, tabu, order or exact.")] = "auto",
    criterion: Annotated[str, Option(help="bic, ebic, aic, loglik, bdeu or k2.")] = "bic",
    ess: Annotated[float, Option(help="BDeu's equivalent sample size.")] = 1.0,
    required: Annotated[list[str] | None, o.repeated("An arc to keep.", "A->B")] = None,
    forbidden: Annotated[list[str] | None, o.repeated("An arc to bar.", "A->B")] = None,
    tiers: Annotated[
        list[str] | None, Option(metavar="A,B", help="A tier; repeat it, earliest first.")
    ] = None,
    max_parents: Annotated[int | None, Option(help="For any one node.")] = None,
    start: Annotated[str | None, o.file("A graph or network to start from.")] = None,
    missing: Annotated[str, o.how("em, state or drop.")] = "em",
    n_restarts: Annotated[int, Option(help="Further hill climbs.")] = 0,
    effort: Annotated[float, Option(help="Multiplies the steps of tabu and order search.")] = 1.0,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Then take the best so far.")
    ] = None,
    numeric: Annotated[str | None, o.how("Read numbers as bins or linear.")] = None,
    bins: o.Bins = None,
    categorical: o.Categorical = None,
    ignore: o.Ignore = None,
    random_state: o.Seed = 0,
    n_jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Learn a network's structure from a table.

    \b
    Examples:
      pgm-bayes learn data.csv -o graph.graphml
      pgm-bayes learn data.csv --required "smoke->lung" --max-parents 3 -o graph.png
      pgm-bayes learn data.csv --numeric linear --criterion ebic -o network.json
    """
    import pandas as pd

    from pgm_bayes.io.sources import suffix_of
    from pgm_bayes.save_load import check_writable_format

    if output is not None and suffix_of(output) not in _PICTURES:
        check_writable_format(output)
    check_not_input(output, file, start)
    with o.table_of_any_size(file, reading, scheduler, n_jobs) as data:
        names = data.columns.tolist()
        forced = o.columns(categorical, names)
        rules = parsed_bins(bins, names)
        graph = pb.learn_structure(
            data,
            method.replace("-", "_"),
            criterion=criterion,
            ess=ess,
            required=o.arcs(required, names),
            forbidden=o.arcs(forbidden, names),
            tiers=[o.columns([text], names) for text in tiers or ()],
            max_parents=max_parents,
            start=None if start is None else o.load(start),
            missing=missing,
            n_restarts=n_restarts,
            effort=effort,
            time_limit=time_limit,
            numeric=numeric,
            bins=rules,
            categorical=forced,
            ignore=o.columns(ignore, names),
            random_state=random_state,
            n_jobs=n_jobs,
        )
        result = graph
        if output is not None and suffix_of(output) not in (*_PICTURES, "graphml", "dot", "gv"):
            handling = "available" if missing == "drop" else missing
            result = pb.fit_network(
                graph, data, missing=handling, bins=rules, categorical=forced, n_jobs=n_jobs
            )
    arcs = pd.DataFrame(list(graph.edges(data="strength")), columns=["parent", "child", "strength"])
    title = f"{len(graph):,} nodes, {len(arcs):,} arcs, {criterion} {graph.graph['score']:.3f}"
    strongest = arcs.sort_values("strength", ascending=False)
    print_table(strongest.set_index(["parent", "child"]), title, 2)
    if output is not None:
        (pb.draw if suffix_of(output) in _PICTURES else pb.save)(result, output)


def draw(
    model: o.ModelFile,
    output: Annotated[Path, o.output("A .png, .svg or .pdf file.")],
    given: o.Given = None,
    bars: Annotated[
        bool, Option("--bars", help="Show probabilities even with no evidence.")
    ] = False,
    against: Annotated[str | None, o.file("Mark differences from this graph.")] = None,
    blanket: Annotated[
        str | None, Option(metavar="NODE", help="Pick out its Markov blanket.")
    ] = None,
    cpdag: Annotated[bool, Option("--cpdag", help="Draw equivalence classes.")] = False,
    members: Annotated[str, Option(help="For a mixture: auto, each or frequency.")] = "auto",
    title: Annotated[str, Option(help="Text above the picture.")] = "",
) -> None:
    """Draw a model, a network or a GraphML graph.

    \b
    Example:
      pgm-bayes draw example:asia --given smoke=yes -o asia.png
    """
    check_not_input(output, model, against)
    source = o.load(model)
    other = None if against is None else o.load(against)
    schema = o.schema_of(source)
    if schema is None and (given or bars):
        raise pb.PgmBayesError("A graph has no probabilities to show. Draw a network or a model.")
    evidence = o.evidence(given, schema) if given or bars else None
    node = None if blanket is None else o.named("node", blanket, schema or source)
    if cpdag:
        source = pb.cpdag(source)
        other = None if other is None else pb.cpdag(other)
    pb.draw(
        source, output, given=evidence, against=other, blanket=node, members=members, title=title
    )


def convert(
    model: o.ModelFile,
    destination: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Its suffix chooses the format.")
    ] = None,
    output: Annotated[Path | None, o.output("The same as FILE.")] = None,
) -> None:
    """Rewrite a model as .json, .bif, .xml, .net, .xdsl, .graphml or .dot.

    \b
    Example:
      pgm-bayes convert alarm.bif.gz alarm.xdsl
    """
    path = destination or output
    if path is None or (destination and output):
        raise pb.PgmBayesError("Name one file to write.")
    check_not_input(path, model)
    pb.save(o.load(model), path)


COMMANDS = (learn, query, draw, convert)
