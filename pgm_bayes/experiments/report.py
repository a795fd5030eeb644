"""A comparison as one HTML page that loads nothing. `report.html.jinja` lays out what is chosen here."""

import contextlib
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.experiments import charts, probability_charts
from pgm_bayes.experiments.comparison import Comparison
from pgm_bayes.experiments.text_tables import measure_cells
from pgm_bayes.experiments.verdict import verdict
from pgm_bayes.plotting.draw import draw, draw_mixture_summary
from pgm_bayes.plotting.figures import data_address
from pgm_bayes.runtime.html import render_template

# With more data sets than this, the page gives their tables, and no charts or graphs for each.
_MOST_DRAWN = 3
_MOST_COLUMNS = 200
_ROWS_ON_A_PAGE = 25


class Table(NamedTuple):
    """A table and the note below it. The style is "figures" or "text"."""

    header: Sequence[object]
    rows: Sequence[Sequence[object]]
    note: str = ""
    style: str = "figures"

    @property
    def is_long(self) -> bool:
        """Whether it may have to run over several printed pages."""
        return len(self.rows) > _ROWS_ON_A_PAGE


class Picture(NamedTuple):
    """A figure, as an address that holds it."""

    address: str
    caption: str


class Pictures(NamedTuple):
    """Pictures that flow side by side."""

    pictures: Sequence[Picture]


class Remarks(NamedTuple):
    """A list of sentences."""

    remarks: Sequence[str]


Block: TypeAlias = Table | Pictures | Remarks


class Part(NamedTuple):
    """Some blocks of a section, perhaps under a data set's name."""

    blocks: Sequence[Block]
    heading: str = ""


def report_html(result: Comparison) -> str:
    """The verdict, then the measures, warnings, charts, graphs, settings and columns."""
    datasets = result["dataset"].unique().tolist()
    subject = datasets[0] if len(datasets) == 1 else f"{len(datasets)} data sets"
    drawn = datasets if len(datasets) <= _MOST_DRAWN else []
    with warnings.catch_warnings(action="ignore"):
        sections = {
            "Measures": [Part(list(_across(result))), *_by_dataset(result, datasets, _measures)],
            "Warnings": [Part([Remarks(result.warnings)])],
            "Charts": _by_dataset(result, drawn, _charts),
            "Graphs": _by_dataset(result, drawn, _graphs),
            "Settings": [
                Part([Table(["setting", "value"], list(_settings(result)), style="text")])
            ],
            "How each column was read": _by_dataset(result, datasets, _columns),
        }
    return render_template(
        "experiments/report.html.jinja",
        title=f"A comparison on {subject}",
        verdict=verdict(result),
        sections=sections,
    )


def _by_dataset(
    result: Comparison,
    datasets: list[Hashable],
    content: Callable[[Comparison, Hashable], Iterable[Block]],
) -> list[Part]:
    parts = [
        Part(list(content(result, dataset)), str(dataset) if len(datasets) > 1 else "")
        for dataset in datasets
    ]
    return [part for part in parts if part.blocks]


def _across(result: Comparison) -> Iterator[Block]:
    if result["dataset"].nunique() > 1:
        yield _frame(result.table(), f"{result.metrics[0]}, by data set and model.")
        with contextlib.suppress(PgmBayesError):
            yield _frame(result.wilcoxon(), "Wilcoxon's signed-rank test, pair by pair.")
            ranks = charts.draw_critical_difference(result)
            yield Pictures([_picture(ranks, "A bar joins models that cannot be told apart.")])


