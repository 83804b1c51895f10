"""A job's stamp: a hash of everything that its outputs depend on.

A job is current when the stamp beside its outputs is the one that the study calls for. Stamps
hold no times or machine paths, so touching, moving or copying results changes nothing.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from qverdict.pipeline.steps import STEPS
from qverdict.storage.files import file_digest
from qverdict.storage.layout import FORMAT_VERSION
from qverdict.usercode import Reference

if TYPE_CHECKING:
    from qverdict.pipeline.jobs import Job

_PACKAGE = Path(__file__).parents[1]


class Stamps:
    def __init__(self, digests: Mapping[str, str] | None = None) -> None:
        self.digests = dict(digests or {})
        self._settings: dict[int, tuple[Any, str]] = {}

    def of(self, job: Job) -> str:
        code = [self.digest_of_source(source) for source in STEPS[job.step].sources]
        files = [*job.files, *filter(None, (Reference.parse(name).file for name in job.code))]
        settings = {name: self._text(value) for name, value in job.settings.items()}
        upstream = [each.stamp for each in job.after]
        content = [*map(self.digest_of_file, files)]
        made_from = [FORMAT_VERSION, job.step, job.at, settings, code, content, upstream]
        return hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()

    def is_current(self, job: Job) -> bool:
        try:
            return json.loads(job.stamp_file.read_bytes())["stamp"] == job.stamp
        except (OSError, ValueError):
            return False

    def pin_sources(self) -> None:
        for source in sorted({source for step in STEPS.values() for source in step.sources}):
            self.digest_of_source(source)

    def digest_of_source(self, source: str) -> str:
        if (key := f"source:{source}") not in self.digests:
            self.digests[key] = source_digest(source)
        return self.digests[key]

    def digest_of_file(self, path: str) -> str:
        if (key := f"file:{path}") not in self.digests:
            self.digests[key] = file_digest(path)
        return self.digests[key]

    def _text(self, setting: Any) -> str:
        if id(setting) not in self._settings:  # Kept alive, so that its id stays its own.
            self._settings[id(setting)] = setting, json.dumps(setting, default=_plain)
        return self._settings[id(setting)][1]


def _plain(setting: Any) -> Any:
    if isinstance(setting, BaseModel):
        return setting.model_dump(mode="json")
    return vars(setting) if is_dataclass(setting) else str(setting)


def source_digest(source: str) -> str:
    root = _PACKAGE / source
    files = [root] if root.is_file() else sorted(root.rglob("*"))
    # Noise acts only on trained runs, so editing its simulator must not retrain them.
    apart = {"__pycache__", "noise"} if source == "circuits" else {"__pycache__"}
    kept = [
        file.read_bytes()
        for file in files
        if file.suffix in (".py", ".html", ".css", ".tex", ".jinja")
        and apart.isdisjoint(file.relative_to(_PACKAGE).parts)
    ]
    return hashlib.sha256(b"\0".join(kept)).hexdigest()
