"""Straight-line maps from a model's logits to calibrated ones, fitted on held-out rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from qverdict.arrays import Floats, Ints
from qverdict.metrics.probabilities import nll, sigmoid

_MAX_STEPS = 200
_NO_GAIN = 1e-15
# The largest calibrated logit when logits are worse than useless and the best temperature is
# infinite: probabilities of one half, still in the model's order.
_FLATTEST = 1e-6


class Calibrator(NamedTuple):
    """Maps logits to calibrated logits.

    Parameters
    ----------
    slope, intercept
        Of the straight line that does so.
    """

    slope: float
    intercept: float

    def __call__(self, logits: Floats) -> Floats:
        return self.slope * np.asarray(logits, dtype=np.float64) + self.intercept


def fit_platt(labels: Ints, logits: Floats) -> Calibrator:
    """An unpenalised slope and intercept that never reverse the order of the logits.

    Parameters
    ----------
    labels, logits
        Of held-out rows. Constant logits give a slope of 0.
    """
    logits = np.asarray(logits, dtype=np.float64)
    centre, spread = np.median(logits), np.ptp(logits) or 1.0
    design = np.stack([(logits - centre) / spread, np.ones_like(logits)])
    slope, intercept = _fit_logistic(design, _platt_targets(labels))
    if slope < 0:  # Else rows predicted positive would get the lower probabilities.
        slope, intercept = _FLATTEST, logit(_platt_targets(labels).mean())
    return Calibrator(float(slope / spread), float(intercept - slope * centre / spread))


def fit_temperature(labels: Ints, logits: Floats, grid: Floats | None = None) -> Calibrator:
    """The positive temperature (1 / slope) with the least NLL: of all, or of an ascending grid.

    Parameters
    ----------
    labels, logits
        Of held-out rows.
    grid
        The temperatures to choose from, if not all.
    """
    logits = np.asarray(logits, dtype=np.float64)
    slope = _best_slope(labels, logits)
    if grid is not None:
        # The NLL has one minimum, so the best of the grid lies next to it.
        place = np.searchsorted(grid, 1 / slope)
        slope = min(1 / grid[max(place - 1, 0) : place + 1], key=lambda s: nll(labels, s * logits))
    return Calibrator(float(slope), 0.0)


def _best_slope(labels: Ints, logits: Floats) -> float:
    largest = np.abs(logits).max()
    if largest == 0:
        return 1.0
    # With no row on the wrong side of 0 the NLL falls for ever, and only soft targets stop it.
    any_wrong = np.where(labels, logits < 0, logits > 0).any()
    targets = np.asarray(labels, dtype=np.float64) if any_wrong else _platt_targets(labels)
    (slope,) = _fit_logistic(logits[None] / largest, targets)
    return max(slope, _FLATTEST) / largest


def _platt_targets(labels: Ints) -> Floats:
    """Labels softened by the rule of succession, which keeps a separable fit finite."""
    positives = np.count_nonzero(labels)
    return np.where(labels, (positives + 1) / (positives + 2), 1 / (len(labels) - positives + 2))


def _fit_logistic(design: Floats, targets: Floats) -> Floats:
    """Newton's method on the cross-entropy, for a `design` of terms x rows."""

    def loss(weights: Floats) -> float:
        logits = weights @ design
        return float((np.logaddexp(0, logits) - targets * logits).mean())

    weights = np.zeros(len(design))
    current = loss(weights)
    for _ in range(_MAX_STEPS):
        fitted = sigmoid(weights @ design)
        gradient = design @ (fitted - targets) / targets.size
        curvature = (design * (fitted * (1 - fitted))) @ design.T / targets.size
        step = np.linalg.lstsq(curvature, gradient, rcond=1e-30)[0]
        while gradient @ step > _NO_GAIN and (trial := loss(weights - step)) >= current:
            step = step / 2
        if not gradient @ step > _NO_GAIN:
            return weights - step
        weights, current = weights - step, trial
    return weights
