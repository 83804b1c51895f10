"""Write the report's files, and take away those of an earlier study."""

from collections.abc import Sequence
from pathlib import Path

from qverdict.config.settings import Study
from qverdict.report import tables
from qverdict.report.drawing.marks import Figure
from qverdict.report.drawing.pdf import pdf
from qverdict.report.latex import latex
from qverdict.report.page import render, sections_of
from qverdict.report.results import Results
from qverdict.storage.files import PathLike, atomic, read_json, write_json, write_text
from qverdict.storage.layout import Layout


def write_report(study: Study) -> None:
    """Write `report.html`, `figures/` and `summary.tex` from what is under its `output_dir`."""
    results = Results(study)
    layout, sections = results.layout, sections_of(results)
    figures = [part for section in sections for part in section.parts if isinstance(part, Figure)]
    _write_figures(figures, layout)
    Path(layout.summary_tex).unlink(missing_ok=True)
    for table in tables.summary(results):
        write_text(latex(table), layout.summary_tex)
    write_text(render(results, sections), layout.report)


def write_pdf(figure: Figure, path: PathLike) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(pdf(figure))


def _write_figures(figures: Sequence[Figure], layout: Layout) -> None:
    # The folder may hold the user's own figures too, so only those listed as ours are removed.
    folder, ours = Path(layout.figures), Path(layout.figure_list)
    earlier = read_json(ours) if ours.is_file() else []
    for path in folder.glob("*.pdf"):
        if path.name in earlier:
            path.unlink()
    named = {f"{figure.name}.pdf": figure for figure in figures}
    write_json(list(named), ours)
    for name, figure in named.items():
        write_pdf(figure, folder / name)
    captions = (f"{name}\n{figure.caption}\n" for name, figure in named.items())
    write_text("\n".join(captions), layout.captions)
