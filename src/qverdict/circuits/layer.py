"""What every circuit layer can do, wherever it runs."""

import copy
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pennylane as qml
import torch
from numpy.typing import DTypeLike, NDArray
from pennylane.tape import QuantumScript
from torch import Tensor, nn
from torch.autograd.forward_ad import unpack_dual

from qverdict.arrays import Floats
from qverdict.circuits.backend import MAX_QUBITS, OURS, Backend
from qverdict.circuits.checks import check_count
from qverdict.circuits.circuit import Circuit, RaggedError, expand, is_gate
from qverdict.circuits.counts import gate_counts
from qverdict.circuits.generator import GENERATOR
from qverdict.circuits.isolation import pennylane_lock
from qverdict.circuits.noise import Noise
from qverdict.circuits.noise.layers import Taped, Traced, under_noise
from qverdict.circuits.simulator import DTYPES, Pullback, Simulator, simulator_for
from qverdict.circuits.simulator.compiled import Compiled
from qverdict.circuits.simulator.cones import LightCone
from qverdict.errors import InputError
from qverdict.hardware import DeviceNoise


class MixedStateError(InputError, qml.exceptions.DeviceError):
    """The circuit holds channels or mid-circuit measurements, and so ends in no pure state."""


class CircuitLayer(nn.Module):
    """A circuit as a torch module: rows x inputs to rows x readouts.

    The base of `QuantumLayer`, `TorchLayer` and what `load_circuit` returns.

    Parameters
    ----------
    backend
        Where the circuit was asked to run. By default, wherever is fastest.
    shots, seed
        As for `QuantumLayer`.
    """

    circuit: Circuit
    n_outputs: int

    def __init__(
        self, backend: Backend | None = None, shots: int | None = None, seed: int | None = None
    ) -> None:
        super().__init__()
        self.backend = backend or Backend()
        self.shots = shots
        self._seeds = None if seed is None else np.random.default_rng(seed)

    @property
    def n_qubits(self) -> int:
        return len(self.circuit.wires)

    @property
    def n_inputs(self) -> int:
        return self.circuit.n_inputs

    @property
    def shots(self) -> int | None:
        """Samples behind each row's readouts; None is exact."""
        return self._shots

    @shots.setter
    def shots(self, shots: int | None) -> None:
        if shots is not None:
            check_count("shots", shots)
        self._shots = shots

    @property
    def device_name(self) -> str:
        """What the circuit really runs on."""
        return self.backend.name if self.fallback_reason else OURS

    @property
    def fallback_reason(self) -> str | None:
        """Why the circuit runs on PennyLane, as a clause. None on the fast simulator."""
        dtype = next((p.dtype for p in self.parameters()), torch.get_default_dtype())
        chosen = self._simulator(self.circuit, dtype, 1, self.shots)
        return chosen if isinstance(chosen, str) else None

    def forward(
        self,
        angles: Tensor,
        noise: Noise | DeviceNoise | None = None,
        shots: int | None = None,
        seed: int | None = None,
    ) -> Tensor:
        """The readouts of each row.

        Parameters
        ----------
        angles
            One row of inputs, or rows along any leading axes.
        noise
            Gives the readouts under this noise. A device's `shots` replace the layer's own.
        shots
            Estimates the readouts from this many samples, in place of the layer's own `shots`.
        seed
            Fixes this call's samples.
        """
        rows = as_rows(angles)
        values = self._values(self._circuit_for(rows), rows, noise, shots, seed)
        return values if angles.ndim == 2 else values.reshape(*angles.shape[:-1], values.shape[1])

    def numpy_step(
        self, angles: Floats, noise: Noise | DeviceNoise | None = None, seed: int | None = None
    ) -> tuple[Floats, Pullback]:
        """The readouts, and the map from their gradient to those of the inputs and of each
        parameter. The parameters' own `grad` is left alone.

        Parameters
        ----------
        angles
            An array of rows x inputs.
        noise, seed
            As for `forward`, but under noise each readout is drawn from shots of its own.
        """
        if angles.ndim != 2:
            raise InputError(f"numpy_step takes rows x inputs, not shape {angles.shape}.")
        dtype = torch.float32 if angles.dtype == np.float32 else torch.float64
        shots = getattr(noise, "shots", None) or self._shots
        if shots and seed is None:
            seed = self._next_seed(shots)
        circuit = self._circuit_for(angles)
        simulator = (
            self._simulator(circuit, dtype, len(angles), shots)
            if noise is None
            else self._noisy(circuit, dtype, len(angles), noise)
        )
        if isinstance(simulator, str | Taped) or simulator.needs_torch:
            return self._step_through_torch(torch.tensor(angles, dtype=dtype), noise, shots, seed)
        weights = [weight.numpy(force=True) for weight in self._weights()]
        return simulator.step(angles, weights, shots, seed)

    def exact(self) -> Self:
        """A copy without shots, on our simulator if it can take the circuit."""
        twin = copy.deepcopy(self)
        twin.shots, twin.backend = None, self.backend.exact()
        return twin

    def tape(self, angles: Tensor) -> QuantumScript:
        """The broadcast PennyLane tape at the current weights.

        Parameters
        ----------
        angles
            One row of inputs, or several.
        """
        rows = as_rows(torch.as_tensor(angles))
        return self._tape(self._circuit_for(rows), rows)

    @torch.no_grad()
    def states(self, angles: Tensor | Floats) -> NDArray[np.complexfloating]:
        """The state before measurement, rows x 2**n, in PennyLane's order.

        Raises `MixedStateError` if the circuit holds channels or mid-circuit measurements.

        Parameters
        ----------
        angles
            One row of inputs, or several.
        """
        rows = as_rows(torch.as_tensor(angles))
        circuit = self._circuit_for(rows)
        simulator = self._simulator(circuit, rows.dtype, len(rows), None)
        if not (isinstance(simulator, str) or circuit.measures_midway):
            return simulator.states(rows, self._weights_like(rows))
        Backend("default.qubit").check_width(len(circuit.wires))
        return self._by_tape(circuit, rows, partial(_states, wires=circuit.wires))

    @torch.no_grad()
    def bloch_vectors(self, angles: Tensor | Floats) -> Floats:
        """<X>, <Y> and <Z> of each qubit before measurement, rows x qubits x 3, at any width.

        Parameters
        ----------
        angles
            One row of inputs, or several.
        """
        rows = as_rows(torch.as_tensor(angles))
        if (circuit := self._circuit_for(rows)).measures_midway:
            raise MixedStateError("A circuit with measurements in it gives no Bloch vectors.")
        simulator = simulator_for(circuit, rows.dtype, len(rows))
        if isinstance(simulator, str):
            raise InputError(f"This circuit gives no Bloch vectors, because {simulator}.")
        values = simulator.of_paulis.run(rows, self._weights_like(rows), None, None)
        return values.numpy().reshape(len(rows), len(simulator.trace.wires), 3)[:, : self.n_qubits]

    def light_cones(self) -> list[LightCone] | None:
        """What can move each readout. None if the circuit cannot be traced."""
        simulator = simulator_for(self.circuit, torch.get_default_dtype())
        return None if isinstance(simulator, str) else simulator.light_cones()

    def compiled(self, dtype: DTypeLike) -> Compiled | None:
        """The circuit for Numba functions to call. None if it takes shots or needs Python.

        Parameters
        ----------
        dtype
            NumPy's float32 or float64.
        """
        real = torch.float32 if dtype == np.float32 else torch.float64
        simulator = self._simulator(self.circuit, real, 1, self._shots)
        if isinstance(simulator, str) or simulator.needs_torch or self._shots:
            return None
        return simulator.runner.compiled if simulator.readouts.plain else None

    def check_width(self) -> None:
        """Refuse now, not at the first batch, a circuit that is too wide to simulate."""
        self.backend.check_width(self.n_qubits)
        if self.n_qubits > MAX_QUBITS:
            self._simulator(self.circuit, torch.get_default_dtype(), 1, self._shots)

    def gate_counts(self, frozen: bool = False, fixed_inputs: bool = False) -> dict[str, int]:
        """Depth, gates by part and size, and circuits per row for one gradient on hardware.

        Parameters
        ----------
        frozen
            Leaves the weights out of that gradient.
        fixed_inputs
            Leaves the inputs out of it, as when nothing before the circuit is trained.
        """
        return dict(gate_counts(self.circuit, frozen, fixed_inputs))

    def _circuit_for(self, rows: Tensor | Floats) -> Circuit:
        if (width := rows.shape[1]) != self.circuit.n_inputs:
            raise InputError(f"This circuit takes {self.n_inputs} inputs a row, not {width}.")
        return self.circuit

    def _values(
        self,
        circuit: Circuit,
        rows: Tensor,
        noise: Noise | DeviceNoise | None,
        shots: int | None,
        seed: int | None,
    ) -> Tensor:
        if shots is None:
            shots = getattr(noise, "shots", None) or self._shots
        else:
            check_count("shots", shots)
        if not rows.shape[0]:
            return rows.new_zeros(0, self.n_outputs)
        return self._run(circuit, rows, self._weights_like(rows), shots, seed, noise)

    def _run(
        self,
        circuit: Circuit,
        rows: Tensor,
        weights: list[Tensor],
        shots: int | None,
        seed: int | None,
        noise: Noise | DeviceNoise | None = None,
    ) -> Tensor:
        if shots and seed is None:
            seed = self._next_seed(shots)
        if noise is not None:
            return self._noisy(circuit, rows.dtype, len(rows), noise).run(
                rows, weights, shots, seed
            )
        simulator = self._simulator(circuit, rows.dtype, rows.shape[0], shots)
        if isinstance(simulator, str) or _has_tangent(rows, *weights):
            return self.backend.run(circuit, rows, weights, shots, seed)
        if rows.is_cpu:
            return simulator.run(rows, weights, shots, seed)
        return simulator.run(rows.cpu(), [w.cpu() for w in weights], shots, seed).to(rows.device)

    def _simulator(
        self, circuit: Circuit, dtype: torch.dtype, n_rows: int, shots: int | None
    ) -> Simulator | str:
        return self.backend.reason or simulator_for(circuit, dtype, n_rows, shots)

    def _weight(self, name: str) -> Tensor:
        return getattr(self, name)

    def _weights(self) -> list[Tensor]:
        weights = []
        for name, shape in self.circuit.weight_shapes:
            weights.append(weight := self._weight(name))
            if weight.shape != shape:  # The kernel would read past its end.
                raise InputError(f"{name} must have shape {shape}, not {tuple(weight.shape)}.")
        return weights

    def _weights_like(self, rows: Tensor) -> list[Tensor]:
        return [w if w.dtype == rows.dtype else w.to(rows.dtype) for w in self._weights()]

    def _next_seed(self, shots: int) -> int | None:
        if self._seeds is None:
            return int(torch.randint(2**31, (), generator=GENERATOR.get()))
        return int(self._seeds.integers(2**31))

    def _tape(self, circuit: Circuit, rows: Tensor) -> QuantumScript:
        return self.backend.transformed(circuit.tape(rows, self._weights_like(rows)))

    def _by_tape(
        self, circuit: Circuit, rows: Tensor, run: Callable[[QuantumScript], NDArray[Any]]
    ) -> NDArray[Any]:
        """A result for each row, from one tape if they make one."""
        try:
            tape = self._tape(circuit, rows)
        except RaggedError:
            return np.vstack([run(self._tape(circuit, row)) for row in rows.split(1)])
        results = np.atleast_2d(run(tape))
        return np.broadcast_to(results, (len(rows), results.shape[1])).copy()

    def _noisy(
        self, circuit: Circuit, dtype: torch.dtype, n_rows: int, noise: Noise | DeviceNoise
    ) -> Traced | Taped:
        exact = self._simulator(circuit, dtype, n_rows, None)
        return under_noise(circuit, self.backend, noise, dtype, exact)

    @torch.enable_grad()
    def _step_through_torch(
        self, rows: Tensor, noise: Noise | DeviceNoise | None, shots: int | None, seed: int | None
    ) -> tuple[Floats, Pullback]:
        sources = [t.detach().clone().requires_grad_() for t in (rows, *self._weights_like(rows))]
        circuit = self._circuit_for(rows)
        values = self._run(circuit, sources[0], sources[1:], shots, seed, noise)

        def pullback(grad_values: Floats) -> tuple[Floats, list[Floats]]:
            outer = torch.tensor(grad_values).to(values).reshape(values.shape)
            grads = torch.autograd.grad(values, sources, outer, True, materialize_grads=True)
            return grads[0].numpy(), [grad.numpy() for grad in grads[1:]]

        return values.detach().numpy(), pullback


def as_rows(angles: Tensor) -> Tensor:
    if not isinstance(angles, Tensor):
        raise InputError(f"A circuit takes a torch tensor, not {type(angles).__name__}.")
    if angles.ndim == 0:
        raise InputError("A circuit takes rows of inputs, not a single number.")
    rows = angles if angles.ndim == 2 else angles.reshape(-1, angles.shape[-1])
    return rows if rows.dtype in DTYPES else rows.float()


def _has_tangent(*tensors: Tensor) -> bool:
    """Whether forward-mode differentiation is under way, which only PennyLane follows."""
    return any(unpack_dual(tensor).tangent is not None for tensor in tensors)


@pennylane_lock()
def _states(tape: QuantumScript, wires: Sequence[Hashable]) -> NDArray[np.complexfloating]:
    ops = list(expand(tape.operations, is_gate))
    if any(isinstance(op, qml.operation.Channel | qml.ops.MidMeasure) for op in ops):
        raise MixedStateError("A circuit with channels or measurements in it has no pure state.")
    device = qml.device("default.qubit", wires=wires, seed=0)
    return np.asarray(qml.execute([QuantumScript(ops, [qml.state()])], device, diff_method=None)[0])
