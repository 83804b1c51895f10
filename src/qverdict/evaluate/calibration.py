"""One dataset's account of discrimination and probability quality, with sampling error."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from qverdict.arrays import Floats, Ints
from qverdict.errors import InputError
from qverdict.evaluate.bootstrap import Counts, Forecast, Ranking, resample_counts, warm_up
from qverdict.evaluate.reliability import reliability_curve
from qverdict.metrics import Calibrator, equal_count_bins, fit_platt, fit_temperature, sigmoid
from qverdict.metrics.softmax import fit_softmax, top_label
from qverdict.tasks import BINARY, MULTICLASS, Scored
from qverdict.tasks.multiclass import Likeliest, one_against_rest

__all__ = ["METHODS", "METRICS", "N_RESAMPLES", "calibrate", "calibration_tables", "warm_up"]

METHODS = ("raw", "temperature", "platt", "base_rate")
METRICS = ("roc_auc", "average_precision", "nll", "brier", "ece")
N_RESAMPLES = 1000
PERCENTILES = (2.5, 97.5)

_ESTIMATES = [*METRICS, *(f"{metric}_{end}" for metric in METRICS for end in ("low", "high"))]


class _Run(NamedTuple):
    """One run's test rows, and a calibrator per method."""

    labels: Ints
    logits: Floats
    groups: Ints
    calibrators: dict[str, Callable[[Floats], Floats]]


