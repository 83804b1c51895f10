"""`run_benchmark`: the study of one hybrid against its control, from arrays and functions."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from torch import nn

from qverdict.arrays import Ints
from qverdict.compare.summary import COLUMNS
from qverdict.config.base import import_path
from qverdict.config.recipe import TUNABLE
from qverdict.config.settings import Study
from qverdict.config.tuning import TuningSettings
from qverdict.data import from_arrays
from qverdict.errors import InputError, suggestion
from qverdict.metrics import mcc
from qverdict.models import HybridBinaryClassifier
from qverdict.pipeline.memory import Memory, key_of, run_in_memory
from qverdict.pipeline.notebook import checked_arrays
from qverdict.pipeline.work.checks import check_study
from qverdict.storage.files import PathLike, write_json
from qverdict.storage.records import Identity, Record, Row, SignedRanks
from qverdict.training.losses import FocalLoss, LossBuilder

MODELS = ("hybrid", "control")
_STUDY_ONLY = (
    "datasets",
    "models",
    "compare",
    "train_sizes",
    "shots",
    "shifts",
    "constraints",
    "streams",
)
HybridBuilder = Callable[[int], nn.Module]


def default_hybrid(n_input_features: int) -> nn.Module:
    """The serial hybrid of 8 qubits and 2 layers.

    Parameters
    ----------
    n_input_features
        How many inputs a row has.
    """
    return HybridBinaryClassifier(n_input_features)


@dataclass(frozen=True)
class Tuning:
    """The `tuning` argument of `run_benchmark`.

    Parameters
    ----------
    n_trials
        How many settings each model tries.
    search_spaces
        For "hybrid", and for "control" unless it is to inherit them, the values of each of
        `TUNABLE` to try.
    inner_folds
        The folds of each training part that score a trial.
    """

    n_trials: int
    search_spaces: Mapping[str, Mapping[str, Sequence[Any]]]
    inner_folds: int = 3

    def __post_init__(self) -> None:
        for space in TuningSettings.checked(vars(self)).search_spaces.values():
            for key in set(space) - set(TUNABLE):
                raise InputError(f'"{key}" cannot be tuned. {suggestion(key, TUNABLE)}')


@dataclass(frozen=True, eq=False)
class FoldResult:
    """One model on one fold from one initialisation."""

    dataset: str
    model: str
    fold: int
    train_idx: Ints
    """The real rows trained on, without the validation rows."""
    val_idx: Ints
    test_idx: Ints
    n_synthetic: int
    split_seed: int
    inner_seed: int
    smote_seed: int
    init_seed: int
    batch_seed: int
    threshold: float
    mcc: float
    train_seconds: float
    epochs: int
    device: str | None
    """What the circuit really ran on; None for a control."""
    seed_index: int
    hyperparameters: dict[str, Any]
    noise_mcc: dict[float, float]
    brier: float
    ece: float


@dataclass(frozen=True, eq=False, repr=False)
class BenchmarkResult:
    """What `run_benchmark` returns. Printing it gives the answers."""

    records: list[Row]
    """A row of the summary per dataset and model, keyed by `COLUMNS`."""
    folds: list[FoldResult]
    settings: dict[str, Any]
    models: dict[str, dict[str, Identity]]
    datasets: dict[str, Row]
    noise: list[Row]
    noise_summary: dict[str, Row]
    cross_dataset: SignedRanks | None
    comparisons: list[Row]
    text: str
    """The verdicts and scores, as the workflow prints them."""

    def __repr__(self) -> str:
        return self.text


def run_benchmark(
    datasets: Mapping[str, tuple[Any, Any]],
    hybrid: HybridBuilder = default_hybrid,
    *,
    loss: LossBuilder = FocalLoss,
    tuning: Tuning | None = None,
    record_path: PathLike | None = None,
    n_jobs: int = 1,
    progress: bool = True,
    **settings: Any,
) -> BenchmarkResult:
    """Compare a hybrid with its matched control, with the numbers of the same study.

    Parameters
    ----------
    datasets
        Names to `(X, y)`, with no gaps in `X`, and 1 in `y` for the positive class.
    hybrid
        From the number of inputs to a fresh torch module that gives one logit a row.
    loss
        Returns a fresh torch loss of logits and labels.
    tuning
        What to search, if anything.
    record_path
        Where to write the record.
    n_jobs
        Processes that share the folds; -1 is one for each core.
    progress
        Whether to show progress.
    **settings
        A study's settings, such as `n_splits`, `protocol`, `lr` or `noise_levels`.
    """
    tables = {
        name: from_arrays(*pair, name=name) for name, pair in checked_arrays(datasets).items()
    }
    study = _study(list(tables), hybrid, loss, tuning, settings)
    check_study(study, tables.__getitem__)
    if record_path is not None:
        _check_writable(Path(record_path).expanduser())
    unused = ["train_rows", "validation_rows", "test_rows", "run", "history"]
    memory = run_in_memory(
        study, tables, ["summary", "sweeps"], discard=unused, n_jobs=n_jobs, progress=progress
    )
    record = memory[key_of("record", {})]
    given = {key: value for key, value in record["study"].items() if key not in _STUDY_ONLY}
    record["study"] = given | {"loss": import_path(loss)}
    if record_path is not None:
        write_json(record, record_path, indent=None)
    return _result(record, memory)


def _study(
    names: list[str], hybrid: Any, loss: Any, tuning: Any, settings: Mapping[str, Any]
) -> Study:
    for name, builder in (("hybrid", hybrid), ("loss", loss)):
        if isinstance(builder, nn.Module) or not callable(builder):
            raise InputError(f"{name} should be a function that returns a fresh module each call.")
    if tuning is not None and not isinstance(tuning, Tuning):
        raise InputError("tuning should be a Tuning(n_trials, search_spaces), or None.")
    for name in settings.keys() & {*_STUDY_ONLY, "output_dir"}:
        raise InputError(f"{name} is a setting of whole studies. Call run_study.")
    models = {
        "hybrid": {"kind": "module", "build": hybrid},
        "control": {"kind": "control", "of": "hybrid"},
    }
    study = Study.checked(
        {key: value for key, value in settings.items() if value is not None or key == "patience"}
        | {"datasets": {"arrays": {"arrays": True}}, "models": models}
        | {"loss": {"kind": "module", "build": loss}, "tuning": tuning and vars(tuning)}
    )
    # These names become no folders, so they may be any text.
    return study.model_copy(update={"datasets": dict.fromkeys(names, study.datasets["arrays"])})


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


def _result(record: Record, memory: Memory) -> BenchmarkResult:
    def rows(table: str) -> list[Row]:
        found = memory.get(key_of(table, {}))
        return [] if found is None else found.to_dict("records")

    sizes = ("n_samples", "n_features", "n_positives", "sha256")
    return BenchmarkResult(
        records=[
            {column: row[column] for column in COLUMNS} | {"fold_mcc": tuple(row["fold_mcc"])}
            for row in record["summary"]
        ],
        folds=[_fold_result(run, memory) for run in record["metrics"]],
        settings=record["study"],
        models=record["models"],
        datasets={
            name: {key: facts.get(key) for key in sizes}
            for name, facts in record["datasets"].items()
        },
        noise=rows("noise"),
        noise_summary={row["dataset"]: row for row in rows("noise_summary")},
        cross_dataset=record["cross_dataset"]["hybrids"]["hybrid"],
        comparisons=rows("comparisons"),
        text=memory[key_of("verdicts", {})],
    )


def _fold_result(run: Row, memory: Memory) -> FoldResult:
    at = {"dataset": run["dataset"], "fold": run["fold"]}
    split = memory[key_of("indices", at)]
    noisy = memory.get(
        key_of("noise_predictions", at | {"model": run["model"], "seed": run["seed_index"]})
    )
    levels = () if noisy is None else noisy.to_pandas().query("split == 'test'").groupby("level")
    values: Row = run | {
        **dict(zip(("train_idx", "val_idx", "test_idx"), split, strict=True)),
        "hyperparameters": json.loads(run["hyperparameters"]),
        "noise_mcc": {level: mcc(rows["label"], rows["predicted"]) for level, rows in levels},
    }
    return FoldResult(**{field.name: values[field.name] for field in fields(FoldResult)})
