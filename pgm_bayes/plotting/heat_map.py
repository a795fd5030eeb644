"""A pair's joint effect as a heat map. Each value is as wide as its share of the training rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from pgm_bayes.classifiers.contract.joint_effects import PairAxis, PairEffect
from pgm_bayes.plotting import palette
from pgm_bayes.plotting.figures import short
from pgm_bayes.runtime.arrays import Floats

_COLOURS = LinearSegmentedColormap.from_list("effect", [palette.RED, "#ffffff", palette.BLUE])
_TICK_SHARES = (0.1, 0.37, 0.63, 0.9)
# A label's name needs this share of the axis to itself.
_LABEL_ROOM = 0.11


def paint_pair(
    ax: Axes, pair: PairEffect, contrasts: dict[str, tuple[int, int | None]]
) -> list[str]:
    """Paint the contrast of classes that the pair moves most, and give the texts that are shown."""
    first, second = pair.axes
    shares = np.outer(first.shares, second.shares)
    maps = {
        name: pair.logs[..., label] - (0 if rival is None else pair.logs[..., rival])
        for name, (label, rival) in contrasts.items()
    }
    name = max(maps, key=lambda name: float((shares * maps[name] ** 2).sum()))
    reach = max(float(np.abs(maps[name][shares > 0]).max()), 1e-6)
    edges = [np.r_[0, np.cumsum(axis.shares)] for axis in pair.axes]
    mesh = ax.pcolormesh(
        *edges, maps[name].T, cmap=_COLOURS, vmin=-reach, vmax=reach, rasterized=True
    )
    bar = ax.figure.colorbar(mesh, ax=ax, fraction=0.05, pad=0.02)
    bar.ax.tick_params(labelsize=8)
    title = "together" if len(maps) == 1 else f"together, for {name}"
    texts = [title]
    for side, axis, own_edges in zip((ax.xaxis, ax.yaxis), pair.axes, edges):
        ticks = _ticks(axis, own_edges)
        side.set_ticks(list(ticks), list(ticks.values()))
        side.set_label_text(short(axis.column.name, 26), fontsize=9)
        texts += [*ticks.values(), side.get_label_text()]
    for label in ax.get_xticklabels():
        label.set(rotation=40, ha="right", rotation_mode="anchor")
    ax.tick_params(labelsize=8)
    ax.grid(False)
    ax.set_title(title, fontsize=10)
    return texts


def _ticks(axis: PairAxis, edges: Floats) -> dict[float, str]:
    """Names for the commonest labels, and then a few of a number's cuts, where there is room."""
    n_stretches = len(axis.shares) - len(axis.labels)
    middles = (edges[n_stretches:-1] + edges[n_stretches + 1 :]) / 2
    offers = [
        (middles[place], short(axis.labels[place], 12))
        for place in np.argsort(-axis.shares[n_stretches:], kind="stable")
    ]
    if axis.cuts is not None and len(axis.cuts):
        places = edges[1:n_stretches]
        for share in _TICK_SHARES:
            nearest = int(np.abs(places - share * edges[n_stretches]).argmin())
            offers.append((places[nearest], _number(axis, axis.cuts[nearest])))
    ticks: dict[float, str] = {}
    for place, text in offers:
        if all(abs(place - other) > _LABEL_ROOM for other in ticks):
            ticks[float(place)] = text
    return ticks


def _number(axis: PairAxis, cut: float) -> str:
    assert axis.cuts is not None
    if axis.column.unit:
        moment = axis.column.raw(np.array([cut]))[0]
        return str(moment.round("D" if np.ptp(axis.cuts) > 10 else "s")).split(" 00:00:00")[0]
    # Enough digits to tell apart the ticks of a number that lies far from zero.
    spread = np.ptp(axis.cuts / 2) or abs(cut) or 1.0
    digits = 3 + int(np.log10(max(abs(cut) / spread, 1)))
    return f"{cut:,.0f}" if 1000 <= abs(cut) < 1e9 and spread > 50 else f"{cut:.{digits}g}"
