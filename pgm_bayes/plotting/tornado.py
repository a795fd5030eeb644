"""The tornado chart of `Network.sensitivity`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.plotting import palette
from pgm_bayes.plotting.figures import chart, finish, short
from pgm_bayes.plotting.fonts import families_for, printable
from pgm_bayes.runtime.atomic_write import PathLike

_MOST_BARS = 12
_STEP = 0.01


def draw_tornado(
    entries: pd.DataFrame, path: PathLike | None, ax: Axes | None, title: str
) -> Figure:
    """How far the posterior moves for a small step of each entry, at the slope that it has now.

    The entries of one row move together, so each row shows its largest only.
    """
    if not {"node", "parents", "state", "probability"} <= set(entries.columns):
        raise PgmBayesError("Expected the table that Network.sensitivity returns.")
    order = np.argsort(-entries["derivative"].abs().to_numpy(np.float32), kind="stable")
    top = entries.iloc[order].drop_duplicates(["node", "parents"]).head(_MOST_BARS)
    top = top[top["derivative"] != 0]
    names = entries.attrs.get("parents", {})
    labels = [_label(row, names.get(row.node, ())) for row in top.itertuples()]
    question = printable(entries.attrs.get("question", "the posterior"))
    centre = entries.attrs.get("posterior", 0.0)
    heading = printable(title) or (
        f"{question} = {centre:.3g}" if "posterior" in entries.attrs else ""
    )
    probability, slope = top["probability"].to_numpy(), top["derivative"].to_numpy()
    width = 4.8 + 0.075 * max(map(len, labels), default=0)
    with chart(ax, width, 1.7 + 0.3 * len(labels)) as ax:
        places = np.arange(len(labels))
        steps = {
            "lowered": -np.minimum(probability, _STEP),
            "raised": np.minimum(1 - probability, _STEP),
        }
        for (word, step), colour in zip(steps.items(), (palette.ORANGE, palette.BLUE)):
            bars = ax.barh(
                places,
                slope * step,
                0.65,
                centre,
                color=colour,
                label=f"entry {word} by up to {_STEP}",
            )
            for bar in bars:
                bar.sticky_edges.x.clear()
        ax.axvline(centre, color=palette.INK, linewidth=0.8)
        ax.set_yticks(places, labels, fontsize=9)
        ax.set(ylim=(len(labels) - 0.4, -0.6), title=heading)
        ax.set_xlabel(f"{question}, to first order" if labels else "No entry moves it.")
        ax.spines["left"].set_visible(False)
        ax.tick_params(axis="y", length=0)
        ax.locator_params(axis="x", nbins=5)
        ax.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, -0.55 / (0.6 + 0.3 * len(labels))),
            ncols=2,
            fontsize=9,
        )
        return finish(ax, path, families_for([*labels, heading, question]))


def _label(row: Any, parents: tuple[Any, ...]) -> str:
    states = [f"{name} = {state}" for name, state in zip(parents, row.parents)] or map(
        str, row.parents
    )
    condition = f" | {short(', '.join(states), 50)}" if row.parents else ""
    return f"P({short(row.node, 24)} = {short(row.state, 24)}{condition}) = {row.probability:.3g}"
