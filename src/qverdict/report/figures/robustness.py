"""Scores on a noisy device, with few shots, and on shifted data."""

import math
from collections.abc import Iterator, Sequence

from qverdict.config.models import HybridOptions
from qverdict.report.data import ReportData, Row, grouped
from qverdict.report.drawing.axes import Axis, Plot, Rows
from qverdict.report.drawing.marks import (
    COLOURS,
    DASHED,
    DOTTED,
    Figure,
    Panel,
    Style,
    styles,
)
from qverdict.report.formats import listed

_SWEEP = {
    "hybrid": Style(COLOURS[0]),
    "hybrid, threshold chosen again": Style(COLOURS[0], dash=DOTTED, hollow=True),
    "control": Style(COLOURS[1], None, DASHED),
}
_SHIFTS = {
    "gaussian": "adds noise of deviation s to each scaled feature",
    "offset": "adds s to each scaled feature",
    "rescale": "multiplies each scaled feature by 1 + s",
    "dropout": "loses each value with probability s",
    "prior": "replaces a share s of the negatives by positives",
}
_SWEPT = ("hybrid_mcc_mean", "hybrid_mcc_rethresholded_mean")
_AGAIN = (
    "The solid line keeps the threshold from training. The dotted one chooses it again on "
    "validation rows under the same conditions, which separates lost information from a stale "
    "threshold."
)


def noise(data: ReportData) -> Iterator[Figure]:
    study = data.study
    if not (study.noise_levels and (rows := data.rows("noise"))):
        return
    where = (
        "after every gate" if study.noise_position == "all" else "once on each qubit, at the end"
    )
    channel = study.noise_channel.replace("_", " ")
    caption = (
        f"Mean test MCC with {channel} noise {where}, against the noise-free control. {_AGAIN}"
    )
    prepared = [
        name
        for name, model in study.models.items()
        if isinstance(model, HybridOptions) and model.encoding_type == "amplitude"
    ]
    if prepared:
        caption += (
            f" Under amplitude encoding ({listed(prepared)}) the state preparation is noise-free. "
            "On hardware it takes many gates, so this understates the harm."
        )
    panels = []
    for (dataset, hybrid), swept in grouped(rows, "dataset", "model").items():
        steps = {f"{row['noise_level']:g}": row for row in swept}
        steps = {"0": _as_trained(data, dataset, hybrid)} | steps
        panels.append(_sweep(data, swept[0], "noise level", steps))
    yield Figure("noise", caption, panels, _SWEEP)


def shots(data: ReportData) -> Iterator[Figure]:
    if not (data.study.shots and (rows := data.rows("shots"))):
        return
    panels = []
    for (dataset, hybrid), swept in grouped(rows, "dataset", "model").items():
        own = getattr(data.study.models[hybrid], "shots", None)
        steps = {f"{row['shots']:,}": row for row in swept}
        steps["as trained" if own else "exact"] = _as_trained(data, dataset, hybrid)
        panels.append(_sweep(data, swept[0], "shots", steps))
    caption = f"Mean test MCC when readouts are estimated from a finite number of shots. {_AGAIN}"
    yield Figure("shots", caption, panels, _SWEEP)


def _as_trained(data: ReportData, dataset: str, hybrid: str) -> Row:
    return dict.fromkeys(_SWEPT, data.finished[dataset, hybrid]["mcc_mean"])


def _sweep(data: ReportData, first: Row, label: str, steps: dict[str, Row]) -> Panel:
    several = len(data.study.controls) > 1
    title = f"{first['dataset']}: {first['model']}" if several else first["dataset"]
    kept, again = ([row[column] for row in steps.values()] for column in _SWEPT)
    x, control = Axis.steps(label, list(steps)), first["control_mcc_mean"]
    plot = Plot(title, x, Axis.around("test MCC", [*kept, *again, control], 0.1))
    kept_style, again_style, control_style = _SWEEP.values()
    plot.series([(x.low, control), (x.high, control)], control_style)
    plot.series(enumerate(again), again_style)
    plot.series(enumerate(kept), kept_style)
    return plot


def shifts(data: ReportData) -> Iterator[Figure]:
    if not (data.study.shifts and (rows := data.rows("shifts"))):
        return
    looks, datasets = styles(list(data.study.models), lines=False), grouped(rows, "dataset")
    kinds = dict.fromkeys(shift.kind for shift in data.study.shifts)
    meanings = "; ".join(f"{kind} {_SHIFTS[kind]}" for kind in kinds)
    yield Figure(
        "shifts",
        "Mean test MCC when the test rows are shifted, in the same way for every model. "
        f"Nothing is retrained, and thresholds stay as they were. With strength s, {meanings}.",
        [_shifted(name, each, "mcc", "test MCC", looks) for name, each in datasets.items()],
        looks,
    )
    yield Figure(
        "shifts_brier",
        "Brier score of calibrated probabilities when the test rows are shifted. Lower is better.",
        [_shifted(name, each, "brier", "Brier score", looks) for name, each in datasets.items()],
        looks,
        folded="Probabilities under the same shifts",
    )


def _shifted(
    dataset: str, rows: Sequence[Row], metric: str, label: str, looks: dict[str, Style]
) -> Panel:
    by_shift, step = grouped(rows, "kind", "strength"), 5 if len(looks) < 6 else 4
    names = ["no shift" if kind == "none" else f"{kind} {size:g}" for kind, size in by_shift]
    axis = Axis.around(label, (row[metric] for row in rows))
    chart = Rows(dataset, axis, names, 12 + step * len(looks))
    offsets = {name: step * (at - (len(looks) - 1) / 2) for at, name in enumerate(looks)}
    for shifted, y in zip(by_shift.values(), chart.middles, strict=True):
        for row in (row for row in shifted if math.isfinite(row[metric])):
            dot = chart.x(row[metric]), y + offsets[row["model"]]
            chart.add(*looks[row["model"]].marks([], [dot], 3))
    return chart
