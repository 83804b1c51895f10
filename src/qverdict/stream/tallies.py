"""Sufficient statistics of predictions. They add up, so a run is the sum of its windows."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np


class Confusion:
    """How often each (true, predicted) pair of labels occurred."""

    names = ("accuracy", "f1", "precision", "recall", "mcc", "kappa", "kappa_temporal")

    def __init__(self) -> None:
        self.n = 0
        self.pairs: Counter[tuple[Hashable, Hashable]] = Counter()
        self.repeats = 0  # instances that the last known label would have got right

    def add(self, y_true: Hashable, y_pred: Hashable) -> None:
        self.n += 1
        self.pairs[y_true, y_pred] += 1

    def add_many(self, y_true: Sequence[Hashable], y_pred: Sequence[Hashable]) -> None:
        self.n += len(y_true)
        self.pairs.update(zip(y_true, y_pred, strict=True))

    def merge(self, other: Confusion) -> None:
        self.n += other.n
        self.pairs.update(other.pairs)
        self.repeats += other.repeats

    def scores(self) -> dict[str, float]:
        n = self.n
        if not n:
            return dict.fromkeys(self.names, math.nan)
        true: dict[Hashable, int] = {}
        predicted: dict[Hashable, int] = {}
        hits: dict[Hashable, int] = {}
        for (y_true, y_pred), count in self.pairs.items():
            true[y_true] = true.get(y_true, 0) + count
            predicted[y_pred] = predicted.get(y_pred, 0) + count
            if y_true == y_pred:
                hits[y_true] = count
        labels = len(true.keys() | predicted.keys())
        correct = sum(hits.values())
        chance = sum(count * predicted.get(label, 0) for label, count in true.items())
        spread = math.prod(n * n - sum(c * c for c in side.values()) for side in (true, predicted))
        return {
            "accuracy": correct / n,
            # A label that was never hit adds 0 to each macro average.
            "f1": sum(2 * hit / (true[k] + predicted[k]) for k, hit in hits.items()) / labels,
            "precision": sum(hit / predicted[k] for k, hit in hits.items()) / labels,
            "recall": sum(hit / true[k] for k, hit in hits.items()) / labels,
            "mcc": (correct * n - chance) / math.sqrt(spread) if spread else 0.0,
            "kappa": _gain(correct * n, chance, n * n),
            "kappa_temporal": _gain(correct, self.repeats, n),
        }


class Residuals:
    """Sums of errors, and the spread of the targets they were made on."""

    names = ("mae", "rmse", "r2")

    def __init__(self) -> None:
        self.n = 0
        self.mean = self.spread = self.absolute = self.squared = 0.0

    def add(self, y_true: float, y_pred: float) -> None:
        error = float(y_true) - float(y_pred)
        self._pool(1, float(y_true), 0.0, abs(error), error * error)

    def add_many(self, y_true: Sequence[Any], y_pred: Sequence[Any]) -> None:
        if not len(y_true):
            return
        targets = np.fromiter(y_true, float, len(y_true))
        # Measured from the first target, a constant one has a spread of exactly 0.
        shifted = targets - targets[0]
        centre = shifted.mean()
        with np.errstate(over="ignore"):  # a diverged model scores an infinite error
            errors = targets - np.fromiter(y_pred, float, len(y_pred))
            sums = np.square(shifted - centre).sum(), np.abs(errors).sum(), np.square(errors).sum()
        self._pool(len(targets), float(targets[0] + centre), *map(float, sums))

    def merge(self, other: Residuals) -> None:
        if other.n:
            self._pool(other.n, other.mean, other.spread, other.absolute, other.squared)

    def scores(self) -> dict[str, float]:
        if not self.n:
            return dict.fromkeys(self.names, math.nan)
        # Constant targets score 1 or 0 and a single one NaN, as in scikit-learn.
        r2 = 1 - self.squared / self.spread if self.spread else float(self.squared == 0)
        return {
            "mae": self.absolute / self.n,
            "rmse": math.sqrt(self.squared / self.n),
            "r2": r2 if self.n > 1 else math.nan,
        }

    def _pool(self, n: int, mean: float, spread: float, absolute: float, squared: float) -> None:
        # Chan's update: raw sums of squares would cancel when the targets lie far from 0.
        gap, share = mean - self.mean, n / (self.n + n)
        self.spread += spread + self.n * share * gap * gap
        self.mean += share * gap
        self.n += n
        self.absolute += absolute
        self.squared += squared


def _gain(observed: int, reference: int, perfect: int) -> float:
    """The share of the way from a reference's score to a perfect one."""
    return (observed - reference) / (perfect - reference) if perfect != reference else math.nan
