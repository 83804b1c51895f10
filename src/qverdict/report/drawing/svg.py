"""A panel as SVG to put inside a page."""

from collections.abc import Sequence

from markupsafe import Markup, escape

from qverdict.report.drawing.marks import WHITE, Area, Dots, Line, Mark, Panel, Point, Text
from qverdict.report.drawing.text import printable


def svg(panel: Panel) -> Markup:
    title = escape(printable(panel.title))
    role = f'role="img" aria-label="{title}"' if title else 'aria-hidden="true"'
    size = f"{panel.width:.0f} {panel.height:.0f}"
    return Markup(f'<svg viewBox="0 0 {size}" {role}>{"".join(map(_element, panel.marks))}</svg>')


def _element(mark: Mark) -> str:
    match mark:
        case Line(points, colour, width, dash):
            dashes = f' stroke-dasharray="{" ".join(map(str, dash))}"' if dash else ""
            paint = f'fill="none" stroke="{colour}" stroke-width="{width}"{dashes}'
            return f'<path d="{_path(points)}" {paint}/>'
        case Area(points, colour, opacity, edge):
            paint = f'fill="{colour}" fill-opacity="{opacity}" stroke="{edge or "none"}"'
            return f'<path d="{_path(points)}Z" {paint}/>'
        case Dots():
            paint = f'fill="{WHITE}" stroke=' if mark.hollow else "fill="
            return f'<path d="{_symbols(mark)}" {paint}"{mark.colour}"/>'
        case Text():
            return _text(mark)


def _path(points: Sequence[Point]) -> str:
    return "M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in points)


def _symbols(dots: Dots) -> str:
    if dots.symbol != "circle":
        return "".join(f"{_path(outline)}Z" for outline in dots.outlines())
    r = dots.radius
    circle = f"a{r} {r} 0 1 0 {2 * r} 0a{r} {r} 0 1 0 {-2 * r} 0"
    return "".join(f"M{x - r:.1f} {y:.1f}{circle}" for x, y in dots.points)


def _text(text: Text) -> str:
    turn = f' transform="rotate(-90 {text.x:.1f} {text.y:.1f})"' if text.upright else ""
    weight = ' font-weight="600"' if text.bold else ""
    return (
        f'<text x="{text.x:.1f}" y="{text.y + text.drop:.1f}" text-anchor="{text.anchor}" '
        f'font-size="{text.size:g}" fill="{text.colour}"{weight}{turn}>'
        f"{escape(printable(text.text))}</text>"
    )
