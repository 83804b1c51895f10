"""Classifiers around a quantum layer."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from qverdict.circuits import CircuitLayer, DeviceNoise, QuantumLayer, load_circuit
from qverdict.circuits.initial import initial_weights
from qverdict.config.models import BatchHybrid, HybridOptions
from qverdict.config.training import ProtocolName
from qverdict.errors import InputError, counted
from qverdict.models.base import Chain, Classifier, chosen_protocol
from qverdict.models.layers import ENCODER_START, Dropout, InputLayer, Linear, Scale, hidden_layers
from qverdict.models.parameters import circuit_reach, count_parameters
from qverdict.models.randomness import seeded
from qverdict.models.spsa import Spsa

BRANCH_WIDTH = 16
_PARTS = {
    InputLayer,
    Linear,
    Scale,
    Dropout,
    nn.Identity,
    nn.Sequential,
    nn.Tanh,
    nn.Sigmoid,
    nn.ReLU,
}
_ANY_CIRCUIT = ("n_layers", "init_strategy", "init_std", "shots", "device_name", "diff_method")


class Hybrid(Classifier):
    """A linear encoder to angles, a circuit, and a linear head."""

    kind: ClassVar[str]
    branch_width: ClassVar[int] = 0
    noise: DeviceNoise | None = None
    """What its circuit runs under, in training and afterwards."""
    spsa: Spsa | None = None

    def __init__(
        self,
        n_input_features: int,
        n_qubits: int = 8,
        n_layers: int = 2,
        *,
        n_outputs: int = 1,
        init_seed: int | None = None,
        seed: int | None = None,
        entangling: bool = True,
        frozen: bool = False,
        protocol: ProtocolName | None = None,
        **options: Any,
    ) -> None:
        chosen = BatchHybrid.checked({"n_qubits": n_qubits, "n_layers": n_layers, **options})
        protocol = chosen_protocol(protocol)
        super().__init__(
            n_input_features=int(n_input_features),
            **chosen.model_dump(),
            n_outputs=int(n_outputs),
            init_seed=init_seed,
            seed=seed,
            entangling=entangling,
            frozen=frozen,
            protocol=protocol,
        )
        with seeded(init_seed, private=not chosen.circuit):
            self.quantum = _circuit(chosen, entangling=entangling, seed=seed)
            shape = n_input_features, self.quantum.n_inputs
            self.encoder, self.activation = encoder_stages(chosen, *shape, protocol)
            self.dropout = Dropout(chosen.dropout_p) if chosen.dropout_p else nn.Identity()
            self.head = Linear(self.quantum.n_outputs + self.branch_width, n_outputs)
            if self.branch_width:
                widths = [n_input_features, *[self.branch_width] * 2]
                self.branch = hidden_layers(widths, "relu", protocol)
        if frozen:
            self.quantum.requires_grad_(False)
        if isinstance(chosen.train_noise, str):
            raise InputError(
                f'train_noise: "{chosen.train_noise}" is a name, which only a study knows. '
                "Give the device itself, as in DeviceNoise(two_qubit=0.01)."
            )
        if chosen.train_noise:
            self.noise = chosen.train_noise.device.pinned()
            self.noise.check_width(self.quantum.n_qubits)
        if chosen.optimizer == "spsa":
            self.spsa = Spsa(self.quantum, self.noise, chosen.encoder == "linear")

    @property
    def architecture(self) -> str:
        c = self.config
        layers, qubits = counted(c["n_layers"], "layer"), counted(c["n_qubits"], "qubit")
        own = getattr(c["circuit"], "__name__", c["circuit"])
        circuit = own or f"{layers}, {c['encoding_type']}, {c['entangler']}"
        twin = ", separable" * (not c["entangling"]) + ", frozen" * c["frozen"]
        encoder = ", no trained encoder" * (c["encoder"] == "none")
        trained = ", under noise" * bool(self.noise) + ", SPSA" * bool(self.spsa)
        return f"{self.kind}: {qubits}, {circuit}{encoder}{twin}{trained}"

    def angles(self, inputs: Tensor) -> Tensor:
        """What the circuit is given.

        Parameters
        ----------
        inputs
            Rows x features, scaled as in training.
        """
        return self.activation(self.encoder(inputs))

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draw the initial weights again, as a new model would."""
        c, layers = self.config, [each for each in self.modules() if isinstance(each, nn.Linear)]
        start = c["init_strategy"], c["init_std"], self.quantum.n_qubits, c["n_layers"]
        for name, weights in self.quantum.named_parameters():
            is_factor = name == "input_scaling" and not c["circuit"]
            weights[...] = 1 if is_factor else initial_weights(weights.shape, *start)
        for layer in layers:
            layer.reset_parameters()

    def count_live(self) -> int | None:
        """Live weights, from the circuit's alone. None if other layers were frozen or replaced."""
        layers = [each for each in self.children() if each is not self.quantum]
        parts = [part for each in layers for part in each.modules()]
        if not _PARTS.issuperset(map(type, parts)) or not all(
            weights.requires_grad for each in layers for weights in each.parameters()
        ):
            return None
        n_angles = getattr(self.encoder, "out_features", self.config["n_input_features"])
        reach = circuit_reach(self.quantum, self.activation, n_angles)
        # A dead angle takes its row of the encoder with it, and a dead readout the head's column.
        per_angle = count_parameters(self.encoder) // n_angles
        dead = (n_angles - reach.inputs) * per_angle
        dead += (self.quantum.n_outputs - reach.readouts) * self.head.out_features
        return sum(map(count_parameters, layers)) - dead + reach.weights

    def chain(self) -> Chain:
        dropout = [] if isinstance(self.dropout, nn.Identity) else [self.dropout]
        encoder = [] if isinstance(self.encoder, nn.Identity) else [self.encoder]
        trunk: Chain = [*encoder, *self.activation, self.quantum, *dropout]
        return [(trunk, [*self.branch]), self.head] if self.branch_width else [*trunk, self.head]

    def forward(self, inputs: Tensor) -> Tensor:
        angles = self.angles(inputs)
        if self.spsa and self.training and torch.is_grad_enabled():
            features = self.dropout(self.spsa(angles))
        else:
            features = self.dropout(self.quantum(angles, noise=self.noise))
        if self.branch_width:
            features = torch.cat([features, self.branch(inputs)], dim=-1)
        return self.head(features).squeeze(-1)


