"""One model on one stream from one seed, and all such runs merged."""

from pathlib import Path
from typing import Any

from qverdict.config.streams import Streams
from qverdict.errors import InputError
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.storage.files import write_json, write_table, write_text
from qverdict.stream import PrequentialEvaluator, RunResult, TableStream, learning_curves
from qverdict.stream.base import Stream
from qverdict.stream.catalogue import RiverStream
from qverdict.stream.kinds import build_model
from qverdict.stream.seeding import check_restartable, restarted
from qverdict.stream.suite import outcome
from qverdict.stream.table import format_table
from qverdict.stream.tree import clear_tree, read_run, run_record, write_runs, write_tree


def check_streams(section: Streams) -> None:
    """Raise on the first fault in any stream or model. Downloads happen here, once."""
    place = ""
    try:
        for name, source in section.sources.items():
            place = f"streams.datasets.{name}"
            opened = _open(name, source.model_dump())
            opened.check_all(section.task, section.max_samples)
            for note in opened.notes:
                print(f"{name}: {note}")
        for name in section.models:
            place = f"streams.models.{name}"
            check_restartable(name, build_model(section.recipe(name), section.task))
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def stream(job: Job, jobs: Jobs) -> None:
    settings, seed = job.settings, job.at["seed"]
    verbose = jobs.study.streams is not None and jobs.study.streams.verbose
    evaluator = PrequentialEvaluator(**settings["evaluation"], verbose=verbose)
    model = restarted(build_model(settings["recipe"], evaluator.task), seed)
    result = evaluator.run(model, _open(job.at["dataset"], settings["source"]), job.at["model"])
    if result.error:
        raise InputError(result.error.rstrip())  # the log gets the model's traceback, not ours
    result.seed = seed
    write_json(run_record(result), job.paths.stream_result, indent=None)
    print(outcome(result))


def streams(job: Job, jobs: Jobs) -> None:
    paths, results = job.paths, []
    for run in job.after:
        result = read_run(run.paths.stream_result) if run.is_current() else _failure(run)
        result.run_id = job.settings["seeds"].index(run.at["seed"])
        results.append(result)
    clear_tree(paths.streams)
    write_tree(results, paths.streams)
    write_runs(results, paths.stream_runs)
    write_table(learning_curves(results), paths.stream_curves)
    write_text(format_table(results), paths.stream_table)


def _open(name: str, source: dict[str, Any]) -> Stream:
    if source["path"] is None:
        opened = RiverStream(source["bundled"])
        opened.name = name
        return opened
    columns = {key: value for key, value in source.items() if key not in ("bundled", "path")}
    return TableStream(source["path"], **columns, name=name, section=f"streams.datasets.{name}")


def _failure(run: Job) -> RunResult:
    """Snakemake keeps nothing of a failed job but its log."""
    evaluator = PrequentialEvaluator(**run.settings["evaluation"])
    result, log = evaluator.blank_result(run.at["model"], run.at["dataset"]), Path(run.log)
    written = log.read_text(encoding="utf-8", errors="replace").strip() if log.is_file() else ""
    result.seed, result.error = run.at["seed"], f"{written or 'It did not finish.'} (see {log})"
    return result
