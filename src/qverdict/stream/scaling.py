"""Min-max scaling over the instances so far, the current one included."""

import math
from collections.abc import Hashable, Iterable, Iterator
from numbers import Real
from typing import Any

import numpy as np

from qverdict.arrays import Floats

Features = dict[Any, Any]
Instance = tuple[Features, Any]


def scale_instances(instances: Iterable[Instance]) -> Iterator[Instance]:
    """Text passes through. NaN and infinity are left out, which is how River marks a gap."""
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
