"""How many weights a model has, and how many of them can move its output."""

import copy
from collections.abc import Hashable
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from qverdict.circuits import CircuitLayer, QuantumLayer
from qverdict.models.layers import InputLayer
from qverdict.models.randomness import seeded

LIVE_GRADIENT = 1e-10
_DRAWS, _ROWS = 8, 32  # Enough for every pair of ReLU units to be active together somewhere.
# Above these qubits so many would be slow, and a built-in circuit is smooth: any point shows all.
_NARROW, _WIDE_ROWS, _SMOOTH_DRAWS = 10, 4, 2
_REACHES: dict[Hashable, "Reach"] = {}


def count_parameters(model: nn.Module) -> int:
    return sum(weight.numel() for weight in model.parameters() if weight.requires_grad)


class Reach(NamedTuple):
    """How many of a circuit's inputs and trainable weights can move a readout, and how many
    readouts are not always 0."""

    inputs: int
    weights: int
    readouts: int


def count_live_parameters(model: nn.Module, n_input_features: int) -> int:
    """Trainable weights whose float64 gradient is not zero at some random weights and inputs.

    Parameters
    ----------
    model
        Any torch module. It is only measured.
    n_input_features
        How many inputs a row has.
    """
    known = getattr(model, "count_live", None) if is_plain(model) else None
    if known and (count := known()) is not None:
        return count
    return _reach(model, n_input_features, inputs_too=False).weights


def circuit_reach(layer: CircuitLayer, activation: nn.Module, n_angles: int) -> Reach:
    """Of a circuit whose inputs come through `activation`. A built-in one is measured once."""
    if type(layer) is not QuantumLayer:
        return _reach(nn.Sequential(activation, layer), n_angles, inputs_too=True)
    key = layer.circuit, n_angles, tuple(weights.requires_grad for weights in layer.parameters())
    if key not in _REACHES:
        _REACHES[key] = _reach(layer, n_angles, inputs_too=True)
    return _REACHES[key]


def is_plain(model: nn.Module) -> bool:
    """Whether it is one of our classes, whose `forward` no subclass or hook has changed."""
    hooked = any(each._forward_hooks or each._forward_pre_hooks for each in model.modules())
    return type(model).__module__.startswith("qverdict.") and not hooked


@torch.enable_grad()
def _reach(model: nn.Module, width: int, inputs_too: bool) -> Reach:
    copied = _without_shots(copy.deepcopy(model)).double().eval()
    circuits, draws = circuits_of(copied), torch.Generator().manual_seed(0)
    alone = inputs_too or isinstance(model, CircuitLayer)
    wide = alone and circuits[0].n_qubits > _NARROW
    built_in = all(type(layer) is QuantumLayer for layer in circuits)
    n_draws, n_rows = _SMOOTH_DRAWS if wide and built_in else _DRAWS, _WIDE_ROWS if wide else _ROWS
    inputs = torch.empty(n_rows, width, dtype=torch.float64, requires_grad=inputs_too)
    sources = [each for each in (inputs, *copied.parameters()) if each.requires_grad]
    found = []
    ours = alone or type(model).__module__.startswith("qverdict.")
    with seeded(0, private=ours and built_in), nullcontext() if ours else _StayDouble():
        for draw in range(n_draws):
            # A readout can hold a cosine from every qubit, and many of large angles would vanish.
            scale = min(1, 3 * circuits[0].n_qubits ** -0.5) if wide and draw % 2 else 1
            _randomise(copied, draws, scale)
            inputs.data.normal_(0, scale, generator=draws)
            outputs = copied(inputs)
            mixed = (outputs * torch.empty_like(outputs).normal_(generator=draws)).sum()
            gradients = torch.autograd.grad(mixed, sources, materialize_grads=True)
            found.append([each.abs() > LIVE_GRADIENT for each in (outputs, *gradients)])
    outputs, *live = (torch.stack(each).any(0) for each in zip(*found, strict=True))
    n_inputs = int(live.pop(0).any(0).sum()) if inputs_too else 0
    return Reach(n_inputs, sum(int(mask.sum()) for mask in live), int(outputs.any(0).sum()))


def circuits_of(model: nn.Module) -> list[CircuitLayer]:
    return [layer for layer in model.modules() if isinstance(layer, CircuitLayer)]


def input_dtype(model: nn.Module) -> torch.dtype:
    """float64 only if all weights are: one made from a NumPy array often is, among float32 ones."""
    kinds = {weight.dtype for weight in model.parameters()}
    return kinds.pop() if len(kinds) == 1 else torch.float32


class _StayDouble(TorchFunctionMode):
    """Undo casts to float32, which users' modules often make after a PennyLane call."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def widened(value: Any) -> Any:
            return torch.float64 if value is torch.float32 else value

        call = torch.Tensor.double if func is torch.Tensor.float else func
        return call(*map(widened, args), **{k: widened(v) for k, v in (kwargs or {}).items()})


def _without_shots(module: nn.Module) -> nn.Module:
    if isinstance(module, CircuitLayer):
        return module.exact()
    for name, child in module.named_children():
        setattr(module, name, _without_shots(child))
    return module


@torch.no_grad()
def _randomise(model: nn.Module, draws: torch.Generator, spread: float) -> None:
    for module in model.modules():
        if isinstance(module, InputLayer):
            module.gain.fill_(1)
        # Unit variance out of a Linear, or a wide one would saturate the tanh after it.
        scale = module.in_features**-0.5 if isinstance(module, nn.Linear) else spread
        for weight in module.parameters(recurse=False):
            weight.normal_(0, scale, generator=draws)
