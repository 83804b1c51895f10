"""What a study will do and what it can show, before anything is trained."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qverdict.arrays import Ints
from qverdict.compare.advice import POWER, detectable, expected_error
from qverdict.compare.comparisons import has_corrected_t
from qverdict.compare.console import text_table
from qverdict.compare.wording import threshold_caution
from qverdict.config.settings import Study
from qverdict.splits.splitters import Split, Splitter
from qverdict.stats import smallest_wilcoxon_p

_SIZES = {
    "dataset": "dataset",
    "rows": "n_samples",
    "features": "n_features",
    "duplicates": "n_duplicates",
    "positives": "n_positives",
}


def plan_dataset(splitter: Splitter, profile: Mapping[str, Any], study: Study) -> dict[str, Any]:
    """Of several classes the rarest counts as positive; a regression has no positives."""
    labels, n_splits = splitter.labels, splitter.n_splits
    n_repeats, sizes = study.repeats(len(labels)), np.bincount(labels)
    splits = [splitter.split(fold) for fold in range(n_splits * n_repeats)]
    positive = {1: None, 2: 1}.get(len(sizes), sizes.argmin())

    def positives(rows: Ints | slice) -> int | None:
        return None if positive is None else int((labels[rows] == positive).sum())

    row: dict[str, Any] = {"dataset": splitter.name, "n_folds": len(splits)}
    row |= {key: profile[key] for key in ("n_samples", "n_features")}
    row |= {"n_positives": positives(slice(None)), "n_duplicates": profile["n_duplicates"]}
    for part in Split._fields:
        counts: Any = {positives(getattr(split, part)) for split in splits}
        row |= {f"{part}_positives_min": min(counts), f"{part}_positives_max": max(counts)}

    tested = np.concatenate([split.test for split in splits[:n_splits]])
    units = np.unique((splitter.groups * len(sizes) + labels)[tested])
    metric = study.metric_for(profile.get("task", "binary"))
    error = expected_error(metric, np.bincount(units % len(sizes)), n_repeats, n_splits)
    if study.protocol == "published" and has_corrected_t(study, splitter.name):
        error = math.nan
    n_tests = len(study.datasets) * max(map(len, study.families), default=1)
    return row | {
        "wilcoxon_min_p": smallest_wilcoxon_p(n_splits),
        "expected_standard_error": error,
        "detectable_difference": detectable(error, study.alpha / n_tests),
    }


def plan_text(rows: Sequence[Mapping[str, Any]], jobs: Counter[str], study: Study) -> str:
    """`rows` has one per dataset and model."""
    datasets = list({row["dataset"]: row for row in rows}.values())
    sizes = text_table(
        [*_SIZES, "in train", "validation", "test", "detectable"],
        [
            (
                *(d[key] for key in _SIZES.values()),
                *(_span(d, part) for part in Split._fields),
                None if math.isnan(gap := d["detectable_difference"]) else f"{gap:.2g}",
            )
            for d in datasets
        ],
    )
    keys = ("dataset", "model", "architecture", "n_parameters", "n_live_parameters")
    headings = ["dataset", "model", "architecture", "parameters", "live"]
    models = text_table(headings, [[row[key] for key in keys] for row in rows], 3)
    notes = [*_detectable(datasets, study), *_reach(len(datasets), study)] if datasets else []
    for d in datasets:
        if (fewest := d["validation_positives_min"]) is not None:
            notes += threshold_caution(d["dataset"], fewest)
    steps = ", ".join(f"{count:,} {step}" for step, count in jobs.most_common())
    notes.append(f"{jobs.total():,} jobs: {steps}.")
    return "\n\n".join([*([sizes, models] if rows else []), "\n".join(notes)]) + "\n"


def _span(row: Mapping[str, Any], part: str) -> str | None:
    low, high = row[f"{part}_positives_min"], row[f"{part}_positives_max"]
    return None if low is None else str(low) if low == high else f"{low}-{high}"


def _detectable(datasets: Sequence[Mapping[str, Any]], study: Study) -> list[str]:
    gaps = {d["dataset"]: d["detectable_difference"] for d in datasets}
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
