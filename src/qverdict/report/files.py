"""A report as text, bytes and Matplotlib figures."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from operator import call

import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qverdict.errors import InputError, suggestion
from qverdict.report import tables
from qverdict.report.charts import Chart, Panel
from qverdict.report.data import ReportData
from qverdict.report.figures.reliability import control_reliability
from qverdict.report.latex import latex
from qverdict.report.names import planned_figures
from qverdict.report.page import charts_of, render, sections_of
from qverdict.report.rendering import Rendered, figure_of

Formats = tuple[list[Markup], bytes]
Share = Callable[[list[Callable[[], Formats]]], Iterable[Formats]]
_IN_TURN: Share = partial(map, call)


def _nothing(ax: Axes) -> None:
    ax.set_axis_off()
    ax.text(0, 0.3, "No results to draw.")


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Figures are many small objects that stay alive, and a search for garbage finds none."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


@_collector_paused()
def page(data: ReportData) -> str:
    """The report as one HTML page."""
    sections = sections_of(data)
    return render(data, sections, {n: Rendered(c).svgs for n, c in charts_of(sections).items()})


def figure_names(data: ReportData) -> list[str]:
    """The figures that these results allow, in the order of the page."""
    return list(charts_of(sections_of(data)))


def plot(data: ReportData, name: str) -> Figure:
    """A new Matplotlib figure, with an `Axes` for each panel.

    Parameters
    ----------
    data
        The study and its results.
    name
        One of `figure_names(data)`.
    """
    charts = charts_of(sections_of(data))
    if name not in charts:
        raise InputError(f'"{name}" is not a figure of this study. {suggestion(name, charts)}')
    return figure_of(charts[name])


@_collector_paused()
def report_files(data: ReportData, share: Share = _IN_TURN) -> dict[str, bytes]:
    """The content of each of `planned_files`. A figure with no results says so in one line.

    `share` is given a call for each figure, and returns their results.
    """
    charts = charts_of(sections := sections_of(data))
    planned = planned_figures(data.study, {name: data.task(name) for name in data.study.datasets})
    every = {name: Chart(name, "", [Panel("", _nothing, 20)]) for name in planned} | charts
    drawn = dict(zip(every, share([partial(_formats, c) for c in every.values()]), strict=True))
    texts = {
        "report.html": render(data, sections, {name: svgs for name, (svgs, _) in drawn.items()}),
        "figures/captions.txt": "\n".join(f"{n}.pdf\n{c.caption}\n" for n, c in charts.items()),
    }
    if data.study.datasets:
        texts["summary.tex"] = "".join(map(latex, tables.summary(data)))
        texts["metrics.tex"] = "".join(map(latex, tables.metrics(data)))
    pdfs = {f"figures/{name}.pdf": pdf for name, (_, pdf) in drawn.items()}
    return {path: text.encode() for path, text in texts.items()} | pdfs


def _formats(chart: Chart) -> Formats:
    drawn = Rendered(chart)
    return drawn.svgs, drawn.pdf()


def control_pdf(curves: pd.DataFrame, temperature: float) -> bytes:
    """The reliability diagram of the calibration control."""
    return Rendered(control_reliability(curves.to_dict("records"), temperature)).pdf()
