"""Charts of held-out probabilities: calibration, ROC, precision and recall, and cost."""

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn import metrics

from pgm_bayes.classifiers.contract.decisions import cost_matrix
from pgm_bayes.errors import PgmBayesError, check_known, check_number, listed
from pgm_bayes.experiments.charts import Curve, finish_curves
from pgm_bayes.experiments.comparison import Comparison
from pgm_bayes.experiments.measures import Costs, calibration_bins, default_positive
from pgm_bayes.plotting import palette
from pgm_bayes.plotting.figures import Picture, chart, house_style, short
from pgm_bayes.runtime.arrays import Flags, Floats, Integers
from pgm_bayes.runtime.atomic_write import PathLike

# From which rows are positive, and their probabilities of being so.
_CurveOfRows: TypeAlias = Callable[[Flags, Floats], Curve]


class _Forecasts(NamedTuple):
    """One data set's held-out rows, over all repeats."""

    dataset: Hashable
    classes: list[Hashable]
    positive: int | None
    truth: Integers
    by_model: dict[Hashable, Floats]  # (row, class), for the models that give probabilities
    n_repeats: int

    @classmethod
    def of(
        cls, result: Comparison, dataset: Hashable | None, positive: Hashable | None
    ) -> "_Forecasts":
        dataset = result.pick("dataset", dataset)
        tables = {
            model: table
            for (name, model), table in getattr(result, "probabilities", {}).items()
            if name == dataset and not table.isna().any(axis=None)
        }
        if not tables:
            raise PgmBayesError("No model here gave probabilities.")
        model, table = next(iter(tables.items()))
        classes = table.columns.tolist()
        truth = table.columns.get_indexer(result.predictions[dataset, model]["true"])
        positive = result.positives.get(dataset) if positive is None else positive
        if positive is None:
            number = default_positive(classes, truth)
        else:
            check_known("class", [positive], classes, ", named in positive=")
            number = classes.index(positive)
        by_model = {model: table.to_numpy() for model, table in tables.items()}
        n_repeats = table.index.get_level_values("repeat").nunique()
        return cls(dataset, classes, number, truth, by_model, n_repeats)

    @property
    def positive_name(self) -> str:
        if self.positive is None:
            raise PgmBayesError(f"Choose a positive=, one of {listed(self.classes)}.")
        return short(self.classes[self.positive], 24)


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
    forecasts = _Forecasts.of(result, dataset, positive)
    with chart(ax, 4.8, 4.6) as ax:
        ax.set(xlabel="false positive rate", ylabel=f"recall of {forecasts.positive_name}")
        ax.plot([0, 1], [0, 1], color=palette.PALE)
        return _draw_by_threshold(ax, forecasts, _roc, path, area_name="AUC")


