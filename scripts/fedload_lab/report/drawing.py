"""How every figure looks."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import LogLocator, MaxNLocator

from fedload_lab.report.parts import Figure

# Color-blind readers can tell Okabe and Ito's colors apart. Further series differ in line style or marker.
BLUE, ORANGE, GREEN, RED, PINK, SKY, BLACK = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#000000",
)
WIDTH = 8.4  # inches


@contextmanager
def figure_style() -> Iterator[None]:
    settings: Any = {
        "svg.fonttype": "none",  # text stays text, in the reader's own fonts
        "svg.hashsalt": "fedload",
        "text.parse_math": False,  # a $ in a client's name is only a $
        "font.size": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#eeeeee",
        "legend.frameon": False,
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_axes(x: str, y: str, height: float = 3.4) -> Axes:
    axes = Canvas(figsize=(WIDTH, height), layout="constrained").add_subplot(xlabel=x, ylabel=y)
    if x == "round":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return axes


def line_styles() -> Iterator[tuple[str, str]]:
    colors = BLUE, ORANGE, GREEN, RED, PINK, SKY, BLACK
    return cycle((color, style) for style in ("-", "--", ":", "-.") for color in colors)


def use_log_scale(axes: Axes) -> None:
    """Makes the y axis logarithmic, with plain numbers as its labels."""
    axes.set_yscale("log")
    ticks = axes.yaxis
    low, high = ticks.get_view_interval()
    ticks.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    ticks.set_major_formatter("{x:,.10g}")
    ticks.set_minor_formatter("")


def finished(name: str, caption: str, axes: Axes, legend_columns: int = 4) -> Figure:
    canvas, svg = axes.get_figure(root=True), io.BytesIO()
    assert canvas
    if axes.get_legend_handles_labels()[0]:
        canvas.legend(loc="outside upper left", ncols=legend_columns)
    canvas.savefig(svg, format="svg", dpi=150, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return Figure(name, caption, svg.getvalue())


def shortened(text: str, most: int = 24) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 + 1 :]}"
