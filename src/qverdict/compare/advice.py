"""What a study can show: before it is run, and what a larger one would if its answer is open."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from scipy.special import ndtri

from qverdict.arrays import Ints
from qverdict.stats import Estimate, Judgement
from qverdict.stats.rows import RowScores, Variance

_USUAL_REPEATS = 10
_REPEATS = (5, 10, 15, 20, 30, 50)
_TIMES_THE_ROWS = (1.5, 2, 3, 4, 6, 8, 10, 15, 20)
# The difference will move a little, so the advice aims past what would only just settle it.
_HEADROOM = 0.9
# One repeat cannot tell what part of the rows' variance will stay. This much does in real pairs.
_USUALLY_STEADY = 0.08
# The standard error between a hybrid and its control at the usual repeats, in `_resolution`s.
_USUAL_ERRORS = {
    "mcc": 0.2,
    "roc_auc": 0.07,
    "average_precision": 0.16,
    "accuracy": 0.2,
    "balanced_accuracy": 0.12,
    "f1": 0.17,
    "r2": 0.16,
}
POWER = 0.8


class Goal(NamedTuple):
    """The `margin`, and the levels at which a difference must be shown and a gain ruled out."""

    margin: float
    to_differ: float
    to_rule_out: float

    @classmethod
    def within(cls, family: Sequence[Judgement], alpha: float, margin: float) -> "Goal":
        """Holm's correction divides `alpha` among the tests that have not yet rejected."""
        alike = sum(each.verdict not in ("better", "worse") for each in family)
        unbounded = sum(each.answer != "no" for each in family)
        return cls(margin, alpha / max(alike, 1), alpha / max(unbounded, 1))

    def is_met_by(self, estimate: Estimate) -> bool:
        wider = estimate._replace(standard_error=estimate.standard_error / _HEADROOM)
        return (
            wider.test(0, "two-sided").p_value < self.to_differ
            or wider.test(self.margin, "less").p_value < self.to_rule_out
        )


class Advice(NamedTuple):
    """A larger study, the estimate that it promises, and whether that would be an answer."""

    n_repeats: int
    times_the_rows: float
    promised: Estimate
    settles: bool

    def text(self, n_rows: float, noun: str, alpha: float) -> str:
        """The advice for a study of `n_rows`, which are called `noun`."""
        low, high = self.promised.bounds(alpha)
        width, repeats = f"±{(high - low) / 2:.2g}", f"n_repeats: {self.n_repeats}"
        rows = f"{float(f'{n_rows * self.times_the_rows:.2g}'):,.0f} {noun}"
        change = repeats if self.times_the_rows == 1 else f"about {rows} and {repeats}"
        if not self.settles:
            return f"Nothing within reach would settle it: {change} would leave {width}."
        return f"If the difference holds, {change} would settle it (to {width})."


def advise(difference: RowScores, goal: Goal) -> Advice:
    """The cheapest study that meets `goal`. Any number of repeats is cheaper than new rows."""
    done, gap, variance = len(difference.scores), difference.scores.mean(), forecast(difference)
    larger = [(n_repeats, 1.0) for n_repeats in _REPEATS if n_repeats > done]
    larger += product((max(done, _USUAL_REPEATS), max(done, *_REPEATS)), _TIMES_THE_ROWS)
    for n_repeats, times in larger:
        promised = variance.with_more_rows(times).of_mean(gap, n_repeats)
        if settles := goal.is_met_by(promised):
            break
    return Advice(n_repeats, times, promised, settles)


def forecast(difference: RowScores) -> Variance:
    """The variance to expect of further repeats."""
    variance = difference.variance()
    if len(difference.scores) > 1:
        return variance
    steady = _USUALLY_STEADY * variance.redrawn
    return variance._replace(steady=steady, redrawn=variance.redrawn - steady)


def expected_error(metric: str, class_sizes: Ints, n_repeats: int, n_splits: int) -> float:
    """The standard error that is usual with so many test units of each class, before any fit."""
    usual = Variance(_USUALLY_STEADY, 1 - _USUALLY_STEADY, 0, class_sizes.sum(), n_splits)
    planned = usual.of_mean(0, n_repeats).standard_error
    calibrated = usual._replace(n_splits=5).of_mean(0, _USUAL_REPEATS).standard_error
    return _USUAL_ERRORS[metric] * _resolution(metric, class_sizes) * planned / calibrated


def detectable(error: float, alpha: float) -> float:
    """The difference that a two-sided test at `alpha` finds with the chance `POWER`."""
    return float(ndtri(1 - alpha / 2) + ndtri(POWER)) * error


def _resolution(metric: str, class_sizes: Ints) -> float:
    if metric in ("accuracy", "r2"):  # Every row counts alike.
        return 1 / math.sqrt(class_sizes.sum())
    return 2 / len(class_sizes) * math.sqrt((1 / class_sizes).sum())
