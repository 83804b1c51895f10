"""Synthetic tables: labels made by a circuit, and three families of Bowles et al. (2024)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from qverdict.arrays import Flags, Floats

Random = np.random.Generator
_CURVE_NOISE = 0.01


def generate(family: str, seed: int, **parameters: Any) -> pd.DataFrame:
    """The table, with its labels as `y`, from the fields of a `config.generated.Generated`."""
    # The rule has its own stream, so that more rows are more rows of the same problem.
    rule, rows = np.random.default_rng(seed).spawn(2)
    features, positive = _FAMILIES[family](rule, rows, **parameters)
    names = [f"x{column}" for column in range(features.shape[1])]
    return pd.DataFrame(features, columns=names).assign(y=positive.astype(np.int64))


def _circuit(
    rule: Random, rows: Random, n_rows: int, n_features: int, n_layers: int, input_scale: float
) -> tuple[Floats, Flags]:
    import torch  # Slow to import, and no other table needs it.

    from qverdict.circuits import QuantumLayer

    features = rows.normal(size=(n_rows, n_features))
    with torch.random.fork_rng(devices=[]):
        teacher = QuantumLayer(n_features, n_layers).double().requires_grad_(False)
    teacher.weights.copy_(torch.as_tensor(rule.normal(size=teacher.weights.shape)))
    readouts = teacher(torch.as_tensor(input_scale * features)).numpy()
    return features, _upper_half(readouts @ rule.normal(size=n_features))


def _linearly_separable(
    rule: Random, rows: Random, n_rows: int, n_features: int, margin: float
) -> tuple[Floats, Flags]:
    features = np.empty((0, n_features))
    while len(features) < n_rows:
        drawn = rows.uniform(-1, 1, (n_rows, n_features))
        features = np.vstack([features, drawn[np.abs(drawn.mean(axis=1)) > margin]])[:n_rows]
    return features, features.sum(axis=1) > 0


def _hidden_manifold(
    rule: Random, rows: Random, n_rows: int, n_features: int, n_latent: int
) -> tuple[Floats, Flags]:
    latent = rows.normal(size=(n_rows, n_latent))
    scores = np.tanh(latent @ rule.normal(size=(n_latent, n_latent))) @ rule.normal(size=n_latent)
    mixed = latent @ rule.normal(size=(n_latent, n_features)) / np.sqrt(n_latent)
    return np.tanh(mixed - rule.uniform(-1, 1, n_features)), _upper_half(scores)


def _two_curves(
    rule: Random, rows: Random, n_rows: int, n_features: int, degree: int, offset: float
) -> tuple[Floats, Flags]:
    phases = np.outer(rows.random(n_rows), np.arange(degree + 1))
    waves = np.hstack([np.cos(phases), np.sin(phases)])
    curve = waves @ rule.random((waves.shape[1], n_features))
    shifted = np.arange(n_rows) % 2 == 1
    return rows.normal(curve + offset * shifted[:, None], _CURVE_NOISE), shifted


def _upper_half(scores: Floats) -> Flags:
    return scores > np.median(scores)


_FAMILIES: dict[str, Callable[..., tuple[Floats, Flags]]] = {
    "circuit": _circuit,
    "linearly_separable": _linearly_separable,
    "hidden_manifold": _hidden_manifold,
    "two_curves": _two_curves,
}