def calibrate(
    predictions: pd.DataFrame,
    *,
    base_rates: Mapping[int, Any],
    groups: Ints,
    seed: int,
    n_resamples: int = N_RESAMPLES,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One model's metrics under each method, in the sample and each resample; and its curves.

    `predictions` has `fold, repeat, seed_index, row, split, label, logit` for validation and test
    rows. `base_rates` is the prevalence, or each class's share, in each fold's real training rows,
    and `groups` the group of each `row`. Models that share `seed` see the same resamples.
    """
    names, groups = np.unique(groups, return_inverse=True)
    pools = _pools(predictions, base_rates, groups)
    scorer = _Scorer(pools)
    blocks = [scorer.score(counts) for counts in resample_counts(names.size, n_resamples, seed)]
    scores = np.concatenate(blocks, axis=-1)[..., : n_resamples + 1]
    resamples = pd.DataFrame(scores.swapaxes(1, 2).reshape(-1, len(METRICS)), columns=METRICS)
    resamples.insert(0, "method", np.repeat(METHODS, n_resamples + 1))
    return resamples, _reliability(pools)


def calibration_tables(
    resamples: Mapping[str, pd.DataFrame], pairs: Iterable[tuple[str, str]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each model's estimates with their intervals, and the differences of the pairs."""
    scores = {
        model: table[list(METRICS)]
        .to_numpy()
        .reshape(len(METHODS), -1, len(METRICS))
        .swapaxes(1, 2)
        for model, table in resamples.items()
    }
    gaps = {(a, b): scores[a] - scores[b] for a, b in pairs if a in scores and b in scores}
    return (
        _estimates({(model,): values for model, values in scores.items()}, ["model"]),
        _estimates(gaps, ["model", "against"]),
    )


def _pools(
    predictions: pd.DataFrame, base_rates: Mapping[int, Any], groups: Ints
) -> list[list[_Run]]:
    """The runs, in pools that share a repeat and a seed and so test each row once."""
    labels, logits, _ = (BINARY if "logit" in predictions else MULTICLASS).scored(
        predictions.assign(predicted=0)
    )
    rows = predictions["row"].to_numpy(np.int64)
    is_test, is_validation = (predictions["split"].eq(s).to_numpy() for s in ("test", "validation"))
    runs = predictions.groupby(["repeat", "seed_index", "fold"]).indices
    pools: dict[tuple[int, int], list[_Run]] = {}
    for (repeat, seed_index, fold), places in sorted(runs.items()):
        if not np.isfinite(logits[places]).all():
            raise InputError(f"Fold {fold} has a logit that is not finite. Lower the model's lr.")
        validation, test = places[is_validation[places]], places[is_test[places]]
        calibrators = _calibrators(labels[validation], logits[validation], base_rates[fold])
        run = _Run(labels[test], logits[test], groups[rows[test]], calibrators)
        pools.setdefault((repeat, seed_index), []).append(run)
    return list(pools.values())


def _calibrators(
    labels: Ints, logits: Floats, base_rate: Any
) -> dict[str, Callable[[Floats], Floats]]:
    fitted: list[Any]
    if not len(labels):  # With no validation rows, the scores stay as they are.
        blind = Likeliest(0.0, np.log(base_rate)).calibrated if logits.ndim == 2 else None
        fitted = [*[Calibrator(1.0, 0.0)] * 3, blind or Calibrator(0.0, logit(base_rate))]
    elif logits.ndim == 2:
        lines = [
            (1.0, 0.0),
            fit_softmax(labels, logits, intercepts=False),
            fit_softmax(labels, logits),
        ]
        fitted = [Likeliest(*line).calibrated for line in (*lines, (0.0, np.log(base_rate)))]  # type: ignore[arg-type]
    else:
        fitted = [Calibrator(1.0, 0.0), fit_temperature(labels, logits), fit_platt(labels, logits)]
        fitted.append(Calibrator(0.0, logit(base_rate)))
    return dict(zip(METHODS, fitted, strict=True))


def _pooled(runs: Sequence[_Run], method: str) -> tuple[Ints, Floats, Ints]:
    """The labels, calibrated logits and groups of several runs."""
    return (
        np.concatenate([run.labels for run in runs]),
        np.concatenate([run.calibrators[method](run.logits) for run in runs]),
        np.concatenate([run.groups for run in runs]),
    )


class _Scorer:
    """One model's test rows, sorted once for all resamples."""

    def __init__(self, pools: list[list[_Run]]) -> None:
        self.forecasts = [[Forecast.of(*_pooled(p, method)) for p in pools] for method in METHODS]
        # A calibrator keeps or erases a run's order, so most methods share a ranking.
        self.rankings: list[Ranking] = []
        places = []
        for run in (run for pool in pools for run in pool):
            if run.logits.ndim == 2:  # Each class against the rest, and each method has its own.
                scored = [
                    Scored(run.labels, run.calibrators[m](run.logits), run.labels) for m in METHODS
                ]
                for of_class in zip(*map(one_against_rest, scored), strict=True):
                    places.append(np.arange(len(METHODS)) + len(self.rankings))
                    self.rankings += [Ranking.of(y, p, run.groups) for y, p in of_class]
                continue
            signs, which = np.unique(
                [
                    np.sign(np.diff(run.calibrators[method](np.arange(2.0))).item())
                    for method in METHODS
                ],
                return_inverse=True,
            )
            places.append(which + len(self.rankings))
            self.rankings += [Ranking.of(run.labels, s * run.logits, run.groups) for s in signs]
        self.places = np.array(places)  # runs x methods

    def score(self, counts: Counts) -> Floats:
        """Methods x metrics x lanes."""
        ranked = np.array([ranking.score(counts) for ranking in self.rankings])[self.places]
        pooled = [[forecast.score(counts) for forecast in each] for each in self.forecasts]
        # A fold that a resample leaves with one class has no ranking metrics, and is passed over.
        with np.errstate(invalid="ignore"):
            over_folds = np.nansum(ranked, axis=0) / np.isfinite(ranked).sum(axis=0)
        return np.concatenate([over_folds, np.mean(pooled, axis=1)], axis=1)


def _estimates(scores: Mapping[Any, Floats], key_columns: list[str]) -> pd.DataFrame:
    """Estimates and intervals from methods x metrics x (the sample, then its resamples)."""
    rows = [
        (*key, method, *values[:, 0], *np.nanpercentile(values[:, 1:], PERCENTILES, axis=1).T.flat)
        for key, by_method in scores.items()
        for method, values in zip(METHODS, by_method, strict=True)
    ]
    return pd.DataFrame(rows, columns=[*key_columns, "method", *_ESTIMATES])


def _reliability(pools: list[list[_Run]]) -> pd.DataFrame:
    curves = {}
    for method in METHODS:
        labels, logits, _ = _pooled([run for pool in pools for run in pool], method)
        labels, probabilities = (
            top_label(labels, logits) if logits.ndim == 2 else (labels, sigmoid(logits))
        )
        curves[method] = reliability_curve(labels, probabilities, equal_count_bins(probabilities))
    return pd.concat(curves, names=["method"]).reset_index("method").reset_index(drop=True)
