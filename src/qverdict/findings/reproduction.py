"""Reproducing a study: is the data still the record's, and did the numbers come back?"""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from qverdict.config.settings import Study
from qverdict.errors import InputError
from qverdict.storage.files import PathLike, check_format, file_digest, plain, read_json, read_table
from qverdict.storage.layout import TABLES, Layout
from qverdict.storage.migrations import upgraded_record
from qverdict.storage.records import Record, Row
from qverdict.usercode import Reference

# Each table, and the columns that name a row of it. Causes come before effects.
_PAIR = ("dataset", "model", "against")
_TABLES = {
    "folds": ("dataset", "fold"),
    "metrics": ("dataset", "fold", "model", "seed_index"),
    "summary": ("dataset", "model"),
    "comparisons": _PAIR,
    "sweep": ("dataset", "model"),
    **dict.fromkeys(["curves", "confusion", "residuals"], ("dataset", "model")),
    "noise": ("dataset", "model", "noise_level"),
    "noise_summary": ("dataset", "model"),
    "shots": ("dataset", "model", "shots"),
    "noise_models": (*_PAIR, "noise_model"),
    "learning_curves": (*_PAIR, "train_size"),
    "shifts": ("dataset", "model", "kind", "strength"),
    "constraints": ("dataset", "model", "constraint"),
    "cost": ("dataset", "model"),
    "calibration": ("dataset", "model", "method"),
    "calibration_differences": (*_PAIR, "method"),
    "reliability": ("dataset", "model", "method"),
    "diagnostics": ("dataset", "model", "diagnostic", "n_qubits"),
    "stream_runs": ("dataset", "framework", "seed"),
    "stream_curves": ("dataset", "model"),
    "stream_comparisons": _PAIR,
}
_PARTS = (
    *list(_TABLES)[:4],
    "study",
    "datasets",
    "fingerprints",
    "files",
    "versions",
    "cross_dataset",
)
# These describe the machine and its folders, or put numbers into words, and are no results.
_INCIDENTAL = re.compile(r".*(seconds|time).*|device|log|architecture|error|meaning")
_ABSENT = "absent"
_MOST_SHOWN = 5


class Difference(NamedTuple):
    part: str
    """The key of the record that it lies under."""
    place: str
    original: Any
    rerun: Any

    @property
    def gap(self) -> float:
        numbers = all(isinstance(value, int | float) for value in (self.original, self.rerun))
        return abs(self.original - self.rerun) if numbers else math.inf

    def __str__(self) -> str:
        if isinstance(self.original, list) or isinstance(self.rerun, list):
            return f"{self.place}: not the same"
        return f"{self.place}: was {self.original}, now {self.rerun}"


@dataclass(frozen=True)
class Reproduction:
    """What comparing two records found. Printing it gives the account in words."""

    n_runs: int
    """Trained runs in the original."""
    differences: list[Difference]
    """Results that differ by more than the tolerance."""
    changes: list[Difference]
    """Versions, platform, devices and settings that differ. They explain, and fail nothing."""
    largest_gap: float
    tables: Sequence[str] = ()
    """Those that both sides had, and so were compared."""
    unchecked: Sequence[str] = ()
    """Tables whose file lay beside only one of the records."""

    @property
    def reproduced(self) -> bool:
        return self.n_runs > 0 and not self.differences

    def __str__(self) -> str:
        lines = self._account()
        if self.unchecked:
            lines.append(f"Not compared, as only one side has them: {', '.join(self.unchecked)}.")
        if self.changes:
            lines += ["What changed between the two:", *(f"  {each}" for each in self.changes)]
        else:
            lines.append("Versions, platform, devices and settings are the same.")
        return "\n".join(lines)

    def _account(self) -> list[str]:
        if not self.n_runs:
            return ["Not reproduced: the original holds no finished run to compare."]
        if self.reproduced:
            how = f"to within {self.largest_gap:.1g}" if self.largest_gap else "exactly"
            what = f"the {len(self.tables)} tables of {self.n_runs:,} runs"
            return [f"Reproduced: {what} came back {how}."]
        lines = ["Not reproduced."]
        for part in dict.fromkeys(each.part for each in self.differences):
            found = [each for each in self.differences if each.part == part]
            lines.append(f"Differences in {part} ({len(found):,}, largest first):")
            found.sort(key=lambda each: -each.gap)
            lines += [f"  {each}" for each in found[:_MOST_SHOWN]]
        if not any(_alters_a_verdict(each) for each in self.differences):
            lines.append("Every verdict is the same.")
        return lines


