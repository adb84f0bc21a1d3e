"""How every figure looks."""

import io
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import cycle, takewhile
from operator import eq
from textwrap import fill
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator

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
WIDTH, NARROW_WIDTH = 8.4, 4.2  # inches


@contextmanager
def figure_style() -> Iterator[None]:
    settings: Any = {
        "svg.fonttype": "none",  # text stays text, in the reader's own fonts
        "pdf.fonttype": 42,  # Many publishers refuse the default, Type 3.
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
    canvas, (handles, labels) = axes.get_figure(root=True), axes.get_legend_handles_labels()
    assert canvas
    if handles:
        canvas.legend(loc="outside upper left", ncols=legend_columns)
    svg = _saved(canvas, "svg")
    canvas.set_layout_engine("none")  # The PDF keeps that layout, which saves working it out again.
    pdf = _saved(canvas, "pdf")
    canvas.set_layout_engine("constrained")
    canvas.set_figwidth(NARROW_WIDTH)
    if len(ticks := axes.get_xticks()) > 6 and isinstance(
        axes.xaxis.get_major_locator(), FixedLocator | AutoDateLocator
    ):
        axes.set_xticks(ticks[::2], [each.get_text() for each in axes.get_xticklabels()[::2]])
    if handles:
        canvas.legends.pop()
        columns = 1 if max(map(len, labels)) > 22 else min(legend_columns, 2)
        canvas.legend(handles, [fill(each, 46) for each in labels], loc="outside upper left", ncols=columns)
    return Figure(name, caption, svg, _saved(canvas, "svg"), pdf)


def _saved(canvas: Canvas, format: str) -> bytes:
    undated = ["Date", "Creator", "Format", "Type"] if format == "svg" else ["CreationDate"]
    canvas.savefig(file := io.BytesIO(), format=format, dpi=150, metadata=dict.fromkeys(undated))
    return file.getvalue()


def _common_length(text: str, other: str) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, text, other)))


def shortened(texts: Collection[str], most: int = 24) -> list[str]:
    """Short labels that still differ. Each long text keeps the part where it differs from its most alike."""
    labels = []
    for text in texts:
        shared = max((_common_length(text, other) for other in texts if other != text), default=0)
        start = max(min(shared - most // 2, len(text) - most + 1), 0) if shared >= most - 2 else 0
        kept = text if len(text) <= most else "…" * bool(start) + text[start:]
        labels.append(kept if len(kept) <= most else f"{kept[: most - 1]}…")
    return [
        f"{label} ({place})" if labels.count(label) > 1 else label for place, label in enumerate(labels, 1)
    ]
