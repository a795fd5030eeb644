"""A result as one HTML page that loads nothing. `report.html.jinja` lays out what is chosen here."""

import contextlib
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import networkx as nx
import pandas as pd
from matplotlib.figure import Figure

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.experiments import charts, probability_charts
from pgm_bayes.experiments.comparison import Comparison, DataFacts
from pgm_bayes.experiments.recovery import StructureBenchmark
from pgm_bayes.experiments.structures import StructureComparison
from pgm_bayes.experiments.text_tables import BETTER, WORSE
from pgm_bayes.experiments.verdict import verdict
from pgm_bayes.plotting.draw import draw, draw_mixture_summary
from pgm_bayes.plotting.figures import data_address
from pgm_bayes.runtime.html import render_template

# With more data sets than this, the page gives their tables, and no charts or graphs for each.
_MOST_DRAWN = 3
_MOST_NODES = 80
_MOST_COLUMNS = 200
_MOST_CLASSES = 12
# A printed page holds this many rows, even where some wrap.
_ROWS_ON_A_PAGE = 30
# And this many columns of scores. A wider table is cut into several.
_SCORES_IN_A_ROW = 5
# A picture of more inches than this gets a line to itself.
_HALF_A_PAGE = 6.5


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
    is_wide: bool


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
    """The verdict, then the measures and their tests; how the columns were read comes last."""
    datasets = result._datasets()
    drawn = datasets if len(datasets) <= _MOST_DRAWN else []
    subject = datasets[0] if len(datasets) == 1 else f"{len(datasets)} data sets"
    with warnings.catch_warnings(action="ignore"):  # The verdict says what the tests warn of.
        if isinstance(result, StructureBenchmark):
            networks = list(dict.fromkeys(result["network"].tolist()))
            subject = networks[0] if len(networks) == 1 else f"{len(networks)} networks"
            title = f"Recovering the structure of {subject}"
            pictures = {
                "Curves by sample size": _by_name(result, networks, _curves),
                "Graphs": _by_name(result, networks[:_MOST_DRAWN], _recovered_graphs),
            }
        elif isinstance(result, StructureComparison):
            title = f"A comparison of structures on {subject}"
            pictures = {
                "Sizes and distances": _by_name(result, datasets, _sizes_and_distances),
                "Graphs": _by_name(result, drawn, _compared_graphs),
            }
        else:
            title = f"A comparison on {subject}"
            pictures = {
                "Charts": _by_name(result, drawn, _charts),
                "Graphs": _by_name(result, drawn, _classifiers_graphs),
            }
        sections = {
            "Measures": [Part(list(_across(result))), *_by_name(result, datasets, _measures)],
            "Data": _whole(_data(result)),
            "Warnings": _whole(_warnings(result)),
            **pictures,
            "Settings": _whole(
                [Table(["setting", "value"], list(_settings(result)), style="text")]
            ),
            "How each column was read": _by_name(result, datasets, _columns),
        }
    return render_template(
        "experiments/report.html.jinja", title=title, verdict=verdict(result), sections=sections
    )


def _whole(blocks: Iterable[Block]) -> list[Part]:
    blocks = list(blocks)
    return [Part(blocks)] if blocks else []


def _by_name(
    result: Comparison, names: list[Hashable], content: Callable[..., Iterable[Block]]
) -> list[Part]:
    """A part for each data set or network that has any content."""
    parts = []
    for name in names:
        is_sample = isinstance(result, StructureBenchmark) and name in result._datasets()
        heading = "{}, {:,} rows".format(*result._parts_of(name)) if is_sample else str(name)
        parts.append(Part(list(content(result, name)), heading if len(names) > 1 else ""))
    return [part for part in parts if part.blocks]


# Measures and tests


def _across(result: Comparison) -> Iterator[Block]:
    if len(result._datasets()) == 1:
        return
    metric = result.metrics[0]
    trials = "samples" if isinstance(result, StructureBenchmark) else "folds"
    note = f"{metric}, with its standard deviation over the {trials}. The best is in bold."
    table = result._score_table(metric)
    yield from _narrow(*table, len(result._DATASET_COLUMNS), note + _key_to_marks(result))
    with contextlib.suppress(PgmBayesError):  # There are too few models or results to test.
        test = "Nemenyi" if result._control(None) is None else "Bonferroni-Dunn"
        caption = f"A bar joins models that the {test} test cannot tell apart."
        yield Pictures([_picture(charts.draw_critical_difference(result), caption)])
        tests = result.wilcoxon()
        weakness = result._wilcoxon_weakness(len(result._ranked_scores(None)), len(tests))
        yield _tests(tests, f"Wilcoxon's signed-rank test of {metric}. {weakness}")


