"""A comparison as one HTML page that loads nothing."""

import contextlib
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from html import escape
from importlib import resources
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.experiments import charts, probability_charts
from pgm_bayes.experiments.comparison import Comparison
from pgm_bayes.experiments.text_tables import measure_cells
from pgm_bayes.experiments.verdict import verdict
from pgm_bayes.plotting.draw import draw, draw_mixture_summary
from pgm_bayes.plotting.figures import data_address

# With more data sets than this, the page gives their tables, and no charts or graphs for each.
_MOST_DRAWN = 3
_MOST_COLUMNS = 200
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def report_html(result: Comparison) -> str:
    """The verdict, then the columns, warnings, tables, charts, graphs and settings."""
    datasets = result["dataset"].unique().tolist()
    title = (
        f"A comparison on {datasets[0]}"
        if len(datasets) == 1
        else f"A comparison on {len(datasets)} data sets"
    )
    drawn = datasets if len(datasets) <= _MOST_DRAWN else []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The test leaves out")
        sections = {
            "How each column was read": _by_dataset(datasets, partial(_columns, result)),
            "Warnings": "<ul>"
            + "".join(f"<li>{escape(each)}</li>" for each in result.warnings)
            + "</ul>"
            if result.warnings
            else "<p>There were none.</p>",
            "Measures": "".join(_across(result))
            + _by_dataset(datasets, partial(_measures, result)),
            "Charts": _by_dataset(drawn, partial(_charts, result)),
            "Graphs": _by_dataset(drawn, partial(_graphs, result)),
            "Settings": _table(["setting", "value"], _settings(result)),
        }
    body = "".join(
        f"<h2>{heading}</h2>\n{content}\n" for heading, content in sections.items() if content
    )
    style = resources.files(__package__).joinpath("report.css").read_text("utf-8")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{escape(title)}</title><style>{style}</style></head>\n<body><h1>{escape(title)}</h1>\n"
        f'<p class="verdict">{escape(" ".join(verdict(result)))}</p>\n{body}</body></html>\n'
    )


def _by_dataset(datasets: list[Hashable], content: Callable[[Hashable], Iterable[str]]) -> str:
    parts = {name: "".join(content(name)) for name in datasets}
    heading = "<h3>{}</h3>" if len(datasets) > 1 else ""
    return "".join(heading.format(escape(str(name))) + part for name, part in parts.items() if part)


def _columns(result: Comparison, dataset: Hashable) -> Iterator[str]:
    """One table serves all models: where they differ, a cell names each reading."""
    readings: dict[str, dict[tuple[str, ...], list[str]]] = {}
    for (name, model), description in result.descriptions.items():
        for column, *reading in description.get("columns", ()) if name == dataset else ():
            readings.setdefault(column, {}).setdefault(tuple(reading), []).append(str(model))
    rows = [
        ["" if at else column, *reading, ", ".join(models) if len(own) > 1 else "all"]
        for column, own in list(readings.items())[:_MOST_COLUMNS]
        for at, (reading, models) in enumerate(own.items())
    ]
    if rows:
        yield _table(["column", "kind", "states", "reason", "models"], rows)
        some = (
            f" These are the first {_MOST_COLUMNS} of {len(readings):,} columns."
            if len(readings) > _MOST_COLUMNS
            else ""
        )
        yield _note(
            f"By the Bayesian-network classifiers, on the first fold. Each fold decides afresh.{some}"
        )


def _across(result: Comparison) -> Iterator[str]:
    if result["dataset"].nunique() > 1:
        yield _frame(result.table()) + _note(f"{result.metrics[0]}, by data set and model.")
        with contextlib.suppress(PgmBayesError):
            yield _frame(result.wilcoxon()) + _note("Wilcoxon's signed-rank test, pair by pair.")
            yield _figure(
                charts.draw_critical_difference(result),
                "A bar joins models that cannot be told apart.",
            )


