"""Running a study's jobs in memory."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from itertools import chain, starmap
from typing import Any

import torch
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

from qverdict.config.models import Sklearn
from qverdict.config.settings import Study
from qverdict.config.streams import River
from qverdict.data import Dataset
from qverdict.pipeline.execution import Outputs, execute
from qverdict.pipeline.forks import can_fork, in_forks
from qverdict.pipeline.jobs import Job, Jobs, Shape
from qverdict.progress import Progress
from qverdict.storage.files import plain
from qverdict.training.loop import warm_up
from qverdict.usercode import recording

Key = tuple[str, tuple[tuple[str, Any], ...]]
"""An artifact, and the wildcards of the job that made it."""
Name = tuple[Any, ...]
"""A step and its wildcards' values, by which another process finds a job."""

_thread_pools = cache(ThreadpoolController)


class Memory(dict[Key, Any]):
    """The outputs of the jobs that have run."""

    def has(self, job: Job) -> bool:
        return True  # A failure here ends the study.

    def load(self, job: Job, artifact: str) -> Any:
        return self[key_of(artifact, job.at)]

    def save(self, job: Job, outputs: Mapping[str, Any]) -> None:
        for artifact, value in outputs.items():
            self[key_of(artifact, job.at)] = value
        # On disk these are files of their own, which steps read without the rest.
        if "dataset" in outputs:
            self[key_of("profile", job.at)] = outputs["dataset"].profile
        if "run" in outputs:
            self[key_of("manifest", job.at)] = plain(outputs["run"].manifest())


def key_of(artifact: str, at: Mapping[str, Any]) -> Key:
    return artifact, tuple(at.items())


def run_in_memory(
    study: Study,
    datasets: Mapping[str, Dataset],
    targets: Sequence[str],
    *,
    discard: Collection[str],
    n_jobs: int,
    progress: bool,
) -> Memory:
    """Run the `targets` steps and all that they need. `datasets` stand for the first step's jobs.

    The jobs of one fold, or one stream run, go to one of `n_jobs` processes, and the artifacts
    named in `discard` do not come back from it.
    """
    jobs, memory, needed = _jobs(study, datasets), Memory(), dict[Job, None]()
    for name, dataset in datasets.items():
        memory.save(jobs("dataset", name), {"dataset": dataset})
    for job in (
        job for step in targets for job in (jobs.each(step) if step == "final" else [jobs(step)])
    ):
        needed = job.with_upstream(needed) if job.outputs else needed
    batches: dict[Any, list[Job]] = {}
    for job in needed:
        if "fold" in job.at or job.step in ("stream", "final"):
            batch = job.at.get("fold", job if job.step == "stream" else job.step)
            batches.setdefault((job.at["dataset"], batch), []).append(job)
    n_forks = effective_n_jobs(n_jobs) if _survives_a_fork(study) else 1
    if n_forks > 1:
        warm_up()
        _thread_pools.cache_clear()  # A fork must know of every pool, having none of their threads.
        _thread_pools()
    calls = [
        partial(
            _run_batch,
            study,
            {name: datasets[name]} if batch[0].step != "stream" else {},
            [(job.step, *job.at.values()) for job in batch],
            discard,
        )
        for (name, _), batch in batches.items()
    ]
    finished = (
        in_forks(calls, n_forks)
        if n_forks > 1
        else Parallel(n_jobs, return_as="generator")(delayed(call)() for call in calls)
    )
    bar = Progress("folds" if study.datasets else "runs")
    try:
        for done, outputs in enumerate(finished, 1):
            memory |= outputs
            if progress:
                bar.update(done, len(batches))
    finally:
        bar.close()
    rest = dict.fromkeys(job for job in needed if job.step != "dataset")
    for job in chain(*batches.values()):
        del rest[job]
    while ready := [job for job in rest if rest.keys().isdisjoint(job.after)]:
        ready.sort(key=lambda job: bool(job.at))  # Those of the whole study take longest.
        made = in_forks([partial(_outputs, job, memory) for job in ready], n_forks)
        for job, outputs in zip(ready, made, strict=True):
            memory.save(job, outputs)
            del rest[job]
    return memory


def _survives_a_fork(study: Study) -> bool:
    """An estimator or device from elsewhere may keep threads or connections of its own."""
    foreign = (
        isinstance(model, Sklearn)
        or (isinstance(model, River) and not model.estimator.startswith("river."))
        or getattr(model, "device_name", None)
        for model in chain(
            study.models.values(), study.streams.models.values() if study.streams else ()
        )
    )
    return can_fork() and not any(foreign)


def _run_batch(
    study: Study, datasets: Mapping[str, Dataset], names: list[Name], discard: Collection[str]
) -> dict[Key, Any]:
    jobs, memory = _jobs(study, datasets), Memory()
    for name, dataset in datasets.items():
        memory.save(jobs("dataset", name), {"dataset": dataset})
    given = set(memory)
    for job in starmap(jobs, names):
        memory.save(job, _outputs(job, memory))
    return {
        key: value for key, value in memory.items() if key not in given and key[0] not in discard
    }


def _jobs(study: Study, datasets: Mapping[str, Dataset]) -> Jobs:
    return Jobs(study, shapes={name: Shape.of(each.profile) for name, each in datasets.items()})


def _outputs(job: Job, memory: Memory) -> Outputs:
    with one_thread(), recording(*job.code) if job.code else nullcontext():
        return execute(job, memory)


@contextmanager
def one_thread() -> Iterator[None]:
    """As in a workflow job, so that the numbers do not depend on the caller's thread count."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _thread_pools().limit(limits=1):
            yield
    finally:
        torch.set_num_threads(before)