def draw_precision_recall(
    result: Comparison,
    path: PathLike | None = None,
    *,
    dataset: Hashable | None = None,
    positive: Hashable | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each model's precision against its recall.

    Parameters
    ----------
    result, path, dataset, positive, ax
        As in `draw_roc`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = pb.examples.breast_cancer()
    >>> result = pb.compare(["naive"], (data.iloc[:, :4], data.iloc[:, -1]))
    >>> figure = pb.draw_precision_recall(result, "chart.svg")
    """
    forecasts = _Forecasts.of(result, dataset, positive)
    with chart(ax, 4.8, 4.6) as ax:
        ax.set(xlabel=f"recall of {forecasts.positive_name}", ylabel="precision")
        ax.set_ylim(-0.02, 1.02)
        ax.axhline(np.mean(forecasts.truth == forecasts.positive), color=palette.PALE)
        return _draw_by_threshold(ax, forecasts, _precision_by_recall, path, area_name="AP")


def draw_cost(
    result: Comparison,
    path: PathLike | None = None,
    *,
    dataset: Hashable | None = None,
    positive: Hashable | None = None,
    costs: Costs | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the mean cost of a row, by the probability above which the positive class is predicted.

    It takes two classes. A line marks the threshold that is best for true probabilities.

    Parameters
    ----------
    result, path, dataset, positive, ax
        As in `draw_roc`.
    costs : array-like, DataFrame or dict, optional
        The default is that of `compare`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = pb.examples.breast_cancer()
    >>> result = pb.compare(["naive"], (data.iloc[:, :4], data.iloc[:, -1]), costs=[[0, 1], [5, 0]])
    >>> figure = pb.draw_cost(result, "chart.svg")
    """
    forecasts = _Forecasts.of(result, dataset, positive)
    costs = result.costs.get(forecasts.dataset) if costs is None else costs
    if costs is None or len(forecasts.classes) != 2 or forecasts.positive is None:
        raise PgmBayesError("A chart of cost by threshold needs costs= and two classes.")
    negative_first = [1 - forecasts.positive, forecasts.positive]
    matrix = cost_matrix(costs, forecasts.classes)[np.ix_(negative_first, negative_first)]
    false_alarm = matrix[0, 1] - matrix[0, 0]
    miss = matrix[1, 0] - matrix[1, 1]
    with chart(ax, 5.4, 4.0) as ax:
        ax.set_xlabel(f"threshold on the probability of {forecasts.positive_name}")
        ax.set_ylabel("mean cost of a row")
        if min(false_alarm, miss) > 0:
            ax.axvline(false_alarm / (false_alarm + miss), color=palette.PALE)
        return _draw_by_threshold(ax, forecasts, functools.partial(_mean_cost, matrix), path)


def _draw_by_threshold(
    ax: Axes,
    forecasts: _Forecasts,
    curve_of: _CurveOfRows,
    path: PathLike | None,
    area_name: str = "",
) -> Figure:
    """Plot a curve for each model. With `area_name`, the key gives the area below each."""
    is_positive = forecasts.truth == forecasts.positive
    curves = []
    for model, probabilities in forecasts.by_model.items():
        x, y = curve_of(is_positive, probabilities[:, forecasts.positive])
        area = f" ({area_name} {np.trapezoid(y, x):.3f})" if area_name else ""
        curves.append((short(model, 30) + area, (x, y)))
    ax.set_title(short(forecasts.dataset))
    return finish_curves(ax, dict(curves), path, marked=False)


def _roc(is_positive: Flags, chances: Floats) -> Curve:
    false_positive_rate, recall, _ = metrics.roc_curve(is_positive, chances)
    return false_positive_rate, recall


def _precision_by_recall(is_positive: Flags, chances: Floats) -> Curve:
    precision, recall, _ = metrics.precision_recall_curve(is_positive, chances)
    # Steps, since a straight line between two points promises a precision that no threshold has.
    return recall[::-1].repeat(2)[1:-1], precision[-2::-1].repeat(2)


def _mean_cost(matrix: Floats, is_positive: Flags, chances: Floats) -> Curve:
    """`matrix` is (true, predicted), with the negative class first."""
    thresholds = np.linspace(0, 1, 201)
    total = np.zeros(len(thresholds))
    for rows, (cost_below, cost_above) in zip((~is_positive, is_positive), matrix):
        n_below = np.searchsorted(np.sort(chances[rows]), thresholds, "right")
        total += n_below * cost_below + (rows.sum() - n_below) * cost_above
    return thresholds, total / len(chances)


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
    result, path, dataset, positive, ax
        As in `draw_roc`.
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
    forecasts = _Forecasts.of(result, dataset, positive)
    subject = "the class" if forecasts.positive is None else forecasts.positive_name
    panels = _calibration_panels(forecasts)
    if ax is not None and len(panels) > 1:
        raise PgmBayesError("One axes holds one panel. Choose a positive=, or leave ax out.")
    n_columns = min(3, len(panels))
    n_rows = math.ceil(len(panels) / n_columns)
    with house_style():
        figure = Picture((4.6 * n_columns, 5.4 * n_rows), layout="constrained")
        grid = figure.add_gridspec(n_rows, n_columns)
        for number, (title, curves) in enumerate(panels.items()):
            if ax is None:
                pair = grid[number].subgridspec(2, 1, height_ratios=(9, 2))
                shares = figure.add_subplot(pair[0])
                shares.tick_params(labelbottom=False)
                counts = figure.add_subplot(pair[1], sharex=shares)
            else:
                shares, counts = ax, ax.inset_axes((0, -0.32, 1, 0.22), sharex=ax)
            tables = {name: calibration_bins(*curve, n_bins) for name, curve in curves.items()}
            shares.plot([0, 1], [0, 1], color=palette.PALE)
            shares.set(ylabel=f"share that were {subject}", title=title)
            for table, colour in zip(tables.values(), itertools.cycle(palette.SERIES)):
                mean_count = table["count"] / forecasts.n_repeats
                counts.plot(table["forecast"], mean_count, ".-", color=colour, linewidth=0.7)
            counts.set(yscale="log", ylabel="rows", xlabel=f"predicted probability of {subject}")
            counts.minorticks_off()
            counts.yaxis.set_major_formatter("{x:,g}")
            points = {name: (table["forecast"], table["share"]) for name, table in tables.items()}
            is_last = number == len(panels) - 1
            drawn = finish_curves(shares, points, path if is_last else None)
        return drawn


def _calibration_panels(
    forecasts: _Forecasts,
) -> Mapping[str, Mapping[Hashable, tuple[Floats, Flags]]]:
    """By panel's title and curve's name: the forecasts, and whether each came true."""
    if forecasts.positive is not None:
        is_positive = forecasts.truth == forecasts.positive
        curves = {
            model: (probabilities[:, forecasts.positive], is_positive)
            for model, probabilities in forecasts.by_model.items()
        }
        return {short(forecasts.dataset): curves}
    commonest_first = np.argsort(-np.bincount(forecasts.truth), kind="stable")
    drawn = np.sort(commonest_first[: len(palette.SERIES)])
    suffix = f": the {len(drawn)} commonest classes" if len(drawn) < len(forecasts.classes) else ""
    return {
        short(model, 24) + suffix: {
            forecasts.classes[code]: (probabilities[:, code], forecasts.truth == code)
            for code in drawn
        }
        for model, probabilities in forecasts.by_model.items()
    }
