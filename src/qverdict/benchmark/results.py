"""What `run_benchmark` returns."""

from dataclasses import dataclass
from typing import Any

from qverdict.arrays import Ints

MODELS = ("hybrid", "control")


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
    records: list[dict[str, Any]]
    """A row of the summary per dataset and model, keyed by `COLUMNS`."""
    folds: list[FoldResult]
    settings: dict[str, Any]
    models: dict[str, dict[str, dict[str, Any]]]
    datasets: dict[str, dict[str, Any]]
    noise: list[dict[str, Any]]
    noise_summary: dict[str, dict[str, Any]]
    cross_dataset: dict[str, Any] | None
    comparisons: list[dict[str, Any]]
    text: str
    """The verdicts and scores, as the workflow prints them."""

    def __repr__(self) -> str:
        return self.text
