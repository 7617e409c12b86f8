"""Plots as inline SVG."""

import io
import threading
import warnings
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from app.problems import printable
from app.reports.page import Curves, Intervals

# Okabe and Ito's colours, which people with colour blindness can tell apart. Markers differ too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f5539", "#444444")
MARKERS = "osD^vP<X>"
LONGEST_LABEL = 34
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
}

_lock = threading.Lock()  # matplotlib's settings and fonts are shared by all threads


def svg(plot: Curves | Intervals, salt: str) -> Markup:
    """`salt` keeps the ids of one page's plots apart. matplotlib escapes the text that it writes."""
    with _lock, matplotlib.rc_context(STYLE | {"svg.hashsalt": salt}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        height = 4.4 if plot.wide else 3.6 if isinstance(plot, Curves) else max(2.2, 1.2 + 0.3 * len(plot.labels))
        figure = Figure((9.6 if plot.wide else 4.8, height), layout="constrained")
        axes = figure.add_subplot(xlabel=plot.x_label)
        entries = _curves(axes, plot) if isinstance(plot, Curves) else _intervals(axes, plot)
        if len(entries) > 1 or (entries and isinstance(plot, Curves)):
            figure.legend(
                [artist for artist, _ in entries],
                [_label(name) for _, name in entries],
                loc="outside right upper" if plot.wide else "outside lower center",
                ncols=1 if plot.wide else 2,
            )
        figure.savefig(
            text := io.StringIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def _curves(axes: Axes, plot: Curves) -> list[tuple[Artist, str]]:
    axes.set_ylabel(plot.y_label)
    looks, entries = zip(cycle(COLOURS), cycle(MARKERS)), list[tuple[Artist, str]]()
    for series in plot.series:
        x, y = np.array(series.x, float), np.array(series.y, float)
        if series.style == "guide":
            (line,) = axes.plot(x, y, ":", color="#777777")
        elif series.style == "mark":
            (line,) = axes.plot(x, y, "o", color="black", fillstyle="none", markersize=11, zorder=3)
        else:
            (colour, marker), style = next(looks), {"line": "-", "dashed": "--", "points": ""}[series.style]
            (line,) = axes.plot(x, y, linestyle=style, color=colour, marker=marker, markersize=4, linewidth=1.4)
        for note, *at in zip(series.notes, x, y, strict=False):
            axes.annotate(note, (at[0], at[1]), (5, -9), textcoords="offset points", fontsize=7, color="#555555")
        entries.append((line, series.name))
    if plot.least_x is not None and axes.dataLim.x0 < plot.least_x:
        axes.set_xlim(plot.least_x, axes.dataLim.x1 + (axes.dataLim.x1 - plot.least_x) / 30)
    return entries


def _intervals(axes: Axes, plot: Intervals) -> list[tuple[Artist, str]]:
    rows, entries = np.arange(len(plot.labels)), list[tuple[Artist, str]]()
    for at, (name, estimates) in enumerate(plot.series.items()):
        value, low, high = (np.array([one.get(end) for one in estimates], float) for end in ("value", "low", "high"))
        height = rows + 0.28 * (at - (len(plot.series) - 1) / 2)
        axes.hlines(height, low, high, color=COLOURS[at])
        entries.append((axes.plot(value, height, MARKERS[at], color=COLOURS[at], markersize=5)[0], name))
    axes.locator_params("x", nbins=5)
    axes.axvline(0, color="#777777", linewidth=0.8)
    axes.set_yticks(rows, list(map(_label, plot.labels)))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    return entries


def _label(text: str) -> str:
    return printable(text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 1]}\N{HORIZONTAL ELLIPSIS}")
