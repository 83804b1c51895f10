"""How strongly, and in how many ways, a circuit's weights move its readouts."""

import math

import numpy as np
from scipy.special import logsumexp

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer
from qverdict.circuits.checks import check_count
from qverdict.diagnostics.ensemble import Ensemble
from qverdict.errors import InputError

START_SPREAD = 0.5
"""Of the angles that a new model's encoder gives, trained or fixed."""
N_ROWS = 10_000
ROWS_A_WEIGHT = 8
_ROUND_OFF = 1e-12  # of a squared derivative in float32


def gradient_variance(
    layer: CircuitLayer, n_samples: int = 256, *, own_weights: bool = False, seed: int = 0
) -> float:
    """The variance of a weight's derivative, averaged over the weights that have one.

    The derivative is that of the readouts' sum under random signs, so its mean is 0. On a barren
    plateau the variance falls exponentially with the number of qubits.

    Parameters
    ----------
    layer
        The circuit.
    n_samples
        How many draws of inputs and weights, uniform over one turn.
    own_weights
        Keeps the layer's weights, and draws inputs as narrow as those of a new model.
    seed
        Fixes the draws.
    """
    live = live_variances(layer, n_samples, own_weights=own_weights, seed=seed)
    return float(live.mean())


def live_variances(
    layer: CircuitLayer, n_samples: int, *, own_weights: bool = False, seed: int = 0
) -> Floats:
    """That of each weight that has a derivative, or else a single 0."""
    check_count("n_samples", n_samples)
    ensemble = _with_weights(layer, seed)
    inputs = ensemble.inputs(n_samples, START_SPREAD if own_weights else None)
    own = ensemble.own_weights.expand(n_samples, -1)
    gradients = ensemble.gradients(inputs, own if own_weights else ensemble.weights(n_samples))
    variances = np.square(gradients).mean(axis=0)
    live = variances[variances > _ROUND_OFF]
    return live if live.size else np.zeros(1)


def effective_dimension(
    layer: CircuitLayer,
    n_rows: int = N_ROWS,
    *,
    n_draws: int = 8,
    n_samples: int | None = None,
    seed: int = 0,
) -> float:
    """About how many directions in weight space `n_rows` rows can tell apart.

    The Fisher information is that of the readouts under Gaussian noise.

    Parameters
    ----------
    layer
        The circuit.
    n_rows
        The size of the training set, at least 100.
    n_draws
        How many sets of weights, uniform over one turn.
    n_samples
        How many random inputs estimate the Fisher information of each. By default, 8 a weight.
    seed
        Fixes the draws.
    """
    check_count("n_draws", n_draws)
    if n_rows < 100:
        raise InputError(f"n_rows must be at least 100, not {n_rows!r}.")
    ensemble, spectra = _with_weights(layer, seed), []
    n_samples = ROWS_A_WEIGHT * int(ensemble.trainable.sum()) if n_samples is None else n_samples
    check_count("n_samples", n_samples)
    for weights in ensemble.weights(n_draws):
        slopes = ensemble.gradients(ensemble.inputs(n_samples), weights.expand(n_samples, -1))
        spectra.append(np.linalg.eigvalsh(slopes.T @ slopes / n_samples).clip(0))
    if (mean := np.mean(spectra)) < _ROUND_OFF:
        return 0.0
    resolution = n_rows / (math.tau * math.log(n_rows))
    volumes = np.log1p(resolution * np.array(spectra) / mean).sum(axis=1) / 2
    return float(2 * logsumexp(volumes, b=1 / n_draws) / math.log(resolution))


def _with_weights(layer: CircuitLayer, seed: int) -> Ensemble:
    if not (ensemble := Ensemble(layer, seed)).trainable.any():
        raise InputError("The circuit has no weights that train, and so no gradient.")
    return ensemble
