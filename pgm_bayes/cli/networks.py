"""The commands that ask, draw and convert networks."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pgm_bayes as pb
from pgm_bayes.cli import options as o
from pgm_bayes.cli import pictures
from pgm_bayes.cli.evidence import evidence as read_evidence
from pgm_bayes.cli.evidence import interventions
from pgm_bayes.cli.overwriting import check_not_input
from pgm_bayes.cli.printing import print_moments, print_table


def query(
    model: o.ModelFile,
    nodes: Annotated[
        list[str] | None, Argument(metavar="NODE", help="The default is each node in turn.")
    ] = None,
    target: Annotated[list[str] | None, o.target("The same as NODE.", "NODE")] = None,
    given: o.Given = None,
    do: o.Do = None,
    level: o.Level = None,
    most_probable: Annotated[
        bool, Option("--most-probable", help="Print the jointly most probable states.")
    ] = False,
    mean: Annotated[bool, Option("--mean", help="Print each named node's mean.")] = False,
    plan: Annotated[bool, Option("--plan", help="Print the cost, and not the answer.")] = False,
    method: Annotated[str, Option(help="exact, likelihood_weighting or gibbs.")] = "exact",
    n_samples: Annotated[int, Option(help="For a sampler.")] = 10_000,
    random_state: o.Seed = 0,
) -> None:
    """Ask a network for posteriors, given evidence.

    \b
    Examples:
      pgm-bayes query example:asia lung --given smoke=yes --given xray=yes
      pgm-bayes query example:asia smoke --do lung=yes
      pgm-bayes query alarm.bif --given BP=LOW,NORMAL --most-probable
    """
    import pandas as pd

    whole = o.load_network(model)
    values = interventions(do, whole.schema)
    network = whole.do(values) if values else whole
    evidence = read_evidence(given, network.schema)
    targets = [o.named("node", text, network.nodes) for text in [*(nodes or ()), *(target or ())]]
    method = method.replace("-", "_")
    if method != "exact" and (plan or most_probable or not targets):
        raise pb.PgmBayesError("A sampler answers only for the nodes that you name.")
    if mean:
        if plan or most_probable or level is not None or method != "exact" or not targets:
            raise pb.PgmBayesError("--mean takes the nodes that you name, and the exact method.")
        means = [(node, network.mean(node, evidence)) for node in targets]
        print_table(pd.DataFrame(means, columns=["node", "mean"]).set_index("node"), digits=6)
    elif level is not None:
        if plan or most_probable or method != "exact" or len(targets) != 1:
            raise pb.PgmBayesError("--level takes one node, and the exact method.")
        bounds = whole.credible_interval(
            targets[0], evidence, level=level, do=values, random_state=random_state
        )
        print_table(bounds, digits=6)
    elif plan:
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


def draw(
    model: o.ModelFile,
    output: Annotated[Path, o.output("A .png, .svg or .pdf file.")],
    given: o.Given = None,
    do: o.Do = None,
    level: o.Level = None,
    bars: Annotated[
        bool, Option("--bars", help="Show probabilities even with no evidence.")
    ] = False,
    against: Annotated[str | None, o.file("Mark differences from this graph.")] = None,
    blanket: Annotated[
        str | None, Option(metavar="NODE", help="Pick out its Markov blanket.")
    ] = None,
    cpdag: Annotated[bool, Option("--cpdag", help="Draw equivalence classes.")] = False,
    effects: Annotated[
        str | None, Option(metavar="NODE", help="Draw the effect of each of its parents.")
    ] = None,
    members: Annotated[str, Option(help="For a mixture: auto, each or frequency.")] = "auto",
    title: Annotated[str, Option(help="Text above the picture.")] = "",
    arc_labels: Annotated[
        bool, Option("--arc-labels", help="Write each arc's strength on it.")
    ] = False,
    name: pictures.Names = None,
    group: pictures.Groups = None,
    tiers: pictures.Tiers = None,
) -> None:
    """Draw a model, a network or a GraphML graph.

    \b
    Example:
      pgm-bayes draw example:asia --given smoke=yes -o asia.png
      pgm-bayes draw example:asia --name dysp=Dyspnoea --group Diseases=tub,lung,bronc -o asia.pdf
    """
    check_not_input(output, model, against)
    if effects is not None:
        if given or do or bars or against or blanket or cpdag or level is not None:
            raise pb.PgmBayesError("--effects is a picture of its own, and takes no other view.")
        network = o.load_network(model)
        pb.draw_effects(network, output, target=o.named("node", effects, network.nodes))
        return
    if do and level is not None:
        raise pb.PgmBayesError(
            "A network that --do has changed has no counts. query takes --do with --level."
        )
    source: Any = o.load_network(model) if do else o.load(model)
    if do:
        source, bars = source.do(interventions(do, source.schema)), True
    other = None if against is None else o.load(against)
    schema = o.schema_of(source)
    if schema is None and (given or bars):
        raise pb.PgmBayesError("A graph has no probabilities to show. Draw a network or a model.")
    evidence = read_evidence(given, schema) if given or bars else None
    node = None if blanket is None else o.named("node", blanket, schema or source)
    if cpdag:
        source = pb.cpdag(source)
        other = None if other is None else pb.cpdag(other)
    pb.draw(
        source,
        output,
        given=evidence,
        against=other,
        blanket=node,
        members=members,
        title=title,
        level=level,
        arc_labels=arc_labels,
        **pictures.appearance(name, group, tiers, source, other),
    )


def convert(
    model: o.ModelFile,
    destination: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Its suffix chooses the format.")
    ] = None,
    output: Annotated[Path | None, o.output("The same as FILE.")] = None,
    do: o.Do = None,
    cpt: Annotated[
        list[str] | None,
        o.repeated("Replace a table: a column for each parent and for each state.", "NODE=FILE"),
    ] = None,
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
    source = o.load_network(model) if do or cpt else o.load(model)
    for text in cpt or ():
        name, _, file = text.partition("=")
        check_not_input(path, file)
        node = o.named("node", name, source.nodes)
        source = source.with_cpt(node, _read_cpt(file, source, node))
    pb.save(source.do(interventions(do, source.schema)) if do else source, path)


def _read_cpt(file: str, network: "pb.Network", node: Any) -> Any:
    schema, present = network.schema, network.cpt(node)
    parents = [name for name in present.index.names if name is not None]
    table = pb.read_table(file, header=0, schema={name: schema[name] for name in parents})
    table.columns = [
        o.named("parent or state", str(name), [*parents, *present.columns])
        for name in table.columns
    ]
    if absent := [name for name in parents if name not in table]:
        raise pb.PgmBayesError(f"{file} lacks a column for the parent {absent[0]!r}.")
    return table.set_index(parents) if parents else table


COMMANDS = (query, draw, pictures.arcs, convert)
