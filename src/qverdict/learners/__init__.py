"""One fold, once. The workflow, `run_benchmark`, tuning and the estimator all come through here."""

from qverdict.learners.fitted import FittedRun
from qverdict.learners.fitting import Fit, fit_run
from qverdict.learners.scoring import FitScore, predictions_of, run_metrics, score_fit
from qverdict.learners.tuning import chosen_settings, tune
from qverdict.splits.prepared import Fold, prepare_fold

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
