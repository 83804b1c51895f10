"""Results on disk: the JSON tree and the table of runs."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from qverdict.errors import InputError
from qverdict.storage.files import PathLike, check_format, read_json, write_json, write_table
from qverdict.storage.layout import FORMAT_VERSION
from qverdict.stream.results import PRIMARY, RunResult, aggregate, grouped

# What some file system refuses or hides, what would clash with the tree's own files, and `~`,
# which is kept for marking the names that had to change.
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|~]|^\.|[. ]$|\.(?=json$)|^$', re.IGNORECASE)
_LONGEST = 200  # bytes of a name; file systems take 255


def write_runs(results: Iterable[RunResult], path: PathLike) -> None:
    """A CSV with a row per run."""
    rows = [run.as_dict() for run in results]
    columns = dict.fromkeys(
        name for row in rows or [RunResult("", "", "").as_dict()] for name in row
    )
    write_table(pd.DataFrame(rows, columns=list(columns)).astype({"seed": "Int64"}), path)


def write_tree(results: Sequence[RunResult], folder: PathLike) -> None:
    """Replace what `folder` holds for these models on these streams, and leave the rest."""
    datasets = _file_names(run.dataset_name for run in results)
    frameworks = _file_names(run.framework_name for run in results)
    for (task, dataset, framework), runs in grouped(results).items():
        _write_model(runs, Path(folder, task, datasets[dataset], frameworks[framework]))
    for task in {run.task for run in results}:
        rows = [run.as_dict() for run in results if run.task == task]
        write_json(rows, Path(folder, task, "summary.json"))


def read_tree(folder: PathLike, task: str) -> list[RunResult]:
    """Every run of `task` in a tree that `write_tree` made."""
    root = Path(folder, task)
    if not (files := _run_files(root)):
        raise InputError(f"{root} holds no results. Give the folder that was passed to to_json.")
    return [read_run(path) for path in files]


def clear_tree(folder: PathLike) -> None:
    """Remove what `write_tree` wrote, and nothing else that lies among it."""
    for root in (Path(folder, task) for task in PRIMARY):
        for path in _run_files(root):
            with suppress(InputError):
                read_run(path)
                path.unlink()
        for path in [*root.glob("summary.json"), *root.glob("*/*/aggregate.json")]:
            path.unlink()
        for path in [*root.glob("*/*"), *root.glob("*"), root]:
            with suppress(OSError):  # not an empty folder
                path.rmdir()


def run_record(run: RunResult) -> dict[str, Any]:
    """All of a run, under the keys that the other files use."""
    record = dict(vars(run))
    names = {"framework": record.pop("framework_name"), "dataset": record.pop("dataset_name")}
    if run.predictions is not None:
        record["predictions"] = [_label(guess) for guess in run.predictions]
    return {"format_version": FORMAT_VERSION} | names | record


def read_run(path: PathLike) -> RunResult:
    try:
        record = read_json(path)
        check_format({"format_version": record.pop("format_version")}, path)
        run = RunResult(record.pop("framework"), record.pop("dataset"), **record)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not the result of a run. Move it elsewhere.") from error
    run.metrics = {name: _number(value) for name, value in run.metrics.items()}
    run.windowed_metrics = {
        name: list(map(_number, series)) for name, series in run.windowed_metrics.items()
    }
    return run


def _run_files(root: Path) -> list[Path]:
    files = [*root.glob("*/[!.]*.json"), *root.glob("*/*/run_*.json")]
    return sorted(files, key=lambda path: (path.parent, len(path.name), path.name))


def _write_model(runs: Sequence[RunResult], place: Path) -> None:
    single = place.with_name(f"{place.name}.json")
    if len(runs) == 1:
        files = {single: run_record(runs[0])}
    else:
        # By position: runs made apart and then merged may all have `run_id` 0.
        files = {place / f"run_{i:02d}.json": run_record(run) for i, run in enumerate(runs)}
        files[place / "aggregate.json"] = aggregate(runs)
    for path, record in files.items():
        write_json(record, path)
    for stale in {single, place / "aggregate.json", *place.glob("run_*.json")} - files.keys():
        stale.unlink(missing_ok=True)
    if place.is_dir() and not any(place.iterdir()):
        place.rmdir()


def _file_names(names: Iterable[str]) -> dict[str, str]:
    """A file name of its own for each name, also where the file system ignores case."""
    distinct = set(names)
    spellings = Counter(name.casefold() for name in distinct)
    files = {}
    for name in distinct:
        safe = _UNSAFE.sub("_", name).encode()[:_LONGEST].decode(errors="ignore")
        if safe != name or spellings[name.casefold()] > 1:
            safe += "~" + hashlib.sha256(name.encode()).hexdigest()[:8]
        files[name] = safe
    return files


def _label(guess: Any) -> Any:
    fits = guess is None or isinstance(guess, str | int | float) or hasattr(guess, "tolist")
    return guess if fits else str(guess)


def _number(value: float | None) -> float:
    return math.nan if value is None else value