def read_record(path: PathLike) -> Record:
    """The record in this file, or in this folder of results."""
    file = Layout(path).record if Path(path).is_dir() else path
    try:
        record = read_json(file)
    except OSError as error:
        raise InputError(f"{file}: cannot be read ({error.strerror}). Check the path.") from None
    except ValueError:
        record = None
    if isinstance(record, dict) and "format_version" in record:
        check_format(record, file)
    if not isinstance(record, dict) or not record.keys() >= set(_PARTS):
        raise InputError(f"{file} is not a whole record. Give the record.json that a study wrote.")
    return upgraded_record(record, file)


def compare_records(
    original: Record | PathLike, rerun: Record | PathLike, tolerance: float = 1e-9
) -> Reproduction:
    """Compare two records, and the tables that lie beside them. Timings are left out.

    Parameters
    ----------
    original, rerun
        Each a `record.json`, its folder, or its content; of a study or of `run_benchmark`.
    tolerance
        The largest gap at which two numbers agree.
    """
    old, new = map(_with_tables, (original, rerun))
    tables = [part for part in _TABLES if part in old and part in new and (old[part] or new[part])]
    found = [
        difference
        for part in ("fingerprints", *tables, "cross_dataset")
        for difference in _part_differences(part, old[part], new[part])
    ]
    changes = [
        difference
        for part in ("versions", "platform", "devices", "study")
        for difference in _differences(
            part, [part], old.get(part), _as_then(new.get(part), old.get(part))
        )
        # `run_benchmark` has fewer settings than a study, and names its loss in another way.
        if part != "study" or _has_sources(old) == _has_sources(new)
    ]
    return Reproduction(
        n_runs=len(old["metrics"]) + len(old.get("stream_runs", ())),
        differences=[each for each in found if not each.gap <= tolerance],
        changes=changes,
        largest_gap=max((each.gap for each in found), default=0.0),
        tables=tables,
        unchecked=[part for part in _TABLES if (part in old) != (part in new)],
    )


def checked_study(record: Record, files: Sequence[str] = ()) -> dict[str, Any]:
    """The record's study, once its data is found unchanged. `files` are those that have moved."""
    if not _has_sources(record):
        raise InputError(
            "This record was written by run_benchmark or run_study, from arrays that a record "
            "cannot hold. Make the same call again, save that record too, and compare the two: "
            "qverdict compare first.json second.json"
        )
    now = {path: path for path in record["files"]} | _new_places(record["files"], files)
    for path in now.values():
        if not Path(path).expanduser().is_file():
            raise InputError(
                f"The record needs {path}, which is not there. Run from the folder that the study "
                "ran in, or say where the file is with --file."
            )
    settings = _relocated(record["study"], now)
    study = Study.checked(settings)
    tables = {name: s for name, s in study.datasets.items() if record["fingerprints"].get(name)}
    # A table may have been saved anew, so its values count. Of other files, the bytes do.
    by_value = {file for source in tables.values() for file in (source.path, source.test)}
    for path, digest in record["files"].items():
        if now[path] not in by_value and file_digest(now[path]) != digest:
            raise InputError(f"{now[path]} has changed since the record. Restore the original.")
    for name, source in tables.items():
        _check_table(name, source.model_dump(mode="json"), record)
    return settings


def _with_tables(given: Record | PathLike) -> Any:
    """The record, with any tables that lie beside it as further parts."""
    if not isinstance(given, str | os.PathLike):
        return given
    record, path = read_record(given), Path(given)
    if not (path.is_dir() or path.name == Path(Layout(".").record).name) or not _has_sources(
        record
    ):
        return record
    layout = Layout(path if path.is_dir() else path.parent)
    files = {name: Path(getattr(layout, name)) for name in TABLES if name not in record}
    tables = {name: read_table(file) for name, file in files.items() if file.is_file()}
    return {**record, **{name: plain(each.to_dict("records")) for name, each in tables.items()}}


