"""Charts that explain a classifier: one row, a table of rows, and a star's effects."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pgm_bayes.classifiers.contract.classifier import state_of
from pgm_bayes.classifiers.contract.explaining import Effect, effect_classes, effects_of
from pgm_bayes.classifiers.contract.joint_effects import pair_effect, strongest_pairs
from pgm_bayes.classifiers.explanation import Explanation, Explanations
from pgm_bayes.data.column import MISSING_STATE
from pgm_bayes.errors import PgmBayesError, check_known
from pgm_bayes.model.network import Network
from pgm_bayes.model.questions.effects import parent_effects
from pgm_bayes.plotting import palette
from pgm_bayes.plotting.figures import Picture, chart, finish, house_style, short
from pgm_bayes.plotting.fonts import families_for, printable
from pgm_bayes.plotting.heat_map import paint_pair
from pgm_bayes.plotting.parent_effects import draw_parent_effects
from pgm_bayes.plotting.views import percentage
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.atomic_write import PathLike

_MOST_BARS = 20
# A smaller part would be printed as 0.00.
_LEAST_SHOWN = 0.005
_MOST_PANELS, _MOST_PAIRS, _MOST_LABELS = 9, 3, 10


def draw_explanation(
    why: Explanation, path: PathLike | None, ax: Axes | None, title: str
) -> Figure:
    """Bars that add up to the log-odds: the prior, each attribute, and their interaction."""
    is_visible = why.contributions.abs().to_numpy() >= _LEAST_SHOWN
    n_named = int(is_visible.sum())  # The largest come first.
    n_named = n_named if n_named <= _MOST_BARS else _MOST_BARS - 1
    parts = [
        (f"{short(name)} = {short(_rounded(value))}", size)
        for (name, size), value in zip(why.contributions.iloc[:n_named].items(), why.values)
    ]
    rest = why.contributions.iloc[n_named:].tolist()
    if abs(sum(rest)) >= _LEAST_SHOWN:
        parts.append((f"({len(rest):,} others)", sum(rest)))
    colours = [palette.BLUE if size > 0 else palette.ORANGE for _, size in parts]
    for name, size in (("(prior)", why.prior_log_odds), ("(interaction)", why.interaction)):
        if abs(size) >= _LEAST_SHOWN:
            parts.append((name, size))
    parts = parts or [("(prior)", why.prior_log_odds)]
    colours += [palette.GREY] * (len(parts) - len(colours))
    labels = [label for label, _ in parts]
    sizes = np.array([size for _, size in parts])
    reach = np.abs(sizes[np.isfinite(sizes)]).max(initial=0.1)
    lengths = np.nan_to_num(sizes, posinf=1.1 * reach, neginf=-1.1 * reach)
    figures = [f"{size:+.3g}" if abs(size) >= 10 else f"{size:+z.2f}" for size in sizes]
    question = (
        f"{short(why.probabilities.index.name)} = {short(why.label)} against {short(why.against)}"
    )
    heading = printable(title) or f"{question}: log-odds {why.log_odds:+.2f}"
    chance = f"P({short(why.label)}) = {percentage(why.probability)}"
    heading += f"\n{printable(why.decision()) or chance.replace('= >', '> ').replace('= <', '< ')}"
    caption = f"← {short(why.against)}      log-odds      {short(why.label)} →"
    width = max(4.8, 0.1 * max(map(len, heading.splitlines()))) + 0.085 * max(map(len, labels))
    with chart(ax, width, 1.4 + 0.3 * len(parts)) as ax:
        bars = ax.barh(
            range(len(parts)), lengths, 0.65, color=colours, xerr=_margins(why, n_named, len(parts))
        )
        ax.bar_label(bars, figures, padding=3, fontsize=9)
        ax.set_yticks(range(len(parts)), labels)
        ax.set(xlim=(-1.35 * reach, 1.35 * reach), ylim=(len(parts) - 0.4, -0.6))
        ax.set(xlabel=caption, title=heading)
        ax.axvline(0, color=palette.INK, linewidth=0.8)
        ax.spines["left"].set_visible(False)
        ax.tick_params(axis="y", length=0)
        return finish(ax, path, families_for([*labels, heading, caption]))


def _margins(why: Explanation, n_named: int, n_bars: int) -> Array | None:
    """Two standard errors, for the bars of single attributes whose values were sampled."""
    if why.standard_errors is None or not why.standard_errors.any():
        return None
    return np.pad(2 * why.standard_errors.to_numpy()[:n_named], (0, n_bars - n_named))


def _rounded(value: Any) -> Any:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return MISSING_STATE
    return f"{value:.5g}" if isinstance(value, float) else value


def draw_importance(
    why: Explanations, path: PathLike | None, ax: Axes | None, title: str
) -> Figure:
    """Bars for the attributes that matter most over a table."""
    importance = why.importance
    importance = importance.head(min(max((importance >= _LEAST_SHOWN).sum(), 1), _MOST_BARS))
    labels = list(map(short, importance.index))
    n_attributes = len(why.contributions.columns)
    heading = printable(title) or (
        "What matters"
        if len(labels) == n_attributes
        else f"The top {len(labels)} of {n_attributes:,}"
    )
    sizes = importance.to_numpy()
    reach = sizes[np.isfinite(sizes)].max(initial=0.1)
    width = 5.6 + 0.085 * max(map(len, labels), default=0)
    with chart(ax, width, 1.2 + 0.3 * len(labels)) as ax:
        bars = ax.barh(
            range(len(labels)), np.minimum(sizes, 1.05 * reach), 0.65, color=palette.BLUE
        )
        ax.bar_label(bars, [f"{size:.2f}" for size in sizes], padding=3, fontsize=9)
        ax.set_yticks(range(len(labels)), labels)
        ax.set(xlim=(0, 1.2 * reach), ylim=(len(labels) - 0.4, -0.6))
        ax.set(xlabel=why.headline(), title=heading)
        ax.tick_params(axis="y", length=0)
        return finish(ax, path, families_for([*labels, heading]))


def draw_effects(
    model: Any,
    path: PathLike | None = None,
    *,
    attributes: Sequence[Hashable] | None = None,
    label: Hashable | None = None,
    against: Hashable | None = None,
    target: Hashable | None = None,
) -> Figure:
    """Draw each attribute's effect on the class, or each parent's on a node: a curve, or levels.

    For a classifier, an effect is what a value adds to the log-odds. For a network, it is the node's
    probability or mean at each value of one parent, averaged over the other parents.

    Bands and whiskers reach two standard errors each way. A pair of attributes is a heat map of
    what the boosted tables of an `AutoClassifier` add for the two together, beyond each alone.

    Parameters
    ----------
    model : fitted classifier or Network
        Naive Bayes, counted or trained; or `AutoClassifier`, whose naive Bayes is drawn.
    path : str or path, optional
        As in `draw`.
    attributes : list, optional
        Names, and pairs of names as tuples. The default is nine panels: the largest effects, and
        up to three of the pairs in ``members_``.
    label, against : hashable, optional
        The two classes. Of two, the default is the last against the first. Of more, each of up
        to eight is drawn against the mean of all. For a network, `label` is the state to draw.
    target : hashable, optional
        The node of a network whose parents to draw.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    PgmBayesError
        If the model is no naive Bayes, or no table joins a pair.

    Examples
    --------
    >>> data = pb.examples.iris()
    >>> model = pb.NaiveBayes(training="discriminative").fit(data.iloc[:, :4], data["species"])
    >>> len(pb.draw_effects(model, "effects.png").axes)
    4
    >>> net = pb.fit_network([("petal length (cm)", "petal width (cm)")], data)
    >>> len(pb.draw_effects(net, "curve.png", target="petal width (cm)").axes)
    1
    """
    if isinstance(model, Network):
        if against is not None:
            raise PgmBayesError("against= compares a classifier's classes. A network takes label=.")
        return draw_parent_effects(parent_effects(model, target, label), path, attributes)
    if target is not None:
        raise PgmBayesError("target= names a node of a network. Pass the classifier's network_.")
    state = state_of(model)
    effects = {
        each.column.name: each for each in sorted(effects_of(state), key=lambda each: -each.size)
    }
    names = _panels(attributes, list(effects), strongest_pairs(state))
    pairs = {name: name for name in names if _is_pair(name) and name not in effects}
    check_known("attribute", [part for name in names for part in pairs.get(name, [name])], effects)
    maps = {name: pair_effect(state, *name) for name in pairs}
    if not names:
        raise PgmBayesError("There is no attribute to draw.")
    contrasts, heading = _contrasts(effect_classes(state), label, against)
    heading = f"{short(state.target)}: {heading}"
    if state.mixture.pool.boosting is not None:
        heading += "\nin trained naive Bayes and its boosted tables, with"
        heading += f" {state.mixture.weights[0]:.0%} of the weight"
    elif state.mixture.pool.leads_with_star:
        heading += (
            f"\nin trained naive Bayes, which has {state.mixture.weights[0]:.0%} of the weight"
        )
    n_columns = 2 if len(names) == 4 else min(3, len(names))
    n_rows = -(-len(names) // n_columns)
    with house_style():
        width = 3.8 if maps else 3.1  # A heat map has a scale beside it.
        figure = Picture((max(5.5, width * n_columns), 0.9 + 2.4 * n_rows), layout="constrained")
        texts = [heading, *contrasts]
        first_curve = None
        for place, name in enumerate(names):
            if name in maps:
                ax = figure.add_subplot(n_rows, n_columns, place + 1)
                texts += paint_pair(ax, maps[name], contrasts)
                continue
            ax = figure.add_subplot(n_rows, n_columns, place + 1, sharey=first_curve)
            first_curve = first_curve or ax
            texts += _paint_effect(ax, effects[name], list(contrasts.values()))
            ax.tick_params(
                labelsize=9, labelleft=place % n_columns == 0 or names[place - 1] in maps
            )
        if first_curve is not None:
            figure.supylabel("effect on the log-odds", fontsize=10)
        families = families_for(texts)
        figure.suptitle(heading, fontfamily=list(families), fontsize=11)
        if len(contrasts) > 1 and first_curve is not None:
            lines = [
                Line2D([], [], color=colour, linewidth=3)
                for colour in palette.SERIES[: len(contrasts)]
            ]
            key = {"ncols": min(4, len(contrasts)), "prop": {"family": list(families)}}
            figure.legend(lines, list(contrasts), loc="outside lower center", **key)
        for ax in figure.axes[:-1]:
            finish(ax, None, families)
        return finish(figure.axes[-1], path, families)


def _is_pair(name: Any) -> bool:
    return isinstance(name, tuple) and len(name) == 2


def _panels(
    asked: Sequence[Hashable] | None, by_size: list[Hashable], pairs: Sequence[Hashable]
) -> list[Any]:
    """The attributes and the pairs to draw."""
    if asked is None:
        pairs = pairs[:_MOST_PAIRS]
        return [*by_size[: _MOST_PANELS - len(pairs)], *pairs]
    if isinstance(asked, str):
        return [asked]
    return [tuple(name) if isinstance(name, list) else name for name in asked]


def _contrast_margins(effect: Effect, contrasts: list[tuple[int, int | None]]) -> Array:
    """Two standard errors of each contrast, as (contrast, value); NaN where they are not known."""
    if effect.errors is None:
        return np.full((len(contrasts), len(effect.logs)), np.nan)
    errors = effect.errors.T
    # Effects sum to zero over n classes, so two of them have a correlation of -1 / (n - 1).
    widening = np.sqrt(len(errors) / max(len(errors) - 1, 1))
    return 2 * np.array(
        [
            errors[a] if b is None else widening * np.hypot(errors[a], errors[b])
            for a, b in contrasts
        ]
    )


def _contrasts(
    classes: list[Any], label: Hashable | None, against: Hashable | None
) -> tuple[dict[str, tuple[int, int | None]], str]:
    """Each curve's name and its two classes, and what the curves show."""
    check_known("class", (name for name in (label, against) if name is not None), classes)
    if len(classes) == 2:
        label = label if label is not None else classes[against != classes[1]]
        against = against if against is not None else classes[label == classes[0]]
    others = [name for name in classes if name != against]
    shown = others[: len(palette.SERIES)] if label is None else [label]
    rival = None if against is None else classes.index(against)
    which = "each class" if shown == others else f"{len(shown)} of {len(classes)} classes"
    heading = which if label is None else short(label)
    heading += " against " + ("the mean of all" if against is None else short(against))
    return {short(name): (classes.index(name), rival) for name in shown}, heading


