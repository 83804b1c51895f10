"""A layer's circuit under noise: traced once where that is sound, and taped at each call if not."""

import logging
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.tape import QuantumScript
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from qverdict.arrays import Floats
from qverdict.circuits.backend import Backend
from qverdict.circuits.circuit import Circuit, RaggedError
from qverdict.circuits.isolation import pennylane_lock, random_state_kept
from qverdict.circuits.noise.channels import Noise
from qverdict.circuits.noise.expectations import TapeRun, through_autograd, wires_of
from qverdict.circuits.noise.exponentials import without_exponentials
from qverdict.circuits.noise.gates import has_gradient
from qverdict.circuits.noise.lowering import AnyNoise, device_for, lower, model_of
from qverdict.circuits.noise.natives import Device
from qverdict.circuits.noise.polynomials import Polynomials
from qverdict.circuits.noise.simulator import NoisySimulator
from qverdict.circuits.simulator import DTYPES, Pullback
from qverdict.circuits.simulator.recorder import Recorder, UntraceableError
from qverdict.circuits.simulator.tracer import keep_used, renumber
from qverdict.errors import InputError
from qverdict.hardware import DeviceNoise

ANGLES_AT_ONCE = 2**22
MIXED_ENTRIES = 4**11  # of the density matrices that PennyLane holds at once
CACHED_TRACES, CACHED_BYTES = 32, 2**28

logger = logging.getLogger("qverdict.circuits")
# Each with the noise model that its key names by identity, and so must keep alive.
_traces: OrderedDict[Hashable, tuple["Traced | None", Any]] = OrderedDict()


def under_noise(
    circuit: Circuit, backend: Backend, noise: AnyNoise, dtype: torch.dtype, exact: Any
) -> "Traced | Taped":
    """What runs `circuit` under `noise`.

    `exact` is what would run it without: a simulator, which vouches that the circuit's gates are
    as they were when it was made, or the reason that there is none.
    """
    if isinstance(exact, str) or not isinstance(noise, Noise | DeviceNoise):
        return Taped(circuit, backend, noise)
    model = model_of(noise)
    key = (circuit, exact, noise, id(model))
    with pennylane_lock():
        if key not in _traces:
            _traces[key] = _traced(circuit, noise, dtype, exact), model
            held = partial(map, lambda entry: entry[0].nbytes if entry[0] else 0, _traces.values())
            while len(_traces) > 1 and (len(_traces) > CACHED_TRACES or sum(held()) > CACHED_BYTES):
                _traces.popitem(last=False)
        _traces.move_to_end(key)
        return _traces[key][0] or Taped(circuit, backend, noise)


