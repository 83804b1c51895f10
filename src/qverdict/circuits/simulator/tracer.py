"""From a PennyLane function to a fixed list of gates with symbolic angles."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import pennylane as qml
import torch
from pennylane.operation import Operator
from pennylane.ops import Conditional, Controlled, Evolution, Exp, MidMeasure
from pennylane.tape import QuantumScript
from torch import Tensor

from qverdict.circuits.circuit import Circuit, expand, pauli_sum
from qverdict.circuits.preparation import has_varying_state
from qverdict.circuits.simulator.angles import Angle, Atom
from qverdict.circuits.simulator.controls import ALWAYS, MOST_CONTROLS, controlled, where
from qverdict.circuits.simulator.deferral import Deferral
from qverdict.circuits.simulator.frame import GATES, QUARTER, SymbolicGate
from qverdict.circuits.simulator.measurements import Spectral, spectral
from qverdict.circuits.simulator.recorder import (
    Recorder,
    Slot,
    TorchCall,
    UntraceableError,
    leaves,
    substitute,
)

Word = frozenset[tuple[Hashable, str]]  # a Pauli word: each wire with its letter


@dataclass(frozen=True)
class Preamble:
    """The torch calls behind the atoms that are neither inputs nor weights."""

    calls: list[TorchCall]
    row_slots: list[Slot]
    weight_slots: list[Slot]
    takes_batches: bool

    def __call__(self, rows: Tensor, weights: Sequence[Tensor]) -> list[Tensor]:
        """The rows with their further columns, then the weights and the further shared values."""
        replay = torch.vmap(lambda row: self._replay(row, weights), out_dims=(0, None))  # type: ignore[arg-type]
        columns, shared = replay(rows)
        return [columns, *shared]

    def _replay(self, row: Tensor, weights: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        given = [row[None] if self.takes_batches else row, *weights]
        known = {Slot(number): tensor for number, tensor in enumerate(given)}
        for call in self.calls:
            args, kwargs = substitute((call.args, call.kwargs), Slot, known.__getitem__)
            results = leaves(call.function(*args, **kwargs), Tensor)
            known.update(zip(call.results, results, strict=True))
        columns = [known[slot].reshape(-1) for slot in self.row_slots]
        shared = [known[slot].to(row.dtype) for slot in self.weight_slots]
        return torch.cat(columns).to(row.dtype), shared


@dataclass(frozen=True)
class Trace:
    wires: tuple[Hashable, ...]  # the circuit's, then any that hold mid-circuit results
    state_wires: tuple[Hashable, ...]  # those that start from amplitudes, if any
    state_columns: tuple[int, ...]  # the amplitudes' first column and count
    gates: list[SymbolicGate]
    observables: list[dict[Word, float]]
    spectra: list[Spectral]  # in their place, unless all are expectations of Pauli words
    bits: list[Atom]  # those that must be 0 or 1
    preamble: Preamble | None


def trace(circuit: Circuit, dtype: torch.dtype) -> Trace:
    """Raises `UntraceableError` rather than give a program that could differ from the function."""
    rows, weights = circuit.example(1, dtype)
    inputs = circuit.one_row(rows).clone().requires_grad_()
    with Recorder(inputs, [weight.requires_grad_() for weight in weights]) as recorder:
        tape = circuit.record(inputs, weights)
        ops = list(tape.operations)
        state = ops.pop(0) if has_varying_state(ops) else None
        ops = list(_decomposed(ops, recorder))
    if recorder.refusal:
        raise UntraceableError(recorder.refusal)
    if stray := next((op for op in ops if not set(op.wires) <= set(circuit.wires)), None):
        raise UntraceableError(f"{stray.name} needs further wires")
    deferral = Deferral(ops, tape.measurements, circuit.wires)
    tape = tape.copy(measurements=[*map(deferral.ending, tape.measurements)])
    gates = [gate for op in ops for gate in _gates(op, recorder, deferral)]
    amplitudes = list(recorder.angles(state.data[0]).flat) if state else []
    used = {atom for gate in gates for angle in gate.angles for atom in angle.atoms}
    columns = _columns(amplitudes)
    renumbered, preamble = keep_used(
        recorder, used.union(columns, recorder.bits), len(weights), circuit.takes_batches
    )
    return Trace(
        deferral.wires,
        tuple(state.wires) if state else (),
        (renumbered(columns[0]).position, len(columns)) if state else (),
        [g._replace(angles=tuple(renumber(a, renumbered) for a in g.angles)) for g in gates],
        *_measurements(tape, recorder, deferral.wires),
        [renumbered(atom) for atom in recorder.bits],
        preamble,
    )


def _decomposed(ops: Iterable[Operator], recorder: Recorder) -> Iterator[Operator]:
    """Down to `GATES` and varying basis states, each perhaps under a condition or controls."""

    def is_exponential(op: Operator) -> bool:
        return isinstance(op, Exp) and recorder.varies(op.data)

    def keep(op: Operator) -> bool:
        is_bits = isinstance(op, qml.BasisState) and recorder.varies(op.data)
        return op.name in GATES or is_bits or is_exponential(op) or _has_controls(op, recorder)

    for op in expand(ops, keep):
        if isinstance(op, Conditional):
            parts = list(_decomposed([op.base], recorder))
            with qml.QueuingManager.stop_recording():
                wrapped = [Conditional(op.meas_val, part) for part in parts]
            yield from wrapped
        elif is_exponential(op):
            yield from _decomposed(_pauli_rotations(op, recorder), recorder)
        else:
            yield op


@qml.QueuingManager.stop_recording()
def _pauli_rotations(op: Exp, recorder: Recorder) -> list[Operator]:
    """`qml.evolve`, which PennyLane decomposes by reading its time."""
    terms = op.base.pauli_rep if isinstance(op, Evolution) else None
    if terms is None or recorder.varies(op.base.data):
        raise UntraceableError("it holds qml.exp, or evolves under more than fixed Pauli words")
    if not all(one.commutes_with(other) for one, other in combinations(terms, 2)):
        raise UntraceableError("it evolves under Pauli words that do not commute")
    rotations = []
    for word, factor in terms.items():
        angle = op.param * recorder.angles(factor).item().constant
        turn = partial(qml.PauliRot, pauli_word="".join(word.values()), wires=[*word])
        rotations.append(turn(2 * angle) if word else qml.GlobalPhase(angle))
    return rotations


def _has_controls(op: Operator, recorder: Recorder) -> bool:
    """Whether it is a rotation with several, which PennyLane decomposes by reading its angle."""
    return (
        isinstance(op, Controlled)
        and 1 < len(op.control_wires) <= MOST_CONTROLS
        and op.base.name in GATES
        and recorder.varies(op.data)
    )


def _gates(op: Operator, recorder: Recorder, deferral: Deferral) -> Iterator[SymbolicGate]:
    if isinstance(op, MidMeasure):
        yield from deferral.gates(op)
    elif isinstance(op, Conditional) or _has_controls(op, recorder):
        condition = (
            deferral.condition(op.meas_val)
            if isinstance(op, Conditional)
            else where(op.control_wires, op.control_values, ALWAYS)
        )
        for gate in _gates(op.base, recorder, deferral):
            yield from controlled(gate, condition)
    elif isinstance(op, qml.BasisState):  # X is RX(pi), but for a phase.
        for wire, bit in zip(op.wires, recorder.angles(op.data[0]), strict=True):
            yield SymbolicGate("RX", (wire,), (bit * QUARTER * 2,))
            yield SymbolicGate("GlobalPhase", (), (bit * -QUARTER,))
    elif op.name in GATES and type(op).__module__.startswith("pennylane."):
        angles = [recorder.angles(value).item() for value in op.data]
        yield SymbolicGate(op.name, tuple(op.wires), tuple(angles))
    else:
        raise UntraceableError(f"{op.name} does not decompose into rotations and CNOTs")


def _measurements(
    tape: QuantumScript, recorder: Recorder, wires: tuple[Hashable, ...]
) -> tuple[list[dict[Word, float]], list[Spectral]]:
    if recorder.varies([own.obs.data for own in tape.measurements if own.obs is not None]):
        raise UntraceableError("an observable depends on inputs or weights")
    sums = [words for own in tape.measurements if (words := pauli_sum(own)) is not None]
    if len(sums) == len(tape.measurements):
        return [
            {frozenset(word.items()): recorder.angles(f).item().constant for word, f in own.items()}
            for own in sums
        ], []
    # A device without wires of its own takes them from the tape, in an order of its own.
    is_standard = wires == tuple(range(len(tape.wires)))
    if not is_standard and not all(own.wires for own in tape.measurements):
        raise UntraceableError("a measurement does not name its wires")
    return [], [spectral(own, wires) for own in tape.measurements]


def _columns(amplitudes: list[Angle]) -> list[Atom]:
    """The run of columns that a state is, less the zeros that pad it."""
    while amplitudes and not amplitudes[-1]:
        amplitudes.pop()
    atoms = [atom for angle in amplitudes for atom in angle.atoms]
    for k, angle in enumerate(amplitudes):
        if not atoms or angle.terms != {(Atom(True, atoms[0].position + k),): 1.0}:
            raise UntraceableError("its initial state is not one vector computed from the row")
    return atoms


def keep_used(
    recorder: Recorder, used: set[Atom], n_weights: int, takes_batches: bool
) -> tuple[Callable[[Atom], Atom], Preamble | None]:
    """How to number the atoms without the tensors that no gate reads, and the calls behind the
    rest."""
    kept: dict[bool, list[Slot]] = {True: [], False: []}
    dropped: dict[bool, list[range]] = {True: [], False: []}
    for per_row, sources in recorder.sources.items():
        places = range(0)
        for source in sources:
            places = range(places.stop, places.stop + source.tensor.numel())
            if source.slot.number > n_weights and used.isdisjoint((per_row, k) for k in places):
                dropped[per_row].append(places)
            elif source.tensor.is_complex():
                raise UntraceableError("it computes a state or an angle in complex numbers")
            else:
                kept[per_row].append(source.slot)

    def renumbered(atom: Atom) -> Atom:
        gaps = sum(len(gap) for gap in dropped[atom.per_row] if gap.stop <= atom.position)
        return Atom(atom.per_row, atom.position - gaps)

    calls = _behind([*kept[True], *kept[False]], recorder.calls)
    return renumbered, Preamble(calls, kept[True], kept[False], takes_batches) if calls else None


def _behind(slots: list[Slot], calls: list[TorchCall]) -> list[TorchCall]:
    needed, kept = set(slots), []
    for call in reversed(calls):
        if not needed.isdisjoint(call.results):
            kept.append(call)
            needed.update(leaves((call.args, call.kwargs), Slot))
    return kept[::-1]


def renumber(angle: Angle, renumbered: Callable[[Atom], Atom]) -> Angle:
    return Angle({tuple(map(renumbered, k)): v for k, v in angle.terms.items()})
