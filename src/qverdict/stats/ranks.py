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
    """What `friedman_test` returns.

    Parameters
    ----------
    statistic, p_value
        Chi-squared, with no correction for ties, and its p.
    iman_davenport, iman_davenport_p
        F, which is infinite when all datasets rank the models alike, and its p.
    average_ranks
        Of each model; 1 is best.
    """

    statistic: float
    p_value: float
    iman_davenport: float
    iman_davenport_p: float
    average_ranks: Floats


class ControlComparison(NamedTuple):
    """A value per model, NaN for the control itself.

    Parameters
    ----------
    z
        Positive for a model ahead of the control.
    p, p_holm
        Two-sided, before and after Holm's correction.
    """

    z: Floats
    p: Floats
    p_holm: Floats


def friedman_test(scores: ArrayLike) -> FriedmanResult:
    """Test whether the models rank alike.

    Parameters
    ----------
    scores
        A table of datasets x models.
    """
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
    """How far apart two average ranks must be to differ, when all pairs are compared.

    Parameters
    ----------
    n_models, n_datasets
        How many models were ranked, on how many datasets.
    alpha
        The level of the test.
    """
    from scipy.stats import studentized_range  # slow to import, and needed only here

    check_alpha(alpha)
    _check_size(n_datasets, n_models)
    quantile = studentized_range.ppf(1 - alpha, n_models, math.inf) / math.sqrt(2)
    return float(quantile * _rank_error(n_datasets, n_models))


def compare_to_control(scores: ArrayLike, control: int) -> ControlComparison:
    """Two-sided tests of each model's average rank against that of one of them.

    Parameters
    ----------
    scores
        A table of datasets x models.
    control
        The index of that one's column.
    """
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
