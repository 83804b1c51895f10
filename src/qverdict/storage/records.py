"""What the JSON files of a study hold. `profile.json` is `data.dataset.Profile`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

if TYPE_CHECKING:
    from qverdict.data.dataset import Profile

Row = dict[str, Any]
"""Of a result table, by column. Which columns there are depends on the study and its tasks."""

Identity = TypedDict(
    "Identity",
    {"key": NotRequired[str | None], "kind": NotRequired[str], "class": str, "config": Any},
)
"""A model: what loads it, its kind in the study, its import path, and what built it."""


class StoredRule(TypedDict, total=False):
    """How scores become decisions. Each task has some of these."""

    cut: float
    calibrator: Any
    units: dict[str, float]


class Manifest(StoredRule):
    """`run.json`."""

    format_version: int
    model: Identity
    task: str
    seed: int
    classes: tuple[str, ...]
    preprocessor: Any
    witness: Any
    versions: Mapping[str, str]


class SignedRanks(TypedDict):
    """Wilcoxon's test of a hybrid against its control, on their means over the datasets."""

    datasets: list[str]
    models: list[str]
    n_datasets: int
    n_pairs: int
    wilcoxon_statistic: float
    wilcoxon_p: float
    wilcoxon_min_p: float
    rank_biserial: float


class CrossDataset(TypedDict):
    """`cross_dataset.json`. A test that too few datasets or models allow is None."""

    hybrids: dict[str, SignedRanks | None]
    friedman: Row | None
    answers: NotRequired[list[Row]]


class RecordedFold(TypedDict):
    dataset: str
    fold: int
    seeds: dict[str, int]
    indices: dict[str, list[int]]


class Record(TypedDict):
    """`record.json`: all that a referee needs to check a study, or to run it again."""

    format_version: int
    study: dict[str, Any]
    datasets: Mapping[str, Profile]
    fingerprints: dict[str, str | None]
    files: Mapping[str, str]
    models: dict[str, dict[str, Identity]]
    versions: dict[str, str]
    platform: str
    devices: dict[str, str | None]
    summary: list[Row]
    comparisons: list[Row]
    cross_dataset: CrossDataset
    metrics: list[Row]
    folds: list[RecordedFold]
    stream_runs: NotRequired[list[Row]]
    stream_curves: NotRequired[list[Row]]
    stream_comparisons: NotRequired[list[Row]]
