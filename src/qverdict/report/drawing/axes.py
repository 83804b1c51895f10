"""Two kinds of chart: one value against another, and a value for each of several names."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from qverdict.report.drawing.marks import (
    GRID,
    MUTED,
    WIDTH,
    Area,
    Line,
    Panel,
    Point,
    Style,
    Text,
    box,
)
from qverdict.report.drawing.text import shortened, two_lines, width_of

_TITLE_SIZE, _TICK_SIZE = 12, 10
_TOP, _BOTTOM, _RIGHT = 26, 40, WIDTH - 18
_LABEL_ROOM = 125
_MOST_SYMBOLS = 15


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: dict[float, str]
    warp: Callable[[float], float] = float

    @classmethod
    def around(cls, label: str, values: Iterable[float], least_span: float = 0.02) -> Self:
        """Round ticks over the finite `values`. `least_span` keeps noise from looking large."""
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite), max(finite)
        span = max(high - low, least_span, 1e-3 * abs(high), 1e-12)
        low, high = (low + high) / 2 - 0.55 * span, (low + high) / 2 + 0.55 * span
        power = 10.0 ** math.floor(math.log10(span / 5.5))
        step = next(power * m for m in (1, 2, 5, 10) if power * m >= span / 5.5)
        ticks = [at * step for at in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return cls(label, low, high, {tick: _tick_text(tick, step) for tick in ticks})

    @classmethod
    def steps(cls, label: str, names: Sequence[str]) -> Self:
        """Evenly spaced at 0, 1, 2, ..., and named as often as there is room."""
        widest = max(width_of(name, _TICK_SIZE) for name in names) + 6
        every = math.ceil(len(names) * widest / (WIDTH - 70))
        return cls(label, -0.3, len(names) - 0.7, dict(list(enumerate(names))[::every]))

    def between(self, start: float, end: float) -> Callable[[float], float]:
        """From a value to its pixel. One that is out of range stays at the edge."""
        low, high, warp = self.low, self.high, self.warp
        origin, scale = warp(low), (end - start) / (warp(high) - warp(low))
        return lambda value: start + scale * (warp(min(max(value, low), high)) - origin)


def _tick_text(value: float, step: float) -> str:
    if step >= 1e9 or step < 1e-5:
        text = f"{value:.6g}"
    elif step >= 1e3 and value:
        text = f"{value / 1e6:g}M" if step >= 2e5 else f"{value / 1e3:g}k"
    else:
        text = f"{value:.{max(0, -math.floor(math.log10(step) + 1e-9))}f}"
    return text.replace("-", "\N{MINUS SIGN}")


class _Chart(Panel):
    """A title, and a horizontal axis with its grid."""

    def __init__(self, title: str, x: Axis, left: float, depth: float) -> None:
        super().__init__(title, _TOP + depth + _BOTTOM)
        self.left, self.right, self.top, self.bottom = left, _RIGHT, _TOP, _TOP + depth
        self.x = x.between(left, _RIGHT)
        heading = shortened(title, WIDTH - 8, _TITLE_SIZE, bold=True)
        self.add(Text(2, 11, heading, "start", size=_TITLE_SIZE, bold=True))
        for value, text in x.ticks.items():
            self.rule(value, GRID)
            self.add(Text(self.x(value), self.bottom + 10, text, colour=MUTED, size=_TICK_SIZE))
        self.add(Line([(left, self.bottom), (_RIGHT, self.bottom)], MUTED))
        self.add(Text((left + _RIGHT) / 2, self.bottom + 26, x.label, colour=MUTED))

    def rule(self, value: float, colour: str) -> None:
        self.add(Line([(self.x(value), self.top), (self.x(value), self.bottom)], colour))


class Plot(_Chart):
    def __init__(self, title: str, x: Axis, y: Axis, depth: float = 150) -> None:
        widest = max(width_of(text, _TICK_SIZE) for text in y.ticks.values())
        super().__init__(title, x, max(widest, 29) + 23, depth)
        self.y = y.between(self.bottom, self.top)
        for value, text in y.ticks.items():
            height = self.y(value)
            self.marks.insert(0, Line([(self.left, height), (self.right, height)], GRID))
            self.add(Text(self.left - 4, height, text, "end", MUTED, _TICK_SIZE))
        self.add(Text(8, (self.top + self.bottom) / 2, y.label, colour=MUTED, upright=True))

    def series(self, points: Iterable[Point], style: Style, stagger: int = 0) -> None:
        """A gap in the values is a gap in the line. Long lines get a symbol now and then."""
        for piece in self._pieces(points):
            every = 1 if len(piece) <= _MOST_SYMBOLS else len(piece) // 4
            self.add(*style.marks(piece, piece[stagger % every :: every], 2.8))

    def band(self, lower: Iterable[Point], upper: Iterable[Point], colour: str) -> None:
        for below, above in zip(self._pieces(lower), self._pieces(upper), strict=True):
            self.add(Area([*below, *reversed(above)], colour, 0.16))

    def _pieces(self, points: Iterable[Point]) -> list[list[Point]]:
        pieces = groupby(points, lambda point: math.isfinite(point[1]))
        return [[(self.x(x), self.y(y)) for x, y in piece] for finite, piece in pieces if finite]


class Rows(_Chart):
    """`middles` holds the height of each name's row."""

    def __init__(self, title: str, x: Axis, names: Sequence[str], pitch: float = 24) -> None:
        left = min(max(map(width_of, names)), _LABEL_ROOM) + 12
        super().__init__(title, x, left, pitch * len(names))
        self.middles = [_TOP + pitch * (at + 0.5) for at in range(len(names))]
        for y in self.middles[-2::-2]:
            self.marks.insert(0, Area(box(0, y - pitch / 2, _RIGHT, y + pitch / 2), GRID, 0.4))
        for name, y in zip(names, self.middles, strict=True):
            label = Text(left - 8, y, name, "end")
            if width_of(name) <= _LABEL_ROOM:
                self.add(label)
                continue
            first, second = two_lines(name, _LABEL_ROOM, _TICK_SIZE)
            self.add(label._replace(y=y - 5.5, text=first, size=_TICK_SIZE))
            self.add(label._replace(y=y + 5.5, text=second, size=_TICK_SIZE))
