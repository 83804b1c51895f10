"""The study as a run found it, which each of its jobs reads in place of the user's file."""

from pathlib import Path
from typing import NamedTuple, Self

from qverdict.config.settings import Study
from qverdict.pipeline.jobs import Jobs
from qverdict.storage.files import read_json, write_json


class Snapshot(NamedTuple):
    jobs: Jobs
    latency: float
    """Seconds that a shared file system may take to show a file."""

    def write(self, path: Path) -> None:
        jobs = self.jobs
        pinned = {"pinned": jobs.stamps.pinned, "shapes": jobs.shapes, "latency": self.latency}
        write_json({"study": jobs.study.model_dump(mode="json"), **pinned}, path)

    @classmethod
    def read(cls, path: str) -> Self:
        given = read_json(path)
        jobs = Jobs(Study.checked(given["study"]), given["pinned"], given["shapes"])
        return cls(jobs, given["latency"])