def _paint_effect(ax: Axes, effect: Effect, contrasts: list[tuple[int, int | None]]) -> list[str]:
    """Paint one attribute, and give the texts that it shows."""
    with np.errstate(invalid="ignore"):
        curves = np.array(
            [effect.logs[:, a] - (0 if b is None else effect.logs[:, b]) for a, b in contrasts]
        )
    curves[~np.isfinite(curves)] = np.nan
    margins = _contrast_margins(effect, contrasts)
    n_numbers = len(effect.numbers)
    title, ticks = short(effect.column.name, 30), []
    if n_numbers:
        for curve, margin, colour in zip(curves, margins, palette.SERIES):
            ax.fill_between(
                effect.column.raw(effect.numbers),
                (curve - margin)[:n_numbers],
                (curve + margin)[:n_numbers],
                color=colour,
                alpha=0.2 if len(curves) == 1 else 0.12,
                linewidth=0,
            )
            marker = "o" if n_numbers < 12 else ""
            ax.plot(
                effect.column.raw(effect.numbers),
                curve[:n_numbers],
                color=colour,
                marker=marker,
                markersize=3,
            )
            if effect.labels:
                ax.axhline(curve[-1], color=colour, linestyle="dotted")
        ax.set_xlabel("dotted: missing" if effect.labels else "", fontsize=9)
        if effect.column.unit:
            ax.tick_params(axis="x", rotation=30)
        else:
            ax.locator_params(axis="x", nbins=4)
    else:
        kept = np.sort(
            np.argsort(-np.nan_to_num(np.abs(curves)).max(axis=0), kind="stable")[:_MOST_LABELS]
        )
        width = 0.8 / len(curves)
        for at, (curve, colour) in enumerate(zip(curves, palette.SERIES)):
            places = np.arange(len(kept)) + (at + 0.5) * width - 0.4
            ax.bar(places, curve[kept], width, color=colour)
            ends = (curve - margins[at])[kept], (curve + margins[at])[kept]
            ax.vlines(places, *ends, color=palette.INK, linewidth=0.8 if len(curves) == 1 else 0.4)
        ticks = [short(effect.labels[at], 16) for at in kept]
        slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(
            range(len(kept)), ticks, **(slant if len(kept) * max(map(len, ticks)) > 28 else {})
        )
        if len(kept) < len(effect.labels):
            title += f" ({len(kept)} of {len(effect.labels):,})"
    ax.axhline(0, color=palette.GREY, linewidth=0.7)
    ax.set_title(title, fontsize=10)
    return [title, *ticks]
