"""The built-in circuits, each defined once, in PennyLane."""

from dataclasses import dataclass
from typing import Any

import pennylane as qml
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.overrides import handle_torch_function, has_torch_function

from qverdict.circuits.checks import check_choice, check_count
from qverdict.errors import InputError


def ring(weights: Tensor, layer: int) -> None:
    n = len(weights)
    for wire in range(n if n > 1 else 0):
        qml.CNOT([wire, (wire + 1) % n])
    _rotate_each(weights)


def strongly_entangling(weights: Tensor, layer: int) -> None:
    n = len(weights)
    ranges = [layer % (n - 1) + 1] if n > 1 else None
    qml.StronglyEntanglingLayers(weights[None], range(n), ranges=ranges)


def brickwork(weights: Tensor, layer: int) -> None:
    n = len(weights)
    for wire in [*range(0, n - 1, 2), *range(1, n - 1, 2)]:
        qml.CNOT([wire, wire + 1])
    _rotate_each(weights)


def hardware_efficient(weights: Tensor, layer: int) -> None:
    for wire in range(len(weights) - 1):
        qml.CZ([wire, wire + 1])
    for wire, angle in enumerate(weights):
        qml.RY(angle, wire)


def basic(weights: Tensor, layer: int) -> None:
    qml.BasicEntanglerLayers(weights[None], range(len(weights)), rotation=qml.RY)


def _rotate_each(weights: Tensor) -> None:
    for wire, angles in enumerate(weights):
        qml.Rot(*angles, wires=wire)


ENTANGLERS = {
    f.__name__: f for f in (ring, strongly_entangling, brickwork, hardware_efficient, basic)
}
ENCODINGS = ("angle", "reuploading", "iqp", "amplitude")


@dataclass(frozen=True)
class Ansatz:
    """A PennyLane function `f(inputs, **weights)`. Equal settings make equal functions."""

    n_qubits: int
    n_layers: int
    encoding_type: str
    embedding_rotation: str
    entangler: str
    readout: str
    trainable_input_scaling: bool

    def __post_init__(self) -> None:
        check_count("n_qubits", self.n_qubits)
        check_count("n_layers", self.n_layers)
        check_choice("encoding_type", self.encoding_type, ENCODINGS)
        check_choice("embedding_rotation", self.embedding_rotation, ("X", "Y"))
        check_choice("entangler", self.entangler, ENTANGLERS)
        check_choice("readout", self.readout, ("all", "first"))
        if self.trainable_input_scaling and self.encoding_type != "reuploading":
            raise InputError('trainable_input_scaling needs encoding_type "reuploading".')

    @property
    def weight_shape(self) -> tuple[int, ...]:
        grid = (self.n_layers, self.n_qubits)
        return grid if self.entangler in ("hardware_efficient", "basic") else (*grid, 3)

    def __call__(
        self, inputs: Tensor, weights: Tensor, input_scaling: Tensor | None = None
    ) -> list[Any]:
        for layer in range(self.n_layers):
            if layer == 0 or self.encoding_type == "reuploading":
                self._encode(inputs if input_scaling is None else inputs * input_scaling[layer])
            ENTANGLERS[self.entangler](weights[layer], layer)
        read = range(self.n_qubits if self.readout == "all" else 1)
        return [qml.expval(qml.Z(wire)) for wire in read]

    def _encode(self, inputs: Tensor) -> None:
        wires = range(self.n_qubits)
        if self.encoding_type == "amplitude":
            qml.AmplitudeEmbedding(unit_state(inputs, 2**self.n_qubits), wires, validate_norm=False)
        elif self.encoding_type == "iqp":
            qml.IQPEmbedding(inputs, wires)
        else:
            qml.AngleEmbedding(inputs, wires, rotation=self.embedding_rotation)


def unit_state(amplitudes: Tensor, size: int) -> Tensor:
    """Rows padded with zeros to `size` and normalised. An all-zero row becomes |0...0>."""
    if has_torch_function((amplitudes,)):  # The tracer takes this whole: the kernel does the same.
        return handle_torch_function(unit_state, (amplitudes,), amplitudes, size)
    padded = pad(amplitudes, (0, size - amplitudes.shape[-1]))
    largest = padded.detach().abs().amax(-1, keepdim=True)
    blank = largest < torch.finfo(padded.dtype).tiny
    ground = torch.eye(1, size, dtype=padded.dtype, device=padded.device)[0]
    # Dividing by the largest first keeps the squares from overflowing or vanishing.
    scaled = torch.where(blank, ground, padded / torch.where(blank, 1, largest))
    return scaled / scaled.norm(dim=-1, keepdim=True)
