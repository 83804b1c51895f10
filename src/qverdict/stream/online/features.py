"""From River's dicts to standardised rows whose columns appear as the stream goes."""

import math
from collections import Counter
from collections.abc import Hashable
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np

from qverdict.arrays import Floats
from qverdict.stream.catalogue import seconds
from qverdict.stream.online import kernels
from qverdict.stream.scaling import Features

MOST_LEVELS = 64  # of one text feature; an ID would otherwise add a column for every instance


class Columns:
    """Numbers become z-scores by the instances learned so far, text one-hot, and gaps 0."""

    def __init__(self) -> None:
        self.numbers: dict[Hashable, int] = {}
        self.levels: dict[tuple[Hashable, Hashable], int] = {}
        self.n_levels: Counter[Hashable] = Counter()
        self.stats = np.zeros((3, 0))

    def __len__(self) -> int:
        return self.stats.shape[1]

    def read(self, x: Features) -> tuple[Floats, list[tuple[Hashable, Any]]]:
        """The raw row, and the features that deserve a column but have none yet."""
        values, numbers, new = [math.nan] * len(self), self.numbers, []
        for name, value in x.items():
            if type(value) is not float and type(value) is not int:
                value = _plain(value)
                if type(value) is str:
                    if (name, value) in self.levels:
                        values[self.levels[name, value]] = 1.0
                    elif self.n_levels[name] < MOST_LEVELS:
                        new.append((name, value))
                    continue
            if name in numbers:
                values[numbers[name]] = value
            elif value == value:
                new.append((name, value))
        return np.array(values, float), new

    def add(self, new: list[tuple[Hashable, Any]]) -> None:
        stats = np.zeros((3, len(new)))
        # Sorted, so that the order of a dict's keys changes nothing.
        for offset, (name, value) in enumerate(sorted(new, key=lambda item: repr(item[0]))):
            if type(value) is str:
                self.levels[name, value] = len(self) + offset
                self.n_levels[name] += 1
                stats[0, offset] = -1
            else:
                self.numbers[name] = len(self) + offset
        self.stats = np.hstack([self.stats, stats])

    def scale(self, values: Floats) -> Floats:
        return kernels.standardise(values, self.stats)

    def learn(self, values: Floats) -> None:
        kernels.observe(values, self.stats)


def _plain(value: Any) -> float | str:
    if value is None:
        return math.nan
    if isinstance(value, Real | np.bool_):
        return float(value)
    return seconds(value) if isinstance(value, datetime) else str(value)
