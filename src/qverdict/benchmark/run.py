"""`run_benchmark`: check everything, loop over folds, and gather the findings."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from torch import nn

from qverdict.benchmark.folds import Outcome, run_fold
from qverdict.benchmark.results import MODELS, BenchmarkResult, FoldResult
from qverdict.benchmark.tuning import Tuning
from qverdict.compare.closing import closing_text
from qverdict.compare.comparisons import across_datasets, compare
from qverdict.compare.scores import Scores
from qverdict.compare.summary import COLUMNS, summarise
from qverdict.compare.sweeps import summarise_noise, sweep
from qverdict.config.protocol import Protocol
from qverdict.data import Dataset, from_arrays
from qverdict.errors import InputError
from qverdict.learners.checks import check_loss, checked_model, checked_splitter, input_width
from qverdict.models.description import identity, import_path
from qverdict.models.kinds import HybridBuilder, control_of, default_hybrid
from qverdict.models.randomness import seeded
from qverdict.pipeline.record import build_record
from qverdict.progress import Progress
from qverdict.splits.splitters import Split, Splitter
from qverdict.storage.files import PathLike, write_json
from qverdict.training.losses import FocalLoss, LossBuilder

_CONTROLS = {"hybrid": "control"}


def run_benchmark(
    datasets: Mapping[str, tuple[Any, Any]],
    hybrid: HybridBuilder = default_hybrid,
    *,
    n_splits: int = 5,
    n_repeats: int = 1,
    n_seeds: int = 1,
    validation_folds: int = 5,
    duplicates: str = "group",
    scaling: str = "standard",
    oversample: bool = True,
    smote_kwargs: Mapping[str, Any] | None = None,
    loss: LossBuilder = FocalLoss,
    protocol: str = "fair",
    lr: float | str = "auto",
    max_epochs: int | str = "auto",
    batch_size: int | str = "auto",
    patience: int | str | None = "auto",
    tuning: Tuning | None = None,
    noise_levels: Sequence[float] | None = (),
    noise_position: str = "all",
    noise_channel: str = "depolarizing",
    alpha: float = 0.05,
    equivalence_margin: float = 0.05,
    random_state: int = 0,
    record_path: PathLike | None = None,
    n_jobs: int = 1,
    progress: bool = True,
) -> BenchmarkResult:
    """Compare `hybrid(n_input_features)` with its matched control on each `(X, y)`.

    The settings are those of a study, and so are the numbers. `n_jobs` processes share the folds.
    """
    given = {name: value for name, value in locals().items() if name in Protocol.model_fields}
    checked = _checked_protocol(given)
    tables = _checked_tables(datasets)
    splitters = {name: checked_splitter(name, table, checked) for name, table in tables.items()}
    for name, table in tables.items():
        _check_builders(hybrid, loss, input_width(table, splitters[name]), checked)
    if record_path is not None:
        _check_writable(Path(record_path).expanduser())

    builders = {"hybrid": hybrid, "control": control_of(hybrid)}
    work = [(tables[name], splitters[name], fold) for name in tables for fold in checked.folds]
    finished = Parallel(n_jobs, return_as="generator")(
        delayed(run_fold)(*fold, builders, loss, checked) for fold in work
    )
    outcomes, bar = [], Progress("folds")
    try:
        for done, of_fold in enumerate(finished, 1):
            outcomes += of_fold
            if progress:
                bar.update(done, len(work))
    finally:
        bar.close()
    settings = checked.model_dump(mode="json") | {
        "tuning": tuning and tuning.as_dict(),
        "loss": import_path(loss.func if isinstance(loss, partial) else loss),
    }
    return _findings(outcomes, tables, splitters, checked, settings, record_path)


def _checked_protocol(given: dict[str, Any]) -> Protocol:
    levels, tuning = given["noise_levels"], given["tuning"]
    if tuning is not None and not isinstance(tuning, Tuning):
        raise InputError("tuning should be a Tuning(n_trials, search_spaces), or None.")
    protocol = Protocol.checked(
        given
        | {"smote_kwargs": given["smote_kwargs"] or {}, "tuning": tuning and tuning.as_dict()}
        | {"noise_levels": [] if levels is None else levels}
    )
    protocol.check_tuning(list(MODELS), _CONTROLS)
    return protocol


def _checked_tables(datasets: Mapping[str, tuple[Any, Any]]) -> dict[str, Dataset]:
    pairs = isinstance(datasets, Mapping) and all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in datasets.values()
    )
    if not (pairs and datasets):
        raise InputError('datasets should map at least one name to (X, y), as in {"mine": (X, y)}.')
    return {str(name): from_arrays(*pair, name=str(name)) for name, pair in datasets.items()}


def _check_builders(
    hybrid: HybridBuilder, loss: LossBuilder, width: int, protocol: Protocol
) -> None:
    for name, builder in (("hybrid", hybrid), ("loss", loss)):
        if isinstance(builder, nn.Module) or not callable(builder):
            raise InputError(f"{name} should be a function that returns a fresh module each call.")
    check_loss(loss)
    model = checked_model("hybrid", hybrid, width, noisy=bool(protocol.noise_levels))
    with seeded(0):
        again = hybrid(width)
    if not isinstance(model, nn.Module):
        raise InputError(f"hybrid returned a {type(model).__name__}. Return a torch module.")
    if {*map(id, model.parameters())} & {*map(id, again.parameters())}:
        raise InputError(
            "hybrid returned the same weights twice, so one fold's test rows would have trained "
            "the next. Build every layer inside the function."
        )
    config = identity(model)["config"]
    for fixed in ("init_seed", "seed") if protocol.n_seeds > 1 else ():
        if config.get(fixed) is not None:
            raise InputError(
                f"A fixed {fixed} makes all n_seeds runs alike. Leave {fixed} as None."
            )


def _check_writable(path: Path) -> None:
    """Failing to write the record at the end would lose the whole result."""
    if path.is_dir():
        raise InputError(f"record_path: {path} is a folder. Name a file in it.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(
            f"record_path: cannot write in {path.parent} ({error.strerror}). Choose another folder."
        ) from None


def _findings(
    outcomes: list[Outcome],
    tables: Mapping[str, Dataset],
    splitters: Mapping[str, Splitter],
    protocol: Protocol,
    settings: dict[str, Any],
    record_path: PathLike | None,
) -> BenchmarkResult:
    profiles = {name: table.profile for name, table in tables.items()}
    runs = pd.DataFrame([outcome.metrics for outcome in outcomes])
    scores = Scores(runs, profiles, MODELS, _CONTROLS, protocol)
    summary, comparisons, cross_dataset = (
        summarise(scores),
        compare(scores),
        across_datasets(scores),
    )
    noisy = pd.DataFrame([row for outcome in outcomes for row in outcome.noise])
    noise = sweep(scores, noisy, "noise_level", protocol.noise_levels)
    folds = {
        (name, fold): (splitter.split(fold), splitter.seeds(fold))
        for name, splitter in splitters.items()
        for fold in protocol.folds
    }
    models: dict[str, dict[str, Any]] = {name: {} for name in tables}
    for outcome in outcomes:
        models[outcome.metrics["dataset"]].setdefault(outcome.metrics["model"], outcome.identity)
    if record_path is not None:
        record = build_record(
            scores,
            study=settings,
            folds=folds,
            models=models,
            summary=summary,
            comparisons=comparisons,
            cross_dataset=cross_dataset,
        )
        write_json(record, record_path, indent=None)
    sizes = ("n_samples", "n_features", "n_positives", "sha256")
    return BenchmarkResult(
        records=[{column: row[column] for column in COLUMNS} for row in summary],
        folds=[
            _fold_result(o, folds[o.metrics["dataset"], o.metrics["fold"]][0]) for o in outcomes
        ],
        settings=settings,
        models=models,
        datasets={name: {key: profile[key] for key in sizes} for name, profile in profiles.items()},
        noise=noise,
        noise_summary={row["dataset"]: row for row in summarise_noise(scores, noise)},
        cross_dataset=cross_dataset["hybrids"]["hybrid"],
        comparisons=comparisons,
        text=closing_text(scores, summary, comparisons, cross_dataset),
    )


def _fold_result(outcome: Outcome, split: Split) -> FoldResult:
    values: dict[str, Any] = outcome.metrics | {
        "train_idx": split.train,
        "val_idx": split.validation,
        "test_idx": split.test,
        "hyperparameters": json.loads(outcome.metrics["hyperparameters"]),
        "noise_mcc": {row["noise_level"]: row["mcc"] for row in outcome.noise},
    }
    return FoldResult(**{field.name: values[field.name] for field in fields(FoldResult)})
