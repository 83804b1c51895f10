"""`run_study`: a whole study from Python."""

import sys
from collections.abc import Mapping
from typing import Any

from qverdict.config.files import read_study
from qverdict.config.settings import Study
from qverdict.data import Dataset, load_arrays, load_dataset
from qverdict.errors import InputError
from qverdict.pipeline.memory import key_of, run_in_memory
from qverdict.pipeline.results import Results
from qverdict.pipeline.work.checks import check_study
from qverdict.storage.files import PathLike

Arrays = Mapping[str, tuple[Any, Any]]


def run_study(
    study: PathLike | Mapping[str, Any] | None = None,
    datasets: Arrays | None = None,
    *,
    n_jobs: int = 1,
    progress: bool = True,
) -> Results:
    """Run a study in memory, with the numbers that the workflow gives. It writes no file.

    Parameters
    ----------
    study
        A YAML file's path, or the same settings as a dict, in which a `circuit` may be the
        function itself.
    datasets
        Names to `(X, y)`, beside the study's own datasets. An entry of the same name in the study
        may hold their `group`, `drop` and other settings.
    n_jobs
        Processes that share the folds; -1 is one for each core.
    progress
        Whether to show progress, and notes on what reading left out.

    Examples
    --------
    >>> results = run_study({"n_splits": 10}, {"mine": (X, y)})
    >>> results.comparisons
    """
    given = (
        dict(study or {}) if study is None or isinstance(study, Mapping) else read_study(str(study))
    )
    arrays = {} if datasets is None else checked_arrays(datasets)
    named = given.get("datasets") or {}
    if isinstance(named, Mapping):  # The study's own check refuses any other shape.
        own = {name: named.get(name) or {} for name in arrays}
        named = {**named} | {
            name: {**each, "arrays": True}
            for name, each in own.items()
            if isinstance(each, Mapping)
        }
    checked = Study.checked(given | {"datasets": named})
    if checked.streams:  # A workflow job writes these lines to its log.
        quiet = checked.streams.model_copy(update={"verbose": False})
        checked = checked.model_copy(update={"streams": quiet})
    tables = {name: _load(name, checked, arrays) for name in checked.datasets}
    notes = check_study(checked, tables.__getitem__)
    if progress and notes:
        print(*notes, sep="\n", file=sys.stderr)
    targets = ["summary", *(["sweeps", "collect", "final"] if tables else [])]
    memory = run_in_memory(
        checked, tables, targets, discard=["train_rows"], n_jobs=n_jobs, progress=progress
    )
    return Results(checked, memory[key_of("record", {})], memory)


def checked_arrays(datasets: Any) -> dict[str, tuple[Any, Any]]:
    pairs = isinstance(datasets, Mapping) and all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in datasets.values()
    )
    if not (pairs and datasets):
        raise InputError('datasets should map at least one name to (X, y), as in {"mine": (X, y)}.')
    return {str(name): pair for name, pair in datasets.items()}


def _load(name: str, study: Study, arrays: Arrays) -> Dataset:
    source = study.datasets[name]
    if name not in arrays:
        return load_dataset(name, **source.model_dump())
    return load_arrays(
        name, *arrays[name], **source.model_dump(exclude={"arrays"}, exclude_defaults=True)
    )
