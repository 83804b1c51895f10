"""The record: all that a referee needs to check a study, or to run it again."""

import hashlib
import platform
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from qverdict.compare.scores import Scores
from qverdict.pipeline.jobs import Place
from qverdict.pipeline.stamps import source_digest
from qverdict.pipeline.steps import STEPS
from qverdict.splits.seeds import Seeds
from qverdict.splits.splitters import Split
from qverdict.storage.files import plain
from qverdict.storage.layout import FORMAT_VERSION
from qverdict.storage.records import CrossDataset, Identity, Manifest, Record, Row
from qverdict.storage.versions import installed


def build_record(
    scores: Scores,
    *,
    folds: Mapping[Place, tuple[Split, Seeds]],
    manifests: Mapping[Place, Manifest],
    summary: list[Row],
    comparisons: list[Row],
    cross_dataset: CrossDataset,
    files: Mapping[str, str],
    streams: Mapping[str, pd.DataFrame | None],
) -> Record:
    """`manifests` are those of each model's first run, and `files` the user's, by SHA-256."""
    models: dict[str, dict[str, Identity]] = {}
    for place, manifest in manifests.items():
        model = manifest["model"]
        identity: Identity = {"class": model["class"], "config": model["config"]}
        models.setdefault(place.dataset, {})[place.model] = identity
    record: Record = {
        "format_version": FORMAT_VERSION,
        "study": scores.study.model_dump(mode="json", exclude={"output_dir"}),
        "datasets": scores.profiles,
        "fingerprints": {name: facts.get("sha256") for name, facts in scores.profiles.items()},
        "files": files,
        "models": models,
        "versions": _versions(scores, manifests),
        "platform": f"{platform.system()} {platform.machine()}",
        "devices": {row["model"]: row["device"] for row in summary if row["status"] == "ok"},
        "summary": summary,
        "comparisons": comparisons,
        "cross_dataset": cross_dataset,
        "metrics": _records(scores.runs),
        "folds": [
            {
                "dataset": at.dataset,
                "fold": at.fold,
                "seeds": asdict(seeds),
                "indices": split._asdict(),
            }
            for at, (split, seeds) in folds.items()
        ],
    }
    tables = {name: _records(table) for name, table in streams.items() if table is not None}
    return plain({**record, **tables})


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _versions(scores: Scores, manifests: Mapping[Place, Manifest]) -> dict[str, str]:
    """With a hash of the code behind the scores, which a checkout changes under one version."""
    study = scores.study
    names = ["dataset", "split", "train"] * bool(study.datasets) + ["stream"] * bool(study.streams)
    sources = dict.fromkeys(source for name in names for source in STEPS[name].sources)
    code = hashlib.sha256("".join(map(source_digest, sources)).encode()).hexdigest()
    versions = installed("snakemake", *(lib for name in names for lib in STEPS[name].libraries))
    for manifest in manifests.values():
        versions |= manifest["versions"]
    return versions | {"qverdict_source": code[:12]}
