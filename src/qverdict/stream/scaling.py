"""Scaling by the instances so far, the current one included."""

import math
from collections.abc import Hashable, Iterable, Iterator
from numbers import Real
from typing import Any

import numpy as np

from qverdict.arrays import Floats
from qverdict.errors import InputError

Features = dict[Any, Any]
Instance = tuple[Features, Any]


def scale_instances(instances: Iterable[Instance]) -> Iterator[Instance]:
    """Min-max. Text passes through; NaN and infinity are left out, as River marks a gap."""
    ranges: dict[Hashable, tuple[float, float]] = {}
    for x, y in instances:
        scaled = {}
        for name, value in x.items():
            if type(value) is not float:
                if type(value) is not int and not isinstance(value, Real):
                    if value is not None:
                        scaled[name] = value
                    continue
                value = float(value)
            low, high = ranges.get(name, (math.inf, -math.inf))
            if not low <= value <= high:
                if not math.isfinite(value):
                    continue
                low, high = ranges[name] = min(low, value), max(high, value)
            scaled[name] = (value - low) / (high - low) if high > low else 0.0
        yield scaled, y


class ColumnScaler:
    """The same numbers for one column of a table, a chunk at a time. Gaps stay NaN."""

    def __init__(self) -> None:
        self.low = self.high = math.nan

    def __call__(self, values: Floats) -> Floats:
        lows = np.fmin(np.fmin.accumulate(values), self.low)
        highs = np.fmax(np.fmax.accumulate(values), self.high)
        self.low, self.high = lows[-1], highs[-1]
        return (values - lows) / np.where(highs > lows, highs - lows, 1.0)


class TargetScaler:
    """Welford z-scores. The deviation is 1 until the targets have varied."""

    def __init__(self) -> None:
        self.n, self.mean, self.spread, self.std = 0, 0.0, 0.0, 1.0

    def learn(self, y: float) -> float:
        """Take `y` into the statistics and return its z-score."""
        if not math.isfinite(y := float(y)):
            raise InputError(f"A target of {y} cannot be learned. Give None for a missing one.")
        self.n += 1
        gap = y - self.mean
        self.mean += gap / self.n
        self.spread += gap * (y - self.mean)
        self.std = math.sqrt(self.spread / self.n) or 1.0
        return (y - self.mean) / self.std

    def restore(self, score: float) -> float:
        return float(score) * self.std + self.mean
