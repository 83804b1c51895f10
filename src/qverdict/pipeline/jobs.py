"""The jobs of a study, each with a stamp: a hash of everything that its outputs depend on.

A job is current when the stamp beside its outputs is the one that the study calls for. Stamps
hold no times or machine paths, so touching, moving or copying results changes nothing.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, wraps
from itertools import product
from pathlib import Path
from typing import Any

from qverdict.config.protocol import NoiseSweep, Preparation, Splitting
from qverdict.config.settings import Study
from qverdict.config.streams import Evaluation, Streams
from qverdict.config.training import Training
from qverdict.errors import InputError
from qverdict.storage.files import file_digest
from qverdict.storage.layout import FORMAT_VERSION, Layout, wildcards_of

_PACKAGE = Path(__file__).parents[1]

# The source that each step runs, beyond what its upstream steps already answer for.
_TRAINING = ["circuits", "models", "metrics", "training", "learners", "pipeline/steps/train.py"]
_FINDINGS = ["compare", "findings", "stats", "pipeline/steps/aggregate.py"]
SOURCES = {
    "dataset": ["data", "pipeline/steps/prepare.py"],
    "split": ["splits", "pipeline/steps/files.py"],
    "fold": [],
    "tune": _TRAINING,
    "train": _TRAINING,
    "noise": ["circuits/noise", "evaluate", "pipeline/steps/score.py"],
    "shots": ["evaluate", "pipeline/steps/score.py"],
    "probe": ["evaluate", "pipeline/steps/score.py"],
    "calibrate": ["evaluate", "pipeline/steps/score.py"],
    "summary": _FINDINGS,
    "tables": _FINDINGS,
    "stream": ["stream", "data", "circuits", "models", "pipeline/steps/streams.py"],
    "streams": [],
    "report": ["report", "pipeline/steps/report.py"],
    "plan": ["compare", "pipeline/steps/preflight.py"],
    "calibration_control": ["metrics", "evaluate", "report", "pipeline/steps/report.py"],
}
# These work from whatever is current, so that one failed job does not withhold the rest.
AGGREGATES = ["summary", "tables", "streams", "report"]


class Job:
    def __init__(
        self,
        jobs: Jobs,
        step: str,
        at: dict[str, Any],
        settings: dict[str, Any],
        after: Sequence[Job] = (),
        file: str | None = None,
    ) -> None:
        """`file` is the user's data or circuit that the job reads, if any."""
        self.step, self.at, self.settings, self.after, self.file = step, at, settings, after, file
        self.paths = jobs.layout.at(**at)
        code = [jobs.digest_of_source(source) for source in SOURCES[step]]
        content = jobs.digest_of_file(file) if file else None
        made_from = [FORMAT_VERSION, step, at, settings, code, content, [j.stamp for j in after]]
        self.stamp: str = hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()

    @cached_property
    def stamp_file(self) -> Path:
        return Path(self.paths.stamp(self.step))

    @property
    def names(self) -> dict[str, Any]:
        """Where the job sits in the study, under the column names of result tables."""
        return {"seed_index" if key == "seed" else key: value for key, value in self.at.items()}

    @property
    def log(self) -> str:
        return self.paths.log(self.step)

    def is_current(self) -> bool:
        try:
            return json.loads(self.stamp_file.read_bytes())["stamp"] == self.stamp
        except (OSError, ValueError):
            return False

    def has(self, *files: str) -> bool:
        """Whether the files that the layout calls so exist."""
        return all(Path(getattr(self.paths, file)).is_file() for file in files)

    def with_upstream(self, found: set[Job] | None = None) -> set[Job]:
        found = set() if found is None else found
        found.add(self)
        for job in self.after:
            if job not in found:
                job.with_upstream(found)
        return found

    def first_failure(self) -> Job:
        """Of a job that is not current, the earliest one in its chain that is not either."""
        return next((job.first_failure() for job in self.after if not job.is_current()), self)


Needs = tuple[Any, ...]


def step(describe: Callable[..., Needs]) -> Callable[..., Job]:
    """Turn a method that returns `(settings, after, file)` into one that returns the job."""
    name, keys = describe.__name__, wildcards_of(describe.__name__)

    @wraps(describe)
    def job(self: Jobs, *values: Any) -> Job:
        if (key := (name, *values)) not in self.known:
            at = dict(zip(keys, values, strict=True))
            self.known[key] = Job(self, name, at, *describe(self, *values))
        return self.known[key]

    return job


