"""Classifiers around a quantum layer."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from qverdict.circuits import CircuitLayer, QuantumLayer, load_circuit
from qverdict.config.models import HybridOptions
from qverdict.config.training import ProtocolName
from qverdict.errors import counted
from qverdict.models.base import Classifier, Scale, hidden_layers, linear
from qverdict.models.randomness import seeded

BRANCH_WIDTH = 16
_ANY_CIRCUIT = ("n_layers", "init_strategy", "init_std", "shots", "device_name", "diff_method")


class Hybrid(Classifier):
    """A linear encoder to angles, a circuit, and a linear head.

    `options` are a study's hybrid options. `entangling=False` and `frozen=True` make the twins.
    """

    kind: ClassVar[str]
    branch_width: ClassVar[int] = 0

    def __init__(
        self,
        n_input_features: int,
        n_qubits: int = 8,
        n_layers: int = 2,
        *,
        init_seed: int | None = None,
        seed: int | None = None,
        entangling: bool = True,
        frozen: bool = False,
        protocol: ProtocolName = "fair",
        **options: Any,
    ) -> None:
        chosen = HybridOptions.checked({"n_qubits": n_qubits, "n_layers": n_layers, **options})
        super().__init__(
            n_input_features=int(n_input_features),
            **chosen.model_dump(),
            init_seed=init_seed,
            seed=seed,
            entangling=entangling,
            frozen=frozen,
            protocol=protocol,
        )
        squash = nn.Tanh() if chosen.encoder_activation == "tanh" else nn.Sigmoid()
        self.activation = nn.Sequential(squash, Scale(math.pi))
        with seeded(init_seed):
            self.quantum = _circuit(chosen, entangling=entangling, seed=seed)
            self.encoder = linear(n_input_features, self.quantum.n_inputs)
            self.dropout = nn.Dropout(chosen.dropout_p) if chosen.dropout_p else nn.Identity()
            self.head = linear(self.quantum.n_outputs + self.branch_width, 1)
            if self.branch_width:
                self.branch = hidden_layers([n_input_features, *[self.branch_width] * 2], "relu")
        if frozen:
            self.quantum.requires_grad_(False)

    @property
    def architecture(self) -> str:
        c = self.config
        layers, qubits = counted(c["n_layers"], "layer"), counted(c["n_qubits"], "qubit")
        circuit = c["circuit"] or f"{layers}, {c['encoding_type']}, {c['entangler']}"
        twin = ", separable" * (not c["entangling"]) + ", frozen" * c["frozen"]
        return f"{self.kind}: {qubits}, {circuit}{twin}"

    def angles(self, inputs: Tensor) -> Tensor:
        """What the circuit is given."""
        return self.activation(self.encoder(inputs))

    def chain(self) -> list[nn.Module]:
        if self.branch_width or not isinstance(self.dropout, nn.Identity):
            return []
        return [self.encoder, *self.activation, self.quantum, self.head]

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.dropout(self.quantum(self.angles(inputs)))
        if self.branch_width:
            features = torch.cat([features, self.branch(inputs)], dim=-1)
        return self.head(features).squeeze(-1)


class HybridBinaryClassifier(Hybrid):
    """Every input passes through the circuit."""

    kind = "serial"


class ParallelHybridClassifier(Hybrid):
    """The circuit beside a classical branch; one head reads both."""

    kind = "parallel"
    branch_width = BRANCH_WIDTH


def _circuit(options: HybridOptions, **extra: Any) -> CircuitLayer:
    shared = {name: getattr(options, name) for name in _ANY_CIRCUIT} | extra
    if options.circuit and options.weight_shapes is not None:
        return load_circuit(options.circuit, options.weight_shapes, options.n_qubits, **shared)
    return QuantumLayer(
        options.n_qubits,
        encoding_type=options.encoding_type,
        embedding_rotation=options.embedding_rotation,
        entangler=options.entangler,
        readout=options.readout,
        trainable_input_scaling=options.trainable_input_scaling,
        **shared,
    )
