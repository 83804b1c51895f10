"""From a source to a table, fold indices, and each fold's prepared rows."""

from qverdict.data import load_dataset
from qverdict.learners import prepare_fold
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.pipeline.steps.files import (
    read_dataset,
    read_split,
    splitter_of,
    write_fold,
    write_split,
)
from qverdict.storage.files import write_json
from qverdict.storage.layout import FORMAT_VERSION
from qverdict.storage.tables import write_parquet


def dataset(job: Job, jobs: Jobs) -> None:
    loaded = load_dataset(job.at["dataset"], **job.settings)
    write_parquet(loaded.to_frame(), job.paths.data)
    write_json({"format_version": FORMAT_VERSION, **loaded.profile}, job.paths.profile)


def split(job: Job, jobs: Jobs) -> None:
    splitter = splitter_of(jobs.dataset(job.at["dataset"]), job.settings)
    write_split(splitter.split(job.at["fold"]), job.paths)


def fold(job: Job, jobs: Jobs) -> None:
    source = jobs.dataset(job.at["dataset"])
    seeds = splitter_of(source, job.settings["splitting"]).seeds(job.at["fold"])
    indices = read_split(job.paths)
    prepared = prepare_fold(read_dataset(source), indices, seeds, **job.settings["preparation"])
    write_fold(prepared, job.paths)
