"""A chart as a Matplotlib figure, and that figure as a PDF and as SVG panels for the page."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from qverdict.report.charts import Chart, Panel
from qverdict.report.formats import printable
from qverdict.report.style import Style, house_style, shortened, width_of

_PAGE_HEIGHT = 1200  # More panels than fit go on to further pages.
_MARGIN, _LEGEND_LINE, _LEGEND_KEY = 4, 18, 44
_LINK = "{http://www.w3.org/1999/xlink}href"

Grid = Sequence[Sequence[Panel]]


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Without pyplot, a notebook would show a figure as one line of text."""
        self.savefig(content := BytesIO(), format="png")
        return content.getvalue()


def figure_of(chart: Chart) -> Figure:
    """All panels in one figure, in the user's own font."""
    with house_style(keep_own=True):
        return _drawn(chart, _grid(chart.panels))[0]


class Rendered:
    """A chart drawn once for both formats, whatever the user's Matplotlib settings are."""

    def __init__(self, chart: Chart) -> None:
        self.name = chart.name
        with house_style():
            self.pages = [_drawn(chart, grid) for grid in _pages(_grid(chart.panels))]

    def pdf(self) -> bytes:
        content, about = BytesIO(), {"Title": self.name, "CreationDate": None}
        with house_style(), PdfPages(content, metadata=about) as pdf:
            for figure, _ in self.pages:
                pdf.savefig(figure)
        return content.getvalue()

    @cached_property
    def svgs(self) -> list[Markup]:
        """One for each panel, cut out of the figure's."""
        found = []
        for page, (figure, cells) in enumerate(self.pages):
            # The salt makes ids repeatable, and unique within the report.
            with house_style(), rc_context({"svg.hashsalt": f"{self.name} {page}"}):
                figure.savefig(content := BytesIO(), format="svg")
            groups = ElementTree.fromstring(content.getvalue()).iterfind("{*}g/{*}g[@id='panel']")
            found += [_inline(group, *cell) for group, cell in zip(groups, cells, strict=True)]
        return found


def _grid(panels: Sequence[Panel]) -> Grid:
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    return [panels[start : start + columns] for start in range(0, len(panels), columns)]


def _height(grid: Grid) -> float:
    return sum(max(panel.height for panel in row) for row in grid)


def _pages(grid: Grid) -> Iterator[Grid]:
    start = 0
    for end in range(1, len(grid) + 1):
        if end == len(grid) or _height(grid[start : end + 1]) > _PAGE_HEIGHT:
            yield grid[start:end]
            start = end


def _drawn(chart: Chart, grid: Grid) -> tuple[Figure, list[tuple[Panel, float, float]]]:
    """The figure, and each panel with its top left corner."""
    pitch = max(panel.width for panel in chart.panels)
    width = len(grid[0]) * pitch + 2 * _MARGIN
    labels = [shortened(name, width - _LEGEND_KEY) for name in chart.legend]
    columns, lines = _legend_shape(labels, width)
    top = _MARGIN + lines * _LEGEND_LINE + 4 * bool(lines)
    height = top + _height(grid) + _MARGIN
    figure = _NotebookFigure(figsize=(width / 72, height / 72))
    if labels:
        keys = [Line2D([], [], **style.keywords(7)) for style in chart.legend.values()]
        spacing = {"borderaxespad": 0, "handletextpad": 0.4, "columnspacing": 1.4}
        figure.legend(keys, labels, loc="upper left", ncols=columns, frameon=False, **spacing)
    cells = [
        (panel, _MARGIN + column * pitch, top + _height(grid[:at]))
        for at, row in enumerate(grid)
        for column, panel in enumerate(row)
    ]
    for panel, x, y in cells:
        left, above, right, below = panel.margins
        corner = (x + left) / width, 1 - (y + panel.height - below) / height
        size = (panel.width - left - right) / width, (panel.height - above - below) / height
        panel.draw(figure.add_axes((*corner, *size), label=panel.title, gid="panel"))
    return figure, cells


def _legend_shape(labels: Sequence[str], width: float) -> tuple[int, int]:
    """Columns and lines."""
    widths = [width_of(label) + _LEGEND_KEY for label in labels]
    columns = len(labels) if sum(widths) <= width else max(int(width // max(widths)), 1)
    return columns, -(-len(labels) // max(columns, 1))


def _inline(group: ElementTree.Element, panel: Panel, x: float, y: float) -> Markup:
    """The SVG of one panel, in the page's font and at a third of its length."""
    for element in group.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.text, element.tail = element.text if element.tag == "text" else None, None
        element.attrib = {
            "href" if key == _LINK else key: _trimmed(value)
            for key, value in element.items()
            if key != "clip-path" and (key != "id" or element.tag == "path")
        }
    box = f"{x:g} {y:g} {panel.width:g} {panel.height:g}"
    about = {"viewBox": box, "role": "img", "aria-label": printable(panel.title)}
    (svg := ElementTree.Element("svg", about)).append(group)
    return Markup(ElementTree.tostring(svg, encoding="unicode"))


def _trimmed(value: str) -> str:
    return re.sub(r"(?<=\.\d\d)\d+|(?<= ) +|font-family:[^;]*;?", "", value)


def swatch(style: Style) -> Markup:
    """A key of the page's legend, which is HTML so that it can wrap."""
    look, marker = style.keywords(70), MarkerStyle(style.marker)
    shape = marker.get_transform() + Affine2D().scale(look["markersize"], -look["markersize"])
    corners = np.vstack([np.empty((0, 2)), *marker.get_path().to_polygons(shape)])
    dashes = {"": "0 240", "-": "none", "--": "55 24", ":": "15 25"}[style.line]
    return Markup(
        f'<svg viewBox="-130 -70 260 140" aria-hidden="true" stroke="{style.colour}">'
        f'<path d="M-120 0H120" stroke-width="15" stroke-dasharray="{dashes}"/>'
        f'<polygon fill="{look["markerfacecolor"]}" stroke-width="10" '
        f'points="{" ".join(f"{x:.0f},{y:.0f}" for x, y in corners)}"/></svg>'
    )