class Jobs:
    def __init__(self, study: Study, digests: dict[str, str] | None = None) -> None:
        """`digests` pins source and files as they were when the run began."""
        self.study, self.layout = study, Layout(study.output_dir)
        self.digests = dict(digests or {})
        self.known: dict[tuple[Any, ...], Job] = {}
        self._part = cache(study.part)
        self._fitting = cache(self._fitting_settings)

    def find(self, name: str, wildcards: dict[str, str]) -> Job:
        """The job that a rule of this name runs for these wildcards."""
        values = [
            int(wildcards[key]) if key in ("fold", "seed") else wildcards[key]
            for key in wildcards_of(name)
        ]
        return getattr(self, name)(*values)

    @step
    def dataset(self, dataset: str) -> Needs:
        source = self.study.datasets[dataset]
        return source.model_dump(mode="json"), [], source.path

    @step
    def split(self, dataset: str, fold: int) -> Needs:
        return self._part(Splitting), [self.dataset(dataset)]

    @step
    def fold(self, dataset: str, fold: int) -> Needs:
        settings = {"splitting": self._part(Splitting), "preparation": self._part(Preparation)}
        return settings, [self.split(dataset, fold)]

    @step
    def tune(self, dataset: str, fold: int, model: str) -> Needs:
        prepared = self.fold(dataset, fold)
        settings = {**self._fitting(model), **prepared.settings, "search": self.study.search(model)}
        return settings, [prepared], self.study.circuit_file(model)

    @step
    def train(self, dataset: str, fold: int, model: str, seed: int) -> Needs:
        tuned = self.study.search(model) is not None
        after = [self.fold(dataset, fold), *([self.tune(dataset, fold, model)] if tuned else [])]
        return {**self._fitting(model), "tuned": tuned}, after, self.study.circuit_file(model)

    @step
    def noise(self, dataset: str, fold: int, model: str, seed: int) -> Needs:
        return self._part(NoiseSweep), [self.train(dataset, fold, model, seed)]

    @step
    def shots(self, dataset: str, fold: int, model: str, seed: int) -> Needs:
        return {"shots": self.study.shots}, [self.train(dataset, fold, model, seed)]

    @step
    def probe(self, dataset: str, model: str) -> Needs:
        settings = {
            "shifts": [shift.model_dump() for shift in self.study.shifts],
            "constraints": self.constraints(dataset),
        }
        return settings, list(self.each_run(self.train, [dataset], [model]))

    @step
    def calibrate(self, dataset: str) -> Needs:
        settings = {"pairs": list(self.study.controls.items()), **self._part(Splitting)}
        return settings, list(self.each_run(self.train, [dataset]))

    @step
    def summary(self) -> Needs:
        study = self.study.model_dump(mode="json", exclude={"output_dir"})
        return {"study": study}, list(self.each_run(self.train))

    @step
    def tables(self) -> Needs:
        return {}, [self.summary(), *self.scoring()]

    @step
    def stream(self, dataset: str, model: str, seed: int) -> Needs:
        section = self._stream_section
        source, circuit = section.sources[dataset], section.circuit_file(model)
        settings = {
            "source": source.model_dump(mode="json"),
            "recipe": section.recipe(model),
            "circuit": circuit and self.digest_of_file(circuit),
            "evaluation": section.part(Evaluation),
        }
        return settings, [], source.path

    @step
    def streams(self) -> Needs:
        section = self._stream_section
        runs = product(section.sources, section.models, section.run_seeds)
        return {"seeds": section.run_seeds}, [self.stream(*run) for run in runs]

    @step
    def report(self) -> Needs:
        tables = [self.tables()] if self.study.datasets else []
        return {}, tables + ([self.streams()] if self.study.streams else [])

    @step
    def plan(self) -> Needs:
        return {"summary": self.summary().stamp}, []

    @step
    def calibration_control(self) -> Needs:
        return {}, []

    def each_fold(self, job: Callable[[str, int], Job]) -> Iterator[Job]:
        return (job(dataset, fold) for dataset in self.study.datasets for fold in self.study.folds)

    def each_run(
        self,
        job: Callable[..., Job],
        datasets: Iterable[str] | None = None,
        models: Iterable[str] | None = None,
    ) -> Iterator[Job]:
        """`job` for every run, in dataset, fold, model, seed order."""
        for dataset in self.study.datasets if datasets is None else datasets:
            for fold in self.study.folds:
                for model in self.study.models if models is None else models:
                    for seed in range(self.study.n_seeds):
                        yield job(dataset, fold, model, seed)

    def scoring(self) -> Iterator[Job]:
        """Every job that puts questions to trained runs."""
        if self.study.noise_levels:
            yield from self.each_run(self.noise, models=self.study.controls)
        if self.study.shots:
            yield from self.each_run(self.shots, models=self.study.controls)
        for dataset in self.study.datasets:
            yield self.calibrate(dataset)
            yield from (self.probe(dataset, model) for model in self.study.models)

    def constraints(self, dataset: str) -> list[dict[str, Any]]:
        declared = self.study.constraints
        return [c.model_dump(exclude_none=True) for c in declared if c.dataset == dataset]

    def pin_digests(self) -> None:
        """Hash all source and all of the user's files now, so that every job sees one state."""
        for source in {source for sources in SOURCES.values() for source in sources}:
            self.digest_of_source(source)
        files = [source.path for source in self.study.datasets.values()]
        files += self.study.streams.files if self.study.streams else []
        for file in filter(None, [*files, *map(self.study.circuit_file, self.study.models)]):
            self.digest_of_file(file)
        self.digests = dict(sorted(self.digests.items()))

    def digest_of_source(self, source: str) -> str:
        if (key := f"source:{source}") not in self.digests:
            self.digests[key] = source_digest(source)
        return self.digests[key]

    def digest_of_file(self, path: str) -> str:
        if (key := f"file:{path}") not in self.digests:
            self.digests[key] = file_digest(path)
        return self.digests[key]

    @property
    def _stream_section(self) -> Streams:
        if self.study.streams is None:
            raise InputError("The study has no streams. Add a streams section.")
        return self.study.streams

    def _fitting_settings(self, model: str) -> dict[str, Any]:
        settings: dict[str, Any] = {"recipe": self.study.recipe(model)}
        if self.study.models[model].trained_by_gradient:
            settings["training"] = self._part(Training)
            settings["loss"] = self.study.loss.model_dump()
        return settings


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
