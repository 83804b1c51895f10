"""Choosing the cheapest exact method: one state, a state for each light cone, or a contraction."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qverdict.arrays import Ints
from qverdict.circuits.backend import MAX_QUBITS
from qverdict.circuits.simulator.arithmetic import Arithmetic, work_of
from qverdict.circuits.simulator.assembler import assemble
from qverdict.circuits.simulator.cones import Cones, LightCone
from qverdict.circuits.simulator.contraction import contract, most_entries
from qverdict.circuits.simulator.graph import Graph, TooManyTermsError
from qverdict.circuits.simulator.kernel import vector_bytes
from qverdict.circuits.simulator.program import Part, Program
from qverdict.circuits.simulator.readouts import agreeing
from qverdict.circuits.simulator.tracer import Trace, Word
from qverdict.circuits.simulator.widths import too_wide
from qverdict.errors import InputError

MOST_TERMS = 2**26  # built for any contraction, before those that no readout needs go
# How far a contraction's zeros, and then its unneeded terms, can be hoped to shrink it.
ENTRIES_PER_BUILT, BUILT_PER_WORK = 1000, 16
QUICKLY_BUILT = 2**18
MOST_AT_ONCE = 2**22  # terms, each of which takes about 100 bytes to sort
# Sums need few registers, so they can spread the cost of reading each term over two AVX2 vectors.
CONTRACTION_BYTES = 64
STRETCH = 32  # wires
LEAST_STATE_WORK = 100  # for a part's own instructions, however few its amplitudes
TURNS = {"RX", "RY", "Rot", "CRX", "CRY", "CRot", "Hadamard"}


class Share(NamedTuple):
    """Readouts that are taken from one state, and the work that it is likely to take."""

    columns: list[int]
    work: float


def measuring(trace: Trace, words: Sequence[Word], cones: Cones, dtype: np.dtype[Any]) -> Program:
    """The program whose columns are the expectations of `words`, which have these cones."""
    builders: list[Callable[[int, list[float]], Part]] = []
    n_bytes = CONTRACTION_BYTES
    for columns in _stretches(cones):
        own = [words[column] for column in columns]
        groups = ([columns[place] for place in group] for group in agreeing(own))
        shares = [share for group in groups for share in _shares(cones, group)]
        on_states = sum(share.work for share in shares)
        with suppress(TooManyTermsError):
            graph, outputs = _contraction(trace, cones.joined(columns), own, on_states)
            builders.append(partial(Arithmetic, graph, outputs, columns, itemsize=dtype.itemsize))
            continue
        if on_states == np.inf:
            raise too_wide(cones.widest, "Use fewer layers or qubits.")
        n_bytes = vector_bytes()
        for share, _ in shares:
            small = within(trace, cones.joined(share))
            builders.append(partial(assemble, small, {k: words[k] for k in share}))
    constants: list[float] = []
    parts = [build(n_bytes // dtype.itemsize, constants) for build in builders]
    return Program(parts, np.array(constants, dtype), len(words))


def exporting(trace: Trace, words: Sequence[Word], dtype: np.dtype[Any]) -> Program:
    """The program that gives the whole state, in the basis of `words`."""
    if len(trace.wires) > MAX_QUBITS:
        raise InputError(
            f"The whole state of {len(trace.wires)} qubits is too large: the limit is {MAX_QUBITS}."
        )
    lanes, constants = vector_bytes() // dtype.itemsize, list[float]()
    part = assemble(trace, dict(enumerate(words)), lanes, constants, export=True)
    return Program([part], np.array(constants, dtype), 2 << len(trace.wires))


def within(trace: Trace, cone: LightCone) -> Trace:
    """The small circuit that a cone is."""
    prepared = trace.state_wires if set(trace.state_wires) <= set(cone.wires) else ()
    return replace(trace, wires=cone.wires, gates=cone.gates, state_wires=prepared)


def _contraction(
    trace: Trace, cone: LightCone, words: Sequence[Word], work: float
) -> tuple[Graph, Ints]:
    """Gives up as soon as it is clear that `work` would be exceeded."""
    # Building a term takes as long as running it for a hundred rows, so a large one must win well.
    most_built = min(BUILT_PER_WORK * work, QUICKLY_BUILT + 2 * work, MOST_TERMS)
    if trace.state_wires or most_entries(cone.wires, cone.gates) > ENTRIES_PER_BUILT * most_built:
        raise TooManyTermsError
    pace = max(most_built / len(cone.wires) / 2, QUICKLY_BUILT / 16) if work < np.inf else np.inf
    graph = Graph(int(most_built), int(min(pace, MOST_AT_ONCE)))
    outputs = contract(graph, cone.wires, cone.gates, words)
    if work_of(graph, graph.behind(outputs)[0]) >= work:
        raise TooManyTermsError
    return graph, outputs


def _stretches(cones: Cones) -> Iterator[list[int]]:
    """Runs of readouts on few enough wires to stay in the cache, yet far more than they share."""
    most = max(STRETCH, 3 * cones.widest)
    columns: list[int] = []
    covered = np.zeros(len(cones.wires), bool)
    for column, wires in enumerate(cones.has_wire):
        if (covered := covered | wires).sum() > most:
            yield columns
            columns, covered = [], wires
        columns.append(column)
    yield columns


def _shares(cones: Cones, columns: list[int]) -> list[Share]:
    """Neighbours share a state where that saves work, or all do if that is cheaper still."""
    turns = cones.has_gate & np.array([gate.name in TURNS for gate in cones.gates], bool)

    def share(own: list[int]) -> Share:
        width = int(cones.has_wire[own].any(0).sum())
        # The first and last turn of each qubit come nearly free.
        further = max(0, int(turns[own].any(0).sum()) - 2 * width)
        work = 2**width * (0.7 * width + 1.2 * further) if width <= MAX_QUBITS else np.inf
        return Share(own, LEAST_STATE_WORK + work)

    shares = [share(columns[:1])]
    for column in columns[1:]:
        alone, together = share([column]), share([*shares[-1].columns, column])
        if together.work < shares[-1].work + alone.work:
            shares[-1] = together
        else:
            shares.append(alone)
    return min([share(columns)], shares, key=lambda own: sum(each.work for each in own))
