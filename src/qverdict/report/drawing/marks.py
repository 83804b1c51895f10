"""What a figure is made of. Units are CSS pixels, from the top left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from qverdict.report.drawing.text import SIZE

Point = tuple[float, float]
Anchor = Literal["start", "middle", "end"]

WIDTH = 330
INK, MUTED, GRID, WHITE = "#1c2430", "#5b6573", "#e3e6ea", "#ffffff"
# Okabe and Ito's colours for colour-blind readers, with grey for their yellow, which is too faint.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c")
DASHED, DOTTED = (5.0, 3.0), (1.5, 2.5)


def _polygon(*radii: float, corners: int, turn: float = 0) -> list[Point]:
    angles = [2 * math.pi * (at / corners + turn) for at in range(corners)]
    return [
        (radii[at % len(radii)] * math.sin(angle), -radii[at % len(radii)] * math.cos(angle))
        for at, angle in enumerate(angles)
    ]


# Outlines of about the area of the unit circle, which has none here: both formats have a true one.
SYMBOLS: dict[str, list[Point]] = {
    "circle": [],
    "square": _polygon(1.25, corners=4, turn=1 / 8),
    "up": _polygon(1.45, corners=3),
    "diamond": _polygon(1.3, corners=4),
    "down": _polygon(1.45, corners=3, turn=1 / 2),
    "star": _polygon(1.55, 0.7, corners=10),
    "cross": _polygon(1.55, 0.55, corners=8, turn=1 / 8),
}


class Line(NamedTuple):
    points: Sequence[Point]
    colour: str = INK
    width: float = 1
    dash: Sequence[float] = ()


class Area(NamedTuple):
    points: Sequence[Point]
    colour: str
    opacity: float = 1
    edge: str | None = None


class Dots(NamedTuple):
    points: Sequence[Point]
    colour: str = INK
    symbol: str = "circle"
    radius: float = 3
    hollow: bool = False

    def outlines(self) -> list[list[Point]]:
        shape = [(self.radius * dx, self.radius * dy) for dx, dy in SYMBOLS[self.symbol]]
        return [[(x + dx, y + dy) for dx, dy in shape] for x, y in self.points]


class Text(NamedTuple):
    """`y` is the middle of the line. Upright text reads from the bottom up."""

    x: float
    y: float
    text: str
    anchor: Anchor = "middle"
    colour: str = INK
    size: float = SIZE
    bold: bool = False
    upright: bool = False

    @property
    def drop(self) -> float:
        """From the middle of the line to its baseline."""
        return 0.36 * self.size


Mark = Line | Area | Dots | Text


def box(left: float, top: float, right: float, bottom: float) -> list[Point]:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


@dataclass
class Panel:
    title: str
    height: float
    width: float = WIDTH
    marks: list[Mark] = field(default_factory=list)

    def add(self, *marks: Mark) -> None:
        self.marks.extend(marks)


class Style(NamedTuple):
    """How a series looks. Its symbol repeats what its colour says."""

    colour: str
    symbol: str | None = "circle"
    dash: Sequence[float] | None = ()
    """None for no line."""
    hollow: bool = False

    def marks(self, points: Sequence[Point], dotted: Sequence[Point], radius: float) -> list[Mark]:
        """A line through `points`, with symbols at those that are `dotted`."""
        marks: list[Mark] = []
        if self.dash is not None and len(points) > 1:
            marks.append(Line(points, self.colour, 1.5, self.dash))
        if self.symbol and dotted:
            marks.append(Dots(dotted, self.colour, self.symbol, radius, self.hollow))
        return marks

    @property
    def swatch(self) -> Panel:
        return Panel("", 14, 26, self.marks([(1, 7), (25, 7)], [(13, 7)], 3.4))


def styles(names: Sequence[str], lines: bool = True) -> dict[str, Style]:
    """Colours and symbols cycle at different lengths, so 56 names all look different."""
    symbols = list(SYMBOLS)
    return {
        name: Style(COLOURS[at % len(COLOURS)], symbols[at % len(symbols)], () if lines else None)
        for at, name in enumerate(names)
    }


@dataclass
class Figure:
    name: str
    """Of its PDF."""
    caption: str
    panels: list[Panel]
    legend: dict[str, Style] = field(default_factory=dict)
    folded: str | None = None
    """A heading under which the page keeps the figure until it is asked for."""
