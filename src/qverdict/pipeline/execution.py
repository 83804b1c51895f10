"""Running one job, wherever its inputs are kept."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any, Generic, Protocol, Self, TypeVar

import pandas as pd
import pyarrow as pa

from qverdict.pipeline.forks import shared
from qverdict.pipeline.jobs import Job, Place
from qverdict.pipeline.steps import STEPS
from qverdict.splits.prepared import Rows
from qverdict.storage.tables import as_frame, stacked

Value = TypeVar("Value")
Outputs = dict[str, Any]

_PART_JOBS = 250


class Store(Protocol):
    """Where the outputs of finished jobs are."""

    @property
    def has(self) -> Callable[[Job], bool]: ...

    def load(self, job: Job, artifact: str) -> Any: ...


@dataclass(frozen=True)
class Gathered(Generic[Value]):
    """One output of many jobs. Each is read when it is reached, and a failed job is passed over."""

    jobs: Sequence[Job]
    artifact: str
    store: Store

    def __iter__(self) -> Iterator[tuple[Place, Value]]:
        return ((Place(**job.names), self.store.load(job, self.artifact)) for job in self._finished)

    def by(self, *keys: str) -> dict[Any, Self]:
        """Split by one wildcard's value, or by a tuple of several."""
        groups: dict[Any, list[Job]] = {}
        for job in self.jobs:
            label = tuple(job.at[key] for key in keys)
            groups.setdefault(label if len(keys) > 1 else label[0], []).append(job)
        return {
            label: type(self)(jobs, self.artifact, self.store) for label, jobs in groups.items()
        }

    @property
    def failed(self) -> list[Job]:
        return [job for job in self.jobs if not self.store.has(job)]

    def frame(self, *names: str) -> pd.DataFrame:
        """The tables as one, each one's rows led by these of its job's names."""

        def part(jobs: list[Job]) -> pa.Table:
            return stacked(
                (self.store.load(job, self.artifact), {name: job.names[name] for name in names})
                for job in jobs
            )

        jobs = list(self._finished)
        parts = [partial(part, jobs[at:][:_PART_JOBS]) for at in range(0, len(jobs), _PART_JOBS)]
        return as_frame(stacked((table, {}) for table in shared(parts)))

    @property
    def _finished(self) -> Iterator[Job]:
        return filter(self.store.has, self.jobs)


def execute(job: Job, store: Store) -> Outputs:
    """Call the job's function on its settings and inputs."""
    inputs: dict[str, Any] = {
        name: Gathered(made_by, artifact, store)
        if isinstance(made_by, list)
        else store.load(made_by, artifact)
        for name, (made_by, artifact) in job.inputs.items()
    }
    if job.code:  # Other jobs share these rows, and a user's estimator may scale them in place.
        inputs |= {name: deepcopy(rows) for name, rows in inputs.items() if isinstance(rows, Rows)}
    outputs = resolve_name(STEPS[job.step].function)(Place(**job.names), **job.settings, **inputs)
    return {artifact: outputs[artifact] for artifact in job.outputs}
