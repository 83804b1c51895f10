"""What a kernel's Gram matrix says before any machine is fitted to it."""

import math

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from qverdict.arrays import Floats
from qverdict.errors import InputError

RIDGE = 0.01
_ROUND_OFF = 1e-12  # of the variance of float32 probabilities


def concentration(gram: ArrayLike) -> float:
    """The number of shots at which an entry's noise equals the spread between entries.

    With fewer, a fidelity kernel is mostly noise.

    Parameters
    ----------
    gram
        The exact fidelities between distinct rows.
    """
    matrix = _square(gram)
    return shots_to_resolve(matrix[np.triu_indices(len(matrix), 1)])


def shots_to_resolve(chances: Floats) -> float:
    """At how many shots the binomial variance equals that down the columns."""
    chances = np.clip(chances, 0, 1, dtype=float)
    noise, signal = (chances * (1 - chances)).mean(), chances.var(axis=0).mean()
    return float(noise / signal) if signal > _ROUND_OFF * chances.mean() ** 2 else math.inf


def alignment(gram: ArrayLike, target: ArrayLike, *, regression: bool = False) -> float:
    """The centred alignment of a kernel with the target, from 0 to 1.

    Parameters
    ----------
    gram
        The kernel between the rows.
    target
        Each row's class.
    regression
        Whether `target` holds numbers instead.
    """
    matrix, values = _square(gram), np.asarray(target)
    if values.shape != (len(matrix),):
        raise InputError(f"target needs {len(matrix)} values, one a row, not shape {values.shape}.")
    if regression:
        values = values.astype(float) - values.mean(dtype=float)
    ideal = np.outer(values, values) if regression else np.equal.outer(values, values)
    ours, wanted = _centred(matrix), _centred(ideal.astype(float))
    size = np.linalg.norm(ours) * np.linalg.norm(wanted)
    return float(np.vdot(ours, wanted) / size) if size else 0.0


def geometric_difference(classical: ArrayLike, quantum: ArrayLike, ridge: float = RIDGE) -> float:
    """The root of the spectral norm of Q^(1/2) (C + ridge I)^(-1) Q^(1/2) (Huang et al., 2021).

    Near 1, the classical kernel learns whatever the quantum one can. Only near the root of the
    number of rows can some labels favour the quantum kernel by much.

    Parameters
    ----------
    classical, quantum
        The Gram matrices C and Q of the same rows. Each is scaled to a mean diagonal of 1.
    ridge
        Keeps the directions that C all but lacks from deciding the result.
    """
    ours, theirs = (each / each.diagonal().mean() for each in map(_square, (quantum, classical)))
    if ours.shape != theirs.shape:
        raise InputError(f"The Gram matrices have {len(theirs)} and {len(ours)} rows. Match them.")
    try:
        ratios = scipy.linalg.eigvalsh(ours, theirs + ridge * np.eye(len(ours)))
    except np.linalg.LinAlgError:
        raise InputError("The classical Gram matrix has no inverse. Raise ridge.") from None
    return math.sqrt(ratios[-1])


def _square(gram: ArrayLike) -> Floats:
    matrix = np.asarray(gram, float)
    if matrix.ndim != 2 or not 1 < len(matrix) == matrix.shape[1] or not np.isfinite(matrix).all():
        raise InputError(
            f"A Gram matrix is square, finite and of 2 rows or more. This has shape {matrix.shape}."
        )
    return matrix


def _centred(matrix: Floats) -> Floats:
    return matrix - matrix.mean(axis=0) - matrix.mean(axis=1, keepdims=True) + matrix.mean()
