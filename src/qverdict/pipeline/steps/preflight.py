"""Everything that can be known of a study without training it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd
from torch import nn

from qverdict.compare.plan import plan_dataset, plan_text
from qverdict.config.settings import Study
from qverdict.data import Dataset, load_dataset
from qverdict.evaluate.constraints import check_constraints
from qverdict.learners.checks import checked_model, checked_splitter, input_width
from qverdict.models.description import facts
from qverdict.models.kinds import builder
from qverdict.models.rivals import is_logistic
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.pipeline.steps.files import read_dataset
from qverdict.splits.splitters import Splitter
from qverdict.storage.files import write_table, write_text
from qverdict.storage.tables import whole_counts


def preflight(jobs: Jobs) -> None:
    """Raise on the first fault in any dataset or model."""
    width = 0
    for name, dataset, splitter in _checked_datasets(jobs):
        width = width or input_width(dataset, splitter)
        for note in dataset.profile["notes"]:
            print(f"{name}: {note}")
    for model in jobs.study.models if width else ():
        _checked_model(jobs.study, model, width)
    if jobs.study.streams:
        from qverdict.pipeline.steps.streams import (
            check_streams,  # other studies need not load River
        )

        check_streams(jobs.study.streams)


def plan(job: Job, jobs: Jobs) -> None:
    study, rows, notes = jobs.study, [], []
    for name, dataset, splitter in _checked_datasets(jobs):
        sizes, width = (
            plan_dataset(splitter, dataset.profile, study),
            input_width(dataset, splitter),
        )
        notes += [f"{name}: {note}\n" for note in dataset.profile["notes"]]
        for model in study.models:
            described = _describe(_checked_model(study, model, width), width)
            rows.append({"dataset": name, "model": model} | sizes | described)
    counts = Counter(upstream.step for upstream in jobs.report().with_upstream())
    write_table(whole_counts(pd.DataFrame(rows)), job.paths.plan)
    write_text(plan_text(rows, counts, study) + "".join(notes), job.paths.plan_text)


def _checked_datasets(jobs: Jobs) -> Iterator[tuple[str, Dataset, Splitter]]:
    for name in jobs.study.datasets:
        source = jobs.dataset(name)
        stored = source.is_current() and source.has("data", "profile")
        dataset = read_dataset(source) if stored else load_dataset(name, **source.settings)
        check_constraints(dataset.features, jobs.constraints(name), name)
        yield name, dataset, checked_splitter(name, dataset, jobs.study)


def _checked_model(study: Study, name: str, width: int) -> Any:
    noisy = bool(study.noise_levels) and name in study.controls
    return checked_model(f"models.{name}", builder(study.recipe(name)), width, noisy)


def _describe(model: Any, width: int) -> dict[str, Any]:
    if isinstance(model, nn.Module):
        return facts(model, width)
    count = width + 1 if is_logistic(model) else None
    return {"architecture": type(model).__name__, "n_parameters": count, "n_live_parameters": count}
