"""The command that compares classifiers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import pgm_bayes as pb
from pgm_bayes.cli import options as o
from pgm_bayes.cli.overwriting import check_not_input
from pgm_bayes.cli.printing import harmless, print_schema, print_table, remark
from pgm_bayes.experiments.names import BASELINES

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_MODELS = "naive,spode,tan,aode,network"
_RESULT_FILES = (
    "settings.json",
    "folds.csv",
    "summary.csv",
    "accuracy.md",
    "accuracy.tex",
    "critical_difference.png",
    "report.html",
)


@o.shared(fitting=o.fitting, reading=o.reading)
def compare(
    files: Annotated[
        list[str], Argument(metavar="FILE", help="Tables, or example:wine and the like.")
    ],
    fitting: dict[str, Any],
    reading: dict[str, Any],
    target: Annotated[str | None, o.target("The class. The default is the last column.")] = None,
    output: Annotated[
        Path | None, o.output("For graphs and results. A stopped run resumes from it.", "DIR")
    ] = None,
    models: Annotated[
        list[str] | None,
        Option(
            "--models",
            "--model",
            "-m",
            metavar="A,B",
            help=f"The default is {DEFAULT_MODELS}; there are also kdb, ensemble, auto, "
            f"{', '.join(BASELINES)}.",
        ),
    ] = None,
    criterion: o.Criterion = None,
    folds: Annotated[int, Option(help="Stratified folds.")] = 5,
    repeats: Annotated[int, Option(help="Times to repeat the folds.")] = 1,
    groups: o.Groups = None,
    metrics: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Such as recall,f1,average_precision. The first decides who is best.",
        ),
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class that recall is of.")
    ] = None,
    costs: Annotated[
        list[str] | None,
        o.repeated("The loss of one kind of error; others cost 1.", "TRUE->PREDICTED=LOSS"),
    ] = None,
    reuse: Annotated[bool, Option(help="Reuse the folds that DIR holds from the same run.")] = True,
    random_state: o.Seed = 0,
    n_jobs: Annotated[
        int, Option("--n-jobs", "-j", help="Processes that run folds side by side.")
    ] = 1,
) -> None:
    """Cross-validate classifiers on one table or on many.

    \b
    Examples:
      pgm-bayes compare titanic.csv --target Survived -o results
      pgm-bayes compare data/*.arff --models tan,aode --repeats 3
    """
    from pgm_bayes.experiments.verdict import verdict

    known = [*o.MODELS, *BASELINES]
    # In "--models naive tan", the shell makes the second name look like a table.
    strays = [
        file for file in files if models and file.lower() in known and not Path(file).exists()
    ]
    files = [file for file in files if file not in strays]
    if not files:
        raise pb.PgmBayesError("Name a table to compare on.")
    names = [
        o.model_name(text, known)
        for text in ",".join([*(models or [DEFAULT_MODELS]), *strays]).split(",")
    ]
    if output is not None:
        pictures = [f"{name}.{suffix}" for name in names for suffix in ("graphml", "png")]
        for written in (*_RESULT_FILES, *pictures):
            check_not_input(output / written, *files)
    datasets = {}
    for file, label in zip(files, _labels(files)):
        data = o.read(file, reading)
        datasets[label] = o.split(data, str(data.columns[-1]) if target is None else target)
    X, y = next(iter(datasets.values()))
    group = groups and o.named("column", groups, X.columns)
    X, classes = X.drop(columns=[group] if groups else []), o.classes_in(y)
    if target is None and len(datasets) == 1:
        remark("note", f"The class is the last column, {y.name!r}. --target names another.")
    chosen: dict[str, Any] = {
        name: name if name in BASELINES else o.classifier(name, X, y, fitting) for name in names
    }
    searching = [model for model in chosen.values() if hasattr(model, "criterion")]
    if criterion is not None and not searching:
        raise pb.PgmBayesError("None of these models takes --criterion.")
    if criterion:
        for model in searching:
            model.set_params(criterion=criterion)
    if len(datasets) == 1:
        _describe(chosen, X, y, output)
    result = pb.compare(
        chosen,
        datasets,
        folds,
        repeats=repeats,
        groups=group,
        metrics=metrics
        and [name.strip().replace("-", "_") for name in ",".join(metrics).split(",")],
        positive=positive and o.named("class", positive, classes, ", named in --positive"),
        costs=costs and dict(_cost(text, classes) for text in costs),
        reuse=reuse,
        random_state=random_state,
        n_jobs=n_jobs,
        output=output,
    )
    summary = result.summary()
    title = f"\n{folds}-fold cross-validation" + (f", {repeats} repeats" if repeats > 1 else "")
    print_table(summary.droplevel("dataset") if len(datasets) == 1 else summary, title)
    if result["error"].all():
        raise pb.PgmBayesError("Every model failed.")
    if len(datasets) > 1:
        means = summary.groupby("model", sort=False).agg(lambda scores: scores.mean(skipna=False))
        print_table(means, "\nMeans over the data sets")
        if len(chosen) > 1 and len(result.table().dropna()) > 1:
            title = f"\nAccuracy, pair by pair (Friedman's p = {result.friedman()['p']:.2g})"
            print_table(result.wilcoxon(), title)
            if output is not None:
                pb.draw_critical_difference(result, output / "critical_difference.png")
    print(f"\n{harmless(' '.join(verdict(result)))}")
    if output is not None:
        print(f"The report is {harmless(str(output / 'report.html'))}")


def _cost(text: str, classes: list[Any]) -> tuple[tuple[Any, ...], float]:
    pair, _, loss = text.rpartition("=")
    names = pair.split("->" if "->" in pair else ",")
    if len(names) != 2:
        raise pb.PgmBayesError(
            f'A cost is written "TRUE->PREDICTED=LOSS", in quotes, unlike {text!r}.'
        )
    return tuple(
        o.named("class", name.strip(), classes, ", named in --costs") for name in names
    ), o.number(loss, "--costs")


def _labels(files: list[str]) -> list[str]:
    stems = [Path(file.removesuffix(".gz")).stem.removeprefix(o.EXAMPLE) for file in files]
    return stems if len(set(stems)) == len(stems) else files


def _describe(
    models: dict[str, Any], X: "pd.DataFrame", y: "pd.Series", output: Path | None
) -> None:
    """Fit on all the rows, to show the columns and draw the graphs. This also warms the kernels."""
    from sklearn.base import clone

    fitted, errors = {}, []
    for name, model in models.items():
        try:
            if isinstance(model, pb.BayesClassifier):
                fitted[name] = clone(model).fit(X, y)
        except pb.PgmBayesError as error:
            errors.append(error)
    for model in fitted.values():
        model.predict_proba(X.head(2))
    if len(errors) == len(models):
        raise errors[0]
    schemas = [model.schema_ for model in fitted.values()]
    binned = [schema for schema in schemas if any(c.kind == "bins" for c in schema.used)]
    if schemas:
        print_schema((binned or schemas)[0])
    if (
        binned
        and "naive" in fitted
        and any(c.kind == "gaussian" for c in fitted["naive"].schema_.used)
    ):
        print("Bins are learned afresh in each fold; naive takes those columns as Gaussian.")
    if output is not None:
        for name, model in fitted.items():
            pb.save(model, output / f"{name}.graphml")
            try:
                pb.draw(model, output / f"{name}.png")
            except pb.TooLargeError as error:
                remark("warning", error)


COMMANDS = (compare,)
