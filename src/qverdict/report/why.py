"""The section on why: what was measured of each circuit and kernel, and what that means."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from qverdict.compare.surrogates import meets_its_surrogate
from qverdict.errors import counted
from qverdict.report.charts import Chart, Panel, grid_panel, series, xy_panel
from qverdict.report.data import ReportData, grouped, outcome
from qverdict.report.formats import NOTHING, known, listed, number, span, whole
from qverdict.report.style import COLOURS, Style
from qverdict.storage.records import Row

_MOST_OPEN = 2
_MOST_CONES = 128
_SERIES = {
    "gradient_variance": ("mean, at random weights", Style(COLOURS[0])),
    "median_gradient_variance": ("median, at random weights", Style(COLOURS[2], "^", ":")),
    "initial_gradient_variance": ("mean, at the initial weights", Style(COLOURS[1], "s", "--")),
}
_AGAINST_A_SURROGATE = {
    "no": "It is as good, to within the margin, on {}, so there this circuit can be replaced.",
    "yes": "The circuit does better on {}, so there its frequencies alone do not explain it.",
    "open": "On {} it is open whether the circuit does better.",
}
_LABELS = {"light_cone": "light cones"}


class Line(NamedTuple):
    label: str
    value: str
    meaning: str


@dataclass
class Readings:
    """A line for each diagnostic of one circuit, or of one kernel on one dataset."""

    title: str
    readings: list[Line]
    folded: bool


def surrogates(data: ReportData) -> Iterator[str]:
    for (model, surrogate), each in grouped(data.comparisons, "model", "against").items():
        if not meets_its_surrogate(data.study, model, surrogate):
            continue
        where = grouped((row | {"outcome": outcome(row)} for row in each), "outcome")
        found = [
            text.format(listed(row["dataset"] for row in where[answer]))
            for answer, text in _AGAINST_A_SURROGATE.items()
            if answer in where
        ]
        about = f"“{surrogate}” is a classical model on the frequencies of “{model}”."
        yield " ".join([about, *found])


def readings(data: ReportData) -> Iterator[Readings]:
    for at, (title, rows) in enumerate(_subjects(data).items()):
        by_kind = grouped(rows, "diagnostic")
        lines = [
            Line(_LABELS.get(kind, kind.replace("_", " ")), _value(row, each), row["meaning"])
            for kind, each in by_kind.items()
            for row in each
            if known(row["meaning"])
        ]
        yield Readings(title, lines, at >= _MOST_OPEN)


def gradient_variance(data: ReportData) -> Iterator[Chart]:
    circuits = _measured(data, *_SERIES)
    values = [row["value"] for rows in circuits.values() for row in rows if row["value"] > 0]
    if not values:
        return
    low, high = math.floor(math.log10(min(values))), math.floor(math.log10(max(values))) + 1

    def panel(title: str, rows: list[Row]) -> Panel:
        def draw(ax: Axes) -> None:
            ax.set(yscale="log", ylim=(10.0**low, 10.0**high))
            ax.set_xlim(0, max(row["n_qubits"] for row in rows) * 1.05 + 0.4)
            ax.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 4, 10], integer=True))
            ax.yaxis.set(major_locator=LogLocator(numticks=7), minor_locator=NullLocator())
            ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value, "g")))
            for at, (kind, each) in enumerate(grouped(rows, "diagnostic").items()):
                x, y = ([row[key] for row in each] for key in ("n_qubits", "value"))
                series(ax, x, np.maximum(y, 10.0**low), _SERIES[kind][1], _SERIES[kind][0], at)

        return xy_panel(title, "qubits", "gradient variance", draw, left=64)

    caption = (
        "The variance of a weight's derivative as the same circuit is widened at the same depth. "
        "On a barren plateau it keeps falling along a straight line."
    )
    panels = [panel(*each) for each in circuits.items()]
    yield Chart("gradient_variance", caption, panels, dict(_SERIES.values()))


def light_cones(data: ReportData) -> Iterator[Chart]:
    panels = []
    for title, rows in _measured(data, "light_cone").items():
        inside = np.zeros((min(len(rows), _MOST_CONES), int(rows[0]["n_qubits"])))
        for cone, row in zip(inside, rows, strict=False):
            cone[[*map(int, (row["qubits"] or "").split())]] = 1
        down, across = ([*map(str, range(size))] for size in inside.shape)
        panels.append(grid_panel(title, "qubit", across, down, inside, {}, "Blues", (-0.1, 1.3)))
    if panels:
        caption = "A row for each readout. The dark qubits are those that it can depend on."
        yield Chart("light_cones", caption, panels, folded="Light cones")


def _subjects(data: ReportData) -> dict[str, list[Row]]:
    """The rows under each heading. Models that share a circuit share one."""
    study, table = data.study, data.tables.get("diagnostics", pd.DataFrame())
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    circuits: dict[str, tuple[list[str], list[Row]]] = {}
    kernels = {}
    for (dataset, model), each in grouped(rows, "dataset", "model").items():
        datasets = study.datasets if dataset is None else [dataset]
        if model not in study.models or not any(data.shows(name, model) for name in datasets):
            continue
        if dataset is None:
            content = repr([row | {"model": None} for row in each])
            circuits.setdefault(content, ([], each))[0].append(model)
        else:
            kernels[f"The kernel of {model}, on {dataset}"] = each
    return {f"The circuit of {listed(names)}": each for names, each in circuits.values()} | kernels


def _measured(data: ReportData, *kinds: str) -> dict[str, list[Row]]:
    found = {
        title.removeprefix("The circuit of "): [
            row
            for row in rows
            if row["diagnostic"] in kinds and known(row["value"]) and row["dataset"] is None
        ]
        for title, rows in _subjects(data).items()
    }
    return {title: rows for title, rows in found.items() if rows}


def _value(row: Row, of_its_kind: list[Row]) -> str:
    value, reference = row["value"], row["reference"]
    if not known(value):
        return NOTHING
    match row["diagnostic"]:
        case "gradient_variance":
            return f"{number(value, '.2g')} at {counted(int(row['n_qubits']), 'qubit')}"
        case "expressibility":
            return f"KL {number(value, '.4f' if value < 0.01 else '.2f' if value < 100 else '.3g')}"
        case "effective_dimension":
            return f"{number(min(value, reference), '.1f')} of {whole(reference)}"
        case "light_cone":
            return f"{span(each['value'] for each in of_its_kind)} of {whole(reference)}"
        case "concentration":
            return f"{number(value, ',.0f' if 10 <= value < 1e9 else '.2g')} shots"
        case "alignment":
            return f"{number(value, '.2f')} against {number(reference, '.2f')}"
    return number(value, ".2f")
