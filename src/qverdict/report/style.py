"""How figures look, and how their text is made to fit. Lengths are in points."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.font_manager import FontEntry, FontProperties, fontManager
from matplotlib.textpath import text_to_path

INK, MUTED, GRID, WHITE = "#1c2430", "#5b6573", "#e3e6ea", "#ffffff"
# Okabe and Ito's colours for colour-blind readers, with grey for their yellow, which is too faint.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c")
_MARKERS = "os^Dv*X"
_RC: dict[str, Any] = {
    "font.size": 11,
    "text.color": INK,
    "text.parse_math": False,  # A "$" in a name is a dollar sign.
    "text.usetex": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.limits": (-5, 7),
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": GRID,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
}


_FONTS = ["qverdict", "DejaVu Sans"]  # The first is a part of the second: see fonts/README.md.
fontManager.ttflist += [
    FontEntry(
        str(Path(__file__).parent / f"fonts/{w}.ttf"), name=_FONTS[0], weight=w, size="scalable"
    )
    for w in ("normal", "bold")
]


@contextmanager
def house_style(keep_own: bool = False) -> Iterator[None]:
    """Our settings for a while, over Matplotlib's defaults or else over the user's own."""
    sheets: list[Any] = [_RC] if keep_own else ["default", _RC, {"font.family": _FONTS}]
    with matplotlib.style.context(sheets), warnings.catch_warnings():
        # A browser has fonts for the letters that DejaVu lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


class Style(NamedTuple):
    """How a series looks. Its marker repeats what its colour says."""

    colour: str
    marker: str = "o"
    line: str = "-"
    hollow: bool = False

    def keywords(self, size: float = 6) -> dict[str, Any]:
        """For `Axes.plot` and `Line2D`."""
        return {
            "color": self.colour,
            "linestyle": self.line,
            "linewidth": 1.5,
            "marker": self.marker,
            "markersize": size * {"s": 0.9, "D": 0.85, "*": 1.4}.get(self.marker, 1),
            "markerfacecolor": WHITE if self.hollow else self.colour,
            "markeredgewidth": 1 if self.hollow else 0.4,
        }


def styles(names: Sequence[str], line: str = "-") -> dict[str, Style]:
    """Colours and markers cycle at different lengths, so 56 names all look different."""
    looks = zip(names, cycle(COLOURS), cycle(_MARKERS))
    return {name: Style(colour, marker, line) for name, colour, marker in looks}


@lru_cache(maxsize=4096)
def width_of(text: str, size: float = 11) -> float:
    """DejaVu is wider than the usual system fonts, so what fits here fits in a browser too."""
    font = FontProperties(family=_FONTS, style="normal", weight="normal", size=size)
    with warnings.catch_warnings(action="ignore"):
        return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]


def shortened(text: str, room: float, size: float = 11) -> str:
    """Names tend to differ at their ends, so the middle goes."""
    short, keep = text, min(len(text) // 2, int(room / size * 2))
    while keep and width_of(short, size) > room:
        short, keep = f"{text[:keep]}…{text[-keep:]}", keep - 1
    return short
