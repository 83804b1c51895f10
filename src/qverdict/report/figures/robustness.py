"""Scores on a noisy device, with few shots, with few training rows, and on shifted data."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from qverdict.arrays import Floats
from qverdict.config.models import HybridOptions
from qverdict.report.charts import WIDTH, Chart, Panel, band, limits, row_panel, series, xy_panel
from qverdict.report.data import ReportData, columns_of, grouped
from qverdict.report.formats import listed
from qverdict.report.names import noise_in_words
from qverdict.report.style import COLOURS, Style, width_of
from qverdict.storage.records import Row

_SWEEP = {
    "quantum model": Style(COLOURS[0]),
    "control": Style(COLOURS[1], "", "--"),
    "threshold chosen again": Style(COLOURS[0], line=":", hollow=True),
}
_SHIFTS = {
    "gaussian": "adds noise of deviation s to each scaled feature",
    "offset": "adds s to each scaled feature",
    "rescale": "multiplies each scaled feature by 1 + s",
    "dropout": "loses each value with probability s",
    "prior": "replaces a share s of the negatives by positives",
}
_AGAIN = (
    " The solid line keeps the threshold from training. The dotted one chooses it again on "
    "validation rows under the same conditions, which separates lost information from a stale "
    "threshold."
)


def noise(data: ReportData) -> Iterator[Chart]:
    study = data.study
    if not (study.noise_levels and (rows := data.rows("noise"))):
        return
    caption = f"with {noise_in_words(study)}, against the noise-free control."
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
    yield _sweeps("noise", caption, data, rows, "noise_level")


def shots(data: ReportData) -> Iterator[Chart]:
    if data.study.shots and (rows := data.rows("shots")):
        caption = "when readouts are estimated from a finite number of shots."
        yield _sweeps("shots", caption, data, rows, "shots")


def _sweeps(name: str, condition: str, data: ReportData, rows: Sequence[Row], key: str) -> Chart:
    intervals = "ci_low" in rows[0]
    looks = dict(list(_SWEEP.items())[: 2 + any(_has_threshold(data, r["dataset"]) for r in rows)])
    caption = f"Mean test {data.label()} {condition}{_about_bands(data) * intervals}"
    panels = [_sweep(data, each, key, looks) for each in grouped(rows, "dataset", "model").values()]
    return Chart(name, caption + _AGAIN * (len(looks) > 2), panels, looks)


def _has_threshold(data: ReportData, dataset: str) -> bool:
    chosen = data.study.validation_folds is not None
    return chosen and (data.task(dataset), data.metric(dataset)) == ("binary", "mcc")


def _about_bands(data: ReportData) -> str:
    return (
        f" The band is the other model's score plus the {data.level} interval of the difference, "
        "so where it covers that model's line, the interval includes zero."
    )


def _sweep(data: ReportData, rows: Sequence[Row], key: str, looks: Mapping[str, Style]) -> Panel:
    study, dataset, hybrid = data.study, rows[0]["dataset"], rows[0]["model"]
    control = study.controls[hybrid]
    own, level = (data.fold_scores[dataset, name].mean() for name in (hybrid, control))
    score = "hybrid_score" if "hybrid_score" in rows[0] else "hybrid_mcc_mean"  # as in format 1
    clean = {score: own, "hybrid_mcc_rethresholded_mean": own}
    if "ci_low" in rows[0]:
        tested = grouped(data.comparisons, "dataset", "model", "against")
        clean |= tested.get((dataset, hybrid, control), [{}])[0]
    noisy = hybrid in study.trained_clean
    if key == "shots":
        unchanged = (
            "as trained" if noisy or getattr(study.models[hybrid], "shots", None) else "exact"
        )
        steps = {f"{row[key]:,}": row for row in rows} | {unchanged: clean}
    else:
        steps = {"as trained" if noisy else "0": clean} | {f"{row[key]:g}": row for row in rows}
    kept, low, high, again = columns_of(
        list(steps.values()), score, "ci_low", "ci_high", "hybrid_mcc_rethresholded_mean"
    )
    lines = [kept, np.full(len(steps), level), *[again] * _has_threshold(data, dataset)]
    curves = dict(zip(looks, lines, strict=False))
    title = f"{dataset}: {hybrid}" if len(study.controls) > 1 else dataset
    labels = key.replace("_", " "), f"test {data.label(dataset)}"
    return _stepped(
        title, labels, dict(enumerate(steps)), curves, level + np.array([low, high]), looks
    )


def learning_curves(data: ReportData) -> Iterator[Chart]:
    rows, looks, panels = data.paired("learning_curves"), data.looks, []
    cells = grouped(sorted(rows, key=lambda row: not row["matched"]), "dataset", "model", "against")
    cells = {cell: each for cell, each in cells.items() if (cell[0], cell[2]) in data.finished}
    for (dataset, model, against), each in cells.items():
        sizes, first, second, low, high = columns_of(
            each, "train_size", "model_score", "against_score", "ci_low", "ci_high"
        )
        title = f"{dataset}: {model} and {against}" if len(looks) > 2 else dataset
        labels = "training rows", f"test {data.label(dataset)}"
        steps, ends = {math.log(n): f"{n:,.0f}" for n in sizes}, second + np.array([low, high])
        panels.append(_stepped(title, labels, steps, {model: first, against: second}, ends, looks))
    if panels:
        caption = (
            f"Mean test {data.label()} after training on nested subsets of each fold's "
            f"training part, with the same test rows. The sizes are on a log scale."
        )
        shown = {name: looks[name] for cell in cells for name in cell[1:]}
        yield Chart("learning_curves", caption + _about_bands(data), panels, shown)


def _stepped(
    title: str,
    labels: tuple[str, str],
    steps: Mapping[float, str],
    curves: Mapping[str, Floats],
    ends: Floats,
    looks: Mapping[str, Style],
) -> Panel:
    """Curves over a few named steps, the first with an interval between `ends`."""

    ends = ends.clip(max=1)  # No score is higher.

    def draw(ax: Axes) -> None:
        x, first = list(steps), looks[next(iter(curves))]
        ax.set(xlim=limits(x, 1), ylim=limits([*curves.values(), *ends], 0.1))
        # As many names as there is room for.
        room = max(width_of(name, 10) + 6 for name in steps.values()) / (WIDTH - 100) * np.ptp(x)
        named = x[:1]
        for step in x[1:]:
            named += [step] * bool(step - named[-1] >= room)
        ax.set_xticks(named, [steps[step] for step in named])
        band(ax, x, ends[0], ends[1], first)
        ax.vlines(x, ends[0], ends[1], color=first.colour, alpha=0.5, linewidth=1)
        for at, (name, scores) in enumerate(curves.items()):
            series(ax, x, scores, looks[name], name, at)

    return xy_panel(title, *labels, draw)


def shifts(data: ReportData) -> Iterator[Chart]:
    if not (data.study.shifts and (rows := data.rows("shifts"))):
        return
    looks = {name: style._replace(line="") for name, style in data.looks.items()}
    datasets = grouped(rows, "dataset")
    kinds = dict.fromkeys(shift.kind for shift in data.study.shifts)
    meanings = "; ".join(f"{kind} {_SHIFTS[kind]}" for kind in kinds)
    yield Chart(
        "shifts",
        f"Mean test {data.label()} when the test rows are shifted, alike for every model. "
        f"Nothing is retrained, and thresholds stay as they were. With strength s, {meanings}.",
        [
            _shifted(name, each, data.metric(name), f"test {data.label(name)}", looks)
            for name, each in datasets.items()
        ],
        looks,
    )
    if classified := [name for name in datasets if data.task(name) != "regression"]:
        yield Chart(
            "shifts_brier",
            "Brier score of calibrated probabilities on the shifted rows. Lower is better.",
            [_shifted(name, datasets[name], "brier", "Brier score", looks) for name in classified],
            looks,
            folded="Probabilities under the same shifts",
        )


def _shifted(
    dataset: str, rows: Sequence[Row], metric: str, label: str, looks: dict[str, Style]
) -> Panel:
    looks = {model: looks[model] for model in grouped(rows, "model")}
    by_shift, step = grouped(rows, "kind", "strength"), 5 if len(looks) < 6 else 4
    names = ["no shift" if kind == "none" else f"{kind} {size:g}" for kind, size in by_shift]

    def draw(ax: Axes) -> None:
        ax.set_xlim(limits([row[metric] for row in rows]))
        for at, (model, style) in enumerate(looks.items()):
            scores = {(r["kind"], r["strength"]): r[metric] for r in rows if r["model"] == model}
            heights = np.arange(len(names)) + step * (at - (len(looks) - 1) / 2) / pitch
            x = [scores.get(shift, np.nan) for shift in by_shift]
            ax.plot(x, heights, label=model, **style.keywords())

    return row_panel(dataset, label, names, draw, pitch := 12 + step * len(looks))
