"""The study as a run found it, which each of its jobs reads in place of the user's file."""

from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple, Self

from qverdict.config.settings import Study
from qverdict.pipeline.jobs import Jobs, Shape
from qverdict.pipeline.stamps import Pins
from qverdict.storage.files import read_json, write_json


class Snapshot(NamedTuple):
    jobs: Jobs
    latency: float
    """Seconds that a shared file system may take to show a file."""

    def write(self, path: Path) -> None:
        jobs = self.jobs
        found = {"pins": asdict(jobs.stamps.pins), "shapes": jobs.shapes, "latency": self.latency}
        write_json({"study": jobs.study.model_dump(mode="json"), **found}, path)

    @classmethod
    def read(cls, path: str) -> Self:
        given = read_json(path)
        shapes = {name: Shape(*shape) for name, shape in given["shapes"].items()}
        jobs = Jobs(Study.checked(given["study"]), Pins(**given["pins"]), shapes)
        return cls(jobs, given["latency"])