def _measures(result: Comparison, dataset: Hashable) -> Iterator[Block]:
    margins = result.margins(dataset)
    summary = result.summary()
    scores = summary.loc[[name == dataset for name, _ in summary.index], result.metrics]
    cells = measure_cells(scores, margins, list(map(result.higher_is_better, result.metrics)), 3)
    note = "On held-out rows. The best is in bold."
    if margins.notna().any(axis=None):
        note += " The margins are those of 95% intervals that allow for the overlap of folds."
    if dataset in result.positives:
        note += f" The positive class is {result.positives[dataset]}."
    rows = [[model, *row] for model, row in zip(margins.index, cells)]
    yield Table(["model", *result.metrics], rows, note)
    if result["dataset"].nunique() == 1:
        with contextlib.suppress(PgmBayesError):
            note = f"The corrected t-test of {result.metrics[0]}, pair by pair."
            yield _frame(result.t_test(), note)


def _charts(result: Comparison, dataset: Hashable) -> Iterator[Block]:
    if not hasattr(result, "predictions"):
        return
    pictures = []
    for chart, caption in (
        (probability_charts.draw_precision_recall, "Precision and recall"),
        (probability_charts.draw_roc, "ROC curves"),
        (probability_charts.draw_calibration, "Calibration"),
        (probability_charts.draw_cost, "Cost by threshold"),
    ):
        with contextlib.suppress(PgmBayesError):  # The chart needs a positive class, or costs.
            pictures.append(_picture(chart(result, dataset=dataset), caption))
    scores = result.table().loc[[dataset]].iloc[0].dropna()
    if len(scores):
        best = scores.idxmax() if result.higher_is_better() else scores.idxmin()
        confusion = charts.draw_confusion(result, dataset=dataset, model=best)
        pictures.append(_picture(confusion, "The best model's predictions"))
    yield Pictures(pictures)


def _graphs(result: Comparison, dataset: Hashable) -> Iterator[Block]:
    for (name, model), description in result.descriptions.items():
        if name == dataset and (graph := description.get("graph")) is not None:
            is_mixture = any(share is not None for *_, share in graph.edges(data="frequency"))
            figure = draw_mixture_summary(graph) if is_mixture else draw(graph)
            yield Pictures([_picture(figure, f"{model}, on the first fold")])


def _settings(result: Comparison) -> Iterator[list[object]]:
    for name, value in result.settings.items():
        if isinstance(value, dict):
            yield from ([f"{name}: {key}", item] for key, item in value.items())
        else:
            yield [name, ", ".join(map(str, value)) if isinstance(value, list) else value]
    for dataset, costs in result.costs.items():
        errors = [
            f"true {true}, predicted {predicted}: {cost:g}"
            for (true, predicted), cost in costs.stack().items()
            if cost
        ]
        yield [f"costs on {dataset}", "; ".join(errors)]


def _columns(result: Comparison, dataset: Hashable) -> Iterator[Block]:
    """One table serves all models: where they differ, a column has a row for each reading."""
    readers: dict[str, dict[tuple[str, ...], list[str]]] = {}
    for (name, model), description in result.descriptions.items():
        if name == dataset:
            for column, *reading in description.get("columns", ()):
                readers.setdefault(column, {}).setdefault(tuple(reading), []).append(str(model))
    rows = []
    for column, by_reading in list(readers.items())[:_MOST_COLUMNS]:
        for number, (reading, models) in enumerate(by_reading.items()):
            who = ", ".join(models) if len(by_reading) > 1 else "all"
            rows.append([column if number == 0 else "", *reading, who])
    note = "By the Bayesian-network classifiers, on the first fold. Each fold decides afresh."
    if len(readers) > _MOST_COLUMNS:
        note += f" These are the first {_MOST_COLUMNS} of {len(readers):,} columns."
    if rows:
        yield Table(["column", "kind", "states", "reason", "models"], rows, note, "text")


def _frame(frame: pd.DataFrame, note: str) -> Table:
    flat = frame.map(lambda value: f"{value:.3g}").reset_index(allow_duplicates=True)
    return Table(flat.columns.tolist(), flat.to_numpy().tolist(), note)


def _picture(figure: Figure, caption: str) -> Picture:
    return Picture(data_address(figure), caption)