def _measures(result: Comparison, dataset: Hashable) -> Iterator[str]:
    margins = result.margins(dataset)
    summary = result.summary()
    scores = summary.loc[[name == dataset for name, _ in summary.index], result.metrics]
    cells = measure_cells(scores, margins, list(map(result.higher_is_better, result.metrics)), 3)
    rows = [
        [
            _Markup(
                (f"<b>{text}</b>" if is_best else text) + (margin and f" <small>± {margin}</small>")
            )
            for text, margin, is_best in row
        ]
        for row in cells
    ]
    yield _table(
        ["model", *result.metrics],
        ([name, *row] for name, row in zip(margins.index, rows)),
        "figures",
    )
    positive = (
        f" The positive class is {result.positives[dataset]}."
        if dataset in result.positives
        else ""
    )
    intervals = (
        " The margins are those of 95% intervals that allow for the overlap of folds."
        if margins.notna().any(axis=None)
        else ""
    )
    yield _note(f"On held-out rows. The best is in bold.{intervals}{positive}")
    if result["dataset"].nunique() == 1:
        with contextlib.suppress(PgmBayesError):
            yield _frame(result.t_test()) + _note(
                f"The corrected t-test of {result.metrics[0]}, pair by pair."
            )


def _charts(result: Comparison, dataset: Hashable) -> Iterator[str]:
    if not hasattr(result, "predictions"):
        return
    for chart, caption in (
        (probability_charts.draw_precision_recall, "Precision and recall"),
        (probability_charts.draw_roc, "ROC curves"),
        (probability_charts.draw_calibration, "Calibration"),
        (probability_charts.draw_cost, "Cost by threshold"),
    ):
        with contextlib.suppress(PgmBayesError):  # The chart needs a positive class, or costs.
            yield _figure(chart(result, dataset=dataset), caption)
    scores = result.table().loc[[dataset]].iloc[0].dropna()
    if len(scores):
        best = scores.idxmax() if result.higher_is_better() else scores.idxmin()
        yield _figure(
            charts.draw_confusion(result, dataset=dataset, model=best),
            "The best model's predictions",
        )


def _graphs(result: Comparison, dataset: Hashable) -> Iterator[str]:
    for (name, model), description in result.descriptions.items():
        if name == dataset and (graph := description.get("graph")) is not None:
            is_mixture = any(share is not None for *_, share in graph.edges(data="frequency"))
            yield _figure(
                (draw_mixture_summary if is_mixture else draw)(graph), f"{model}, on the first fold"
            )


def _settings(result: Comparison) -> Iterator[list[Any]]:
    for name, value in result.settings.items():
        if isinstance(value, dict):
            yield from ([f"{name}: {key}", each] for key, each in value.items())
        else:
            yield [name, ", ".join(map(str, value)) if isinstance(value, list) else value]
    for dataset, costs in result.costs.items():
        yield [
            f"costs on {dataset}",
            "; ".join(
                f"true {a}, predicted {b}: {cost:g}"
                for (a, b), cost in costs.stack().items()
                if cost
            ),
        ]


class _Markup(str):
    """Text that is HTML already."""


def _table(header: Iterable[Any], rows: Iterable[Iterable[Any]], kind: str = "") -> str:
    def line(tag: str, cells: Iterable[Any]) -> str:
        texts = (cell if isinstance(cell, _Markup) else escape(str(cell)) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>\n"

    body = "".join(line("td", row) for row in rows)
    head = line("th", header)
    return f'<div class="scroll"><table class="{kind}"><thead>{head}</thead>{body}</table></div>'


def _frame(frame: pd.DataFrame) -> str:
    flat = frame.map(lambda value: f"{value:.3g}").reset_index(allow_duplicates=True)
    return _table(flat.columns, flat.itertuples(index=False), "figures")


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def _figure(figure: Figure, caption: str) -> str:
    caption = escape(caption)
    image = f'<img alt="{caption}" src="{data_address(figure)}">'
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>\n"
