"""Imputation, scaling and category encoding, fitted on a fold's training part alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from qverdict.arrays import Floats
from qverdict.data import conform

N_QUANTILES = 1000
_CONSTANT = 1e-12
_LARGEST = 1e15  # An absurd new value must not overflow float32 inside a model.


@dataclass(frozen=True)
class Preprocessor:
    """Raw rows to model inputs. All fields are JSON, so a stored one needs no code to load."""

    features: list[str]
    """The raw columns in their table's order, which is how a bare array is read."""
    numeric: list[str]
    medians: list[float]
    means: list[float]
    deviations: list[float]
    """0 marks a feature that was constant."""
    quantiles: list[list[list[float]]] | None
    """Under quantile scaling, each feature's knots and their normal scores."""
    levels: dict[str, list[str]]
    modes: dict[str, int]
    missing_markers: list[Any] = field(default_factory=list)

    @classmethod
    def fit(cls, rows: pd.DataFrame, scaling: str, profile: Any = None) -> Self:
        missing_markers = (
            profile.get("missing_markers") if isinstance(profile, Mapping) else profile
        )
        numeric = list(rows.select_dtypes("number"))
        medians = rows[numeric].median().fillna(0.0).to_numpy(float)
        numbers = _imputed(rows, numeric, medians)
        # In units of a power of two, which rounds nothing, so that no square overflows or vanishes.
        units = np.ldexp(1.0, np.frexp(np.abs(numbers).max(axis=0))[1] - 1)
        means, deviations = (f(numbers / units, axis=0) * units for f in (np.mean, np.std))
        # Round-off gives a constant 0.1 a deviation of 1e-17, which would blow up new values.
        constant = (deviations <= _CONSTANT * np.abs(means)) | (np.ptp(numbers, axis=0) == 0)
        counts = {
            name: rows[name].value_counts().sort_index() for name in rows if name not in numeric
        }
        return cls(
            features=list(rows),
            numeric=numeric,
            medians=medians.tolist(),
            means=means.tolist(),
            deviations=np.where(constant, 0.0, deviations).tolist(),
            quantiles=[_normal_scores(c) for c in numbers.T] if scaling == "quantile" else None,
            levels={name: list(seen.index) for name, seen in counts.items()},
            modes={name: int(seen.argmax()) if len(seen) else -1 for name, seen in counts.items()},
            missing_markers=list(missing_markers or []),
        )

    @property
    def columns(self) -> list[str]:
        """Names of the model's inputs: the numbers, then one per category."""
        one_hot = [f"{name}={level}" for name, levels in self.levels.items() for level in levels]
        names = dict.fromkeys(self.numeric)
        for name in one_hot:
            while name in names:
                name += "_"
            names[name] = None
        return list(names)

    def read(self, rows: Any) -> pd.DataFrame:
        """New raw rows (a frame, an array or a file's path) as `transform` takes them."""
        kinds = self.numeric, list(self.levels)
        return conform(rows, *kinds, missing=self.missing_markers, order=self.features)

    def transform(self, rows: pd.DataFrame) -> Floats:
        return self.one_hot(self.encode(rows))

    def encode(self, rows: pd.DataFrame) -> Floats:
        """Scaled numbers, then a code per categorical feature; -1 for an unseen category."""
        encoded = np.empty((len(rows), len(self.numeric) + len(self.levels)))
        encoded[:, : len(self.numeric)] = self._scaled(_imputed(rows, self.numeric, self.medians))
        for at, (name, levels) in enumerate(self.levels.items(), len(self.numeric)):
            codes = pd.Index(levels, dtype="str").get_indexer(rows[name])
            encoded[:, at] = np.where(rows[name].isna(), self.modes[name], codes)
        return encoded

    def one_hot(self, encoded: Floats) -> Floats:
        first = len(self.numeric)
        blocks = [
            encoded[:, at, None] == np.arange(len(levels))
            for at, levels in enumerate(self.levels.values(), first)
        ]
        return np.concatenate([encoded[:, :first], *blocks], axis=1, dtype=np.float32)

    def _scaled(self, numbers: Floats) -> Floats:
        deviations = np.array(self.deviations)
        if self.quantiles is None:
            numbers -= self.means
            numbers /= np.where(deviations, deviations, 1.0)
        else:
            for column, (knots, scores) in zip(numbers.T, self.quantiles, strict=True):
                column[:] = np.interp(column, knots, scores)
        numbers[:, deviations == 0] = 0.0
        return numbers.clip(-_LARGEST, _LARGEST, out=numbers)


def _imputed(rows: pd.DataFrame, numeric: list[str], medians: Floats | list[float]) -> Floats:
    # One memory order whatever the frame's, so that sums round alike through every door.
    numbers = np.array(rows[numeric].to_numpy(float), order="F")
    np.copyto(numbers, medians, where=np.isnan(numbers))
    return numbers


def _normal_scores(column: Floats) -> list[list[float]]:
    """Knots at the quantiles. Ties take their middle rank, so a 0/1 flag stays moderate."""
    ordered = np.sort(column)
    picks = np.linspace(0, len(ordered) - 1, min(N_QUANTILES, len(ordered))).round().astype(int)
    knots = np.unique(ordered[picks])
    ranks = (ordered.searchsorted(knots, "left") + ordered.searchsorted(knots, "right")) / 2
    return [knots.tolist(), ndtri(ranks / len(ordered)).tolist()]
