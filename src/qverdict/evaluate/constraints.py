"""Whether a trained run obeys what the science says: monotone in a feature, or symmetric."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from qverdict.arrays import Floats
from qverdict.config.settings import Constraint
from qverdict.errors import InputError, suggestion
from qverdict.learners import FittedRun
from qverdict.tasks import REGRESSION

SWEEP_POINTS = 16
# A change in probability that float32 round-off inside a model could explain.
TOLERANCE = 1e-5


class Violations(TypedDict):
    """A row of `constraints.csv`, for one run."""

    constraint: str
    violation_rate: float
    mean_violation: float
    max_violation: float


def check_constraints(
    features: pd.DataFrame, constraints: Sequence[Constraint], dataset: str
) -> None:
    """Refuse a constraint on anything but the dataset's numeric features."""
    numeric = list(features.select_dtypes("number"))
    for constraint in constraints:
        place = f'constraints, "{describe(constraint)}" on {dataset}'
        names = _features(constraint)
        for name in names:
            if name not in features:
                hint = suggestion(name, features.columns)
                raise InputError(f'{place}: there is no feature "{name}". {hint}')
            if name not in numeric:
                raise InputError(
                    f'{place}: "{name}" holds categories, which have no order or sign. '
                    "Code it as numbers, or remove the constraint."
                )
        if len(set(names)) < len(names):
            raise InputError(f"{place}: a feature is named twice. Name each once.")


def score_constraints(
    run: FittedRun, raw_test_rows: pd.DataFrame, constraints: Sequence[Constraint]
) -> list[Violations]:
    """The share of rows that break each constraint, and by how much calibrated probability.

    `mean_violation` is over all rows, counting 0 for those that keep the constraint. A regression
    has no probability, and is measured in standard deviations of its target.
    """
    # Imputed first, or a flip or swap would pass over the value that the model really sees.
    medians = dict(zip(run.preprocessor.numeric, run.preprocessor.medians, strict=True))
    rows = raw_test_rows.fillna(medians)
    scores: list[Violations] = []
    for constraint in constraints:
        measure = _worst_reversal if constraint.direction else _asymmetry
        sizes = measure(run, rows, constraint)
        sizes[sizes <= TOLERANCE] = 0
        scores.append(
            {
                "constraint": describe(constraint),
                "violation_rate": float(np.mean(sizes > 0)),
                "mean_violation": float(sizes.mean()),
                "max_violation": float(sizes.max()),
            }
        )
    return scores


def describe(constraint: Constraint) -> str:
    if constraint.direction:
        return f"monotone {constraint.direction} in {constraint.monotone}"
    return f"{'flip' if constraint.flip else 'swap'} {', '.join(_features(constraint))}"


def _features(constraint: Constraint) -> list[str]:
    return constraint.flip or constraint.swap or [str(constraint.monotone)]


def _probabilities(run: FittedRun, rows: pd.DataFrame, changes: Mapping[str, Any]) -> Floats:
    changed = rows.copy(deep=False)
    for name, values in changes.items():
        changed[name] = values
    # On a perfect device, since sampling noise would pass for violations.
    scores = run.learner.scores_on(run.preprocessor.transform(changed))
    return scores if run.task is REGRESSION else run.rule.probabilities(scores)


def _asymmetry(run: FittedRun, rows: pd.DataFrame, constraint: Constraint) -> Floats:
    if constraint.flip:
        changes = {name: -rows[name] for name in constraint.flip}
    else:
        first, second = _features(constraint)
        changes = {first: rows[second], second: rows[first]}
    return np.abs(_probabilities(run, rows, changes) - _probabilities(run, rows, {}))


def _worst_reversal(run: FittedRun, rows: pd.DataFrame, constraint: Constraint) -> Floats:
    """Each row's largest move the wrong way as the feature is swept and the others are held."""
    [name] = _features(constraint)
    values = np.unique(rows[name])
    if values.size == 1:  # a rare flag, never set in this fold: look towards the training mean
        mean = run.preprocessor.means[run.preprocessor.numeric.index(name)]
        values = np.union1d(values, mean)
    sweep = np.unique(np.quantile(values, np.linspace(0, 1, SWEEP_POINTS), method="nearest"))
    curves = np.array([_probabilities(run, rows, {name: value}) for value in sweep])
    rising = curves if constraint.direction == "up" else -curves
    return (np.maximum.accumulate(rising) - rising).max(axis=0)
