"""A job's stamp: what its outputs were made from, and what they held when it ended.

A job is current while all of that is still so, for it and for every job before it. Stamps hold no
times, so touching, moving or copying results changes nothing.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from stat import S_ISREG
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pydantic import BaseModel

from qverdict import usercode
from qverdict.pipeline.steps import STEPS
from qverdict.storage.files import file_digest, write_text
from qverdict.storage.layout import FORMAT_VERSION

if TYPE_CHECKING:
    from qverdict.pipeline.jobs import Job

Value = TypeVar("Value")

_PACKAGE = Path(__file__).parents[1]
_MOST_NAMED = 3
NEW = "it has not run"


class Stamp(NamedTuple):
    """Files are given by their SHA-256, and each setting as JSON."""

    format_version: int
    settings: dict[str, str]
    files: dict[str, str]
    """The user's files that the study names."""
    loaded: dict[str, str | None]
    """Those that the user's code imported or opened."""
    versions: dict[str, str | None]
    source: str
    inputs: str
    """A hash of the stamps of the jobs that made its inputs."""
    outputs: dict[str, str | None]


@dataclass
class Pins:
    """Code, libraries and named files as a run found them, so that all its jobs see one state."""

    sources: dict[str, str] = field(default_factory=dict)
    """A hash of qverdict's code for each step."""
    versions: dict[str, str | None] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    elsewhere: bool = False
    """Whether jobs run on `versions` and no other libraries that we know of."""


class Stamps:
    def __init__(self, pins: Pins | None = None) -> None:
        self.pins = pins or Pins()
        self._settings: dict[int, tuple[Any, str]] = {}
        self.forget()

    def forget(self) -> None:
        """Look at the folder anew."""
        self._reasons: dict[Job, str | None] = {}
        self._hashes: dict[Job, bytes] = {}

    def is_current(self, job: Job) -> bool:
        return self.reason(job) is None

    def reason(self, job: Job) -> str | None:
        """Why the job must run, or None if it need not."""
        if job not in self._reasons:
            self._reasons[job] = next(self._faults(job), None)
        return self._reasons[job]

    def write(self, job: Job, loaded: usercode.Loaded | None = None) -> None:
        """Vouch for the outputs of a job that has just run."""
        files = {
            _portable(path): digest for path, digest in (loaded.files if loaded else {}).items()
        }
        self._write(job, files, list(loaded.distributions) if loaded else [])

    def renew(self, job: Job) -> bool:
        """Take the user's word that the outputs would come out the same. They must all exist."""
        if not all(map(os.path.isfile, job.output_files)):
            return False
        stored = self._stored(job)
        files = {path: content(path) for path in (stored.loaded if stored else ())}
        self._write(job, files, list(stored.versions) if stored else [])
        return True

    def named_files(self, job: Job) -> list[str]:
        scripts = (usercode.Reference.parse(name).file for name in job.code)
        return [*job.files, *filter(None, scripts)]

    def pin_code(self) -> None:
        for step in STEPS.values():
            self._source(step.name)
            for library in step.libraries:
                self.version(library)

    def version(self, library: str) -> str | None:
        if (key := library.lower()) not in self.pins.versions:
            self.pins.versions[key] = None if self.pins.elsewhere else installed_version(library)
        return self.pins.versions[key]

    def digest_of_file(self, path: str) -> str:
        if path not in self.pins.files:
            self.pins.files[path] = file_digest(path)
        return self.pins.files[path]

    def _faults(self, job: Job) -> Iterator[str]:
        """A job's own reasons come first, since they tell the user most."""
        if (stored := self._stored(job)) is None:
            yield "it was made by another release, or cut short" if job.was_stamped() else NEW
            return
        if stored.settings != (settings := self._texts(job)):
            yield _changed_settings(stored.settings, settings)
        for path in self.named_files(job):
            if stored.files.get(path) != self.digest_of_file(path):
                yield f"{path} has changed"
        for path, digest in stored.loaded.items():
            if content(path) != digest:
                yield f"{path} has changed"
        for library in (*STEPS[job.step].libraries, *stored.versions):
            if (was := stored.versions.get(library)) != (now := self.version(library)):
                yield f"{library} was {was or 'absent'} and is now {now or 'absent'}"
        if stored.source != self._source(job.step):
            yield "qverdict's code has changed"
        if not all(map(self.is_current, job.after)):
            yield "what it reads is out of date"
        if stored.inputs != self._inputs(job):
            yield "what it reads was made again after it"
        for path in job.output_files:
            if (digest := content(path)) != stored.outputs.get(_name(job, path)):
                yield f"{path} is {'not as it was made' if digest else 'missing'}"

    def _stored(self, job: Job) -> Stamp | None:
        stamp, self._hashes[job] = _while_unchanged(_read_stamp, job.stamp_file) or (None, b"")
        return stamp

    def _write(self, job: Job, loaded: dict[str, str | None], libraries: list[str]) -> None:
        for upstream in job.after:
            if upstream not in self._hashes:
                self._stored(upstream)
        stamp = Stamp(
            FORMAT_VERSION,
            self._texts(job),
            {path: self.digest_of_file(path) for path in self.named_files(job)},
            dict(sorted(loaded.items())),
            {name: self.version(name) for name in sorted({*STEPS[job.step].libraries, *libraries})},
            self._source(job.step),
            self._inputs(job),
            {_name(job, path): content(path) for path in job.output_files},
        )
        write_text(json.dumps(stamp._asdict()), job.stamp_file)
        self._hashes.pop(job, None)

    def _inputs(self, job: Job) -> str:
        return hashlib.sha256(
            b"".join(self._hashes.get(each, b"") for each in job.after)
        ).hexdigest()

    def _source(self, step: str) -> str:
        if step not in self.pins.sources:
            digests = "".join(map(source_digest, STEPS[step].sources))
            self.pins.sources[step] = hashlib.sha256(digests.encode()).hexdigest()
        return self.pins.sources[step]

    def _texts(self, job: Job) -> dict[str, str]:
        for setting in job.settings.values():
            if id(setting) not in self._settings:  # Kept alive, so that its id stays its own.
                self._settings[id(setting)] = setting, json.dumps(setting, default=_plain)
        return {name: self._settings[id(setting)][1] for name, setting in job.settings.items()}


