"""The commands that work with networks and graphs."""

from typing import Annotated

from typer import Argument, Option

import pgm_bayes as pb
from pgm_bayes.cli import options as o
from pgm_bayes.cli.printing import print_table


def query(
    model: o.ModelFile,
    nodes: Annotated[
        list[str] | None, Argument(metavar="[NODE]...", help="The default is each node in turn.")
    ] = None,
    target: Annotated[
        list[str] | None, Option("--target", "-t", metavar="NODE", help="The same as NODE.")
    ] = None,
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

    from pgm_bayes.io.plain import single_network

    network = single_network(o.load(model), "A query")
    evidence = o.evidence(given, network.schema)
    targets = [o.named("node", text, network.nodes) for text in [*(nodes or ()), *(target or ())]]
    method = method.replace("-", "_")
    if method != "exact" and (plan or most_probable or not targets):
        raise pb.PgmBayesError("A sampler answers only for the nodes that you name.")
    if plan:
        cost = network.plan(targets or None, evidence)
        print(f"width {cost['width']}, {cost['memory']:,} bytes, {cost['products']:,} products")
    elif most_probable:
        states = network.most_probable(evidence)
        rows = [
            (node, str(state)) for node, state in states.items() if node in targets or not targets
        ]
        print_table(pd.DataFrame(rows, columns=["node", "state"]).set_index("node"))
    elif targets:
        answer = network.query(
            targets, evidence, method=method, n_samples=n_samples, random_state=random_state
        )
        table = answer.to_frame()
        if answer.attrs:
            table["standard_error"] = list(answer.attrs["standard_error"].values())
        print_table(table, digits=6)
        if answer.attrs:
            print(f"Effective sample size: {answer.attrs['effective_sample_size']:,.0f}")
    else:
        rows = [
            (node, *pair)
            for node, each in network.marginals(evidence).items()
            for pair in each.items()
        ]
        table = pd.DataFrame(rows, columns=["node", "state", "probability"], dtype=object).astype(
            {"probability": float}
        )
        print_table(table.set_index("node").astype({"state": str}), digits=6)
        print(f"P(evidence) = {network.probability(evidence):.6g}")


COMMANDS = (query,)
