"""The jobs that a study calls for: each step at each dataset, fold, model and seed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qverdict.config.settings import Study
from qverdict.errors import InputError
from qverdict.pipeline.stamps import Pins, Stamps
from qverdict.pipeline.steps import STEPS, Needs
from qverdict.report.names import planned_files
from qverdict.storage.files import read_json
from qverdict.storage.layout import Layout, wildcards_of

if TYPE_CHECKING:
    from qverdict.data.dataset import Profile

# Artifacts that take several files. Any other is the one file that the layout names alike.
_FILES: dict[str, tuple[str, ...]] = {
    "dataset": ("data", "profile"),
    "run": ("manifest", "weights"),
    "final_run": ("final_manifest", "final_weights"),
}


class Place(NamedTuple):
    """Where a job sits in the study, under the column names of result tables."""

    dataset: str = ""
    fold: int = 0
    model: str = ""
    seed_index: int = 0


class Shape(NamedTuple):
    """What planning must know of a table, and only reading it tells."""

    n_rows: int
    task: str

    @classmethod
    def of(cls, profile: Profile) -> Shape:
        return cls(profile["n_samples"], profile.get("task", "binary"))


class Job:
    def __init__(self, jobs: Jobs, step: str, at: dict[str, Any], needs: Needs) -> None:
        self.jobs, self.step, self.at = jobs, step, at
        self.settings, self.inputs, self.outputs, self.files, self.code = needs
        self.paths = jobs.layout.at(**at)
        self.stamp_file = self.paths.stamp(step)

    @property
    def names(self) -> dict[str, Any]:
        """Its wildcards, under the column names of result tables."""
        return {"seed_index" if key == "seed" else key: value for key, value in self.at.items()}

    @cached_property
    def after(self) -> list[Job]:
        """The jobs that make its inputs."""
        makers = (_listed(made_by) for made_by, _ in self.inputs.values())
        return list(dict.fromkeys(job for jobs in makers for job in jobs))

    def input_files(self, name: str) -> list[str]:
        """The files behind an input, if it has one of this name."""
        made_by, artifact = self.inputs.get(name, ([], name))
        return [file for job in _listed(made_by) for file in job.files_of(artifact)]

    @cached_property
    def output_files(self) -> list[str]:
        return [file for artifact in self.outputs for file in self.files_of(artifact)]

    def files_of(self, artifact: str) -> list[str]:
        """The files that hold one of its outputs."""
        study, paths = self.jobs.study, self.paths
        if artifact == "report_files":
            return [paths.path(name) for name in planned_files(study, self.jobs.tasks)]
        if artifact == "stream_tree" and study.streams:
            return [f"{paths.streams}/{study.streams.task}/summary.json"]
        names = _FILES.get(artifact, (artifact,))
        if artifact.endswith("run") and self.jobs.has_own_circuit(self.at["model"]):
            names = (*names, artifact.removesuffix("run") + "circuit")
        return [getattr(paths, name) for name in names]

    @property
    def log(self) -> str:
        return self.paths.log(self.step)

    def was_stamped(self) -> bool:
        """Whether it has ever finished, for this study or another."""
        return os.path.exists(self.stamp_file)  # noqa: PTH110

    def is_current(self) -> bool:
        """Whether its stored outputs are those that the study calls for."""
        return self.jobs.stamps.is_current(self)

    def with_upstream(self, found: dict[Job, None] | None = None) -> dict[Job, None]:
        """The job and all that it needs, each after its own inputs."""
        found = {} if found is None else found
        for job in self.after:
            if job not in found:
                job.with_upstream(found)
        found[self] = None
        return found

    def first_failure(self) -> Job:
        """Of a job that is not current, the earliest one in its chain that is not either."""
        return next((job.first_failure() for job in self.after if not job.is_current()), self)


class Jobs:
    """`pins` holds code and files, and `shapes` each table's, as a run found them."""

    def __init__(
        self,
        study: Study,
        pins: Pins | None = None,
        shapes: Mapping[str, Shape] | None = None,
    ) -> None:
        self.study, self.layout = study, Layout(study.output_dir)
        self.stamps = Stamps(pins)
        self.shapes = dict(shapes or {})
        self._known: dict[tuple[Any, ...], Job] = {}
        # Thousands of jobs share these, and so each is hashed once.
        self.section = cache(study.section)
        self.recipe, self.search = cache(study.recipe), cache(study.search)

    def __call__(self, step: str, *values: Any) -> Job:
        """The job of this step, at these values of its wildcards."""
        if (key := (step, *values)) not in self._known:
            if step.startswith("stream") and self.study.streams is None:
                raise InputError("The study has no streams. Add a streams section.")
            at = dict(zip(wildcards_of(step), values, strict=True))
            self._known[key] = Job(self, step, at, STEPS[step].needs(self, *values))
        return self._known[key]

    def find(self, step: str, wildcards: Mapping[str, str]) -> Job:
        """The job that a rule of this name runs for these wildcards."""
        keys = wildcards_of(step)
        return self(
            step, *(int(wildcards[k]) if k in ("fold", "seed") else wildcards[k] for k in keys)
        )

    def each(self, step: str, **only: Any) -> list[Job]:
        """A step's jobs in dataset, fold, model, seed order. `only` gives a value or several."""
        study, keys, found = self.study, wildcards_of(step), []
        section = study.streams if step == "stream" else None

        def allowed(key: str, values: Iterable[Any]) -> list[Any]:
            wanted = only.get(key, values)
            return [
                v for v in values if (v == wanted if isinstance(wanted, str | int) else v in wanted)
            ]

        for dataset in allowed("dataset", section.sources if section else study.datasets):
            axes: dict[str, Any] = {"model": study.models, "seed": range(study.n_seeds)}
            if section:
                axes = {"model": section.models, "seed": section.run_seeds}
            elif "fold" in keys:
                axes["fold"] = self.folds(dataset)
            rest = product(*(allowed(key, axes[key]) for key in keys[1:]))
            found += [self(step, dataset, *values) for values in rest]
        return found

    def whole_study(self) -> dict[Job, None]:
        """Every job that a full run has, each after its own inputs."""
        return self("report").with_upstream() | dict.fromkeys(self.each("final"))

    def tables(self) -> list[Job]:
        """The jobs that make the tables beside the summary's."""
        steps = ["sweeps", "collect"] * bool(self.study.datasets) + ["streams"] * bool(
            self.study.streams
        )
        return [job for job in map(self, steps) if job.outputs]

    def folds(self, dataset: str) -> range:
        """A dataset's folds, over all its repeats."""
        return range(self.study.n_folds(dataset, self.shape(dataset).n_rows))

    def shape(self, dataset: str) -> Shape:
        """From the stored profile if it is current, and else from the source."""
        if dataset not in self.shapes:
            job = self("dataset", dataset)
            if generated := job.settings["source"].generated:  # Making it would load torch.
                profile: Profile = {"n_samples": generated.n_rows}
            elif job.is_current() and Path(job.paths.profile).is_file():
                profile = read_json(job.paths.profile)
            else:
                from qverdict.data import load_dataset

                profile = load_dataset(dataset, **job.settings["source"].model_dump()).profile
            self.shapes[dataset] = Shape.of(profile)
        return self.shapes[dataset]

    @property
    def tasks(self) -> dict[str, str]:
        return {name: self.shape(name).task for name in self.study.datasets}

    def has_own_circuit(self, model: str) -> bool:
        return bool(self.study.circuit_file(model)) and model in self.study.quantum

    def file_digests(self) -> dict[str, str]:
        """The SHA-256 of each data or circuit file that the study names."""
        study = self.study
        files = [file for source in study.datasets.values() for file in (source.path, source.test)]
        files += [
            *map(study.circuit_file, study.models),
            *(each.file for each in study.noise_models.values()),
            *(study.streams.files if study.streams else []),
        ]
        return {file: self.stamps.digest_of_file(file) for file in sorted(filter(None, files))}

    def pin(self) -> None:
        """Hash all source and files, and size all tables, now, so that every job sees one state."""
        self.file_digests()
        self.stamps.pin_code()
        for dataset in self.study.datasets:
            self.folds(dataset)

    @cached_property
    def portable_study(self) -> Study:
        """The study without its folder, which no result depends on."""
        return self.study.model_copy(update={"output_dir": "results"})


def _listed(made_by: Job | list[Job]) -> list[Job]:
    return made_by if isinstance(made_by, list) else [made_by]
