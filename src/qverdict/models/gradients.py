"""What a gradient would cost on hardware, which cannot backpropagate."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import nn

from qverdict.circuits import CircuitLayer
from qverdict.models.hybrids import Hybrid


class Circuits(NamedTuple):
    """Circuits for one row's readouts and gradient, each of which still needs its shots."""

    parameter_shift: int
    spsa: int


def circuits_per_gradient(model: nn.Module | None, layers: Sequence[CircuitLayer]) -> Circuits:
    """For a model that runs each of `layers` once. Only what is trained is shifted."""
    fixed_inputs = isinstance(model, Hybrid) and model.config["encoder"] == "none"
    counts = [
        layer.gate_counts(not any(w.requires_grad for w in layer.parameters()), fixed_inputs)
        for layer in layers
    ]
    shifts = [each["shift_executions"] for each in counts]
    return Circuits(sum(shifts), sum(min(each, 2) for each in shifts))
