"""Whether a study's tables suit its design. It loads no torch, so that a refusal comes soon."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, get_args

from qverdict.config.protocol import MetricName, Splitting
from qverdict.config.settings import Study
from qverdict.data import Dataset
from qverdict.errors import InputError
from qverdict.pipeline.work.prepare import splitter_of
from qverdict.splits.preprocessing import Preprocessor
from qverdict.splits.splitters import Splitter
from qverdict.tasks import BINARY, MULTICLASS, TASKS, Task


class Checked(NamedTuple):
    dataset: Dataset
    splitter: Splitter
    width: int
    """How many inputs the models of the first fold take."""


def checked_tables(study: Study, load: Callable[[str], Dataset]) -> Iterator[Checked]:
    """Each dataset in turn, once it has passed."""
    search = next(filter(None, map(study.search, study.models)), None)
    sizes_fit = not study.train_sizes or not study.datasets
    for name in study.datasets:
        dataset = load(name)
        _check_task(study, name, TASKS[dataset.profile["task"]])
        splitter = splitter_of(name, dataset, study.section(Splitting))
        n_repeats = study.repeats(len(dataset.labels))
        splitter.check(n_repeats, search.inner_folds if search else None)
        splitter.check_sizes(study.train_sizes, n_repeats)
        sizes_fit = sizes_fit or bool(splitter.sizes_that_fit(study.train_sizes))
        rows = dataset.features.iloc[splitter.split(0).training_part]
        yield Checked(dataset, splitter, len(Preprocessor.fit(rows, "standard").columns))
    if not sizes_fit:
        raise InputError(
            f"train_sizes: no dataset has {study.train_sizes[0]:,} rows to train on. Lower them."
        )


def _check_task(study: Study, name: str, task: Task) -> None:
    able = [metric for metric in get_args(MetricName) if metric in task.metrics]
    if (metric := study.metric_for(task.name)) not in able:
        raise InputError(
            f"metric: {name} is a {task.name} task, which has no {metric}. Choose from "
            f"{', '.join(able)}, or leave metric out so that each task gets its own."
        )
    if task is not BINARY and any(shift.kind == "prior" for shift in study.shifts):
        raise InputError(
            f"shifts: a prior shift needs two classes, and {name} is a {task.name} task. Remove it."
        )
    if task is MULTICLASS and study.constraints_on(name):
        raise InputError(
            f"constraints: {name} has several classes, so no one probability to check. Remove them."
        )
