"""How widely a circuit's states spread, and how entangled they are (Sim et al., 2019)."""

import math

import numpy as np
from scipy.special import xlogy

from qverdict.arrays import Floats
from qverdict.circuits import CircuitLayer
from qverdict.circuits.checks import check_count
from qverdict.diagnostics.ensemble import Ensemble, States

N_PAIRS, N_BINS = 5000, 75


def expressibility(
    layer: CircuitLayer,
    n_pairs: int = N_PAIRS,
    n_bins: int = N_BINS,
    *,
    reuse_states: bool = False,
    seed: int = 0,
) -> float:
    """The KL divergence of the fidelities between the circuit's states from those of Haar-random
    states. 0 is as varied as states can be.

    Parameters
    ----------
    layer
        The circuit. Each state has its own inputs and weights, uniform over one turn.
    n_pairs
        How many fidelities go into the histogram.
    n_bins
        Its equal bins between 0 and 1.
    reuse_states
        Takes all pairs among the fewest states that have `n_pairs`: faster, and noisier.
    seed
        Fixes the draws.
    """
    check_count("n_pairs", n_pairs)
    check_count("n_bins", n_bins)
    ensemble = Ensemble(layer, seed)
    if reuse_states:
        states = np.vstack([*ensemble.states(fewest_states(n_pairs))])
        overlaps = (states.conj() @ states.T)[np.triu_indices(len(states), 1)][:n_pairs]
    else:
        overlaps = np.hstack([np.vecdot(s[::2], s[1::2]) for s in ensemble.states(2 * n_pairs)])
    return divergence_from_haar(np.square(np.abs(overlaps)), layer.n_qubits, n_bins)


def divergence_from_haar(fidelities: Floats, n_qubits: int, n_bins: int = N_BINS) -> float:
    shares = np.histogram(fidelities.clip(0, 1), n_bins, (0, 1))[0] / len(fidelities)
    return float((xlogy(shares, shares) - shares * _log_haar(n_qubits, n_bins)).sum())


def fewest_states(n_pairs: int) -> int:
    return math.ceil(0.5 + math.sqrt(0.25 + 2 * n_pairs))


def _log_haar(n_qubits: int, n_bins: int) -> Floats:
    """Each bin's mass, (1 - a)^(N-1) - (1 - b)^(N-1), whose terms underflow from 8 qubits on."""
    beyond = xlogy(2.0**n_qubits - 1, np.linspace(1, 0, n_bins + 1))
    return beyond[:-1] + np.log(-np.expm1(np.diff(beyond)))


def entanglement(layer: CircuitLayer, n_samples: int = 1000, *, seed: int = 0) -> float:
    """The mean Meyer-Wallach measure of the circuit's states.

    Parameters
    ----------
    layer
        The circuit. Each state has its own inputs and weights, uniform over one turn.
    n_samples
        How many states.
    seed
        Fixes the draws.
    """
    check_count("n_samples", n_samples)
    if (ensemble := Ensemble(layer, seed)).needs_no_state:
        return mixedness(ensemble.bloch_vectors(n_samples))
    return float(np.hstack([*map(meyer_wallach, ensemble.states(n_samples))]).mean())


def mixedness(bloch_vectors: Floats) -> float:
    """The mean Meyer-Wallach measure of pure states, from the Bloch vectors of their qubits."""
    return max(float(1 - np.square(bloch_vectors, dtype=float).sum(axis=-1).mean()), 0)


def meyer_wallach(states: States) -> Floats:
    """For each state: 0 for a product, 1 if every qubit is fully mixed.

    Parameters
    ----------
    states
        Rows x 2**n amplitudes.
    """
    states = np.atleast_2d(states)
    n_qubits = states.shape[1].bit_length() - 1
    determinants = []
    for qubit in range(n_qubits):
        by_qubit = states.reshape(len(states), 2**qubit, 2, -1).swapaxes(1, 2)
        halves = by_qubit.reshape(len(states), 2, -1)
        determinants.append(np.linalg.det(halves @ halves.conj().mT).real)
    # For one qubit's density matrix, 2 (1 - purity) is 4 det.
    return (4 * np.mean(determinants, axis=0)).clip(0, 1)
