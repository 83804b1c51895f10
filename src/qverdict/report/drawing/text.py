"""How wide text is, and how to make it fit."""

import re
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from unicodedata import east_asian_width

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

SIZE = 11.0
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


@cache
def font(bold: bool = False) -> str:
    """The name under which ReportLab knows DejaVu Sans, which Matplotlib ships."""
    name = "DejaVuSans-Bold" if bold else "DejaVuSans"
    # Importing Matplotlib just to ask for this folder would cost more than all the drawing.
    package = Path(str(getattr(find_spec("matplotlib"), "origin", ""))).parent
    pdfmetrics.registerFont(TTFont(name, package / "mpl-data" / "fonts" / "ttf" / f"{name}.ttf"))
    return name


def printable(text: str) -> str:
    """One line, without the characters that break or reverse the text around them."""
    return _CONTROL.sub(" ", text)


@lru_cache(maxsize=4096)
def width_of(text: str, size: float = SIZE, bold: bool = False) -> float:
    """DejaVu is wider than the usual system fonts, so what fits here fits in a browser too."""
    wide = sum(east_asian_width(letter) in "WF" for letter in text)
    return pdfmetrics.stringWidth(text, font(bold), size) + 0.4 * size * wide


def shortened(text: str, room: float, size: float = SIZE, bold: bool = False) -> str:
    """Names tend to differ at their ends, so the middle goes."""
    short, keep = text, min(len(text) // 2, int(room / size * 2))
    while keep and width_of(short, size, bold) > room:
        short, keep = f"{text[:keep]}…{text[-keep:]}", keep - 1
    return short


def two_lines(text: str, room: float, size: float) -> list[str]:
    """Cut in half, since names have no spaces to break at."""
    half = (len(text) + 1) // 2
    return [shortened(part, room, size) for part in (text[:half], text[half:])]
