"""The runs of a study, arranged for comparison."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from qverdict.arrays import Floats
from qverdict.config.protocol import Protocol

Cell = tuple[str, str]
"""A dataset and a model."""


@dataclass(frozen=True)
class Scores:
    runs: pd.DataFrame
    """The metrics of each finished run."""
    profiles: Mapping[str, Mapping[str, Any]]
    """Per dataset; empty for one that could not be read."""
    models: Sequence[str]
    controls: Mapping[str, str]
    """Each hybrid's control."""
    protocol: Protocol
    failures: Mapping[Cell, str] = field(default_factory=dict)
    """The log that explains each incomplete cell."""

    @cached_property
    def complete(self) -> dict[Cell, pd.DataFrame]:
        """The runs of each cell that has them all. Nothing is concluded from any other."""
        return self.complete_cells(self.runs)

    def complete_cells(
        self, table: pd.DataFrame, rows_per_run: int = 1
    ) -> dict[Cell, pd.DataFrame]:
        if table.empty:
            return {}
        expected = len(self.protocol.folds) * self.protocol.n_seeds * rows_per_run
        cells = table.groupby(["dataset", "model"], sort=False)
        return {cell: rows for cell, rows in cells if len(rows) == expected}

    @cached_property
    def fold_mcc(self) -> dict[Cell, Floats]:
        return {cell: by_fold(runs, "mcc") for cell, runs in self.complete.items()}

    def first_repeat(self, per_fold: Floats) -> Floats:
        """Repeats reuse the same rows, so a rank test may pair the folds of one only."""
        return per_fold[: self.protocol.n_splits]

    def has(self, dataset: str, *models: str) -> bool:
        return all((dataset, model) in self.complete for model in models)

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Each hybrid against each other model, its own control first."""
        for hybrid, control in self.controls.items():
            yield hybrid, control
            yield from ((hybrid, other) for other in self.models if other not in (hybrid, control))


def by_fold(runs: pd.DataFrame, column: str) -> Floats:
    """A fold's score is the mean over its seeds."""
    return runs.groupby("fold")[column].mean().to_numpy()
