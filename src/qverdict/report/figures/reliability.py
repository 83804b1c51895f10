"""Predicted probability against how often the positive class followed."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from qverdict.report.data import ReportData, Row, grouped
from qverdict.report.drawing.axes import Axis, Plot
from qverdict.report.drawing.marks import DASHED, MUTED, Figure, Panel, Style, styles

_PERFECT = Style(MUTED, None, DASHED)
_LINEAR = Axis("", 0, 1, {tick: f"{tick:g}" for tick in (0, 0.25, 0.5, 0.75, 1)})
# With a rare class, most bins lie near zero.
_ROOT = Axis("", 0, 1, {tick: f"{tick:g}" for tick in (0, 0.02, 0.1, 0.25, 0.5, 1)}, math.sqrt)
_METHODS = {
    "platt": ("after Platt scaling on validation rows, as a loaded run gives them", None),
    "raw": ("as trained", "Reliability before calibration"),
}


def reliability(data: ReportData) -> Iterator[Figure]:
    by_method = grouped(data.rows("reliability"), "method")
    looks = styles(list(data.study.models))
    for method, (state, folded) in _METHODS.items() if by_method else ():
        yield Figure(
            f"reliability_{method}",
            f"Reliability of test probabilities {state}, in bins of equal count. Below the "
            "diagonal, a model overstates the chance of a positive. The axes have square-root "
            "scales, to spread out small probabilities.",
            [
                _diagram(dataset, grouped(rows, "model"), looks, _ROOT)
                for dataset, rows in grouped(by_method[method], "dataset").items()
            ],
            looks,
            folded,
        )


def control_reliability(rows: Sequence[Row], temperature: float) -> Figure:
    """The figure of the calibration control."""
    names = {"raw": "raw", "temperature": f"T = {temperature:g}"}
    curves = {names[method]: curve for method, curve in grouped(rows, "method").items()}
    looks = styles(list(curves))
    panel = _diagram("Calibration control", curves, looks, _LINEAR)
    return Figure("reliability", "", [panel], looks | {"perfect": _PERFECT})


def _diagram(
    title: str, curves: Mapping[str, Sequence[Row]], looks: Mapping[str, Style], scale: Axis
) -> Panel:
    x, y = replace(scale, label="predicted probability"), replace(scale, label="share of positives")
    plot = Plot(title, x, y, depth=200)
    plot.series([(0, 0), (1, 1)], _PERFECT)
    for name, bins in reversed(list(curves.items())):
        plot.series(((row["mean_probability"], row["positive_rate"]) for row in bins), looks[name])
    return plot
