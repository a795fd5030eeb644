"""The effects of a node's parents: a curve for each number, and levels for each label."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pgm_bayes.data.column import Column
from pgm_bayes.errors import PgmBayesError, check_known
from pgm_bayes.model.questions.effects import LEVEL, ParentEffect, ParentEffects
from pgm_bayes.model.questions.means import numbers_of_states
from pgm_bayes.plotting import palette
from pgm_bayes.plotting.figures import Picture, finish, house_style, short
from pgm_bayes.plotting.fonts import families_for
from pgm_bayes.runtime.arrays import Array, Floats
from pgm_bayes.runtime.atomic_write import PathLike

_MOST_PANELS, _MOST_LABELS = 12, 10
_PER_DAY = {"days": 1, "hours": 24, "minutes": 1440, "seconds": 86_400}

_Scale: TypeAlias = Callable[[Floats], Any]


def draw_parent_effects(
    on_node: ParentEffects, path: PathLike | None, parents: Sequence[Hashable] | None
) -> Figure:
    """A panel for each parent, all on one scale."""
    effects = {effect.parent.name: effect for effect in on_node.effects}
    names = list(effects)[:_MOST_PANELS] if parents is None else parents
    names = [names] if isinstance(names, str) else list(names)
    check_known("parent", names, effects)
    if not names:
        raise PgmBayesError("There is no parent to draw.")
    outcomes = [short(state) for state in on_node.states[: len(palette.SERIES)]]
    heading, scale = _captions(on_node)
    to_height, unit = _axis_scale(on_node.units, on_node.effects[0].expected)
    scale += unit
    n_columns = 2 if len(names) == 4 else min(3, len(names))
    n_rows = -(-len(names) // n_columns)
    with house_style():
        figure = Picture((max(5.5, 3.1 * n_columns), 1.1 + 2.4 * n_rows), layout="constrained")
        texts = [heading, scale, *outcomes]
        for place, name in enumerate(names):
            first = figure.axes[0] if place else None
            ax = figure.add_subplot(n_rows, n_columns, place + 1, sharey=first)
            texts += _paint(ax, effects[name], to_height)
            ax.tick_params(labelsize=9, labelleft=place % n_columns == 0)
            ax.grid(axis="y", color=palette.PALE, linewidth=0.6)
        if on_node.states:
            figure.axes[0].set_ylim(0, min(figure.axes[0].get_ylim()[1], 1.02))
        families = families_for(texts)
        figure.supylabel(scale, fontfamily=list(families), fontsize=10)
        figure.suptitle(heading, fontfamily=list(families), fontsize=11)
        if len(outcomes) > 1:
            lines = [Line2D([], [], color=colour, linewidth=3) for colour in palette.SERIES]
            figure.legend(
                lines[: len(outcomes)],
                outcomes,
                loc="outside lower center",
                ncols=min(4, len(outcomes)),
                prop={"family": list(families)},
            )
        for ax in figure.axes[:-1]:
            finish(ax, None, families)
        return finish(figure.axes[-1], path, families)


def _captions(on_node: ParentEffects) -> tuple[str, str]:
    """The figure's heading, and what its scale measures."""
    name, states = short(on_node.node.name, 30), on_node.states
    heading = f"{name}, by each parent"
    if len(states) > len(palette.SERIES):
        heading += f" ({len(palette.SERIES)} of {len(states):,} states)"
    notes = ["averaged over the other parents"] if len(on_node.effects) > 1 else []
    if on_node.effects[0].bounds is not None:
        notes.append(f"with {LEVEL:.0%} intervals")
    heading = "\n".join([heading, ", ".join(notes)]).rstrip()
    if len(states) == 1:
        return heading, f"P({name} = {short(states[0], 16)})"
    return heading, "probability" if states else f"mean of {name}"


def _axis_scale(column: Column, numbers: Floats) -> tuple[_Scale, str]:
    """What to plot for a column's numbers, and the end of its caption. Matplotlib has no durations."""
    if column.unit != "duration":
        return column.raw, ""
    longest = np.nanmax(np.abs(numbers))
    unit = next((unit for unit, n in _PER_DAY.items() if longest * n >= 3), "seconds")
    return lambda days: days * _PER_DAY[unit], f", in {unit}"


def _paint(ax: Axes, effect: ParentEffect, to_height: _Scale) -> list[str]:
    """Paint one parent, and give the texts that it shows."""
    parent = effect.parent
    bounds = [effect.expected] * 2 if effect.bounds is None else effect.bounds
    # As (outcome, expected or lower or upper, parent's state).
    series = np.stack([effect.expected, *bounds]).transpose(2, 0, 1)[: len(palette.SERIES)]
    numeric = numbers_of_states(parent) if parent.cuts or parent.ordered else None
    title, ticks = short(parent.name, 30), []
    if numeric:
        title += _paint_curves(ax, series, *numeric, to_height)
    else:
        ticks = _paint_levels(ax, series, parent, to_height)
        if len(ticks) < parent.n_states:
            title += f" ({len(ticks)} of {parent.n_states:,})"
    ax.set_title(title, fontsize=10)
    return [title, *ticks]


def _paint_curves(
    ax: Axes, series: Floats, parent: Column, numbers: Floats, to_height: _Scale
) -> str:
    """Paint a curve for each outcome, and give the end of the panel's title."""
    order = np.argsort(numbers)
    to_place, unit = _axis_scale(parent, numbers)
    places = to_place(numbers[order])
    for rows, colour in zip(series, palette.SERIES):
        expected, lower, upper = (to_height(row[order]) for row in rows)
        ax.fill_between(places, lower, upper, color=colour, alpha=0.18, linewidth=0)
        ax.plot(places, expected, color=colour, marker="o", markersize=3)
        if rows.shape[1] > len(numbers):
            ax.axhline(to_height(rows[0, -1:])[0], color=colour, linestyle="dotted")
            ax.set_xlabel("dotted: missing", fontsize=9)
    if parent.unit == "date":
        ax.tick_params(axis="x", rotation=30)
    else:
        ax.locator_params(axis="x", nbins=4)
    return unit


def _paint_levels(ax: Axes, series: Floats, parent: Column, to_height: _Scale) -> list[str]:
    """Paint the labels that stand out most, in their own order, and give their names."""
    expected = series[:, 0]
    distances = np.abs(expected - expected.mean(axis=1, keepdims=True)).max(axis=0)
    kept: Array = np.sort(np.argsort(-distances, kind="stable")[:_MOST_LABELS])
    for place, (rows, colour) in enumerate(zip(series, palette.SERIES)):
        places = np.arange(len(kept)) + 0.6 * ((place + 0.5) / len(series) - 0.5)
        levels, lower, upper = (to_height(row[kept]) for row in rows)
        ax.vlines(places, lower, upper, color=colour, alpha=0.35, linewidth=3)
        ax.plot(places, levels, "o", color=colour, markersize=5)
    ticks = [short(parent.states[code], 16) for code in kept]
    ax.set(xlim=(-0.6, len(kept) - 0.4))
    if len(kept) * max(map(len, ticks)) > 28:
        ax.set_xticks(range(len(kept)), ticks, rotation=35, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(range(len(kept)), ticks)
    return ticks
