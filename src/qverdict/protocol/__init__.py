"""One fold, once. The workflow, `run_benchmark`, tuning and the estimator all come through here."""

from qverdict.folds.prepared import Fold, prepare_fold
from qverdict.protocol.fitted import FittedRun
from qverdict.protocol.fitting import Fit, fit_run
from qverdict.protocol.scoring import FitScore, predictions_of, run_metrics, score_fit
from qverdict.protocol.tuning import chosen_settings, tune

__all__ = [
    "Fit",
    "FitScore",
    "FittedRun",
    "Fold",
    "chosen_settings",
    "fit_run",
    "predictions_of",
    "prepare_fold",
    "run_metrics",
    "score_fit",
    "tune",
]
