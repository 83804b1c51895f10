"""The runs of a study, arranged for comparison."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from qverdict.arrays import Floats
from qverdict.config.settings import Study
from qverdict.config.training import Training
from qverdict.data.dataset import Profile
from qverdict.tasks import TASKS, Metric, Task
from qverdict.training.diagnosis import Attainment, diagnose

Cell = tuple[str, str]
"""A dataset and a model."""


@dataclass(frozen=True)
class Scores:
    study: Study
    runs: pd.DataFrame
    """The metrics of each finished run."""
    profiles: Mapping[str, Profile]
    """Per dataset; empty for one that could not be read."""
    n_folds: Mapping[str, int]
    """Per dataset, over all its repeats."""
    failures: Mapping[Cell, str] = field(default_factory=dict)
    """The log that explains each incomplete cell."""

    @cached_property
    def complete(self) -> dict[Cell, pd.DataFrame]:
        """The runs of each cell that has them all. Nothing is concluded from any other."""
        cells = self.runs.groupby(["dataset", "model"], sort=False) if len(self.runs) else ()
        return {cell: rows for cell, rows in cells if len(rows) == self.n_runs(cell[0])}

    def n_runs(self, dataset: str) -> int:
        """How many runs each model should have on a dataset."""
        return self.n_folds[dataset] * self.study.n_seeds

    def has(self, dataset: str, *models: str) -> bool:
        return all((dataset, model) in self.complete for model in models)

    def task(self, dataset: str) -> Task:
        return TASKS[self.profiles[dataset].get("task", "binary")]

    def metric_name(self, dataset: str) -> str:
        """What the dataset's verdicts rest on."""
        return self.study.metric_for(self.task(dataset).name)

    def metric(self, dataset: str) -> Metric:
        return self.task(dataset).metrics[self.metric_name(dataset)]

    def ranked_by(self, dataset: str) -> str:
        """What the Wilcoxon columns rest on: MCC, as published, wherever the task has it."""
        return "mcc" if "mcc" in self.task(dataset).metrics else self.metric_name(dataset)

    def by_fold(self, dataset: str, model: str, metric: str = "mcc") -> Floats:
        return by_fold(self.complete[dataset, model], metric)

    def first_repeat(self, dataset: str, per_fold: Floats) -> Floats:
        """Repeats reuse the same rows, so a rank test may pair the folds of one only."""
        return per_fold[: self.study.folds_a_repeat(dataset)]

    def caution(self, dataset: str, *models: str) -> str | None:
        """Why no verdict may rest on these models, if one of them did not train."""
        found = (
            f"{model} {text}" for model in models if (text := self._diagnoses.get((dataset, model)))
        )
        return next(found, None)

    @cached_property
    def _diagnoses(self) -> dict[Cell, str | None]:
        columns, training = list(Attainment._fields), self.study.section(Training)
        return {
            cell: diagnose(
                [Attainment(*row) for row in runs[columns].dropna().to_numpy(float)],
                training,
                self.task(cell[0]).name,
                self.study.recipe(cell[1]),
            )
            for cell, runs in self.complete.items()
        }


def by_fold(runs: pd.DataFrame, column: str) -> Floats:
    """A fold's score is the mean over its seeds."""
    return runs.groupby("fold")[column].mean().to_numpy()