class HybridBinaryClassifier(Hybrid):
    """A linear encoder to angles, a circuit and a linear head, as a torch module.

    Parameters
    ----------
    n_input_features
        How many inputs a row has. The initial weights assume that they are standardised.
    n_qubits
        The circuit's width.
    n_layers
        The circuit's depth, in entangling layers.
    n_outputs
        1 gives a logit or a number for each row; more give rows x classes.
    init_seed
        Seeds the initial weights. Without it they are drawn from torch, like any module's.
    seed
        Seeds the samples of a circuit that has `shots`.
    entangling
        False removes the gates between qubits, which makes the separable twin.
    frozen
        True keeps the circuit at its initial weights, which makes the frozen twin.
    protocol
        How the classical layers start: "fair" or "published". By default that of the study,
        benchmark or estimator that builds the model, and otherwise "fair".
    **options
        Any other option of a study's hybrids, such as `encoding_type`, `shots` or `optimizer`.
        `train_noise` is a `DeviceNoise` here, and not a name.
    """

    kind = "serial"


class ParallelHybridClassifier(Hybrid):
    """An encoder and a circuit beside a small ReLU network; one linear head reads both.

    Parameters
    ----------
    n_input_features
        How many inputs a row has. The initial weights assume that they are standardised.
    n_qubits
        The circuit's width.
    n_layers
        The circuit's depth, in entangling layers.
    n_outputs
        1 gives a logit or a number for each row; more give rows x classes.
    init_seed
        Seeds the initial weights. Without it they are drawn from torch, like any module's.
    seed
        Seeds the samples of a circuit that has `shots`.
    entangling
        False removes the gates between qubits, which makes the separable twin.
    frozen
        True keeps the circuit at its initial weights, which makes the frozen twin.
    protocol
        How the classical layers start: "fair" or "published". By default that of the study,
        benchmark or estimator that builds the model, and otherwise "fair".
    **options
        Any other option of a study's hybrids, such as `encoding_type`, `shots` or `optimizer`.
        `train_noise` is a `DeviceNoise` here, and not a name.
    """

    kind = "parallel"
    branch_width = BRANCH_WIDTH


def encoder_stages(
    options: HybridOptions, n_features: int, n_angles: int, protocol: ProtocolName
) -> tuple[nn.Module, nn.Sequential]:
    """The two stages from features to angles."""
    if options.encoder == "pca":
        raise InputError(
            'A torch module cannot fit encoder "pca". Use HybridClassifier, or put a PCA before '
            'a model with encoder "none".'
        )
    if options.encoder == "none":
        padded = options.encoding_type == "amplitude" and n_features < n_angles
        if n_features != n_angles and not padded:
            raise InputError(
                f"encoder: none gives the circuit each input as it is, but there are {n_features} "
                f"and it takes {n_angles}. Change n_qubits, or use encoder: pca or linear."
            )
        return nn.Identity(), nn.Sequential(Scale(options.input_scale))
    squash, slope = (nn.Tanh(), 1) if options.encoder_activation == "tanh" else (nn.Sigmoid(), 0.25)
    shape, start = (n_features, n_angles), ENCODER_START.times(1 / slope)
    layer = InputLayer(*shape, start) if protocol == "fair" else Linear(*shape)
    return layer, nn.Sequential(squash, Scale(math.pi))


def _circuit(options: HybridOptions, **extra: Any) -> CircuitLayer:
    shared = {name: getattr(options, name) for name in _ANY_CIRCUIT} | extra
    if options.circuit:
        shared |= {"circuit_inputs": options.circuit_inputs, "observables": options.observables}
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