class Traced:
    """Its angles are polynomials in the operands, as the exact simulator's are."""

    def __init__(self, circuit: Circuit, device: Device, dtype: torch.dtype, exact: Any) -> None:
        rows, weights = circuit.example(1, dtype)
        inputs = circuit.one_row(rows).clone().requires_grad_()
        with Recorder(inputs, [weight.requires_grad_() for weight in weights]) as recorder:

            def kind_of(value: Any) -> bool | None:
                return recorder.angles(value).item().per_row if recorder.varies(value) else None

            [tape] = without_exponentials(_with_real_state(circuit.record(inputs, weights)))
            steps, values, outputs = lower(tape, device, kind_of)
        if recorder.refusal:
            raise UntraceableError(recorder.refusal)
        angles = [recorder.angles(value).item() for value in values]
        used = {atom for angle in angles for atom in angle.atoms}
        renumbered, self._preamble = keep_used(recorder, used, len(weights), circuit.takes_batches)
        self._angles = Polynomials([renumber(angle, renumbered) for angle in angles])
        self._simulator = NoisySimulator(steps, outputs, DTYPES[dtype])
        self._check_bits = exact.operands if recorder.bits else None
        self.needs_torch = bool(self._preamble or self._check_bits)
        self.nbytes = self._simulator.exact.nbytes

    def run(
        self, rows: Tensor, weights: Sequence[Tensor], shots: int | None, seed: int | None
    ) -> Tensor:
        """Readouts with gradients. With shots, the gradient is that of their expectation."""
        if self._check_bits:
            self._check_bits(rows, weights)
        table, *shared = self._preamble(rows, weights) if self._preamble else [rows, *weights]
        generator = np.random.default_rng(seed) if shots else None

        def step(*operands: Floats, keep: bool) -> tuple[Floats, Callable[[Floats], list[Floats]]]:
            values, pullback = self._step(operands[0], operands[1:], shots, generator, keep, True)
            return values, lambda grad: [(grads := pullback(grad))[0], *grads[1]]

        parts = table.split(max(ANGLES_AT_ONCE // (len(self._angles) or 1), 1))
        return torch.cat([through_autograd(step, part, *shared) for part in parts]).to(rows)

    def step(
        self, rows: Floats, weights: Sequence[Floats], shots: int | None, seed: int | None
    ) -> tuple[Floats, Pullback]:
        """A training step on arrays. Each readout has shots of its own, since drawing them from
        the same bit strings would take a sweep for each row."""
        generator = np.random.default_rng(seed) if shots else None
        return self._step(rows, weights, shots, generator, True, False)

    def _step(
        self,
        rows: Floats,
        weights: Sequence[Floats],
        shots: int | None,
        generator: np.random.Generator | None,
        keep: bool,
        together: bool,
    ) -> tuple[Floats, Pullback]:
        flat = np.concatenate(weights or [np.empty(0)], axis=None, dtype=float)
        angles, to_operands = self._angles(rows, flat)
        values, to_angles = self._simulator.run(
            angles, shots, generator, keep=keep, together=together
        )
        shape = values.shape

        def pullback(grad: Floats) -> tuple[Floats, list[Floats]]:
            by_rows, by_flat = to_operands(to_angles(np.reshape(grad, shape)))
            parts = np.split(
                by_flat.astype(values.dtype), np.cumsum([own.size for own in weights], dtype=int)
            )
            return by_rows.astype(values.dtype), [
                part.reshape(own.shape) for own, part in zip(weights, parts, strict=False)
            ]

        return values, pullback


class Taped:
    """It calls the function for each batch."""

    def __init__(self, circuit: Circuit, backend: Backend, noise: AnyNoise) -> None:
        self._circuit, self._backend, self._noise = circuit, backend, noise

    def run(
        self, rows: Tensor, weights: Sequence[Tensor], shots: int | None, seed: int | None
    ) -> Tensor:
        qnode = self._backend.qnode
        if shots and qnode and qnode.shots.has_partitioned_shots:
            raise InputError(
                "A shot vector cannot be combined with noise. Give the QNode one count."
            )
        # `under` also tells whether the QNode's device has noise of its own.
        if backend := self._backend.under(
            self._noise if isinstance(self._noise, Noise) else Noise(0)
        ):
            return self._on_own_device(backend, rows, weights, shots, seed)
        try:
            tapes = [(self._circuit.tape(rows, weights), len(rows))]
        except RaggedError:
            tapes = [(self._circuit.tape(row, weights), 1) for row in rows.split(1)]
        # A device without wires of its own takes them from the tape, in an order of its own.
        wires = self._circuit.wires if not qnode or qnode.device.wires else wires_of(tapes[0][0])
        run = TapeRun(
            self._noise,
            tuple(dict.fromkeys(wires + self._circuit.wires)),
            DTYPES[rows.dtype],
            shots,
            seed,
        )
        parts = [run(self._backend.transformed(tape)).expand(count, -1) for tape, count in tapes]
        return torch.cat(parts).to(rows)

    def _on_own_device(
        self,
        backend: Backend,
        rows: Tensor,
        weights: Sequence[Tensor],
        shots: int | None,
        seed: int | None,
    ) -> Tensor:
        if not isinstance(self._noise, Noise):
            raise InputError(
                "This QNode's device has noise of its own, so it cannot run on a DeviceNoise too. "
                "Put the QNode on default.qubit, and its noise in DeviceNoise(model=...)."
            )
        backend.check_width(n_qubits := len(self._circuit.wires))
        run = partial(backend.run, self._circuit, weights=weights, shots=shots, seed=seed)
        if has_gradient([rows, *weights]):  # Keeping every density matrix would take gigabytes.
            run = partial(checkpoint, run, use_reentrant=False)
        at_once = len(rows) if shots else MIXED_ENTRIES // 4**n_qubits or 1
        return torch.cat([run(part) for part in rows.split(at_once)])


def _traced(circuit: Circuit, noise: AnyNoise, dtype: torch.dtype, exact: Any) -> Traced | None:
    device = device_for(noise, circuit.wires)
    try:
        with random_state_kept(), torch.inference_mode(False), torch.enable_grad():
            return Traced(circuit, device, dtype, exact)
    except InputError:
        raise
    except Exception as error:  # If the fault is the circuit's or the model's, a tape will show it.
        logger.info("Under %s, %s is taped at each call: %r", noise, circuit.function, error)
        return None


@qml.QueuingManager.stop_recording()
def _with_real_state(tape: QuantumScript) -> QuantumScript:
    """The exact simulator takes only real amplitudes, whatever type PennyLane has given them."""
    first, *rest = tape.operations or [None]
    if isinstance(first, qml.StatePrep) and has_gradient(first.data) and first.data[0].is_complex():
        return tape.copy(operations=[qml.StatePrep(first.data[0].real, first.wires), *rest])
    return tape
