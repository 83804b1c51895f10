"""How many weights a model has, and how many of them can move its output."""

import copy
from contextlib import nullcontext
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from qverdict.circuits import CircuitLayer
from qverdict.models.layers import InputLayer
from qverdict.models.randomness import seeded

LIVE_GRADIENT = 1e-10
_DRAWS, _ROWS = 8, 32  # Enough for every pair of ReLU units to be active together somewhere.


def count_parameters(model: nn.Module) -> int:
    return sum(weight.numel() for weight in model.parameters() if weight.requires_grad)


@torch.enable_grad()
def count_live_parameters(model: nn.Module, n_input_features: int) -> int:
    """Trainable weights whose float64 gradient is not zero at some random weights and inputs.

    Parameters
    ----------
    model
        Any torch module. It is only measured.
    n_input_features
        How many inputs a row has.
    """
    copied = _without_shots(copy.deepcopy(model)).double().eval()
    weights = [weight for weight in copied.parameters() if weight.requires_grad]
    live = [torch.zeros_like(weight, dtype=torch.bool) for weight in weights]
    ours = type(model).__module__.startswith("qverdict.")
    draws = torch.Generator().manual_seed(0)
    private = ours and not getattr(model, "config", {}).get("circuit")
    with seeded(0, private=private), nullcontext() if ours else _StayDouble():
        for _ in range(_DRAWS):
            _randomise(copied, draws)
            outputs = copied(
                torch.randn(_ROWS, n_input_features, dtype=torch.float64, generator=draws)
            )
            mixed = (outputs * torch.empty_like(outputs).normal_(generator=draws)).sum()
            gradients = torch.autograd.grad(mixed, weights, materialize_grads=True)
            for mask, gradient in zip(live, gradients, strict=True):
                mask |= gradient.abs() > LIVE_GRADIENT
    return sum(int(mask.sum()) for mask in live)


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
def _randomise(model: nn.Module, draws: torch.Generator) -> None:
    for module in model.modules():
        if isinstance(module, InputLayer):
            module.gain.fill_(1)
        # Unit variance out of a Linear, or a wide one would saturate the tanh after it.
        scale = module.in_features**-0.5 if isinstance(module, nn.Linear) else 1.0
        for weight in module.parameters(recurse=False):
            weight.normal_(0, scale, generator=draws)
