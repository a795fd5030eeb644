"""Options that several commands share, and what they stand for."""

from collections.abc import Collection, Hashable, Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pgm_bayes as pb
from pgm_bayes.errors import not_found

EXAMPLE = "example:"
MODELS = {
    "naive": "NaiveBayes",
    "spode": "SPODE",
    "tan": "TAN",
    "aode": "AODE",
    "network": "NetworkClassifier",
}
_ALIASES = {"nb": "naive", "naive_bayes": "naive", "naivebayes": "naive", "learned": "network"}

TableFile = Annotated[
    str,
    Argument(metavar="FILE", help="A table, - for standard input, or example:wine and the like."),
]
ModelFile = Annotated[
    str, Argument(metavar="MODEL", help="A model or network file, or example:asia.")
]
Target = Annotated[str, Option("--target", "-t", metavar="COLUMN", help="The class column.")]
Model = Annotated[str, Option("--model", "-m", metavar="NAME", help=f"One of {', '.join(MODELS)}.")]
Alpha = Annotated[float, Option(help="Added to every count.")]
Numeric = Annotated[str | None, Option(metavar="HOW", help="Read numbers as bins or gaussian.")]
Missing = Annotated[str | None, Option(metavar="HOW", help="In training: available, em or state.")]
Categorical = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Read as labels. May be repeated.")
]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave out. May be repeated.")]
Seed = Annotated[int, Option("--random-state", "--seed", help="The seed.")]
Jobs = Annotated[int | None, Option("--n-jobs", "-j", help="Threads. The default is every core.")]
Given = Annotated[
    list[str] | None,
    Option(
        "--given", "-g", metavar="NODE=VALUE", help="Evidence; A=x,y means x or y. May be repeated."
    ),
]


def read(file: str, **options: Any) -> Any:
    """A table from a file or from the built-in examples."""
    if file.startswith(EXAMPLE) and not Path(file).exists():
        return pb.examples.TABLES[
            named("example table", file.removeprefix(EXAMPLE), pb.examples.TABLES)
        ]()
    return pb.read_table(
        file, **{key: value for key, value in options.items() if value is not None}
    )


def load(file: str) -> Any:
    """A model from a file, or the built-in network."""
    return pb.examples.asia() if file == f"{EXAMPLE}asia" else pb.load(file)


def named(what: str, text: str, labels: Iterable[Hashable], where: str = "") -> Any:
    """The label that some typed text stands for."""
    labels = list(labels)
    for label in sorted(labels, key=lambda label: not isinstance(label, str)):
        if str(label) == text:
            return label
    raise not_found(what, text, labels, where)


def columns(texts: list[str] | None, known: Collection[Hashable]) -> list[Hashable]:
    """The columns that a repeated or comma-separated option names."""
    whole = set(map(str, known))
    parts = [
        part for text in texts or () for part in ([text] if text in whole else text.split(","))
    ]
    return [named("column", part if part in whole else part.strip(), known) for part in parts]


def arcs(texts: list[str] | None, known: Collection[Hashable]) -> list[tuple[Hashable, ...]]:
    """The arcs that PARENT->CHILD texts name."""
    found = []
    for text in texts or ():
        ends = [end.strip() for end in text.split("->" if "->" in text else ",")]
        if len(ends) != 2:
            raise pb.PgmBayesError(
                f'An arc is written "PARENT->CHILD", in quotes, unlike {text!r}.'
            )
        found.append(tuple(named("column", end, known) for end in ends))
    return found


def split(data: Any, target: str) -> tuple[Any, Any]:
    """The attributes and the class."""
    name = named("column", target, data.columns)
    return data.drop(columns=[name]), data[name]


def model_name(text: str, known: Collection[str] = MODELS) -> str:
    """The name of a classifier, as the commands spell it."""
    text = text.strip().lower().replace("-", "_")
    return str(named("model", _ALIASES.get(text, text), known))


def classifier(
    name: str, X: Any, categorical: list[str] | None, ignore: list[str] | None, **options: Any
) -> Any:
    """A classifier with the options that were given."""
    options |= {
        "categorical": columns(categorical, X.columns) or None,
        "ignore": columns(ignore, X.columns) or None,
    }
    kind = getattr(pb, MODELS[model_name(name)])
    return kind(**{key: value for key, value in options.items() if value is not None})


def evidence(texts: list[str] | None, schema: Any) -> dict[Hashable, Any]:
    """Evidence from NODE=VALUE texts. Either side may itself hold an equals sign."""
    given, nodes = {}, set(map(str, schema))
    for text in texts or ():
        cuts = [at for at, char in enumerate(text) if char == "="]
        if not cuts:
            raise pb.PgmBayesError(f"Evidence is written NODE=VALUE, unlike {text!r}.")
        cut = next((at for at in cuts if text[:at] in nodes), cuts[0])
        column, value = schema[named("node", text[:cut], schema)], text[cut + 1 :]
        if column.name in given:
            raise pb.PgmBayesError(
                f"{column.name!r} is given twice. For either of two states, write A=x,y."
            )
        state = column.label_for(value)
        several = "," in value and column.discrete and column.code(state) is None
        given[column.name] = (
            {column.label_for(part.strip()) for part in value.split(",")} if several else state
        )
    return given
