"""What a study will do and what it can show, before anything is trained."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from qverdict.compare.console import text_table
from qverdict.compare.wording import threshold_caution
from qverdict.config.settings import Study
from qverdict.splits.splitters import Split, Splitter
from qverdict.stats import smallest_wilcoxon_p


def plan_dataset(splitter: Splitter, profile: Mapping[str, Any], study: Study) -> dict[str, Any]:
    splits = [
        splitter.split(fold) for fold in range(study.n_splits * study.repeats(len(splitter.labels)))
    ]
    row: dict[str, Any] = {"dataset": splitter.name, "n_folds": len(splits)}
    row |= {key: profile[key] for key in ("n_samples", "n_features", "n_positives", "n_duplicates")}
    for part in Split._fields:
        positives = [int(splitter.labels[getattr(split, part)].sum()) for split in splits]
        row |= {f"{part}_positives_min": min(positives), f"{part}_positives_max": max(positives)}
    return row | {"wilcoxon_min_p": smallest_wilcoxon_p(study.n_splits)}


def plan_text(rows: Sequence[Mapping[str, Any]], jobs: Counter[str], study: Study) -> str:
    """`rows` has one per dataset and model."""
    datasets = list({row["dataset"]: row for row in rows}.values())
    sizes = text_table(
        [
            "dataset",
            "rows",
            "features",
            "duplicates",
            "positives",
            "in train",
            "validation",
            "test",
        ],
        [
            (
                *(
                    d[key]
                    for key in ("dataset", "n_samples", "n_features", "n_duplicates", "n_positives")
                ),
                *(_span(d, part) for part in Split._fields),
            )
            for d in datasets
        ],
    )
    keys = ("dataset", "model", "architecture", "n_parameters", "n_live_parameters")
    headings = ["dataset", "model", "architecture", "parameters", "live"]
    models = text_table(headings, [[row[key] for key in keys] for row in rows], 3)
    notes = [*_reach(len(datasets), study)] if datasets else []
    for d in datasets:
        notes += threshold_caution(d["dataset"], d["validation_positives_min"])
    steps = ", ".join(f"{count:,} {step}" for step, count in jobs.most_common())
    notes.append(f"{jobs.total():,} jobs: {steps}.")
    return "\n\n".join([*([sizes, models] if rows else []), "\n".join(notes)]) + "\n"


def _span(row: Mapping[str, Any], part: str) -> str:
    low, high = row[f"{part}_positives_min"], row[f"{part}_positives_max"]
    return str(low) if low == high else f"{low}-{high}"


def _reach(n_datasets: int, study: Study) -> list[str]:
    within = smallest_wilcoxon_p(study.n_splits)
    text = f"The smallest Wilcoxon p that {study.n_splits} folds can reach is {within:.3g}"
    if n_datasets == 1:
        return [f"{text}."]
    return [
        f"{text} ({min(1, within * n_datasets):.3g} after Holm); across {n_datasets} datasets, "
        f"{smallest_wilcoxon_p(n_datasets):.3g}."
    ]