def _measures(result: Comparison, dataset: Hashable) -> Iterator[Block]:
    is_benchmark = isinstance(result, StructureBenchmark)
    note = "Means over the samples." if is_benchmark else "Means over the folds, on held-out rows."
    if result.settings.get("scores_pool_folds"):
        note = "On the held-out rows of all folds together."
    pooled = [table.columns for run, table in result.pseudo_values.items() if run[0] == dataset]
    if pooled:
        note += f" Some folds hold one class, so these are of all folds together: {', '.join(pooled[0])}."
    note += " The best is in bold."
    if not result.settings.get("ordered"):
        note += " The margins are those of 95% intervals"
        note += "." if is_benchmark else " that allow for the overlap of folds."
    if dataset in result.positives:
        note += f" The positive class is {result.positives[dataset]}."
    metrics = [*result.metrics, *(["seconds"] if is_benchmark and "seconds" in result else [])]
    yield from _narrow(*result._measure_table(dataset, metrics), 1, note + _key_to_marks(result))
    if len(result._datasets()) == 1:
        with contextlib.suppress(PgmBayesError):
            yield _tests(result.t_test(), f"The {result._T_TEST} of {result.metrics[0]}.")


def _key_to_marks(result: Comparison) -> str:
    control = result._control(None)
    if control is None or result.settings.get("ordered"):
        return ""
    return f" {BETTER} is better than {control} and {WORSE} worse, by the {result._T_TEST}."


def _narrow(
    header: Sequence[object], rows: Sequence[Sequence[object]], n_names: int, note: str
) -> Iterator[Table]:
    """A table in as many equal pieces as fit the page's width. Each repeats the columns of names."""
    n_scores = len(header) - n_names
    n_pieces = (n_scores + _SCORES_IN_A_ROW - 1) // _SCORES_IN_A_ROW
    width = (n_scores + n_pieces - 1) // n_pieces
    for start in range(n_names, len(header), width):
        lines = [[*line[:n_names], *line[start : start + width]] for line in (header, *rows)]
        yield Table(lines[0], lines[1:], note if start + width >= len(header) else "")


def _tests(tests: pd.DataFrame, note: str) -> Table:
    rows = [[*pair, *map(_figure_text, row)] for pair, *row in tests.itertuples()]
    return Table([*tests.index.names, *tests.columns], rows, note)


