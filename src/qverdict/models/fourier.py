"""A hybrid in which waves of the circuit's own frequencies take the circuit's place."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from qverdict.arrays import Floats
from qverdict.circuits.simulator import Pullback
from qverdict.circuits.spectrum import Spectrum
from qverdict.config.models import HybridOptions
from qverdict.config.training import ProtocolName
from qverdict.errors import counted
from qverdict.models.base import Chain, Classifier, chosen_protocol
from qverdict.models.hybrids import encoder_stages
from qverdict.models.layers import Dropout, Linear, hidden_layers


class FourierFeatures(nn.Module):
    """Rows x angles to the cosine and the sine of each frequency's phase."""

    terms: Tensor
    frequencies: Tensor
    amplitudes: Tensor

    def __init__(self, n_terms: int, n_scales: int, n_frequencies: int) -> None:
        super().__init__()
        self.sizes, self.n_outputs = [n_terms, n_scales, n_frequencies], 2 * n_frequencies
        self.register_buffer("terms", torch.zeros(2, n_terms, dtype=torch.int64))
        self.register_buffer("frequencies", torch.zeros(n_terms, n_frequencies))
        self.register_buffer("amplitudes", torch.zeros(2 * n_frequencies))
        self.scales = nn.Parameter(torch.ones(n_scales)) if n_scales else None

    @classmethod
    def of(cls, spectrum: Spectrum, most: int, seed: int) -> Self:
        """On at most this many of the spectrum's frequencies."""
        frequencies = spectrum.frequencies(most, seed)
        features = cls(len(spectrum.terms), len(spectrum.scales), len(frequencies))
        state = {
            "terms": spectrum.terms.T,
            "frequencies": frequencies.T,
            "amplitudes": np.tile(_amplitudes(frequencies), 2),
            **({"scales": spectrum.scales} if len(spectrum.scales) else {}),
        }
        features.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
        return features

    def forward(self, angles: Tensor) -> Tensor:
        scales = [] if self.scales is None else [self.scales.expand(len(angles), -1)]
        numbers = torch.cat([angles, *scales, angles.new_ones(len(angles), 1)], dim=1)
        phases = (numbers[:, self.terms[0]] * numbers[:, self.terms[1]]) @ self.frequencies
        return torch.cat([phases.cos(), phases.sin()], dim=1) * self.amplitudes

    def numpy_step(self, angles: Floats) -> tuple[Floats, Pullback]:
        """As a circuit's, so that training can do without autograd."""
        (left, right), frequencies = self.terms.numpy(), self.frequencies.numpy()
        (n_rows, width), amplitudes = angles.shape, self.amplitudes.numpy()
        scales = [each.detach().numpy() for each in self.parameters()]
        numbers = np.ones((n_rows, width + self.sizes[1] + 1), angles.dtype)
        numbers[:, :width], numbers[:, width:-1] = angles, scales[0] if scales else 0
        phases = (numbers[:, left] * numbers[:, right]) @ frequencies
        cos, sin = np.cos(phases), np.sin(phases)

        def pullback(grad: Floats) -> tuple[Floats, list[Floats]]:
            by_cos, by_sin = np.split(grad * amplitudes, 2, axis=1)
            by_term = (by_sin * cos - by_cos * sin) @ frequencies.T
            places = np.eye(numbers.shape[1], dtype=angles.dtype)
            total = (by_term * numbers[:, right]) @ places[left]
            total += (by_term * numbers[:, left]) @ places[right]
            return total[:, :width], [total[:, width:-1].sum(axis=0)] * len(scales)

        return np.hstack([cos, sin]) * amplitudes, pullback


class FourierNetwork(Classifier):
    """The hybrid's encoder, dropout and any branch, around `FourierFeatures` of these `sizes`."""

    def __init__(
        self,
        n_input_features: int,
        n_angles: int,
        sizes: list[int],
        branch_width: int,
        n_outputs: int,
        protocol: ProtocolName | None = None,
        **options: Any,
    ) -> None:
        chosen, protocol = HybridOptions.checked(options), chosen_protocol(protocol)
        super().__init__(
            n_input_features=n_input_features,
            n_angles=n_angles,
            sizes=sizes,
            branch_width=branch_width,
            n_outputs=n_outputs,
            protocol=protocol,
            **options,
        )
        self.encoder, self.activation = encoder_stages(chosen, n_input_features, n_angles, protocol)
        self.waves = FourierFeatures(*sizes)
        self.dropout = Dropout(chosen.dropout_p) if chosen.dropout_p else nn.Identity()
        self.head = Linear(self.waves.n_outputs + branch_width, n_outputs)
        widths = [n_input_features, branch_width, branch_width]
        self.branch = hidden_layers(widths, "relu", protocol) if branch_width else None

    @property
    def architecture(self) -> str:
        return described(self.waves, self.config["n_angles"])

    def chain(self) -> Chain:
        layers = [self.encoder, *self.activation, self.waves, self.dropout]
        trunk: Chain = [each for each in layers if not isinstance(each, nn.Identity)]
        return [(trunk, [*self.branch]), self.head] if self.branch else [*trunk, self.head]

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.dropout(self.waves(self.activation(self.encoder(inputs))))
        if self.branch:
            features = torch.cat([features, self.branch(inputs)], dim=-1)
        return self.head(features).squeeze(-1)


def _amplitudes(frequencies: Floats) -> Floats:
    """Fast waves are many, and at full strength would drown the slow ones that carry trends.

    So waves of about one speed share a power that falls with its square. The powers add up to 4.
    """
    squares = np.square(frequencies).sum(axis=1)
    bands = np.log2(squares / squares.min()).round().astype(int)
    powers = 1 / (squares * np.bincount(bands)[bands])
    return 2 * np.sqrt(powers / powers.sum())


def described(waves: FourierFeatures, n_angles: int) -> str:
    return f"Fourier series: {counted(waves.sizes[-1], 'wave')} of {counted(n_angles, 'angle')}"
