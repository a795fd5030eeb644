"""Charts of a comparison."""

import itertools
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgm_bayes.errors import check_choice
from pgm_bayes.experiments.comparison import Comparison
from pgm_bayes.experiments.curves import learning_curve
from pgm_bayes.experiments.measures import METRICS
from pgm_bayes.plotting import palette
from pgm_bayes.plotting.figures import chart, finish, label_cell, short
from pgm_bayes.plotting.fonts import families_for
from pgm_bayes.runtime.arrays import Floats
from pgm_bayes.runtime.atomic_write import PathLike

Curve: TypeAlias = tuple[Floats, Floats]  # x and y
_MARKERS = "os^Dv<>P"
_DASHES = ("solid", "dashed", "dashdot", "dotted")


def draw_critical_difference(
    result: Comparison,
    path: PathLike | None = None,
    *,
    metric: str | None = None,
    level: float = 0.05,
    ax: Axes | None = None,
) -> Figure:
    """Draw the models by mean rank. A bar joins those that Wilcoxon-Holm cannot tell apart.

    Parameters
    ----------
    result : Comparison
        Over two or more data sets.
    path, ax
        As in `draw`.
    metric : str
    level : float
        The significance level.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Demšar (2006), Statistical comparisons of classifiers over multiple data sets.

    Examples
    --------
    >>> tables = {"iris": pb.examples.iris(), "wine": pb.examples.wine()}
    >>> pairs = {name: (t.iloc[:, :-1], t.iloc[:, -1]) for name, t in tables.items()}
    >>> figure = pb.draw_critical_difference(pb.compare([pb.TAN(), pb.AODE()], pairs), "cd.svg")
    """
    ranks = result.ranks(metric)
    n = len(ranks)
    tests = result.wilcoxon(metric)["p_holm"]
    groups = _tied_runs(list(ranks.index), set(map(frozenset, tests.index[tests < level])))
    labels = [f"{short(name)} ({rank:.2f})" for name, rank in ranks.items()]
    half = (n + 1) // 2
    depth = 0.5 * len(groups) + 1
    with chart(ax, 4.5 + 0.17 * max(map(len, labels)), 0.9 + 0.27 * (depth + half)) as ax:
        for at, (rank, label) in enumerate(zip(ranks, labels)):
            y, end = (depth + at, 0.8) if at < half else (depth + n - 1 - at, n + 0.2)
            gap, align = (-4, "right") if at < half else (4, "left")
            ax.plot([rank, rank, end], [0, y, y], color=palette.GREY, linewidth=1, clip_on=False)
            text = ax.annotate(label, (end, y), (gap, 0), textcoords="offset points")
            text.set(ha=align, va="center", annotation_clip=False)
        for row, (first, last) in enumerate(groups):
            ends = ranks.iloc[[first, last]] + [-0.03, 0.03]
            ax.plot(ends, [0.5 * (row + 1)] * 2, color=palette.BLUE, linewidth=4, clip_on=False)
        ax.set(xlim=(1, n), ylim=(depth + half - 0.5, 0))
        ax.set(
            xticks=range(1, n + 1), yticks=[], title=f"mean rank by {metric or result.metrics[0]}"
        )
        ax.xaxis.tick_top()
        ax.spines[:].set_visible(False)
        ax.spines["top"].set_visible(True)
        return finish(ax, path, families_for(labels))


def _tied_runs(names: list[Hashable], apart: set[frozenset[Hashable]]) -> list[tuple[int, int]]:
    """The first and last place of each longest run of names in which no pair is apart."""
    runs: list[tuple[int, int]] = []
    for first in range(len(names)):
        last = first
        for other in names[first + 1 :]:
            if any({name, other} in apart for name in names[first : last + 1]):
                break
            last += 1
        if last > max([first, *(end for _, end in runs)]):
            runs.append((first, last))
    return runs


def draw_confusion(
    result: Comparison,
    path: PathLike | None = None,
    *,
    dataset: Hashable | None = None,
    model: Hashable | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw one model's out-of-fold predictions against the true classes.

    With repeats, the counts are their mean.

    Parameters
    ----------
    result : Comparison
    path, ax
        As in `draw`.
    dataset, model : hashable, optional
        Each is needed if there are several.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = pb.examples.iris()
    >>> result = pb.compare([pb.TAN()], (data.drop(columns="species"), data["species"]))
    >>> int(pb.draw_confusion(result).axes[0].texts[0].get_text())
    50
    """
    key = result.pick("dataset", dataset), result.pick("model", model)
    classes = result.probabilities[key].columns
    rows = result.predictions[key].dropna()
    counts = np.zeros((len(classes),) * 2, int)
    cells = classes.get_indexer(rows["true"]), classes.get_indexer(rows["predicted"])
    np.add.at(counts, cells, 1)
    n_repeats = rows.index.get_level_values("repeat").nunique()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    names = [short(label, 24) for label in classes]
    title = f"{short(key[1])} on {short(key[0])}"
    title += f"\nmean rows over {n_repeats} repeats" if n_repeats > 1 else ""
    side = min(30, max(3.0, 0.42 * len(names))) + 0.085 * max(map(len, names))
    with chart(ax, side + 1.4, side + 0.6) as ax:
        image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        ax.figure.colorbar(image, ax=ax, shrink=0.7, label="share of the true class")
        for row, column in np.argwhere(counts):
            label_cell(
                ax,
                row,
                column,
                f"{counts[row, column] / n_repeats:.1f}".removesuffix(".0"),
                shares[row, column],
            )
        ax.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 4 else 0)
        ax.set_yticks(range(len(names)), names)
        ax.set(xlabel="predicted", ylabel="true", title=title)
        return finish(ax, path, families_for([*names, title]))


def draw_learning_curve(
    models: Any,
    X: Any,
    y: Any,
    path: PathLike | None = None,
    *,
    metric: str = "accuracy",
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Draw each model's `learning_curve`.

    Parameters
    ----------
    models, X, y, **options
        As in `learning_curve`.
    path, ax
        As in `draw`.
    metric : {"accuracy", "log_loss", "brier", "auc"}

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = pb.examples.iris()
    >>> figure = pb.draw_learning_curve([pb.TAN()], data.iloc[:, :4], data["species"], "curve.svg")
    """
    check_choice("metric", metric, METRICS)
    table = learning_curve(models, X, y, **options)[metric]
    by_model = table.groupby(level=0, sort=False)
    curves = {name: (part.index.get_level_values(1), part) for name, part in by_model}
    with chart(ax, 6.0, 3.8) as ax:
        sizes = table.index.unique(1).tolist()
        ax.set(xscale="log", xlabel="training rows", ylabel=metric)
        ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
        ax.minorticks_off()
        return finish_curves(ax, curves, path)


def finish_curves(
    ax: Axes, curves: dict[Any, Any], path: PathLike | None, marked: bool = True
) -> Figure:
    """Plot named (x, y) curves with a key, and finish the chart."""
    looks = zip(
        itertools.cycle(palette.SERIES), itertools.cycle(_MARKERS), itertools.cycle(_DASHES)
    )
    lines = [
        ax.plot(
            *curve,
            color=colour,
            markersize=4,
            marker=marker if marked else "",
            linestyle="solid" if marked else dashes,
        )[0]
        for curve, (colour, marker, dashes) in zip(curves.values(), looks)
    ]
    labels = [short(name, 48) for name in curves]
    if lines:
        ax.legend(lines, labels, fontsize=9)
    return finish(
        ax, path, families_for([*labels, ax.get_title(), ax.get_xlabel(), ax.get_ylabel()])
    )
