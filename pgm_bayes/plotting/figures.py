"""Making and saving figures with no display, and the same bytes every time."""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.plotting import palette
from pgm_bayes.plotting.fonts import printable
from pgm_bayes.runtime.atomic_write import PathLike, write_whole

FORMATS = {"png": {"Software": None}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_MOST_PIXELS, _LONGEST_SIDE = 16e6, 30_000
_SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pgm_bayes",
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}


class Picture(Figure):
    """A figure that pyplot does not hold on to, and that a notebook can show."""

    def _repr_png_(self) -> bytes:
        return render(self, "png", 100)


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    """Our settings in place of the user's. A lacking glyph has had its one warning already."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def format_of(path: PathLike) -> str:
    """A picture's format, from its suffix."""
    suffix = Path(path).suffix.lower()[1:]
    if suffix not in FORMATS:
        raise PgmBayesError(
            f"A picture's name must end in .png, .svg or .pdf, unlike {Path(path).name!r}."
        )
    return suffix


def render(figure: Figure, form: str, dpi: float = 200) -> bytes:
    """A figure's bytes. A very large one gets fewer dots per inch."""
    width, height = figure.get_size_inches()
    dpi = min(dpi, (_MOST_PIXELS / (width * height)) ** 0.5, _LONGEST_SIDE / max(width, height))
    options: dict[str, Any] = {"pil_kwargs": {"compress_level": 3}} if form == "png" else {}
    buffer = io.BytesIO()
    with house_style():
        figure.savefig(buffer, format=form, dpi=dpi, metadata=FORMATS[form], **options)
    return buffer.getvalue()


def data_address(figure: Figure) -> str:
    """A figure as SVG, in an address that a page can show with no other file."""
    return f"data:image/svg+xml;base64,{base64.b64encode(render(figure, 'svg')).decode()}"


def short(label: Any, most: int = 40) -> str:
    """A label that fits beside an axis."""
    text = printable(label)
    return text if len(text) <= most else text[: most - 1] + "…"


def label_cell(ax: Axes, row: int, column: int, text: str, shade: float) -> None:
    """Write in a heat map's cell, in a colour that shows against its shade, from 0 to 1."""
    colour = "white" if shade > 0.6 else palette.INK
    ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)


@contextlib.contextmanager
def chart(ax: Axes | None, width: float, height: float) -> Iterator[Axes]:
    """Draw in the house style, on the caller's axes or on a new figure of this many inches."""
    with house_style():
        yield Picture((width, height), layout="constrained").add_subplot() if ax is None else ax


def finish(ax: Axes, path: PathLike | None, families: tuple[str, ...] = ()) -> Figure:
    """Set the fonts of a chart's text, and save its figure if there is a path."""
    if families:
        for text in ax.findobj(Text):
            text.set(fontfamily=list(families), parse_math=False, usetex=False)
    figure = cast(Figure, ax.figure.figure)  # The axes may be in a subfigure.
    if path is not None:
        write_whole(path, render(figure, format_of(path)))
    return figure
