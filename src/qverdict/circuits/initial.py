"""Initial circuit weights."""

import math

import torch
from torch import nn

from qverdict.circuits.checks import check_choice
from qverdict.circuits.generator import GENERATOR
from qverdict.errors import InputError

STRATEGIES = ("restricted", "block_local", "normal")


def initial_weights(
    shape: tuple[int, ...], strategy: str, std: float, n_qubits: int, n_layers: int
) -> nn.Parameter:
    """Normal weights. A first axis of length `n_layers` is taken to count the layers."""
    check_choice("init_strategy", strategy, STRATEGIES)
    if not 0 <= std < math.inf:
        raise InputError(f"init_std must be a finite number of at least 0, not {std!r}.")
    draws = torch.randn(shape, generator=GENERATOR.get())
    if strategy == "normal":
        return nn.Parameter(draws * std)
    depth = torch.tensor(float(n_layers))
    if strategy == "block_local" and shape[:1] == (n_layers,):
        depth = (depth + torch.arange(n_layers)).reshape(-1, *[1] * (len(shape) - 1))
    return nn.Parameter(draws * math.pi / torch.sqrt(n_qubits * depth))
