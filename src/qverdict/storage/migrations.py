"""What earlier releases stored, as this one would have written it."""

from typing import Any

from qverdict.storage.files import PathLike, check_format
from qverdict.storage.records import Manifest, Record

_NETWORKS = {"serial": "serial", "parallel": "parallel", "mlp": "control"}


def upgraded_run(manifest: Any, path: PathLike) -> Manifest:
    """The content of a `run.json` of any format."""
    if check_format(manifest, path)["format_version"] > 1:
        return manifest
    model = manifest["model"]
    config = model["config"] | ({"protocol": "published"} if model["key"] in _NETWORKS else {})
    model = model | {"kind": _NETWORKS.get(model["key"], model["key"]), "config": config}
    return manifest | {"model": model, "task": "binary", "witness": None, "versions": {}}


def upgraded_record(record: Any, path: PathLike) -> Record:
    """The content of a `record.json` of any format. Format 1 knew only the published protocol."""
    if check_format(record, path)["format_version"] > 1:
        return record
    return record | {"study": {"protocol": "published"} | record["study"]}


def upgraded_predictions(table: Any) -> Any:
    """The Arrow table of a `predictions.parquet` of any format. Format 1 had no conditions."""
    if "condition" in table.column_names or not len(table):
        return table
    rows = len(table)
    return table.append_column("condition", [["clean"] * rows]).append_column(
        "level", [[0.0] * rows]
    )
