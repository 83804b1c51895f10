"""Probabilities of several classes, from rows x classes of logits."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from qverdict.arrays import Floats, Ints

# In nats. It leaves the intercepts near 0 when a class has a handful of held-out rows.
_INTERCEPT_PENALTY = 2.0


def fit_softmax(labels: Ints, logits: Floats, intercepts: bool = True) -> tuple[float, Floats]:
    """The positive slope, and each class's intercept, that give held-out rows the least NLL."""
    n_rows, n_classes = logits.shape
    centred = logits - logits.mean(axis=1, keepdims=True)
    spread = centred.std() or 1.0
    # As in Platt's method, softened labels keep a separable fit finite.
    doubt = 1 / (np.bincount(labels)[labels, None] + 2) / n_classes
    targets = np.eye(n_classes)[labels] * (1 - n_classes * doubt) + doubt

    def loss(weights: Floats) -> tuple[float, Floats]:
        scaled, shifts = np.exp(weights[0]) * centred / spread, weights[1:] * intercepts
        logs = log_softmax(scaled + shifts, axis=1)
        errors = np.exp(logs) - targets
        value = _INTERCEPT_PENALTY * shifts @ shifts / 2 - (targets * logs).sum()
        by_shift = (errors.sum(axis=0) + _INTERCEPT_PENALTY * shifts) * intercepts
        return value / n_rows, np.append((errors * scaled).sum(), by_shift) / n_rows

    bounds = [(-14, 14), *[(None, None)] * n_classes]
    best = minimize(loss, np.zeros(n_classes + 1), jac=True, bounds=bounds, tol=1e-12).x
    return float(np.exp(best[0]) / spread), best[1:]


def squared_errors(labels: Ints, logits: Floats) -> Floats:
    """Each row's Brier score, summed over classes."""
    return np.square(softmax(logits, axis=1) - np.eye(logits.shape[1])[labels]).sum(axis=1)


def surprises(labels: Ints, logits: Floats) -> Floats:
    """Each row's negative log-likelihood."""
    return -log_softmax(logits, axis=1)[np.arange(len(labels)), labels]


def top_label(labels: Ints, logits: Floats) -> tuple[Ints, Floats]:
    """Whether each row's likeliest class is right, and its probability."""
    return (logits.argmax(axis=1) == labels).astype(np.int64), softmax(logits, axis=1).max(axis=1)
