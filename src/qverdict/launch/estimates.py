"""Threads, memory and time for each job, from the size of its data and its circuit.

The figures are round and generous, for one core of a recent server. Each retry doubles the limits.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from qverdict.config.models import Derived, HybridOptions, Kernel, Logistic
from qverdict.pipeline.jobs import Job, Jobs
from qverdict.pipeline.stamps import Stamps
from qverdict.storage.files import read_json

_LIBRARIES_MB = 1800  # The warm server and one worker, for a scheduler that counts both in full.
_START_MINUTES = 10  # Importing from a shared disk, and compiling kernels on a new kind of node.
_TIME_MARGIN = 4
_JOB_SECONDS = 0.1
_BATCH_SECONDS = 3e-4
_CELL_SECONDS = 1e-8  # One feature of one row, through one epoch.
_AMPLITUDE_SECONDS = 4e-10  # One amplitude of one row, through one qubit of one layer and back.
_ENTRY_SECONDS = 5e-8  # One entry of a Gram matrix, through a support vector machine's fit.
_PRODUCT_SECONDS = 5e-11  # One term of the dot product behind it.
_PENNYLANE_SLOWDOWN = 100
_THREADED_FROM_QUBITS = 14
_RUNS_A_THREAD = 1000
_COLUMNS_PER_CATEGORY = 20
_PATIENCES = 4  # Early stopping ends most fits after two.
_CHECKS = 100  # Passes over the predictions, in effect, that the bootstrap takes.


class Demand(NamedTuple):
    seconds: float
    megabytes: float


class Size(NamedTuple):
    rows: int
    columns: int
    balanced_rows: int

    @property
    def megabytes(self) -> float:
        return self.rows * self.columns * 8 / 1e6


def time_limit(seconds: float, attempt: int) -> int:
    """Minutes to ask for."""
    return math.ceil(_START_MINUTES + _TIME_MARGIN * seconds / 60) * 2 ** (attempt - 1)


def work_within(minutes: float) -> float:
    """Seconds of estimated work to put in a submission that may last `minutes`."""
    return 60 * minutes / _TIME_MARGIN


def memory_limit(megabytes: float, attempt: int) -> int:
    return 100 * math.ceil((_LIBRARIES_MB + megabytes) / 100) * 2 ** (attempt - 1)


class Estimates:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs, self.study = jobs, jobs.study
        self.sizes: dict[str, Size] = {}

    def threads(self, wildcards: Any) -> int:
        """A rule's `threads`. Only a wide circuit has enough work per batch to share out."""
        circuit = self._circuit(wildcards.model)
        return 4 if circuit and circuit.n_qubits >= _THREADED_FROM_QUBITS else 1

    def summary_threads(self) -> int:
        """Those of a rule that reads every run. Waiting for cores would hold up a small study."""
        folds = sum(len(self.jobs.folds(name)) for name in self.study.datasets)
        return min(1 + folds * len(self.study.models) * self.study.n_seeds // _RUNS_A_THREAD, 8)

    def resources(self, step: str) -> dict[str, Callable[[Any, int], int]]:
        """A rule's `resources`."""

        def needs(wildcards: Any) -> Demand:
            return self.of(self.jobs.find(step, wildcards))

        return {
            "mem_mb": lambda wildcards, attempt: memory_limit(needs(wildcards).megabytes, attempt),
            "runtime": lambda wildcards, attempt: time_limit(needs(wildcards).seconds, attempt),
        }

    def of(self, job: Job) -> Demand:
        seconds, megabytes = self._work(job)
        return Demand(_JOB_SECONDS + seconds, megabytes)

    def _work(self, job: Job) -> tuple[float, float]:
        if job.step == "stream":
            return self._stream(job)
        if job.step.startswith("diagnose"):  # Its own budget bounds it.
            return 10, 600
        if "dataset" not in job.at:
            return 5, 0
        size, study = self._size(job.at["dataset"]), self.study
        circuit = self._circuit(job.at["model"]) if "model" in job.at else None
        schedule = study.schedule(size.rows)
        test_rows = size.rows / study.n_splits
        kernel = self.jobs.recipe(job.at["model"]).options if "model" in job.at else None
        match job.step:
            case "noise" | "device" if isinstance(kernel, Kernel):
                seconds, megabytes = _gram(size.balanced_rows, size, kernel, noisy=True)
                return (len(study.noise_levels) + len(study.noise_models)) * seconds, megabytes
            case "shots" | "shift" | "constrain" | "cost" if isinstance(kernel, Kernel):
                seconds, megabytes = _gram(size.balanced_rows, size, kernel)
                return len(job.after) * (
                    1 + len(study.shots) + len(study.shifts)
                ) * seconds, megabytes
            case "train" | "curve" | "tune" | "final":
                seconds, megabytes = self._fit(job, size, circuit)
                fits = len(study.train_sizes) if job.step == "curve" else job.step != "tune"
                if search := job.settings.get("search"):
                    fits += search.n_trials * search.inner_folds
                    megabytes += search.inner_folds * 6 * size.megabytes
                return fits * seconds, megabytes
            case "noise" | "device" if circuit:
                asked = study.noise_levels if job.step == "noise" else study.noise_models
                states, levels = 4 ** _noisy_width(circuit), len(asked)
                evolved = circuit.n_qubits if circuit.encoding_type == "angle" else 2 * test_rows
                passes = evolved * circuit.n_qubits * circuit.n_layers + test_rows
                megabytes = size.megabytes + states * _noisy_width(circuit) * 24 / 1e6
                return levels * passes * states * 2e-9, megabytes
            case "shots" | "shift" | "constrain" | "cost":
                passes = len(job.after) * (5 + len(study.shots) + len(study.shifts))
                seconds = passes * test_rows * _row_seconds(size, circuit)
                return seconds, 4 * size.megabytes + _state_megabytes(circuit, schedule.batch_size)
            case "calibrate":
                scores = len(job.after) * 2 * test_rows
                return scores * _CHECKS * 4e-7, 3 * size.megabytes + scores * 300 / 1e6
        return size.megabytes / 10, 10 * size.megabytes

    def _fit(self, job: Job, size: Size, circuit: HybridOptions | None) -> tuple[float, float]:
        study, model = self.study, self.study.models[job.at["model"]]
        rows: float = size.balanced_rows if study.oversample else size.rows
        rows *= (1 - 1 / study.n_splits) * (1 - 1 / (study.validation_folds or math.inf))
        if isinstance(options := self.jobs.recipe(job.at["model"]).options, Kernel):
            return _gram(rows, size, options)
        schedule = study.schedule(round(rows), getattr(circuit, "optimizer", "adam"))
        megabytes = 6 * size.megabytes + _state_megabytes(circuit, schedule.batch_size)
        if not model.trained_by_gradient:
            passes = 10 if isinstance(model, Logistic) else 300
            return passes * rows * size.columns * _CELL_SECONDS, 2 * megabytes
        # Tuning may choose the slowest of its settings.
        space = getattr(study.search(job.at["model"]), "space", {})
        epochs: float = max(space.get("max_epochs", [schedule.max_epochs]))
        batch_size = min(space.get("batch_size", [schedule.batch_size]))
        if None not in (patience := space.get("patience", [schedule.patience])):
            epochs = min(epochs, _PATIENCES * max(patience))
        return epochs * rows * (
            _BATCH_SECONDS / batch_size + _row_seconds(size, circuit)
        ), megabytes

    def _stream(self, job: Job) -> tuple[float, float]:
        instances = Path(job.files[0]).expanduser().stat().st_size / 50 if job.files else 50_000
        most = job.settings["evaluation"].max_samples or instances
        return min(instances, most) * 3e-4, 200

    def _size(self, dataset: str) -> Size:
        if dataset not in self.sizes:
            job = self.jobs("dataset", dataset)
            try:
                made = Stamps(self.jobs.stamps.pins).is_current(job)  # Perhaps just now.
                profile = read_json(job.paths.profile) if made else {}
                rows, categorical = profile["n_samples"], len(profile["categorical"])
            except (OSError, ValueError, KeyError):
                return _guessed_size(job)  # Snakemake asks again once the job's inputs exist.
            columns = profile["n_features"] + categorical * _COLUMNS_PER_CATEGORY
            counts = profile["class_counts"]
            self.sizes[dataset] = Size(rows, columns, len(counts) * max(counts, default=0) or rows)
        return self.sizes[dataset]

    def _circuit(self, name: str) -> HybridOptions | None:
        model = self.study.models[name]
        if isinstance(model, Derived) and model.kind not in ("control", "surrogate"):
            return self._circuit(model.of)
        return model if isinstance(model, HybridOptions) else None


def _gram(rows: float, size: Size, kernel: Kernel, noisy: bool = False) -> tuple[float, float]:
    """One Gram matrix, and one machine on it."""
    most = size.columns if kernel.encoder == "none" else 8
    n_qubits = min(size.columns, most, 20) if kernel.n_qubits == "auto" else kernel.n_qubits
    numbers = (4 if noisy or kernel.train_noise else 2) ** (n_qubits + 1)
    held = numbers if kernel.kernel == "fidelity" else 3 * n_qubits
    seconds = rows * numbers * n_qubits**2 * kernel.n_layers * _AMPLITUDE_SECONDS
    seconds += rows**2 * (_ENTRY_SECONDS + held * _PRODUCT_SECONDS)
    return seconds, 6 * size.megabytes + (24 * rows**2 + 16 * rows * held) / 1e6 + 300


def _guessed_size(dataset: Job) -> Size:
    cells = 10_000_000 if dataset.settings["source"].openml else 500_000
    if dataset.files:
        cells = Path(dataset.files[0]).expanduser().stat().st_size // 3
    return Size(cells // 30, 30, cells // 15)


def _amplitudes(circuit: HybridOptions) -> int:
    """Above 20 qubits a circuit is split up, and each layer widens a light cone by up to four."""
    return 2 ** (circuit.n_qubits if circuit.n_qubits <= 20 else min(4 * circuit.n_layers, 20))


def _noisy_width(circuit: HybridOptions) -> int:
    return circuit.n_qubits if circuit.n_qubits <= 12 else min(4 * circuit.n_layers, 12)


def _row_seconds(size: Size, circuit: HybridOptions | None) -> float:
    seconds = size.columns * _CELL_SECONDS
    if circuit:
        passes = circuit.n_qubits * circuit.n_layers
        slowdown = _PENNYLANE_SLOWDOWN if circuit.device_name or circuit.shots else 1
        seconds += _amplitudes(circuit) * passes * _AMPLITUDE_SECONDS * slowdown
    return seconds


def _state_megabytes(circuit: HybridOptions | None, batch_size: int) -> float:
    if circuit is None:
        return 0
    # Backpropagation through PennyLane keeps a state for every gate.
    copies = 8 * circuit.n_qubits * circuit.n_layers if circuit.device_name else 3
    return copies * batch_size * _amplitudes(circuit) * 8 / 1e6