def _figure_text(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


# The rows, and what went wrong


def _data(result: Comparison) -> Iterator[Block]:
    rows = {
        dataset: _described_rows(result.data_facts[dataset])
        for dataset in result._datasets()
        if dataset in result.data_facts
    }
    if rows:
        table = pd.DataFrame(list(rows.values())).dropna(axis=1, how="all").fillna("")
        lines = [[dataset, *row] for dataset, row in zip(rows, table.to_numpy())]
        yield Table(["dataset", *table.columns], lines, style="text")


def _described_rows(facts: DataFacts) -> dict[str, str | None]:
    n_rows, n_left_out, n_copies = facts["n_rows"], facts.get("n_left_out"), facts.get("n_copies")
    groups = None
    if facts.get("n_groups"):
        column = facts.get("group_column")
        groups = f"{facts['n_groups']:,}, " + (
            "as given" if column is None else f"by the column {column}"
        )
    return {
        "rows used": f"{n_rows:,}",
        "left out": f"{n_left_out:,} with no class" if n_left_out else None,
        "class shares": _class_shares(facts.get("class_counts", {})) or None,
        "groups": groups,
        "exact copies": f"{n_copies:,}, each kept in its original's fold" if n_copies else None,
    }


def _class_shares(counts: dict[Hashable, int]) -> str:
    """The commonest classes. One that a single row holds is not named."""
    n_rows = sum(counts.values())
    commonest = sorted(counts, key=lambda label: -counts[label])[:_MOST_CLASSES]
    named = [label for label in commonest if counts[label] > 1]
    shares = [f"{label}: {counts[label] / n_rows:.1%}" for label in named]
    if len(named) < len(counts):
        rest = 1 - sum(counts[label] for label in named) / n_rows
        shares.append(f"{len(counts) - len(named)} more: {rest:.1%}")
    return "; ".join(shares)


def _warnings(result: Comparison) -> Iterator[Block]:
    caveats = (
        ["Release 0.1 kept only some warnings."] if result.settings.get("scores_pool_folds") else []
    )
    yield Remarks([*result.warnings, *caveats])


# Pictures


def _charts(result: Comparison, dataset: Hashable) -> Iterator[Block]:
    pictures = []
    for chart, caption in (
        (probability_charts.draw_precision_recall, "Precision and recall"),
        (probability_charts.draw_roc, "ROC curves"),
        (probability_charts.draw_calibration, "Calibration"),
        (probability_charts.draw_cost, "Cost by threshold"),
    ):
        with contextlib.suppress(PgmBayesError):  # The chart needs a positive class, or costs.
            pictures.append(_picture(chart(result, dataset=dataset), caption))
    scores = result._figures_on(dataset, result.metrics[:1]).iloc[:, 0].dropna()
    if len(scores):
        best = scores.idxmax() if result.higher_is_better() else scores.idxmin()
        with contextlib.suppress(PgmBayesError):
            confusion = charts.draw_confusion(result, dataset=dataset, model=best)
            pictures.append(_picture(confusion, "The best model's predictions"))
    if pictures:
        yield Pictures(pictures)


def _classifiers_graphs(result: Comparison, dataset: Hashable) -> Iterator[Block]:
    pictures = []
    for run in result._runs(dataset):
        description = result.descriptions.get(run, {})
        if "graph" not in description:
            continue
        graph = description["graph"]
        if any(share is not None for *_, share in graph.edges(data="frequency")):
            figure = draw_mixture_summary(graph, description.get("has_super_parents", False))
        else:
            figure = draw(graph)
        pictures.append(_picture(figure, f"{run[1]}, on the first fold"))
    if pictures:
        yield Pictures(pictures)


def _sizes_and_distances(result: StructureComparison, dataset: Hashable) -> Iterator[Block]:
    sizes = result._figures_on(
        dataset, [name for name in result._DESCRIPTIVE_COLUMNS if name in result]
    )
    rows = [[model, *(f"{size:,.1f}" for size in row)] for model, *row in sizes.itertuples()]
    header = [name.removeprefix("n_") for name in sizes.columns]
    yield Table(["model", *header], rows, "The graphs' mean sizes.")
    distances = result.distances(dataset)
    rows = [[model, *(f"{shd:,.1f}" for shd in row)] for model, *row in distances.itertuples()]
    note = (
        "The mean structural Hamming distance between two models' equivalence classes. "
        "On the diagonal is that between one model's graphs of different folds."
    )
    yield from _narrow(["distance", *distances.columns], rows, 1, note)


def _compared_graphs(result: StructureComparison, dataset: Hashable) -> Iterator[Block]:
    pictures = []
    for run in result._runs(dataset):
        graph = next(iter(result._graphs_of(run).values()))
        if len(graph) <= _MOST_NODES:
            caption = f"{run[1]}, on the first fold: {graph.number_of_edges()} arcs"
            pictures.append(_picture(draw(graph), caption))
    if pictures:
        yield Pictures(pictures)


def _curves(result: StructureBenchmark, network: Hashable) -> Iterator[Block]:
    if len(result._sizes_of(network)) > 1:
        yield Pictures(
            [
                _picture(charts.draw_recovery(result, network=network, metric=metric), caption)
                for metric, caption in (
                    ("shd", "Distance from the true graph: the mean and range of the samples"),
                    ("f1", "F1 of the arcs: the mean and range of the samples"),
                )
                if metric in result
            ]
        )


def _recovered_graphs(result: StructureBenchmark, network: Hashable) -> Iterator[Block]:
    truth = result.truths[network]
    if len(truth) > _MOST_NODES:
        return
    n_rows = max(result._sizes_of(network))
    pictures = [_picture(draw(truth), f"The true graph: {truth.number_of_edges()} arcs")]
    for run in result._runs((network, n_rows)):
        graph: nx.DiGraph | None = next(iter(result._graphs_of(run).values()), None)
        if graph is not None:
            caption = (
                f"{run[1]}, on the first sample of {n_rows:,} rows: {graph.number_of_edges()} arcs"
            )
            pictures.append(_picture(draw(graph, against=truth), caption))
    yield Pictures(pictures)


def _picture(figure: Figure, caption: str) -> Picture:
    return Picture(data_address(figure), caption, figure.get_figwidth() > _HALF_A_PAGE)


# The small print


def _settings(result: Comparison) -> Iterator[list[object]]:
    for name, value in result.settings.items():
        if isinstance(value, dict):
            yield from ([f"{name}: {key}", item] for key, item in value.items())
        elif isinstance(value, list):
            yield [name, ", ".join(map(str, value)) or "none"]
        elif value is not None:
            yield [name, value]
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
    for run in result._runs(dataset):
        for column, *reading in result.descriptions.get(run, {}).get("columns", ()):
            readers.setdefault(column, {}).setdefault(tuple(reading), []).append(str(run[1]))
    rows = []
    for column, by_reading in list(readers.items())[:_MOST_COLUMNS]:
        for number, (reading, models) in enumerate(by_reading.items()):
            who = ", ".join(models) if len(by_reading) > 1 else "all"
            rows.append([column if number == 0 else "", *reading, who])
    if isinstance(result, StructureComparison):
        note = "Once, on all the rows."
    else:
        note = "By the Bayesian-network classifiers, on the first fold. Each fold decides afresh."
    if len(readers) > _MOST_COLUMNS:
        note += f" These are the first {_MOST_COLUMNS} of {len(readers):,} columns."
    if rows:
        yield Table(["column", "kind", "states", "reason", "models"], rows, note, "text")
