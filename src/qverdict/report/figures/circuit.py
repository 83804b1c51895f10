"""Each hybrid's circuit, gate by gate, cut into strips that wrap like lines of text."""

from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import sha256
from itertools import pairwise
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from qverdict.errors import counted
from qverdict.report.charts import WIDTH, Chart, Panel
from qverdict.report.data import ReportData
from qverdict.report.formats import printable
from qverdict.report.gates import Gate, gates_of
from qverdict.report.names import with_circuits
from qverdict.report.style import COLOURS, INK, MUTED, WHITE, Style, shortened, width_of
from qverdict.storage.records import Identity

MOST_STRIPS = 30
_MOST_WIRES, _FIRST_WIRES = 20, 12
_UNCUT = 420
_PITCH, _HALF, _TOP, _SIZE = 22, 8.5, 20, 9.5
_FILLS = {"data": COLOURS[4], "trained": COLOURS[0], "fixed": MUTED, "readout": WHITE}
_ROLES = {
    "takes the data": Style(_FILLS["data"], "s", ""),
    "trained": Style(_FILLS["trained"], "s", ""),
    "readout": Style(INK, "s", "", hollow=True),
}
_CONTROL, _OPEN_CONTROL = Style(INK, line=""), Style(INK, line="", hollow=True)

Strip = list[tuple[float, list[Gate]]]
"""Columns of gates, each with its middle."""


def circuits(data: ReportData) -> Iterator[Chart | str]:
    built = {name: m for each in data.recorded("models").values() for name, m in each.items()}
    for name in (name for name in with_circuits(data.study) if name in built):
        if (circuit := _as_trained(data, name, built[name])) is None:
            yield f"The circuit of {name} is not drawn: the code that trained it is not at hand."
            continue
        wires, gates, cropped = _cropped(*gates_of(circuit))
        panels, left_out = draw_circuit(name, wires, gates)
        trained = any(gate.role == "trained" for gate in gates)
        rest = (
            f" It goes on for {counted(left_out, 'more operation')}, not drawn." if left_out else ""
        )
        described = [row["architecture"] for row in data.finished.values() if row["model"] == name]
        yield Chart(
            f"circuit_{name}",
            f"The circuit of {name}{f' ({described[0]})' if described else ''}. {cropped}"
            f"{'Its parts follow one another in reading order.' * (len(panels) > 1)}{rest}".strip(),
            panels,
            {role: style for role, style in _ROLES.items() if trained or role != "trained"},
        )


def _cropped(wires: list[str], gates: list[Gate]) -> tuple[list[str], list[Gate], str]:
    """A wide circuit's first wires, which show its pattern, and the sentence that says so."""
    within = [gate for gate in gates if max(gate.wires) < _FIRST_WIRES]
    if len(wires) <= _MOST_WIRES or not within:
        return wires, gates, ""
    note = f"Only the gates within the first {_FIRST_WIRES} of its {len(wires)} qubits are drawn. "
    return wires[:_FIRST_WIRES], within, note


def _as_trained(data: ReportData, name: str, recorded: Identity) -> Identity | None:
    """The model of the record, unless its circuit is in a file or a session that has changed."""
    own, file = dict(data.study.models[name])["circuit"], data.study.circuit_file(name)
    if callable(own):
        return recorded | {"config": recorded["config"] | {"circuit": own}}
    if file and Path(file).expanduser().is_file():
        digest = sha256(Path(file).expanduser().read_bytes()).hexdigest()
        return recorded if digest == data.recorded("files").get(file, digest) else None
    return None if own else recorded


def draw_circuit(name: str, wires: Sequence[str], gates: Sequence[Gate]) -> tuple[list[Panel], int]:
    """The strips, and how many gates and readouts did not fit in them."""
    labels = [shortened(printable(wire), 50, _SIZE) for wire in wires]
    start = max(width_of(label, _SIZE) for label in labels) + 10
    every = columns(gates, len(wires))
    # A phone can shrink a circuit that is a little too long, which reads better than a cut.
    whole = start + sum(map(_room, every)) + 8
    width = max(whole, WIDTH) if whole <= _UNCUT else WIDTH
    strips: list[Strip] = [[]]
    x = start
    for column in every:
        if x + (room := _room(column)) > width - 6:
            strips.append([])
            x = start
        strips[-1].append((x + 2 + room / 2, column))
        x += room
    panels = []
    for at, strip in enumerate(strips[:MOST_STRIPS], 1):
        ends, height = (start, WIDTH - 4 if at < len(strips) else strip[-1][0]), _y(len(wires))
        draw = partial(_draw, labels, strip, ends, (width, height))
        panels.append(Panel(f"circuit of {name}, part {at}", draw, height, width))
    return panels, sum(len(column) for strip in strips[MOST_STRIPS:] for _, column in strip)


