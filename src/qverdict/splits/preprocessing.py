"""Imputation, scaling and category encoding, fitted on a fold's training part alone."""

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from qverdict.arrays import Floats
from qverdict.data.cells import Markers
from qverdict.data.conforming import NewRows
from qverdict.data.dataset import Profile, ReadAs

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
    """With `means`, the scale and centre under any linear scaling. 0 marks a constant feature."""
    quantiles: list[list[list[float]]] | None
    """Under quantile scaling, each feature's knots and their normal scores."""
    levels: dict[str, list[str]]
    modes: dict[str, int]
    missing_markers: list[Any] = field(default_factory=list)
    read_as: ReadAs | None = None
    """How the training table was written, from its profile. Format 1 did not record it."""
    largest: list[float] = field(default_factory=list)
    """Each number's greatest magnitude, which tells a percentage from a fraction."""
    gaps: dict[str, float] = field(default_factory=dict)
    """The share of missing cells in each feature that had any."""
    given: list[str] = field(default_factory=list)
    """The columns of a table in memory before any was left out, which an array may have too."""

    @classmethod
    def fit(cls, rows: pd.DataFrame, scaling: str, profile: Profile | None = None) -> Self:
        """Learn from a training part. The dataset's `profile` says how its file was written."""
        profile = profile or {}
        numeric = list(rows.select_dtypes("number"))
        medians = np.median(_numbers(rows, numeric), axis=0)
        if np.isnan(medians).any():  # Only gaps need pandas, which takes five times as long.
            medians = rows[numeric].median().fillna(0.0).to_numpy(float)
        numbers = _imputed(rows, numeric, medians)
        largest = np.abs(numbers).max(axis=0)
        # In units of a power of two, which rounds nothing, so that no square overflows or vanishes.
        units = np.ldexp(1.0, np.frexp(largest)[1] - 1)
        means, deviations = (f(numbers / units, axis=0) * units for f in (np.mean, np.std))
        # Round-off gives a constant 0.1 a deviation of 1e-17, which would blow up new values.
        constant = (deviations <= _CONSTANT * np.abs(means)) | (np.ptp(numbers, axis=0) == 0)
        if scaling == "minmax":
            low, high = numbers.min(axis=0) / 2, numbers.max(axis=0) / 2
            means, deviations = high + low, high - low
        elif scaling == "none":
            means, deviations = np.zeros_like(means), np.ones_like(means)
            constant[:] = False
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
            missing_markers=list(profile.get("missing_markers") or []),
            read_as=profile.get("read_as"),
            largest=largest.tolist(),
            gaps={name: share for name, share in rows.isna().mean().to_dict().items() if share},
            given=profile.get("columns", []),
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
        """New raw rows (a frame, an array or a path) for `transform`, however they are written."""
        largest = dict(zip_longest(self.numeric, self.largest))  # Format 1 has none.
        markers = Markers.of(self.missing_markers)
        return self.open(rows).read(largest, self.levels, self.gaps, markers, self.read_as)

    def open(self, rows: Any) -> NewRows:
        encoding = self.read_as["encoding"] if self.read_as else None
        return NewRows(rows, self.features, given=self.given, encoding=encoding)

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


def _numbers(rows: pd.DataFrame, numeric: list[str]) -> Floats:
    """Choosing columns by name takes longer than scaling them."""
    return (rows if rows.columns.tolist() == numeric else rows[numeric]).to_numpy(float)


def _imputed(rows: pd.DataFrame, numeric: list[str], medians: Floats | list[float]) -> Floats:
    # One memory order whatever the frame's, so that sums round alike.
    numbers = np.array(_numbers(rows, numeric), order="F")
    np.copyto(numbers, medians, where=np.isnan(numbers))
    return numbers


def _normal_scores(column: Floats) -> list[list[float]]:
    """Knots at the quantiles. Ties take their middle rank, so a 0/1 flag stays moderate."""
    ordered = np.sort(column)
    picks = np.linspace(0, len(ordered) - 1, min(N_QUANTILES, len(ordered))).round().astype(int)
    knots = np.unique(ordered[picks])
    ranks = (ordered.searchsorted(knots, "left") + ordered.searchsorted(knots, "right")) / 2
    return [knots.tolist(), ndtri(ranks / len(ordered)).tolist()]
