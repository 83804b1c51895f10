"""Scores of binary predictions, on NumPy arrays, labels (0 or 1) first."""

from qverdict.metrics.calibrators import Calibrator, fit_platt, fit_temperature
from qverdict.metrics.decisions import Threshold, best_threshold, mcc
from qverdict.metrics.probabilities import (
    ECE_BINS,
    brier,
    ece,
    equal_count_bins,
    equal_width_bins,
    log_losses,
    nll,
    sigmoid,
)
from qverdict.metrics.ranking import average_precision, roc_auc

__all__ = [
    "ECE_BINS",
    "Calibrator",
    "Threshold",
    "average_precision",
    "best_threshold",
    "brier",
    "ece",
    "equal_count_bins",
    "equal_width_bins",
    "fit_platt",
    "fit_temperature",
    "log_losses",
    "mcc",
    "nll",
    "roc_auc",
    "sigmoid",
]
