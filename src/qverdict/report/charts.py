"""A chart is a list of panels, each as wide as a phone, so that the page can reflow them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import ArrayLike

from qverdict.arrays import Floats
from qverdict.report.formats import printable
from qverdict.report.style import GRID, INK, MUTED, WHITE, Style, shortened, width_of

WIDTH = 330
_TOP, _RIGHT, _BOTTOM, _LABEL_ROOM = 26, 18, 40, 125
_MOST_MARKERS = 15

Draw = Callable[[Axes], None]


@dataclass
class Panel:
    """One `Axes`. Its size is fixed beforehand: a layout engine would double the drawing time."""

    title: str
    draw: Draw
    height: float
    width: float = WIDTH
    margins: tuple[float, float, float, float] = (0, 0, 0, 0)
    """Left, top, right and bottom."""


@dataclass
class Chart:
    name: str
    caption: str
    panels: list[Panel]
    legend: dict[str, Style] = field(default_factory=dict)
    folded: str | None = None
    """A heading under which the page keeps the chart until it is asked for."""


def xy_panel(title: str, x: str, y: str, draw: Draw, depth: float = 150, left: float = 56) -> Panel:
    """One value against another."""

    def labelled(ax: Axes) -> None:
        ax.grid(True)
        ax.set_ylabel(y, verticalalignment="top")
        ax.yaxis.set_label_coords((2 - left) / (WIDTH - left - _RIGHT), 0.5)
        draw(ax)

    return _framed(title, x, labelled, left, depth)


def row_panel(title: str, x: str, names: Sequence[str], draw: Draw, pitch: float = 24) -> Panel:
    """Values for each of `names`, whose rows are at y = 0, 1, ... from the top."""
    labels = [_wrapped(name) for name in names]
    left = min(max(map(width_of, names)), _LABEL_ROOM) + 12

    def labelled(ax: Axes) -> None:
        ax.grid(True, axis="x")
        ax.tick_params("y", labelcolor=INK, labelsize=11 if labels == list(names) else 10, pad=8)
        ax.set_yticks(range(len(names)), labels, linespacing=1.1)
        ax.set_ylim(len(names) - 0.5, -0.5)
        ax.yaxis.set_label_coords(edge := -left / (WIDTH - left - _RIGHT), 0.5)
        stripes = [
            [(edge, y - 0.5), (1, y - 0.5), (1, y + 0.5), (edge, y + 0.5)]
            for y in range(len(names) - 2, -1, -2)
        ]
        shade = PolyCollection(stripes, fc=GRID, alpha=0.4, zorder=0, clip_on=False)
        ax.add_collection(shade, autolim=False).set_transform(ax.get_yaxis_transform())
        draw(ax)

    return _framed(title, x, labelled, left, pitch * len(names))


def grid_panel(
    title: str,
    x: str,
    across: Sequence[str],
    down: Sequence[str],
    values: Floats,
    texts: Mapping[tuple[int, ...], str],
    colours: str,
    span: tuple[float, float],
) -> Panel:
    """A heat map of `values`, with `texts` in the cells of their row and column."""
    labels = [shortened(printable(name), _LABEL_ROOM, 10) for name in down]
    left, every = max(width_of(label, 10) for label in labels) + 12, -(-len(down) // 16)
    room, many = (WIDTH - left - _RIGHT) / len(across) * every, values.size > 400

    def draw(ax: Axes) -> None:
        edges = (np.arange(len(names) + 1) - 0.5 for names in (across, down))
        mesh = ax.pcolormesh(*edges, values, cmap=colours, clim=span, rasterized=many)
        mesh.set(edgecolor=WHITE, linewidth=0 if many else 0.5)
        ax.invert_yaxis()
        names = [shortened(printable(name), room, 10) for name in across[::every]]
        ax.set_xticks(range(0, len(across), every), names)
        ax.set_yticks(range(0, len(down), every), labels[::every])
        for (row, column), text in texts.items():
            dark = np.sum(mesh.to_rgba(values[row, column])[:3]) < 1.4
            size = 10 if room > 50 else 8
            ax.text(
                column, row, text, ha="center", va="center", color=WHITE if dark else INK, size=size
            )

    pitch = 36 if len(down) < 7 or any("\n" in text for text in texts.values()) else 220 / len(down)
    return _framed(title, x, draw, left, pitch * len(down))


def short_ticks(ax: Axes) -> None:
    """Thousands as k and millions as M, once the limits are set."""
    for axis in (ax.xaxis, ax.yaxis):
        if np.abs(axis.get_view_interval()).max() >= 1e4:
            axis.set_major_formatter(EngFormatter(sep=""))


def _framed(title: str, x: str, draw: Draw, left: float, depth: float) -> Panel:
    def framed(ax: Axes) -> None:
        # Matplotlib measures every tick label to place a title or label that has no position.
        heading, start = (
            shortened(printable(title), WIDTH - 8, 13.5),
            (2 - left) / (WIDTH - left - _RIGHT),
        )
        ax.set_title(heading, x=start, y=1, pad=10, ha="left", size=12, weight="bold")
        ax.set_xlabel(x)
        ax.xaxis.set_label_coords(0.5, -21 / depth)
        ax.tick_params(bottom=False, left=False, length=0, pad=5, labelsize=10, labelcolor=MUTED)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        draw(ax)

    return Panel(title, framed, _TOP + depth + _BOTTOM, margins=(left, _TOP, _RIGHT, _BOTTOM))


def _wrapped(name: str) -> str:
    """A long name breaks at its last space, or else in half."""
    half = name.rfind(" ") + 1 or (len(name) + 1) // 2
    parts = [name] if width_of(name) <= _LABEL_ROOM else [name[:half], name[half:]]
    return "\n".join(shortened(part.strip(), _LABEL_ROOM, 10) for part in parts)


def limits(values: ArrayLike, least_span: float = 0.02) -> tuple[float, float]:
    """Of an axis around the finite `values`. `least_span` keeps noise from looking large."""
    finite = np.ma.masked_invalid(np.asarray(values, float)).compressed()
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    span = max(high - low, least_span, 1e-3 * abs(high))
    return (low + high) / 2 - 0.55 * span, (low + high) / 2 + 0.55 * span


def series(ax: Axes, x: ArrayLike, y: ArrayLike, style: Style, label: str, order: int = 0) -> None:
    """A long line gets a marker now and then. A lower `order` lies on top."""
    every = 1 if np.size(x) <= _MOST_MARKERS else np.size(x) // 4
    marked, height = (order % every, every), 2 + 1 / (order + 2)
    ax.plot(x, y, label=label, markevery=marked, zorder=height, **style.keywords(5.4))


def band(ax: Axes, x: ArrayLike, low: ArrayLike, high: ArrayLike, style: Style) -> None:
    ax.fill_between(x, low, high, color=style.colour, alpha=0.16, linewidth=0)
