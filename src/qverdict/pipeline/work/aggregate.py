"""Every finished run into the study's tables. What failed shows as ERROR."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from qverdict.compare import conditions
from qverdict.compare.comparisons import Comparison, compare, overall_answers
from qverdict.compare.console import closing_text
from qverdict.compare.devices import on_devices
from qverdict.compare.errors import error_tables
from qverdict.compare.evidence import Evidence, evidence_of
from qverdict.compare.ranks import rank_tests
from qverdict.compare.scores import Cell, Scores
from qverdict.compare.summary import summarise, summary_table
from qverdict.compare.sweeps import sweep_table
from qverdict.config.protocol import Splitting
from qverdict.config.settings import Study
from qverdict.data import Dataset
from qverdict.data.dataset import Profile
from qverdict.evaluate.calibration import calibration_tables
from qverdict.pipeline.execution import Gathered, Outputs
from qverdict.pipeline.forks import shared
from qverdict.pipeline.jobs import Place
from qverdict.pipeline.record import build_record
from qverdict.pipeline.work import why
from qverdict.pipeline.work.prepare import splitter_of
from qverdict.splits.seeds import Seeds
from qverdict.splits.splitters import Split
from qverdict.storage.records import Manifest
from qverdict.storage.tables import as_arrow, whole_counts

Tables = Gathered[pa.Table]
_ERRORS = ("curves", "confusion", "residuals")


def summary(
    at: Place,
    study: Study,
    n_folds: dict[str, int],
    files: dict[str, str],
    metrics: Tables,
    predictions: Tables,
    dataset: Gathered[Dataset],
    manifest: Gathered[Manifest],
    indices: Gathered[Split],
    seeds: Gathered[Seeds],
    **of_streams: pd.DataFrame,
) -> Outputs:
    failures: dict[Cell, str] = {}
    for job in metrics.failed:
        if (cell := (job.at["dataset"], job.at["model"])) not in failures:
            failures[cell] = job.first_failure().log
    runs = _Runs(study, metrics.frame(), dataset, n_folds, failures)
    evidence, errors = runs.clean(predictions, with_errors=True)
    rows, comparisons = summarise(runs.scores), compare(runs.scores, evidence)
    swept = sweep_table(runs.scores, comparisons)
    overall = overall_answers(runs.scores, evidence, comparisons)
    verdicts = [row._asdict() for row in comparisons]
    across = rank_tests(runs.scores)
    across["answers"] = overall
    splits = dict(iter(indices))
    record = build_record(
        runs.scores,
        folds={place: (splits[place], of_fold) for place, of_fold in seeds},
        manifests=dict(iter(manifest)),
        summary=rows,
        comparisons=verdicts,
        cross_dataset=across,
        files=files,
        streams=of_streams,
    )
    return {
        "record": record,
        "runs": as_arrow(runs.scores.runs),
        "summary": summary_table(rows),
        "comparisons": pd.DataFrame(comparisons, columns=Comparison._fields),
        "cross_dataset": across,
        "verdicts": closing_text(runs.scores, rows, verdicts, overall, swept),
        "sweep": swept,
        **{name: _joined(errors.get(name, {}), "dataset", "model") for name in _ERRORS},
    }


def sweeps(
    at: Place,
    study: Study,
    n_folds: dict[str, int],
    runs: pa.Table,
    dataset: Gathered[Dataset],
    predictions: Tables,
    noise_predictions: Tables,
    shot_predictions: Tables,
    device_predictions: Tables,
    curve_predictions: Tables,
) -> Outputs:
    found = _Runs(study, runs.to_pandas(), dataset, n_folds, {})
    clean, _ = found.clean(predictions)
    noise, shots = (
        conditions.sweep(found.scores, clean, *found.by_level(tables, found.on_device), axis)
        for tables, axis in ((noise_predictions, "noise_level"), (shot_predictions, "shots"))
    )
    return {
        "noise": noise,
        "noise_summary": conditions.summarise_noise(found.scores, noise),
        "shots": shots,
        "noise_models": on_devices(
            found.scores, clean, found.complete(device_predictions), found.evidence
        ),
        "learning_curves": conditions.learning_curves(
            found.scores, *found.by_level(curve_predictions, conditions.attainments)
        ),
    }


def collect(
    at: Place,
    pairs: list[tuple[str, str]],
    calibration_resamples: Tables,
    reliability_scores: Tables,
    cost_scores: Tables,
    shift_scores: Tables,
    constraint_scores: Tables,
    measured_by: dict[str, str],
    circuit_diagnostics: Tables,
    kernel_diagnostics: Tables,
) -> Outputs:
    calibrations, differences = {}, {}
    for name, of_dataset in calibration_resamples.by("dataset").items():
        if resamples := {place.model: table.to_pandas() for place, table in of_dataset}:
            calibrations[name], differences[name] = calibration_tables(resamples, pairs)
    parts = {"reliability": reliability_scores, "cost": cost_scores}
    parts |= {"shifts": shift_scores, "constraints": constraint_scores}
    return {name: whole_counts(part.frame("dataset", "model")) for name, part in parts.items()} | {
        "calibration": _joined(calibrations, "dataset"),
        "calibration_differences": _joined(differences, "dataset"),
        "diagnostics": why.joined(measured_by, circuit_diagnostics, kernel_diagnostics),
    }


class _Runs:
    """A study's scores, and the evidence in its predictions, which are read one model at a time."""

    def __init__(
        self,
        study: Study,
        runs: pd.DataFrame,
        datasets: Gathered[Dataset],
        n_folds: dict[str, int],
        failures: dict[Cell, str],
    ) -> None:
        profiles: dict[str, Profile] = {name: {} for name in study.datasets}
        self.study, self.units = study, {}
        for place, dataset in datasets:
            profiles[place.dataset] = dataset.profile
            splitter = splitter_of(place.dataset, dataset, study.section(Splitting))
            self.units[place.dataset] = splitter.units
        self.scores = Scores(study, runs, profiles, n_folds, failures)

    def clean(
        self, predictions: Tables, with_errors: bool = False
    ) -> tuple[dict[Cell, Evidence], dict[str, dict[Cell, pd.DataFrame]]]:
        def of_cell(cell: Cell, tables: Tables) -> tuple[Evidence, dict[str, pd.DataFrame]]:
            name, rows = cell[0], tables.frame("fold", "seed_index")
            tested, task = rows[rows["split"] == "test"], self.scores.task(name)
            passes = self.scores.n_runs(name) // self.study.folds_a_repeat(name)
            classes = self.scores.profiles[name]["classes"]
            errors = error_tables(tested, task, classes, passes) if with_errors else {}
            return self.evidence(cell, tested), errors

        cells = {
            cell: partial(of_cell, cell, tables)
            for cell, tables in predictions.by("dataset", "model").items()
            if not tables.failed
        }
        evidence, errors = {}, dict[str, dict[Cell, pd.DataFrame]]()
        for cell, (evidence[cell], tables) in zip(cells, shared([*cells.values()]), strict=True):
            for kind, table in tables.items():
                errors.setdefault(kind, {})[cell] = table
        return evidence, errors

    def by_level(
        self, predictions: Tables, measure: Callable[[Cell, pd.DataFrame], pd.DataFrame]
    ) -> tuple[dict[float, dict[Cell, Evidence]], dict[Cell, pd.DataFrame]]:
        evidence: dict[float, dict[Cell, Evidence]] = {}
        measured = {}
        for cell, rows in self.complete(predictions):
            for level, of_level in rows[rows["split"] == "test"].groupby("level"):
                evidence.setdefault(level, {})[cell] = self.evidence(cell, of_level)
            measured[cell] = measure(cell, rows)
        return dict(sorted(evidence.items())), measured

    def on_device(self, cell: Cell, rows: pd.DataFrame) -> pd.DataFrame:
        name = cell[0]
        return conditions.device_scores(rows, self.scores.task(name), self.scores.metric_name(name))

    def complete(self, predictions: Tables) -> Iterator[tuple[Cell, pd.DataFrame]]:
        for cell, tables in predictions.by("dataset", "model").items():
            if not tables.failed and len(rows := tables.frame("fold", "seed_index")):
                yield cell, rows

    def evidence(self, cell: Cell, tested: pd.DataFrame) -> Evidence:
        name, scores = cell[0], self.scores
        folds = self.study.folds_a_repeat(name)
        return evidence_of(tested, scores.task(name), scores.metric(name), self.units[name], folds)


def _joined(tables: Mapping[Any, pd.DataFrame], *keys: str) -> pd.DataFrame:
    """The tables as one, led by columns that hold their `keys`."""
    if not (tables := {name: table for name, table in tables.items() if len(table)}):
        return pd.DataFrame()
    return pd.concat(tables, names=keys).reset_index(keys).reset_index(drop=True)
