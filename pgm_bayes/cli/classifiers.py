"""The commands that work with classifiers."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import pgm_bayes as pb
from pgm_bayes.cli import options as o
from pgm_bayes.cli.printing import print_table


def compare(
    file: o.TableFile,
    target: o.Target,
    output: Annotated[Path | None, Option("--output", "-o", metavar="DIR")] = None,
    folds: int = 5,
) -> None:
    """Cross-validate classifiers on a table."""
    X, y = o.split(o.read(file), target)
    models = {name: o.classifier(name, X, None, None).fit(X, y) for name in o.MODELS}
    print_table(models["tan"].schema_.summary(), "How each column was read")
    print_table(pb.compare(models, (X, y), folds).summary().droplevel(0))
    for name, model in models.items() if output else ():
        pb.draw(model, f"{output}/{name}.png")
        pb.save(model, f"{output}/{name}.graphml")


def check(
    file: o.TableFile,
    target: o.Target,
    model: o.Model = "tan",
    alpha: o.Alpha = 1.0,
    numeric: o.Numeric = None,
    missing: o.Missing = None,
    categorical: o.Categorical = None,
    ignore: o.Ignore = None,
) -> None:
    """Fit a classifier, have pgmpy refit its graph, and compare the two.

    \b
    Example:
      pgm-bayes check titanic.csv --target Survived --model aode
    """
    data = o.read(file)
    X, y = o.split(data, target)
    chosen = o.classifier(
        model, X, categorical, ignore, alpha=alpha, numeric=numeric, missing=missing
    )
    report = pb.cross_check(chosen.fit(X, y), data)
    print(report)
    raise typer.Exit(0 if report.agrees else 1)


COMMANDS = (compare, check)