def _as_then(now: Any, then: Any) -> Any:
    """`now` without the keys that a later release added, which `then` cannot contradict."""
    if not (isinstance(now, Mapping) and isinstance(then, Mapping)):
        return now
    return {key: _as_then(now[key], then[key]) for key in now if key in then}


def _has_sources(record: Record) -> bool:
    sources = record["study"].get("datasets")
    return sources is not None and not any(source.get("arrays") for source in sources.values())


def _new_places(digests: Mapping[str, str], files: Sequence[str]) -> dict[str, str]:
    """Which recorded file each of `files` is: the one with its bytes, or else with its name."""
    places: dict[str, str] = {}
    for file in files:
        digest = file_digest(file)
        same = [path for path in digests if digests[path] == digest]
        same = same or [path for path in digests if Path(path).name == Path(file).name]
        if not same:
            raise InputError(
                f"--file: {file} has neither the bytes nor the name of a file in the record "
                f"({', '.join(digests) or 'it names none'})."
            )
        places |= dict.fromkeys(same, file)
    return places


def _relocated(settings: Mapping[str, Any], now: Mapping[str, str]) -> dict[str, Any]:
    moved = dict(settings)
    for key, value in settings.items():
        if isinstance(value, Mapping):
            moved[key] = _relocated(value, now)
        elif key in ("path", "test") and isinstance(value, str):
            moved[key] = now.get(value, value)
        elif key in ("circuit", "model") and isinstance(value, str):
            file, name = Reference.parse(value)
            moved[key] = str(Reference(now[file], name)) if file in now else value
    return moved


def _check_table(name: str, source: dict[str, Any], record: Record) -> None:
    from qverdict.data import load_dataset  # Comparing records needs no reader.

    was, now = record["datasets"][name], load_dataset(name, **source).profile
    counts = [
        f"{key} was {was[key]}, now {now[key]}"
        for key in ("n_samples", "n_features", "n_positives", "n_groups")
        if was[key] != now[key]
    ]
    if counts or now["sha256"] != record["fingerprints"][name]:
        raise InputError(
            f"{name}: {now['source']} does not match the record's fingerprint "
            f"({'; '.join(counts) or 'the counts agree, so values or their order differ'}). "
            "Restore the original data; nothing was trained."
        )


def _part_differences(part: str, old: Any, new: Any) -> Iterator[Difference]:
    if part not in _TABLES:
        yield from _differences(part, [], old, _as_then(new, old))
        return
    old, new = (_by_name(rows, _TABLES[part]) for rows in (old, new))
    for name in old | new:
        if name in old and name in new:
            kept = {k: value for k, value in old[name].items() if not _INCIDENTAL.fullmatch(k)}
            if new[name].get("caution") and "caution" not in kept:
                kept.pop("verdict", None)  # Format 1 gave verdicts on models that had not trained.
            again = {key: new[name].get(key, _ABSENT) for key in kept}
            yield from _differences(part, [name], kept, again)
        else:
            yield Difference(part, name, *("present" if name in r else _ABSENT for r in (old, new)))


def _by_name(rows: Sequence[Row], keys: Sequence[str]) -> dict[str, Row]:
    """The points of a curve share their keys, and are told apart by their order."""
    named, seen = {}, Counter[str]()
    for row in rows:
        name = ", ".join(
            str(row[k]) if k in ("dataset", "model") else f"{k} {row[k]}" for k in keys
        )
        named[f"{name}, point {seen[name]}" if seen[name] else name] = row
        seen[name] += 1
    return named


def _differences(part: str, place: list[str], old: Any, new: Any) -> Iterator[Difference]:
    if old == new:
        return
    if _scores(old) and _scores(new) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            inner = [*place, str(key)]
            yield from _differences(part, inner, old.get(key, _ABSENT), new.get(key, _ABSENT))
    else:
        shown = ("present" if isinstance(value, Mapping) else value for value in (old, new))
        yield Difference(part, ", ".join(place), *shown)


def _scores(value: Any) -> bool:
    """Lists of scores are compared item by item, and lists of row numbers as a whole."""
    return isinstance(value, list) and not all(isinstance(item, int) for item in value)


def _alters_a_verdict(difference: Difference) -> bool:
    """One that changed, or that came or went with its row."""
    judged = difference.part.endswith("comparisons") and _ABSENT in difference[2:]
    return judged or difference.place.endswith(("verdict", "answer"))
