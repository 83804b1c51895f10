"""A figure as a vector PDF with embedded fonts, sized for the width of a paper's page."""

from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO

from reportlab.pdfgen.canvas import FILL_NON_ZERO, Canvas

from qverdict.report.drawing.marks import WHITE, Area, Dots, Figure, Line, Mark, Panel, Point, Text
from qverdict.report.drawing.text import font, printable, shortened, width_of

POINTS_PER_PIXEL = 0.6
_PAGE_HEIGHT = 1200  # In pixels. More panels than fit go on to further pages.
_MARGIN, _LEGEND_LINE = 4, 18


def pdf(figure: Figure) -> bytes:
    content = BytesIO()
    canvas = Canvas(content, invariant=True, initialFontName=font())
    canvas.setTitle(figure.name)
    columns = 2 if len(figure.panels) == 4 else min(len(figure.panels), 3)
    pitch = max(panel.width for panel in figure.panels)
    legend, legend_height = _legend(figure, columns * pitch)
    for rows in _pages(figure.panels, columns):
        height = legend_height + sum(map(_height, rows)) + 2 * _MARGIN
        width = columns * pitch + 2 * _MARGIN
        canvas.setPageSize((width * POINTS_PER_PIXEL, height * POINTS_PER_PIXEL))
        canvas.scale(POINTS_PER_PIXEL, -POINTS_PER_PIXEL)
        canvas.translate(_MARGIN, _MARGIN - height)
        canvas.setLineJoin(1)
        for corner, marks in legend:
            _draw(canvas, corner, marks)
        top = legend_height
        for row in rows:
            for at, panel in enumerate(row):
                _draw(canvas, (at * pitch, top), panel.marks)
            top += _height(row)
        canvas.showPage()
    canvas.save()
    return content.getvalue()


def _height(row: Sequence[Panel]) -> float:
    return max(panel.height for panel in row)


def _pages(panels: Sequence[Panel], columns: int) -> Iterator[list[Sequence[Panel]]]:
    rows: list[Sequence[Panel]] = []
    for start in range(0, len(panels), columns):
        row = panels[start : start + columns]
        if rows and sum(map(_height, [*rows, row])) > _PAGE_HEIGHT:
            yield rows
            rows = []
        rows.append(row)
    yield rows


def _legend(figure: Figure, width: float) -> tuple[list[tuple[Point, list[Mark]]], float]:
    """Each key at its corner, in as many lines as they need, and the height that they take."""
    keys, x, y = [], 0.0, 0.0
    for name, style in figure.legend.items():
        label, swatch = shortened(name, width - 32), style.swatch
        length = swatch.width + 4 + width_of(label)
        if x + length > width:
            x, y = 0, y + _LEGEND_LINE
        keys.append(((x, y), [*swatch.marks, Text(swatch.width + 4, 7, label, "start")]))
        x += length + 14
    return keys, y + _LEGEND_LINE + 4 if keys else 0


def _draw(canvas: Canvas, corner: Point, marks: Iterable[Mark]) -> None:
    for mark in marks:
        canvas.saveState()
        canvas.translate(*corner)
        match mark:
            case Line(points, colour, width, dash):
                canvas.setLineWidth(width)
                canvas.setDash(list(dash))
                _paint(canvas, [points], None, colour)
            case Area(points, colour, opacity, edge):
                canvas.setFillAlpha(opacity)
                _paint(canvas, [points], colour, edge)
            case Dots():
                _dots(canvas, mark)
            case Text():
                _text(canvas, mark)
        canvas.restoreState()


def _paint(
    canvas: Canvas, outlines: Iterable[Sequence[Point]], fill: str | None, stroke: str | None
) -> None:
    path = canvas.beginPath()
    for first, *rest in outlines:
        path.moveTo(*first)
        for point in rest:
            path.lineTo(*point)
        if fill:
            path.close()
    _colour(canvas, fill, stroke)
    canvas.drawPath(path, stroke=bool(stroke), fill=bool(fill), fillMode=FILL_NON_ZERO)


def _colour(canvas: Canvas, fill: str | None, stroke: str | None) -> None:
    if fill:
        canvas.setFillColorRGB(*_rgb(fill))
    if stroke:
        canvas.setStrokeColorRGB(*_rgb(stroke))


def _rgb(colour: str) -> list[float]:
    return [channel / 255 for channel in bytes.fromhex(colour[1:])]


def _dots(canvas: Canvas, dots: Dots) -> None:
    fill, stroke = (WHITE, dots.colour) if dots.hollow else (dots.colour, None)
    if dots.symbol != "circle":
        _paint(canvas, dots.outlines(), fill, stroke)
        return
    _colour(canvas, fill, stroke)
    for x, y in dots.points:
        canvas.circle(x, y, dots.radius, stroke=dots.hollow, fill=True)


def _text(canvas: Canvas, text: Text) -> None:
    canvas.translate(text.x, text.y)
    canvas.scale(1, -1)
    if text.upright:
        canvas.rotate(90)
    canvas.setFont(font(text.bold), text.size)
    _colour(canvas, text.colour, None)
    write = {
        "start": canvas.drawString,
        "middle": canvas.drawCentredString,
        "end": canvas.drawRightString,
    }[text.anchor]
    write(0, -text.drop, printable(text.text))
