"""What a study will do and what it can show, before anything is trained."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qverdict.arrays import Ints
from qverdict.compare.advice import POWER, detectable, expected_error
from qverdict.compare.comparisons import has_corrected_t
from qverdict.compare.console import text_table
from qverdict.compare.wording import threshold_caution
from qverdict.config.settings import Study
from qverdict.data.dataset import Profile
from qverdict.learners import Description
from qverdict.splits.splitters import Splitter
from qverdict.stats import smallest_wilcoxon_p


class TablePlan(NamedTuple):
    """A dataset's columns of `plan.csv`. Positives are counted in each part of each fold."""

    dataset: str
    n_folds: int
    n_samples: int
    n_features: int
    n_positives: int | None
    n_duplicates: int
    train_positives_min: int | None
    train_positives_max: int | None
    validation_positives_min: int | None
    validation_positives_max: int | None
    test_positives_min: int | None
    test_positives_max: int | None
    wilcoxon_min_p: float
    expected_standard_error: float
    detectable_difference: float


def plan_dataset(splitter: Splitter, profile: Profile, study: Study) -> TablePlan:
    """Of several classes the rarest counts as positive; a regression has no positives."""
    labels, n_splits = splitter.labels, splitter.n_splits
    n_repeats, sizes = study.repeats(len(labels)), np.bincount(labels)
    splits = [splitter.split(fold) for fold in range(n_splits * n_repeats)]
    positive = {1: None, 2: 1}.get(len(sizes), sizes.argmin())

    def positives(rows: Ints | slice) -> int | None:
        return None if positive is None else int((labels[rows] == positive).sum())

    def ends(parts: Iterable[Ints]) -> tuple[int | None, int | None]:
        counts: Any = set(map(positives, parts))
        return min(counts), max(counts)

    train, validation, test = map(ends, zip(*splits, strict=True))
    tested = np.concatenate([split.test for split in splits[:n_splits]])
    units = np.unique((splitter.groups * len(sizes) + labels)[tested])
    metric = study.metric_for(profile.get("task", "binary"))
    error = expected_error(metric, np.bincount(units % len(sizes)), n_repeats, n_splits)
    if study.protocol == "published" and has_corrected_t(study, splitter.name):
        error = math.nan
    n_tests = len(study.datasets) * max(map(len, study.families), default=1)
    return TablePlan(
        splitter.name,
        len(splits),
        profile["n_samples"],
        profile["n_features"],
        positives(slice(None)),
        profile["n_duplicates"],
        *train,
        *validation,
        *test,
        wilcoxon_min_p=smallest_wilcoxon_p(n_splits),
        expected_standard_error=error,
        detectable_difference=detectable(error, study.alpha / n_tests),
    )


def plan_text(
    plans: Mapping[TablePlan, Mapping[str, Description]], jobs: Counter[str], study: Study
) -> str:
    """`plans` describes each model on each dataset."""
    datasets = list(plans)
    counted = ["rows", "features", "duplicates", "positives", "in train", "validation", "test"]
    sizes = text_table(
        ["dataset", *counted, "detectable"],
        [
            (
                *(d.dataset, d.n_samples, d.n_features, d.n_duplicates, d.n_positives),
                _span(d.train_positives_min, d.train_positives_max),
                _span(d.validation_positives_min, d.validation_positives_max),
                _span(d.test_positives_min, d.test_positives_max),
                None if math.isnan(gap := d.detectable_difference) else f"{gap:.2g}",
            )
            for d in datasets
        ],
    )
    rows = [
        (d.dataset, name, model.architecture, model.n_parameters, model.n_live_parameters)
        for d in datasets
        for name, model in plans[d].items()
    ]
    models = text_table(["dataset", "model", "architecture", "parameters", "live"], rows, 3)
    notes = [*_detectable(datasets, study), *_reach(len(datasets), study)] if datasets else []
    for d in datasets:
        if (fewest := d.validation_positives_min) is not None:
            notes += threshold_caution(d.dataset, fewest)
    steps = ", ".join(f"{count:,} {step}" for step, count in jobs.most_common())
    notes.append(f"{jobs.total():,} jobs: {steps}.")
    return "\n\n".join([*([sizes, models] if rows else []), "\n".join(notes)]) + "\n"


def _span(low: int | None, high: int | None) -> str | None:
    return None if low is None else str(low) if low == high else f"{low}-{high}"


def _detectable(datasets: Sequence[TablePlan], study: Study) -> list[str]:
    gaps = {d.dataset: d.detectable_difference for d in datasets}
    if all(map(math.isnan, gaps.values())):
        return []
    margin = study.equivalence_margin
    text = (
        "A model that leads its control by the detectable difference is found in about "
        f"{POWER:.0%} of studies.\nThat is a rough guide: easy tables need less, and unlike "
        "models more."
    )
    if coarse := [name for name, gap in gaps.items() if gap > margin]:
        text += f"\nA lead of {margin:g} may be missed on {', '.join(coarse)}."
    return [text]


def _reach(n_datasets: int, study: Study) -> list[str]:
    within = smallest_wilcoxon_p(study.n_splits)
    text = f"The smallest Wilcoxon p that {study.n_splits} folds can reach is {within:.3g}"
    if n_datasets == 1:
        return [f"{text}."]
    return [
        f"{text} ({min(1, within * n_datasets):.3g} after Holm); across {n_datasets} datasets, "
        f"{smallest_wilcoxon_p(n_datasets):.3g}."
    ]
