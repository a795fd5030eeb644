"""Charts of held-out probabilities: calibration, ROC, precision and recall, and cost."""

import itertools
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn import metrics

from pgm_bayes.classifiers.contract.inputs import cost_matrix
from pgm_bayes.errors import PgmBayesError, check_known, check_number, listed
from pgm_bayes.experiments.charts import finish_curves
from pgm_bayes.experiments.comparison import Comparison
from pgm_bayes.experiments.measures import calibration_bins, default_positive
from pgm_bayes.plotting import palette
from pgm_bayes.plotting.figures import Picture, chart, house_style, short
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.atomic_write import PathLike


class _Forecasts(NamedTuple):
    """One data set's held-out rows, over all repeats."""

    title: str
    classes: list[Hashable]
    positive: int | None
    truth: Array
    by_model: dict[Hashable, Array]  # (row, class), for the models that give probabilities
    n_repeats: int

    def of_positive(self) -> tuple[str, Array, dict[Hashable, Array]]:
        if self.positive is None:
            raise PgmBayesError(f"Choose a positive=, one of {listed(self.classes)}.")
        chances = {model: values[:, self.positive] for model, values in self.by_model.items()}
        return short(self.classes[self.positive], 24), self.truth == self.positive, chances


def _forecasts(
    result: Comparison, dataset: Hashable | None, positive: Hashable | None
) -> _Forecasts:
    dataset = result.pick("dataset", dataset)
    tables = {
        model: table
        for (name, model), table in getattr(result, "probabilities", {}).items()
        if name == dataset
    }
    tables = {model: table for model, table in tables.items() if not table.isna().any(axis=None)}
    if not tables:
        raise PgmBayesError("No model here gave probabilities.")
    model, table = next(iter(tables.items()))
    classes = table.columns.tolist()
    truth = table.columns.get_indexer(result.predictions[dataset, model]["true"])
    positive = result.positives.get(dataset) if positive is None else positive
    check_known("class", [] if positive is None else [positive], classes, ", named in positive=")
    number = default_positive(classes, truth) if positive is None else classes.index(positive)
    by_model = {name: each.to_numpy() for name, each in tables.items()}
    return _Forecasts(
        short(dataset), classes, number, truth, by_model, table.index.get_level_values(0).nunique()
    )