def content(path: str) -> str | None:
    """The SHA-256 of a file, or None if there is none."""
    return _while_unchanged(_digest, path)


def _while_unchanged(read: Callable[[str], Value], path: str) -> Value | None:
    """What `read` makes of a file, if there is one. A worker reads an unchanged file once."""
    try:
        facts = os.stat(path)  # noqa: PTH116 (a Path for each of 10,000 files costs more)
        if not S_ISREG(facts.st_mode):  # Reading a pipe would empty it.
            return None
        return _read_once(read, path, facts.st_ino, facts.st_size, facts.st_ctime_ns)
    except OSError:
        return None


@lru_cache(maxsize=100_000)
def _read_once(read: Callable[[str], Any], path: str, *_: int) -> Any:
    return read(path)


def _digest(path: str) -> str:
    digest = hashlib.sha256()
    # `file_digest` would clear 256 kB for each file.
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while block := file.read(1 << 16):
            digest.update(block)
    return digest.hexdigest()


def _read_stamp(path: str) -> tuple[Stamp, bytes] | None:
    """A stamp of this format, and its own hash."""
    with open(path, "rb", buffering=0) as file, suppress(ValueError, TypeError):  # noqa: PTH123
        if (stamp := Stamp(**json.loads(text := file.read()))).format_version == FORMAT_VERSION:
            return stamp, hashlib.sha256(text).digest()
    return None


def installed_version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


def _name(job: Job, output: str) -> str:
    return output.removeprefix(job.paths.path(""))


def _portable(path: str) -> str:
    """A copy of the working directory must look at its own files, not at the original's."""
    return path.removeprefix(f"{Path.cwd()}{os.sep}")


def _changed_settings(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    old, new = ({name: json.loads(text) for name, text in each.items()} for each in (before, after))
    names = list(dict.fromkeys(_differing(old, new, "")))
    if not names:
        return "the order of the study's settings changed"
    listed = ", ".join(names[:_MOST_NAMED]) + " and more" * (len(names) > _MOST_NAMED)
    return f"{listed} changed in the study"


def _differing(old: Any, new: Any, name: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differing(old.get(key), new.get(key), key)
    elif old != new:
        yield name


def _plain(setting: Any) -> Any:
    if isinstance(setting, BaseModel):
        return setting.model_dump(mode="json")
    return vars(setting) if is_dataclass(setting) else str(setting)


@lru_cache
def source_digest(source: str) -> str:
    root = _PACKAGE / source
    files = [root] if root.is_file() else sorted(root.rglob("*"))
    kept = [
        file.read_bytes()
        for file in files
        if file.suffix in (".py", ".html", ".css", ".tex", ".jinja")
    ]
    return hashlib.sha256(b"\0".join(kept)).hexdigest()
