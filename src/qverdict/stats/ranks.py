"""Several models over several datasets, compared by rank as in Demsar (2006)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, fdtrc, ndtr

from qverdict.arrays import Floats
from qverdict.errors import InputError
from qverdict.stats.corrections import holm
from qverdict.stats.samples import ROUND_OFF, check_alpha, finite, midranks


class FriedmanResult(NamedTuple):
    statistic: float  # chi-squared, with no correction for ties
    p_value: float
    iman_davenport: float  # F; infinite when all datasets rank the models alike
    iman_davenport_p: float
    average_ranks: Floats  # 1 is best


class ControlComparison(NamedTuple):
    """A value per model, NaN for the control itself. z is positive for a model ahead of it."""

    z: Floats
    p: Floats
    p_holm: Floats


def friedman_test(scores: ArrayLike) -> FriedmanResult:
    """Test whether the models rank alike, from a table of datasets x models."""
    ranks = _ranks(scores)
    n_datasets, n_models = ranks.shape
    average = ranks.mean(axis=0)
    scatter = float(np.square(average - (n_models + 1) / 2).sum())
    statistic = 12 * n_datasets * scatter / (n_models * (n_models + 1))
    residual = n_datasets * (n_models - 1) - statistic
    ratio = (n_datasets - 1) * statistic / residual if residual > ROUND_OFF else math.inf
    return FriedmanResult(
        statistic,
        float(chdtrc(n_models - 1, statistic)),
        ratio,
        float(fdtrc(n_models - 1, (n_models - 1) * (n_datasets - 1), ratio)),
        average,
    )


def nemenyi_critical_difference(n_models: int, n_datasets: int, alpha: float = 0.05) -> float:
    """How far apart two average ranks must be to differ, when all pairs are compared."""
    from scipy.stats import studentized_range  # slow to import, and needed only here

    check_alpha(alpha)
    _check_size(n_datasets, n_models)
    quantile = studentized_range.ppf(1 - alpha, n_models, math.inf) / math.sqrt(2)
    return float(quantile * _rank_error(n_datasets, n_models))


def compare_to_control(scores: ArrayLike, control: int) -> ControlComparison:
    """Two-sided tests of each model's average rank against that of column `control`."""
    ranks = _ranks(scores)
    n_datasets, n_models = ranks.shape
    if control not in range(n_models):
        raise InputError(f"control must be a column from 0 to {n_models - 1}, not {control!r}.")
    average = ranks.mean(axis=0)
    z = (average[control] - np.delete(average, control)) / _rank_error(n_datasets, n_models)
    p = 2 * ndtr(-np.abs(z))
    return ControlComparison(*(np.insert(each, control, np.nan) for each in (z, p, holm(p))))


def _ranks(scores: ArrayLike) -> Floats:
    table = finite(scores, "scores")
    if table.ndim != 2:
        raise InputError(f"scores must be a table of datasets x models, not shape {table.shape}.")
    _check_size(*table.shape)
    return np.array([midranks(-row) for row in table])


def _check_size(n_datasets: int, n_models: int) -> None:
    if n_datasets < 2 or n_models < 2:
        raise InputError(
            f"Ranking needs at least 2 datasets and 2 models, not {n_datasets} and {n_models}."
        )


def _rank_error(n_datasets: int, n_models: int) -> float:
    """The standard error of the difference between two average ranks."""
    return math.sqrt(n_models * (n_models + 1) / (6 * n_datasets))