def draw_calibration(
    result: Comparison,
    path: PathLike | None = None,
    *,
    dataset: Hashable | None = None,
    positive: Hashable | None = None,
    n_bins: int = 10,
    ax: Axes | None = None,
) -> Figure:
    """Draw how often a class turns out true, against the probability that it was given.

    Each model has a curve for the positive class. With no such class, each model has a panel with
    a curve for each class. Below are the rows in each bin.

    Parameters
    ----------
    result : Comparison
    path, ax
        As in `draw`.
    dataset : hashable, optional
        Needed if there are several.
    positive : hashable, optional
        The default is that of `compare`.
    n_bins : int

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = pb.examples.breast_cancer()
    >>> result = pb.compare(["naive"], (data.iloc[:, :4], data.iloc[:, -1]))
    >>> figure = pb.draw_calibration(result, "chart.svg")
    """
    check_number("n_bins", n_bins, 1, whole=True)
    found = _forecasts(result, dataset, positive)
    if found.positive is not None:
        name, is_true, chances = found.of_positive()
        panels = {found.title: {model: (each, is_true) for model, each in chances.items()}}
    else:
        name = "the class"
        commonest = np.sort(
            np.argsort(-np.bincount(found.truth), kind="stable")[: len(palette.SERIES)]
        )
        some = (
            ""
            if len(commonest) == len(found.classes)
            else f": the {len(commonest)} commonest classes"
        )
        panels = {
            f"{short(model, 24)}{some}": {
                found.classes[at]: (values[:, at], found.truth == at) for at in commonest
            }
            for model, values in found.by_model.items()
        }
    if ax is not None and len(panels) > 1:
        raise PgmBayesError("One axes holds one panel. Choose a positive=, or leave ax out.")
    n_columns = min(3, len(panels))
    n_rows = -(-len(panels) // n_columns)
    with house_style():
        figure = Picture((4.6 * n_columns, 5.4 * n_rows), layout="constrained")
        grid = figure.add_gridspec(n_rows, n_columns)
        for at, (title, curves) in enumerate(panels.items(), 1):
            if ax is None:
                pair = grid[at - 1].subgridspec(2, 1, height_ratios=(9, 2))
                own = figure.add_subplot(pair[0])
                own.tick_params(labelbottom=False)
                counts = figure.add_subplot(pair[1], sharex=own)
            else:
                own, counts = ax, ax.inset_axes((0, -0.32, 1, 0.22), sharex=ax)
            tables = {key: calibration_bins(*curve, n_bins) for key, curve in curves.items()}
            own.plot([0, 1], [0, 1], color=palette.PALE)
            own.set(ylabel=f"share that were {name}", title=title)
            for table, colour in zip(tables.values(), itertools.cycle(palette.SERIES)):
                counts.plot(
                    table["forecast"],
                    table["count"] / found.n_repeats,
                    ".-",
                    color=colour,
                    linewidth=0.7,
                )
            counts.set(yscale="log", ylabel="rows", xlabel=f"predicted probability of {name}")
            counts.minorticks_off()
            counts.yaxis.set_major_formatter("{x:,g}")
            points = {key: (table["forecast"], table["share"]) for key, table in tables.items()}
            drawn = finish_curves(own, points, path if at == len(panels) else None)
        return drawn


def draw_roc(
    result: Comparison,
    path: PathLike | None = None,
    *,
    dataset: Hashable | None = None,
    positive: Hashable | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each model's ROC curve, from all its held-out rows.

    Parameters
    ----------
    result : Comparison
    path, ax
        As in `draw`.
    dataset : hashable, optional
        Needed if there are several.
    positive : hashable, optional
        The default is that of `compare`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = pb.examples.breast_cancer()
    >>> result = pb.compare(["naive"], (data.iloc[:, :4], data.iloc[:, -1]))
    >>> figure = pb.draw_roc(result, "chart.svg")
    """
    found = _forecasts(result, dataset, positive)
    name, is_true, chances = found.of_positive()
    curves = {
        f"{short(model, 30)} (AUC {metrics.roc_auc_score(is_true, each):.3f})": metrics.roc_curve(
            is_true, each
        )[:2]
        for model, each in chances.items()
    }
    with chart(ax, 4.8, 4.6) as ax:
        ax.plot([0, 1], [0, 1], color=palette.PALE)
        ax.set(xlabel="false positive rate", ylabel=f"recall of {name}", title=found.title)
        return finish_curves(ax, curves, path, marked=False)


def draw_precision_recall(
    result: Comparison,
    path: PathLike | None = None,
    *,
    dataset: Hashable | None = None,
    positive: Hashable | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each model's precision against its recall, from all its held-out rows.

    Parameters
    ----------
    result : Comparison
    path, ax
        As in `draw`.
    dataset : hashable, optional
        Needed if there are several.
    positive : hashable, optional
        The default is that of `compare`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = pb.examples.breast_cancer()
    >>> result = pb.compare(["naive"], (data.iloc[:, :4], data.iloc[:, -1]))
    >>> figure = pb.draw_precision_recall(result, "chart.svg")
    """
    found = _forecasts(result, dataset, positive)
    name, is_true, chances = found.of_positive()
    curves = {}
    for model, each in chances.items():
        precision, recall, _ = metrics.precision_recall_curve(is_true, each)
        # Steps, since a straight line between two points promises a precision that no threshold has.
        steps = recall.repeat(2)[1:-1], precision[:-1].repeat(2)
        curves[f"{short(model, 30)} (AP {metrics.average_precision_score(is_true, each):.3f})"] = (
            steps
        )
    with chart(ax, 4.8, 4.6) as ax:
        ax.axhline(is_true.mean(), color=palette.PALE)
        ax.set(
            xlabel=f"recall of {name}", ylabel="precision", ylim=(-0.02, 1.02), title=found.title
        )
        return finish_curves(ax, curves, path, marked=False)


def draw_cost(
    result: Comparison,
    path: PathLike | None = None,
    *,
    dataset: Hashable | None = None,
    positive: Hashable | None = None,
    costs: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the mean cost of a row, by the probability above which the positive class is predicted.

    It takes two classes. A line marks the threshold that is best for true probabilities.

    Parameters
    ----------
    result : Comparison
    path, ax
        As in `draw`.
    dataset : hashable, optional
        Needed if there are several.
    positive : hashable, optional
        The default is that of `compare`.
    costs : array-like, DataFrame or dict, optional
        Likewise.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = pb.examples.breast_cancer()
    >>> result = pb.compare(["naive"], (data.iloc[:, :4], data.iloc[:, -1]), costs=[[0, 1], [5, 0]])
    >>> figure = pb.draw_cost(result, "chart.svg")
    """
    found = _forecasts(result, dataset, positive)
    costs = result.costs.get(result.pick("dataset", dataset)) if costs is None else costs
    if costs is None or len(found.classes) != 2 or found.positive is None:
        raise PgmBayesError("A chart of cost by threshold needs costs= and two classes.")
    name, is_true, chances = found.of_positive()
    order = [1 - found.positive, found.positive]
    matrix = cost_matrix(costs, found.classes)[np.ix_(order, order)]
    thresholds = np.linspace(0, 1, 201)
    curves = {}
    for model, each in chances.items():
        total = np.zeros(len(thresholds))
        for own, (below, above) in zip((each[~is_true], each[is_true]), matrix):
            n_below = np.searchsorted(np.sort(own), thresholds, "right")
            total += n_below * below + (len(own) - n_below) * above
        curves[model] = thresholds, total / len(each)
    false_alarm, miss = matrix[0, 1] - matrix[0, 0], matrix[1, 0] - matrix[1, 1]
    with chart(ax, 5.4, 4.0) as ax:
        if min(false_alarm, miss) > 0:
            ax.axvline(false_alarm / (false_alarm + miss), color=palette.PALE)
        ax.set(
            xlabel=f"threshold on the probability of {name}",
            ylabel="mean cost of a row",
            title=found.title,
        )
        return finish_curves(ax, curves, path, marked=False)
