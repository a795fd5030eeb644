"""The options that make a picture or a table of arcs fit for a paper, and the command for that table."""

from collections.abc import Collection, Hashable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import pgm_bayes as pb
from pgm_bayes.cli import options as o
from pgm_bayes.cli.overwriting import check_not_input

TABLE_FORMS = {"md": "markdown", "tex": "latex", "csv": "csv"}

Names = Annotated[list[str] | None, o.repeated("The name to show for a node.", "NODE=TEXT")]
Groups = Annotated[list[str] | None, o.repeated("Colour these nodes alike.", "GROUP=A,B")]
Tiers = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="A rank; repeat it, earliest first. ... is all other nodes."),
]


def arcs(
    model: o.ModelFile,
    output: Annotated[Path | None, o.output("A .md, .tex or .csv file.")] = None,
    name: Names = None,
    cpdag: Annotated[bool, Option("--cpdag", help="List the equivalence class.")] = False,
    digits: Annotated[int, Option(help="The decimals of each figure.")] = 2,
) -> None:
    """List the arcs of a model or a graph, with one row for each pair of nodes.

    \b
    Example:
      pgm-bayes arcs example:asia --name dysp=Dyspnoea -o arcs.tex
    """
    check_not_input(output, model)
    source = pb.cpdag(o.load(model)) if cpdag else o.load(model)
    names = appearance(name, None, None, source)["names"]
    if output is None:
        print(pb.arc_table(source, "markdown", names=names, digits=digits), end="")
    else:
        write_arc_table(source, output, names=names, digits=digits)


def write_arc_table(source: Any, output: Path, **options: Any) -> None:
    """Write `arc_table` in the form that the suffix names."""
    from pgm_bayes.runtime.atomic_write import write_whole

    if (form := TABLE_FORMS.get(output.suffix.lower()[1:])) is None:
        raise pb.PgmBayesError(
            f"A table of arcs ends in .md, .tex or .csv, unlike {output.name!r}."
        )
    write_whole(output, str(pb.arc_table(source, form, **options)).encode())


def appearance(
    names: list[str] | None, groups: list[str] | None, tiers: list[str] | None, *sources: Any
) -> dict[str, Any]:
    """`draw`'s names, groups and tiers, from their flags."""
    nodes = dict.fromkeys(
        node for source in sources for node in o.schema_of(source) or source or ()
    )
    members: dict[str, list[Hashable]] = {}
    for text in groups or ():
        group, _, listed = text.partition("=")
        if not listed:
            raise pb.PgmBayesError(f"--group takes GROUP=A,B, not {text!r}.")
        members.setdefault(group, []).extend(o.columns([listed], nodes))
    return {
        "names": dict(_renaming(text, nodes) for text in names or ()) or None,
        "groups": members or None,
        "tiers": [... if text == "..." else o.columns([text], nodes) for text in tiers or ()]
        or None,
    }


def _renaming(text: str, nodes: Collection[Hashable]) -> tuple[Hashable, str]:
    """Either side may hold an equals sign, so the node is the longest that fits."""
    if "=" not in text:
        raise pb.PgmBayesError(f"--name takes NODE=TEXT, not {text!r}.")
    fitting = [str(node) for node in nodes if text.startswith(f"{node}=")]
    typed = max(fitting, key=len, default=text.partition("=")[0])
    return o.named("node", typed, nodes), text[len(typed) + 1 :]
