"""The name of every file under `output_dir`."""

from __future__ import annotations

import os
from functools import cache
from string import Formatter

FORMAT_VERSION = 2

_DATASET = "datasets/{dataset}"
_FOLD = "folds/{dataset}/{fold}"
_TUNING = "tuning/{dataset}/{fold}/{model}"
_RUN = "runs/{dataset}/{fold}/{model}/{seed}"
_MODEL = "scores/{dataset}/{model}"
_CIRCUIT = "diagnostics/{model}"
_FINAL = "final/{dataset}/{model}"
_STREAM_RUN = "stream_runs/{dataset}/{model}/{seed}"

# The folder of each step that runs more than once. Its placeholders are the step's wildcards.
STEP_FOLDERS = {
    "dataset": _DATASET,
    **dict.fromkeys(["split", "fold"], _FOLD),
    "tune": _TUNING,
    **dict.fromkeys(["train", "noise", "shots", "device", "curve"], _RUN),
    **dict.fromkeys(["shift", "constrain", "cost", "calibrate", "diagnose_kernel"], _MODEL),
    "diagnose": _CIRCUIT,
    "final": _FINAL,
    "stream": _STREAM_RUN,
}


@cache
def wildcards_of(step: str) -> tuple[str, ...]:
    return tuple(name for _, name, _, _ in Formatter().parse(STEP_FOLDERS.get(step, "")) if name)


class _File:
    def __init__(self, template: str) -> None:
        self.template = template

    def __get__(self, layout: Layout, owner: type) -> str:
        return layout.path(self.template)


class _Wildcards(dict[str, object]):
    def __missing__(self, name: str) -> str:
        return f"{{{name}}}"


class Layout:
    """Paths as Snakemake patterns, until `at` fills their wildcards."""

    data = _File(f"{_DATASET}/data.parquet")
    profile = _File(f"{_DATASET}/profile.json")

    indices = _File(f"{_FOLD}/indices.parquet")
    train_rows = _File(f"{_FOLD}/train.parquet")
    validation_rows = _File(f"{_FOLD}/validation.parquet")
    test_rows = _File(f"{_FOLD}/test.parquet")
    preprocessor = _File(f"{_FOLD}/preprocessor.json")
    seeds = _File(f"{_FOLD}/seeds.json")

    trials = _File(f"{_TUNING}/trials.parquet")

    run = _File(_RUN)
    metrics = _File(f"{_RUN}/metrics.parquet")
    predictions = _File(f"{_RUN}/predictions.parquet")
    history = _File(f"{_RUN}/history.parquet")
    manifest = _File(f"{_RUN}/run.json")
    weights = _File(f"{_RUN}/weights.safetensors")
    circuit = _File(f"{_RUN}/circuit.py")
    noise_predictions = _File(f"{_RUN}/noise.parquet")
    shot_predictions = _File(f"{_RUN}/shots.parquet")
    device_predictions = _File(f"{_RUN}/noise_models.parquet")
    curve_predictions = _File(f"{_RUN}/train_sizes.parquet")

    final_run = _File(_FINAL)
    final_manifest = _File(f"{_FINAL}/run.json")
    final_weights = _File(f"{_FINAL}/weights.safetensors")
    final_circuit = _File(f"{_FINAL}/circuit.py")
    final_trials = _File(f"{_FINAL}/trials.parquet")

    shift_predictions = _File(f"{_MODEL}/shift_predictions.parquet")
    shift_scores = _File(f"{_MODEL}/shifts.parquet")
    constraint_scores = _File(f"{_MODEL}/constraints.parquet")
    cost_scores = _File(f"{_MODEL}/cost.parquet")
    calibration_resamples = _File(f"{_MODEL}/calibration.parquet")
    reliability_scores = _File(f"{_MODEL}/reliability.parquet")
    kernel_diagnostics = _File(f"{_MODEL}/diagnostics.parquet")
    circuit_diagnostics = _File(f"{_CIRCUIT}/diagnostics.parquet")

    runs = _File("runs.parquet")
    summary = _File("summary.csv")
    comparisons = _File("comparisons.csv")
    cross_dataset = _File("cross_dataset.json")
    record = _File("record.json")
    verdicts = _File("verdicts.txt")

    sweep = _File("sweep.csv")
    curves = _File("curves.csv")
    confusion = _File("confusion.csv")
    residuals = _File("residuals.csv")

    noise = _File("noise.csv")
    noise_summary = _File("noise_summary.csv")
    shots = _File("shots.csv")
    noise_models = _File("noise_models.csv")
    learning_curves = _File("learning_curves.csv")
    shifts = _File("shifts.csv")
    constraints = _File("constraints.csv")
    cost = _File("cost.csv")
    calibration = _File("calibration.csv")
    calibration_differences = _File("calibration_differences.csv")
    reliability = _File("reliability.csv")
    diagnostics = _File("diagnostics.csv")

    stream_result = _File(f"{_STREAM_RUN}/result.json")
    streams = _File("streams")
    stream_runs = _File("streams/runs.csv")
    stream_curves = _File("streams/curves.csv")
    stream_comparisons = _File("streams/comparisons.csv")
    stream_table = _File("streams/table.txt")

    plan = _File("plan.csv")
    plan_text = _File("plan.txt")
    report = _File("report.html")

    control_record = _File("calibration_control/record.json")
    control_metrics = _File("calibration_control/metrics.csv")
    control_figure = _File("calibration_control/reliability.pdf")

    def __init__(self, root: str | os.PathLike[str], **wildcards: object) -> None:
        self.root = os.path.normpath(root)
        self.wildcards = _Wildcards(wildcards)

    def at(self, **wildcards: object) -> Layout:
        return Layout(self.root, **{**self.wildcards, **wildcards})

    def path(self, template: str) -> str:
        relative = template.format_map(self.wildcards)
        return relative if self.root == "." else f"{self.root}/{relative}"

    def stamp(self, step: str) -> str:
        """The file that a job writes last, to say what its outputs were made from."""
        return self.path(f"{STEP_FOLDERS.get(step, 'jobs')}/{step}.job")

    def log(self, step: str) -> str:
        return self.path(
            "/".join(["logs", step, *map("{{{}}}".format, wildcards_of(step))]) + ".log"
        )


TABLES = (
    *("comparisons", "summary", "noise", "noise_summary", "shots", "learning_curves", "shifts"),
    *("constraints", "cost", "calibration", "calibration_differences", "reliability"),
    *("noise_models", "sweep", "curves", "confusion", "residuals", "diagnostics"),
    *("stream_runs", "stream_curves", "stream_comparisons"),
)
"""The CSVs that a study may have."""