def columns(gates: Sequence[Gate], n_wires: int) -> list[list[Gate]]:
    """Each gate as early as the wires that it crosses allow, within its own stage.

    Runs of one-qubit gates, of wider ones and of readouts are stages, which keeps layers apart.
    """
    placed: list[list[Gate]] = []
    free = [0] * n_wires
    for before, gate in pairwise([gates[0], *gates]):
        if _stage(before) != _stage(gate):
            free = [len(placed)] * n_wires
        low, high = min(gate.wires), max(gate.wires) + 1
        at = max(free[low:high])
        free[low:high] = [at + 1] * (high - low)
        if at == len(placed):
            placed.append([])
        placed[at].append(gate)
    return placed


def _stage(gate: Gate) -> int:
    return 0 if gate.role == "readout" else min(len(gate.wires), 2)


def _y(wire: int) -> float:
    return _TOP + _PITCH * wire


def _label(gate: Gate) -> str:
    return shortened(printable(gate.label), 120, _SIZE)


def _width(gate: Gate) -> float:
    return 11 if gate.controls and gate.label in ("X", "Z") else width_of(_label(gate), _SIZE) + 8


def _room(column: Sequence[Gate]) -> float:
    return max(map(_width, column)) + 4


def _draw(
    wires: Sequence[str],
    strip: Strip,
    ends: tuple[float, float],
    size: tuple[float, float],
    ax: Axes,
) -> None:
    ax.set_axis_off()
    ax.set(xlim=(0, size[0]), ylim=(size[1], 0))
    write = partial(ax.text, size=_SIZE, verticalalignment="baseline")
    for wire, label in enumerate(wires):
        write(ends[0] - 5, _y(wire) + 3.5, label, ha="right", color=MUTED)
    ax.hlines([_y(wire) for wire in range(len(wires))], *ends, color=MUTED, lw=0.8, zorder=1)
    links, boxes, fills = [], [], []
    dots: dict[str, list[tuple[float, float]]] = {"on": [], "off": [], "flip": []}
    for x, gate in ((x, gate) for x, column in strip for gate in column):
        heights = [_y(wire) for wire in gate.wires]
        links += [[(x, min(heights)), (x, max(heights))]] * (len(heights) > 1)
        for y, value in zip(heights, gate.controls, strict=False):
            dots["on" if value else "off"].append((x, y))
        targets = sorted(heights[len(gate.controls) :])
        if gate.controls and gate.label in ("X", "Z"):
            dots["flip" if gate.label == "X" else "on"].append((x, targets[0]))
            continue
        # One tall box would seem to act on the wires in between too.
        adjacent = targets[-1] - targets[0] == _PITCH * (len(targets) - 1)
        left, right = x - _width(gate) / 2, x + _width(gate) / 2
        for top, bottom in [(targets[0], targets[-1])] if adjacent else [(y, y) for y in targets]:
            low, high = top - _HALF, bottom + _HALF
            boxes.append([(left, low), (right, low), (right, high), (left, high)])
            fills.append(_FILLS[gate.role])
            ink = INK if gate.role in ("data", "readout") else WHITE
            write(x, (top + bottom) / 2 + 3.5, _label(gate), ha="center", color=ink)
    edges = [INK if fill == WHITE else "none" for fill in fills]
    ax.add_collection(LineCollection(links, color=INK, linewidth=1, zorder=1.2))
    ax.add_collection(PolyCollection(boxes, facecolors=fills, edgecolors=edges, zorder=1.5))
    for kind, look in (
        ("on", _CONTROL.keywords(5.4)),
        ("off", _OPEN_CONTROL.keywords(5.4)),
        ("flip", _OPEN_CONTROL.keywords(11)),
        ("flip", _OPEN_CONTROL._replace(marker="+").keywords(11)),
    ):
        ax.plot([x for x, _ in dots[kind]], [y for _, y in dots[kind]], **look)
