"""What every circuit layer can do, wherever it runs."""

import copy
from typing import Self

import numpy as np
import pennylane as qml
import torch
from numpy.typing import NDArray
from pennylane.tape import QuantumScript
from torch import Tensor, nn

from qverdict.arrays import Floats
from qverdict.circuits.backend import OURS, Backend
from qverdict.circuits.checks import check_count
from qverdict.circuits.circuit import Circuit
from qverdict.circuits.counts import gate_counts
from qverdict.circuits.generator import GENERATOR
from qverdict.circuits.isolation import pennylane_lock
from qverdict.circuits.noise import Noise, noisy_expectations
from qverdict.circuits.simulator import DTYPES, Pullback, Simulator, simulator_for
from qverdict.errors import InputError


class CircuitLayer(nn.Module):
    """A circuit as a torch module: rows x inputs to rows x readouts."""

    circuit: Circuit
    n_outputs: int

    def __init__(
        self,
        backend: Backend,
        shots: int | None,
        seed: int | None,
    ) -> None:
        super().__init__()
        self.backend = backend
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
        dtype = next((p.dtype for p in self.parameters()), torch.get_default_dtype())
        return OURS if self._simulator(self.circuit, dtype) else self.backend.name

    def forward(
        self,
        angles: Tensor,
        noise: Noise | None = None,
        shots: int | None = None,
        seed: int | None = None,
    ) -> Tensor:
        """The readouts: exact, under `noise` (with no gradient), or estimated from `shots`."""
        if not isinstance(angles, Tensor):
            raise InputError(f"A circuit takes a torch tensor, not {type(angles).__name__}.")
        if angles.ndim != 2:
            values = CircuitLayer.forward(self, _as_rows(angles), noise, shots, seed)
            return values.reshape(*angles.shape[:-1], values.shape[1])
        rows = angles if angles.dtype in DTYPES else angles.float()
        circuit = self._circuit_for(rows.shape[1])
        if shots is None:
            shots = self._shots
        else:
            check_count("shots", shots)
        if not rows.shape[0]:
            return rows.new_zeros(0, self.n_outputs)
        if noise is not None:
            return self._noisy(rows, noise, shots)
        return self._run(circuit, rows, self._weights_like(rows), shots, seed)

    def numpy_step(self, angles: Floats) -> tuple[Floats, Pullback]:
        """Readouts for rows x inputs, and the map from their gradient to those of the inputs
        and of each parameter. The parameters' own `grad` is left alone."""
        if angles.ndim != 2:
            raise InputError(f"numpy_step takes rows x inputs, not shape {angles.shape}.")
        dtype = torch.float32 if angles.dtype == np.float32 else torch.float64
        simulator = self._simulator(self._circuit_for(angles.shape[1]), dtype)
        if simulator is None or simulator.trace.preamble:
            return self._step_through_torch(torch.tensor(angles, dtype=dtype))
        weights = [weight.numpy(force=True) for weight in self._weights()]
        seed = self._next_seed() if self._shots else None
        return simulator.step(angles, weights, self._shots, seed)

    def exact(self) -> Self:
        """A copy without shots, on our simulator if it can take the circuit."""
        twin = copy.deepcopy(self)
        twin.shots, twin.backend = None, self.backend.exact()
        return twin

    def tape(self, angles: Tensor) -> QuantumScript:
        """The PennyLane tape for these rows at the current weights."""
        rows = _as_rows(torch.as_tensor(angles))
        tape = self._circuit_for(rows.shape[1]).tape(rows, self._weights_like(rows))
        return self.backend.transformed(tape)

    @torch.no_grad()
    def states(self, angles: Tensor | Floats) -> NDArray[np.complexfloating]:
        """The state before measurement, rows x 2**n, in PennyLane's order."""
        rows = _as_rows(torch.as_tensor(angles))
        if simulator := self._simulator(self._circuit_for(rows.shape[1]), rows.dtype):
            return simulator.states(rows, self._weights_like(rows))
        with pennylane_lock():
            device = qml.device("default.qubit", wires=self.circuit.wires, seed=0)
            tape = QuantumScript(self.tape(rows).operations, [qml.state()])
            states = np.asarray(qml.execute([tape], device, diff_method=None)[0])
        return np.broadcast_to(states, (len(rows), 2**self.n_qubits)).copy()

    def gate_counts(self) -> dict[str, int]:
        """Depth, gates by part and size, and circuits per row for one gradient on hardware."""
        return dict(gate_counts(self.circuit))

    def _circuit_for(self, width: int) -> Circuit:
        if width != self.circuit.n_inputs:
            raise InputError(f"This circuit takes {self.n_inputs} inputs a row, not {width}.")
        return self.circuit

    def _run(
        self,
        circuit: Circuit,
        rows: Tensor,
        weights: list[Tensor],
        shots: int | None,
        seed: int | None,
    ) -> Tensor:
        if shots and seed is None:
            seed = self._next_seed()
        simulator = self._simulator(circuit, rows.dtype)
        if simulator is None:
            return self.backend.run(circuit, rows, weights, shots, seed)
        if rows.is_cpu:
            return simulator.run(rows, weights, shots, seed)
        return simulator.run(rows.cpu(), [w.cpu() for w in weights], shots, seed).to(rows.device)

    def _simulator(self, circuit: Circuit, dtype: torch.dtype) -> Simulator | None:
        return simulator_for(circuit, dtype) if self.backend.replaceable else None

    def _weights(self) -> list[Tensor]:
        weights = []
        for name, shape in self.circuit.weight_shapes:
            weights.append(weight := getattr(self, name))
            if weight.shape != shape:  # The kernel would read past its end.
                raise InputError(f"{name} must have shape {shape}, not {tuple(weight.shape)}.")
        return weights

    def _weights_like(self, rows: Tensor) -> list[Tensor]:
        return [w if w.dtype == rows.dtype else w.to(rows.dtype) for w in self._weights()]

    def _next_seed(self) -> int:
        if self._seeds is None:
            return int(torch.randint(2**31, (), generator=GENERATOR.get()))
        return int(self._seeds.integers(2**31))

    @torch.no_grad()
    def _noisy(self, rows: Tensor, noise: Noise, shots: int | None) -> Tensor:
        if not isinstance(noise, Noise):
            raise InputError(f"noise must be a Noise, such as Noise(0.01), not {noise!r}.")
        if shots:
            raise InputError("Noise is scored exactly and cannot be combined with shots.")
        values = torch.as_tensor(noisy_expectations(self.tape(rows), noise))
        return values.to(rows).expand(len(rows), -1)

    @torch.enable_grad()
    def _step_through_torch(self, rows: Tensor) -> tuple[Floats, Pullback]:
        sources = [t.detach().clone().requires_grad_() for t in (rows, *self._weights_like(rows))]
        circuit = self._circuit_for(rows.shape[1])
        values = self._run(circuit, sources[0], sources[1:], self._shots, None)

        def pullback(grad_values: Floats) -> tuple[Floats, list[Floats]]:
            outer = torch.tensor(grad_values).to(values).reshape(values.shape)
            grads = torch.autograd.grad(values, sources, outer, True, materialize_grads=True)
            return grads[0].numpy(), [grad.numpy() for grad in grads[1:]]

        return values.detach().numpy(), pullback


def _as_rows(angles: Tensor) -> Tensor:
    if angles.ndim == 0:
        raise InputError("A circuit takes rows of inputs, not a single number.")
    return angles.reshape(-1, angles.shape[-1])
