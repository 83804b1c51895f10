"""The built-in circuits as a layer."""

from dataclasses import asdict, replace

import torch
from torch import nn

from qverdict.circuits.ansatz import Ansatz
from qverdict.circuits.backend import Backend
from qverdict.circuits.circuit import Circuit
from qverdict.circuits.generator import GENERATOR
from qverdict.circuits.initial import initial_weights
from qverdict.circuits.layer import CircuitLayer


class QuantumLayer(CircuitLayer):
    """An encoding, `n_layers` entangling layers with `weights`, and <Z> readouts."""

    def __init__(
        self,
        n_qubits: int,
        n_layers: int,
        *,
        encoding_type: str = "angle",
        embedding_rotation: str = "X",
        entangler: str = "ring",
        readout: str = "all",
        trainable_input_scaling: bool = False,
        init_strategy: str = "restricted",
        init_std: float = 0.1,
        entangling: bool = True,
        shots: int | None = None,
        seed: int | None = None,
        device_name: str | None = None,
        diff_method: str | None = None,
    ) -> None:
        super().__init__(Backend(device_name, diff_method), shots, seed)
        self.ansatz = ansatz = Ansatz(
            n_qubits,
            n_layers,
            encoding_type,
            embedding_rotation,
            entangler,
            readout,
            trainable_input_scaling,
        )
        self.backend.check_width(n_qubits)
        self.n_layers = n_layers
        self.n_outputs = n_qubits if readout == "all" else 1
        shape = ansatz.weight_shape
        self.weights = initial_weights(shape, init_strategy, init_std, n_qubits, n_layers)
        if trainable_input_scaling:
            self.input_scaling = nn.Parameter(torch.ones(n_layers, n_qubits))
        shapes = tuple((name, tuple(weight.shape)) for name, weight in self.named_parameters())
        n_inputs = 2**n_qubits if encoding_type == "amplitude" else n_qubits
        self.circuit = Circuit(ansatz, shapes, n_inputs, tuple(range(n_qubits)), entangling)
        if not self.backend.replaceable:
            self.backend.check(self.circuit, shots)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in asdict(self.ansatz).items())

    def _circuit_for(self, width: int) -> Circuit:
        if 0 < width < self.circuit.n_inputs and self.ansatz.encoding_type == "amplitude":
            return replace(self.circuit, n_inputs=width)
        return super()._circuit_for(width)


def warm_up(dtype: torch.dtype = torch.float32) -> None:
    """Compile or load the kernel for `dtype` and trace the default circuit. Starts no threads."""
    token = GENERATOR.set(torch.Generator())
    layer = QuantumLayer(8, 2).to(dtype)
    GENERATOR.reset(token)
    layer.numpy_step(torch.zeros(1, 8, dtype=dtype).numpy())
