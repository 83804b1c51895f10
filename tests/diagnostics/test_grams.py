"""Each diagnostic of a Gram matrix against PennyLane, SciPy or a simulation."""

import numpy as np
import pennylane as qml
import pytest
from scipy.linalg import inv, sqrtm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer

from qverdict.diagnostics import alignment, concentration, geometric_difference, wording
from qverdict.errors import InputError
from qverdict.kernels import QuantumKernel

ROWS = np.random.default_rng(0).normal(size=(40, 4))
QUANTUM, CLASSICAL = QuantumKernel("iqp", 4, 2, dtype="float64")(ROWS), rbf_kernel(ROWS, gamma=0.3)


def test_at_the_concentrations_shots_the_noise_is_as_large_as_the_spread():
    exact, shots = QUANTUM[np.triu_indices(40, 1)], round(concentration(QUANTUM))
    sampled = np.random.default_rng(0).binomial(shots, exact, (50, len(exact))) / shots
    assert (sampled - exact).std() == pytest.approx(exact.std(), rel=0.06)
    assert concentration(np.ones((5, 5))) == np.inf


@pytest.mark.parametrize("regression", [False, True])
def test_alignment_is_pennylanes_on_centred_matrices(regression):
    target = ROWS[:, 0] if regression else np.where(ROWS[:, 0] > 0.5, 1, -1)
    ours, ideal = (KernelCenterer().fit_transform(k) for k in (QUANTUM, np.outer(target, target)))
    expected = qml.math.frobenius_inner_product(ours, ideal, normalize=True)
    assert alignment(QUANTUM, target, regression=regression) == pytest.approx(expected)


def test_a_kernel_that_knows_the_classes_is_fully_aligned():
    classes = np.array([*"abcab"])
    assert alignment(classes[:, None] == classes, classes) == pytest.approx(1)


@pytest.mark.parametrize("ridge", [0, 0.01])
def test_the_geometric_difference_takes_the_spectral_norm(ridge):
    root = sqrtm(QUANTUM)
    expected = np.linalg.norm(root @ inv(CLASSICAL + ridge * np.eye(40)) @ root, 2) ** 0.5
    assert geometric_difference(3 * CLASSICAL, QUANTUM, ridge) == pytest.approx(expected)
    assert geometric_difference(CLASSICAL, CLASSICAL, ridge) == pytest.approx(1, abs=0.001)


def test_what_is_no_gram_matrix_is_refused():
    for call in (
        lambda: concentration(ROWS),
        lambda: alignment(QUANTUM, [0, 1]),
        lambda: geometric_difference(CLASSICAL[:9, :9], QUANTUM),
        lambda: geometric_difference(np.ones((40, 40)), QUANTUM, ridge=0),
    ):
        with pytest.raises(InputError):
            call()


def test_a_geometric_difference_near_one_is_small_however_few_the_rows():
    assert "RBF machine can learn" in wording.geometric_difference(1.7, 36)
    assert "not small" in wording.geometric_difference(5, 256)


def test_a_gap_in_alignment_that_chance_would_give_favours_neither():
    random, grams = np.random.default_rng(0), [rbf_kernel(ROWS, gamma=g) for g in (0.02, 0.2)]
    targets = random.random((100, len(ROWS))) < 0.5
    said = [wording.alignment(*(alignment(g, y) for g in grams), len(ROWS)) for y in targets]
    assert sum("neither" in each for each in said) >= 90
    assert "favours the circuit" in wording.alignment(0.4, 0.2, len(ROWS))


@pytest.mark.parametrize(("kind", "unit", "origin"), [("i4", 1e4, 0), ("u1", 6, 0), ("f4", 1, 2e3)])
def test_alignment_does_not_depend_on_how_a_target_is_stored(kind, unit, origin):
    steps = np.arange(40.0)
    gram = rbf_kernel(steps[:, None], gamma=0.02)
    ours, ideal = map(KernelCenterer().fit_transform, (gram, np.outer(steps, steps)))
    expected = np.vdot(ours, ideal) / np.linalg.norm(ours) / np.linalg.norm(ideal)
    target = (origin + unit * steps).astype(kind)
    assert alignment(gram, target, regression=True) == pytest.approx(expected)
