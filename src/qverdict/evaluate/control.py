"""A calibration experiment whose answer is known, to check the metric and temperature code.

The model is the true logit times `OVERCONFIDENCE`. It ranks as well as any model can, so a
temperature should repair its probabilities and leave ROC AUC and accuracy where they are.
"""

from typing import Any

import numpy as np
import pandas as pd

from qverdict.arrays import Floats, Ints
from qverdict.evaluate.reliability import reliability_curve
from qverdict.metrics import brier, ece, equal_width_bins, fit_temperature, nll, roc_auc, sigmoid

SEED = 20261012
N_VALIDATION, N_TEST = 4_000, 20_000
OVERCONFIDENCE = 2.5
LOWEST, HIGHEST, N_TEMPERATURES = 0.5, 5.0, 901
N_BINS = 15


def calibration_control() -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
    """The record, the test metrics and the reliability curves, raw and with a temperature."""
    rng = np.random.default_rng(SEED)
    validation = _draw(rng, N_VALIDATION)
    labels, logits = _draw(rng, N_TEST)
    calibrator = fit_temperature(*validation, grid=np.linspace(LOWEST, HIGHEST, N_TEMPERATURES))
    metrics, curves = {}, {}
    for method, scaled in {"raw": logits, "temperature": calibrator(logits)}.items():
        probabilities = sigmoid(scaled)
        bins = equal_width_bins(probabilities, N_BINS)
        curves[method] = reliability_curve(labels, probabilities, bins)
        metrics[method] = {
            "roc_auc": roc_auc(labels, probabilities),
            "accuracy": float(np.mean((probabilities > 0.5) == labels)),
            "nll": nll(labels, scaled),
            "brier": brier(labels, probabilities),
            "ece": ece(labels, probabilities, bins),
        }
    record = {
        "seed": SEED,
        "n_validation": N_VALIDATION,
        "n_test": N_TEST,
        "overconfidence": OVERCONFIDENCE,
        "temperature_grid": {"lowest": LOWEST, "highest": HIGHEST, "size": N_TEMPERATURES},
        "temperature": round(1 / calibrator.slope, 12),
        "ece_equal_width_bins": N_BINS,
        "metrics": metrics,
    }
    return (
        record,
        pd.DataFrame([{"method": method, **scores} for method, scores in metrics.items()]),
        pd.concat(curves, names=["method"]).reset_index("method").reset_index(drop=True),
    )


def _draw(rng: np.random.Generator, n_rows: int) -> tuple[Ints, Floats]:
    """Labels, and the overconfident model's logits."""
    x0, x1 = rng.normal(size=(n_rows, 2)).T
    truth = 1.2 * x0 - 0.9 * x1 + 0.7 * x0 * x1
    return rng.binomial(1, sigmoid(truth)), OVERCONFIDENCE * truth
