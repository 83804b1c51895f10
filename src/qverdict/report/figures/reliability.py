"""Predicted probability against how often the positive class followed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from qverdict.report.charts import Chart, Panel, series, xy_panel
from qverdict.report.data import ReportData, grouped
from qverdict.report.style import MUTED, Style, styles
from qverdict.storage.records import Row

_PERFECT = Style(MUTED, "", "--")
_NOTES = {
    "platt": "With two classes, the axes have square-root scales, to spread out small values.",
    "temperature": "With more than two classes, the probability is that of the predicted class.",
}


def calibrator(data: ReportData, dataset: str) -> str:
    return "platt" if data.task(dataset) == "binary" else "temperature"


def reliability(data: ReportData) -> Iterator[Chart]:
    curves = grouped(data.rows("reliability"), "dataset", "method")
    if not (methods := {dataset: calibrator(data, dataset) for dataset, _ in curves}):
        return
    used = dict.fromkeys(methods.values())
    for name, state, folded in (
        ("platt", f"after {' or '.join(used).replace('platt', 'Platt')} scaling", None),
        ("raw", "as trained", "Reliability before calibration"),
    ):
        caption = (
            f"Reliability of test probabilities {state}, in bins of equal count. Below the "
            f"diagonal, a model overstates the chance. {' '.join(_NOTES[each] for each in used)}"
        )
        panels = []
        for dataset, method in methods.items():
            bins = grouped(curves[dataset, "raw" if folded else method], "model")
            panels.append(_diagram(dataset, bins, data.looks, root=method == "platt"))
        yield Chart(f"reliability_{name}", caption, panels, data.looks, folded)


def control_reliability(rows: Sequence[Row], temperature: float) -> Chart:
    """The chart of the calibration control."""
    names = {"raw": "raw", "temperature": f"T = {temperature:g}"}
    curves = {names[method]: curve for method, curve in grouped(rows, "method").items()}
    looks = styles(list(curves))
    panel = _diagram("Calibration control", curves, looks, root=False)
    return Chart("reliability", "", [panel], looks | {"perfect": _PERFECT})


def _diagram(
    title: str, curves: Mapping[str, Sequence[Row]], looks: Mapping[str, Style], root: bool
) -> Panel:
    def draw(ax: Axes) -> None:
        ax.set(xlim=(0, 1), ylim=(0, 1))
        for scale, axis in ((ax.set_xscale, ax.xaxis), (ax.set_yscale, ax.yaxis)):
            if root:
                scale("function", functions=(lambda p: np.sqrt(np.maximum(p, 0)), np.square))
            axis.set_ticks([0, 0.02, 0.1, 0.25, 0.5, 1] if root else [0, 0.25, 0.5, 0.75, 1])
            axis.set_major_formatter("{x:g}")
        series(ax, [0, 1], [0, 1], _PERFECT, "perfect", len(curves))
        for at, (name, bins) in enumerate(curves.items()):
            x, y = ([row[key] for row in bins] for key in ("mean_probability", "positive_rate"))
            series(ax, x, y, looks[name], name, at)
        for line in ax.lines:  # Bins with no positives lie on the edge.
            line.set_clip_on(False)

    return xy_panel(title, "predicted probability", "observed share", draw, 200)
