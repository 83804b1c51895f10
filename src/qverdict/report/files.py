"""A report as text and bytes."""

from qverdict.report import tables
from qverdict.report.data import ReportData
from qverdict.report.drawing.marks import Figure, Panel, Text
from qverdict.report.drawing.pdf import pdf
from qverdict.report.latex import latex
from qverdict.report.names import planned_figures
from qverdict.report.page import render, sections_of


def page(data: ReportData) -> str:
    """The report as one HTML page."""
    return render(data, sections_of(data))


def figure_names(data: ReportData) -> list[str]:
    """The figures that these results allow."""
    return [p.name for s in sections_of(data) for p in s.parts if isinstance(p, Figure)]


def report_files(data: ReportData) -> dict[str, bytes]:
    """The content of each of `planned_files`."""
    sections = sections_of(data)
    drawn = {p.name: p for s in sections for p in s.parts if isinstance(p, Figure)}
    empty = [Panel("", 20, marks=[Text(2, 10, "No results to draw.", "start")])]
    figures = {name: Figure(name, "", empty) for name in planned_figures(data.study)} | drawn
    texts = {
        "report.html": render(data, sections),
        "figures/captions.txt": "\n".join(f"{n}.pdf\n{f.caption}\n" for n, f in drawn.items()),
    }
    if data.study.datasets:
        texts["summary.tex"] = "".join(map(latex, tables.summary(data)))
    pdfs = {f"figures/{name}.pdf": pdf(figure) for name, figure in figures.items()}
    return {path: text.encode() for path, text in texts.items()} | pdfs
