"""Whether a study's tables suit its design. It loads no torch, so that a refusal comes soon."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, get_args

from qverdict.config.protocol import MetricName, Preparation, Splitting
from qverdict.config.settings import Study
from qverdict.data import Dataset
from qverdict.data.dataset import Profile
from qverdict.errors import InputError
from qverdict.pipeline.work.prepare import splitter_of
from qverdict.splits.prepared import most_training_rows
from qverdict.splits.preprocessing import Preprocessor
from qverdict.tasks import BINARY, MULTICLASS, TASKS, Task


class Checked(NamedTuple):
    """What the checks of models need to know of a table that has passed. It is all JSON."""

    name: str
    profile: Profile
    width: int
    """How many inputs the models of the first fold take."""
    most_rows: int
    """How many rows any model trains on, synthetic ones included."""
    has_a_size: bool
    """Whether it can supply one of `train_sizes`."""


def checked_tables(
    study: Study, load: Callable[[str], Dataset], passed: Sequence[Checked] = ()
) -> Iterator[Checked]:
    """Each dataset in turn, once it has passed. The first may have `passed` already."""
    yield from (tables := list(passed))
    for name in list(study.datasets)[len(passed) :]:
        tables.append(_checked(study, name, load(name)))
        yield tables[-1]
    if study.train_sizes and tables and not any(table.has_a_size for table in tables):
        raise InputError(
            f"train_sizes: no dataset has {study.train_sizes[0]:,} rows to train on. Lower them."
        )


def _checked(study: Study, name: str, dataset: Dataset) -> Checked:
    _check_task(study, name, TASKS[dataset.profile["task"]])
    splitter = splitter_of(name, dataset, study.section(Splitting))
    n_repeats = study.repeats(len(dataset.labels))
    search = next(filter(None, map(study.search, study.models)), None)
    splitter.check(n_repeats, search.inner_folds if search else None)
    splitter.check_sizes(study.train_sizes, n_repeats)
    if constraints := study.constraints_on(name):
        from qverdict.evaluate.constraints import check_constraints

        check_constraints(dataset.features, constraints, name)
    rows = dataset.features.iloc[splitter.split(0).training_part]
    return Checked(
        name,
        dataset.profile,
        len(Preprocessor.fit(rows, "standard").columns),
        most_training_rows(splitter, study.section(Preparation)),
        bool(splitter.sizes_that_fit(study.train_sizes)),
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
