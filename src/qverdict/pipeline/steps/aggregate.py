"""Every current run into the study's tables. What failed shows as ERROR."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from qverdict.compare.closing import closing_text
from qverdict.compare.comparisons import COMPARISON_COLUMNS, across_datasets, compare
from qverdict.compare.scores import Scores
from qverdict.compare.summary import summarise, write_csv
from qverdict.compare.sweeps import NOISE_SUMMARY_COLUMNS, SWEEP_COLUMNS, summarise_noise, sweep
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.pipeline.record import build_record
from qverdict.pipeline.steps.files import read_split
from qverdict.splits.seeds import Seeds
from qverdict.storage.files import read_json, write_json, write_table, write_text
from qverdict.storage.layout import FORMAT_VERSION
from qverdict.storage.tables import read_parquet, read_stacked, whole_counts, write_parquet


def summary(job: Job, jobs: Jobs) -> None:
    paths, finished, failures = job.paths, [], {}
    for run in job.after:
        if run.is_current():
            finished.append(run)
        elif (cell := (run.at["dataset"], run.at["model"])) not in failures:
            failures[cell] = run.first_failure().log
    runs = read_stacked((run.paths.metrics, {}) for run in finished)
    scores = _scores(jobs, runs, failures)
    rows, comparisons, cross_dataset = summarise(scores), compare(scores), across_datasets(scores)

    write_parquet(runs, paths.runs)
    write_csv(rows, paths.summary)
    _write(comparisons, COMPARISON_COLUMNS, paths.comparisons)
    write_json({"format_version": FORMAT_VERSION, **cross_dataset}, paths.cross_dataset)
    record = build_record(
        scores,
        study=job.settings["study"],
        folds=_folds(jobs),
        models=_models(finished),
        summary=rows,
        comparisons=comparisons,
        cross_dataset=cross_dataset,
        files={
            k.removeprefix("file:"): v for k, v in jobs.digests.items() if k.startswith("file:")
        },
    )
    write_json(record, paths.record, indent=None)
    write_text(closing_text(scores, rows, comparisons, cross_dataset), paths.verdicts)


def tables(job: Job, jobs: Jobs) -> None:
    paths, study = job.paths, jobs.study
    scores = _scores(jobs, read_parquet(paths.runs), {})
    current = [upstream for upstream in job.after if upstream.is_current()]

    def gathered(step: str, file: str) -> pd.DataFrame:
        return read_stacked((getattr(j.paths, file), j.names) for j in current if j.step == step)

    noise = sweep(scores, gathered("noise", "noise_scores"), "noise_level", study.noise_levels)
    shots = sweep(scores, gathered("shots", "shot_scores"), "shots", study.shots)
    _write(noise, ["dataset", "model", "noise_level", *SWEEP_COLUMNS], paths.noise)
    _write(summarise_noise(scores, noise), NOISE_SUMMARY_COLUMNS, paths.noise_summary)
    _write(shots, ["dataset", "model", "shots", *SWEEP_COLUMNS], paths.shots)
    for step, file, path in (
        ("probe", "shift_scores", paths.shifts),
        ("probe", "constraint_scores", paths.constraints),
        ("probe", "cost_scores", paths.cost),
        ("calibrate", "calibration_scores", paths.calibration),
        ("calibrate", "calibration_difference_scores", paths.calibration_differences),
        ("calibrate", "reliability_scores", paths.reliability),
    ):
        table = gathered(step, file)
        if table.empty:
            Path(path).unlink(missing_ok=True)
        else:
            write_table(whole_counts(table), path)


def _write(rows: list[dict[str, Any]], columns: Sequence[str], path: str) -> None:
    # A table that this study does not have must not linger from an earlier one.
    if rows or columns is COMPARISON_COLUMNS:
        write_table(pd.DataFrame(rows, columns=list(columns)), path)
    else:
        Path(path).unlink(missing_ok=True)


def _scores(jobs: Jobs, runs: pd.DataFrame, failures: dict[tuple[str, str], str]) -> Scores:
    study = jobs.study
    sources = {name: jobs.dataset(name) for name in study.datasets}
    profiles: dict[str, Any] = {
        n: read_json(j.paths.profile) if j.is_current() else {} for n, j in sources.items()
    }
    return Scores(runs, profiles, list(study.models), study.controls, study, failures)


def _folds(jobs: Jobs) -> dict[tuple[str, int], Any]:
    return {
        (job.at["dataset"], job.at["fold"]): (
            read_split(job.paths),
            Seeds(**read_json(job.paths.seeds)),
        )
        for job in jobs.each_fold(jobs.fold)
        if job.is_current()
    }


def _models(finished: Iterable[Job]) -> dict[str, dict[str, Any]]:
    """Each model as it was built for a dataset's first fold."""
    models: dict[str, dict[str, Any]] = {}
    for run in finished:
        of_dataset = models.setdefault(run.at["dataset"], {})
        if run.at["model"] not in of_dataset:
            stored = read_json(run.paths.manifest)["model"]
            of_dataset[run.at["model"]] = {key: stored[key] for key in ("class", "config")}
    return models
