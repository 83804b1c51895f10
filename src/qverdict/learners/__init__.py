"""Every kind of model behind one interface, and one fold's fitting and tuning of any of them."""

from qverdict.learners.base import Description, Learner, learner_for, learner_of
from qverdict.learners.fitted import FittedRun
from qverdict.learners.fitting import Fit, fit_run
from qverdict.learners.tuning import chosen_settings, tune

__all__ = [
    "Description",
    "Fit",
    "FittedRun",
    "Learner",
    "chosen_settings",
    "fit_run",
    "learner_for",
    "learner_of",
    "tune",
]
