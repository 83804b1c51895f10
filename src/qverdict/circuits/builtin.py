"""The built-in circuits as a layer."""

from dataclasses import asdict, replace

import torch
from torch import nn

from qverdict.arrays import Floats
from qverdict.circuits.ansatz import Ansatz
from qverdict.circuits.backend import MAX_QUBITS, Backend
from qverdict.circuits.circuit import Circuit
from qverdict.circuits.generator import GENERATOR
from qverdict.circuits.initial import initial_weights
from qverdict.circuits.layer import CircuitLayer
from qverdict.circuits.noise import Noise
from qverdict.circuits.simulator import Pullback
from qverdict.circuits.simulator.direct import Direct
from qverdict.circuits.simulator.widths import check_built_in
from qverdict.hardware import DeviceNoise


class QuantumLayer(CircuitLayer):
    """An encoding, `n_layers` entangling layers with `weights`, and <Z> readouts.

    Parameters
    ----------
    n_qubits
        The number of qubits. Above 20, the circuit must be shallow; the limit is 1,000.
    n_layers
        The number of entangling layers.
    encoding_type
        `angle`, `reuploading` (the angles before every layer), `iqp`, or `amplitude` (up to
        2**n_qubits inputs, padded and normalised).
    embedding_rotation
        `X` or `Y`: the axis of `angle` and `reuploading`.
    entangler
        `ring`, `strongly_entangling`, `brickwork`, `hardware_efficient` or `basic`.
    readout
        `all` qubits, or the `first`.
    trainable_input_scaling
        With `reuploading`, adds `input_scaling`, a factor for each layer and qubit.
    init_strategy
        The spread of the normal initial weights: `restricted`, pi / sqrt(n_qubits n_layers);
        `block_local`, narrower with each layer; or `normal`, `init_std`.
    init_std
        Their standard deviation under `normal`.
    entangling
        False drops every gate on several qubits.
    shots
        Samples behind each row's readouts. None is exact.
    seed
        Fixes the shots of the layer's whole sequence of calls.
    device_name
        A PennyLane device to run on, in place of the fast simulator.
    diff_method
        A PennyLane gradient method. Alone, it means `default.qubit`.
    """

    _direct: Direct | None = None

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
        if self.backend.reason:
            self.backend.check(self.circuit, shots)
        elif n_qubits > MAX_QUBITS:
            check_built_in(self.circuit)

    def forward(
        self,
        angles: torch.Tensor,
        noise: Noise | DeviceNoise | None = None,
        shots: int | None = None,
        seed: int | None = None,
    ) -> torch.Tensor:
        """The readouts of each row.

        Parameters
        ----------
        angles, noise, shots, seed
            As for `CircuitLayer.forward`.
        """
        is_exact = noise is None and shots is None and self._shots is None
        if is_exact and type(angles) is torch.Tensor and torch.is_grad_enabled():
            weights = self.weights
            if (values := self._direct_for(weights).run(angles, weights)) is not None:
                return values
        return super().forward(angles, noise, shots, seed)

    def numpy_step(
        self, angles: Floats, noise: Noise | DeviceNoise | None = None, seed: int | None = None
    ) -> tuple[Floats, Pullback]:
        """The readouts, and the map from their gradient to those of inputs and parameters.

        Parameters
        ----------
        angles, noise, seed
            As for `CircuitLayer.numpy_step`.
        """
        if noise is None and self._shots is None:
            weights = self.weights
            if step := self._direct_for(weights).step(angles, weights):
                return step
        return super().numpy_step(angles, noise, seed)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in asdict(self.ansatz).items())

    def _direct_for(self, weights: torch.Tensor) -> Direct:
        direct = self._direct
        if (
            direct is None
            or direct.source is not self.circuit
            or direct.backend is not self.backend
            or direct.dtype is not weights.dtype
        ):
            self._direct = direct = Direct(self.circuit, self.backend, weights.dtype)
        return direct

    def _circuit_for(self, rows: torch.Tensor | Floats) -> Circuit:
        if (
            0 < (width := rows.shape[1]) < self.circuit.n_inputs
            and self.ansatz.encoding_type == "amplitude"
        ):
            return replace(self.circuit, n_inputs=width)
        return super()._circuit_for(rows)


def warm_up(dtype: torch.dtype = torch.float32) -> None:
    """Compile or load the kernel for `dtype` and trace the default circuit. Starts no threads.

    Parameters
    ----------
    dtype
        `torch.float32` or `torch.float64`.
    """
    token = GENERATOR.set(torch.Generator())
    layer = QuantumLayer(8, 2).to(dtype)
    GENERATOR.reset(token)
    layer.numpy_step(torch.zeros(1, 8, dtype=dtype).numpy())
