"""Where models err: ROC and precision-recall curves, confusions and residuals."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from qverdict.report.charts import Chart, Panel, grid_panel, limits, series, short_ticks, xy_panel
from qverdict.report.data import ReportData, columns_of, grouped
from qverdict.report.style import INK, MUTED, Style, width_of
from qverdict.storage.records import Row

_CURVES = {
    "roc": ("ROC", "false positive rate", "true positive rate", None),
    "precision_recall": ("precision-recall", "recall", "precision", "Precision and recall"),
}
_MOST_WRITTEN = 12


def curves(data: ReportData) -> Iterator[Chart]:
    for name, rows in grouped(data.rows("curves"), "curve").items():
        kind, x, y, folded = _CURVES[name]
        datasets = grouped(rows, "dataset")
        caption = f"Test {kind} curves, averaged over the runs."
        if "multiclass" in map(data.task, datasets):
            caption += " With more than two classes, also over each class against the rest."
        panels = [
            _curve(d, (x, y), each, data.looks, name == "roc") for d, each in datasets.items()
        ]
        yield Chart(name, caption, panels, data.looks, folded)


def _curve(
    title: str, labels: tuple[str, str], rows: Sequence[Row], looks: Mapping[str, Style], roc: bool
) -> Panel:
    def draw(ax: Axes) -> None:
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        if roc:
            ax.plot([0, 1], [0, 1], "--", color=MUTED, linewidth=1, label="chance")
        for at, (model, points) in enumerate(grouped(rows, "model").items()):
            x, y = columns_of(points, "x", "y")
            x, y = (np.append(0, x), np.append(0, y)) if roc else (x, y)
            series(ax, x, y, looks[model], model, 4 * at + 2)

    return xy_panel(title, *labels, draw, 200)


def confusion(data: ReportData) -> Iterator[Chart]:
    if cells := grouped(data.rows("confusion"), "dataset", "model"):
        yield Chart(
            "confusion",
            "For the test rows of each true class, the percentage that went to each predicted one.",
            [_matrix(f"{dataset}: {model}", rows) for (dataset, model), rows in cells.items()],
            folded="Confusion matrices",
        )


def _matrix(title: str, rows: Sequence[Row]) -> Panel:
    classes = [str(label) for label in grouped(rows, "label")]
    shares = 100 * columns_of(rows, "share").reshape(len(classes), -1)
    written = np.ndenumerate(shares) if len(classes) <= _MOST_WRITTEN else ()
    texts = {cell: f"{share:.0f}" for cell, share in written if share >= 0.5 or len(classes) < 5}
    across, down = classes, classes
    if max(map(width_of, classes)) * len(classes) > 180:  # No room for names under the columns.
        across = [str(at) for at in range(1, len(classes) + 1)]
        down = [f"{at}. {name}" for at, name in zip(across, classes, strict=True)]
    return grid_panel(title, "predicted class", across, down, shares, texts, "Blues", (0, 100))


def residuals(data: ReportData) -> Iterator[Chart]:
    if cells := grouped(data.rows("residuals"), "dataset", "model"):
        datasets = grouped(data.rows("residuals"), "dataset")
        yield Chart(
            "residuals",
            "The true value minus the predicted one, for up to 500 test rows.",
            [
                _scatter(f"{dataset}: {model}", rows, datasets[dataset], data.looks[model])
                for (dataset, model), rows in cells.items()
            ],
        )


def _scatter(title: str, rows: Sequence[Row], of_dataset: Sequence[Row], style: Style) -> Panel:
    def draw(ax: Axes) -> None:
        true, predicted = columns_of(of_dataset, "label", "predicted")
        ax.set(xlim=limits(predicted, 1e-9), ylim=limits(true - predicted, 1e-9))
        short_ticks(ax)
        true, predicted = columns_of(rows, "label", "predicted")
        ax.plot(predicted, true - predicted, ".", color=style.colour, ms=5, mew=0, alpha=0.5)
        ax.axhline(0, color=INK, linewidth=1)

    return xy_panel(title, "predicted", "residual", draw, left=62)
