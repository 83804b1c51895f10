"""Each hybrid's circuit, gate by gate, cut into strips that wrap like lines of text."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from qverdict.errors import counted
from qverdict.report.data import ReportData
from qverdict.report.drawing.marks import (
    COLOURS,
    INK,
    MUTED,
    WHITE,
    WIDTH,
    Area,
    Dots,
    Figure,
    Line,
    Mark,
    Panel,
    Style,
    Text,
    box,
)
from qverdict.report.drawing.text import shortened, width_of
from qverdict.report.gates import Gate, gates_of

MOST_STRIPS = 30
_UNCUT = 420
_PITCH, _HALF, _TOP, _SIZE = 22, 8.5, 20, 9.5
_ROLES = {
    "takes the data": Style(COLOURS[4], "square", None),
    "trained": Style(COLOURS[0], "square", None),
    "readout": Style(INK, "square", None, hollow=True),
}


def circuits(data: ReportData) -> Iterator[Figure]:
    built = {
        name: model for each in data.recorded("models").values() for name, model in each.items()
    }
    for name in (name for name in data.study.controls if name in built):
        wires, gates = gates_of(built[name])
        panels, left_out = draw_circuit(name, wires, gates)
        rest = (
            f" It goes on for {counted(left_out, 'more operation')}, not drawn." if left_out else ""
        )
        described = [row["architecture"] for row in data.finished.values() if row["model"] == name]
        yield Figure(
            f"circuit_{name}",
            f"The circuit of {name}{f' ({described[0]})' if described else ''}. "
            f"{'Its parts follow one another in reading order.' * (len(panels) > 1)}{rest}".strip(),
            panels,
            _ROLES,
        )


def draw_circuit(name: str, wires: Sequence[str], gates: Sequence[Gate]) -> tuple[list[Panel], int]:
    """The strips, and how many gates and readouts did not fit in them."""
    labels = [shortened(wire, 50, _SIZE) for wire in wires]
    start = max(width_of(label, _SIZE) for label in labels) + 10
    every = columns(gates, len(wires))
    # A phone can shrink a circuit that is a little too long, which reads better than a cut.
    whole = start + sum(map(_room, every)) + 8
    width = max(whole, WIDTH) if whole <= _UNCUT else WIDTH
    strips: list[list[tuple[float, list[Gate]]]] = [[]]
    x = start
    for column in every:
        if x + (room := _room(column)) > width - 6:
            strips.append([])
            x = start
        strips[-1].append((x + 2 + room / 2, column))
        x += room
    panels = []
    for at, strip in enumerate(strips[:MOST_STRIPS], 1):
        panel = Panel(f"circuit of {name}, part {at}", _TOP + _PITCH * len(wires), width)
        end = WIDTH - 4 if at < len(strips) else strip[-1][0]
        for wire, label in enumerate(labels):
            panel.add(Text(start - 5, _y(wire), label, "end", MUTED, _SIZE))
            panel.add(Line([(start, _y(wire)), (end, _y(wire))], MUTED, 0.8))
        for x, column in strip:
            panel.add(*(mark for gate in column for mark in _marks(gate, x)))
        panels.append(panel)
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
    return shortened(gate.label, 120, _SIZE)


def _width(gate: Gate) -> float:
    return 11 if gate.controls and gate.label in ("X", "Z") else width_of(_label(gate), _SIZE) + 8


def _room(column: Sequence[Gate]) -> float:
    return max(map(_width, column)) + 4


def _marks(gate: Gate, x: float) -> Iterator[Mark]:
    heights = [_y(wire) for wire in gate.wires]
    if len(heights) > 1:
        yield Line([(x, min(heights)), (x, max(heights))])
    if gate.controls:
        for y, value in zip(heights, gate.controls, strict=False):
            yield Dots([(x, y)], radius=2.8, hollow=not value)
    targets = sorted(heights[len(gate.controls) :])
    if gate.controls and gate.label == "X":
        yield Dots([(x, y := targets[0])], radius=5.5, hollow=True)
        yield from (Line([(x - 5.5, y), (x + 5.5, y)]), Line([(x, y - 5.5), (x, y + 5.5)]))
    elif gate.controls and gate.label == "Z":
        yield Dots([(x, targets[0])], radius=2.8)
    elif targets[-1] - targets[0] == _PITCH * (len(targets) - 1):
        yield from _boxed(gate, x, targets[0], targets[-1])
    else:  # One tall box would seem to act on the wires in between too.
        yield from (mark for y in targets for mark in _boxed(gate, x, y, y))


def _boxed(gate: Gate, x: float, top: float, bottom: float) -> Iterator[Mark]:
    data, trained, _ = _ROLES.values()
    fill = {"data": data.colour, "trained": trained.colour, "readout": WHITE}.get(gate.role, MUTED)
    outline = box(x - _width(gate) / 2, top - _HALF, x + _width(gate) / 2, bottom + _HALF)
    yield Area(outline, fill, edge=INK if fill == WHITE else None)
    ink = INK if gate.role in ("data", "readout") else WHITE
    yield Text(x, (top + bottom) / 2, _label(gate), colour=ink, size=_SIZE)
