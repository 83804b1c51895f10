"""A trained hybrid under a noisy device, or with a finite number of shots."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qverdict.circuits import Noise
from qverdict.errors import InputError
from qverdict.learners import FittedRun
from qverdict.metrics import average_precision, best_threshold, mcc
from qverdict.models.parameters import circuits_of
from qverdict.models.randomness import seeded
from qverdict.splits.prepared import Rows
from qverdict.splits.seeds import derive
from qverdict.training.loop import logits_of


def score_noise(
    run: FittedRun,
    validation: Rows,
    test: Rows,
    *,
    noise_levels: Sequence[float],
    noise_position: str,
    noise_channel: str,
) -> list[dict[str, float]]:
    scores = []
    for level in noise_levels:
        noise = Noise(level, noise_position, noise_channel) if level else None
        scores.append(
            {"noise_level": level, **_score(run, validation, test, run.seed, noise=noise)}
        )
    return scores


def score_shots(
    run: FittedRun, validation: Rows, test: Rows, *, shots: Sequence[int]
) -> list[dict[str, float]]:
    return [
        {"shots": count, **_score(run, validation, test, derive(run.seed, count), shots=count)}
        for count in shots
    ]


def _score(
    run: FittedRun, validation: Rows, test: Rows, seed: int, **device: Any
) -> dict[str, float]:
    layers = circuits_of(run.model)
    if not layers:
        raise InputError("Noise and shots need a QuantumLayer or TorchLayer of qverdict.circuits.")
    if not any(device.values()):
        chosen_on, logits = run.logits(validation.inputs), run.logits(test.inputs)
    else:
        both = _logits_on(run, np.concatenate([validation.inputs, test.inputs]), seed, device)
        chosen_on, logits = np.split(both, [len(validation.labels)])
    # Noise shrinks expectations and so shifts logits. A threshold chosen again on noisy validation
    # rows tells lost information from a stale threshold.
    cut = best_threshold(validation.labels, chosen_on).cut
    return {
        "mcc": mcc(test.labels, logits > run.cut),
        "mcc_rethresholded": mcc(test.labels, logits > cut),
        "average_precision": average_precision(test.labels, logits),
    }


def _logits_on(run: FittedRun, inputs: np.ndarray, seed: int, device: dict[str, Any]) -> np.ndarray:
    """Hooks reach the circuit wherever a model keeps it, in users' own modules too."""
    own_shots = {layer: layer.shots for layer in circuits_of(run.model)}
    hooks = [
        layer.register_forward_pre_hook(lambda _, args, kw: (args, kw | device), with_kwargs=True)
        for layer in own_shots
    ]
    try:
        for layer in own_shots:
            layer.shots = None  # Noise is scored exactly, even for a model trained with shots.
        with seeded(seed):
            return logits_of(run.model, inputs)
    finally:
        for hook, (layer, shots) in zip(hooks, own_shots.items(), strict=True):
            hook.remove()
            layer.shots = shots
