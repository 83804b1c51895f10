"""Results on disk. A file is replaced or removed only if its content and place show it is ours."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from qverdict.errors import InputError
from qverdict.storage.files import PathLike, check_format, read_json, write_json, write_table
from qverdict.storage.layout import FORMAT_VERSION
from qverdict.stream.results import PRIMARY, RunResult, aggregate, grouped, run_table

# What some file system refuses or hides, what would clash with the tree's own files, and `~`,
# which is kept for marking the names that had to change.
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|~]|^\.|[. ]$|\.(?=json$)|^$', re.IGNORECASE)
_LONGEST = 200  # bytes of a name; file systems take 255
_RUNS_HEADER = b"framework,dataset,seed,n_samples,"


def write_run(run: RunResult, path: PathLike) -> None:
    write_json(_record(run), path, indent=None)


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
    for series in (*run.windowed_metrics.values(), *run.jackknife.values()):
        series[:] = map(_number, series)
    return run


def write_runs(results: Iterable[RunResult], path: PathLike) -> None:
    """A CSV with a row per run."""
    if (target := Path(path).expanduser()).is_file():
        with target.open("rb") as file:
            if file.read(len(_RUNS_HEADER)) not in (_RUNS_HEADER, b""):
                raise _in_the_way(target)
    write_table(run_table(results), path)


def write_tree(results: Sequence[RunResult], folder: PathLike) -> None:
    """Replace what `folder` holds for these models on these streams, and leave the rest."""
    root = Path(folder).expanduser()
    datasets = _file_names(run.dataset_name for run in results)
    frameworks = _file_names(run.framework_name for run in results)
    files: dict[Path, object] = {}
    earlier: set[Path] = set()
    for (task, dataset, framework), runs in grouped(results).items():
        place = root / task / datasets[dataset] / frameworks[framework]
        single = place.with_name(f"{place.name}.json")
        earlier |= {single, *place.glob("*.json")}
        if len(runs) == 1:
            files[single] = _record(runs[0])
        else:
            # By position: runs made apart and then merged may all have `run_id` 0.
            files |= {place / f"run_{i:02d}.json": _record(run) for i, run in enumerate(runs)}
            files[place / "aggregate.json"] = asdict(aggregate(runs))
    for task in {run.task for run in results}:
        files[root / task / "summary.json"] = [r.as_dict() for r in results if r.task == task]
    for path in files:
        _check_free(path)
    for path, content in files.items():
        write_json(content, path)
    _remove_ours(earlier - files.keys(), root)


def read_tree(folder: PathLike, task: str) -> list[RunResult]:
    """Every run of `task` in a tree that `write_tree` made."""
    root = Path(folder, task).expanduser()
    files = [*root.glob("*/[!.]*.json"), *root.glob("*/*/run_*.json")]
    if not files:
        raise InputError(f"{root} holds no results. Give the folder that was passed to to_json.")
    files.sort(key=lambda path: (path.parent, len(path.name), path.name))
    return [read_run(path) for path in files]


def clear_tree(folder: PathLike) -> None:
    """Remove what `write_tree` wrote, and nothing else that lies among it."""
    root = Path(folder).expanduser()
    _remove_ours([path for task in PRIMARY for path in root.glob(f"{task}/**/*.json")], root)


def _record(run: RunResult) -> dict[str, object]:
    """All of a run, under the keys that the other files use."""
    record = dict(vars(run))
    names = {"framework": record.pop("framework_name"), "dataset": record.pop("dataset_name")}
    if run.predictions is not None:
        record["predictions"] = [_label(guess) for guess in run.predictions]
    return {"format_version": FORMAT_VERSION} | names | record


def _is_ours(path: Path) -> bool:
    """Whether `write_tree` would put this content here. A user's copy of a run has another name."""
    try:
        content = read_json(path)
        if isinstance(content, list):
            rows, keys = content, RunResult("", "", "").as_dict().keys()
            places = [(row["task"], "summary.json") for row in rows if row.keys() >= keys]
            return not path.is_symlink() and places == [path.parts[-2:]] * max(len(rows), 1)
        task = re.escape(content["task"])
        dataset, model = (
            "|".join(re.escape(_file_name(content[key], clash)) for clash in (False, True))
            for key in ("dataset", "framework")
        )
        ending = r"(/run_\d{2,})?" if "format_version" in content else "/aggregate"
        place = re.search(rf"/{task}/({dataset})/({model}){ending}\.json$", f"/{path.as_posix()}")
        return not path.is_symlink() and bool(place) and "windowed_metrics" in content
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False


def _check_free(path: Path) -> None:
    if (path.exists() or path.is_symlink()) and not _is_ours(path):
        raise _in_the_way(path)
    for parent in filter(Path.is_file, path.parents):
        raise _in_the_way(parent)


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} is not a result of streams, and would be replaced. Move it, or write elsewhere."
    )


def _remove_ours(paths: Iterable[Path], root: Path) -> None:
    for path in filter(_is_ours, paths):
        path.unlink()
        with suppress(OSError):  # stop at the first folder that holds anything else
            for parent in path.relative_to(root).parents[:-1]:
                (root / parent).rmdir()


def _file_names(names: Iterable[str]) -> dict[str, str]:
    """A file name of its own for each name, also where the file system ignores case."""
    distinct = set(names)
    spellings = Counter(name.casefold() for name in distinct)
    return {name: _file_name(name, clash=spellings[name.casefold()] > 1) for name in distinct}


def _file_name(name: str, clash: bool) -> str:
    safe = _UNSAFE.sub("_", name).encode()[:_LONGEST].decode(errors="ignore")
    if safe == name and not clash:
        return name
    return f"{safe}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _label(guess: object) -> object:
    fits = guess is None or isinstance(guess, str | int | float) or hasattr(guess, "tolist")
    return guess if fits else str(guess)


def _number(value: float | None) -> float:
    return math.nan if value is None else value
